// Summing gradients by key, and updating rows, on the GPU. No sum of floats uses an atomic.
#include "embedding/ops/cuda/cuda.cuh"

template <Type type, int IN_FLIGHT>
static __device__ __forceinline__ Float8 sum_positions(const Gradients &g, int first, int length,
                                                       int column) {
    const int32_t *sources = g.groups.sources + first;
    return sum_vectors<type, IN_FLIGHT>(
        g.from, column, length, [&](int k) { return sources[k]; },
        [&](int source) { return g.scales ? g.scales[source] : 1.0F; });
}

template <Type type>
static __device__ __forceinline__ Float8 sum_run(const Gradients &g, KeyRun run, int column) {
    if (run.length == 1) {
        return float8_add_scaled(float8_zero(), g.scales ? g.scales[run.source] : 1.0F,
                                 float8_load(vector_at(g.from, run.source), type, column));
    }
    if (run.length <= CHUNK_LENGTH) {
        return sum_positions<type, 4>(g, run.first, run.length, column);
    }
    Vectors partials = {
        .base = reinterpret_cast<char *>(g.partials), .pitch = 4 * g.stride, .type = TYPE_F32};
    return sum_vectors<TYPE_F32, 4>(
        partials, column, (run.length + CHUNK_LENGTH - 1) / CHUNK_LENGTH,
        [&](int k) { return run.chunk + k; }, [](int) { return 1.0F; });
}

template <Type type>
static __global__ void sum_chunks(const __grid_constant__ Gradients g, Team team) {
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
                 args, most_chunks(args->groups.capacity) / 2, args->stride);
}

template <Type type>
static __global__ void reduce_keys(const __grid_constant__ ReduceArgs args, Team team) {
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
                 args, g.groups.capacity / 4, g.stride);
}

struct RowColumns {
    Float8 weights, gradient;
};

template <Type type>
static __device__ __forceinline__ RowColumns load_columns(const UpdateArgs &args, KeyRun run,
                                                          const char *row, int column) {
    Float8 w = float8_load(row, args.store.type, column);
    return {.weights = w,
            .gradient =
                finish_gradient(&args, w, sum_run<type>(args.gradients, run, column), column)};
}

// The squares of a part's gradient, in every lane. `first` is this lane's first eight columns.
template <Type type>
static __device__ __forceinline__ float part_squares(const UpdateArgs &args, Team team, KeyRun run,
                                                     const char *row, int part, Float8 first) {
    const VectorShape &shape = args.format.shape;
    float squares = 0;
    COLUMN_LOOP(team, column, shape.stride) {
        Float8 g = column == team.first_column()
                       ? first
                       : load_columns<type>(args, run, row, column).gradient;
        squares += squares_within(g, column, part_begin(&shape, part), shape.part_end[part]);
    }
    return team.sum(squares);
}

template <Type type, OptimizerKind kind>
static __global__ void update_keys(const __grid_constant__ UpdateArgs args, Team team) {
    TEAM_LOOP(team, key, args.gradients.groups.counts->distinct) {
        KeyRun run = update_run(&args, key);
        char *row = update_row(&args, key);
        if (!row) {
            continue;
        }
        RowColumns first = {};
        if constexpr (kind == OPTIMIZER_ROWWISE_ADAGRAD) {
            if (team.first_column() < args.format.shape.stride) {
                first = load_columns<type>(args, run, row, team.first_column());
            }
            for (int part = 0; part < args.format.shape.parts; part++) {
                float squares = part_squares<type>(args, team, run, row, part, first.gradient);
                if (team.first_column() == 0) {
                    accumulate_part(&args.format, row, part, squares);
                }
            }
            __syncwarp(team.mask());
        }
        COLUMN_LOOP(team, column, args.format.shape.stride) {
            if (kind != OPTIMIZER_ROWWISE_ADAGRAD && kind != OPTIMIZER_SGD) {
                // The state is needed last; asking now hides its latency behind the gradients'.
                asm("prefetch.global.L2 [%0];" ::"l"(row_state(&args.format, row, 0) + column));
            }
            RowColumns c = kind == OPTIMIZER_ROWWISE_ADAGRAD && column == team.first_column()
                               ? first
                               : load_columns<type>(args, run, row, column);
            update_float8(kind, &args, key, row, column, c.weights, c.gradient);
        }
    }
}

template <Type type>
static __global__ void add_squared_norms(const __grid_constant__ UpdateArgs args, Team team) {
    __shared__ ExactSum norm;
    if (threadIdx.x < EXACT_LIMBS) {
        norm.limbs[threadIdx.x] = 0;
    }
    __syncthreads();
    TEAM_LOOP(team, key, args.gradients.groups.counts->distinct) {
        KeyRun run = update_run(&args, key);
        if (char *row = update_row(&args, key)) {
            float squares = 0;
            COLUMN_LOOP(team, column, args.format.shape.stride) {
                Float8 g = load_columns<type>(args, run, row, column).gradient;
                squares += squares_within(g, 0, 0, 8);
            }
            squares = team.sum(squares);
            if (team.first_column() == 0) {
                exact_add(&norm, squares);
            }
        }
    }
    __syncthreads();
    if (threadIdx.x < EXACT_LIMBS && norm.limbs[threadIdx.x]) {
        atomic_add64(&args.norm->limbs[threadIdx.x], norm.limbs[threadIdx.x]);
    }
}

template <Type type> static void launch_update(Stream *stream, const UpdateArgs *args) {
    auto kernel = add_squared_norms<type>;
    if (args->mode == UPDATE_WEIGHTS) {
#define CHOOSE(kind) kernel = update_keys<type, kind>
        OPTIMIZER_DISPATCH(args->optimizer.kind, CHOOSE)
#undef CHOOSE
    }
    launch_teams(stream, kernel, args, args->gradients.groups.capacity / 4, args->gradients.stride);
}

void embedding_cuda_update(Stream *stream, const UpdateArgs *args) {
    (args->gradients.from.type == TYPE_F32 ? launch_update<TYPE_F32>
                                           : launch_update<TYPE_BF16>)(stream, args);
}
