// Number types and conversions, as inline C that the host and the device compiler both take.
#pragma once

#include "runtime/base/fail.h"

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define PORTABLE static __host__ __device__ __forceinline__
#else
#define PORTABLE static inline __attribute__((always_inline))
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Each type's name and bytes, and whether it is a float. All are little-endian, as the hosts are.
#define TYPE_TRAITS(X)    \
    X(TYPE_F32, 4, true)  \
    X(TYPE_BF16, 2, true) \
    X(TYPE_F16, 2, true)  \
    X(TYPE_I8, 1, false)  \
    X(TYPE_F64, 8, true)  \
    X(TYPE_I64, 8, false) \
    X(TYPE_I16, 2, false) \
    X(TYPE_I32, 4, false) \
    X(TYPE_U8, 1, false)  \
    X(TYPE_U16, 2, false) \
    X(TYPE_U32, 4, false) \
    X(TYPE_U64, 8, false)

#define TYPE_ENUMERATOR(name, bytes, is_float) name,
typedef enum Type { TYPE_TRAITS(TYPE_ENUMERATOR) } Type;

// How matrix products are computed. Activations are bf16 under PRECISION_BF16, else fp32.
typedef enum Precision { PRECISION_AUTO, PRECISION_FP32, PRECISION_TF32, PRECISION_BF16 } Precision;

// A trait's column is packed into one constant, so a look-up is a shift and needs no memory.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TYPE_SIZE_BITS(name, bytes, is_float) | (uint64_t)(bytes) << 4 * name
#define TYPE_FLOAT_BIT(name, bytes, is_float) | (unsigned)(is_float) << name
// NOLINTEND(bugprone-macro-parentheses)

PORTABLE size_t type_size(Type type) {
    return (0 TYPE_TRAITS(TYPE_SIZE_BITS)) >> 4 * type & 15;
}

PORTABLE bool type_is_float(Type type) {
    return (0 TYPE_TRAITS(TYPE_FLOAT_BIT)) >> type & 1;
}

PORTABLE Type precision_type(Precision precision) {
    return precision == PRECISION_BF16 ? TYPE_BF16 : TYPE_F32;
}

PORTABLE int64_t divide_up(int64_t value, int64_t unit) {
    return (value + unit - 1) / unit;
}

PORTABLE int64_t round_up(int64_t value, int64_t unit) {
    return divide_up(value, unit) * unit;
}

// Where part `part` of `parts` nearly equal ones begins among `count` items. Ranks share the rows
// of a batch this way.
PORTABLE int64_t share_begin(int64_t count, int part, int parts) {
    return count / parts * part + count % parts * part / parts;
}

PORTABLE uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

PORTABLE float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PORTABLE bool float_is_finite(float value) {
    return (float_bits(value) & 0x7f800000U) != 0x7f800000U;
}

PORTABLE float bf16_to_float(uint16_t value) {
    return float_from_bits((uint32_t)value << 16);
}

// Rounds to nearest, ties to even. NaN stays NaN.
PORTABLE uint16_t bf16_from_float(float value) {
    uint32_t bits = float_bits(value);
    uint32_t rounded = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
    return (uint16_t)((bits & 0x7fffffffU) > 0x7f800000U ? 0x7fffU : rounded);
}

PORTABLE float f16_to_float(uint16_t value) {
    uint32_t magnitude = (uint32_t)(value & 0x7fffU) << 13;
    uint32_t bits = (value & 0x7c00U) == 0x7c00U
                        ? magnitude | 0x7f800000U
                        : float_bits(float_from_bits(magnitude) * 0x1p112F);
    return float_from_bits(bits | (uint32_t)(value & 0x8000U) << 16);
}

// Rounds to nearest, ties to even; too large a value becomes infinite.
PORTABLE uint16_t f16_from_float(float value) {
    uint32_t sign = (float_bits(value) >> 16) & 0x8000U;
    uint32_t bits = float_bits(value) & 0x7fffffffU;
    if (bits >= 0x47800000U) {
        return (uint16_t)(sign | (bits > 0x7f800000U ? 0x7e00U : 0x7c00U));
    }
    if (bits < 0x38800000U) { // subnormal: the addition does the rounding
        return (uint16_t)(sign | (float_bits(float_from_bits(bits) + 0.5F) - 0x3f000000U));
    }
    return (uint16_t)(sign | (bits - 0x38000000U + 0xfffU + ((bits >> 13) & 1U)) >> 13);
}

// Element `index` of an array of TYPE_F32, TYPE_BF16 or TYPE_F16.
PORTABLE float typed_load(const void *array, Type type, size_t index) {
    if (type == TYPE_F32) {
        return ((const float *)array)[index];
    }
    uint16_t half = ((const uint16_t *)array)[index];
    return type == TYPE_BF16 ? bf16_to_float(half) : f16_to_float(half);
}

PORTABLE void typed_store(void *array, Type type, size_t index, float value) {
    if (type == TYPE_F32) {
        ((float *)array)[index] = value;
    } else {
        ((uint16_t *)array)[index] =
            type == TYPE_BF16 ? bf16_from_float(value) : f16_from_float(value);
    }
}
