// Any change moves a file's ctime, but so does chmod, and a writer can set the mtime back. So a new
// ctime has a sample of the bytes compared.
#include "data/arrays/watch.h"

#include "runtime/base/clock.h"
#include "runtime/base/files.h"
#include "runtime/base/numeric.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { PIECES = 16, PIECE_BYTES = 64 << 10 };
#define SETTLE_SECONDS 1.0 // the times move before the bytes do, and not again within a clock tick

struct Watch {
    int descriptor;
    char *name;
    struct stat opened;
    uint64_t sample;
    _Atomic uint64_t harmless; // times at which the content was as at first
    pthread_mutex_t lock;      // for the next two
    uint64_t latest;
    double latest_since;
};

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t times_of(const struct stat *status) {
    return nanoseconds(status->st_ctim) + nanoseconds(status->st_mtim);
}

static bool is_sampled_whole(const Watch *watch) {
    return watch->opened.st_size <= PIECES * PIECE_BYTES;
}

// The first piece begins the file, and the last ends it.
static uint64_t hash_sample(const Watch *watch) {
    int64_t size = watch->opened.st_size, bytes = MIN(size, PIECE_BYTES);
    int pieces = (int)MIN(divide_up(size, PIECE_BYTES), PIECES);
    AUTO_FREE char *piece = memory_resize(NULL, (size_t)bytes, 1);
    uint64_t hash = 0;
    for (int i = 0; i < pieces; i++) {
        ssize_t count = TEMP_FAILURE_RETRY(pread(watch->descriptor, piece, (size_t)bytes,
                                                 (size - bytes) * i / MAX(pieces - 1, 1)));
        if (count < 0) {
            file_fail_to_read(watch->name);
        }
        hash = XXH3_64bits_withSeed(piece, (size_t)count, hash);
    }
    return hash;
}

static struct stat status_of(const Watch *watch) {
    struct stat status;
    if (fstat(watch->descriptor, &status) != 0) {
        file_fail_to_read(watch->name);
    }
    return status;
}

Watch *watch_open(int descriptor, const char *name) {
    Watch *watch = NEW(Watch, 1);
    watch->descriptor = descriptor;
    watch->name = text_copy(name);
    watch->opened = status_of(watch);
    watch->sample = hash_sample(watch);
    watch->harmless = times_of(&watch->opened);
    pthread_mutex_init(&watch->lock, NULL);
    return watch;
}

// Returns how long these times have stood.
static double note_change(Watch *watch, uint64_t changed) {
    double now = clock_seconds();
    pthread_mutex_lock(&watch->lock);
    if (watch->latest != changed) {
        watch->latest = changed;
        watch->latest_since = now;
    }
    double since = watch->latest_since;
    pthread_mutex_unlock(&watch->lock);
    return now - since;
}

void watch_check(Watch *watch, bool has_checksums) {
    struct stat now = status_of(watch);
    uint64_t changed = times_of(&now);
    bool resized = now.st_size != watch->opened.st_size;
    if (changed == watch->harmless && !resized) {
        return;
    }
    bool settled = note_change(watch, changed) > SETTLE_SECONDS;
    bool redated = nanoseconds(now.st_mtim) != nanoseconds(watch->opened.st_mtim);
    if (resized || (redated && !has_checksums && !is_sampled_whole(watch)) ||
        hash_sample(watch) != watch->sample) {
        fail(EXIT_INPUT,
             "%s: the file was changed or touched while it was read. To replace data that is in "
             "use, write a new file and rename it",
             watch->name);
    }
    if (settled) {
        watch->harmless = changed;
    }
}
