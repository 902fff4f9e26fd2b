// The CPU's dot interaction against integer arithmetic, in random shapes. The values are -1, 0 and
// 1, so that every sum is exact in bf16 too.
#include "mlp/ops/cpu/cpu.h"
#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"
#include "tests/support/check.h"

enum { MOST_COLUMNS = 40, MOST_DIM = 70, VECTORS = 50, UNWRITTEN = 0x7f };

// [rows][pitch], with zeros after the first `width` of a row.
static void *random_rows(Dice *dice, Type type, int rows, int width, int pitch) {
    void *values = memory_alloc((size_t)rows * pitch, type_size(type));
    for (size_t i = 0; i < (size_t)rows * pitch; i++) {
        typed_store(values, type, i,
                    (int)(i % pitch) < width ? (float)dice_between(dice, -1, 1) : 0);
    }
    return values;
}

static void *unwritten(Type type, int rows, int pitch) {
    size_t count = (size_t)rows * pitch;
    return memset(memory_alloc(count, type_size(type)), UNWRITTEN, count * type_size(type));
}

static int value_at(const InteractArgs *args, const void *matrix, int pitch, int row, int column) {
    return (int)typed_load(matrix, args->grid.type, (size_t)row * pitch + column);
}

static void check_row(const InteractArgs *args, const void *matrix, int pitch, int row,
                      const int *wanted) {
    for (int column = 0; column < pitch; column++) {
        float found = typed_load(matrix, args->grid.type, (size_t)row * pitch + column);
        CHECK_THAT(found == (float)wanted[column],
                   "%d columns of %d: [%d][%d] is %g, and should be %d", args->columns, args->dim,
                   row, column, found, wanted[column]);
    }
}

static void check_sample(const InteractArgs *args, int row) {
    int first = args->bottom_width > 0, features = first + args->columns;
    int stride = features_stride(args->dim), width = args->grid.width, at = 0;
    int vectors[MOST_COLUMNS + 1][MOST_DIM], gradients[MOST_COLUMNS + 1][MOST_DIM + 8] = {{0}};
    AUTO_FREE int *output = NEW(int, width);
    for (int i = 0; i < features; i++) {
        for (int d = 0; d < args->dim; d++) {
            vectors[i][d] =
                i < first ? value_at(args, args->bottom, stride, row, d)
                          : value_at(args, args->features.vectors, stride,
                                     args->features.index[row * args->columns + i - first], d);
        }
    }
    for (; at < args->bottom_width; at++) {
        output[at] = value_at(args, args->bottom, stride, row, at);
        gradients[0][at] = value_at(args, args->gradient, width, row, at);
    }
    for (int i = 0; i < features; i++) {
        for (int j = 0; j < i + args->diagonal; j++, at++) {
            int gradient = value_at(args, args->gradient, width, row, at);
            for (int d = 0; d < args->dim; d++) {
                output[at] += vectors[i][d] * vectors[j][d];
                gradients[i][d] += gradient * vectors[j][d];
                gradients[j][d] += gradient * vectors[i][d];
            }
        }
    }
    check_row(args, args->output, width, row, output);
    if (first) {
        check_row(args, args->bottom_gradient, stride, row, gradients[0]);
    }
    for (int column = 0; column < args->columns; column++) {
        check_row(args, args->features.gradient, stride, row * args->columns + column,
                  gradients[first + column]);
    }
}

static void check_shape(Dice *dice, Type type, bool diagonal, bool with_bottom) {
    int rows = dice_between(dice, 1, 40),
        columns = dice_between(dice, 2 - with_bottom, MOST_COLUMNS);
    int dim = dice_between(dice, 1, MOST_DIM), stride = features_stride(dim);
    int features = columns + with_bottom, bottom_width = with_bottom ? dim : 0;
    int used = bottom_width + features * (diagonal ? features + 1 : features - 1) / 2;
    int width = (int)round_up(used, 8);
    int32_t *index = NEW(int32_t, (size_t)rows * columns);
    for (int i = 0; i < rows * columns; i++) {
        index[i] = dice_between(dice, 0, VECTORS - 1);
    }
    void *vectors = random_rows(dice, type, VECTORS, dim, stride);
    void *bottom = random_rows(dice, type, rows, dim, stride);
    void *gradient = random_rows(dice, type, rows, used, width);
    InteractArgs args = {.grid = {.rows = rows, .width = width, .type = type},
                         .columns = columns,
                         .dim = dim,
                         .diagonal = diagonal,
                         .features = {.vectors = vectors,
                                      .index = index,
                                      .gradient = unwritten(type, rows * columns, stride)},
                         .bottom = bottom,
                         .bottom_width = bottom_width,
                         .output = unwritten(type, rows, width),
                         .gradient = gradient,
                         .bottom_gradient = unwritten(type, rows, stride)};
    Device *cpu = device_open(&device_cpu_ops, 0);
    mlp_cpu_dot_forward(cpu->setup, &args);
    mlp_cpu_dot_backward(cpu->setup, &args);
    device_close(cpu);
    for (int row = 0; row < rows; row++) {
        check_sample(&args, row);
    }
    void *all[] = {index,
                   vectors,
                   bottom,
                   gradient,
                   args.features.gradient,
                   args.output,
                   args.bottom_gradient};
    for (int i = 0; i < COUNT_OF(all); i++) {
        memory_free(all[i]);
    }
}

int main(void) {
    Dice dice = {.state = 5};
    for (int i = 0; i < 160; i++) {
        check_shape(&dice, i & 1 ? TYPE_BF16 : TYPE_F32, i & 2, i & 4);
    }
    return 0;
}
