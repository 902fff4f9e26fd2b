// A comparison of runs.
//
//   run_record.c  reads one run
//   report.c      groups the runs, and finds what differs between them
//   same_rows.c   finds whether they were scored on the same rows
//   ranking.c     puts them in order, and judges the gaps
//   tables.c      the tables, for the terminal and the page; unseen.c has one more
//   page.c        the HTML page, with plots.c, which chart.c draws, and style.c
#pragma once

#include "app/cli/report/run_record.h"
#include "app/cli/report/table.h"
#include "app/metrics/hits.h"

enum { REPORT_MAX_RUNS = 10000 };

// Finished runs that differ only in their seed. They lie side by side.
typedef struct Group {
    RunRecord *runs;
    int count;
    char *name;
} Group;

typedef struct Report {
    RunRecord *runs;
    int run_count;
    Group *groups; // the best first, if they are ranked
    int group_count;
    Names tasks;    // of all runs; the first is NULL, and stands for runs without `tasks`
    Names keys;     // of the settings that differ
    HitNames *hits; // for each K that a run has
    int hit_count;
    const char *ranked_on; // the summaries' section: "best", or without validation data "test"
    // Sentences:
    const char *order; // what the groups are ranked by, or NULL
    Names verdicts;    // for each task with rivals: which group wins, if one does
    Names notes, warnings;
} Report;

// Each path is a run directory, or a directory of runs. The report belongs to the current scope.
Report report_load(const Names *paths);

// Steps of report_load. The first returns whether all runs that were scored on `split` had the
// same rows, and else adds a warning.
bool report_check_rows(Report *report, const char *split, const char *title);
void report_rank(Report *report);

// Whether any run has that entry.
bool report_has(const Report *report, const char *section, const char *key);

// The mean and the sample deviation of a summary's number over a group.
typedef struct Spread {
    double mean, deviation;
} Spread;

Spread report_spread(const Group *group, const char *section, const char *key);

ReportTables report_results(const Report *report); // one for each task
ReportTable report_resources(const Report *report);
ReportTable report_settings(const Report *report);
ReportTable report_unseen(const Report *report); // empty if no run tells

// What the results' order, titles and signs mean, and what the shares are.
Names report_legend(const Report *report);
char *report_unseen_legend(const Report *report);

void report_add_page(const Report *report, Text *html);
void report_add_plots(const Report *report, Text *html); // a section of it

// Whether a file is such a page.
bool report_is_page(const char *path, const void *context);
