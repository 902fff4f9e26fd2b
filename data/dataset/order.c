#include "data/dataset/order.h"

#include "runtime/base/random.h"

// These numbers decide what a seed means. Changing one changes every shuffled run.
enum {
    BLOCK_ROWS = 256,
    LEAST_BLOCKS = 1024, // a small data set gets smaller blocks
    WINDOW_ROWS = 1 << 19,
    WINDOW_BYTES = 128 << 20,
    MOST_LANES = 64,
    LANE_ROWS = 8,            // of a batch, at least
    LANE_ROWS_IN_ORDER = 1024 // the same without shuffling, where lanes only spread the work
};

Order order_make(int64_t rows, double row_bytes, int batch_size, bool shuffle, uint64_t seed) {
    Order order = {.shuffle = shuffle,
                   .seed = random_seed_for(seed, "shuffle"),
                   .rows = rows,
                   .batches = divide_up(rows, batch_size),
                   .batch_size = batch_size};
    int64_t window_rows = (int64_t)MIN((double)WINDOW_ROWS, WINDOW_BYTES / MAX(row_bytes, 1.0));
    order.windows = divide_up(order.batches, shuffle ? MAX(window_rows / batch_size, 1) : 1);
    order.lanes = MIN(MAX(batch_size / (shuffle ? LANE_ROWS : LANE_ROWS_IN_ORDER), 1), MOST_LANES);
    order.block_rows = (int)MIN(MAX(MIN(rows, window_rows) / LEAST_BLOCKS, 1), BLOCK_ROWS);
    return order;
}

// Windows are of nearly equal length: a short last one would be poorly mixed.
static int64_t batches_before(const Order *order, int64_t window) {
    return (int64_t)((__int128)order->batches * window / order->windows);
}

Window order_window(const Order *order, int64_t number) {
    int64_t epoch = number / order->windows, index = number % order->windows;
    int64_t first = batches_before(order, index), end = batches_before(order, index + 1);
    return (Window){.number = number,
                    .first_batch = epoch * order->batches + first,
                    .batches = end - first,
                    .position = first * order->batch_size,
                    .last_rows = order_batch_rows(order, end - 1)};
}

int64_t order_window_of(const Order *order, int64_t batch) {
    __int128 after = batch % order->batches + 1;
    return batch / order->batches * order->windows +
           (int64_t)((after * order->windows - 1) / order->batches);
}

int order_batch_rows(const Order *order, int64_t batch) {
    return (int)MIN(order->batch_size, order->rows - batch % order->batches * order->batch_size);
}

static int64_t lane_start(const Order *order, const Window *window, int lane) {
    return (window->batches - 1) * share_begin(order->batch_size, lane, order->lanes) +
           share_begin(window->last_rows, lane, order->lanes);
}

RowSpan order_lane(const Order *order, const Window *window, int lane) {
    int64_t first = lane_start(order, window, lane);
    return (RowSpan){.first = window->position + first,
                     .count = lane_start(order, window, lane + 1) - first};
}

// A bijection on the numbers below `count`: a Feistel network on the next even power of two,
// applied again until the result is in range.
static int64_t permute(int64_t index, int64_t count, uint64_t seed) {
    int bits = 1;
    while (((int64_t)1 << 2 * bits) < count) {
        bits++;
    }
    uint64_t mask = ((uint64_t)1 << bits) - 1, value = (uint64_t)index;
    do {
        uint64_t left = value >> bits, right = value & mask;
        for (int round = 0; round < 6; round++) {
            uint64_t mixed = left ^ (hash_pair(seed + round, right) & mask);
            left = right;
            right = mixed;
        }
        value = left << bits | right;
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}

RowSpan order_run(const Order *order, const Window *window, RowSpan part) {
    int64_t block = part.first / order->block_rows, blocks = order->rows / order->block_rows;
    if (!order->shuffle || block == blocks) { // rows after the last whole block keep their place
        return part;
    }
    uint64_t seed = hash_pair(order->seed, (uint64_t)(window->number / order->windows));
    int64_t within = part.first % order->block_rows;
    return (RowSpan){.first = permute(block, blocks, seed) * order->block_rows + within,
                     .count = MIN(part.count, order->block_rows - within)};
}

void order_permutation(int32_t *picks, int64_t count, uint64_t seed) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t other = (hash_pair(seed, (uint64_t)i) >> 32) * (uint64_t)(i + 1) >> 32;
        picks[i] = (int32_t)i;
        picks[i] = picks[other];
        picks[other] = (int32_t)i;
    }
}

void order_deal(const Order *order, const Window *window, int lane, int32_t *picks, int64_t count) {
    if (order->shuffle) {
        order_permutation(picks, count, hash_pair(hash_pair(~order->seed, window->number), lane));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        picks[i] = (int32_t)i;
    }
}

RowSpan order_dealt(const Order *order, const Window *window, int lane, int64_t batch,
                    RowSpan wanted) {
    int rows = order_batch_rows(order, batch);
    int64_t width = share_begin(order->batch_size, lane + 1, order->lanes) -
                    share_begin(order->batch_size, lane, order->lanes);
    int64_t start = share_begin(rows, lane, order->lanes);
    int64_t first = MAX(start, wanted.first);
    int64_t end = MIN(share_begin(rows, lane + 1, order->lanes), wanted.first + wanted.count);
    return (RowSpan){.first = (batch - window->first_batch) * width + first - start,
                     .count = MAX(end - first, 0)};
}
