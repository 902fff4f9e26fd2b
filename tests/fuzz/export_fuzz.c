// An input is model.json, a NUL and model.safetensors, and perhaps DELTA_MARK and a delta's files
// in the same way. It is refused as bad input, or is a model that scores a row, also after the
// delta or its refusal. The checksums are set right, as if the files had been forged.
#include "app/checkpoint/checksum.h"
#include "app/load/live.h"
#include "app/model/recommend.h"
#include "app/model/requests.h"
#include "data/dataset/held.h"
#include "tests/fuzz/target.h"

#include <omp.h>

#define DELTA_MARK "\n--delta--\n"

typedef struct FilePair {
    Json *description;
    TensorMap tensors;
} FilePair;

static FilePair split_files(Cell both) {
    Text text = {0};
    text_add_bytes(&text, both.at, strnlen(both.at, both.length));
    size_t size = both.length - MIN(text.length + 1, both.length);
    char *tensors = memory_copy(both.at + both.length - size, size);
    Json *description = json_parse(text.chars, text.length);
    const char *manifest = json_as_text(json_get(description, "manifest"));
    if (manifest) {
        json_set(description, "crc32",
                 JSON_MAP({"manifest", json_integer(checksum_of(manifest, strlen(manifest)).crc)},
                          {"weights", json_integer(checksum_of(tensors, size).crc)}));
    }
    return (FilePair){description, tensor_map_of(tensors, size, "the tensors")};
}

static void take_best(void *best, const Recommended *run) {
    *(Ranked *)best = run->best[0];
}

// The bits of one row's score, or a hash of its best item.
static uint32_t score(Session *session) {
    const Schema *schema = &session->model->schema;
    Rows row = {.count = 1,
                .dense = NEW(float, schema->dense.count),
                .sparse = NEW(uint64_t, schema->sparse.count),
                .bag_offsets = NEW(int32_t, schema->bags.count + 1),
                .bag_ids = NEW(uint64_t, schema->bags.count)};
    for (int bag = 0; bag < schema->bags.count; bag++) {
        row.bag_ids[bag] = (uint64_t)(row.bag_offsets[bag + 1] = bag + 1);
    }
    if (!config_ranks_items(session->model->config)) {
        return float_bits(*session_score_request(session, &(Request){.rows = &row}).values);
    }
    model_check_ranking(session->model);
    Schema inputs = schema_inputs(schema);
    Ranked best = {0};
    session_recommend(session, held_dataset(&row, &inputs, "the row"),
                      &(Recommending){.k = 1, .visit = take_best, .context = &best});
    return (uint32_t)random_seed_for(float_bits((float)best.score),
                                     model_item_text(session->model, best.id, &(ShortString){0}));
}

typedef struct DeltaCase {
    LiveModel *live;
    Cell files;
} DeltaCase;

static void apply(void *context) {
    const DeltaCase *given = context;
    FilePair files = split_files(given->files);
    Delta delta = delta_of(files.description, "delta", files.tensors);
    live_apply(given->live, &delta);
}

static void load_and_score(void *context) {
    Cell rest = *(const Cell *)context;
    FilePair files = split_files(target_split(&rest, DELTA_MARK));
    Exported exported = exported_of(files.description, "model.json", files.tensors);
    Names overrides = names_of((const char *[]){"train.device=cpu", NULL});
    LiveModel *live = live_create(model_of_export(&comm_alone, &exported, &overrides));
    Session *session = session_open(live->model);
    uint32_t before = score(session);
    if (rest.length > 0) {
        bool applied = target_accepts(apply, &(DeltaCase){live, rest});
        REQUIRE(score(session) == before || applied);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    AUTO_SCOPE;
    omp_set_num_threads(1);
    if (count > 0) {
        target_accepts(load_and_score, &(Cell){.at = (const char *)bytes, .length = count});
    }
    return 0;
}
