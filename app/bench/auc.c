// The exact AUC of scores that lie on the device.
#include "app/bench/bench.h"

#include "app/metrics/auc.h"
#include "app/metrics/kernels.h"
#include "runtime/memory.h"
#include "runtime/random.h"

#include <stdlib.h>

typedef struct Workload {
    Platform *platform;
    Stream *stream;
    ScoredRows rows;
    int64_t positives;
    AucWork work;
    Auc auc;
} Workload;

// 3% are clicks. Scores are normal, and higher for clicks by enough for an AUC of 0.802.
static void draw_rows(Workload *workload, int64_t count) {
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
    Device *device = workload->platform->device;
    workload->rows = (ScoredRows){.keys = bench_upload(device, keys, (size_t)count * sizeof *keys),
                                  .classes = bench_upload(device, classes, (size_t)count),
                                  .count = count};
    workload->positives = positives;
}

static void measure(void *context, int call) {
    (void)call;
    Workload *workload = context;
    workload->auc = auc_measure(workload->platform, workload->stream, &workload->work,
                                workload->rows, workload->positives);
}

static ExitStatus run(const Arguments *arguments) {
    int64_t count = arguments_integer(arguments, "--rows", 89137319, 1000, UINT32_MAX);
    Workload workload = {.platform = bench_open(arguments, PRECISION_FP32)};
    Device *device = workload.platform->device;
    workload.stream = stream_create(device, false);
    draw_rows(&workload, count);
    double ms = bench_median_ms(workload.stream, measure, &workload, 5);
    bench_print(workload.platform,
                "\"workload\": \"auc\", \"n\": %lld, \"auc\": %.9f, \"ms\": %.3f", (long long)count,
                workload.auc.value, ms);
    auc_work_free(device, &workload.work);
    device_free(device, (void *)workload.rows.keys);
    device_free(device, (void *)workload.rows.classes);
    stream_destroy(workload.stream);
    platform_close(workload.platform);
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
