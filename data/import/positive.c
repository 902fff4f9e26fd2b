#include "data/import/positive.h"

#include "data/rows/classes.h"
#include "runtime/base/log.h"

enum { SCAN_STEP = 4096, MOST_SCANNED = 1 << 22 };

typedef struct TwoClassSource {
    Source base;
    Source *inner;
    float positive; // the inner label, where those are bare numbers
    bool *chosen;   // else: for each of the inner classes, whether it is class 1
} TwoClassSource;

// A label that is missing or has no class stays wrong, for the reader to refuse.
static void relabel(const TwoClassSource *source, float *labels, int64_t count) {
    float classes = (float)source->inner->schema.classes.count;
    for (int64_t i = 0; i < count; i++) {
        float label = labels[i];
        if (!source->chosen) {
            labels[i] = isnan(label) ? NAN : (float)(label == source->positive);
        } else {
            labels[i] = label >= 0 && label < classes ? (float)source->chosen[(int)label] : NAN;
        }
    }
}

static void read_rows(Source *base, int64_t first, int64_t count, Rows *rows) {
    const TwoClassSource *source = (const TwoClassSource *)base;
    source->inner->read(source->inner, first, count, rows);
    relabel(source, rows->labels, count);
}

static void read_labels(Source *base, int64_t first, int64_t count, float *labels) {
    const TwoClassSource *source = (const TwoClassSource *)base;
    source_read_labels(source->inner, first, count, labels);
    relabel(source, labels, count);
}

// The wrapper lies in the inner source's scope, so closing it closes both.
static Source *wrap(Source *inner, float positive, bool *chosen) {
    TwoClassSource *source = NEW(TwoClassSource, 1);
    *source =
        (TwoClassSource){.base = *inner, .inner = inner, .positive = positive, .chosen = chosen};
    source->base.schema = schema_copy(&inner->schema);
    source->base.read = read_rows;
    source->base.read_labels = read_labels;
    return &source->base;
}

// Sets *rest to the one other label, or to NULL if there may be several.
static Source *choose_by_name(Source *source, const char *positive, const char **rest) {
    const Names *classes = &source->schema.classes;
    bool lumped = source->schema.has_positive && strcmp(classes->items[0], CLASS_OF_THE_REST) == 0;
    bool *chosen = NEW(bool, classes->count);
    int others = 0;
    for (int i = 0; i < classes->count; i++) {
        chosen[i] = !(lumped && i == 0) && class_names_match(classes->items[i], positive);
        others += !chosen[i];
        *rest = chosen[i] ? *rest : others == 1 ? classes->items[i] : NULL;
    }
    if (source->schema.has_positive && !chosen[0]) {
        if (!chosen[1]) {
            fail(EXIT_INPUT,
                 "%s: it was converted with data.positive=%s, not %s; convert it again, or use "
                 "that value",
                 source->name, classes->items[1], positive);
        }
        return source;
    }
    if (others == classes->count && others > 1) {
        fail(EXIT_INPUT, "%s: no label is '%s' (data.positive); the nearest is '%s'", source->name,
             positive, names_nearest(classes, positive));
    }
    if (others == classes->count) {
        log_warning("%s: no label is '%s' (data.positive); all are '%s'", source->name, positive,
                    classes->items[0]);
    }
    return wrap(source, NAN, chosen);
}

// What the first labels of a file hold, up to the first positive.
typedef struct LabelScan {
    bool has_positive, has_one;
    float other; // a label that is neither 0 nor 1, or NaN
} LabelScan;

static LabelScan scan_labels(Source *source, float positive) {
    LabelScan scan = {.other = NAN};
    float labels[SCAN_STEP];
    int64_t end = MIN(source->rows, MOST_SCANNED);
    for (int64_t first = 0; first < end && !scan.has_positive; first += SCAN_STEP) {
        int64_t count = MIN(SCAN_STEP, end - first);
        source_read_labels(source, first, count, labels);
        for (int64_t i = 0; i < count; i++) {
            scan.has_positive |= labels[i] == positive;
            scan.has_one |= labels[i] == 1;
            scan.other = labels[i] == 0 || labels[i] == 1 ? scan.other : labels[i];
        }
        end = isnan(positive) ? 0 : end; // no label can be it
    }
    return scan;
}

// One config often serves both a log and an array made from it, whose labels are 0 and 1 already.
// Such an array is left as it is.
static Source *choose_by_value(Source *source, const char *positive, bool *warned) {
    double number;
    float value = class_name_number(positive, &number) ? (float)number : NAN;
    LabelScan scan = scan_labels(source, value);
    if (scan.has_positive || value == 0 || value == 1) {
        return wrap(source, value, NULL);
    }
    if (isnan(scan.other) && value != -1) {
        if (!*warned && source->rows > 0) {
            log_warning("%s: its labels are 0 and 1, so class 1 is the label 1 and not '%s' "
                        "(data.positive)",
                        source->name, positive);
            *warned = true;
        }
        return source;
    }
    if (isnan(value) || source->rows <= MOST_SCANNED) {
        fail(EXIT_INPUT, "%s: no label is '%s' (data.positive); the labels are numbers, such as %g",
             source->name, positive, isnan(scan.other) ? (float)scan.has_one : scan.other);
    }
    log_warning("%s: none of the first %d labels is %s (data.positive)", source->name, MOST_SCANNED,
                positive);
    return wrap(source, value, NULL);
}

void positive_apply(Source **sources, int count, const ImportSpec *spec) {
    const char *rest = NULL;
    bool warned = false, several = false;
    for (int i = 0; i < count; i++) {
        const char *own = NULL;
        Scope *outer = scope_enter(sources[i]->scope);
        if (sources[i]->schema.label_count) {
            sources[i] = sources[i]->schema.classes.count > 0
                             ? choose_by_name(sources[i], spec->positive, &own)
                             : choose_by_value(sources[i], spec->positive, &warned);
        }
        scope_enter(outer);
        several |= sources[i]->rows > 0 && (!own || (rest && strcmp(rest, own) != 0));
        rest = sources[i]->rows > 0 ? own : rest;
    }
    Names classes = {0};
    if (spec->model && spec->model->classes.count == 2) {
        classes = names_copy(&spec->model->classes);
    } else {
        names_add(&classes, several || !rest ? CLASS_OF_THE_REST : rest);
        names_add(&classes, spec->positive);
    }
    for (int i = 0; i < count; i++) {
        if (sources[i]->schema.label_count) {
            Scope *outer = scope_enter(sources[i]->scope);
            names_free(&sources[i]->schema.classes);
            sources[i]->schema.classes = names_copy(&classes);
            sources[i]->schema.has_positive = true;
            scope_enter(outer);
        }
    }
}
