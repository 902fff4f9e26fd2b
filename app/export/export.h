// An export: a model's weights as safetensors, and what else it takes to serve them, as JSON. A
// delta has what changed since another. docs/export-format.md gives both formats.
#pragma once

#include "runtime/base/names.h"

typedef struct ExportRequest {
    const char *model; // an export, a checkpoint or a run
    const char *directory;
    Names deltas;      // to apply to the model, in order
    const char *rows;  // a row type's name, or NULL
    const char *since; // the base, to write a delta; or NULL
} ExportRequest;

typedef struct ExportReport {
    const char *model; // its name, in the current scope
    const char *row_type;
    int64_t rows;
    int64_t changed, evicted; // rows of the delta that was written, or else of those applied
    int64_t bytes;            // of both files
} ExportReport;

// Not collective.
ExportReport export_write(const ExportRequest *request);
