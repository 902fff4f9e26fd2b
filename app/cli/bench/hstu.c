// Whole training steps of HSTU over many items, with draws that a batch shares.
#include "app/cli/bench/terabyte.h"
#include "app/model/catalogue.h"
#include "app/model/training.h"
#include "runtime/base/random.h"

enum { WARM_UP = 16 * PIPELINE_SLOTS }; // which meets the usual capacities of tokens

// Batches in host memory, which are made as they are asked for.
typedef struct Sequences {
    const Model *model;
    uint64_t items, next_id;
    bool in_order; // they hold each item once
    Batch ring[PIPELINE_SLOTS];
    int64_t taken;
} Sequences;

// Lengths are uniform from 2 to one past the limit, and items uniform.
static const Batch *next_batch(void *context) {
    Sequences *sequences = context;
    const Config *config = sequences->model->config;
    Batch *batch = &sequences->ring[sequences->taken++ % PIPELINE_SLOTS];
    Rows *rows = &batch->rows;
    uint64_t most = (uint64_t)config->model.max_length;
    rows->count = batch->global_rows = config->train.batch_size;
    for (int64_t row = 0; row < rows->count; row++) {
        uint64_t length = sequences->in_order ? most : 2 + hash_pair(1, sequences->next_id) % most;
        rows->bag_offsets[row + 1] = rows->bag_offsets[row] + (int32_t)length;
        for (int32_t i = rows->bag_offsets[row]; i < rows->bag_offsets[row + 1]; i++) {
            uint64_t id = sequences->next_id++;
            rows->bag_ids[i] = sequences->in_order ? MIN(id, sequences->items - 1)
                                                   : (hash_mix(id) >> 32) * sequences->items >> 32;
        }
    }
    return batch;
}

static Model *open_model(const Arguments *arguments) {
    Names settings = names_of((const char *[]){
        "model.name=hstu", "model.embedding_dim=128", "model.heads=2", "model.layers=4",
        "model.sampling=batch", "model.negatives=4096", "optimizer.name=adam", "optimizer.lr=0.001",
        "optimizer.embedding.name=rowwise_adagrad", "train.batch_size=128", NULL});
    names_add_all(&settings, &arguments->overrides);
    Config *config = config_load(NULL, &settings);
    if (!config_ranks_items(config)) {
        config_fail(config, "model.name", "this workload is HSTU's");
    }
    Schema schema = {.bags = names_of((const char *[]){"items", NULL})};
    schema_set_id_format(&schema, ID_AUTO);
    Platform *platform = platform_open(
        arguments->comm,
        &(PlatformSpec){.device = arguments_text(arguments, "--device", config->train.device),
                        .precision = config->train.precision,
                        .eager = config->train.mode == MODE_EAGER});
    return model_create(platform, config, &schema, &(Transform){.rule = DENSE_NONE}, MODEL_TRAIN);
}

typedef struct HstuTiming {
    int warm_up;
    Rounds rounds;
} HstuTiming;

static bool observe(void *context, const StepReport *report) {
    HstuTiming *timing = context;
    rounds_mark(&timing->rounds, report->step - timing->warm_up);
    return true;
}

static ExitStatus run(const Arguments *arguments) {
    int64_t items = arguments_integer(arguments, "--items", 1000000, 1, 1000000000);
    Model *model = open_model(arguments);
    const Platform *platform = model->platform;
    const Config *config = model->config;
    Session *session = session_open(model);
    int64_t rows = config->train.batch_size, tokens = rows * config->model.max_length;
    Sequences sequences = {.model = model, .items = (uint64_t)items, .in_order = true};
    for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
        rows_reserve(&sequences.ring[slot].rows, &model->schema, rows, tokens + rows);
    }
    Feed feed = {.next = next_batch, .context = &sequences};
    catalogue_make_rows(session, feed, divide_up(items, tokens));
    catalogue_list(session);
    sequences.in_order = false;
    sequences.next_id = 0;

    HstuTiming timing = {.warm_up = platform->device->info.is_host ? PIPELINE_SLOTS : WARM_UP,
                         .rounds = rounds_make(arguments, platform)};
    int64_t done, steps = timing.warm_up + TIMED_ROUNDS * timing.rounds.batches + PIPELINE_SLOTS;
    training_run_fed(
        session, feed,
        &(StepRange){.end = steps, .rate_scale = 1, .observe = observe, .context = &timing}, &done);
    bench_print(platform, JSON_MAP({"workload", json_text("hstu")}, {"batch", json_integer(rows)},
                                   {"items", json_integer(session->catalogue.count)},
                                   {"ms", bench_ms(rounds_median_ms(&timing.rounds))},
                                   {"precision", json_text(precision_name(platform->precision))},
                                   {"ranks", json_integer(platform->comm->size)}));
    if (config->train.profile) {
        profile_print(session->profile);
    }
    return EXIT_DONE;
}

const Command bench_hstu = {
    .name = "hstu",
    .summary = "A whole training step of HSTU over many items",
    .details =
        "4 layers of width 128 take 128 rows of up to 200 uniform items, fresh at every step,\n"
        "against 4,096 draws that the batch shares. Config keys apply.",
    .options = (const Option[]){BENCH_DEVICE_OPTION,
                                {"--items", 0, "N", false, "rows of the table (default 1000000)"},
                                {"--iters", 0, "N", false,
                                 "batches in each of five rounds (default 20; 4 on a CPU)"},
                                {0}},
    .takes_overrides = true,
    .collective = true,
    .run = run,
};
