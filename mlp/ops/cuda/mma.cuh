// A warp's matrix instructions in bf16. Callers do not choose a build older than Ampere.
#pragma once

#include "runtime/device/cuda/cuda.cuh"

// Four 8 x 8 matrices. Each lane gives one row's address in shared memory.
template <bool TRANSPOSED>
static __device__ __forceinline__ void matrices_load(uint32_t *m, uint32_t address) {
#if __CUDA_ARCH__ >= 800
#define LOAD_MATRICES(how)                                                              \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])                       \
                 : "r"(address)                                                         \
                 : "memory")
    if (TRANSPOSED) {
        LOAD_MATRICES(".trans");
    } else {
        LOAD_MATRICES("");
    }
#undef LOAD_MATRICES
#else
    __trap();
#endif
}

// c [16][8] += a [16][16] b [16][8].
static __device__ __forceinline__ void mma(float *c, const uint32_t *a, uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
        "{%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    __trap();
#endif
}
