// What the parts of train.init share.
#pragma once

#include "app/init/init.h"

typedef struct InitCheck {
    const Config *config, *old;
    const Manifest *manifest; // the old model's
    const char *path;
} InitCheck;

static inline InitCheck init_check_of(const Config *config, const Checkpoint *init) {
    return (InitCheck){.config = config,
                       .old = init->manifest->config,
                       .manifest = init->manifest,
                       .path = init->path};
}

static inline void require_same(const InitCheck *check, bool same, const char *key) {
    if (!same) {
        config_fail(check->config, key, "it must be as in %s/manifest.yaml, which train.init names",
                    check->path);
    }
}

// The columns to look for in the new data.
Schema init_choose_columns(const InitCheck *check);
void init_check_labels(const InitCheck *check);

// How the new model's embedded columns and tables go on from the old one's.
typedef struct TableMatch {
    Layout now, old;
    int *tables;  // for each new table, the old one whose rows it starts with, or -1
    int *columns; // for each new column, the old one whose rows it reads, or -1
} TableMatch;

TableMatch init_match_tables(const InitCheck *check, const Schema *schema);
