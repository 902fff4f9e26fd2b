// The CPU's matrix products against integer arithmetic. The operands are small integers, so every
// sum is exact in fp32, in whatever order it is taken.
#include "mlp/ops/cpu/cpu.h"
#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"
#include "tests/support/check.h"

static Stream *stream;

typedef struct Matrix {
    int8_t *integers; // [rows][columns]
    void *stored;
} Matrix;

static Matrix random_matrix(Dice *dice, int rows, int columns, Type type, bool transposed,
                            bool sparse) {
    Matrix matrix = {.integers = NEW(int8_t, (size_t)rows * columns),
                     .stored = NEW(char, (size_t)rows *columns *type_size(type))};
    for (size_t row = 0; row < (size_t)rows; row++) {
        for (size_t column = 0; column < (size_t)columns; column++) {
            int zeros = sparse ? (int)(row % 5) : 0; // in quarters, so some rows have nothing else
            int value = dice_between(dice, 1, 4) <= zeros ? 0 : dice_between(dice, -8, 8);
            matrix.integers[row * columns + column] = (int8_t)value;
            typed_store(matrix.stored, type,
                        transposed ? column * rows + row : row * columns + column, (float)value);
        }
    }
    return matrix;
}

static void check_product(Dice *dice, MatmulArgs args) {
    int m = args.m, n = args.n, k = args.k;
    Type type = precision_type(args.precision);
    Matrix a = random_matrix(dice, m, k, type, args.a_transposed, args.a_sparse),
           b = random_matrix(dice, k, n, type, args.b_transposed, false),
           c = random_matrix(dice, m, n, TYPE_F32, false, false);
    args.a = a.stored;
    args.b = b.stored;
    args.c = c.stored;
    args.epilogue.addend = dice_between(dice, 0, 1) ? args.c : NULL;
    mlp_cpu_matmul(stream, &args);
    for (size_t row = 0; row < (size_t)m; row++) {
        for (size_t column = row % 8; column < (size_t)n; column += 8) { // every eighth diagonal
            int sum = args.epilogue.addend ? c.integers[row * n + column] : 0;
            for (size_t i = 0; i < (size_t)k; i++) {
                sum += a.integers[row * k + i] * b.integers[i * n + column];
            }
            float found = ((const float *)args.c)[row * n + column];
            CHECK_THAT(found == (float)sum, "%d x %d x %d: [%zu][%zu] is %g, and should be %d", m,
                       n, k, row, column, found, sum);
        }
    }
    Matrix all[] = {a, b, c};
    for (int i = 0; i < COUNT_OF(all); i++) {
        memory_free(all[i].integers);
        memory_free(all[i].stored);
    }
}

// The model pads the rows of every matrix to eight values.
static int random_size(Dice *dice, int most, bool padded) {
    return padded ? 8 * dice_between(dice, 1, most / 8) : dice_between(dice, 1, most);
}

// In scoring, a sum takes its terms in order, with or without packed weights and zeros.
static void check_scoring(Dice *dice, int most) {
    AUTO_SCOPE;
    int m = random_size(dice, most / 2, false), n = random_size(dice, most, true),
        k = random_size(dice, most / 2, true);
    int zeros = dice_between(dice, 0, 3); // in quarters
    Device *device = device_open(&device_cpu_ops, 0);
    float *a = NEW(float, (m * k)), *b = NEW(float, (n * k)), *c = NEW(float, (m * n));
    float *panels = device_alloc(device, MEMORY_DEVICE,
                                 (size_t)mlp_cpu_packed_count(n, k) * sizeof(float), "panels");
    for (int i = 0; i < m * k; i++) {
        a[i] = dice_between(dice, 1, 4) <= zeros ? 0 : dice_normal(dice);
    }
    for (int i = 0; i < n * k; i++) {
        b[i] = dice_normal(dice);
    }
    mlp_cpu_pack(panels, b, n, k);
    for (int packed = 0; packed < 2; packed++) {
        memset(c, 0xff, (size_t)m * n * sizeof *c);
        mlp_cpu_matmul(stream, &(MatmulArgs){.m = m,
                                             .n = n,
                                             .k = k,
                                             .a = a,
                                             .b = b,
                                             .c = c,
                                             .b_transposed = true,
                                             .precision = PRECISION_FP32,
                                             .c_type = TYPE_F32,
                                             .scoring = true,
                                             .b_panels = packed ? panels : NULL});
        for (int at = 0; at < m * n; at += 7) {
            float sum = 0;
            for (int i = 0; i < k; i++) {
                sum = fmaf(a[at / n * k + i], b[at % n * k + i], sum);
            }
            CHECK_THAT(c[at] == sum, "%d x %d x %d: [%d] is %.9g, and should be %.9g", m, n, k, at,
                       c[at], sum);
        }
    }
}

int main(void) {
    AUTO_SCOPE;
    stream = stream_create_without_scratch(device_open(&device_cpu_ops, 0), false);
    Dice dice = {.state = 3};
    for (int form = 0; form < 6; form++) { // a layer's three products, in two precisions
        MatmulArgs args = {.a_transposed = form % 3 == 1,
                           .b_transposed = form % 3 == 2,
                           .precision = form < 3 ? PRECISION_FP32 : PRECISION_BF16,
                           .c_type = TYPE_F32};
        for (int i = 0; i < 24; i++) {
            int most = i < 14 ? 70 : 700;
            args.m = random_size(&dice, most, args.a_transposed);
            args.n = random_size(&dice, most, true);
            args.k = random_size(&dice, most, !args.a_transposed);
            args.a_sparse = i % 2;
            check_product(&dice, args);
        }
        // Tiles of the largest size, with a rest in every direction.
        args.m = 1544;
        args.n = 1032;
        args.k = 264;
        args.a_sparse = false;
        check_product(&dice, args);
        args.a_sparse = true;
        check_product(&dice, args);
    }
    for (int i = 0; i < 30 && mlp_cpu_packed_count(8, 8) > 0; i++) {
        check_scoring(&dice, i < 20 ? 40 : 700);
    }
    return 0;
}
