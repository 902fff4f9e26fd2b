// Attention in fp32 arithmetic, for any GPU, type and width. Heads pass through shared memory in
// panels of columns.
#include "mlp/ops/cuda/attention.cuh"

// Thread 8 r + c has row r: its scores c, c + 8, ..., and cell c of each panel.
enum {
    TILE = 32,
    PANEL = 64,
    THREADS = 8 * TILE,
    SCORES = TILE / 8,
    MOST_PANELS = ATTENTION_MAX_HEAD_WIDTH / PANEL
};

using Panel = float[TILE][PANEL + 4];
using Cells = float[TILE][TILE + 1];

struct HeadMatrix {
    const void *values;
    int pitch;
};

struct GeneralBlock {
    const AttentionArgs &args;
    Panel &own_panel, &other_panel;
    int first, count, head, own; // the sequence's tokens, their head, and the block's first of them
    int r, c;

    __device__ size_t place(int pitch, int token, int column) const {
        return size_t(first + token) * pitch + head * args.width + column + 8 * c;
    }

    __device__ void load(Panel &to, HeadMatrix from, int token, int column) const {
        bool exists = token + r < count && column + 8 * c < args.width;
        float8_store(to[r], TYPE_F32, 8 * c,
                     exists ? float8_load(from.values, precision_type(args.precision),
                                          place(from.pitch, token + r, column))
                            : float8_zero());
    }

    __device__ void multiply_pairs(float (&dots)[SCORES], HeadMatrix ours, HeadMatrix theirs,
                                   int other) const {
        for (int column = 0; column < args.width; column += PANEL) {
            __syncthreads();
            load(own_panel, ours, own, column);
            load(other_panel, theirs, other, column);
            __syncthreads();
            for (int at = 0; at < min(PANEL, args.width - column); at += 8) {
                Float8 a = float8_load(own_panel[r], TYPE_F32, at);
#pragma unroll
                for (int s = 0; s < SCORES; s++) {
                    Float8 b = float8_load(other_panel[c + 8 * s], TYPE_F32, at);
                    EACH_OF_8(i) {
                        dots[s] += a.v[i] * b.v[i];
                    }
                }
            }
        }
    }

    __device__ void add_rows(Float8 (&sums)[MOST_PANELS], const Cells &weights, HeadMatrix theirs,
                             int other) const {
#pragma unroll
        for (int panel = 0; panel < MOST_PANELS; panel++) {
            if (panel * PANEL < args.width) {
                __syncthreads();
                load(other_panel, theirs, other, panel * PANEL);
                __syncthreads();
#pragma unroll 4
                for (int row = 0; row < TILE; row++) {
                    sums[panel] = float8_add_scaled(sums[panel], weights[r][row],
                                                    float8_load(other_panel[row], TYPE_F32, 8 * c));
                }
            }
        }
    }

    __device__ void store(void *matrix, int pitch, const Float8 (&sums)[MOST_PANELS]) const {
#pragma unroll
        for (int panel = 0; panel < MOST_PANELS; panel++) {
            if (own + r < count && panel * PANEL + 8 * c < args.width) {
                float8_store(matrix, precision_type(args.precision),
                             place(pitch, own + r, panel * PANEL),
                             float8_add_scaled(float8_zero(), 1.0F / args.length, sums[panel]));
            }
        }
    }
};

// A thread to each diagonal of the tile, whose first query and key are `distance` apart.
static __device__ void sum_diagonals(const AttentionArgs &args, const Cells &slopes, int distance) {
    int diagonal = int(threadIdx.x) - (TILE - 1);
    float sum = 0;
    for (int row = max(diagonal, 0); row < min(TILE, TILE + diagonal); row++) {
        sum += slopes[row][row - diagonal];
    }
    bias_sum_add(&args, distance + diagonal, sum); // it is zero if there is no such distance
}

template <AttentionPass PASS>
static __global__ void __launch_bounds__(THREADS)
    attend(const __grid_constant__ AttentionArgs args, int tiles) {
    __shared__ __align__(16) Panel panels[2];
    __shared__ Cells scores, slopes;
    __shared__ uint8_t buckets[TILE][TILE];
    __shared__ float time_sums[PASS == PASS_QUERIES ? TILE : 1][TIME_BUCKETS]; // of each query
    int output_pitch = args.heads * args.width, task = blockIdx.x / tiles;
    void *result = PASS == PASS_OUTPUT    ? args.output
                   : PASS == PASS_QUERIES ? args.q_gradient
                                          : args.k_gradient;
    int result_pitch = PASS == PASS_OUTPUT ? output_pitch : args.pitch;
    clear_spare_rows(args, result, result_pitch);
    if (PASS == PASS_KEYS) {
        clear_spare_rows(args, args.v_gradient, args.pitch);
    }
    if (args.sequences == 0) {
        return;
    }
    int first = args.offsets[task / args.heads],
        count = args.offsets[task / args.heads + 1] - first;
    int own = blockIdx.x % tiles * TILE, r = threadIdx.x / 8, c = threadIdx.x % 8;
    if (own >= count) {
        return;
    }
    GeneralBlock block = {args, panels[0], panels[1], first, count, task % args.heads, own, r, c};
    HeadMatrix q = {args.q, args.pitch}, k = {args.k, args.pitch}, v = {args.v, args.pitch},
               gradient = {args.gradient, output_pitch};
    constexpr bool KEYS = PASS == PASS_KEYS;
    bool sums_times = PASS == PASS_QUERIES && args.time_bias;
    for (int bucket = c; sums_times && bucket < TIME_BUCKETS; bucket += 8) {
        time_sums[r][bucket] = 0;
    }
    Float8 sums[MOST_PANELS] = {}, v_sums[MOST_PANELS] = {};
    for (int other = KEYS ? own : 0; other < (KEYS ? count : own + 1); other += TILE) {
        float dots[SCORES] = {}, gradients[SCORES] = {};
        block.multiply_pairs(dots, KEYS ? k : q, KEYS ? q : k, other);
        if (PASS != PASS_OUTPUT) {
            block.multiply_pairs(gradients, KEYS ? v : gradient, KEYS ? gradient : v, other);
        }
#pragma unroll
        for (int s = 0; s < SCORES; s++) {
            int column = c + 8 * s, i = KEYS ? other + column : own + r,
                j = KEYS ? own + r : other + column;
            bool seen = j <= i && i < count;
            float x = dots[s] + (seen && args.distance_bias ? args.distance_bias[i - j] : 0);
            if (args.time_bias) {
                int bucket =
                    seen ? time_bucket(args.next_times[first + i], args.times[first + j]) : 0;
                buckets[r][column] = bucket;
                x += args.time_bias[bucket];
            }
            float gate = 1 / (1 + expf(-x)), value = x * gate;
            scores[r][column] = seen ? value : 0;
            slopes[r][column] = seen ? gradients[s] * (gate + value * (1 - gate)) : 0;
        }
        block.add_rows(sums, PASS == PASS_OUTPUT ? scores : slopes,
                       PASS == PASS_OUTPUT ? v
                       : KEYS              ? q
                                           : k,
                       other);
        if (KEYS) {
            block.add_rows(v_sums, scores, gradient, other);
        }
        if (PASS == PASS_QUERIES && args.distance_bias) {
            sum_diagonals(args, slopes, own - other);
        }
        for (int column = 0; sums_times && c == 0 && column < TILE; column++) {
            time_sums[r][buckets[r][column]] += slopes[r][column];
        }
    }
    block.store(result, result_pitch, sums);
    if (KEYS) {
        block.store(args.v_gradient, args.pitch, v_sums);
    }
    __syncthreads();
    if (sums_times && threadIdx.x < TIME_BUCKETS) {
        float sum = 0;
        for (int row = 0; row < TILE; row++) {
            sum += time_sums[row][threadIdx.x];
        }
        bias_sum_add(&args, args.length + threadIdx.x, sum);
    }
}

void attention_general(Stream *stream, const AttentionArgs *args, AttentionPass pass) {
    int tiles = divide_up(MAX(1, MIN(args->length, args->tokens)), TILE);
    auto kernel = pass == PASS_OUTPUT    ? attend<PASS_OUTPUT>
                  : pass == PASS_QUERIES ? attend<PASS_QUERIES>
                                         : attend<PASS_KEYS>;
    cuda_launch(stream, kernel, MAX(1, args->sequences * args->heads * tiles), THREADS, 0, *args,
                tiles);
}
