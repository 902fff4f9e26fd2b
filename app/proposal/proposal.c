#include "app/proposal/proposal.h"

#include "app/proposal/draft.h"

#include <ctype.h>

enum { TINY_ROWS = 10000, SMALL_ROWS = 200000 };

static const char *loss_name(LabelRule rule) {
    return rule.range == LABELS_FINITE ? "mse" : rule.range == LABELS_PROBABILITY ? "bce" : NULL;
}

static void add_task(Text *text, const char *name, const char *column, const LabelGuess *label) {
    text_add(text, "  %s: {label: %s", quoted(name), quoted(column));
    if (label->positive.count > 0) {
        text_add(text, ", positive: %s", listed(&label->positive));
    }
    if (loss_name(label->rule)) {
        text_add(text, ", loss: %s}\n", loss_name(label->rule));
    } else {
        text_add(text, ", classes: %d}\n", label->rule.classes);
    }
}

// A task's name is a letter and then letters, digits, _ or -, and differs from the `earlier` ones.
static char *name_task(const char *label, const Names *earlier) {
    char *name = text_format("%s%.50s", isalpha((unsigned char)*label) ? "" : "task_", label);
    for (char *c = name; *c; c++) {
        *c = (char)(isalnum((unsigned char)*c) || *c == '-' ? *c : '_');
    }
    return schema_find(earlier, name) < 0 ? name : text_format("%s-%d", name, earlier->count + 1);
}

// Those that were given, or else one for each label of a data file.
static void add_tasks(Draft *draft) {
    const ImportSpec *spec = draft->spec;
    const Schema *schema = &draft->stats->schema;
    Names names = {0};
    text_add(draft->text, "tasks:\n");
    for (const LabelSpec *task = spec->labels; task < spec->labels + spec->label_count; task++) {
        add_task(draft->text, task->name, task->column,
                 &(LabelGuess){.rule = task->rule, .positive = task->positive});
    }
    for (int l = 0; spec->label_count == 0 && l < schema->label_count; l++) {
        const ColumnStats *column = &draft->stats->columns[l];
        LabelGuess guess =
            guess_label(column, schema->labels[l].classes.count, &(LabelSpec){0}, draft->doubts);
        names_add(&names, name_task(column->name, &names));
        add_task(draft->text, names.items[l], column->name, &guess);
    }
}

// `label` is NULL where there are tasks.
static void add_model(Draft *draft, const LabelGuess *label) {
    Text keys = {0};
    if (label && loss_name(label->rule)) {
        add_line(&keys, "loss", loss_name(label->rule), label->reason);
    } else if (label && label->rule.classes > 2) {
        add_line(&keys, "classes", text_format("%d", label->rule.classes), label->reason);
    }
    if (draft->features < 2 || draft->features > NET_MAX_DOT_FEATURES) {
        add_line(&keys, "interaction", "cat",
                 draft->features < 2 ? "one feature makes no pairs"
                                     : "there are too many features for pairs");
    }
    if (keys.length > 0) {
        text_add(draft->text, "model:\n%s", keys.chars);
    }
}

static void add_training(Draft *draft) {
    int64_t rows = draft->stats->rows;
    text_add(draft->text, "embedding:\n  min_count: 5 # rarer ids share a row\n");
    if (rows <= SMALL_ROWS) {
        text_add(draft->text, "train:\n%s  epochs: 4\n  eval_every: epoch\n",
                 rows <= TINY_ROWS ? "  batch_size: 32\n" : "");
    }
    text_add(draft->text, "output: runs/first\n");
}

static ColumnGuess *known_roles(const DataStats *stats) {
    REQUIRE(stats->columns);
    ColumnGuess *columns = NEW(ColumnGuess, stats->column_count);
    for (int c = 0; c < stats->column_count; c++) {
        columns[c].role = stats->columns[c].role;
    }
    return columns;
}

// HSTU reads the first list, and the times.
static void keep_sequence(const DataStats *stats, const ImportSpec *spec, Proposal *proposal) {
    const char *items = NULL;
    for (int c = 0; c < stats->column_count; c++) {
        Role *role = &proposal->columns[c].role;
        const char *name = stats->columns[c].name;
        if (import_holds_times(spec, name)) {
            *role = ROLE_BAG;
        } else if (*role == ROLE_BAG && !items) {
            items = name;
        } else if (*role == ROLE_BAG) {
            DOUBT(&proposal->doubts,
                  "'%s' is taken as the items, and '%s' is left out; if it has their times, name "
                  "it with model.times",
                  items, name);
            *role = ROLE_NONE;
        } else if (*role != ROLE_ROW_ID) {
            *role = ROLE_NONE;
        }
    }
    if (!items) {
        DOUBT(&proposal->doubts, "no column looks like a list of items; name it with data.bags");
    }
}

static Proposal propose_hstu(const DataStats *stats, const Names *paths, const Config *given,
                             const ImportSpec *spec) {
    Proposal proposal = {.click_rate = NAN,
                         .columns = stats->unknown ? guess_roles(stats, spec, -1, &(Names){0})
                                                   : known_roles(stats)};
    keep_sequence(stats, spec, &proposal);
    Draft draft = {.stats = stats,
                   .given = given,
                   .spec = spec,
                   .columns = proposal.columns,
                   .text = &proposal.config,
                   .doubts = &proposal.doubts};
    draft_add_sequence_data(&draft, paths);
    text_add(draft.text, "model:\n  name: hstu\n");
    if (spec->times) {
        add_line(draft.text, "times", quoted(spec->times), NULL);
    }
    text_add(draft.text, "optimizer: {name: adam, lr: 0.001}\n"
                         "train: {batch_size: 128, epochs: 40}\noutput: runs/first\n");
    return proposal;
}

Proposal proposal_make(const DataStats *stats, const Names *paths, const Config *given,
                       const ImportSpec *spec) {
    if (config_ranks_items(given)) {
        return propose_hstu(stats, paths, given, spec);
    }
    Proposal proposal = {0};
    Names *doubts = &proposal.doubts;
    const Schema *schema = &stats->schema;
    bool tasks = spec->label_count > 0 || schema->label_count > 1 ||
                 (schema->label_count == 1 && stats->columns[0].missing > 0);
    int index = tasks            ? -1
                : stats->unknown ? guess_label_column(stats, spec, doubts)
                                 : schema->label_count - 1;
    const ColumnStats *label = index < 0 ? NULL : &stats->columns[index];
    LabelGuess guess =
        label ? guess_label(label, schema->labels[0].classes.count, spec->labels, doubts)
              : (LabelGuess){.click_rate = NAN};
    if (!label && !tasks) {
        DOUBT(doubts,
              "there is no label, so this data can be scored but not trained on; if a column "
              "has it, name that with data.label");
    }
    proposal.columns =
        stats->unknown ? guess_roles(stats, spec, index, doubts) : known_roles(stats);
    proposal.click_rate = stats->unknown ? guess.click_rate : stats_click_rate(stats);
    Draft draft = {.stats = stats,
                   .given = given,
                   .spec = spec,
                   .columns = proposal.columns,
                   .text = &proposal.config,
                   .doubts = doubts};
    draft_add_data(&draft, paths, label, &guess);
    if (tasks) {
        add_tasks(&draft);
    }
    add_model(&draft, label ? &guess : NULL);
    add_training(&draft);
    return proposal;
}
