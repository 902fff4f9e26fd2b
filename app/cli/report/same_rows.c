// Whether runs were scored on the same rows, from the best evidence that both have left.
#include "app/cli/report/report.h"

#include "runtime/base/name_map.h"

typedef struct Scored {
    const RunRecord *run;
    const char *name;
    const char *fingerprint; // of the rows with all that the run reads of them; or NULL
    const Json *rows;        // as scored_rows_describe gave it; or NULL
} Scored;

// The number in `other` of the task that `config` has as number `task`, or -1.
static int same_task(const Config *config, int task, const Config *other) {
    const char *name = config->tasks[task].name;
    return !name                     ? (config_has_tasks(other) ? -1 : 0)
           : config_has_tasks(other) ? config_find_task(other, name)
                                     : -1;
}

static bool same_setting(const RunRecord *a, const RunRecord *b, const char *key) {
    return run_record_same_text(run_record_setting(a, key), run_record_setting(b, key));
}

static bool same_settings(const RunRecord *a, const RunRecord *b, const char *const *keys) {
    bool same = true;
    for (; *keys; keys++) {
        same &= same_setting(a, b, *keys);
    }
    return same;
}

static bool name_the_same_rows(const RunRecord *a, const RunRecord *b, const char *split) {
    const char *files = text_format("data.%s", split);
    const char *own[] = {files, text_format("%s_rows", files), text_format("%s_fraction", files),
                         "data.leave_last_out", NULL};
    const char *training[] = {"data.train", "data.train_rows", "data.test_fraction", NULL};
    return same_settings(a, b, own) &&
           (run_record_setting(a, files) || same_settings(a, b, training));
}

static bool name_the_same_labels(const RunRecord *a, const RunRecord *b) {
    bool same = true;
    for (int i = 0; i < a->keys.count; i++) {
        const char *key = a->keys.items[i];
        if (TEXT_ANY(text_ends_with, key, ".label", ".positive") && run_record_setting(b, key)) {
            same &= same_setting(a, b, key);
        }
    }
    return same;
}

// The entropy of the mean label stands for the number of positives.
static bool counts_agree(const RunRecord *a, const RunRecord *b, const char *split) {
    bool agree = run_record_number(a, split, "rows") == run_record_number(b, split, "rows");
    for (int t = 0; t < a->config->task_count; t++) {
        const char *section = run_record_section(split, a->config->tasks[t].name);
        double entropies[2];
        for (int side = 0; side < 2; side++) {
            entropies[side] = run_record_number(side ? b : a, section, "log_loss") /
                              run_record_number(side ? b : a, section, "normalized_entropy");
        }
        agree &= !(fabs(entropies[0] - entropies[1]) > 1e-9 * entropies[0]);
    }
    return agree;
}

// Fingerprints that differ tell of other data only if the runs read the same of it.
static bool contents_differ(const Scored *a, const Scored *b) {
    static const char *const reading[] = {"data.dense",
                                          "data.sparse",
                                          "data.bags",
                                          "data.weight",
                                          "data.group",
                                          "data.row_id",
                                          "data.id_format",
                                          "data.bag_separator",
                                          "data.missing",
                                          "data.not_missing",
                                          "tasks",
                                          "data.dense_transformed",
                                          NULL};
    return a->fingerprint && b->fingerprint && !text_equals(a->fingerprint, b->fingerprint) &&
           same_settings(a->run, b->run, reading);
}

static bool seem_alike(const Scored *a, const Scored *b, const char *split) {
    return !contents_differ(a, b) && name_the_same_rows(a->run, b->run, split) &&
           name_the_same_labels(a->run, b->run) && counts_agree(a->run, b->run, split);
}

typedef struct Matches {
    int shared, equal;
} Matches;

static void match(Matches *matches, Json *first, Json *second) {
    if (json_as_text(first) && json_as_text(second)) {
        matches->shared++;
        matches->equal += text_equals(json_as_text(first), json_as_text(second));
    }
}

// Tasks are paired by name or, where no name is shared, by their labels.
static Matches match_labels(const Scored *a, const Scored *b) {
    const Json *first = json_get(a->rows, "labels"), *second = json_get(b->rows, "labels");
    Matches named = {0}, any = {0};
    for (int t = 0; t < a->run->config->task_count; t++) {
        for (int u = 0; u < b->run->config->task_count; u++) {
            match(same_task(a->run->config, t, b->run->config) == u ? &named : &any,
                  json_at(first, t), json_at(second, u));
        }
    }
    return named.shared ? named : (Matches){.shared = any.equal, .equal = any.equal};
}

static bool scored_alike(const Scored *a, const Scored *b, const char *split) {
    if (a->fingerprint && run_record_same_text(a->fingerprint, b->fingerprint)) {
        return true;
    }
    Matches matches = match_labels(a, b);
    const Json *first = json_get(a->rows, "columns"), *second = json_get(b->rows, "columns");
    if (first && second && matches.equal == matches.shared) { // the labels prove nothing
        Names names = json_keys(first);
        matches = (Matches){0};
        for (int i = 0; i < names.count; i++) {
            match(&matches, json_get(first, names.items[i]), json_get(second, names.items[i]));
        }
    }
    return matches.shared ? matches.equal == matches.shared : seem_alike(a, b, split);
}

// A run of an earlier release takes the description from one with its fingerprint and labels.
static Scored *list_scored(const Report *report, const char *split, int *count) {
    Scored *all = NULL;
    NameMap described = {0};
    for (const Group *group = report->groups; group < report->groups + report->group_count;
         group++) {
        if (run_record_entry(group->runs, NULL, split)) {
            Scored scored = {.run = group->runs,
                             .name = group->name,
                             .fingerprint = run_record_text(group->runs, "fingerprints", split),
                             .rows = run_record_entry(group->runs, "scored_rows", split)};
            if (scored.rows && scored.fingerprint) {
                name_map_enter(&described, scored.fingerprint, *count);
            }
            *APPEND(all, *count) = scored;
        }
    }
    for (Scored *own = all; own && own < all + *count; own++) {
        int twin =
            own->rows || !own->fingerprint ? -1 : name_map_find(&described, own->fingerprint);
        own->rows = twin < 0 ? own->rows : all[twin].rows;
    }
    return all;
}

// A column may have been made anew for the same rows, or the file been changed by mistake.
static void note_other_contents(Report *report, const Scored *all, int count, const char *title) {
    Names others = {0};
    for (int i = 1; i < count; i++) {
        if (contents_differ(all, &all[i])) {
            names_add(&others, all[i].name);
        }
    }
    if (others.count) {
        names_add(&report->notes,
                  text_format("The %s data of %s is not that of %s in every value, but has its "
                              "labels row for row, and so counts as the same rows.",
                              title, names_join(&others, ", "), all->name));
    }
}

// Each group is held against the first that had each task.
bool report_check_rows(Report *report, const char *split, const char *title) {
    int count = 0, firsts = 0;
    const Scored *all = list_scored(report, split, &count), **first = NULL, *against = NULL;
    NameMap tasks = {0};
    Names others = {0};
    for (int i = 0; i < count; i++) {
        int f = 0;
        while (f < firsts && scored_alike(first[f], &all[i], split)) {
            f++;
        }
        if (f < firsts) {
            against = against ? against : first[f];
            if (against == first[f]) {
                names_add(&others, all[i].name);
            }
            continue;
        }
        bool brings_a_task = false;
        for (int t = 0; t < all[i].run->config->task_count; t++) {
            const char *name = all[i].run->config->tasks[t].name;
            brings_a_task |= name_map_enter(&tasks, name ? name : "", i) == i;
        }
        if (brings_a_task) {
            *APPEND(first, firsts) = &all[i];
        }
    }
    if (against) {
        names_add(&report->warnings,
                  text_format("These runs were scored on different data, so their figures do not "
                              "compare: the %s rows of %s are not those of %s.",
                              title, names_join(&others, ", "), against->name));
    } else {
        note_other_contents(report, all, count, title);
    }
    return !against;
}
