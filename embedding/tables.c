#include "embedding/tables.h"

#include "embedding/ops/kernels/rows.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"

enum { PIECE_BYTES = 32 << 20, ENTRIES_AT_A_TIME = 1 << 18 };

static void *upload(Device *device, const void *content, size_t bytes) {
    void *memory = device_alloc(device, MEMORY_DEVICE, bytes, "the tables' rules");
    device_upload(device, memory, content, bytes);
    return memory;
}

EmbeddingTables *tables_create(Device *device, const EmbeddingOps *ops, const EmbeddingSpec *spec) {
    TableRules *rules = NEW(TableRules, spec->table_count);
    for (int t = 0; t < spec->table_count; t++) {
        const TableSpec *table = &spec->tables[t];
        bool by_rows = table->initializer == INIT_SQRT_ROWS;
        rules[t] = (TableRules){
            .modulus = table->modulus,
            .padding_id = table->padding_id,
            .seed = random_seed_for(random_seed_for(spec->seed, "rows"), table->name),
            .scale = by_rows ? (float)sqrt(1.0 / (double)MAX(table->rows, 1)) : table->scale,
            .initializer = by_rows ? INIT_UNIFORM : table->initializer,
            .has_padding = table->has_padding};
    }
    EmbeddingTables *tables = NEW(EmbeddingTables, 1);
    tables->spec = *spec;
    tables->column_table =
        upload(device, spec->column_table, (size_t)(spec->singles + spec->bags) * sizeof(int));
    tables->staging.kind = MEMORY_PINNED;
    store_open(&tables->store, device, ops, spec,
               upload(device, rules, (size_t)spec->table_count * sizeof *rules));
    return tables;
}

EmbeddingStats tables_stats(const EmbeddingTables *tables) {
    EmbeddingStats stats = tables->store.stats;
    stats.rows = tables->store.seen->rows - tables->store.rare_rows;
    return stats;
}

int embedding_state_width(const EmbeddingSpec *spec) {
    OptimizerKind kind = spec->optimizer.kind;
    return kind == OPTIMIZER_ROWWISE_ADAGRAD ? spec->part_count
                                             : optimizer_state_count(kind) * spec->dim;
}

int embedding_owner(int table, uint64_t id, int ranks) {
    return (int)key_hash((Key){.id = id, .table = table}, HASH_OWNER, (uint32_t)ranks);
}

static const Key *exported_keys(const EmbeddingTables *tables) {
    return (const Key *)tables->store.keys->base + tables->store.rare_rows;
}

int64_t tables_count_rows(EmbeddingTables *tables, int64_t *per_table) {
    device_drain(tables->store.device);
    int64_t rows = tables_stats(tables).rows;
    int count = tables->spec.table_count;
    const Key *keys = exported_keys(tables);
    memset(per_table, 0, (size_t)count * sizeof *per_table);
#pragma omp parallel for reduction(+ : per_table[:count]) if (rows > 1 << 20)
    for (int64_t row = 0; row < rows; row++) {
        per_table[keys[row].table]++;
    }
    return rows;
}

// Copies between a stored row and row `i` of a chunk.
static void copy_row(const EmbeddingTables *tables, char *row, const RowChunk *chunk, int64_t i,
                     bool writing) {
    const EmbeddingSpec *spec = &tables->spec;
    const RowFormat *format = &tables->store.format;
    size_t bytes = (size_t)spec->dim * type_size(spec->row_type);
    char *weights = (char *)chunk->weights + (size_t)i * bytes;
    if (writing) {
        memset(row, 0, (size_t)format->bytes);
        for (int column = 0; column < format->shape.stride; column += 8) {
            row_reset_state(format, row, column);
        }
    }
    memcpy(writing ? row : weights, writing ? weights : row, bytes);
    int width = embedding_state_width(spec), arrays = optimizer_state_count(format->optimizer);
    for (int which = 0; chunk->state && which < arrays; which++) {
        float *outer = chunk->state + i * width + which * width / arrays;
        float *inner = row_state(format, row, which);
        memcpy(writing ? inner : outer, writing ? outer : inner, (size_t)(width / arrays) * 4);
    }
}

// Moves a chunk's rows, numbered from `first`, through a bounded buffer.
static void copy_rows(EmbeddingTables *tables, int64_t first, const RowChunk *chunk, bool writing) {
    Store *store = &tables->store;
    int64_t bytes = store->format.bytes, most = MIN(PIECE_BYTES / bytes, chunk->count);
    char *rows = buffer_fit(tables->store.device, &tables->staging, (size_t)(most * bytes),
                            "rows on their way to or from a file");
    for (int64_t done = 0; done < chunk->count; done += most) {
        int64_t count = MIN(most, chunk->count - done);
        if (!writing) {
            store_copy(store, first + done, count, rows, false);
        }
#pragma omp parallel for if (count > 4096)
        for (int64_t i = 0; i < count; i++) {
            copy_row(tables, rows + i * bytes, chunk, done + i, writing);
        }
        if (writing) {
            store_copy(store, first + done, count, rows, true);
        }
        heartbeat_tick();
    }
}

void tables_export(EmbeddingTables *tables, int64_t first, const RowChunk *chunk) {
    device_drain(tables->store.device);
    const Key *keys = exported_keys(tables) + first;
    for (int64_t i = 0; i < chunk->count; i++) {
        chunk->tables[i] = keys[i].table;
        chunk->ids[i] = keys[i].id;
    }
    copy_rows(tables, tables->store.rare_rows + first, chunk, false);
}

static int64_t enter_keys(EmbeddingTables *tables, const RowChunk *chunk, Creation creation) {
    AUTO_FREE Key *keys = NEW(Key, chunk->count);
    for (int64_t i = 0; i < chunk->count; i++) {
        keys[i] = (Key){.id = chunk->ids[i], .table = chunk->tables[i]};
    }
    return store_enter(&tables->store, keys, (int)chunk->count, creation);
}

int64_t tables_import(EmbeddingTables *tables, const RowChunk *chunk) {
    int64_t first = store_counters(&tables->store).rows;
    int64_t repeated = enter_keys(tables, chunk, CREATE_IMPORTED);
    copy_rows(tables, first, chunk, true);
    return repeated;
}

void tables_export_rare(EmbeddingTables *tables, int table, void *weights, float *state) {
    RowChunk chunk = {.count = 1, .weights = weights};
    chunk.state = state;
    copy_rows(tables, table, &chunk, false);
}

void tables_import_rare(EmbeddingTables *tables, int table, const void *weights,
                        const float *state) {
    RowChunk chunk = {.count = 1, .weights = (void *)weights, .state = (float *)state};
    copy_rows(tables, table, &chunk, true);
}

void tables_export_admitted(EmbeddingTables *tables, void (*visit)(void *, const RowChunk *),
                            void *context) {
    Counters counters = store_counters(&tables->store);
    if (counters.entries == counters.rows - tables->store.rare_rows) {
        return;
    }
    Index index = tables->store.index;
    AUTO_FREE Entry *entries = NEW(Entry, ENTRIES_AT_A_TIME);
    RowChunk chunk = {.count = 0,
                      .tables = NEW(int32_t, ENTRIES_AT_A_TIME),
                      .ids = NEW(uint64_t, ENTRIES_AT_A_TIME)};
    for (size_t first = 0; first < index.size; first += ENTRIES_AT_A_TIME) {
        size_t count = MIN(ENTRIES_AT_A_TIME, index.size - first);
        device_download(tables->store.device, entries, index.entries + first,
                        count * sizeof(Entry));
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

void tables_import_admitted(EmbeddingTables *tables, const RowChunk *chunk) {
    enter_keys(tables, chunk, CREATE_ENTRIES);
}
