// The losses on the CPU.
#include "mlp/ops/kernels/loss.h"
#include "mlp/ops/kernels/exponential.h"

#include "mlp/ops/cpu/cpu.h"
#include "runtime/base/thread_loop.h"
#include "runtime/base/vector.h"

VECTORISED static void head_row(const HeadArgs *args, int row) {
    Float8 sums = float8_zero();
    for (int column = 0; column < args->grid.width; column += 8) {
        Float8 x = cell_load(args->grid, args->input, row, column);
        sums = float8_add_scaled(sums, 1, times(x, head_weights(args, column)));
    }
    float sum = 0;
    for (int i = 0; i < 8; i++) {
        sum += sums.v[i];
    }
    head_finish(args, row, sum);
    for (int column = 0; head_delivers(args) && column < args->grid.width; column += 8) {
        head_backward_cell(args, row, column);
    }
}

void mlp_cpu_head(UNUSED Stream *stream, const HeadArgs *args) {
    THREADS_IF(
        args->grid.rows > 256,
        for (int row = 0; row < args->grid.rows; row++) { head_row(args, row); })
}

// exp(logit - largest) for eight columns, and zero past the classes.
PORTABLE Float8 exponentials(const float *logits, int column, int classes, float largest) {
    Float8 o = column_load(logits, column);
    EACH_OF_8(i) {
        float value = exp_negative(o.v[i] - largest);
        o.v[i] = column + i < classes ? value : 0;
    }
    return o;
}

VECTORISED static SoftmaxPart measure_row(const float *logits, int classes, int first_class) {
    float largest = NO_LOGIT;
#pragma omp simd reduction(max : largest)
    for (int i = 0; i < classes; i++) {
        largest = logits[i] > largest ? logits[i] : largest;
    }
    int best = 0;
    while (best + 1 < classes && logits[best] != largest) {
        best++;
    }
    double sums[8] = {0}, sum = 0;
    for (int column = 0; column < classes; column += 8) {
        Float8 o = exponentials(logits, column, classes, largest);
        EACH_OF_8(i) {
            sums[i] += o.v[i];
        }
    }
    for (int i = 0; i < 8; i++) {
        sum += sums[i];
    }
    return (SoftmaxPart){.largest = largest,
                         .sum = (float)sum,
                         .label_logit = 0,
                         .best = (float)(first_class + best)};
}

VECTORISED static void finish_row(SoftmaxArgs args, const float *logits, int row) {
    SoftmaxPart whole = softmax_whole(&args, row);
    int label = softmax_label(&args, row), before = 0;
    if (!args.training) {
        for (int i = 0; i < args.classes; i++) {
            before += comes_before(logits[i], i, whole.label_logit, label);
        }
        args.results[row] = (float)before;
        return;
    }
    float scale = target_scale(&args.targets, row), inverse = 1 / whole.sum;
    for (int column = 0; column < args.pitch; column += 8) {
        Float8 g = exponentials(logits, column, args.classes, whole.largest);
        EACH_OF_8(i) {
            bool is_label = column + i == label && label < args.classes;
            g.v[i] = scale * (g.v[i] * inverse - (is_label ? 1.0F : 0.0F));
        }
        cell_store((Grid){.rows = args.rows, .width = args.pitch, .type = args.type}, args.gradient,
                   row, column, g);
    }
    args.results[row] = scale * softmax_loss(whole);
}

static void softmax_row(const SoftmaxArgs *args, int row) {
    const float *logits = args->logits + (size_t)row * (size_t)args->pitch;
    if (args->measure) {
        softmax_store_part(args, row, measure_row(logits, args->classes, args->first_class));
    }
    if (args->finish) {
        finish_row(*args, logits, row);
    }
}

void mlp_cpu_softmax(UNUSED Stream *stream, const SoftmaxArgs *args) {
    THREADS_IF((int64_t)args->rows * args->pitch > 8192,
               for (int row = 0; row < args->rows; row++) { softmax_row(args, row); })
}
