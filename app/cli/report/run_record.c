#include "app/cli/report/run_record.h"

#include "app/checkpoint/locate.h"
#include "app/run/history.h"
#include "app/run/progress.h"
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

static void add_line(void *context, Json *line) {
    Loading *loading = context;
    RunRecord *record = loading->record;
    Json *valid = json_get(line, "valid");
    double *at = *APPEND(record->lines, record->line_count);
    at[AT_STEP] = json_get_number(line, "step");
    at[AT_SAMPLES] = json_get_number(line, "samples");
    at[AT_SECONDS] = json_get_number(line, "seconds");
    at[AT_LOSS] = json_get_number(line, "loss");
    at[AT_TABLE_ROWS] = json_get_number(line, "table_rows");
    at[AT_VALID_AUC] = json_get_number(valid, "auc");
    at[AT_VALID_LOSS] = json_get_number(valid, "log_loss");
    at[AT_VALID_ACCURACY] = json_get_number(valid, "accuracy");
    if (isnan(at[AT_VALID_LOSS])) {
        return;
    }
    json_free(loading->last_valid);
    loading->last_valid = evaluation_json((int64_t)at[AT_STEP], valid);
    double score = metrics_score(valid, config_choice(record->config, "train.select_by").chars);
    if (!loading->best_valid || score > loading->best_score) {
        loading->best_score = score;
        json_free(loading->best_valid);
        loading->best_valid = evaluation_json((int64_t)at[AT_STEP], valid);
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
    JSON_SET(json, {"seconds_accounted", json_number(progress.seconds.total)},
             {"fingerprints", progress_fingerprints(&progress)});
    if (progress.best.step >= 0 &&
        (!loading->best_valid || progress.best.score >= loading->best_score)) {
        loading->best_valid = evaluation_json(progress.best.step, progress.best.metrics);
    }
    manifest_free(manifest);
}

static Json *summary_so_far(Loading *loading) {
    const RunRecord *record = loading->record;
    Json *json = json_map();
    if (record->line_count) {
        const double *last = record->lines[record->line_count - 1];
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
    Loading loading = {.record = &record};
    history_read(path, add_line, &loading);
    record.summary = record.finished ? run_load_summary(path) : summary_so_far(&loading);
    return record;
}

Json *run_record_entry(const RunRecord *record, const char *section, const char *key) {
    return json_get(section ? json_get(record->summary, section) : record->summary, key);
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
