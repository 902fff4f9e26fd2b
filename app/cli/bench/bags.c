// Table-batched bags with sum pooling and SGD, through the engine's own calls.
#include "app/cli/bench/bench.h"

#include "data/rows/schema.h"

typedef struct BagShape {
    int tables, rows, dim, batch, length;
} BagShape;

typedef struct BagsBench {
    Platform *platform;
    BagShape shape;
    Embedding *embedding;
    Stream *stream, *plan; // as in training, plans run beside the rest
    Step *step;
    Ids inputs[PIPELINE_SLOTS];
    Event *planned[PIPELINE_SLOTS], *done[PIPELINE_SLOTS];
    int turn;
} BagsBench;

static Embedding *create_engine(const Platform *platform, Device *device, BagShape shape,
                                Type row_type) {
    TableSpec *tables = NEW(TableSpec, shape.tables);
    int *column_table = NEW(int, shape.tables);
    Names names = {0};
    schema_number_columns(&names, "T", shape.tables);
    for (int t = 0; t < shape.tables; t++) {
        tables[t] = (TableSpec){.name = names.items[t],
                                .dim = shape.dim,
                                .row = {.width = shape.dim,
                                        .parts = {shape.dim},
                                        .part_count = 1,
                                        .optimizer.kind = OPTIMIZER_SGD},
                                .pooling = POOL_SUM,
                                .min_count = 1,
                                .initializer = INIT_UNIFORM,
                                .scale = 0.05F};
        column_table[t] = t;
    }
    EmbeddingSpec spec = {.tables = tables,
                          .table_count = shape.tables,
                          .engine_count = 1,
                          .bags = shape.tables,
                          .column_table = column_table,
                          .min_count = 1,
                          .row_type = row_type,
                          .max_samples = shape.batch};
    return embedding_create(tables_create(device, platform->backend->embedding, &spec),
                            platform->comm, device);
}

static Ids make_ids(const BagsBench *bench, uint64_t seed, bool ragged, int64_t first) {
    BagShape shape = bench->shape;
    int bags = shape.batch * shape.tables;
    int32_t *offsets = NEW(int32_t, bags + 1);
    for (int bag = 0; bag < bags; bag++) { // ragged bags pair up to the same mean
        int more = (int)(hash_pair(~seed, (uint64_t)bag / 2) % (uint64_t)(shape.length + 1));
        offsets[bag + 1] = offsets[bag] + shape.length + (!ragged ? 0 : bag % 2 ? more : -more);
    }
    int count = offsets[bags];
    uint64_t *ids = NEW(uint64_t, count);
#pragma omp parallel for
    for (int i = 0; i < count; i++) {
        int64_t in_order =
            first + (int64_t)(i / shape.length / shape.tables) * shape.length + i % shape.length;
        ids[i] =
            (first < 0 ? hash_pair(seed, (uint64_t)i) : (uint64_t)in_order) % (uint64_t)shape.rows;
    }
    Device *device = bench->platform->device;
    return (Ids){.samples = shape.batch,
                 .bag_offsets = bench_upload(device, offsets, (size_t)(bags + 1) * sizeof *offsets),
                 .bag_ids = bench_upload(device, ids, (size_t)count * sizeof *ids),
                 .bag_id_count = count};
}

static void free_ids(const Ids *ids) {
    device_free(ids->bag_offsets);
    device_free(ids->bag_ids);
}

static void plan(BagsBench *bench, int slot) {
    event_await(bench->done[slot], bench->plan);
    embedding_plan(bench->embedding, bench->plan, slot, &bench->inputs[slot], EMBEDDING_TRAIN);
    event_record(bench->planned[slot], bench->plan);
}

static void route(BagsBench *bench, int slot) {
    if (bench->platform->comm->exchanging) {
        embedding_exchange_keys(bench->embedding, bench->plan, slot);
    }
    if (!embedding_route(bench->embedding, bench->plan, slot, 0)) {
        fail(EXIT_ERROR, "the tables do not fit: lower --num-tables or --num-embeddings");
    }
    event_record(bench->planned[slot], bench->plan);
}

static void create_rows(BagsBench *bench) {
    int64_t at_a_time = (int64_t)bench->shape.batch * bench->shape.length;
    for (int64_t first = 0; first < bench->shape.rows; first += at_a_time) {
        bench->inputs[0] = make_ids(bench, 0, false, first);
        plan(bench, 0);
        route(bench, 0);
        free_ids(&bench->inputs[0]);
    }
}

enum { FORWARD = 1, BACKWARD = 2, FROM_IDS = 4 };

// A slot keeps its rows from the last route, so without FROM_IDS the work starts from row numbers.
// The backward pass makes the plan again, since that is where the sort is.
static void enqueue(BagsBench *bench, int what) {
    Embedding *embedding = bench->embedding;
    Stream *stream = bench->stream;
    int slot = bench->turn++ % PIPELINE_SLOTS;
    if (what & FROM_IDS) { // the slot was planned in the turn before
        route(bench, slot);
        plan(bench, (slot + 1) % PIPELINE_SLOTS);
        event_await(bench->planned[slot], stream);
    } else if (what & BACKWARD) {
        plan(bench, slot);
    }
    if (what & FORWARD) {
        embedding_pool(embedding, stream, slot);
    }
    if (what & BACKWARD) {
        event_await(bench->planned[slot], stream);
        embedding_reduce(embedding, stream, slot);
        embedding_update(embedding, stream, slot, bench->step);
    }
    event_record(bench->done[slot], stream);
}

typedef struct Timed {
    BagsBench *bench;
    int what;
} Timed;

static void enqueue_timed(void *context, UNUSED int call) {
    const Timed *timed = context;
    enqueue(timed->bench, timed->what);
}

static void measure(BagsBench *bench, bool ragged, Type row_type, int rounds) {
    BagShape shape = bench->shape;
    for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
        bench->inputs[slot] = make_ids(bench, (uint64_t)slot, ragged, -1);
        plan(bench, slot);
        route(bench, slot);
    }
    const int kinds[] = {FORWARD, BACKWARD, FORWARD | BACKWARD, FORWARD | FROM_IDS,
                         FORWARD | BACKWARD | FROM_IDS};
    double ms[COUNT_OF(kinds)];
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        ms[i] = bench_median_ms(bench->stream, enqueue_timed,
                                &(Timed){.bench = bench, .what = kinds[i]}, rounds);
    }
    double bytes =
        (double)type_size(row_type) * shape.batch * shape.tables * shape.length * shape.dim;
    bench_print(bench->platform,
                JSON_MAP({"workload", json_text("bags")}, {"T", json_integer(shape.tables)},
                         {"E", json_integer(shape.rows)}, {"D", json_integer(shape.dim)},
                         {"B", json_integer(shape.batch)}, {"L", json_integer(shape.length)},
                         {"lengths", json_text(ragged ? "offsets" : "fixed")},
                         {"row_type", json_text(row_type == TYPE_F16 ? "fp16" : "fp32")},
                         {"forward_ms", bench_ms(ms[0])}, {"backward_ms", bench_ms(ms[1])},
                         {"forward_backward_ms", bench_ms(ms[2])},
                         {"forward_gb_per_s", json_printed("%.1f", bytes / ms[0] * 1e-6)},
                         {"raw_ids_forward_ms", bench_ms(ms[3])},
                         {"raw_ids_forward_backward_ms", bench_ms(ms[4])}));
    for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
        free_ids(&bench->inputs[slot]);
    }
}

static void run_shape(const Arguments *arguments, Platform *platform, BagShape shape) {
    AUTO_SCOPE;
    Device *device = device_share(platform->device);
    Type row_type = arguments_has(arguments, "--fp16") ? TYPE_F16 : TYPE_F32;
    BagsBench bench = {.platform = platform,
                       .shape = shape,
                       .embedding = create_engine(platform, device, shape, row_type),
                       .stream = stream_create(device, false),
                       .plan = stream_create(device, true),
                       .step = device_alloc(device, MEMORY_DEVICE, sizeof(Step), "a step")};
    device_upload(device, bench.step,
                  &(Step){.number = 1, .embedding.lr = 0.01F, .gradient_scale = 1}, sizeof(Step));
    for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
        bench.planned[slot] = event_create(device, false);
        bench.done[slot] = event_create(device, false);
    }
    create_rows(&bench);
    bench_fill_normal(
        device, embedding_features(bench.embedding, 0, 0).gradient,
        (size_t)shape.batch * (size_t)shape.tables * (size_t)features_stride(shape.dim), TYPE_F32);
    for (int ragged = 0; ragged < 2; ragged++) {
        measure(&bench, ragged, row_type,
                (int)arguments_integer(arguments, "--iters", 5, 1, 10000));
    }
}

static ExitStatus run(const Arguments *arguments) {
    Platform *platform = bench_open(arguments, PRECISION_FP32);
    int tables = platform->device->info.is_host ? 16 : 64;
    BagShape small = {.tables = tables, .rows = 10000, .dim = 32, .batch = 128, .length = 32},
             large = {.tables = tables, .rows = 1000000, .dim = 128, .batch = 2048, .length = 32};
    BagShape asked = {
        .tables = (int)arguments_integer(arguments, "--num-tables", large.tables, 1, 4096),
        .rows = (int)arguments_integer(arguments, "--num-embeddings", large.rows, 1, 1000000000),
        .dim =
            (int)arguments_integer(arguments, "--embedding-dim", large.dim, 1, EMBEDDING_MAX_DIM),
        .batch = (int)arguments_integer(arguments, "--batch-size", large.batch, 1, 1 << 20),
        .length = (int)arguments_integer(arguments, "--bag-size", large.length, 1, 1 << 20)};
    if ((int64_t)asked.tables * asked.batch * asked.length > EMBEDDING_MAX_BATCH_IDS) {
        fail(EXIT_INPUT, "a batch may have at most %d ids", EMBEDDING_MAX_BATCH_IDS);
    }
    const char *shaping[] = {"--num-tables", "--num-embeddings", "--embedding-dim", "--batch-size",
                             "--bag-size"};
    bool custom = false;
    for (int i = 0; i < COUNT_OF(shaping); i++) {
        custom |= arguments_has(arguments, shaping[i]);
    }
    if (!custom) {
        run_shape(arguments, platform, small);
    }
    run_shape(arguments, platform, asked);
    return EXIT_DONE;
}

const Command bench_bags = {
    .name = "bags",
    .summary = "Table-batched bags: forward, and backward with SGD",
    .details =
        "Without a shape it times a small one and then the default. Each is timed with bags of\n"
        "one length, and with lengths from none to twice that. Times start from row numbers,\n"
        "and sorting counts as backward. Those named raw_ids include finding the rows.",
    .options =
        (const Option[]){BENCH_DEVICE_OPTION,
                         {"--num-tables", 0, "T", false, "default 64; 16 on a CPU"},
                         {"--num-embeddings", 0, "E", false, "rows a table (default 1000000)"},
                         {"--embedding-dim", 0, "D", false, "default 128"},
                         {"--batch-size", 0, "B", false, "default 2048"},
                         {"--bag-size", 0, "L", false, "default 32"},
                         {"--iters", 0, "N", false, "timed rounds (default 5)"},
                         {"--fp16", 0, NULL, false, "keep the rows in fp16"},
                         {0}},
    .run = run,
};
