// A trained model from disk, for the commands that use one.
#pragma once

#include "app/model/model.h"

// Collective. `path` is a checkpoint, or a run directory: its best checkpoint, else its latest.
// The model owns its config and platform, which saved_close releases with it.
Model *saved_open(const Comm *comm, const char *path, const Names *overrides);
void saved_close(Model *model);
