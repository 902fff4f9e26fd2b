#include "embedding/store/cache_shares.h"

#include "runtime/base/fail.h"
#include "runtime/base/log.h"

// The bytes that the caches lack to have `slots` each.
static int64_t bytes_lacking(const Stores *all, const int64_t *slots) {
    int64_t bytes = 0;
    for (int i = 0; i < all->count; i++) {
        bytes += MAX(slots[i] - all->items[i].share.capacity, 0) * all->items[i].format.bytes;
    }
    return bytes;
}

// Gives each cache the same fraction of what it lacks, within `spare` bytes, and returns the rest.
static int64_t raise_capacities(const Stores *all, const int64_t *slots, int64_t spare) {
    double fraction = fmin((double)spare / (double)MAX(bytes_lacking(all, slots), 1), 1);
    for (int i = 0; fraction > 0 && i < all->count; i++) {
        CacheShare *share = &all->items[i].share;
        int64_t more = (int64_t)(fraction * (double)MAX(slots[i] - share->capacity, 0));
        share->capacity += more;
        spare -= more * all->items[i].format.bytes;
    }
    return spare;
}

static double mebibytes_up(int64_t bytes) {
    return ceil((double)bytes / (1 << 20) * 1000) / 1000;
}

// A new run whose cache is too small for batches like the first is to be refused. Later, and in
// scoring, the cache is enlarged instead, since no work should be lost to that.
static void note_overflow(Stores *all, int64_t bytes, bool new_run) {
    for (int i = 0; i < all->count; i++) {
        bytes += (int64_t)all->items[i].rare_rows * all->items[i].format.bytes;
    }
    if (new_run) {
        all->least_cache_bytes = bytes;
    } else if (!all->warned) {
        log_warning("the batches in flight need a cache of %g MiB, so it grows past "
                    "embedding.cache_mb",
                    mebibytes_up(bytes));
        all->warned = true;
    }
}

void caches_refuse_if_small(const Stores *all, const Comm *comm) {
    int64_t bytes = comm_max(comm, all->least_cache_bytes);
    if (bytes > 0) {
        fail(EXIT_INPUT,
             "embedding.cache_mb is too small for the rows of the %d batches in flight: it must "
             "be at least %g",
             PIPELINE_SLOTS, mebibytes_up(bytes));
    }
}

// A cache never shrinks. So each gets what its batches in flight need, then as much again for
// larger ones to come, and only then slots for all its rows.
void caches_share(Stores *all, const KeyList *lists, bool training) {
    int64_t needed[EMBEDDING_MAX_ENGINES] = {0}, ample[EMBEDDING_MAX_ENGINES] = {0},
            rows[EMBEDDING_MAX_ENGINES] = {0};
    int64_t spare = (int64_t)all->cache_bytes;
    bool new_run = training;
    for (int i = 0; i < all->count; i++) {
        Store *store = &all->items[i];
        rows[i] = store_counters(store).rows - store->rare_rows;
        new_run &= store->share.batches == 0 && rows[i] == 0;
        spare -= store->share.capacity * store->format.bytes;
    }
    for (int i = 0; i < all->count; i++) {
        CacheShare *share = &all->items[i].share;
        share->in_flight[share->batches % PIPELINE_SLOTS] = lists[i].most;
        for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
            needed[i] += new_run ? lists[i].most : share->in_flight[slot];
        }
        ample[i] = 2L * PIPELINE_SLOTS * lists[i].most;
        rows[i] += training ? lists[i].most : 0;
    }
    int64_t lacking = bytes_lacking(all, needed);
    raise_capacities(all, needed, lacking);
    spare -= lacking;
    if (lacking > 0 && spare < 0) {
        note_overflow(all, (int64_t)all->cache_bytes - spare, new_run);
    }
    raise_capacities(all, rows, raise_capacities(all, ample, spare));
}
