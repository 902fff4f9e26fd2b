#include "embedding/admission.h"

#include "embedding/cutoff.h"
#include "embedding/ops/kernels/index.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"

enum { AT_A_TIME = 1 << 18, LEAST_ROWS_FOR_COUNTS = 25000 };

// Visits the keys that have no row: the evicted ones, or else the others with their counts.
static void scan_index(Store *store, bool evicted, void (*visit)(void *, const RowChunk *),
                       void *context) {
    Counters counters = store_counters(store);
    if (counters.entries - counters.removed == counters.rows - store->rare_rows) {
        return;
    }
    AUTO_FREE Entry *entries = NEW(Entry, AT_A_TIME);
    AUTO_FREE int32_t *tables = NEW(int32_t, AT_A_TIME);
    AUTO_FREE uint64_t *ids = NEW(uint64_t, AT_A_TIME);
    AUTO_FREE uint32_t *counts = NEW(uint32_t, AT_A_TIME);
    for (size_t first = 0; first < store->index.size; first += AT_A_TIME) {
        size_t count = MIN(AT_A_TIME, store->index.size - first);
        device_download(store->device, entries, store->index.entries + first,
                        count * sizeof(Entry));
        RowChunk chunk = {.tables = tables, .ids = ids, .counts = counts};
        for (const Entry *entry = entries; entry < entries + count; entry++) {
            if (entry->table_plus_1 > 0 && entry->row < 0 &&
                (entry->row == ENTRY_EVICTED) == evicted) {
                tables[chunk.count] = entry->table_plus_1 - 1;
                ids[chunk.count] = entry->id;
                counts[chunk.count++] = (uint32_t)(-1 - entry->row);
            }
        }
        if (chunk.count) {
            visit(context, &chunk);
        }
        heartbeat_tick();
    }
}

static void add_count(EmbeddingTables *tables, int table, IdCount counted) {
    IdCounts *list = &tables->counted[table];
    Scope *outer = scope_enter(scope_of(tables));
    *APPEND(list->items, list->count) = counted;
    scope_enter(outer);
}

static void shrink(IdCounts *list, int64_t count) {
    list->count = count;
    if (list->items) {
        list->items = memory_resize(list->items, (size_t)MAX(count, 1), sizeof(IdCount));
    }
}

// An index of the inherited counts, whose "rows" are their places in their tables' lists.
static Index index_inherited(const EmbeddingTables *tables) {
    int64_t all = 0;
    for (int t = 0; t < tables->spec.table_count; t++) {
        all += tables->counted[t].count;
    }
    Index index = {.size = (uint32_t)store_index_size(all)};
    index.entries = NEW(Entry, index.size);
    for (int t = 0; t < tables->spec.table_count; t++) {
        const IdCounts *list = &tables->counted[t];
        for (int32_t i = 0; i < list->count; i++) {
            index_claim(index, (Key){.id = list->items[i].id, .table = t}, i);
        }
        heartbeat_tick();
    }
    return index;
}

typedef struct Merge {
    EmbeddingTables *tables;
    Index inherited;
    int64_t *rows; // by table: those that it has, and will get
    Key *admitted; // by the sum alone
    int64_t admitted_count;
} Merge;

// An id that is admitted keeps a count of 0 in the list.
static void merge_counts(void *context, const RowChunk *keys) {
    Merge *merge = context;
    for (int64_t i = 0; i < keys->count; i++) {
        Key key = {.id = keys->ids[i], .table = keys->tables[i]};
        const TableSpec *table = &merge->tables->spec.tables[key.table];
        int32_t at = index_find(merge->inherited, key);
        IdCount *earlier = at >= 0 ? &merge->tables->counted[key.table].items[at] : NULL;
        int64_t sum = (int64_t)keys->counts[i] + (earlier ? earlier->count : 0);
        IdCount counted = {.id = key.id,
                           .count = sum < table->min_count ? (int32_t)sum : 0,
                           .step = EMBEDDING_EVERY_STEP};
        if (earlier) {
            *earlier = counted;
        } else if (counted.count > 0 && table->counts_per_row > 0) {
            add_count(merge->tables, key.table, counted);
        }
        merge->rows[key.table] += sum >= table->min_count;
        if (sum >= table->min_count && keys->counts[i] < table->min_count) {
            *APPEND(merge->admitted, merge->admitted_count) = key;
        }
    }
}

// The newest are kept first, and of those the nearest to min_count. It is 0 for one that has left.
static uint64_t priority(IdCount counted) {
    return counted.count == 0
               ? 0
               : (uint64_t)(counted.step + EMBEDDING_MAX_AGE) << 33 |
                     (uint64_t)MIN(counted.count, 511) << 24 | hash_mix(counted.id) >> 40;
}

static void bin_priorities(void *context, CutoffSearch *const *searches, UNUSED int one,
                           int64_t *counts) {
    const IdCounts *list = context;
    memset(counts, 0, BIN_COUNT * sizeof *counts);
    for (int64_t i = 0; i < list->count; i++) {
        int bin = bin_of(searches[0]->bins, priority(list->items[i]));
        counts[MAX(bin, 0)] += bin >= 0;
    }
    heartbeat_tick();
}

double admission_most_counts(const TableSpec *table, double rows) {
    return (double)table->counts_per_row *
           (table->max_rows ? (double)table->max_rows : fmax(rows, LEAST_ROWS_FOR_COUNTS));
}

static void bound_counts(IdCounts *list, double most, const Comm *comm) {
    double drop = fmax((double)comm_sum(comm, list->count) - most, 0);
    CutoffSearch search = cutoff_search(0, (int64_t)drop, UINT64_MAX);
    cutoffs_find(comm, &search, 1, bin_priorities, list);
    uint64_t least = MAX(search.bins.low + (search.drop > 0), 1);
    int64_t kept = 0;
    for (int64_t i = 0; i < list->count; i++) {
        list->items[kept] = list->items[i];
        kept += priority(list->items[i]) >= least;
    }
    shrink(list, kept);
}

void admission_decide(EmbeddingTables *tables, const Comm *comm) {
    AUTO_SCOPE;
    Merge merge = {.tables = tables,
                   .inherited = index_inherited(tables),
                   .rows = NEW(int64_t, tables->spec.table_count)};
    tables_count_rows(tables, merge.rows);
    for (Store *store = tables->stores.items; store < tables->stores.items + tables->stores.count;
         store++) {
        if (!store_takes_part(store, EMBEDDING_COUNT)) {
            continue;
        }
        merge.admitted_count = 0;
        scan_index(store, false, merge_counts, &merge);
        store_drop_rare(store);
        if (merge.admitted_count > 0) {
            store_enter(store, merge.admitted, (int)merge.admitted_count, CREATE_ENTRIES);
        }
    }
    comm_all_reduce(comm, merge.rows, (size_t)tables->spec.table_count, TYPE_I64, REDUCE_SUM);
    for (int t = 0; t < tables->spec.table_count; t++) {
        bound_counts(&tables->counted[t],
                     admission_most_counts(&tables->spec.tables[t], (double)merge.rows[t]), comm);
    }
}

static void export_counted(const IdCounts *list, int32_t table, int64_t step,
                           void (*visit)(void *, const RowChunk *), void *context) {
    int64_t most = MIN(AT_A_TIME, list->count);
    AUTO_FREE int32_t *tables = NEW(int32_t, most);
    AUTO_FREE uint64_t *ids = NEW(uint64_t, most);
    AUTO_FREE uint32_t *counts = NEW(uint32_t, most), *ages = NEW(uint32_t, most);
    RowChunk chunk = {.tables = tables, .ids = ids, .ages = ages, .counts = counts};
    for (int64_t first = 0; first < list->count; first += most) {
        chunk.count = MIN(most, list->count - first);
        for (int64_t i = 0; i < chunk.count; i++) {
            IdCount counted = list->items[first + i];
            tables[i] = table;
            ids[i] = counted.id;
            counts[i] = (uint32_t)counted.count;
            ages[i] = age_at(step, counted.step);
        }
        visit(context, &chunk);
    }
}

void admission_export(EmbeddingTables *tables, int engine, IdStanding standing, int64_t step,
                      void (*visit)(void *, const RowChunk *), void *context) {
    Store *store = &tables->stores.items[engine];
    if (standing == IDS_ADMITTED || (standing == IDS_EVICTED && store_evicts(store))) {
        scan_index(store, standing == IDS_EVICTED, visit, context);
    }
    for (int t = 0; standing == IDS_COUNTED && t < tables->spec.table_count; t++) {
        if (tables->spec.tables[t].engine == engine) {
            export_counted(&tables->counted[t], t, step, visit, context);
        }
    }
}

void admission_restore(EmbeddingTables *tables, IdStanding standing, const RowChunk *chunk) {
    if (standing != IDS_COUNTED) {
        AUTO_FREE Key *keys = chunk_keys(chunk);
        store_enter(tables_store_of(tables, chunk->tables[0]), keys, (int)chunk->count,
                    standing == IDS_EVICTED ? CREATE_EVICTED : CREATE_ENTRIES);
        return;
    }
    for (int64_t i = 0; i < chunk->count; i++) {
        int32_t step =
            chunk->ages[i] ? step_of_age(chunk->step, chunk->ages[i]) : EMBEDDING_EVERY_STEP;
        add_count(tables, chunk->tables[i],
                  (IdCount){.id = chunk->ids[i], .count = (int32_t)chunk->counts[i], .step = step});
    }
}

// No inherited count is of age 0, which marks those of this run.
void admission_inherit(EmbeddingTables *tables, const RowChunk *chunk) {
    for (int64_t i = 0; i < chunk->count; i++) {
        const TableSpec *table = &tables->spec.tables[chunk->tables[i]];
        uint32_t age = chunk->ages ? chunk->ages[i] : 0;
        int64_t count = chunk->counts ? chunk->counts[i] : table->min_count;
        if (table->counts_per_row > 0 && (!table->evict_after || age < table->evict_after)) {
            add_count(tables, chunk->tables[i],
                      (IdCount){.id = chunk->ids[i],
                                .count = (int32_t)count,
                                .step = step_of_age(0, MAX(age, 1))});
        }
    }
}
