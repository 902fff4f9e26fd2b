#include "data/rows/schema.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

LabelKey label_rule_key(LabelRule rule, const char *leaf) {
    LabelKey key;
    if (rule.task) {
        snprintf(key.chars, sizeof key.chars, "tasks.%.64s.%s", rule.task, leaf);
    } else {
        snprintf(key.chars, sizeof key.chars, "%s.%s",
                 TEXT_ANY(text_equals, leaf, "loss", "classes", "top_k") ? "model" : "data", leaf);
    }
    return key;
}

Label label_copy(const Label *label) {
    Label copy = *label;
    copy.name = text_copy(label->name);
    copy.column = text_copy(label->column);
    copy.classes = names_copy(&label->classes);
    copy.positive = names_copy(&label->positive);
    return copy;
}

Schema schema_copy(const Schema *schema) {
    Schema copy = *schema;
    copy.dense = names_copy(&schema->dense);
    copy.sparse = names_copy(&schema->sparse);
    copy.bags = names_copy(&schema->bags);
    copy.added = names_copy(&schema->added);
    copy.zero_tables = names_copy(&schema->zero_tables);
    for (int l = 0; l < MOST_LABELS; l++) {
        copy.labels[l] = l < schema->label_count ? label_copy(&schema->labels[l]) : (Label){0};
    }
    copy.row_id_name = text_copy(schema->row_id_name);
    copy.group_name = text_copy(schema->group_name);
    const TargetColumns *from = &schema->made_from;
    copy.made_from =
        (TargetColumns){.weight = text_copy(from->weight), .group = text_copy(from->group)};
    copy.cells = (CellRules){.missing = names_copy(&schema->cells.missing),
                             .not_missing = names_copy(&schema->cells.not_missing),
                             .bag_separators = names_copy(&schema->cells.bag_separators)};
    int count = schema_id_count(schema);
    copy.id_formats = NEW(IdFormat, count);
    for (int i = 0; schema->id_formats && i < count; i++) {
        copy.id_formats[i] = schema->id_formats[i];
    }
    return copy;
}

Schema schema_inputs(const Schema *schema) {
    return (Schema){.dense = schema->dense,
                    .sparse = schema->sparse,
                    .bags = schema->bags,
                    .id_formats = schema->id_formats,
                    .id_rules = schema->id_rules,
                    .named = schema->named,
                    .dense_transformed = schema->dense_transformed};
}

size_t schema_class_bytes(const Schema *schema) {
    size_t bytes = 0;
    for (int l = 0; l < schema->label_count; l++) {
        bytes += names_memory_bytes(&schema->labels[l].classes);
    }
    return bytes;
}

void schema_number_columns(Names *names, const char *prefix, int count) {
    for (int i = 1; i <= count; i++) {
        *APPEND(names->items, names->count) = text_format("%s%d", prefix, i);
    }
}

void schema_set_id_format(Schema *schema, IdFormat format) {
    int count = schema_id_count(schema);
    schema->id_formats = NEW(IdFormat, count);
    for (int i = 0; i < count; i++) {
        schema->id_formats[i] = format;
    }
}

const char *schema_id_column(const Schema *schema, int index) {
    return index < schema->sparse.count ? schema->sparse.items[index]
                                        : schema->bags.items[index - schema->sparse.count];
}

int schema_find(const Names *names, const char *name) {
    int found = names_find(names, name);
    for (int i = 0; found < 0 && i < names->count; i++) {
        found = strcasecmp(names->items[i], name) == 0 ? i : -1;
    }
    return found;
}

bool schema_leaves_open(const Schema *schema, const char *column) {
    return schema && schema->inherited && names_find(&schema->added, column) >= 0;
}

const char *schema_drop_hint(const Schema *schema, const char *key, const char *column) {
    return schema && schema->inherited && !schema_leaves_open(schema, column)
               ? text_format(". The model of train.init has it; to drop it, list the others in %s",
                             key)
               : "";
}

int schema_dense_run(const Names *names, int first, char **list) {
    const char *name = names->items[first];
    if (!text_ends_with(name, "[0]")) {
        return 0;
    }
    *list = text_format("%.*s", (int)(strlen(name) - 3), name);
    int count = 1;
    for (; first + count < names->count; count++) {
        AUTO_FREE char *next = text_format("%s[%d]", *list, count);
        if (strcmp(names->items[first + count], next) != 0) {
            break;
        }
    }
    return count;
}

void schema_add_run(Names *names, const char *list, int count) {
    for (int i = 0; i < count; i++) {
        *APPEND(names->items, names->count) = text_format("%s[%d]", list, i);
    }
}

Names schema_expand_runs(const Names *wanted, const Names *present) {
    Names names = {0};
    for (int i = 0; i < wanted->count; i++) {
        AUTO_FREE char *start = text_format("%s[0]", wanted->items[i]), *list = NULL;
        int first = schema_find(present, start);
        if (first < 0 || schema_find(present, wanted->items[i]) >= 0) {
            names_add(&names, wanted->items[i]);
        } else {
            schema_add_run(&names, wanted->items[i], schema_dense_run(present, first, &list));
        }
    }
    return names;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void schema_sort(Names *names) {
    if (names->count > 1) {
        qsort(names->items, (size_t)names->count, sizeof(char *), compare_names);
    }
}

const char *id_format_name(IdFormat format) {
    return format == ID_HEX ? "hex" : "auto";
}
