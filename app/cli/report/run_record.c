#include "app/cli/report/run_record.h"

#include "app/checkpoint/locate.h"
#include "app/metrics/hits.h"
#include "app/run/history.h"
#include "app/run/progress.h"
#include "app/run/selection.h"
#include "app/run/train.h"
#include "runtime/base/files.h"

typedef struct Loading {
    RunRecord *record;
    Json *last_valid, *best_valid;
    double best_score;
} Loading;

bool run_record_is_run(const char *path) {
    return !file_is_absent_in(path, "config.yaml") &&
           !(file_is_absent_in(path, "metrics.jsonl") && file_is_absent_in(path, "summary.json"));
}

// A loss is null where a score was not a number, and where no row has the label.
static double loss_of(const Json *valid, const char *key) {
    double loss = json_get_number(valid, key);
    if (!isnan(loss) || !(json_get_number(valid, "rows") > 0)) {
        return loss;
    }
    AUTO(names_free) Names keys = json_keys(valid);
    return names_find(&keys, key) >= 0 ? INFINITY : NAN;
}

static void add_to_history(History *history, const Json *line, const char *task) {
    const Json *valid = metrics_of_task(json_get(line, "valid"), task);
    double *at = *APPEND(history->lines, history->count);
    at[AT_STEP] = json_get_number(line, "step");
    at[AT_SAMPLES] = json_get_number(line, "samples");
    at[AT_SECONDS] = json_get_number(line, "seconds");
    at[AT_LOSS] =
        task ? json_get_number(json_get(line, "task_losses"), task) : json_get_number(line, "loss");
    at[AT_TABLE_ROWS] = json_get_number(line, "table_rows");
    at[AT_VALID_AUC] = json_get_number(valid, "auc");
    at[AT_VALID_LOSS] = loss_of(valid, "log_loss");
    at[AT_VALID_ACCURACY] = json_get_number(valid, "accuracy");
    at[AT_VALID_RMSE] = loss_of(valid, "rmse");
    at[AT_VALID_MAE] = loss_of(valid, "mae");
    HitNames hits = hit_names(hits_k_of(valid));
    at[AT_VALID_HIT_RATE] = json_get_number(valid, hits.rate.chars);
    at[AT_VALID_NDCG] = json_get_number(valid, hits.gain.chars);
}

static void add_line(void *context, Json *line) {
    Loading *loading = context;
    RunRecord *record = loading->record;
    const Config *config = record->config;
    Json *valid = json_get(line, "valid");
    add_to_history(&record->history, line, NULL);
    for (int t = 0; config_has_tasks(config) && t < config->task_count; t++) {
        add_to_history(&record->task_histories[t], line, config->tasks[t].name);
    }
    double score = valid ? selection_score(config, valid) : NAN;
    if (isnan(score)) {
        return;
    }
    int64_t step = (int64_t)json_get_number(line, "step");
    json_free(loading->last_valid);
    loading->last_valid = evaluation_json(step, valid);
    if (!loading->best_valid || score > loading->best_score) {
        loading->best_score = score;
        json_free(loading->best_valid);
        loading->best_valid = evaluation_json(step, valid);
    }
}

// The latest checkpoint knows the data, the times and the best model's curves. A running job may
// remove it at any moment, and the report then does without.
static void add_checkpoint(Loading *loading, Json *json) {
    const char *latest = checkpoint_locate_latest(loading->record->path);
    Manifest *manifest = latest ? manifest_peek(latest) : NULL;
    if (!manifest) {
        return;
    }
    Progress progress = progress_read(manifest);
    progress_add_seconds(&progress, json);
    json_set(json, "seconds_accounted", json_number(progress.seconds.total));
    progress_add_data(&progress, json);
    if (progress.best.step >= 0 &&
        (!loading->best_valid || progress.best.score >= loading->best_score)) {
        loading->best_valid = evaluation_json(progress.best.step, progress.best.metrics);
    }
    manifest_free(manifest);
}

static Json *summary_so_far(Loading *loading) {
    const RunRecord *record = loading->record;
    Json *json = json_map();
    if (record->history.count) {
        const double *last = record->history.lines[record->history.count - 1];
        JSON_SET(json, {"steps", json_number(last[AT_STEP])},
                 {"seconds", json_number(last[AT_SECONDS])},
                 {"samples_per_s", json_number(last[AT_SAMPLES] / last[AT_SECONDS])},
                 {"table_rows", json_number(last[AT_TABLE_ROWS])});
    }
    add_checkpoint(loading, json);
    return loading->last_valid
               ? JSON_SET(json, {"valid", loading->last_valid}, {"best", loading->best_valid})
               : json;
}

RunRecord run_record_load(const char *path) {
    RunRecord record = {.path = path,
                        .name = path,
                        .config = config_load(text_format("%s/config.yaml", path), NULL)};
    config_flatten(record.config, 0, &record.keys, &record.values);
    record.finished = file_exists(text_format("%s/summary.json", path));
    record.task_histories = NEW(History, record.config->task_count);
    Loading loading = {.record = &record};
    history_read(path, add_line, &loading);
    record.summary = record.finished ? run_load_summary(path) : summary_so_far(&loading);
    return record;
}

History run_record_history(const RunRecord *record, const char *task) {
    int number = task ? config_find_task(record->config, task) : -1;
    return !task ? record->history : number < 0 ? (History){0} : record->task_histories[number];
}

const char *run_record_section(const char *section, const char *task) {
    return task ? text_format("%s.tasks.%s", section, task) : section;
}

const Json *run_record_map(const RunRecord *record, const char *section) {
    AUTO_FREE char *path = text_copy(section);
    const Json *map = record->summary;
    for (char *rest = path; rest;) {
        map = json_get(map, strsep(&rest, "."));
    }
    return map;
}

Json *run_record_entry(const RunRecord *record, const char *section, const char *key) {
    return json_get(run_record_map(record, section), key);
}

double run_record_number(const RunRecord *record, const char *section, const char *key) {
    return json_as_number(run_record_entry(record, section, key));
}

const char *run_record_text(const RunRecord *record, const char *section, const char *key) {
    return json_as_text(run_record_entry(record, section, key));
}

const char *run_record_setting(const RunRecord *record, const char *key) {
    int index = names_find(&record->keys, key);
    return index < 0 ? NULL : record->values.items[index];
}

bool run_record_same_text(const char *a, const char *b) {
    return a && b ? text_equals(a, b) : a == b;
}
