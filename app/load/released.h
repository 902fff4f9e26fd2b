// The exports of release 0.1.0, which have no manifest.
#pragma once

#include "app/checkpoint/manifest.h"
#include "app/load/tensor_map.h"

// Makes one from the description, which messages call `name`, and the tensors' shapes. The keys of
// `data` that such an export leaves out, the label's column among them, have their defaults.
Manifest *released_manifest(Json *description, const char *name, const TensorMap *tensors);
