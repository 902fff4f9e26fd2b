// An export that is ready to be read. Every rank reads for itself.
#pragma once

#include "app/checkpoint/manifest.h"
#include "app/load/tensor_map.h"
#include "embedding/serving.h"

#define EXPORT_FORMAT "dlrm-export"
enum { EXPORT_LATEST_VERSION = 3 };

typedef struct Exported {
    Manifest *manifest; // without the checkpoint's files
    TensorMap tensors;
    Type row_type; // TYPE_I8, or that of the manifest, which the rare rows always have
    Json *unseen;  // each column's share in validation
} Exported;

// Whether a path is a directory with an export's files, and no run or checkpoint.
bool exported_is_at(const char *path);

// Both check all that they can. The result belongs to the current scope. Messages call the
// description `name`.
Exported exported_open(const char *path);
Exported exported_of(Json *description, const char *name, TensorMap tensors);

// The same for any description with a `manifest` and its `crc32`, whatever its format.
Exported exported_of_manifest(Json *description, const char *name, TensorMap tensors);

// Refuses a description of another format, or of a version after `latest`.
int description_version(Json *description, const char *name, const char *format, int latest);

const char *row_type_name(Type type); // as `row_type` has it

// A table's rows, of which there must be `count`.
TableRows exported_rows(const Exported *exported, const TableSpec *table, int64_t count);
const void *exported_rare_row(const Exported *exported, const TableSpec *table); // or NULL
