#include "app/inputs/proposal.h"

#include "app/config/document.h"

#include <ctype.h>
#include <strings.h>

enum { FEW_VALUES = 32, TINY_ROWS = 10000, SMALL_ROWS = 200000 };

// Whether one of a name's words, in snake, kebab or camel case, is in `words`, as " word ".
static bool has_word(const char *name, const char *words) {
    for (const char *at = name; *at;) {
        char word[32] = " ";
        size_t length = 0;
        while (isalpha((unsigned char)at[length]) && length < sizeof word - 3 &&
               !(length > 0 && isupper((unsigned char)at[length]) &&
                 islower((unsigned char)at[length - 1]))) {
            word[1 + length] = (char)tolower((unsigned char)at[length]);
            length++;
        }
        word[1 + length] = ' ';
        if (length > 0 && strstr(words, word)) {
            return true;
        }
        at += MAX(length, 1);
    }
    return false;
}

static bool names_ids(const char *name) {
    size_t length = strlen(name);
    return has_word(name,
                    " id ids user item ad customer brand category cate campaign code type zip "
                    "site app device key c cat ") ||
           (length > 2 && strcasecmp(name + length - 2, "id") == 0 &&
            !has_word(name, " bid paid "));
}

static bool names_amounts(const char *name) {
    return has_word(name, " age price cost count num number amount total hours days years length "
                          "size score rate clicks views i int ");
}

static int64_t values_of(const ColumnStats *column) {
    return distinct_count(&column->distinct);
}

// By its name; else the last column or the first, or any, that has two values.
static int choose_label(const DataStats *stats, const ImportSpec *spec) {
    static const char *const names[] = {"label",      "click",      "clicked", "clk",
                                        "is_click",   "is_clicked", "target",  "y",
                                        "conversion", "converted",  "class",   "labels"};
    int count = stats->column_count;
    for (int n = -1; n < COUNT_OF(names); n++) {
        const char *name = n < 0 ? spec->labels[0].column : names[n];
        for (int c = 0; name && c < count; c++) {
            if (strcasecmp(stats->columns[c].name, name) == 0) {
                return c;
            }
        }
    }
    for (int i = 0; i < count; i++) {
        const ColumnStats *column = &stats->columns[(i + count - 1) % count];
        if (values_of(column) == 2 && column->missing == 0 && *column->name) {
            return (i + count - 1) % count;
        }
    }
    return -1;
}

static Role choose_role(const ColumnStats *column) {
    bool numeric = column->numbers == column->items;
    if (!*column->name || values_of(column) < 2) {
        return ROLE_NONE;
    }
    if (2 * column->times > column->present) { // dates that recur make ids, and timestamps do not
        return 20 * values_of(column) < column->present ? ROLE_SPARSE : ROLE_NONE;
    }
    if (column->lists > 0 && 20 * column->lists >= column->present) {
        return ROLE_BAG;
    }
    if (numeric &&
        (column->fractions || (names_amounts(column->name) && !names_ids(column->name)))) {
        return ROLE_DENSE;
    }
    if (stats_is_unique(column)) {
        return ROLE_NONE;
    }
    return !numeric || names_ids(column->name) || values_of(column) <= FEW_VALUES ||
                   column->least > 1e7
               ? ROLE_SPARSE
               : ROLE_DENSE;
}

static bool is_tasks_label(const ImportSpec *spec, const char *name) {
    for (int l = 0; l < spec->label_count; l++) {
        if (strcasecmp(spec->labels[l].column, name) == 0) {
            return true;
        }
    }
    return false;
}

// One bag separator serves all columns, and one column can be the row id.
static char choose_roles(const DataStats *stats, const ImportSpec *spec, int label, Role *roles) {
    char separator = 0;
    bool has_row_id = false, has_ids = false;
    for (int c = 0; c < stats->column_count; c++) {
        const ColumnStats *column = &stats->columns[c];
        roles[c] =
            c == label || is_tasks_label(spec, column->name) ? ROLE_LABEL : choose_role(column);
        if (roles[c] == ROLE_BAG && column->list_separator) {
            separator = (char)(separator ? separator : column->list_separator);
            roles[c] = separator == column->list_separator ? ROLE_BAG : ROLE_NONE;
        }
        if (roles[c] == ROLE_NONE && !has_row_id && *column->name && !column->times &&
            stats_is_unique(column)) {
            roles[c] = ROLE_ROW_ID;
            has_row_id = true;
        }
        has_ids |= roles[c] == ROLE_SPARSE || roles[c] == ROLE_BAG;
    }
    // A model needs ids: without any, the column of fewest values gives them.
    int fewest = -1;
    for (int c = 0; !has_ids && c < stats->column_count; c++) {
        if (roles[c] == ROLE_DENSE &&
            (fewest < 0 || values_of(&stats->columns[c]) < values_of(&stats->columns[fewest]))) {
            fewest = c;
        }
    }
    if (fewest >= 0) {
        roles[fewest] = ROLE_SPARSE;
    }
    return separator;
}

static void add_setting(Text *config, const char *key, const char *value) {
    text_add(config, "  %s: ", key);
    document_add_string(config, value);
    text_add(config, "\n");
}

static void add_columns(Text *config, const char *key, const DataStats *stats, const Role *roles,
                        Role role) {
    Names names = {0};
    for (int c = 0; c < stats->column_count; c++) {
        if (roles[c] == role) {
            names_add(&names, stats->columns[c].name);
        }
    }
    if (role == ROLE_ROW_ID && names.count > 0) {
        add_setting(config, key, names.items[0]);
    } else if (names.count > 0 || role == ROLE_DENSE) {
        document_add_list(config, key, &names);
    }
}

// The keys that the data was read with, which the config must repeat to read it the same way.
static void add_reading(Text *config, const ImportSpec *spec) {
    if (spec->separator) {
        add_setting(config, "separator", spec->separator);
    }
    if (spec->header != CHOICE_AUTO) {
        text_add(config, "  header: %s\n", spec->header == CHOICE_YES ? "true" : "false");
    }
    if (spec->decimal != DECIMAL_DETECT) {
        add_setting(config, "decimal", spec->decimal == DECIMAL_COMMA ? "comma" : "point");
    }
    if (spec->missing.count > 0) {
        document_add_list(config, "missing", &spec->missing);
    }
}

static double share_of(const ColumnStats *label, const Names *values) {
    int one = label->values.count == 2 && values->count == 1
                  ? schema_find(&label->values, values->items[0])
                  : -1;
    return one < 0 ? NAN : (double)label->value_counts[one] / (double)label->present;
}

// Of two values, class 1 is the one that was given, or that says so, or else the rarer.
static double add_label(Text *config, const ColumnStats *label, const LabelSpec *given) {
    add_setting(config, "label", label->name);
    if (given->positive.count == 1) {
        add_setting(config, "positive", given->positive.items[0]);
    } else if (given->positive.count > 1) {
        document_add_list(config, "positive", &given->positive);
    }
    if (given->positive.count > 0 || given->rule.range == LABELS_FINITE) {
        return share_of(label, &given->positive);
    }
    if (label->numbers == label->items && label->least >= -1 && label->most <= 1) {
        double mean = label->sum / (double)label->numbers;
        return label->least < 0 ? (mean + 1) / 2 : mean;
    }
    if (label->values.count != 2) {
        return NAN;
    }
    int one = label->value_counts[1] <= label->value_counts[0];
    for (int i = 0; i < 2; i++) {
        const char *value = label->values.items[i];
        one = strcasecmp(value, "yes") == 0 || strcasecmp(value, "true") == 0 ? i : one;
    }
    const char *positive = label->values.items[one];
    if (cell_boolean(cell_of(positive)) < 0) {
        add_setting(config, "positive", positive);
    }
    return (double)label->value_counts[one] / (double)label->present;
}

static void add_dense_settings(Text *config, const DataStats *stats, const Role *roles) {
    bool any = false, negative = false;
    for (int c = 0; c < stats->column_count; c++) {
        any |= roles[c] == ROLE_DENSE;
        negative |= roles[c] == ROLE_DENSE && stats->columns[c].least < 0;
    }
    if (negative) {
        text_add(config, "  dense_transform: none # log1p would make negative values 0\n");
    }
    if (any) {
        text_add(config, "  standardize: true\n"
                         "  buckets: 32 # each dense column also gives an id, by its quantile\n");
    }
}

static void add_tasks(Text *config, const ImportSpec *spec) {
    text_add(config, "tasks:\n");
    for (const LabelSpec *label = spec->labels; label < spec->labels + spec->label_count; label++) {
        text_add(config, "  ");
        document_add_string(config, label->name);
        text_add(config, ": {label: ");
        document_add_string(config, label->column);
        if (label->positive.count > 0) {
            text_add(config, ", positive: ");
            document_add_names(config, &label->positive);
        }
        if (label->rule.range == LABELS_CLASS_NUMBER) {
            text_add(config, ", classes: %d}\n", label->rule.classes);
        } else {
            text_add(config, ", loss: %s}\n", label->rule.range == LABELS_FINITE ? "mse" : "bce");
        }
    }
}

// Numbers that can be neither probabilities nor classes.
static bool holds_amounts(const ColumnStats *label) {
    return label->numbers == label->items &&
           (label->fractions ? label->least < 0 || label->most > 1
                             : label->least < 0 && values_of(label) > 2);
}

static void add_training(Text *config, const DataStats *stats, const ImportSpec *spec,
                         const ColumnStats *label) {
    bool numbered = label && label->numbers == label->items;
    if (spec->label_count > 0) {
        add_tasks(config, spec);
    } else if (spec->labels[0].rule.range == LABELS_FINITE || (label && holds_amounts(label))) {
        text_add(config, "model:\n  loss: mse # the labels are amounts\n");
    } else if (numbered && label->fractions) {
        text_add(config, "model:\n  loss: bce # the labels are probabilities\n");
    } else if (label && values_of(label) > 2) {
        text_add(config, "model:\n  classes: %.0f\n",
                 numbered ? label->most + 1 : (double)values_of(label));
    }
    text_add(config, "embedding:\n  min_count: 5 # rarer ids share a row\n");
    if (stats->rows <= SMALL_ROWS) {
        text_add(config, "train:\n%s  epochs: 4\n  eval_every: epoch\n",
                 stats->rows <= TINY_ROWS ? "  batch_size: 32\n" : "");
    }
    text_add(config, "output: runs/first\n");
}

Proposal proposal_make(const DataStats *stats, const Names *paths, const ImportSpec *spec) {
    Proposal proposal = {.roles = NEW(Role, stats->column_count), .click_rate = NAN};
    Text *config = &proposal.config;
    int label = spec->label_count > 0 ? -1 : choose_label(stats, spec);
    char separator[2] = {choose_roles(stats, spec, label, proposal.roles)};
    text_add(config, "data:\n  train: ");
    document_add_names(config, paths);
    text_add(config, "\n  valid_fraction: 0.1\n");
    if (!stats->has_header || spec->columns.count) {
        Names all = {0};
        for (int c = 0; c < stats->column_count; c++) {
            names_add(&all, stats->columns[c].name);
        }
        document_add_list(config, "columns", &all);
    }
    add_reading(config, spec);
    if (label >= 0) {
        proposal.click_rate = add_label(config, &stats->columns[label], spec->labels);
    } else if (spec->label_count == 0) {
        text_add(config, "  # label: no column looks like one\n");
    }
    add_columns(config, "dense", stats, proposal.roles, ROLE_DENSE);
    add_columns(config, "sparse", stats, proposal.roles, ROLE_SPARSE);
    add_columns(config, "bags", stats, proposal.roles, ROLE_BAG);
    if (separator[0]) {
        add_setting(config, "bag_separator", separator);
    }
    add_columns(config, "row_id", stats, proposal.roles, ROLE_ROW_ID);
    add_dense_settings(config, stats, proposal.roles);
    add_training(config, stats, spec,
                 label >= 0 && !spec->labels[0].positive.count ? &stats->columns[label] : NULL);
    return proposal;
}
