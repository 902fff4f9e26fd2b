#include "data/mapping.h"

#include "runtime/fail.h"
#include "runtime/memory.h"
#include "runtime/numeric.h"

#include <stdlib.h>
#include <strings.h>

static int *find_columns(const Names *wanted, const Names *present, bool named, const char *kind,
                         const char *name) {
    int *columns = NEW(int, wanted->count);
    int absent = -1;
    for (int i = wanted->count - 1; i >= 0; i--) {
        columns[i] = schema_find(present, wanted->items[i]);
        absent = columns[i] < 0 ? i : absent;
    }
    if (absent >= 0 && named && present->count > 0) {
        fail(EXIT_INPUT, "%s: there is no %s column '%s'; the nearest is '%s'", name, kind,
             wanted->items[absent], names_nearest(present, wanted->items[absent]));
    }
    if (absent >= 0 && wanted->count != present->count) {
        fail(EXIT_INPUT, "%s: there are %d %s columns where %d are expected, '%s' among them", name,
             present->count, kind, wanted->count, wanted->items[absent]);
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

static bool same_classes(const Names *wanted, const Schema *file) {
    const Names *present = &file->classes;
    return names_equal(wanted, present) ||
           (file->has_positive && wanted->count == 2 && present->count == 2 &&
            strcasecmp(wanted->items[1], present->items[1]) == 0);
}

static void find_classes(Mapping *mapping, const Names *wanted, const Schema *file,
                         const char *name) {
    const Names *present = &file->classes;
    if (wanted->count == 0 || present->count == 0 || same_classes(wanted, file)) {
        return;
    }
    mapping->class_count = present->count;
    mapping->classes = NEW(float, present->count);
    for (int i = 0, next = 0; i < present->count; i++) {
        // Both lists are usually sorted, and may be long.
        int found = next;
        while (found < wanted->count && strcmp(wanted->items[found], present->items[i]) != 0) {
            found++;
        }
        found = found < wanted->count ? found : schema_find(wanted, present->items[i]);
        if (found < 0) {
            fail(EXIT_INPUT,
                 "%s: the label '%s' is not a class of the training data; the nearest is '%s'",
                 name, present->items[i], names_nearest(wanted, present->items[i]));
        }
        mapping->classes[i] = (float)found;
        next = found + 1;
    }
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
    return wanted->group_name && !file->has_group ? schema_find(&file->sparse, wanted->group_name)
                                                  : -1;
}

Mapping mapping_make(const Schema *wanted, const Schema *file, const char *name, bool check_rules) {
    bool named = wanted->named && file->named;
    if (!wanted->named &&
        (wanted->dense.count != file->dense.count || wanted->sparse.count != file->sparse.count)) {
        fail(EXIT_INPUT,
             "%s: there are %d dense and %d sparse columns where %d and %d are expected", name,
             file->dense.count, file->sparse.count, wanted->dense.count, wanted->sparse.count);
    }
    Mapping mapping = {
        .dense = find_columns(&wanted->dense, &file->dense, named, "dense", name),
        .sparse = find_columns(&wanted->sparse, &file->sparse, named, "sparse", name),
        .bags = find_columns(&wanted->bags, &file->bags, true, "bag", name),
        .group = mapping_group_column(wanted, file),
    };
    if (check_rules) {
        check_id_rules(&mapping, wanted, file, name);
    }
    find_classes(&mapping, &wanted->classes, file, name);
    mapping.identical =
        is_identity(mapping.dense, &wanted->dense, &file->dense) &&
        is_identity(mapping.sparse, &wanted->sparse, &file->sparse) &&
        is_identity(mapping.bags, &wanted->bags, &file->bags) && !mapping.classes &&
        wanted->has_label == file->has_label && wanted->has_weight == file->has_weight &&
        wanted->has_group == file->has_group && wanted->has_row_id == file->has_row_id;
    return mapping;
}

void mapping_free(Mapping *mapping) {
    free(mapping->dense);
    free(mapping->sparse);
    free(mapping->bags);
    free(mapping->classes);
}

float mapping_label(const Mapping *mapping, float label) {
    if (!mapping->classes) {
        return label;
    }
    return label >= 0 && label < (float)mapping->class_count ? mapping->classes[(int)label] : NAN;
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
        if (wanted->has_label) {
            to->label[at] = mapping_label(mapping, from->label[row]);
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

static bool is_sorted(const Names *names) {
    for (int i = 1; i < names->count; i++) {
        if (strcmp(names->items[i - 1], names->items[i]) > 0) {
            return false;
        }
    }
    return true;
}

void mapping_merge_classes(Names *classes, const Schema *file) {
    const Names *more = &file->classes;
    if (same_classes(classes, file)) {
        return;
    }
    bool sorted = is_sorted(classes) && is_sorted(more);
    int known = classes->count;
    for (int i = 0, at = 0; i < more->count; i++) {
        while (sorted && at < known && strcmp(classes->items[at], more->items[i]) < 0) {
            at++;
        }
        bool present = sorted ? at < known && strcmp(classes->items[at], more->items[i]) == 0
                              : names_find(classes, more->items[i]) >= 0;
        if (!present) {
            names_add(classes, more->items[i]);
        }
    }
    if (sorted) {
        schema_sort(classes);
    }
}
