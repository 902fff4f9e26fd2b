// Each CUDA op of the metrics gives what its CPU twin gives.
#include "app/metrics/ops/kernels.h"
#include "app/platform/platform.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

enum { KINDS = 4 };

static float draw_score(Dice *dice, int kind) {
    const float extremes[] = {-INFINITY, -3e38F, -1e-44F, -0.0F, 0, 1e-44F, 1, 3e38F, INFINITY};
    return kind == 0   ? dice_normal(dice) - 3
           : kind == 1 ? (float)dice_between(dice, -5, 5)
           : kind == 2 ? 0.25F
                       : extremes[dice_between(dice, 0, COUNT_OF(extremes) - 1)];
}

// `out` gets the sorted keys, the buckets' starts and the tallies, and then the count.
static void run_ops(const MetricsOps *ops, Stream *stream, ScoredRows rows, int32_t rare,
                    uint32_t *out) {
    size_t count = (size_t)rare;
    SortedIndex index = {.keys = out, .count = rare, .starts = out + count};
    ops->select_class(stream, &(SelectClassArgs){.rows = rows,
                                                 .class_index = 1,
                                                 .keys = out,
                                                 .found = (int32_t *)out + 4 * count + 2});
    ops->sort_keys(stream, &(SortKeysArgs){.keys = out, .spare = index.starts, .count = rare});
    ops->index_keys(stream, &index);
    ops->tally(stream,
               &(TallyArgs){
                   .rows = rows, .class_index = 0, .index = index, .tallies = out + 2 * count + 1});
}

static void compare(Stream *stream, Dice *dice, int count, int kind) {
    Device *gpu = stream->device;
    uint32_t *keys = device_alloc(gpu, MEMORY_PINNED, (size_t)count * sizeof *keys, "keys");
    uint8_t *classes = device_alloc(gpu, MEMORY_PINNED, (size_t)count, "classes");
    int32_t rare = 0;
    for (int i = 0, percent = dice_between(dice, 1, 60); i < count; i++) {
        keys[i] = score_key(draw_score(dice, kind));
        classes[i] = i == 0 || dice_between(dice, 1, 100) <= percent;
        rare += classes[i];
    }
    size_t words = 4 * (size_t)rare + 64; // ends with words that no op may touch
    AUTO_FREE uint32_t *expected = NEW(uint32_t, words), *actual = NEW(uint32_t, words);
    uint32_t *out = device_alloc(gpu, MEMORY_DEVICE, words * sizeof *out, "results");
    ScoredRows rows = {.keys = keys, .classes = classes, .count = count};
    run_ops(&metrics_cpu_ops, NULL, rows, rare, expected);
    run_ops(backend_find("cuda")->metrics, stream, rows, rare, out);
    device_download(gpu, actual, out, words * sizeof *out);
    for (size_t i = 0; i < words; i++) {
        CHECK_THAT(actual[i] == expected[i], "%d rows of kind %d, %d rare: word %zu is %u, not %u",
                   count, kind, rare, i, actual[i], expected[i]);
    }
    device_free(out);
    device_free(classes);
    device_free(keys);
}

// The counts are exact, and the other sums as near as the two devices' exp and log1p are.
static void compare_sums(Stream *stream, Dice *dice, int count, int kind) {
    Device *gpu = stream->device;
    float *values = device_alloc(gpu, MEMORY_PINNED, 3 * (size_t)count * sizeof *values, "rows");
    MetricSums expected = {0}, actual;
    SumBinaryArgs args = {.log_odds = values,
                          .labels = values + count,
                          .weights = kind % 2 ? values + 2L * count : NULL,
                          .count = count,
                          .sums = &expected};
    for (int i = 0; i < count; i++) {
        values[i] = i == 30 ? NAN : draw_score(dice, kind);
        values[count + i] = (float)dice_between(dice, 0, 4) / 4;
        values[2 * count + i] = (float)dice_between(dice, 0, 9) / 3;
    }
    metrics_cpu_ops.sum_binary(NULL, &args);
    args.sums = device_alloc(gpu, MEMORY_DEVICE, sizeof actual, "sums");
    backend_find("cuda")->metrics->sum_binary(stream, &args);
    device_download(gpu, &actual, args.sums, sizeof actual);
    CHECK(actual.rows == count && actual.positives == expected.positives &&
          actual.correct == expected.correct && actual.not_numbers == (count > 30));
    const ExactSum *ours[] = {&expected.losses, &expected.predictions, &expected.labels,
                              &expected.weights, &expected.weighted_losses};
    const ExactSum *theirs[] = {&actual.losses, &actual.predictions, &actual.labels,
                                &actual.weights, &actual.weighted_losses};
    for (int i = 0; i < COUNT_OF(ours); i++) {
        CHECK_NEAR(exact_value(theirs[i]), exact_value(ours[i]), 1e-13 * exact_value(ours[i]));
    }
    for (int b = 0; b < CALIBRATION_BINS; b++) {
        CalibrationBin bin = expected.bins[b];
        CHECK(actual.bins[b].rows == bin.rows && actual.bins[b].labels == bin.labels);
        CHECK_NEAR((double)actual.bins[b].predictions, (double)bin.predictions, (double)bin.rows);
    }
    device_free(args.sums);
    device_free(values);
}

int main(void) {
    Device *gpu = check_open_gpu();
    Stream *stream = stream_create(gpu, false);
    Dice dice = {.state = 1};
    const int counts[] = {1, 2, 33, 4096, 4097, 70001, 5000003};
    for (int c = 0; c < COUNT_OF(counts); c++) {
        for (int kind = 0; kind < KINDS; kind++) {
            compare(stream, &dice, counts[c], kind);
            compare_sums(stream, &dice, counts[c], kind);
        }
    }
    gpu->info.scratch_bytes = 1024; // as it is for a few hundred million keys
    compare(stream, &dice, 5000003, 0);
    device_close(gpu);
    return 0;
}
