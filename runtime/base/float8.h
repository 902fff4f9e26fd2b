// Eight values at a time: the unit in which ops that are written once for all devices move data.
// It is one or two 16-byte accesses on a GPU, and a vector on a CPU.
#pragma once

#include "runtime/base/numeric.h"

#if defined(__CUDA_ARCH__)
#define UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define UNROLL
#else
#define UNROLL _Pragma("omp simd")
#endif

// A loop over a Float8's values, none of which may depend on another.
#define EACH_OF_8(i) UNROLL for (int i = 0; i < 8; i++) // NOLINT(*-macro-parentheses)

typedef struct Float8 {
    float v[8];
} Float8;

PORTABLE Float8 float8_zero(void) {
    Float8 zero = {{0}};
    return zero;
}

// Elements `index` to `index` + 7, which are aligned to 16 bytes, of a float type.
PORTABLE Float8 float8_load(const void *array, Type type, size_t index) {
    Float8 o;
#ifdef __CUDA_ARCH__
    if (type == TYPE_F32) {
        const float4 *from = (const float4 *)((const float *)array + index);
        float4 a = from[0], b = from[1];
        o = {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
        return o;
    }
    uint4 raw = *(const uint4 *)((const uint16_t *)array + index);
    uint32_t pairs[4] = {raw.x, raw.y, raw.z, raw.w};
    UNROLL for (int i = 0; i < 4; i++) {
        float2 half = __half22float2(*(const __half2 *)&pairs[i]);
        o.v[2 * i] = type == TYPE_BF16 ? __uint_as_float(pairs[i] << 16) : half.x;
        o.v[2 * i + 1] = type == TYPE_BF16 ? __uint_as_float(pairs[i] & 0xffff0000U) : half.y;
    }
#else
    if (type == TYPE_F32) {
        memcpy(&o, (const float *)array + index, sizeof o);
    } else if (type == TYPE_BF16) {
        EACH_OF_8(i) {
            o.v[i] = bf16_to_float(((const uint16_t *)array)[index + i]);
        }
    } else {
        EACH_OF_8(i) {
            o.v[i] = f16_to_float(((const uint16_t *)array)[index + i]);
        }
    }
#endif
    return o;
}

PORTABLE void float8_store(void *array, Type type, size_t index, Float8 o) {
#ifdef __CUDA_ARCH__
    if (type == TYPE_F32) {
        float4 *to = (float4 *)((float *)array + index);
        to[0] = make_float4(o.v[0], o.v[1], o.v[2], o.v[3]);
        to[1] = make_float4(o.v[4], o.v[5], o.v[6], o.v[7]);
        return;
    }
    uint32_t pairs[4];
    UNROLL for (int i = 0; i < 4; i++) {
        __nv_bfloat162 brain = __floats2bfloat162_rn(o.v[2 * i], o.v[2 * i + 1]);
        __half2 half = __floats2half2_rn(o.v[2 * i], o.v[2 * i + 1]);
        pairs[i] = type == TYPE_BF16 ? *(const uint32_t *)&brain : *(const uint32_t *)&half;
    }
    *(uint4 *)((uint16_t *)array + index) = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
#else
    if (type == TYPE_F32) {
        memcpy((float *)array + index, &o, sizeof o);
    } else if (type == TYPE_BF16) {
        EACH_OF_8(i) {
            ((uint16_t *)array)[index + i] = bf16_from_float(o.v[i]);
        }
    } else {
        EACH_OF_8(i) {
            ((uint16_t *)array)[index + i] = f16_from_float(o.v[i]);
        }
    }
#endif
}

#ifdef __CUDACC__
// These two take only the first four, at a multiple of four.
PORTABLE Float8 float8_load_four(const float *array, size_t index) {
    float4 four = *(const float4 *)(array + index);
    return {{four.x, four.y, four.z, four.w}};
}

PORTABLE void float8_store_four(void *array, Type type, size_t index, Float8 o) {
    if (type == TYPE_F32) {
        *(float4 *)((float *)array + index) = make_float4(o.v[0], o.v[1], o.v[2], o.v[3]);
        return;
    }
    uint4 packed;
    float8_store(&packed, type, 0, o);
    *(uint2 *)((uint16_t *)array + index) = make_uint2(packed.x, packed.y);
}
#endif

// a + scale b.
PORTABLE Float8 float8_add_scaled(Float8 a, float scale, Float8 b) {
    EACH_OF_8(i) {
        a.v[i] += scale * b.v[i];
    }
    return a;
}
