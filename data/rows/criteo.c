#include "data/rows/criteo.h"

const int criteo_bag_lengths[CRITEO_IDS] = {3, 2, 1, 2, 6, 1, 1,  1,   1,  7,  3, 8, 1,
                                            6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1};

Schema criteo_schema(bool multi_hot) {
    Schema schema = {.named = true, .label_count = 1};
    schema_number_columns(&schema.dense, "I", CRITEO_DENSE);
    schema_number_columns(multi_hot ? &schema.bags : &schema.sparse, "C", CRITEO_IDS);
    schema_set_id_format(&schema, ID_HEX);
    return schema;
}
