// An export that is ready to be read. Every rank reads for itself.
#pragma once

#include "app/checkpoint/manifest.h"
#include "app/load/tensor_map.h"

typedef struct Exported {
    Manifest *manifest; // without the checkpoint's files
    TensorMap tensors;
    Json *unseen; // each column's share in validation
} Exported;

// Whether a path is a directory with an export's files, and no run or checkpoint.
bool exported_is_at(const char *path);

// Both check all that they can. The result belongs to the current scope. Messages call the
// description `name`.
Exported exported_open(const char *path);
Exported exported_of(Json *description, const char *name, TensorMap tensors);

// Whether such a model reads its rows in the file, whatever embedding.store says.
bool exported_is_read_in_place(const Platform *platform, const Config *config);

// Fills a new model, which the export's tensors must outlive.
void exported_load(const Exported *exported, Model *model);
