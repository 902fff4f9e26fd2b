// The instructions of sm_90a that our own products use: barriers in shared memory, the tensor
// copy engine, and a warpgroup's matrix product. Addresses of shared memory are 32-bit.
#pragma once

#include "runtime/device/cuda/cuda.cuh"

#include <cuda.h>

// Into the L2 cache. Both are multiples of 16.
static __device__ __forceinline__ void bulk_prefetch(const void *from, uint32_t bytes) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
#endif
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

static __device__ __forceinline__ void barrier_init(uint32_t barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}

// Waits for the end of the phase of this parity. The phase before the first has parity 1.
static __device__ __forceinline__ void barrier_wait(uint32_t barrier, int parity) {
    uint32_t done;
    do {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(barrier), "r"(parity)
                     : "memory");
    } while (!done);
}

static __device__ __forceinline__ void barrier_arrive(uint32_t barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// At the same barrier in block `block` of the cluster.
static __device__ __forceinline__ void barrier_arrive_at(uint32_t barrier, int block) {
    asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                 "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(barrier),
                 "r"(block)
                 : "memory");
}

// Arrives, and makes the phase also wait for copies of `bytes`.
static __device__ __forceinline__ void barrier_expect(uint32_t barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

// Makes the barriers that this thread has set up known to the cluster, at its next cluster_sync.
static __device__ __forceinline__ void fence_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

#if CUDART_VERSION >= 12010
#define STORE_AND_COMPLETE \
    "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [to], %1, [barrier];"
#else // the same, but the sender waits for the store
#define STORE_AND_COMPLETE                                    \
    "st.shared::cluster.b32 [to], %1; fence.acq_rel.cluster;" \
    "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [barrier], 4;"
#endif

// Into block `block` of the cluster, as a copy of four bytes that its barrier waits for.
static __device__ __forceinline__ void word_send(uint32_t to, uint32_t word, uint32_t barrier,
                                                 int block) {
    asm volatile("{ .reg .b32 to, barrier; mapa.shared::cluster.u32 to, %0, %3;"
                 "mapa.shared::cluster.u32 barrier, %2, %3;" STORE_AND_COMPLETE "}" ::"r"(to),
                 "r"(word), "r"(barrier), "r"(block)
                 : "memory");
}

// Adds one to a counter, or sets it to zero if it is `last`. Whoever reads that with load_acquire
// then sees the stores that this thread has made or waited for.
static __device__ __forceinline__ void count_release(uint32_t *counter, uint32_t last) {
    asm volatile("red.release.gpu.global.inc.u32 [%0], %1;" ::"l"(counter), "r"(last) : "memory");
}

static __device__ __forceinline__ uint32_t load_acquire(const uint32_t *counter) {
    uint32_t value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    return value;
}

// It orders the block's own accesses, and for the other block only what fence_barriers names.
static __device__ __forceinline__ void cluster_sync() {
    __syncthreads();
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// Orders this thread's accesses to shared memory before the copy engine's and the tensor cores'.
static __device__ __forceinline__ void fence_for_copies() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The same for the stores to global memory that this thread has seen.
static __device__ __forceinline__ void fence_global_for_copies() {
    asm volatile("fence.proxy.async.global;" ::: "memory");
}

static __device__ __forceinline__ void map_prefetch(const CUtensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

static __device__ __forceinline__ void box_load(uint32_t to, const CUtensorMap &map, int row,
                                                int column, uint32_t barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                 "l"(&map), "r"(column), "r"(row), "r"(barrier)
                 : "memory");
}

// Into both blocks of a cluster of two.
static __device__ __forceinline__ void box_load_both(uint32_t to, const CUtensorMap &map, int row,
                                                     int column, uint32_t barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
                 "l"(&map), "r"(column), "r"(row), "r"(barrier), "h"(uint16_t{3})
                 : "memory");
}

// An operand in boxes with rows of 128 bytes, swizzled. `across` is the distance to the next box
// along a row, which only a transposed operand needs.
static __device__ __forceinline__ uint64_t operand(uint32_t address, uint32_t across) {
    return (address & 0x3ffff) >> 4 | uint64_t{across >> 4} << 16 | uint64_t{1024 >> 4} << 32 |
           1ULL << 62;
}

#define SUMS_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)

#define NAMES_64                                                                            \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
    "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, " \
    "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, " \
    "%53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_128                                                                              \
    NAMES_64                                                                                   \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, "  \
    "%81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, "    \
    "%98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, " \
    "%113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

// d [64][N] = or += a [64][16] b [16][N], without waiting. An operand is `across` if its rows in
// memory run across the sum's terms, and not along them.
#define WARPGROUP_PRODUCT(N, names, operands, add_name, across_names, ...)                 \
    template <bool A_ACROSS, bool B_ACROSS>                                                \
    static __device__ __forceinline__ void warpgroup_product(float(&d)[N / 2], uint64_t a, \
                                                             uint64_t b, int add) {        \
        asm volatile("{ .reg .pred p; setp.ne.b32 p, " add_name ", 0;"                     \
                     "wgmma.mma_async.sync.aligned.m64n" #N "k16.f32.bf16.bf16 {" names    \
                     "}, " operands ", p, 1, 1, " across_names "; }"                       \
                     : __VA_ARGS__                                                         \
                     : "l"(a), "l"(b), "r"(add), "n"(int{A_ACROSS}), "n"(int{B_ACROSS}));  \
    }

WARPGROUP_PRODUCT(8, "%0, %1, %2, %3", "%4, %5", "%6", "%7, %8", SUMS_4(0))
WARPGROUP_PRODUCT(128, NAMES_64, "%64, %65", "%66", "%67, %68", SUMS_64(0))
WARPGROUP_PRODUCT(256, NAMES_128, "%128, %129", "%130", "%131, %132", SUMS_64(0), SUMS_64(64))

static __device__ __forceinline__ void warpgroup_begin() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

static __device__ __forceinline__ void warpgroup_finish() {
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

// Keeps the compiler from reading a product's sums before warpgroup_finish.
template <int COUNT> static __device__ __forceinline__ void sums_ready(float (&d)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        asm volatile("" : "+f"(d[i])::"memory");
    }
}

// Four 8 x 8 matrices, in the layout of the product's sums. Each lane gives one row's address.
static __device__ __forceinline__ void matrices_store(uint32_t address, const uint32_t (&m)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(address),
                 "r"(m[0]), "r"(m[1]), "r"(m[2]), "r"(m[3])
                 : "memory");
}

#endif
