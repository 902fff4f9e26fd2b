// Finds Criteo's columns in a heading, under any of their usual spellings.
#include "data/rows/criteo.h"
#include "data/spec/roles.h"
#include "runtime/base/units.h"

static void set_usual_name(Heading *heading, int column, const char *name) {
    while (heading->criteo.count < heading->names.count) {
        names_add(&heading->criteo, "");
    }
    if (column >= 0) {
        heading->criteo.items[column] = text_copy(name);
    }
}

static ShortString feature_name(const char *dense, const char *id, int base, int feature) {
    ShortString name;
    bool is_dense = feature < CRITEO_DENSE;
    snprintf(name.chars, sizeof name.chars, "%s%d", is_dense ? dense : id,
             base + (is_dense ? feature : feature - CRITEO_DENSE));
    return name;
}

void heading_set_criteo(Heading *heading, int id, int label, int first) {
    set_usual_name(heading, id, "id");
    set_usual_name(heading, label, "label");
    for (int f = 0; f < CRITEO_FEATURES; f++) {
        set_usual_name(heading, first + f, feature_name("I", "C", 1, f).chars);
    }
}

static bool recognise_spelling(Heading *heading, const char *dense, const char *id, int base) {
    int columns[CRITEO_FEATURES];
    for (int f = 0; f < COUNT_OF(columns); f++) {
        columns[f] = schema_find(&heading->names, feature_name(dense, id, base, f).chars);
        if (columns[f] < 0) {
            return false;
        }
    }
    // A wider table is not Criteo's, though it numbers its columns alike.
    if (schema_find(&heading->names, feature_name(dense, dense, base + 13, 0).chars) >= 0 ||
        schema_find(&heading->names, feature_name(id, id, base + 26, 0).chars) >= 0) {
        return false;
    }
    for (int f = 0; f < COUNT_OF(columns); f++) {
        set_usual_name(heading, columns[f], feature_name("I", "C", 1, f).chars);
    }
    return true;
}

void heading_recognise(Heading *heading) {
    static const char *const labels[] = {"label", "labels", "click", "clicked", "target", "y"};
    bool found = recognise_spelling(heading, "I", "C", 1) ||
                 recognise_spelling(heading, "I", "C", 0) ||
                 recognise_spelling(heading, "int_", "cat_", 0);
    int label = -1;
    for (int i = 0; found && label < 0 && i < COUNT_OF(labels); i++) {
        label = schema_find(&heading->names, labels[i]);
        set_usual_name(heading, label, "label");
    }
}
