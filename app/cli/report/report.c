#include "app/cli/report/report.h"

#include "runtime/base/files.h"
#include "runtime/base/log.h"
#include "runtime/base/name_map.h"

#include <errno.h>
#include <unistd.h>

static void add_run(Names *runs, NameMap *places, const char *path) {
    char *place = file_real_path(path);
    if (place && name_map_enter(places, place, runs->count) == runs->count) {
        if (runs->count == REPORT_MAX_RUNS) {
            fail(EXIT_INPUT, "a report takes at most %d runs", REPORT_MAX_RUNS);
        }
        names_add(runs, path);
        char *added = runs->items[runs->count - 1];
        for (size_t end = strlen(added); end > 1 && added[end - 1] == '/'; end--) {
            added[end - 1] = 0;
        }
    }
}

// A shell's runs/* may bring an earlier report, or a run that failed before it began.
static Names find_runs(const Names *paths) {
    Names runs = {0}, others = {0};
    NameMap places = {0};
    for (int i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (file_is_absent(path)) {
            fail(EXIT_INPUT, "%s: no such directory", path);
        }
        bool found = run_record_is_run(path);
        Names inside = !found && file_is_directory(path) ? file_list(path) : (Names){0};
        if (found) {
            add_run(&runs, &places, path);
        }
        for (int j = 0; j < inside.count; j++) {
            if (file_is_directory(inside.items[j]) && access(inside.items[j], X_OK) != 0) {
                log_warning("%s: %s; it is left out", inside.items[j], strerror(errno));
            } else if (run_record_is_run(inside.items[j])) {
                add_run(&runs, &places, inside.items[j]);
                found = true;
            }
        }
        if (!found) {
            names_add(&others, path);
        }
    }
    if (runs.count == 0) {
        fail(EXIT_INPUT, "%s: not a run directory, which has config.yaml and metrics.jsonl",
             paths->items[0]);
    }
    for (int i = 0; i < others.count; i++) {
        log_warning("%s is not a run, and is left out", others.items[i]);
    }
    return runs;
}

static size_t common_prefix(const RunRecord *runs, int count) {
    size_t length = strlen(runs[0].name);
    for (int i = 1; i < count; i++) {
        size_t same = 0;
        while (same < length && runs[i].name[same] == runs[0].name[same]) {
            same++;
        }
        length = same;
    }
    return length;
}

// Names leave out the directories that all runs share.
static void shorten_names(RunRecord *runs, int count) {
    size_t length = common_prefix(runs, count);
    while (length > 0 && runs[0].name[length - 1] != '/') {
        length--;
    }
    for (int i = 0; i < count; i++) {
        runs[i].name += length;
    }
}

static bool tells_runs_apart(const char *key) {
    return strcmp(key, "output") != 0 && strcmp(key, "train.seed") != 0;
}

// A text that is equal for finished runs that differ at most in their seed.
static char *describe_experiment(const RunRecord *run) {
    static const char *const facts[][2] = {{NULL, "ranks"},
                                           {NULL, "device"},
                                           {"fingerprints", "train"},
                                           {"fingerprints", "valid"},
                                           {"fingerprints", "test"}};
    // Dropping non-clicks picks the training rows by the seed.
    int skipped = run->config->data.keep_negatives < 1 ? 2 : -1;
    Names lines = {0};
    for (int i = 0; i < COUNT_OF(facts) + run->keys.count; i++) {
        int key = i - COUNT_OF(facts);
        const char *name = key < 0 ? facts[i][1] : run->keys.items[key];
        const char *value =
            key < 0 ? run_record_text(run, facts[i][0], name) : run->values.items[key];
        if (value && i != skipped && tells_runs_apart(name)) {
            names_add(&lines, text_format("%s=%s", name, value));
        }
    }
    schema_sort(&lines);
    return names_join(&lines, "\n");
}

// Returns each run's group. A run that repeats a seed for the nth time joins the nth
// group of its experiment. A run in progress stays alone, as it would drag down its siblings' mean.
static int *assign_groups(Report *report) {
    NameMap experiments = {0}, seeds = {0}, groups = {0};
    int *group_of = NEW(int, report->run_count), *repeats = NEW(int, report->run_count);
    for (int r = 0; r < report->run_count; r++) {
        const RunRecord *run = &report->runs[r];
        char *description = describe_experiment(run);
        int experiment = run->finished ? name_map_enter(&experiments, description, r) : r;
        char *seed =
            text_format("%d %llu", experiment, (unsigned long long)run->config->train.seed);
        char *group = text_format("%d %d", experiment, repeats[name_map_enter(&seeds, seed, r)]++);
        group_of[r] = name_map_enter(&groups, group, report->group_count);
        report->group_count += group_of[r] == report->group_count;
    }
    return group_of;
}

static char *name_group(const Group *group) {
    const char *first = group->runs[0].name;
    int length = (int)common_prefix(group->runs, group->count);
    while (length > 0 && (first[length] & 0xc0) == 0x80) { // within a UTF-8 character
        length--;
    }
    return group->count == 1 ? text_copy(first)
           : length >= 3     ? text_format("%.*s*", length, first)
                             : text_format("%s and %d more", first, group->count - 1);
}

static void make_groups(Report *report) {
    int *group_of = assign_groups(report);
    Group *groups = report->groups = NEW(Group, report->group_count);
    RunRecord *ordered = NEW(RunRecord, report->run_count), *next = ordered;
    for (int r = 0; r < report->run_count; r++) {
        groups[group_of[r]].count++;
    }
    for (int g = 0; g < report->group_count; g++) {
        groups[g].runs = next;
        next += groups[g].count;
        groups[g].count = 0;
    }
    for (int r = 0; r < report->run_count; r++) {
        Group *group = &groups[group_of[r]];
        group->runs[group->count++] = report->runs[r];
    }
    report->runs = ordered;
    NameMap names = {0};
    for (int g = 0; g < report->group_count; g++) {
        groups[g].name = name_group(&groups[g]);
        if (name_map_enter(&names, groups[g].name, g) != g) {
            groups[g].name =
                text_format("%s and %d more", groups[g].runs->name, groups[g].count - 1);
        }
    }
}

// A key that no run was given only follows from others, and is left out.
static void find_differences(Report *report) {
    Names all = {0};
    for (int g = 0; g < report->group_count; g++) {
        const RunRecord *run = report->groups[g].runs;
        for (int i = 0; i < run->keys.count; i++) {
            const char *key = run->keys.items[i];
            if (strcmp(key, "output") != 0 && names_find(&all, key) < 0 &&
                config_given(run->config, key)) {
                names_add(&all, key);
            }
        }
    }
    for (int i = 0; i < all.count; i++) {
        const char *first = run_record_setting(report->runs, all.items[i]);
        for (int r = 1; r < report->run_count; r++) {
            if (!run_record_same_text(first, run_record_setting(&report->runs[r], all.items[i]))) {
                names_add(&report->keys, all.items[i]);
                break;
            }
        }
    }
}

static Names list_tasks(const Report *report) {
    Names tasks = {0};
    NameMap seen = {0};
    *APPEND(tasks.items, tasks.count) = NULL;
    for (const RunRecord *run = report->runs; run < report->runs + report->run_count; run++) {
        for (int t = 0; config_has_tasks(run->config) && t < run->config->task_count; t++) {
            if (name_map_enter(&seen, run->config->tasks[t].name, tasks.count) == tasks.count) {
                names_add(&tasks, run->config->tasks[t].name);
            }
        }
    }
    return tasks;
}

static void list_hit_names(Report *report) {
    NameMap seen = {0};
    for (const RunRecord *run = report->runs; run < report->runs + report->run_count; run++) {
        HitNames own = hit_names(run->config->tasks->top_k);
        if (config_ranks_items(run->config) &&
            name_map_enter(&seen, own.rate.chars, report->hit_count) == report->hit_count) {
            *APPEND(report->hits, report->hit_count) = own;
        }
    }
}

bool report_has(const Report *report, const char *section, const char *key) {
    for (int r = 0; r < report->run_count; r++) {
        if (run_record_entry(&report->runs[r], section, key)) {
            return true;
        }
    }
    return false;
}

Report report_load(const Names *paths) {
    Names found = find_runs(paths);
    Report report = {.runs = NEW(RunRecord, found.count), .run_count = found.count};
    for (int i = 0; i < found.count; i++) {
        report.runs[i] = run_record_load(found.items[i]);
    }
    shorten_names(report.runs, report.run_count);
    make_groups(&report);
    report.tasks = list_tasks(&report);
    find_differences(&report);
    list_hit_names(&report);
    bool same_valid = report_check_rows(&report, "valid", "validation");
    bool same_test = report_check_rows(&report, "test", "test");
    bool validated = report_has(&report, NULL, "best");
    report.ranked_on = validated ? "best" : "test";
    if (validated ? same_valid : same_test) {
        report_rank(&report);
    }
    return report;
}

Spread report_spread(const Group *group, const char *section, const char *key) {
    double mean = 0, squares = 0;
    for (int i = 0; i < group->count; i++) {
        mean += run_record_number(&group->runs[i], section, key);
    }
    mean /= group->count;
    for (int i = 0; i < group->count; i++) {
        squares += pow(run_record_number(&group->runs[i], section, key) - mean, 2);
    }
    return (Spread){.mean = mean,
                    .deviation = group->count > 1 ? sqrt(squares / (group->count - 1)) : NAN};
}
