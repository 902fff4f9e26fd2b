// Summing gradients by key on the GPU.
#include "embedding/ops/cuda/runs.cuh"

template <Type type>
static __global__ void __launch_bounds__(TEAM_THREADS, 8)
    sum_chunks(const __grid_constant__ Gradients g, Team team) {
    TEAM_LOOP(team, i, g.groups.counts->chunks) {
        Chunk chunk = g.groups.chunks[i];
        COLUMN_LOOP(team, column, g.stride) {
            float8_store(g.partials + int64_t{i} * g.stride, TYPE_F32, column,
                         sum_positions<type, 8>(g, chunk.first, chunk.length, column));
        }
    }
}

void embedding_cuda_sum_chunks(Stream *stream, const Gradients *args) {
    launch_teams(stream, args->from.type == TYPE_F32 ? sum_chunks<TYPE_F32> : sum_chunks<TYPE_BF16>,
                 args, most_chunks(args->groups.capacity) / 2, Team(args->stride));
}

template <Type type>
static __global__ void __launch_bounds__(TEAM_THREADS, 8)
    reduce_keys(const __grid_constant__ ReduceArgs args, Team team) {
    const Gradients &g = args.gradients;
    TEAM_LOOP(team, key, g.groups.counts->distinct) {
        KeyRun run = g.groups.runs[key];
        if (char *to = reduce_target(&args, key)) {
            COLUMN_LOOP(team, column, g.stride) {
                float8_store(to, args.to.type, column, sum_run<type>(g, run, column));
            }
        }
    }
}

void embedding_cuda_reduce(Stream *stream, const ReduceArgs *args) {
    const Gradients &g = args->gradients;
    launch_teams(stream, g.from.type == TYPE_F32 ? reduce_keys<TYPE_F32> : reduce_keys<TYPE_BF16>,
                 args, g.groups.capacity / 4, Team(g.stride));
}
