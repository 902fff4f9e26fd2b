// The CPU's table of ops, and those that are plain loops over items.
#include "embedding/ops/cpu/cpu.h"
#include "embedding/ops/kernels/cache.h"
#include "embedding/ops/kernels/index.h"
#include "embedding/ops/kernels/keys.h"
#include "embedding/ops/kernels/rows.h"

enum { WORTH_THREADS = 8192, AHEAD = 16 };

#define PRAGMA(text) _Pragma(#text)
#define EACH(i, count)                                    \
    (void)stream;                                         \
    PRAGMA(omp parallel for if ((count) > WORTH_THREADS)) \
    for (int64_t i = 0; i < (count); i++) /* NOLINT(*-macro-parentheses) */

static void make_keys(Stream *stream, const MakeKeysArgs *args) {
    int singles = args->ids.rows * args->singles, bags = args->ids.rows * args->bags;
    EACH(i, singles) {
        make_single_key(args, i);
    }
    EACH(bag, bags) {
        make_bag_keys(args, (int)bag, 0, 1);
    }
}

static void prefetch_entry(Index index, const Key *keys, int64_t i, int count) {
    if (i + AHEAD < count) {
        __builtin_prefetch(&index.entries[key_hash(keys[i + AHEAD], HASH_INDEX, index.size)]);
    }
}

static void mark_rare(Stream *stream, const MarkRareArgs *args) {
    EACH(i, args->count) {
        mark_rare_item(args, i);
    }
}

static void lookup(Stream *stream, const LookupArgs *args) {
    int count = args->count ? *args->count : args->most;
    EACH(i, count) {
        prefetch_entry(args->index, args->keys, i, count);
        lookup_item(args, i);
    }
}

static void create(Stream *stream, const CreateArgs *args) {
    (void)stream;
    for (int i = 0; i < args->lookup.most; i++) {
        create_item(args, i);
    }
}

static void count_keys(Stream *stream, const CountKeysArgs *args) {
    (void)stream;
    for (int i = 0; i < args->count; i++) {
        count_keys_item(args, i);
    }
}

static void rehash(Stream *stream, const RehashArgs *args) {
    (void)stream;
    for (int64_t i = 0; i < args->from.size; i++) {
        rehash_item(args, i);
    }
}

static void assign(Stream *stream, const AssignArgs *args) {
    EACH(i, *args->count) {
        touch_item(args, i);
    }
    for (int i = 0; i < *args->count; i++) {
        claim_item(args, i);
    }
}

static void move_rows(Stream *stream, const MoveRowsArgs *args) {
    EACH(move, args->count) {
        for (int piece = 0; piece < args->cache.pitch / 16; piece++) {
            move_piece(args, move, piece);
        }
    }
}

static void init_rows(Stream *stream, const InitRowsArgs *args) {
    EACH(i, args->most) {
        int stride = row_is_new(args, (int)i) ? args->format.shape.stride : 0;
        for (int column = 0; column < stride; column += 8) {
            init_row_float8(args, (int)i, column);
        }
    }
}

static void compose(Stream *stream, const ComposeArgs *args) {
    EACH(i, args->count) {
        compose_item(args, i);
    }
}

static void index_features(Stream *stream, const IndexFeaturesArgs *args) {
    int count = args->rows * (args->singles + args->bags);
    EACH(i, count) {
        index_features_item(args, i);
    }
}

static void count_unseen(Stream *stream, const CountUnseenArgs *args) {
    (void)stream;
    for (int column = 0; column < args->singles + args->bags; column++) {
        count_unseen_slice(args, column, 0, 1);
    }
}

static void finish_norm(Stream *stream, const FinishNormArgs *args) {
    (void)stream;
    finish_norm_item(args, 0);
}

const EmbeddingOps embedding_cpu_ops = {
    .make_keys = make_keys,
    .mark_rare = mark_rare,
    .group = embedding_cpu_group,
    .lookup = lookup,
    .create = create,
    .count_keys = count_keys,
    .rehash = rehash,
    .assign = assign,
    .move_rows = move_rows,
    .init_rows = init_rows,
    .compose = compose,
    .index_features = index_features,
    .count_unseen = count_unseen,
    .gather = embedding_cpu_gather,
    .pool = embedding_cpu_pool,
    .sum_chunks = embedding_cpu_sum_chunks,
    .reduce = embedding_cpu_reduce,
    .update = embedding_cpu_update,
    .finish_norm = finish_norm,
};
