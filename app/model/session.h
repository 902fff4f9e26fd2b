// A session has all that one stream of batches needs besides the model's weights. It takes them to
// the device and through their plans, ahead of the work that uses them: while batch t runs, the
// keys of batch t + 1 find their rows and batch t + 2 is copied and planned.
#pragma once

#include "app/model/histories.h"
#include "app/model/profile.h"
#include "data/dataset/reader.h"
#include "embedding/eviction.h"

#include <pthread.h>

// Gives batches in memory that the device reaches, each valid during PIPELINE_SLOTS - 1 further
// calls. The host reads only the bags' offsets, and the ids of histories.
typedef struct Feed {
    const Batch *(*next)(void *context);
    void *context;
    bool labelled; // in scoring the next item: a row's last item is its label, and no input
} Feed;

// Of a training step on a full batch.
typedef struct StepGraphs {
    Replay whole, stages[STAGE_COUNT];
} StepGraphs;

typedef struct InFlightBatch {
    int slot;
    int64_t number; // within its pass, from 0
    const Batch *input;
    NetBatch net;
    Features *features; // by engine
    double input_wait;
    Buffer singles, bag_offsets, bag_ids, dense, labels, weight;
    Packed packed;
    Event *routed, *done;
    RowTotals rows;     // with eviction: all ranks' after its training step
    float *scores;      // pinned: what its scoring left
    Step *result;       // pinned: what its training step left
    float *task_losses; // pinned: the same for each task, if they have names
    StepGraphs *graphs; // by the capacity_number of its tokens
} InFlightBatch;

// The ids of all items, ascending, for a model that predicts the next one.
typedef struct Catalogue {
    uint64_t *ids;
    int64_t count;
} Catalogue;

typedef struct RequestWork RequestWork;

typedef struct Session {
    Model *model;
    Device *device;        // a handle of its own
    Stream *main;          // a batch's work begins and ends here
    UnseenCount *unseen;   // by embedded column
    RequestWork *requests; // NULL until the first
    // For passes. A session that only scores makes these at its first.
    Embedding *embedding;
    Eviction *eviction; // or NULL
    NetSession net;
    Stream *rows, *side; // for the engine's and the network's work beside it
    Stream *copy, *plan;
    InFlightBatch in_flight[PIPELINE_SLOTS];
    Step *step;
    float *scores;
    Catalogue catalogue;
    Profile *profile;
    double input_wait; // seconds that training has waited for the reader
} Session;

// Sessions of a model that only scores, on one rank, may each run on a thread of their own.
Session *session_open(Model *model);
void session_close(Session *session);

// Completes `spec` with the model's batch size, transform and memory, with its ranks unless the
// spec has some and, if `labelled`, with its rule for labels.
Reader *session_open_reader(const Session *session, ReaderSpec spec, bool labelled);
Feed session_feed(Reader *reader);

typedef struct SessionPass {
    EmbeddingMode mode;
    Feed feed;
    int64_t batches;
    int64_t first_step; // in training
    bool keeps_rows;    // no eviction of this run takes the rows that it meets
    void (*execute)(void *context, InFlightBatch *batch); // enqueues the batch's work; may be NULL
    // That work has ended. False, which must be the same on all ranks, ends the pass once the
    // batches in flight are done. May be NULL.
    bool (*retire)(void *context, const InFlightBatch *batch);
    void *context;
} SessionPass;

typedef struct PassEnd {
    int64_t batches; // that were done
    bool store_full;
} PassEnd;

// HSTU's items are fixed for a run, so it evicts only at the start.
static inline bool session_evicts_in_training(const Session *session) {
    return session->eviction && !config_ranks_items(session->model->config);
}

// Collective. Returns with the device idle.
PassEnd session_run_pass(Session *session, const SessionPass *pass);
