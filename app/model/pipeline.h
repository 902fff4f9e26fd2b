// Takes batches to the device and through their plans, ahead of the work that uses them. While
// batch t runs, the keys of batch t + 1 find their rows and batch t + 2 is copied and planned.
#pragma once

#include "app/model/model.h"
#include "app/model/profile.h"
#include "data/dataset/reader.h"

#include <pthread.h>

// Gives batches in memory that the device reaches, each valid during PIPELINE_SLOTS - 1 further
// calls. The host reads only the bags' offsets.
typedef struct Feed {
    const Batch *(*next)(void *context);
    void *context;
} Feed;

// A batch in flight.
typedef struct InFlightBatch {
    int slot;
    int64_t number; // within its pass, from 0
    const Batch *batch;
    NetBatch net;
    double input_wait;
    Buffer singles, bag_offsets, bag_ids, dense, label, weight;
    Event *routed, *done;
    Step *result;                      // pinned: what its training step left
    Replay whole, stages[STAGE_COUNT]; // of a training step on a full batch
} InFlightBatch;

struct Pipeline {
    Model *model;
    Stream *main;        // a batch's work begins and ends here
    Stream *rows, *side; // for the engine's and the network's work beside it
    Stream *copy, *plan;
    InFlightBatch flights[PIPELINE_SLOTS];
    Step *step;
    Profile *profile;
    double input_wait;
};

Pipeline *pipeline_create(Model *model);
void pipeline_destroy(Pipeline *pipeline);

// Completes `spec` with the model's batch size, ranks, transform and memory.
Reader *pipeline_open_reader(Pipeline *pipeline, ReaderSpec spec);
Feed pipeline_feed(Reader *reader);

typedef struct Pass {
    EmbeddingMode mode;
    Feed feed;
    int64_t batches;
    void (*execute)(void *context, InFlightBatch *flight); // enqueues the batch's work; may be NULL
    // That work has ended. False, which must be the same on all ranks, ends the pass once the
    // batches in flight are done. May be NULL.
    bool (*retire)(void *context, const InFlightBatch *flight);
    void *context;
} Pass;

typedef struct PassEnd {
    int64_t batches; // that were done
    bool store_full;
} PassEnd;

// Collective. Returns with the device idle.
PassEnd pipeline_run_pass(Pipeline *pipeline, const Pass *pass);
