#include "embedding/eviction.h"

#include "embedding/cutoff.h"
#include "embedding/store/removal.h"
#include "runtime/base/memory.h"

// An eviction stalls the pipeline, so a full table loses one part in SLACK more than it must, and
// expired rows are left until they may be as many.
enum { SLACK = 16, LEAST_SWEEP_STEPS = 16 };

// Over all ranks.
typedef struct RowSums {
    RowTotals totals;
    int64_t table_rows[];
} RowSums;

struct Eviction {
    EmbeddingTables *tables;
    const Comm *comm;
    Device *device;
    int64_t sweep_steps; // between two sweeps for expired rows; 0 if none expire
    RowSums *sums;
    Cutoff *cutoffs, *device_cutoffs; // by table: no row below its cutoff is left
    int32_t *device_counts, *counts;  // histograms; the second is pinned
};

// L2 writes every row at every step, and a very short life ends while a step in flight still has
// the row. Then no batch may start a row afresh, so none may linger.
int64_t eviction_sweep_steps(const EmbeddingSpec *spec, const TableSpec *table) {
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
    size_t count = (size_t)spec->table_count;
    size_t bin_bytes = MIN(count, MOST_BINNED) * BIN_COUNT * sizeof(int32_t);
    Eviction *eviction = NEW(Eviction, 1);
    *eviction = (Eviction){
        .tables = tables,
        .comm = comm,
        .device = device,
        .sums = memory_alloc(1, sizeof(RowSums) + count * sizeof(int64_t)),
        .cutoffs = NEW(Cutoff, count),
        .device_cutoffs = device_alloc(device, MEMORY_DEVICE, count * sizeof(Cutoff), "eviction"),
        .device_counts = device_alloc(device, MEMORY_DEVICE, bin_bytes, "eviction"),
        .counts = device_alloc(device, MEMORY_PINNED, bin_bytes, "eviction")};
    for (int t = 0; t < spec->table_count; t++) {
        eviction->cutoffs[t].step = -EMBEDDING_MAX_AGE;
        int64_t steps = eviction_sweep_steps(spec, &spec->tables[t]),
                others = eviction->sweep_steps;
        if (spec->tables[t].evict_after) {
            eviction->sweep_steps = others ? MIN(others, steps) : steps;
        }
    }
    return eviction;
}

static bool is_over_limit(const Eviction *eviction, int table) {
    int64_t most = eviction->tables->spec.tables[table].max_rows;
    return most > 0 && eviction->sums->table_rows[table] > most;
}

// It waits for the latest route. Returns whether some table is over its max_rows.
static bool sum_rows(Eviction *eviction) {
    EmbeddingTables *tables = eviction->tables;
    int count = tables->spec.table_count;
    for (int engine = 0; engine < tables->stores.count; engine++) {
        store_counters(&tables->stores.items[engine]);
    }
    for (int t = 0; t < count; t++) {
        eviction->sums->table_rows[t] = store_table_rows(tables_store_of(tables, t), t);
    }
    eviction->sums->totals = tables_stats(tables).rows;
    comm_all_reduce(eviction->comm, eviction->sums,
                    sizeof(RowSums) / sizeof(int64_t) + (size_t)count, TYPE_I64, REDUCE_SUM);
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
    Store *store;
    bool by_id;
} Binning;

static void bin_uses(void *context, CutoffSearch *const *searches, int count, int64_t *counts) {
    const Binning *binning = context;
    const Eviction *eviction = binning->eviction;
    Store *store = binning->store;
    BinUsesArgs args = {.uses = store_uses(store),
                        .first = store->rare_rows,
                        .end = store_counters(store).rows,
                        .by_id = binning->by_id,
                        .count = count,
                        .table_count = eviction->tables->spec.table_count,
                        .counts = eviction->device_counts};
    for (int i = 0; i < count; i++) {
        int table = searches[i]->table;
        args.tables[i] = (UseBins){
            .table = table, .step = eviction->cutoffs[table].step, .bins = searches[i]->bins};
    }
    size_t bytes = (size_t)count * BIN_COUNT * sizeof(int32_t);
    stream_fill(store->device->setup, eviction->device_counts, 0, bytes);
    store->ops->bin_uses(store->device->setup, &args);
    device_download(store->device, eviction->counts, eviction->device_counts, bytes);
    for (int bin = 0; bin < count * BIN_COUNT; bin++) {
        counts[bin] = eviction->counts[bin];
    }
}

// Raises the cutoffs of an engine's overfull tables over their oldest rows: first the step, then
// the hash within it. Returns whether there are any.
static bool raise_cutoffs(Eviction *eviction, int engine, int64_t step) {
    const EmbeddingSpec *spec = &eviction->tables->spec;
    AUTO_FREE CutoffSearch *searches = NEW(CutoffSearch, spec->table_count);
    int count = 0;
    for (int t = 0; t < spec->table_count; t++) {
        if (spec->tables[t].engine == engine && is_over_limit(eviction, t)) {
            int64_t most = spec->tables[t].max_rows, keep = most - (step > 0 ? most / SLACK : 0);
            int64_t newest = step > 0 ? step : EMBEDDING_EVERY_STEP;
            searches[count++] = cutoff_search(t, eviction->sums->table_rows[t] - keep,
                                              (uint64_t)(newest - eviction->cutoffs[t].step));
        }
    }
    Binning binning = {.eviction = eviction, .store = &eviction->tables->stores.items[engine]};
    cutoffs_find(eviction->comm, searches, count, bin_uses, &binning);
    for (CutoffSearch *search = searches; search < searches + count; search++) {
        eviction->cutoffs[search->table].step += (int32_t)search->bins.low;
        *search = cutoff_search(search->table, search->drop, UINT64_MAX);
    }
    binning.by_id = true;
    cutoffs_find(eviction->comm, searches, count, bin_uses, &binning);
    for (const CutoffSearch *search = searches; search < searches + count; search++) {
        eviction->cutoffs[search->table].hash = search->bins.low;
    }
    return count > 0;
}

static void evict_oldest(Eviction *eviction, int64_t step) {
    bool changed[EMBEDDING_MAX_ENGINES] = {0};
    for (int engine = 0; engine < eviction->tables->stores.count; engine++) {
        changed[engine] = raise_cutoffs(eviction, engine, step);
    }
    evict(eviction, changed);
}

// Expired rows go first, so that they never count toward max_rows.
static void enforce_limits(Eviction *eviction, int64_t step, bool sweeps) {
    bool over = sum_rows(eviction);
    if (eviction->sweep_steps && (over || sweeps)) {
        device_drain(eviction->device);
        evict_expired(eviction, step);
        over = sum_rows(eviction);
    }
    if (over) {
        device_drain(eviction->device);
        evict_oldest(eviction, step);
        sum_rows(eviction);
    }
}

RowTotals eviction_follow_step(Eviction *eviction, int64_t step) {
    if (step > EMBEDDING_MAX_STEPS) {
        fail(EXIT_ERROR, "a run with eviction takes at most %d steps; train.init goes on from it",
             EMBEDDING_MAX_STEPS);
    }
    enforce_limits(eviction, step, eviction->sweep_steps && step % eviction->sweep_steps == 0);
    return eviction->sums->totals;
}

void eviction_settle(Eviction *eviction, int64_t step) {
    enforce_limits(eviction, step, true);
}

bool eviction_reached(const Eviction *eviction, int table, int64_t step) {
    Cutoff cutoff = eviction->cutoffs[table];
    return cutoff.step > step || (cutoff.step == step && cutoff.hash > 0);
}
