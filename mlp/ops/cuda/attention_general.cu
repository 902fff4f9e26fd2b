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

struct GeneralBlock {
    const AttentionArgs &args;
    HeadTile tile;
    Panel &own_panel, &other_panel;
    int r, c;

    __device__ void load(Panel &to, HeadMatrix from, int token, int column) const {
        bool exists = token + r < tile.count && column + 8 * c < args.width;
        size_t index = tile.index(from, token + r) + column + 8 * c;
        float8_store(to[r], TYPE_F32, 8 * c,
                     exists ? float8_load(from.values, precision_type(args.precision), index)
                            : float8_zero());
    }

    __device__ void multiply_pairs(float (&dots)[SCORES], HeadMatrix ours, HeadMatrix theirs,
                                   int other) const {
        for (int column = 0; column < args.width; column += PANEL) {
            __syncthreads();
            load(own_panel, ours, tile.own, column);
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

    __device__ void store(HeadMatrix to, const Float8 (&sums)[MOST_PANELS]) const {
#pragma unroll
        for (int panel = 0; panel < MOST_PANELS; panel++) {
            if (int column = panel * PANEL + 8 * c;
                tile.own + r < tile.count && column < args.width) {
                float8_store(const_cast<void *>(to.values), precision_type(args.precision),
                             tile.index(to, tile.own + r) + column,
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
    attend_in_panels(const __grid_constant__ AttentionArgs args, TileGrid grid) {
    constexpr bool KEYS = PASS == PASS_KEYS;
    __shared__ __align__(16) Panel panels[2];
    __shared__ Cells scores, slopes; // N A, and N times the scores' gradient
    await_predecessor();
    HeadTile tile = grid.find<PASS>(args);
    clear_for_pass<PASS>(args);
    if (tile.own >= tile.count) {
        return;
    }
    int own = tile.own, r = threadIdx.x / 8, c = threadIdx.x % 8;
    GeneralBlock block = {args, tile, panels[0], panels[1], r, c};
    PassMatrices matrices = matrices_of<PASS>(args);
    Float8 sums[2][MOST_PANELS] = {};
    TimeRun run;
    for (int other = KEYS ? own : 0; other < (KEYS ? tile.count : own + 1); other += TILE) {
        float dots[SCORES] = {}, gradients[SCORES] = {};
        block.multiply_pairs(dots, matrices.own[0], matrices.other[0], other);
        if (PASS != PASS_OUTPUT) {
            block.multiply_pairs(gradients, matrices.own[1], matrices.other[1], other);
        }
#pragma unroll
        for (int s = 0; s < SCORES; s++) {
            int column = c + 8 * s, i = KEYS ? other + column : own + r,
                j = KEYS ? own + r : other + column;
            scores[r][column] = slopes[r][column] = 0;
            if (j > i || i >= tile.count) {
                continue;
            }
            int bucket = args.time_bias ? time_bucket(args.next_times[tile.first + i],
                                                      args.times[tile.first + j])
                                        : 0;
            float x = dots[s] + (args.distance_bias ? args.distance_bias[i - j] : 0) +
                      (args.time_bias ? args.time_bias[bucket] : 0);
            float gate = 1 / (1 + expf(-x)), value = x * gate;
            scores[r][column] = value;
            slopes[r][column] = gradients[s] * (gate + value * (1 - gate));
            if (PASS == PASS_QUERIES && args.time_bias) {
                run.add(args, bucket, slopes[r][column]);
            }
        }
        if (PASS != PASS_OUTPUT) {
            block.add_rows(sums[0], slopes, matrices.other[0], other);
        }
        if (PASS != PASS_QUERIES) {
            block.add_rows(sums[KEYS], scores, matrices.other[1], other);
        } else if (args.distance_bias) {
            sum_diagonals(args, slopes, own - other);
        }
    }
    run.finish(args);
    block.store(matrices.results[0], sums[0]);
    if (KEYS) {
        block.store(matrices.results[1], sums[1]);
    }
}

void attention_general(Stream *stream, const AttentionArgs *args, AttentionPass pass) {
    const decltype(&attend_in_panels<PASS_OUTPUT>) kernels[] = {
        attend_in_panels<PASS_OUTPUT>, attend_in_panels<PASS_KEYS>, attend_in_panels<PASS_QUERIES>};
    TileGrid grid(args, TILE);
    cuda_chain(stream, kernels[pass], grid.blocks(), THREADS, 0, *args, grid);
}
