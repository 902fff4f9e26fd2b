// A model: a config and a data set's columns, made into tables and a network on a device.
#pragma once

#include "app/config/config.h"
#include "app/platform/platform.h"

typedef enum ModelUse { MODEL_TRAIN, MODEL_SCORE } ModelUse;

// What a config asks for, given the columns. It needs no device, and points into `config`.
typedef struct Layout {
    Names columns; // the embedded ones, in the features' order: sparse, buckets, bags
    Names table_names;
    TableSpec *tables;
    int *column_table;
    EmbeddingSpec embedding;
    NetSpec net;
} Layout;

Layout layout_make(const Config *config, const Schema *schema, Precision precision, int ranks,
                   ModelUse use);
void layout_free(Layout *layout);

typedef struct Pipeline Pipeline;

typedef struct Model {
    Platform *platform;
    const Config *config; // the caller's, which must outlive the model
    Schema schema;
    Transform transform;
    Layout layout;
    Embedding *embedding;
    Net *net;
    Pipeline *pipeline;
} Model;

// Collective. The platform that the config's `train` section asks for.
Platform *model_open_platform(const Comm *comm, const Config *config);

// Collective. Dense weights are initialised and the tables are empty.
Model *model_create(Platform *platform, const Config *config, const Schema *schema,
                    const Transform *transform, ModelUse use);
void model_destroy(Model *model);
