// The rows of a model that only scores: they come from an export, and deltas change them.
#pragma once

#include "embedding/store/mapped.h"
#include "embedding/tables.h"

// Copies this rank's rows into a table, with the device idle. False if an id is there twice.
bool serving_import(EmbeddingTables *tables, int table, const TableRows *rows, int rank, int ranks);

// The same for a table's row of rare ids, which has a float `type` even among rows of TYPE_I8.
void serving_set_rare(EmbeddingTables *tables, int table, const void *weights, Type type);

// No id is there twice.
typedef struct TableChanges {
    TableRows rows; // that are new, or replace others
    const uint64_t *evicted;
    int64_t evicted_count;
} TableChanges;

// Changes on their way into the tables of one rank. It belongs to the current scope, and there may
// be one at a time.
typedef struct RowPatch RowPatch;

// While others score: finds the rows that changes[t] mean for each table t, which must outlive it.
// `device` is a handle of the caller's own.
RowPatch *patch_open(EmbeddingTables *tables, Device *device, const TableChanges *changes);

typedef struct PatchCount {
    int64_t added, evicted; // ids that gain a row, and that lose one
} PatchCount;

PatchCount patch_count(const RowPatch *patch, int table);

// While others score, and only if all evicted ids have rows: does what can be done unseen.
void patch_prepare(RowPatch *patch);

// With the device idle. The first fails where there is no room, and changes no row. Then only a
// fault of the device or the disk can stop the second.
void patch_reserve(RowPatch *patch);
void patch_commit(RowPatch *patch);
