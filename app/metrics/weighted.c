#include "app/metrics/weighted.h"

#include "app/metrics/ops/kernels.h"
#include "app/metrics/ops/sort.h"
#include "app/metrics/ops/total.h"
#include "runtime/base/memory.h"

// The distinct keys of a class, ascending, with the share of its weight below each and then 1.
typedef struct Distribution {
    uint32_t count, *keys;
    double *below;
} Distribution;

// The rows of a class from all ranks, as key and weight in one number. Sorting by both fixes the
// order in which weights are summed.
static uint64_t *gather_class(const Comm *comm, ScoredRows rows, const float *weights,
                              uint8_t class_index, int64_t *count) {
    AUTO_FREE uint64_t *own = NEW(uint64_t, rows.count);
    int64_t found = 0;
    for (int64_t i = 0; i < rows.count; i++) {
        if (rows.classes[i] == class_index) {
            own[found++] = (uint64_t)rows.keys[i] << 32 | float_bits(weights[i]);
        }
    }
    uint64_t *all = comm_all_gather_v(comm, own, (size_t)found * sizeof *own);
    *count = comm_sum(comm, found);
    own = memory_resize(own, (size_t)*count + 1, sizeof *own);
    radix_sort(all, own, *count, sizeof *all, 0, sizeof *all);
    return all;
}

static Distribution distribution_of(const uint64_t *sorted, int64_t count) {
    Distribution result = {
        .count = 0, .keys = NEW(uint32_t, count), .below = NEW(double, count + 1)};
    double weight = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || sorted[i] >> 32 != sorted[i - 1] >> 32) {
            result.keys[result.count++] = (uint32_t)(sorted[i] >> 32);
        }
        weight += float_from_bits((uint32_t)sorted[i]);
        result.below[result.count] = weight;
    }
    for (uint32_t i = 0; i <= result.count; i++) {
        result.below[i] /= weight;
    }
    return result;
}

double weighted_auc_measure(const Comm *comm, ScoredRows rows, const float *weights,
                            uint8_t rare_class) {
    AUTO_SCOPE;
    int64_t count;
    uint64_t *sorted = gather_class(comm, rows, weights, rare_class, &count);
    Distribution rare = distribution_of(sorted, count);
    int64_t limbs[2 * EXACT_LIMBS] = {0}; // the other class's weight, and how much of it wins
    bool defined = rare.below[rare.count] == 1;
#pragma omp parallel for reduction(+ : limbs) if (rows.count > 1 << 15)
    for (int64_t i = 0; i < rows.count; i++) {
        if (defined && rows.classes[i] != rare_class) {
            uint32_t low = keys_lower_bound(rare.keys, 0, rare.count, rows.keys[i]);
            uint32_t high = low + (low < rare.count && rare.keys[low] == rows.keys[i]);
            total_add((ExactSum *)limbs, weights[i]);
            total_add((ExactSum *)limbs + 1, weights[i] * (rare.below[low] + rare.below[high]) / 2);
        }
    }

    comm_all_reduce(comm, limbs, COUNT_OF(limbs), TYPE_I64, REDUCE_SUM);
    double wins = exact_value((ExactSum *)limbs + 1) / exact_value((ExactSum *)limbs);
    return rare_class ? 1 - wins : wins;
}
