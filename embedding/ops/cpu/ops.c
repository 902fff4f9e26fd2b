// The CPU's table of ops, and those that are plain loops over items.
#include "embedding/ops/cpu/cpu.h"
#include "embedding/ops/kernels/cache.h"
#include "embedding/ops/kernels/eviction.h"
#include "embedding/ops/kernels/int8.h"
#include "embedding/ops/kernels/keys.h"
#include "embedding/ops/kernels/rows.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread_loop.h"

enum { WORTH_THREADS = 8192, AHEAD = 16 };

// NOLINTNEXTLINE(*-macro-parentheses)
#define EACH(i, count, ...) \
    THREADS_IF((count) > WORTH_THREADS, for (int64_t i = 0; i < (count); i++) __VA_ARGS__)

#define ITEM_OP(name, Args, count, threaded)                                      \
    void embedding_cpu_##name(UNUSED Stream *stream, const Args *args) {          \
        int64_t items = (count);                                                  \
        THREADS_IF((threaded) && items > WORTH_THREADS,                           \
                   for (int64_t i = 0; i < items; i++) { name##_item(args, i); }) \
    }
EMBEDDING_ITEM_OPS(ITEM_OP)

void embedding_cpu_make_keys(UNUSED Stream *stream, const MakeKeysArgs *args) {
    int singles = args->ids.samples * args->singles, bags = args->ids.samples * args->bags;
    EACH(i, singles, { make_single_key(args, i); })
    EACH(bag, bags, {
        MakeKeysArgs own = *args; // which no store can then change
        for (int i = own.ids.bag_offsets[bag], end = own.ids.bag_offsets[bag + 1]; i < end; i++) {
            make_bag_key(&own, (int)bag, i);
        }
        make_bag_scale(&own, (int)bag);
    })
}

void embedding_cpu_lookup(UNUSED Stream *stream, const LookupArgs *args) {
    int count = args->list.count ? *args->list.count : args->list.most;
    EACH(i, count, {
        if (i + AHEAD < count) {
            uint32_t at = key_hash(args->list.keys[i + AHEAD], HASH_INDEX, args->index.size);
            __builtin_prefetch(&args->index.entries[at]);
        }
        lookup_item(args, i);
    })
}

void embedding_cpu_assign(UNUSED Stream *stream, const AssignArgs *args) {
    EACH(i, *args->list.count, { touch_item(args, i); })
    for (int i = 0; i < *args->list.count; i++) {
        claim_item(args, i);
    }
}

void embedding_cpu_move_rows(UNUSED Stream *stream, const MoveRowsArgs *args) {
    EACH(move, args->count, {
        for (int piece = 0; piece < args->cache.pitch / 16; piece++) {
            move_piece(args, move, piece);
        }
    })
}

void embedding_cpu_init_rows(UNUSED Stream *stream, const InitRowsArgs *args) {
    EACH(i, args->list.most, {
        int stride = row_begins(args, (int)i) ? args->format.shape.stride : 0;
        for (int column = 0; column < stride; column += 8) {
            init_row_float8(args, (int)i, column);
        }
    })
}

void embedding_cpu_bin_uses(UNUSED Stream *stream, const BinUsesArgs *args) {
    AUTO_FREE int *places = NEW(int, args->table_count); // in args->tables, from 1
    for (int i = 0; i < args->count; i++) {
        places[args->tables[i].table] = i + 1;
    }
    for (int32_t row = args->first; row < args->end; row++) {
        int place = places[args->uses.keys[row].table] - 1;
        int bin = place < 0 ? -1 : use_bin(args, args->tables[place], row);
        if (bin >= 0) {
            args->counts[place * BIN_COUNT + bin]++;
        }
    }
}

void embedding_cpu_count_unseen(UNUSED Stream *stream, const CountUnseenArgs *args) {
    for (int column = 0; column < args->singles + args->bags; column++) {
        count_unseen_slice(args, column, 0, 1);
    }
}

#define CPU_ENTRY(name, Args) embedding_cpu_##name,
const EmbeddingOps embedding_cpu_ops = {EMBEDDING_OPS(CPU_ENTRY)};
