// What a report knows of one run, finished or not.
#pragma once

#include "app/config/config.h"

// A line of metrics.jsonl is a row of these. NaN is absent.
typedef enum Quantity {
    AT_STEP,
    AT_SAMPLES,
    AT_SECONDS,
    AT_LOSS,
    AT_TABLE_ROWS,
    AT_VALID_AUC,
    AT_VALID_LOSS,
    AT_VALID_ACCURACY,
    AT_COUNT,
} Quantity;

typedef struct RunRecord {
    const char *path;
    const char *name; // within `path`
    Config *config;
    Names keys, values; // the settings
    bool finished;
    Json *summary; // summary.json, or as much of it as is known so far
    double (*lines)[AT_COUNT];
    int line_count;
} RunRecord;

bool run_record_is_run(const char *path);
RunRecord run_record_load(const char *path);

// The summary's entry `key`, within `section` unless that is NULL. NULL or NaN if it is absent.
Json *run_record_entry(const RunRecord *record, const char *section, const char *key);
double run_record_number(const RunRecord *record, const char *section, const char *key);
const char *run_record_text(const RunRecord *record, const char *section, const char *key);

// The value of a setting as YAML, or NULL if the run has none.
const char *run_record_setting(const RunRecord *record, const char *key);
