// Any text is refused as bad input, or is a manifest from which a model can be laid out. The
// checksum is passed over, as if the text had been forged.
#include "app/run/progress.h"
#include "runtime/base/fail.h"
#include "runtime/base/memory.h"
#include "tests/fuzz/target.h"

#include <stdlib.h>

typedef struct ManifestCase {
    const char *text;
    size_t length;
} ManifestCase;

static void load(void *context) {
    ManifestCase *given = context;
    Manifest *manifest = manifest_parse(given->text, given->length, "manifest.yaml");
    progress_read(manifest);
    layout_make(manifest->config, &manifest->schema, PRECISION_FP32, 1, MODEL_SCORE);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    AUTO_SCOPE;
    ManifestCase given = {.text = (const char *)bytes, .length = count};
    Failure failure;
    if (!scope_try(load, &given, &failure) && failure.status != EXIT_INPUT) {
        abort();
    }
    return 0;
}
