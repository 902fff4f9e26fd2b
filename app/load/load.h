// A trained model from disk, for the commands that use one.
#pragma once

#include "app/load/exported.h"

// Collective. `path` is an export, a checkpoint, or a run directory: its best checkpoint, else its
// latest. Closing the model closes its config and its platform.
Model *model_load(const Comm *comm, const char *path, const Names *overrides);

typedef struct LoadedModel {
    Model *model;
    Manifest *manifest; // which lasts as long
} LoadedModel;

LoadedModel model_load_with_manifest(const Comm *comm, const char *path, const Names *overrides);

// How such a model reads its data.
typedef struct ModelPreview {
    const Config *config; // with the overrides
    const Manifest *manifest;
} ModelPreview;

// Collective. It checks the model's files, and keeps no weight in memory.
ModelPreview model_preview(const Comm *comm, const char *path, const Names *overrides);

// A model of an export that is open, and stays so. All of it belongs to the current scope.
LoadedModel model_of_export(const Comm *comm, const Exported *exported, const Names *overrides);
