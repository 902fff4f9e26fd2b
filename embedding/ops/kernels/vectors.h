// The bodies of the ops that convert vectors, for every device.
#pragma once

#include "embedding/ops/ops.h"
#include "runtime/base/float8.h"

PORTABLE int part_begin(const VectorShape *shape, int part) {
    return part ? shape->part_end[part - 1] : 0;
}

PORTABLE int part_of(const VectorShape *shape, int column) {
    int part = 0;
    while (column >= shape->part_end[part]) {
        part++;
    }
    return part;
}

// For each of the eight columns from `column` on, its part's value.
PORTABLE Float8 part_values(const VectorShape *shape, const volatile float *values, int column) {
    Float8 x;
    int part = part_of(shape, column);
    bool one_part = column + 8 <= shape->part_end[part];
    float value = values[part];
    EACH_OF_8(i) {
        x.v[i] = value;
    }
    for (int i = 0; !one_part && i < 8; i++) {
        x.v[i] = values[part_of(shape, column + i)];
    }
    return x;
}

// The vector that goes to place `i`, or NULL for zeros.
PORTABLE const char *gather_source(const GatherArgs *args, int i) {
    int32_t index = args->index ? args->index[i] : i;
    return index < 0 ? NULL : vector_at(args->from, index);
}

// Before a gather into TYPE_I8: the scale that takes a part's largest magnitude to 127.
PORTABLE void gather_scale(const GatherArgs *args, int i, int part) {
    const char *from = gather_source(args, i);
    int begin = part_begin(&args->shape, part), end = args->shape.part_end[part];
    float largest = 0, zero = 0; // `zero` carries a NaN, which fmaxf drops
    for (int column = begin / 8 * 8; from && column < end; column += 8) {
        Float8 x = float8_load(from, args->from.type, (size_t)column);
        for (int k = 0; k < 8; k++) {
            float value = column + k >= begin && column + k < end ? x.v[k] : 0;
            largest = fmaxf(largest, fabsf(value));
            zero += value * 0.0F;
        }
    }
    ((float *)(vector_at(args->to, i) + args->shape.stride))[part] = largest / 127 + zero;
}

typedef struct __attribute__((aligned(8), may_alias)) Bytes8 {
    int8_t v[8];
} Bytes8;

PORTABLE void gather_float8(const GatherArgs *args, const char *from, char *to, int column) {
    const VectorShape *shape = &args->shape;
    Float8 x = float8_zero();
    if (from && args->from.type == TYPE_I8) {
        Bytes8 bytes = *(const Bytes8 *)(from + column);
        x = part_values(shape, (const float *)(from + shape->stride), column);
        EACH_OF_8(k) {
            x.v[k] *= (float)bytes.v[k];
        }
    } else if (from) {
        x = float8_load(from, args->from.type, (size_t)column);
    }
    if (args->to.type != TYPE_I8) {
        float8_store(to, args->to.type, (size_t)column, x);
        return;
    }
    Float8 scales = part_values(shape, (const float *)(to + shape->stride), column);
    Bytes8 bytes;
    EACH_OF_8(k) {
        float units = scales.v[k] > 0 ? x.v[k] / scales.v[k] : 0;
        bytes.v[k] = (int8_t)rintf(fminf(fmaxf(units, -127), 127));
    }
    *(Bytes8 *)(to + column) = bytes;
}

PORTABLE float bag_scale(const PoolArgs *args, int bag) {
    return args->scales ? args->scales[bag_source(bag, args->bags, args->singles + args->lead)] : 1;
}

PORTABLE char *bag_vector(const PoolArgs *args, int bag) {
    return vector_at(args->to, bag_source(bag, args->bags, args->lead));
}
