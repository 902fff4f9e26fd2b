#include "data/import/tables.h"

#include "data/arrow/array_stream.h"
#include "data/arrow/arrow_table.h"
#include "data/arrow/helper.h"
#include "data/hdf5/columns.h"
#include "data/hdf5/data_file.h"
#include "data/import/numpy.h"
#include "data/text/text_table.h"
#include "runtime/base/log.h"

// Whether each column is used. While the roles are unknown, all are.
static bool *used_columns(const Heading *heading, const ImportSpec *spec, const char *name) {
    bool *used = NEW(bool, heading->names.count);
    if (!roles_are_known(heading, spec)) {
        return memset(used, true, (size_t)heading->names.count);
    }
    Roles roles = roles_resolve(heading, spec, name);
    for (int i = 0; i < roles.use_count; i++) {
        used[roles.uses[i].column] = true;
    }
    return used;
}

// In place there are no strings, no lists of dense values, and no ids but whole numbers.
static bool needs_cells(const Hdf5File *file, const Heading *heading, const ImportSpec *spec) {
    if (spec->missing.count > 0 || spec->not_missing.count > 0 || spec->row_id.count > 1 ||
        spec->by) {
        return true;
    }
    Roles roles = roles_resolve(heading, spec, file->name);
    for (int u = 0; !columns_are_matrix(file) && u < roles.use_count; u++) {
        Role role = roles.uses[u].role;
        const char *name = heading->names.items[roles.uses[u].column];
        if (hdf5_holds_text(file, name)) {
            return true;
        }
        Array array = hdf5_array(file, name);
        bool ids = role == ROLE_SPARSE || role == ROLE_BAG || role == ROLE_GROUP;
        if (ids ? type_is_float(array.type) && import_id_rules(spec) > 1
                : role == ROLE_DENSE && array.width > 1) {
            return true;
        }
    }
    return false;
}

bool tables_include(const char *path, Format format, const ImportSpec *spec, bool may_be_unknown) {
    AUTO_SCOPE;
    if (format == FORMAT_NPZ) {
        return numpy_archive_columns(path).count > 0;
    }
    if (format != FORMAT_HDF5) {
        return format == FORMAT_TEXT || format == FORMAT_ARROW || format == FORMAT_FRAME;
    }
    Hdf5File file = hdf5_open(path, path);
    Heading heading = data_file_recognise(&file) ? (Heading){0} : columns_heading(&file, spec);
    return heading.names.count > 0 &&
           (roles_are_known(&heading, spec) ? needs_cells(&file, &heading, spec) : may_be_unknown);
}

// Counts and vocabularies lie beside the columns, and have other lengths than most arrays. Returns
// how many are left.
static int drop_side_arrays(ColumnArray *columns, int count) {
    int64_t rows = 0;
    for (int c = 0, most = 0; c < MIN(count, 100); c++) {
        int same = 0;
        for (int other = 0; other < count; other++) {
            same += columns[other].array.rows == columns[c].array.rows;
        }
        if (columns[c].array.rows > 1 &&
            (same > most || (same == most && columns[c].array.rows > rows))) {
            most = same;
            rows = columns[c].array.rows;
        }
    }
    int kept = 0;
    for (int c = 0; c < count; c++) {
        if (rows == 0 || columns[c].array.rows == rows) {
            columns[kept++] = columns[c];
        } else {
            log_warning("%s has another length than most arrays, and is left out",
                        columns[c].array.name);
        }
    }
    return kept;
}

static struct ArrowArrayStream *open_arrays(ColumnArray *columns, const Heading *heading,
                                            const ImportSpec *spec, int64_t *rows) {
    int count = heading->names.count;
    return array_stream_open(
        columns, roles_are_known(heading, spec) ? count : drop_side_arrays(columns, count), rows);
}

static Names read_hdf5_texts(const ColumnArray *column, int64_t first, int64_t count) {
    return hdf5_read_texts(&column->array, first, count);
}

static struct ArrowArrayStream *open_hdf5(const char *path, const ImportSpec *spec, int64_t *rows) {
    Hdf5File file = hdf5_open(path, path);
    Heading heading = columns_heading(&file, spec);
    bool *used = used_columns(&heading, spec, path);
    Array matrix = columns_are_matrix(&file) ? hdf5_array(&file, "data") : (Array){0};
    ColumnArray *columns = NEW(ColumnArray, heading.names.count);
    for (int c = 0; c < heading.names.count; c++) {
        ColumnArray *column = &columns[c];
        column->name = heading.names.items[c];
        if (matrix.width) {
            *column = (ColumnArray){.name = column->name, .array = matrix, .width = 1, .first = c};
        } else if (used[c]) {
            column->read_texts = hdf5_holds_text(&file, column->name) ? read_hdf5_texts : NULL;
            column->array =
                (column->read_texts ? hdf5_text_array : hdf5_array)(&file, column->name);
            column->width = column->array.width;
        }
    }
    hdf5_leave_to_arrays(&file);
    return open_arrays(columns, &heading, spec, rows);
}

static struct ArrowArrayStream *open_npz(const char *path, const ImportSpec *spec, int64_t *rows) {
    Heading heading = {.names = numpy_archive_columns(path)};
    heading_recognise(&heading);
    bool *used = used_columns(&heading, spec, path);
    ColumnArray *columns = NEW(ColumnArray, heading.names.count);
    for (int c = 0; c < heading.names.count; c++) {
        char *name = heading.names.items[c];
        columns[c] =
            used[c] ? numpy_archive_column(path, name, spec->scratch) : (ColumnArray){.name = name};
    }
    return open_arrays(columns, &heading, spec, rows);
}

static struct ArrowArrayStream *find_frame(const char *path, const ImportSpec *spec) {
    for (const Frame *frame = spec->frames; frame && frame->name; frame++) {
        if (text_equals(frame->name, path + strlen(FRAME_PREFIX))) {
            return frame->stream;
        }
    }
    fail(EXIT_INPUT,
         "%s: this was a frame in a program's memory; pass it to dlrm.train again, or name a file",
         path);
}

Table *tables_open(const char *path, Format format, const ImportSpec *spec) {
    if (format == FORMAT_TEXT) {
        return text_table_open(path, spec);
    }
    int64_t rows = 0;
    struct ArrowArrayStream *stream = format == FORMAT_FRAME ? find_frame(path, spec)
                                      : format == FORMAT_ARROW
                                          ? helper_open(path, import_id_rules(spec), &rows)
                                      : format == FORMAT_NPZ ? open_npz(path, spec, &rows)
                                                             : open_hdf5(path, spec, &rows);
    return arrow_table_open(stream, path, rows);
}
