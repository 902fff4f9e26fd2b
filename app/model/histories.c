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

static TokenIds add_ids(Packed *packed, const TableSpec *table, const Rows *rows,
                        const IdSpan *spans, int tokens) {
    uint64_t *ids = packed_take(packed, (size_t)tokens * sizeof *ids);
    int count = 0;
    for (int row = 0; row < rows->count; row++) {
        for (int i = spans[row].first; i < spans[row].end; i++) {
            if (!is_padding_id(table, rows->bag_ids[i])) {
                ids[count++] = rows->bag_ids[i];
            }
        }
    }
    return (TokenIds){.ids = packed_on_device(packed, ids), .count = count};
}

int histories_pack(Packed *packed, const Model *model, Stream *stream, const Rows *rows) {
    const EmbeddingSpec *spec = &model->layout.embedding;
    int count = (int)rows->count, longest = 0;
    AUTO_FREE IdSpan *spans = NEW(IdSpan, (int64_t)count * spec->list_count);
    for (int list = 0; list < spec->list_count; list++) {
        int column = spec->lists[list].column, tokens = 0;
        for (int row = 0; row < count; row++) {
            const int32_t *bag = rows->bag_offsets + (row * spec->bags + column - spec->singles);
            IdSpan *span = &spans[list * count + row];
            *span = span_newest(spec_column_table(spec, column), rows->bag_ids, bag[0], bag[1],
                                model->config->model.max_length);
            tokens += span->length;
        }
        longest = MAX(longest, tokens);
    }
    int tokens = capacity_tokens(model, longest);
    packed_restart(packed, stream->device, 3 * spec->list_count,
                   (size_t)spec->list_count * (4 * ((size_t)count + 1) + 12 * (size_t)tokens));
    for (int list = 0; list < spec->list_count; list++) {
        const IdSpan *own = spans + (ptrdiff_t)list * count;
        packed->histories[list] = packed_add_history(packed, own, count, tokens);
        packed->lists[list] =
            add_ids(packed, spec_column_table(spec, spec->lists[list].column), rows, own, tokens);
    }
    packed_send(packed, stream);
    return tokens;
}
