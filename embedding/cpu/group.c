// Groups a list of keys by counting, into the order that the GPU reaches by sorting.
#include "embedding/cpu/cpu.h"
#include "embedding/kernels/keys.h"
#include "runtime/bincount.h"

enum { AHEAD = 16 };

// Numbers the keys in order of first position, into `inverse`, and returns how many there are.
static int number_keys(const GroupArgs *args, int32_t *first_position) {
    const Key *keys = args->keys;
    int32_t *table = args->work, *inverse = args->plan.inverse, distinct = 0;
    uint32_t size = (uint32_t)group_table_size(args->count);
    memset(table, 0xff, size * sizeof *table);
    args->plan.counts->leading = 0;
    for (int p = 0; p < args->count; p++) {
        if (p + AHEAD < args->count) {
            __builtin_prefetch(&table[key_hash(keys[p + AHEAD], HASH_PLAN, size)]);
        }
        uint32_t at = key_hash(keys[p], HASH_PLAN, size);
        while (table[at] >= 0 && !key_equal(keys[table[at]], keys[p])) {
            at = at + 1 < size ? at + 1 : 0;
        }
        if (table[at] < 0) {
            table[at] = first_position[distinct] = p;
            inverse[p] = distinct++;
            args->plan.counts->leading += p < args->leading;
        } else {
            inverse[p] = inverse[table[at]];
        }
    }
    return distinct;
}

// Fills `distinct` in order of owner, and renumbers `inverse` to match.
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
        args->plan.distinct[renumbered[u]] = args->keys[first_position[u]];
    }
    for (int p = 0; p < args->count; p++) {
        args->plan.inverse[p] = renumbered[args->plan.inverse[p]];
    }
}

void embedding_cpu_group(Stream *stream, const GroupArgs *args) {
    const Plan *plan = &args->plan;
    int32_t *first_position = args->work + group_table_size(args->count);
    int32_t *ends = first_position + args->count;
    int distinct = number_keys(args, first_position);
    if (args->owners) {
        order_by_owner(stream, args, first_position, distinct, ends);
    }
    for (int u = 0; u < distinct && !args->owners; u++) {
        plan->distinct[u] = args->keys[first_position[u]];
    }
    memset(ends, 0, (size_t)distinct * sizeof *ends);
    for (int p = 0; p < args->count; p++) {
        ends[plan->inverse[p]]++;
    }
    for (int u = 0, sum = 0; u < distinct; u++) {
        int length = ends[u];
        ends[u] = sum;
        sum += length;
    }
    for (int p = 0; p < args->count; p++) {
        plan->sources[ends[plan->inverse[p]]++] = args->sources ? args->sources[p] : p;
    }
    *plan->counts = (PlanCounts){args->count, distinct, 0, plan->counts->leading};
    for (int u = 0; u < distinct; u++) {
        int first = u ? ends[u - 1] : 0;
        finish_run(plan, u, plan->distinct[u], (Run){.first = first, .length = ends[u] - first});
    }
}
