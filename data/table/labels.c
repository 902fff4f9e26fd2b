#include "data/table/labels.h"

#include "data/rows/classes.h"
#include "data/rows/label_hint.h"

enum { MOST_CLASSES = 1 << 20, MOST_LABEL_BYTES = 200, MOST_NEGATIVE_NAMES = 1000 };

void labels_open(LabelParser *labels) {
    labels->scope = scope_current();
    labels->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    labels->met = NEW(_Atomic bool, labels->spec.positive.count);
}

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

// The positive value that a text is, or NULL.
static const char *find_positive(const LabelParser *labels, const char *text) {
    const Names *values = &labels->spec.positive;
    double own, other;
    bool is_number = !cell_number(cell_of(text), labels->decimal, &own);
    const char *found = NULL;
    for (int i = 0; i < values->count; i++) {
        if (cell_equals(cell_of(text), values->items[i]) ||
            (is_number && !cell_number(cell_of(values->items[i]), DECIMAL_POINT, &other) &&
             (own == other || (other != floor(other) &&
                               own == (float)other)))) { // a float32 that was printed in full
            found = values->items[i];
            if (!labels->met[i]) { // threads would else contend for its cache line
                labels->met[i] = true;
            }
        }
    }
    return found;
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
    const char *kept = find_positive(labels, text);
    bool named = labels->kind != LABELS_BY_POSITIVE, positive = kept != NULL;
    int number =
        positive ? 0 : look_up(labels, text, named ? MOST_CLASSES : MOST_NEGATIVE_NAMES, &kept);
    if (number < 0) {
        return "is one label too many: this column has too many different values to be the label";
    }
    seen->last = kept;
    *label = seen->last_class = named ? (float)number : (float)positive;
    return NULL;
}

// The hint is for all of the first rows, and not for this one alone.
static const char *out_of_range(const LabelParser *labels, LabelsSeen *seen, const char *cause,
                                double value) {
    double telling = value < 0 ? value : fmax(value, labels->largest);
    AUTO_FREE char *hint =
        label_hint(labels->spec.rule, telling > 1 && labels->has_fractions ? INFINITY : telling);
    snprintf(seen->fault, sizeof seen->fault, "is out of range%s; %s", cause, hint);
    return seen->fault;
}

static const char *no_number(LabelsSeen *seen, LabelRule rule) {
    snprintf(
        seen->fault, sizeof seen->fault,
        "is not a label: 0 or 1, -1 or 1, true or false, or a class's number; where numbers and "
        "words mix, list those of class 1 in %s",
        label_rule_key(rule, "positive").chars);
    return seen->fault;
}

static const char *read_number(const LabelParser *labels, LabelsSeen *seen, Cell cell,
                               double *value) {
    LabelRule rule = labels->spec.rule;
    int truth = cell.length > 1 ? cell_boolean(cell) : -1;
    *value = truth;
    const char *fault = truth < 0 ? cell_number(cell, labels->decimal, value) : NULL;
    if (import_keeps_numbers(&labels->spec)) {
        return fault;
    }
    if (fault) {
        return no_number(seen, rule);
    }
    if (*value == -1 && label_rule_classes(rule) <= 2) {
        return NULL;
    }
    if (rule.range == LABELS_PROBABILITY) {
        return *value >= 0 && *value <= 1
                   ? NULL
                   : out_of_range(labels, seen, ": the loss `bce` takes labels from 0 to 1",
                                  *value);
    }
    if (*value < 0) {
        return out_of_range(labels, seen, ": a class cannot be negative", *value);
    }
    return rule.range == LABELS_ANY ? NULL
           : *value != floor(*value)
               ? out_of_range(labels, seen, ": a class is a whole number", *value)
           : *value >= rule.classes ? out_of_range(labels, seen, "", *value)
                                    : NULL;
}

// A class may well be called None, unless the others are numbers.
static bool is_missing(const LabelParser *labels, Cell cell) {
    const LabelSpec *spec = &labels->spec;
    if (!cell_is_missing(cell, spec->name ? labels->missing : NULL)) {
        return false;
    }
    for (int i = 0; i < labels->not_missing->count; i++) {
        if (cell_equals(cell, labels->not_missing->items[i])) {
            return false;
        }
    }
    return labels->kind == LABELS_AS_NUMBERS || !cell_equals(cell, "none") ||
           (spec->name &&
            (classes_have_numbers(&spec->positive) || schema_find(labels->missing, "none") >= 0));
}

bool labels_may_be_class(const LabelParser *labels, Cell cell) {
    return !cell_is_missing(cell, NULL) || cell_equals(cell, "none") || !labels->has_two_values;
}

bool labels_cell_is_number(Cell cell, Decimal decimal) {
    double value;
    return cell_boolean(cell) >= 0 || !cell_number(cell, decimal, &value);
}

static bool reads_as_number(LabelParser *labels, Cell cell) {
    if (labels->kind != LABELS_AS_EITHER) {
        return labels->kind == LABELS_AS_NUMBERS;
    }
    bool number = labels_cell_is_number(cell, labels->decimal);
    if (number && !labels->has_number) {
        labels->has_number = true;
    }
    return number;
}

const char *labels_read(LabelParser *labels, LabelsSeen *seen, int64_t line, Cell cell,
                        float *label) {
    unsigned digit = cell.length == 1 ? (unsigned)(cell.at[0] - '0') : 2;
    if (labels->kind == LABELS_AS_NUMBERS && digit <= 1 && seen->zero && seen->one) {
        *label = (float)digit;
        return NULL;
    }
    if (is_missing(labels, cell)) {
        *label = NAN;
        return labels->spec.name ? NULL
               : labels_may_be_class(labels, cell)
                   ? "is missing, but every row needs a label; if it is a class, list it in "
                     "data.not_missing, and the labels of class 1 in data.positive"
                   : "is missing, but every row needs a label";
    }
    double value = 0;
    bool number = reads_as_number(labels, cell);
    const char *fault =
        number ? read_number(labels, seen, cell, &value) : read_text(labels, seen, cell, label);
    if (fault) {
        return fault;
    }
    value = number ? value : *label;
    bool for_zero = value == -1 && !import_keeps_numbers(&labels->spec);
    int64_t *first = value == 0 ? &seen->zero : for_zero ? &seen->minus_one : &seen->one;
    *first = *first ? *first : line;
    *label = for_zero ? 0 : (float)value;
    return NULL;
}

static char *list_some(const Names *names) {
    Names first = {.items = memory_copy(names->items, names->count * sizeof(char *)),
                   .count = names->count};
    schema_sort(&first);
    first.count = MIN(first.count, 6);
    return text_format("'%s'%s", names_join(&first, "', '"),
                       names->count > first.count ? " and more" : "");
}

static void finish_positive(const LabelParser *labels, const LabelsSeen *seen, const char *name,
                            ImportReport *report, Label *label) {
    const Names *values = &labels->spec.positive, *others = &labels->names;
    LabelKey key = label_rule_key(labels->spec.rule, "positive");
    char *positive = class_name_of(values), *some = list_some(others);
    bool ratings =
        values->count > 1 && classes_have_numbers(values); // a file may lack the high ones
    if (!seen->one && others->count > 1 && !ratings) {
        fail(EXIT_INPUT, "%s: no label is '%s' (%s); the labels are %s", name, positive, key.chars,
             some);
    }
    if (!seen->one && others->count > 0) {
        import_note(report, "%s: no label is '%s' (%s); all are %s", name, positive, key.chars,
                    some);
    } else if (others->count > 1 && values->count == 1) {
        import_note(report, "%s: the labels %s all count as class 0", name, some);
    }
    for (int i = 0; seen->one && i < values->count; i++) {
        if (!labels->met[i]) {
            import_note(report, "%s: no label is '%s' (%s)", name, values->items[i], key.chars);
        }
    }
    names_add(&label->classes, others->count == 1 ? others->items[0] : CLASS_OF_THE_REST);
    names_add(&label->classes, positive);
}

// Returns the class of each provisional number.
static float *finish_names(const LabelParser *labels, const char *name, Names *classes) {
    LabelRule rule = labels->spec.rule;
    int most = label_rule_classes(rule);
    if (most > 0 && labels->names.count > most) {
        fail(EXIT_INPUT,
             "%s: there are %d different labels (%s), but the model has %d classes; set %s=%d or, "
             "for two classes, list those of class 1 in %s%s",
             name, labels->names.count, list_some(&labels->names), most,
             label_rule_key(rule, "classes").chars, labels->names.count,
             label_rule_key(rule, "positive").chars,
             labels->spec.name ? ". A text that means no label belongs in data.missing" : "");
    }
    *classes = names_copy(&labels->names);
    schema_sort(classes);
    float *renumber = NEW(float, classes->count);
    for (int i = 0; i < classes->count; i++) {
        renumber[name_map_find(&labels->numbers, classes->items[i])] = (float)i;
    }
    return renumber;
}

void labels_finish(const LabelParser *labels, const LabelsSeen *seen, const char *name,
                   ImportReport *report, int index) {
    Label *label = &report->labels[index];
    label->was_signed = seen->minus_one > 0;
    label->absent = labels->spec.name && !seen->zero && !seen->one && !seen->minus_one;
    if (labels->kind == LABELS_BY_POSITIVE) {
        finish_positive(labels, seen, name, report, label);
    } else if (labels->has_number && labels->names.count > 0) {
        fail(EXIT_INPUT,
             "%s: the column '%s' has both numbers and the labels %s; list those of class 1 in %s, "
             "or what means no label in data.missing",
             name, labels->spec.column, list_some(&labels->names),
             label_rule_key(labels->spec.rule, "positive").chars);
    } else if (labels->kind == LABELS_AS_NAMES || labels->names.count > 0) {
        report->renumber[index] = finish_names(labels, name, &label->classes);
    }
}
