// The gradients of several layers' weights and biases in one kernel, on Hopper. One layer has too
// few tiles to fill the GPU. Where all of them together still have, the batch's rows are split, and
// a second kernel adds up the splits in order. A bias's gradient is a product with ones.
#include "mlp/ops/cuda/cuda.cuh"
#include "mlp/ops/cuda/tiles.cuh"

enum { THREADS = 288, ONES_BYTES = 1024 };

// The first split writes the gradients themselves. Each later one has `values` partial sums: for
// every layer, those of its weights and then those of its bias.
struct RowSplits {
    LayerGradient layers[MOST_LAYER_GRADIENTS];
    int64_t first_value[MOST_LAYER_GRADIENTS], values;
    float *partials;
    int count;
};

struct LayerProducts {
    CUtensorMap dy[MOST_LAYER_GRADIENTS], x[MOST_LAYER_GRADIENTS];
    RowSplits splits;
    int tiles_end[MOST_LAYER_GRADIENTS], tiles;
    int rows, split_rows;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

struct Piece {
    int layer, split, row, column, first, end;
};

// Clusters that run together are in the same split, and so share their operands in the cache.
template <int COLUMNS, typename Visit>
static __device__ __forceinline__ void each_piece(const LayerProducts &p, Visit visit) {
    for (int piece = blockIdx.x / 2; piece < p.splits.count * p.tiles; piece += gridDim.x / 2) {
        int split = piece / p.tiles, tile = piece % p.tiles, layer = 0;
        while (tile >= p.tiles_end[layer]) {
            layer++;
        }
        tile -= layer ? p.tiles_end[layer - 1] : 0;
        int across = (p.splits.layers[layer].in + COLUMNS - 1) / COLUMNS,
            first = split * p.split_rows;
        visit(Piece{layer, split, tile / across * TILE_ROWS, tile % across * COLUMNS, first,
                    min(first + p.split_rows, p.rows)});
    }
}

template <int COLUMNS, typename Ring>
static __device__ __forceinline__ void multiply(const LayerProducts &p, Ring ring, int half) {
    float sums[COLUMNS / 2] = {}, bias_sums[4] = {};
    each_piece<COLUMNS>(p, [&](Piece piece) {
        const LayerGradient &layer = p.splits.layers[piece.layer];
        // The tiles of a row take turns with the bias, so that none falls behind the others.
        int across = (layer.in + COLUMNS - 1) / COLUMNS;
        bool with_bias =
            layer.bias && piece.column / COLUMNS == (int(blockIdx.x % 2) * 2 + half) % across;
        if (with_bias) {
            ring.multiply(sums, half, piece.end - piece.first, [&](uint64_t a, int add) {
                warpgroup_product<true, false>(bias_sums, a, operand(ring.own_memory(), 16), add);
            });
            sums_ready(bias_sums);
        } else {
            ring.multiply(sums, half, piece.end - piece.first, [](uint64_t, int) {});
        }
        float *partials = p.splits.partials + (piece.split - 1) * p.splits.values +
                          p.splits.first_value[piece.layer];
        float *weights = piece.split ? partials : layer.weights;
        float *bias = piece.split ? partials + int64_t{layer.out} * layer.in : layer.bias;
        int lane = threadIdx.x % 32, column = piece.column + lane % 4 * 2;
        int row = piece.row + blockIdx.x % 2 * BLOCK_ROWS + half * BOX +
                  threadIdx.x % 128 / 32 * 16 + lane / 4;
#pragma unroll
        for (int r = 0; r < 2; r++, row += 8) {
            float *to = weights + int64_t{row} * layer.in + column;
#pragma unroll
            for (int group = 0; group < COLUMNS / 8; group++) {
                if (row < layer.out && column + 8 * group < layer.in) {
                    *reinterpret_cast<float2 *>(to + 8 * group) = {sums[4 * group + 2 * r],
                                                                   sums[4 * group + 2 * r + 1]};
                }
            }
            if (with_bias && row < layer.out && lane % 4 == 0) {
                bias[row] = bias_sums[2 * r];
            }
        }
    });
}

#endif

template <int COLUMNS>
static TILES_KERNEL(THREADS) multiply_layers(const __grid_constant__ LayerProducts p) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    Ring<COLUMNS, ONES_BYTES, true, false> ring;
    if (threadIdx.x < ONES_BYTES / 4) {
        static_cast<__nv_bfloat162 *>(__cvta_shared_to_generic(ring.own_memory()))[threadIdx.x] =
            __float2bfloat162_rn(1);
    }
    fence_for_copies();
    ring.open();
    int warpgroup = __shfl_sync(~0U, threadIdx.x / 128, 0);
    if (warpgroup < 2) {
        multiply<COLUMNS>(p, ring, warpgroup);
    } else if (threadIdx.x % 128 == 0) {
        each_piece<COLUMNS>(p, [&](Piece piece) {
            ring.load(p.dy[piece.layer], p.x[piece.layer], piece.row, piece.column, piece.first,
                      piece.end);
        });
        ring.close();
    }
#endif
}

static __global__ void add_splits(const __grid_constant__ RowSplits splits) {
    const LayerGradient &layer = splits.layers[blockIdx.y];
    int64_t weights = int64_t{layer.out} * layer.in;
    GRID_LOOP(i, (weights + (layer.bias ? layer.out : 0)) / 8) {
        float *to = 8 * i < weights ? layer.weights + 8 * i : layer.bias + (8 * i - weights);
        const float *from = splits.partials + splits.first_value[blockIdx.y] + 8 * i;
        Float8 sum = column_load(to, 0);
#pragma unroll 4
        for (int split = 1; split < splits.count; split++, from += splits.values) {
            sum = float8_add_scaled(sum, 1, column_load(from, 0));
        }
        float8_store(to, TYPE_F32, 0, sum);
    }
}

struct LayerTiling {
    int columns, splits, split_rows;
    double microseconds;
};

static int tiles_of(const LayerGradient &layer, int columns) {
    return divide_up(layer.out, TILE_ROWS) * divide_up(layer.in, columns);
}

// The quickest by an H100's times, with no more splits than fill the clusters once. It depends on
// the shapes and the model of GPU alone.
static LayerTiling choose_tiling(const LayerGradientsArgs *args, int64_t values, int clusters,
                                 size_t room) {
    LayerTiling best = {.microseconds = INFINITY};
    for (int columns : {256, 128}) {
        int64_t tiles = 0;
        for (int i = 0; i < args->count; i++) {
            tiles += tiles_of(args->layers[i], columns);
        }
        int64_t most = MIN(MAX(clusters / tiles, 1), 1 + int64_t(room / sizeof(float)) / values);
        for (int wanted = 1; wanted <= most; wanted++) {
            int stages = divide_up(args->rows, wanted * BOX),
                splits = divide_up(args->rows, stages * BOX);
            double time = divide_up(tiles * splits, clusters) * (stages + 5) *
                              (columns == 256 ? 0.62 : 0.37) +
                          (splits > 1 ? 2.5 + 3e-6 * splits * values : 0);
            best =
                time < best.microseconds ? LayerTiling{columns, splits, stages * BOX, time} : best;
        }
    }
    return best;
}

bool mlp_cuda_grouped_layer_gradients(Stream *stream, const LayerGradientsArgs *args) {
    if (!tiles_available<multiply_layers<256>>(stream, args->precision)) {
        return false;
    }
    LayerProducts p = {.splits = {.partials = static_cast<float *>(stream->scratch)},
                       .rows = args->rows};
    int64_t largest = 0;
    for (int i = 0; i < args->count; i++) {
        const LayerGradient &layer = p.splits.layers[i] = args->layers[i];
        p.dy[i] = boxes_of(layer.dy, args->rows, layer.out);
        p.x[i] = boxes_of(layer.x, args->rows, layer.in);
        p.splits.first_value[i] = p.splits.values;
        p.splits.values += int64_t{layer.out} * (layer.in + 1);
        largest = MAX(largest, p.splits.values - p.splits.first_value[i]);
    }
    const DeviceInfo &info = stream->device->info;
    int clusters = MAX(info.processors * (args->beside_rows ? 4 : 5) / 10, 1);
    LayerTiling tiling = choose_tiling(args, p.splits.values, clusters, info.scratch_bytes);
    for (int i = 0; i < args->count; i++) {
        p.tiles_end[i] = p.tiles += tiles_of(args->layers[i], tiling.columns);
    }
    p.splits.count = tiling.splits;
    p.split_rows = tiling.split_rows;
    int pieces = p.tiles * tiling.splits;
    cuda_launch(stream, tiling.columns == 256 ? multiply_layers<256> : multiply_layers<128>,
                2 * divide_up(pieces, divide_up(pieces, clusters)), THREADS, TILES_SHARED_BYTES, p);
    if (tiling.splits > 1) {
        cuda_launch(stream, add_splits, dim3(cuda_blocks(stream, largest / 8, 128), args->count),
                    128, 0, p.splits);
    }
    return true;
}
