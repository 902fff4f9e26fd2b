#include "app/proposal/draft.h"

enum { LEAST_SPLIT_ROWS = 10, MOST_BUCKETED = 64 };

static char *one_or_listed(const Names *names) {
    return names->count == 1 ? quoted(names->items[0]) : listed(names);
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

void draft_add_data(Draft *draft, const Names *paths, const ColumnStats *label,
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

void draft_add_sequence_data(Draft *draft, const Names *paths) {
    text_add(draft->text, "data:\n");
    set_data(draft, "train", listed(paths), NULL);
    set_bad_rows(draft, NULL, 0);
    repeat_given(draft);
    set_data(draft, "leave_last_out", "true", "a row's last two items are held out");
    set_header(draft);
    set_data(draft, "sparse", "[]", NULL);
    set_columns(draft);
}
