#include "runtime/bincount.h"

#include <omp.h>

// Adds values `first` up to `end` to `counts`. Eight equal values in a row cost one addition, so
// that a hot bin does not make every addition wait for the one before.
static inline __attribute__((always_inline)) void
count_range(BincountArgs args, bool narrow, int64_t first, int64_t end, uint32_t *counts) {
    args.narrow = narrow;
    size_t size = narrow ? 4 : 8;
    while (first < end) {
        const char *values = (const char *)args.values + (size_t)first * size;
        bool equal = end - first >= 8 && memcmp(values, values + size, 8) == 0 &&
                     memcmp(values, values + size, 7 * size) == 0;
        int64_t stop = MIN(first + 8, end);
        for (int64_t i = equal ? stop - 1 : first; i < stop; i++) {
            int bin = bincount_bin(&args, i);
            if (bin >= 0) {
                counts[bin] += equal ? 8 : 1;
            }
        }
        first = stop;
    }
}

static void count_in_place(const BincountArgs *args, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int bin = bincount_bin(args, i);
        if (bin >= 0 && args->weights) {
            args->sums[bin].limbs[exact_limb(args->weights[i])] += exact_units(args->weights[i]);
        } else if (bin >= 0) {
            args->counts[bin]++;
        }
    }
}

void bincount_cpu(Stream *stream, const BincountArgs *args) {
    int64_t count = args->device_count ? *args->device_count : args->count;
    size_t bins = (size_t)args->bins, pitch = (size_t)round_up(args->bins, 32);
    if (args->weights) {
        memset(args->sums, 0, bins * sizeof(ExactSum));
    } else {
        memset(args->counts, 0, bins * sizeof(int64_t));
    }
    int64_t copies = (int64_t)(stream->device->info.scratch_bytes / 4 / pitch);
    if (args->weights || copies == 0 || count < args->bins || count > UINT32_MAX) {
        count_in_place(args, count);
        return;
    }
    int parts = (int)MIN(MIN(copies, omp_get_max_threads()), divide_up(count, 1 << 16));
#pragma omp parallel for if (parts > 1)
    for (int part = 0; part < parts; part++) {
        uint32_t *own = memset((uint32_t *)stream->scratch + (size_t)part * pitch, 0, bins * 4);
        int64_t first = share_begin(count, part, parts), end = share_begin(count, part + 1, parts);
        if (args->narrow) {
            count_range(*args, true, first, end, own);
        } else {
            count_range(*args, false, first, end, own);
        }
    }
    for (size_t part = 0; part < (size_t)parts; part++) {
        for (size_t bin = 0; bin < bins; bin++) {
            args->counts[bin] += ((const uint32_t *)stream->scratch)[part * pitch + bin];
        }
    }
}
