// The columns of a data set or of a model.
#pragma once

#include "runtime/base/names.h"

// How a column's text becomes ids. It never changes within a column.
typedef enum IdFormat {
    ID_AUTO, // a whole number is itself, other text is its xxHash, and an empty cell is -1
    ID_HEX,  // hexadecimal, and an empty cell is 0
} IdFormat;

typedef enum LabelRange {
    LABELS_ANY = 0,
    LABELS_PROBABILITY,  // from 0 to 1
    LABELS_CLASS_NUMBER, // a whole number below `classes`
} LabelRange;

// Which values a label may take. {0} allows any.
typedef struct LabelRule {
    LabelRange range;
    int classes; // only for LABELS_CLASS_NUMBER
} LabelRule;

// The number of classes that labels can stand for, or 0 if the rule sets no limit.
static inline int label_rule_classes(LabelRule rule) {
    return rule.range == LABELS_ANY ? 0 : rule.range == LABELS_PROBABILITY ? 2 : rule.classes;
}

// The columns that give a row's label, weight and group. Each may be NULL.
typedef struct TargetColumns {
    const char *label, *weight, *group;
} TargetColumns;

// How the cells of text were read. It is {0} where a file does not tell.
typedef struct CellRules {
    Names missing; // the empty text, and then those of data.missing
    const char *bag_separator;
} CellRules;

typedef struct Schema {
    Names dense, sparse, bags;
    IdFormat *id_formats; // [sparse.count + bags.count]
    bool named;           // false if the names are only I1... and C1..., as the file has none
    int label_count;      // of a row
    bool has_weight, has_group, has_row_id;
    char *row_id_name;       // the column that identifies a row, for predictions; or NULL
    char *group_name;        // a sparse column that gives the groups, where a file has it; or NULL
    TargetColumns made_from; // as far as the file tells
    CellRules cells;
    bool dense_transformed; // the dense values are log-transformed already
    Names classes;          // the text of each class, where labels were text
    bool has_positive;      // class 1 was chosen by name, and class 0 is any other label
} Schema;

Schema schema_copy(const Schema *schema);

// Adds the columns PREFIX1 to PREFIXcount, as Criteo numbers them.
void schema_number_columns(Names *names, const char *prefix, int count);

// Gives all sparse and bag columns one format.
void schema_set_id_format(Schema *schema, IdFormat format);

// The name of id column `index`: the sparse columns, then the bags.
const char *schema_id_column(const Schema *schema, int index);

// The index of `name`, or else of a name that differs only in letter case, or -1.
int schema_find(const Names *names, const char *name);

// Sorts names by their bytes, as class names are.
void schema_sort(Names *names);

const char *id_format_name(IdFormat format);

// What a message says of a float that its type cannot tell from the next whole number.
#define ROUNDED_ID_FAULT                                                                         \
    "is an id that was saved as a float, too large to be exact; save the column as integers or " \
    "text"

// The id of an empty cell.
static inline uint64_t id_format_missing(IdFormat format) {
    return format == ID_HEX ? 0 : UINT64_MAX;
}
