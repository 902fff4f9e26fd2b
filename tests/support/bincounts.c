#include "tests/support/bincounts.h"

#include "app/platform/platform.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

// Weights are multiples of 1/8, so their sums are exact in a double too.
static void check_one(const Platform *platform, Stream *stream, Dice *dice, int count, int bins) {
    Device *device = platform->device;
    size_t n = (size_t)count, cells = (size_t)bins + 1; // the last is a guard
    int64_t *wide = device_alloc(device, MEMORY_PINNED, n * 16 + 4, "values");
    int32_t *narrow = (int32_t *)(wide + n), *used = narrow + n;
    float *weights = (float *)(used + 1);
    ExactSum *results = device_alloc(device, MEMORY_DEVICE, cells * sizeof(ExactSum), "counts");
    int kind = dice_between(dice, 0, 2);
    bool weighted = dice_between(dice, 0, 1), is_narrow = dice_between(dice, 0, 1);
    *used = dice_between(dice, 0, 1) ? count : count / 3;
    AUTO_FREE double *expected = NEW(double, cells);
    for (int i = 0; i < count; i++) {
        wide[i] = narrow[i] = kind == 0   ? bins - 1
                              : kind == 1 ? dice_between(dice, -2, bins + 1)
                                          : i / 50 % bins;
        wide[i] += !is_narrow && i % 97 == 0 ? 1LL << 32 : 0;
        weights[i] = (float)dice_between(dice, -20, 100) / 8;
        if (i < *used && wide[i] >= 0 && wide[i] < bins) {
            expected[wide[i]] += weighted ? weights[i] : 1;
        }
    }
    size_t size = weighted ? sizeof(ExactSum) : sizeof(int64_t);
    stream_fill(stream, results, 1, (size_t)bins * size);
    platform->backend->bincount(stream,
                                &(BincountArgs){.values = is_narrow ? (void *)narrow : wide,
                                                .narrow = is_narrow,
                                                .count = count,
                                                .device_count = *used < count ? used : NULL,
                                                .bins = bins,
                                                .counts = weighted ? NULL : (int64_t *)results,
                                                .weights = weighted ? weights : NULL,
                                                .sums = weighted ? results : NULL});
    AUTO_FREE void *found = memory_alloc(cells, size);
    device_download(device, found, results, cells * size);
    for (size_t bin = 0; bin < cells; bin++) {
        double value =
            weighted ? exact_value((ExactSum *)found + bin) : (double)((int64_t *)found)[bin];
        CHECK_THAT(value == expected[bin],
                   "%d values of kind %d in %d bins: bin %zu has %g, not %g", count, kind, bins,
                   bin, value, expected[bin]);
    }
    device_free(results);
    device_free(wide);
}

void bincounts_check(const char *backend) {
    static const int counts[] = {0, 1, 31, 4097, 300001}, bins[] = {1, 3, 64, 1000, 65536, 70001};
    AUTO_SCOPE;
    Platform *platform = platform_open(&comm_alone, &(PlatformSpec){.device = backend});
    Stream *stream = stream_create(platform->device, false);
    Dice dice = {.state = 1};
    for (int trial = 0; trial < 3 * COUNT_OF(counts) * COUNT_OF(bins); trial++) {
        check_one(platform, stream, &dice, counts[trial % COUNT_OF(counts)],
                  bins[trial % COUNT_OF(bins)]);
    }
}
