// The shape of Criteo's click logs, which several formats and the generator share.
#pragma once

#include "data/rows/schema.h"

enum {
    CRITEO_DENSE = 13,
    CRITEO_IDS = 26,
    CRITEO_FEATURES = CRITEO_DENSE + CRITEO_IDS,
    CRITEO_BAG_IDS = 214
};

// The rows of each table in the Terabyte logs, with ids taken modulo 40 million.
#define CRITEO_TERABYTE_ROWS                                                                     \
    39884406, 39043, 17289, 7420, 20263, 3, 7120, 1543, 63, 38532951, 2953546, 403346, 10, 2208, \
        11938, 155, 4, 976, 14, 39979771, 25641295, 39664984, 585935, 12972, 108, 36

// Ids per column in the multi-hot data of MLPerf's DLRM-DCNv2.
extern const int criteo_bag_lengths[CRITEO_IDS];

// A label, I1 to I13, and C1 to C26 in hex, as sparse columns or as bags. To be freed.
Schema criteo_schema(bool multi_hot);
