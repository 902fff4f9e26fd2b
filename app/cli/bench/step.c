// Whole training steps of the Terabyte DLRM or of DLRM-DCNv2.
#include "app/cli/bench/terabyte.h"
#include "app/model/training.h"

enum { WARM_UP = 3 * PIPELINE_SLOTS };

typedef struct Timing {
    Session *session;
    int warm_up;
    Rounds rounds;
    double loss;
    EmbeddingStats stats[2]; // before and after the timed steps
} Timing;

static bool observe(void *context, const StepReport *report) {
    Timing *timing = context;
    int64_t timed = report->step - timing->warm_up;
    if (rounds_mark(&timing->rounds, timed)) {
        timing->stats[timed > 0] = tables_stats(timing->session->model->tables);
    }
    timing->loss = report->loss;
    return true;
}

static void print_result(const Timing *timing, const char *name, int64_t steps, int64_t sent) {
    const Model *model = timing->session->model;
    const Config *config = model->config;
    double median = rounds_median_ms(&timing->rounds);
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
        {"rows", json_integer(comm_sum(platform->comm, stats[1].rows.held))},
        {"rows_evicted",
         json_integer(comm_sum(platform->comm, stats[1].rows.evicted - stats[0].rows.evicted))},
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
static ExitStatus run(const Arguments *arguments) {
    Batches batches = terabyte_open(arguments, true);
    Session *session = batches.session;
    const Model *model = session->model;
    bool cached = model->config->embedding.store != STORE_DEVICE;
    bool on_host = model->platform->device->info.is_host;
    Timing timing = {.session = session,
                     .warm_up = cached    ? 64
                                : on_host ? PIPELINE_SLOTS
                                          : WARM_UP,
                     .rounds = rounds_make(arguments, model->platform)};
    int steps = timing.warm_up + TIMED_ROUNDS * timing.rounds.batches + PIPELINE_SLOTS;
    Feed feed = batches_draw(
        &batches, cached || arguments_has(arguments, "--fresh") ? steps : ROTATING_BATCHES);
    int64_t done, sent = model->platform->comm->bytes_sent;
    if (training_run_fed(
            session, feed,
            &(StepRange){
                .first = 0, .end = steps, .rate_scale = 1, .observe = observe, .context = &timing},
            &done) != RANGE_DONE) {
        fail(EXIT_ERROR, "the store is full: lower --max-rows");
    }
    print_result(&timing, terabyte_model_name(arguments), steps,
                 model->platform->comm->bytes_sent - sent);
    if (model->config->train.profile) {
        profile_print(session->profile);
    }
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
        (const Option[]){TERABYTE_OPTIONS,
                         {"--optimizer", 0, "NAME", false, "default sgd; adagrad for dcnv2"},
                         {"--store", 0, "NAME", false, "device, host or disk (default device)"},
                         {"--fresh", 0, NULL, false, "fresh ids at every step, with any store"},
                         {0}},
    .takes_overrides = true,
    .collective = true,
    .run = run,
};
