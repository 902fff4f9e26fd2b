#include "tests/support/attention.h"

#include "app/platform/platform.h"
#include "mlp/ops/ops.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

#include <omp.h>
#include <stdlib.h>

// POISON is a byte of which floats of either type are NaN.
enum { MOST_SEQUENCES = 160, GUARD = 64, POISON = 0xff };

enum { OUTPUT, GRADIENTS, DISTANCES, TIMES, RESULTS };

typedef struct Shape {
    int sequences, length, heads, width;
    Precision precision;
    bool distances, times;
} Shape;

// A sum in float64. Its rounding error goes with the root of `squares`, the sizes of its terms.
typedef struct Expected {
    double value, squares;
    bool written;
} Expected;

typedef struct Array {
    size_t count; // GUARD more values follow
    Type type;
    void *host, *stored;
} Array;

typedef struct Trial {
    const MlpOps *ops;
    Stream *stream;
    Device *device; // a handle that lasts for one case
    Dice *dice;
    Shape shape;
    int32_t offsets[MOST_SEQUENCES + 1];
    // A row of `inputs`, and of their gradients, has 8 other values and then q, k and v.
    int tokens, columns, pitch;
    Array inputs, gradient, distance_bias, time_bias, times, next_times, workspace;
    Array results[RESULTS];
    Expected *expected[RESULTS];
    AttentionArgs args;
} Trial;

static size_t bytes_of(Array array) {
    return (array.count + GUARD) * type_size(array.type);
}

static Array new_array(const Trial *trial, int64_t count, Type type) {
    Array array = {.count = (size_t)count, .type = type};
    array.host = memset(memory_alloc(bytes_of(array), 1), POISON, bytes_of(array));
    array.stored = device_alloc(trial->device, MEMORY_DEVICE, bytes_of(array), "the test");
    return array;
}

static void upload(const Trial *trial, Array array) {
    device_upload(trial->device, array.stored, array.host, bytes_of(array));
}

static void fill_normal(Trial *trial, Array array, int first, int count, float deviation) {
    for (int i = first; i < first + count; i++) {
        typed_store(array.host, array.type, (size_t)i, deviation * dice_normal(trial->dice));
    }
}

static double value_at(Array array, int index) {
    return typed_load(array.host, array.type, (size_t)index);
}

// Times lie apart by anything from nothing to more than the last bucket's start.
static void draw_token(Trial *trial, int token) {
    float deviation = 1.3F / sqrtf(sqrtf((float)trial->shape.width));
    fill_normal(trial, trial->inputs, token * trial->pitch, trial->pitch, deviation);
    fill_normal(trial, trial->gradient, token * trial->columns, trial->columns, 1);
    int64_t *times = trial->times.host, *next_times = trial->next_times.host;
    times[token] = (int64_t)(dice_bits(trial->dice) >> dice_between(trial->dice, 4, 63)) - 5;
    next_times[token] = times[token] + dice_between(trial->dice, -3, 40);
}

// The first sequence is full. Others are often empty, or end at the edge of a tile.
static int draw_length(Trial *trial, int sequence) {
    int length = trial->shape.length, kind = dice_between(trial->dice, 0, 5);
    int edge =
        32 * dice_between(trial->dice, 1, length / 32 + 1) + dice_between(trial->dice, -1, 1);
    return sequence == 0 ? length
           : kind < 2    ? kind
           : kind < 4    ? MIN(edge, length)
                         : dice_between(trial->dice, 0, length);
}

static void *slice(const Trial *trial, Array array, int which) {
    return (char *)array.stored + (size_t)(8 + which * trial->columns) * type_size(array.type);
}

static void draw(Trial *trial) {
    Shape shape = trial->shape;
    Type type = precision_type(shape.precision);
    for (int s = 0; s < shape.sequences; s++) {
        trial->offsets[s + 1] = trial->offsets[s] + draw_length(trial, s);
    }
    int spare = dice_between(trial->dice, 0, 1) * dice_between(trial->dice, 1, 150);
    int tokens = trial->tokens = trial->offsets[shape.sequences] + spare;
    trial->columns = shape.heads * shape.width;
    trial->pitch = 8 + 3 * trial->columns;
    trial->inputs = new_array(trial, tokens * trial->pitch, type);
    trial->gradient = new_array(trial, tokens * trial->columns, type);
    trial->distance_bias = new_array(trial, shape.length, TYPE_F32);
    trial->time_bias = new_array(trial, TIME_BUCKETS, TYPE_F32);
    trial->times = new_array(trial, tokens, TYPE_I64);
    trial->next_times = new_array(trial, tokens, TYPE_I64);
    for (int token = 0; token < tokens; token++) {
        draw_token(trial, token);
    }
    fill_normal(trial, trial->distance_bias, 0, shape.length, 1);
    fill_normal(trial, trial->time_bias, 0, TIME_BUCKETS, 1);
    const Array like[RESULTS] = {trial->gradient, trial->inputs, trial->distance_bias,
                                 trial->time_bias};
    for (int i = 0; i < RESULTS; i++) {
        trial->results[i] = new_array(trial, (int64_t)like[i].count, like[i].type);
        trial->expected[i] = NEW(Expected, like[i].count + GUARD);
    }
}

static void describe(Trial *trial) {
    Shape shape = trial->shape;
    Array offsets = new_array(trial, shape.sequences + 1, TYPE_I32);
    memcpy(offsets.host, trial->offsets, offsets.count * sizeof(int32_t));
    upload(trial, offsets);
    trial->args = (AttentionArgs){
        .sequences = shape.sequences,
        .offsets = offsets.stored,
        .tokens = trial->tokens,
        .length = shape.length,
        .heads = shape.heads,
        .width = shape.width,
        .precision = shape.precision,
        .q = slice(trial, trial->inputs, 0),
        .k = slice(trial, trial->inputs, 1),
        .v = slice(trial, trial->inputs, 2),
        .pitch = trial->pitch,
        .distance_bias = shape.distances ? trial->distance_bias.stored : NULL,
        .time_bias = shape.times ? trial->time_bias.stored : NULL,
        .times = shape.times ? trial->times.stored : NULL,
        .next_times = shape.times ? trial->next_times.stored : NULL,
        .output = trial->results[OUTPUT].stored,
        .gradient = trial->gradient.stored,
        .q_gradient = slice(trial, trial->results[GRADIENTS], 0),
        .k_gradient = slice(trial, trial->results[GRADIENTS], 1),
        .v_gradient = slice(trial, trial->results[GRADIENTS], 2),
        .distance_gradient = shape.distances ? trial->results[DISTANCES].stored : NULL,
        .time_gradient = shape.times ? trial->results[TIMES].stored : NULL};
    trial->workspace = new_array(trial, attention_workspace_bytes(&trial->args), TYPE_U8);
    trial->args.workspace = trial->workspace.stored;
}

static void add_term(Expected *sum, double weight, double size, double factor) {
    sum->value += weight * factor;
    sum->squares += size * factor * size * factor;
}

// Query i and key j are rows of the matrices.
static void expect_pair(Trial *trial, int head, int i, int j) {
    Shape shape = trial->shape;
    int column = head * shape.width, out = i * trial->columns + column;
    int q = i * trial->pitch + 8 + column, k = j * trial->pitch + 8 + trial->columns + column,
        v = k + trial->columns;
    int64_t gap = llabs(((int64_t *)trial->next_times.host)[i] - ((int64_t *)trial->times.host)[j]);
    int bucket = (int)fmin(128, floor(log(fmax(1, (double)gap)) / 0.301));
    double x = (shape.distances ? value_at(trial->distance_bias, i - j) : 0) +
               (shape.times ? value_at(trial->time_bias, bucket) : 0);
    double a_gradient = 0;
    for (int c = 0; c < shape.width; c++) {
        x += value_at(trial->inputs, q + c) * value_at(trial->inputs, k + c);
        a_gradient += value_at(trial->gradient, out + c) * value_at(trial->inputs, v + c);
    }
    double gate = 1 / (1 + exp(-x)), a = x * gate / shape.length;
    double slope = a_gradient * gate * (1 + x * (1 - gate)) / shape.length;
    double a_size = (fabs(x) + 0.5) / shape.length,
           slope_size = (fabs(a_gradient) + 0.5) / shape.length;
    Expected *gradients = trial->expected[GRADIENTS];
    for (int c = 0; c < shape.width; c++) {
        add_term(trial->expected[OUTPUT] + out + c, a, a_size, value_at(trial->inputs, v + c));
        add_term(gradients + q + c, slope, slope_size, value_at(trial->inputs, k + c));
        add_term(gradients + k + c, slope, slope_size, value_at(trial->inputs, q + c));
        add_term(gradients + v + c, a, a_size, value_at(trial->gradient, out + c));
    }
    add_term(trial->expected[DISTANCES] + i - j, slope, slope_size, 1);
    add_term(trial->expected[TIMES] + bucket, slope, slope_size, 1);
}

static void expect(Trial *trial) {
    for (int s = 0; s < trial->shape.sequences; s++) {
        for (int head = 0; head < trial->shape.heads; head++) {
            for (int i = trial->offsets[s]; i < trial->offsets[s + 1]; i++) {
                for (int j = trial->offsets[s]; j <= i; j++) {
                    expect_pair(trial, head, i, j);
                }
            }
        }
    }
    for (int which = 0; which < RESULTS; which++) {
        for (size_t i = 0; i < trial->results[which].count; i++) {
            trial->expected[which][i].written = which == GRADIENTS ? i % (size_t)trial->pitch >= 8
                                                : which == DISTANCES
                                                    ? trial->shape.distances
                                                    : which == OUTPUT || trial->shape.times;
        }
    }
}

// Runs both passes over poisoned results, and gives new copies of them.
static void run(const Trial *trial, Array found[RESULTS]) {
    const Array given[] = {trial->inputs, trial->gradient,   trial->distance_bias, trial->time_bias,
                           trial->times,  trial->next_times, trial->workspace};
    for (int i = 0; i < COUNT_OF(given); i++) {
        upload(trial, given[i]);
    }
    for (int i = 0; i < RESULTS; i++) {
        upload(trial, trial->results[i]);
    }
    trial->ops->attention(trial->stream, &trial->args);
    trial->ops->attention_backward(trial->stream, &trial->args);
    for (int i = 0; i < RESULTS; i++) {
        found[i] = trial->results[i];
        found[i].host = memory_alloc(bytes_of(found[i]), 1);
        device_download(trial->device, found[i].host, found[i].stored, bytes_of(found[i]));
    }
    uint8_t guard[GUARD];
    device_download(trial->device, guard, (char *)trial->workspace.stored + trial->workspace.count,
                    GUARD);
    CHECK(memcmp(guard, trial->workspace.host, GUARD) == 0);
}

static void compare(const Trial *trial, int which, Array found) {
    static const char *const names[] = {"output", "gradients", "distance_gradient",
                                        "time_gradient"};
    Shape shape = trial->shape;
    double tolerance = shape.precision == PRECISION_BF16 ? 1.2e-2 : 1e-5;
    int pitch = which == OUTPUT ? trial->columns : which == GRADIENTS ? trial->pitch : 1;
    for (int i = 0; i < (int)found.count + GUARD; i++) {
        Expected sum = trial->expected[which][i];
        double value = value_at(found, i),
               bound = tolerance * (fabs(sum.value) + sqrt(sum.squares));
        CHECK_THAT(
            sum.written ? fabs(value - sum.value) <= bound : isnan(value),
            "length %d, %d heads of %d, precision %d, biases %d and %d: %s[%d][%d] is %g, not %g",
            shape.length, shape.heads, shape.width, shape.precision, shape.distances, shape.times,
            names[which], i / pitch, i % pitch, value, sum.written ? sum.value : NAN);
    }
}

// With all else changed, the first tokens of one sequence keep their outputs.
static void check_causality(Trial *trial, Array before) {
    int sequence = dice_between(trial->dice, 0, MIN(trial->shape.sequences - 1, 2));
    int first = trial->offsets[sequence],
        end = dice_between(trial->dice, first, trial->offsets[sequence + 1]);
    for (int token = 0; token < trial->tokens; token++) {
        if (token < first || token >= end) {
            draw_token(trial, token);
        }
    }
    Array after[RESULTS];
    run(trial, after);
    size_t row = (size_t)trial->columns * type_size(before.type), start = (size_t)first * row;
    CHECK(memcmp((char *)before.host + start, (char *)after[OUTPUT].host + start,
                 (size_t)(end - first) * row) == 0);
}

static void check_shape(const Platform *platform, Stream *stream, Dice *dice, Shape shape) {
    AUTO_SCOPE;
    Trial trial = {.ops = platform->backend->mlp,
                   .stream = stream,
                   .device = device_share(platform->device),
                   .dice = dice,
                   .shape = shape};
    draw(&trial);
    describe(&trial);
    expect(&trial);
    Array found[RESULTS], again[RESULTS];
    omp_set_num_threads(1);
    run(&trial, found);
    omp_set_num_threads(3);
    run(&trial, again);
    for (int i = 0; i < RESULTS; i++) {
        compare(&trial, i, found[i]);
        CHECK(memcmp(found[i].host, again[i].host, bytes_of(found[i])) == 0);
    }
    if (shape.sequences > 0) {
        check_causality(&trial, found[OUTPUT]);
    }
}

void attention_check(const char *backend) {
    static const int lengths[] = {1, 7, 50, 64, 129, 200, 290},
                     widths[] = {8, 32, 56, 64, 72, 128, 40, 136, 256};
    static const Shape chosen[] = {
        {0, 20, 1, 128, PRECISION_BF16, true, true},
        {0, 20, 2, 8, PRECISION_FP32, true, true},
        {MOST_SEQUENCES, 50, 2, 32, PRECISION_BF16, true, false},
        {2, 700, 1, 56, PRECISION_BF16, true, false},
        {3, 650, 2, 128, PRECISION_BF16, false, false},
        {3, 520, 1, 128, PRECISION_BF16, true, false},
        {40, 140, 2, 128, PRECISION_BF16, false, false},
    };
    AUTO_SCOPE;
    Platform *platform = platform_open(&comm_alone, &(PlatformSpec){.device = backend});
    Stream *stream = stream_create(platform->device, false);
    Dice dice = {.state = 1};
    for (int i = 0; i < COUNT_OF(chosen); i++) {
        check_shape(platform, stream, &dice, chosen[i]);
    }
    for (int i = 0; i < COUNT_OF(lengths) * COUNT_OF(widths); i++) {
        Shape shape = {.length = lengths[i % COUNT_OF(lengths)],
                       .width = widths[i % COUNT_OF(widths)],
                       .distances = i & 1,
                       .times = i & 2};
        bool large = shape.length * shape.width > 10000;
        shape.sequences = dice_between(&dice, 1, large ? 3 : 7);
        shape.heads = dice_between(&dice, 1, large ? 1 : 3);
        shape.precision = i % 5 == 0    ? PRECISION_FP32
                          : i % 10 == 1 ? PRECISION_TF32
                                        : PRECISION_BF16;
        check_shape(platform, stream, &dice, shape);
    }
}
