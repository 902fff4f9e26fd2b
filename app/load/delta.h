// A delta that is ready to be read: what makes one model of another. docs/export-format.md gives
// the format.
#pragma once

#include "app/load/exported.h"

#define DELTA_FORMAT "dlrm-delta"
enum { DELTA_VERSION = 1 };

typedef struct Delta {
    const char *path; // for messages
    uint64_t base_digest;
    int64_t base_step;
    Exported later; // the new model's manifest, with the delta's tensors
} Delta;

// Whether a path is a directory with a delta's files.
bool delta_is_at(const char *path);

// Both check all that they can without the base. The result belongs to the current scope.
Delta delta_open(const char *path);
Delta delta_of(Json *description, const char *path, TensorMap tensors);

// Refuses any model but the one that the delta was made for. Messages call that model `name`.
void delta_check_base(const Delta *delta, const Manifest *base, Type row_type, const char *name);

// No id stands twice among its rows and its evicted ones.
TableChanges delta_table(const Delta *delta, const TableSpec *table);
