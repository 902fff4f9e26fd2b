#include "data/import/positive.h"

#include "data/rows/classes.h"
#include "runtime/base/log.h"

enum { SCAN_STEP = 4096, MOST_SCANNED = 1 << 22 };

// Returns the one other label, or NULL if there may be several.
static const char *choose_by_name(const Source *source, const LabelSpec *wanted, Relabel *step) {
    const Label *file = &source->schema.labels[step->from];
    const Names *classes = &file->classes, *positive = &wanted->positive;
    LabelKey key = label_rule_key(wanted->rule, "positive");
    bool converted = file->positive.count > 0;
    if (converted && classes_are_same_set(positive, &file->positive)) {
        return classes->items[0];
    }
    bool *chosen = step->chosen = NEW(bool, classes->count);
    const char *rest = NULL;
    int others = 0;
    for (int i = 0; i < classes->count; i++) {
        chosen[i] = converted && i == 1 ? classes_include_all(positive, &file->positive)
                                        : classes_include(positive, classes->items[i]);
        others += !chosen[i];
        rest = chosen[i] ? rest : others == 1 ? classes->items[i] : NULL;
    }
    bool lost = converted && (others == 2 || strcmp(classes->items[0], CLASS_OF_THE_REST) == 0);
    for (int i = 0; converted && !chosen[1] && i < positive->count; i++) {
        lost |= classes_include(&file->positive, positive->items[i]);
    }
    if (lost) {
        fail(EXIT_INPUT,
             "%s: it was converted with %s=%s, not %s; convert it again, or use that value",
             source->name, key.chars, class_name_of(&file->positive), class_name_of(positive));
    }
    if (others == classes->count && others > 1) {
        fail(EXIT_INPUT, "%s: no label is '%s' (%s); the nearest is '%s'", source->name,
             class_name_of(positive), key.chars, names_nearest(classes, positive->items[0]));
    }
    if (others == classes->count) {
        log_warning("%s: no label is '%s' (%s); all are '%s'", source->name,
                    class_name_of(positive), key.chars, classes->items[0]);
    }
    return rest;
}

// What the first labels of a file hold, up to the first positive.
typedef struct LabelScan {
    bool has_positive, has_zero, has_one, has_any;
    float other; // a label that is neither 0 nor 1, or NaN
} LabelScan;

static LabelScan scan_labels(Source *source, const Relabel *step) {
    LabelScan scan = {.other = NAN};
    int stride = source->schema.label_count;
    AUTO_FREE float *labels = NEW(float, (SCAN_STEP * stride));
    int64_t end = MIN(source->rows, MOST_SCANNED);
    for (int64_t first = 0; first < end && !scan.has_positive; first += SCAN_STEP) {
        int64_t count = MIN(SCAN_STEP, end - first);
        source_read_labels(source, first, count, labels);
        for (int64_t i = 0; i < count; i++) {
            float label = labels[i * stride + step->from];
            label = step->is_signed && label == -1 ? 0 : label;
            for (int v = 0; v < step->value_count; v++) {
                scan.has_positive |= label == step->values[v];
            }
            scan.has_zero |= label == 0;
            scan.has_one |= label == 1;
            scan.has_any |= !isnan(label);
            scan.other = label == 0 || label == 1 || isnan(label) ? scan.other : label;
        }
        end = step->value_count == 0 && scan.has_any ? 0 : end; // no label can be positive
    }
    return scan;
}

// One config often serves both a log and an array made from it, whose labels are 0 and 1 already.
// Such an array is left as it is. But one file of ratings may well lack the high ones.
static void choose_by_value(Source *source, const LabelSpec *wanted, Relabel *step, bool *warned) {
    const Names *positive = &wanted->positive;
    LabelKey key = label_rule_key(wanted->rule, "positive");
    step->values = NEW(float, positive->count);
    for (int i = 0; i < positive->count; i++) {
        double number;
        if (class_name_number(positive->items[i], &number)) {
            step->values[step->value_count++] = (float)number;
        }
    }
    LabelScan scan = scan_labels(source, step);
    if (scan.has_positive || classes_include(positive, "0") || classes_include(positive, "1") ||
        (!scan.has_any && step->value_count > 0)) {
        return;
    }
    char *name = class_name_of(positive);
    bool ratings = step->value_count > 1;
    bool raw = step->value_count > 0 &&
               (source->schema.labels[step->from].name || (ratings && !scan.has_zero));
    if (isnan(scan.other) && !raw && !classes_include(positive, "-1")) {
        if (!*warned && scan.has_any) {
            log_warning("%s: its labels are 0 and 1, so class 1 is the label 1 and not '%s' (%s)",
                        source->name, name, key.chars);
            *warned = true;
        }
        step->value_count = 0;
        return;
    }
    if (step->value_count == 0 ||
        (source->rows <= MOST_SCANNED && !ratings && !isnan(scan.other))) {
        fail(EXIT_INPUT, "%s: no label is '%s' (%s); the labels are numbers, such as %g",
             source->name, name, key.chars, isnan(scan.other) ? (float)scan.has_one : scan.other);
    }
    log_warning("%s: none of the first %lld labels is %s (%s)", source->name,
                (long long)MIN(source->rows, MOST_SCANNED), name, key.chars);
}

void positive_choose(Source *source, const LabelSpec *wanted, Relabel *step,
                     PositiveFindings *findings) {
    const Label *file = &source->schema.labels[step->from];
    const char *rest = NULL;
    if (file->classes.count > 0) {
        rest = choose_by_name(source, wanted, step);
    } else {
        if (file->was_signed && classes_include(&wanted->positive, "-1")) {
            fail(EXIT_INPUT, "%s: its label -1 became 0 when it was converted; convert it with %s",
                 source->name, label_rule_key(wanted->rule, "positive").chars);
        }
        choose_by_value(source, wanted, step, &findings->warned);
    }
    if (source->rows > 0 && !file->absent) {
        findings->several |= !rest || (findings->rest && strcmp(findings->rest, rest) != 0);
        findings->rest = rest;
    }
}

Names positive_classes(const LabelSpec *wanted, const PositiveFindings *findings,
                       const Names *model) {
    if (model && model->count == 2) {
        return names_copy(model);
    }
    Names classes = {0};
    AUTO_FREE char *positive = class_name_of(&wanted->positive);
    names_add(&classes, findings->several || !findings->rest ? CLASS_OF_THE_REST : findings->rest);
    names_add(&classes, positive);
    return classes;
}
