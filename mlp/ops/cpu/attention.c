// Attention on the CPU, in fp32. A thread takes one head of one sequence. It goes through the keys
// a tile at a time, and for each through the queries that see them.
#include "mlp/ops/kernels/attention.h"
#include "mlp/ops/cpu/cpu.h"
#include "mlp/ops/cpu/small_product.h"
#include "runtime/base/memory.h"
#include "runtime/base/vector.h"

#include <omp.h>

enum { KEYS = SMALL_COLUMNS, QUERIES = 64 };

// A thread's matrices. Rows have `pitch` values, and zeros pad both rows and columns.
typedef struct HeadWork {
    const AttentionArgs *args;
    SmallMultiply *multiply;
    int pitch;
    int first, count, head;           // the sequence's tokens, and which of their heads
    float *q, *gradient, *sums;       // a row for each query; sums are the output or q's gradient
    float *k, *v, *k_sums, *v_sums;   // [KEYS][pitch]
    float *k_across, *v_across;       // [width][KEYS]
    float *scores, *slopes;           // [QUERIES][KEYS]: then N A, and N times the scores' gradient
    float *distances, *distance_sums; // [length + KEYS], from the greatest distance down
    float *time_sums;                 // [TIME_BUCKETS]
    uint8_t *buckets;                 // [QUERIES][KEYS]
} HeadWork;

// Tokens are counted from the sequence's first.
typedef struct ScoreTile {
    int query, queries, key, keys;
} ScoreTile;

// To a few units in the last place, without a call, so that it is vectorised. Far out it is exactly
// 0, which keeps slow subnormal numbers out of the products.
PORTABLE float sigmoid(float x) {
    float power = x > -40 ? -x : 40;
    power = power > -40 ? power : -40;
    float shifted = power * 1.44269504F + 0x1.8p23F, twos = shifted - 0x1.8p23F;
    float r = power - twos * 0.693359375F + twos * 2.12194440e-4F;
    float series =
        1 +
        r * (1 + r * (0.49999994F +
                      r * (0.16666521F + r * (0.04166839F + r * (0.00836871F + r * 0.00138146F)))));
    float value = 1 / (1 + float_from_bits(float_bits(series) + (float_bits(shifted) << 23)));
    return x > -40 ? value : 0;
}

PORTABLE char *head_row(const HeadWork *work, const void *matrix, int pitch, int token) {
    size_t index =
        (size_t)(work->first + token) * (size_t)pitch + (size_t)(work->head * work->args->width);
    return (char *)matrix + index * type_size(precision_type(work->args->precision));
}

// Rows past the sequence's end get zeros.
PORTABLE void load_rows(const HeadWork *work, float *to, const void *matrix, int pitch, int token,
                        int rows) {
    for (int row = 0; row < rows; row++, to += work->pitch) {
        if (token + row < work->count) {
            copy_vector(to, TYPE_F32, head_row(work, matrix, pitch, token + row),
                        precision_type(work->args->precision), work->args->width);
        } else {
            memset(to, 0, (size_t)work->args->width * sizeof *to);
        }
    }
}

// Divides them by N.
PORTABLE void store_rows(const HeadWork *work, void *matrix, int pitch, int token, int rows,
                         float *from) {
    float scale = 1 / (float)work->args->length;
    int width = work->args->width;
    for (int row = 0; row < rows; row++, from += work->pitch) {
#pragma omp simd
        for (int i = 0; i < width; i++) {
            from[i] *= scale;
        }
        copy_vector(head_row(work, matrix, pitch, token + row),
                    precision_type(work->args->precision), from, TYPE_F32, width);
    }
}

PORTABLE void transpose_keys(const HeadWork *work, float *restrict to, const float *from) {
    for (int key = 0; key < KEYS; key++) {
#pragma GCC unroll 8
        for (int i = 0; i < work->args->width; i++) {
            to[i * KEYS + key] = from[key * work->pitch + i];
        }
    }
}

// cells [queries][KEYS] = the queries' rows of `matrix`, times `across`.
PORTABLE void multiply_pairs(const HeadWork *work, ScoreTile tile, float *cells,
                             const float *matrix, const float *across) {
    work->multiply(&(SmallProduct){.rows = (int)round_up(tile.queries, SMALL_ROWS),
                                   .columns = KEYS,
                                   .terms = work->args->width,
                                   .a = matrix + tile.query * work->pitch,
                                   .a_row_step = work->pitch,
                                   .a_term_step = 1,
                                   .b = across,
                                   .b_pitch = KEYS,
                                   .c = cells,
                                   .c_pitch = KEYS});
}

// Adds the keys' rows, weighted by `cells`, to the queries' sums.
PORTABLE void sum_over_keys(const HeadWork *work, ScoreTile tile, const float *cells,
                            const float *rows) {
    work->multiply(&(SmallProduct){.rows = (int)round_up(tile.queries, SMALL_ROWS),
                                   .columns = work->pitch,
                                   .terms = tile.keys,
                                   .a = cells,
                                   .a_row_step = KEYS,
                                   .a_term_step = 1,
                                   .b = rows,
                                   .b_pitch = work->pitch,
                                   .c = work->sums + tile.query * work->pitch,
                                   .c_pitch = work->pitch,
                                   .accumulate = tile.key > 0});
}

// Adds the queries' rows of `matrix`, weighted by `cells`, to the keys' sums.
PORTABLE void sum_over_queries(const HeadWork *work, ScoreTile tile, float *sums,
                               const float *cells, const float *matrix) {
    work->multiply(&(SmallProduct){.rows = (int)round_up(tile.keys, SMALL_ROWS),
                                   .columns = work->pitch,
                                   .terms = tile.queries,
                                   .a = cells,
                                   .a_row_step = 1,
                                   .a_term_step = KEYS,
                                   .b = matrix + tile.query * work->pitch,
                                   .b_pitch = work->pitch,
                                   .c = sums,
                                   .c_pitch = work->pitch,
                                   .accumulate = tile.query > tile.key});
}

// How many of the tile's keys a query sees.
PORTABLE int keys_seen(ScoreTile tile, int row) {
    return MIN(tile.query + row - tile.key + 1, KEYS);
}

// Where a query's distance to the tile's first key lies in `distances`.
PORTABLE int distance_place(const HeadWork *work, ScoreTile tile, int row) {
    return work->args->length - 1 - (tile.query + row - tile.key);
}

PORTABLE void add_time_bias(const HeadWork *work, ScoreTile tile) {
    const AttentionArgs *args = work->args;
    const int64_t *times = args->times + work->first + tile.key;
    for (int row = 0; row < tile.queries; row++) {
        int64_t next_time = args->next_times[work->first + tile.query + row];
        for (int key = 0; key < keys_seen(tile, row); key++) {
            int bucket = time_bucket(next_time, times[key]);
            work->buckets[row * KEYS + key] = (uint8_t)bucket;
            work->scores[row * KEYS + key] += args->time_bias[bucket];
        }
    }
}

PORTABLE void activate_scores(const HeadWork *work, ScoreTile tile, bool backward) {
    for (int row = 0; row < tile.queries; row++) {
        float *scores = work->scores + row * KEYS, *slopes = work->slopes + row * KEYS;
        const float *distances = work->distances + distance_place(work, tile, row);
        int seen = keys_seen(tile, row);
#pragma omp simd
        for (int key = 0; key < KEYS; key++) {
            float x = scores[key] + distances[key], gate = sigmoid(x), value = x * gate;
            scores[key] = key < seen ? value : 0;
            if (backward) {
                float slope = slopes[key] * (gate + value * (1 - gate));
                slopes[key] = key < seen ? slope : 0;
            }
        }
    }
}

PORTABLE void sum_bias_gradients(const HeadWork *work, ScoreTile tile) {
    for (int row = 0; work->args->distance_bias && row < tile.queries; row++) {
        float *sums = work->distance_sums + distance_place(work, tile, row);
#pragma omp simd
        for (int key = 0; key < KEYS; key++) {
            sums[key] += work->slopes[row * KEYS + key];
        }
    }
    for (int row = 0; work->args->time_bias && row < tile.queries; row++) {
        for (int key = 0; key < keys_seen(tile, row); key++) {
            work->time_sums[work->buckets[row * KEYS + key]] += work->slopes[row * KEYS + key];
        }
    }
}

// Hands `count` partial sums over to the exact ones from `index` on, and clears them.
static void flush_sums(const AttentionArgs *args, int index, float *parts, ptrdiff_t step,
                       int count) {
    for (int i = 0; i < count; i++) {
        bias_sum_add(args, index + i, parts[i * step]);
        parts[i * step] = 0;
    }
}

PORTABLE void attend_tile(const HeadWork *work, ScoreTile tile, bool backward) {
    multiply_pairs(work, tile, work->scores, work->q, work->k_across);
    if (work->args->time_bias) {
        add_time_bias(work, tile);
    }
    if (!backward) {
        activate_scores(work, tile, false);
        sum_over_keys(work, tile, work->scores, work->v);
        return;
    }
    multiply_pairs(work, tile, work->slopes, work->gradient, work->v_across);
    activate_scores(work, tile, true);
    sum_bias_gradients(work, tile);
    sum_over_keys(work, tile, work->slopes, work->k);
    sum_over_queries(work, tile, work->k_sums, work->slopes, work->q);
    sum_over_queries(work, tile, work->v_sums, work->scores, work->gradient);
}

VECTORISED static void attend_head(const HeadWork *work, bool backward) {
    const AttentionArgs *args = work->args;
    int count = work->count, rows = (int)round_up(count, SMALL_ROWS);
    int output_pitch = args->heads * args->width;
    load_rows(work, work->q, args->q, args->pitch, 0, rows);
    if (backward) {
        load_rows(work, work->gradient, args->gradient, output_pitch, 0, rows);
    }
    for (int key = 0; key < count; key += KEYS) {
        int keys = MIN(KEYS, count - key);
        load_rows(work, work->k, args->k, args->pitch, key, KEYS);
        load_rows(work, work->v, args->v, args->pitch, key, KEYS);
        transpose_keys(work, work->k_across, work->k);
        if (backward) {
            transpose_keys(work, work->v_across, work->v);
        }
        for (int query = key; query < count; query += QUERIES) {
            attend_tile(work, (ScoreTile){query, MIN(QUERIES, count - query), key, keys}, backward);
        }
        float *finished = work->sums + key * work->pitch; // these queries see no later key
        if (backward) {
            store_rows(work, args->q_gradient, args->pitch, key, keys, finished);
            store_rows(work, args->k_gradient, args->pitch, key, keys, work->k_sums);
            store_rows(work, args->v_gradient, args->pitch, key, keys, work->v_sums);
        } else {
            store_rows(work, args->output, output_pitch, key, keys, finished);
        }
    }
    if (backward && has_bias(args)) {
        flush_sums(args, 0, work->distance_sums + args->length - 1, -1, count);
        flush_sums(args, args->length, work->time_sums, 1, TIME_BUCKETS);
    }
}

// Lays the matrices out from `room` on, unless it is NULL. Returns their number of floats.
static size_t place_work(HeadWork *work, float *room) {
    int length = work->args->length, queries = (int)round_up(length, SMALL_ROWS) * work->pitch;
    int keys = KEYS * work->pitch, cells = QUERIES * KEYS;
    const struct {
        float **matrix;
        int count;
    } parts[] = {{&work->q, queries},
                 {&work->gradient, queries},
                 {&work->sums, queries},
                 {&work->k, keys},
                 {&work->v, keys},
                 {&work->k_sums, keys},
                 {&work->v_sums, keys},
                 {&work->k_across, keys},
                 {&work->v_across, keys},
                 {&work->scores, cells},
                 {&work->slopes, cells},
                 {&work->distances, length + KEYS},
                 {&work->distance_sums, length + KEYS},
                 {&work->time_sums, TIME_BUCKETS}};
    size_t used = 0;
    for (int i = 0; i < COUNT_OF(parts); i++) {
        *parts[i].matrix = room ? room + used : NULL;
        used += (size_t)round_up(parts[i].count, 16);
    }
    return used;
}

static void attend(Stream *stream, const AttentionArgs *args, bool backward) {
    HeadWork work = {.args = args,
                     .multiply = small_multiply_for_this_cpu(),
                     .pitch = (int)round_up(args->width, SMALL_COLUMNS)};
    int tasks = args->sequences * args->heads, threads = MAX(1, MIN(tasks, omp_get_max_threads()));
    size_t bytes = place_work(&work, NULL) * sizeof(float);
    char *room = stream_workspace(stream, bytes * (size_t)threads + 64);
    room += -(uintptr_t)room % 64;
#pragma omp parallel firstprivate(work) if (threads > 1) num_threads(threads)
    {
        uint8_t buckets[QUERIES * KEYS];
        work.buckets = buckets;
        place_work(&work, memset(room + bytes * (size_t)omp_get_thread_num(), 0, bytes));
        for (int i = 0; args->distance_bias && i < args->length; i++) {
            work.distances[args->length - 1 - i] = args->distance_bias[i];
        }
#pragma omp for schedule(dynamic)
        for (int task = 0; task < tasks; task++) {
            work.first = args->offsets[task / args->heads];
            work.count = args->offsets[task / args->heads + 1] - work.first;
            work.head = task % args->heads;
            attend_head(&work, backward);
        }
    }
}

static void clear_spare_rows(const AttentionArgs *args, void *matrix, int pitch) {
    size_t size = type_size(precision_type(args->precision));
    for (int row = args->sequences ? args->offsets[args->sequences] : 0; row < args->tokens;
         row++) {
        memset((char *)matrix + (size_t)row * (size_t)pitch * size, 0,
               (size_t)(args->heads * args->width) * size);
    }
}

void mlp_cpu_attention(Stream *stream, const AttentionArgs *args) {
    attend(stream, args, false);
    clear_spare_rows(args, args->output, args->heads * args->width);
}

void mlp_cpu_attention_backward(Stream *stream, const AttentionArgs *args) {
    int sums = has_bias(args) ? bias_sum_count(args) : 0;
    if (sums > 0) {
        memset(args->workspace, 0, (size_t)sums * sizeof(ExactSum));
    }
    attend(stream, args, true);
    for (int i = 0; i < sums; i++) {
        bias_gradient_item(args, i);
    }
    clear_spare_rows(args, args->q_gradient, args->pitch);
    clear_spare_rows(args, args->k_gradient, args->pitch);
    clear_spare_rows(args, args->v_gradient, args->pitch);
}
