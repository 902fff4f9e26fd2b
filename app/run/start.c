#include "app/advice/data.h"
#include "app/model/catalogue.h"
#include "app/model/items.h"
#include "app/model/training.h"
#include "app/run/directory.h"
#include "app/run/row_estimate.h"
#include "app/run/run.h"
#include "app/run/scored_rows.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"

enum {
    ESTIMATE_IDS = 1 << 25,
    DEVICE_GRACE_SECONDS = 10, // NCCL takes seconds to start, however small the run
    MOST_NAME_BYTES = 1000,    // with escapes; a YAML parser reads no longer key back
};

#define NOTHING_LOST "before it trained. Nothing is lost, and the same command goes on"

Splits run_open_data(const Comm *comm, const Config *config, const Schema *columns) {
    Splits splits = inputs_open_splits(comm, config, columns);
    if (config->data.keep_negatives < 1) {
        dataset_drop_negatives(comm, splits.train, config->data.keep_negatives, config->train.seed);
    }
    return splits;
}

static void refuse_other_experiment(const Config *config, const Config *earlier) {
    Names keys = config_differences(config, earlier);
    if (keys.count > 0) {
        fail(EXIT_INPUT,
             "%s holds another experiment, which differs in: %s. Choose another output, or "
             "add train.init=%s there to start from its weights",
             config->output, names_join(&keys, ", "), config->output);
    }
}

// A run that ended without a checkpoint has only its config.yaml to tell what it was.
static void check_experiment(const Run *run, const Checkpoint *latest) {
    const Config *config = run->config;
    if (latest) {
        refuse_other_experiment(config, latest->manifest->config);
    } else if (run->comm->rank == 0 && !file_is_absent_in(config->output, "summary.json")) {
        Config *earlier = config_load(text_format("%s/config.yaml", config->output), NULL);
        refuse_other_experiment(config, earlier);
    }
}

static void check_fingerprints(Run *run, bool resuming) {
    Dataset *sets[SPLIT_COUNT] = {run->splits.train, run->splits.valid, run->splits.test};
    for (int split = 0; split < SPLIT_COUNT; split++) {
        uint64_t found = sets[split] && run->comm->rank == 0 ? dataset_fingerprint(sets[split]) : 0;
        comm_broadcast(run->comm, &found, sizeof found);
        if (resuming && found != run->progress.fingerprints[split]) {
            fail(EXIT_INPUT,
                 "data.%s has changed since the run in %s began. Restore it, or choose another "
                 "output and add train.init=%s",
                 split_names[split], run->config->output, run->config->output);
        }
        run->progress.fingerprints[split] = found;
    }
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

static void check_valid_data(const Run *run) {
    const Config *config = run->config;
    const char *key = config->train.patience > 0             ? "train.patience"
                      : config->train.target_auc > 0         ? "train.target_auc"
                      : config->optimizer.plateau_factor < 1 ? "optimizer.plateau_factor"
                      : config->train.select_by.metric       ? "train.select_by"
                                                             : NULL;
    if (key && !run->splits.valid) {
        log_warning("%s has no effect without validation data", key);
    }
    if (strcmp(config_choice(config, "train.select_by").chars, "group_auc") == 0 &&
        run->splits.valid && !dataset_schema(run->splits.valid)->has_group) {
        config_fail(config, "train.select_by",
                    "the validation data has no groups; give data.group");
    }
}

// Data is read for this only if the most rows that it could make would not fit.
static void check_room(const Run *run) {
    const Config *config = run->config;
    const Layout *layout = &run->model->layout;
    const Schema *schema = &run->model->schema;
    int64_t room = run->comm->rank == 0 ? file_free_bytes(config->output) : 0;
    comm_broadcast(run->comm, &room, sizeof room);
    double samples = fmin((double)dataset_rows(run->splits.train),
                          (double)run->steps * config->train.batch_size);
    if (config->train.checkpoint_every == EVERY_NEVER ||
        checkpoint_bytes(layout, schema, row_estimate_bound(layout, samples), run->comm->size) *
                2 <=
            (double)room) {
        return;
    }
    RowEstimate estimate =
        row_estimate_take(config, layout, run->splits.train, run->steps, 1, ESTIMATE_IDS);
    double bytes = checkpoint_bytes(layout, schema, estimate.rows, run->comm->size);
    if (checkpoint_bytes(layout, schema, estimate.firm_rows, run->comm->size) > (double)room) {
        fail(EXIT_ERROR,
             "%s: not enough disk space: a checkpoint of this run will take about %s, and %s is "
             "free. "
             "Choose another output, or set train.checkpoint_every=never",
             config->output, text_bytes(bytes).chars, text_bytes((double)room).chars);
    }
    if (bytes * (config->train.checkpoint_every == EVERY_AT_END ? 1 : 2) > (double)room) {
        log_warning("%s has %s free, and each checkpoint may grow to %s; "
                    "train.checkpoint_every=end saves only one",
                    config->output, text_bytes((double)room).chars, text_bytes(bytes).chars);
    }
}

static void check_column_names(const Run *run) {
    const Names *columns = &run->model->layout.columns;
    Text yaml = {0};
    for (int i = 0; i < columns->count; i++, yaml.length = 0) {
        document_add_string(&yaml, columns->items[i]);
        if (yaml.length > MOST_NAME_BYTES + (yaml.chars[0] == '"' ? 2 : 0)) {
            config_fail(run->config, "data.train",
                        "the name of the column '%.40s...' passes the limit of %d bytes",
                        columns->items[i], MOST_NAME_BYTES);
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
    const DataConfig *data = &run->config->data;
    Dataset *train = run->splits.train;
    Schema schema = *dataset_schema(train);
    Transform transform;
    if (init && init->manifest) {
        init->change = run_find_change(run->config, init, &schema);
        transform = run_inherit_transform(run->config, init->manifest, train);
    } else {
        transform = transform_fit(train, data->dense_transform, data->standardize, data->buckets);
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
    check_column_names(run);
    check_room(run);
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
    check_fingerprints(run, latest != NULL);
    check_valid_data(run);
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
    check_experiment(run, latest);
    if (!latest && config->train.init) {
        init = checkpoint_open(run->comm, config->train.init, true);
        columns = run_check_init(config, init);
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
