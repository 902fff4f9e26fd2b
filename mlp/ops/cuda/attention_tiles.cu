// Attention in bf16 on the tensor cores of sm_80 and later. Each group of four warps owns 64 tokens
// and keeps their sums in registers, while the block copies the other tokens' tiles into two stages
// in turn. The blocks of a multiprocessor hide one another's waits.
#include "mlp/ops/cuda/attention_biases.cuh"

enum { STAGES = 2 };

// Heads are padded to WIDTH with zeros. BLOCKS are to fit a multiprocessor. The time bias takes
// many registers, so only a TIMED kernel has it.
template <AttentionPass PASS_, int WIDTH_, int GROUPS_, int BLOCKS_, bool TIMED_ = false>
struct TileShape {
    static constexpr AttentionPass PASS = PASS_;
    static constexpr int WIDTH = WIDTH_, GROUPS = GROUPS_, BLOCKS = BLOCKS_;
    static constexpr bool TIMED = TIMED_;
    static constexpr int THREADS = GROUPS * GROUP_THREADS, TILE_BYTES = TOKENS * WIDTH * 2;
    static constexpr int OWN_MATRICES = PASS == PASS_OUTPUT ? 1 : 2;
    static constexpr int SHARED_BYTES = (GROUPS * OWN_MATRICES + 2 * STAGES) * TILE_BYTES + 1024;
    static_assert(SHARED_BYTES <= 99 * 1024, "what any GPU from sm_80 on gives a block");
};

#if __CUDA_ARCH__ >= 800

// A block's tiles in shared memory: its groups' own, and then two for each stage.
template <typename Shape> struct BlockTiles {
    static constexpr int CELLS = Shape::WIDTH / 8;

    const AttentionArgs &args;
    HeadTile tile;
    uint32_t shared;

    __device__ uint32_t own(int group, int which) const {
        return shared + (group * Shape::OWN_MATRICES + which) * Shape::TILE_BYTES;
    }
    __device__ uint32_t other(int stage, int which) const {
        return own(Shape::GROUPS, 2 * stage + which);
    }

    // Starts a copy, with zeros past the sequence's end and the head's.
    __device__ __forceinline__ void load(uint32_t to, HeadMatrix from, int token) const {
        constexpr int ROW_STEP = Shape::THREADS / CELLS;
        int row = threadIdx.x / CELLS, cell = threadIdx.x % CELLS;
        int rows = 8 * cell < args.width ? tile.count - token - row : 0;
        auto source =
            static_cast<const uint16_t *>(from.values) + tile.index(from, token + row) + 8 * cell;
#pragma unroll
        for (int down = 0; down < TOKENS; down += ROW_STEP) {
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                             cell_address(to, row, cell) + down * 128),
                         "l"(source + down * from.pitch), "r"(down < rows ? 16 : 0)
                         : "memory");
        }
    }

    // The copies since the last stage's are waited for with this one's.
    __device__ __forceinline__ void load_stage(int stage, int token, int end) const {
        if (token < end) {
            load(other(stage, 0), matrices_of<Shape::PASS>(args).other[0], token);
            load(other(stage, 1), matrices_of<Shape::PASS>(args).other[1], token);
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
    }

    // After it, the stage last loaded is full, and the other is free.
    __device__ __forceinline__ void await_stage() const {
        asm volatile("cp.async.wait_group 0;" ::: "memory");
        publish_tiles();
        asm volatile("bar.sync 1, %0;" ::"n"(Shape::THREADS) : "memory");
    }

    // A warp's sums, over N. They pass through its rows of `through`, and leave in whole cells.
    __device__ __forceinline__ void
    store(HeadMatrix to, int token, const float (&sums)[Shape::WIDTH / 2], uint32_t through) const {
        int lane = threadIdx.x % 32, top = threadIdx.x / 32 % 4 * 16;
        float scale = 1.0F / args.length;
#pragma unroll
        for (int i = 0; i < Shape::WIDTH / 4; i++) {
            uint32_t at = cell_address(through, top + i % 2 * 8 + lane / 4, i / 2) + lane % 4 * 4;
            *static_cast<uint32_t *>(__cvta_shared_to_generic(at)) =
                rounded_pair(scale * sums[2 * i], scale * sums[2 * i + 1]);
        }
        __syncwarp();
#pragma unroll
        for (int down = 0; down < 16; down += 32 / CELLS) {
            int row = top + down + lane / CELLS, cell = lane % CELLS;
            if (token + row < tile.count && 8 * cell < args.width) {
                auto values = static_cast<uint16_t *>(const_cast<void *>(to.values)) +
                              tile.index(to, token + row);
                reinterpret_cast<uint4 *>(values)[cell] = *static_cast<const uint4 *>(
                    __cvta_shared_to_generic(cell_address(through, row, cell)));
            }
        }
    }
};

// Rounds SiLU of the scores into `weights`, and leaves its slope in their place. It takes the
// sigmoid from one tanh, whose error is below bf16's.
static __device__ __forceinline__ void activate_scores(Scores &scores, Weights &weights) {
#pragma unroll
    for (int pair = 0; pair < THREAD_SCORES / 2; pair++) {
        float values[2];
#pragma unroll
        for (int e = 0; e < 2; e++) {
            float half = 0.5F * scores[2 * pair + e], tanh;
            asm("tanh.approx.f32 %0, %1;" : "=f"(tanh) : "f"(half));
            float gate = fmaf(0.5F, tanh, 0.5F);
            values[e] = fmaf(half, tanh, half);
            scores[2 * pair + e] = fmaf(values[e], 1 - gate, gate);
        }
        weights[pair] = rounded_pair(values[0], values[1]);
    }
}

template <typename Shape>
static __device__ __forceinline__ void attend(const BlockTiles<Shape> &tiles) {
    constexpr AttentionPass PASS = Shape::PASS;
    constexpr int WIDTH = Shape::WIDTH;
    constexpr bool KEYS = PASS == PASS_KEYS;
    const AttentionArgs &args = tiles.args;
    HeadTile tile = tiles.tile;
    int group = __shfl_sync(~0U, threadIdx.x / GROUP_THREADS, 0), own = tile.own + group * TOKENS;
    int begin = KEYS ? tile.own : 0,
        end = KEYS ? tile.count : min(tile.count, tile.own + Shape::GROUPS * TOKENS);
#pragma unroll
    for (int i = 0; i < Shape::GROUPS * Shape::OWN_MATRICES; i++) {
        tiles.load(tiles.own(0, i), matrices_of<PASS>(args).own[i % Shape::OWN_MATRICES],
                   tile.own + i / Shape::OWN_MATRICES * TOKENS);
    }
    int next = begin, spare = 0;
    auto load_next = [&] {
        tiles.load_stage(spare, next, end);
        next += TOKENS;
        spare = spare + 1 == STAGES ? 0 : spare + 1;
    };
    load_next();
    float sums[KEYS ? 2 : 1][WIDTH / 2] = {};
    TileBiases<PASS, Shape::TIMED> biases = {own +
                                             int(threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4)};
    for (int other = begin, stage = 0; other < end;
         other += TOKENS, stage = stage + 1 == STAGES ? 0 : stage + 1) {
        bool meets = own < tile.count && (KEYS ? other >= own : other <= own);
        Scores scores, gradients;
        Weights weights, slopes;
        if (meets) {
            biases.start(scores, args, tile, other);
        }
        tiles.await_stage();
        if (!meets) {
            load_next();
            continue;
        }
        multiply_pairs<WIDTH, true>(scores, tiles.own(group, 0), tiles.other(stage, 0));
        if (PASS != PASS_OUTPUT) {
            multiply_pairs<WIDTH, false>(gradients, tiles.own(group, 1), tiles.other(stage, 1));
        }
        load_next();
        await_product<PASS != PASS_OUTPUT>(scores);
        activate_scores(scores, weights);
        if (PASS != PASS_QUERIES) {
            add_rows<WIDTH>(sums[KEYS], weights, tiles.other(stage, 1));
        }
        if (PASS != PASS_OUTPUT) {
            await_product<KEYS>(gradients);
#pragma unroll
            for (int s = 0; s < THREAD_SCORES; s += 2) {
                slopes[s / 2] =
                    rounded_pair(scores[s] *= gradients[s], scores[s + 1] *= gradients[s + 1]);
            }
            add_rows<WIDTH>(sums[0], slopes, tiles.other(stage, 0));
        }
        if (PASS == PASS_QUERIES) {
            biases.add_gradients(scores, args, other);
        }
#pragma unroll
        for (auto &result : sums) {
            await_product<0>(result);
        }
    }
    biases.run.finish(args);
    __syncthreads();
#pragma unroll
    for (int i = 0; i <= KEYS; i++) {
        tiles.store(matrices_of<PASS>(args).results[i], own, sums[i], tiles.own(group, i));
    }
}

#endif

template <typename Shape>
static __global__ void __launch_bounds__(Shape::THREADS, Shape::BLOCKS)
    attend_in_tiles(const __grid_constant__ AttentionArgs args, TileGrid grid) {
#if __CUDA_ARCH__ >= 800
    extern __shared__ char memory[];
    await_predecessor();
    HeadTile tile = grid.find<Shape::PASS>(args);
    clear_for_pass<Shape::PASS>(args);
    if (tile.own < tile.count) {
        attend<Shape>({args, tile, (uint32_t(__cvta_generic_to_shared(memory)) + 1023) & ~1023U});
    }
#endif
}

template <typename Shape> static void launch(Stream *stream, const AttentionArgs *args) {
    TileGrid grid(args, Shape::GROUPS * TOKENS);
    cuda_chain(stream, attend_in_tiles<Shape>, grid.blocks(), Shape::THREADS, Shape::SHARED_BYTES,
               *args, grid);
}

// On Hopper, two groups share each tile in the forward pass of a wide head. ptxas notes that they
// lack the registers to overlap their own products, but that is still a seventh faster than one
// group.
template <AttentionPass PASS> static void launch_pass(Stream *stream, const AttentionArgs *args) {
    constexpr int NARROW_BLOCKS = PASS == PASS_OUTPUT ? 4 : PASS == PASS_QUERIES ? 3 : 2;
    constexpr int HOPPER_GROUPS = PASS == PASS_OUTPUT ? 2 : 1;
    if (args->time_bias && args->width <= 64) {
        launch<TileShape<PASS, 64, 1, 2, true>>(stream, args);
    } else if (args->time_bias) {
        launch<TileShape<PASS, 128, 1, 2, true>>(stream, args);
    } else if (args->width <= 64) {
        launch<TileShape<PASS, 64, 1, NARROW_BLOCKS>>(stream, args);
    } else if (stream->device->info.compiled_capability == 90) {
        launch<TileShape<PASS, 128, HOPPER_GROUPS, 2>>(stream, args);
    } else {
        launch<TileShape<PASS, 128, 1, 2>>(stream, args);
    }
}

bool attention_on_tensor_cores(Stream *stream, const AttentionArgs *args, AttentionPass pass) {
    if (stream->device->info.compiled_capability < 80 || args->precision != PRECISION_BF16 ||
        args->width > 128) {
        return false;
    }
    const decltype(&launch_pass<PASS_OUTPUT>) passes[] = {
        launch_pass<PASS_OUTPUT>, launch_pass<PASS_KEYS>, launch_pass<PASS_QUERIES>};
    passes[pass](stream, args);
    return true;
}
