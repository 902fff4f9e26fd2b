// The dot interaction on the CPU, with four sums in flight to hide the latency of an addition.
#include "mlp/cpu/cpu.h"
#include "mlp/kernels/interaction.h"
#include "runtime/cpu/vector.h"

enum { BLOCK_ROWS = 16, GROUP = 4 };

typedef float Lanes __attribute__((vector_size(32)));

// In place of a function, since returning a vector would depend on the instruction set.
#define LOAD(lanes, vector, type, column)                          \
    do {                                                           \
        Octet loaded = octet_load(vector, type, (size_t)(column)); \
        memcpy(&(lanes), &loaded, sizeof loaded);                  \
    } while (0)

PORTABLE void find_features(const InteractArgs *args, int row, const char **vectors) {
    int features = feature_count(args);
    for (int i = 0; i < features + GROUP; i++) {
        vectors[i] = feature_vector(args, row, MIN(i, features - 1));
    }
    for (int i = 0; i < features && row + 1 < args->grid.rows; i++) {
        const char *next = feature_vector(args, row + 1, i);
        for (size_t at = 0; at < vector_bytes(args, args->dim); at += 64) {
            __builtin_prefetch(next + at);
        }
    }
}

PORTABLE void forward_row(const InteractArgs *args, Type type, int row, const char **vectors) {
    int features = feature_count(args), stride = features_stride(args->dim);
    char *out = (char *)row_of(args->grid, args->output, row);
    memset(out + (size_t)(args->grid.width - 8) * type_size(type), 0, 8 * type_size(type));
    memcpy(out, vectors[0], (size_t)args->bottom_width * type_size(type));
    for (int i = 0; i < features; i++) {
        for (int j = 0; j < i + args->diagonal; j += GROUP) {
            Lanes sums[GROUP] = {{0}}, x, y;
            for (int column = 0; column < stride; column += 8) {
                LOAD(x, vectors[i], type, column);
                for (int k = 0; k < GROUP; k++) {
                    LOAD(y, vectors[j + k], type, column);
                    sums[k] += x * y;
                }
            }
            float dots[GROUP];
            for (int k = 0; k < GROUP; k++) {
                Lanes s = sums[k];
                dots[k] = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
            }
            for (int k = 0; k < MIN(GROUP, i + args->diagonal - j); k++) {
                typed_store(out, type, (size_t)pair_column(args, i, j + k), dots[k]);
            }
        }
    }
}

// `octets` octets of one feature's gradient, from `column` on.
PORTABLE void backward_columns(const InteractArgs *args, Type type, int row, int feature,
                               const char **vectors, const float *weights, int column, int octets) {
    Lanes sums[2 * GROUP] = {{0}}, x;
    for (int j = 0; j < feature_count(args); j++) {
        for (int k = 0; k < octets; k++) {
            LOAD(x, vectors[j], type, column + 8 * k);
            sums[k] += weights[j] * x;
        }
    }
    for (int k = 0; k < octets; k++) {
        Octet g;
        memcpy(&g, &sums[k], sizeof g);
        if (feature == 0 && args->bottom_width) {
            g = octet_add_scaled(g, 1,
                                 load_some(row_of(args->grid, args->gradient, row), type,
                                           column + 8 * k, args->dim));
        }
        octet_store(feature_gradient(args, row, feature), type, (size_t)column + 8 * (size_t)k, g);
    }
}

PORTABLE void backward_row(const InteractArgs *args, Type type, int row, const char **vectors) {
    int features = feature_count(args), stride = features_stride(args->dim);
    float weights[NET_MAX_DOT_FEATURES];
    for (int i = 0; i < features; i++) {
        for (int j = 0; j < features; j++) {
            weights[j] = pair_weight(args, row_of(args->grid, args->gradient, row), i, j);
        }
        int column = 0;
        for (; column + 64 <= stride; column += 64) {
            backward_columns(args, type, row, i, vectors, weights, column, 8);
        }
        for (; column + 16 <= stride; column += 16) {
            backward_columns(args, type, row, i, vectors, weights, column, 2);
        }
        if (column < stride) {
            backward_columns(args, type, row, i, vectors, weights, column, 1);
        }
    }
}

PORTABLE void either_way(InteractArgs args, Type type, bool backward, int row,
                         const char **vectors) {
    args.grid.type = type;
    if (backward) {
        backward_row(&args, type, row, vectors);
    } else {
        forward_row(&args, type, row, vectors);
    }
}

VECTORISED static void interact_block(const InteractArgs *args, bool backward, int first, int end) {
    const char *vectors[NET_MAX_DOT_FEATURES + GROUP] = {0};
    for (int row = first; row < end; row++) {
        find_features(args, row, vectors);
        if (args->grid.type == TYPE_F32) {
            either_way(*args, TYPE_F32, backward, row, vectors);
        } else {
            either_way(*args, TYPE_BF16, backward, row, vectors);
        }
    }
}

static void interact(const InteractArgs *args, bool backward) {
#pragma omp parallel for if (args->grid.rows > BLOCK_ROWS)
    for (int first = 0; first < args->grid.rows; first += BLOCK_ROWS) {
        interact_block(args, backward, first, MIN(first + BLOCK_ROWS, args->grid.rows));
    }
}

void mlp_cpu_dot_forward(Stream *stream, const InteractArgs *args) {
    (void)stream;
    interact(args, false);
}

void mlp_cpu_dot_backward(Stream *stream, const InteractArgs *args) {
    (void)stream;
    interact(args, true);
}
