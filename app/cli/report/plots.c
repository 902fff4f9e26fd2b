#include "app/cli/report/chart.h"
#include "app/cli/report/markup.h"
#include "app/cli/report/report.h"

static const char *title_for(const char *task, const char *title) {
    return task ? text_format("%s: %s", task, title) : title;
}

static bool aims_at(const Config *config, const char *task) {
    const char *selected =
        config->train.select_by.task ? config->train.select_by.task : config->tasks->name;
    return config->train.target_auc > 0 &&
           (task && selected ? text_equals(task, selected) : task == selected);
}

static void plot_history(const Report *report, Text *html, const char *task, const char *title,
                         Quantity x, Quantity y) {
    bool is_score =
        y == AT_VALID_AUC || y == AT_VALID_ACCURACY || y == AT_VALID_HIT_RATE || y == AT_VALID_NDCG;
    Chart chart = {.title = title_for(task, title),
                   .x = x == AT_SAMPLES
                            ? (Axis){.title = "samples", .unit = UNIT_COUNT, .from_zero = true}
                            : (Axis){.title = "time", .unit = UNIT_SECONDS, .from_zero = true},
                   .y = y == AT_TABLE_ROWS ? (Axis){.unit = UNIT_COUNT, .from_zero = true}
                                           : (Axis){.higher_is_better = is_score},
                   .settles = y == AT_LOSS};
    for (int g = 0; g < report->group_count; g++) {
        const Group *group = &report->groups[g];
        for (const RunRecord *run = group->runs; run < group->runs + group->count; run++) {
            History history = run_record_history(run, task);
            chart_add_series(&chart, run->name, g, run->finished, history.count);
            for (int i = 0; i < history.count; i++) {
                chart_add_point(&chart, history.lines[i][x], history.lines[i][y]);
            }
            if (y == AT_VALID_AUC && aims_at(run->config, task)) {
                chart_add_target(&chart, run->config->train.target_auc);
            }
        }
    }
    chart_finish(&chart, html);
}

// The best model's curve on the validation data, or without any on the test data.
static void plot_curve(const Report *report, Text *html, const char *task, const char *key,
                       Chart chart) {
    chart.title = title_for(task, chart.title);
    chart.diagonal = chart.x.from_zero = chart.y.from_zero = true;
    for (int g = 0; g < report->group_count; g++) {
        const Group *group = &report->groups[g];
        for (const RunRecord *run = group->runs; run < group->runs + group->count; run++) {
            const char *split = run_record_entry(run, NULL, "best") ? "best" : "test";
            const Json *curve = run_record_entry(run, run_record_section(split, task), key);
            int count = json_count(curve);
            chart_add_series(&chart, run->name, g, run->finished, count);
            for (int i = 0; i < count; i++) {
                const Json *point = json_at(curve, i);
                chart_add_point(&chart, json_as_number(json_at(point, 0)),
                                json_as_number(json_at(point, 1)));
            }
        }
    }
    chart_finish(&chart, html);
}

static void plot_validation(const Report *report, Text *html, const char *task, Quantity x) {
    bool has_auc = report_has(report, run_record_section("best", task), "auc");
    const struct {
        const char *title;
        Quantity y;
    } plots[] = {{has_auc ? "AUC" : "accuracy", has_auc ? AT_VALID_AUC : AT_VALID_ACCURACY},
                 {"log loss", AT_VALID_LOSS},
                 {"RMSE", AT_VALID_RMSE},
                 {"MAE", AT_VALID_MAE},
                 {"hit rate", AT_VALID_HIT_RATE},
                 {"NDCG", AT_VALID_NDCG}};
    for (int p = 0; p < COUNT_OF(plots); p++) {
        char *title = text_format("Validation %s by %s", plots[p].title,
                                  x == AT_SAMPLES ? "samples" : "time");
        plot_history(report, html, task, title, x, plots[p].y);
    }
}

// A longer legend would hide the plots if it stayed in view.
enum { STICKY_LETTERS = 400 };

void report_add_plots(const Report *report, Text *html) {
    Text charts = {0};
    const Names *tasks = &report->tasks;
    for (int by_time = 0; by_time < 2; by_time++) {
        Quantity x = by_time ? AT_SECONDS : AT_SAMPLES;
        for (int t = 0; t < tasks->count; t++) {
            plot_validation(report, &charts, tasks->items[t], x);
            plot_history(report, &charts, tasks->items[t],
                         by_time ? "Training loss by time" : "Training loss by samples", x,
                         AT_LOSS);
        }
    }
    for (int t = 0; t < tasks->count; t++) {
        plot_curve(report, &charts, tasks->items[t], "roc_curve",
                   (Chart){.title = "ROC of the best model",
                           .x = {.title = "false positive rate"},
                           .y = {.title = "true positive rate"}});
        plot_curve(report, &charts, tasks->items[t], "calibration_curve",
                   (Chart){.title = "Calibration of the best model",
                           .x = {.title = "predicted rate"},
                           .y = {.title = "observed rate"}});
    }
    plot_history(report, &charts, NULL, "Table growth: rows in all tables", AT_SAMPLES,
                 AT_TABLE_ROWS);
    if (!charts.length) {
        return;
    }
    size_t letters = 0;
    for (int g = 0; g < report->group_count; g++) {
        letters += strlen(report->groups[g].name) + 6; // with its sample of the line
    }
    text_add(html,
             "<section>\n<h2>Curves</h2>\n<p class=\"note\">A line is one run. Point at a "
             "name to pick out its lines. A triangle marks where a line leaves its plot."
             "</p>\n<div class=\"legend%s\">",
             letters <= STICKY_LETTERS ? " sticky" : "");
    for (int g = 0; g < report->group_count; g++) {
        text_add(html, "<span tabindex=\"0\"");
        markup_add_group(html, g, "key");
        text_add(html, ">");
        markup_add_html(html, report->groups[g].name);
        text_add(html, "</span>");
    }
    text_add(html, "</div>\n<div class=\"charts\">\n%s</div>\n</section>\n", charts.chars);
}
