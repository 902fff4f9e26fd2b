// Counts of int64 values, in as many bins as the largest needs.
#include "app/cli/bench/bench.h"

enum { BINS = 65536 };

typedef struct BincountBench {
    Platform *platform;
    Stream *stream;
    BincountArgs args;
} BincountBench;

static void count(void *context, UNUSED int call) {
    const BincountBench *bench = context;
    bench->platform->backend->bincount(bench->stream, &bench->args);
}

static void measure(BincountBench *bench, int64_t n, bool ones) {
    Device *device = bench->platform->device;
    int64_t *values = NEW(int64_t, n);
    for (int64_t i = 0; i < n; i++) {
        values[i] = ones ? 1 : (int64_t)(hash_mix((uint64_t)i) % BINS);
    }
    bench->args.values = bench_upload(device, values, (size_t)n * sizeof *values);
    bench->args.count = n;
    bench->args.bins = ones ? 2 : BINS;
    bench_print(bench->platform,
                JSON_MAP({"workload", json_text("bincount")},
                         {"input", json_text(ones ? "ones" : "uniform65536")},
                         {"n", json_integer(n)},
                         {"ms", bench_ms(bench_median_ms(bench->stream, count, bench, 9))}));
    device_free(bench->args.values);
}

static ExitStatus run(const Arguments *arguments) {
    static const int64_t sizes[] = {4096, 65536, 1 << 24};
    BincountBench bench = {.platform = bench_open(arguments, PRECISION_FP32)};
    Device *device = bench.platform->device;
    bench.stream = stream_create(device, false);
    bench.args.counts = device_alloc(device, MEMORY_DEVICE, BINS * sizeof(int64_t), "counts");
    for (int i = 0; i < 2 * COUNT_OF(sizes); i++) {
        measure(&bench, sizes[i / 2], i % 2 == 0);
    }
    return EXIT_DONE;
}

const Command bench_bincount = {
    .name = "bincount",
    .summary = "Histograms of equal and of uniform values",
    .options = (const Option[]){BENCH_DEVICE_OPTION, {0}},
    .run = run,
};
