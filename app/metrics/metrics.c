#include "app/metrics/metrics.h"
#include "runtime/base/memory.h"

#include <stdlib.h>

Metrics metrics_undefined(void) {
    return (Metrics){.auc = NAN,
                     .auc_error = NAN,
                     .group_auc = NAN,
                     .group_auc_by_rows = NAN,
                     .log_loss = NAN,
                     .normalized_entropy = NAN,
                     .calibration = NAN,
                     .accuracy = NAN,
                     .top_k_accuracy = NAN,
                     .weighted_auc = NAN,
                     .weighted_log_loss = NAN};
}

static void add_number(Text *text, const char *name, double value) {
    text_add(text, ", \"%s\": ", name);
    text_add_json_number(text, value);
}

static void add_unseen(Text *text, const Metrics *metrics) {
    text_add(text, ", \"unseen\": {");
    for (int column = 0; column < metrics->columns.count; column++) {
        text_add(text, "%s", column ? ", " : "");
        text_add_json_string(text, metrics->columns.items[column]);
        text_add(text, ": ");
        text_add_json_number(text, metrics->unseen[column]);
    }
    text_add(text, "}");
}

void metrics_add_json(Text *text, const Metrics *metrics, bool with_curves) {
    text_add(text, "\"rows\": %lld", (long long)metrics->rows);
    add_number(text, "auc", metrics->auc);
    add_number(text, "auc_standard_error", metrics->auc_error);
    add_number(text, "log_loss", metrics->log_loss);
    add_number(text, "accuracy", metrics->accuracy);
    if (metrics->top_k) {
        text_add(text, ", \"top_k\": %d", metrics->top_k);
        add_number(text, "top_k_accuracy", metrics->top_k_accuracy);
    } else {
        add_number(text, "normalized_entropy", metrics->normalized_entropy);
        add_number(text, "calibration", metrics->calibration);
    }
    if (metrics->grouped) {
        text_add(text, ", \"groups\": %lld", (long long)metrics->groups);
        add_number(text, "group_auc", metrics->group_auc);
        add_number(text, "group_auc_by_rows", metrics->group_auc_by_rows);
    }
    if (metrics->weighted) {
        add_number(text, "weighted_auc", metrics->weighted_auc);
        add_number(text, "weighted_log_loss", metrics->weighted_log_loss);
    }
    if (metrics->unseen) {
        add_unseen(text, metrics);
    }
    if (with_curves && metrics->curves) {
        text_add(text, ", \"roc_curve\": ");
        curve_add_json(text, &metrics->curves->roc);
        text_add(text, ", \"calibration_curve\": ");
        curve_add_json(text, &metrics->curves->calibration);
    }
}

void metrics_free(Metrics *metrics) {
    memory_free(metrics->curves);
    memory_free(metrics->unseen);
    names_free(&metrics->columns);
    metrics->curves = NULL;
    metrics->unseen = NULL;
}
