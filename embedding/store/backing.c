#include "embedding/store/backing.h"

#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/pages.h"
#include "runtime/base/parallel.h"
#include "runtime/base/streaming.h"

#include <fcntl.h>
#include <omp.h>
#include <unistd.h>

// A disk needs many requests at a time to reach its speed, whatever the number of cores.
enum { DISK_THREADS = 32, AHEAD = 8, PART_ROWS = 256 };

struct Backing {
    size_t row_bytes, committed, reserved;
    char *memory; // NULL for a file
    int descriptor;
    char *name;
};

static void release_pages(void *resource, UNUSED void *unused) {
    const Backing *backing = resource;
    pages_release(backing->memory, backing->reserved);
}

Backing *backing_open_memory(int row_bytes, size_t most_rows) {
    Backing *backing = NEW(Backing, 1);
    backing->row_bytes = (size_t)row_bytes;
    backing->reserved = MIN((size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE),
                            most_rows * backing->row_bytes);
    backing->memory = pages_reserve(&backing->reserved);
    scope_hold(scope_current(), release_pages, backing, NULL);
    return backing;
}

Backing *backing_open_file(const char *directory, int row_bytes) {
    Backing *backing = NEW(Backing, 1);
    backing->row_bytes = (size_t)row_bytes;
    backing->descriptor = file_create_unnamed(directory);
    backing->name = text_format("the disk store in %s", directory);
    posix_fadvise(backing->descriptor, 0, 0, POSIX_FADV_RANDOM);
    return backing;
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

typedef struct RowTransfer {
    Backing *backing;
    const Move *moves;    // for move_part
    int64_t first, count; // the former for copy_part
    char *packed;
    bool writing;
} RowTransfer;

static void move_part(void *context, int64_t part) {
    const RowTransfer *transfer = context;
    Backing *backing = transfer->backing;
    size_t bytes = backing->row_bytes;
    bool prefetches = backing->memory && (!transfer->writing || bytes % LINE_BYTES);
    for (int64_t i = part * PART_ROWS; i < MIN((part + 1) * PART_ROWS, transfer->count); i++) {
        for (size_t at = 0; prefetches && i + AHEAD < transfer->count && at < bytes;
             at += LINE_BYTES) {
            __builtin_prefetch(
                backing->memory + (size_t)transfer->moves[i + AHEAD].row * bytes + at, 0, 2);
        }
        copy(backing, transfer->moves[i].row, 1, transfer->packed + i * (int64_t)bytes,
             transfer->writing);
    }
    streaming_finish();
    heartbeat_tick();
}

static void copy_part(void *context, int64_t part) {
    const RowTransfer *transfer = context;
    int64_t done = part * PART_ROWS;
    copy(transfer->backing, transfer->first + done, MIN(PART_ROWS, transfer->count - done),
         transfer->packed + done * (int64_t)transfer->backing->row_bytes, transfer->writing);
    streaming_finish();
    heartbeat_tick();
}

static int threads_for(int64_t rows) {
    return rows > 1024 ? omp_get_max_threads() : 1;
}

void backing_move(Backing *backing, const Move *moves, int64_t count, char *packed, bool writing) {
    RowTransfer transfer = {
        .backing = backing, .moves = moves, .count = count, .packed = packed, .writing = writing};
    int threads = !backing->memory && count > 4096 ? DISK_THREADS : threads_for(count);
    parallel_for(divide_up(count, PART_ROWS), threads, move_part, &transfer);
}

void backing_copy(Backing *backing, int64_t first, int64_t count, char *packed, bool writing) {
    RowTransfer transfer = {
        .backing = backing, .first = first, .count = count, .packed = packed, .writing = writing};
    parallel_for(divide_up(count, PART_ROWS), threads_for(count), copy_part, &transfer);
}
