// Packs a batch's histories into tokens, on the host: the newest ids of each, without padding ids.
#pragma once

#include "app/model/model.h"
#include "data/rows/rows.h"
#include "embedding/lookup.h"

// The number of tokens is rounded up, by at most an eighth and to 32 or more. Each such capacity
// has graphs of its own.
int capacity_number(int64_t tokens); // of the least that holds so many
int capacity_tokens(const Model *model, int64_t tokens);

// One slot's arrays. They are filled in pinned memory, and reach the device in one copy. Where they
// lie depends only on the numbers of rows and tokens, as a graph needs it.
typedef struct Packed {
    Buffer host, device;
    size_t used;
    TokenIds *lists;          // by the spec's lists
    PackedHistory *histories; // by their numbers; the features are left to the engine
} Packed;

Packed packed_open(const Layout *layout); // it belongs to the current scope

// Makes it empty, with room for `arrays` of `bytes` together.
void packed_restart(Packed *packed, Device *device, int arrays, size_t bytes);
void *packed_take(Packed *packed, size_t bytes);
void *packed_on_device(const Packed *packed, const void *array);
void packed_send(const Packed *packed, Stream *stream);

// Ids in a batch's bag_ids: `length` of them from `first` up to `end`, and the others are padding.
typedef struct IdSpan {
    int first, end, length;
} IdSpan;

IdSpan span_newest(const TableSpec *table, const uint64_t *ids, int first, int end, int most);

static inline bool is_padding_id(const TableSpec *table, uint64_t id) {
    return table->has_padding && id == table->padding_id;
}

// Adds the offsets and the tokens' rows of a history whose rows have these spans.
PackedHistory packed_add_history(Packed *packed, const IdSpan *spans, int rows, int tokens);

// Fills and sends `packed` for a model that attends over histories. Returns NetBatch.tokens.
int histories_pack(Packed *packed, const Model *model, Stream *stream, const Rows *rows);

// The same for a request, which has no graphs and so no capacities. The lists are left in host
// memory, as a look-up takes them. `spans` is room for one of each list and row.
int histories_pack_request(Packed *packed, const Model *model, Stream *stream, const LookupIds *ids,
                           IdSpan *spans);

// What those two pack for so many rows and tokens; and packed_restart with room for that.
size_t histories_bytes(const EmbeddingSpec *spec, int rows, int64_t tokens);
void histories_restart(Packed *packed, Device *device, const EmbeddingSpec *spec, int rows,
                       int tokens);
