// What a report knows of one run, finished or not.
#pragma once

#include "app/config/config.h"

// A line of metrics.jsonl is a row of these. NaN is absent, and infinity a loss that was not a
// number.
typedef enum Quantity {
    AT_STEP,
    AT_SAMPLES,
    AT_SECONDS,
    AT_LOSS,
    AT_TABLE_ROWS,
    AT_VALID_AUC,
    AT_VALID_LOSS,
    AT_VALID_ACCURACY,
    AT_VALID_RMSE,
    AT_VALID_MAE,
    AT_VALID_HIT_RATE,
    AT_VALID_NDCG,
    AT_COUNT,
} Quantity;

typedef struct History {
    double (*lines)[AT_COUNT];
    int count;
} History;

typedef struct RunRecord {
    const char *path;
    const char *name; // within `path`
    Config *config;
    Names keys, values; // the settings
    bool finished;
    Json *summary; // summary.json, or as much of it as is known so far
    History history;
    History *task_histories; // with `tasks`: each one's own
} RunRecord;

bool run_record_is_run(const char *path);
RunRecord run_record_load(const char *path);

// The run's own for a `task` of NULL, and an empty one for a task that the run lacks.
History run_record_history(const RunRecord *record, const char *task);

// The dotted section with a task's metrics within `section`; that itself for a `task` of NULL.
const char *run_record_section(const char *section, const char *task);

// The summary's dotted `section`, or all of it for NULL, and the entry `key` in that. NULL or NaN
// if it is absent.
const Json *run_record_map(const RunRecord *record, const char *section);
Json *run_record_entry(const RunRecord *record, const char *section, const char *key);
double run_record_number(const RunRecord *record, const char *section, const char *key);
const char *run_record_text(const RunRecord *record, const char *section, const char *key);

// The value of a setting as YAML, or NULL if the run has none.
const char *run_record_setting(const RunRecord *record, const char *key);

// Whether two such texts are equal, or both absent.
bool run_record_same_text(const char *a, const char *b);
