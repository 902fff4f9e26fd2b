// The bodies of the ops on a batch's ids, for every device. An item is one independent piece.
#pragma once

#include "embedding/ops/ops.h"

PORTABLE bool id_is_padding(const TableRules *table, uint64_t id) {
    return table->has_padding && id == table->padding_id;
}

PORTABLE Key key_of_id(const MakeKeysArgs *args, int column, uint64_t id) {
    int32_t number = args->column_table[column];
    const TableRules *table = &args->rules[number];
    Key padding = {.id = 0, .table = TABLE_PADDING, .count = 1};
    Key key = {.id = table->modulus && id >= table->modulus ? id % table->modulus : id,
               .table = number,
               .count = 1};
    bool left_out = id_is_padding(table, id) || (args->counting && table->min_count <= 1);
    return left_out ? padding : key;
}

// The same for a run of one table's ids on the host, where a division would be most of the work.
// The reciprocal gives the quotient or one less, and leaves ids alone where there is no modulus.
static inline void keys_of_ids(const TableRules *rules, int32_t number, const uint64_t *ids,
                               ptrdiff_t stride, int count, Key *keys) {
    const TableRules table = rules[number];
    uint64_t reciprocal = table.modulus ? UINT64_MAX / table.modulus : 0;
    for (int i = 0; i < count; i++) {
        uint64_t id = ids[i * stride];
        uint64_t rest = id - (uint64_t)((unsigned __int128)id * reciprocal >> 64) * table.modulus;
        bool padding = id_is_padding(&table, id);
        keys[i].id = padding ? 0 : MIN(rest, rest - table.modulus);
        keys[i].table = padding ? TABLE_PADDING : number;
        keys[i].count = 1;
    }
}

PORTABLE void make_single_key(const MakeKeysArgs *args, int64_t item) {
    int position = (int)item, sample = position / args->singles, column = position % args->singles;
    int source = args->first_source + sample * (args->singles + args->bags) + column;
    const IdSubset *subset = &args->subset;
    int at = subset->single_columns ? sample * subset->all_singles + subset->single_columns[column]
                                    : position;
    args->keys[position] = key_of_id(args, column, args->ids.singles[at]);
    if (args->sources) {
        args->sources[position] = source;
    }
    if (args->scales) {
        args->scales[source] = 1;
    }
}

// The bags' id number `i`, which is in `bag`.
PORTABLE uint64_t bag_id(const MakeKeysArgs *args, int bag, int i) {
    const int32_t *starts = args->subset.bag_starts;
    return args->ids.bag_ids[starts ? starts[bag] + (i - args->ids.bag_offsets[bag]) : i];
}

PORTABLE void make_bag_key(const MakeKeysArgs *args, int bag, int i) {
    int position = args->ids.samples * args->singles + i;
    args->keys[position] = key_of_id(args, args->singles + bag % args->bags, bag_id(args, bag, i));
    args->sources[position] = bag_source(bag, args->bags, args->singles + args->lead);
}

// A mean leaves the padding id out, as torch's EmbeddingBag does.
PORTABLE void make_bag_scale(const MakeKeysArgs *args, int bag) {
    if (args->scales) {
        const TableRules *table =
            &args->rules[args->column_table[args->singles + bag % args->bags]];
        int first = args->ids.bag_offsets[bag], end = args->ids.bag_offsets[bag + 1],
            length = end - first;
        for (int i = first; table->averages && table->has_padding && i < end; i++) {
            length -= bag_id(args, bag, i) == table->padding_id;
        }
        args->scales[bag_source(bag, args->bags, args->singles + args->lead)] =
            table->averages ? 1.0F / (float)MAX(length, 1) : 1.0F;
    }
}

// A scratch hash table that finds each key's first position. It starts as all ones. An entry holds
// a position, and above it bits of the key's hash, which spare most comparisons.
typedef struct Firsts {
    const Key *keys;
    int32_t *entries;
    uint32_t size, position_mask;
} Firsts;

static inline Firsts firsts_of(const GroupArgs *args) {
    Firsts firsts = {.keys = args->keys,
                     .entries = args->work,
                     .size = (uint32_t)group_table_size(args->count),
                     .position_mask = ~0U >> __builtin_clz((unsigned)args->count | 1U)};
    return firsts;
}

// Any threads may enter positions in any order. Returns the key's entry.
PORTABLE uint32_t firsts_enter(const Firsts *firsts, uint32_t position) {
    Key key = firsts->keys[position];
    uint32_t mask = firsts->position_mask,
             mine = (key_hash(key, HASH_INDEX, ~0U) & ~mask) | position;
    for (uint32_t at = key_hash(key, HASH_GROUP, firsts->size);;
         at = at + 1 < firsts->size ? at + 1 : 0) {
        int32_t *entry = &firsts->entries[at];
        uint32_t held = (uint32_t)atomic_load32(entry);
        held = held == ~0U ? (uint32_t)atomic_swap_if(entry, -1, (int32_t)mine) : held;
        if (held == ~0U) {
            return at;
        }
        if ((held ^ mine) <= mask && key_equal(firsts->keys[held & mask], key)) {
            if (mine < held) {
                atomic_min_unsigned(entry, mine);
            }
            return at;
        }
    }
}

// The first position of the key in entry `at`, once all positions are entered.
PORTABLE uint32_t firsts_position(const Firsts *firsts, uint32_t at) {
    return (uint32_t)firsts->entries[at] & firsts->position_mask;
}

PORTABLE void tell_host(const GroupArgs *args) {
    if (args->for_host) {
        GroupCounts counts = *args->groups.counts;
        counts.chunks = 0;
        *args->for_host = counts;
    }
}

// Key `number` first comes at `position`.
PORTABLE void begin_run(const GroupArgs *args, int number, int position) {
    KeyRun run = {.source = args->sources ? args->sources[position] : position,
                  .first = 0,
                  .length = 0,
                  .chunk = -1};
    Key key = args->keys[position];
    key.count = 1;
    args->groups.distinct[number] = key;
    if (!args->without_runs) {
        args->groups.runs[number] = run;
    }
}

// Gives a key its repeats, and lists their chunks if they are many.
PORTABLE void add_repeats(const KeyGroups *groups, int number, int first, int length) {
    KeyRun *run = &groups->runs[number];
    run->first = first;
    run->length = length;
    groups->distinct[number].count = 1 + length;
    if (length > CHUNK_LENGTH) {
        int chunks = (int)divide_up(length, CHUNK_LENGTH),
            start = atomic_add32(&groups->counts->chunks, chunks);
        run->chunk = start;
        for (int i = 0; i < chunks; i++) {
            Chunk chunk = {.first = first + i * CHUNK_LENGTH,
                           .length = MIN(CHUNK_LENGTH, length - i * CHUNK_LENGTH)};
            groups->chunks[start + i] = chunk;
        }
    }
}

PORTABLE void compose_item(const ComposeArgs *args, int64_t i) {
    args->out[i] = args->table[args->index[i]];
}

PORTABLE void index_features_item(const IndexFeaturesArgs *args, int64_t item) {
    int columns = args->singles + args->bags, sample = (int)item / columns,
        column = (int)item % columns;
    args->index[item] = column < args->singles
                            ? args->first_key + args->inverse[sample * args->singles + column]
                            : sample * args->bags + column - args->singles;
}

// Counts one column over one of `slices` interleaved sets of samples.
PORTABLE void count_unseen_slice(const CountUnseenArgs *args, int column, int slice, int slices) {
    int64_t ids = 0, unseen = 0;
    for (int sample = slice; sample < args->ids.samples; sample += slices) {
        int first = sample * args->singles + column, end = first + 1;
        if (column >= args->singles) {
            const int32_t *offsets =
                args->ids.bag_offsets + (sample * args->bags + column - args->singles);
            first = args->ids.samples * args->singles + offsets[0];
            end = first + offsets[1] - offsets[0];
        }
        for (int position = first; position < end; position++) {
            bool counts = args->keys[position].table != TABLE_PADDING;
            ids += counts;
            unseen += counts && args->places[args->inverse[position]] < args->known;
        }
    }
    atomic_add64(&args->counts[column], ids);
    if (unseen) {
        atomic_add64(&args->counts[args->singles + args->bags + column], unseen);
    }
}
