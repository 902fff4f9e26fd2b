// The dot interaction on the GPU. Up to 32 features in bf16 take the tensor cores of sm_80 and
// later, a warp to a row; everything else takes a thread to a value.
#include "mlp/ops/cuda/cuda.cuh"
#include "mlp/ops/cuda/mma.cuh"

static __device__ void forward_item(const InteractArgs *args, int64_t item) {
    Type type = args->grid.type;
    int row = item / args->grid.width, column = item % args->grid.width;
    int pair = column - args->bottom_width;
    float value = 0;
    if (pair < 0) {
        value = typed_load(feature_vector(args, row, 0), type, column);
    } else if (column < pair_column(args, feature_count(args), 0)) {
        int i = (sqrtf(8.0F * pair + 1) + 1) / 2 - args->diagonal;
        i += column >= pair_column(args, i + 1, 0);
        i -= column < pair_column(args, i, 0);
        const char *a = feature_vector(args, row, i);
        const char *b = feature_vector(args, row, column - pair_column(args, i, 0));
        for (int at = 0; at < args->dim; at += 8) {
            Float8 products = times(float8_load(a, type, at), float8_load(b, type, at));
            EACH_OF_8(k) {
                value += products.v[k];
            }
        }
    }
    typed_store(args->output, type, item, value);
}

static __device__ void backward_item(const InteractArgs *args, int64_t item) {
    Type type = args->grid.type;
    int groups = features_stride(args->dim) / 8, features = feature_count(args);
    int column = item % groups * 8, i = item / groups % features, row = item / groups / features;
    const char *gradient = row_of(args->grid, args->gradient, row);
    Float8 sum = load_some(gradient, type, column, i == 0 ? args->bottom_width : 0);
    for (int j = 0; j < features; j++) {
        sum = float8_add_scaled(sum, pair_weight(args, gradient, i, j),
                                float8_load(feature_vector(args, row, j), type, column));
    }
    float8_store(feature_gradient(args, row, i), type, column,
                 mask_feature(args, row, i, column, sum));
}

// A warp copies its row's vectors to shared memory, a panel of columns at a time and all at once,
// so that it waits for memory once. In mma's fragments, lane 4 g + q holds two columns of rows g
// and g + 8.
enum {
    WARPS = 4,
    PANEL_CELLS = 16,
    PANEL_COLUMNS = 8 * PANEL_CELLS,
    ROWS_AHEAD = 4096,
    MOST_WIDTH = 4096
};

// Four cells of all features.
struct Slice {
    uint32_t pairs[4][4]; // [which eight features][which cell]
};

// Starts a copy of 16 bytes, or else of zeros. A vector may be hot, and so stays in the L1 cache.
template <bool VECTOR>
static __device__ __forceinline__ void cell_copy(uint4 *to, const void *from, bool exists) {
#if __CUDA_ARCH__ >= 800
    uint32_t address = __cvta_generic_to_shared(to), bytes = exists ? 16 : 0;
    if (VECTOR) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                     "r"(bytes)
                     : "memory");
    } else {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                     "r"(bytes)
                     : "memory");
    }
#endif
}

struct WarpRow {
    int row, lane, g, q, features, stride;
    const char *vector; // of the feature with this lane's number
    uint4 *panel;       // [features][PANEL_CELLS], swizzled
    uint16_t *staged;   // the output row, or its gradient

    __device__ explicit WarpRow(const InteractArgs &args)
        : row(blockIdx.x * WARPS + threadIdx.x / 32), lane(threadIdx.x % 32), g(lane / 4),
          q(lane % 4), features(feature_count(&args)), stride(features_stride(args.dim)) {
        extern __shared__ __align__(128) uint4 memory[];
        panel = memory + threadIdx.x / 32 * features * PANEL_CELLS;
        staged = reinterpret_cast<uint16_t *>(memory + WARPS * features * PANEL_CELLS) +
                 threadIdx.x / 32 * args.grid.width;
    }

    // It also has the index and the bottom's vector of a later row brought into the cache.
    __device__ void find_vectors(const InteractArgs &args) {
        vector = feature_vector(&args, row, min(lane, features - 1));
        bool later = row + ROWS_AHEAD < args.grid.rows;
        prefetch_if(later && lane < args.columns,
                    args.features.index + int64_t{row + ROWS_AHEAD} * args.columns + lane);
        prefetch_if(later && 16 * lane < args.bottom_width,
                    static_cast<const uint16_t *>(args.bottom) +
                        int64_t{row + ROWS_AHEAD} * stride + 16 * lane);
    }

    __device__ uint4 *cell(int feature, int number) const {
        return panel + feature * PANEL_CELLS + (number ^ (feature & 7));
    }

    // The columns from `first` on. It also waits for the warp's earlier copies.
    __device__ void load_panel(int first) const {
        int number = lane % PANEL_CELLS, column = first + 8 * number;
        __syncwarp();
#pragma unroll 4
        for (int pair = 0; pair < features; pair += 2) {
            int feature = pair + lane / PANEL_CELLS;
            auto from = reinterpret_cast<const uint16_t *>(
                __shfl_sync(~0U, reinterpret_cast<uintptr_t>(vector), feature));
            if (feature < features) {
                cell_copy<true>(cell(feature, number), from + min(column, stride - 8),
                                column < stride);
            }
        }
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.wait_all;" ::: "memory");
#endif
        __syncwarp();
    }

    // From a cell on, as mma's first operand or, transposed, its second. The last feature stands in
    // for those past it.
    template <bool TRANSPOSED> __device__ __forceinline__ Slice slice(int first) const {
        Slice x;
#pragma unroll
        for (int k = 0; k < 4; k++) {
            uint32_t pairs[4] = {};
            matrices_load<TRANSPOSED>(
                pairs, __cvta_generic_to_shared(cell(min(lane, features - 1), first + k)));
#pragma unroll
            for (int i = 0; i < 4; i++) {
                x.pairs[i][k] = pairs[i];
            }
        }
        return x;
    }
};

static __device__ __forceinline__ void multiply_slice(const Slice &x, float (&dots)[2][4][4]) {
#pragma unroll
    for (int k = 0; k < 4; k += 2) {
#pragma unroll
        for (int m = 0; m < 2; m++) {
            const uint32_t a[4] = {x.pairs[2 * m][k], x.pairs[2 * m + 1][k], x.pairs[2 * m][k + 1],
                                   x.pairs[2 * m + 1][k + 1]};
#pragma unroll
            for (int n = 0; n < 2 * m + 2; n++) { // the lower triangle
                mma(dots[m][n], a, x.pairs[n][k], x.pairs[n][k + 1]);
            }
        }
    }
}

static __global__ void __launch_bounds__(32 * WARPS, 7)
    forward_mma(const __grid_constant__ InteractArgs args) {
    await_predecessor();
    WarpRow w(args);
    if (w.row >= args.grid.rows) {
        return;
    }
    w.find_vectors(args);
    auto staged = reinterpret_cast<uint4 *>(w.staged);
    if (w.lane == 0) {
        staged[args.grid.width / 8 - 1] = {};
    }
    float dots[2][4][4] = {};
    for (int first = 0; first < w.stride; first += PANEL_COLUMNS) {
        w.load_panel(first);
        if (w.lane < PANEL_CELLS && first + 8 * w.lane < args.bottom_width) {
            staged[first / 8 + w.lane] = *w.cell(0, w.lane);
        }
#pragma unroll
        for (int cell = 0; cell < PANEL_CELLS; cell += 4) {
            if (first + 8 * cell < w.stride) {
                multiply_slice(w.slice<false>(cell), dots);
            }
        }
    }
    __syncwarp();
#pragma unroll
    for (int r = 0; r < 4; r++) {
        int i = w.g + 8 * r, end = i < w.features ? i + args.diagonal : 0;
        uint16_t *products = w.staged + pair_column(&args, i, 0);
#pragma unroll
        for (int e = 0; e < 2 * r + 2; e++) {
            int j = e / 2 * 8 + 2 * w.q + e % 2;
            if (j < end) {
                products[j] =
                    __nv_bfloat16_raw(__float2bfloat16_rn(dots[r / 2][e / 2][r % 2 * 2 + e % 2])).x;
            }
        }
    }
    __syncwarp();
    auto out = static_cast<uint4 *>(args.output) + int64_t{w.row} * (args.grid.width / 8);
    for (int i = w.lane; i < args.grid.width / 8; i += 32) {
        out[i] = staged[i];
    }
}

static __device__ __forceinline__ uint32_t transposed(uint32_t pair) {
    uint32_t result;
    asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(result) : "r"(pair));
    return result;
}

static __device__ __forceinline__ uint32_t sum_of_pairs(uint32_t a, uint32_t b) {
#if __CUDA_ARCH__ >= 800 // CUDA 12.0 has no bf16 arithmetic below
    __nv_bfloat162 sum =
        __hadd2(reinterpret_cast<__nv_bfloat162 &>(a), reinterpret_cast<__nv_bfloat162 &>(b));
    return reinterpret_cast<uint32_t &>(sum);
#else
    __trap();
    return 0;
#endif
}

// The symmetric matrix of pair_weight, as mma's first operand: [row block][column block][register].
static __device__ __forceinline__ void load_weights(const InteractArgs &args, const WarpRow &w,
                                                    uint32_t (&weights)[2][2][4]) {
#pragma unroll
    for (int r = 0; r < 4; r++) {
#pragma unroll
        for (int c = 0; c <= r; c++) {
            int i = w.g + 8 * r, j = 8 * c + 2 * w.q, end = i < w.features ? i + args.diagonal : 0;
            const uint16_t *products = w.staged + pair_column(&args, i, j);
            uint32_t lower = (j < end ? products[0] : 0U) | (j + 1 < end ? products[1] : 0U) << 16;
            uint32_t upper = transposed(lower);
            if (c == r) { // the two halves meet on the diagonal, which they double
                lower = upper = sum_of_pairs(lower, upper);
            }
            weights[r / 2][c / 2][r % 2 + c % 2 * 2] = lower;
            weights[c / 2][r / 2][c % 2 + r % 2 * 2] = upper;
        }
    }
}

// Replaces four cells of the panel by their gradients.
static __device__ __forceinline__ void backward_slice(const uint32_t (&weights)[2][2][4],
                                                      const WarpRow &w, int first) {
    Slice x = w.slice<true>(first);
    __syncwarp();
#pragma unroll
    for (int k = 0; k < 4; k++) {
#pragma unroll
        for (int m = 0; m < 2; m++) {
            float c[4] = {};
            mma(c, weights[m][0], x.pairs[0][k], x.pairs[1][k]);
            mma(c, weights[m][1], x.pairs[2][k], x.pairs[3][k]);
#pragma unroll
            for (int r = 0; r < 2; r++) {
                if (int feature = w.g + 16 * m + 8 * r; feature < w.features) {
                    reinterpret_cast<uint32_t *>(w.cell(feature, first + k))[w.q] =
                        rounded_pair(c[2 * r], c[2 * r + 1]);
                }
            }
        }
    }
}

// The stores are streaming ones, which leave the vectors in the cache.
static __device__ __forceinline__ void store_panel(const InteractArgs &args, const WarpRow &w,
                                                   int first) {
    int number = w.lane % PANEL_CELLS, column = first + 8 * number, lead = args.bottom_width > 0;
    auto to = static_cast<uint16_t *>(args.features.gradient) +
              int64_t{w.row} * args.columns * w.stride + column;
#pragma unroll 4
    for (int i = w.lane / PANEL_CELLS; i < args.columns && column < w.stride; i += 2) {
        __stcs(reinterpret_cast<uint4 *>(to + i * w.stride), *w.cell(lead + i, number));
    }
    if (w.lane < PANEL_CELLS && column < args.bottom_width) {
        Grid bottom = {.rows = args.grid.rows, .width = w.stride, .type = TYPE_BF16};
        Float8 sum = float8_load(w.cell(0, number), TYPE_BF16, 0),
               direct = float8_load(w.staged, TYPE_BF16, column);
        EACH_OF_8(i) {
            sum.v[i] += column + i < args.bottom_width ? direct.v[i] : 0;
        }
        cell_store(bottom, args.bottom_gradient, w.row, column,
                   mask_cell(args.masks[0], bottom, w.row, column, sum));
    }
}

static __global__ void __launch_bounds__(32 * WARPS, 7)
    backward_mma(const __grid_constant__ InteractArgs args) {
    await_predecessor();
    WarpRow w(args);
    if (w.row >= args.grid.rows) {
        return;
    }
    int cells = args.grid.width / 8;
    auto gradient = static_cast<const uint4 *>(args.gradient) + int64_t{w.row} * cells;
    for (int i = w.lane; i < cells; i += 32) {
        cell_copy<false>(reinterpret_cast<uint4 *>(w.staged) + i, gradient + i, true);
    }
    w.find_vectors(args);
    for (int first = 0; first < w.stride; first += PANEL_COLUMNS) {
        w.load_panel(first);
        uint32_t weights[2][2][4];
        load_weights(args, w, weights);
#pragma unroll
        for (int cell = 0; cell < PANEL_CELLS; cell += 4) {
            if (first + 8 * cell < w.stride) {
                backward_slice(weights, w, cell);
            }
        }
        __syncwarp();
        store_panel(args, w, first);
    }
}

static bool on_tensor_cores(Stream *stream, void (*kernel)(InteractArgs),
                            const InteractArgs *args) {
    bool fits = stream->device->info.compiled_capability >= 80 && args->grid.type == TYPE_BF16 &&
                feature_count(args) <= 32 && args->grid.width <= MOST_WIDTH;
    if (fits && args->grid.rows > 0) {
        size_t values = feature_count(args) * PANEL_COLUMNS + args->grid.width;
        cuda_chain(stream, kernel, divide_up(args->grid.rows, WARPS), 32 * WARPS,
                   WARPS * values * sizeof(uint16_t), *args);
    }
    return fits;
}

void mlp_cuda_dot_forward(Stream *stream, const InteractArgs *args) {
    if (!on_tensor_cores(stream, forward_mma, args)) {
        cuda_each<forward_item>(stream, args, int64_t{args->grid.rows} * args->grid.width);
    }
}

void mlp_cuda_dot_backward(Stream *stream, const InteractArgs *args) {
    if (!on_tensor_cores(stream, backward_mma, args)) {
        int64_t per_row = feature_count(args) * features_stride(args->dim) / 8;
        cuda_each<backward_item>(stream, args, args->grid.rows * per_row);
    }
}
