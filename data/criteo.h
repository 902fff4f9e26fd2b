// The shape of Criteo's click logs, which several formats and the generator share.
#pragma once

#include "data/schema.h"

enum { CRITEO_DENSE = 13, CRITEO_IDS = 26, CRITEO_BAG_IDS = 214 };

// Ids per column in the multi-hot data of MLPerf's DLRM-DCNv2.
extern const int criteo_bag_lengths[CRITEO_IDS];

// A label, I1 to I13, and C1 to C26 in hex, as sparse columns or as bags. To be freed.
Schema criteo_schema(bool multi_hot);
