#include "data/rows/label_hint.h"

#include <math.h>

enum { MOST_CLASSES = 1 << 20 };

char *label_hint(LabelRule rule, double label) {
    LabelKey loss = label_rule_key(rule, "loss"), classes = label_rule_key(rule, "classes");
    Text hint = {0};
    if (label >= 2 && label < MOST_CLASSES && label == floor(label)) {
        text_add(&hint, "classes count from 0, so labels up to %.0f need %s=%.0f", label,
                 classes.chars, label + 1);
        if (rule.range == LABELS_PROBABILITY) {
            text_add(&hint, " with %s=softmax", loss.chars);
        }
        text_add(&hint, "; ");
    } else if (label > 0 && label < 1) {
        text_add(&hint, "probabilities need %s=bce; ", loss.chars);
    }
    text_add(
        &hint,
        "for ratings or amounts, set %s=mse; for two classes, list the labels of class 1 in %s",
        loss.chars, label_rule_key(rule, "positive").chars);
    return hint.chars;
}
