// Loads embedding rows on any number of ranks. Each row is read once, by one rank, which sends it
// to its owner.
#include "app/checkpoint/parts.h"
#include "app/checkpoint/row_buffer.h"
#include "app/checkpoint/saved_tables.h"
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
    EmbeddingSpec saved; // the same tables as the files have them
    LoadParts parts;
    bool trains;
    ArrayFile *file; // one is open at a time
    int file_number;
    Names arrays;     // of the file that is being counted
    int64_t *lengths; // [LIST_COUNT][files][tables]
    int64_t *rare;    // [tables]: 1 + the file that has the row, or 0
    int list;         // that is being read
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
    char *name = table_array_name(loader->saved.tables[table].name, leaf);
    int64_t length = -1;
    if (names_find(&loader->arrays, name) >= 0) {
        length = array_file_shape(loader->file, name).rows;
        array_file_expect(loader->file, name, (ArrayShape){.rows = length});
        names_remove(unused, name);
    }
    return length;
}

static int64_t *lengths_of(const Loader *loader, int list, int file) {
    int64_t files = loader->checkpoint->embedding_files.count;
    return loader->lengths + (list * files + file) * loader->spec->table_count;
}

static bool wants(const Loader *loader, int list, RowField field) {
    return list == LIST_ROWS     ? field != FIELD_STATE || loader->parts != LOAD_WEIGHTS
           : list == IDS_EVICTED ? loader->parts == LOAD_ALL
                                 : loader->trains && loader->checkpoint->manifest;
}

// Checks the shapes of a list's arrays, and returns its length. Ages may be missing.
static int64_t take_list(Loader *loader, int table, int list, Names *unused) {
    const char *ids = field_array(loader->spec, table, list, FIELD_IDS).leaf;
    int64_t rows =
        ids && wants(loader, list, FIELD_IDS) ? take_vector(loader, table, ids, unused) : -1;
    for (RowField field = FIELD_WEIGHTS; rows >= 0 && field < ROW_FIELDS; field++) {
        FieldArray array = field_array(&loader->saved, table, list, field);
        if (array.leaf && wants(loader, list, field)) {
            char *name = table_array_name(loader->saved.tables[table].name, array.leaf);
            if (field != FIELD_AGES || names_find(&loader->arrays, name) >= 0) {
                array_file_expect(loader->file, name,
                                  (ArrayShape){.rows = rows, .columns = array.columns});
                names_remove(unused, name);
            }
        }
    }
    return MAX(rows, 0);
}

// A manifest vouches for its files, so a table there that the model lacks has been dropped.
static void count_arrays_of(Loader *loader, int number) {
    loader->arrays = array_file_names(use_file(loader, number));
    Names unused = names_copy(&loader->arrays);
    for (int table = 0; table < loader->spec->table_count; table++) {
        for (int list = 0; list < LIST_COUNT; list++) {
            lengths_of(loader, list, number)[table] = take_list(loader, table, list, &unused);
        }
        if (take_vector(loader, table, "rare", &unused) >= 0) {
            loader->rare[table] = number + 1;
        }
    }
    for (int i = 0; !loader->checkpoint->manifest && i < unused.count; i++) {
        if (text_ends_with(unused.items[i], "/ids") ||
            text_ends_with(unused.items[i], "/weights")) {
            fail(EXIT_INPUT, "%s: /%s belongs to no table of this model, or lacks its ids",
                 loader->checkpoint->embedding_files.items[number], unused.items[i]);
        }
    }
}

static void count_arrays(Loader *loader) {
    int files = loader->checkpoint->embedding_files.count, tables = loader->spec->table_count;
    size_t cells = LIST_COUNT * (size_t)files * (size_t)tables;
    loader->lengths = NEW(int64_t, cells);
    loader->rare = NEW(int64_t, tables);
    for (int file = loader->comm->rank; file < files; file += loader->comm->size) {
        count_arrays_of(loader, file);
    }
    comm_all_reduce(loader->comm, loader->lengths, cells, TYPE_I64, REDUCE_SUM);
    comm_all_reduce(loader->comm, loader->rare, (size_t)tables, TYPE_I64, REDUCE_MAX);
}

// This rank's pieces of an engine's tables. With a file a rank it reads its own, so that nothing
// has to travel.
static TablePart *list_pieces(const Loader *loader, int engine, int64_t *count) {
    const int64_t *counts = lengths_of(loader, loader->list, 0);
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

// Rows without ages count as trained in the checkpoint's last step.
static void read_field(Loader *loader, const TablePart *piece, RowField field) {
    FieldArray array = field_array(&loader->saved, piece->table, loader->list, field);
    ArrayFile *file = use_file(loader, piece->file);
    AUTO_FREE char *name =
        table_array_name(loader->saved.tables[piece->table].name, array.leaf ? array.leaf : "");
    void *values = loader->read.fields[field];
    if (field == FIELD_AGES && !(array.leaf && array_file_has(file, name))) {
        memset(values, 0, (size_t)piece->count * sizeof(uint32_t));
        return;
    }
    size_t bytes = (size_t)MAX(array.columns, 1) * type_size(array.type);
    AUTO_FREE void *other =
        bytes != loader->read.bytes[field] ? memory_alloc((size_t)piece->count, bytes) : NULL;
    array_file_read(file, name, array.type, piece->first, piece->count, other ? other : values);
    if (other) {
        saved_fit(&loader->saved, loader->spec, piece->table, field, piece->count, other, values);
    }
    if (!loader->checkpoint->manifest && field == FIELD_WEIGHTS) {
        weights_require_finite(values, array.type, (size_t)(piece->count * array.columns),
                               loader->checkpoint->embedding_files.items[piece->file], name);
    }
}

static void read_piece(Loader *loader, const TablePart *piece) {
    row_buffer_resize(&loader->read, piece->count);
    int32_t *tables = row_buffer_chunk(&loader->read, 0).tables;
    for (int64_t row = 0; row < piece->count; row++) {
        tables[row] = piece->table;
    }
    for (RowField field = FIELD_IDS; field < ROW_FIELDS; field++) {
        if (loader->read.bytes[field]) {
            read_field(loader, piece, field);
        }
    }
}

static const RowBuffer *send_to_owners(Loader *loader) {
    int ranks = loader->comm->size;
    if (ranks == 1) {
        return &loader->read;
    }
    RowChunk read = row_buffer_chunk(&loader->read, 0);
    AUTO_FREE int32_t *owners = NEW(int32_t, read.count);
    for (int64_t row = 0; row < read.count; row++) {
        owners[row] = embedding_owner(read.tables[row], read.ids[row], ranks);
    }
    AUTO_FREE int64_t *sent = NEW(int64_t, ranks), *received = NEW(int64_t, ranks);
    int64_t total = 0;
    row_buffer_sort(&read, owners, ranks, &loader->sorted, sent);
    comm_all_to_all(loader->comm, sent, received, sizeof *sent);
    for (int rank = 0; rank < ranks; rank++) {
        total += received[rank];
    }
    row_buffer_resize(&loader->received, total);
    for (RowField field = 0; field < ROW_FIELDS; field++) {
        if (loader->read.bytes[field]) {
            comm_all_to_all_v(loader->comm, loader->sorted.fields[field], sent,
                              loader->received.fields[field], received, loader->read.bytes[field]);
        }
    }
    return &loader->received;
}

static void import(Loader *loader, const RowBuffer *buffer) {
    bool resumes = loader->parts == LOAD_ALL;
    RowChunk rows = row_buffer_chunk(buffer, resumes ? loader->checkpoint->manifest->step : 0);
    int64_t repeated = -1;
    if (loader->list == LIST_ROWS) {
        repeated = tables_import(loader->tables, &rows);
    } else if (resumes) {
        admission_restore(loader->tables, (IdStanding)loader->list, &rows);
    } else {
        admission_inherit(loader->tables, &rows);
    }
    if (repeated >= 0) {
        fail(EXIT_INPUT, "%s: the table %s has two rows for the id %llu", loader->checkpoint->path,
             loader->spec->tables[rows.tables[repeated]].name,
             (unsigned long long)rows.ids[repeated]);
    }
}

static RowBuffer make_buffer(const Loader *loader, int engine, int list) {
    RowBuffer buffer = row_buffer_make(loader->spec, engine, list);
    buffer.bytes[FIELD_STATE] *= wants(loader, list, FIELD_STATE);
    return buffer;
}

static void transfer(Loader *loader, int engine, int list) {
    RowBuffer empty = make_buffer(loader, engine, list);
    loader->list = list;
    loader->read = loader->sorted = loader->received = empty;
    int64_t count;
    TablePart *pieces = list_pieces(loader, engine, &count);
    int64_t rounds = comm_max(loader->comm, count);
    for (int64_t round = 0; round < rounds; round++) {
        row_buffer_resize(&loader->read, 0);
        if (round < count) {
            read_piece(loader, &pieces[round]);
        }
        const RowBuffer *mine = send_to_owners(loader);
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

static void load_rare(Loader *loader, int table) {
    const EmbeddingSpec *spec = loader->spec;
    int number = (int)loader->rare[table] - 1;
    const TableSpec *saved = &loader->saved.tables[table];
    int state_width = embedding_state_width(&saved->row);
    RowBuffer buffer = make_buffer(loader, spec->tables[table].engine, LIST_ROWS);
    row_buffer_resize(&buffer, 1);
    RowChunk row = row_buffer_chunk(&buffer, 0);
    void *weights = memory_alloc((size_t)saved->row.width, type_size(spec->row_type));
    float *state = row.state ? NEW(float, state_width) : NULL;
    table_read_rare(use_file(loader, number), saved->name, saved->row.width, spec->row_type,
                    weights, state_width, state);
    weights_require_finite(weights, spec->row_type, (size_t)saved->row.width,
                           loader->checkpoint->embedding_files.items[number], "rare");
    saved_fit(&loader->saved, spec, table, FIELD_WEIGHTS, 1, weights, row.weights);
    if (state) {
        saved_fit(&loader->saved, spec, table, FIELD_STATE, 1, state, row.state);
    }
    tables_import_rare(loader->tables, table, row.weights, row.state);
}

void rows_load(const Checkpoint *checkpoint, Model *model, LoadParts parts) {
    const EmbeddingSpec *spec = &model->tables->spec;
    Loader loader = {.checkpoint = checkpoint,
                     .comm = checkpoint->comm,
                     .tables = model->tables,
                     .spec = spec,
                     .saved = saved_tables(checkpoint, spec),
                     .parts = parts,
                     .trains = model->use == MODEL_TRAIN};
    count_arrays(&loader);
    for (int engine = 0; engine < spec->engine_count; engine++) {
        for (int list = LIST_ROWS; list >= 0; list--) {
            transfer(&loader, engine, list);
        }
    }
    const char *left_out = NULL;
    for (int table = 0; table < spec->table_count; table++) {
        if (loader.rare[table] > 0 && spec->tables[table].min_count > 1) {
            load_rare(&loader, table);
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
