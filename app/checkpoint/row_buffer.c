#include "app/checkpoint/row_buffer.h"

#include "runtime/base/memory.h"

enum { CHUNK_BYTES = 32 << 20 };

RowBuffer row_buffer_make(const EmbeddingSpec *spec, int engine, bool with_state) {
    const RowSpec *row = spec_engine_row(spec, engine);
    return (RowBuffer){.weight_bytes = (size_t)row->width * type_size(spec->row_type),
                       .state_bytes =
                           with_state ? (size_t)embedding_state_width(row) * sizeof(float) : 0};
}

int64_t row_buffer_limit(const RowBuffer *chunk) {
    return (int64_t)(CHUNK_BYTES / (chunk->weight_bytes + chunk->state_bytes + 32));
}

void row_buffer_resize(RowBuffer *chunk, int64_t count) {
    if (count > chunk->capacity || !chunk->rows.ids) {
        row_buffer_free(chunk);
        chunk->capacity = count;
        chunk->rows = (RowChunk){
            .tables = NEW(int32_t, count),
            .ids = NEW(uint64_t, count),
            .weights =
                chunk->weight_bytes ? memory_alloc((size_t)count, chunk->weight_bytes) : NULL,
            .state = chunk->state_bytes ? memory_alloc((size_t)count, chunk->state_bytes) : NULL};
    }
    chunk->rows.count = count;
}

void row_buffer_free(RowBuffer *chunk) {
    memory_free(chunk->rows.tables);
    memory_free(chunk->rows.ids);
    memory_free(chunk->rows.weights);
    memory_free(chunk->rows.state);
    chunk->rows = (RowChunk){0};
    chunk->capacity = 0;
}

static void copy_row(void *to, int64_t place, const void *from, int64_t row, size_t bytes) {
    if (bytes) {
        memcpy((char *)to + (size_t)place * bytes, (const char *)from + (size_t)row * bytes, bytes);
    }
}

void row_buffer_sort(const RowChunk *from, const int32_t *keys, int key_count, RowBuffer *to,
                     int64_t *counts) {
    row_buffer_resize(to, from->count);
    memset(counts, 0, (size_t)key_count * sizeof *counts);
    AUTO_FREE int64_t *starts = NEW(int64_t, key_count), *places = NEW(int64_t, from->count);
    for (int64_t row = 0; row < from->count; row++) {
        places[row] = counts[keys[row]]++;
    }
    for (int key = 1; key < key_count; key++) {
        starts[key] = starts[key - 1] + counts[key - 1];
    }
#pragma omp parallel for if (from->count > 4096)
    for (int64_t row = 0; row < from->count; row++) {
        int64_t place = starts[keys[row]] + places[row];
        to->rows.tables[place] = from->tables[row];
        to->rows.ids[place] = from->ids[row];
        copy_row(to->rows.weights, place, from->weights, row, to->weight_bytes);
        copy_row(to->rows.state, place, from->state, row, to->state_bytes);
    }
}
