#include "app/report/report.h"

#include "runtime/fail.h"
#include "runtime/files.h"
#include "runtime/log.h"
#include "runtime/memory.h"

#include <stdlib.h>

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void add_run(Names *runs, Names *places, const char *path) {
    char *place = realpath(path, NULL);
    if (place && names_find(places, place) < 0) {
        if (runs->count == REPORT_MAX_RUNS) {
            fail(EXIT_INPUT, "a report takes at most %d runs", REPORT_MAX_RUNS);
        }
        names_add(places, place);
        names_add(runs, path);
        char *added = runs->items[runs->count - 1];
        for (size_t end = strlen(added); end > 1 && added[end - 1] == '/'; end--) {
            added[end - 1] = 0;
        }
    }
    free(place);
}

// A shell's runs/* may bring an earlier report, or a run that failed before it began.
static Names find_runs(const Names *paths) {
    Names runs = {0}, places = {0}, others = {0};
    for (int i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (!file_exists(path)) {
            fail(EXIT_INPUT, "%s: no such directory", path);
        }
        bool found = trial_is_run(path);
        Names inside = !found && file_is_directory(path) ? file_list(path) : (Names){0};
        if (found) {
            add_run(&runs, &places, path);
        }
        for (int j = 0; j < inside.count; j++) {
            if (trial_is_run(inside.items[j])) {
                add_run(&runs, &places, inside.items[j]);
                found = true;
            }
        }
        if (!found) {
            names_add(&others, path);
        }
        names_free(&inside);
    }
    if (runs.count == 0) {
        fail(EXIT_INPUT, "%s: not a run directory, which has config.yaml and metrics.jsonl",
             paths->items[0]);
    }
    for (int i = 0; i < others.count; i++) {
        log_warning("%s is not a run, and is left out", others.items[i]);
    }
    names_free(&places);
    names_free(&others);
    return runs;
}

static size_t common_prefix(const Trial *runs, int count) {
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
static void shorten_names(Trial *runs, int count) {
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

static bool has_settings_of(const Trial *a, const Trial *b) {
    for (int i = 0; i < b->keys.count; i++) {
        const char *key = b->keys.items[i];
        if (tells_runs_apart(key) && !same_text(trial_setting(a, key), b->values.items[i])) {
            return false;
        }
    }
    return true;
}

// A run in progress stays alone, as it would drag down the mean of its finished siblings.
static bool differ_only_in_seed(const Trial *a, const Trial *b) {
    static const char *const facts[][2] = {{NULL, "ranks"},
                                           {NULL, "device"},
                                           {"fingerprints", "train"},
                                           {"fingerprints", "valid"},
                                           {"fingerprints", "test"}};
    bool same = a->finished && b->finished && a->config->train.seed != b->config->train.seed;
    // Dropping non-clicks picks the training rows by the seed.
    int skipped = a->config->data.keep_negatives < 1 ? 2 : -1;
    for (int i = 0; same && i < COUNT_OF(facts); i++) {
        same = i == skipped || same_text(trial_text(a, facts[i][0], facts[i][1]),
                                         trial_text(b, facts[i][0], facts[i][1]));
    }
    return same && has_settings_of(a, b) && has_settings_of(b, a);
}

static bool belongs(const Group *group, const Trial *run) {
    for (int i = 1; i < group->count; i++) {
        if (group->runs[i].config->train.seed == run->config->train.seed) {
            return false;
        }
    }
    return differ_only_in_seed(group->runs, run);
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
    Trial *end = report->runs + report->run_count;
    report->groups = NEW(Group, report->run_count);
    for (Trial *next = report->runs; next < end;) {
        Group *group = &report->groups[report->group_count++];
        *group = (Group){next++, 1};
        for (Trial *run = next; run < end; run++) {
            if (belongs(group, run)) {
                Trial sibling = *run;
                memmove(next + 1, next, (size_t)(run - next) * sizeof *run);
                *next++ = sibling;
                group->count++;
            }
        }
        group->name = name_group(group);
        for (const Group *other = report->groups; other < group; other++) {
            if (strcmp(other->name, group->name) == 0) {
                free(group->name);
                group->name = text_format("%s and %d more", group->runs->name, group->count - 1);
            }
        }
    }
}

// A key that no run was given only follows from others, and is left out.
static void find_differences(Report *report) {
    Names all = {0};
    for (int g = 0; g < report->group_count; g++) {
        const Trial *run = report->groups[g].runs;
        for (int i = 0; i < run->keys.count; i++) {
            const char *key = run->keys.items[i];
            if (strcmp(key, "output") != 0 && names_find(&all, key) < 0 &&
                config_given(run->config, key)) {
                names_add(&all, key);
            }
        }
    }
    for (int i = 0; i < all.count; i++) {
        const char *first = trial_setting(report->runs, all.items[i]);
        for (int r = 1; r < report->run_count; r++) {
            if (!same_text(first, trial_setting(&report->runs[r], all.items[i]))) {
                names_add(&report->keys, all.items[i]);
                break;
            }
        }
    }
    names_free(&all);
}

// By content where both runs have recorded it, and else by the settings that choose the rows.
static bool scored_alike(const Trial *a, const Trial *b, const char *split) {
    const char *first = trial_text(a, "fingerprints", split);
    const char *second = trial_text(b, "fingerprints", split);
    if (first && second) {
        return strcmp(first, second) == 0;
    }
    char *key = text_format("data.%s", split);
    bool alike = trial_setting(a, key) ||
                 same_text(trial_setting(a, "data.train"), trial_setting(b, "data.train"));
    for (int i = 0; i < a->keys.count; i++) {
        alike &= !text_starts_with(a->keys.items[i], key) ||
                 same_text(a->values.items[i], trial_setting(b, a->keys.items[i]));
    }
    free(key);
    return alike;
}

static void check_data(Report *report, const char *split, const char *title) {
    const Group *first = NULL;
    Names others = {0};
    for (const Group *group = report->groups; group < report->groups + report->group_count;
         group++) {
        if (!trial_node(group->runs, NULL, split)) {
            continue;
        }
        first = first ? first : group;
        if (!scored_alike(first->runs, group->runs, split)) {
            names_add(&others, group->name);
        }
    }
    if (first && others.count) {
        char *names = names_join(&others, ", ");
        char *warning = text_format("These runs were scored on different data, so their figures do "
                                    "not compare: the %s rows of %s are not those of %s.",
                                    title, names, first->name);
        names_add(&report->warnings, warning);
        free(warning);
        free(names);
    }
    names_free(&others);
}

Report report_load(const Names *paths) {
    Names found = find_runs(paths);
    Report report = {NEW(Trial, found.count), found.count};
    for (int i = 0; i < found.count; i++) {
        report.runs[i] = trial_load(found.items[i]);
    }
    names_free(&found);
    shorten_names(report.runs, report.run_count);
    make_groups(&report);
    find_differences(&report);
    check_data(&report, "valid", "validation");
    check_data(&report, "test", "test");
    return report;
}

void report_free(Report *report) {
    for (int i = 0; i < report->run_count; i++) {
        trial_free(&report->runs[i]);
    }
    for (int g = 0; g < report->group_count; g++) {
        free(report->groups[g].name);
    }
    free(report->runs);
    free(report->groups);
    names_free(&report->keys);
    names_free(&report->warnings);
}

Spread report_spread(const Group *group, const char *section, const char *key) {
    double mean = 0, squares = 0;
    for (int i = 0; i < group->count; i++) {
        mean += trial_number(&group->runs[i], section, key);
    }
    mean /= group->count;
    for (int i = 0; i < group->count; i++) {
        squares += pow(trial_number(&group->runs[i], section, key) - mean, 2);
    }
    return (Spread){mean, group->count > 1 ? sqrt(squares / (group->count - 1)) : NAN};
}
