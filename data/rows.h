// A run of rows in host memory: the unit in which data is parsed, stored, read and batched.
#pragma once

#include "data/schema.h"

#include <stdint.h>

// An array is NULL where the schema lacks its columns.
typedef struct Rows {
    int64_t count;
    float *label;         // [count]
    float *weight;        // [count]
    uint64_t *group;      // [count]
    float *dense;         // [count][dense]; NaN is missing
    uint64_t *sparse;     // [count][sparse]
    int32_t *bag_offsets; // [count * bags + 1], from 0; bag b of row r is number r * bags + b
    uint64_t *bag_ids;
    int64_t capacity, bag_id_capacity;
} Rows;

// Makes room for `count` rows and `bag_ids` ids in all, and keeps what is there. {0} is empty.
void rows_reserve(Rows *rows, const Schema *schema, int64_t count, int64_t bag_ids);
void rows_free(Rows *rows);
