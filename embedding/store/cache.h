// The device's cache in front of the host and disk stores. The device decides what moves. The host
// gathers and scatters those rows on threads, and they cross the bus packed, by the copy engine, so
// that no multiprocessor waits on host memory.
#pragma once

#include "embedding/store/store.h"

// Its arrays reserve addresses for `most_rows` rows.
Cache *cache_open(Store *store, const EmbeddingSpec *spec, size_t most_rows);

// Makes room for `rows` rows in all, or returns false.
bool cache_fit(Cache *cache, Stream *stream, int64_t rows);

// Stores the rows that the latest batch evicted. It must come between two calls of cache_serve.
void cache_write_back(Cache *cache);

// Sets the list's places, and fetches its rows below `first_new`. It waits for `stream`.
void cache_serve(Cache *cache, Stream *stream, const KeyList *list, bool training,
                 int32_t first_new);

// For store_replace: writes the stored rows, and makes each of `numbers` its slot or -1.
void cache_replace(Cache *cache, const RowWrites *writes);

// As store_copy. Only rows that are not cached may be written.
void cache_copy(Cache *cache, int64_t first, int64_t count, char *rows, bool writing);

// For the removal of rows, after cache_write_back: its two maps on the device, and the moving of
// the backing's row first + i to moves[i].row.
void cache_maps(const Cache *cache, int32_t **slot_of_row, CacheSlot **slots);
void cache_move_stored(Cache *cache, int64_t first, const Move *moves, int count);
