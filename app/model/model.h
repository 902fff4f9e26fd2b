// A model: a config and a data set's columns, made into tables and a network's weights on a device.
#pragma once

#include "app/config/config.h"
#include "app/platform/platform.h"

#include <pthread.h>

typedef enum ModelUse { MODEL_TRAIN, MODEL_SCORE } ModelUse;

// What a config asks for, given the columns. It needs no device, points into `config`, and belongs
// to the current scope.
typedef struct Layout {
    Names columns; // the embedded ones, in the features' order: sparse, buckets, bags
    Names table_names;
    TableSpec *tables;
    int *column_table;
    int *queries; // by column: that of a history's query, or -1
    EmbeddingSpec embedding;
    NetSpec net;
} Layout;

Layout layout_make(const Config *config, const Schema *schema, Precision precision, int ranks,
                   ModelUse use);

// The number of the column that the config's `key` names. One that is not there is bad input.
int layout_find_column(const Config *config, const char *key, const Names *columns,
                       const char *name);

typedef struct ExpectedUnseen {
    double in_validation; // the share of a column's ids; NaN without validation
    _Atomic bool warned;
} ExpectedUnseen;

typedef struct Model {
    Scope *scope; // that has all of it
    const Platform *platform;
    const Config *config; // this and the platform must outlive the model
    ModelUse use;
    Schema schema;
    Transform transform;
    Layout layout;
    EmbeddingTables *tables;
    Net net;
    IdTexts *item_texts;                   // empty unless it predicts the next item
    ExpectedUnseen *unseen;                // by embedded column
    pthread_mutex_t turn;                  // sessions take turns where scoring changes a cache
    _Atomic int turn_takers, turn_process; // those that have or want it, and their process
} Model;

// Collective. The platform that the config's `train` section asks for.
Platform *model_open_platform(const Comm *comm, const Config *config);

// Collective. Dense weights are initialised and the tables are empty.
Model *model_create(const Platform *platform, const Config *config, const Schema *schema,
                    const Transform *transform, ModelUse use);
// Once a model that only scores has its weights.
void model_prepare_scoring(Model *model);
void model_close(Model *model); // after its sessions

// The number of an embedded column, and the width of its embedding. Any other name is bad input.
int model_find_column(const Model *model, const char *column);
int model_embedding_dim(const Model *model, const char *column);

// Until fail_pop, no other session uses the model's cache, if it has one.
void model_take_turn(Model *model);

// Of all its tasks.
static inline int model_score_columns(const Model *model) {
    return tasks_score_columns(model->config->tasks, model->config->task_count);
}
