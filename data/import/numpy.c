#include "data/import/numpy.h"

#include "data/arrays/array_source.h"
#include "data/import/npy.h"
#include "data/import/zip.h"
#include "data/rows/criteo.h"
#include "data/spec/roles.h"
#include "runtime/base/files.h"

static void add_array(ArraySource *source, Role role, int descriptor, char *name) {
    Array array = npy_open_array(array_source_watch(source, descriptor, name), name);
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
            fail(EXIT_INPUT,
                 "%s: there is no %s; a .npz file holds X_int, X_cat and y, or an array for each "
                 "column",
                 path, members[i]);
        }
    }
    Source *result = finish(source);
    result->schema.dense_transformed = roles_source_looks_log_transformed(result);
    return result;
}

Names numpy_archive_columns(const char *path) {
    Names members = zip_members(path), columns = {0};
    bool reference =
        names_find(&members, "X_int.npy") >= 0 || names_find(&members, "X_cat.npy") >= 0;
    for (int i = 0; !reference && i < members.count; i++) {
        if (text_ends_with(members.items[i], ".npy")) {
            members.items[i][strlen(members.items[i]) - strlen(".npy")] = '\0';
            names_add(&columns, members.items[i]);
        }
    }
    return columns;
}

ColumnArray numpy_archive_column(const char *path, char *name, const char *scratch) {
    int descriptor = zip_unpack(path, text_format("%s.npy", name), scratch);
    ColumnArray column = npy_open_column(descriptor, text_format("%s: %s.npy", path, name));
    column.name = name;
    return column;
}
