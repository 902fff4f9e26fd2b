#include "app/cli/report/report.h"
#include "app/cli/commands/commands.h"
#include "app/cli/report/markup.h"
#include "app/outputs/replace.h"
#include "runtime/base/log.h"
#include "runtime/base/partial.h"

#include <limits.h>
#include <stdio.h>

enum { TERMINAL_WIDTH = 120 };

static void add_table(Text *text, ReportTable table) {
    text_add(text, "%s", text->length ? "\n" : "");
    table_add_text(&table, INT_MAX, text);
}

static void add_sentences(Text *text, const Names *sentences) {
    for (int i = 0; i < sentences->count; i++) {
        text_add(text, "%s", i == 0 ? "\n" : "");
        markup_add_plain(text, sentences->items[i]);
        text_add(text, "\n");
    }
}

static void print_report(const Report *report) {
    Text text = {0};
    ReportTables results = report_results(report);
    for (int i = 0; i < results.count; i++) {
        add_table(&text, results.items[i]);
    }
    if (report->keys.count) {
        ReportTable settings = report_settings(report);
        table_fit(&settings, TERMINAL_WIDTH);
        add_table(&text, settings);
    }
    add_table(&text, report_resources(report));
    ReportTable unseen = report_unseen(report);
    if (unseen.count) {
        text_add(&text, "\n%s\n", report_unseen_legend(report));
        table_add_text(&unseen, TERMINAL_WIDTH, &text);
    }
    Names legend = report_legend(report);
    add_sentences(&text, &legend);
    add_sentences(&text, &report->verdicts);
    fputs(text.chars, stdout);
    fflush(stdout);
    for (int i = 0; i < report->warnings.count; i++) {
        text.length = 0;
        markup_add_plain(&text, report->warnings.items[i]);
        log_warning("%s", text.chars);
    }
}

static ExitStatus run(const Arguments *arguments) {
    static const OutputKind page = {.name = "a report", .recognise = report_is_page};
    const char *path = arguments_text(arguments, "--output", NULL);
    char *target = path ? output_check(path, &page, &(InputIds){0}) : NULL;
    Report report = report_load(&arguments->operands);
    if (target) {
        Text html = {0};
        report_add_page(&report, &html);
        partial_sweep_one(target);
        partial_write_whole(target, html.chars, html.length);
    }
    print_report(&report);
    return EXIT_DONE;
}

const Command command_report = {
    .name = "report",
    .operands = "RUN...",
    .summary = "Compare runs: their settings, results, speed and memory",
    .details = "RUN is a run directory, finished or not, or a directory of them. Runs that differ\n"
               "only in train.seed are grouped, with their mean and spread. Runs that were scored\n"
               "on the same rows are ranked, and a gap of under two standard errors is undecided.",
    .options = (const Option[]){{"--output", 'o', "REPORT.html", false,
                                 "also write a self-contained page with plots"},
                                {0}},
    .min_operands = 1,
    .max_operands = -1,
    .run = run,
};
