// The values are small integers, so that every step is exact in bf16, in whatever order it is
// taken.
#include "tests/support/products.h"

#include "app/platform/platform.h"
#include "mlp/ops/ops.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

enum { GUARD = 64, UNWRITTEN = 77 };

typedef struct Trial {
    const MlpOps *ops;
    const OptimOps *optim;
    Stream *stream;
    Device *device; // a handle that lasts for one case
    Precision precision;
    Dice dice;
} Trial;

typedef struct Matrix {
    int rows, columns;
    Type type;
    float *values; // on the host, with GUARD more
    void *stored;
} Matrix;

// Half of the values are zero, and the others up to `most` in size. With 0, all are UNWRITTEN.
static Matrix draw(Trial *trial, int rows, int columns, Type type, int most) {
    size_t count = (size_t)rows * (size_t)columns, size = type_size(type);
    Matrix matrix = {
        .rows = rows,
        .columns = columns,
        .type = type,
        .values = NEW(float, count + GUARD),
        .stored = device_alloc(trial->device, MEMORY_DEVICE, (count + GUARD) * size, "the test")};
    void *typed = memory_alloc(count + GUARD, size);
    for (size_t i = 0; i < count + GUARD; i++) {
        int value = dice_between(&trial->dice, -most, most) * dice_between(&trial->dice, 0, 1);
        matrix.values[i] = (float)(most && i < count ? value : UNWRITTEN);
        typed_store(typed, type, i, matrix.values[i]);
    }
    device_upload(trial->device, matrix.stored, typed, (count + GUARD) * size);
    return matrix;
}

static Matrix fetched(const Trial *trial, Matrix matrix) {
    size_t count = (size_t)matrix.rows * (size_t)matrix.columns;
    void *typed = memory_alloc(count + GUARD, type_size(matrix.type));
    device_download(trial->device, typed, matrix.stored, (count + GUARD) * type_size(matrix.type));
    matrix.values = NEW(float, count + GUARD);
    for (size_t i = 0; i < count + GUARD; i++) {
        matrix.values[i] = typed_load(typed, matrix.type, i);
        CHECK(i < count || matrix.values[i] == UNWRITTEN);
    }
    return matrix;
}

static float at(Matrix matrix, int row, int column) {
    return matrix.values ? matrix.values[(size_t)row * (size_t)matrix.columns + (size_t)column] : 0;
}

static void expect(Matrix found, int row, int column, float value, const char *what) {
    uint32_t rounded;
    typed_store(&rounded, found.type, 0, value);
    CHECK_THAT(at(found, row, column) == typed_load(&rounded, found.type, 0),
               "%s, %d x %d: [%d][%d] is %g, and should be %g", what, found.rows, found.columns,
               row, column, at(found, row, column), value);
}

// Every seventh diagonal meets each cell of eight columns, and each place in a cell.
// NOLINTBEGIN(*-macro-parentheses)
#define EACH_SAMPLE(matrix, row, column)          \
    for (int row = 0; row < (matrix).rows; row++) \
        for (int column = row % 7; column < (matrix).columns; column += 7)
// NOLINTEND(*-macro-parentheses)

// The parts of an epilogue, a letter each: Bias, Addend (in place), Relu, Mask, Constant, the first
// and second of `then` (0, 1), with addends (+), and Only those. A capital T transposes b.
typedef struct Product {
    const char *parts;
    Matrix a, b, c, bias, mask, factors[EPILOGUE_OUTPUTS], outputs[EPILOGUE_OUTPUTS];
    uint8_t *fired;
} Product;

static bool has(const Product *product, int part) {
    return strchr(product->parts, part) != NULL;
}

static float result_at(const Product *p, int row, int column) {
    float x = at(p->bias, 0, column) + (has(p, 'a') ? at(p->c, row, column) : 0);
    for (int i = 0; i < p->a.columns; i++) {
        x += at(p->a, row, i) * (has(p, 'T') ? at(p->b, column, i) : at(p->b, i, column));
    }
    x = has(p, 'r') ? fmaxf(x, 0) : x;
    x = !has(p, 'm') ? x : at(p->mask, row, column) > 0 ? 2 * x : 0;
    return x + (float)has(p, 'c');
}

static void check_results(const Trial *trial, const Product *p) {
    Matrix c = fetched(trial, p->c), outputs[EPILOGUE_OUTPUTS] = {{0}};
    for (int i = 0; i < EPILOGUE_OUTPUTS && has(p, '0' + i); i++) {
        outputs[i] = fetched(trial, p->outputs[i]);
    }
    EACH_SAMPLE(c, row, column) {
        float x = result_at(p, row, column);
        if (!has(p, 'o')) {
            expect(c, row, column, x, p->parts);
        }
        for (int i = 0; i < EPILOGUE_OUTPUTS && has(p, '0' + i); i++) {
            float addend = has(p, '+') ? at(p->outputs[i], row, column) : 0;
            expect(outputs[i], row, column, addend + at(p->factors[i], row, column) * x, p->parts);
        }
    }
}

// `p` has its parts, and may have a mask and bits already. Returns the result.
static Matrix check_product(Trial *trial, Product p, int m, int n, int k) {
    Type type = precision_type(trial->precision);
    bool transposed = has(&p, 'T');
    p.a = draw(trial, m, k, type, 1);
    p.b = draw(trial, transposed ? n : k, transposed ? k : n, type, 1);
    p.c = draw(trial, m, n, type, has(&p, 'a') ? 8 : 0);
    p.bias = has(&p, 'b') ? draw(trial, 1, n, type, 4) : p.bias;
    p.mask = has(&p, 'm') && !p.fired ? draw(trial, m, n, type, 3) : p.mask;
    Epilogue epilogue = {
        .bias = p.bias.stored,
        .addend = has(&p, 'a') ? p.c.stored : NULL,
        .relu = has(&p, 'r'),
        .fired = has(&p, 'r') ? p.fired : NULL,
        .mask = {.output = p.mask.stored, .scale = 2, .fired = has(&p, 'm') ? p.fired : NULL},
        .constant = (float)has(&p, 'c'),
        .only_then = has(&p, 'o')};
    for (int i = 0; i < EPILOGUE_OUTPUTS && has(&p, '0' + i); i++) {
        p.factors[i] = draw(trial, m, n, type, 2);
        p.outputs[i] = draw(trial, m, n, type, has(&p, '+') ? 8 : 0);
        epilogue.then[i] = (MultiplyAdd){.factor = p.factors[i].stored,
                                         .addend = has(&p, '+') ? p.outputs[i].stored : NULL,
                                         .output = p.outputs[i].stored};
    }
    trial->ops->matmul(trial->stream, &(MatmulArgs){.m = m,
                                                    .n = n,
                                                    .k = k,
                                                    .a = p.a.stored,
                                                    .b = p.b.stored,
                                                    .c = p.c.stored,
                                                    .b_transposed = transposed,
                                                    .precision = trial->precision,
                                                    .c_type = type,
                                                    .epilogue = epilogue});
    check_results(trial, &p);
    return fetched(trial, p.c);
}

static void check_epilogues(Trial *trial, int m, int n, int k) {
    const char *forms[] = {"",      "a",  "m",   "am",   "01o",  "01+o",
                           "am01+", "Tb", "Tbr", "Tbc0", "Tba0", "Tba0o"};
    for (int i = 0; i <= COUNT_OF(forms); i++) {
        AUTO_SCOPE;
        trial->device = device_share(trial->stream->device);
        if (i < COUNT_OF(forms)) {
            check_product(trial, (Product){.parts = forms[i]}, m, n, k);
        } else { // a ReLU that keeps bits, and then its mask
            uint8_t *fired =
                device_alloc(trial->device, MEMORY_DEVICE, (size_t)m * (size_t)n / 8, "the test");
            Matrix output =
                check_product(trial, (Product){.parts = "Tbr", .fired = fired}, m, n, k);
            check_product(trial, (Product){.parts = "m", .mask = output, .fired = fired}, m, n,
                          k + 8);
        }
    }
}

// Runs a chain of `count` products, whole or one by one, from the same values. Each reads the
// result of the one before, and most also what an earlier one wrote. Returns the last result.
static Matrix run_chain(Trial trial, int m, const int widths[2], int count, bool forward,
                        bool whole) {
    Type type = precision_type(trial.precision);
    MatmulChainArgs chain = {.count = count};
    Matrix x = draw(&trial, m, widths[0], type, 1), sum = draw(&trial, m, widths[0], type, 2),
           factor = draw(&trial, m, widths[0], type, 1);
    for (int i = 0; i < count; i++) {
        int k = widths[i % 2], n = widths[1 - i % 2];
        Matrix c = draw(&trial, m, n, type, 0), b = draw(&trial, k, n, type, 1);
        Epilogue epilogue = {.bias = forward ? draw(&trial, 1, n, type, 4).stored : NULL};
        if (i % 2 == 0) {
            epilogue.relu = forward;
            epilogue.mask =
                (Mask){.output = forward ? NULL : draw(&trial, m, n, type, 3).stored, .scale = 2};
        } else if (forward) {
            epilogue.addend = sum.stored;
            epilogue.then[0] = (MultiplyAdd){.factor = factor.stored, .output = sum.stored};
        } else {
            epilogue.then[0] =
                (MultiplyAdd){.factor = factor.stored, .addend = sum.stored, .output = sum.stored};
            epilogue.then[1] = (MultiplyAdd){.factor = factor.stored,
                                             .output = draw(&trial, m, n, type, 0).stored};
            epilogue.only_then = true;
        }
        chain.products[i] = (MatmulArgs){.m = m,
                                         .n = n,
                                         .k = k,
                                         .a = x.stored,
                                         .b = b.stored,
                                         .c = c.stored,
                                         .b_transposed = forward,
                                         .precision = trial.precision,
                                         .c_type = type,
                                         .epilogue = epilogue};
        x = i % 2 ? sum : c;
    }
    if (whole) {
        trial.ops->matmul_chain(trial.stream, &chain);
    }
    for (int i = 0; !whole && i < count; i++) {
        trial.ops->matmul(trial.stream, &chain.products[i]);
    }
    return fetched(&trial, x);
}

static void check_chains(Trial *trial, int m, const int widths[2], int count) {
    for (int forward = 0; forward < 2; forward++) {
        AUTO_SCOPE;
        trial->device = device_share(trial->stream->device);
        Matrix whole = run_chain(*trial, m, widths, count, forward, true),
               by_links = run_chain(*trial, m, widths, count, forward, false);
        for (int row = 0; row < m; row++) {
            for (int column = 0; column < whole.columns; column++) {
                expect(whole, row, column, at(by_links, row, column), "a chain");
            }
        }
    }
}

static void check_layer(const Trial *trial, Matrix x, Matrix dy, Matrix weights, Matrix bias,
                        bool with_bias) {
    weights = fetched(trial, weights);
    bias = fetched(trial, bias);
    EACH_SAMPLE(weights, out, in) {
        float product = 0, sum = 0;
        for (int row = 0; row < x.rows; row++) {
            product += at(dy, row, out) * at(x, row, in);
            sum += at(dy, row, out);
        }
        expect(weights, out, in, product, "a layer's weights");
        expect(bias, 0, out, with_bias ? sum : UNWRITTEN, "a layer's bias");
    }
}

static void check_layers(Trial *trial, int rows, int count, int widest) {
    AUTO_SCOPE;
    trial->device = device_share(trial->stream->device);
    Type type = precision_type(trial->precision);
    LayerGradientsArgs args = {
        .rows = rows, .count = count, .precision = trial->precision, .beside_rows = rows % 2};
    Matrix matrices[MOST_LAYER_GRADIENTS][4];
    for (int i = 0; i < count; i++) {
        int in = 8 * dice_between(&trial->dice, 1, widest / 8),
            out = 8 * dice_between(&trial->dice, 1, widest / 8);
        Matrix *own = matrices[i];
        own[0] = draw(trial, rows, in, type, 3);
        own[1] = draw(trial, rows, out, type, 3);
        own[2] = draw(trial, out, in, TYPE_F32, 0);
        own[3] = draw(trial, 1, out, TYPE_F32, 0);
        args.layers[i] = (LayerGradient){.in = in,
                                         .out = out,
                                         .x = own[0].stored,
                                         .dy = own[1].stored,
                                         .weights = own[2].stored,
                                         .bias = i % 3 == 1 ? NULL : own[3].stored};
    }
    trial->ops->layer_gradients(trial->stream, &args);
    for (int i = 0; i < count; i++) {
        const Matrix *own = matrices[i];
        check_layer(trial, own[0], own[1], own[2], own[3], args.layers[i].bias != NULL);
    }
}

enum { UPDATED_LAYERS = 3, UPDATED_ROWS = 75 };

// Takes two steps from zero on a flat vector of three layers, with the update within the op of
// their gradients or after it. With `stranger` the vector has a further tensor. Returns the
// weights, their two arrays of state, and their rounded copy, on the host.
static const float *run_updates(Trial trial, OptimizerKind kind,
                                const int widths[UPDATED_LAYERS + 1], bool stranger, bool within,
                                int64_t *count) {
    int64_t begins[2 * UPDATED_LAYERS + 1] = {stranger ? TENSOR_ALIGNMENT : 0};
    for (int i = 0; i < 2 * UPDATED_LAYERS; i++) {
        int values = widths[i / 2 + 1] * (i % 2 ? 1 : widths[i / 2]);
        *count = begins[i + 1] = begins[i] + round_up(values, TENSOR_ALIGNMENT);
    }
    size_t bytes = (size_t)*count * sizeof(float);
    float *flat = device_alloc(trial.device, MEMORY_DEVICE, 5 * bytes, "the test"),
          *gradient = flat + 4 * *count;
    device_upload(trial.device, gradient, &(float){1}, sizeof(float));
    Step *step = device_alloc(trial.device, MEMORY_DEVICE, sizeof *step, "the test");
    device_upload(trial.device, step,
                  &(Step){.dense = {.lr = 0.5F, .debias1 = 2, .debias2 = 4}, .gradient_scale = 1},
                  sizeof *step);
    DenseUpdateArgs update = {.optimizer = {.kind = kind,
                                            .eps = 1,
                                            .momentum = 0.5F,
                                            .beta1 = 0.5F,
                                            .beta2 = 0.75F,
                                            .weight_decay = 0.25F,
                                            .beta = 1},
                              .step = step,
                              .count = *count,
                              .weights = flat,
                              .state = {flat + *count, flat + 2 * *count},
                              .gradient = gradient,
                              .weights_bf16 = (uint16_t *)(flat + 3 * *count)};
    LayerGradientsArgs args = {.rows = UPDATED_ROWS,
                               .count = UPDATED_LAYERS,
                               .precision = trial.precision,
                               .beside_rows = true,
                               .update = within ? update : (DenseUpdateArgs){.count = 0}};
    for (int number = 0; number < 2; number++) {
        for (int64_t i = 0; i < UPDATED_LAYERS; i++) {
            LayerGradient *layer = &args.layers[i];
            *layer = (LayerGradient){.in = widths[i],
                                     .out = widths[i + 1],
                                     .weights = gradient + begins[2 * i],
                                     .bias = gradient + begins[2 * i + 1]};
            layer->x =
                draw(&trial, UPDATED_ROWS, layer->in, precision_type(trial.precision), 3).stored;
            layer->dy =
                draw(&trial, UPDATED_ROWS, layer->out, precision_type(trial.precision), 3).stored;
        }
        trial.ops->layer_gradients(trial.stream, &args);
        if (!within) {
            trial.optim->dense_update(trial.stream, &update);
        }
    }
    float *results = NEW(float, 4 * (size_t)*count);
    device_download(trial.device, results, flat, 4 * bytes);
    return results;
}

static void check_update(Trial *trial, OptimizerKind kind, const int widths[UPDATED_LAYERS + 1],
                         bool stranger) {
    AUTO_SCOPE;
    trial->device = device_share(trial->stream->device);
    int64_t count;
    const float *within = run_updates(*trial, kind, widths, stranger, true, &count),
                *after = run_updates(*trial, kind, widths, stranger, false, &count);
    for (int64_t i = 0; i < 3 * count; i++) {
        CHECK_NEAR(within[i], after[i], 1e-5 * (1 + fabsf(after[i])));
    }
    for (int64_t i = 0; i < count; i++) {
        CHECK(((const uint16_t *)(within + 3 * count))[i] == bf16_from_float(within[i]));
    }
}

void products_check(const char *backend) {
    Device *device = device_open(backend_find(backend)->device, 0);
    Trial trial = {.ops = backend_find(backend)->mlp,
                   .optim = backend_find(backend)->optim,
                   .stream = stream_create(device, false),
                   .dice = {.state = 11}};
    Dice *dice = &trial.dice;
    for (int i = 0; i < 16; i++) {
        bool halves = i % 4 != 0 && device->info.precisions >> PRECISION_BF16 & 1;
        int most = i < 12 ? 80 : 400;
        trial.precision = halves ? PRECISION_BF16 : PRECISION_FP32;
        int m = dice_between(dice, 1, most), n = 8 * dice_between(dice, 1, most / 8);
        check_epilogues(&trial, m, n, 8 * dice_between(dice, 1, most / 8));
        int rows = dice_between(dice, 1, most);
        check_layers(&trial, rows, dice_between(dice, 1, MOST_LAYER_GRADIENTS), most);
        check_chains(&trial, m, (int[]){n, 8 * dice_between(dice, 1, most / 8)},
                     2 + i % (MOST_CHAINED - 1));
        check_update(&trial, (OptimizerKind)(i % (OPTIMIZER_FTRL + 1)), (int[]){n, 24, 40, 8},
                     i % 5 == 0);
    }
    if (!device->info
             .is_host) { // several tiles for each multiprocessor, wide and narrow, and split sums
        check_epilogues(&trial, 2500, 3464, 24);
        check_epilogues(&trial, 40001, 72, 136);
        check_chains(&trial, 20011, (int[]){520, 72}, MOST_CHAINED);
        check_chains(&trial, 1001, (int[]){264, 136}, 5);
        check_chains(&trial, 70001, (int[]){40, 104}, 3);
        for (OptimizerKind kind = OPTIMIZER_SGD; kind <= OPTIMIZER_FTRL; kind++) {
            check_update(&trial, kind, (int[]){1752, 1736, 1528, 8}, false);
        }
        check_update(&trial, OPTIMIZER_SGD, (int[]){1752, 1736, 1528, 8}, true);
        check_layers(&trial, 131, 12, 1500);
        check_layers(&trial, 5003, 3, 400);
    }
    device_close(device);
}
