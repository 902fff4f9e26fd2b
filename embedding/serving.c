#include "embedding/serving.h"

#include "embedding/store/removal.h"
#include "runtime/base/memory.h"

// Rows enter a store in pieces, for which it takes at most WORK_BYTES a key besides.
enum { PIECE_BYTES = 32 << 20, PIECE_ROWS = 1 << 18, WORK_BYTES = 64 };

static int64_t piece_rows(const Store *store) {
    return MIN(PIECE_BYTES / store->format.bytes, PIECE_ROWS);
}

// Collects rows of one engine, and writes them a piece at a time.
typedef struct RowWriter {
    EmbeddingTables *tables;
    RowChunk chunk;
    int32_t *numbers; // of the rows that they replace; NULL if they are new
    bool repeated;    // the id of a new one was there already
} RowWriter;

static RowWriter open_writer(EmbeddingTables *tables, const Store *store, int64_t rows,
                             bool replaces) {
    size_t most = (size_t)MIN(piece_rows(store), rows);
    bool int8 = store->row_type == TYPE_I8;
    return (RowWriter){.tables = tables,
                       .chunk = {.tables = NEW(int32_t, most),
                                 .ids = NEW(uint64_t, most),
                                 .weights = memory_alloc(most, mapped_row_bytes(store)),
                                 .scales = int8 ? NEW(float, most) : NULL,
                                 .offsets = int8 ? NEW(float, most) : NULL},
                       .numbers = replaces ? NEW(int32_t, most) : NULL};
}

static void flush(RowWriter *writer) {
    if (writer->chunk.count > 0 && writer->numbers) {
        tables_replace(writer->tables, writer->numbers, &writer->chunk);
    } else if (writer->chunk.count > 0) {
        writer->repeated |= tables_import(writer->tables, &writer->chunk) >= 0;
    }
    writer->chunk.count = 0;
}

static void write_row(RowWriter *writer, int table, const TableRows *rows, int64_t row,
                      int32_t number) {
    const Store *store = tables_store_of(writer->tables, table);
    RowChunk *chunk = &writer->chunk;
    size_t bytes = mapped_row_bytes(store);
    int64_t at = chunk->count++;
    memcpy((char *)chunk->weights + (size_t)at * bytes, rows->weights + (size_t)row * bytes, bytes);
    chunk->tables[at] = table;
    chunk->ids[at] = rows->ids[row];
    if (chunk->scales) {
        chunk->scales[at] = rows->scales[row];
        chunk->offsets[at] = rows->offsets[row];
    }
    if (writer->numbers) {
        writer->numbers[at] = number;
    }
    if (chunk->count == piece_rows(store)) {
        flush(writer);
    }
}

bool serving_import(EmbeddingTables *tables, int table, const TableRows *rows, int rank,
                    int ranks) {
    AUTO_SCOPE;
    RowWriter writer = open_writer(tables, tables_store_of(tables, table), rows->count, false);
    for (int64_t row = 0; row < rows->count && !writer.repeated; row++) {
        if (embedding_owner(table, rows->ids[row], ranks) == rank) {
            write_row(&writer, table, rows, row, ROW_NONE);
        }
    }
    flush(&writer);
    return !writer.repeated;
}

void serving_set_rare(EmbeddingTables *tables, int table, const void *weights, Type type) {
    const Store *store = tables_store_of(tables, table);
    if (store->row_type != TYPE_I8) {
        tables_import_rare(tables, table, weights, NULL);
        return;
    }
    float values[EMBEDDING_MAX_DIM];
    size_t dim = (size_t)store->format.shape.dim;
    for (size_t column = 0; column < dim; column++) {
        values[column] = typed_load(weights, type, column);
    }
    device_upload(store->device, vector_at(store->rare, table), values, dim * sizeof *values);
}

typedef struct EnginePatch {
    Store *store;
    Key *keys;        // the evicted ones of all its tables, and then the changed ones
    int32_t *numbers; // of their rows, or negative
    int evicted, changed, added;
    MappedChange mapped;
    RowWriter replacing, adding; // unless it is mapped
} EnginePatch;

struct RowPatch {
    EmbeddingTables *tables;
    const TableChanges *changes;
    PatchCount *counts; // by table
    EnginePatch *engines, *end;
};

#define EACH_TABLE(t, patch, engine) /* NOLINTNEXTLINE(*-macro-parentheses) */ \
    for (int t = 0; (t) < (patch)->tables->spec.table_count; (t)++)            \
        if (tables_store_of((patch)->tables, t) == (engine)->store)

static void list_keys(const RowPatch *patch, EnginePatch *engine) {
    int64_t evicted = 0, changed = 0;
    EACH_TABLE(t, patch, engine) {
        evicted += patch->changes[t].evicted_count;
        changed += patch->changes[t].rows.count;
    }
    if (evicted + changed > STORE_MAX_ROWS) {
        fail(EXIT_ERROR, "a delta may change %d rows of one width", STORE_MAX_ROWS);
    }
    engine->keys = NEW(Key, evicted + changed);
    engine->numbers = NEW(int32_t, evicted + changed);
    EACH_TABLE(t, patch, engine) {
        const TableChanges *changes = &patch->changes[t];
        for (int64_t i = 0; i < changes->evicted_count; i++) {
            engine->keys[engine->evicted++] = (Key){.id = changes->evicted[i], .table = t};
        }
        for (int64_t i = 0; i < changes->rows.count; i++) {
            engine->keys[evicted + engine->changed++] =
                (Key){.id = changes->rows.ids[i], .table = t};
        }
    }
}

// Scoring changes no index, so this need not wait for it.
static void count_keys(RowPatch *patch, EnginePatch *engine, Device *device) {
    int count = engine->evicted + engine->changed, most = MIN(count, PIECE_ROWS);
    Key *keys =
        device_alloc(device, MEMORY_PINNED, (size_t)most * (sizeof(Key) + 4), "a delta's ids");
    Counters *missed = device_alloc(device, MEMORY_DEVICE, sizeof *missed, "counters");
    int32_t *rows = (int32_t *)(keys + most);
    for (int first = 0; first < count; first += most) {
        int some = MIN(count - first, most);
        memcpy(keys, engine->keys + first, (size_t)some * sizeof *keys);
        engine->store->ops->lookup(device->setup,
                                   &(LookupArgs){.index = engine->store->index,
                                                 .list = {.keys = keys, .most = some, .rows = rows},
                                                 .counters = missed});
        stream_sync(device->setup);
        for (int i = 0; i < some; i++) {
            bool evicted = first + i < engine->evicted, added = !evicted && rows[i] < 0;
            patch->counts[keys[i].table].evicted += evicted && rows[i] >= 0;
            patch->counts[keys[i].table].added += added;
            engine->added += added;
            engine->numbers[first + i] = rows[i];
        }
    }
    device_free(keys);
}

RowPatch *patch_open(EmbeddingTables *tables, Device *device, const TableChanges *changes) {
    RowPatch *patch = NEW(RowPatch, 1);
    *patch = (RowPatch){.tables = tables,
                        .changes = changes,
                        .counts = NEW(PatchCount, tables->spec.table_count),
                        .engines = NEW(EnginePatch, tables->stores.count)};
    patch->end = patch->engines + tables->stores.count;
    for (EnginePatch *engine = patch->engines; engine < patch->end; engine++) {
        engine->store = &tables->stores.items[engine - patch->engines];
        list_keys(patch, engine);
        count_keys(patch, engine, device);
    }
    return patch;
}

PatchCount patch_count(const RowPatch *patch, int table) {
    return patch->counts[table];
}

void patch_prepare(RowPatch *patch) {
    for (EnginePatch *engine = patch->engines; engine < patch->end; engine++) {
        if (!engine->store->mapped) {
            engine->replacing =
                open_writer(patch->tables, engine->store, engine->changed - engine->added, true);
            engine->adding = open_writer(patch->tables, engine->store, engine->added, false);
            continue;
        }
        engine->mapped = (MappedChange){.store = engine->store,
                                        .keys = engine->keys,
                                        .evicted = engine->evicted,
                                        .changed = engine->changed};
        mapped_begin_change(&engine->mapped, engine->added);
        EACH_TABLE(t, patch, engine) {
            mapped_stage(&engine->mapped, &patch->changes[t].rows);
        }
    }
}

// Whether the memory is there that removing and importing take for a while.
static void try_work_memory(EmbeddingTables *tables, const EnginePatch *engine) {
    Device *device = engine->store->device;
    size_t keys = (size_t)MIN(MAX(engine->evicted, engine->added), PIECE_ROWS) + 1024;
    int64_t rows = MAX(MIN(engine->changed, piece_rows(engine->store)), 1);
    buffer_fit(device, &tables->staging,
               (size_t)(rows * (engine->store->format.bytes + TABLES_REPLACE_BYTES)),
               "a delta's rows");
    for (MemoryKind kind = MEMORY_DEVICE; kind <= MEMORY_PINNED; kind++) {
        device_free(device_alloc(device, kind, 2 * keys * WORK_BYTES, "a delta's ids"));
    }
}

void patch_reserve(RowPatch *patch) {
    StoreGrowth growth[EMBEDDING_MAX_ENGINES] = {0};
    for (const EnginePatch *engine = patch->engines; engine < patch->end; engine++) {
        growth[engine - patch->engines] =
            (StoreGrowth){.keys = engine->added, .rows = engine->added - engine->evicted};
    }
    if (!patch->engines->store->mapped) {
        stores_reserve(&patch->tables->stores, growth);
    }
    for (const EnginePatch *engine = patch->engines; engine < patch->end; engine++) {
        if (engine->store->mapped) {
            mapped_reserve(engine->store);
        } else {
            try_work_memory(patch->tables, engine);
        }
    }
}

static void write_changed(const RowPatch *patch, const EnginePatch *engine, RowWriter *writer) {
    const int32_t *number = engine->numbers + engine->evicted;
    EACH_TABLE(t, patch, engine) {
        for (int64_t row = 0; row < patch->changes[t].rows.count; row++, number++) {
            if ((*number >= 0) == (writer->numbers != NULL)) {
                write_row(writer, t, &patch->changes[t].rows, row, *number);
            }
        }
    }
    flush(writer);
}

// Removing changes rows' numbers. New rows come last, so that the stores never hold more than the
// larger of the two models.
static void change_stores(RowPatch *patch) {
    for (EnginePatch *engine = patch->engines; engine < patch->end; engine++) {
        write_changed(patch, engine, &engine->replacing);
        for (int first = 0; first < engine->evicted; first += PIECE_ROWS) {
            store_remove(engine->store, engine->keys + first,
                         MIN(engine->evicted - first, PIECE_ROWS));
        }
    }
    for (EnginePatch *engine = patch->engines; engine < patch->end; engine++) {
        write_changed(patch, engine, &engine->adding);
    }
}

void patch_commit(RowPatch *patch) {
    if (!patch->engines->store->mapped) {
        change_stores(patch);
        return;
    }
    for (EnginePatch *engine = patch->engines; engine < patch->end; engine++) {
        mapped_commit(&engine->mapped);
    }
}
