// The columns of a data set or of a model.
#pragma once

#include "runtime/base/names.h"

// How a column's text becomes ids. It never changes within a column.
typedef enum IdFormat {
    ID_AUTO, // a whole number is itself, other text is its xxHash, and an empty cell is -1
    ID_HEX,  // hexadecimal, and an empty cell is 0
} IdFormat;

enum { ID_RULES_LATEST = 2 }; // see ids.h

enum { MOST_LABELS = 32 }; // of a row

typedef enum LabelRange {
    LABELS_ANY = 0,
    LABELS_PROBABILITY,  // from 0 to 1
    LABELS_CLASS_NUMBER, // a whole number below `classes`
    LABELS_FINITE,       // an amount, and no class
} LabelRange;

// Which values a label may take. {0} allows any.
typedef struct LabelRule {
    LabelRange range;
    int classes;      // only for LABELS_CLASS_NUMBER
    const char *task; // whose label it is, or NULL. A row may lack such a label, and then has NaN.
} LabelRule;

typedef struct LabelRules {
    LabelRule of[MOST_LABELS];
} LabelRules;

// The number of classes that labels can stand for, or 0 if the rule sets no limit.
static inline int label_rule_classes(LabelRule rule) {
    return rule.range == LABELS_PROBABILITY    ? 2
           : rule.range == LABELS_CLASS_NUMBER ? rule.classes
                                               : 0;
}

// The config's key for a label's `label`, `positive`, `loss`, `classes` or `top_k`, for a message.
typedef struct LabelKey {
    char chars[96];
} LabelKey;

LabelKey label_rule_key(LabelRule rule, const char *leaf);

// One of a row's labels.
typedef struct Label {
    const char *name;   // tells it from the row's other labels; an only one may have none
    const char *column; // that it was made from, or NULL if the file does not tell
    Names classes;      // the text of each class, where labels were text
    Names positive;     // if there are any: these values are class 1, and any other is class 0
    bool was_signed;    // -1 in its text has become 0
    bool absent;        // no row has it
} Label;

Label label_copy(const Label *label);

// The columns that give a row's weight and group. Each may be NULL.
typedef struct TargetColumns {
    const char *weight, *group;
} TargetColumns;

// How the cells of text were read. It is {0} where a file does not tell.
typedef struct CellRules {
    Names missing; // the empty text, and then those of data.missing
    Names not_missing;
    Names bag_separators; // of each bag, or one for all
} CellRules;

typedef struct Schema {
    Names dense, sparse, bags;
    IdFormat *id_formats; // [schema_id_count]
    int id_rules;         // the version that made ids of text; 0 where no text was read
    bool respelled;       // version 1 might have made other ids of that text
    bool named;           // false if the names are only I1... and C1..., as the file has none
    int label_count;      // of a row
    Label labels[MOST_LABELS];
    bool has_weight, has_group, has_row_id;
    char *row_id_name;       // the column that identifies a row, for predictions; or NULL
    char *group_name;        // a sparse column that gives the groups, where a file has it; or NULL
    TargetColumns made_from; // as far as the file tells
    CellRules cells;
    bool dense_transformed; // the dense values are log-transformed already
    // Of a run that starts from another's weights:
    bool inherited;    // these are the columns to look for in its data, and the user may drop some
    Names added;       // those that the other lacked. If `inherited`, the data decides their form.
    Names zero_tables; // added tables whose rows start at zero
} Schema;

Schema schema_copy(const Schema *schema);

// Only its dense, sparse and bag columns. It points into `schema`.
Schema schema_inputs(const Schema *schema);

// The memory that the names of all labels' classes take.
size_t schema_class_bytes(const Schema *schema);

// Adds the columns PREFIX1 to PREFIXcount, as Criteo numbers them.
void schema_number_columns(Names *names, const char *prefix, int count);

// Gives all sparse and bag columns one format.
void schema_set_id_format(Schema *schema, IdFormat format);

// The columns of ids are the sparse ones, and then the bags.
static inline int schema_id_count(const Schema *schema) {
    return schema->sparse.count + schema->bags.count;
}

// The name of one of those.
const char *schema_id_column(const Schema *schema, int index);

// The index of `name`, or else of a name that differs only in letter case, or -1.
int schema_find(const Names *names, const char *name);

// Whether the data decides a column's id format, or the length of its list. `schema` may be NULL.
bool schema_leaves_open(const Schema *schema, const char *column);

// What a message on the lack of a column of data.KEY ends with, which may be nothing.
const char *schema_drop_hint(const Schema *schema, const char *key, const char *column);

// A list of numbers NAME is the dense columns NAME[0], NAME[1]... The first gives the length of
// such a run at `first` of `names`, or 0, and its NAME, to be freed, in *list. The second gives
// `wanted` with each list that is such a run of `present` spelled out.
int schema_dense_run(const Names *names, int first, char **list);
Names schema_expand_runs(const Names *wanted, const Names *present);
void schema_add_run(Names *names, const char *list, int count);

// Where a row id is made of several columns, this stands between their cells, and their names.
#define ROW_ID_JOINT "\x1f"

// Sorts names by their bytes, as class names are.
void schema_sort(Names *names);

const char *id_format_name(IdFormat format);

// What a message says of a float that its type cannot tell from the next whole number.
#define ROUNDED_ID_FAULT                                                                         \
    "is an id that was saved as a float, too large to be exact; save the column as integers or " \
    "text"

// The id of an empty cell, unless the user says that this id is a real one.
static inline uint64_t id_format_missing(IdFormat format) {
    return format == ID_HEX ? 0 : UINT64_MAX;
}
