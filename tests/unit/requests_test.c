// Requests, against the pass that `predict` runs on the checkpoint: from the checkpoint and its
// export, on each store and on the lazy device, with and without a context. The data is synthetic.
#include "app/checkpoint/checkpoint.h"
#include "app/export/export.h"
#include "app/load/load.h"
#include "app/model/requests.h"
#include "app/model/scoring.h"
#include "data/write/writer.h"
#include "embedding/ops/kernels/keys.h"
#include "runtime/base/files.h"
#include "tests/support/check.h"
#include "tests/support/devices/lazy.h"

#include <omp.h>

// More rows than a request takes at a time. The tables have rows for the ids below KNOWN.
enum { ROWS = 300, KNOWN = 30, MOST_COLUMNS = 8, PADDING = 3 };

static int64_t allocations;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define COUNTED(name, parameters, arguments)                   \
    void *__libc_##name parameters, *name parameters;          \
    void *name parameters {                                    \
        __atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED); \
        return __libc_##name arguments;                        \
    }
COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *memory, size_t size), (memory, size))
#endif

static Names words_of(const char *text) {
    Names words = {0};
    char *rest = text_copy(text);
    for (const char *word; (word = strsep(&rest, " "));) {
        names_add(&words, word);
    }
    return words;
}

static Rows random_rows(Dice *dice, const Schema *schema) {
    Rows rows = {0};
    rows_reserve(&rows, schema, ROWS, 5L * ROWS * schema->bags.count);
    rows.count = ROWS;
    for (int i = 0; i < ROWS * schema->dense.count; i++) {
        rows.dense[i] = dice_between(dice, 0, 9) ? (float)dice_between(dice, -2, 20) : NAN;
    }
    for (int i = 0; i < ROWS * schema->sparse.count; i++) {
        rows.sparse[i] = (uint64_t)dice_between(dice, 0, KNOWN + 9);
    }
    for (int bag = 0, end = 0; bag < ROWS * schema->bags.count; bag++) {
        for (int left = dice_between(dice, 0, 5); left > 0; left--) {
            rows.bag_ids[end++] = (uint64_t)dice_between(dice, 0, KNOWN + 9);
        }
        rows.bag_offsets[bag + 1] = end;
    }
    memset(rows.labels, 0, ROWS * (size_t)schema->label_count * sizeof(float));
    return rows;
}

static Dataset *as_dataset(const Rows *rows, const Schema *schema, const char *path) {
    Writer *writer = writer_open(path, schema);
    RowSink sink = writer_sink(writer);
    PackedRows packed = {0};
    sink.pack(sink.context, rows, &packed);
    sink_put(&sink, rows, &packed);
    writer_finish(writer);
    return dataset_open(path);
}

// Value `k` of a row. All types of row hold it exactly.
static float weight_of(int table, uint64_t id, int k) {
    return (float)((int)((id * 7 + (uint64_t)k * 13 + (uint64_t)table * 5) % 33) - 16) / 16;
}

static void fill_tables(Model *model) {
    const EmbeddingSpec *spec = &model->layout.embedding;
    float weights[64];
    for (int32_t t = 0; t < spec->table_count; t++) {
        for (uint64_t id = 0; id <= KNOWN; id++) { // the last is the row of rare ids
            for (int k = 0; k < spec->tables[t].row.width; k++) {
                typed_store(weights, spec->row_type, (size_t)k, weight_of(t, id, k));
            }
            if (id < KNOWN) {
                tables_import(
                    model->tables,
                    &(RowChunk){.count = 1, .tables = &t, .ids = &id, .weights = weights});
            } else if (spec->tables[t].min_count > 1) {
                tables_import_rare(model->tables, t, weights, NULL);
            }
        }
    }
}

static void save_model(const char *keys, Schema *schema, const char *checkpoint,
                       const char *export) {
    Names overrides = words_of(text_format(
        "train.device=cpu train.batch_size=50 embedding.padding_id=%d %s", PADDING, keys));
    Config *config = config_load(NULL, &overrides);
    schema->label_count = config->task_count;
    for (int t = 0; t < config->task_count; t++) {
        schema->labels[t].name = config->tasks[t].name;
    }
    float boundaries[] = {0.5F, 2, 1, 2.5F};
    Transform transform = {
        .columns = schema->dense.count, .buckets = config->data.buckets, .boundaries = boundaries};
    Model *model = model_create(model_open_platform(&comm_alone, config), config, schema,
                                &transform, MODEL_TRAIN);
    fill_tables(model);
    checkpoint_save(model, checkpoint, 0, "  {}\n");
    export_write(&(ExportRequest){.model = checkpoint, .directory = export});
}

typedef struct Expected {
    const Config *config;
    Scores scores;
    int64_t done;
    UnseenCount *unseen;
} Expected;

static bool keep_scores(void *context, UNUSED const Batch *batch, const Scores *scores) {
    Expected *expected = context;
    const Task *tasks = expected->config->tasks;
    for (int t = 0; t < expected->config->task_count; t++) {
        memcpy(scores_at(&expected->scores, tasks, t, expected->done),
               scores_at(scores, tasks, t, 0),
               (size_t)(scores->rows * task_score_columns(&tasks[t])) * sizeof(float));
    }
    expected->done += scores->rows;
    return true;
}

static Expected predict(Model *model, Dataset *data) {
    Session *session = session_open(model);
    int columns = model_score_columns(model);
    Expected expected = {
        .config = model->config,
        .unseen = session->unseen,
        .scores = {.rows = ROWS, .columns = columns, .values = NEW(float, (ROWS * columns))}};
    session_score_all(session, data, false, keep_scores, &expected);
    return expected;
}

// The pass has labels, which give the later scores of many classes.
static void check_scores(const Expected *expected, int64_t first, Scores found, const char *keys) {
    const Task *tasks = expected->config->tasks;
    for (int t = 0; t < expected->config->task_count; t++) {
        for (int64_t row = 0; row < found.rows; row++) {
            for (int k = 0; k < MIN(task_score_columns(&tasks[t]), SCORE_LOSS); k++) {
                float a = scores_at(&expected->scores, tasks, t, first + row)[k],
                      b = scores_at(&found, tasks, t, row)[k];
                // Without its own products, the CPU's sums depend on the batch.
                CHECK_THAT(mlp_cpu_packed_count(8, 8) ? a == b : fabsf(a - b) < 1e-4F,
                           "%s: row %lld has %.9g for %.9g", keys, (long long)(first + row), b, a);
            }
        }
    }
}

// The rows, with the shared columns of `context` in each.
static Rows repeat_context(const Schema *schema, const Rows *rows, const Rows *context,
                           const bool *shared) {
    int dense = schema->dense.count, sparse = schema->sparse.count, bags = schema->bags.count;
    Rows all = random_rows(&(Dice){0}, schema);
    for (int row = 0, end = 0; row < ROWS; row++) {
        for (int c = 0; c < dense; c++) {
            all.dense[row * dense + c] =
                shared[c] ? context->dense[c] : rows->dense[row * dense + c];
        }
        for (int c = 0; c < sparse; c++) {
            all.sparse[row * sparse + c] =
                shared[dense + c] ? context->sparse[c] : rows->sparse[row * sparse + c];
        }
        for (int b = 0; b < bags; b++) {
            const Rows *from = shared[dense + sparse + b] ? context : rows;
            const int32_t *bounds = from->bag_offsets + (from == rows ? row * bags : 0) + b;
            for (int i = bounds[0]; i < bounds[1]; i++) {
                all.bag_ids[end++] = from->bag_ids[i];
            }
            all.bag_offsets[row * bags + b + 1] = end;
        }
    }
    return all;
}

static void check_contexts(Dice *dice, Session *session, const Rows *rows, const char *keys) {
    const Model *model = session->model;
    const Schema *schema = &model->schema;
    Session *other = session_open(session->model);
    for (int round = 0; round < 4; round++) {
        bool shared[MOST_COLUMNS];
        for (int c = 0; c < MOST_COLUMNS; c++) {
            shared[c] = round == 0 || dice_between(dice, 0, 1);
        }
        Rows context = random_rows(dice, schema),
             repeated = repeat_context(schema, rows, &context, shared);
        context.count = 1;
        Expected expected = {.config = model->config,
                             .scores = session_score_request(other, &(Request){.rows = &repeated})};
        int last = model->layout.columns.count - 1;
        int64_t before = session->unseen[last].cells;
        check_scores(&expected, 0,
                     session_score_request(
                         session, &(Request){.rows = rows, .context = &context, .shared = shared}),
                     keys);
        CHECK(round > 0 || session->unseen[last].cells == before + 1);
    }
}

static void check_embeddings(Session *session) {
    const Layout *layout = &session->model->layout;
    uint64_t ids[ROWS];
    float found[ROWS * 16];
    for (int i = 0; i < ROWS; i++) {
        ids[i] = (uint64_t)i % (2 * KNOWN);
    }
    for (int c = 0; c < layout->columns.count; c++) {
        const TableSpec *table = spec_column_table(&layout->embedding, c);
        int dim = model_embedding_dim(session->model, layout->columns.items[c]);
        session_embeddings(session, layout->columns.items[c], ids, ROWS, found);
        CHECK(dim == table->dim);
        for (int i = 0; i < ROWS * dim; i++) {
            uint64_t id = MIN(table->modulus ? ids[i / dim] % table->modulus : ids[i / dim], KNOWN);
            bool zero = ids[i / dim] == PADDING || (id == KNOWN && table->min_count == 1);
            CHECK(found[i] == (zero ? 0 : weight_of(layout->column_table[c], id, i % dim)));
        }
    }
}

static void check_requests(Dice *dice, Model *model, const Rows *rows, const Expected *expected,
                           const char *keys) {
    Session *session = session_open(model);
    Rows one = {0};
    rows_append(&one, rows, &model->schema, 17, 1);
    int threads = file_list("/proc/self/task").count;
    omp_set_num_threads(threads + 2);
    check_scores(expected, 17, session_score_request(session, &(Request){.rows = &one}), keys);
    memset(session->unseen, 0, (size_t)model->layout.columns.count * sizeof *session->unseen);
    int64_t before = allocations;
    check_scores(expected, 0, session_score_request(session, &(Request){.rows = rows}), keys);
    CHECK_THAT(allocations == before || model->layout.embedding.store != STORE_DEVICE ||
                   model->platform->backend == lazy_backend(),
               "%s: %lld allocations", keys, (long long)(allocations - before));
    CHECK(file_list("/proc/self/task").count <= threads && omp_get_max_threads() == threads + 2);
    omp_set_num_threads(1);
    CHECK(!memcmp(session->unseen, expected->unseen,
                  (size_t)model->layout.columns.count * sizeof *session->unseen));
    CHECK(session_score_request(session, &(Request){.rows = &(Rows){0}}).rows == 0);
    check_contexts(dice, session, rows, keys);
    check_embeddings(session);
}

static void check_model(Dice *dice, int number, const char *keys, int dense, int sparse, int bags) {
    AUTO_SCOPE;
    Schema schema = {.named = true};
    schema_number_columns(&schema.dense, "d", dense);
    schema_number_columns(&schema.sparse, "s", sparse);
    schema_number_columns(&schema.bags, "b", bags);
    schema_set_id_format(&schema, ID_AUTO);
    const char *checkpoint = text_format("%s/%d", check_directory(), number),
               *export = text_format("%s-export", checkpoint);
    save_model(keys, &schema, checkpoint, export);
    Rows rows = random_rows(dice, &schema);
    Dataset *data = as_dataset(&rows, &schema, text_format("%s.h5", checkpoint));
    Expected expected = predict(model_load(&comm_alone, checkpoint, NULL), data);
    CHECK(expected.scores.values[ROWS - 3] != expected.scores.values[ROWS - 7]);
    check_scores(&expected, 0, predict(model_load(&comm_alone, export, NULL), data).scores, keys);
    static const char *const ways[] = {
        "train.device=cpu", "embedding.store=host embedding.cache_mb=0.001", "train.device=lazy",
        "train.device=lazy embedding.store=host"};
    for (int way = 0; way < COUNT_OF(ways); way++) {
        AUTO(scope_end) Scope *const scope = scope_open();
        Names overrides = words_of(ways[way]);
        Model *model = model_load(
            &comm_alone, way == 1 || (way + number) % 3 == 1 ? checkpoint : export, &overrides);
        check_requests(dice, model, &rows, &expected, text_format("%s %s", keys, ways[way]));
    }
}

// Around the first and the last multiple of each modulus, where a reciprocal errs most.
static void check_keys_without_division(void) {
    const uint64_t moduli[] = {0, 1, 2, 3, 40000000, 1ULL << 32, INT64_MAX, 1ULL << 63, UINT64_MAX};
    for (size_t m = 0; m < sizeof moduli / sizeof *moduli; m++) {
        uint64_t modulus = moduli[m], last = modulus ? UINT64_MAX / modulus * modulus : 0;
        uint64_t ids[] = {0,        PADDING, modulus - 1, modulus,   modulus + PADDING,
                          last - 1, last,    last + 1,    UINT64_MAX};
        TableRules rules = {.modulus = modulus, .padding_id = PADDING, .has_padding = m % 2};
        Key keys[sizeof ids / sizeof *ids];
        int count = sizeof ids / sizeof *ids;
        keys_of_ids(&rules, 0, ids, 1, count, keys);
        for (int i = 0; i < count; i++) {
            MakeKeysArgs args = {.column_table = &(int32_t){0}, .rules = &rules};
            CHECK(key_equal(keys[i], key_of_id(&args, 0, ids[i])));
        }
    }
}

int main(void) {
    check_keys_without_division();
    static const struct {
        const char *keys;
        int dense, sparse, bags;
    } cases[] = {
        {"model.bottom_mlp=[104,16] model.top_mlp=[72,8] data.buckets=3 data.keep_negatives=0.5", 2,
         3, 0},
        {"model.bottom_mlp=[5] model.embedding_dim=5 model.top_mlp=[9] model.batch_norm=true "
         "embedding.min_count=2 "
         "embedding.pooling=mean embedding.tables.s1.modulus=33 embedding.row_type=bf16",
         2, 2, 2},
        {"model.bottom_mlp=[8] model.embedding_dim=8 model.top_mlp=[8] model.interaction=cross "
         "model.cross_rank=3",
         1, 0, 3},
        {"model.name=deepfm model.embedding_dim=4 model.top_mlp=[8] embedding.tables.b1.dim=7 "
         "embedding.row_type=fp16 "
         "embedding.tables.s2.min_count=3 embedding.tables.b2.pooling=mean",
         0, 2, 2},
        {"model.name=mmoe model.embedding_dim=4 model.expert_mlp=[8] model.top_mlp=[8] "
         "tasks.kind.classes=3 tasks.amount.loss=mse",
         1, 2, 1},
        {"model.name=finalmlp model.embedding_dim=4 model.top_mlp=[8] model.gate_mlp=[8] "
         "model.heads=2",
         0, 3, 0},
        {"model.name=deepfm model.embedding_dim=4 model.top_mlp=[8] model.attention.b1=s2 "
         "model.attention.b3=s1 model.attention_mlp=[9] model.max_length=3 "
         "embedding.tables.s2.min_count=2 embedding.tables.b3.optimizer.name=adam",
         1, 2, 3},
    };
    omp_set_num_threads(1);
    backend_register(lazy_backend());
    check_directory();
    Dice dice = {.state = 17};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        check_model(&dice, i, cases[i].keys, cases[i].dense, cases[i].sparse, cases[i].bags);
    }
    return 0;
}
