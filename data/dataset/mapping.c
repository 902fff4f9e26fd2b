#include "data/dataset/mapping.h"

#include "runtime/base/numeric.h"

#include <strings.h>

static int *find_columns(const Names *wanted, const Names *present, bool named, const char *kind,
                         const char *name, const Schema *schema) {
    int *columns = NEW(int, wanted->count);
    int absent = -1;
    for (int i = wanted->count - 1; i >= 0; i--) {
        columns[i] = schema_find(present, wanted->items[i]);
        absent = columns[i] < 0 ? i : absent;
    }
    const char *key = wanted == &schema->dense    ? "data.dense"
                      : wanted == &schema->sparse ? "data.sparse"
                                                  : "data.bags";
    const char *hint = absent >= 0 ? schema_drop_hint(schema, key, wanted->items[absent]) : "";
    if (absent >= 0 && named && present->count > 0) {
        fail(EXIT_INPUT, "%s: there is no %s column '%s'; the nearest is '%s'%s", name, kind,
             wanted->items[absent], names_nearest(present, wanted->items[absent]), hint);
    }
    if (absent >= 0 && wanted->count != present->count) {
        fail(EXIT_INPUT, "%s: there are %d %s columns where %d are expected, '%s' among them%s",
             name, present->count, kind, wanted->count, wanted->items[absent], hint);
    }
    for (int i = 0; absent >= 0 && i < wanted->count; i++) {
        columns[i] = i;
    }
    return columns;
}

static bool is_identity(const int *columns, const Names *wanted, const Names *present) {
    bool same = wanted->count == present->count;
    for (int i = 0; same && i < wanted->count; i++) {
        same = columns[i] == i;
    }
    return same;
}

static void check_id_rules(const Mapping *mapping, const Schema *wanted, const Schema *file,
                           const char *name) {
    int sparse = wanted->sparse.count;
    for (int i = 0; i < sparse + wanted->bags.count; i++) {
        int there =
            i < sparse ? mapping->sparse[i] : file->sparse.count + mapping->bags[i - sparse];
        if (file->id_formats[there] != wanted->id_formats[i]) {
            fail(EXIT_INPUT,
                 "%s: column '%s' was converted with id_format %s, but %s is in use, so equal "
                 "values would be different ids; convert it again with that data.id_format",
                 name, schema_id_column(file, there), id_format_name(file->id_formats[there]),
                 id_format_name(wanted->id_formats[i]));
        }
    }
}

int mapping_group_column(const Schema *wanted, const Schema *file) {
    const char *name = wanted->group_name, *own = file->has_group ? file->made_from.group : NULL;
    return name && !(own && strcasecmp(name, own) == 0) ? schema_find(&file->sparse, name) : -1;
}

Mapping mapping_make(const Schema *wanted, const Schema *file, const char *name, bool check_rules) {
    bool named = wanted->named && file->named;
    if (!wanted->named &&
        (wanted->dense.count != file->dense.count || wanted->sparse.count != file->sparse.count)) {
        fail(EXIT_INPUT,
             "%s: there are %d dense and %d sparse columns where %d and %d are expected%s", name,
             file->dense.count, file->sparse.count, wanted->dense.count, wanted->sparse.count,
             wanted->inherited ? ". To add columns to the model of train.init or drop some, list "
                                 "those that you want in data.dense and data.sparse"
                               : "");
    }
    Mapping mapping = {
        .dense = find_columns(&wanted->dense, &file->dense, named, "dense", name, wanted),
        .sparse = find_columns(&wanted->sparse, &file->sparse, named, "sparse", name, wanted),
        .bags = find_columns(&wanted->bags, &file->bags, true, "bag", name, wanted),
        .classes = NEW(ClassMap, wanted->label_count),
        .group = mapping_group_column(wanted, file),
    };
    if (check_rules) {
        check_id_rules(&mapping, wanted, file, name);
    }
    mapping.identical =
        is_identity(mapping.dense, &wanted->dense, &file->dense) &&
        is_identity(mapping.sparse, &wanted->sparse, &file->sparse) &&
        is_identity(mapping.bags, &wanted->bags, &file->bags) && mapping.group < 0 &&
        wanted->label_count == file->label_count && wanted->has_weight == file->has_weight &&
        wanted->has_group == file->has_group && wanted->has_row_id == file->has_row_id;
    return mapping;
}

void mapping_match_classes(Mapping *mapping, int label, const Names *wanted, NameMap *numbers,
                           const Label *file, const char *name) {
    mapping->classes[label] = class_map_make(wanted, numbers, file, name);
    mapping->identical &= mapping->classes[label].count == 0;
}

static void append_bags(const Mapping *mapping, Rows *to, const Schema *wanted, const Rows *from,
                        const Schema *file, int64_t row) {
    for (int b = 0; b < wanted->bags.count; b++) {
        const int32_t *source = from->bag_offsets + row * file->bags.count + mapping->bags[b];
        int32_t *target = to->bag_offsets + to->count * wanted->bags.count + b;
        int32_t length = source[1] - source[0];
        rows_reserve(to, wanted, to->count + 1, (int64_t)target[0] + length);
        memcpy(to->bag_ids + target[0], from->bag_ids + source[0], length * sizeof(uint64_t));
        target[1] = target[0] + length;
    }
}

void mapping_append(const Mapping *mapping, Rows *to, const Schema *wanted, const Rows *from,
                    const Schema *file) {
    if (mapping->identical) {
        rows_append(to, from, wanted, 0, from->count);
        return;
    }
    rows_reserve(to, wanted, to->count + from->count, 0);
    int dense = wanted->dense.count, sparse = wanted->sparse.count;
    for (int64_t row = 0; row < from->count; row++, to->count++) {
        int64_t at = to->count;
        for (int l = 0; l < wanted->label_count; l++) {
            to->labels[at * wanted->label_count + l] =
                class_map_apply(&mapping->classes[l], from->labels[row * file->label_count + l]);
        }
        if (wanted->has_weight) {
            to->weight[at] = from->weight[row];
        }
        if (wanted->has_group) {
            to->group[at] = mapping->group < 0
                                ? from->group[row]
                                : from->sparse[row * file->sparse.count + mapping->group];
        }
        if (wanted->has_row_id) {
            rows_set_row_id(to, at, rows_row_id(from, row), strlen(rows_row_id(from, row)));
        }
        for (int c = 0; c < dense; c++) {
            to->dense[at * dense + c] = from->dense[row * file->dense.count + mapping->dense[c]];
        }
        for (int c = 0; c < sparse; c++) {
            to->sparse[at * sparse + c] =
                from->sparse[row * file->sparse.count + mapping->sparse[c]];
        }
        append_bags(mapping, to, wanted, from, file, row);
    }
}
