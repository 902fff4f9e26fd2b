#include "embedding/eviction.h"

#include "embedding/cutoff.h"
#include "embedding/store/removal.h"
#include "runtime/base/memory.h"

// An eviction stalls the pipeline, so a full table loses one part in SLACK more than it must, and
// expired rows are left until they may be as many.
enum { SLACK = 16, LEAST_SWEEP_STEPS = 16 };

// All ranks' sums.
typedef struct Census {
    RowTotals totals;
    int64_t table_rows[];
} Census;

struct Eviction {
    EmbeddingTables *tables;
    const Comm *comm;
    Device *device;
    int64_t sweep_steps; // between two sweeps for expired rows; 0 if none expire
    Census *census;
    Cutoff *cutoffs, *device_cutoffs; // by table: no row below its cutoff is left
    int32_t *device_counts, *counts;  // [BIN_COUNT]; the second is pinned
};

// L2 writes every row at every step, and a very short life ends while a step in flight still has
// the row. Then no batch may start a row afresh, so none may linger.
static int64_t sweep_steps(const EmbeddingSpec *spec, const TableSpec *table) {
    return spec->l2 > 0 || table->evict_after < PIPELINE_SLOTS
               ? 1
               : MAX(table->evict_after / SLACK, LEAST_SWEEP_STEPS);
}

Eviction *eviction_create(EmbeddingTables *tables, const Comm *comm) {
    const EmbeddingSpec *spec = &tables->spec;
    if (!spec_evicts(spec)) {
        return NULL;
    }
    Device *device = tables->stores.items->device;
    size_t count = (size_t)spec->table_count, bin_bytes = BIN_COUNT * sizeof(int32_t);
    Eviction *eviction = NEW(Eviction, 1);
    *eviction = (Eviction){
        .tables = tables,
        .comm = comm,
        .device = device,
        .census = memory_alloc(1, sizeof(Census) + count * sizeof(int64_t)),
        .cutoffs = NEW(Cutoff, count),
        .device_cutoffs = device_alloc(device, MEMORY_DEVICE, count * sizeof(Cutoff), "eviction"),
        .device_counts = device_alloc(device, MEMORY_DEVICE, bin_bytes, "eviction"),
        .counts = device_alloc(device, MEMORY_PINNED, bin_bytes, "eviction")};
    for (int t = 0; t < spec->table_count; t++) {
        eviction->cutoffs[t].step = -EMBEDDING_MAX_AGE;
        int64_t steps = sweep_steps(spec, &spec->tables[t]), others = eviction->sweep_steps;
        if (spec->tables[t].evict_after) {
            eviction->sweep_steps = others ? MIN(others, steps) : steps;
        }
    }
    return eviction;
}

static bool is_over_limit(const Eviction *eviction, int table) {
    int64_t most = eviction->tables->spec.tables[table].max_rows;
    return most > 0 && eviction->census->table_rows[table] > most;
}

// It waits for the latest route. Returns whether some table is over its max_rows.
static bool take_census(Eviction *eviction) {
    EmbeddingTables *tables = eviction->tables;
    int count = tables->spec.table_count;
    for (int t = 0; t < count; t++) {
        eviction->census->table_rows[t] = store_table_rows(tables_store_of(tables, t), t);
    }
    eviction->census->totals = tables_stats(tables).rows;
    comm_all_reduce(eviction->comm, eviction->census,
                    sizeof(Census) / sizeof(int64_t) + (size_t)count, TYPE_I64, REDUCE_SUM);
    bool over = false;
    for (int t = 0; t < count; t++) {
        over |= is_over_limit(eviction, t);
    }
    return over;
}

// Applies the cutoffs in the engines that `changed` marks.
static void evict(Eviction *eviction, const bool *changed) {
    EmbeddingTables *tables = eviction->tables;
    device_upload(eviction->device, eviction->device_cutoffs, eviction->cutoffs,
                  (size_t)tables->spec.table_count * sizeof(Cutoff));
    for (int engine = 0; engine < tables->stores.count; engine++) {
        if (changed[engine]) {
            store_evict(&tables->stores.items[engine], eviction->device_cutoffs);
        }
    }
}

static void evict_expired(Eviction *eviction, int64_t step) {
    const EmbeddingSpec *spec = &eviction->tables->spec;
    bool changed[EMBEDDING_MAX_ENGINES] = {0};
    for (int t = 0; t < spec->table_count; t++) {
        int64_t oldest = step - spec->tables[t].evict_after + 1;
        if (spec->tables[t].evict_after && oldest > eviction->cutoffs[t].step) {
            eviction->cutoffs[t] = (Cutoff){.step = (int32_t)oldest};
            changed[spec->tables[t].engine] = true;
        }
    }
    evict(eviction, changed);
}

typedef struct Binning {
    Eviction *eviction;
    BinUsesArgs args;
} Binning;

static void bin_uses(void *context, Bins bins, int64_t *counts) {
    Binning *binning = context;
    const Eviction *eviction = binning->eviction;
    Stream *stream = eviction->device->setup;
    binning->args.bins = bins;
    stream_fill(stream, eviction->device_counts, 0, BIN_COUNT * sizeof(int32_t));
    eviction->tables->stores.items->ops->bin_uses(stream, &binning->args);
    device_download(eviction->device, eviction->counts, eviction->device_counts,
                    BIN_COUNT * sizeof(int32_t));
    for (int bin = 0; bin < BIN_COUNT; bin++) {
        counts[bin] = eviction->counts[bin];
    }
}

// Raises the table's cutoff over its `drop` oldest rows: first the step, then the hash within it.
static void raise_cutoff(Eviction *eviction, int table, int64_t drop, int64_t step) {
    Store *store = tables_store_of(eviction->tables, table);
    Cutoff *cutoff = &eviction->cutoffs[table];
    Binning binning = {.eviction = eviction,
                       .args = {.uses = store_uses(store),
                                .first = store->rare_rows,
                                .end = store_counters(store).rows,
                                .table = table,
                                .step = cutoff->step,
                                .counts = eviction->device_counts}};
    uint64_t steps = (uint64_t)(MAX(step, 1) - cutoff->step);
    cutoff->step += (int32_t)cutoff_find(eviction->comm, steps, &drop, bin_uses, &binning);
    binning.args.step = cutoff->step;
    binning.args.by_id = true;
    cutoff->hash = cutoff_find(eviction->comm, UINT64_MAX, &drop, bin_uses, &binning);
}

static void evict_oldest(Eviction *eviction, int64_t step) {
    const EmbeddingSpec *spec = &eviction->tables->spec;
    bool changed[EMBEDDING_MAX_ENGINES] = {0};
    for (int t = 0; t < spec->table_count; t++) {
        if (is_over_limit(eviction, t)) {
            int64_t most = spec->tables[t].max_rows, keep = most - (step > 0 ? most / SLACK : 0);
            raise_cutoff(eviction, t, eviction->census->table_rows[t] - keep, step);
            changed[spec->tables[t].engine] = true;
        }
    }
    evict(eviction, changed);
}

// Expired rows go first, so that they never count toward max_rows.
static void enforce_limits(Eviction *eviction, int64_t step, bool sweeps) {
    bool over = take_census(eviction);
    if (eviction->sweep_steps && (over || sweeps)) {
        device_drain(eviction->device);
        evict_expired(eviction, step);
        over = take_census(eviction);
    }
    if (over) {
        device_drain(eviction->device);
        evict_oldest(eviction, step);
        take_census(eviction);
    }
}

RowTotals eviction_follow_step(Eviction *eviction, int64_t step) {
    if (step > EMBEDDING_MAX_STEPS) {
        fail(EXIT_ERROR, "a run with eviction takes at most %d steps; train.init goes on from it",
             EMBEDDING_MAX_STEPS);
    }
    enforce_limits(eviction, step, eviction->sweep_steps && step % eviction->sweep_steps == 0);
    return eviction->census->totals;
}

void eviction_settle(Eviction *eviction, int64_t step) {
    enforce_limits(eviction, step, true);
}

bool eviction_reached(const Eviction *eviction, int table, int64_t step) {
    Cutoff cutoff = eviction->cutoffs[table];
    return cutoff.step > step || (cutoff.step == step && cutoff.hash > 0);
}
