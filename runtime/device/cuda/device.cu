// An NVIDIA GPU as a device.
#include "runtime/device/cuda/cuda.cuh"

#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <vector>

extern "C" {
#include "runtime/base/pages.h"
}

// Memory that regions leave free, for the libraries and for buffers that grow.
enum { SPARE_BYTES = 512 << 20 };

void *cuda_driver_symbol(const char *name) {
    void *function = nullptr;
#if CUDART_VERSION >= 12050
    CUDA_CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
#else
    CUDA_CHECK(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
    if (!function) {
        fail(EXIT_ERROR, "CUDA: the driver lacks %s", name);
    }
    return function;
}

static int count(const char **why) {
    int devices = 0, driver = 0;
    cudaError_t error = cudaGetDeviceCount(&devices);
    if (error != cudaSuccess) {
        cudaGetLastError();
        cudaDriverGetVersion(&driver);
        *why = driver ? cudaGetErrorString(error) : "no NVIDIA driver is installed";
        bool absent = !driver || error == cudaErrorStubLibrary ||
                      error == cudaErrorInsufficientDriver || error == cudaErrorNoDevice;
        return absent && !(driver && getenv("SLURM_GPUS_ON_NODE")) ? 0 : -1;
    }
    return devices;
}

// A build for an older GPU runs on a newer one through its PTX, with the older __CUDA_ARCH__. All
// kernels are built for the same targets, so any one tells which the driver has chosen.
static __global__ void tell_architecture(int *architecture) {
#ifdef __CUDA_ARCH__
    *architecture = __CUDA_ARCH__;
#endif
}

static const char *fault(int ordinal) {
    cudaFuncAttributes attributes;
    cudaError_t error = cudaSetDevice(ordinal);
    error = error == cudaSuccess ? cudaFuncGetAttributes(&attributes, tell_architecture) : error;
    cudaGetLastError();
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction) {
        return "this program has no kernels for it; build it with that GPU in "
               "CMAKE_CUDA_ARCHITECTURES";
    }
    if (error == cudaErrorUnsupportedPtxVersion) {
        return "the driver is too old to compile this program's kernels for it; build it with that "
               "GPU in CMAKE_CUDA_ARCHITECTURES";
    }
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

static int compiled_capability() {
    int *architecture;
    CUDA_CHECK(cudaMallocHost(&architecture, sizeof *architecture));
    tell_architecture<<<1, 1, 0, cudaStreamPerThread>>>(architecture);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    int capability = *architecture / 10;
    CUDA_CHECK(cudaFreeHost(architecture));
    return capability;
}

static uint64_t identify(int ordinal) {
    cudaDeviceProp properties;
    uint64_t halves[2];
    CUDA_CHECK(cudaGetDeviceProperties(&properties, ordinal));
    memcpy(halves, &properties.uuid, sizeof halves);
    return halves[0] ^ halves[1];
}

static void open_gpu(int ordinal, DeviceInfo *info) {
    cudaDeviceProp properties;
    int driver;
    CUDA_CHECK(cudaSetDevice(ordinal));
    CUDA_CHECK(cudaGetDeviceProperties(&properties, ordinal));
    CUDA_CHECK(cudaDriverGetVersion(&driver));
    snprintf(info->model, sizeof info->model, "%s", properties.name);
    info->compiled_capability = compiled_capability();
    snprintf(info->software, sizeof info->software,
             "CUDA %d.%d, driver for CUDA %d.%d, kernels for sm_%d", CUDART_VERSION / 1000,
             CUDART_VERSION / 10 % 100, driver / 1000, driver / 10 % 100,
             info->compiled_capability);
    info->processors = properties.multiProcessorCount;
    info->capability = 10 * properties.major + properties.minor;
    info->scratch_bytes = 32 << 20;
    bool modern = info->capability >= 80;
    info->precisions =
        1U << PRECISION_FP32 | (modern ? 1U << PRECISION_TF32 | 1U << PRECISION_BF16 : 0);
    info->default_precision = modern ? PRECISION_BF16 : PRECISION_FP32;
}

// It has been opened, so only a broken device can fail here, and the next call reports that.
static void select_gpu(int ordinal) {
    cudaSetDevice(ordinal);
}

static size_t free_bytes() {
    size_t available, total;
    CUDA_CHECK(cudaMemGetInfo(&available, &total));
    return available;
}

static void *alloc(MemoryKind kind, size_t bytes) {
    void *memory = nullptr;
    if ((kind == MEMORY_PINNED ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes)) !=
        cudaSuccess) {
        cudaGetLastError();
        return nullptr;
    }
    if (kind == MEMORY_PINNED) {
        return memset(memory, 0, bytes);
    }
    CUDA_CHECK(cudaMemsetAsync(memory, 0, bytes, cudaStreamPerThread));
    CUDA_CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    return memory;
}

static void release(MemoryKind kind, void *memory, size_t) {
    CUDA_CHECK(kind == MEMORY_PINNED ? cudaFreeHost(memory) : cudaFree(memory));
}

// Where each of a region's pieces ends.
static std::vector<size_t> &piece_ends(Region *region) {
    return *static_cast<std::vector<size_t> *>(region->pieces);
}

static void reserve_region(Region *region) {
    region->pieces = new std::vector<size_t>;
    if (region->kind == MEMORY_PINNED) {
        region->base = pages_reserve(&region->reserved);
        return;
    }
    size_t available, total;
    CUDA_CHECK(cudaMemGetInfo(&available, &total));
    region->reserved = MIN(region->reserved, size_t(round_up(int64_t(total), HUGE_PAGE_BYTES)));
    CUdeviceptr base;
    if (CUDA_DRIVER(cuMemAddressReserve)(&base, region->reserved, 0, 0, 0) != CUDA_SUCCESS) {
        fail(EXIT_ERROR, "CUDA: cannot reserve addresses for the tables");
    }
    region->base = reinterpret_cast<char *>(base);
}

static bool map_device_memory(char *at, size_t bytes) {
    CUmemAllocationProp kind = {};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUDA_CHECK(cudaGetDevice(&kind.location.id));
    CUmemGenericAllocationHandle handle;
    if (bytes + SPARE_BYTES > free_bytes() ||
        CUDA_DRIVER(cuMemCreate)(&handle, bytes, &kind, 0) != CUDA_SUCCESS) {
        return false;
    }
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    auto address = reinterpret_cast<CUdeviceptr>(at);
    if (CUDA_DRIVER(cuMemMap)(address, bytes, 0, handle, 0) != CUDA_SUCCESS ||
        CUDA_DRIVER(cuMemSetAccess)(address, bytes, &access, 1) != CUDA_SUCCESS) {
        fail(EXIT_ERROR, "CUDA: cannot map memory for the tables");
    }
    CUDA_DRIVER(cuMemRelease)(handle); // the mapping keeps it
    return true;
}

static bool commit_region(Region *region, size_t bytes) {
    char *end = region->base + region->committed;
    size_t added = bytes - region->committed;
    if (region->kind == MEMORY_DEVICE ? !map_device_memory(end, added)
                                      : !pages_commit(region->base, region->committed, bytes)) {
        return false;
    }
    if (region->kind == MEMORY_PINNED) {
        CUDA_CHECK(cudaHostRegister(end, added, cudaHostRegisterDefault));
    }
    piece_ends(region).push_back(region->committed = bytes);
    return true;
}

static void release_region(Region *region) {
    size_t begin = 0;
    for (size_t end : piece_ends(region)) {
        if (region->kind == MEMORY_PINNED) {
            CUDA_CHECK(cudaHostUnregister(region->base + begin));
        } else {
            CUDA_DRIVER(cuMemUnmap)
            (reinterpret_cast<CUdeviceptr>(region->base + begin), end - begin);
        }
        begin = end;
    }
    if (region->kind == MEMORY_PINNED) {
        pages_release(region->base, region->reserved);
    } else {
        CUDA_DRIVER(cuMemAddressFree)
        (reinterpret_cast<CUdeviceptr>(region->base), region->reserved);
    }
    delete &piece_ends(region);
}

static void *create_stream(bool urgent) {
    int least, most;
    cudaStream_t stream;
    CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&least, &most));
    CUDA_CHECK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? most : least));
    return stream;
}

static void destroy_stream(void *handle) {
    CUDA_CHECK(cudaStreamDestroy(static_cast<cudaStream_t>(handle)));
}

static void copy(Stream *stream, void *to, const void *from, size_t bytes) {
    CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cuda_stream(stream)));
}

static void fill(Stream *stream, void *to, int byte, size_t bytes) {
    CUDA_CHECK(cudaMemsetAsync(to, byte, bytes, cuda_stream(stream)));
}

static cudaEvent_t cuda_event(Event *event) {
    return reinterpret_cast<cudaEvent_t>(event);
}

static Event *create_event(bool timed) {
    cudaEvent_t event;
    CUDA_CHECK(cudaEventCreateWithFlags(&event, timed ? cudaEventDefault : cudaEventDisableTiming));
    return reinterpret_cast<Event *>(event);
}

static void destroy_event(Event *event) {
    CUDA_CHECK(cudaEventDestroy(cuda_event(event)));
}

static void record_event(Event *event, Stream *stream) {
    CUDA_CHECK(cudaEventRecord(cuda_event(event), cuda_stream(stream)));
}

static void await_event(Event *event, Stream *stream) {
    CUDA_CHECK(cudaStreamWaitEvent(cuda_stream(stream), cuda_event(event)));
}

static void sync_event(Event *event) {
    CUDA_CHECK(cudaEventSynchronize(cuda_event(event)));
}

static double seconds_between(Event *from, Event *to) {
    float ms;
    CUDA_CHECK(cudaEventElapsedTime(&ms, cuda_event(from), cuda_event(to)));
    return ms * 1e-3;
}

static void drain() {
    CUDA_CHECK(cudaDeviceSynchronize());
}

static void range(const char *name) {
    name ? nvtxRangePushA(name) : nvtxRangePop();
}

static void begin_capture(Stream *stream) {
    CUDA_CHECK(cudaStreamBeginCapture(cuda_stream(stream), cudaStreamCaptureModeThreadLocal));
}

static DeviceGraph *end_capture(Stream *stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CUDA_CHECK(cudaStreamEndCapture(cuda_stream(stream), &graph));
    CUDA_CHECK(
        cudaGraphInstantiateWithFlags(&executable, graph, cudaGraphInstantiateFlagUseNodePriority));
    CUDA_CHECK(cudaGraphDestroy(graph));
    return reinterpret_cast<DeviceGraph *>(executable);
}

// Ending a capture takes its streams out of it, even where that gives an error.
static void cancel_capture(Stream *stream) {
    cudaGraph_t graph = nullptr;
    if (cudaStreamEndCapture(cuda_stream(stream), &graph) == cudaSuccess) {
        cudaGraphDestroy(graph);
    }
    cudaGetLastError();
}

static void launch_graph(DeviceGraph *graph, Stream *stream) {
    CUDA_CHECK(cudaGraphLaunch(reinterpret_cast<cudaGraphExec_t>(graph), cuda_stream(stream)));
}

static void destroy_graph(DeviceGraph *graph) {
    CUDA_CHECK(cudaGraphExecDestroy(reinterpret_cast<cudaGraphExec_t>(graph)));
}

const DeviceOps device_cuda_ops = {
    .count = count,
    .fault = fault,
    .identify = identify,
    .open = open_gpu,
    .select = select_gpu,
    .free_bytes = free_bytes,
    .alloc = alloc,
    .release = release,
    .region_reserve = reserve_region,
    .region_commit = commit_region,
    .region_release = release_region,
    .stream_create = create_stream,
    .stream_destroy = destroy_stream,
    .copy = copy,
    .fill = fill,
    .event_create = create_event,
    .event_destroy = destroy_event,
    .event_record = record_event,
    .event_await = await_event,
    .event_sync = sync_event,
    .event_seconds = seconds_between,
    .drain = drain,
    .range = range,
    .capture_begin = begin_capture,
    .capture_end = end_capture,
    .capture_cancel = cancel_capture,
    .graph_launch = launch_graph,
    .graph_destroy = destroy_graph,
};
