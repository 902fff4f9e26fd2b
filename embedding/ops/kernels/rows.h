// Initializing and updating a row, eight columns at a time, for every device.
#pragma once

#include "embedding/ops/kernels/vectors.h"
#include "optim/kernels.h"

PORTABLE float *row_state(const RowFormat *format, char *row, int which) {
    return (float *)(row + format->state_offset) + (size_t)which * (size_t)format->shape.stride;
}

PORTABLE int32_t *row_stamp(const RowFormat *format, char *row) {
    return (int32_t *)(row + format->stamp_offset);
}

// Sets the optimizer's state for the eight columns from `column` on.
PORTABLE void row_reset_state(const RowFormat *format, char *row, int column) {
    bool rowwise = format->optimizer == OPTIMIZER_ROWWISE_ADAGRAD;
    for (int which = 0; !rowwise && which < optimizer_state_count(format->optimizer); which++) {
        Float8 state;
        EACH_OF_8(i) {
            state.v[i] = optimizer_initial_state(format->optimizer, which);
        }
        float8_store(row_state(format, row, which), TYPE_F32, (size_t)column, state);
    }
    for (int part = 0; rowwise && column == 0 && part < format->shape.parts; part++) {
        row_state(format, row, 0)[part] = 0;
    }
    if (format->stamp_offset && column == 0) {
        *row_stamp(format, row) = 0;
    }
}

PORTABLE float initial_value(const TableRules *table, uint32_t bits) {
    switch (table->initializer) {
    case INIT_NORMAL:
        return table->scale * random_normal(bits);
    case INIT_TRUNCATED_NORMAL:
        return table->scale * random_truncated_normal(bits);
    case INIT_CONSTANT:
        return table->scale;
    default:
        return table->scale * (2.0F * random_uniform(bits) - 1.0F);
    }
}

// Notes the step of key i, and returns whether its row needs first values. Call it once for each.
PORTABLE bool row_begins(const InitRowsArgs *args, int i) {
    if (!key_list_has(&args->list, i)) {
        return false;
    }
    int32_t row = args->list.rows[i];
    bool is_new = row >= args->first_row;
    int32_t table = args->uses.steps ? args->list.keys[i].table : -1;
    if (table < 0 || !(is_new || (args->step > 0 && args->rules[table].evicts))) {
        return is_new;
    }
    int32_t life = args->rules[table].evict_after;
    bool expired = !is_new && life > 0 && args->step != EMBEDDING_EVERY_STEP &&
                   args->uses.steps[row] < args->step - life;
    args->uses.steps[row] = args->step;
    if (is_new) {
        args->uses.keys[row] = args->list.keys[i];
        atomic_add32(&counters_table_rows(args->counters)[table], 1);
    }
    if (expired) {
        atomic_add64(&args->counters->renewed, 1);
    }
    return is_new || expired;
}

// An initial value is a function of seed, table, id and column alone. The rare row of a table
// without a min_count is never read, and holds zeros, to which L2 does nothing.
PORTABLE void init_row_float8(const InitRowsArgs *args, int i, int column) {
    Key key = args->list.keys[i];
    bool rare = key.table == TABLE_RARE;
    const TableRules *table = &args->rules[key_table(key)];
    int dim = rare && table->min_count <= 1 ? 0 : args->format.shape.dim;
    uint64_t seed = table->seed + rare, id = rare ? 0 : key.id;
    Random4 low = random_philox(seed, id, (uint64_t)column / 4);
    Random4 high = random_philox(seed, id, (uint64_t)column / 4 + 1);
    Float8 w;
    for (int k = 0; k < 8; k++) {
        uint32_t bits = k < 4 ? low.bits[k % 4] : high.bits[k % 4];
        w.v[k] = column + k < dim ? initial_value(table, bits) : 0;
    }
    char *row = vector_at(args->store, args->list.places[i]);
    float8_store(row, args->store.type, (size_t)column, w);
    row_reset_state(&args->format, row, column);
    if (column == 0) {
        args->key_of_row[args->list.rows[i]] = key;
    }
}

// Rounds up or down to a 16-bit type at random, so that the expected result is `value`.
PORTABLE float round_stochastically(float value, Type type, uint32_t noise16) {
    uint32_t dropped = type == TYPE_BF16 ? 0xffffU : 0x1fffU;
    float subnormal =
        copysignf(floorf(fabsf(value) * 0x1p24F + (float)noise16 * 0x1p-16F) * 0x1p-24F, value);
    float normal = float_from_bits((float_bits(value) + (noise16 & dropped)) & ~dropped);
    return !(fabsf(value) <= (type == TYPE_BF16 ? 3.38e38F : 65504.0F)) ? value * INFINITY
           : type == TYPE_F16 && fabsf(value) < 0x1p-14F                ? subnormal
                                                                        : normal;
}

// A key of an update. Its place is below `first_place` if it is left out.
typedef struct Visit {
    KeyRun run;
    int32_t place;
} Visit;

PORTABLE int update_first_key(const UpdateArgs *args) {
    return args->rows == ROWS_IDLE && args->mode == UPDATE_NORM ? args->norm->rows : 0;
}

PORTABLE Visit update_visit(const UpdateArgs *args, int i) {
    Visit visit = {.run = {.source = -1}, .place = i};
    if (args->rows != ROWS_IDLE) {
        visit.run = args->gradients.groups.runs[i];
        visit.place =
            args->rows == ROWS_TOUCHED && args->touched[i] == 0 ? ROW_NONE : args->places[i];
    }
    return visit;
}

PORTABLE bool row_is_idle(const UpdateArgs *args, char *row) {
    return *row_stamp(&args->format, row) != (int32_t)args->step->number;
}

// The row, or NULL if it is left out. With L2, it stamps the rows of the step's batch.
PORTABLE char *update_row(const UpdateArgs *args, int32_t place) {
    if (place < args->first_place) {
        return NULL;
    }
    char *row = vector_at(args->store, place);
    if (args->mode == UPDATE_NORM) {
        return place < args->first_in_norm ? NULL : row;
    }
    if (args->rows == ROWS_IDLE) {
        return row_is_idle(args, row) ? row : NULL;
    }
    if (args->format.stamp_offset) {
        *row_stamp(&args->format, row) = (int32_t)args->step->number;
    }
    return row;
}

// Adds to `sum` the squares of L2's gradient. Every caller must get the same bits, so the GPU's
// compiler has no say in which products it fuses.
PORTABLE float add_l2_squares(const UpdateArgs *args, float sum, Float8 w) {
    for (int i = 0; i < 8; i++) {
        float g = args->l2 * w.v[i];
#ifdef __CUDA_ARCH__
        sum = __fmaf_rn(g, g, sum);
#else
        sum += g * g;
#endif
    }
    return sum;
}

// Adds L2's term to a summed gradient and, for UPDATE_WEIGHTS, applies clipping and weight decay.
PORTABLE Float8 finish_gradient(const UpdateArgs *args, Float8 w, Float8 g, int column) {
    float scale = args->step->gradient_scale;
    EACH_OF_8(i) {
        float of_loss = g.v[i] + args->l2 * w.v[i];
        float seen = args->mode == UPDATE_NORM
                         ? of_loss
                         : optimizer_gradient(&args->optimizer, scale, w.v[i], of_loss);
        g.v[i] = column + i < args->format.shape.dim ? seen : 0;
    }
    return g;
}

// The sum of the squares of those of the eight columns that lie in [begin, end).
PORTABLE float squares_within(Float8 g, int column, int begin, int end) {
    float sum = 0;
    for (int i = 0; i < 8; i++) {
        sum += column + i >= begin && column + i < end ? g.v[i] * g.v[i] : 0;
    }
    return sum;
}

PORTABLE void accumulate_part(const RowFormat *format, char *row, int part, float squares) {
    const VectorShape *shape = &format->shape;
    int width = MIN(shape->part_end[part], shape->dim) - part_begin(shape, part);
    row_state(format, row, 0)[part] += squares / (float)width;
}

PORTABLE Rate update_rate(const UpdateArgs *args, int i) {
    return args->rates[args->rate_by_table ? key_table(args->gradients.groups.distinct[i]) : 0];
}

// `g` comes from finish_gradient. Row-wise Adagrad's accumulators must already include it.
// Returns the new weights.
PORTABLE Float8 update_float8(OptimizerKind kind, const UpdateArgs *args, int i, char *row,
                              int column, Float8 w, Float8 g) {
    const RowFormat *format = &args->format;
    Rate rate = update_rate(args, i);
    if (kind == OPTIMIZER_ROWWISE_ADAGRAD) {
        Float8 sums = part_values(&format->shape, row_state(format, row, 0), column);
        EACH_OF_8(k) {
            w.v[k] = optimizer_adagrad_step(&args->optimizer, rate, w.v[k], g.v[k], sums.v[k]);
        }
    } else {
        w = optimizer_apply_float8(kind, &args->optimizer, rate, w, g,
                                   row_state(format, row, 0) + column,
                                   row_state(format, row, 1) + column);
    }
    if (args->store.type != TYPE_F32) {
        Key key = args->gradients.groups.distinct[i];
        uint64_t where = (uint64_t)(uint32_t)key.table << 32 | (uint32_t)column;
        uint64_t low =
            hash_mix(hash_pair(args->seed + (uint64_t)args->step->number, key.id) + where);
        uint64_t high = hash_mix(low);
        EACH_OF_8(k) {
            uint32_t noise = (uint32_t)((k < 4 ? low : high) >> (k % 4 * 16)) & 0xffffU;
            w.v[k] = round_stochastically(w.v[k], args->store.type, noise);
        }
    }
    float8_store(row, args->store.type, (size_t)column, w);
    if (!float8_is_finite(w)) {
        args->step->bad_weight = 1;
    }
    return w;
}

// Where `reduce` puts the sum of key `i`, or NULL if it is left out.
PORTABLE char *reduce_target(const ReduceArgs *args, int i) {
    if (args->mode == REDUCE_EACH_KEY) {
        return vector_at(args->to, i);
    }
    Key key = args->gradients.groups.distinct[i];
    if (key.table != TABLE_RARE) {
        return NULL;
    }
    args->touched[key.id] = 1;
    return vector_at(args->to, (int64_t)key.id);
}

PORTABLE void finish_norm_item(const FinishNormArgs *args, UNUSED int64_t unused) {
    double *total = &args->step->squared_norms[NORM_EMBEDDING];
    *total = (args->adds ? *total : 0) + exact_value(&args->norm->squares);
    memset(&args->norm->squares, 0, sizeof args->norm->squares);
    args->norm->rows = args->all_rows->distinct;
}
