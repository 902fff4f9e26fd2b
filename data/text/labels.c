#include "data/text/labels.h"

#include "data/rows/classes.h"

enum { MOST_CLASSES = 1 << 20, MOST_LABEL_BYTES = 200, MOST_NEGATIVE_NAMES = 1000 };

static void unlock(void *lock) {
    pthread_rwlock_unlock(lock);
}

// A text's number, and in *kept its lasting copy. It is -1 for a new text once there are `most`.
static int look_up(LabelParser *labels, const char *name, int most, const char **kept) {
    pthread_rwlock_rdlock(&labels->lock);
    fail_push(unlock, &labels->lock);
    int number = name_map_find(&labels->numbers, name);
    if (number < 0) {
        pthread_rwlock_unlock(&labels->lock);
        pthread_rwlock_wrlock(&labels->lock);
        Scope *outer = scope_enter(labels->scope);
        number = labels->names.count < most
                     ? name_map_enter(&labels->numbers, name, labels->names.count)
                     : name_map_find(&labels->numbers, name);
        if (number == labels->names.count) {
            names_add(&labels->names, name);
        }
        scope_enter(outer);
    }
    *kept = number < 0 ? NULL : labels->names.items[number];
    fail_pop();
    return number;
}

static bool is_positive(const LabelParser *labels, const char *text) {
    Cell cell = cell_of(text), positive = cell_of(labels->positive);
    double a, b;
    return cell_equals(cell, labels->positive) ||
           (!cell_number(cell, labels->decimal, &a) && !cell_number(positive, DECIMAL_POINT, &b) &&
            a == b);
}

static const char *read_text(LabelParser *labels, LabelsSeen *seen, Cell cell, float *label) {
    if (seen->last && strlen(seen->last) == cell.length &&
        !memcmp(seen->last, cell.at, cell.length)) {
        *label = seen->last_class;
        return NULL;
    }
    if (cell.length > MOST_LABEL_BYTES) {
        return "is longer than a label may be (200 bytes)";
    }
    char text[MOST_UTF8_BYTES * MOST_LABEL_BYTES + 1];
    cell = cell_as_utf8(cell, text);
    memmove(text, cell.at, cell.length);
    text[cell.length] = '\0';
    bool named = labels->kind == LABELS_AS_NAMES, positive = !named && is_positive(labels, text);
    const char *kept = labels->positive;
    int number =
        positive ? 0 : look_up(labels, text, named ? MOST_CLASSES : MOST_NEGATIVE_NAMES, &kept);
    if (number < 0) {
        return "is one label too many: this column has too many different values to be the label";
    }
    seen->last = kept;
    *label = seen->last_class = named ? (float)number : (float)positive;
    return NULL;
}

static const char *read_number(const LabelParser *labels, Cell cell, double *value) {
    int truth = cell.length > 1 ? cell_boolean(cell) : -1;
    *value = truth;
    if (truth < 0 && cell_number(cell, labels->decimal, value)) {
        return "is not a label: 0 or 1, -1 or 1, true or false, or a class's number";
    }
    if (truth < 0 && *value == -1 && label_rule_classes(labels->rule) <= 2) {
        return NULL;
    }
    if (labels->rule.range == LABELS_PROBABILITY) {
        return *value >= 0 && *value <= 1
                   ? NULL
                   : "is out of range: the loss `bce` takes labels from 0 to 1";
    }
    if (labels->rule.range == LABELS_ANY) {
        return *value >= 0 ? NULL : "is out of range: a label cannot be negative";
    }
    if (*value != floor(*value)) {
        return "is not a class's number; labels that are probabilities need model.loss=bce";
    }
    return *value >= 0 && *value < labels->rule.classes
               ? NULL
               : "is out of range: labels count from 0 and stay below model.classes; for two "
                 "other values, name that of class 1 with data.positive";
}

const char *labels_read(LabelParser *labels, LabelsSeen *seen, int64_t line, Cell cell,
                        float *label) {
    unsigned digit = cell.length == 1 ? (unsigned)(cell.at[0] - '0') : 2;
    if (labels->kind == LABELS_AS_NUMBERS && digit <= 1 && seen->zero && seen->one) {
        *label = (float)digit;
        return NULL;
    }
    // A class may well be called None.
    if (cell_is_missing(cell, NULL) &&
        (labels->kind == LABELS_AS_NUMBERS || !cell_equals(cell, "none"))) {
        return "is missing, but every row needs a label";
    }
    double value = 0;
    const char *fault = labels->kind == LABELS_AS_NUMBERS ? read_number(labels, cell, &value)
                                                          : read_text(labels, seen, cell, label);
    if (fault) {
        return fault;
    }
    value = labels->kind == LABELS_AS_NUMBERS ? value : *label;
    int64_t *first = value == 0 ? &seen->zero : value == -1 ? &seen->minus_one : &seen->one;
    *first = *first ? *first : line;
    *label = value == -1 ? 0 : (float)value;
    return NULL;
}

void labels_finish(const LabelParser *labels, ImportReport *report) {
    Names *classes = &report->classes;
    if (labels->kind == LABELS_BY_POSITIVE) {
        names_add(classes, labels->names.count == 1 ? labels->names.items[0] : CLASS_OF_THE_REST);
        names_add(classes, labels->positive);
    } else if (labels->kind == LABELS_AS_NAMES) {
        *classes = names_copy(&labels->names);
        schema_sort(classes);
        report->renumber = NEW(float, classes->count);
        for (int i = 0; i < classes->count; i++) {
            report->renumber[name_map_find(&labels->numbers, classes->items[i])] = (float)i;
        }
    }
}
