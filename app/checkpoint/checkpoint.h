// Checkpoints on disk. docs/checkpoints.md gives the format.
#pragma once

#include "app/checkpoint/manifest.h"
#include "mlp/graph/inherit.h"

// How a checkpoint's weights pass to a model of other columns.
typedef struct ColumnChange {
    Inheritance dense;
    const TableSpec **tables; // for each of the model's, the saved one that it starts as, or NULL
} ColumnChange;

// A checkpoint that is ready to be read.
typedef struct Checkpoint {
    const Comm *comm; // the ranks that have it open
    char *path;
    Manifest *manifest;         // NULL for bare weights
    Names embedding_files;      // their paths
    int hold;                   // a descriptor whose lock keeps a run from pruning it, or -1
    const ColumnChange *change; // for the model that loads it; NULL if that has the same columns
} Checkpoint;

// Collective. Writes the model, which must be idle, to the new directory `path`, where it appears
// whole or not at all. `progress` is as in ManifestFacts. Returns the digest.
uint64_t checkpoint_save(Model *model, const char *path, int64_t step, const char *progress);

// Replaces the `progress` of a checkpoint that was just saved. It is for one rank.
void checkpoint_set_progress(const char *path, const char *progress);

// Collective. What checkpoint_save would return: a sum of hashes of the rows and dense tensors.
uint64_t checkpoint_digest(Model *model);

// Collective. Opens a checkpoint, or a run's best checkpoint, else its latest, and checks every
// byte of it. With `allow_bare`, a directory with weights and no manifest is taken too.
Checkpoint *checkpoint_open(const Comm *comm, const char *path, bool allow_bare);

// Collective. Opens exactly the checkpoint `path`. If it is damaged, every rank gets NULL and the
// reason. One that merely cannot be read ends the job.
Checkpoint *checkpoint_try(const Comm *comm, const char *path, Failure *failure);
void checkpoint_close(Checkpoint *checkpoint);

// Each column's share of unseen ids in the latest validation before the checkpoint, or NULL.
Json *checkpoint_unseen_shares(const Checkpoint *checkpoint);

// Returns false, and leaves the checkpoint, while any job has it open.
bool checkpoint_remove(const char *path);

// For a model that trains, the first two also bring the rows' ages and the counts toward min_count,
// as a new run inherits them.
typedef enum LoadParts {
    LOAD_WEIGHTS,
    LOAD_OPTIMIZER, // with the optimizer's state
    LOAD_ALL,       // to go on from the checkpoint's step
} LoadParts;

// Collective. Fills a new model, on any number of ranks and any device.
void checkpoint_load(const Checkpoint *checkpoint, Model *model, LoadParts parts);
