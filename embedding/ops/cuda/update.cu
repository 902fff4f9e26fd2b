// Updating rows on the GPU, and the norm of their gradients.
#include "embedding/ops/cuda/runs.cuh"

#include <cuda_pipeline.h>

struct RowColumns {
    Float8 weights, gradient;
};

template <Type type>
static __device__ __forceinline__ RowColumns load_columns(const UpdateArgs &args, KeyRun run,
                                                          const char *row, int column) {
    Float8 sum = sum_run<type>(args.gradients, run, column),
           w = float8_load(row, args.store.type, column);
    return {.weights = w, .gradient = finish_gradient(&args, w, sum, column)};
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

// A block's part of the norm, which it adds to `total` at its end. Without that it does nothing.
struct BlockNorm {
    RowsNorm *total;

    static __device__ int64_t *limbs() {
        __shared__ ExactSum sum;
        return sum.limbs;
    }
    __device__ explicit BlockNorm(RowsNorm *norm) : total(norm) {
        if (total) {
            if (threadIdx.x < EXACT_LIMBS) {
                limbs()[threadIdx.x] = 0;
            }
            __syncthreads();
        }
    }
    // The sum of a team's `squares` is one term.
    __device__ void add(Team team, float squares, float sign) const {
        float term = total ? sign * team.sum(squares) : 0;
        if (total && team.first_column() == 0) {
            shared_add64(&limbs()[exact_limb(term)], exact_units(term));
        }
    }
    __device__ ~BlockNorm() {
        if (total) {
            __syncthreads();
            if (threadIdx.x < EXACT_LIMBS && limbs()[threadIdx.x]) {
                atomic_add64(&total->squares.limbs[threadIdx.x], limbs()[threadIdx.x]);
            }
        }
    }
};

// Calls handle(key, visit, row) for the team's keys. The row is needed last, and travels to the
// cache while the gradients are summed.
template <typename Handle>
static __device__ __forceinline__ void each_row(const UpdateArgs &args, Team team, int row_bytes,
                                                Handle handle) {
    int64_t count = args.gradients.groups.counts->distinct,
            key = update_first_key(&args) + int64_t{team.number()};
    auto visit_of = [&](int64_t i) {
        return i < count ? update_visit(&args, i) : Visit{.place = ROW_NONE};
    };
    for (Visit next = visit_of(key); key < count; key += team.teams()) {
        Visit visit = next;
        for (int at = 4 * team.first_column(); at < row_bytes; at += 32 << team.shift) {
            prefetch_if(visit.place >= 0, vector_at(args.store, visit.place) + at);
        }
        next = visit_of(key + team.teams());
        if (char *row = update_row(&args, visit.place)) {
            handle(key, visit, row);
        }
    }
}

// Returns this lane's part of the squares of the row's next gradient of L2.
template <Type type, OptimizerKind kind>
static __device__ __forceinline__ float update_one(const UpdateArgs &args, Team team, int key,
                                                   KeyRun run, char *row) {
    __builtin_assume(args.mode == UPDATE_WEIGHTS);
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
    float of_l2 = 0;
    COLUMN_LOOP(team, column, args.format.shape.stride) {
        RowColumns c = kind == OPTIMIZER_ROWWISE_ADAGRAD && column == team.first_column()
                           ? first
                           : load_columns<type>(args, run, row, column);
        of_l2 = add_l2_squares(&args, of_l2,
                               update_float8(kind, &args, key, row, column, c.weights, c.gradient));
    }
    return of_l2;
}

template <Type type, OptimizerKind kind, bool WITH_NORM>
static __global__ void __launch_bounds__(TEAM_THREADS, 7)
    update_keys(const __grid_constant__ UpdateArgs args, Team team) {
    BlockNorm norm(WITH_NORM ? args.norm : nullptr);
    each_row(args, team, args.store.pitch, [&](int key, Visit visit, char *row) {
        float of_l2 = update_one<type, kind>(args, team, key, visit.run, row);
        if (visit.place >= args.first_in_norm) {
            norm.add(team, of_l2, 1);
        }
    });
}

// Narrow rows would use a small part of each access to memory. Those that L2 sweeps lie side by
// side, so a block takes one for each of its teams through shared memory.
template <OptimizerKind kind>
static __global__ void __launch_bounds__(TEAM_THREADS, 8)
    update_idle_rows(const __grid_constant__ UpdateArgs args, Team team) {
    extern __shared__ uint4 staged[];
    BlockNorm norm(args.norm);
    int count = args.gradients.groups.counts->distinct, teams = TEAM_THREADS >> team.shift;
    for (int64_t first = blockIdx.x * teams; first < count; first += team.teams()) {
        auto rows = reinterpret_cast<uint4 *>(vector_at(args.store, first));
        int words = MIN(teams, count - first) * (args.store.pitch / 16),
            key = first + (threadIdx.x >> team.shift);
        for (int i = threadIdx.x; i < words; i += TEAM_THREADS) {
            __pipeline_memcpy_async(staged + i, rows + i, sizeof *rows);
        }
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
        char *row =
            reinterpret_cast<char *>(staged) + (threadIdx.x >> team.shift) * args.store.pitch;
        if (key < count && row_is_idle(&args, row)) {
            float of_l2 = update_one<TYPE_F32, kind>(args, team, key, {.source = -1}, row);
            if (key >= args.first_in_norm) {
                norm.add(team, of_l2, 1);
            }
        }
        __syncthreads();
        for (int i = threadIdx.x; i < words; i += TEAM_THREADS) {
            rows[i] = staged[i];
        }
    }
}

template <Type type>
static __global__ void __launch_bounds__(TEAM_THREADS, 6)
    add_squared_norms(const __grid_constant__ UpdateArgs args, Team team) {
    BlockNorm norm(args.norm);
    each_row(args, team, args.format.state_offset, [&](int, Visit visit, char *row) {
        float squares = 0, of_l2 = 0;
        COLUMN_LOOP(team, column, args.format.shape.stride) {
            RowColumns c = load_columns<type>(args, visit.run, row, column);
            squares += squares_within(c.gradient, 0, 0, 8);
            of_l2 = add_l2_squares(&args, of_l2, c.weights);
        }
        if (args.rows != ROWS_IDLE) {
            norm.add(team, squares, 1);
        }
        norm.add(team, of_l2, args.rows == ROWS_IDLE ? 1 : -1);
    });
}

template <Type type> static void launch_update(Stream *stream, const UpdateArgs *args) {
    auto kernel = add_squared_norms<type>;
    if (args->mode == UPDATE_WEIGHTS) {
#define CHOOSE(kind) \
    kernel = args->norm ? update_keys<type, kind, true> : update_keys<type, kind, false>
        OPTIMIZER_DISPATCH(args->optimizer.kind, CHOOSE)
#undef CHOOSE
    }
    launch_teams(stream, kernel, args, args->gradients.groups.capacity / 4,
                 Team(args->gradients.stride));
}

void embedding_cuda_update(Stream *stream, const UpdateArgs *args) {
    Team team(args->gradients.stride);
    size_t staged_bytes = size_t(TEAM_THREADS >> team.shift) * args->store.pitch;
    if (args->rows == ROWS_IDLE && args->mode == UPDATE_WEIGHTS && staged_bytes <= 24 << 10) {
        int blocks = stream->device->info.processors * 8;
#define SWEEP(kind) \
    cuda_launch(stream, update_idle_rows<kind>, blocks, TEAM_THREADS, staged_bytes, *args, team)
        OPTIMIZER_DISPATCH(args->optimizer.kind, SWEEP)
#undef SWEEP
        return;
    }
    (args->gradients.from.type == TYPE_F32 ? launch_update<TYPE_F32>
                                           : launch_update<TYPE_BF16>)(stream, args);
}
