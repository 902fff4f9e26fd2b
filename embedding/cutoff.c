#include "embedding/cutoff.h"

#include "runtime/base/memory.h"

CutoffSearch cutoff_search(int table, int64_t drop, uint64_t highest) {
    return (CutoffSearch){
        .table = table, .drop = drop, .bins.shift = 64 - __builtin_clzll(highest | 1)};
}

// Passes the bins that go whole. The next one is split in the following pass.
static void narrow(CutoffSearch *search, const int64_t *counts) {
    uint64_t bin = 0;
    for (; bin < BIN_COUNT && counts[bin] <= search->drop; bin++) {
        search->drop -= counts[bin];
    }
    REQUIRE(bin < BIN_COUNT);
    search->bins.low += bin << search->bins.shift;
}

void cutoffs_find(const Comm *comm, CutoffSearch *searches, int count, Histograms histograms,
                  void *context) {
    AUTO_FREE int64_t *counts = NEW(int64_t, (int64_t)MIN(count, MOST_BINNED) * BIN_COUNT);
    for (;;) {
        CutoffSearch *open[MOST_BINNED];
        int some = 0;
        for (CutoffSearch *search = searches; search < searches + count; search++) {
            if (some < MOST_BINNED && search->drop > 0 && search->bins.shift > 0) {
                search->bins.shift = MAX(search->bins.shift - BIN_BITS, 0);
                open[some++] = search;
            }
        }
        if (some == 0) {
            return;
        }
        histograms(context, open, some, counts);
        comm_all_reduce(comm, counts, (size_t)some * BIN_COUNT, TYPE_I64, REDUCE_SUM);
        for (int i = 0; i < some; i++) {
            narrow(open[i], counts + (ptrdiff_t)i * BIN_COUNT);
        }
    }
}
