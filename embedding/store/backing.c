#include "embedding/store/backing.h"

#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"
#include "runtime/base/pages.h"
#include "runtime/base/streaming.h"

#include <fcntl.h>
#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

// A disk needs many requests at a time to reach its speed, whatever the number of cores.
enum { DISK_THREADS = 32, AHEAD = 8 };

struct Backing {
    size_t row_bytes, committed, reserved;
    char *memory; // NULL for a file
    int descriptor;
    char *name;
};

Backing *backing_open(const char *directory, int row_bytes) {
    Backing *backing = NEW(Backing, 1);
    backing->row_bytes = (size_t)row_bytes;
    if (directory) {
        backing->descriptor = file_create_unnamed(directory);
        backing->name = text_format("the disk store in %s", directory);
        posix_fadvise(backing->descriptor, 0, 0, POSIX_FADV_RANDOM);
    } else {
        backing->reserved = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
        backing->memory = pages_reserve(&backing->reserved);
    }
    return backing;
}

void backing_close(Backing *backing) {
    if (backing->memory) {
        pages_release(backing->memory, backing->reserved);
    } else {
        file_close(backing->descriptor);
    }
    memory_free(backing->name);
    memory_free(backing);
}

static bool extend(Backing *backing, size_t bytes) {
    size_t from = backing->committed;
    bytes = (size_t)round_up((int64_t)bytes, HUGE_PAGE_BYTES);
    bool done = backing->memory
                    ? bytes <= backing->reserved && pages_commit(backing->memory, from, bytes)
                    : posix_fallocate(backing->descriptor, (off_t)from, (off_t)(bytes - from)) == 0;
    backing->committed = done ? bytes : from;
    return done;
}

bool backing_fit(Backing *backing, int64_t rows) {
    size_t bytes = (size_t)rows * backing->row_bytes, held = backing->committed;
    return bytes <= held || extend(backing, MAX(bytes, held + MIN(held / 16, 256 << 20))) ||
           extend(backing, bytes);
}

static void copy(Backing *backing, int64_t row, int64_t rows, char *packed, bool writing) {
    size_t bytes = (size_t)rows * backing->row_bytes, offset = (size_t)row * backing->row_bytes;
    if (backing->memory) {
        char *stored = backing->memory + offset;
        streaming_copy(writing ? stored : packed, writing ? packed : stored, bytes);
    } else if (writing) {
        file_write_at(backing->descriptor, backing->name, packed, bytes, (int64_t)offset);
    } else {
        file_read_at(backing->descriptor, backing->name, packed, bytes, (int64_t)offset);
    }
}

static void transfer(Backing *backing, const Move *moves, int64_t first, int64_t count,
                     char *packed, bool writing) {
    bool seeks = !backing->memory && moves && count > 4096;
    bool prefetches = backing->memory && (!writing || backing->row_bytes % LINE_BYTES);
    // NOLINTNEXTLINE(*DeadStores): the pragma reads it
    int threads = seeks ? DISK_THREADS : count > 1024 ? omp_get_max_threads() : 1;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t begin = 0; begin < count; begin += 256) {
        int64_t end = MIN(begin + 256, count);
        if (!moves) {
            copy(backing, first + begin, end - begin, packed + begin * (int64_t)backing->row_bytes,
                 writing);
        }
        for (int64_t i = begin; moves && i < end; i++) {
            for (size_t at = 0; prefetches && i + AHEAD < count && at < backing->row_bytes;
                 at += LINE_BYTES) {
                __builtin_prefetch(
                    backing->memory + (size_t)moves[i + AHEAD].row * backing->row_bytes + at, 0, 2);
            }
            copy(backing, moves[i].row, 1, packed + i * (int64_t)backing->row_bytes, writing);
        }
        streaming_finish();
        heartbeat_tick();
    }
}

void backing_read(Backing *backing, const Move *moves, int64_t first, int64_t count, char *packed) {
    transfer(backing, moves, first, count, packed, false);
}

void backing_write(Backing *backing, const Move *moves, int64_t first, int64_t count,
                   const char *packed) {
    transfer(backing, moves, first, count, (char *)packed, true);
}
