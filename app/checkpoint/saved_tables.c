#include "app/checkpoint/saved_tables.h"

EmbeddingSpec saved_tables(const Checkpoint *checkpoint, const EmbeddingSpec *spec) {
    EmbeddingSpec saved = *spec;
    TableSpec *tables = memory_copy(spec->tables, (size_t)spec->table_count * sizeof *tables);
    for (int t = 0; checkpoint->change && t < spec->table_count; t++) {
        const TableSpec *source = checkpoint->change->tables[t];
        if (source) {
            tables[t].name = source->name;
            tables[t].row = source->row;
        }
    }
    saved.tables = tables;
    return saved;
}

void saved_fit(const EmbeddingSpec *saved, const EmbeddingSpec *spec, int table, RowField field,
               int64_t count, const void *from, void *to) {
    const RowSpec *old = &saved->tables[table].row, *row = &spec->tables[table].row;
    bool is_state = field == FIELD_STATE;
    bool by_part = is_state && row->optimizer.kind == OPTIMIZER_ROWWISE_ADAGRAD;
    size_t size = is_state ? sizeof(float) : type_size(spec->row_type);
    size_t had = size * (size_t)(by_part ? old->part_count : old->width);
    size_t has = size * (size_t)(by_part ? row->part_count : row->width);
    size_t embedding = size * (size_t)(by_part ? 1 : spec->tables[table].dim);
    size_t vectors = (size_t)count * (is_state ? optimizer_state_count(row->optimizer.kind) : 1);
    for (size_t v = 0; v < vectors; v++) {
        const char *source = (const char *)from + v * had;
        char *target = (char *)to + v * has;
        memcpy(target, source, MIN(had, has));
        for (size_t at = had; at < has; at += embedding) {
            memcpy(target + at, source, MIN(embedding, has - at));
        }
    }
}
