// The caller's data, as the readers take it. Messages call it `name`, and what these make belongs
// to the current scope.
#pragma once

#include "app/library/dlrm.h"
#include "app/model/model.h"

// Refuses data that is not given in exactly one way.
void data_check(const DlrmData *data, const char *name);

// Of columns or a stream; paths are refused.
struct ArrowArrayStream *data_stream(const DlrmData *data, const char *name);

// Its paths, or else the path of the frame that this makes of it.
Names data_paths(const DlrmData *data, const char *name, Frame *frame);

// The config by which a model reads the data, and its paths. Sessions share the model's own config,
// so a frame goes in a copy.
const Config *data_config(const DlrmData *data, const Model *model, Names *paths);
Dataset *data_open_unlabelled(const DlrmData *data, const Model *model);
