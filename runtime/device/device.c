#include "runtime/device/device.h"

#include "runtime/base/fork_safe.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"
#include "runtime/base/pages.h"
#include "runtime/base/units.h"

typedef struct Allocation {
    Device *device;
    size_t bytes;
    MemoryKind kind;
} Allocation;

static pthread_rwlock_t capture_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local DeviceSelection selected;
FORK_SAFE_MUTEX(usage_lock)

DeviceSelection device_swap_selection(DeviceSelection selection) {
    DeviceSelection last = selected;
    selected = selection;
    if (selection.select) {
        selection.select(selection.ordinal);
    }
    return last;
}

void device_select(const Device *device) {
    if (device->ops->select) {
        device_swap_selection(
            (DeviceSelection){.select = device->ops->select, .ordinal = device->ordinal});
    }
}

static void unlock(void *lock_or_null) {
    if (lock_or_null) {
        pthread_rwlock_unlock(lock_or_null);
    }
}

void device_hold_off_captures(void) {
    REQUIRE(pthread_rwlock_rdlock(&capture_lock) == 0); // not within the thread's own capture
    fail_push(unlock, &capture_lock);
}

// Until fail_pop, the thread may make calls that wait for the whole device.
static void begin_waiting(const Device *device) {
    device_select(device);
    if (device->ops->capture_begin) {
        device_hold_off_captures();
    } else {
        fail_push(unlock, NULL);
    }
}

static void account(Device *device, MemoryKind kind, size_t added, size_t removed) {
    DeviceUsage *usage = device->usage;
    pthread_mutex_lock(&usage_lock);
    usage->held[kind] = usage->held[kind] + added - removed;
    usage->peak[kind] = MAX(usage->peak[kind], usage->held[kind]);
    pthread_mutex_unlock(&usage_lock);
}

// Zeroed host memory that lasts as long as the handle.
static void *owned(const Device *device, size_t bytes) {
    Scope *outer = scope_enter(scope_of(device));
    void *memory = memory_alloc(1, bytes);
    scope_enter(outer);
    return memory;
}

static void release_stream(void *resource, void *device) {
    Stream *stream = resource;
    device_drain(device);
    stream->device->ops->stream_destroy(stream->handle);
}

Stream *stream_create_without_scratch(Device *device, bool urgent) {
    Stream *stream = owned(device, sizeof *stream);
    stream->device = device;
    stream->mark = event_create(device, false);
    stream->handle = device->ops->stream_create(urgent);
    scope_hold(scope_of(device), release_stream, stream, device);
    return stream;
}

Device *device_share(const Device *device) {
    Scope *scope = scope_open();
    Device *handle = memory_copy(device, sizeof *device);
    scope_close(scope);
    handle->setup = stream_create_without_scratch(handle, false);
    return handle;
}

Device *device_open(const DeviceOps *ops, int ordinal) {
    Device device = {.ops = ops, .ordinal = ordinal, .use_graphs = ops->capture_begin != NULL};
    begin_waiting(&device);
    ops->open(ordinal, &device.info);
    fail_pop();
    Device *handle = device_share(&device);
    handle->usage = owned(handle, sizeof(DeviceUsage));
    return handle;
}

void device_close(Device *device) {
    scope_free(scope_of(device));
}

static void release_allocation(void *memory, void *context) {
    AUTO_FREE const Allocation *allocation = context;
    device_drain(allocation->device);
    begin_waiting(allocation->device);
    allocation->device->ops->release(allocation->kind, memory, allocation->bytes);
    fail_pop();
    account(allocation->device, allocation->kind, 0, allocation->bytes);
}

void *device_try_alloc(Device *device, MemoryKind kind, size_t bytes) {
    Allocation *allocation = owned(device, sizeof *allocation);
    bytes = (size_t)round_up((int64_t)MAX(bytes, 1), 256);
    *allocation = (Allocation){.device = device, .bytes = bytes, .kind = kind};
    begin_waiting(device);
    void *memory = device->ops->alloc(kind, bytes);
    fail_pop();
    if (memory) {
        account(device, kind, bytes, 0);
        scope_hold(scope_of(device), release_allocation, memory, allocation);
    }
    return memory;
}

void *device_alloc(Device *device, MemoryKind kind, size_t bytes, const char *purpose) {
    void *memory = device_try_alloc(device, kind, bytes);
    if (!memory) {
        bool on_host = kind == MEMORY_PINNED || device->info.is_host;
        fail(EXIT_ERROR, "out of %s memory: no room for %s of %s, with %s in use",
             on_host ? "host" : "device", text_bytes((double)bytes).chars, purpose,
             text_bytes((double)device->usage->held[kind]).chars);
    }
    return memory;
}

void device_free(const void *memory) {
    scope_release(release_allocation, (void *)memory);
}

size_t device_free_bytes(const Device *device) {
    device_select(device);
    return device->ops->free_bytes();
}

void *buffer_fit(Device *device, Buffer *buffer, size_t bytes, const char *purpose) {
    if (bytes > buffer->bytes || !buffer->memory) {
        size_t roomy = buffer->memory ? bytes + bytes / 4 : bytes + bytes / 16;
        buffer_free(buffer);
        buffer->memory = device_alloc(device, buffer->kind, roomy, purpose);
        buffer->bytes = roomy;
        device_forget_graphs(device);
    }
    return buffer->memory;
}

void buffer_free(Buffer *buffer) {
    device_free(buffer->memory);
    *buffer = (Buffer){.kind = buffer->kind};
}

static void release_region(void *resource, void *context) {
    Region *region = resource;
    Device *device = context;
    device_drain(device);
    account(device, region->kind, 0, region->committed);
    begin_waiting(device);
    device->ops->region_release(region);
    fail_pop();
}

Region *region_reserve(Device *device, MemoryKind kind, size_t most_bytes) {
    Region *region = owned(device, sizeof *region);
    region->kind = kind;
    region->reserved = (size_t)round_up((int64_t)MAX(most_bytes, 1), HUGE_PAGE_BYTES);
    device_select(device);
    device->ops->region_reserve(region);
    scope_hold(scope_of(device), release_region, region, device);
    return region;
}

// A region grows by a sixteenth, so that growth is rare and little memory lies idle.
bool region_grow(Device *device, Region *region, size_t bytes) {
    size_t before = region->committed;
    if (bytes <= before || bytes > region->reserved) {
        return bytes <= before;
    }
    size_t least = (size_t)round_up((int64_t)bytes, HUGE_PAGE_BYTES);
    size_t ahead = (size_t)round_up((int64_t)(before + MIN(before / 16, 1 << 30)), HUGE_PAGE_BYTES);
    ahead = MIN(ahead, region->reserved);
    begin_waiting(device);
    bool grown = (ahead > least && device->ops->region_commit(region, ahead)) ||
                 device->ops->region_commit(region, least);
    fail_pop();
    account(device, region->kind, region->committed, before);
    return grown;
}

void device_drain(Device *device) {
    heartbeat_wait_begin("the device's work", false);
    begin_waiting(device);
    device->ops->drain();
    fail_pop();
    heartbeat_wait_end();
}

void device_upload(Device *device, void *to, const void *from, size_t bytes) {
    device_drain(device);
    stream_copy(device->setup, to, from, bytes);
    device_drain(device);
}

void device_download(Device *device, void *to, const void *from, size_t bytes) {
    device_upload(device, to, from, bytes);
}

void device_range(Device *device, const char *name) {
    if (device->ops->range) {
        device->ops->range(name);
    }
}

Stream *stream_create(Device *device, bool urgent) {
    Stream *stream = stream_create_without_scratch(device, urgent);
    stream->scratch =
        device_alloc(device, MEMORY_DEVICE, device->info.scratch_bytes, "a stream's scratch");
    stream->counters = device_alloc(device, MEMORY_DEVICE, STREAM_COUNTERS * sizeof(uint32_t),
                                    "a stream's scratch");
    return stream;
}

void *stream_workspace(Stream *stream, size_t bytes) {
    if (bytes > stream->workspace_bytes) {
        stream->workspace = stream->workspace ? memory_resize(stream->workspace, bytes, 1)
                                              : owned(stream->device, bytes);
        stream->workspace_bytes = bytes;
    }
    return stream->workspace;
}

void stream_copy(Stream *stream, void *to, const void *from, size_t bytes) {
    if (bytes) {
        stream->device->ops->copy(stream, to, from, bytes);
    }
}

void stream_fill(Stream *stream, void *to, int byte, size_t bytes) {
    if (bytes) {
        stream->device->ops->fill(stream, to, byte, bytes);
    }
}

void stream_follow(Stream *stream, Stream *leader) {
    if (stream != leader) {
        event_record(leader->mark, leader);
        event_await(leader->mark, stream);
    }
}

void stream_sync(Stream *stream) {
    event_record(stream->mark, stream);
    event_sync(stream->device, stream->mark);
}

static void release_event(void *event, void *device) {
    device_drain(device);
    ((Device *)device)->ops->event_destroy(event);
}

Event *event_create(Device *device, bool timed) {
    device_select(device);
    Scope *outer = scope_enter(scope_of(device));
    Event *event = device->ops->event_create(timed);
    scope_enter(outer);
    scope_hold(scope_of(device), release_event, event, device);
    return event;
}

void event_record(Event *event, Stream *stream) {
    stream->device->ops->event_record(event, stream);
}

void event_await(Event *event, Stream *stream) {
    stream->device->ops->event_await(event, stream);
}

void event_sync(Device *device, Event *event) {
    heartbeat_wait_begin("the device's work", false);
    device->ops->event_sync(event);
    heartbeat_wait_end();
}

double event_seconds(Device *device, Event *from, Event *to) {
    return device->ops->event_seconds(from, to);
}

static void release_graph(void *graph, void *device) {
    device_drain(device);
    ((Device *)device)->ops->graph_destroy(graph);
}

static void leave_capture(void *context) {
    Stream *stream = context;
    if (stream->device->capturing) {
        stream->device->ops->capture_cancel(stream);
        stream->device->capturing = false;
    }
    unlock(&capture_lock);
}

static DeviceGraph *capture(Stream *stream, void (*enqueue)(void *), void *context) {
    Device *device = stream->device;
    REQUIRE(pthread_rwlock_wrlock(&capture_lock) == 0);
    fail_push(leave_capture, stream);
    device->capturing = true;
    device->ops->capture_begin(stream);
    enqueue(context);
    DeviceGraph *graph = device->ops->capture_end(stream);
    device->capturing = false;
    fail_pop();
    return graph;
}

void device_replay(Replay *replay, Stream *stream, void (*enqueue)(void *), void *context) {
    Device *device = stream->device;
    if (!replay || !device->use_graphs || device->capturing) {
        enqueue(context);
        return;
    }
    int64_t generation = __atomic_load_n(&device->usage->generation, __ATOMIC_RELAXED);
    if (replay->generation != generation) {
        replay_release(replay);
        replay->generation = generation;
    }
    if (!replay->warm) {
        replay->warm = true;
        enqueue(context);
        return;
    }
    if (!replay->graph) {
        replay->graph = capture(stream, enqueue, context);
        scope_hold(scope_of(device), release_graph, replay->graph, device);
    }
    device->ops->graph_launch(replay->graph, stream);
}

void replay_release(Replay *replay) {
    scope_release(release_graph, replay->graph);
    *replay = (Replay){0};
}

void device_forget_graphs(Device *device) {
    __atomic_fetch_add(&device->usage->generation, 1, __ATOMIC_RELAXED);
}
