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

// The same for an export that is open, and stays so. All of it belongs to the current scope.
LoadedModel model_of_export(const Comm *comm, const Exported *exported, const Names *overrides);
