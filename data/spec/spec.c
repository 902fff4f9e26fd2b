#include "data/spec/spec.h"

#include "data/rows/classes.h"
#include "data/rows/ids.h"
#include "runtime/base/random.h"

#include <strings.h>

// Raise it when the same input and spec come to give other rows, so that caches are made anew.
enum { RULES_VERSION = 3 };

static uint64_t add_names(uint64_t key, const Names *names) {
    key = hash_pair(key, names ? (uint64_t)names->count : UINT64_MAX);
    for (int i = 0; names && i < names->count; i++) {
        key = hash_mix(random_seed_for(key, names->items[i]));
    }
    return key;
}

static uint64_t add_columns(uint64_t key, const ImportSpec *spec) {
    const Schema *model = spec->model;
    if (!model) {
        return add_names(add_names(add_names(key, spec->dense), spec->sparse), spec->bags);
    }
    key = add_names(add_names(add_names(key, &model->dense), &model->sparse), &model->bags);
    for (int i = 0; i < schema_id_count(model); i++) {
        key = hash_pair(key, schema_leaves_open(model, schema_id_column(model, i))
                                 ? UINT64_MAX
                                 : model->id_formats[i]);
    }
    return hash_pair(key, 2 * model->named + (model->labels[0].classes.count > 0));
}

// The reader checks labels again, so the classes count only where they decide what is kept. Files
// record the key, so a rule keeps its number: 0 for probabilities, and 2 for any label.
static int64_t rule_number(LabelRule rule, const ImportSpec *spec) {
    int64_t number = rule.range == LABELS_ANY           ? 2
                     : rule.range == LABELS_PROBABILITY ? 0
                                                        : rule.classes;
    return rule.range == LABELS_FINITE ? -1 : spec->max_bad_rows > 0 ? number : number > 2;
}

static uint64_t add_text(uint64_t key, const char *text) {
    return hash_mix(random_seed_for(key + (text != NULL), text ? text : ""));
}

// What the key of one label with at most one positive value leaves out.
static uint64_t add_labels(uint64_t key, const ImportSpec *spec) {
    if (spec->labels[0].positive.count > 1) {
        key = add_names(key, &spec->labels[0].positive);
    }
    for (int l = 0; l < spec->label_count; l++) {
        const LabelSpec *label = &spec->labels[l];
        const Names *classes = import_model_classes(spec, l);
        key = add_names(add_text(add_text(key, label->name), label->column), &label->positive);
        key = hash_pair(hash_pair(key, label->rule.range), rule_number(label->rule, spec));
        key = hash_pair(key, 2 * label->named + (classes && classes->count > 0));
    }
    return key;
}

uint64_t import_spec_key(const ImportSpec *spec) {
    const LabelSpec *first = &spec->labels[0];
    int64_t numbers[] = {RULES_VERSION,
                         spec->format,
                         spec->quotes,
                         import_id_rules(spec),
                         spec->decimal,
                         spec->header,
                         spec->dense_transformed,
                         spec->label_use,
                         spec->has_id_format,
                         spec->id_format,
                         rule_number(first->rule, spec),
                         first->rule.range != LABELS_ANY,
                         spec->max_bad_rows,
                         first->named};
    const char *positive = first->positive.count ? first->positive.items[0] : NULL;
    const char *texts[] = {spec->bag_separator, first->column, positive,
                           spec->weight,        spec->group,   spec->separator};
    const Names *lists[] = {&spec->columns,      &spec->missing,       &spec->hex_columns,
                            &spec->auto_columns, &spec->not_missing,   &spec->row_id,
                            &spec->bag_columns,  &spec->bag_separators};
    uint64_t key = add_columns(0, spec);
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        key = hash_pair(key, (uint64_t)numbers[i]);
    }
    for (int i = 0; i < COUNT_OF(texts); i++) {
        key = add_text(key, texts[i]);
    }
    for (int i = 0; i < COUNT_OF(lists); i++) {
        key = add_names(key, lists[i]);
    }
    if (spec->keeps_id_texts || spec->times) {
        key = add_text(hash_pair(key, spec->keeps_id_texts), spec->times);
    }
    if (spec->max_bad_rows > 0) { // files without `skipped_hash` are made anew
        key = add_text(key, "skipped_hash");
    }
    return add_labels(key, spec);
}

void import_record_cell_rules(const ImportSpec *spec, Schema *schema) {
    CellRules *cells = &schema->cells;
    *cells = (CellRules){.not_missing = names_copy(&spec->not_missing)};
    names_add(&cells->missing, "");
    names_add_all(&cells->missing, &spec->missing);
    for (int b = 0; b < (spec->bag_columns.count ? schema->bags.count : MIN(schema->bags.count, 1));
         b++) {
        names_add(&cells->bag_separators, import_bag_separator(spec, schema->bags.items[b]));
    }
    schema->id_rules = import_id_rules(spec);
}

const char *import_separator(const char *text) {
    static const char *const words[][2] = {{"tab", "\t"},      {"\\t", "\t"}, {"comma", ","},
                                           {"semicolon", ";"}, {"bar", "|"},  {"pipe", "|"},
                                           {"space", " "}};
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i][0]) == 0) {
            return words[i][1];
        }
    }
    return text;
}

const char *import_bag_separator(const ImportSpec *spec, const char *column) {
    int own = schema_find(&spec->bag_columns, column);
    return import_separator(own >= 0              ? spec->bag_separators.items[own]
                            : spec->bag_separator ? spec->bag_separator
                                                  : "|");
}

int import_id_rules(const ImportSpec *spec) {
    int version = spec->model && spec->model->id_rules ? spec->model->id_rules : spec->id_rules;
    return version ? version : ID_RULES_LATEST;
}

// -1 stands for -1.0 too, which one empty cell makes of it in pandas.
static bool lists_number(const Names *names, Cell cell) {
    uint64_t own, listed;
    double value, other;
    bool whole = cell_whole(cell, &own);
    if (!whole && !cell_marked_number(cell, '.', &value)) {
        return false;
    }
    for (int i = 0; i < names->count; i++) {
        Cell name = cell_of(names->items[i]);
        if (whole ? cell_whole(name, &listed) && listed == own
                  : cell_marked_number(name, '.', &other) && other == value) {
            return true;
        }
    }
    return false;
}

bool import_is_missing(const ImportSpec *spec, Cell cell) {
    bool no_time = cell.length == 3 && cell_starts_with(cell, "NaT") && import_id_rules(spec) > 1;
    if (!no_time && !cell_is_missing(cell, &spec->missing)) {
        return spec->missing.count > 0 && import_id_rules(spec) > 1 &&
               lists_number(&spec->missing, cell);
    }
    for (int i = 0; cell.length > 0 && i < spec->not_missing.count; i++) {
        if (cell_equals(cell, spec->not_missing.items[i])) {
            return false;
        }
    }
    return true;
}

uint64_t import_missing_id(const ImportSpec *spec, IdFormat format) {
    return lists_number(&spec->not_missing, cell_of(format == ID_HEX ? "0" : "-1"))
               ? id_of_bytes(cell_of(""))
               : id_format_missing(format);
}

const char *import_text_id(const ImportSpec *spec, IdFormat format, const char *text,
                           uint64_t *id) {
    Cell cell = cell_trim(cell_of(text));
    *id = import_missing_id(spec, format);
    return import_is_missing(spec, cell)
               ? NULL
               : id_of_text(&(IdRule){.format = format, .version = import_id_rules(spec)}, cell,
                            id);
}

bool import_keeps_numbers(const LabelSpec *label) {
    return label->rule.range == LABELS_FINITE || (label->rule.range == LABELS_ANY && label->name);
}

bool import_takes_signed_labels(const LabelSpec *label) {
    return !classes_have_numbers(&label->positive) && !import_keeps_numbers(label) &&
           label_rule_classes(label->rule) <= 2;
}

const char *import_display_name(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

void import_note(ImportReport *report, const char *format, ...) {
    FORMAT_INTO(note, format);
    names_add(&report->notes, note);
}

bool import_holds_times(const ImportSpec *spec, const char *column) {
    return spec->times && strcasecmp(column, spec->times) == 0;
}

IdFormat import_id_format(const ImportSpec *spec, const char *column, IdFormat otherwise) {
    const Schema *model = spec->model;
    if (model && model->named && !schema_leaves_open(model, column)) {
        int sparse = names_find(&model->sparse, column), bag = names_find(&model->bags, column);
        if (sparse >= 0 || bag >= 0) {
            return model->id_formats[sparse >= 0 ? sparse : model->sparse.count + bag];
        }
    }
    if (import_holds_times(spec, column)) {
        return ID_AUTO;
    }
    if (schema_find(&spec->hex_columns, column) >= 0) {
        return ID_HEX;
    }
    if (schema_find(&spec->auto_columns, column) >= 0) {
        return ID_AUTO;
    }
    return spec->has_id_format ? spec->id_format : otherwise;
}
