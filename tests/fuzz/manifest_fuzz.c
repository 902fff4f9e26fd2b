// Any text is refused as bad input, or is a manifest from which a model can be laid out. The
// checksum is passed over, as if the text had been forged.
#include "app/run/progress.h"
#include "tests/fuzz/target.h"

static void load(void *context) {
    const Cell *text = context;
    Manifest *manifest = manifest_parse(text->at, text->length, "manifest.yaml");
    progress_read(manifest);
    layout_make(manifest->config, &manifest->schema, PRECISION_FP32, 1, MODEL_SCORE);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    AUTO_SCOPE;
    target_accepts(load, &(Cell){.at = (const char *)bytes, .length = count});
    return 0;
}
