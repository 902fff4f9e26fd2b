#include "data/import/relabel.h"

#include "runtime/base/numeric.h"

typedef struct RelabelledSource {
    Source base;
    Source *inner;
    Relabel *steps;
    _Atomic bool has_zero[MOST_LABELS], has_minus_one[MOST_LABELS]; // among signed labels, so far
} RelabelledSource;

// A label that is missing or has no class stays wrong, for the reader to refuse.
static float to_class(const Relabel *step, int classes, float label) {
    if (isnan(label)) {
        return NAN;
    }
    if (step->chosen) {
        return label >= 0 && label < (float)classes ? (float)step->chosen[(int)label] : INFINITY;
    }
    bool positive = false;
    for (int i = 0; i < step->value_count; i++) {
        positive |= label == step->values[i];
    }
    return step->value_count > 0 ? (float)positive : label;
}

static void check_signs(RelabelledSource *source, int label, bool zero, bool minus_one) {
    if (zero && !source->has_zero[label]) {
        source->has_zero[label] = true;
    }
    if (minus_one && !source->has_minus_one[label]) {
        source->has_minus_one[label] = true;
    }
    if (source->has_zero[label] && source->has_minus_one[label]) {
        fail(EXIT_INPUT,
             "%s: the label has both -1 and 0; labels are 0 and 1, or -1 and 1. To count all but "
             "one value as class 0, set %s; to keep all three apart, %s=mse",
             source->base.name, label_rule_key(source->steps[label].rule, "positive").chars,
             label_rule_key(source->steps[label].rule, "loss").chars);
    }
}

static void relabel(RelabelledSource *source, const float *from, float *to, int64_t count) {
    const Schema *inner = &source->inner->schema;
    int labels = source->base.schema.label_count;
    for (int l = 0; l < labels; l++) {
        const Relabel *step = &source->steps[l];
        int classes = step->from < 0 ? 0 : inner->labels[step->from].classes.count;
        bool zero = false, minus_one = false;
        for (int64_t row = 0; row < count; row++) {
            float label = step->from < 0 ? NAN : from[row * inner->label_count + step->from];
            zero |= label == 0;
            minus_one |= label == -1;
            to[row * labels + l] =
                to_class(step, classes, step->is_signed && label == -1 ? 0 : label);
        }
        if (step->is_signed) {
            check_signs(source, l, zero, minus_one);
        }
    }
}

static float *room_for_labels(const RelabelledSource *source, int64_t count) {
    return memory_resize(NULL, (size_t)count, source->inner->schema.label_count * sizeof(float));
}

typedef struct OwnLabels {
    Rows *rows;
    float *labels;
} OwnLabels;

static void put_back(void *context) {
    const OwnLabels *own = context;
    own->rows->labels = own->labels;
}

// The inner source fills all of `rows` but the labels, for which it gets room of its own.
static void read_rows(Source *base, int64_t first, int64_t count, Rows *rows) {
    RelabelledSource *source = (RelabelledSource *)base;
    rows_restart(rows, &base->schema, count);
    AUTO_FREE float *inner = room_for_labels(source, count);
    OwnLabels own = {.rows = rows, .labels = rows->labels};
    fail_push(put_back, &own);
    rows->labels = inner;
    source->inner->read(source->inner, first, count, rows);
    fail_pop();
    relabel(source, inner, rows->labels, count);
}

static void read_labels(Source *base, int64_t first, int64_t count, float *labels) {
    RelabelledSource *source = (RelabelledSource *)base;
    AUTO_FREE float *inner = room_for_labels(source, count);
    source_read_labels(source->inner, first, count, inner);
    relabel(source, inner, labels, count);
}

Source *relabel_source(Source *inner, const Relabel *steps, const Label *labels, int count) {
    bool same = count == inner->schema.label_count;
    for (int l = 0; l < count; l++) {
        same &=
            steps[l].from == l && !steps[l].is_signed && !steps[l].value_count && !steps[l].chosen;
    }
    Source *result = inner;
    if (!same) {
        RelabelledSource *source = NEW(RelabelledSource, 1);
        source->inner = inner;
        source->steps = memory_copy(steps, count * sizeof(Relabel));
        result = &source->base;
        *result = *inner;
        result->read = read_rows;
        result->read_labels = read_labels;
    }
    result->schema.label_count = count;
    for (int l = 0; l < MOST_LABELS; l++) {
        result->schema.labels[l] = l < count ? labels[l] : (Label){0};
    }
    return result;
}
