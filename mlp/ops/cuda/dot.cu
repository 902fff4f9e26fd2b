// The dot interaction on the GPU. Up to 32 features in bf16 take the tensor cores of sm_80 and
// later, a warp to a row; everything else takes a thread to a value.
#include "mlp/ops/cuda/cuda.cuh"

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

// In mma's fragments, lane 4 g + q holds pairs of columns of rows g and g + 8. The order of the
// columns within a dot product is free, so a lane simply loads columns 8 q to 8 q + 7 of each block
// of 32 from features g, g + 8, g + 16 and g + 24, and the vectors never pass through shared
// memory.
enum { WARPS = 4, BLOCKS_IN_FLIGHT = 4, ROWS_AHEAD = 4096, MOST_WIDTH = 4096 };

struct Slice {
    uint32_t pairs[4][4]; // [which of the four features][which two columns]
};

struct WarpRow {
    int row, g, q;
    const char *vectors[4]; // from its first columns on
    int columns[4];         // that each has from there on; none past the features
    uint16_t *staged;       // the output row, or its gradient, in shared memory
};

// It also has the index and the bottom's vector of a later row brought into the cache.
static __device__ __forceinline__ WarpRow warp_row(const InteractArgs &args) {
    extern __shared__ uint4 rows[];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    WarpRow w = {int(blockIdx.x) * WARPS + warp, lane / 4, lane % 4};
    w.staged = reinterpret_cast<uint16_t *>(rows + warp * (args.grid.width / 8));
    int stride = features_stride(args.dim), first = args.bottom_width > 0;
    const int32_t *index = args.features.index + int64_t{w.row} * args.columns;
    auto bottom = static_cast<const char *>(args.bottom) + int64_t{w.row} * stride * 2;
#pragma unroll
    for (int r = 0; r < 4; r++) {
        int column = w.g + 8 * r - first;
        bool there = w.row < args.grid.rows && column < args.columns;
        uint32_t number = there && column >= 0 ? index[column] : 0;
        auto vector = static_cast<const char *>(args.features.vectors) +
                      uint64_t{number} * uint32_t(2 * stride);
        w.vectors[r] = (r == 0 && column < 0 ? bottom : vector) + 16 * w.q;
        w.columns[r] = there ? stride - 8 * w.q : 0;
    }
    bool later = w.row + ROWS_AHEAD < args.grid.rows;
    prefetch_if(later && lane < args.columns, index + ROWS_AHEAD * args.columns + lane);
    prefetch_if(later && first && 16 * lane < stride,
                bottom + (int64_t{ROWS_AHEAD} * stride + 16 * lane) * 2);
    return w;
}

// The 32 columns from `first` on.
static __device__ __forceinline__ Slice load_slice(const WarpRow &w, int first) {
    Slice slice;
#pragma unroll
    for (int r = 0; r < 4; r++) {
        uint4 raw = {};
        load_if(first < w.columns[r], raw, w.vectors[r] + 2 * first);
        memcpy(slice.pairs[r], &raw, sizeof raw);
    }
    return slice;
}

// c [16][8] += a [16][16] b [16][8].
static __device__ __forceinline__ void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0,
                                           uint32_t b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
        "{%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    __trap(); // on_tensor_cores does not choose such a build
#endif
}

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

static __global__ void __launch_bounds__(32 * WARPS, 5)
    forward_mma(const __grid_constant__ InteractArgs args) {
    await_predecessor();
    WarpRow w = warp_row(args);
    if (w.row >= args.grid.rows) {
        return;
    }
    int stride = features_stride(args.dim), features = feature_count(&args),
        lane = threadIdx.x % 32;
    auto staged = reinterpret_cast<uint4 *>(w.staged);
    if (lane == 0) {
        staged[args.grid.width / 8 - 1] = {};
    }
    __syncwarp();
    float dots[2][4][4] = {};
    for (int first = 0; first < stride; first += 32 * BLOCKS_IN_FLIGHT) {
        Slice slices[BLOCKS_IN_FLIGHT];
#pragma unroll
        for (int b = 0; b < BLOCKS_IN_FLIGHT; b++) {
            slices[b] = load_slice(w, first + 32 * b);
        }
#pragma unroll
        for (int b = 0; b < BLOCKS_IN_FLIGHT; b++) {
            int column = first + 32 * b + 8 * w.q;
            if (w.g == 0 && column < args.bottom_width) {
                const uint32_t *bottom = slices[b].pairs[0];
                staged[column / 8] = {bottom[0], bottom[1], bottom[2], bottom[3]};
            }
            multiply_slice(slices[b], dots);
        }
    }
    __syncwarp();
#pragma unroll
    for (int r = 0; r < 4; r++) {
        int i = w.g + 8 * r, end = i < features ? i + args.diagonal : 0;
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
    for (int i = lane; i < args.grid.width / 8; i += 32) {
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
    int features = feature_count(&args);
#pragma unroll
    for (int r = 0; r < 4; r++) {
#pragma unroll
        for (int c = 0; c <= r; c++) {
            int i = w.g + 8 * r, j = 8 * c + 2 * w.q, end = i < features ? i + args.diagonal : 0;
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

static __device__ __forceinline__ uint32_t rounded_pair(float low, float high) {
    __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return reinterpret_cast<uint32_t &>(pair);
}

// Transposing a register makes it mma's second operand, and the result then comes out in the
// columns that this lane loaded.
static __device__ __forceinline__ Slice backward_slice(const uint32_t (&weights)[2][2][4],
                                                       const Slice &x) {
    Slice gradients;
#pragma unroll
    for (int k = 0; k < 4; k++) {
        uint32_t b[4] = {transposed(x.pairs[0][k]), transposed(x.pairs[1][k]),
                         transposed(x.pairs[2][k]), transposed(x.pairs[3][k])};
#pragma unroll
        for (int m = 0; m < 2; m++) {
            float c[4] = {};
            mma(c, weights[m][0], b[0], b[1]);
            mma(c, weights[m][1], b[2], b[3]);
            gradients.pairs[2 * m][k] = rounded_pair(c[0], c[1]);
            gradients.pairs[2 * m + 1][k] = rounded_pair(c[2], c[3]);
        }
    }
    return gradients;
}

// The bottom's gradient takes further steps, so it waits in shared memory for the whole warp.
static __global__ void __launch_bounds__(32 * WARPS, 6)
    backward_mma(const __grid_constant__ InteractArgs args) {
    await_predecessor();
    WarpRow w = warp_row(args);
    if (w.row >= args.grid.rows) {
        return;
    }
    int stride = features_stride(args.dim), lane = threadIdx.x % 32,
        first_column = args.bottom_width > 0;
    Slice next = load_slice(w, 0);
    auto gradient =
        static_cast<const uint4 *>(args.gradient) + int64_t{w.row} * (args.grid.width / 8);
#pragma unroll 2
    for (int i = lane; i < args.grid.width / 8; i += 32) {
        reinterpret_cast<uint4 *>(w.staged)[i] = gradient[i];
        prefetch_if(w.row + ROWS_AHEAD < args.grid.rows,
                    gradient + ROWS_AHEAD * (args.grid.width / 8) + i);
    }
    __syncwarp();
    uint32_t weights[2][2][4];
    load_weights(args, w, weights);
    uint16_t *of_bottom = w.staged + WARPS * args.grid.width;
    bool has_bottom = w.g < first_column;
    auto to = static_cast<uint16_t *>(args.features.gradient) +
              (int64_t{w.row} * args.columns + w.g - first_column) * stride + 8 * w.q;
    for (int first = 0; first < stride; first += 32) {
        Slice slice = next;
        next = load_slice(w, first + 32);
        Slice result = backward_slice(weights, slice);
#pragma unroll
        for (int r = 0; r < 4; r++) {
            uint4 bits = {result.pairs[r][0], result.pairs[r][1], result.pairs[r][2],
                          result.pairs[r][3]};
            if (first < w.columns[r] &&
                (r > 0 || !has_bottom)) { // streaming, which leaves the vectors in the cache
                __stcs(reinterpret_cast<uint4 *>(to + 8 * r * stride + first), bits);
            }
            if (r == 0 && has_bottom && first < w.columns[0]) {
                *reinterpret_cast<uint4 *>(of_bottom + first + 8 * w.q) = bits;
            }
        }
    }
    __syncwarp();
    Grid bottom = {.rows = args.grid.rows, .width = stride, .type = TYPE_BF16};
    for (int column = 8 * lane; column < args.bottom_width; column += 8 * 32) {
        Float8 sum = float8_load(of_bottom, TYPE_BF16, column),
               direct = float8_load(w.staged, TYPE_BF16, column);
        EACH_OF_8(i) {
            sum.v[i] += column + i < args.bottom_width ? direct.v[i] : 0;
        }
        cell_store(bottom, args.bottom_gradient, w.row, column,
                   mask_cell(args.masks[0], bottom, w.row, column, sum));
    }
}

static bool on_tensor_cores(Stream *stream, void (*kernel)(InteractArgs), const InteractArgs *args,
                            int staged_rows) {
    bool fits = stream->device->info.compiled_capability >= 80 && args->grid.type == TYPE_BF16 &&
                feature_count(args) <= 32 && args->grid.width <= MOST_WIDTH;
    if (fits && args->grid.rows > 0) {
        cuda_chain(stream, kernel, divide_up(args->grid.rows, WARPS), 32 * WARPS,
                   staged_rows * WARPS * args->grid.width * sizeof(uint16_t), *args);
    }
    return fits;
}

void mlp_cuda_dot_forward(Stream *stream, const InteractArgs *args) {
    if (!on_tensor_cores(stream, forward_mma, args, 1)) {
        cuda_each<forward_item>(stream, args, int64_t{args->grid.rows} * args->grid.width);
    }
}

void mlp_cuda_dot_backward(Stream *stream, const InteractArgs *args) {
    if (!on_tensor_cores(stream, backward_mma, args, 2)) {
        int64_t per_row = feature_count(args) * features_stride(args->dim) / 8;
        cuda_each<backward_item>(stream, args, args->grid.rows * per_row);
    }
}
