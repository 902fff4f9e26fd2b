// One page with no script and nothing to fetch, so that it can be mailed or attached to a ticket.
#include "app/cli/report/markup.h"
#include "app/cli/report/reach.h"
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

// What a whole bar stands for. That leaves room to tell the longest usual run from a wild one.
static double seconds_of_a_bar(const Report *report) {
    RunExtent *extents = NEW(RunExtent, report->group_count);
    double seconds[STAGES], longest = 0;
    int count = 0;
    for (int g = 0; g < report->group_count; g++) {
        double total = stage_seconds(&report->groups[g], seconds);
        if (total > 0) {
            extents[count++] = (RunExtent){total, g, report->groups[g].runs->finished};
            longest = fmax(longest, total);
        }
    }
    return fmin(1.2 * reach_of_runs(extents, count, WILD_AMOUNT, 0), longest);
}

static void add_times(const Report *report, Text *html) {
    double seconds[STAGES], longest = seconds_of_a_bar(report);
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
                     s, 100 * seconds[s] / fmax(longest, total), stages[s],
                     text_duration(seconds[s]).chars, 100 * seconds[s] / total);
        }
        text_add(html, "</div><div>%s%s</div>\n", text_duration(total).chars,
                 total > longest ? " (cut off)" : "");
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
    for (int i = 0; i < report->verdicts.count; i++) {
        add_paragraph(html, "verdict", report->verdicts.items[i]);
    }
    text_add(html, "<h2>Results</h2>\n");
    ReportTables results = report_results(report);
    for (int i = 0; i < results.count; i++) {
        table_add_html(&results.items[i], html);
    }
    Names legend = report_legend(report);
    add_paragraph(html, "note", names_join(&legend, " "));
    if (report->keys.count) {
        add_table(html, "Settings that differ", report_settings(report));
    }
    report_add_plots(report, html);
    ReportTable unseen = report_unseen(report);
    if (unseen.count) {
        add_table(html, "Unseen ids", unseen);
        add_paragraph(html, "note", report_unseen_legend(report));
    }
    add_table(html, "Speed and memory", report_resources(report));
    add_times(report, html);
    text_add(html, "<p class=\"note\">Written by dlrm %s.</p>\n</body>\n</html>\n", DLRM_VERSION);
}

bool report_is_page(const char *path, UNUSED const void *context) {
    return file_starts_with(path, head);
}
