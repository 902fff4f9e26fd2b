#include "embedding/cutoff.h"

#include "runtime/base/memory.h"

uint64_t cutoff_find(const Comm *comm, uint64_t highest, int64_t *drop, Histogram histogram,
                     void *context) {
    AUTO_FREE int64_t *counts = NEW(int64_t, BIN_COUNT);
    Bins bins = {.shift = 64 - __builtin_clzll(highest | 1)};
    while (*drop > 0 && bins.shift > 0) {
        bins.shift = MAX(bins.shift - BIN_BITS, 0);
        histogram(context, bins, counts);
        comm_all_reduce(comm, counts, BIN_COUNT, TYPE_I64, REDUCE_SUM);
        uint64_t bin = 0;
        for (; bin < BIN_COUNT && counts[bin] <= *drop; bin++) {
            *drop -= counts[bin];
        }
        REQUIRE(bin < BIN_COUNT);
        bins.low += bin << bins.shift;
    }
    return bins.low;
}
