// A chain of products with their whole epilogues in one kernel, on Hopper. In a block, two
// warpgroups multiply, leave each tile in shared memory and go on to the next, while three warps
// take it through the epilogue.
#include "mlp/ops/cuda/epilogues.cuh"
#include "mlp/ops/cuda/tile_queue.cuh"

enum {
    FINISHERS = 96,
    THREADS = 256 + FINISHERS + 32,
    DRAW_AHEAD = 2, // stages before a tile's last, at which the next ticket is drawn
    LEAST_CHAINED_ROWS = 3 * TILE_ROWS + 1, // below, kernels of their own follow one another sooner
};

struct FusedChain {
    CUtensorMap a[MOST_CHAINED], b[MOST_CHAINED];
    EpilogueArgs results[MOST_CHAINED];
    int terms[MOST_CHAINED], forms[MOST_CHAINED];
    TileOrder order;
};

template <bool FORWARD> using FormsOf = std::conditional_t<FORWARD, ForwardForms, BackwardForms>;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

enum { TILE_WRITTEN, TILE_READ }; // barriers

using Queue = TileQueue<FINISHERS / 32>;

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
static __device__ __forceinline__ void multiply(const FusedChain &p, Ring ring, Queue queue,
                                                int half) {
    int lane = threadIdx.x % 32, row = half * BOX + threadIdx.x % 128 / 32 * 16 + lane % 16;
    float sums[COLUMNS / 2] = {};
    queue.each([&](ChainTile tile, int number) {
        const EpilogueArgs &result = p.results[tile.product];
        await_predecessor(false);
        TileBias<COLUMNS> bias(result, tile.column);
        ring.multiply(sums, half, p.terms[tile.product], [](uint64_t, int) {});
        float scale = result.epilogue.mask.output ? result.epilogue.mask.scale : 1;
        barrier_wait(ring.own_barrier(TILE_READ), ~number & 1);
#pragma unroll
        for (int group = 0; group < COLUMNS / 8; group += 2) {
            uint32_t pairs[4];
            float2 shift = {};
#pragma unroll
            for (int i = 0; i < 4; i++) {
                float x = sums[4 * group + 2 * i], y = sums[4 * group + 2 * i + 1];
                shift = BIASED && i % 2 == 0 ? bias.at(group + i / 2) : shift;
                pairs[i] = BIASED ? rounded_pair(x + shift.x, y + shift.y)
                                  : rounded_pair(scale * x, scale * y);
            }
            matrices_store(ring.own_memory() + cell_offset<COLUMNS>(row, group + lane / 16), pairs);
        }
        barrier_arrive(ring.own_barrier(TILE_WRITTEN));
    });
}

// A thread keeps to eight columns of a tile, and takes its rows in batches. It loads a whole batch
// before it uses any of it, and meanwhile has the next brought into the cache.
template <int COLUMNS, typename Form> struct Finisher {
    static constexpr int GROUPS = COLUMNS / 8, ROW_STEP = FINISHERS / GROUPS;
    static constexpr int LOADS = Form::INPUTS == 4   ? 24
                                 : COLUMNS == 128    ? 22
                                 : Form::INPUTS == 2 ? 18
                                                     : 15; // as registers allow
    static constexpr int CELLS = LOADS / Form::INPUTS;
    static constexpr int BYTES = Form::READS_BITS ? 1 : 16; // of an input's cell

    const EpilogueArgs args;
    int rows;       // of the matrix, from this thread's first in the batch to the tile's end
    int64_t offset; // of its first cell in the batch

    __device__ Finisher(const EpilogueArgs &result, ChainTile tile) : args(result) {
        int top = tile.row + blockIdx.x % 2 * BLOCK_ROWS, row = threadIdx.x % 128 / GROUPS,
            column = tile.column + threadIdx.x % GROUPS * 8;
        rows = column < args.grid.width ? min(args.grid.rows - top, BLOCK_ROWS) - row : 0;
        offset = int64_t{top + row} * args.grid.width + column;
    }

    // Calls visit(cell, input, whether it exists, its address), for this batch or a later one.
    template <typename Visit>
    __device__ __forceinline__ void each_input(int later, Visit visit) const {
#pragma unroll
        for (int input = 0; input < Form::INPUTS; input++) {
            auto matrix = static_cast<const char *>(input_of(Form(), args.epilogue, input));
            int present = matrix ? rows : 0;
#pragma unroll
            for (int i = 0; i < CELLS; i++) {
                int down = (later * CELLS + i) * ROW_STEP;
                visit(i, input, down < present,
                      matrix + ((offset >> 3) + down * (args.grid.width >> 3)) * BYTES);
            }
        }
    }

    template <typename Ring> __device__ __forceinline__ void run(const Ring &ring, int number) {
        auto results = static_cast<const char *>(__cvta_shared_to_generic(ring.own_memory()));
        await_predecessor(false);
#pragma unroll 1
        for (int top = 0; top < BLOCK_ROWS; top += CELLS * ROW_STEP) {
            int row = top + threadIdx.x % 128 / GROUPS;
            uint4 inputs[CELLS][Form::INPUTS] = {};
            each_input(0, [&](int i, int input, bool exists, const void *at) {
                Form::READS_BITS ? load_byte_if(exists, inputs[i][input].x, at)
                                 : load_if(exists, inputs[i][input], at);
            });
            each_input(1, [](int, int, bool exists, const void *at) { prefetch_if(exists, at); });
            barrier_wait(ring.own_barrier(TILE_WRITTEN), number & 1);
// Rows past the tile lie in the stages, and are not stored.
#pragma unroll
            for (int i = 0; i < CELLS; i++) {
                uint32_t at = cell_offset<COLUMNS>(row + i * ROW_STEP, threadIdx.x % GROUPS);
                apply(Form(), args,
                      {*reinterpret_cast<const uint4 *>(results + at), inputs[i],
                       offset + i * ROW_STEP * args.grid.width, i * ROW_STEP < rows});
            }
            rows -= CELLS * ROW_STEP;
            offset += CELLS * ROW_STEP * args.grid.width;
        }
        barrier_arrive(ring.own_barrier(TILE_READ));
    }
};

// A chain is long, and admits the next kernel only at its end. A single product needs no counter
// for its first tile, and has it dealt while the kernel before it runs.
template <typename Ring> static __device__ void load(const FusedChain &p, Ring ring, Queue queue) {
    bool alone = p.order.products == 1;
    if (!alone) {
        await_predecessor(false);
    }
    ChainTile tile = queue.deal(p.order, 0, queue.draw(p.order, 0));
    if (alone) {
        await_predecessor();
    }
    for (int next = 1; tile.product >= 0; next++) {
        int i = tile.product, early = max((p.terms[i] - 1) / BOX + 1 - DRAW_AHEAD, 1) * BOX;
        ring.load(p.a[i], p.b[i], tile.row, tile.column, 0, early);
        int drawn = queue.draw(p.order, next);
        ring.load(p.a[i], p.b[i], tile.row, tile.column, early, p.terms[i]);
        tile = queue.deal(p.order, next, drawn);
    }
    admit_successor();
    ring.close();
}

#endif

template <int COLUMNS, bool FORWARD>
static TILES_KERNEL(THREADS) fused_matmul(const __grid_constant__ FusedChain p) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    Ring<COLUMNS, BLOCK_ROWS * COLUMNS * 2, false, FORWARD> ring;
    Queue queue = {ring.after_barriers()};
    if (threadIdx.x == 0) {
        barrier_init(ring.own_barrier(TILE_WRITTEN), 256);
        barrier_init(ring.own_barrier(TILE_READ), FINISHERS);
    }
    int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (int i = THREADS / 32 - 1 - warp; i < p.order.products && threadIdx.x % 32 == 0) {
        map_prefetch(p.a[i]);
        map_prefetch(p.b[i]);
    }
    queue.open();
    ring.open();
    if (warp < 8) {
        multiply<COLUMNS, FORWARD>(p, ring, queue, warp / 4);
    } else if (warp < 8 + FINISHERS / 32) {
        queue.each([&](ChainTile tile, int number) {
            FormsOf<FORWARD>::with(p.forms[tile.product], [&](auto form) {
                Finisher<COLUMNS, decltype(form)>(p.results[tile.product], tile).run(ring, number);
            });
            Queue::report(p.order, tile);
        });
    } else if (threadIdx.x % 32 == 0) {
        load(p, ring, queue);
    }
#endif
}

// In the time of a wide tile's stage, of which a narrow one's takes 60%. The chain takes as long as
// its work does on all clusters, and no less than one tile of each product.
static double chain_time(const MatmulChainArgs *args, int columns, int clusters) {
    double work = 0, one_of_each = 0;
    for (const MatmulArgs *product = args->products; product < args->products + args->count;
         product++) {
        int64_t tiles = divide_up(product->m, TILE_ROWS) * divide_up(product->n, columns);
        double time = (divide_up(product->k, BOX) + 4) * (columns == 256 ? 1 : 0.6);
        work += time * (args->count == 1 ? round_up(tiles, clusters) : tiles);
        one_of_each += time;
    }
    return MAX(work / clusters, one_of_each);
}

template <bool FORWARD> static bool fits(const Stream *stream, const MatmulArgs &product) {
    return FormsOf<FORWARD>::find(product.epilogue) >= 0 && !product.a_transposed &&
           product.b_transposed == FORWARD && product.c_type == TYPE_BF16 &&
           tiles_available<fused_matmul<256, FORWARD>>(stream, product.precision);
}

// A chain leaves an eighth of the GPU to the plan of a later batch, whose many short kernels would
// otherwise run between the network's, with most of the GPU idle.
template <bool FORWARD> static bool launch_if_it_fits(Stream *stream, const MatmulChainArgs *args) {
    for (int i = 0; i < args->count; i++) {
        if (!fits<FORWARD>(stream, args->products[i])) {
            return false;
        }
    }
    int clusters = MAX(stream->device->info.processors / 2, 1);
    bool wide = chain_time(args, 256, clusters) <= chain_time(args, 128, clusters);
    FusedChain chain = {.order = TileOrder::of(args, wide ? 256 : 128, stream)};
    for (int i = 0; i < args->count; i++) {
        const MatmulArgs &product = args->products[i];
        chain.a[i] = boxes_of(product.a, product.m, product.k);
        chain.b[i] = FORWARD ? boxes_of(product.b, product.n, product.k)
                             : boxes_of(product.b, product.k, product.n);
        chain.results[i] = epilogue_of(&product);
        chain.terms[i] = product.k;
        chain.forms[i] = FormsOf<FORWARD>::find(product.epilogue);
    }
    clusters -= args->count > 1 ? clusters / 8 : 0;
    cuda_chain(stream, wide ? fused_matmul<256, FORWARD> : fused_matmul<128, FORWARD>,
               2 * MIN(chain.order.tiles(), clusters), THREADS, TILES_SHARED_BYTES, chain);
    return true;
}

// A plain product on its own is left to cuBLASLt, which has more sizes of tile.
bool mlp_cuda_fused_matmul(Stream *stream, const MatmulChainArgs *args) {
    const MatmulArgs &first = args->products[0];
    bool suits = args->count == 1
                     ? !Plain::fits(first.epilogue)
                     : first.m >= LEAST_CHAINED_ROWS && first.m <= TileOrder::MOST_ROWS;
    return suits &&
           (launch_if_it_fits<true>(stream, args) || launch_if_it_fits<false>(stream, args));
}
