// Accesses to global memory under a condition. They stay where they are written and need no branch,
// so that many can be in flight. Without the condition, a load leaves `to` as it is.
#pragma once

#include "runtime/device/cuda/cuda.cuh"

static __device__ __forceinline__ void load_if(bool condition, uint4 &to, const void *from) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %5, 0; @p ld.global.v4.b32 {%0, %1, %2, %3}, [%4]; }"
        : "+r"(to.x), "+r"(to.y), "+r"(to.z), "+r"(to.w)
        : "l"(from), "r"(int{condition})
        : "memory");
}

static __device__ __forceinline__ void store_if(bool condition, void *to, uint4 from) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %5, 0; @p st.global.v4.b32 [%4], {%0, %1, %2, %3}; }" ::"r"(
            from.x),
        "r"(from.y), "r"(from.z), "r"(from.w), "l"(to), "r"(int{condition}));
}

static __device__ __forceinline__ void load_byte_if(bool condition, uint32_t &to,
                                                    const void *from) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.u8 %0, [%1]; }"
                 : "+r"(to)
                 : "l"(from), "r"(int{condition})
                 : "memory");
}

static __device__ __forceinline__ void store_byte_if(bool condition, void *to, uint32_t from) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p st.global.u8 [%1], %0; }" ::"r"(from),
                 "l"(to), "r"(int{condition}));
}

// Into the L2 cache.
static __device__ __forceinline__ void prefetch_if(bool condition, const void *address) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %1, 0; @p prefetch.global.L2 [%0]; }" ::"l"(address),
        "r"(int{condition}));
}
