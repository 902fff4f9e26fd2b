// One page with no script and nothing to fetch, so that it can be mailed or attached to a ticket.
#include "app/cli/report/chart.h"
#include "app/cli/report/markup.h"
#include "app/cli/report/report.h"
#include "app/cli/report/style.h"
#include "runtime/base/files.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'\">\n";

static void add_paragraph(Text *html, const char *kind, const char *text) {
    text_add(html, "<p class=\"%s\">", kind);
    markup_add_html(html, text);
    text_add(html, "</p>\n");
}

static void add_table(Text *html, const char *title, ReportTable table) {
    text_add(html, "<h2>%s</h2>\n", title);
    table_add_html(&table, html);
}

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
    Chart chart = {
        .title = title_for(task, title),
        .x = x == AT_SAMPLES ? (Axis){.title = "samples", .unit = UNIT_COUNT, .from_zero = true}
                             : (Axis){.title = "time", .unit = UNIT_SECONDS, .from_zero = true},
        .y = y == AT_TABLE_ROWS ? (Axis){.unit = UNIT_COUNT, .from_zero = true} : (Axis){0},
        .settles = y == AT_LOSS};
    for (int g = 0; g < report->group_count; g++) {
        const Group *group = &report->groups[g];
        for (const RunRecord *run = group->runs; run < group->runs + group->count; run++) {
            History history = run_record_history(run, task);
            chart_add_series(&chart, run->name, g, history.count);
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
            chart_add_series(&chart, run->name, g, count);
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
    bool has_auc = false;
    for (int i = 0; i < report->run_count; i++) {
        has_auc |=
            !isnan(run_record_number(&report->runs[i], run_record_section("best", task), "auc"));
    }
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

static void add_charts(const Report *report, Text *html) {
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
    text_add(html, "<section>\n<h2>Curves</h2>\n<p class=\"note\">A line is one run. Point at a "
                   "name to pick out its lines.</p>\n<div class=\"legend\">");
    for (int g = 0; g < report->group_count; g++) {
        text_add(html, "<span tabindex=\"0\"");
        markup_add_group(html, g, "key");
        text_add(html, ">");
        markup_add_html(html, report->groups[g].name);
        text_add(html, "</span>");
    }
    text_add(html, "</div>\n<div class=\"charts\">\n%s</div>\n</section>\n", charts.chars);
}

enum { STAGES = 5 };
static const char *const stages[STAGES] = {"training steps", "waiting for input", "evaluating",
                                           "saving", "start-up and the rest"};

// Returns their sum, or NaN. For an unfinished run they reach as far as its latest checkpoint.
static double stage_seconds(const Group *group, double *seconds) {
    const char *whole = group->runs->finished ? "seconds" : "seconds_accounted";
    seconds[1] = report_spread(group, NULL, "seconds_waiting").mean;
    seconds[0] = report_spread(group, NULL, "seconds_training").mean - seconds[1];
    seconds[2] = report_spread(group, NULL, "seconds_evaluating").mean;
    seconds[3] = report_spread(group, NULL, "seconds_saving").mean;
    double known = seconds[0] + seconds[1] + seconds[2] + seconds[3];
    seconds[4] = fmax(report_spread(group, NULL, whole).mean - known, 0);
    return known + seconds[4];
}

static void add_times(const Report *report, Text *html) {
    double seconds[STAGES], longest = 0;
    for (int g = 0; g < report->group_count; g++) {
        longest = fmax(longest, stage_seconds(&report->groups[g], seconds));
    }
    if (longest == 0) {
        return;
    }
    text_add(html, "<h2>Where the time went</h2>\n<figure><div class=\"times\">\n");
    for (int g = 0; g < report->group_count; g++) {
        double total = stage_seconds(&report->groups[g], seconds);
        if (!(total > 0)) {
            continue;
        }
        markup_add_element(html, "div", report->groups[g].name);
        text_add(html, "<div class=\"bar\">");
        for (int s = 0; s < STAGES; s++) {
            text_add(html,
                     "<span class=\"t%d\" style=\"width:%.2f%%\" title=\"%s: %s, %.0f%%\"></span>",
                     s, 100 * seconds[s] / longest, stages[s], text_duration(seconds[s]).chars,
                     100 * seconds[s] / total);
        }
        text_add(html, "</div><div>%s</div>\n", text_duration(total).chars);
    }
    text_add(html, "</div><div class=\"legend\">");
    for (int s = 0; s < STAGES; s++) {
        text_add(html, "<span class=\"t%d\">%s</span>", s, stages[s]);
    }
    text_add(html, "</div></figure>\n");
}

void report_add_page(const Report *report, Text *html) {
    char *title = report->run_count > 1 ? text_format("%d runs compared", report->run_count)
                                        : text_copy(report->runs->name);
    text_add(html, "%s", head);
    markup_add_element(html, "title", title);
    style_add(html, report->group_count);
    text_add(html, "</head>\n<body>\n");
    markup_add_element(html, "h1", title);
    for (int i = 0; i < report->warnings.count; i++) {
        add_paragraph(html, "warning", report->warnings.items[i]);
    }
    Names verdicts = report_verdicts(report);
    for (int i = 0; i < verdicts.count; i++) {
        add_paragraph(html, "verdict", verdicts.items[i]);
    }
    add_table(html, "Results", report_results(report));
    text_add(html, "<p class=\"note\">%s</p>\n", report_legend);
    if (report->keys.count) {
        ReportTable settings = report_settings(report);
        table_fit(&settings, 160);
        add_table(html, "Settings that differ", settings);
    }
    add_charts(report, html);
    add_table(html, "Speed and memory", report_resources(report));
    add_times(report, html);
    text_add(html, "<p class=\"note\">Written by dlrm %s.</p>\n</body>\n</html>\n", DLRM_VERSION);
}

bool report_is_page(const char *path, UNUSED const void *context) {
    return file_starts_with(path, head);
}
