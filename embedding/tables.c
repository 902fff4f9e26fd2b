#include "embedding/tables.h"

#include "embedding/ops/kernels/rows.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"

enum { PIECE_BYTES = 32 << 20 };

static TableRules table_rules(const EmbeddingSpec *spec, const TableSpec *table) {
    bool by_rows = table->initializer == INIT_SQRT_ROWS;
    return (TableRules){.modulus = table->modulus,
                        .padding_id = table->padding_id,
                        .seed = random_seed_for(random_seed_for(spec->seed, "rows"), table->name),
                        .scale =
                            by_rows ? (float)sqrt(1.0 / (double)MAX(table->rows, 1)) : table->scale,
                        .initializer = by_rows ? INIT_UNIFORM : table->initializer,
                        .min_count = (int32_t)table->min_count,
                        .evict_after = (int32_t)table->evict_after,
                        .evicts = table_evicts(table),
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
                                .counted = NEW(IdCounts, spec->table_count),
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
        EmbeddingStats stats = store_stats(&tables->stores.items[engine]);
        sum.rows.held += stats.rows.held;
        sum.rows.made += stats.rows.made;
        sum.rows.evicted += stats.rows.evicted;
        sum.cache_lookups += stats.cache_lookups;
        sum.cache_hits += stats.cache_hits;
        sum.bytes_fetched += stats.bytes_fetched;
        sum.bytes_written_back += stats.bytes_written_back;
        sum.device_full |= stats.device_full;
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
    return tables_stats(tables).rows.held;
}

uint64_t *tables_list_ids(EmbeddingTables *tables, int table, int64_t *count) {
    Store *store = tables_store_of(tables, table);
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
    if (chunk->scales) {
        row_state(format, row, 0)[0] = chunk->scales[i];
        row_state(format, row, 0)[1] = chunk->offsets[i];
    }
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

static void export_ages(const Store *store, int64_t first, const RowChunk *chunk) {
    AUTO_FREE int32_t *steps = NEW(int32_t, chunk->count);
    device_download(store->device, steps, store_uses(store).steps + first,
                    (size_t)chunk->count * sizeof *steps);
    for (int64_t i = 0; i < chunk->count; i++) {
        chunk->ages[i] = age_at(chunk->step, steps[i]);
    }
}

static void import_uses(Store *store, int64_t first, const RowChunk *chunk, const Key *keys) {
    size_t count = (size_t)chunk->count;
    AUTO_FREE int32_t *steps = NEW(int32_t, count);
    for (size_t i = 0; i < count; i++) {
        steps[i] = step_of_age(chunk->step, chunk->ages ? chunk->ages[i] : 0);
        counters_table_rows(store->seen)[chunk->tables[i]]++;
    }
    RowUses uses = store_uses(store);
    device_upload(store->device, uses.keys + first, keys, count * sizeof *keys);
    device_upload(store->device, uses.steps + first, steps, count * sizeof *steps);
    device_upload(store->device, store->counters, store->seen, store->counter_bytes);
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
    if (chunk->ages) {
        export_ages(store, store->rare_rows + first, chunk);
    }
}

static int engine_of(const EmbeddingTables *tables, int table) {
    return tables->spec.tables[table].engine;
}

Key *chunk_keys(const RowChunk *chunk) {
    Key *keys = NEW(Key, chunk->count);
    for (int64_t i = 0; i < chunk->count; i++) {
        keys[i] = (Key){.id = chunk->ids[i], .table = chunk->tables[i]};
    }
    return keys;
}

int64_t tables_import(EmbeddingTables *tables, const RowChunk *chunk) {
    int engine = engine_of(tables, chunk->tables[0]);
    Store *store = &tables->stores.items[engine];
    int64_t first = store_counters(store).rows;
    AUTO_FREE Key *keys = chunk_keys(chunk);
    int64_t repeated = store_enter(store, keys, (int)chunk->count, CREATE_IMPORTED);
    copy_rows(tables, engine, first, chunk, true);
    if (store_evicts(store)) {
        import_uses(store, first, chunk, keys);
    }
    return repeated;
}

void tables_replace(EmbeddingTables *tables, const int32_t *numbers, const RowChunk *chunk) {
    Store *store = tables_store_of(tables, chunk->tables[0]);
    size_t count = (size_t)chunk->count, bytes = (size_t)store->format.bytes;
    RowWrites writes = {.count = (int)count,
                        .rows = buffer_fit(store->device, &tables->staging,
                                           count * (bytes + TABLES_REPLACE_BYTES), "rows")};
    writes.moves = (Move *)(writes.rows + count * bytes);
    writes.numbers = memcpy(writes.moves + count, numbers, count * sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        copy_row(store, 0, writes.rows + i * bytes, chunk, (int64_t)i, true);
    }
    store_replace(store, &writes);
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
