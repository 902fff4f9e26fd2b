// A rank's embedding-N.h5.
#include "app/checkpoint/arrays.h"
#include "app/checkpoint/parts.h"
#include "app/checkpoint/row_buffer.h"
#include "app/checkpoint/tables.h"
#include "runtime/base/heartbeat.h"

#include <xxhash.h>

// The numbers of a table's arrays in the file.
typedef struct TableArrays {
    int ids, weights, state, admitted, rare, rare_state;
} TableArrays;

typedef struct Saver {
    EmbeddingTables *tables;
    const EmbeddingSpec *spec;
    bool first_rank, writes; // else it only takes the digest
    int64_t *rows;           // by engine
    ArrayWriter *writer;
    TableArrays *arrays;
    int64_t *counts; // by table
    uint64_t *seeds; // by table, from its name
    RowBuffer mixed, sorted;
} Saver;

static bool has_rare(const Saver *saver, int table) {
    return saver->first_rank && saver->spec->tables[table].min_count > 1;
}

static void count_admitted(void *counts, const RowChunk *keys) {
    for (int64_t i = 0; i < keys->count; i++) {
        ((int64_t *)counts)[keys->tables[i]]++;
    }
    heartbeat_tick();
}

static int declare(Saver *saver, int table, const char *leaf, Type type, ArrayShape shape) {
    char *name = table_array_name(saver->spec->tables[table].name, leaf);
    return array_writer_add(saver->writer, name, type, shape.rows, shape.columns);
}

static void declare_tables(Saver *saver) {
    const EmbeddingSpec *spec = saver->spec;
    int64_t *admitted = NEW(int64_t, spec->table_count);
    if (spec->min_count > 1) {
        tables_export_admitted(saver->tables, count_admitted, admitted);
    }
    for (int table = 0; table < spec->table_count; table++) {
        TableArrays *arrays = &saver->arrays[table];
        const RowSpec *row = &spec->tables[table].row;
        int64_t rows = saver->counts[table], width = embedding_state_width(row);
        arrays->ids = declare(saver, table, "ids", TYPE_I64, (ArrayShape){.rows = rows});
        arrays->weights = declare(saver, table, "weights", spec->row_type,
                                  (ArrayShape){.rows = rows, .columns = row->width});
        if (width > 0) {
            arrays->state = declare(saver, table, "state", TYPE_F32,
                                    (ArrayShape){.rows = rows, .columns = width});
        }
        if (admitted[table] > 0) {
            arrays->admitted =
                declare(saver, table, "admitted", TYPE_I64, (ArrayShape){.rows = admitted[table]});
        }
        if (has_rare(saver, table)) {
            arrays->rare =
                declare(saver, table, "rare", spec->row_type, (ArrayShape){.rows = row->width});
        }
        if (has_rare(saver, table) && width > 0) {
            arrays->rare_state =
                declare(saver, table, "rare_state", TYPE_F32, (ArrayShape){.rows = width});
        }
    }
}

static void append_rows(Saver *saver, int array, const void *values, size_t row_bytes,
                        int64_t first, int64_t count) {
    if (row_bytes > 0 && count > 0) {
        array_writer_append(saver->writer, array, (const char *)values + (size_t)first * row_bytes,
                            (size_t)count * row_bytes);
    }
}

// Rows come with their tables mixed. Those without weights are admitted keys.
static void write_rows(Saver *saver, const RowChunk *mixed, RowBuffer *sorted) {
    row_buffer_sort(mixed, mixed->tables, saver->spec->table_count, sorted, saver->counts);
    int64_t first = 0;
    for (int table = 0; table < saver->spec->table_count; table++) {
        const TableArrays *arrays = &saver->arrays[table];
        int64_t count = saver->counts[table];
        append_rows(saver, sorted->weight_bytes ? arrays->ids : arrays->admitted, sorted->rows.ids,
                    sizeof(uint64_t), first, count);
        append_rows(saver, arrays->weights, sorted->rows.weights, sorted->weight_bytes, first,
                    count);
        append_rows(saver, arrays->state, sorted->rows.state, sorted->state_bytes, first, count);
        first += count;
    }
    array_writer_flush(saver->writer);
}

static void write_admitted(void *context, const RowChunk *keys) {
    AUTO(row_buffer_free) RowBuffer sorted = {0};
    write_rows(context, keys, &sorted);
}

static uint64_t hash_rows(const Saver *saver) {
    const RowChunk *rows = &saver->mixed.rows;
    size_t bytes = saver->mixed.weight_bytes;
    uint64_t sum = 0;
#pragma omp parallel for reduction(+ : sum) if (rows->count > 4096)
    for (int64_t row = 0; row < rows->count; row++) {
        uint64_t key = hash_pair(saver->seeds[rows->tables[row]], rows->ids[row]);
        sum +=
            hash_pair(key, XXH3_64bits((const char *)rows->weights + (size_t)row * bytes, bytes));
    }
    return sum;
}

static uint64_t save_rare(Saver *saver, int table) {
    RowBuffer *row = &saver->mixed;
    float *state = NEW(float, embedding_state_width(&saver->spec->tables[table].row));
    row_buffer_resize(row, 1);
    tables_export_rare(saver->tables, table, row->rows.weights, state);
    if (saver->writes) {
        append_rows(saver, saver->arrays[table].rare, row->rows.weights, row->weight_bytes, 0, 1);
        append_rows(saver, saver->arrays[table].rare_state, state, row->state_bytes, 0, 1);
        array_writer_flush(saver->writer);
    }
    return hash_pair(~saver->seeds[table], XXH3_64bits(row->rows.weights, row->weight_bytes));
}

static uint64_t visit_engine(Saver *saver, int engine) {
    const EmbeddingSpec *spec = saver->spec;
    saver->mixed = row_buffer_make(spec, engine, saver->writes);
    saver->sorted = row_buffer_make(spec, engine, true);
    int64_t rows = saver->rows[engine];
    uint64_t digest = 0;
    for (int64_t first = 0; first < rows; first += saver->mixed.rows.count) {
        row_buffer_resize(&saver->mixed, MIN(rows - first, row_buffer_limit(&saver->mixed)));
        tables_export(saver->tables, engine, first, &saver->mixed.rows);
        digest += hash_rows(saver);
        if (saver->writes) {
            write_rows(saver, &saver->mixed.rows, &saver->sorted);
        }
        heartbeat_tick();
    }
    for (int table = 0; table < spec->table_count; table++) {
        if (spec->tables[table].engine == engine && has_rare(saver, table)) {
            digest += save_rare(saver, table);
        }
    }
    row_buffer_free(&saver->mixed);
    row_buffer_free(&saver->sorted);
    return digest;
}

static uint64_t visit_all(Saver *saver) {
    uint64_t digest = 0;
    for (int engine = 0; engine < saver->spec->engine_count; engine++) {
        digest += visit_engine(saver, engine);
    }
    if (saver->writes && saver->spec->min_count > 1) {
        tables_export_admitted(saver->tables, write_admitted, saver);
    }
    return digest;
}

static Saver saver_of(Model *model, bool writes) {
    const EmbeddingSpec *spec = &model->tables->spec;
    Saver saver = {.tables = model->tables,
                   .spec = spec,
                   .writes = writes,
                   .first_rank = model->platform->comm->rank == 0,
                   .rows = NEW(int64_t, spec->engine_count),
                   .arrays = NEW(TableArrays, spec->table_count),
                   .counts = NEW(int64_t, spec->table_count),
                   .seeds = NEW(uint64_t, spec->table_count)};
    tables_count_rows(model->tables, saver.counts);
    for (int table = 0; table < spec->table_count; table++) {
        saver.seeds[table] = random_seed_for(0, spec->tables[table].name);
        saver.rows[spec->tables[table].engine] += saver.counts[table];
    }
    return saver;
}

uint64_t rows_digest(Model *model) {
    Saver saver = saver_of(model, false);
    return visit_all(&saver);
}

uint64_t rows_save(Model *model, const Destination *to, FileRecord *files) {
    int file = FILE_FIRST_EMBEDDING + model->platform->comm->rank;
    Saver saver = saver_of(model, true);
    saver.writer = destination_open(to, file);
    declare_tables(&saver);
    uint64_t digest = visit_all(&saver);
    files[file] = array_writer_finish(saver.writer);
    return digest;
}
