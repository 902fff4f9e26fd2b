#include "data/import/numpy.h"

#include "data/arrays/array_source.h"
#include "data/import/zip.h"
#include "data/rows/criteo.h"
#include "data/spec/roles.h"
#include "runtime/base/files.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_HEADER_BYTES = 4096, MOST_COLUMNS = 1 << 16 };

// The text after a key of the header, which is a Python dictionary.
static const char *header_value(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "': (") : "";
}

static Type read_type(const char *header, const char *name) {
    static const struct {
        const char *code; // with its closing quote
        Type type;
    } types[] = {{"|i1'", TYPE_I8},  {"<i2'", TYPE_I16}, {"<i4'", TYPE_I32}, {"<i8'", TYPE_I64},
                 {"|u1'", TYPE_U8},  {"<u2'", TYPE_U16}, {"<u4'", TYPE_U32}, {"<u8'", TYPE_U64},
                 {"<f4'", TYPE_F32}, {"<f8'", TYPE_F64}, {"|b1'", TYPE_U8}};
    const char *code = header_value(header, "descr");
    for (int i = 0; i < COUNT_OF(types); i++) {
        if (text_starts_with(code, types[i].code)) {
            return types[i].type;
        }
    }
    fail(EXIT_INPUT, "%s: the type '%.*s' is not a little-endian integer, float32 or float64", name,
         (int)strcspn(code, "'"), code);
}

static Array read_array(int descriptor, char *name) {
    unsigned char start[12];
    char header[MOST_HEADER_BYTES + 1] = "";
    uint32_t length = 0;
    file_read_at(descriptor, name, start, sizeof start, 0);
    int length_bytes = start[6] == 1 ? 2 : 4;
    memcpy(&length, start + 8, (size_t)length_bytes);
    if (memcmp(start, "\x93NUMPY", 6) != 0 || length > MOST_HEADER_BYTES) {
        fail(EXIT_INPUT, "%s: this is not a NumPy array of numbers", name);
    }
    file_read_at(descriptor, name, header, length, 8 + length_bytes);
    int64_t shape[2] = {-1, 1}, offset = 8 + length_bytes + length;
    const char *at = header_value(header, "shape");
    for (int d = 0; d < 2 && *at >= '0' && *at <= '9'; d++) {
        char *end;
        shape[d] = strtoll(at, &end, 10);
        at = end + strspn(end, "L, ");
    }
    if (*at != ')' || shape[0] < 0 || shape[1] < 1 || shape[1] > MOST_COLUMNS) {
        fail(EXIT_INPUT, "%s: the array must have a line for each row, and 1 to %d columns", name,
             MOST_COLUMNS);
    }
    Array array = array_contiguous(name, descriptor, offset, read_type(header, name), shape[0],
                                   (int)shape[1]);
    array.by_column = text_starts_with(header_value(header, "fortran_order"), "True");
    if ((lseek(descriptor, 0, SEEK_END) - offset) / (int64_t)array_row_bytes(&array) < array.rows) {
        fail(EXIT_INPUT, "%s: the file is cut short of its %lld rows", name, (long long)array.rows);
    }
    return array;
}

static void add_array(ArraySource *source, Role role, int descriptor, char *name) {
    Array array = read_array(array_source_watch(source, descriptor, name), name);
    array_source_field(source, role, 0, array_source_add(source, array));
}

// The fields are the dense values, the ids and perhaps the labels.
static Source *finish(ArraySource *source) {
    Schema *schema = &source->base.schema;
    ArrayField *ids = &source->fields[1];
    ids->type = ids->type == TYPE_I32 ? TYPE_U32 : ids->type; // the bits of a hex id
    schema_number_columns(&schema->dense, "I", source->fields[0].count);
    schema_number_columns(&schema->sparse, "C", ids->count);
    schema->named = schema->dense.count == CRITEO_DENSE && ids->count == CRITEO_IDS;
    schema_set_id_format(schema, schema->named ? ID_HEX : ID_AUTO);
    schema->label_count = source->field_count == 3;
    source->base.signed_labels = true;
    return array_source_finish(source);
}

Names numpy_set_of(const char *path) {
    static const char *const endings[] = {"dense.npy", "sparse.npy", "labels.npy"};
    Names set = {0};
    for (int own = 0; own < COUNT_OF(endings); own++) {
        for (int i = 0; text_ends_with(path, endings[own]) && i < COUNT_OF(endings); i++) {
            int stem = (int)(strlen(path) - strlen(endings[own]));
            *APPEND(set.items, set.count) = text_format("%.*s%s", stem, path, endings[i]);
        }
    }
    return set;
}

Source *numpy_open_set(const char *path) {
    static const Role roles[] = {ROLE_DENSE, ROLE_SPARSE, ROLE_LABEL};
    Names set = numpy_set_of(path);
    if (set.count != COUNT_OF(roles)) {
        fail(EXIT_INPUT,
             "%s: .npy files come as NAME_dense.npy, NAME_sparse.npy and NAME_labels.npy", path);
    }
    ArraySource *source = array_source_new(path);
    for (int i = 0; i < set.count; i++) {
        if (roles[i] != ROLE_LABEL || !file_is_absent(set.items[i])) {
            add_array(source, roles[i], file_open_input(set.items[i]), set.items[i]);
        }
    }
    source->base.schema.dense_transformed = type_is_float(source->fields[0].type);
    return finish(source);
}

Source *numpy_open_archive(const char *path, const ImportSpec *spec) {
    static const char *const members[] = {"X_int.npy", "X_cat.npy", "y.npy"};
    static const Role roles[] = {ROLE_DENSE, ROLE_SPARSE, ROLE_LABEL};
    ArraySource *source = array_source_new(path);
    for (int i = 0; i < COUNT_OF(members); i++) {
        int descriptor = zip_unpack(path, members[i], spec->scratch);
        if (descriptor >= 0) {
            add_array(source, roles[i], descriptor, text_format("%s: %s", path, members[i]));
        } else if (roles[i] != ROLE_LABEL) {
            fail(EXIT_INPUT, "%s: there is no %s; a .npz file holds X_int, X_cat and y", path,
                 members[i]);
        }
    }
    Source *result = finish(source);
    result->schema.dense_transformed = roles_source_looks_log_transformed(result);
    return result;
}
