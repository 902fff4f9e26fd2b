#include "data/import/column_text.h"

#include "data/generated/generator.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <strings.h>

typedef struct StoredColumn {
    Role role;
    int index; // among those of its role
} StoredColumn;

typedef struct ColumnTextSource {
    Source base;
    Source *inner;
    StoredColumn column;
} ColumnTextSource;

typedef struct StoredColumns {
    Names names;
    StoredColumn *columns;
} StoredColumns;

static void list_column(StoredColumns *all, const char *name, Role role, int index) {
    int count = all->names.count;
    *APPEND(all->columns, count) = (StoredColumn){.role = role, .index = index};
    names_add(&all->names, name);
}

static void list_role(StoredColumns *all, const Names *names, Role role) {
    for (int i = 0; i < names->count; i++) {
        list_column(all, names->items[i], role, i);
    }
}

// Row ids come first, since only they have kept their text.
static StoredColumns list_columns(const Schema *file, const ImportSpec *spec) {
    const Schema *model = spec->model;
    StoredColumns all = {0};
    char *rest = file->has_row_id ? text_copy(file->row_id_name) : NULL;
    for (int i = 0; rest; i++) {
        list_column(&all, strsep(&rest, ROW_ID_JOINT), ROLE_ROW_ID, i);
    }
    list_role(&all, &file->sparse, ROLE_SPARSE);
    list_role(&all, &file->dense, ROLE_DENSE);
    list_role(&all, &file->bags, ROLE_BAG);
    for (int l = 0; l < file->label_count; l++) {
        const Label *label = &file->labels[l];
        list_column(&all,
                    label->column ? label->column
                    : label->name ? label->name
                                  : "label",
                    ROLE_LABEL, l);
    }
    if (file->has_group) {
        list_column(&all, file->made_from.group ? file->made_from.group : "group", ROLE_GROUP, 0);
    }
    if (file->has_weight) {
        list_column(&all, file->made_from.weight ? file->made_from.weight : "weight", ROLE_WEIGHT,
                    0);
    }
    // A file that does not tell its columns' names has those of the model.
    if (file->label_count == 1 && !file->labels->column && spec->labels->column) {
        list_column(&all, spec->labels->column, ROLE_LABEL, 0);
    }
    if (!file->named && model->sparse.count == file->sparse.count &&
        model->dense.count == file->dense.count) {
        list_role(&all, &model->sparse, ROLE_SPARSE);
        list_role(&all, &model->dense, ROLE_DENSE);
    }
    return all;
}

static StoredColumn find_column(const Source *file, const ImportSpec *spec) {
    AUTO_SCOPE;
    StoredColumns all = list_columns(&file->schema, spec);
    int found = schema_find(&all.names, spec->by);
    if (found < 0) {
        fail(EXIT_INPUT, "%s: there is no column '%s' (to slice by); the nearest is '%s'",
             file->name, spec->by, all.names.count ? names_nearest(&all.names, spec->by) : "");
    }
    StoredColumn column = all.columns[found]; // NOLINT(*NullDereference): one was found
    if (column.role == ROLE_BAG) {
        fail(EXIT_INPUT, "%s: column '%s' holds %s", file->name, spec->by, SLICED_LISTS_FAULT);
    }
    return column;
}

// With the fewest digits that give the same float.
static ShortString number_text(float value) {
    ShortString text = {0};
    for (int digits = 7; !isnan(value) && digits <= 9; digits++) {
        snprintf(text.chars, sizeof text.chars, "%.*g", digits, value);
        if (strtof(text.chars, NULL) == value) {
            break;
        }
    }
    return text;
}

// Generated rows stand for Criteo's text, whose hexadecimal ids have eight digits.
static ShortString id_text(const Source *file, IdFormat format, uint64_t id) {
    bool of_text = file->has_id_rules || generator_is_named(file->name);
    ShortString text = {0};
    if (!of_text || id != id_format_missing(format)) {
        snprintf(text.chars, sizeof text.chars, of_text && format == ID_HEX ? "%08llx" : "%lld",
                 (long long)id);
    }
    return text;
}

static Cell row_id_part(const char *joined, int index) {
    for (int i = 0; i < index && strchr(joined, *ROW_ID_JOINT); i++) {
        joined = strchr(joined, *ROW_ID_JOINT) + 1;
    }
    return (Cell){.at = joined, .length = strcspn(joined, ROW_ID_JOINT)};
}

static Cell cell_at(const ColumnTextSource *source, const Rows *rows, int64_t row,
                    ShortString *room) {
    const Source *file = source->inner;
    const Schema *schema = &file->schema;
    int index = source->column.index;
    switch (source->column.role) {
    case ROLE_ROW_ID:
        return row_id_part(rows_row_id(rows, row), index);
    case ROLE_SPARSE:
        *room = id_text(file, schema->id_formats[index],
                        rows->sparse[row * schema->sparse.count + index]);
        break;
    case ROLE_GROUP:
        *room = id_text(file, ID_AUTO, rows->group[row]);
        break;
    case ROLE_DENSE:
        *room = number_text(rows->dense[row * schema->dense.count + index]);
        break;
    case ROLE_WEIGHT:
        *room = number_text(rows->weight[row]);
        break;
    default: {
        const Names *classes = &schema->labels[index].classes;
        float label = rows->labels[row * schema->label_count + index];
        if (label >= 0 && label < (float)classes->count) {
            return cell_of(classes->items[(int)label]);
        }
        *room = number_text(label);
    }
    }
    return cell_of(room->chars);
}

static void read_rows(Source *base, int64_t first, int64_t count, Rows *rows) {
    const ColumnTextSource *source = (const ColumnTextSource *)base;
    AUTO(rows_free) Rows stored = {0};
    source->inner->read(source->inner, first, count, &stored);
    Schema values = base->schema;
    values.has_row_id = false;
    rows_restart(rows, &base->schema, count);
    rows_append(rows, &stored, &values, 0, count);
    for (int64_t row = 0; row < count; row++) {
        ShortString room;
        Cell cell = cell_at(source, &stored, row, &room);
        rows_set_row_id(rows, row, cell.at, cell.length);
    }
}

static bool has_hashes(const Source *file, StoredColumn column) {
    return file->has_id_rules &&
           (column.role == ROLE_GROUP ||
            (column.role == ROLE_SPARSE && file->schema.id_formats[column.index] == ID_AUTO));
}

static Source *wrap(Source *inner, StoredColumn column, const char *name) {
    Scope *outer = scope_enter(inner->scope);
    ColumnTextSource *source = NEW(ColumnTextSource, 1);
    *source = (ColumnTextSource){.base = *inner, .inner = inner, .column = column};
    source->base.read = read_rows;
    source->base.read_labels = NULL;
    source->base.schema.has_row_id = true;
    source->base.schema.row_id_name = text_copy(name);
    scope_enter(outer);
    return &source->base;
}

void column_text_apply(Source **sources, int count, const ImportSpec *spec) {
    bool warned = false;
    for (int i = 0; i < count; i++) {
        const Schema *file = &sources[i]->schema;
        if (file->has_row_id && file->row_id_name && strcasecmp(file->row_id_name, spec->by) == 0) {
            continue;
        }
        StoredColumn column = find_column(sources[i], spec);
        if (!warned && has_hashes(sources[i], column)) {
            warned = true;
            log_warning(
                "%s holds the ids of '%s' and not their text, so a value that is no whole "
                "number is shown as its hash; `dlrm convert` keeps the text with data.row_id=%s",
                sources[i]->name, spec->by, spec->by);
        }
        sources[i] = wrap(sources[i], column, spec->by);
    }
}
