// The bodies of the ops that widen 8-bit rows, for every device.
#pragma once

#include "embedding/ops/kernels/vectors.h"

// The eight values from `column` on of the row at `place`, which is not negative.
PORTABLE Float8 int8_load(Vectors from, const Int8Rows *rows, int stride, int32_t place,
                          int column) {
    if (place < rows->rare_count) {
        return float8_load(vector_at(rows->rare, place), TYPE_F32, (size_t)column);
    }
    const char *row = vector_at(from, place);
    Bytes8 bytes = *(const Bytes8 *)(row + column);
    float scale = ((const float *)(row + stride))[0], offset = ((const float *)(row + stride))[1];
    Float8 x;
    EACH_OF_8(k) {
        x.v[k] = column + k < rows->dim ? fmaf((float)bytes.v[k], scale, offset) : 0;
    }
    return x;
}

// An item is eight columns of a vector, so that neighbours read neighbouring bytes.
PORTABLE void gather_int8_item(const GatherInt8Args *args, int64_t item) {
    const GatherArgs *gather = &args->gather;
    int stride = gather->shape.stride, column = (int)(item % (stride / 8)) * 8;
    int64_t i = item / (stride / 8);
    if (i < *gather->count) {
        int32_t place = gather->index[i];
        float8_store(vector_at(gather->to, i), gather->to.type, (size_t)column,
                     place < 0 ? float8_zero()
                               : int8_load(gather->from, &args->rows, stride, place, column));
    }
}

PORTABLE void pool_int8_item(const PoolInt8Args *args, int64_t item) {
    const PoolArgs *pool = &args->pool;
    int bag = (int)(item / (pool->stride / 8)), column = (int)(item % (pool->stride / 8)) * 8;
    Float8 sum = float8_zero();
    for (int i = pool->offsets[bag], end = pool->offsets[bag + 1]; i < end; i++) {
        int32_t place = pool->index[i];
        if (place >= 0) {
            sum = float8_add_scaled(
                sum, 1, int8_load(pool->from, &args->rows, pool->stride, place, column));
        }
    }
    float8_store(bag_vector(pool, bag), pool->to.type, (size_t)column,
                 float8_add_scaled(float8_zero(), bag_scale(pool, bag), sum));
}
