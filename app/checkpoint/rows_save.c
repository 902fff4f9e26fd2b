// A rank's embedding-N.h5.
#include "app/checkpoint/arrays.h"
#include "app/checkpoint/parts.h"
#include "app/checkpoint/row_buffer.h"
#include "app/checkpoint/tables.h"
#include "runtime/base/heartbeat.h"

#include <xxhash.h>

// The numbers of a table's arrays in the file, or -1.
typedef struct TableArrays {
    int lists[LIST_COUNT][ROW_FIELDS];
    int rare, rare_state;
} TableArrays;

typedef struct Saver {
    EmbeddingTables *tables;
    const EmbeddingSpec *spec;
    int64_t step;
    bool first_rank, writes; // else it only takes the digest
    int64_t *rows;           // by engine
    ArrayWriter *writer;
    TableArrays *arrays;
    int64_t *counts; // by table
    uint64_t *seeds; // by table, from its name
    int list;        // that is being written
    RowBuffer mixed, sorted;
} Saver;

static bool has_rare(const Saver *saver, int table) {
    return saver->first_rank && saver->spec->tables[table].min_count > 1;
}

static void count_ids(void *counts, const RowChunk *keys) {
    for (int64_t i = 0; i < keys->count; i++) {
        ((int64_t *)counts)[keys->tables[i]]++;
    }
}

static int declare(Saver *saver, int table, const char *leaf, Type type, ArrayShape shape) {
    char *name = table_array_name(saver->spec->tables[table].name, leaf);
    return array_writer_add(saver->writer, name, type, shape.rows, shape.columns);
}

// An empty list of ids without rows is left out.
static void declare_list(Saver *saver, int list, const int64_t *counts) {
    for (int table = 0; table < saver->spec->table_count; table++) {
        for (RowField field = FIELD_IDS; field < ROW_FIELDS; field++) {
            FieldArray array = field_array(saver->spec, table, list, field);
            ArrayShape shape = {.rows = counts[table], .columns = array.columns};
            saver->arrays[table].lists[list][field] =
                array.leaf && (list == LIST_ROWS || counts[table] > 0)
                    ? declare(saver, table, array.leaf, array.type, shape)
                    : -1;
        }
    }
}

static void declare_tables(Saver *saver) {
    const EmbeddingSpec *spec = saver->spec;
    declare_list(saver, LIST_ROWS, saver->counts);
    for (IdStanding standing = IDS_ADMITTED; standing <= IDS_COUNTED; standing++) {
        int64_t *counts = NEW(int64_t, spec->table_count);
        for (int engine = 0; engine < spec->engine_count; engine++) {
            admission_export(saver->tables, engine, standing, saver->step, count_ids, counts);
        }
        declare_list(saver, standing, counts);
    }
    for (int table = 0; table < spec->table_count; table++) {
        TableArrays *arrays = &saver->arrays[table];
        const RowSpec *row = &spec->tables[table].row;
        int64_t width = embedding_state_width(row);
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

static void append(Saver *saver, int array, const RowBuffer *from, RowField field, int64_t first,
                   int64_t count) {
    size_t bytes = from->bytes[field];
    if (array >= 0 && bytes > 0 && count > 0) {
        array_writer_append(saver->writer, array, from->fields[field] + (size_t)first * bytes,
                            (size_t)count * bytes);
    }
}

// A chunk of the current list, with its tables mixed.
static void write_chunk(void *context, const RowChunk *mixed) {
    Saver *saver = context;
    row_buffer_sort(mixed, mixed->tables, saver->spec->table_count, &saver->sorted, saver->counts);
    int64_t first = 0;
    for (int table = 0; table < saver->spec->table_count; table++) {
        for (RowField field = FIELD_IDS; field < ROW_FIELDS; field++) {
            append(saver, saver->arrays[table].lists[saver->list][field], &saver->sorted, field,
                   first, saver->counts[table]);
        }
        first += saver->counts[table];
    }
    array_writer_flush(saver->writer);
}

static uint64_t hash_rows(const Saver *saver, const RowChunk *rows) {
    size_t bytes = saver->mixed.bytes[FIELD_WEIGHTS];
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
    row_buffer_resize(row, 1);
    RowChunk chunk = row_buffer_chunk(row, 0);
    tables_export_rare(saver->tables, table, chunk.weights, chunk.state);
    if (saver->writes) {
        append(saver, saver->arrays[table].rare, row, FIELD_WEIGHTS, 0, 1);
        append(saver, saver->arrays[table].rare_state, row, FIELD_STATE, 0, 1);
        array_writer_flush(saver->writer);
    }
    return hash_pair(~saver->seeds[table], XXH3_64bits(chunk.weights, row->bytes[FIELD_WEIGHTS]));
}

static void begin_list(Saver *saver, int engine, int list) {
    row_buffer_free(&saver->sorted);
    saver->list = list;
    saver->sorted = row_buffer_make(saver->spec, engine, list);
}

static uint64_t visit_engine(Saver *saver, int engine) {
    const EmbeddingSpec *spec = saver->spec;
    begin_list(saver, engine, LIST_ROWS);
    saver->mixed = saver->sorted;
    if (!saver->writes) {
        saver->mixed.bytes[FIELD_STATE] = saver->mixed.bytes[FIELD_AGES] = 0;
    }
    int64_t rows = saver->rows[engine];
    uint64_t digest = 0;
    for (int64_t first = 0; first < rows; first += saver->mixed.count) {
        row_buffer_resize(&saver->mixed, MIN(rows - first, row_buffer_limit(&saver->mixed)));
        RowChunk chunk = row_buffer_chunk(&saver->mixed, saver->step);
        tables_export(saver->tables, engine, first, &chunk);
        digest += hash_rows(saver, &chunk);
        if (saver->writes) {
            write_chunk(saver, &chunk);
        }
        heartbeat_tick();
    }
    for (int table = 0; table < spec->table_count; table++) {
        if (spec->tables[table].engine == engine && has_rare(saver, table)) {
            digest += save_rare(saver, table);
        }
    }
    row_buffer_free(&saver->mixed);
    for (IdStanding standing = IDS_ADMITTED; saver->writes && standing <= IDS_COUNTED; standing++) {
        begin_list(saver, engine, standing);
        admission_export(saver->tables, engine, standing, saver->step, write_chunk, saver);
    }
    row_buffer_free(&saver->sorted);
    return digest;
}

static uint64_t visit_all(Saver *saver) {
    uint64_t digest = 0;
    for (int engine = 0; engine < saver->spec->engine_count; engine++) {
        digest += visit_engine(saver, engine);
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

uint64_t rows_save(Model *model, int64_t step, const Destination *to, FileRecord *files) {
    int file = FILE_FIRST_EMBEDDING + model->platform->comm->rank;
    Saver saver = saver_of(model, true);
    saver.step = step;
    saver.writer = destination_open(to, file);
    declare_tables(&saver);
    uint64_t digest = visit_all(&saver);
    files[file] = array_writer_finish(saver.writer);
    return digest;
}
