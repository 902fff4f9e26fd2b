// A trained model from disk, for the commands that use one.
#pragma once

#include "app/model/model.h"

// Collective. `path` is a checkpoint, or a run directory: its best checkpoint, else its latest.
// Closing the model closes its config and its platform.
Model *model_load(const Comm *comm, const char *path, const Names *overrides);
