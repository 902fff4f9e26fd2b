// The bodies of the cache's ops, for every device. The cache is a clock: a row that was used since
// the hand last came by stays for another round, and one that a batch in flight uses always stays.
#pragma once

#include "embedding/ops/ops.h"

// The first pass of `assign` protects the batch's cached rows from eviction.
PORTABLE void touch_item(const AssignArgs *args, int64_t i) {
    if (i >= *args->list.count) {
        return;
    }
    int32_t row = args->list.rows[i], place = row < args->fixed ? row : args->slot_of_row[row];
    args->list.places[i] = place;
    if (place >= args->fixed) {
        CacheSlot used = {.row_plus_1 = row + 1,
                          .batch = args->batch,
                          .dirty = args->slots[place].dirty || args->dirty,
                          .referenced = 1};
        args->slots[place] = used;
    }
}

// The host has made sure that there are enough slots outside the batches in flight.
PORTABLE int32_t take_slot(const AssignArgs *args) {
    Counters *counters = args->counters;
    for (;;) {
        int32_t place = args->capacity;
        if (*(volatile int32_t *)&counters->filled < args->capacity) {
            place = atomic_add32(&counters->filled, 1);
            if (place >= args->capacity) {
                atomic_add32(&counters->filled, -1);
            }
        }
        if (place >= args->capacity) {
            place = args->fixed +
                    (int32_t)(atomic_add64(&counters->hand, 1) % (args->capacity - args->fixed));
        }
        volatile CacheSlot *slot = &args->slots[place];
        int32_t batch = slot->batch;
        if ((uint32_t)args->batch - (uint32_t)batch < PIPELINE_SLOTS) {
            continue;
        }
        if (slot->referenced) {
            slot->referenced = 0;
        } else if (atomic_swap_if(&args->slots[place].batch, batch, args->batch) == batch) {
            return place;
        }
    }
}

PORTABLE void list_move(Move *const lists[2], int32_t *count, int32_t row, int32_t slot) {
    Move move = {.row = row, .slot = slot};
    int32_t at = atomic_add32(count, 1);
    lists[0][at] = lists[1][at] = move;
}

// The second pass finds slots for the other rows.
PORTABLE void claim_item(const AssignArgs *args, int64_t i) {
    if (i >= *args->list.count || args->list.rows[i] < 0 || args->list.places[i] >= 0) {
        return;
    }
    int32_t row = args->list.rows[i], place = take_slot(args);
    CacheSlot *slot = &args->slots[place];
    if (slot->row_plus_1) {
        args->slot_of_row[slot->row_plus_1 - 1] = -1;
        if (slot->dirty) {
            list_move(args->evictions, &args->counters->evictions, slot->row_plus_1 - 1, place);
        }
    }
    if (row < args->first_new_row) {
        list_move(args->fetches, &args->counters->fetches, row, place);
    }
    slot->row_plus_1 = row + 1;
    slot->dirty = args->dirty;
    args->slot_of_row[row] = args->list.places[i] = place;
}

typedef struct __attribute__((aligned(16), may_alias)) Bytes16 {
    uint64_t halves[2];
} Bytes16;

PORTABLE void move_piece(const MoveRowsArgs *args, int64_t move, int piece) {
    Bytes16 *cached = (Bytes16 *)vector_at(args->cache, args->moves[move].slot) + piece;
    Bytes16 *packed = (Bytes16 *)(args->packed + move * args->cache.pitch) + piece;
    *(args->into_cache ? cached : packed) = *(args->into_cache ? packed : cached);
}
