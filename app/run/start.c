#include "app/advice/data.h"
#include "app/init/init.h"
#include "app/model/catalogue.h"
#include "app/model/items.h"
#include "app/model/training.h"
#include "app/run/directory.h"
#include "app/run/preflight.h"
#include "app/run/row_estimate.h"
#include "app/run/run.h"
#include "app/run/scored_rows.h"
#include "runtime/base/log.h"

enum { DEVICE_GRACE_SECONDS = 10 }; // NCCL takes seconds to start, however small the run

#define NOTHING_LOST "before it trained. Nothing is lost, and the same command goes on"

Splits run_open_data(const Comm *comm, const Config *config, const Schema *columns) {
    Splits splits = inputs_open_splits(comm, config, columns);
    if (config->data.keep_negatives < 1) {
        dataset_drop_negatives(comm, splits.train, config->data.keep_negatives, config->train.seed);
    }
    return splits;
}

// Only rank 0 writes them down.
static void describe_scored_rows(Run *run) {
    Dataset *sets[SPLIT_COUNT] = {NULL, run->splits.valid, run->splits.test};
    for (int split = 0; run->comm->rank == 0 && split < SPLIT_COUNT; split++) {
        Json **all = &run->progress.scored_rows;
        if (sets[split] && !json_get(*all, split_names[split])) {
            *all = json_set(*all ? *all : json_map(), split_names[split],
                            scored_rows_describe(run->config, sets[split]));
        }
    }
}

static void create_model(Run *run, const Schema *schema, const Transform *transform) {
    const Config *config = run->config;
    run_may_abandon(run, DEVICE_GRACE_SECONDS, NOTHING_LOST);
    run->model = model_create(model_open_platform(run->comm, config), config, schema, transform,
                              MODEL_TRAIN);
    run_may_abandon(run, STOP_GRACE_SECONDS, NOTHING_LOST);
    model_take_item_texts(run->model, run->splits.train);
    run->session = session_open(run->model);
    run->reader = training_open_reader(run->session, run->splits.train);
    const Platform *platform = run->model->platform;
    log_info("%s rows, %lld steps of %d, on %d x %s in %s",
             text_count((double)dataset_rows(run->splits.train)).chars, (long long)run->steps,
             config->train.batch_size, run->comm->size, platform->device->info.model,
             precision_name(platform->precision));
}

static void fit_labels(const Run *run) {
    for (int t = 0; t < run->config->task_count; t++) {
        const Task *task = &run->config->tasks[t];
        if (task->loss != LOSS_MSE && !task->name) {
            continue;
        }
        LabelMoments labels = transform_fit_label(run->splits.train, task->label);
        if (labels.count == 0 && task->name) {
            log_warning("no training row that was sampled has a label for the task %s", task->name);
        }
        if (task->loss == LOSS_MSE) {
            net_fit_label(&run->model->net, t, labels.mean, labels.deviation);
        }
    }
}

static void make_items(const Run *run) {
    int64_t batches = reader_epoch_batches(run->reader);
    reader_start(run->reader, 0, batches);
    if (catalogue_make_rows(run->session, session_feed(run->reader), batches) < 2) {
        config_fail(run->config, "data.train",
                    "no row has the %d items that training needs; data.bag_separator says what "
                    "stands between them",
                    run->config->data.leave_last_out ? 4 : 2);
    }
}

static void create_first_model(Run *run, Checkpoint *init) {
    Dataset *train = run->splits.train;
    Schema schema = *dataset_schema(train);
    Transform transform;
    if (init && init->manifest) {
        init->change = init_find_change(run->config, init, &schema);
        transform = init_inherit_transform(run->config, init->manifest, train);
    } else {
        transform = inputs_fit_transform(run->config, train);
    }
    create_model(run, &schema, &transform);
}

static void warn_of_counting_twice(const Run *run, const Checkpoint *init) {
    const EmbeddingTables *tables = run->model->tables;
    int64_t inherited = 0;
    for (int t = 0; t < tables->spec.table_count; t++) {
        inherited += tables->counted[t].count;
    }
    if (comm_sum(run->comm, inherited) > 0 &&
        progress_read(init->manifest).fingerprints[SPLIT_TRAIN] ==
            run->progress.fingerprints[SPLIT_TRAIN]) {
        log_warning("%s was trained on the same data, whose ids now count twice toward "
                    "embedding.min_count; embedding.counts_per_row=0 counts them once",
                    init->path);
    }
}

static void begin_anew(Run *run, Checkpoint *init) {
    const Config *config = run->config;
    create_first_model(run, init);
    preflight_check_column_names(run);
    preflight_check_room(run);
    if (run->comm->rank == 0) {
        advise_on_data(config, &run->splits, &run->model->transform, &run->model->layout);
    }
    fit_labels(run);
    if (init) {
        checkpoint_load(init, run->model,
                        config->train.init_optimizer ? LOAD_OPTIMIZER : LOAD_WEIGHTS);
        warn_of_counting_twice(run, init);
    }
    if (run->model->layout.embedding.min_count > 1) {
        training_count_keys(run->session, run->reader);
    }
    if (config_ranks_items(config)) {
        make_items(run);
    }
}

static void resume(Run *run, const Checkpoint *latest) {
    log_info("resuming from %s", latest->path);
    run->saved_step = latest->manifest->step;
    run->digest = latest->manifest->digest;
    run->began -= run->progress.seconds.total;
    create_model(run, dataset_schema(run->splits.train), &latest->manifest->transform);
    checkpoint_load(latest, run->model, LOAD_ALL);
    if (config_ranks_items(run->config) && run->session->eviction) {
        make_items(run); // so that they do not age
    }
}

static void recall_evaluation(void *context, Json *line) {
    Run *run = context;
    advise_on_trends(run->config, run->trends, (int64_t)json_get_number(line, "step"),
                     json_get(line, "valid"), false);
}

// The columns are found as they were when the run began, so that converted text is found again.
static void open_data(Run *run, const Checkpoint *latest, Schema *columns) {
    const Config *config = run->config;
    if (latest && config->train.init) {
        columns = memory_copy(&latest->manifest->schema, sizeof *columns);
        columns->inherited = true;
    }
    Config as_trained = *config;
    if (latest && latest->manifest->schema.id_rules < ID_RULES_LATEST) {
        as_trained.data.import.id_rules = latest->manifest->schema.id_rules;
    }
    if (latest && manifest_ignores_positive(latest->manifest)) {
        as_trained.data.import.labels[0].positive = (Names){0};
    }
    run->splits = run_open_data(run->comm, &as_trained, columns);
    preflight_check_fingerprints(run, latest != NULL);
    preflight_check_valid_data(run);
    config_warn_unused_by(config, dataset_schema(run->splits.train));
    run->steps = run_step_count(config, run->splits.train);
    run->epoch_steps = divide_up(dataset_rows(run->splits.train), config->train.batch_size);
}

bool run_start(Run *run) {
    const Config *config = run->config;
    run_may_abandon(run, STOP_GRACE_SECONDS, NOTHING_LOST);
    run->saves = saves_open(run->comm, config->output);
    Checkpoint *latest = saves_open_latest(&run->saves), *init = NULL;
    Schema *columns = NULL;
    preflight_check_experiment(run, latest);
    if (!latest && config->train.init) {
        init = checkpoint_open(run->comm, config->train.init, true);
        columns = init_check(config, init);
    }
    run->progress = latest ? progress_read(latest->manifest) : progress_start();
    run->saved_step = -1;
    open_data(run, latest, columns);
    bool finished =
        comm_max(run->comm, run->comm->rank == 0 && run_is_finished(config, run->steps));
    if (finished && latest) {
        saves_restore_links(&run->saves, latest->manifest->step, run->progress.best.step);
    } else if (!finished) {
        describe_scored_rows(run);
        if (latest) {
            resume(run, latest);
        } else {
            begin_anew(run, init);
        }
        if (config_ranks_items(config)) {
            catalogue_list(run->session);
        }
        run_may_abandon(run, INFINITY, "");
        if (run->comm->rank == 0) {
            directory_remove_summary(config->output);
            directory_write_config(config);
        }
        saves_tidy(&run->saves, run->saved_step, run->progress.best.step,
                   config->train.keep_checkpoints);
        if (run->comm->rank == 0) {
            run->journal =
                journal_open(config->output, run->progress.journal_bytes, recall_evaluation, run);
        }
    }
    checkpoint_close(latest);
    checkpoint_close(init);
    return !finished;
}
