#include "data/rows/rows.h"

#include "runtime/base/random.h"
#include "runtime/base/streaming.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static void *resize_if(bool wanted, void *memory, int64_t count, size_t size) {
    return wanted ? memory_resize(memory, (size_t)count, size) : memory;
}

static void grow_rows(Rows *rows, const Schema *schema, int64_t capacity) {
    int dense = schema->dense.count, sparse = schema->sparse.count, bags = schema->bags.count;
    rows->labels =
        resize_if(schema->label_count, rows->labels, capacity * schema->label_count, sizeof(float));
    rows->weight = resize_if(schema->has_weight, rows->weight, capacity, sizeof(float));
    rows->group = resize_if(schema->has_group, rows->group, capacity, sizeof(uint64_t));
    rows->dense = resize_if(dense, rows->dense, capacity * dense, sizeof(float));
    rows->sparse = resize_if(sparse, rows->sparse, capacity * sparse, sizeof(uint64_t));
    rows->bag_offsets = resize_if(bags, rows->bag_offsets, capacity * bags + 1, sizeof(int32_t));
    rows->row_id_starts =
        resize_if(schema->has_row_id, rows->row_id_starts, capacity, sizeof(size_t));
    if (bags) {
        rows->bag_offsets[0] = 0;
    }
    rows->capacity = capacity;
}

void rows_reserve(Rows *rows, const Schema *schema, int64_t count, int64_t bag_ids) {
    if (count > rows->capacity || rows->capacity == 0) {
        grow_rows(rows, schema, MAX(MAX(count, 1), rows->capacity * 3 / 2));
    }
    if (bag_ids > INT32_MAX) {
        fail(EXIT_INPUT, "the bags of %lld rows hold %lld ids, and the limit is %d at a time",
             (long long)count, (long long)bag_ids, INT32_MAX);
    }
    if (schema->bags.count && (bag_ids > rows->bag_id_capacity || !rows->bag_ids)) {
        rows->bag_id_capacity = MAX(bag_ids, rows->bag_id_capacity * 5 / 4);
        rows->bag_ids =
            memory_resize(rows->bag_ids, (size_t)rows->bag_id_capacity, sizeof(uint64_t));
    }
}

void rows_restart(Rows *rows, const Schema *schema, int64_t count) {
    rows_reserve(rows, schema, count, 0);
    rows->count = 0;
    rows->row_id_text.length = 0;
}

void rows_free(Rows *rows) {
    memory_free(rows->labels);
    memory_free(rows->weight);
    memory_free(rows->group);
    memory_free(rows->dense);
    memory_free(rows->sparse);
    memory_free(rows->bag_offsets);
    memory_free(rows->bag_ids);
    memory_free(rows->row_id_starts);
    text_free(&rows->row_id_text);
    *rows = (Rows){0};
}

void rows_set_row_id(Rows *rows, int64_t row, const char *text, size_t length) {
    rows->row_id_starts[row] = rows->row_id_text.length;
    text_add_bytes(&rows->row_id_text, text, strnlen(text, length));
    text_add_bytes(&rows->row_id_text, "", 1);
}

const char *rows_row_id(const Rows *rows, int64_t row) {
    return rows->row_id_text.chars + rows->row_id_starts[row];
}

PORTABLE void copy_values(void *to, int64_t at, const void *from, int64_t first, int64_t count,
                          size_t size) {
    if (to) {
        memcpy((char *)to + at * size, (const char *)from + first * size, count * size);
    }
}

// Copies what has no fixed size, bags and row ids, into room that is there.
PORTABLE void copy_lists(Rows *to, int64_t at, const Rows *from, const Schema *schema,
                         int64_t first, int64_t count) {
    int64_t bags = schema->bags.count;
    if (bags) {
        const int32_t *source = from->bag_offsets + first * bags;
        int32_t *target = to->bag_offsets + at * bags, shift = target[0] - source[0];
        copy_values(to->bag_ids, target[0], from->bag_ids, source[0],
                    source[count * bags] - source[0], sizeof(uint64_t));
        for (int64_t i = 1; i <= count * bags; i++) {
            target[i] = source[i] + shift;
        }
    }
    for (int64_t i = 0; schema->has_row_id && i < count; i++) {
        const char *id = rows_row_id(from, first + i);
        rows_set_row_id(to, at + i, id, strlen(id));
    }
}

void rows_append(Rows *to, const Rows *from, const Schema *schema, int64_t first, int64_t count) {
    int64_t ids = rows_bag_start(from, schema, first + count) - rows_bag_start(from, schema, first);
    rows_reserve(to, schema, to->count + count, rows_bag_start(to, schema, to->count) + ids);
    if (count == 0) {
        return;
    }
    int64_t at = to->count;
    copy_values(to->labels, at, from->labels, first, count, schema->label_count * sizeof(float));
    copy_values(to->weight, at, from->weight, first, count, sizeof(float));
    copy_values(to->group, at, from->group, first, count, sizeof(uint64_t));
    copy_values(to->dense, at, from->dense, first, count, schema->dense.count * sizeof(float));
    copy_values(to->sparse, at, from->sparse, first, count,
                schema->sparse.count * sizeof(uint64_t));
    copy_lists(to, at, from, schema, first, count);
    to->count += count;
}

PORTABLE void pick_values(char *to, const char *from, const int32_t *picks, int64_t count,
                          int64_t more, size_t bytes) {
    enum { AHEAD = 12 };
    for (int64_t i = 0; i < count; i++) {
        for (size_t line = 0; i + AHEAD < count + more && line < MIN(bytes, 512) + 60; line += 64) {
            __builtin_prefetch(from + picks[i + AHEAD] * bytes + MIN(line, bytes - 1));
        }
        memcpy(to + i * bytes, from + picks[i] * bytes, bytes);
    }
}

// One array's part of rows_gather. Long runs are staged, and stored without filling the caches.
PORTABLE void gather_values(void *to, int64_t at, const void *from, const int32_t *picks,
                            int64_t count, size_t bytes) {
    char staged[8192];
    int64_t most = to ? (int64_t)(sizeof staged / bytes) : 0;
    int64_t done = 0;
    for (; most > 0 && done + most <= count; done += most) {
        pick_values(staged, from, picks + done, most, count - done - most, bytes);
        streaming_copy((char *)to + (at + done) * bytes, staged, most * bytes);
    }
    if (to) {
        pick_values((char *)to + (at + done) * bytes, from, picks + done, count - done, 0, bytes);
    }
}

void rows_gather(Rows *to, const Rows *from, const Schema *schema, const int32_t *picks,
                 int64_t count) {
    int64_t at = to->count, ids = rows_bag_start(to, schema, at);
    for (int64_t i = 0; schema->bags.count && i < count; i++) {
        ids += rows_bag_start(from, schema, picks[i] + 1) - rows_bag_start(from, schema, picks[i]);
    }
    rows_reserve(to, schema, at + count, ids);
    gather_values(to->labels, at, from->labels, picks, count, (size_t)schema->label_count * 4);
    gather_values(to->weight, at, from->weight, picks, count, 4);
    gather_values(to->group, at, from->group, picks, count, 8);
    gather_values(to->dense, at, from->dense, picks, count, (size_t)schema->dense.count * 4);
    gather_values(to->sparse, at, from->sparse, picks, count, (size_t)schema->sparse.count * 8);
    streaming_finish();
    for (int64_t i = 0; (schema->bags.count || schema->has_row_id) && i < count; i++) {
        copy_lists(to, at + i, from, schema, picks[i], 1);
    }
    to->count += count;
}

size_t rows_fixed_bytes(const Schema *schema) {
    return sizeof(float) * (schema->label_count + schema->has_weight + schema->dense.count) +
           sizeof(uint64_t) * (schema->has_group + schema->sparse.count) +
           sizeof(int32_t) * schema->bags.count;
}

uint32_t rows_label_checksum(int index, float label) {
    return (2U * index + 1) * (uint32_t)hash_pair(1, float_bits(label));
}

// Each part's hash has a multiplier of its own, so that swapping two parts changes the sum.
static uint32_t row_checksum(const Rows *rows, const Schema *schema, int64_t row) {
    size_t dense = schema->dense.count, sparse = schema->sparse.count, bags = schema->bags.count;
    uint64_t sum = 0;
    for (int l = 0; l < schema->label_count; l++) {
        sum += rows_label_checksum(l, rows->labels[row * schema->label_count + l]);
    }
    sum += rows->weight ? hash_pair(2, float_bits(rows->weight[row])) : 0;
    sum += rows->group ? hash_pair(3, rows->group[row]) : 0;
    sum += dense ? 3 * XXH3_64bits(rows->dense + row * dense, dense * sizeof(float)) : 0;
    sum += sparse ? 5 * XXH3_64bits(rows->sparse + row * sparse, sparse * sizeof(uint64_t)) : 0;
    if (bags) {
        const int32_t *offsets = rows->bag_offsets + row * bags;
        size_t bytes = (size_t)(offsets[bags] - offsets[0]) * sizeof(uint64_t);
        uint64_t lengths = 0;
        for (size_t b = 0; b < bags; b++) {
            lengths = lengths * 0x9e3779b97f4a7c15ULL + (uint64_t)(offsets[b + 1] - offsets[b]);
        }
        sum += 7 * XXH3_64bits(rows->bag_ids + offsets[0], bytes) + hash_pair(4, lengths);
    }
    if (schema->has_row_id) {
        sum += 9 * XXH3_64bits(rows_row_id(rows, row), strlen(rows_row_id(rows, row)));
    }
    return (uint32_t)sum;
}

void rows_checksums(const Rows *rows, const Schema *schema, uint32_t *checksums) {
    for (int64_t row = 0; row < rows->count; row++) {
        checksums[row] = row_checksum(rows, schema, row);
    }
}
