// The device's cache in front of the host and disk stores. The device decides what moves. The host
// gathers and scatters those rows on threads, and they cross the bus packed, by the copy engine, so
// that no multiprocessor waits on host memory.
#pragma once

#include "embedding/store/store.h"

Cache *cache_open(Store *store, const EmbeddingSpec *spec);

// Makes room for `rows` rows in all, or returns false.
bool cache_fit(Cache *cache, Stream *stream, int64_t rows);

// Stores the rows that the latest batch evicted. It must come between two calls of cache_serve.
void cache_write_back(Cache *cache);

// Sets the request's places, and brings in its rows below `first_new`. It waits for `stream`.
void cache_serve(Cache *cache, Stream *stream, const Request *request, int32_t first_new);

// With the device idle. Writing is for rows that are not cached.
void cache_read(Cache *cache, int64_t first, int64_t count, char *rows);
void cache_write(Cache *cache, int64_t first, int64_t count, const char *rows);

// A look-up is a batch's distinct key, unless its row is new.
EmbeddingStats cache_stats(const Cache *cache);
