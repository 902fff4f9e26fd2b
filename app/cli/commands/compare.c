#include "app/cli/commands/commands.h"
#include "app/cli/compare/scores.h"
#include "runtime/base/log.h"

enum { FEW = 30 }; // rows or groups, below which the difference is far from normal

static void warn_of_few(const PairedTest *test, bool grouped, const char *task) {
    char *prefix = task ? text_format("the task %s: ", task) : "";
    int rare = test->groups_with[1] < test->groups_with[0];
    long long count = test->groups_with[rare];
    const char *unit = grouped ? "group" : "row";
    if (test->groups == 0) {
        log_warning("%sno row has a label, so there is no AUC", prefix);
    } else if (count == 0) {
        log_warning("%sno row is of class %d, so there is no AUC", prefix, rare);
    } else if (count == 1) {
        log_warning("%sonly one %s has class %d, so there is no standard error%s", prefix, unit,
                    rare, grouped ? "; data.group=null compares by rows" : "");
    } else if (count < FEW) {
        log_warning("%sonly %lld %ss have class %d, so the p-value may be too small", prefix, count,
                    unit, rare);
    }
}

static Json *describe_pair(const Comparison *comparison, const TaskPair *pair,
                           const PairedRows *rows) {
    PairedTest test = paired_test(comparison->comm, rows);
    warn_of_few(&test, rows->groups != NULL, pair->name);
    Json *json = JSON_MAP(
        {"auc_a", json_number(test.aucs[0])}, {"auc_b", json_number(test.aucs[1])},
        {"difference", json_number(test.difference)}, {"standard_error", json_number(test.error)},
        {"p_value", json_number(test.p_value)}, {"by", json_text(rows->groups ? "groups" : "rows")},
        {"rows", json_integer(test.rows[0] + test.rows[1])});
    return rows->groups ? json_set(json, "groups", json_integer(test.groups)) : json;
}

static Json *describe(const Comparison *comparison, const PairedRows *rows) {
    const TaskPair *pairs = comparison->pairs;
    if (comparison->pair_count == 1 && !(config_has_tasks(comparison->models[0].config) &&
                                         config_has_tasks(comparison->models[1].config))) {
        Json *json = describe_pair(comparison, pairs, rows);
        return pairs->name ? json_set(json, "task", json_text(pairs->name)) : json;
    }
    Json *tasks = json_map();
    for (int p = 0; p < comparison->pair_count; p++) {
        json_set(tasks, pairs[p].name, describe_pair(comparison, &pairs[p], &rows[p]));
    }
    return JSON_MAP({"rows", json_integer(comparison->rows)}, {"tasks", tasks});
}

static ExitStatus compare(const Arguments *arguments) {
    const Names *operands = &arguments->operands;
    Names paths = {.items = operands->items + 2, .count = operands->count - 2};
    const Comparison *comparison =
        comparison_open(arguments->comm, operands->items, &paths, &arguments->overrides);
    if (dataset_schema(comparison->models[0].data)->has_weight ||
        dataset_schema(comparison->models[1].data)->has_weight) {
        log_warning("the data's weights are not used: each row counts once, as it does in `auc`");
    }
    Json *result = describe(comparison, comparison_score(comparison));
    if (arguments->comm->rank == 0) {
        json_print(result);
    }
    return EXIT_DONE;
}

const Command command_compare = {
    .name = "compare",
    .operands = "MODEL_A MODEL_B DATA...",
    .summary = "Test whether two models' AUCs on the same rows differ, as JSON",
    .details =
        "A MODEL is an export, a checkpoint, or a run: its best checkpoint, else its latest.\n"
        "DATA is HDF5, or anything that `convert` reads, with labels.\n\n"
        "It prints `auc_a`, `auc_b`, their `difference` (B less A), and its `standard_error` and\n"
        "two-sided `p_value`, by DeLong's paired test. Where the data has groups, such as users,\n"
        "only those are taken as independent, and not their rows. data.group=COLUMN names them,\n"
        "and data.group=null drops them. KEY=VALUE holds for both models.",
    .min_operands = 3,
    .max_operands = -1,
    .takes_overrides = true,
    .collective = true,
    .run = compare,
};
