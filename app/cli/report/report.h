// A comparison of runs.
//
//   run_record.c reads one run
//   report.c   groups the runs, and finds what differs between them
//   tables.c   the tables of results and of settings, for the terminal and the page
//   page.c     the HTML page, with chart.c and style.c
#pragma once

#include "app/cli/report/run_record.h"
#include "app/cli/report/table.h"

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
    Group *groups;
    int group_count;
    Names tasks;    // of all runs; the first is NULL, and stands for runs without `tasks`
    Names keys;     // of the settings that differ
    Names warnings; // sentences
} Report;

// Each path is a run directory, or a directory of runs. The report belongs to the current scope.
Report report_load(const Names *paths);

// The mean and the sample deviation of a summary's number over a group.
typedef struct Spread {
    double mean, deviation;
} Spread;

Spread report_spread(const Group *group, const char *section, const char *key);

ReportTable report_results(const Report *report);
ReportTable report_resources(const Report *report);
ReportTable report_settings(const Report *report);

// What the results' signs mean.
extern const char report_legend[];

// For each task with something to say: which group leads, and how surely.
Names report_verdicts(const Report *report);

void report_add_page(const Report *report, Text *html);

// Whether a file is such a page.
bool report_is_page(const char *path, const void *context);
