// Divides embedding.cache_mb among the caches of a rank's stores.
#pragma once

#include "embedding/store/store.h"
#include "runtime/ranks/comm.h"

// Before a batch with a list of keys for each store: deals out what is left of cache_bytes.
void caches_share(Stores *all, const KeyList *lists, bool training);

// Collective, after stores_find has failed on some rank. It names a size that suits all ranks.
void caches_refuse_if_small(const Stores *all, const Comm *comm);
