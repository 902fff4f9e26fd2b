// Loads embedding rows on any number of ranks. Each row is read once, by one rank, which sends it
// to its owner.
#include "app/checkpoint/parts.h"
#include "app/checkpoint/row_buffer.h"
#include "app/checkpoint/tables.h"
#include "runtime/base/log.h"

typedef struct TablePart {
    int file, table;
    int64_t first, count;
} TablePart;

typedef struct Loader {
    const Checkpoint *checkpoint;
    const Comm *comm;
    EmbeddingTables *tables;
    const EmbeddingSpec *spec;
    ArrayFile *file; // one is open at a time
    int file_number;
    int64_t *rows;     // [files][tables]
    int64_t *admitted; // [files][tables]
    int64_t *rare;     // [tables]: 1 + the file that has the row, or 0
    RowBuffer read, sorted, received;
} Loader;

static ArrayFile *use_file(Loader *loader, int number) {
    if (!loader->file || loader->file_number != number) {
        array_file_close(loader->file);
        loader->file = array_file_open(loader->checkpoint->embedding_files.items[number]);
        loader->file_number = number;
    }
    return loader->file;
}

// The length of one of a table's vectors, or -1. It takes the name off the `unused` ones.
static int64_t take_vector(Loader *loader, int table, const char *leaf, Names *unused) {
    char *name = table_array_name(loader->spec->tables[table].name, leaf);
    int64_t length = -1;
    if (names_find(unused, name) >= 0) {
        length = array_file_shape(loader->file, name).rows;
        array_file_expect(loader->file, name, (ArrayShape){.rows = length});
        names_remove(unused, name);
    }
    return length;
}

static void take_matrix(Loader *loader, int table, const char *leaf, ArrayShape shape,
                        Names *unused) {
    char *name = table_array_name(loader->spec->tables[table].name, leaf);
    array_file_expect(loader->file, name, shape);
    names_remove(unused, name);
}

static void count_arrays_of(Loader *loader, int number, bool with_state) {
    const EmbeddingSpec *spec = loader->spec;
    Names unused = array_file_names(use_file(loader, number));
    for (int table = 0; table < spec->table_count; table++) {
        const RowSpec *row = &spec->tables[table].row;
        int64_t rows = take_vector(loader, table, "ids", &unused),
                width = embedding_state_width(row);
        int64_t at = (int64_t)number * spec->table_count + table;
        if (rows >= 0) {
            take_matrix(loader, table, "weights", (ArrayShape){.rows = rows, .columns = row->width},
                        &unused);
        }
        if (rows >= 0 && with_state && width > 0) {
            take_matrix(loader, table, "state", (ArrayShape){.rows = rows, .columns = width},
                        &unused);
        }
        int64_t admitted = take_vector(loader, table, "admitted", &unused);
        loader->rows[at] = MAX(rows, 0);
        loader->admitted[at] = MAX(admitted, 0);
        if (take_vector(loader, table, "rare", &unused) >= 0) {
            loader->rare[table] = number + 1;
        }
    }
    for (int i = 0; i < unused.count; i++) {
        if (text_ends_with(unused.items[i], "/ids") ||
            text_ends_with(unused.items[i], "/weights")) {
            fail(EXIT_INPUT, "%s: /%s belongs to no table of this model, or lacks its ids",
                 loader->checkpoint->embedding_files.items[number], unused.items[i]);
        }
    }
}

static void count_arrays(Loader *loader, bool with_state) {
    int files = loader->checkpoint->embedding_files.count, tables = loader->spec->table_count;
    size_t cells = (size_t)files * (size_t)tables;
    loader->rows = NEW(int64_t, cells);
    loader->admitted = NEW(int64_t, cells);
    loader->rare = NEW(int64_t, tables);
    for (int file = loader->comm->rank; file < files; file += loader->comm->size) {
        count_arrays_of(loader, file, with_state);
    }
    comm_all_reduce(loader->comm, loader->rows, cells, TYPE_I64, REDUCE_SUM);
    comm_all_reduce(loader->comm, loader->admitted, cells, TYPE_I64, REDUCE_SUM);
    comm_all_reduce(loader->comm, loader->rare, (size_t)tables, TYPE_I64, REDUCE_MAX);
}

// This rank's pieces of an engine's tables. With a file a rank it reads its own, so that nothing
// has to travel.
static TablePart *list_pieces(const Loader *loader, int engine, const int64_t *counts,
                              int64_t *count) {
    int files = loader->checkpoint->embedding_files.count, tables = loader->spec->table_count;
    int64_t limit = row_buffer_limit(&loader->read), all = 0;
    TablePart *pieces = NULL;
    *count = 0;
    for (int64_t at = 0; at < (int64_t)files * tables; at++) {
        bool wanted = loader->spec->tables[at % tables].engine == engine;
        for (int64_t first = 0; wanted && first < counts[at]; first += limit) {
            TablePart piece = {.file = (int)(at / tables),
                               .table = (int)(at % tables),
                               .first = first,
                               .count = MIN(counts[at] - first, limit)};
            if ((files == loader->comm->size ? piece.file : all++ % loader->comm->size) ==
                loader->comm->rank) {
                *APPEND(pieces, *count) = piece;
            }
        }
    }
    return pieces;
}

static void read_array(Loader *loader, const TablePart *piece, const char *leaf, Type type,
                       void *values) {
    const TableSpec *table = &loader->spec->tables[piece->table];
    char *name = table_array_name(table->name, leaf);
    array_file_read(use_file(loader, piece->file), name, type, piece->first, piece->count, values);
    if (!loader->checkpoint->manifest && type != TYPE_I64) {
        weights_require_finite(values, type, (size_t)(piece->count * table->row.width),
                               loader->checkpoint->embedding_files.items[piece->file], name);
    }
}

static void read_piece(Loader *loader, const TablePart *piece) {
    const RowChunk *rows = &loader->read.rows;
    row_buffer_resize(&loader->read, piece->count);
    for (int64_t row = 0; row < piece->count; row++) {
        rows->tables[row] = piece->table;
    }
    read_array(loader, piece, rows->weights ? "ids" : "admitted", TYPE_I64, rows->ids);
    if (rows->weights) {
        read_array(loader, piece, "weights", loader->spec->row_type, rows->weights);
    }
    if (rows->state) {
        read_array(loader, piece, "state", TYPE_F32, rows->state);
    }
}

static const RowChunk *send_to_owners(Loader *loader) {
    int ranks = loader->comm->size;
    const RowChunk *read = &loader->read.rows, *out = &loader->sorted.rows,
                   *in = &loader->received.rows;
    if (ranks == 1) {
        return read;
    }
    AUTO_FREE int32_t *owners = NEW(int32_t, read->count);
    for (int64_t row = 0; row < read->count; row++) {
        owners[row] = embedding_owner(read->tables[row], read->ids[row], ranks);
    }
    AUTO_FREE int64_t *sent = NEW(int64_t, ranks), *received = NEW(int64_t, ranks);
    int64_t total = 0;
    row_buffer_sort(read, owners, ranks, &loader->sorted, sent);
    comm_all_to_all(loader->comm, sent, received, sizeof *sent);
    for (int rank = 0; rank < ranks; rank++) {
        total += received[rank];
    }
    row_buffer_resize(&loader->received, total);
    comm_all_to_all_v(loader->comm, out->tables, sent, in->tables, received, sizeof *in->tables);
    comm_all_to_all_v(loader->comm, out->ids, sent, in->ids, received, sizeof *in->ids);
    if (in->weights) {
        comm_all_to_all_v(loader->comm, out->weights, sent, in->weights, received,
                          loader->read.weight_bytes);
    }
    if (in->state) {
        comm_all_to_all_v(loader->comm, out->state, sent, in->state, received,
                          loader->read.state_bytes);
    }

    return in;
}

static void import(Loader *loader, const RowChunk *rows) {
    if (!rows->weights) {
        tables_import_admitted(loader->tables, rows);
        return;
    }
    int64_t repeated = tables_import(loader->tables, rows);
    if (repeated >= 0) {
        fail(EXIT_INPUT, "%s: the table %s has two rows for the id %llu", loader->checkpoint->path,
             loader->spec->tables[rows->tables[repeated]].name,
             (unsigned long long)rows->ids[repeated]);
    }
}

// Moves an engine's rows, or with a chunk that has no weights the admitted keys.
static void transfer(Loader *loader, int engine, const int64_t *counts, RowBuffer empty) {
    loader->read = loader->sorted = loader->received = empty;
    int64_t count;
    TablePart *pieces = list_pieces(loader, engine, counts, &count);
    int64_t rounds = comm_max(loader->comm, count);
    for (int64_t round = 0; round < rounds; round++) {
        row_buffer_resize(&loader->read, 0);
        if (round < count) {
            read_piece(loader, &pieces[round]);
        }
        const RowChunk *mine = send_to_owners(loader);
        if (mine->count > 0) {
            import(loader, mine);
        }
        if (log_progress_due()) {
            log_progress("loading %s: %d%%", loader->checkpoint->path, (int)(100 * round / rounds));
        }
    }
    row_buffer_free(&loader->read);
    row_buffer_free(&loader->sorted);
    row_buffer_free(&loader->received);
}

static void load_rare(Loader *loader, int table, bool with_state) {
    const EmbeddingSpec *spec = loader->spec;
    int number = (int)loader->rare[table] - 1;
    const RowSpec *shape = &spec->tables[table].row;
    RowBuffer row = row_buffer_make(spec, spec->tables[table].engine, with_state);
    row_buffer_resize(&row, 1);
    table_read_rare(use_file(loader, number), spec->tables[table].name, shape->width,
                    spec->row_type, row.rows.weights, embedding_state_width(shape), row.rows.state);
    weights_require_finite(row.rows.weights, spec->row_type, (size_t)shape->width,
                           loader->checkpoint->embedding_files.items[number], "rare");
    tables_import_rare(loader->tables, table, row.rows.weights, row.rows.state);
}

void rows_load(const Checkpoint *checkpoint, Model *model, LoadParts parts) {
    const EmbeddingSpec *spec = &model->tables->spec;
    Loader loader = {
        .checkpoint = checkpoint, .comm = checkpoint->comm, .tables = model->tables, .spec = spec};
    bool with_state = parts != LOAD_WEIGHTS;
    count_arrays(&loader, with_state);
    for (int engine = 0; engine < spec->engine_count; engine++) {
        transfer(&loader, engine, loader.rows, row_buffer_make(spec, engine, with_state));
        if (parts == LOAD_ALL && model->tables->engines[engine].spec.min_count > 1) {
            transfer(&loader, engine, loader.admitted, (RowBuffer){0});
        }
    }
    const char *left_out = NULL;
    for (int table = 0; table < spec->table_count; table++) {
        if (loader.rare[table] > 0 && spec->tables[table].min_count > 1) {
            load_rare(&loader, table, with_state);
        } else if (loader.rare[table] > 0 && !left_out) {
            left_out = spec->tables[table].name;
        }
    }
    if (left_out) {
        log_warning("%s has rows for rare ids, as in the table '%s', which embedding.min_count: 1 "
                    "leaves out",
                    checkpoint->path, left_out);
    }
    array_file_close(loader.file);
}
