// A device: memory, streams, events and graphs. What is made through a handle lasts until the
// handle is closed, or the scope in which it was opened is freed.
//
// An op is one pass over memory: `void op(Stream *, const Args *)`. It enqueues its work and never
// waits. Args is a plain struct that is copied at the call; its pointers name device memory or
// MEMORY_PINNED. A module lists its ops in one macro, `#define X_OPS(OP) OP(name, Args) ...`, from
// which its table and the tests' wrappers are made. Host code never reads or writes device memory
// directly, but for what only the CPU has: mapped rows and packed weights.
#pragma once

#include "runtime/base/numeric.h"

typedef struct Device Device;
typedef struct Event Event;
typedef struct DeviceGraph DeviceGraph;

// NOLINTBEGIN(*-macro-parentheses)
#define OP_FIELD(name, Args) void (*name)(Stream *, const Args *);
#define OP_ENTRY(name, Args) name,
// NOLINTEND(*-macro-parentheses)

enum { STREAM_COUNTERS = 1 << 14 };

// Work on a stream runs in order. Streams run side by side unless an event orders them.
typedef struct Stream {
    Device *device;
    void *handle;       // the back end's own
    void *scratch;      // info.scratch_bytes of device memory, any op's to use while it runs
    uint32_t *counters; // STREAM_COUNTERS with the scratch, which every op leaves at zero
    Event *mark;        // for stream_follow
    void *workspace;    // see stream_workspace
    size_t workspace_bytes;
    void *matmul_plans; // the back end's own
} Stream;

typedef enum MemoryKind {
    MEMORY_DEVICE,
    MEMORY_PINNED, // host memory that ops and copies reach at the same address
} MemoryKind;

// Memory that grows in place, so that its address, and graphs that hold it, stay valid.
typedef struct Region {
    char *base;
    size_t reserved, committed;
    MemoryKind kind;
    void *pieces; // the back end's own
} Region;

typedef struct DeviceInfo {
    char model[256];
    char software[128]; // the versions of what drives it
    int processors;     // multiprocessors, or threads
    // 90 for a GPU of compute capability 9.0, else 0; and what the kernels that it loaded were
    // compiled for, which may be less. Kernels are chosen by the second.
    int capability, compiled_capability;
    size_t scratch_bytes;        // of each stream
    bool is_host;                // device memory is the host's memory
    unsigned precisions;         // bit p is set if it computes in Precision p
    Precision default_precision; // what `auto` means here
} DeviceInfo;

// What a device type supplies. Callers use the functions below it.
typedef struct DeviceOps {
    // The devices of this host: 0 if it has none, or -1 if they are out of order. *why then says
    // more.
    int (*count)(const char **why);
    const char *(*fault)(int ordinal); // why it cannot be used, or NULL; optional
    uint64_t (*identify)(int ordinal); // the same in every process; NULL if ranks may share one
    void (*open)(int ordinal, DeviceInfo *info);
    void (*select)(int ordinal); // for this thread's calls of all below, and its ops; optional
    size_t (*free_bytes)(void);
    void *(*alloc)(MemoryKind kind, size_t bytes); // zeroed; NULL if there is no room
    void (*release)(MemoryKind kind, void *memory, size_t bytes);
    void (*region_reserve)(Region *region);
    bool (*region_commit)(Region *region, size_t bytes); // raises `committed` to `bytes`
    void (*region_release)(Region *region);
    void *(*stream_create)(bool urgent);
    void (*stream_destroy)(void *handle);
    void (*copy)(Stream *stream, void *to, const void *from, size_t bytes);
    void (*fill)(Stream *stream, void *to, int byte, size_t bytes);
    Event *(*event_create)(bool timed);
    void (*event_destroy)(Event *event);
    void (*event_record)(Event *event, Stream *stream);
    void (*event_await)(Event *event, Stream *stream);
    void (*event_sync)(Event *event);
    double (*event_seconds)(Event *from, Event *to);
    void (*drain)(void);
    void (*range)(const char *name); // opens a profiler's range; NULL closes it
    // NULL on a device without graphs.
    void (*capture_begin)(Stream *stream);
    DeviceGraph *(*capture_end)(Stream *stream);
    void (*capture_cancel)(Stream *stream); // after a failure in either, or between them
    void (*graph_launch)(DeviceGraph *graph, Stream *stream);
    void (*graph_destroy)(DeviceGraph *graph);
} DeviceOps;

// What all handles of a device share.
typedef struct DeviceUsage {
    size_t held[2], peak[2]; // bytes, by MemoryKind
    int64_t generation;      // of the graphs; see device_forget_graphs
} DeviceUsage;

struct Device {
    const DeviceOps *ops;
    int ordinal;
    DeviceInfo info;
    DeviceUsage *usage;
    bool use_graphs; // false in eager mode
    bool capturing;  // inside device_replay's capture
    Stream *setup;   // for device_upload and device_download; it has no scratch
};

extern const DeviceOps device_cpu_ops, device_cuda_ops;

Device *device_open(const DeviceOps *ops, int ordinal);
Device *device_share(const Device *device); // another handle, to be closed before the first
void device_close(Device *device);

// A thread must have selected a device before it enqueues work. Making something through a handle,
// freeing it and draining do so too.
void device_select(const Device *device);

typedef struct DeviceSelection {
    void (*select)(int ordinal); // NULL for none
    int ordinal;
} DeviceSelection;

DeviceSelection device_swap_selection(DeviceSelection selection); // returns the thread's last

// Until fail_pop, no thread captures a graph. A wait for a whole GPU would break a capture, and
// freeing memory or closing one of its libraries is one. These do not nest.
void device_hold_off_captures(void);

// Zeroed memory, aligned to 256 bytes. `purpose` is for the message if there is no room.
// Freeing waits for all the device's work.
void *device_alloc(Device *device, MemoryKind kind, size_t bytes, const char *purpose);
void *device_try_alloc(Device *device, MemoryKind kind, size_t bytes); // NULL if there is none
void device_free(const void *memory);
size_t device_free_bytes(const Device *device);

// Memory for data whose size varies from batch to batch. {0} is an empty one on the device.
typedef struct Buffer {
    void *memory;
    size_t bytes;
    MemoryKind kind;
} Buffer;

// Returns at least `bytes`. Growing loses the content, waits for the device and forgets graphs.
void *buffer_fit(Device *device, Buffer *buffer, size_t bytes, const char *purpose);
void buffer_free(Buffer *buffer);

// Reserving takes addresses only. region_grow makes at least the first `bytes` usable, with
// undefined content in the new part, also while work is running. False means no room.
Region *region_reserve(Device *device, MemoryKind kind, size_t most_bytes);
bool region_grow(Device *device, Region *region, size_t bytes);

// Waits until all streams are idle.
void device_drain(Device *device);

// For set-up and saving: these wait for all streams, then copy to or from any host memory.
void device_upload(Device *device, void *to, const void *from, size_t bytes);
void device_download(Device *device, void *to, const void *from, size_t bytes);

// Opens a named range for a profiler; NULL closes it.
void device_range(Device *device, const char *name);

// The work of an urgent stream goes first where streams compete.
Stream *stream_create(Device *device, bool urgent);
Stream *stream_create_without_scratch(Device *device, bool urgent);
// Host memory for an op of the CPU, with undefined content.
void *stream_workspace(Stream *stream, size_t bytes);
void stream_copy(Stream *stream, void *to, const void *from, size_t bytes); // device or pinned
void stream_fill(Stream *stream, void *to, int byte, size_t bytes);
void stream_follow(Stream *stream, Stream *leader); // later work waits for all `leader` has so far
void stream_sync(Stream *stream);                   // the host waits

// An event that was never recorded counts as done.
Event *event_create(Device *device, bool timed);
void event_record(Event *event, Stream *stream);
void event_await(Event *event, Stream *stream);               // the stream waits
void event_sync(Device *device, Event *event);                // the host waits
double event_seconds(Device *device, Event *from, Event *to); // both timed and done

// A piece of work that is the same at every call. {0} is a new one.
typedef struct Replay {
    DeviceGraph *graph;
    int64_t generation;
    bool warm;
} Replay;

// Has enqueue(context) put work on `stream`: directly the first time, so that libraries can set
// themselves up, and afterwards as a graph that is captured once. So `enqueue` must give the same
// ops with the same Args each time, change nothing on the host, and neither allocate, wait nor
// communicate. It may use other streams between two stream_follow calls that fork and join them.
// With a NULL `replay`, in eager mode, inside another capture and on a device without graphs,
// this just calls `enqueue`.
void device_replay(Replay *replay, Stream *stream, void (*enqueue)(void *), void *context);
void replay_release(Replay *replay);

// Makes every Replay capture anew. Call it after moving or resizing a buffer that graphs may hold.
void device_forget_graphs(Device *device);
