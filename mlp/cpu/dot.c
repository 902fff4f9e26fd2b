// The dot interaction on the CPU: a small matrix product for each row, on its features in fp32.
#include "mlp/cpu/cpu.h"
#include "mlp/kernels/interaction.h"
#include "runtime/cpu/vector.h"
#include "runtime/memory.h"

#include <omp.h>
#include <stdlib.h>

// A thread's matrices for one row.
typedef struct Work {
    int features, stride, pitch;
    float *vectors, *gradients; // [features][stride]
    float *pairs;               // [features][pitch]
} Work;

VECTORISED static void load_features(const InteractArgs *args, const Work *work, int row) {
    Type type = args->grid.type;
    for (int i = 0; i < work->features; i++) {
        const char *vector = feature_vector(args, row, i);
        const char *next = feature_vector(args, MIN(row + 1, args->grid.rows - 1), i);
        for (size_t at = 0; at < vector_bytes(args, args->dim); at += 64) {
            __builtin_prefetch(next + at);
        }
        float *to = work->vectors + (ptrdiff_t)i * work->stride;
        for (size_t at = 0; at < (size_t)work->stride; at += 8) {
            octet_store(to, TYPE_F32, at, octet_load(vector, type, at));
        }
    }
}

static void forward_row(const InteractArgs *args, const Work *work, int row) {
    Type type = args->grid.type;
    mlp_cpu_sgemm(false, true, work->features, work->features, work->stride, work->vectors,
                  work->stride, work->vectors, work->stride, false, work->pairs, work->pitch);
    char *out = (char *)row_of(args->grid, args->output, row);
    memset(out + (size_t)(args->grid.width - 8) * type_size(type), 0, 8 * type_size(type));
    memcpy(out, feature_vector(args, row, 0), (size_t)args->bottom_width * type_size(type));
    size_t column = (size_t)args->bottom_width;
    for (int i = 0; i < work->features; i++) {
        for (int j = 0; j < i + args->diagonal; j++) {
            typed_store(out, type, column++, work->pairs[i * work->pitch + j]);
        }
    }
}

VECTORISED static void store_gradients(const InteractArgs *args, const Work *work, int row) {
    Type type = args->grid.type;
    for (int i = 0; i < work->features; i++) {
        char *to = feature_gradient(args, row, i);
        for (int column = 0; column < work->stride; column += 8) {
            Octet g = column_load(work->gradients + (ptrdiff_t)i * work->stride, column);
            if (i == 0 && args->bottom_width) {
                g = octet_add_scaled(
                    g, 1,
                    load_some(row_of(args->grid, args->gradient, row), type, column, args->dim));
            }
            octet_store(to, type, (size_t)column, g);
        }
    }
}

static void backward_row(const InteractArgs *args, const Work *work, int row) {
    const char *gradient = row_of(args->grid, args->gradient, row);
    for (int i = 0; i < work->features; i++) {
        for (int j = 0; j <= i; j++) {
            work->pairs[i * work->pitch + j] = work->pairs[j * work->pitch + i] =
                pair_weight(args, gradient, i, j);
        }
    }
    mlp_cpu_sgemm(false, false, work->features, work->stride, work->features, work->pairs,
                  work->pitch, work->vectors, work->stride, false, work->gradients, work->stride);
    store_gradients(args, work, row);
}

static void interact(const InteractArgs *args,
                     void (*one_row)(const InteractArgs *, const Work *, int)) {
#pragma omp parallel if (args->grid.rows > 16)
    {
        omp_set_num_threads(1); // for oneDNN, within this region only
        Work work = {feature_count(args), features_stride(args->dim),
                     (int)round_up(feature_count(args), 16)};
        size_t values = (size_t)work.features * (size_t)work.stride;
        work.vectors = NEW(float, 2 * values + (size_t)work.features * (size_t)work.pitch);
        work.gradients = work.vectors + values;
        work.pairs = work.gradients + values;
#pragma omp for schedule(dynamic, 16)
        for (int row = 0; row < args->grid.rows; row++) {
            load_features(args, &work, row);
            one_row(args, &work, row);
        }
        free(work.vectors);
    }
}

void mlp_cpu_dot_forward(Stream *stream, const InteractArgs *args) {
    (void)stream;
    interact(args, forward_row);
}

void mlp_cpu_dot_backward(Stream *stream, const InteractArgs *args) {
    (void)stream;
    interact(args, backward_row);
}
