// The places in a config at which one key may stand: its section, a table, a task.
#pragma once

#include "app/config/keys.h"

#define TABLES "embedding.tables"
#define EMBEDDING_OPTIMIZER "optimizer.embedding"

// A key with KEY_OPTIMIZER or KEY_TABLE has a value in its section, and others that inherit from
// it. A level from 0 up is the number of a table, and the tasks count down from LEVEL_FIRST_TASK.
enum { LEVEL_SECTION = -1, LEVEL_EMBEDDING_OPTIMIZER = -2, LEVEL_FIRST_TASK = -3 };

static inline bool level_is_task(int level) {
    return level <= LEVEL_FIRST_TASK;
}

// Whether the key exists at the level, its name within the level, and its field.
bool level_has(const ConfigKey *key, int level);
const char *level_leaf(const ConfigKey *key, int level);
void *level_field(const Config *config, const ConfigKey *key, int level);

// The key that `name` means within the level, or NULL.
const ConfigKey *level_find_key(const char *name, int level);

const char *key_leaf(const char *name); // what follows the last dot
