#include "runtime/base/pages.h"

#include "runtime/base/host_memory.h"
#include "runtime/base/numeric.h"

#include <sys/mman.h>
#include <sys/resource.h>

// Memory that stays free for saving a checkpoint after the tables have taken the rest.
enum { SPARE_BYTES_PER_RANK = 192 << 20 };

static size_t host_ranks = 1;

void pages_share_host(int ranks) {
    host_ranks = (size_t)ranks;
}

size_t pages_most_reserved(void) {
    struct rlimit limit;
    bool limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return limited ? limit.rlim_cur / 4 : SIZE_MAX;
}

char *pages_reserve(size_t *bytes) {
    *bytes = MIN(*bytes, pages_most_reserved());
    *bytes = (size_t)round_up((int64_t)MAX(*bytes, 1), HUGE_PAGE_BYTES);
    for (; *bytes; *bytes = *bytes / 2 / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES) {
        char *start = mmap(NULL, *bytes + HUGE_PAGE_BYTES, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start != MAP_FAILED) {
            size_t skipped = -(uintptr_t)start % HUGE_PAGE_BYTES;
            munmap(start, skipped);
            munmap(start + skipped + *bytes, HUGE_PAGE_BYTES - skipped);
            return start + skipped;
        }
    }
    fail(EXIT_ERROR, "out of memory: no addresses are left (see ulimit -v)");
}

bool pages_commit(char *base, size_t from, size_t to) {
    if ((to - from + SPARE_BYTES_PER_RANK) * host_ranks > memory_available() ||
        mprotect(base + from, to - from, PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    madvise(base + from, to - from, MADV_HUGEPAGE);
    // Touching the pages now makes them count as taken, and spreads the cost over the threads.
#pragma omp parallel for schedule(static)
    for (size_t huge = from; huge < to; huge += HUGE_PAGE_BYTES) {
        for (size_t at = huge; at < huge + HUGE_PAGE_BYTES; at += 4096) {
            ((volatile char *)base)[at] = 0;
        }
    }
    return true;
}

void pages_release(char *base, size_t bytes) {
    munmap(base, bytes);
}
