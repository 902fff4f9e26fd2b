// HSTU's batches: an item changes no output before it, and ranks get about equal work.
#include "app/cli/process/job.h"
#include "app/model/catalogue.h"
#include "app/model/step.h"
#include "tests/support/check.h"

enum { ROWS = 48, LENGTH = 150, WIDTH = 16, ITEMS = 40 };

typedef struct SequenceTrial {
    Model *model;
    Session *session;
    Batch batch;
    int rows, tokens;      // that this rank got
    int32_t numbers[ROWS]; // of those rows
    int32_t offsets[ROWS + 1];
} SequenceTrial;

static const Batch *the_batch(void *trial) {
    return &((SequenceTrial *)trial)->batch;
}

// The longest rows come first, so that equal slices would leave the first rank most of the work.
static void draw_rows(SequenceTrial *trial, Dice *dice) {
    Rows *rows = &trial->batch.rows;
    rows->count = trial->batch.global_rows = ROWS;
    for (int row = 0; row < ROWS; row++) {
        int length = row < ROWS / 3 ? dice_between(dice, 60, LENGTH) : dice_between(dice, 0, 9);
        rows->bag_offsets[row + 1] = rows->bag_offsets[row] + length;
    }
    for (int i = 0; i < rows->bag_offsets[ROWS]; i++) {
        rows->bag_ids[i] = (uint64_t)dice_between(dice, 0, ITEMS - 1);
    }
}

static SequenceTrial open_trial(const Comm *comm, Dice *dice) {
    Names keys = names_of((const char *[]){"model.name=hstu", "model.heads=2",
                                           "train.batch_size=48", "embedding.scale=0.5", NULL});
    Schema schema = {.bags = names_of((const char *[]){"items", NULL})};
    schema_set_id_format(&schema, ID_AUTO);
    Platform *platform =
        platform_open(comm, &(PlatformSpec){.device = "cpu", .precision = PRECISION_FP32});
    SequenceTrial trial = {.model = model_create(platform, config_load(NULL, &keys), &schema,
                                                 &(Transform){.rule = DENSE_NONE}, MODEL_TRAIN)};
    trial.session = session_open(trial.model);
    rows_reserve(&trial.batch.rows, &schema, ROWS, (int64_t)ROWS * LENGTH);
    draw_rows(&trial, dice);
    catalogue_make_rows(trial.session, (Feed){.next = the_batch, .context = &trial}, 1);
    catalogue_list(trial.session);
    CHECK(trial.session->catalogue.count == ITEMS);
    return trial;
}

static void run_pass(SequenceTrial *trial, EmbeddingMode mode,
                     void (*execute)(void *, InFlightBatch *)) {
    session_run_pass(trial->session, &(SessionPass){.mode = mode,
                                                    .feed = {.next = the_batch, .context = trial},
                                                    .batches = 1,
                                                    .execute = execute,
                                                    .context = trial});
}

static void score(void *trial, InFlightBatch *batch) {
    step_score(((SequenceTrial *)trial)->session, batch);
}

// The last layer's, [tokens][WIDTH].
static float *outputs_of(SequenceTrial *trial) {
    run_pass(trial, EMBEDDING_SCORE, score);
    const Graph *graph = trial->session->net.pass.graph;
    return memory_copy(graph->values[graph->value_count - 1]->data,
                       (size_t)trial->batch.rows.bag_offsets[ROWS] * WIDTH * sizeof(float));
}

static void check_causality(Dice *dice) {
    AUTO_SCOPE;
    SequenceTrial trial = open_trial(&comm_alone, dice);
    Rows *rows = &trial.batch.rows;
    const float *before = outputs_of(&trial);
    for (int round = 0; round < 5; round++) {
        int row = dice_between(dice, 0, ROWS / 3 - 1), end = rows->bag_offsets[row + 1];
        int changed = dice_between(dice, rows->bag_offsets[row], end - 1);
        rows->bag_ids[changed] = (rows->bag_ids[changed] + 1) % ITEMS;
        const float *after = outputs_of(&trial);
        for (int token = 0; token < rows->bag_offsets[ROWS]; token++) {
            bool same = true;
            for (int i = token * WIDTH; i < (token + 1) * WIDTH; i++) {
                same &= float_bits(before[i]) == float_bits(after[i]);
            }
            CHECK_THAT(same == (token < changed || token >= end), "token %d, after a change of %d",
                       token, changed);
        }
        before = after;
    }
}

static void note_share(void *context, InFlightBatch *batch) {
    SequenceTrial *trial = context;
    Device *device = trial->session->device;
    size_t rows = (size_t)(trial->rows = batch->net.rows);
    device_download(device, trial->numbers, batch->net.next.row_numbers, 4 * rows);
    device_download(device, trial->offsets, batch->net.histories->offsets, 4 * (rows + 1));
    trial->tokens = batch->net.tokens;
}

static void check_balance(const Comm *comm, Dice *dice) {
    AUTO_SCOPE;
    SequenceTrial trial = open_trial(comm, dice);
    run_pass(&trial, EMBEDDING_TRAIN, note_share);
    int64_t takers[ROWS] = {0}, tokens = trial.offsets[trial.rows];
    for (int i = 0; i < trial.rows; i++) {
        takers[trial.numbers[i]]++;
    }
    comm_all_reduce(comm, takers, ROWS, TYPE_I64, REDUCE_SUM);
    for (int row = 0; row < ROWS; row++) {
        CHECK(takers[row] == 1);
    }
    CHECK((double)comm_max(comm, tokens) <= 1.15 * (double)comm_sum(comm, tokens) / comm->size);
    CHECK(tokens <= trial.tokens && trial.tokens <= tokens + tokens / 8); // with the padding
}

int main(void) {
    const Comm *comm = job_join();
    Dice dice = {7};
    check_causality(&dice);
    for (int round = 0; round < 4; round++) {
        check_balance(comm, &dice);
    }
    job_leave();
    return 0;
}
