// Counts of int64 values, in as many bins as the largest needs.
#include "app/bench/bench.h"

#include "runtime/memory.h"
#include "runtime/random.h"

enum { BINS = 65536 };

typedef struct Workload {
    Platform *platform;
    Stream *stream;
    BincountArgs args;
} Workload;

static void count(void *context, int call) {
    (void)call;
    const Workload *workload = context;
    workload->platform->backend->bincount(workload->stream, &workload->args);
}

static void measure(Workload *workload, int64_t n, bool ones) {
    Device *device = workload->platform->device;
    int64_t *values = NEW(int64_t, n);
    for (int64_t i = 0; i < n; i++) {
        values[i] = ones ? 1 : (int64_t)(hash_mix((uint64_t)i) % BINS);
    }
    workload->args.values = bench_upload(device, values, (size_t)n * sizeof *values);
    workload->args.count = n;
    workload->args.bins = ones ? 2 : BINS;
    bench_print(workload->platform,
                "\"workload\": \"bincount\", \"input\": \"%s\", \"n\": %lld, \"ms\": %.4f",
                ones ? "ones" : "uniform65536", (long long)n,
                bench_median_ms(workload->stream, count, workload, 9));
    device_free(device, (void *)workload->args.values);
}

static ExitStatus run(const Arguments *arguments) {
    static const int64_t sizes[] = {4096, 65536, 1 << 24};
    Workload workload = {.platform = bench_open(arguments, PRECISION_FP32)};
    Device *device = workload.platform->device;
    workload.stream = stream_create(device, false);
    workload.args.counts = device_alloc(device, MEMORY_DEVICE, BINS * sizeof(int64_t), "counts");
    for (int i = 0; i < 2 * COUNT_OF(sizes); i++) {
        measure(&workload, sizes[i / 2], i % 2 == 0);
    }
    stream_destroy(workload.stream);
    platform_close(workload.platform);
    return EXIT_DONE;
}

const Command bench_bincount = {
    .name = "bincount",
    .summary = "Histograms of equal and of uniform values",
    .options = (const Option[]){BENCH_DEVICE_OPTION, {0}},
    .run = run,
};
