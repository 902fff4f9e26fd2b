#include "data/import/label_choice.h"

#include "data/import/positive.h"
#include "data/rows/classes.h"

#include <strings.h>

static bool is_called(const char *name, const char *wanted) {
    return name && wanted && strcasecmp(name, wanted) == 0;
}

static bool holds_amounts(const Label *label) {
    return label->classes.count == 0 && !label->was_signed;
}

// How well a file's label serves as the wanted one; 0 if it does not. Two tasks may have made two
// labels of one column, and then the one that was made alike is best.
static int fitness(const Label *label, const LabelSpec *wanted) {
    const char *column = wanted->column ? wanted->column : "label";
    bool by_column =
        is_called(label->column, column) || (!label->name && is_called("label", column));
    if (!by_column && !is_called(label->name, column)) {
        return 0;
    }
    bool alike = classes_are_same_set(&label->positive, &wanted->positive);
    bool exact = label->column && strcmp(label->column, column) == 0;
    bool usable = wanted->rule.range != LABELS_FINITE || holds_amounts(label);
    return 1 + is_called(label->name, wanted->name) + 2 * exact + 4 * (label->positive.count == 0) +
           8 * alike + 16 * usable;
}

int label_choice_find(const Schema *file, const ImportSpec *spec, int index) {
    // An only label that is wanted under another name is for the agreement to judge.
    if (file->label_count == 1 &&
        (spec->label_count == 0 || (spec->label_count == 1 && !file->labels[0].column))) {
        return 0;
    }
    int found = -1, best = 0;
    for (int l = 0; l < file->label_count; l++) {
        int fit = fitness(&file->labels[l], &spec->labels[index]);
        found = fit > best ? l : found;
        best = MAX(best, fit);
    }
    return found;
}

__attribute__((noreturn)) static void refuse_absent(const Source *source, const LabelSpec *wanted) {
    Names own = {0};
    for (int l = 0; l < source->schema.label_count; l++) {
        const char *column = source->schema.labels[l].column;
        if (names_find(&own, column ? column : "label") < 0) {
            names_add(&own, column ? column : "label");
        }
    }
    char *list = names_join(&own, "', '");
    if (!wanted->column) {
        fail(EXIT_INPUT, "%s: it has the labels '%s'; choose one with data.label", source->name,
             list);
    }
    fail(EXIT_INPUT, "%s: there is no label '%s'%s; it has '%s'", source->name, wanted->column,
         wanted->name && !wanted->rule.task
             ? ""
             : text_format(" (%s)", label_rule_key(wanted->rule, "label").chars),
         list);
}

static void require_amounts(const Source *source, const Label *label, LabelRule rule) {
    if (!holds_amounts(label)) {
        fail(EXIT_INPUT,
             "%s: its label was converted to classes%s, but %s is mse, which needs the numbers; "
             "convert it with that key",
             source->name, label->was_signed ? ", with 0 for -1" : "",
             label_rule_key(rule, "loss").chars);
    }
}

static Source *choose_labels(Source *source, const ImportSpec *spec, PositiveFindings *findings) {
    Relabel steps[MOST_LABELS];
    Label labels[MOST_LABELS];
    int count = spec->label_use == LABEL_IGNORED ? 0 : import_wanted_labels(spec);
    for (int l = 0; l < count; l++) {
        const LabelSpec *wanted = &spec->labels[l];
        int from = label_choice_find(&source->schema, spec, l);
        if (from < 0 && !(wanted->name && spec->label_use == LABEL_IF_PRESENT)) {
            refuse_absent(source, wanted);
        }
        Label *label = &labels[l];
        *label = from < 0 ? (Label){.absent = true} : source->schema.labels[from];
        label->name = text_copy(wanted->name);
        if (wanted->name || source->schema.label_count > 1) {
            label->column = text_copy(wanted->column);
        }
        steps[l] = (Relabel){.from = from,
                             .rule = wanted->rule,
                             .is_signed = source->signed_labels && label->classes.count == 0 &&
                                          import_takes_signed_labels(wanted)};
        if (wanted->rule.range == LABELS_FINITE) {
            require_amounts(source, label, wanted->rule);
        }
        if (from >= 0 && wanted->positive.count > 0) {
            positive_choose(source, wanted, &steps[l], &findings[l]);
        }
    }
    return relabel_source(source, steps, labels, count);
}

static void name_two_classes(Source *source, const ImportSpec *spec,
                             const PositiveFindings *findings) {
    for (int l = 0; l < source->schema.label_count; l++) {
        const LabelSpec *wanted = &spec->labels[l];
        Label *label = &source->schema.labels[l];
        if (wanted->positive.count > 0) {
            label->classes = positive_classes(wanted, &findings[l], import_model_classes(spec, l));
            label->positive = names_copy(&wanted->positive);
        }
    }
}

static ImportSpec with_all_labels(const ImportSpec *spec, const Schema *file) {
    ImportSpec all = *spec;
    const LabelSpec *only = &spec->labels[0];
    if (spec->label_use != LABEL_IF_MEANT || only->column || only->positive.count ||
        file->label_count < 2) {
        return all;
    }
    all.label_count = file->label_count;
    for (int l = 0; l < file->label_count; l++) {
        const Label *label = &file->labels[l];
        all.labels[l] = (LabelSpec){.name = label->name ? label->name : "label",
                                    .column = label->column ? label->column : "label",
                                    .positive = label->positive};
    }
    return all;
}

void label_choice_apply(Source **sources, int count, const ImportSpec *spec) {
    ImportSpec wanted = with_all_labels(spec, &sources[0]->schema);
    PositiveFindings findings[MOST_LABELS] = {0};
    for (int i = 0; i < count; i++) {
        Scope *outer = scope_enter(sources[i]->scope);
        if (sources[i]->schema.label_count > 0) {
            sources[i] = choose_labels(sources[i], &wanted, findings);
        }
        scope_enter(outer);
    }
    for (int i = 0; i < count; i++) {
        Scope *outer = scope_enter(sources[i]->scope);
        name_two_classes(sources[i], &wanted, findings);
        scope_enter(outer);
    }
}
