#include "embedding/tables.h"

#include "embedding/ops/kernels/rows.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"

enum { PIECE_BYTES = 32 << 20, ENTRIES_AT_A_TIME = 1 << 18 };

static TableRules table_rules(const EmbeddingSpec *spec, const TableSpec *table) {
    bool by_rows = table->initializer == INIT_SQRT_ROWS;
    return (TableRules){.modulus = table->modulus,
                        .padding_id = table->padding_id,
                        .seed = random_seed_for(random_seed_for(spec->seed, "rows"), table->name),
                        .scale =
                            by_rows ? (float)sqrt(1.0 / (double)MAX(table->rows, 1)) : table->scale,
                        .initializer = by_rows ? INIT_UNIFORM : table->initializer,
                        .min_count = (int32_t)table->min_count,
                        .has_padding = table->has_padding,
                        .averages = table->pooling == POOL_MEAN};
}

static const TableRules *upload_rules(Device *device, const EmbeddingTables *tables, int engine) {
    const EmbeddingSpec *spec = &tables->spec;
    AUTO_FREE TableRules *rules = NEW(TableRules, spec->table_count);
    for (int t = 0; t < spec->table_count; t++) {
        if (spec->tables[t].engine == engine) {
            rules[t] = tables->rules[t];
        }
    }
    size_t bytes = (size_t)spec->table_count * sizeof *rules;
    TableRules *uploaded = device_alloc(device, MEMORY_DEVICE, bytes, "the tables' rules");
    device_upload(device, uploaded, rules, bytes);
    return uploaded;
}

EmbeddingTables *tables_create(Device *device, const EmbeddingOps *ops, const EmbeddingSpec *spec) {
    REQUIRE(spec->engine_count <= EMBEDDING_MAX_ENGINES);
    EmbeddingTables *tables = NEW(EmbeddingTables, 1);
    *tables = (EmbeddingTables){.spec = *spec,
                                .engines = NEW(EngineSpec, spec->engine_count),
                                .rules = NEW(TableRules, spec->table_count),
                                .stores = {.items = NEW(Store, spec->engine_count),
                                           .engines = spec->engine_count,
                                           .most_bytes = spec->store_bytes,
                                           .cache_bytes = spec->cache_bytes},
                                .staging.kind = MEMORY_PINNED};
    for (int t = 0; t < spec->table_count; t++) {
        tables->rules[t] = table_rules(spec, &spec->tables[t]);
    }
    for (int engine = 0; engine < spec->engine_count; engine++) {
        EngineSpec own = tables->engines[engine] = engine_spec(spec, engine);
        tables->stores.row_bytes += (size_t)store_row_format(&own.spec, own.row).bytes;
    }
    for (int engine = 0; engine < spec->engine_count; engine++) {
        EngineSpec own = tables->engines[engine];
        stores_add(&tables->stores, device, ops, &own.spec, own.row,
                   upload_rules(device, tables, engine));
    }
    return tables;
}

static int64_t rows_of(const Store *store) {
    return store->seen->rows - store->rare_rows;
}

EmbeddingStats tables_stats(const EmbeddingTables *tables) {
    EmbeddingStats sum = {0};
    for (int engine = 0; engine < tables->stores.count; engine++) {
        const Store *store = &tables->stores.items[engine];
        sum.rows += rows_of(store);
        sum.cache_lookups += store->stats.cache_lookups;
        sum.cache_hits += store->stats.cache_hits;
        sum.bytes_fetched += store->stats.bytes_fetched;
        sum.bytes_written_back += store->stats.bytes_written_back;
        sum.device_full |= store->stats.device_full;
    }
    return sum;
}

int embedding_state_width(const RowSpec *row) {
    OptimizerKind kind = row->optimizer.kind;
    return kind == OPTIMIZER_ROWWISE_ADAGRAD ? row->part_count
                                             : optimizer_state_count(kind) * row->width;
}

int embedding_owner(int table, uint64_t id, int ranks) {
    return (int)key_hash((Key){.id = id, .table = table}, HASH_OWNER, (uint32_t)ranks);
}

static const Key *exported_keys(const Store *store) {
    return (const Key *)store->keys->base + store->rare_rows;
}

int64_t tables_count_rows(EmbeddingTables *tables, int64_t *per_table) {
    device_drain(tables->stores.items->device);
    int count = tables->spec.table_count;
    memset(per_table, 0, (size_t)count * sizeof *per_table);
    for (int engine = 0; engine < tables->stores.count; engine++) {
        int64_t rows = rows_of(&tables->stores.items[engine]);
        const Key *keys = exported_keys(&tables->stores.items[engine]);
#pragma omp parallel for reduction(+ : per_table[:count]) if (rows > 1 << 20)
        for (int64_t row = 0; row < rows; row++) {
            per_table[keys[row].table]++;
        }
    }
    return tables_stats(tables).rows;
}

uint64_t *tables_list_ids(EmbeddingTables *tables, int table, int64_t *count) {
    Store *store = &tables->stores.items[tables->spec.tables[table].engine];
    device_drain(store->device);
    int64_t rows = rows_of(store);
    const Key *keys = exported_keys(store);
    uint64_t *ids = NEW(uint64_t, rows);
    *count = 0;
    for (int64_t row = 0; row < rows; row++) {
        ids[*count] = keys[row].id;
        *count += keys[row].table == table;
    }
    return ids;
}

// Copies between a stored row and row `i` of a chunk.
static void copy_row(const Store *store, int state_width, char *row, const RowChunk *chunk,
                     int64_t i, bool writing) {
    const RowFormat *format = &store->format;
    size_t bytes = (size_t)format->shape.dim * type_size(store->row_type);
    char *weights = (char *)chunk->weights + (size_t)i * bytes;
    if (writing) {
        memset(row, 0, (size_t)format->bytes);
        for (int column = 0; column < format->shape.stride; column += 8) {
            row_reset_state(format, row, column);
        }
    }
    memcpy(writing ? row : weights, writing ? weights : row, bytes);
    int arrays = optimizer_state_count(format->optimizer);
    for (int which = 0; chunk->state && which < arrays; which++) {
        float *outer = chunk->state + i * state_width + which * state_width / arrays;
        float *inner = row_state(format, row, which);
        memcpy(writing ? inner : outer, writing ? outer : inner,
               (size_t)(state_width / arrays) * 4);
    }
}

// Moves a chunk's rows, numbered from `first`, through a bounded buffer.
static void copy_rows(EmbeddingTables *tables, int engine, int64_t first, const RowChunk *chunk,
                      bool writing) {
    Store *store = &tables->stores.items[engine];
    int state_width = embedding_state_width(tables->engines[engine].row);
    int64_t bytes = store->format.bytes, most = MIN(PIECE_BYTES / bytes, chunk->count);
    char *rows = buffer_fit(store->device, &tables->staging, (size_t)(most * bytes),
                            "rows on their way to or from a file");
    for (int64_t done = 0; done < chunk->count; done += most) {
        int64_t count = MIN(most, chunk->count - done);
        if (!writing) {
            store_copy(store, first + done, count, rows, false);
        }
#pragma omp parallel for if (count > 4096)
        for (int64_t i = 0; i < count; i++) {
            copy_row(store, state_width, rows + i * bytes, chunk, done + i, writing);
        }
        if (writing) {
            store_copy(store, first + done, count, rows, true);
        }
        heartbeat_tick();
    }
}

void tables_export(EmbeddingTables *tables, int engine, int64_t first, const RowChunk *chunk) {
    const Store *store = &tables->stores.items[engine];
    device_drain(store->device);
    const Key *keys = exported_keys(store) + first;
    for (int64_t i = 0; i < chunk->count; i++) {
        chunk->tables[i] = keys[i].table;
        chunk->ids[i] = keys[i].id;
    }
    copy_rows(tables, engine, store->rare_rows + first, chunk, false);
}

static int engine_of(const EmbeddingTables *tables, int table) {
    return tables->spec.tables[table].engine;
}

static int64_t enter_keys(Store *store, const RowChunk *chunk, Creation creation) {
    AUTO_FREE Key *keys = NEW(Key, chunk->count);
    for (int64_t i = 0; i < chunk->count; i++) {
        keys[i] = (Key){.id = chunk->ids[i], .table = chunk->tables[i]};
    }
    return store_enter(store, keys, (int)chunk->count, creation);
}

int64_t tables_import(EmbeddingTables *tables, const RowChunk *chunk) {
    int engine = engine_of(tables, chunk->tables[0]);
    Store *store = &tables->stores.items[engine];
    int64_t first = store_counters(store).rows;
    int64_t repeated = enter_keys(store, chunk, CREATE_IMPORTED);
    copy_rows(tables, engine, first, chunk, true);
    return repeated;
}

void tables_export_rare(EmbeddingTables *tables, int table, void *weights, float *state) {
    RowChunk chunk = {.count = 1, .weights = weights};
    chunk.state = state;
    copy_rows(tables, engine_of(tables, table), table, &chunk, false);
}

void tables_import_rare(EmbeddingTables *tables, int table, const void *weights,
                        const float *state) {
    RowChunk chunk = {.count = 1, .weights = (void *)weights, .state = (float *)state};
    copy_rows(tables, engine_of(tables, table), table, &chunk, true);
}

static void export_admitted(Store *store, void (*visit)(void *, const RowChunk *), void *context) {
    Counters counters = store_counters(store);
    if (counters.entries == counters.rows - store->rare_rows) {
        return;
    }
    Index index = store->index;
    AUTO_FREE Entry *entries = NEW(Entry, ENTRIES_AT_A_TIME);
    RowChunk chunk = {.count = 0,
                      .tables = NEW(int32_t, ENTRIES_AT_A_TIME),
                      .ids = NEW(uint64_t, ENTRIES_AT_A_TIME)};
    for (size_t first = 0; first < index.size; first += ENTRIES_AT_A_TIME) {
        size_t count = MIN(ENTRIES_AT_A_TIME, index.size - first);
        device_download(store->device, entries, index.entries + first, count * sizeof(Entry));
        chunk.count = 0;
        for (size_t i = 0; i < count; i++) {
            if (entries[i].table_plus_1 && entries[i].row < 0) {
                chunk.tables[chunk.count] = entries[i].table_plus_1 - 1;
                chunk.ids[chunk.count++] = entries[i].id;
            }
        }
        if (chunk.count) {
            visit(context, &chunk);
        }
    }
    memory_free(chunk.tables);
    memory_free(chunk.ids);
}

void tables_export_admitted(EmbeddingTables *tables, void (*visit)(void *, const RowChunk *),
                            void *context) {
    for (int engine = 0; engine < tables->stores.count; engine++) {
        export_admitted(&tables->stores.items[engine], visit, context);
    }
}

void tables_import_admitted(EmbeddingTables *tables, const RowChunk *chunk) {
    enter_keys(&tables->stores.items[engine_of(tables, chunk->tables[0])], chunk, CREATE_ENTRIES);
}
