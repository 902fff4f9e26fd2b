// HSTU's causal attention in bf16, forward and backward.
#include "app/cli/bench/bench.h"

typedef struct AttentionBench {
    const MlpOps *ops;
    Stream *stream;
    AttentionArgs args;
    int shortest;
    bool biased;
} AttentionBench;

static void forward(void *context, UNUSED int call) {
    const AttentionBench *bench = context;
    bench->ops->attention(bench->stream, &bench->args);
}

static void backward(void *context, UNUSED int call) {
    const AttentionBench *bench = context;
    bench->ops->attention_backward(bench->stream, &bench->args);
}

static void *normal_values(Device *device, size_t count, Type type) {
    void *values = device_alloc(device, MEMORY_DEVICE, count * type_size(type), "attention");
    bench_fill_normal(device, values, count, type);
    return values;
}

// q, k and v are slices of one matrix, as in the model.
static void make_inputs(AttentionBench *bench, Device *device) {
    AttentionArgs *args = &bench->args;
    int32_t *offsets = NEW(int32_t, args->sequences + 1);
    int choices = args->length - bench->shortest + 1;
    for (int s = 0; s < args->sequences; s++) {
        offsets[s + 1] =
            offsets[s] + args->length - (int)(hash_pair(1, (uint64_t)s) % (uint64_t)choices);
    }
    args->tokens = offsets[args->sequences];
    args->offsets = bench_upload(device, offsets, (size_t)(args->sequences + 1) * sizeof *offsets);
    int columns = args->heads * args->width;
    size_t cells = (size_t)args->tokens * (size_t)columns;
    uint16_t *inputs = normal_values(device, 3 * cells, TYPE_BF16);
    uint16_t *results =
        device_alloc(device, MEMORY_DEVICE, 4 * cells * sizeof *results, "attention");
    args->pitch = 3 * columns;
    args->q = inputs;
    args->k = inputs + columns;
    args->v = inputs + 2 * columns;
    args->gradient = normal_values(device, cells, TYPE_BF16);
    args->q_gradient = results;
    args->k_gradient = results + columns;
    args->v_gradient = results + 2 * columns;
    args->output = results + 3 * cells;
    args->workspace =
        device_alloc(device, MEMORY_DEVICE, (size_t)attention_workspace_bytes(args), "attention");
    if (bench->biased) {
        float *bias = normal_values(device, 2 * (size_t)args->length, TYPE_F32);
        args->distance_bias = bias;
        args->distance_gradient = bias + args->length;
    }
}

static void measure(const Platform *platform, AttentionBench bench) {
    AUTO_SCOPE;
    make_inputs(&bench, device_share(platform->device));
    const AttentionArgs *args = &bench.args;
    double forward_ms = bench_median_ms(bench.stream, forward, &bench, 9);
    double backward_ms = bench_median_ms(bench.stream, backward, &bench, 9);
    bench_print(
        platform,
        JSON_MAP({"workload", json_text("attention")}, {"batch", json_integer(args->sequences)},
                 {"length", json_integer(args->length)}, {"tokens", json_integer(args->tokens)},
                 {"heads", json_integer(args->heads)}, {"width", json_integer(args->width)},
                 {"distance_bias", json_flag(bench.biased)}, {"forward_ms", bench_ms(forward_ms)},
                 {"backward_ms", bench_ms(backward_ms)}));
}

static ExitStatus run(const Arguments *arguments) {
    int length = (int)arguments_integer(arguments, "--length", 1024, 1, ATTENTION_MAX_LENGTH);
    int shortest = (int)arguments_integer(arguments, "--shortest", 0, 1, length);
    AttentionBench bench = {
        .args = {.sequences = (int)arguments_integer(arguments, "--batch", 32, 1, 1 << 14),
                 .heads = (int)arguments_integer(arguments, "--heads", 4, 1, 64),
                 .width =
                     (int)arguments_integer(arguments, "--width", 128, 8, ATTENTION_MAX_HEAD_WIDTH),
                 .precision = PRECISION_BF16},
        .biased = arguments_has(arguments, "--distance-bias")};
    if (bench.args.width % 8 != 0) {
        fail(EXIT_INPUT, "--width must be a multiple of 8");
    }
    Platform *platform = bench_open(arguments, PRECISION_AUTO);
    bench.ops = platform->backend->mlp;
    bench.stream = stream_create(platform->device, false);
    for (int last = arguments_has(arguments, "--length") ? length : 4096; length <= last;
         length *= 4) {
        bench.args.length = length;
        bench.shortest = shortest ? shortest : length;
        measure(platform, bench);
    }
    return EXIT_DONE;
}

const Command bench_attention = {
    .name = "attention",
    .summary = "HSTU's causal attention in bf16, forward and backward",
    .options =
        (const Option[]){
            BENCH_DEVICE_OPTION,
            {"--length", 0, "N", false, "tokens a sequence (default 1024, and then 4096)"},
            {"--shortest", 0, "N", false, "draw lengths uniformly from this one up"},
            {"--batch", 0, "N", false, "sequences (default 32)"},
            {"--heads", 0, "N", false, "heads (default 4)"},
            {"--width", 0, "N", false, "of a head (default 128)"},
            {"--distance-bias", 0, NULL, false, "add the bias of distances, and its gradient"},
            {0}},
    .run = run,
};
