// The gradients of several layers' weights and biases in one kernel, on Hopper. One layer has too
// few tiles to fill the GPU. Where all of them together still have, the batch's rows are split, and
// a second kernel adds up the splits in order. Without splits, the kernel may update the
// weights itself. A bias's gradient is a product with ones.
#include "mlp/ops/cuda/cuda.cuh"
#include "mlp/ops/cuda/tiles.cuh"

extern "C" {
#include "optim/kernels.h"
}

enum {
    THREADS = 288,
    ONES_BYTES = 1024,
    PATCH_ROWS = 16,
    PATCH_BYTES = PATCH_ROWS * BOX * sizeof(float)
};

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
    DenseUpdateArgs update;
};

// What becomes of four gradients that belong at an address. A thread first fetches what it needs
// for AT_ONCE such cells.
struct Storing {
    static constexpr int AT_ONCE = 8;

    static __device__ void prefetch(const DenseUpdateArgs &, const float *, int) {
    }
    static __device__ DensePiece fetch(const DenseUpdateArgs &, const float *) {
        return {};
    }
    static __device__ void take(const DenseUpdateArgs &, float *address, DensePiece, Float8 g) {
        float8_store_four(address, TYPE_F32, 0, g);
    }
};

template <OptimizerKind kind> struct Updating {
    static constexpr int AT_ONCE = kind == OPTIMIZER_ADAM || kind == OPTIMIZER_FTRL ? 2 : 4;

    // Two neighbouring lanes bring so many values into the cache.
    static __device__ void prefetch(const DenseUpdateArgs &update, const float *address,
                                    int count) {
        for (int i = threadIdx.x % 2; i <= optimizer_state_count(kind); i += 2) {
            bulk_prefetch((i ? update.state[i - 1] : update.weights) + (address - update.gradient),
                          count * sizeof(float));
        }
    }
    static __device__ DensePiece fetch(const DenseUpdateArgs &update, const float *address) {
        return dense_piece_at(kind, &update, address - update.gradient);
    }
    static __device__ void take(const DenseUpdateArgs &update, float *address, DensePiece piece,
                                Float8 g) {
        dense_piece_update(kind, &update, address - update.gradient, piece, g);
    }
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

// A warp's sums pass through a patch of shared memory, BOX columns at a time, so that it reaches
// global memory in whole lines. `to` is their place in a matrix, which ends so many rows and
// columns from there.
template <int COLUMNS, typename Sink>
static __device__ __forceinline__ void hand_over(const DenseUpdateArgs &update,
                                                 const float (&sums)[COLUMNS / 2], float *patch,
                                                 float *to, int pitch, int rows, int columns) {
    int lane = threadIdx.x % 32;
    auto cell = [&](int row, int number) { return patch + row * BOX + (number ^ row % 4 * 2) * 4; };
    if (lane / 2 < rows) {
        Sink::prefetch(update, to + lane / 2 * pitch, min(columns, COLUMNS));
    }
#pragma unroll
    for (int box = 0; box < COLUMNS / BOX; box++) {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 16; i++) {
            auto pairs =
                reinterpret_cast<float2 *>(cell(lane / 4 + i % 2 * 8, i / 2 * 2 + lane % 4 / 2));
            pairs[lane % 2] = {sums[32 * box + 2 * i], sums[32 * box + 2 * i + 1]};
        }
        __syncwarp();
        int column = box * BOX + lane % 16 * 4, end = column < columns ? min(rows, PATCH_ROWS) : 0;
#pragma unroll 1
        for (int first = lane / 16; first < end; first += 2 * Sink::AT_ONCE) {
            DensePiece pieces[Sink::AT_ONCE];
#pragma unroll
            for (int i = 0; i < Sink::AT_ONCE; i++) {
                pieces[i] = Sink::fetch(update, to + min(first + 2 * i, end - 1) * pitch + column);
            }
#pragma unroll
            for (int i = 0, row = first; i < Sink::AT_ONCE; i++, row += 2) {
                if (row < end) {
                    Sink::take(update, to + row * pitch + column, pieces[i],
                               float8_load_four(cell(row, lane % 16), 0));
                }
            }
        }
    }
}

template <typename Sink>
static __device__ __forceinline__ void hand_over_bias(const DenseUpdateArgs &update,
                                                      const float (&sums)[4], float *patch,
                                                      float *to, int rows) {
    int lane = threadIdx.x % 32;
    __syncwarp();
    if (lane % 4 == 0) {
        patch[lane / 4] = sums[0];
        patch[lane / 4 + 8] = sums[2];
    }
    __syncwarp();
    if (4 * lane < min(rows, PATCH_ROWS)) {
        Sink::take(update, to + 4 * lane, Sink::fetch(update, to + 4 * lane),
                   float8_load_four(patch, 4 * lane));
    }
}

template <int COLUMNS, typename Sink, typename Ring>
static __device__ __forceinline__ void multiply(const LayerProducts &p, Ring ring, int half) {
    auto patch = static_cast<float *>(
        __cvta_shared_to_generic(ring.own_memory() + ONES_BYTES + threadIdx.x / 32 * PATCH_BYTES));
    each_piece<COLUMNS>(p, [&](Piece piece) {
        const LayerGradient &layer = p.splits.layers[piece.layer];
        int top = piece.row + blockIdx.x % 2 * BLOCK_ROWS + half * BOX;
        if (top >= layer.out) {
            ring.skip(piece.end - piece.first);
            return;
        }
        // The tiles of a row take turns with the bias, so that none falls behind the others.
        int across = (layer.in + COLUMNS - 1) / COLUMNS;
        bool with_bias =
            layer.bias && piece.column / COLUMNS == (int(blockIdx.x % 2) * 2 + half) % across;
        float sums[COLUMNS / 2] = {}, bias_sums[4] = {};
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
        int row = top + threadIdx.x % 128 / 32 * PATCH_ROWS;
        if (with_bias) {
            hand_over_bias<Sink>(p.update, bias_sums, patch, bias + row, layer.out - row);
        }
        hand_over<COLUMNS, Sink>(p.update, sums, patch,
                                 weights + int64_t{row} * layer.in + piece.column, layer.in,
                                 layer.out - row, layer.in - piece.column);
    });
}

#endif

template <int COLUMNS, typename Sink = Storing>
static TILES_KERNEL(THREADS) multiply_layers(const __grid_constant__ LayerProducts p) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    Ring<COLUMNS, ONES_BYTES + 8 * PATCH_BYTES, true, false> ring;
    if (threadIdx.x < ONES_BYTES / 4) {
        static_cast<__nv_bfloat162 *>(__cvta_shared_to_generic(ring.own_memory()))[threadIdx.x] =
            __float2bfloat162_rn(1);
    }
    fence_for_copies();
    ring.open();
    await_predecessor(false);
    int warpgroup = __shfl_sync(~0U, threadIdx.x / 128, 0);
    if (warpgroup < 2) {
        multiply<COLUMNS, Sink>(p, ring, warpgroup);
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

// Whether the update's range holds these layers' tensors and no others.
static bool update_is_theirs(const LayerGradientsArgs *args) {
    const DenseUpdateArgs &update = args->update;
    int64_t left = update.count;
    auto claim = [&](const float *tensor, int64_t values) {
        left -= round_up(values, TENSOR_ALIGNMENT);
        return tensor >= update.gradient && tensor < update.gradient + update.count;
    };
    for (const LayerGradient *layer = args->layers; layer < args->layers + args->count; layer++) {
        if (!claim(layer->weights, int64_t{layer->out} * layer->in) ||
            (layer->bias && !claim(layer->bias, layer->out))) {
            return false;
        }
    }
    return left == 0;
}

bool mlp_cuda_grouped_layer_gradients(Stream *stream, const LayerGradientsArgs *args) {
    if (!tiles_available<multiply_layers<256>>(stream, args->precision)) {
        return false;
    }
    LayerProducts p = {.splits = {.partials = static_cast<float *>(stream->scratch)},
                       .rows = args->rows,
                       .update = args->update};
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
    auto kernel = tiling.columns == 256 ? multiply_layers<256> : multiply_layers<128>;
    bool updating = tiling.columns == 256 && tiling.splits == 1 && update_is_theirs(args);
    if (updating) {
#define CHOOSE(kind) kernel = multiply_layers<256, Updating<kind>>
        OPTIMIZER_DISPATCH(args->update.optimizer.kind, CHOOSE)
#undef CHOOSE
    }
    cuda_chain(stream, kernel, 2 * divide_up(pieces, divide_up(pieces, clusters)), THREADS,
               TILES_SHARED_BYTES, p);
    if (tiling.splits > 1) {
        cuda_launch(stream, add_splits, dim3(cuda_blocks(stream, largest / 8, 128), args->count),
                    128, 0, p.splits);
    }
    if (!updating) {
        optim_cuda_ops.dense_update(stream, &args->update);
    }
    return true;
}
