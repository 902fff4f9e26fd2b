// A run of rows in host memory: the unit in which data is parsed, stored, read and batched.
#pragma once

#include "data/rows/schema.h"

// What a column is to a row.
typedef enum Role {
    ROLE_NONE,
    ROLE_LABEL,
    ROLE_WEIGHT,
    ROLE_GROUP,
    ROLE_ROW_ID,
    ROLE_DENSE,
    ROLE_SPARSE,
    ROLE_BAG,
} Role;

// An array is NULL where the schema lacks its columns.
typedef struct Rows {
    int64_t count;
    float *labels;        // [count][label_count]; NaN where a row lacks one
    float *weight;        // [count]
    uint64_t *group;      // [count]
    float *dense;         // [count][dense]; NaN is missing
    uint64_t *sparse;     // [count][sparse]
    int32_t *bag_offsets; // [count * bags + 1], from 0; bag b of row r is number r * bags + b
    uint64_t *bag_ids;
    size_t *row_id_starts; // [count], in `row_id_text`
    Text row_id_text;
    int64_t capacity, bag_id_capacity;
} Rows;

// Makes room for `count` rows and `bag_ids` ids in all, and keeps what is there. {0} is empty.
// A Rows serves one schema until it is freed.
void rows_reserve(Rows *rows, const Schema *schema, int64_t count, int64_t bag_ids);
void rows_free(Rows *rows);

// Makes `rows` empty, with room for `count`.
void rows_restart(Rows *rows, const Schema *schema, int64_t count);

// The number of ids in the bags of the rows before `row`.
static inline int64_t rows_bag_start(const Rows *rows, const Schema *schema, int64_t row) {
    return rows->bag_offsets ? rows->bag_offsets[row * schema->bags.count] : 0;
}

// These add rows of `from` to the end of `to`: a run, or the rows with the given numbers.
void rows_append(Rows *to, const Rows *from, const Schema *schema, int64_t first, int64_t count);
void rows_gather(Rows *to, const Rows *from, const Schema *schema, const int32_t *picks,
                 int64_t count);

void rows_set_row_id(Rows *rows, int64_t row, const char *text, size_t length);
const char *rows_row_id(const Rows *rows, int64_t row);

// The bytes of a row, apart from its bags' ids and its row id.
size_t rows_fixed_bytes(const Schema *schema);

// A hash of each row's values. It is a sum, of which rows_label_checksum is a label's term.
void rows_checksums(const Rows *rows, const Schema *schema, uint32_t *checksums);
uint32_t rows_label_checksum(int index, float label);
