#include "data/import/agreement.h"

#include "data/dataset/mapping.h"
#include "data/import/label_choice.h"
#include "runtime/base/log.h"

#include <strings.h>

// The files that have rows. Empty ones need not agree.
typedef struct JoinedFiles {
    const Source **items;
    int count;
    const Schema *columns;
    const ImportSpec *spec;
} JoinedFiles;

typedef bool (*FileTest)(const Schema *file, const Schema *columns);

static const Source *first_that(const JoinedFiles *files, FileTest test, bool answer) {
    for (int i = 0; i < files->count; i++) {
        if (test(&files->items[i]->schema, files->columns) == answer) {
            return files->items[i];
        }
    }
    return NULL;
}

#define FILE_TEST(name, condition)                                                        \
    static bool name(const Schema *file, __attribute__((unused)) const Schema *columns) { \
        return (condition);                                                               \
    }
FILE_TEST(has_label, file->label_count > 0)
FILE_TEST(has_weight, file->has_weight)
FILE_TEST(has_group, file->has_group || mapping_group_column(columns, file) >= 0)
FILE_TEST(has_row_id, file->has_row_id)
FILE_TEST(has_column_names, file->named)

static JoinedFiles list_files(Source *const *sources, int count) {
    JoinedFiles files = {.items = NEW(const Source *, count)};
    for (int i = 0; i < count; i++) {
        files.items[files.count] = sources[i];
        files.count += sources[i]->rows > 0;
    }
    return files;
}

bool agreement_labels_are_mixed(Source *const *sources, int count, const ImportSpec *spec,
                                int index) {
    bool found[2] = {false, false}; // with bare numbers, and with names
    for (int i = 0; i < count; i++) {
        const Schema *file = &sources[i]->schema;
        int own = label_choice_find(file, spec, index);
        if (sources[i]->rows > 0 && own >= 0 && !file->labels[own].absent) {
            found[file->labels[own].classes.count > 0] = true;
        }
    }
    return found[0] && found[1];
}

static void check_all_or_none(const JoinedFiles *files, FileTest test, const char *what,
                              bool needed) {
    const Source *with = first_that(files, test, true), *without = first_that(files, test, false);
    if (with && without && needed) {
        fail(EXIT_INPUT, "%s: it has no %s, unlike %s; all files need them, or none", without->name,
             what, with->name);
    }
    if (with && without) {
        log_warning("%s has no %s, so those of %s are left out too", without->name, what,
                    with->name);
    }
}

// The first file that has the label with names for its classes or, if not `named`, without.
static const Source *first_labelled(const JoinedFiles *files, int index, bool named) {
    for (int i = 0; i < files->count; i++) {
        const Label *label = &files->items[i]->schema.labels[index];
        if (!label->absent && (label->classes.count > 0) == named) {
            return files->items[i];
        }
    }
    return NULL;
}

static void check_named_beside_bare(const JoinedFiles *files, int index, const Source *named,
                                    const Source *bare) {
    for (int i = 0; i < files->count; i++) {
        if (classes_have_numbers(&files->items[i]->schema.labels[index].classes)) {
            return;
        }
    }
    fail(EXIT_INPUT,
         "%s: its labels are numbers, but those of %s are names such as '%s'; if 1 stands for one "
         "of two, name that with %s",
         bare->name, named->name, named->schema.labels[index].classes.items[0],
         label_rule_key(files->spec->labels[index].rule, "positive").chars);
}

static void check_against_bare_model(const Source *file, int index, LabelRule rule) {
    const Label *label = &file->schema.labels[index];
    const Names *classes = &label->classes;
    double one;
    bool chosen = label->positive.count > 0;
    bool inverted = chosen && class_name_number(classes->items[1], &one) && one <= 0;
    if (classes->count > 0 && (!chosen || inverted)) {
        fail(EXIT_INPUT,
             "%s: its classes are named, the last '%s', but the training data's labels are "
             "numbers; name class 1 with %s",
             file->name, classes->items[classes->count - 1],
             label_rule_key(rule, "positive").chars);
    }
}

// With positive values, all files have the same two classes by now.
static void check_classes(const JoinedFiles *files, int index) {
    const LabelSpec *wanted = &files->spec->labels[index];
    const Source *named = first_labelled(files, index, true);
    const Source *bare = first_labelled(files, index, false);
    const Names *model = import_model_classes(files->spec, index);
    if (!model && named && bare) {
        check_named_beside_bare(files, index, named, bare);
    }
    for (int i = 0; model && !model->count && !wanted->positive.count && i < files->count; i++) {
        check_against_bare_model(files->items[i], index, wanted->rule);
    }
    if (model && model->count > 0 && bare && !classes_have_numbers(model)) {
        log_warning("%s: its labels are numbers, so they are taken as those of the training data's "
                    "classes, of which %d is '%s'",
                    bare->name, model->count - 1, model->items[model->count - 1]);
    }
}

// Data that is only scored may name a column differently, and gets just a warning.
static bool check_made_from(const JoinedFiles *files, const Source *file, const char *key,
                            const char *wanted, const char *actual) {
    if (!wanted || !actual || strcasecmp(wanted, actual) == 0 || strcmp(wanted, key) == 0) {
        return true;
    }
    if (files->spec->label_use != LABEL_IF_PRESENT) {
        fail(EXIT_INPUT,
             "%s: its %s was made from the column '%s', not '%s' (data.%s); convert it again, or "
             "use that name",
             file->name, key, actual, wanted, key);
    }
    log_warning("%s: its %s was made from the column '%s', not '%s' (data.%s)", file->name, key,
                actual, wanted, key);
    return false;
}

// Labels that have names were found by them.
static void check_targets(const JoinedFiles *files) {
    const ImportSpec *spec = files->spec;
    const Schema *head = &files->items[0]->schema;
    const char *first = head->labels[0].name ? NULL : head->labels[0].column;
    const char *label = spec->label_count ? NULL : spec->labels[0].column;
    bool agreed = true;
    for (int i = 0; agreed && i < files->count; i++) {
        const Source *file = files->items[i];
        const Schema *own = &file->schema;
        bool by_column = mapping_group_column(files->columns, own) >= 0;
        if (label && !own->labels[0].column &&
            (schema_find(&own->dense, label) >= 0 || schema_find(&own->sparse, label) >= 0)) {
            fail(EXIT_INPUT, "%s: '%s' (data.label) is a feature of this file, and not its label",
                 file->name, label);
        }
        agreed =
            check_made_from(files, file, "label", label, own->labels[0].column) &&
            check_made_from(files, file, "weight", spec->weight, own->made_from.weight) &&
            (by_column || check_made_from(files, file, "group", spec->group, own->made_from.group));
        if (!label && first && own->labels[0].column &&
            strcasecmp(first, own->labels[0].column) != 0) {
            log_warning("%s: its label was made from the column '%s', but that of %s from '%s'",
                        file->name, own->labels[0].column, files->items[0]->name, first);
            return;
        }
    }
}

// Columns without names go by position, so files that do name theirs must list them alike.
static void check_column_order(const JoinedFiles *files) {
    const Source *first = first_that(files, has_column_names, true);
    for (int i = 0; first && !files->columns->named && i < files->count; i++) {
        const Schema *own = &files->items[i]->schema;
        if (own->named && !(names_equal(&own->dense, &first->schema.dense) &&
                            names_equal(&own->sparse, &first->schema.sparse))) {
            fail(EXIT_INPUT,
                 "%s: its columns are not those of %s in the same order, and the first training "
                 "file has no names to match them by",
                 files->items[i]->name, first->name);
        }
    }
}

// Returns whether it warned.
static bool warn_of_extra_column(const JoinedFiles *files, const Source *file, const Names *own,
                                 const Names *first) {
    for (int i = 0; own->count > first->count && i < own->count; i++) {
        if (schema_find(first, own->items[i]) < 0) {
            log_warning("%s: the column '%s' is left out, as %s lacks it", file->name,
                        own->items[i], files->items[0]->name);
            return true;
        }
    }
    return false;
}

static void warn_of_extra_columns(const JoinedFiles *files) {
    const ImportSpec *spec = files->spec;
    const Schema *first = &files->items[0]->schema;
    for (int i = 1; !spec->model && i < files->count; i++) {
        const Source *file = files->items[i];
        if ((!spec->dense &&
             warn_of_extra_column(files, file, &file->schema.dense, &first->dense)) ||
            (!spec->sparse &&
             warn_of_extra_column(files, file, &file->schema.sparse, &first->sparse)) ||
            (!spec->bags && warn_of_extra_column(files, file, &file->schema.bags, &first->bags))) {
            return;
        }
    }
}

// It happens when a directory holds both a log and the file that it was converted to.
static void warn_of_repeated_file(const JoinedFiles *files) {
    NameMap seen = {0};
    for (int i = 0; i < files->count; i++) {
        const Source *file = files->items[i];
        char *key = file->content ? text_format("/%016llx", (unsigned long long)file->content)
                                  : text_copy(file->name);
        int earlier = name_map_enter(&seen, key, i);
        if (earlier != i) {
            log_warning("%s holds the same rows as %s, so they count twice", file->name,
                        files->items[earlier]->name);
            break;
        }
    }
}

static void warn_of_unused_keys(const JoinedFiles *files) {
    const ImportSpec *spec = files->spec;
    const Source *ungrouped = first_that(files, has_group, false);
    const Source *unweighted = first_that(files, has_weight, false);
    if (spec->label_use == LABEL_IF_PRESENT && spec->group && ungrouped) {
        log_warning("%s lacks '%s' (data.group), so there is no group AUC", ungrouped->name,
                    spec->group);
    }
    if (spec->label_use == LABEL_IF_PRESENT && spec->weight && unweighted) {
        log_warning("%s lacks '%s' (data.weight), so no metric is weighted", unweighted->name,
                    spec->weight);
    }
    for (int i = 0; spec->missing.count > 0 && i < files->count; i++) {
        if (!files->items[i]->has_id_rules) {
            log_warning("%s holds arrays of numbers, in which data.missing has no effect; NaN is "
                        "missing there",
                        files->items[i]->name);
            return;
        }
    }
}

static bool has_all(const Names *names, const Names *others) {
    for (int i = 0; i < others->count; i++) {
        if (others->items[i][0] && schema_find(names, others->items[i]) < 0) {
            return false;
        }
    }
    return true;
}

// A bag of the file that was split otherwise than the spec says, or -1.
static int bag_of_other_separator(const Schema *file, const JoinedFiles *files) {
    const Names *own = &file->cells.bag_separators;
    for (int b = 0; own->count > 0 && b < file->bags.count; b++) {
        const char *bag = file->bags.items[b];
        if (schema_find(&files->columns->bags, bag) >= 0 &&
            !text_equals(own->items[MIN(b, own->count - 1)],
                         import_bag_separator(files->spec, bag))) {
            return b;
        }
    }
    return -1;
}

// The key and value that the file was converted with, where the spec has another; or NULL.
static char *other_cell_rule(const Schema *file, const JoinedFiles *files) {
    const ImportSpec *spec = files->spec;
    const CellRules *own = &file->cells;
    bool for_model = spec->label_use != LABEL_IF_MEANT;
    if (own->missing.count > 0) {
        Names texts = {.items = own->missing.items + 1, .count = own->missing.count - 1};
        if (!has_all(&texts, &spec->missing) || (for_model && !has_all(&spec->missing, &texts))) {
            return text_format("missing=[%s]", names_join(&texts, ","));
        }
        if (!has_all(&own->not_missing, &spec->not_missing) ||
            (for_model && !has_all(&spec->not_missing, &own->not_missing))) {
            return text_format("not_missing=[%s]", names_join(&own->not_missing, ","));
        }
    }
    int bag = for_model ? bag_of_other_separator(file, files) : -1;
    return bag < 0 ? NULL
           : own->bag_separators.count == 1
               ? text_format("bag_separator='%s'", own->bag_separators.items[0])
               : text_format("bag_separator={%s: '%s'}", file->bags.items[bag],
                             own->bag_separators.items[MIN(bag, own->bag_separators.count - 1)]);
}

// A model reads text by the rules of its config, even if its training data was converted by others.
static void warn_of_other_cell_rules(const JoinedFiles *files) {
    for (int i = 0; i < files->count; i++) {
        const char *rule = other_cell_rule(&files->items[i]->schema, files);
        if (rule) {
            log_warning("%s was converted with data.%s, and its rows stay so; give the same "
                        "here, or text will be read otherwise",
                        files->items[i]->name, rule);
            return;
        }
    }
}

// The versions differ only in columns of the format `auto`. A file of a later one knows whether it
// holds values that they read otherwise, and a file of version 1 does not.
static void check_id_rules(const JoinedFiles *files) {
    const Schema *columns = files->columns;
    bool has_auto = false, warned = false;
    for (int i = 0; i < schema_id_count(columns); i++) {
        has_auto |= columns->id_formats[i] == ID_AUTO;
    }
    for (int i = 0; has_auto && i < files->count; i++) {
        const Source *file = files->items[i];
        int own = file->schema.id_rules;
        if (own > columns->id_rules && file->schema.respelled) {
            fail(EXIT_INPUT,
                 "%s: it was converted by the id rules of version %d, but version %d is in use, "
                 "which "
                 "gives its fractions, times or booleans other ids; convert it again with "
                 "data.id_rules=%d",
                 file->name, own, columns->id_rules, columns->id_rules);
        }
        if (own > 0 && own < columns->id_rules && !warned) {
            log_warning(
                "%s was converted by the id rules of version %d, but version %d is in use; if "
                "it has fractions, times or booleans for ids, convert it again",
                file->name, own, columns->id_rules);
            warned = true;
        }
    }
}

void agreement_check(Source *const *sources, int count, const Schema *columns,
                     const ImportSpec *spec) {
    JoinedFiles files = list_files(sources, count);
    files.columns = columns;
    files.spec = spec;
    if (files.count == 0) {
        return;
    }
    if (spec->label_use != LABEL_IGNORED) {
        check_all_or_none(&files, has_label, "labels", true);
        check_all_or_none(&files, has_weight, "weights", true);
        check_all_or_none(&files, has_group, "groups", false);
        for (int l = 0; l < files.items[0]->schema.label_count; l++) {
            check_classes(&files, l);
        }
        check_targets(&files);
    }
    if (spec->label_use == LABEL_IGNORED || spec->label_use == LABEL_IF_MEANT) {
        check_all_or_none(&files, has_row_id, "row ids", false);
    }
    check_column_order(&files);
    warn_of_extra_columns(&files);
    warn_of_repeated_file(&files);
    warn_of_unused_keys(&files);
    warn_of_other_cell_rules(&files);
    check_id_rules(&files);
}
