// The matrix products of the `step` workload, alone.
#include "app/cli/bench/bench.h"

typedef struct LayerShape {
    int in, out;
    bool behind_relu;
} LayerShape;

static const LayerShape layers[] = {{16, 512},       {512, 256, true},   {256, 128, true},
                                    {480, 1024},     {1024, 1024, true}, {1024, 512, true},
                                    {512, 256, true}};

typedef struct FloorBench {
    Platform *platform;
    Stream *stream;
    MatmulArgs products[3 * COUNT_OF(layers)];
    int count;
    Replay replay;
} FloorBench;

static void *matrix(const Platform *platform, int rows, int columns, Type type) {
    size_t count = (size_t)rows * (size_t)columns;
    void *memory =
        device_alloc(platform->device, MEMORY_DEVICE, count * type_size(type), "a matrix");
    bench_fill_normal(platform->device, memory, count, type);
    return memory;
}

// The CPU passes over zeros, so there it gets as many as a ReLU leaves in the step.
static void *activations(const Platform *platform, int rows, int columns, bool sparse) {
    Type type = precision_type(platform->precision);
    void *memory = matrix(platform, rows, columns, type);
    for (size_t i = 0; sparse && platform->device->info.is_host && i < (size_t)rows * columns;
         i++) {
        typed_store(memory, type, i, fmaxf(0, typed_load(memory, type, i)));
    }
    return memory;
}

static void add_product(FloorBench *bench, MatmulArgs product, Type c_type) {
    product.precision = bench->platform->precision;
    product.c_type = c_type;
    product.c = matrix(bench->platform, product.m, product.n, c_type);
    bench->products[bench->count++] = product;
}

static void add_layer(FloorBench *bench, int rows, LayerShape layer) {
    const Platform *platform = bench->platform;
    Type type = precision_type(platform->precision);
    int in = layer.in, out = layer.out;
    const void *x = activations(platform, rows, in, layer.behind_relu),
               *w = matrix(platform, out, in, type);
    const void *dy = activations(platform, rows, out, true);
    bool first = bench->count == 0; // it needs no gradient of its input
    add_product(bench,
                (MatmulArgs){.m = rows,
                             .n = out,
                             .k = in,
                             .a = x,
                             .b = w,
                             .b_transposed = true,
                             .a_sparse = layer.behind_relu},
                type);
    add_product(
        bench,
        (MatmulArgs){
            .m = out, .n = in, .k = rows, .a = dy, .b = x, .a_transposed = true, .a_sparse = true},
        TYPE_F32);
    if (!first) {
        add_product(bench,
                    (MatmulArgs){.m = rows, .n = in, .k = out, .a = dy, .b = w, .a_sparse = true},
                    type);
    }
}

static void multiply(void *context) {
    const FloorBench *bench = context;
    for (int i = 0; i < bench->count; i++) {
        bench->platform->backend->mlp->matmul(bench->stream, &bench->products[i]);
    }
}

static void enqueue(void *context, UNUSED int call) {
    FloorBench *bench = context;
    device_replay(&bench->replay, bench->stream, multiply, bench);
}

static ExitStatus run(const Arguments *arguments) {
    int rows = (int)arguments_integer(arguments, "--batch", 55296, 1, 1 << 20);
    FloorBench bench = {.platform = bench_open(arguments, PRECISION_AUTO)};
    bench.stream = stream_create(bench.platform->device, false);
    for (int i = 0; i < COUNT_OF(layers); i++) {
        add_layer(&bench, rows, layers[i]);
    }
    bench_print(bench.platform,
                JSON_MAP({"workload", json_text("floor")}, {"batch", json_integer(rows)},
                         {"ms", bench_ms(bench_median_ms(bench.stream, enqueue, &bench, 7))}));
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
