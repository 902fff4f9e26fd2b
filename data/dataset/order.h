// Which rows each batch holds. All of it is a function of the seed and the batch's number.
//
// An epoch visits blocks of rows in a random order. That sequence is cut into windows, each a few
// batches that are mixed in memory. A batch is cut into lanes, and each lane permutes its own
// contiguous part of the window and deals it to the window's batches. So a batch draws on the
// whole window, while a rank loads only the lanes that its part of a batch touches.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Order {
    bool shuffle;
    uint64_t seed;
    int64_t rows, batches, windows; // of an epoch
    int batch_size, lanes, block_rows;
} Order;

// Batches and windows are numbered over all epochs.
typedef struct Window {
    int64_t number, first_batch, batches;
    int64_t position; // of its first row, in the epoch's sequence
    int last_rows;    // of its last batch
} Window;

typedef struct RowSpan {
    int64_t first, count;
} RowSpan;

Order order_make(int64_t rows, double row_bytes, int batch_size, bool shuffle, uint64_t seed);
Window order_window(const Order *order, int64_t number);
int64_t order_window_of(const Order *order, int64_t batch);
int order_batch_rows(const Order *order, int64_t batch);

// A lane's part of the epoch's sequence.
RowSpan order_lane(const Order *order, const Window *window, int lane);

// The data set's rows at the start of `part` of the sequence, as far as they are consecutive.
RowSpan order_run(const Order *order, const Window *window, RowSpan part);

// The order in which a lane deals its `count` rows.
void order_deal(const Order *order, const Window *window, int lane, int32_t *picks, int64_t count);

// The part of a lane's deal that lies within `wanted` rows of a batch. It may be empty.
RowSpan order_dealt(const Order *order, const Window *window, int lane, int64_t batch,
                    RowSpan wanted);

// A random permutation of the numbers below `count`, made by Fisher and Yates's method.
void order_permutation(int32_t *picks, int64_t count, uint64_t seed);
