#include "app/checkpoint/row_buffer.h"

#include "runtime/base/memory.h"

enum { CHUNK_BYTES = 32 << 20 };

static const char *const leaves[LIST_COUNT][ROW_FIELDS] = {
    [IDS_ADMITTED] = {[FIELD_IDS] = "admitted"},
    [IDS_EVICTED] = {[FIELD_IDS] = "evicted"},
    [IDS_COUNTED] = {[FIELD_IDS] = "counted", [FIELD_AGES] = "counted_ages", "counts"},
    [LIST_ROWS] = {[FIELD_IDS] = "ids", "weights", "state", "ages"}};

FieldArray field_array(const EmbeddingSpec *spec, int table, int list, RowField field) {
    const TableSpec *own = &spec->tables[table];
    const char *leaf = list == LIST_ROWS || own->min_count > 1 ? leaves[list][field] : NULL;
    int state_width = embedding_state_width(&own->row);
    switch (field) {
    case FIELD_IDS:
        return (FieldArray){.leaf = leaf, .type = TYPE_I64};
    case FIELD_WEIGHTS:
        return (FieldArray){.leaf = leaf, .type = spec->row_type, .columns = own->row.width};
    case FIELD_STATE:
        return (FieldArray){
            .leaf = state_width ? leaf : NULL, .type = TYPE_F32, .columns = state_width};
    default:
        return (FieldArray){.leaf = list != LIST_ROWS || table_evicts(own) ? leaf : NULL,
                            .type = TYPE_U32};
    }
}

RowBuffer row_buffer_make(const EmbeddingSpec *spec, int engine, int list) {
    RowBuffer buffer = {.bytes = {[FIELD_TABLES] = sizeof(int32_t)}};
    for (int table = 0; table < spec->table_count; table++) {
        for (RowField f = FIELD_IDS; spec->tables[table].engine == engine && f < ROW_FIELDS; f++) {
            FieldArray array = field_array(spec, table, list, f);
            if (array.leaf) {
                buffer.bytes[f] = (size_t)MAX(array.columns, 1) * type_size(array.type);
            }
        }
    }
    return buffer;
}

size_t row_buffer_file_bytes(const RowBuffer *buffer) {
    size_t bytes = 0;
    for (RowField f = FIELD_IDS; f < ROW_FIELDS; f++) {
        bytes += buffer->bytes[f];
    }
    return bytes;
}

int64_t row_buffer_limit(const RowBuffer *buffer) {
    return (int64_t)(CHUNK_BYTES / (row_buffer_file_bytes(buffer) + 24));
}

void row_buffer_resize(RowBuffer *buffer, int64_t count) {
    if (count > buffer->capacity || !buffer->fields[FIELD_TABLES]) {
        row_buffer_free(buffer);
        buffer->capacity = count;
        for (RowField f = 0; f < ROW_FIELDS; f++) {
            buffer->fields[f] =
                buffer->bytes[f] ? memory_alloc((size_t)count, buffer->bytes[f]) : NULL;
        }
    }
    buffer->count = count;
}

void row_buffer_free(RowBuffer *buffer) {
    for (RowField f = 0; f < ROW_FIELDS; f++) {
        memory_free(buffer->fields[f]);
        buffer->fields[f] = NULL;
    }
    buffer->count = buffer->capacity = 0;
}

RowChunk row_buffer_chunk(const RowBuffer *buffer, int64_t step) {
    char *const *fields = buffer->fields;
    return (RowChunk){.count = buffer->count,
                      .tables = (int32_t *)fields[FIELD_TABLES],
                      .ids = (uint64_t *)fields[FIELD_IDS],
                      .weights = fields[FIELD_WEIGHTS],
                      .state = (float *)fields[FIELD_STATE],
                      .ages = (uint32_t *)fields[FIELD_AGES],
                      .counts = (uint32_t *)fields[FIELD_COUNTS],
                      .step = step};
}

void row_buffer_sort(const RowChunk *from, const int32_t *keys, int key_count, RowBuffer *to,
                     int64_t *counts) {
    const void *fields[ROW_FIELDS] = {from->tables, from->ids,  from->weights,
                                      from->state,  from->ages, from->counts};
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
        size_t place = (size_t)(starts[keys[row]] + places[row]);
        for (RowField f = 0; f < ROW_FIELDS; f++) {
            size_t bytes = to->bytes[f];
            if (bytes) {
                memcpy(to->fields[f] + place * bytes, (const char *)fields[f] + (size_t)row * bytes,
                       bytes);
            }
        }
    }
}
