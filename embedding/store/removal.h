// Takes rows out of a store, with the device idle. The last rows move into the gaps, so that the
// numbers stay dense and new rows use the same memory again.
#pragma once

#include "embedding/store/store.h"

// The rows below their tables' cutoffs, which are on the device. A key that min_count has admitted
// stays so.
void store_evict(Store *store, const Cutoff *cutoffs);

// The rows of these keys, which are distinct. One without a row is passed over.
void store_remove(Store *store, const Key *keys, int count);

// What the lists take on the device, and again in pinned memory, for a store of so many rows.
int64_t store_removal_bytes(int64_t rows);
