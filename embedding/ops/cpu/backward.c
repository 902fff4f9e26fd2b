// Summing gradients by key, and updating rows, on the CPU.
#include "embedding/ops/cpu/cpu.h"
#include "embedding/ops/kernels/rows.h"
#include "runtime/base/vector.h"

enum { AHEAD = 6 };

PORTABLE void add_positions(const Gradients *g, int first, int length, float *sum) {
    for (int i = first; i < first + length; i++) {
        int source = g->groups.sources[i];
        if (i + AHEAD < g->groups.counts->positions - g->groups.counts->distinct) {
            prefetch_bytes(vector_at(g->from, g->groups.sources[i + AHEAD]), g->from.pitch);
        }
        add_vector(sum, vector_at(g->from, source), g->from.type, g->scales ? g->scales[source] : 1,
                   g->stride);
    }
}

PORTABLE void sum_run(const Gradients *g, KeyRun run, float *sum) {
    memset(sum, 0, (size_t)g->stride * sizeof *sum);
    if (run.source >= 0) {
        add_vector(sum, vector_at(g->from, run.source), g->from.type,
                   g->scales ? g->scales[run.source] : 1, g->stride);
    }
    if (run.length <= CHUNK_LENGTH) {
        add_positions(g, run.first, run.length, sum);
        return;
    }
    for (int64_t i = 0; i < divide_up(run.length, CHUNK_LENGTH); i++) {
        add_vector(sum, g->partials + (run.chunk + i) * g->stride, TYPE_F32, 1, g->stride);
    }
}

PORTABLE void prefetch_first(const Gradients *g, int key) {
    prefetch_bytes(vector_at(g->from, g->groups.runs[key].source), g->from.pitch);
}

VECTORISED static void sum_chunk(const Gradients *g, int chunk) {
    float *sum = g->partials + (size_t)chunk * (size_t)g->stride;
    memset(sum, 0, (size_t)g->stride * sizeof *sum);
    add_positions(g, g->groups.chunks[chunk].first, g->groups.chunks[chunk].length, sum);
}

void embedding_cpu_sum_chunks(UNUSED Stream *stream, const Gradients *args) {
    int count = args->groups.counts->chunks;
#pragma omp parallel for if (count > 64)
    for (int chunk = 0; chunk < count; chunk++) {
        sum_chunk(args, chunk);
    }
}

VECTORISED static void reduce_block(ReduceArgs args, int first, int end) {
    _Alignas(64) float sum[EMBEDDING_MAX_DIM];
    for (int key = first; key < end; key++) {
        prefetch_first(&args.gradients, MIN(key + AHEAD, end - 1));
        char *to = reduce_target(&args, key);
        if (to) {
            sum_run(&args.gradients, args.gradients.groups.runs[key], sum);
            store_vector(to, args.to.type, sum, 1, args.gradients.stride);
        }
    }
}

void embedding_cpu_reduce(UNUSED Stream *stream, const ReduceArgs *args) {
    int count = args->gradients.groups.counts->distinct;
#pragma omp parallel for schedule(dynamic) if (count > 4 * BLOCK)
    for (int first = 0; first < count; first += BLOCK) {
        reduce_block(*args, first, MIN(first + BLOCK, count));
    }
}

PORTABLE float l2_squares(const UpdateArgs *args, const char *row) {
    float squares = 0;
    for (int column = 0; args->l2 > 0 && column < args->format.shape.stride; column += 8) {
        squares = add_l2_squares(args, squares, float8_load(row, args->store.type, (size_t)column));
    }
    return squares;
}

// Adds the squares of finish_gradient's result to the norm, or to its parts' accumulators.
PORTABLE void add_squares(const UpdateArgs *args, char *row, const float *sum, ExactSum *norm) {
    const VectorShape *shape = &args->format.shape;
    for (int part = 0; part < shape->parts; part++) {
        int begin = part_begin(shape, part), end = shape->part_end[part];
        float squares = 0;
        for (int column = begin / 8 * 8; column < end; column += 8) {
            Float8 w = float8_load(row, args->store.type, (size_t)column);
            Float8 g = finish_gradient(args, w, float8_load(sum, TYPE_F32, (size_t)column), column);
            squares += squares_within(g, column, begin, end);
        }
        if (args->mode == UPDATE_NORM) {
            exact_add(norm, squares);
        } else {
            accumulate_part(&args->format, row, part, squares);
        }
    }
}

PORTABLE void update_key(OptimizerKind kind, const UpdateArgs *args, int key, char *row,
                         const float *sum) {
    for (int column = 0; column < args->format.shape.stride; column += 8) {
        Float8 w = float8_load(row, args->store.type, (size_t)column);
        Float8 g = finish_gradient(args, w, float8_load(sum, TYPE_F32, (size_t)column), column);
        update_float8(kind, args, key, row, column, w, g);
    }
}

VECTORISED static void update_block(UpdateArgs args, int first, int end) {
    _Alignas(64) float sum[EMBEDDING_MAX_DIM];
    ExactSum norm = {{0}};
    Step *shared = args.step, step = *shared; // a copy, which the compiler can keep in registers
    args.step = &step;
    for (int key = first; key < end; key++) {
        if (args.rows != ROWS_IDLE && key + AHEAD < end && args.places[key + AHEAD] >= 0) {
            prefetch_bytes(vector_at(args.store, args.places[key + AHEAD]), args.store.pitch);
            prefetch_first(&args.gradients, key + AHEAD);
        }
        Visit visit = update_visit(&args, key);
        char *row = update_row(&args, visit.place);
        if (!row) {
            continue;
        }
        if (args.mode == UPDATE_NORM && args.rows == ROWS_IDLE) {
            exact_add(&norm, l2_squares(&args, row));
            continue;
        }
        sum_run(&args.gradients, visit.run, sum);
        if (args.mode == UPDATE_NORM || args.optimizer.kind == OPTIMIZER_ROWWISE_ADAGRAD) {
            add_squares(&args, row, sum, &norm);
        }
        if (args.mode == UPDATE_WEIGHTS) {
#define UPDATE(kind) update_key(kind, &args, key, row, sum)
            OPTIMIZER_DISPATCH(args.optimizer.kind, UPDATE)
#undef UPDATE
        }
        if (args.norm && visit.place >= args.first_in_norm) {
            exact_add(&norm, (args.mode == UPDATE_NORM ? -1.0F : 1.0F) * l2_squares(&args, row));
        }
    }
    for (int limb = 0; args.norm && limb < EXACT_LIMBS; limb++) {
        atomic_add64(&args.norm->squares.limbs[limb], norm.limbs[limb]);
    }
    if (step.bad_weight) {
        shared->bad_weight = 1;
    }
}

void embedding_cpu_update(UNUSED Stream *stream, const UpdateArgs *args) {
    int count = args->gradients.groups.counts->distinct;
#pragma omp parallel for schedule(dynamic) if (count > 4 * BLOCK)
    for (int first = update_first_key(args); first < count; first += BLOCK) {
        update_block(*args, first, first + MIN(BLOCK, count - first));
    }
}
