// The bodies of the ops that choose rows to evict and take them out, for every device.
#pragma once

#include "embedding/ops/kernels/index.h"

// The bin of a row of that table, or -1.
PORTABLE int use_bin(const BinUsesArgs *args, UseBins of, int32_t row) {
    int32_t step = args->uses.steps[row];
    if (!args->by_id) {
        return bin_of(of.bins, (uint64_t)((int64_t)step - of.step));
    }
    return step == of.step ? bin_of(of.bins, hash_mix(args->uses.keys[row].id)) : -1;
}

PORTABLE void list_stale_item(const ListStaleArgs *args, int64_t i) {
    int32_t row = args->first + (int32_t)i, step = args->uses.steps[row];
    Key key = args->uses.keys[row];
    Cutoff cutoff = args->cutoffs[key.table];
    if (step < cutoff.step ||
        (step == cutoff.step && cutoff.hash && hash_mix(key.id) < cutoff.hash)) {
        int32_t at = atomic_add32(&args->counters->stale, 1);
        if (at < args->most) {
            args->rows[at] = row;
        }
    }
}

// Of a key that is there. Other keys' entries may change meanwhile, but none becomes empty.
PORTABLE Entry *index_entry(Index index, Key key) {
    uint32_t at = key_hash(key, HASH_INDEX, index.size);
    while (index.entries[at].id != key.id || index.entries[at].table_plus_1 != key.table + 1) {
        at = index_after(index, at, 1);
    }
    return &index.entries[at];
}

PORTABLE Key key_of_row(const RemovalArgs *args, int32_t row) {
    return args->uses.steps ? args->uses.keys[row] : args->key_of_row[row];
}

PORTABLE void forget_rows_item(const RemovalArgs *args, int64_t i) {
    int32_t row = args->rows[i];
    Key key = key_of_row(args, row);
    Entry *entry = index_entry(args->index, key);
    if (args->rules && args->rules[key.table].min_count > 1) {
        entry->row = ENTRY_EVICTED;
    } else {
        entry->table_plus_1 = ENTRY_REMOVED;
        atomic_add32(&args->counters->removed, 1);
    }
    if (args->uses.steps) {
        atomic_add32(&counters_table_rows(args->counters)[key.table], -1);
    }
    if (args->slot_of_row && args->slot_of_row[row] >= 0) {
        CacheSlot empty = {.row_plus_1 = 0, .batch = 0, .dirty = 0, .referenced = 0};
        args->slots[args->slot_of_row[row]] = empty;
        args->slot_of_row[row] = -1;
    }
}

PORTABLE void renumber_rows_item(const RemovalArgs *args, int64_t i) {
    int32_t from = args->end + (int32_t)i, to = args->moves[i].row;
    if (from == to) {
        return;
    }
    index_entry(args->index, key_of_row(args, from))->row = to;
    if (args->uses.steps) {
        args->uses.keys[to] = args->uses.keys[from];
        args->uses.steps[to] = args->uses.steps[from];
    }
    if (args->slot_of_row && args->slot_of_row[from] >= 0) {
        args->slots[args->slot_of_row[from]].row_plus_1 = to + 1;
        args->slot_of_row[to] = args->slot_of_row[from];
        args->slot_of_row[from] = -1;
    }
}
