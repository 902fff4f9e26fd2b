// The forward pass of the models of `step`, as `eval` runs it between its reader and its metrics.
#include "app/cli/bench/terabyte.h"
#include "app/model/scoring.h"

typedef struct ScoreTiming {
    int done;
    Rounds rounds;
    double mean_score; // of the latest batch that was timed
} ScoreTiming;

static bool observe(void *context, UNUSED const Batch *batch, const Scores *scores) {
    ScoreTiming *timing = context;
    int timed = ++timing->done - PIPELINE_SLOTS;
    rounds_mark(&timing->rounds, timed);
    for (int64_t row = 0; timed == TIMED_ROUNDS * timing->rounds.batches && row < scores->rows;
         row++) {
        timing->mean_score += scores->values[row * scores->columns] / (double)scores->rows;
    }
    return true;
}

static ExitStatus run(const Arguments *arguments) {
    Batches batches = terabyte_open(arguments, false);
    const Model *model = batches.session->model;
    const Platform *platform = model->platform;
    int rows = model->config->train.batch_size;
    ScoreTiming timing = {.rounds = rounds_make(arguments, platform)};
    session_score_fed(batches.session, batches_draw(&batches, ROTATING_BATCHES),
                      TIMED_ROUNDS * timing.rounds.batches + 2 * PIPELINE_SLOTS, observe, &timing);
    double ms = rounds_median_ms(&timing.rounds);
    bench_print(platform, JSON_MAP({"workload", json_text("score")}, {"batch", json_integer(rows)},
                                   {"ms", bench_ms(ms)},
                                   {"samples_per_s", json_number(rint(rows / ms * 1e3))},
                                   {"model", json_text(terabyte_model_name(arguments))},
                                   {"precision", json_text(precision_name(platform->precision))},
                                   {"ranks", json_integer(platform->comm->size)},
                                   {"exchange", json_flag(platform->comm->exchanging)},
                                   {"mean_score", json_printed("%.4f", timing.mean_score)}));
    return EXIT_DONE;
}

const Command bench_score = {
    .name = "score",
    .summary = "The forward pass of the model of `step`",
    .details = "It goes from raw ids on the device to scores on the host. All rows exist, and 16\n"
               "batches rotate. Config keys apply.",
    .options = (const Option[]){TERABYTE_OPTIONS, {0}},
    .takes_overrides = true,
    .collective = true,
    .run = run,
};
