// The model that an export or a delta is written from, or compared with. Its rows pass by in
// blocks, since the tables may be far larger than memory.
#pragma once

#include "app/export/rows.h"
#include "app/load/delta.h"

typedef struct ModelSource ModelSource;

struct ModelSource {
    const char *name; // for messages
    const Manifest *manifest;
    Json *unseen;  // each column's share in validation
    Type row_type; // TYPE_I8, or that of the manifest, which the rare rows always have
    const void *own;

    // Gives a model its dense weights, and the texts of items that it lacks.
    void (*load_network)(const ModelSource *source, Model *model);
    // The row of rare ids, in the current scope.
    const void *(*rare_row)(const ModelSource *source, const TableSpec *table);
    void (*visit)(const ModelSource *source, const TableSpec *table, RowVisitor visitor);
};

// All of these belong to the current scope. `path` is an export, a checkpoint or a run.
const ModelSource *source_open(const char *path);
// What a delta makes of its base. Any other base is refused.
const ModelSource *source_with_delta(const ModelSource *base, const Delta *delta);
const ModelSource *source_as_int8(const ModelSource *floats);

// `load_network` for an export, or for a delta, which has `more` tensors.
void source_load_exported(const Exported *exported, Model *model, int more);

// The number of a table's rows, and all of them, in the same order each time.
int64_t source_count_rows(const ModelSource *source, const TableSpec *table);
void source_visit(const ModelSource *source, const TableSpec *table, RowVisitor visitor);
