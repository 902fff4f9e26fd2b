// Gathering and pooling on the GPU.
#include "embedding/ops/cuda/cuda.cuh"

static __device__ void scale_item(const GatherArgs *args, int64_t item) {
    int i = item / args->shape.parts;
    if (i < *args->count) {
        gather_scale(args, i, item % args->shape.parts);
    }
}

static __global__ void gather_vectors(const __grid_constant__ GatherArgs args, Team team) {
    TEAM_LOOP(team, i, *args.count) {
        const char *from = gather_source(&args, i);
        COLUMN_LOOP(team, column, args.shape.stride) {
            gather_float8(&args, from, vector_at(args.to, i), column);
        }
    }
}

void embedding_cuda_gather(Stream *stream, const GatherArgs *args) {
    if (args->to.type == TYPE_I8) {
        cuda_each<scale_item>(stream, args, int64_t{args->most} * args->shape.parts);
    }
    launch_teams(stream, gather_vectors, args, args->most / 4, Team(args->shape.stride));
}

// A lane takes 16 bytes of each row, so that a team's loads are contiguous.
template <Type type> constexpr int POOL_COLUMNS = type == TYPE_F32 ? 4 : 8;

template <Type type, int LOADS>
static __global__ void __launch_bounds__(TEAM_THREADS, 64 / LOADS)
    pool_bags(const __grid_constant__ PoolArgs args, Team team) {
    TEAM_LOOP(team, bag, args.samples * args.bags) {
        const int32_t *index = args.index + args.offsets[bag];
        int length = args.offsets[bag + 1] - args.offsets[bag];
        float scale = bag_scale(&args, bag);
        COLUMN_LOOP(team, column, args.stride) {
            Float8 sum = sum_vectors<type, POOL_COLUMNS<type>, LOADS>(
                args.from, column, length, [&](int k) { return index[k]; }, Unscaled());
            sum = float8_add_scaled(float8_zero(), scale, sum);
            if (POOL_COLUMNS<type> == 4) {
                float8_store_four(bag_vector(&args, bag), args.to.type, column, sum);
            } else {
                float8_store(bag_vector(&args, bag), args.to.type, column, sum);
            }
        }
    }
}

// Where the bags are too few to fill the GPU, each thread hides more latency by itself.
template <Type type> static void launch_pool(Stream *stream, const PoolArgs *args) {
    int64_t bags = int64_t{args->samples} * args->bags;
    Team team(args->stride, POOL_COLUMNS<type>);
    bool few = bags << team.shift <= 512 * stream->device->info.processors;
    launch_teams(stream, few ? pool_bags<type, 16> : pool_bags<type, 8>, args, bags, team);
}

void embedding_cuda_pool(Stream *stream, const PoolArgs *args) {
    (args->from.type == TYPE_F32    ? launch_pool<TYPE_F32>
     : args->from.type == TYPE_BF16 ? launch_pool<TYPE_BF16>
                                    : launch_pool<TYPE_F16>)(stream, args);
}
