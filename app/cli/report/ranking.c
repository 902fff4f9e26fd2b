#include "app/cli/report/report.h"

#include <stdlib.h>

// One task's metric, by which the groups compete.
typedef struct Contest {
    const char *key, *title;
    int direction; // 1 if higher is better, else -1
    const char *task, *section;
    int entrants; // the groups that have it
} Contest;

// Unless train.select_by says otherwise, the first that most runs have.
static const Contest criteria[] = {
    {"auc", "AUC", 1},           {"rmse", "RMSE", -1},          {"log_loss", "log loss", -1},
    {"accuracy", "accuracy", 1}, {"group_auc", "group AUC", 1}, {"mae", "MAE", -1}};

// Higher is better, and NaN is no result.
static double score_of(const Group *group, const Contest *contest) {
    return contest->direction * report_spread(group, contest->section, contest->key).mean;
}

static Contest enter(const Report *report, const char *task, Contest contest) {
    contest.task = task;
    contest.section = run_record_section(report->ranked_on, task);
    for (int g = 0; g < report->group_count; g++) {
        contest.entrants += !isnan(score_of(&report->groups[g], &contest));
    }
    return contest;
}

static bool all_select_alike(const Report *report) {
    bool alike = true;
    for (int r = 1; r < report->run_count; r++) {
        alike &= run_record_same_text(run_record_setting(report->runs, "train.select_by"),
                                      run_record_setting(&report->runs[r], "train.select_by"));
    }
    return alike;
}

static Contest contest_of(const Report *report, const char *task) {
    const Config *config = report->runs->config;
    const char *selected = config->train.select_by.task;
    bool chosen = all_select_alike(report) && (!selected || run_record_same_text(selected, task));
    bool has_auc = enter(report, task, criteria[0]).entrants > 0;
    Contest best = {0};
    for (int c = 0; c < COUNT_OF(criteria); c++) {
        Contest contest = enter(report, task, criteria[c]);
        if (chosen && contest.entrants &&
            text_equals(config_choice(config, "train.select_by").chars, contest.key)) {
            return contest;
        }
        // A run that has lost its AUC, but not its loss, does not change the metric.
        if (contest.entrants > best.entrants && (c < 2 || !has_auc)) {
            best = contest;
        }
    }
    for (int k = 0; k < report->hit_count; k++) {
        const HitNames *names = &report->hits[k];
        Contest contest =
            enter(report, task, (Contest){names->gain.chars, names->gain_title.chars, 1});
        best = contest.entrants > best.entrants ? contest : best;
    }
    return best;
}

// "validation AUC for like"
static char *describe(const Report *report, const Contest *contest) {
    return text_format("%s %s%s%s", text_equals(report->ranked_on, "test") ? "test" : "validation",
                       contest->title, contest->task ? " for " : "",
                       contest->task ? contest->task : "");
}

typedef struct Standing {
    const Group *group;
    double score;
} Standing;

static int compare_standings(const void *first, const void *second) {
    const Standing *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score)
                                : (a->group > b->group) - (a->group < b->group);
}

// All groups, the best first, and those without a result last.
static Standing *standings_in(const Report *report, const Contest *contest) {
    Standing *standings = NEW(Standing, report->group_count);
    for (int g = 0; g < report->group_count; g++) {
        double score = score_of(&report->groups[g], contest);
        standings[g] = (Standing){&report->groups[g], isnan(score) ? -INFINITY : score};
    }
    qsort(standings, (size_t)report->group_count, sizeof *standings, compare_standings);
    return standings;
}

typedef struct GapError {
    double size; // NaN if it is not known
    bool over_seeds;
} GapError;

// Seeds that all gave the same result show nothing. Where only one side has a spread, the other's
// single run is taken to vary as much.
static GapError error_between(const Group *a, const Group *b, const Contest *contest) {
    double first = report_spread(a, contest->section, contest->key).deviation;
    double second = report_spread(b, contest->section, contest->key).deviation;
    if (first > 0 && second > 0) {
        return (GapError){hypot(first / sqrt(a->count), second / sqrt(b->count)), true};
    }
    if (!text_equals(contest->key, "auc")) {
        return (GapError){NAN, false};
    }
    double rows = hypot(report_spread(a, contest->section, "auc_standard_error").mean,
                        report_spread(b, contest->section, "auc_standard_error").mean);
    double seeds = fmax(first, second) * sqrt(1.0 / a->count + 1.0 / b->count);
    return seeds > rows ? (GapError){seeds, true} : (GapError){rows, false};
}

static char *amount(const Contest *contest, double value) {
    bool in_label_units = TEXT_ANY(text_equals, contest->key, "rmse", "mae");
    return text_format(in_label_units ? "%.3g" : value < 1e-4 ? "%.1g" : "%.4f", value);
}

static bool is_clear(const Standing *leader, const Standing *rival, const Contest *contest) {
    double gap = leader->score - rival->score;
    return gap > 0 && gap >= 2 * error_between(leader->group, rival->group, contest).size;
}

static char *undecided(const Report *report, const Contest *contest, const Standing *leader,
                       const Standing *rival) {
    GapError error = error_between(leader->group, rival->group, contest);
    Text text = {0};
    text_add(&text, "The %s is undecided: %s and %s differ by %s", describe(report, contest),
             leader->group->name, rival->group->name,
             amount(contest, leader->score - rival->score));
    if (!leader->group->runs->finished || !rival->group->runs->finished) {
        text_add(&text, ", and have not both finished.");
    } else if (isnan(error.size)) {
        text_add(&text, ", with no known error. Train both with several seeds.");
    } else {
        text_add(&text, ", under two standard errors of %s over the %s. %s",
                 amount(contest, error.size), error.over_seeds ? "seeds" : "rows",
                 error.over_seeds ? "More seeds may decide it."
                                  : "`dlrm compare` pairs the rows, and may decide it.");
    }
    return text.chars;
}

// A winner is clear of every finished group, and not only of the second.
static char *verdict_of(const Report *report, const Contest *contest) {
    const Standing *leader = standings_in(report, contest), *second = NULL;
    bool all_finished = true;
    for (const Standing *rival = leader + 1; rival < leader + contest->entrants; rival++) {
        all_finished &= rival->group->runs->finished;
        if (leader->group->runs->finished && rival->group->runs->finished) {
            if (!is_clear(leader, rival, contest)) {
                return undecided(report, contest, leader, rival);
            }
            second = second ? second : rival;
        }
    }
    if (!second) {
        return undecided(report, contest, leader, leader + 1);
    }
    GapError error = error_between(leader->group, second->group, contest);
    return text_format("%s has the best %s%s, %s ahead of %s. Over the %s, that gap has a standard "
                       "error of %s.",
                       leader->group->name, describe(report, contest),
                       all_finished ? "" : " of the finished runs",
                       amount(contest, leader->score - second->score), second->group->name,
                       error.over_seeds ? "seeds" : "rows", amount(contest, error.size));
}

static void put_in_order(Report *report, const Contest *contest) {
    const Standing *standings = standings_in(report, contest);
    Group *ordered = NEW(Group, report->group_count);
    for (int g = 0; g < report->group_count; g++) {
        ordered[g] = *standings[g].group;
    }
    report->groups = ordered;
    report->order = text_format("The runs are in order of %s, %s first.", describe(report, contest),
                                contest->direction > 0 ? "highest" : "lowest");
}

void report_rank(Report *report) {
    const char *selected =
        all_select_alike(report) ? report->runs->config->train.select_by.task : NULL;
    Contest chief = {0};
    for (int t = 0; t < report->tasks.count; t++) {
        Contest contest = contest_of(report, report->tasks.items[t]);
        if (contest.entrants < 2) {
            continue;
        }
        names_add(&report->verdicts, verdict_of(report, &contest));
        if (contest.entrants > chief.entrants ||
            (selected && run_record_same_text(selected, contest.task))) {
            chief = contest;
        }
    }
    if (chief.entrants) {
        put_in_order(report, &chief);
    }
}
