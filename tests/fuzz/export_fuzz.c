// An input is model.json, a NUL and model.safetensors. It is refused as bad input, or is a model
// that scores a row. The checksums are passed over, as if the files had been forged.
#include "app/load/load.h"
#include "app/model/requests.h"
#include "tests/fuzz/target.h"

#include <omp.h>
#include <stdlib.h>

typedef struct ExportCase {
    const char *bytes;
    size_t count;
} ExportCase;

static void load_and_score(void *context) {
    const ExportCase *given = context;
    Text text = {0};
    text_add_bytes(&text, given->bytes, strnlen(given->bytes, given->count));
    size_t size = given->count - MIN(text.length + 1, given->count);
    char *tensors = memory_copy(given->bytes + given->count - size, size);
    Json *description = json_parse(text.chars, text.length);
    if (json_is_map(description)) {
        json_remove(description, "crc32");
    }
    Exported exported =
        exported_of(description, "model.json", tensor_map_of(tensors, size, "model.safetensors"));
    Names overrides = names_of((const char *[]){"train.device=cpu", NULL});
    Model *model = model_of_export(&comm_alone, &exported, &overrides);
    const Schema *schema = &model->schema;
    Rows row = {.count = 1,
                .dense = NEW(float, schema->dense.count),
                .sparse = NEW(uint64_t, schema->sparse.count),
                .bag_offsets = NEW(int32_t, schema->bags.count + 1),
                .bag_ids = NEW(uint64_t, schema->bags.count)};
    for (int bag = 0; bag < schema->bags.count; bag++) {
        row.bag_ids[bag] = (uint64_t)(row.bag_offsets[bag + 1] = bag + 1);
    }
    session_score_request(session_open(model), &(Request){.rows = &row});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    AUTO_SCOPE;
    omp_set_num_threads(1);
    Failure failure;
    if (count > 0 &&
        !scope_try(load_and_score, &(ExportCase){.bytes = (const char *)bytes, .count = count},
                   &failure) &&
        failure.status != EXIT_INPUT) {
        abort();
    }
    return 0;
}
