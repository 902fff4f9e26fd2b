#include "data/rows/schema.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

Schema schema_copy(const Schema *schema) {
    Schema copy = *schema;
    copy.dense = names_copy(&schema->dense);
    copy.sparse = names_copy(&schema->sparse);
    copy.bags = names_copy(&schema->bags);
    copy.classes = names_copy(&schema->classes);
    copy.row_id_name = text_copy(schema->row_id_name);
    copy.group_name = text_copy(schema->group_name);
    const TargetColumns *from = &schema->made_from;
    copy.made_from = (TargetColumns){.label = text_copy(from->label),
                                     .weight = text_copy(from->weight),
                                     .group = text_copy(from->group)};
    copy.cells = (CellRules){.missing = names_copy(&schema->cells.missing),
                             .bag_separator = text_copy(schema->cells.bag_separator)};
    int count = schema->sparse.count + schema->bags.count;
    copy.id_formats = NEW(IdFormat, count);
    for (int i = 0; schema->id_formats && i < count; i++) {
        copy.id_formats[i] = schema->id_formats[i];
    }
    return copy;
}

void schema_number_columns(Names *names, const char *prefix, int count) {
    for (int i = 1; i <= count; i++) {
        *APPEND(names->items, names->count) = text_format("%s%d", prefix, i);
    }
}

void schema_set_id_format(Schema *schema, IdFormat format) {
    int count = schema->sparse.count + schema->bags.count;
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
