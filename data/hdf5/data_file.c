#include "data/hdf5/data_file.h"

#include "data/arrays/array_source.h"
#include "data/hdf5/stored_texts.h"
#include "data/rows/cells.h"

#include <strings.h>

bool data_file_recognise(const Hdf5File *file) {
    return hdf5_has(file, "sparse") || hdf5_has(file, "bags") || hdf5_has(file, "dense");
}

int64_t data_file_checksum_scope(const Schema *schema) {
    int64_t scope = (schema->label_count > 0) | schema->has_weight << 1 | schema->has_group << 2 |
                    schema->has_row_id << 3 | (int64_t)schema->dense.count << 4 |
                    (int64_t)schema->sparse.count << 24 | (int64_t)schema->bags.count << 44;
    return scope ^ (int64_t)((uint64_t)MAX(schema->label_count - 1, 0) << 58);
}

// Returns the number of the dataset's columns, or 0 if it is absent.
static int add_dataset(ArraySource *source, const Hdf5File *file, const char *path, Role role) {
    Array array = hdf5_has(file, path) ? hdf5_array(file, path) : (Array){0};
    return array.width ? array_source_field(source, role, 0, array_source_add(source, array))->count
                       : 0;
}

static void add_lists(ArraySource *source, const Hdf5File *file, const char *group,
                      const char *values, Role role, int index) {
    char *values_path = text_format("%s/%s", group, values);
    char *offsets_path = text_format("%s/offsets", group);
    int array = array_source_add(source, hdf5_array(file, values_path));
    // Bags of one length need no offsets.
    int offsets =
        role == ROLE_BAG && source->arrays[array].width > 1 && !hdf5_has(file, offsets_path)
            ? -1
            : array_source_add(source, hdf5_array(file, offsets_path));
    array_source_field(source, role, index, array)->offsets = offsets;
}

// Returns whether the file names the columns.
static bool read_column_names(const Hdf5File *file, const char *attribute, const char *prefix,
                              int count, Names *names) {
    if (count == 0 || !hdf5_read_names(file, attribute, names)) {
        schema_number_columns(names, prefix, count);
        return false;
    }
    if (names->count != count) {
        fail(EXIT_INPUT, "%s: the attribute '%s' has %d names for %d columns", file->name,
             attribute, names->count, count);
    }
    return true;
}

// Returns whether the file names them.
static bool add_bags(ArraySource *source, const Hdf5File *file) {
    if (!hdf5_has(file, "/bags")) {
        return false;
    }
    Names *names = &source->base.schema.bags, groups = hdf5_members(file, "/bags");
    bool named = hdf5_read_names(file, "bag_names", names) && names->count == groups.count;
    if (!named) {
        *names = groups;
    }
    for (int b = 0; b < names->count; b++) {
        add_lists(source, file, data_file_member("/bags", names->items[b]), "ids", ROLE_BAG, b);
    }
    return named;
}

char *data_file_member(const char *group, const char *name) {
    Text path = {0};
    text_add(&path, "%s/%s", group, strcmp(name, ".") == 0 ? "%2E" : "");
    for (const char *c = name; *c && strcmp(name, ".") != 0; c++) {
        text_add_bytes(&path, *c == '/' ? "%2F" : c, *c == '/' ? 3 : 1);
    }
    return path.chars;
}

char *data_file_label_attribute(const char *attribute, const char *name) {
    return name ? text_format("%s:%s", attribute, name) : text_copy(attribute);
}

static void read_id_formats(const Hdf5File *file, Source *source) {
    Schema *schema = &source->schema;
    Names formats = {0};
    schema_set_id_format(schema, ID_AUTO);
    source->has_id_rules =
        hdf5_read_names(file, "id_formats", &formats) && formats.count == schema_id_count(schema);
    int64_t rules = hdf5_read_integer(file, "id_rules", 1);
    if (rules < 1 || rules > ID_RULES_LATEST) {
        fail(EXIT_INPUT,
             "%s: its ids follow the rules of version %lld, and this dlrm knows 1 to %d",
             file->name, (long long)rules, ID_RULES_LATEST);
    }
    schema->id_rules = source->has_id_rules ? (int)rules : 0;
    schema->respelled = hdf5_read_integer(file, "respelled", 0) != 0;
    for (int i = 0; source->has_id_rules && i < formats.count; i++) {
        if (strcmp(formats.items[i], "hex") == 0) {
            schema->id_formats[i] = ID_HEX;
        } else if (strcmp(formats.items[i], "auto") != 0) {
            fail(EXIT_INPUT,
                 "%s: the attribute 'id_formats' holds '%s', which is neither auto nor hex",
                 file->name, formats.items[i]);
        }
    }
}

// To be freed, or NULL.
static char *read_name(const Hdf5File *file, const char *attribute) {
    AUTO(names_free) Names names = {0};
    hdf5_read_names(file, attribute, &names);
    return names.count ? text_copy(names.items[0]) : NULL;
}

static void add_row_ids(ArraySource *source, const Hdf5File *file) {
    Schema *schema = &source->base.schema;
    schema->has_row_id = hdf5_has(file, "/row_id");
    if (!schema->has_row_id) {
        return;
    }
    if (hdf5_is_group(file, "/row_id")) {
        add_lists(source, file, "/row_id", "text", ROLE_ROW_ID, 0);
    } else {
        schema->has_row_id = add_dataset(source, file, "/row_id", ROLE_ROW_ID);
    }
    char *name = read_name(file, "row_id_name");
    schema->row_id_name = name ? name : text_copy("row_id");
}

static bool has_own_dataset(const Hdf5File *file, const char *wanted, const char *usual) {
    return wanted && *wanted && !strchr(wanted, '/') && strcmp(wanted, usual) != 0 &&
           hdf5_has(file, wanted);
}

// Adds the dataset that the user names or, if the file has none such, the usual one. Sets *column
// to what that was made from, and *chosen if it is the user's.
static bool add_target(ArraySource *source, const Hdf5File *file, Role role, const char *wanted,
                       const char **column, bool *chosen) {
    const char *usual = role == ROLE_WEIGHT ? "weight" : "group";
    bool own = has_own_dataset(file, wanted, usual);
    bool found = add_dataset(source, file, text_format("/%s", own ? wanted : usual), role);
    *column = own ? text_copy(wanted) : read_name(file, text_format("%s_name", usual));
    *chosen |= own;
    return found;
}

// A manifest can hold only UTF-8, so other names are converted as those of a text file are.
static void make_utf8(Names *names) {
    for (int i = 0; i < names->count; i++) {
        char *name = cell_copy(cell_of(names->items[i]));
        memory_free(names->items[i]);
        names->items[i] = name;
    }
}

static void add_label(ArraySource *source, const Hdf5File *file, const char *path, Label label) {
    Schema *schema = &source->base.schema;
    if (schema->label_count == MOST_LABELS) {
        fail(EXIT_INPUT, "%s: there are more labels than the limit of %d", file->name, MOST_LABELS);
    }
    if (add_dataset(source, file, path, ROLE_LABEL)) {
        source->fields[source->field_count - 1].index = schema->label_count;
        schema->labels[schema->label_count++] = label;
    }
}

// `name` is that of a member of /labels, or NULL for /label.
static Label describe_label(const Hdf5File *file, const char *name) {
    char *column = read_name(file, data_file_label_attribute("label_name", name));
    Label label = {
        .name = name,
        .column = column ? column : name,
        .was_signed = hdf5_read_integer(file, data_file_label_attribute("was_signed", name), 0),
        .absent = hdf5_read_integer(file, data_file_label_attribute("all_missing", name), 0)};
    hdf5_read_names(file, data_file_label_attribute("class_names", name), &label.classes);
    make_utf8(&label.classes);
    if (label.classes.count == 2 &&
        hdf5_read_integer(file, data_file_label_attribute("one_against_rest", name), 0) &&
        !hdf5_read_names(file, data_file_label_attribute("positive", name), &label.positive)) {
        names_add(&label.positive, label.classes.items[1]);
    }
    return label;
}

static void add_stored_labels(ArraySource *source, const Hdf5File *file) {
    add_label(source, file, "/label", describe_label(file, NULL));
    if (!hdf5_has(file, "/labels") || !hdf5_is_group(file, "/labels")) {
        return;
    }
    Names names = {0}, members = hdf5_members(file, "/labels");
    if (!hdf5_read_names(file, "label_names", &names) || names.count != members.count) {
        names = members;
    }
    for (int i = 0; i < names.count; i++) {
        add_label(source, file, data_file_member("/labels", names.items[i]),
                  describe_label(file, names.items[i]));
    }
    source->base.signed_labels = true;
}

static bool has_label(const Schema *schema, const char *column) {
    for (int l = 0; l < schema->label_count; l++) {
        if (schema->labels[l].column && strcasecmp(schema->labels[l].column, column) == 0) {
            return true;
        }
    }
    return false;
}

// Returns whether a dataset that the user names is among them.
static bool add_labels(ArraySource *source, const Hdf5File *file, const ImportSpec *spec) {
    const Schema *schema = &source->base.schema;
    if (spec->label_count > 0 || !has_own_dataset(file, spec->labels[0].column, "label")) {
        add_stored_labels(source, file);
    }
    int stored = schema->label_count;
    for (int l = 0; l < import_wanted_labels(spec); l++) {
        const char *column = spec->labels[l].column;
        if (has_own_dataset(file, column, "label") && !has_label(schema, column)) {
            add_label(source, file, text_format("/%s", column),
                      (Label){.column = text_copy(column)});
        }
    }
    source->base.signed_labels |= spec->label_count > 0;
    return schema->label_count > stored;
}

static void add_checksums(ArraySource *source, const Hdf5File *file) {
    Source *base = &source->base;
    if (!hdf5_has(file, "/checksum") ||
        hdf5_read_integer(file, "checksum_scope", -1) != data_file_checksum_scope(&base->schema)) {
        return;
    }
    Array array = hdf5_array(file, "/checksum");
    if (array.type != TYPE_U32 || array.width != 1 || array.rows != base->rows) {
        fail(EXIT_INPUT, "%s must hold a uint32 for each of the %lld rows; or delete it",
             array.name, (long long)base->rows);
    }
    source->checksums = array_source_add(source, array);
    base->content = (uint64_t)hdf5_read_integer(file, "content_hash", 0);
}

Source *data_file_open(const char *path, const char *name, const ImportSpec *spec) {
    static const ImportSpec usual;
    spec = spec ? spec : &usual;
    ArraySource *source = array_source_new(name);
    Hdf5File file = hdf5_open(path, name);
    Schema *schema = &source->base.schema;
    array_source_watch(source, file.descriptor, name);
    int64_t version = hdf5_read_integer(&file, "format_version", 1);
    if (version < 1 || version > DATA_FILE_VERSION) {
        fail(EXIT_INPUT,
             "%s: the file has format version %lld, and this dlrm reads versions 1 to %d", name,
             (long long)version, DATA_FILE_VERSION);
    }
    TargetColumns *from = &schema->made_from;
    bool chosen = add_labels(source, &file, spec);
    schema->has_weight =
        add_target(source, &file, ROLE_WEIGHT, spec->weight, &from->weight, &chosen);
    schema->has_group = add_target(source, &file, ROLE_GROUP, spec->group, &from->group, &chosen);
    int dense = add_dataset(source, &file, "/dense", ROLE_DENSE);
    int sparse = add_dataset(source, &file, "/sparse", ROLE_SPARSE);
    schema->named = read_column_names(&file, "dense_names", "I", dense, &schema->dense);
    schema->named |= read_column_names(&file, "sparse_names", "C", sparse, &schema->sparse);
    schema->named |= add_bags(source, &file) && dense + sparse == 0;
    if (dense + sparse + schema->bags.count == 0) {
        fail(EXIT_INPUT, "%s: there is no /dense, /sparse or /bags, so the file has no features",
             name);
    }
    add_row_ids(source, &file);
    source->base.id_texts = stored_texts_open(&file);
    source->base.skipped = (uint64_t)hdf5_read_integer(&file, "skipped_hash", 0);
    read_id_formats(&file, &source->base);
    schema->dense_transformed = hdf5_read_integer(&file, "dense_transformed", 0) != 0;
    hdf5_read_names(&file, "missing", &schema->cells.missing);
    hdf5_read_names(&file, "not_missing", &schema->cells.not_missing);
    hdf5_read_names(&file, "bag_separator", &schema->cells.bag_separators);
    make_utf8(&schema->dense);
    make_utf8(&schema->sparse);
    make_utf8(&schema->bags);
    array_source_finish(source);
    if (!chosen) { // the checksums cover the usual datasets
        Scope *outer = scope_enter(source->base.scope);
        add_checksums(source, &file);
        scope_enter(outer);
    }
    hdf5_leave_to_arrays(&file);
    return &source->base;
}

Stamp data_file_stamp(const char *path) {
    Hdf5File file = hdf5_try_open(path);
    if (file.id < 0) {
        return (Stamp){0};
    }
    Stamp stamp = {.is_ours = hdf5_has_attribute(&file, "checksum_scope") &&
                              hdf5_has_attribute(&file, "content_hash")};
    if (stamp.is_ours) {
        hdf5_read_names(&file, "notes", &stamp.notes);
        stamp.origin = read_name(&file, "origin");
        stamp.rows = hdf5_read_integer(&file, "rows", 0);
    }
    hdf5_close(&file);
    return stamp;
}

void stamp_free(Stamp *stamp) {
    memory_free(stamp->origin);
    names_free(&stamp->notes);
}
