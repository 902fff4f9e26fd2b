#include "runtime/device/bincount.h"

#include <omp.h>

// Adds values `first` up to `end` to `counts`. Eight equal values in a row cost one addition, so
// that a hot bin does not make every addition wait for the one before.
static inline __attribute__((always_inline)) void
count_range(BincountArgs args, bool narrow, int64_t first, int64_t end, int64_t *counts) {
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

static void add_weights(const BincountArgs *args, int64_t count) {
    memset(args->sums, 0, (size_t)args->bins * sizeof(ExactSum));
    for (int64_t i = 0; i < count; i++) {
        int bin = bincount_bin(args, i);
        if (bin >= 0) {
            exact_add(&args->sums[bin], args->weights[i]);
        }
    }
}

// The first thread counts into the result, and the others into the scratch.
void bincount_cpu(Stream *stream, const BincountArgs *args) {
    int64_t count = args->device_count ? *args->device_count : args->count;
    if (args->weights) {
        add_weights(args, count);
        return;
    }
    int64_t bins = args->bins, pitch = round_up(bins, 16), *scratch = stream->scratch;
    int64_t copies = 1 + (int64_t)stream->device->info.scratch_bytes / 8 / pitch;
    int parts = (int)MIN(MIN(copies, omp_get_max_threads()), 1 + count / MAX(1 << 16, 4 * bins));
#pragma omp parallel for if (parts > 1)
    for (int part = 0; part < parts; part++) {
        int64_t *own =
            memset(part ? scratch + (part - 1) * pitch : args->counts, 0, (size_t)bins * 8);
        int64_t first = share_begin(count, part, parts), end = share_begin(count, part + 1, parts);
        if (args->narrow) {
            count_range(*args, true, first, end, own);
        } else {
            count_range(*args, false, first, end, own);
        }
    }
    for (int64_t part = 1; part < parts; part++) {
        for (int64_t bin = 0; bin < bins; bin++) {
            args->counts[bin] += scratch[(part - 1) * pitch + bin];
        }
    }
}
