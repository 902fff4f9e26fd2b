#include "app/cli/report/report.h"

#include "runtime/base/name_map.h"

typedef enum Form {
    FORM_WHOLE,
    FORM_SCORE,
    FORM_ERROR,
    FORM_COUNT,
    FORM_BYTES,
    FORM_TIME,
    FORM_TEXT
} Form;

typedef struct Column {
    const char *title, *section, *key;
    Form form;
} Column;

// Each task has these.
static const Column scores[] = {
    {"best AUC", "best", "auc", FORM_SCORE},
    {"best log loss", "best", "log_loss", FORM_SCORE},
    {"group AUC", "best", "group_auc", FORM_SCORE},
    {"accuracy", "best", "accuracy", FORM_SCORE},
    {"top-k", "best", "top_k_accuracy", FORM_SCORE},
    {"best RMSE", "best", "rmse", FORM_ERROR},
    {"best MAE", "best", "mae", FORM_ERROR},
    {"final AUC", "valid", "auc", FORM_SCORE},
    {"final log loss", "valid", "log_loss", FORM_SCORE},
    {"final RMSE", "valid", "rmse", FORM_ERROR},
    {"test AUC", "test", "auc", FORM_SCORE},
    {"test log loss", "test", "log_loss", FORM_SCORE},
    {"test RMSE", "test", "rmse", FORM_ERROR},
    {"test MAE", "test", "mae", FORM_ERROR},
};

static const Column steps[] = {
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

// Accuracy says little about clicks, and takes AUC's place only where there is none.
static bool applies(const Column *column, const RunRecord *run) {
    const char *device = run_record_text(run, NULL, "device");
    if (strcmp(column->key, "peak_device_bytes") == 0) {
        return device && strcmp(device, "cpu") != 0;
    }
    return strcmp(column->key, "accuracy") != 0 ||
           isnan(run_record_number(run, column->section, "auc")) ||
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
    } else if (column->form == FORM_ERROR) { // in the label's unit, and so of any size
        table_add_cell(table, isnan(spread.deviation) ? "%.5g" : "%.5g ±%.2g", spread.mean,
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

static void add_hit_columns(const Report *report, Column **columns, int *count) {
    static const char *const sections[][2] = {
        {"best", "best"}, {"valid", "final"}, {"test", "test"}};
    const HitNames *names = report->hits;
    for (int k = 0; k < report->hit_count; k++) {
        for (int i = 0; i < 2 * COUNT_OF(sections); i++) {
            const ShortString *title = i % 2 ? &names[k].gain_title : &names[k].rate_title;
            *APPEND(*columns, *count) =
                (Column){.title = text_format("%s %s", sections[i / 2][1], title->chars),
                         .section = sections[i / 2][0],
                         .key = i % 2 ? names[k].gain.chars : names[k].rate.chars,
                         .form = FORM_SCORE};
        }
    }
}

static ReportTable tabulate_task(const Report *report, const char *task, bool with_steps) {
    Column *columns = NULL;
    int count = 0;
    for (const Column *score = scores; score < scores + COUNT_OF(scores); score++) {
        *APPEND(columns, count) =
            (Column){.title = task ? text_format("%s: %s", task, score->title) : score->title,
                     .section = run_record_section(score->section, task),
                     .key = score->key,
                     .form = score->form};
    }
    if (!task) {
        add_hit_columns(report, &columns, &count);
    }
    for (int c = 0; with_steps && c < COUNT_OF(steps); c++) {
        *APPEND(columns, count) = steps[c];
    }
    return tabulate(report, columns, count, true);
}

ReportTables report_results(const Report *report) {
    ReportTables tables = {0};
    bool all_have_tasks = true;
    for (int r = 0; r < report->run_count; r++) {
        all_have_tasks &= config_has_tasks(report->runs[r].config);
    }
    for (int t = all_have_tasks; t < report->tasks.count; t++) {
        ReportTable table = tabulate_task(report, report->tasks.items[t], tables.count == 0);
        if (tables.count == 0 || table.rows->cells.count > 1) {
            *APPEND(tables.items, tables.count) = table;
        }
    }
    return tables;
}

Names report_legend(const Report *report) {
    bool has_auc = false;
    for (int t = 0; t < report->tasks.count; t++) {
        has_auc |= report_has(report, run_record_section(report->ranked_on, report->tasks.items[t]),
                              "auc");
    }
    Names lines = {0};
    if (report->order) {
        names_add(&lines, report->order);
    }
    if (report_has(report, NULL, "best")) {
        names_add(&lines, "Best and final are on the validation data; test is the best model's.");
    }
    if (has_auc) {
        names_add(&lines, "For one run, ± is AUC's standard error over the rows.");
    }
    if (report->group_count < report->run_count) {
        names_add(&lines, "For the mean of several seeds, ± is their standard deviation.");
    }
    names_add_all(&lines, &report->notes);
    return lines;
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
