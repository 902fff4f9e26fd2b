#include "app/metrics/metrics.h"

#include "app/metrics/hits.h"

#include <math.h>
#include <string.h>

// Those that can choose a model.
static const struct {
    const char *name;
    int direction;     // 1 if higher is better, else -1
    const char *title; // in the headline, or NULL
    const char *format;
} criteria[] = {{"auc", 1, "AUC", "%.5f"},           {"log_loss", -1, "log loss", "%.5f"},
                {"accuracy", 1, "accuracy", "%.4f"}, {"group_auc", 1},
                {"rmse", -1, "RMSE", "%.5g"},        {"mae", -1, "MAE", "%.5g"}};

void metrics_add(Metrics *metrics, const char *name, double value) {
    REQUIRE(metrics->count < MOST_METRICS);
    metrics->items[metrics->count++] = (Metric){.name = name, .value = value};
}

Json *metrics_json(const Metrics *metrics) {
    Json *json = json_map();
    for (int i = 0; i < metrics->count; i++) {
        json_set(json, metrics->items[i].name, json_number(metrics->items[i].value));
    }
    if (metrics->calibration.count > 0) {
        JSON_SET(json, {"roc_curve", curve_json(&metrics->roc)},
                 {"calibration_curve", curve_json(&metrics->calibration)});
    }
    return json;
}

static void remove_curves(Json *metrics) {
    json_remove(metrics, "roc_curve");
    json_remove(metrics, "calibration_curve");
}

Json *metrics_without_curves(Json *metrics) {
    Json *copy = json_merge(json_map(), metrics, METRICS_DEPTH);
    AUTO(names_free) Names tasks = json_keys(json_get(copy, "tasks"));
    remove_curves(copy);
    for (int t = 0; t < tasks.count; t++) {
        remove_curves(metrics_of_task(copy, tasks.items[t]));
    }
    return copy;
}

Json *metrics_of_task(Json *metrics, const char *task) {
    return task ? json_get(json_get(metrics, "tasks"), task) : metrics;
}

double metrics_score(const Json *metrics, const char *name) {
    for (int i = 0; i < COUNT_OF(criteria); i++) {
        if (strcmp(criteria[i].name, name) == 0) {
            return criteria[i].direction * json_get_number(metrics, name);
        }
    }
    return NAN;
}

static void add_criteria(Text *text, const Json *metrics) {
    const char *separator = "";
    for (int i = 0; i < COUNT_OF(criteria); i++) {
        double value = json_get_number(metrics, criteria[i].name);
        if (criteria[i].title && !isnan(value)) {
            text_add(text, "%s%s ", separator, criteria[i].title);
            text_add(text, criteria[i].format, value);
            separator = ", ";
        }
    }
}

static void add_hits(Text *text, const Json *metrics, const char *before, const char *gap) {
    HitNames names = hit_names(hits_k_of(metrics));
    double rate = json_get_number(metrics, names.rate.chars);
    if (!isnan(rate)) {
        text_add(text, "%s%s %.4f%s%s %.4f", before, names.rate_title.chars, rate, gap,
                 names.gain_title.chars, json_get_number(metrics, names.gain.chars));
    }
}

void metrics_add_headline(Text *text, Json *metrics) {
    add_hits(text, metrics, "", ", ");
    if (hits_k_of(metrics) && json_get_number(metrics, "rows") == 0) {
        text_add(text, "has no row of two items or more");
    }
    AUTO(names_free) Names tasks = json_keys(json_get(metrics, "tasks"));
    add_criteria(text, metrics);
    for (int t = 0; t < tasks.count; t++) {
        const Json *own = metrics_of_task(metrics, tasks.items[t]);
        text_add(text, "%s%s: %s", t ? "; " : "", tasks.items[t],
                 json_get_number(own, "rows") > 0 ? "" : "no labels");
        add_criteria(text, own);
    }
}

void metrics_add_glance(Text *text, Json *metrics) {
    add_hits(text, metrics, "  ", "  ");
    AUTO(names_free) Names tasks = json_keys(json_get(metrics, "tasks"));
    for (int t = 0; t < tasks.count + (tasks.count == 0); t++) {
        const char *name = tasks.count ? tasks.items[t] : NULL;
        const Json *own = metrics_of_task(metrics, name);
        double auc = json_get_number(own, "auc"), rmse = json_get_number(own, "rmse");
        double accuracy = name ? json_get_number(own, "accuracy") : NAN;
        if (isnan(auc) && isnan(rmse) && isnan(accuracy)) {
            continue;
        }
        text_add(text, "  %s%s", name ? name : "", name ? " " : "");
        if (!isnan(auc)) {
            text_add(text, "AUC %.4f", auc);
        } else if (!isnan(rmse)) {
            text_add(text, "RMSE %.4g", rmse);
        } else {
            text_add(text, "accuracy %.4f", accuracy);
        }
    }
}
