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
    launch_teams(stream, gather_vectors, args, args->most / 4, args->shape.stride);
}

template <Type type, int IN_FLIGHT>
static __global__ void pool_bags(const __grid_constant__ PoolArgs args, Team team) {
    TEAM_LOOP(team, bag, args.samples * args.bags) {
        const int32_t *index = args.index + args.offsets[bag];
        int length = args.offsets[bag + 1] - args.offsets[bag];
        COLUMN_LOOP(team, column, args.stride) {
            Float8 sum = sum_vectors<type, IN_FLIGHT>(
                args.from, column, length, [&](int k) { return index[k]; },
                [](int) { return 1.0F; });
            float8_store(vector_at(args.to, bag), args.to.type, column,
                         float8_add_scaled(float8_zero(), bag_scale(&args, bag), sum));
        }
    }
}

template <int IN_FLIGHT> static auto pool_kernel(Type type) {
    return type == TYPE_F32    ? pool_bags<TYPE_F32, IN_FLIGHT>
           : type == TYPE_BF16 ? pool_bags<TYPE_BF16, IN_FLIGHT>
                               : pool_bags<TYPE_F16, IN_FLIGHT>;
}

// Where the bags are too few to fill the GPU, each thread hides more latency by itself.
void embedding_cuda_pool(Stream *stream, const PoolArgs *args) {
    int64_t bags = int64_t{args->samples} * args->bags;
    bool few = bags << Team(args->stride).shift <= 256 * stream->device->info.processors;
    launch_teams(stream, few ? pool_kernel<32>(args->from.type) : pool_kernel<8>(args->from.type),
                 args, bags, args->stride);
}
