// The table of models. Each has a file, which defines model_NAME.
#pragma once

#include "mlp/models/parts.h"

// clang-format off
#define MODELS(MODEL) \
    MODEL(dlrm) \
    MODEL(dcn_parallel) \
    MODEL(linear) \
    MODEL(fm) \
    MODEL(wide_deep) \
    MODEL(deepfm) \
    MODEL(finalmlp) \
    MODEL(finalnet) \
    MODEL(mmoe) \
    MODEL(ple) \
    MODEL(hstu)
// clang-format on

typedef struct ModelKind {
    void (*build)(Graph *graph, const ModelSpec *spec);
    const char *const *keys; // of `model`, less those that every model uses; ended by NULL
    ExtraParts (*extra_parts)(const ModelSpec *spec, const char *column, int dim); // or NULL
} ModelKind;

#define MODEL_DECLARATION(name) extern const ModelKind model_##name;
MODELS(MODEL_DECLARATION)

#define MODEL_NUMBER(name) MODEL_##name,
enum { MODELS(MODEL_NUMBER) MODEL_COUNT };

#define MODEL_CHOICE(name) "|" #name
#define MODEL_CHOICES (&MODELS(MODEL_CHOICE)[1]) // "dlrm|..."
