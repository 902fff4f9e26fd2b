#include "app/model/histories.h"

enum { ARRAY_ALIGNMENT = 256 };

static int64_t capacity_of(int number) {
    return (8LL + number % 8) << (number / 8 + 2);
}

int capacity_number(int64_t tokens) {
    int number = 0;
    while (capacity_of(number) < tokens) {
        number++;
    }
    return number;
}

int capacity_tokens(const Model *model, int64_t tokens) {
    return (int)MIN(capacity_of(capacity_number(tokens)), model->net.graph->max_tokens);
}

Packed packed_open(const Layout *layout) {
    return (Packed){.host.kind = MEMORY_PINNED,
                    .lists = NEW(TokenIds, layout->embedding.list_count),
                    .histories = NEW(PackedHistory, layout->embedding.list_count)};
}

void packed_restart(Packed *packed, Device *device, int arrays, size_t bytes) {
    bytes += (size_t)arrays * ARRAY_ALIGNMENT;
    buffer_fit(device, &packed->host, bytes, "a batch's histories");
    buffer_fit(device, &packed->device, bytes, "a batch's histories");
    packed->used = 0;
}

void *packed_take(Packed *packed, size_t bytes) {
    char *array = (char *)packed->host.memory + packed->used;
    packed->used += (size_t)round_up((int64_t)bytes, ARRAY_ALIGNMENT);
    REQUIRE(packed->used <= packed->host.bytes);
    return array;
}

void *packed_on_device(const Packed *packed, const void *array) {
    return (char *)packed->device.memory + ((const char *)array - (char *)packed->host.memory);
}

void packed_send(const Packed *packed, Stream *stream) {
    stream_copy(stream, packed->device.memory, packed->host.memory, packed->used);
}

IdSpan span_newest(const TableSpec *table, const uint64_t *ids, int first, int end, int most) {
    if (!table->has_padding) {
        int length = MIN(end - first, most);
        return (IdSpan){.first = end - length, .end = end, .length = length};
    }
    IdSpan span = {.first = end, .end = end};
    for (int i = end - 1; i >= first && span.length < most; i--) {
        if (ids[i] != table->padding_id) {
            span.end = span.length++ == 0 ? i + 1 : span.end;
            span.first = i;
        }
    }
    return span;
}

PackedHistory packed_add_history(Packed *packed, const IdSpan *spans, int rows, int tokens) {
    int32_t *offsets = packed_take(packed, ((size_t)rows + 1) * sizeof *offsets);
    int32_t *row_of_token = packed_take(packed, (size_t)tokens * sizeof *row_of_token);
    int token = offsets[0] = 0;
    for (int row = 0; row < rows; row++) {
        for (int end = offsets[row + 1] = token + spans[row].length; token < end; token++) {
            row_of_token[token] = row;
        }
    }
    memset(row_of_token + token, -1, (size_t)(tokens - token) * sizeof *row_of_token);
    return (PackedHistory){.offsets = packed_on_device(packed, offsets),
                           .rows = packed_on_device(packed, row_of_token)};
}

// Sets a list's spans in `count` rows, which repeat an only sample, and returns their tokens.
static int find_spans(const Model *model, int list, const Ids *from, int count, IdSpan *spans) {
    const EmbeddingSpec *spec = &model->layout.embedding;
    int column = spec->lists[list].column, tokens = 0;
    for (int row = 0; row < count; row++) {
        int bag = row * spec->bags + column - spec->singles;
        spans[row] = row < from->samples
                         ? span_newest(spec_column_table(spec, column), from->bag_ids,
                                       from->bag_offsets[bag], from->bag_offsets[bag + 1],
                                       model->config->model.max_length)
                         : spans[0];
        tokens += spans[row].length;
    }
    return tokens;
}

// Adds a list's history, and its ids, which it leaves in host memory.
static void add_list(Packed *packed, const EmbeddingSpec *spec, int list, const Ids *from,
                     const IdSpan *spans, int rows, int tokens) {
    const TableSpec *table = spec_column_table(spec, spec->lists[list].column);
    packed->histories[list] = packed_add_history(packed, spans, rows, tokens);
    uint64_t *ids = packed_take(packed, (size_t)tokens * sizeof *ids);
    int count = 0;
    for (int row = 0; row < from->samples; row++) {
        for (int i = spans[row].first; i < spans[row].end; i++) {
            if (!is_padding_id(table, from->bag_ids[i])) {
                ids[count++] = from->bag_ids[i];
            }
        }
    }
    packed->lists[list] = (TokenIds){.ids = ids, .count = count};
}

size_t histories_bytes(const EmbeddingSpec *spec, int rows, int64_t tokens) {
    return (size_t)spec->list_count * (4 * ((size_t)rows + 1) + 12 * (size_t)tokens);
}

void histories_restart(Packed *packed, Device *device, const EmbeddingSpec *spec, int rows,
                       int tokens) {
    packed_restart(packed, device, 3 * spec->list_count, histories_bytes(spec, rows, tokens));
}

int histories_pack(Packed *packed, const Model *model, Stream *stream, const Rows *rows) {
    const EmbeddingSpec *spec = &model->layout.embedding;
    int count = (int)rows->count, longest = 0;
    Ids from = {.samples = count, .bag_offsets = rows->bag_offsets, .bag_ids = rows->bag_ids};
    AUTO_FREE IdSpan *spans = NEW(IdSpan, (int64_t)count * spec->list_count);
    for (int list = 0; list < spec->list_count; list++) {
        int own = find_spans(model, list, &from, count, spans + (ptrdiff_t)list * count);
        longest = MAX(longest, own);
    }
    int tokens = capacity_tokens(model, longest);
    histories_restart(packed, stream->device, spec, count, tokens);
    for (int list = 0; list < spec->list_count; list++) {
        add_list(packed, spec, list, &from, spans + (ptrdiff_t)list * count, count, tokens);
        packed->lists[list].ids = packed_on_device(packed, packed->lists[list].ids);
    }
    packed_send(packed, stream);
    return tokens;
}

static const Ids *request_source(const EmbeddingSpec *spec, const LookupIds *ids, int list) {
    return ids->shared && ids->shared[spec->lists[list].column] ? &ids->context : &ids->own;
}

int histories_pack_request(Packed *packed, const Model *model, Stream *stream, const LookupIds *ids,
                           IdSpan *spans) {
    const EmbeddingSpec *spec = &model->layout.embedding;
    int count = ids->own.samples, tokens = 0;
    for (int list = 0; list < spec->list_count; list++) {
        int own = find_spans(model, list, request_source(spec, ids, list), count,
                             spans + (ptrdiff_t)list * count);
        tokens = MAX(tokens, own);
    }
    histories_restart(packed, stream->device, spec, count, tokens);
    for (int list = 0; list < spec->list_count; list++) {
        add_list(packed, spec, list, request_source(spec, ids, list),
                 spans + (ptrdiff_t)list * count, count, tokens);
    }
    packed_send(packed, stream);
    return tokens;
}
