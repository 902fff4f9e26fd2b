// The columns of a data set or of a model.
#pragma once

#include "runtime/text.h"

#include <stdbool.h>

// How a column's text becomes ids. It never changes within a column.
typedef enum IdFormat {
    ID_AUTO, // a whole number is itself, other text is its xxHash, and an empty cell is -1
    ID_HEX,  // hexadecimal, and an empty cell is 0
} IdFormat;

typedef struct Schema {
    Names dense, sparse, bags;
    IdFormat *id_formats; // [sparse.count + bags.count]
    bool named;           // false if the names are only I1... and C1..., given for want of any
    bool has_label, has_weight, has_group;
    bool dense_transformed; // the dense values are logged already
    Names classes;          // the text of each class, where labels were text
} Schema;

Schema schema_copy(const Schema *schema);
void schema_free(Schema *schema);
