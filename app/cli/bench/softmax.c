// Sparse softmax cross-entropy, from fp32 logits to the mean loss and the logits' gradient.
#include "app/cli/bench/bench.h"

typedef struct SoftmaxBench {
    const MlpOps *ops;
    Stream *stream;
    SoftmaxArgs args;
    float *loss;
} SoftmaxBench;

static void enqueue(void *context, UNUSED int call) {
    const SoftmaxBench *bench = context;
    const SoftmaxArgs *args = &bench->args;
    bench->ops->softmax(bench->stream, args);
    bench->ops->total(
        bench->stream,
        &(TotalArgs){.count = args->rows, .values = args->results, .total = bench->loss});
}

static void measure(const Platform *platform, Stream *stream, int rows, int classes) {
    AUTO_SCOPE;
    Device *device = device_share(platform->device);
    int pitch = (int)round_up(classes, 8);
    size_t n = (size_t)rows, cells = n * (size_t)pitch;
    float *logits = device_alloc(device, MEMORY_DEVICE, 2 * cells * sizeof(float), "logits");
    SoftmaxPart *parts = device_alloc(device, MEMORY_DEVICE, n * sizeof *parts, "losses");
    float *losses = device_alloc(device, MEMORY_DEVICE, (n + 1) * sizeof *losses, "losses");
    float *labels = NEW(float, rows);
    for (size_t row = 0; row < n; row++) {
        labels[row] = (float)(hash_mix(row) % (uint64_t)classes);
    }
    labels = bench_upload(device, labels, n * sizeof *labels);
    bench_fill_normal(device, logits, cells, TYPE_F32);
    SoftmaxBench bench = {
        .ops = platform->backend->mlp,
        .stream = stream,
        .args = {.rows = rows,
                 .classes = classes,
                 .pitch = pitch,
                 .logits = logits,
                 .targets = {.labels = labels, .label_pitch = 1, .scale = 1.0F / (float)rows},
                 .training = true,
                 .measure = true,
                 .finish = true,
                 .parts = parts,
                 .ranks = 1,
                 .gradient = logits + cells,
                 .type = TYPE_F32,
                 .results = losses},
        .loss = losses + rows};
    bench_print(
        platform,
        JSON_MAP({"workload", json_text("softmax")}, {"batch", json_integer(rows)},
                 {"classes", json_integer(classes)},
                 {"forward_backward_ms", bench_ms(bench_median_ms(stream, enqueue, &bench, 5))}));
}

static ExitStatus run(const Arguments *arguments) {
    static const int shapes[][2] = {{55296, 2}, {8192, 1000}, {4096, 131072}};
    bool custom = arguments_has(arguments, "--batch") || arguments_has(arguments, "--classes");
    int rows = (int)arguments_integer(arguments, "--batch", 8192, 1, 1 << 24);
    int classes = (int)arguments_integer(arguments, "--classes", 1000, 2, NET_MAX_WIDTH);
    Platform *platform = bench_open(arguments, PRECISION_FP32);
    Stream *stream = stream_create(platform->device, false);
    for (int i = 0; i < (custom ? 1 : COUNT_OF(shapes)); i++) {
        measure(platform, stream, custom ? rows : shapes[i][0], custom ? classes : shapes[i][1]);
    }
    return EXIT_DONE;
}

const Command bench_softmax = {
    .name = "softmax",
    .summary = "Sparse softmax cross-entropy, forward and backward",
    .details = "Without options it times 55296 x 2, 8192 x 1000 and 4096 x 131072.",
    .options = (const Option[]){BENCH_DEVICE_OPTION,
                                {"--batch", 0, "N", false, "rows"},
                                {"--classes", 0, "N", false, "logits a row"},
                                {0}},
    .run = run,
};
