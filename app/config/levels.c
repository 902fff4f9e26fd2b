#include "app/config/levels.h"

const char *key_leaf(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool level_has(const ConfigKey *key, int level) {
    if (level_is_task(level) || (key->flags & KEY_TASK)) {
        return level_is_task(level) && (key->flags & KEY_TASK);
    }
    return level == LEVEL_SECTION               ? !(key->flags & KEY_TABLE_ONLY)
           : level == LEVEL_EMBEDDING_OPTIMIZER ? (key->flags & KEY_OPTIMIZER) != 0
                                                : (key->flags & (KEY_TABLE | KEY_OPTIMIZER)) != 0;
}

const char *level_leaf(const ConfigKey *key, int level) {
    bool whole = level == LEVEL_SECTION || (level >= 0 && (key->flags & KEY_OPTIMIZER));
    return whole ? key->name : key_leaf(key->name);
}

void *level_field(const Config *config, const ConfigKey *key, int level) {
    const void *base = config;
    if (key->flags & KEY_LABEL) {
        base = &config->data.import.labels[LEVEL_FIRST_TASK - level];
    } else if (key->flags & KEY_TASK) {
        base = &config->tasks[LEVEL_FIRST_TASK - level];
    } else if (key->flags & KEY_OPTIMIZER) {
        base = level == LEVEL_SECTION ? &config->optimizer.dense
               : level < 0            ? &config->optimizer.embedding
                                      : &config->embedding.tables[level].optimizer;
    } else if (key->flags & KEY_TABLE) {
        base = level < 0 ? &config->embedding.defaults : &config->embedding.tables[level];
    }
    return (char *)base + key->offset;
}

const ConfigKey *level_find_key(const char *name, int level) {
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (level_has(key, level) && strcmp(level_leaf(key, level), name) == 0) {
            return key;
        }
    }
    return NULL;
}
