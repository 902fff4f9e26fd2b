#include "app/proposal/proposal.h"

#include <ctype.h>

enum { LEAST_SPLIT_ROWS = 10, TINY_ROWS = 10000, SMALL_ROWS = 200000, MOST_BUCKETED = 64 };

typedef struct Draft {
    const DataStats *stats;
    const Config *given;
    const ImportSpec *spec;
    const ColumnGuess *columns;
    Text *text;
    Names *doubts;
    Names keys;   // of `data`, that have been written
    int features; // as the dot interaction counts them
} Draft;

static char *quoted(const char *string) {
    Text text = {0};
    document_add_string(&text, string);
    return text.chars;
}

static char *listed(const Names *names) {
    Text text = {0};
    document_add_names(&text, names);
    return text.chars;
}

static char *one_or_listed(const Names *names) {
    return names->count == 1 ? quoted(names->items[0]) : listed(names);
}

static void add_line(Text *text, const char *key, const char *value, const char *comment) {
    text_add(text, "  %s: %s%s%s\n", key, value, comment ? " # " : "", comment ? comment : "");
}

// Sets a key of `data` once. What the user has given stands in place of a guess.
static void set_data(Draft *draft, const char *key, const char *value, const char *comment) {
    if (names_find(&draft->keys, key) < 0) {
        names_add(&draft->keys, key);
        add_line(draft->text, key, value, comment);
    }
}

// The data must be read as it was here. Which rows to use is the proposal's to say.
static void repeat_given(Draft *draft) {
    Names keys = {0}, values = {0};
    config_flatten(draft->given, 0, &keys, &values);
    for (int i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        if (text_starts_with(key, "data.") && config_given(draft->given, key) &&
            !TEXT_ANY(text_starts_with, key, "data.train", "data.valid", "data.test")) {
            set_data(draft, key + strlen("data."), values.items[i], NULL);
        }
    }
}

static Names names_with_role(const Draft *draft, Role role) {
    Names names = {0};
    for (int c = 0; c < draft->stats->column_count; c++) {
        if (draft->columns[c].role == role) {
            names_add(&names, draft->stats->columns[c].name);
        }
    }
    return names;
}

// One for all bags if they agree, and else a map. Dense values are lists only by a map.
static void set_separators(Draft *draft) {
    Text map = {0};
    const char *common = NULL;
    bool agree = true;
    for (int c = 0; c < draft->stats->column_count; c++) {
        const ColumnGuess *column = &draft->columns[c];
        if (column->separator && column->role != ROLE_NONE) {
            text_add(&map, "%s%s: %s", common ? ", " : "", quoted(draft->stats->columns[c].name),
                     quoted(column->separator));
            common = common ? common : column->separator;
            agree &= column->role == ROLE_BAG && text_equals(common, column->separator);
        }
    }
    if (common) {
        set_data(draft, "bag_separator", agree ? quoted(common) : text_format("{%s}", map.chars),
                 NULL);
    }
}

// Where a number such as 1,234 could be read in two ways, and training would ask.
static void set_decimal(Draft *draft) {
    const DataStats *stats = draft->stats;
    const char *doubtful = NULL;
    int64_t points = 0, commas = 0;
    for (int c = 0; c < stats->column_count; c++) {
        const ColumnStats *column = &stats->columns[c];
        const TextStats *text = &column->text;
        if (draft->columns[c].role == ROLE_NONE || draft->columns[c].list ||
            2 * column->numbers < column->items) {
            continue;
        }
        points += text->decimals[DECIMAL_POINT];
        commas += text->decimals[DECIMAL_COMMA];
        bool by_points = text->grouped_by_points > 0 && !text->decimals[DECIMAL_POINT] &&
                         stats->separator && !is_separated_by(stats, ",");
        doubtful = text->grouped_by_commas > 0 || by_points ? column->name : doubtful;
    }
    if (doubtful && !draft->spec->decimal) {
        const char *mark = commas > points || (commas == points && is_separated_by(stats, ";"))
                               ? "comma"
                               : "point";
        set_data(draft, "decimal", mark, NULL);
        if ((commas > 0) == (points > 0)) {
            DOUBT(draft->doubts,
                  "unsure whether '%s' has decimal marks or marks between thousands; "
                  "data.decimal is %s here",
                  doubtful, mark);
        }
    }
}

static void set_columns(Draft *draft) {
    static const struct {
        const char *key;
        Role role;
    } lists[] = {{"dense", ROLE_DENSE},
                 {"sparse", ROLE_SPARSE},
                 {"bags", ROLE_BAG},
                 {"row_id", ROLE_ROW_ID}};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        Names names = names_with_role(draft, lists[i].role);
        if (names.count > 0 || lists[i].role == ROLE_DENSE) {
            set_data(draft, lists[i].key,
                     lists[i].role == ROLE_ROW_ID ? one_or_listed(&names) : listed(&names), NULL);
        }
    }
    set_separators(draft);
    set_decimal(draft);
}

// Adds the words that stand among amounts to those that were given.
static void set_missing(Draft *draft) {
    Names missing = names_copy(&draft->spec->missing);
    for (int c = 0; c < draft->stats->column_count; c++) {
        names_add_all(&missing, draft->columns[c].missing);
    }
    if (missing.count > 0) {
        set_data(draft, "missing", listed(&missing), NULL);
    }
}

// Counts, such as Criteo's, have a few of -1, -2 and -3, which are only marks.
static bool suits_log(const ColumnStats *column, const ListStats *list) {
    if (list) {
        return list->least >= 0;
    }
    double surely = (double)column->negatives - 2 * sqrt((double)column->negatives);
    bool marks = column->least >= -3 && !column->fractions && 6 * surely < (double)column->numbers;
    return (column->least >= 0 || marks) && !(column->most > 0 && column->most < 1e-3);
}

static void set_transform(Draft *draft) {
    const DataStats *stats = draft->stats;
    Names ids = names_with_role(draft, ROLE_SPARSE), bags = names_with_role(draft, ROLE_BAG);
    names_add_all(&ids, &bags);
    int64_t dense = 0;
    bool logs = true, clash = false;
    for (int c = 0; c < stats->column_count; c++) {
        const ColumnGuess *guess = &draft->columns[c];
        if (guess->role == ROLE_DENSE) {
            dense += guess->list ? guess->list->longest : 1;
            logs &= suits_log(&stats->columns[c], guess->list);
            clash |= names_find(&ids, text_format("%s_bucket", stats->columns[c].name)) >= 0;
        }
    }
    if (!logs && !stats->schema.dense_transformed) {
        set_data(draft, "dense_transform", "none", "log1p would make negative or tiny values 0");
    }
    if (dense > 0) {
        set_data(draft, "standardize", "true", NULL);
    }
    bool buckets = dense > 0 && (dense <= MOST_BUCKETED || ids.count == 0) && !clash;
    if (buckets) {
        set_data(draft, "buckets", "32", "each dense column also gives an id, by its quantile");
    }
    draft->features =
        ids.count + (dense > 0) + (int)(buckets || draft->given->data.buckets ? dense : 0);
}

static void set_bad_rows(Draft *draft, const char *label, int64_t unlabelled) {
    int64_t skipped = draft->stats->bad_rows + unlabelled;
    if (skipped > draft->spec->max_bad_rows) {
        set_data(draft, "max_bad_rows", text_format("%lld", (long long)skipped),
                 !unlabelled            ? "skips the malformed rows"
                 : skipped > unlabelled ? "skips rows that are malformed or have no label"
                                        : "skips the rows without a label");
    }
    if (unlabelled > 0) {
        DOUBT(draft->doubts,
              "%lld rows have no label in '%s', and are skipped; if that means class "
              "0, fill it in",
              (long long)unlabelled, label);
    }
}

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

static void set_header(Draft *draft) {
    const DataStats *stats = draft->stats;
    if (stats->unknown && !stats->has_header) {
        Names all = {0};
        for (int c = 0; c < stats->column_count; c++) {
            names_add(&all, stats->columns[c].name);
        }
        set_data(draft, "columns", listed(&all), NULL);
    }
}

// `label` is the only label's column, or NULL.
static void add_data(Draft *draft, const Names *paths, const ColumnStats *label,
                     const LabelGuess *guess) {
    const DataStats *stats = draft->stats;
    text_add(draft->text, "data:\n");
    set_data(draft, "train", listed(paths), NULL);
    if (stats->rows - guess->unlabelled >= LEAST_SPLIT_ROWS) {
        set_data(draft, "valid_fraction", "0.1", NULL);
    }
    set_missing(draft);
    if (guess->blank_is_zero) {
        Names real = names_copy(&draft->spec->not_missing);
        names_add(&real, "");
        set_data(draft, "not_missing", listed(&real), "an empty label is a class");
    }
    set_bad_rows(draft, label ? label->name : NULL, guess->unlabelled);
    repeat_given(draft);
    set_header(draft);
    if (stats->unknown && label) {
        set_data(draft, "label", quoted(label->name), NULL);
    }
    if (guess->positive.count > 0) {
        set_data(draft, "positive", one_or_listed(&guess->positive), guess->reason);
    }
    if (stats->unknown) {
        set_columns(draft);
    }
    set_transform(draft);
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
    text_add(draft.text, "data:\n");
    set_data(&draft, "train", listed(paths), NULL);
    set_bad_rows(&draft, NULL, 0);
    repeat_given(&draft);
    set_data(&draft, "leave_last_out", "true", "a row's last two items are held out");
    set_header(&draft);
    set_data(&draft, "sparse", "[]", NULL);
    set_columns(&draft);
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
    add_data(&draft, paths, label, &guess);
    if (tasks) {
        add_tasks(&draft);
    }
    add_model(&draft, label ? &guess : NULL);
    add_training(&draft);
    return proposal;
}
