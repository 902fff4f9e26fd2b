// A layer's input gradient on Hopper, with ReLU's mask and the bias gradient in the same kernel.
// cuBLASLt's own epilogue for this is three times slower than its plain product, and a second pass
// would move the gradient through memory twice more.
//
// A block computes tiles of 128 x 256. Two blocks form a cluster that shares the weights, and keep
// to the same 256 columns. In a block, one thread loads operands, two warpgroups multiply 64 rows
// each, and a helper warp for each of those loads the forward output, into which the warpgroup
// writes the masked result, and then stores and sums that.
#include "mlp/ops/cuda/cuda.cuh"
#include "mlp/ops/cuda/hopper.cuh"

enum {
    BOX = 64, // rows and columns of what one copy moves
    BOX_BYTES = BOX * BOX * 2,
    TILE_COLUMNS = 4 * BOX,
    CLUSTER_ROWS = 4 * BOX,
    STAGES = 3,
    STAGE_BYTES = 6 * BOX_BYTES, // two boxes of the gradient and four of the weights
    HALF_BYTES = 4 * BOX_BYTES,  // a warpgroup's part of the result
    SHARED_BYTES = STAGES * STAGE_BYTES + 2 * HALF_BYTES + 2048,
    THREADS = 384,
};

struct Problem {
    CUtensorMap a, b, output, c;
    int m, n, k;
    float scale;
    float *partials; // [4 x clusters per 256 columns][n]
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

struct Block {
    uint32_t shared;
    int rank;   // in the cluster
    int column; // the tiles' first
    int first_row, row_step;

    __device__ uint32_t stage(int s) const {
        return shared + s * STAGE_BYTES;
    }
    __device__ uint32_t half(int h) const {
        return stage(STAGES) + h * HALF_BYTES;
    }
    __device__ uint32_t stage_full(int s) const {
        return half(2) + 8 * s;
    }
    __device__ uint32_t stage_free(int s) const {
        return stage_full(STAGES + s);
    }
    __device__ uint32_t output_loaded(int h) const {
        return stage_free(STAGES + h);
    }
    __device__ uint32_t result_written(int h) const {
        return output_loaded(2 + h);
    }
    __device__ int row(int cluster_row, int h) const {
        return cluster_row + (2 * rank + h) * BOX;
    }
};

// Where in the ring of stages a loader or a multiplier is.
struct Ring {
    int stage = 0, parity = 0;

    __device__ void advance() {
        if (++stage == STAGES) {
            stage = 0;
            parity ^= 1;
        }
    }
};

static __device__ __forceinline__ void load_operands(const Problem &p, const Block &block) {
    Ring ring;
    for (int row = block.first_row; row < p.m; row += block.row_step) {
        for (int k = 0; k < p.k; k += BOX, ring.advance()) {
            uint32_t full = block.stage_full(ring.stage), stage = block.stage(ring.stage);
            barrier_wait(block.stage_free(ring.stage), ring.parity ^ 1);
            barrier_expect(full, STAGE_BYTES);
            for (int h = 0; h < 2; h++) {
                int box = 2 * block.rank + h;
                box_load(stage + h * BOX_BYTES, p.a, block.row(row, h), k, full);
                box_load_both(stage + (2 + box) * BOX_BYTES, p.b, k, block.column + box * BOX,
                              full);
            }
        }
    }
}

// Where the eight columns from 8 x `group` on lie in a half, whose boxes are swizzled.
static __device__ __forceinline__ uint32_t swizzled(uint32_t half, int row, int group) {
    return half + group / 8 * BOX_BYTES + row * 128 + (group % 8 ^ row % 8) * 16;
}

static __device__ __forceinline__ void write_masked(const float (&sums)[128], float scale,
                                                    uint32_t half) {
    int lane = threadIdx.x % 32, row = threadIdx.x % 128 / 32 * 16 + lane % 16;
#pragma unroll
    for (int group = 0; group < TILE_COLUMNS / 8; group += 2) {
        uint32_t address = swizzled(half, row, group + lane / 16), pairs[4];
        matrices_load(pairs, address);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            __nv_bfloat162 result = __floats2bfloat162_rn(scale * sums[4 * group + 2 * i],
                                                          scale * sums[4 * group + 2 * i + 1]);
            pairs[i] =
                reinterpret_cast<uint32_t &>(result) &
                __hgt2_mask(reinterpret_cast<__nv_bfloat162 &>(pairs[i]), __float2bfloat162_rn(0));
        }
        matrices_store(address, pairs);
    }
}

static __device__ __forceinline__ void multiply(const Problem &p, const Block &block, int h) {
    Ring ring;
    float sums[128] = {};
    for (int row = block.first_row, parity = 0; row < p.m; row += block.row_step, parity ^= 1) {
        for (int k = 0; k < p.k; k += BOX, ring.advance()) {
            uint32_t stage = block.stage(ring.stage);
            barrier_wait(block.stage_full(ring.stage), ring.parity);
            warpgroup_begin();
#pragma unroll
            for (int i = 0; i < BOX / 16; i++) {
                warpgroup_product(sums, operand(stage + h * BOX_BYTES + 32 * i, 16),
                                  operand(stage + 2 * BOX_BYTES + 2048 * i, BOX_BYTES), k + i);
            }
            warpgroup_finish(sums);
            if (threadIdx.x % 128 < 2) {
                barrier_arrive_at(block.stage_free(ring.stage), threadIdx.x % 128);
            }
        }
        barrier_wait(block.output_loaded(h), parity);
        write_masked(sums, p.scale, block.half(h));
        fence_for_copies();
        barrier_arrive(block.result_written(h));
    }
}

static __device__ __forceinline__ void help(const Problem &p, const Block &block, int h) {
    int lane = threadIdx.x % 32;
    uint32_t half = block.half(h);
    Float8 sum = float8_zero();
    for (int row = block.first_row, parity = 0; row < p.m; row += block.row_step, parity ^= 1) {
        if (lane == 0) {
            barrier_expect(block.output_loaded(h), HALF_BYTES);
            for (int box = 0; box < 4; box++) {
                box_load(half + box * BOX_BYTES, p.output, block.row(row, h),
                         block.column + box * BOX, block.output_loaded(h));
            }
        }
        barrier_wait(block.result_written(h), parity);
        for (int box = 0; lane == 0 && box < 4; box++) {
            box_store(p.c, block.row(row, h), block.column + box * BOX, half + box * BOX_BYTES);
        }
        __syncwarp();
#pragma unroll 8
        for (int r = 0; r < BOX; r++) {
            sum = float8_add_scaled(
                sum, 1,
                float8_load(__cvta_shared_to_generic(swizzled(half, r, lane)), TYPE_BF16, 0));
        }
        box_stores_wait();
        fence_for_copies();
        __syncwarp();
    }
    int part = block.row(block.first_row, h) / BOX;
    float8_store(p.partials + int64_t{part} * p.n, TYPE_F32, block.column + 8 * lane, sum);
}

static __global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(THREADS, 1)
    masked_matmul(const __grid_constant__ Problem p) {
    extern __shared__ char memory[];
    int across = p.n / TILE_COLUMNS, cluster = blockIdx.x / 2;
    Block block = {uint32_t(round_up(__cvta_generic_to_shared(memory), 1024)), int(blockIdx.x % 2),
                   cluster % across * TILE_COLUMNS, cluster / across * CLUSTER_ROWS,
                   int(gridDim.x) / 2 / across * CLUSTER_ROWS};
    if (threadIdx.x == 0) {
        for (int s = 0; s < STAGES; s++) {
            barrier_init(block.stage_full(s), 1);
            barrier_init(block.stage_free(s), 4); // both warpgroups of both blocks
        }
        for (int h = 0; h < 2; h++) {
            barrier_init(block.output_loaded(h), 1);
            barrier_init(block.result_written(h), 128);
        }
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    cluster_sync();
    int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (warp >= 4) {
        multiply(p, block, warp / 4 - 1);
    } else if (warp >= 2) {
        help(p, block, warp - 2);
    } else if (threadIdx.x == 0) {
        load_operands(p, block);
    }
    __syncwarp();
    cluster_sync(); // the other block may still signal this one
}

#else
static __global__ void masked_matmul(const __grid_constant__ Problem) {
    __trap(); // kernel_is_built keeps it from being launched
}
#endif

static CUtensorMap boxes_of(const void *matrix, int rows, int columns) {
    CUtensorMap map;
    cuuint64_t sizes[2] = {cuuint64_t(columns), cuuint64_t(rows)}, pitch = 2 * sizes[0];
    cuuint32_t box[2] = {BOX, BOX}, steps[2] = {1, 1};
    CUresult result = CUDA_DRIVER(cuTensorMapEncodeTiled)(
        &map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, const_cast<void *>(matrix), sizes, &pitch, box,
        steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    REQUIRE(result == CUDA_SUCCESS);
    return map;
}

// Only the build for sm_90a gives the kernel a body, and with it a size of cluster.
static bool kernel_is_built() {
    cudaFuncAttributes attributes;
    CUDA_CHECK(cudaFuncGetAttributes(&attributes, masked_matmul));
    return attributes.requiredClusterWidth == 2;
}

bool mlp_cuda_masked_matmul_on_hopper(Stream *stream, const MatmulArgs *args) {
    const MatmulArgs &product = *args;
    const ReluBackwardArgs &mask = args->epilogue.mask;
    const DeviceInfo &info = stream->device->info;
    static bool available = info.compiled_capability == 90 && kernel_is_built();
    int across = product.n / TILE_COLUMNS;
    if (!available || product.precision != PRECISION_BF16 || product.n % TILE_COLUMNS ||
        across > 16 || across > info.processors / 2 || product.m < 8 * CLUSTER_ROWS ||
        product.k < BOX || product.a_transposed || product.b_transposed || product.epilogue.bias ||
        product.epilogue.addend) {
        return false;
    }
    int down = MIN(info.processors / 2 / across, divide_up(product.m, CLUSTER_ROWS));
    Problem problem = {boxes_of(product.a, product.m, product.k),
                       boxes_of(product.b, product.k, product.n),
                       boxes_of(mask.output, product.m, product.n),
                       boxes_of(product.c, product.m, product.n),
                       product.m,
                       product.n,
                       product.k,
                       mask.scale,
                       static_cast<float *>(stream->scratch)};
    cuda_launch(stream, masked_matmul, 2 * down * across, THREADS, SHARED_BYTES, problem);
    if (sums_wanted(&mask.sums)) {
        mlp_cuda_finish_sums(stream, problem.partials, 4 * down, 1, product.n, &mask.sums);
    }
    return true;
}
