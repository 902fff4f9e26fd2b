// What the checks of train.init share.
#pragma once

#include "app/run/run.h"

typedef struct InitCheck {
    const Config *config, *old;
    const Schema *schema; // the old model's, which the new one takes over
    const char *path;
} InitCheck;

static inline void require(const InitCheck *check, bool same, const char *key) {
    if (!same) {
        config_fail(check->config, key, "it must be as in %s/manifest.yaml, which train.init names",
                    check->path);
    }
}

void init_check_labels(const InitCheck *check, const Manifest *manifest);
void init_check_tables(const InitCheck *check);
void init_check_optimizer(const InitCheck *check);
