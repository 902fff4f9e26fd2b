#include "runtime/device.h"

#include "runtime/fail.h"
#include "runtime/memory.h"
#include "runtime/pages.h"
#include "runtime/sentinel.h"
#include "runtime/text.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct Allocation {
    void *memory;
    size_t bytes;
    MemoryKind kind;
    struct Allocation *next;
} Allocation;

// Readers' threads allocate too.
static pthread_mutex_t allocation_lock = PTHREAD_MUTEX_INITIALIZER;

static void account(Device *device, MemoryKind kind, size_t added, size_t removed) {
    pthread_mutex_lock(&allocation_lock);
    device->held[kind] = device->held[kind] + added - removed;
    device->peak[kind] = MAX(device->peak[kind], device->held[kind]);
    pthread_mutex_unlock(&allocation_lock);
}

static Stream *make_stream(Device *device, bool urgent) {
    Stream *stream = NEW(Stream, 1);
    stream->device = device;
    stream->handle = device->ops->stream_create(urgent);
    stream->mark = event_create(device, false);
    return stream;
}

Device *device_open(const DeviceOps *ops, int ordinal) {
    Device *device = NEW(Device, 1);
    device->ops = ops;
    ops->open(ordinal, &device->info);
    device->use_graphs = ops->capture_begin != NULL;
    device->setup = make_stream(device, false);
    return device;
}

void device_close(Device *device) {
    stream_destroy(device->setup);
    while (device->allocations) {
        device_free(device, device->allocations->memory);
    }
    free(device);
}

void *device_try_alloc(Device *device, MemoryKind kind, size_t bytes) {
    bytes = (size_t)round_up((int64_t)MAX(bytes, 1), 256);
    void *memory = device->ops->alloc(kind, bytes);
    if (memory) {
        Allocation *allocation = NEW(Allocation, 1);
        pthread_mutex_lock(&allocation_lock);
        *allocation = (Allocation){
            .memory = memory, .bytes = bytes, .kind = kind, .next = device->allocations};
        device->allocations = allocation;
        pthread_mutex_unlock(&allocation_lock);
        account(device, kind, bytes, 0);
    }
    return memory;
}

void *device_alloc(Device *device, MemoryKind kind, size_t bytes, const char *purpose) {
    void *memory = device_try_alloc(device, kind, bytes);
    if (!memory) {
        bool on_host = kind == MEMORY_PINNED || device->info.is_host;
        fail(EXIT_ERROR, "out of %s memory: no room for %s of %s, with %s in use",
             on_host ? "host" : "device", text_bytes((double)bytes).chars, purpose,
             text_bytes((double)device->held[kind]).chars);
    }
    return memory;
}

void device_free(Device *device, void *memory) {
    if (!memory) {
        return;
    }
    device_drain(device);
    pthread_mutex_lock(&allocation_lock);
    Allocation **link = &device->allocations;
    while (*link && (*link)->memory != memory) {
        link = &(*link)->next;
    }
    Allocation *found = *link;
    REQUIRE(found);
    *link = found->next;
    pthread_mutex_unlock(&allocation_lock);
    device->ops->release(found->kind, memory, found->bytes);
    account(device, found->kind, 0, found->bytes);
    free(found);
}

size_t device_free_bytes(const Device *device) {
    return device->ops->free_bytes();
}

void *buffer_fit(Device *device, Buffer *buffer, size_t bytes, const char *purpose) {
    if (bytes > buffer->bytes || !buffer->memory) {
        size_t roomy = buffer->memory ? bytes + bytes / 4 : bytes + bytes / 16;
        device_free(device, buffer->memory);
        buffer->memory = device_alloc(device, buffer->kind, roomy, purpose);
        buffer->bytes = roomy;
        device_forget_graphs(device);
    }
    return buffer->memory;
}

void buffer_free(Device *device, Buffer *buffer) {
    device_free(device, buffer->memory);
    *buffer = (Buffer){.kind = buffer->kind};
}

Region region_reserve(Device *device, MemoryKind kind, size_t most_bytes) {
    Region region = {.kind = kind};
    region.reserved = (size_t)round_up((int64_t)MAX(most_bytes, 1), HUGE_PAGE_BYTES);
    device->ops->region_reserve(&region);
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
    bool grown = (ahead > least && device->ops->region_commit(region, ahead)) ||
                 device->ops->region_commit(region, least);
    account(device, region->kind, region->committed, before);
    return grown;
}

void region_release(Device *device, Region *region) {
    if (region->base) {
        device_drain(device);
        account(device, region->kind, 0, region->committed);
        device->ops->region_release(region);
        *region = (Region){0};
    }
}

void device_drain(Device *device) {
    sentinel_wait_begin("the device's work", false);
    device->ops->drain();
    sentinel_wait_end();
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
    Stream *stream = make_stream(device, urgent);
    stream->scratch =
        device_alloc(device, MEMORY_DEVICE, device->info.scratch_bytes, "a stream's scratch");
    return stream;
}

Stream *stream_create_for_copies(Device *device) {
    return make_stream(device, true);
}

void stream_destroy(Stream *stream) {
    device_drain(stream->device);
    device_free(stream->device, stream->scratch);
    event_destroy(stream->device, stream->mark);
    stream->device->ops->stream_destroy(stream->handle);
    free(stream);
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

Event *event_create(Device *device, bool timed) {
    return device->ops->event_create(timed);
}

void event_destroy(Device *device, Event *event) {
    device->ops->event_destroy(event);
}

void event_record(Event *event, Stream *stream) {
    stream->device->ops->event_record(event, stream);
}

void event_await(Event *event, Stream *stream) {
    stream->device->ops->event_await(event, stream);
}

void event_sync(Device *device, Event *event) {
    sentinel_wait_begin("the device's work", false);
    device->ops->event_sync(event);
    sentinel_wait_end();
}

double event_seconds(Device *device, Event *from, Event *to) {
    return device->ops->event_seconds(from, to);
}

void device_replay(Replay *replay, Stream *stream, void (*enqueue)(void *), void *context) {
    Device *device = stream->device;
    if (!replay || !device->use_graphs || device->capturing) {
        enqueue(context);
        return;
    }
    if (replay->generation != device->generation) {
        replay_release(device, replay);
        replay->generation = device->generation;
    }
    if (!replay->warm) {
        replay->warm = true;
        enqueue(context);
        return;
    }
    if (!replay->graph) {
        device->capturing = true;
        device->ops->capture_begin(stream);
        enqueue(context);
        replay->graph = device->ops->capture_end(stream);
        device->capturing = false;
    }
    device->ops->graph_launch(replay->graph, stream);
}

void replay_release(Device *device, Replay *replay) {
    if (replay->graph) {
        device_drain(device);
        device->ops->graph_destroy(replay->graph);
    }
    *replay = (Replay){0};
}

void device_forget_graphs(Device *device) {
    device->generation++;
}
