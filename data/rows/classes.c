#include "data/rows/classes.h"

#include "data/rows/cells.h"

#include <stdlib.h>
#include <strings.h>

bool class_name_number(const char *name, double *number) {
    Cell cell = cell_of(name);
    int truth = cell_boolean(cell);
    *number = truth;
    return truth >= 0 || !cell_number(cell, DECIMAL_POINT, number);
}

bool class_names_match(const char *a, const char *b) {
    double x, y;
    return strcasecmp(a, b) == 0 ||
           (class_name_number(a, &x) && class_name_number(b, &y) && x == y);
}

bool classes_include(const Names *values, const char *name) {
    for (int i = 0; i < values->count; i++) {
        if (class_names_match(values->items[i], name)) {
            return true;
        }
    }
    return false;
}

bool classes_include_all(const Names *values, const Names *some) {
    for (int i = 0; i < some->count; i++) {
        if (!classes_include(values, some->items[i])) {
            return false;
        }
    }
    return true;
}

bool classes_are_same_set(const Names *a, const Names *b) {
    return classes_include_all(a, b) && classes_include_all(b, a);
}

char *class_name_of(const Names *values) {
    return names_join(values, " or ");
}

bool classes_have_numbers(const Names *classes) {
    double number;
    for (int i = 0; i < classes->count; i++) {
        if (class_name_number(classes->items[i], &number)) {
            return true;
        }
    }
    return false;
}

static bool same_classes(const Names *wanted, const Label *file) {
    const Names *present = &file->classes;
    return names_equal(wanted, present) ||
           (file->positive.count > 0 && wanted->count == 2 && present->count == 2 &&
            class_names_match(wanted->items[1], present->items[1]));
}

static bool is_sorted(const Names *names) {
    for (int i = 1; i < names->count; i++) {
        if (strcmp(names->items[i - 1], names->items[i]) > 0) {
            return false;
        }
    }
    return true;
}

static void number_names_once(NameMap *numbers, const Names *names) {
    for (int i = numbers->tree ? names->count : 0; i < names->count; i++) {
        name_map_enter(numbers, names->items[i], i);
    }
}

void classes_merge(ClassMerge *merge, Names *classes, const Label *file) {
    const Names *more = &file->classes;
    if (more->count == 0 || same_classes(classes, file)) {
        return;
    }
    merge->unsorted |= !is_sorted(more);
    if (classes->count == 0) {
        names_free(classes);
        *classes = names_copy(more);
        return;
    }
    merge->unsorted |= !merge->known.tree && !is_sorted(classes);
    number_names_once(&merge->known, classes);
    for (int i = 0; i < more->count; i++) {
        if (name_map_enter(&merge->known, more->items[i], classes->count) == classes->count) {
            names_add(classes, more->items[i]);
        }
    }
    if (classes->count == 2 && !merge->unsorted) { // same_classes looks at class 1
        schema_sort(classes);
    }
}

void classes_finish_merge(ClassMerge *merge, Names *classes) {
    if (merge->known.tree && !merge->unsorted) {
        schema_sort(classes);
    }
    name_map_free(&merge->known);
}

static void pair_by_name(ClassMap *map, const Names *wanted, NameMap *numbers,
                         const Names *present) {
    number_names_once(numbers, wanted);
    map->pairs = NEW(ClassPair, present->count);
    for (int i = 0; i < present->count; i++) {
        int found = name_map_find(numbers, present->items[i]);
        found = found >= 0 ? found : schema_find(wanted, present->items[i]);
        if (found < 0) {
            fail(EXIT_INPUT,
                 "%s: the label '%s' is not a class of the training data; the nearest is '%s'",
                 map->name, present->items[i], names_nearest(wanted, present->items[i]));
        }
        map->pairs[map->count++] = (ClassPair){.label = (float)i, .wanted = (float)found};
    }
}

static int compare_pairs(const void *left, const void *right) {
    const ClassPair *a = left, *b = right;
    return (a->label > b->label) - (a->label < b->label);
}

static void pair_by_value(ClassMap *map, const Names *wanted) {
    map->pairs = NEW(ClassPair, wanted->count);
    for (int i = 0; i < wanted->count; i++) {
        double number;
        if (class_name_number(wanted->items[i], &number)) {
            map->pairs[map->count++] = (ClassPair){.label = (float)number, .wanted = (float)i};
        }
    }
    qsort(map->pairs, (size_t)map->count, sizeof(ClassPair), compare_pairs);
    for (const ClassPair *pair = map->pairs + 1; pair < map->pairs + map->count; pair++) {
        if (pair[-1].label == pair->label) {
            fail(EXIT_INPUT,
                 "%s: its labels are numbers, which cannot tell the classes '%s' and '%s' apart; "
                 "give its text instead",
                 map->name, wanted->items[(int)pair[-1].wanted], wanted->items[(int)pair->wanted]);
        }
    }
}

ClassMap class_map_make(const Names *wanted, NameMap *numbers, const Label *file,
                        const char *name) {
    ClassMap map = {.name = name};
    if (wanted->count == 0 || same_classes(wanted, file)) {
        return map;
    }
    if (file->positive.count > 0 && wanted->count > 2) {
        fail(EXIT_INPUT,
             "%s: it was converted with data.positive=%s, so it has two classes where %d are in "
             "use; convert all files alike",
             name, file->classes.items[1], wanted->count);
    }
    if (file->classes.count > 0) {
        pair_by_name(&map, wanted, numbers, &file->classes);
    } else if (classes_have_numbers(wanted)) {
        pair_by_value(&map, wanted);
    }
    return map;
}

float class_map_apply(const ClassMap *map, float label) {
    if (map->count == 0 || isnan(label)) {
        return label;
    }
    int guess = label >= 0 && label < (float)map->count ? (int)label : 0;
    const ClassPair *pair = map->pairs[guess].label == label
                                ? &map->pairs[guess]
                                : bsearch(&(ClassPair){.label = label}, map->pairs,
                                          (size_t)map->count, sizeof(ClassPair), compare_pairs);
    if (!pair) {
        fail(EXIT_INPUT,
             "%s: the label %.9g is none of the named classes of the training data; convert all "
             "files in one command, so that they share their classes",
             map->name, label);
    }
    return pair->wanted;
}
