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

typedef struct Trial {
    char *path;
    const char *name; // within `path`
    Config *config;
    Names keys, values; // the settings
    bool finished;
    YamlNode *summary; // summary.json, or as much of it as is known so far
    double (*lines)[AT_COUNT];
    int line_count;
} Trial;

bool trial_is_run(const char *path);
Trial trial_load(const char *path);
void trial_free(Trial *trial);

// The summary's entry `key`, within `section` unless that is NULL. NULL or NaN if it is absent.
const YamlNode *trial_node(const Trial *trial, const char *section, const char *key);
double trial_number(const Trial *trial, const char *section, const char *key);
const char *trial_text(const Trial *trial, const char *section, const char *key);

// The value of a setting as YAML, or NULL if the run has none.
const char *trial_setting(const Trial *trial, const char *key);
