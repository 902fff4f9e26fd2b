#include "app/model/training.h"

#include "app/model/step.h"
#include "embedding/admission.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/log.h"

Reader *training_open_reader(Session *session, Dataset *train) {
    const Config *config = session->model->config;
    bool whole_batches = config_ranks_items(config); // next_items_pack deals their rows
    return session_open_reader(session,
                               (ReaderSpec){.dataset = train,
                                            .ranks = whole_batches ? 1 : 0,
                                            .shuffle = config->train.shuffle,
                                            .seed = config->train.seed},
                               true);
}

static bool show_counting(void *context, const InFlightBatch *batch) {
    if (log_progress_due()) {
        log_progress("counting ids for min_count: %.0f%%",
                     100.0 * (double)batch->number / (double)reader_epoch_batches(context));
    }
    return true;
}

void training_count_keys(Session *session, Reader *reader) {
    int64_t batches = reader_epoch_batches(reader);
    reader_start(reader, 0, batches);
    SessionPass pass = {.mode = EMBEDDING_COUNT,
                        .feed = session_feed(reader),
                        .batches = batches,
                        .retire = show_counting,
                        .context = reader};
    if (session_run_pass(session, &pass).store_full) {
        fail(EXIT_ERROR, "there is no room to count the ids for embedding.min_count: set "
                         "embedding.modulus, or use more ranks");
    }
    admission_decide(session->model->tables, session->model->platform->comm);
}

void training_evict(Session *session, int64_t steps) {
    if (session_evicts_in_training(session)) {
        eviction_settle(session->eviction, steps);
    }
}

typedef struct Training {
    Session *session;
    const StepRange *range;
    bool wants_to_stop;
} Training;

static double rate_factor(const Training *training, int64_t number) {
    const Schedule *schedule = &training->session->model->config->optimizer.schedule;
    return training->range->rate_scale * schedule_factor(schedule, number);
}

static Step step_numbers(const Training *training, int64_t number) {
    const Model *model = training->session->model;
    const OptimizerConfig *config = &model->config->optimizer;
    double factor = rate_factor(training, number);
    return (Step){
        .number = number,
        .dense = schedule_rate(&model->layout.net.optimizer, factor * config->dense.lr, number),
        .embedding = embedding_rate(&model->layout.tables[0], factor, number),
        .gradient_scale = 1.0F};
}

// One op hands the host the results of the step before, and sets up the next.
static void begin_step(const Training *training, int64_t number, Step *previous) {
    const Session *session = training->session;
    session->model->platform->backend->optim->begin_step(
        session->main, &(BeginStepArgs){.step = session->step,
                                        .previous = previous,
                                        .next = step_numbers(training, number)});
}

static void execute(void *context, InFlightBatch *batch) {
    const Training *training = context;
    int64_t number = training->range->first + batch->number + 1;
    heartbeat_step(number);
    embedding_set_rates(training->session->embedding, training->session->main, batch->slot,
                        rate_factor(training, number), number);
    step_train(training->session, batch);
    begin_step(training, number + 1, batch->result);
}

static bool retire(void *context, const InFlightBatch *batch) {
    Training *training = context;
    const Step *result = batch->result;
    const Model *model = training->session->model;
    int tasks = batch->task_losses ? model->config->task_count : 0;
    enum { LOSS, BAD_WEIGHT, STOP, TASKS };
    double sums[TASKS + MOST_TASKS] = {result->loss, (double)result->bad_weight,
                                       training->wants_to_stop};
    for (int t = 0; t < tasks; t++) {
        sums[TASKS + t] = batch->task_losses[t];
    }
    comm_all_reduce(model->platform->comm, sums, TASKS + (size_t)tasks, TYPE_F64, REDUCE_SUM);
    if (!isfinite(sums[LOSS]) || sums[BAD_WEIGHT] > 0) {
        fail(EXIT_DIVERGED,
             "training diverged at step %lld: %s is not finite. Lower optimizer.lr, or set "
             "optimizer.warmup_steps or optimizer.clip_norm",
             (long long)result->number, isfinite(sums[LOSS]) ? "a weight" : "the loss");
    }
    const StepRange *range = training->range;
    StepReport report = {.step = result->number,
                         .rows = batch->net.global_rows,
                         .loss = sums[LOSS],
                         .task_losses = sums + TASKS,
                         .lr = result->dense.lr,
                         .table_rows =
                             session_evicts_in_training(training->session) ? &batch->rows : NULL};
    training->wants_to_stop |= !range->observe(range->context, &report);
    return sums[STOP] == 0;
}

RangeEnd training_run_fed(Session *session, Feed feed, const StepRange *range, int64_t *steps) {
    Training training = {.session = session, .range = range};
    embedding_begin_training(session->embedding, session->main);
    begin_step(&training, range->first + 1, NULL);
    SessionPass pass = {.mode = EMBEDDING_TRAIN,
                        .feed = feed,
                        .batches = range->end - range->first,
                        .first_step = range->first + 1,
                        .execute = execute,
                        .retire = retire,
                        .context = &training};
    PassEnd end = session_run_pass(session, &pass);
    *steps = range->first + end.batches;
    training_evict(session, *steps);
    return end.store_full ? RANGE_STORE_FULL : *steps < range->end ? RANGE_STOPPED : RANGE_DONE;
}

RangeEnd training_run(Session *session, Reader *reader, const StepRange *range, int64_t *steps) {
    reader_start(reader, range->first, range->end);
    return training_run_fed(session, session_feed(reader), range, steps);
}
