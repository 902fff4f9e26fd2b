// The CPU as a device. Every op runs at its call, so streams and events have nothing to order.
#include "runtime/device/device.h"

#include "runtime/base/clock.h"
#include "runtime/base/host_memory.h"
#include "runtime/base/pages.h"
#include "runtime/base/text.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

struct Event {
    double time;
};

static int count(UNUSED const char **why) {
    return INT32_MAX;
}

static void open_cpu(UNUSED int ordinal, DeviceInfo *info) {
    *info = (DeviceInfo){.model = "CPU",
                         .processors = omp_get_max_threads(),
                         .scratch_bytes = 8 << 20,
                         .is_host = true,
                         .precisions = 1U << PRECISION_FP32 | 1U << PRECISION_BF16,
                         .default_precision = PRECISION_FP32};
    snprintf(info->software, sizeof info->software, "OpenMP %d", _OPENMP);
    char line[4096];
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file) && line[0] != '\n') {
        const char *value = strstr(line, ": ");
        if (value && text_starts_with(line, "model name")) {
            snprintf(info->model, sizeof info->model, "%.*s", (int)strcspn(value + 2, "\n"),
                     value + 2);
        }
    }
    if (file) {
        fclose(file);
    }
}

// Large arrays are mapped, so that pages which are never used cost nothing. Under a sanitizer all
// come from the heap, where it sees their bounds.
static bool is_mapped(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
    return bytes >= 1 << 30;
#else
    return bytes >= 1 << 16;
#endif
}

static void *alloc(UNUSED MemoryKind kind, size_t bytes) {
    if (!is_mapped(bytes)) {
        void *memory = aligned_alloc(256, bytes);
        return memory ? memset(memory, 0, bytes) : NULL;
    }
    if (bytes > 16 << 20 && bytes > memory_available()) {
        return NULL;
    }
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return NULL;
    }
    if (bytes > 16 << 20) {
        madvise(memory, bytes, MADV_HUGEPAGE);
    }
    return memory;
}

static void release(UNUSED MemoryKind kind, void *memory, size_t bytes) {
    if (is_mapped(bytes)) {
        munmap(memory, bytes);
    } else {
        free(memory);
    }
}

static void reserve_region(Region *region) {
    region->base = pages_reserve(&region->reserved);
}

static bool commit_region(Region *region, size_t bytes) {
    bool committed = pages_commit(region->base, region->committed, bytes);
    region->committed = committed ? bytes : region->committed;
    return committed;
}

static void release_region(Region *region) {
    pages_release(region->base, region->reserved);
}

static void *create_stream(UNUSED bool urgent) {
    return NULL;
}

static void destroy_stream(UNUSED void *handle) {
}

static void copy(UNUSED Stream *stream, void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
}

static void fill(UNUSED Stream *stream, void *to, int byte, size_t bytes) {
    memset(to, byte, bytes);
}

static Event *create_event(UNUSED bool timed) {
    return NEW(Event, 1);
}

static void destroy_event(Event *event) {
    memory_free(event);
}

static void record_event(Event *event, UNUSED Stream *stream) {
    event->time = clock_seconds();
}

static void await_event(UNUSED Event *event, UNUSED Stream *stream) {
}

static void sync_event(UNUSED Event *event) {
}

static double seconds_between(Event *from, Event *to) {
    return to->time - from->time;
}

static void drain(void) {
}

const DeviceOps device_cpu_ops = {
    .count = count,
    .open = open_cpu,
    .free_bytes = memory_available,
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
};
