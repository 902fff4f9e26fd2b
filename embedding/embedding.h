// Takes one stream of batches to the tables and back, through an engine for each kind of row.
//
// A batch takes a slot, in rotation, and goes through these calls in this order:
//
//   plan, exchange_keys, route                from ids alone, ahead of the step, on one stream
//   gather, exchange_rows, pool               forward
//   reduce, exchange_gradients, update        backward, in training only
//
// The caller may run plan(t + 2) and route(t + 1) before it enqueues step t. It orders the streams
// so that a step starts after its route and after the step before, and that a slot is planned again
// only after its step has ended. Calls marked "replayable" may run inside device_replay, with one
// graph for each slot, mode and number of samples.
#pragma once

#include "embedding/tables.h"
#include "runtime/ranks/collectives.h"

typedef struct Embedding Embedding;

// It belongs to the current scope and to `device`. Those that only score may share tables without
// a cache, each on a thread of its own.
Embedding *embedding_create(EmbeddingTables *tables, Comm *comm, Device *device);

// Finds the batch's distinct keys and their owners.
void embedding_plan(Embedding *embedding, Stream *stream, int slot, const Ids *ids,
                    EmbeddingMode mode);

// The distinct keys of this rank's part of the batch. It waits for the slot's plan.
int embedding_distinct_keys(Embedding *embedding, int slot);

// Collective, and only while comm->exchanging. Sends the keys to their owners. It waits for this
// slot's plan, but not for the keys to arrive.
void embedding_exchange_keys(Embedding *embedding, Stream *stream, int slot);

// Collective. The keys' owners find or create the rows and bring them into the cache. It waits for
// this slot's plan and, with a cache, for its keys. If some rank's store has no room for the batch,
// it returns false on all ranks, and the tables are as the batch before left them.
// In training, tables that evict note `step` as their rows' last, unless it is 0, and start expired
// rows afresh, unless it is that or EMBEDDING_EVERY_STEP.
bool embedding_route(Embedding *embedding, Stream *stream, int slot, int64_t step);

// Where `pool` leaves the vectors of an engine's columns. Valid once the slot is routed, until the
// next route.
Features embedding_features(const Embedding *embedding, int slot, int engine);
// The same for a list, as one column with a row for each token.
Features embedding_tokens(const Embedding *embedding, int slot, int list);

void embedding_gather(Embedding *embedding, Stream *stream, int slot);        // replayable
void embedding_exchange_rows(Embedding *embedding, Stream *stream, int slot); // collective
void embedding_pool(Embedding *embedding, Stream *stream, int slot);          // replayable

// The two exchanges are replayable too unless comm->exchanging is set.
void embedding_reduce(Embedding *embedding, Stream *stream, int slot);             // replayable
void embedding_exchange_gradients(Embedding *embedding, Stream *stream, int slot); // collective

// Before a run of training steps, and whenever anything else has changed rows.
void embedding_begin_training(Embedding *embedding, Stream *stream);

// A table's rate at a step, where the schedule gives this factor.
Rate embedding_rate(const TableSpec *table, double factor, int64_t step);

// Before the slot's step: sets the rates that differ from step->embedding, if there are any.
void embedding_set_rates(Embedding *embedding, Stream *stream, int slot, double factor,
                         int64_t step);

// Only with `clip`, before `update`: sets step->squared_norms[NORM_EMBEDDING] to this rank's part
// of the squared norm of the keys' summed gradients, L2's included. Replayable.
void embedding_gradient_norm(Embedding *embedding, Stream *stream, int slot, Step *step);

// Runs the optimizer once for each key, at its table's rate. Replayable.
void embedding_update(Embedding *embedding, Stream *stream, int slot, Step *step);

// Collective, with no batch in flight. Per column and over all ranks: the ids that were looked up
// in EMBEDDING_SCORE mode since the last call, and how many of them had no row.
void embedding_take_unseen(Embedding *embedding, int64_t *ids, int64_t *unseen);
