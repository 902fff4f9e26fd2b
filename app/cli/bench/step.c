// Whole training steps of the Terabyte DLRM or of DLRM-DCNv2.
#include "app/cli/bench/batches.h"
#include "app/cli/bench/bench.h"
#include "app/model/training.h"
#include "data/rows/criteo.h"
#include "runtime/base/clock.h"

enum { ROUNDS = 5, ROTATING_BATCHES = 16, WARM_UP = 3 * PIPELINE_SLOTS };

static Config *make_config(const Arguments *arguments, bool dcn) {
    Names settings = names_of((const char *[]){
        "model.embedding_dim=128", "model.bottom_mlp=[512,256,128]",
        "model.top_mlp=[1024,1024,512,256]", "model.loss=bce", "model.cross_rank=512",
        dcn ? "model.interaction=cross" : "model.interaction=dot", NULL});
    const char *optimizer = arguments_choice(arguments, "--optimizer", dcn ? "adagrad" : "sgd",
                                             config_words("optimizer.name"));
    bool adaptive = strcmp(optimizer, "sgd") != 0 && strcmp(optimizer, "momentum") != 0;
    int batch = (int)arguments_integer(arguments, "--batch", dcn ? 6912 : 55296, 1, 1 << 18);
    names_add(&settings, text_format("optimizer.name=%s", optimizer));
    names_add(&settings, adaptive ? "optimizer.lr=0.0005" : "optimizer.lr=0.01");
    names_add(&settings,
              text_format("embedding.store=%s", arguments_choice(arguments, "--store", "device",
                                                                 config_words("embedding.store"))));
    names_add(&settings, text_format("train.batch_size=%d", batch));
    names_add_all(&settings, &arguments->overrides);
    return config_load(NULL, &settings);
}

// The cache holds a tenth of the rows, or what the batches in flight may need if that is more.
static void size_cache(Config *config, int ranks, const Schema *schema, int64_t max_rows) {
    Layout layout = layout_make(config, schema, PRECISION_FP32, ranks, MODEL_TRAIN);
    double rows = 0, in_flight = 0;
    for (int column = 0; column < CRITEO_IDS; column++) {
        double table = (double)batches_table_rows(max_rows, column);
        double ids = (double)config->train.batch_size *
                     (schema->bags.count ? criteo_bag_lengths[column] : 1);
        rows += table;
        in_flight += PIPELINE_SLOTS * fmin(ids, table);
    }
    config->embedding.cache_mb =
        fmax(rows / 10, in_flight) / ranks * store_row_format(&layout.embedding).bytes / (1 << 20);
}

typedef struct Timing {
    Session *session;
    int warm_up, round_steps;
    double marks[ROUNDS + 1], loss;
    EmbeddingStats stats[2]; // before and after the timed steps
} Timing;

static bool observe(void *context, const StepReport *report) {
    Timing *timing = context;
    int64_t timed = report->step - timing->warm_up;
    if (timed >= 0 && timed % timing->round_steps == 0 && timed / timing->round_steps <= ROUNDS) {
        timing->marks[timed / timing->round_steps] = clock_seconds();
        timing->stats[timed > 0] = tables_stats(timing->session->model->tables);
    }
    timing->loss = report->loss;
    return true;
}

static void print_result(const Timing *timing, const char *name, int64_t steps, int64_t sent) {
    const Model *model = timing->session->model;
    const Config *config = model->config;
    double ms[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        ms[round] = (timing->marks[round + 1] - timing->marks[round]) * 1e3 / timing->round_steps;
    }
    double median = bench_median(ms, ROUNDS);
    const Platform *platform = model->platform;
    const EmbeddingStats *stats = timing->stats;
    Json *result = JSON_MAP(
        {"workload", json_text("step")},
        {"mode", json_text(platform->device->use_graphs ? "graph" : "eager")},
        {"batch", json_integer(config->train.batch_size)}, {"ms", bench_ms(median)},
        {"samples_per_s", json_number(rint(config->train.batch_size / median * 1e3))},
        {"distinct_ids", json_integer(embedding_distinct_keys(timing->session->embedding, 0))},
        {"model", json_text(name)},
        {"optimizer",
         json_text(config_word("optimizer.name", config->optimizer.embedding.name).chars)},
        {"store", json_text(config_choice(config, "embedding.store").chars)},
        {"precision", json_text(precision_name(platform->precision))},
        {"ranks", json_integer(platform->comm->size)},
        {"exchange", json_flag(platform->comm->exchanging)},
        {"rows", json_integer(comm_sum(platform->comm, stats[1].rows))},
        {"loss", json_printed("%.4f", timing->loss)},
        {"peak_device_bytes", json_integer((int64_t)platform->device->usage->peak[MEMORY_DEVICE])},
        {"bytes_sent_per_step", json_integer(sent / steps)});
    if (config->embedding.store != STORE_DEVICE) {
        double hits = (double)(stats[1].cache_hits - stats[0].cache_hits),
               lookups = (double)(stats[1].cache_lookups - stats[0].cache_lookups);
        JSON_SET(result, {"cache_mb", json_number(rint(config->embedding.cache_mb))},
                 {"hit_rate", json_printed("%.4f", hits / lookups)});
    }
    bench_print(platform, result);
}

// A cache is given time to fill with the frequent rows. The last steps are not timed, as no plan
// runs beside them.
static void measure(const Arguments *arguments, Batches *batches, const char *name) {
    Session *session = batches->session;
    const Model *model = session->model;
    bool cached = model->config->embedding.store != STORE_DEVICE;
    bool on_host = model->platform->device->info.is_host;
    Timing timing = {.session = session,
                     .warm_up = cached    ? 64
                                : on_host ? PIPELINE_SLOTS
                                          : WARM_UP,
                     .round_steps =
                         (int)arguments_integer(arguments, "--iters", on_host ? 4 : 20, 1, 100000)};
    int steps = timing.warm_up + ROUNDS * timing.round_steps + PIPELINE_SLOTS;
    batches_create_rows(batches);
    Feed feed = batches_draw(
        batches, cached || arguments_has(arguments, "--fresh") ? steps : ROTATING_BATCHES);
    int64_t done, sent = model->platform->comm->bytes_sent;
    if (training_run_fed(
            session, feed,
            &(StepRange){
                .first = 0, .end = steps, .rate_scale = 1, .observe = observe, .context = &timing},
            &done) != RANGE_DONE) {
        fail(EXIT_ERROR, "the store is full: lower --max-rows");
    }
    print_result(&timing, name, steps, model->platform->comm->bytes_sent - sent);
    if (model->config->train.profile) {
        profile_print(session->profile);
    }
}

static ExitStatus run(const Arguments *arguments) {
    const char *name = arguments_choice(arguments, "--model", "dlrm",
                                        names_of((const char *[]){"dlrm", "dcnv2", NULL}));
    bool dcn = strcmp(name, "dcnv2") == 0;
    int64_t max_rows = arguments_integer(arguments, "--max-rows", 10000000, 1, 1000000000);
    Config *config = make_config(arguments, dcn);
    Schema schema = criteo_schema(dcn);
    if (!config_given(config, "embedding.cache_mb")) {
        size_cache(config, arguments->comm->size, &schema, max_rows);
    }
    Platform *platform = platform_open(
        arguments->comm,
        &(PlatformSpec){.device = arguments_text(arguments, "--device", config->train.device),
                        .precision = config->train.precision,
                        .eager = config->train.mode == MODE_EAGER,
                        .always_exchange = arguments_has(arguments, "--exchange")});
    Model *model =
        model_create(platform, config, &schema,
                     &(Transform){.rule = DENSE_NONE, .columns = CRITEO_DENSE}, MODEL_TRAIN);
    measure(arguments, &(Batches){.session = session_open(model), .max_rows = max_rows}, name);
    return EXIT_DONE;
}

const Command bench_step = {
    .name = "step",
    .summary = "A whole training step of the Terabyte DLRM",
    .details =
        "All rows exist before timing, and 16 batches rotate on the device. With the host or\n"
        "disk store every step has fresh ids, and the cache holds a tenth of the rows. Config\n"
        "keys apply: train.profile=true prints each stage's time.",
    .options =
        (const Option[]){
            BENCH_DEVICE_OPTION,
            {"--batch", 0, "N", false, "rows a step (default 55296; 6912 for dcnv2)"},
            {"--max-rows", 0, "N", false, "the cap on a table's rows (default 10000000)"},
            {"--optimizer", 0, "NAME", false, "default sgd; adagrad for dcnv2"},
            {"--store", 0, "NAME", false, "device, host or disk (default device)"},
            {"--model", 0, "NAME", false, "dlrm or dcnv2 (default dlrm)"},
            {"--iters", 0, "N", false, "steps in each of five rounds (default 20; 4 on a CPU)"},
            {"--fresh", 0, NULL, false, "fresh ids at every step, with any store"},
            {"--exchange", 0, NULL, false, "take the several-rank path on one rank too"},
            {0}},
    .takes_overrides = true,
    .collective = true,
    .run = run,
};
