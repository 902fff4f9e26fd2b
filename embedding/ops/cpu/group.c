// Groups a list of keys by counting, into the order that the GPU reaches by sorting.
#include "embedding/ops/cpu/cpu.h"
#include "embedding/ops/kernels/keys.h"
#include "runtime/device/bincount.h"

enum { AHEAD = 16, WORTH_THREADS = 8192, CLEARED_AT_A_TIME = 4096 };

// Sets inverse[p] to the first position of the key at p.
static void find_firsts(const GroupArgs *args) {
    Firsts firsts = firsts_of(args);
    int32_t *inverse = args->groups.inverse;
    int count = args->count;
#pragma omp parallel if (count > WORTH_THREADS)
    {
#pragma omp for
        for (size_t at = 0; at < firsts.size; at += CLEARED_AT_A_TIME) {
            memset(firsts.entries + at, 0xff,
                   MIN(CLEARED_AT_A_TIME, firsts.size - at) * sizeof(int32_t));
        }
#pragma omp for
        for (int p = 0; p < count; p++) {
            __builtin_prefetch(&firsts.entries[key_hash(firsts.keys[MIN(p + AHEAD, count - 1)],
                                                        HASH_GROUP, firsts.size)]);
            inverse[p] = (int32_t)firsts_enter(&firsts, (uint32_t)p);
        }
#pragma omp for
        for (int p = 0; p < count; p++) {
            inverse[p] = (int32_t)firsts_position(&firsts, (uint32_t)inverse[p]);
        }
    }
}

// Numbers the keys in order of first position, into `inverse`, and returns how many there are.
static int number_keys(const GroupArgs *args, int32_t *first_position) {
    int32_t *inverse = args->groups.inverse, distinct = 0, leading = 0;
    find_firsts(args);
    for (int p = 0; p < args->count; p++) { // without a branch, which would be hard to predict
        int32_t first = inverse[p];
        first_position[distinct] = p;
        inverse[p] = distinct;
        inverse[p] = inverse[first];
        distinct += first == p;
        leading = p < args->leading ? distinct : leading;
    }
    *args->groups.counts =
        (GroupCounts){.positions = args->count, .distinct = distinct, .leading = leading};
    return distinct;
}

// Lists the repeats' sources key after key, and sets ends[u] to where those of key u end.
static void list_repeats(const GroupArgs *args, const int32_t *first_position, int distinct,
                         int32_t *ends) {
    const int32_t *inverse = args->groups.inverse;
    memset(ends, 0, (size_t)distinct * sizeof *ends);
    for (int p = 0; p < args->count; p++) {
        ends[inverse[p]]++;
    }
    for (int u = 0, sum = 0; u < distinct; u++) {
        int repeats = ends[u] - 1;
        ends[u] = sum;
        sum += repeats;
    }
    for (int p = 0; p < args->count; p++) { // without a branch: a first position writes to a dummy
        int32_t dummy, u = inverse[p], repeats = first_position[u] != p;
        *(repeats ? &args->groups.sources[ends[u]] : &dummy) = args->sources ? args->sources[p] : p;
        ends[u] += repeats;
    }
}

// Numbers the keys anew in order of owner, in `inverse` too.
static void order_by_owner(Stream *stream, const GroupArgs *args, const int32_t *first_position,
                           int distinct, int32_t *renumbered) {
    for (int u = 0; u < distinct; u++) {
        renumbered[u] =
            (int32_t)key_hash(args->keys[first_position[u]], HASH_OWNER, (uint32_t)args->ranks);
    }
    bincount_cpu(stream, &(BincountArgs){.values = renumbered,
                                         .narrow = true,
                                         .count = distinct,
                                         .bins = args->ranks,
                                         .counts = args->peer_counts});
    int32_t *next = stream->scratch;
    for (int owner = 0, sum = 0; owner < args->ranks; sum += (int)args->peer_counts[owner++]) {
        next[owner] = sum;
    }
    for (int u = 0; u < distinct; u++) {
        int owner = renumbered[u];
        renumbered[u] = next[owner]++;
        args->owners[renumbered[u]] = owner;
    }
    for (int p = 0; p < args->count; p++) {
        args->groups.inverse[p] = renumbered[args->groups.inverse[p]];
    }
}

void embedding_cpu_group(Stream *stream, const GroupArgs *args) {
    int32_t *first_position = args->work + group_table_size(args->count);
    int32_t *ends = first_position + args->count, *renumbered = ends + args->count;
    int distinct = number_keys(args, first_position);
    tell_host(args);
    if (!args->without_runs) {
        list_repeats(args, first_position, distinct, ends);
    }
    if (args->owners) {
        order_by_owner(stream, args, first_position, distinct, renumbered);
    }
#pragma omp parallel for if (distinct > WORTH_THREADS)
    for (int u = 0; u < distinct; u++) {
        int number = args->owners ? renumbered[u] : u, first = u ? ends[u - 1] : 0;
        begin_run(args, number, first_position[u]);
        if (!args->without_runs && ends[u] > first) {
            add_repeats(&args->groups, number, first, ends[u] - first);
        }
    }
}
