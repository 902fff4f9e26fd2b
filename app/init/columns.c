// The columns of a run that has train.init: those that the config lists, and else the old model's.
#include "app/init/parts.h"
#include "app/inputs/import_spec.h"
#include "data/rows/criteo.h"

#include <ctype.h>

typedef struct ColumnList {
    const char *key;
    const Names *given; // or NULL
    const Names *old;
    Names *chosen;
    char numbered; // what the names begin with where the data has none; or 0
} ColumnList;

static bool is_numbered(const char *name, char letter) {
    return toupper((unsigned char)name[0]) == letter && name[1] &&
           !name[1 + strspn(name + 1, "0123456789")];
}

// A model without names for its columns takes any, by position, unless they pick among its own.
static bool goes_by_position(const InitCheck *check, const ColumnList *list) {
    const Names *given = list->given, *old = list->old;
    bool picks = false, keeps = false;
    for (int i = 0; i < given->count; i++) {
        int there = schema_find(old, given->items[i]);
        picks |= there != i && (there >= 0 || is_numbered(given->items[i], list->numbered));
        keeps |= there >= 0;
    }
    if (given->count != old->count && given->count > 0 && old->count > 0 && !keeps) {
        config_fail(check->config, list->key,
                    "%s, which train.init names, was trained on columns without names; to add or "
                    "drop some, list those that stay as %s",
                    check->path, names_join(old, ", "));
    }
    return given->count == old->count && !picks;
}

// A column that stays keeps its spelling.
static void choose_list(const InitCheck *check, const ColumnList *list, Names *added) {
    bool unnamed = list->numbered && !check->manifest->schema.named;
    if (!list->given || (unnamed && goes_by_position(check, list))) {
        return;
    }
    *list->chosen = (Names){0};
    for (int i = 0; i < list->given->count; i++) {
        const char *name = list->given->items[i];
        int there = schema_find(list->old, name);
        bool own = there >= 0 && (text_equals(name, list->old->items[there]) ||
                                  names_find(list->given, list->old->items[there]) < 0);
        names_add(list->chosen, own ? list->old->items[there] : name);
        if (!own) {
            names_add(added, name);
        }
    }
}

static int find_id_column(const Schema *schema, const char *name) {
    int sparse = names_find(&schema->sparse, name), bag = names_find(&schema->bags, name);
    return sparse >= 0 || bag < 0 ? sparse : schema->sparse.count + bag;
}

// A column of ids stays the same column, also between data.sparse and data.bags. Where the model
// gets its first names, it gets the formats by which it has read text so far.
static void keep_id_formats(Schema *schema, const Schema *old, const ImportSpec *spec) {
    bool criteo = old->dense.count == CRITEO_DENSE && old->sparse.count == CRITEO_IDS;
    schema_set_id_format(schema, ID_AUTO);
    for (int i = 0; i < schema_id_count(schema); i++) {
        const char *name = schema_id_column(schema, i);
        int there = find_id_column(old, name);
        if (there >= 0) {
            bool hex = schema->named && !old->named && criteo && there < CRITEO_IDS;
            schema->id_formats[i] =
                hex ? import_id_format(spec, name, ID_HEX) : old->id_formats[there];
            names_remove(&schema->added, name);
        }
    }
}

Schema init_choose_columns(const InitCheck *check) {
    const Schema *old = &check->manifest->schema;
    ImportSpec spec = import_spec_of(check->config, NULL, LABEL_REQUIRED);
    Schema schema = schema_copy(old);
    schema.inherited = true;
    schema.added = schema.zero_tables = (Names){0};
    Names dense = schema_expand_runs(&check->config->data.dense, &old->dense);
    ColumnList lists[] = {
        {"data.dense", spec.dense ? &dense : NULL, &old->dense, &schema.dense, 'I'},
        {"data.sparse", spec.sparse, &old->sparse, &schema.sparse, 'C'},
        {"data.bags", spec.bags, &old->bags, &schema.bags, 0}};
    for (const ColumnList *list = lists; list < lists + COUNT_OF(lists); list++) {
        choose_list(check, list, &schema.added);
    }
    // A list of ids that is left out gives up the columns that the other takes.
    const Names *taken = spec.sparse && spec.bags ? NULL
                         : spec.sparse            ? &schema.sparse
                         : spec.bags              ? &schema.bags
                                                  : NULL;
    for (int i = 0; taken && i < taken->count; i++) {
        names_remove(spec.sparse ? &schema.bags : &schema.sparse, taken->items[i]);
    }
    for (const ColumnList *list = lists; list < lists + COUNT_OF(lists); list++) {
        bool same = names_equal(list->chosen, list->old);
        require_same(check, same || !config_ranks_items(check->config), list->key);
        schema.named |= !same && list->numbered;
    }
    if (schema_id_count(&schema) + schema.dense.count == 0) {
        config_fail(check->config, "data.sparse",
                    "with data.dense and data.bags, it leaves no column");
    }
    keep_id_formats(&schema, old, &spec);
    return schema;
}
