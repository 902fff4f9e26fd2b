#include "data/hdf5/columns.h"

#include "data/arrays/array_source.h"
#include "data/rows/criteo.h"

static Names list_datasets(const Hdf5File *file) {
    Names members = hdf5_members(file, "/"), datasets = {0};
    for (int i = 0; i < members.count; i++) {
        if (!hdf5_is_group(file, members.items[i])) {
            names_add(&datasets, members.items[i]);
        }
    }
    if (datasets.count == 0) {
        fail(EXIT_INPUT,
             "%s: this HDF5 file has no datasets at its root: neither /sparse nor one for each "
             "column. If pandas wrote it, save the table as Parquet or CSV",
             file->name);
    }
    return datasets;
}

bool columns_are_matrix(const Hdf5File *file) {
    Names members = list_datasets(file);
    return members.count == 1 && strcmp(members.items[0], "data") == 0;
}

static Heading matrix_heading(const Hdf5File *file, const ImportSpec *spec) {
    int width = hdf5_array(file, "data").width;
    Heading heading = {.names = names_copy(&spec->columns)};
    if (heading.names.count == 0 && width == CRITEO_FEATURES + 1) {
        schema_number_columns(&heading.names, "I", CRITEO_DENSE);
        schema_number_columns(&heading.names, "C", CRITEO_IDS);
        names_add(&heading.names, "label");
    }
    if (heading.names.count != width) {
        fail(EXIT_INPUT, "%s: name the %d columns of its matrix, in order, with data.columns",
             file->name, width);
    }
    return heading;
}

Heading columns_heading(const Hdf5File *file, const ImportSpec *spec) {
    Heading heading = columns_are_matrix(file) ? matrix_heading(file, spec)
                                               : (Heading){.names = list_datasets(file)};
    heading_recognise(&heading);
    return heading;
}

Source *columns_open(const char *path, const ImportSpec *spec) {
    ArraySource *source = array_source_new(path);
    const Hdf5File opened = hdf5_open(path, path), *file = &opened;
    array_source_watch(source, file->descriptor, file->name);
    Heading heading = columns_heading(file, spec);
    Roles roles = roles_resolve(&heading, spec, file->name);
    bool matrix = columns_are_matrix(file);
    if (matrix) {
        array_source_add(source, hdf5_array(file, "data"));
    }
    for (const ColumnUse *use = roles.uses; use < roles.uses + roles.use_count; use++) {
        const char *name = heading.names.items[use->column];
        int array = matrix ? 0 : array_source_add(source, hdf5_array(file, name));
        ArrayField *field = array_source_field(source, use->role, use->index, array);
        field->column = matrix ? use->column : 0;
        field->count = matrix ? 1 : field->count;
        if (field->count != 1 && use->role != ROLE_BAG) {
            fail(EXIT_INPUT,
                 "%s: '%s' has %d values a row, so it belongs in data.bags or data.dense",
                 file->name, name, field->count);
        }
    }
    source->base.schema = roles.schema;
    source->base.signed_labels = true;
    hdf5_leave_to_arrays(file);
    Source *result = array_source_finish(source);
    result->schema.dense_transformed =
        heading.criteo.count && roles_source_looks_log_transformed(result);
    return result;
}
