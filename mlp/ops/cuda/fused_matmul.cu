// A product and its whole epilogue in one kernel, on Hopper. The two multiplying warpgroups leave
// each tile in shared memory and go on to the next, while three warps take it through the epilogue.
#include "mlp/ops/cuda/epilogues.cuh"
#include "mlp/ops/cuda/tiles.cuh"

enum { FINISHERS = 96, THREADS = 256 + FINISHERS + 32 };

struct FusedProduct {
    CUtensorMap a, b;
    EpilogueArgs result;
    int k;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

enum { TILE_WRITTEN, TILE_READ }; // barriers

struct Corner {
    int row, column;
};

// Of this cluster's tile number `i`. Past its last tile the row is past the matrix.
template <int COLUMNS>
static __device__ __forceinline__ Corner tile_corner(const FusedProduct &p, int i) {
    Grid grid = p.result.grid;
    unsigned across = (grid.width + COLUMNS - 1) / COLUMNS;
    unsigned tile = blockIdx.x / 2 + i * (gridDim.x / 2);
    return {int(tile / across * TILE_ROWS), int(tile % across * COLUMNS)};
}

#define TILE_LOOP(i, p) for (int i = 0; tile_corner<COLUMNS>(p, i).row < (p).result.grid.rows; i++)

// Where the eight columns from 8 x `group` on lie in a block's tile, whose rows are swizzled.
template <int COLUMNS> static __device__ __forceinline__ uint32_t cell_offset(int row, int group) {
    return row * COLUMNS * 2 + (group ^ row % 8) * 16;
}

// A tile's bias in a warp's registers, of which lane l has the pairs l, 32 + l and so on.
template <int COLUMNS> struct TileBias {
    uint32_t pairs[COLUMNS / 64];

    __device__ __forceinline__ TileBias(const EpilogueArgs &args, int column) {
        auto bias = static_cast<const uint32_t *>(args.epilogue.bias);
#pragma unroll
        for (int i = 0, pair = column / 2 + threadIdx.x % 32; i < COLUMNS / 64; i++, pair += 32) {
            pairs[i] = bias && 2 * pair < args.grid.width ? bias[pair] : 0;
        }
    }
    // Of this lane's two columns among the eight from 8 x `group` on.
    __device__ __forceinline__ float2 at(int group) const {
        uint32_t pair = __shfl_sync(~0U, pairs[group / 8], group % 8 * 4 + threadIdx.x % 4);
        return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000U)};
    }
};

// The sums get their bias, or the mask's scale, before they are rounded.
template <int COLUMNS, bool BIASED, typename Ring>
static __device__ __forceinline__ void multiply(const FusedProduct &p, Ring ring, int half) {
    int lane = threadIdx.x % 32, row = half * BOX + threadIdx.x % 128 / 32 * 16 + lane % 16;
    float sums[COLUMNS / 2] = {};
    float scale = p.result.epilogue.mask.output ? p.result.epilogue.mask.scale : 1;
    TILE_LOOP(tile, p) {
        TileBias<COLUMNS> bias(p.result, tile_corner<COLUMNS>(p, tile).column);
        ring.multiply(sums, half, p.k, [](uint64_t, int) {});
        barrier_wait(ring.own_barrier(TILE_READ), ~tile & 1);
#pragma unroll
        for (int group = 0; group < COLUMNS / 8; group += 2) {
            uint32_t pairs[4];
            float2 shift = {};
#pragma unroll
            for (int i = 0; i < 4; i++) {
                float x = sums[4 * group + 2 * i], y = sums[4 * group + 2 * i + 1];
                shift = BIASED && i % 2 == 0 ? bias.at(group + i / 2) : shift;
                __nv_bfloat162 pair = BIASED ? __floats2bfloat162_rn(x + shift.x, y + shift.y)
                                             : __floats2bfloat162_rn(scale * x, scale * y);
                pairs[i] = reinterpret_cast<uint32_t &>(pair);
            }
            matrices_store(ring.own_memory() + cell_offset<COLUMNS>(row, group + lane / 16), pairs);
        }
        barrier_arrive(ring.own_barrier(TILE_WRITTEN));
    }
}

// A thread keeps to eight columns of a tile, and takes its rows in batches. It loads a whole batch
// before it uses any of it, and meanwhile has the next brought into the cache.
template <int COLUMNS, typename Form> struct Finisher {
    static constexpr int GROUPS = COLUMNS / 8, ROW_STEP = FINISHERS / GROUPS;
    static constexpr int CELLS = Form::INPUTS == 4 ? 6 : 22 / Form::INPUTS; // as registers allow
    static constexpr int BYTES = Form::READS_BITS ? 1 : 16;                 // of an input's cell
    static constexpr int BATCHES = (BLOCK_ROWS + CELLS * ROW_STEP - 1) / (CELLS * ROW_STEP);

    struct CellBatch {
        int row, rows; // its first in the block's tile, and how many follow there within the matrix
        int64_t offset;
    };

    const FusedProduct &p;
    const EpilogueArgs &args = p.result;

    __device__ CellBatch batch_at(int tile, int number) const {
        Corner corner = tile_corner<COLUMNS>(p, tile);
        int top = corner.row + blockIdx.x % 2 * BLOCK_ROWS,
            column = corner.column + threadIdx.x % GROUPS * 8;
        int row = threadIdx.x % 128 / GROUPS + number * CELLS * ROW_STEP;
        int rows = column < args.grid.width ? min(args.grid.rows - top, BLOCK_ROWS) - row : 0;
        return {row, rows, int64_t{top + row} * args.grid.width + column};
    }

    // Calls visit(cell, input, whether it exists, its address).
    template <typename Visit>
    __device__ __forceinline__ void each_input(CellBatch batch, Visit visit) const {
#pragma unroll
        for (int input = 0; input < Form::INPUTS; input++) {
            auto matrix = static_cast<const char *>(input_of(Form(), args.epilogue, input));
            int rows = matrix ? batch.rows : 0;
#pragma unroll
            for (int i = 0; i < CELLS; i++) {
                visit(i, input, i * ROW_STEP < rows,
                      matrix +
                          ((batch.offset >> 3) + i * ROW_STEP * (args.grid.width >> 3)) * BYTES);
            }
        }
    }

    template <typename Ring> __device__ __forceinline__ void run(Ring ring) const {
        auto results = static_cast<const char *>(__cvta_shared_to_generic(ring.own_memory()));
        CellBatch next = batch_at(0, 0);
        TILE_LOOP(tile, p) {
#pragma unroll 1
            for (int number = 1; number <= BATCHES; number++) {
                CellBatch batch = next;
                uint4 inputs[CELLS][Form::INPUTS] = {};
                each_input(batch, [&](int i, int input, bool exists, const void *at) {
                    Form::READS_BITS ? load_byte_if(exists, inputs[i][input].x, at)
                                     : load_if(exists, inputs[i][input], at);
                });
                next = batch_at(tile + number / BATCHES, number % BATCHES);
                each_input(next,
                           [](int, int, bool exists, const void *at) { prefetch_if(exists, at); });
                barrier_wait(ring.own_barrier(TILE_WRITTEN), tile & 1);
// Rows past the tile lie in the stages, and are not stored.
#pragma unroll
                for (int i = 0; i < CELLS; i++) {
                    uint32_t at =
                        cell_offset<COLUMNS>(batch.row + i * ROW_STEP, threadIdx.x % GROUPS);
                    apply(Form(), args,
                          {*reinterpret_cast<const uint4 *>(results + at), inputs[i],
                           batch.offset + i * ROW_STEP * args.grid.width,
                           i * ROW_STEP < batch.rows});
                }
            }
            barrier_arrive(ring.own_barrier(TILE_READ));
        }
    }
};

#endif

template <int COLUMNS, typename Form>
static TILES_KERNEL(THREADS) fused_matmul(const __grid_constant__ FusedProduct p) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    Ring<COLUMNS, BLOCK_ROWS * COLUMNS * 2, false, Form::B_TRANSPOSED> ring;
    if (threadIdx.x == 0) {
        map_prefetch(p.a);
        map_prefetch(p.b);
        barrier_init(ring.own_barrier(TILE_WRITTEN), 256);
        barrier_init(ring.own_barrier(TILE_READ), FINISHERS);
    }
    ring.open();
    await_predecessor();
    int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (warp < 8) {
        multiply<COLUMNS, Form::TAKES_BIAS>(p, ring, warp / 4);
    } else if (warp < 8 + FINISHERS / 32) {
        Finisher<COLUMNS, Form>{p}.run(ring);
    } else if (threadIdx.x % 32 == 0) {
        TILE_LOOP(tile, p) {
            Corner corner = tile_corner<COLUMNS>(p, tile);
            ring.load(p.a, p.b, corner.row, corner.column, 0, p.k);
        }
        ring.close();
    }
#endif
}

// A narrow tile takes 60% of a wide one's time, so narrow ones win where they fill the GPU better.
template <typename Form> static bool launch_if_it_fits(Stream *stream, const MatmulArgs *args) {
    if (!Form::fits(args) || !tiles_available<fused_matmul<256, Form>>(stream, args->precision)) {
        return false;
    }
    int64_t clusters = MAX(stream->device->info.processors / 2, 1),
            down = divide_up(args->m, TILE_ROWS);
    int64_t wide = down * divide_up(args->n, 256), narrow = down * divide_up(args->n, 128);
    bool is_wide = 10 * divide_up(wide, clusters) <= 6 * divide_up(narrow, clusters);
    FusedProduct product = {boxes_of(args->a, args->m, args->k),
                            Form::B_TRANSPOSED ? boxes_of(args->b, args->n, args->k)
                                               : boxes_of(args->b, args->k, args->n),
                            epilogue_of(args), args->k};
    int64_t tiles = is_wide ? wide : narrow;
    cuda_chain(stream, is_wide ? fused_matmul<256, Form> : fused_matmul<128, Form>,
               2 * MIN(tiles, clusters), THREADS, TILES_SHARED_BYTES, product);
    return true;
}

bool mlp_cuda_fused_matmul(Stream *stream, const MatmulArgs *args) {
    return !args->a_transposed && args->c_type == TYPE_BF16 &&
           (launch_if_it_fits<Masked>(stream, args) ||
            launch_if_it_fits<MaskedByBits>(stream, args) ||
            launch_if_it_fits<Biased>(stream, args) || launch_if_it_fits<Added>(stream, args) ||
            launch_if_it_fits<Spread>(stream, args) || launch_if_it_fits<Gated>(stream, args) ||
            launch_if_it_fits<Rectified>(stream, args));
}
