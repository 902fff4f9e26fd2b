#include "app/metrics/metrics.h"

#include <math.h>
#include <string.h>

// Those that can choose a model.
static const struct {
    const char *name;
    int direction;     // 1 if higher is better, else -1
    const char *title; // in the headline, or NULL
    int digits;
} criteria[] = {{"auc", 1, "AUC", 5},
                {"log_loss", -1, "log loss", 5},
                {"accuracy", 1, "accuracy", 4},
                {"group_auc", 1}};

void metrics_add(Metrics *metrics, const char *name, double value) {
    REQUIRE(metrics->count < MOST_METRICS);
    metrics->items[metrics->count++] = (Metric){.name = name, .value = value};
}

Json *metrics_json(const Metrics *metrics) {
    Json *json = json_map();
    for (int i = 0; i < metrics->count; i++) {
        json_set(json, metrics->items[i].name, json_number(metrics->items[i].value));
    }
    if (metrics->columns) {
        Json *unseen = json_map();
        for (int c = 0; c < metrics->columns->count; c++) {
            json_set(unseen, metrics->columns->items[c], json_number(metrics->unseen[c]));
        }
        json_set(json, "unseen", unseen);
    }
    if (metrics->calibration.count > 0) {
        JSON_SET(json, {"roc_curve", curve_json(&metrics->roc)},
                 {"calibration_curve", curve_json(&metrics->calibration)});
    }
    return json;
}

Json *metrics_without_curves(Json *metrics) {
    Json *copy = json_merge(json_map(), metrics, 1);
    json_remove(copy, "roc_curve");
    json_remove(copy, "calibration_curve");
    return copy;
}

static double signed_value(const Json *metrics, const char *name) {
    for (int i = 0; i < COUNT_OF(criteria); i++) {
        if (strcmp(criteria[i].name, name) == 0) {
            return criteria[i].direction * json_get_number(metrics, name);
        }
    }
    return NAN;
}

double metrics_score(const Json *metrics, const char *by) {
    double score = signed_value(metrics, strcmp(by, "auto") == 0 ? "auc" : by);
    return isnan(score) ? signed_value(metrics, "log_loss") : score;
}

void metrics_add_headline(Text *text, const Json *metrics) {
    const char *separator = "";
    for (int i = 0; i < COUNT_OF(criteria); i++) {
        double value = json_get_number(metrics, criteria[i].name);
        if (criteria[i].title && !isnan(value)) {
            text_add(text, "%s%s %.*f", separator, criteria[i].title, criteria[i].digits, value);
            separator = ", ";
        }
    }
}
