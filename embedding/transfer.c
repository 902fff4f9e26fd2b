#include "embedding/transfer.h"

#include "embedding/engine.h"
#include "embedding/ops/kernels/rows.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"

#include <stdlib.h>

enum { PIECE_BYTES = 32 << 20, ENTRIES_AT_A_TIME = 1 << 18 };

const EmbeddingSpec *embedding_spec(const Embedding *embedding) {
    return &embedding->spec;
}

int embedding_state_width(const EmbeddingSpec *spec) {
    OptimizerKind rule = spec->optimizer.rule;
    return rule == OPTIMIZER_ROWWISE_ADAGRAD ? spec->part_count
                                             : optimizer_state_count(rule) * spec->dim;
}

int embedding_owner(int table, uint64_t id, int ranks) {
    return (int)key_hash((Key){.id = id, .table = table}, HASH_OWNER, (uint32_t)ranks);
}

static const Key *exported_keys(const Embedding *embedding) {
    return (const Key *)embedding->store.keys->base + embedding->store.rare_rows;
}

int64_t embedding_count_rows(Embedding *embedding, int64_t *per_table) {
    device_drain(embedding->device);
    int64_t rows = embedding_stats(embedding).rows;
    int tables = embedding->spec.table_count;
    const Key *keys = exported_keys(embedding);
    memset(per_table, 0, (size_t)tables * sizeof *per_table);
#pragma omp parallel for reduction(+ : per_table[:tables]) if (rows > 1 << 20)
    for (int64_t row = 0; row < rows; row++) {
        per_table[keys[row].table]++;
    }
    return rows;
}

// Copies between a stored row and row `i` of a chunk.
static void copy_row(const Embedding *embedding, char *row, const RowChunk *chunk, int64_t i,
                     bool storing) {
    const EmbeddingSpec *spec = &embedding->spec;
    const RowFormat *format = &embedding->store.format;
    size_t bytes = (size_t)spec->dim * type_size(spec->row_type);
    char *weights = (char *)chunk->weights + (size_t)i * bytes;
    if (storing) {
        memset(row, 0, (size_t)format->bytes);
        for (int column = 0; column < embedding->stride; column += 8) {
            row_reset_state(format, row, column);
        }
    }
    memcpy(storing ? row : weights, storing ? weights : row, bytes);
    int width = embedding_state_width(spec), arrays = optimizer_state_count(format->rule);
    for (int which = 0; chunk->state && which < arrays; which++) {
        float *outer = chunk->state + i * width + which * width / arrays;
        float *inner = row_state(format, row, which);
        memcpy(storing ? inner : outer, storing ? outer : inner, (size_t)(width / arrays) * 4);
    }
}

// Moves a chunk's rows, numbered from `first`, through a bounded buffer.
static void copy_rows(Embedding *embedding, int64_t first, const RowChunk *chunk, bool storing) {
    Store *store = &embedding->store;
    int64_t bytes = store->format.bytes, most = MIN(PIECE_BYTES / bytes, chunk->count);
    char *rows = buffer_fit(embedding->device, &embedding->staging, (size_t)(most * bytes),
                            "rows on their way to or from a file");
    for (int64_t done = 0; done < chunk->count; done += most) {
        int64_t count = MIN(most, chunk->count - done);
        if (!storing) {
            store_read(store, first + done, count, rows);
        }
#pragma omp parallel for if (count > 4096)
        for (int64_t i = 0; i < count; i++) {
            copy_row(embedding, rows + i * bytes, chunk, done + i, storing);
        }
        if (storing) {
            store_write(store, first + done, count, rows);
        }
        heartbeat_tick();
    }
}

void embedding_export(Embedding *embedding, int64_t first, const RowChunk *chunk) {
    device_drain(embedding->device);
    const Key *keys = exported_keys(embedding) + first;
    for (int64_t i = 0; i < chunk->count; i++) {
        chunk->tables[i] = keys[i].table;
        chunk->ids[i] = keys[i].id;
    }
    copy_rows(embedding, embedding->store.rare_rows + first, chunk, false);
}

static int64_t enter_keys(Embedding *embedding, const RowChunk *chunk, Creation creation) {
    Key *keys = NEW(Key, chunk->count);
    for (int64_t i = 0; i < chunk->count; i++) {
        keys[i] = (Key){.id = chunk->ids[i], .table = chunk->tables[i]};
    }
    int64_t repeated = store_enter(&embedding->store, keys, (int)chunk->count, creation);
    memory_free(keys);
    return repeated;
}

int64_t embedding_import(Embedding *embedding, const RowChunk *chunk) {
    int64_t first = store_counters(&embedding->store).rows;
    int64_t repeated = enter_keys(embedding, chunk, CREATE_IMPORTED);
    copy_rows(embedding, first, chunk, true);
    return repeated;
}

void embedding_export_rare(Embedding *embedding, int table, void *weights, float *state) {
    RowChunk chunk = {.count = 1, .weights = weights};
    chunk.state = state;
    copy_rows(embedding, table, &chunk, false);
}

void embedding_import_rare(Embedding *embedding, int table, const void *weights,
                           const float *state) {
    RowChunk chunk = {.count = 1, .weights = (void *)weights, .state = (float *)state};
    copy_rows(embedding, table, &chunk, true);
}

void embedding_export_admitted(Embedding *embedding, void (*visit)(void *, const RowChunk *),
                               void *context) {
    Counters counters = store_counters(&embedding->store);
    if (counters.entries == counters.rows - embedding->store.rare_rows) {
        return;
    }
    Index index = embedding->store.index;
    Entry *entries = NEW(Entry, ENTRIES_AT_A_TIME);
    RowChunk chunk = {.count = 0,
                      .tables = NEW(int32_t, ENTRIES_AT_A_TIME),
                      .ids = NEW(uint64_t, ENTRIES_AT_A_TIME)};
    for (size_t first = 0; first < index.size; first += ENTRIES_AT_A_TIME) {
        size_t count = MIN(ENTRIES_AT_A_TIME, index.size - first);
        device_download(embedding->device, entries, index.entries + first, count * sizeof(Entry));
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
    memory_free(entries);
    memory_free(chunk.tables);
    memory_free(chunk.ids);
}

void embedding_import_admitted(Embedding *embedding, const RowChunk *chunk) {
    enter_keys(embedding, chunk, CREATE_ENTRIES);
}
