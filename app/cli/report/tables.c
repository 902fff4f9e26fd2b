#include "app/cli/report/report.h"

#include "runtime/base/name_map.h"

typedef enum Form { FORM_WHOLE, FORM_SCORE, FORM_COUNT, FORM_BYTES, FORM_TIME, FORM_TEXT } Form;

typedef struct Column {
    const char *title, *section, *key;
    Form form;
} Column;

static const Column results[] = {
    {"best AUC", "best", "auc", FORM_SCORE},
    {"best log loss", "best", "log_loss", FORM_SCORE},
    {"group AUC", "best", "group_auc", FORM_SCORE},
    {"accuracy", "best", "accuracy", FORM_SCORE},
    {"top-k", "best", "top_k_accuracy", FORM_SCORE},
    {"final AUC", "valid", "auc", FORM_SCORE},
    {"final log loss", "valid", "log_loss", FORM_SCORE},
    {"test AUC", "test", "auc", FORM_SCORE},
    {"test log loss", "test", "log_loss", FORM_SCORE},
    {"best step", "best", "step", FORM_WHOLE},
    {"steps", NULL, "steps", FORM_WHOLE},
};

static const Column resources[] = {
    {"device", NULL, "device", FORM_TEXT},
    {"ranks", NULL, "ranks", FORM_WHOLE},
    {"samples/s", NULL, "samples_per_s", FORM_COUNT},
    {"time", NULL, "seconds", FORM_TIME},
    {"memory per rank", NULL, "peak_memory_bytes", FORM_BYTES},
    {"GPU memory", NULL, "peak_device_bytes", FORM_BYTES},
    {"table rows", NULL, "table_rows", FORM_COUNT},
};

const char report_legend[] =
    "Best and final are on the validation data; test is the best model's. For one run, ± is AUC's\n"
    "standard error over the rows. For the mean of several seeds, it is their standard deviation.";

// Accuracy says little about clicks, and takes AUC's place only where there is none.
static bool applies(const Column *column, const RunRecord *run) {
    const char *device = run_record_text(run, NULL, "device");
    if (strcmp(column->key, "peak_device_bytes") == 0) {
        return device && strcmp(device, "cpu") != 0;
    }
    return strcmp(column->key, "accuracy") != 0 || isnan(run_record_number(run, "best", "auc")) ||
           strcmp(config_choice(run->config, "train.select_by").chars, column->key) == 0;
}

static void add_cell(ReportTable *table, const Column *column, const Group *group) {
    Spread spread = report_spread(group, column->section, column->key);
    if (group->count == 1 && strcmp(column->key, "auc") == 0) {
        spread.deviation = run_record_number(group->runs, column->section, "auc_standard_error");
    }
    const char *text = run_record_text(group->runs, column->section, column->key);
    if (column->form == FORM_TEXT || isnan(spread.mean) || !applies(column, group->runs)) {
        table_add_cell(table, "%s", column->form == FORM_TEXT && text ? text : "");
    } else if (column->form == FORM_SCORE) {
        table_add_cell(table, isnan(spread.deviation) ? "%.4f" : "%.4f ±%.4f", spread.mean,
                       spread.deviation);
    } else if (column->form == FORM_WHOLE) {
        table_add_cell(table, "%.0f", spread.mean);
    } else {
        ShortString brief = column->form == FORM_COUNT   ? text_count(spread.mean)
                            : column->form == FORM_BYTES ? text_bytes(spread.mean)
                                                         : text_duration(spread.mean);
        table_add_cell(table, "%s", brief.chars);
    }
}

static ReportTable tabulate(const Report *report, const Column *columns, int count,
                            bool with_members) {
    ReportTable table = {.numbers = true};
    table_add_row(&table, -1, false);
    table_add_cell(&table, "run");
    for (int c = 0; c < count; c++) {
        table_add_cell(&table, "%s", columns[c].title);
    }
    for (int g = 0; g < report->group_count; g++) {
        const Group *group = &report->groups[g];
        int members = with_members && group->count > 1 ? group->count : 0;
        for (int m = -1; m < members; m++) {
            Group part = m < 0 ? *group : (Group){.runs = group->runs + m, .count = 1};
            table_add_row(&table, g, m >= 0);
            if (part.count > 1) {
                table_add_cell(&table, "%s (mean of %d seeds)", group->name, group->count);
            } else {
                table_add_cell(&table, "%s%s", part.runs->name,
                               part.runs->finished ? "" : " (unfinished)");
            }
            for (int c = 0; c < count; c++) {
                add_cell(&table, &columns[c], &part);
            }
        }
    }
    table_drop_empty_columns(&table);
    return table;
}

ReportTable report_results(const Report *report) {
    return tabulate(report, results, COUNT_OF(results), true);
}

ReportTable report_resources(const Report *report) {
    return tabulate(report, resources, COUNT_OF(resources), false);
}

ReportTable report_settings(const Report *report) {
    ReportTable table = {0};
    table_add_row(&table, -1, false);
    table_add_cell(&table, "settings");
    for (int k = 0; k < report->keys.count; k++) {
        table_add_cell(&table, "%s", report->keys.items[k]);
    }
    for (int g = 0; g < report->group_count; g++) {
        const Group *group = &report->groups[g];
        table_add_row(&table, g, false);
        table_add_cell(&table, "%s", group->name);
        for (int k = 0; k < report->keys.count; k++) {
            Names values = {0};
            NameMap seen = {0};
            for (int m = 0; m < group->count; m++) {
                const char *value = run_record_setting(&group->runs[m], report->keys.items[k]);
                if (value && name_map_enter(&seen, value, m) == m) {
                    names_add(&values, value);
                }
            }
            table_add_cell(&table, "%s", names_join(&values, ", "));
        }
    }
    return table;
}

char *report_verdict(const Report *report) {
    const Group *first = NULL, *second = NULL;
    double first_auc = -1, second_auc = -1;
    for (const Group *group = report->groups; group < report->groups + report->group_count;
         group++) {
        double auc = report_spread(group, "best", "auc").mean;
        if (auc > first_auc) {
            second = first, second_auc = first_auc;
            first = group, first_auc = auc;
        } else if (auc > second_auc) {
            second = group, second_auc = auc;
        }
    }
    if (!first || !second || report->warnings.count) {
        return NULL;
    }
    Text text = {0};
    text_add(&text, "%s has the best validation AUC, %.4f ahead of %s. ", first->name,
             first_auc - second_auc, second->name);
    double seeds = hypot(report_spread(first, "best", "auc").deviation / sqrt(first->count),
                         report_spread(second, "best", "auc").deviation / sqrt(second->count));
    if (!first->runs->finished || !second->runs->finished) {
        text_add(&text, "They have not both finished.");
    } else if (isnan(seeds)) {
        text_add(&text, "Train both with several seeds to see how much of that is chance.");
    } else {
        text_add(&text, "Over the seeds, that gap has a standard error of %.4f.", seeds);
    }
    return text.chars;
}
