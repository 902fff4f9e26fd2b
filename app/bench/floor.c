// The matrix products of the `step` workload, alone.
#include "app/bench/bench.h"

#include "mlp/ops.h"
#include "runtime/memory.h"

static const int layers[][2] = {{16, 512},    {512, 256},  {256, 128}, {480, 1024},
                                {1024, 1024}, {1024, 512}, {512, 256}};

typedef struct Workload {
    Platform *platform;
    Stream *stream;
    ProductArgs products[3 * COUNT_OF(layers)];
    int count;
    Replay replay;
} Workload;

static void *matrix(const Platform *platform, int rows, int columns, Type type) {
    size_t count = (size_t)rows * (size_t)columns;
    void *memory =
        device_alloc(platform->device, MEMORY_DEVICE, count * type_size(type), "a matrix");
    bench_fill_normal(platform->device, memory, count, type);
    return memory;
}

static void add_layer(Workload *workload, int rows, int in, int out) {
    const Platform *platform = workload->platform;
    Precision precision = platform->precision;
    Type type = precision_type(precision);
    const void *x = matrix(platform, rows, in, type), *w = matrix(platform, out, in, type);
    const void *dy = matrix(platform, rows, out, type);
    ProductArgs *next = workload->products + workload->count;
    next[0] = (ProductArgs){rows,  out,  in,        x,   w, matrix(platform, rows, out, type),
                            false, true, precision, type};
    next[1] = (ProductArgs){out,  in,    rows,      dy,      x, matrix(platform, out, in, TYPE_F32),
                            true, false, precision, TYPE_F32};
    next[2] = (ProductArgs){rows,  in,    out,       dy,  w, matrix(platform, rows, in, type),
                            false, false, precision, type};
    workload->count += workload->count ? 3 : 2; // the first layer needs no gradient of its input
}

static void multiply(void *context) {
    const Workload *workload = context;
    for (int i = 0; i < workload->count; i++) {
        workload->platform->backend->mlp->product(workload->stream, &workload->products[i]);
    }
}

static void enqueue(void *context, int call) {
    (void)call;
    Workload *workload = context;
    device_replay(&workload->replay, workload->stream, multiply, workload);
}

static ExitStatus run(const Arguments *arguments) {
    int rows = (int)arguments_integer(arguments, "--batch", 55296, 1, 1 << 20);
    Workload workload = {bench_open(arguments, PRECISION_AUTO)};
    workload.stream = stream_create(workload.platform->device, false);
    for (int i = 0; i < COUNT_OF(layers); i++) {
        add_layer(&workload, rows, layers[i][0], layers[i][1]);
    }
    bench_print(workload.platform, "\"workload\": \"floor\", \"batch\": %d, \"ms\": %.4f", rows,
                bench_median_ms(workload.stream, enqueue, &workload, 7));
    replay_release(workload.platform->device, &workload.replay);
    stream_destroy(workload.stream);
    platform_close(workload.platform);
    return EXIT_DONE;
}

const Command bench_floor = {
    .name = "floor",
    .summary = "The matrix products of `step`, alone",
    .options = (const Option[]){BENCH_DEVICE_OPTION,
                                {"--batch", 0, "N", false, "rows (default 55296)"},
                                {0}},
    .run = run,
};
