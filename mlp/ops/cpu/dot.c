// The dot interaction on the CPU, on each row's features in fp32. These products are too small for
// oneDNN, whose every call packs its operands, so blocks of sums are kept in registers here.
#include "mlp/ops/cpu/cpu.h"
#include "mlp/ops/kernels/interaction.h"
#include "runtime/base/vector.h"

#include <omp.h>

// A block has BLOCK sums: of SIDE x SIDE pairs forward, and of as many features backward.
enum { SIDE = 3, BLOCK = SIDE * SIDE };

// A Float8 that the compiler keeps in a register.
typedef float Lanes __attribute__((vector_size(sizeof(Float8)), aligned(4), may_alias));
typedef float HalfLanes __attribute__((vector_size(sizeof(Float8) / 2)));

// NOLINTNEXTLINE(*-macro-parentheses)
#define EACH_OF_BLOCK(k) _Pragma("GCC unroll 9") for (int k = 0; k < BLOCK; k++)

// A thread's matrices for one row. Past the features they hold zeros, up to a whole block.
typedef struct DotWork {
    int features, padded, groups;
    Lanes *vectors, *gradients; // [padded][groups]
    float *pairs;               // [padded][padded]
} DotWork;

PORTABLE void load_features(const InteractArgs *args, const DotWork *work, int row) {
    for (int i = 0; i < work->features; i++) {
        copy_vector(work->vectors + (ptrdiff_t)i * work->groups, TYPE_F32,
                    feature_vector(args, row, i), args->grid.type, 8 * work->groups);
    }
}

PORTABLE void multiply_pairs(const DotWork *work, int first_i, int first_j) {
    const Lanes *a = work->vectors + (ptrdiff_t)first_i * work->groups;
    const Lanes *b = work->vectors + (ptrdiff_t)first_j * work->groups;
    Lanes sums[BLOCK] = {{0}};
    for (ptrdiff_t at = 0, groups = work->groups; at < groups; at++) {
        EACH_OF_BLOCK(k) {
            sums[k] += a[k / SIDE * groups + at] * b[k % SIDE * groups + at];
        }
    }
    EACH_OF_BLOCK(k) {
        Lanes s = sums[k];
        HalfLanes h = (HalfLanes){s[0], s[1], s[2], s[3]} + (HalfLanes){s[4], s[5], s[6], s[7]};
        work->pairs[(first_i + k / SIDE) * work->padded + first_j + k % SIDE] =
            (h[0] + h[2]) + (h[1] + h[3]);
    }
}

VECTORISED static void forward_row(InteractArgs args, DotWork work, int row) {
    Type type = args.grid.type;
    int next = MIN(row + 1, args.grid.rows - 1), fetched = 0;
    load_features(&args, &work, row);
    for (int i = 0; i < work.features; i += SIDE) {
        for (int j = 0; j <= i; j += SIDE) {
            if (fetched < work.features) { // one at a time, so that fetching overlaps the sums
                prefetch_bytes(feature_vector(&args, next, fetched++),
                               (int)vector_bytes(&args, args.dim));
            }
            multiply_pairs(&work, i, j);
        }
    }
    char *out = (char *)row_of(args.grid, args.output, row);
    memset(out + (size_t)(args.grid.width - 8) * type_size(type), 0, 8 * type_size(type));
    memcpy(out, feature_vector(&args, row, 0), (size_t)args.bottom_width * type_size(type));
    size_t column = (size_t)args.bottom_width;
    for (int i = 0; i < work.features; i++) {
        for (int j = 0; j < i + args.diagonal; j++) {
            typed_store(out, type, column++, work.pairs[i * work.padded + j]);
        }
    }
}

// Where a feature's gradient is summed: in its place, if that holds fp32.
PORTABLE Lanes *gradient_sums(const InteractArgs *args, const DotWork *work, int row, int feature) {
    return args->grid.type == TYPE_F32 && feature < work->features
               ? (Lanes *)feature_gradient(args, row, feature)
               : work->gradients + (ptrdiff_t)feature * work->groups;
}

// The gradients of a block of features. Meanwhile it fetches what the next row has for them.
PORTABLE void weigh_features(const InteractArgs *args, const DotWork *work, int row, int first) {
    Lanes *to[BLOCK];
    const char *later[2][BLOCK];
    for (int k = 0, next = MIN(row + 1, args->grid.rows - 1); k < BLOCK; k++) {
        to[k] = gradient_sums(args, work, row, first + k);
        later[0][k] = feature_vector(args, next, MIN(first + k, work->features - 1));
        later[1][k] = feature_gradient(args, next, MIN(first + k, work->features - 1));
    }
    for (int group = 0; group < work->groups; group++) {
        Lanes sums[BLOCK] = {{0}};
        for (ptrdiff_t j = 0; j < work->features; j++) {
            Lanes vector = work->vectors[j * work->groups + group];
            EACH_OF_BLOCK(k) {
                sums[k] += work->pairs[j * work->padded + first + k] * vector;
            }
        }
        EACH_OF_BLOCK(k) {
            to[k][group] = sums[k];
            prefetch_bytes(later[group % 2][k] + vector_bytes(args, 8 * group), 1);
        }
    }
}

// Adds what the bottom MLP's output gets past the pairs, masks that, and narrows the gradients if
// they are bf16.
PORTABLE void finish_gradients(const InteractArgs *args, const DotWork *work, int row) {
    Type type = args->grid.type;
    Lanes *bottom = gradient_sums(args, work, row, 0);
    for (int column = 0; args->bottom_width && column < args->dim; column += 8) {
        Float8 passed = load_some(row_of(args->grid, args->gradient, row), type, column, args->dim);
        Float8 sum = float8_add_scaled(column_load((float *)bottom, column), 1, passed);
        float8_store(bottom, TYPE_F32, (size_t)column, mask_feature(args, row, 0, column, sum));
    }
    for (int i = 0; type != TYPE_F32 && i < work->features; i++) {
        copy_vector(feature_gradient(args, row, i), type, gradient_sums(args, work, row, i),
                    TYPE_F32, 8 * work->groups);
    }
}

VECTORISED static void backward_row(InteractArgs args, DotWork work, int row) {
    const char *gradient = row_of(args.grid, args.gradient, row);
    load_features(&args, &work, row);
    for (int i = 0; i < work.features; i++) {
        for (int j = 0; j <= i; j++) {
            work.pairs[i * work.padded + j] = work.pairs[j * work.padded + i] =
                pair_weight(&args, gradient, i, j);
        }
    }
    for (int first = 0; first < work.features; first += BLOCK) {
        weigh_features(&args, &work, row, first);
    }
    finish_gradients(&args, &work, row);
}

// Gives a thread its part of `room`.
static DotWork place_work(DotWork work, char *room, size_t bytes, int thread) {
    ptrdiff_t lanes = (ptrdiff_t)work.padded * work.groups;
    work.vectors = memset(room + -(uintptr_t)room % 256 + bytes * (size_t)thread, 0, bytes);
    work.gradients = work.vectors + lanes;
    work.pairs = (float *)(work.gradients + lanes);
    return work;
}

static void interact(Stream *stream, const InteractArgs *args,
                     void (*one_row)(InteractArgs, DotWork, int)) {
    DotWork work = {.features = feature_count(args),
                    .padded = (int)round_up(feature_count(args), BLOCK),
                    .groups = features_stride(args->dim) / 8};
    int64_t lanes = (int64_t)work.padded * work.groups, size = sizeof(Lanes);
    size_t bytes = (size_t)round_up(2 * lanes * size + 4L * work.padded * work.padded, 256);
    char *room = stream_workspace(stream, bytes * (size_t)omp_get_max_threads() + 256);
    if (args->grid.rows <= 16 || omp_get_max_threads() == 1) {
        work = place_work(work, room, bytes, 0);
        for (int row = 0; row < args->grid.rows; row++) {
            one_row(*args, work, row);
        }
        return;
    }
#pragma omp parallel firstprivate(work)
    {
        work = place_work(work, room, bytes, omp_get_thread_num());
#pragma omp for schedule(dynamic, 16)
        for (int row = 0; row < args->grid.rows; row++) {
            one_row(*args, work, row);
        }
    }
}

void mlp_cpu_dot_forward(Stream *stream, const InteractArgs *args) {
    interact(stream, args, forward_row);
}

void mlp_cpu_dot_backward(Stream *stream, const InteractArgs *args) {
    interact(stream, args, backward_row);
}
