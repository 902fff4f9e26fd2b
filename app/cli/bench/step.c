// Whole training steps of the Terabyte DLRM or of DLRM-DCNv2.
#include "app/cli/bench/batches.h"
#include "app/cli/bench/bench.h"
#include "app/model/training.h"
#include "data/rows/criteo.h"
#include "embedding/store/store.h"
#include "runtime/base/clock.h"
#include "runtime/base/memory.h"

#include <stdlib.h>

enum { ROUNDS = 5, ROTATING_BATCHES = 16, WARM_UP = 3 * PIPELINE_SLOTS };

static const char *const models[] = {"dlrm", "dcnv2", NULL};
static const char *const stores[] = {"device", "host", "disk", NULL};
static const char *const rules[] = {"sgd",  "momentum", "adagrad", "rowwise_adagrad",
                                    "adam", "ftrl",     NULL};

static void add_setting(Names *settings, char *setting) {
    names_add(settings, setting);
    memory_free(setting);
}

static Config *make_config(const Arguments *arguments, bool dcn) {
    Names settings = {0};
    const char *fixed[] = {"model.embedding_dim=128",
                           "model.bottom_mlp=[512,256,128]",
                           "model.top_mlp=[1024,1024,512,256]",
                           "model.loss=bce",
                           "model.cross_rank=512",
                           dcn ? "model.interaction=cross" : "model.interaction=dot"};
    for (int i = 0; i < COUNT_OF(fixed); i++) {
        names_add(&settings, fixed[i]);
    }
    int rule = dcn && !arguments_has(arguments, "--optimizer")
                   ? OPTIMIZER_ADAGRAD
                   : arguments_choice(arguments, "--optimizer", rules);
    add_setting(&settings, text_format("optimizer.name=%s", rules[rule]));
    add_setting(&settings,
                text_format("optimizer.lr=%g", rule <= OPTIMIZER_MOMENTUM ? 0.01 : 0.0005));
    add_setting(&settings, text_format("embedding.store=%s",
                                       stores[arguments_choice(arguments, "--store", stores)]));
    add_setting(&settings, text_format("train.batch_size=%d",
                                       (int)arguments_integer(arguments, "--batch",
                                                              dcn ? 6912 : 55296, 1, 1 << 18)));
    for (int i = 0; i < arguments->overrides.count; i++) {
        names_add(&settings, arguments->overrides.items[i]);
    }
    Config *config = config_load(NULL, &settings);
    names_free(&settings);
    return config;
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
    layout_free(&layout);
}

typedef struct Timing {
    Model *model;
    int warm_up, round_steps;
    double marks[ROUNDS + 1], loss;
    EmbeddingStats stats[2]; // before and after the timed steps
} Timing;

static bool observe(void *context, const StepReport *report) {
    Timing *timing = context;
    int64_t timed = report->step - timing->warm_up;
    if (timed >= 0 && timed % timing->round_steps == 0 && timed / timing->round_steps <= ROUNDS) {
        timing->marks[timed / timing->round_steps] = clock_seconds();
        timing->stats[timed > 0] = embedding_stats(timing->model->embedding);
    }
    timing->loss = report->loss;
    return true;
}

static void print_result(const Timing *timing, const char *name, int64_t steps, int64_t sent) {
    const Model *model = timing->model;
    const Config *config = model->config;
    double ms[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        ms[round] = (timing->marks[round + 1] - timing->marks[round]) * 1e3 / timing->round_steps;
    }
    double median = bench_median(ms, ROUNDS);
    Text more = {0};
    text_add(&more, "\"bytes_sent_per_step\": %lld", (long long)(sent / steps));
    if (config->embedding.store != STORE_DEVICE) {
        const EmbeddingStats *stats = timing->stats;
        text_add(&more, ", \"cache_mb\": %.0f, \"hit_rate\": %.4f", config->embedding.cache_mb,
                 (double)(stats[1].cache_hits - stats[0].cache_hits) /
                     (double)(stats[1].cache_lookups - stats[0].cache_lookups));
    }
    int64_t rows = comm_sum(model->platform->comm, timing->stats[1].rows);
    bench_print(
        model->platform,
        "\"workload\": \"step\", \"mode\": \"%s\", \"batch\": %d, \"ms\": %.4f, \"samples_per_s\": "
        "%.0f, "
        "\"distinct_ids\": %d, \"model\": \"%s\", \"optimizer\": \"%s\", \"store\": \"%s\", "
        "\"precision\": \"%s\", \"ranks\": %d, \"exchange\": %s, \"rows\": %lld, \"loss\": %.4f, "
        "\"peak_device_bytes\": %zu, %s",
        model->platform->device->use_graphs ? "graph" : "eager", config->train.batch_size, median,
        config->train.batch_size / median * 1e3, embedding_distinct_keys(model->embedding, 0), name,
        rules[config->optimizer.embedding.name], stores[config->embedding.store],
        precision_name(model->platform->precision), model->platform->comm->size,
        model->platform->comm->exchanging ? "true" : "false", (long long)rows, timing->loss,
        model->platform->device->usage->peak[MEMORY_DEVICE], more.chars);
    text_free(&more);
}

// A cache is given time to fill with the frequent rows. The last steps are not timed, as no plan
// runs beside them.
static void measure(const Arguments *arguments, Model *model, Batches *batches, const char *name) {
    bool cached = model->config->embedding.store != STORE_DEVICE;
    bool on_host = model->platform->device->info.is_host;
    Timing timing = {.model = model,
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
            model, feed,
            &(StepRange){
                .first = 0, .end = steps, .rate_scale = 1, .observe = observe, .context = &timing},
            &done) != RANGE_DONE) {
        fail(EXIT_ERROR, "the store is full: lower --max-rows");
    }
    print_result(&timing, name, steps, model->platform->comm->bytes_sent - sent);
    if (model->config->train.profile) {
        training_print_profile(model);
    }
    batches_free(batches);
}

static ExitStatus run(const Arguments *arguments) {
    int kind = arguments_choice(arguments, "--model", models);
    int64_t max_rows = arguments_integer(arguments, "--max-rows", 10000000, 1, 1000000000);
    Config *config = make_config(arguments, kind == 1);
    Schema schema = criteo_schema(kind == 1);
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
    measure(arguments, model, &(Batches){.model = model, .max_rows = max_rows}, models[kind]);
    model_destroy(model);
    platform_close(platform);
    schema_free(&schema);
    config_free(config);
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
