// The bodies of the ops on the index, for every device. No op both compares keys and adds them, so
// none sees an entry that is half written.
#pragma once

#include "embedding/ops/ops.h"

// A GPU waits for the longest chain of probes in a batch, so after the first it reads several
// entries at a time.
#ifdef __CUDA_ARCH__
#define PROBES 4
#else
#define PROBES 1
#endif

PORTABLE uint32_t index_after(Index index, uint32_t at, uint32_t steps) {
    return at + steps < index.size ? at + steps : at + steps - index.size;
}

// Whether a search ends at an entry, and if so with what.
PORTABLE bool probe_ends(Entry entry, uint32_t at, Key key, int32_t *row) {
    bool empty = entry.table_plus_1 == 0;
    *row = empty ? ROW_NONE : entry.row >= 0 ? entry.row : -2 - (int32_t)at;
    return empty | ((entry.id == key.id) & (entry.table_plus_1 == key.table + 1));
}

// The key's row, or a negative number: see ROW_NONE.
PORTABLE int32_t index_find(Index index, Key key) {
    if (key.table < 0) {
        return key.table == TABLE_RARE ? (int32_t)key.id : ROW_NONE;
    }
    uint32_t at = key_hash(key, HASH_INDEX, index.size);
    int32_t found;
    for (bool ends = probe_ends(index.entries[at], at, key, &found); !ends;
         at = index_after(index, at, PROBES)) {
        for (uint32_t steps = PROBES; steps > 0; steps--) { // so that the nearest counts
            uint32_t later = index_after(index, at, steps);
            int32_t row;
            bool here = probe_ends(index.entries[later], later, key, &row);
            found = here ? row : found;
            ends |= here;
        }
    }
    return found;
}

// Takes an empty entry for a key that is not there, and returns its number.
PORTABLE int32_t index_claim(Index index, Key key, int32_t row) {
    uint32_t at = key_hash(key, HASH_INDEX, index.size);
    for (;;) {
        uint32_t taken = 0;
        for (uint32_t i = 0; i < PROBES; i++) {
            taken += (taken == i) & (index.entries[index_after(index, at, i)].table_plus_1 != 0);
        }
        at = index_after(index, at, taken);
        if (taken < PROBES) {
            if (atomic_swap_if(&index.entries[at].table_plus_1, 0, key.table + 1) == 0) {
                break;
            }
            at = index_after(index, at, 1);
        }
    }
    index.entries[at].id = key.id;
    index.entries[at].row = row;
    return (int32_t)at;
}

PORTABLE void mark_rare_item(const MarkRareArgs *args, int64_t i) {
    Key key = args->keys[i];
    int32_t row = index_find(args->index, key);
    bool lacks = row == ROW_NONE || (row < 0 && args->need_row);
    if (lacks && key.table >= 0 && args->rules[key.table].min_count > 1) {
        Key rare = {.id = (uint64_t)key.table, .table = TABLE_RARE, .count = key.count};
        args->keys[i] = rare;
    }
}

PORTABLE void lookup_item(const LookupArgs *args, int64_t i) {
    if (!key_list_has(&args->list, i)) {
        return;
    }
    Key key = args->list.keys[i];
    args->list.rows[i] = index_find(args->index, key);
    if (args->list.rows[i] < 0 && key.table >= 0) {
        atomic_add32(&args->counters->missing, 1);
    }
}

PORTABLE void create_item(const CreateArgs *args, int64_t i) {
    const LookupArgs *lookup = &args->lookup;
    const KeyList *list = &lookup->list;
    if (!key_list_has(list, i) || list->rows[i] >= 0 || list->keys[i].table < 0) {
        return;
    }
    int32_t entry = -2 - list->rows[i];
    if (list->rows[i] == ROW_NONE) {
        entry = index_claim(lookup->index, list->keys[i],
                            args->creation == CREATE_EVICTED ? ENTRY_EVICTED : -1);
        atomic_add32(&lookup->counters->entries, 1);
    }
    if (args->creation == CREATE_ENTRIES || args->creation == CREATE_EVICTED) {
        list->rows[i] = -2 - entry;
        return;
    }
    int32_t next = atomic_add32(&lookup->counters->rows, 1);
    list->rows[i] = args->creation == CREATE_ROWS ? next : args->first_row + (int32_t)i;
    lookup->index.entries[entry].row = list->rows[i];
}

PORTABLE void count_keys_item(const CountKeysArgs *args, int64_t i) {
    int32_t found = args->rows[args->inverse[i]];
    if (found < ROW_NONE && -1 - args->index.entries[-2 - found].row < args->enough) {
        atomic_add32(&args->index.entries[-2 - found].row, -args->keys[i].count);
    }
}

PORTABLE void rehash_item(const RehashArgs *args, int64_t i) {
    Entry entry = args->from.entries[i];
    Key key = {.id = entry.id, .table = entry.table_plus_1 - 1, .count = 0};
    if (entry.table_plus_1 > 0 &&
        (entry.row >= 0 || !args->rules || -1 - entry.row >= args->rules[key.table].min_count)) {
        if (!args->count_only) {
            index_claim(args->to, key, entry.row);
        }
        atomic_add32(&args->counters->entries, 1);
    }
}
