// The exact AUC of scores that lie on the device.
#include "app/cli/bench/bench.h"

#include "app/metrics/auc.h"
#include "app/metrics/ops/kernels.h"

typedef struct AucBench {
    Platform *platform;
    Stream *stream;
    ScoredRows rows;
    int64_t positives;
    AucWork work;
    Auc auc;
} AucBench;

// 3% are clicks. Scores are normal, and higher for clicks by enough for an AUC of 0.802.
static void draw_rows(AucBench *bench, int64_t count) {
    uint32_t *keys = NEW(uint32_t, count);
    uint8_t *classes = NEW(uint8_t, count);
    int64_t positives = 0;
#pragma omp parallel for reduction(+ : positives)
    for (int64_t i = 0; i < count; i++) {
        Random4 random = random_philox(0, (uint64_t)i, 0);
        classes[i] = random_uniform(random.bits[0]) < 0.03F;
        keys[i] = score_key(random_normal(random.bits[1]) + (classes[i] ? -2.8F : -4.0F));
        positives += classes[i];
    }
    Device *device = bench->platform->device;
    bench->rows = (ScoredRows){.keys = bench_upload(device, keys, (size_t)count * sizeof *keys),
                               .classes = bench_upload(device, classes, (size_t)count),
                               .count = count};
    bench->positives = positives;
}

static void measure(void *context, UNUSED int call) {
    AucBench *bench = context;
    bench->auc =
        auc_measure(bench->platform, bench->stream, &bench->work, bench->rows, bench->positives);
}

static ExitStatus run(const Arguments *arguments) {
    int64_t count = arguments_integer(arguments, "--rows", 89137319, 1000, UINT32_MAX);
    AucBench bench = {.platform = bench_open(arguments, PRECISION_FP32)};
    Device *device = bench.platform->device;
    bench.stream = stream_create(device, false);
    draw_rows(&bench, count);
    double ms = bench_median_ms(bench.stream, measure, &bench, 5);
    bench_print(bench.platform,
                JSON_MAP({"workload", json_text("auc")}, {"n", json_integer(count)},
                         {"auc", json_printed("%.9f", bench.auc.value)}, {"ms", bench_ms(ms)}));
    return EXIT_DONE;
}

const Command bench_auc = {
    .name = "auc",
    .summary = "The exact AUC, with its standard error, of scores that lie on the device",
    .options = (const Option[]){BENCH_DEVICE_OPTION,
                                {"--rows", 0, "N", false, "scores (default 89137319)"},
                                {0}},
    .run = run,
};
