#include "app/run/preflight.h"

#include "app/checkpoint/footprint.h"
#include "app/run/row_estimate.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"

enum {
    ESTIMATE_IDS = 1 << 25,
    MOST_NAME_BYTES = 1000, // with escapes; a YAML parser reads no longer key back
};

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
void preflight_check_experiment(const Run *run, const Checkpoint *latest) {
    const Config *config = run->config;
    if (latest) {
        refuse_other_experiment(config, latest->manifest->config);
    } else if (run->comm->rank == 0 && !file_is_absent_in(config->output, "summary.json")) {
        Config *earlier = config_load(text_format("%s/config.yaml", config->output), NULL);
        refuse_other_experiment(config, earlier);
    }
}

void preflight_check_fingerprints(Run *run, bool resuming) {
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

void preflight_check_valid_data(const Run *run) {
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
void preflight_check_room(const Run *run) {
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

void preflight_check_column_names(const Run *run) {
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
