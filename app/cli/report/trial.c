#include "app/cli/report/trial.h"

#include "app/checkpoint/locate.h"
#include "app/run/history.h"
#include "app/run/progress.h"
#include "runtime/base/fail.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"

#include <stdlib.h>

enum { NEWEST_SUMMARY = 1 };

typedef struct Loading {
    Trial *trial;
    int capacity;
    Text last_valid, best_valid; // as JSON objects
    double best_score;
} Loading;

bool trial_is_run(const char *path) {
    return !file_is_absent_in(path, "config.yaml") &&
           !(file_is_absent_in(path, "metrics.jsonl") && file_is_absent_in(path, "summary.json"));
}

static void keep_evaluation(Text *text, double step, const YamlNode *valid) {
    Text object = {0};
    document_add_json(&object, valid, 0);
    text->length = 0;
    text_add(text, "{\"step\": %.0f, %s", step, object.chars + 1);
    text_free(&object);
}

static void add_line(void *context, const YamlNode *line) {
    Loading *loading = context;
    Trial *trial = loading->trial;
    if (trial->line_count == loading->capacity) {
        loading->capacity = 2 * loading->capacity + 64;
        trial->lines = memory_resize(trial->lines, (size_t)loading->capacity, sizeof *trial->lines);
    }
    const YamlNode *valid = node_find(line, "valid");
    double *at = trial->lines[trial->line_count++];
    at[AT_STEP] = history_number(line, "step");
    at[AT_SAMPLES] = history_number(line, "samples");
    at[AT_SECONDS] = history_number(line, "seconds");
    at[AT_LOSS] = history_number(line, "loss");
    at[AT_TABLE_ROWS] = history_number(line, "table_rows");
    at[AT_VALID_AUC] = history_number(valid, "auc");
    at[AT_VALID_LOSS] = history_number(valid, "log_loss");
    at[AT_VALID_ACCURACY] = history_number(valid, "accuracy");
    if (isnan(at[AT_VALID_LOSS])) {
        return;
    }
    keep_evaluation(&loading->last_valid, at[AT_STEP], valid);
    double score = progress_score(&(Metrics){.auc = at[AT_VALID_AUC],
                                             .log_loss = at[AT_VALID_LOSS],
                                             .accuracy = at[AT_VALID_ACCURACY],
                                             .group_auc = history_number(valid, "group_auc")},
                                  trial->config->train.select_by);
    if (!loading->best_valid.length || score > loading->best_score) {
        loading->best_score = score;
        keep_evaluation(&loading->best_valid, at[AT_STEP], valid);
    }
}

// The latest checkpoint knows the data, the times and the best model's curves. A running job may
// remove it at any moment, and the report then does without.
static void add_checkpoint(Loading *loading, Text *json) {
    char *latest = checkpoint_locate_latest(loading->trial->path);
    Manifest *manifest = latest ? manifest_peek(latest) : NULL;
    memory_free(latest);
    if (!manifest) {
        return;
    }
    Progress progress = progress_read(manifest);
    const Seconds *seconds = &progress.seconds;
    text_add(json,
             ", \"seconds_training\": %g, \"seconds_waiting\": %g, \"seconds_evaluating\": %g, "
             "\"seconds_saving\": %g, \"seconds_accounted\": %g, \"fingerprints\": {",
             seconds->training, seconds->waiting, seconds->evaluating, seconds->saving,
             seconds->total);
    for (int split = 0; split < SPLIT_COUNT; split++) {
        if (progress.fingerprints[split]) {
            text_add(json, "\"%s\": \"%016llx\", ", split_names[split],
                     (unsigned long long)progress.fingerprints[split]);
        }
    }
    text_add(json, "}");
    if (progress.best.step >= 0 &&
        (!loading->best_valid.length || progress.best.score >= loading->best_score)) {
        loading->best_valid.length = 0;
        text_add(&loading->best_valid, "{\"step\": %lld, %s}", (long long)progress.best.step,
                 progress.best.members);
    }
    progress_free(&progress);
    manifest_free(manifest);
}

static YamlNode *summary_so_far(Loading *loading) {
    const Trial *trial = loading->trial;
    Text json = {0};
    text_add(&json, "{\"version\": %d", NEWEST_SUMMARY);
    if (trial->line_count) {
        const double *last = trial->lines[trial->line_count - 1];
        text_add(&json,
                 ", \"steps\": %.0f, \"seconds\": %g, \"samples_per_s\": %g, \"table_rows\": %.0f",
                 last[AT_STEP], last[AT_SECONDS], last[AT_SAMPLES] / last[AT_SECONDS],
                 last[AT_TABLE_ROWS]);
    }
    add_checkpoint(loading, &json);
    if (loading->last_valid.length) {
        text_add(&json, ", \"valid\": %s, \"best\": %s", loading->last_valid.chars,
                 loading->best_valid.chars);
    }
    text_add(&json, "}");
    YamlNode *summary = document_parse_record(json.chars, json.length, trial->path);
    text_free(&json);
    return summary;
}

static YamlNode *load_summary(const char *path) {
    YamlNode *summary = document_load_record(path);
    if (isnan(history_number(summary, "steps"))) {
        fail(EXIT_INPUT, "%s: not the summary of a run", path);
    }
    if (history_number(summary, "version") > NEWEST_SUMMARY) {
        fail(EXIT_INPUT, "%s: its version needs a newer dlrm", path);
    }
    return summary;
}

Trial trial_load(const char *path) {
    Trial trial = {.path = text_copy(path)};
    trial.name = trial.path;
    char *config = text_format("%s/config.yaml", path);
    char *summary = text_format("%s/summary.json", path);
    trial.config = config_load(config, NULL);
    config_flatten(trial.config, &trial.keys, &trial.values);
    trial.finished = file_exists(summary);
    Loading loading = {.trial = &trial};
    history_read(path, add_line, &loading);
    trial.summary = trial.finished ? load_summary(summary) : summary_so_far(&loading);
    text_free(&loading.last_valid);
    text_free(&loading.best_valid);
    memory_free(config);
    memory_free(summary);
    return trial;
}

void trial_free(Trial *trial) {
    config_free(trial->config);
    names_free(&trial->keys);
    names_free(&trial->values);
    document_free(trial->summary);
    memory_free(trial->lines);
    memory_free(trial->path);
}

static const YamlNode *section_of(const Trial *trial, const char *section) {
    const YamlNode *node = section ? node_find(trial->summary, section) : trial->summary;
    return node && node->kind == NODE_MAP ? node : NULL;
}

const YamlNode *trial_node(const Trial *trial, const char *section, const char *key) {
    return node_find(section_of(trial, section), key);
}

double trial_number(const Trial *trial, const char *section, const char *key) {
    return history_number(section_of(trial, section), key);
}

const char *trial_text(const Trial *trial, const char *section, const char *key) {
    const YamlNode *node = trial_node(trial, section, key);
    return node ? node->text : NULL;
}

const char *trial_setting(const Trial *trial, const char *key) {
    int index = names_find(&trial->keys, key);
    return index < 0 ? NULL : trial->values.items[index];
}
