#include "data/dataset/check.h"

#include "data/rows/label_hint.h"
#include "data/rows/times.h"

#include <stdlib.h>

static bool obeys(LabelRule rule, float label) {
    return rule.range == LABELS_PROBABILITY ? label >= 0 && label <= 1
           : rule.range == LABELS_FINITE
               ? isfinite(label)
               : label >= 0 && label < (float)rule.classes && label == (float)(int)label;
}

__attribute__((noreturn)) static void refuse_label(const char *place, LabelRule rule, float label) {
    char *what =
        rule.task ? text_format("the label of the task %s", rule.task) : text_copy("the label");
    if (rule.range == LABELS_PROBABILITY) {
        fail(EXIT_INPUT, "%s: %s is %g, but the loss `bce` takes labels from 0 to 1; %s", place,
             what, label, label_hint(rule, label));
    }
    if (rule.range == LABELS_FINITE) {
        fail(EXIT_INPUT, "%s: %s is %g, but must be a finite 32-bit float", place, what, label);
    }
    fail(EXIT_INPUT, "%s: %s is %g, but must be a whole number from 0 to %d, as %s is %d; %s",
         place, what, label, rule.classes - 1, label_rule_key(rule, "classes").chars, rule.classes,
         label_hint(rule, label));
}

// Data files and arrays may hold any ids there.
static void check_times(const ReaderSpec *spec, const Rows *rows, int64_t row, int64_t number) {
    const Names *bags = &dataset_schema(spec->dataset)->bags;
    const int32_t *offsets = rows->bag_offsets + 2 * row;
    int more = (offsets[2] - offsets[1]) - (offsets[1] - offsets[0]);
    if (more < 0 || more > (spec->times == TIMES_WITH_NEXT)) {
        fail(EXIT_INPUT,
             "%s: the list '%s' has %d %s than '%s', and must have a time for each item",
             dataset_locate(spec->dataset, number), bags->items[1], abs(more),
             more > 0 ? "more" : "fewer", bags->items[0]);
    }
    for (int32_t i = offsets[1]; i < offsets[2]; i++) {
        if (rows->bag_ids[i] > (uint64_t)MOST_ITEM_SECONDS) {
            fail(EXIT_INPUT,
                 "%s: time %d of the list '%s' is not a whole number of seconds from 0 to %lld",
                 dataset_locate(spec->dataset, number), i - offsets[1] + 1, bags->items[1],
                 MOST_ITEM_SECONDS);
        }
    }
}

void check_rows(const ReaderSpec *spec, const Rows *rows, int64_t first) {
    for (int64_t i = 0; spec->times != TIMES_NONE && i < rows->count; i++) {
        check_times(spec, rows, i, first + i);
    }
    int count = dataset_schema(spec->dataset)->label_count;
    for (int l = 0; l < count; l++) {
        LabelRule rule = spec->labels.of[l];
        for (int64_t i = 0; rule.range != LABELS_ANY && i < rows->count; i++) {
            float label = rows->labels[i * count + l];
            if (!obeys(rule, label) && !(rule.task && isnan(label))) {
                refuse_label(dataset_locate(spec->dataset, first + i), rule, label);
            }
        }
    }
    for (int64_t i = 0; rows->weight && i < rows->count; i++) {
        if (!(rows->weight[i] >= 0 && isfinite(rows->weight[i]))) {
            fail(EXIT_INPUT, "%s: the weight is %g, but must be finite and not negative",
                 dataset_locate(spec->dataset, first + i), rows->weight[i]);
        }
    }
}
