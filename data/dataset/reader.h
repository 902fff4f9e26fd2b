// Turns a data set into this rank's part of each batch, on threads, ahead of need. Batch t holds
// the same rows on any number of ranks, and is a function of the spec and of t alone.
#pragma once

#include "data/dataset/transform.h"
#include "runtime/device/device.h"

typedef struct Reader Reader;

// What a second bag must be to the first.
typedef enum TimesRule {
    TIMES_NONE,
    TIMES_OF_ITEMS,  // a time in seconds for each of its items
    TIMES_WITH_NEXT, // those, and perhaps one more
} TimesRule;

typedef struct ReaderSpec {
    Dataset *dataset;
    const Transform *transform;
    int batch_size;  // over all ranks; an epoch's last batch may be shorter
    int rank, ranks; // a rank takes its share_begin part of each batch
    bool shuffle;    // anew in each epoch
    uint64_t seed;
    LabelRules labels; // a label that breaks its rule is bad input
    TimesRule times;
    int held;             // the latest batches that must stay valid
    const Device *device; // whose pinned memory holds the batches; or NULL
} ReaderSpec;

typedef struct Batch {
    Rows rows;       // this rank's; `dense` is transformed, and `sparse` ends with the buckets' ids
    int global_rows; // over all ranks
} Batch;

Reader *reader_open(const ReaderSpec *spec); // collective
void reader_close(Reader *reader);

// About the bytes that a rank's reader would hold for its first `batches`, without opening it.
double reader_footprint(const ReaderSpec *spec, int64_t batches);

int64_t reader_epoch_batches(const Reader *reader);

// Starts reading batches `first` up to `end`, counted over all epochs, without touching the
// rows of earlier ones. It may be called again, and drops what was read ahead.
void reader_start(Reader *reader, int64_t first, int64_t end);

// The next batch, waiting for it if need be. It stays valid during `held` - 1 further calls.
const Batch *reader_next(Reader *reader);
