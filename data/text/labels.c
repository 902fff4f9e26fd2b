#include "data/text/labels.h"

#include "data/rows/classes.h"
#include "data/text/cells.h"
#include "runtime/base/memory.h"

#include <stdlib.h>

enum { MOST_CLASSES = 1 << 20, MOST_LABEL_BYTES = 200, MOST_NEGATIVE_NAMES = 1000 };

// A text's number, and its lasting copy in *kept. It is -1 if that is new and there are `most`.
static int look_up(Labels *labels, const char *name, int most, const char **kept) {
    pthread_rwlock_rdlock(&labels->lock);
    int number = name_map_find(&labels->numbers, name);
    if (number < 0) {
        pthread_rwlock_unlock(&labels->lock);
        pthread_rwlock_wrlock(&labels->lock);
        number = labels->names.count < most
                     ? name_map_enter(&labels->numbers, name, labels->names.count)
                     : name_map_find(&labels->numbers, name);
        if (number == labels->names.count) {
            names_add(&labels->names, name);
        }
    }
    *kept = number < 0 ? NULL : labels->names.items[number];
    pthread_rwlock_unlock(&labels->lock);
    return number;
}

static bool is_positive(const Labels *labels, const char *text) {
    Cell cell = {.at = text, .length = strlen(text)},
         positive = {.at = labels->positive, .length = strlen(labels->positive)};
    double a, b;
    return cell_equals(cell, labels->positive) ||
           (!cell_number(cell, labels->decimal, &a) && !cell_number(positive, DECIMAL_POINT, &b) &&
            a == b);
}

static const char *read_text(Labels *labels, LabelsSeen *seen, Cell cell, float *label) {
    if (seen->last && strlen(seen->last) == cell.length &&
        !memcmp(seen->last, cell.at, cell.length)) {
        *label = seen->last_class;
        return NULL;
    }
    if (cell.length > MOST_LABEL_BYTES) {
        return "is longer than a label may be (200 bytes)";
    }
    char *text = cell_copy(cell);
    bool named = labels->kind == LABELS_NAMES, positive = !named && is_positive(labels, text);
    const char *kept = labels->positive;
    int number =
        positive ? 0 : look_up(labels, text, named ? MOST_CLASSES : MOST_NEGATIVE_NAMES, &kept);
    memory_free(text);
    if (number < 0) {
        return "is one label too many: this column has too many different values to be the label";
    }
    seen->last = kept;
    *label = seen->last_class = named ? (float)number : (float)positive;
    return NULL;
}

static const char *read_number(const Labels *labels, Cell cell, double *value) {
    int truth = cell.length > 1 ? cell_boolean(cell) : -1;
    *value = truth;
    if (truth < 0 && cell_number(cell, labels->decimal, value)) {
        return "is not a label: 0 or 1, -1 or 1, true or false, or a class's number";
    }
    if (truth < 0 && *value == -1 && labels->classes <= 2) {
        return NULL;
    }
    if (labels->classes == 0) {
        return *value >= 0 && *value <= 1
                   ? NULL
                   : "is out of range: the loss `bce` takes labels from 0 to 1";
    }
    if (labels->classes < 0) {
        return *value >= 0 ? NULL : "is out of range: a label cannot be negative";
    }
    if (*value != floor(*value)) {
        return "is not a class's number; labels that are probabilities need model.loss=bce";
    }
    return *value >= 0 && *value < labels->classes
               ? NULL
               : "is out of range: labels count from 0 and stay below model.classes; for two "
                 "other values, name that of class 1 with data.positive";
}

const char *labels_read(Labels *labels, LabelsSeen *seen, int64_t line, Cell cell, float *label) {
    unsigned digit = cell.length == 1 ? (unsigned)(cell.at[0] - '0') : 2;
    if (labels->kind == LABELS_NUMBERS && digit <= 1 && seen->zero && seen->one) {
        *label = (float)digit;
        return NULL;
    }
    // A class may well be called None.
    if (cell_is_missing(cell, NULL) &&
        (labels->kind == LABELS_NUMBERS || !cell_equals(cell, "none"))) {
        return "is missing, but every row needs a label";
    }
    double value = 0;
    const char *fault = labels->kind == LABELS_NUMBERS ? read_number(labels, cell, &value)
                                                       : read_text(labels, seen, cell, label);
    if (fault) {
        return fault;
    }
    value = labels->kind == LABELS_NUMBERS ? value : *label;
    int64_t *first = value == 0 ? &seen->zero : value == -1 ? &seen->minus_one : &seen->one;
    *first = *first ? *first : line;
    *label = value == -1 ? 0 : (float)value;
    return NULL;
}

Names labels_finish(const Labels *labels, float **renumber) {
    Names classes = {0};
    *renumber = NULL;
    if (labels->kind == LABELS_POSITIVE) {
        names_add(&classes, labels->names.count == 1 ? labels->names.items[0] : CLASS_OF_THE_REST);
        names_add(&classes, labels->positive);
    } else if (labels->kind == LABELS_NAMES) {
        classes = names_copy(&labels->names);
        schema_sort(&classes);
        *renumber = NEW(float, classes.count);
        for (int i = 0; i < classes.count; i++) {
            (*renumber)[name_map_find(&labels->numbers, classes.items[i])] = (float)i;
        }
    }
    return classes;
}

void labels_free(Labels *labels) {
    name_map_free(&labels->numbers);
    names_free(&labels->names);
}
