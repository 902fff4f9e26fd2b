#include "app/ranking/best.h"

#include "app/ranking/ops/kernels.h"
#include "runtime/base/memory.h"

#include <stdlib.h>

enum { MOST_QUERIES = 8192, MOST_GATHERED_BYTES = 64 << 20 };

int best_most_queries(int k, int ranks) {
    int64_t fit = MOST_GATHERED_BYTES / ((int64_t)sizeof(Ranked) * k * ranks);
    return (int)MAX(MIN(fit, MOST_QUERIES), 1);
}

void best_sort(Ranked *best, int64_t queries, int k) {
    for (Ranked *heap = best; heap < best + queries * k; heap += k) {
        for (int count = k - 1; count > 0; count--) {
            Ranked last = heap[0];
            replace_last(heap, count, heap[count]);
            heap[count] = last;
        }
    }
}

void best_merge(const Comm *comm, Ranked *best, int queries, int k) {
    int64_t places = (int64_t)queries * k;
    size_t bytes = comm->rank > 0 ? (size_t)places * sizeof *best : 0;
    AUTO_FREE Ranked *others = comm_gather(comm, best, bytes, &(size_t){0});
    if (comm->rank > 0) {
        return;
    }
    for (int64_t i = 0; i < places * (comm->size - 1); i++) {
        Ranked *heap = best + i % places / k * k;
        if (ranks_before(others[i], heap[0])) {
            replace_last(heap, k, others[i]);
        }
    }
    best_sort(best, queries, k);
}

static int compare_ids(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void sort_ids(uint64_t *ids, int64_t count) {
    qsort(ids, (size_t)count, sizeof *ids, compare_ids);
}
