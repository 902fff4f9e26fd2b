// What every .cu file needs. Include the project's C headers inside `extern "C" { }`, after this.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

extern "C" {
#include "runtime/base/memory.h"
#include "runtime/device/device.h"
}

#define CUDA_CHECK(call) cuda_check((call), #call, __FILE__, __LINE__)

static inline void cuda_check(cudaError_t error, const char *call, const char *file, int line) {
    if (error != cudaSuccess) {
        fail(EXIT_ERROR, "CUDA: %s, in %s at %s:%d", cudaGetErrorString(error), call, file, line);
    }
}

static inline cudaStream_t cuda_stream(const Stream *stream) {
    return static_cast<cudaStream_t>(stream->handle);
}

// Blocks for a grid-stride loop over `items`, of which a block takes `per_block` at a time.
static inline int cuda_blocks(const Stream *stream, int64_t items, int per_block,
                              int per_processor = 8) {
    int64_t most = static_cast<int64_t>(stream->device->info.processors) * per_processor;
    return static_cast<int>(MAX(1, MIN(divide_up(items, per_block), most)));
}

// Threads that score share the limit, so it is the same for all the sizes that their kernels take.
template <typename Kernel> static inline void cuda_allow_shared(Kernel kernel, size_t bytes) {
    if (bytes > 48 * 1024) {
        CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        static_cast<int>(MAX(bytes, 64 * 1024))));
    }
}

template <typename... Parameters, typename... Arguments>
static inline void cuda_launch(Stream *stream, void (*kernel)(Parameters...), dim3 blocks,
                               dim3 threads, size_t shared_bytes, Arguments... arguments) {
    cuda_allow_shared(kernel, shared_bytes);
    kernel<<<blocks, threads, shared_bytes, cuda_stream(stream)>>>(arguments...);
    CUDA_CHECK(cudaGetLastError());
}

// Lets the blocks of a chained kernel after this one take their places, once every block has said
// so.
static __device__ __forceinline__ void admit_successor() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// What a kernel that cuda_chain launches must call before it touches global memory. A long one may
// admit its successor later, whose waiting blocks would keep other streams' kernels out.
static __device__ __forceinline__ void await_predecessor(bool admit = true) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    if (admit) {
        admit_successor();
    }
}

// As cuda_launch, but from Hopper on a kernel of few blocks starts while the one before it still
// runs, which hides much of a short kernel's cost.
template <typename... Parameters, typename... Arguments>
static inline void cuda_chain(Stream *stream, void (*kernel)(Parameters...), dim3 blocks,
                              dim3 threads, size_t shared_bytes, Arguments... arguments) {
    cudaLaunchAttribute early = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const DeviceInfo &info = stream->device->info;
    bool available =
        CUDART_VERSION >= 12030 && info.compiled_capability >= 90; // older graphs lack it
    bool small = blocks.x * blocks.y <= 8U * info.processors;
    cudaLaunchConfig_t config = {blocks, threads,           shared_bytes, cuda_stream(stream),
                                 &early, available && small};
    cuda_allow_shared(kernel, shared_bytes);
    CUDA_CHECK(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// The items of a grid-stride loop that fall to this thread.
#define GRID_LOOP(i, count)                                                             \
    for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x, i##_end = (count); \
         i < i##_end; i += int64_t{gridDim.x} * blockDim.x)

template <auto item, typename Args>
static __global__ void each_item(const __grid_constant__ Args args, int64_t count) {
    await_predecessor();
    GRID_LOOP(i, count) {
        item(&args, i);
    }
}

// Calls item(args, i) for every i below `count`.
template <auto item, typename Args>
static inline void cuda_each(Stream *stream, const Args *args, int64_t count) {
    if (count > 0) {
        int blocks = cuda_blocks(stream, count, 256, 128);
        if (blocks <= stream->device->info.processors) {
            cuda_chain(stream, each_item<item, Args>, blocks, 256, 0, *args, count);
        } else { // its waiting blocks would keep other streams' kernels out
            cuda_launch(stream, each_item<item, Args>, blocks, 256, 0, *args, count);
        }
    }
}

// A function of the driver. Finding it at run time lets the program start without a driver.
void *cuda_driver_symbol(const char *name);
#define CUDA_DRIVER(name)                                                                    \
    ([] {                                                                                    \
        static auto function = reinterpret_cast<decltype(&name)>(cuda_driver_symbol(#name)); \
        return function;                                                                     \
    }())

// The sum over a whole warp, in a fixed order, in every lane.
template <typename T> static __device__ __forceinline__ T warp_sum(T value) {
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xffffffffU, value, distance);
    }
    return value;
}

// The sum over a one-dimensional block of whole warps, in a fixed order, in every thread.
template <typename T> static __device__ __forceinline__ T block_sum(T value) {
    __shared__ T of_warp[32];
    value = warp_sum(value);
    __syncthreads();
    if (threadIdx.x % 32 == 0) {
        of_warp[threadIdx.x / 32] = value;
    }
    __syncthreads();
    return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? of_warp[threadIdx.x % 32] : T(0));
}
