// Where each op's results lie, for the ops whose floats round otherwise on another device, or whose
// threads may number things in another order.
#include "embedding/ops/kernels/index.h"
#include "mlp/ops/kernels/products.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"
#include "tests/support/devices/twin.h"

#include <stdlib.h>

static void near_array(const void *values, int64_t count, Type type) {
    twin_near(values, 1, count, 0, type);
}

static void near_matrix(const void *values, int64_t rows, int64_t width, Type type) {
    twin_near(values, rows, width, (size_t)width * type_size(type), type);
}

static void near_grid(const void *values, Grid grid) {
    near_matrix(values, grid.rows, grid.width, grid.type);
}

static void near_vectors(Vectors vectors, int64_t count, int stride) {
    twin_near(vectors.base, count, stride, (size_t)vectors.pitch, vectors.type);
}

static void dense_update(const void *any) {
    const DenseUpdateArgs *args = any;
    near_array(args->weights, args->count, TYPE_F32);
    near_array(args->state[0], args->count, TYPE_F32);
    near_array(args->state[1], args->count, TYPE_F32);
    near_array(args->weights_bf16, args->count, TYPE_BF16);
}

static void squared_norm(const void *any) {
    near_array(((const SquaredNormArgs *)any)->sum, 1, TYPE_F64);
}

static void group(const void *any) {
    const GroupArgs *args = any;
    const KeyGroups *groups = &args->groups;
    const KeyRun *their_runs = twin_theirs(groups->runs);
    const Chunk *their_chunks = twin_theirs(groups->chunks);
    for (int key = 0; !args->without_runs && key < groups->counts->distinct; key++) {
        KeyRun ours = groups->runs[key], theirs = their_runs[key];
        if (ours.chunk >= 0) {
            size_t bytes = (size_t)divide_up(ours.length, CHUNK_LENGTH) * sizeof(Chunk);
            CHECK(memcmp(groups->chunks + ours.chunk, their_chunks + theirs.chunk, bytes) == 0);
            twin_accept(&groups->runs[key].chunk, sizeof ours.chunk);
        }
    }
    twin_accept(groups->chunks, (size_t)groups->counts->chunks * sizeof(Chunk));
    twin_accept(args->work, (size_t)group_work_count(args->count) * sizeof *args->work);
}

// Both indexes hold the same keys. Rows from `first_new` on may be numbered otherwise, and counts
// may have gone past `enough` by different amounts.
static void same_index(Index ours, int32_t first_new, int32_t enough) {
    Index theirs = {.entries = twin_theirs(ours.entries), .size = ours.size};
    int64_t entries = 0, row_sum = 0;
    for (uint32_t at = 0; at < ours.size; at++) {
        Entry entry = ours.entries[at], other = theirs.entries[at];
        entries += (entry.table_plus_1 != 0) - (other.table_plus_1 != 0);
        row_sum += MAX(entry.row, 0) - MAX(other.row, 0);
        if (entry.table_plus_1 <= 0) {
            continue;
        }
        int32_t found = index_find(theirs, (Key){.id = entry.id, .table = entry.table_plus_1 - 1});
        CHECK(found != ROW_NONE);
        int32_t row = found >= 0 ? found : theirs.entries[-2 - found].row;
        CHECK(MAX(MIN(row, first_new), -1 - enough) == MAX(MIN(entry.row, first_new), -1 - enough));
    }
    CHECK(entries == 0 && row_sum == 0);
    twin_accept(ours.entries, ours.size * sizeof(Entry));
}

static void create(const void *any) {
    const CreateArgs *args = any;
    const LookupArgs *lookup = &args->lookup;
    Index theirs = {.entries = twin_theirs(lookup->index.entries), .size = lookup->index.size};
    const int32_t *their_rows = twin_theirs(lookup->list.rows);
    int count = lookup->list.count ? *lookup->list.count : lookup->list.most;
    for (int i = 0; i < count; i++) {
        CHECK(their_rows[i] == index_find(theirs, lookup->list.keys[i]));
    }
    same_index(lookup->index,
               args->creation == CREATE_ROWS ? MAX(lookup->counters->rows - count, 0) : INT32_MAX,
               INT32_MAX);
    twin_accept(lookup->list.rows, (size_t)count * sizeof *lookup->list.rows);
}

static void count_keys(const void *any) {
    const CountKeysArgs *args = any;
    same_index(args->index, INT32_MAX, args->enough);
}

static void rehash(const void *any) {
    const RehashArgs *args = any;
    if (!args->count_only) {
        same_index(args->to, INT32_MAX, INT32_MAX);
    }
}

static int ascending(const void *a, const void *b) {
    return *(const int32_t *)a - *(const int32_t *)b;
}

static void list_stale(const void *any) {
    const ListStaleArgs *args = any;
    size_t count = (size_t)args->counters->stale;
    CHECK(args->counters->stale <= args->most);
    qsort(args->rows, count, sizeof *args->rows, ascending);
    qsort(twin_theirs(args->rows), count, sizeof *args->rows, ascending);
}

// Each device may choose any slots, but its maps and lists of moves must agree with its choice.
static void assign(const void *any) {
    const AssignArgs *args = any;
    const int32_t *places = twin_theirs(args->list.places),
                  *slot_of_row = twin_theirs(args->slot_of_row);
    const CacheSlot *slots = twin_theirs(args->slots);
    const Counters *counters = twin_theirs(args->counters);
    for (int i = 0; i < *args->list.count; i++) {
        int32_t row = args->list.rows[i], place = places[i];
        CHECK(row < args->fixed
                  ? place == row
                  : place < args->capacity && slots[place].row_plus_1 == row + 1 &&
                        slot_of_row[row] == place && slots[place].batch == args->batch);
    }
    CHECK(counters->fetches == args->counters->fetches &&
          counters->filled == args->counters->filled);
    for (int where = 0; where < 2; where++) {
        const Move *fetches = twin_theirs(args->fetches[where]),
                   *evictions = twin_theirs(args->evictions[where]);
        for (int i = 0; i < counters->fetches; i++) {
            CHECK(slot_of_row[fetches[i].row] == fetches[i].slot);
        }
        for (int i = 0; i < counters->evictions; i++) {
            CHECK(slot_of_row[evictions[i].row] == -1 &&
                  slots[evictions[i].slot].batch == args->batch);
        }
        twin_accept(args->fetches[where], (size_t)args->list.most * sizeof(Move));
        twin_accept(args->evictions[where], (size_t)args->list.most * sizeof(Move));
    }
    twin_accept(args->list.places, (size_t)args->list.most * sizeof *places);
    twin_accept(args->slot_of_row, (size_t)counters->rows * sizeof *slot_of_row);
    twin_accept(args->slots, (size_t)args->capacity * sizeof *slots);
    twin_accept(args->counters, sizeof *counters);
}

static void pool(const void *any) {
    const PoolArgs *args = any;
    near_vectors(args->to, (int64_t)args->samples * (args->lead + args->bags), args->stride);
}

static void sum_chunks(const void *any) {
    const Gradients *args = any;
    near_matrix(args->partials, args->groups.counts->chunks, args->stride, TYPE_F32);
}

static void reduce(const void *any) {
    const ReduceArgs *args = any;
    int64_t count = args->mode == REDUCE_RARE_KEYS
                        ? ((char *)args->touched - args->to.base) / args->to.pitch
                        : args->gradients.groups.counts->distinct;
    near_vectors(args->to, count, args->gradients.stride);
}

static void update(const void *any) {
    const UpdateArgs *args = any;
    if (args->norm) {
        double ours = exact_value(&args->norm->squares);
        // L2's part is added and subtracted in fp32, which leaves an H100 up to 3e-5 off.
        CHECK_NEAR(exact_value(twin_theirs(&args->norm->squares)), ours, 1e-4 * ours);
        twin_accept(&args->norm->squares, sizeof args->norm->squares);
    }
    if (args->mode == UPDATE_NORM) {
        return;
    }
    int rows = 0;
    for (int key = 0; key < args->gradients.groups.counts->distinct; key++) {
        rows = MAX(rows, 1 + (args->rows == ROWS_IDLE ? key : args->places[key]));
    }
    const RowFormat *format = &args->format;
    near_vectors(args->store, rows, format->shape.stride);
    int width =
        format->optimizer == OPTIMIZER_ROWWISE_ADAGRAD ? format->shape.parts : format->shape.stride;
    for (int which = 0; which < optimizer_state_count(format->optimizer); which++) {
        twin_near(args->store.base + format->state_offset + 4L * which * width, rows, width,
                  (size_t)args->store.pitch, TYPE_F32);
    }
}

static void epilogue(const void *any) {
    const EpilogueArgs *args = any;
    Grid grid = args->grid;
    if (args->epilogue.only_then) {
        twin_accept(args->c, (size_t)grid.rows * (size_t)grid.width * type_size(grid.type));
    }
    near_grid(args->c, grid);
    for (int i = 0; i < EPILOGUE_OUTPUTS; i++) {
        near_grid(args->epilogue.then[i].output, grid);
    }
}

// The CPU keeps no bits of a ReLU, so they are made here for the other device's backward pass.
static void matmul(const void *any) {
    EpilogueArgs args = epilogue_of(any);
    epilogue(&args);
    size_t cells = args.epilogue.fired ? (size_t)args.grid.rows * (size_t)args.grid.width / 8 : 0;
    for (size_t cell = 0; cell < cells; cell++) {
        args.epilogue.fired[cell] = fired_bits(float8_load(args.c, args.grid.type, 8 * cell));
    }
    twin_accept(args.epilogue.fired, cells);
}

static void matmul_chain(const void *any) {
    const MatmulChainArgs *args = any;
    CHECK(args->count == 1);
    matmul(args->products);
}

static void layer_gradients(const void *any) {
    const LayerGradientsArgs *args = any;
    for (const LayerGradient *layer = args->layers; layer < args->layers + args->count; layer++) {
        near_matrix(layer->weights, layer->out, layer->in, TYPE_F32);
        near_array(layer->bias, layer->out, TYPE_F32);
    }
}

static void activate(const void *any) {
    const ActivateArgs *args = any;
    near_grid(args->output, args->grid);
}

static void moments(const void *any) {
    const MomentsArgs *args = any;
    near_array(args->moments, 2L * args->grid.width, TYPE_F64);
}

static void gradient_moments(const void *any) {
    const NormBackwardArgs *args = any;
    near_array(args->moments, 2L * args->grid.width, TYPE_F32);
    near_array(args->bias_gradient, args->grid.width, TYPE_F32);
    near_array(args->weight_gradient, args->grid.width, TYPE_F32);
}

static void normalize(const void *any) {
    const NormalizeArgs *args = any;
    near_array(args->norm.running_mean, args->width, TYPE_F32);
    near_array(args->norm.running_variance, args->width, TYPE_F32);
    near_array(args->norm.mean, args->width, TYPE_F32);
    near_array(args->norm.inverse_deviation, args->width, TYPE_F32);
}

static void norm_backward(const void *any) {
    const NormBackwardArgs *args = any;
    near_grid(args->gradient, args->grid);
}

static void batch_norm(const void *any) {
    const BatchNormArgs *args = any;
    moments(&args->moments);
    normalize(&args->normalize);
    activate(&args->activate);
}

static void batch_norm_backward(const void *any) {
    gradient_moments(any);
    norm_backward(any);
}

static void dot_forward(const void *any) {
    const InteractArgs *args = any;
    near_grid(args->output, args->grid);
}

static void dot_backward(const void *any) {
    const InteractArgs *args = any;
    Grid grid = args->grid;
    near_matrix(args->features.gradient, (int64_t)grid.rows * args->columns,
                features_stride(args->dim), grid.type);
    near_matrix(args->bottom_gradient, grid.rows, features_stride(args->bottom_width), grid.type);
}

static void attention(const void *any) {
    const AttentionArgs *args = any;
    near_matrix(args->output, args->tokens, args->heads * args->width,
                precision_type(args->precision));
}

static void attention_backward(const void *any) {
    const AttentionArgs *args = any;
    Type type = precision_type(args->precision);
    const void *gradients[] = {args->q_gradient, args->k_gradient, args->v_gradient};
    for (int i = 0; i < COUNT_OF(gradients); i++) {
        twin_near(gradients[i], args->tokens, args->heads * args->width,
                  (size_t)args->pitch * type_size(type), type);
    }
    near_array(args->distance_bias ? args->distance_gradient : NULL, args->length, TYPE_F32);
    near_array(args->time_bias ? args->time_gradient : NULL, TIME_BUCKETS, TYPE_F32);
    twin_accept(args->workspace, (size_t)attention_workspace_bytes(args));
}

static void fm_forward(const void *any) {
    const FmArgs *args = any;
    near_grid(args->output, args->grid);
}

static void fm_backward(const void *any) {
    const FmArgs *args = any;
    near_matrix(args->to.values, (int64_t)args->grid.rows * args->input.fields, args->grid.width,
                args->grid.type);
}

static void multiply(const void *any) {
    const MultiplyArgs *args = any;
    near_grid(args->output, args->grid);
}

static void multiply_backward(const void *any) {
    const MultiplyArgs *args = any;
    near_grid(args->to[0].values, args->grid);
    near_grid(args->to[1].values, args->grid);
}

static void self_product(const void *any) {
    const SelfProductArgs *args = any;
    near_grid(args->output, args->grid);
}

static void mixture(const void *any) {
    const MixtureArgs *args = any;
    near_grid(args->output, args->grid);
}

static void mixture_backward(const void *any) {
    const MixtureArgs *args = any;
    for (int expert = 0; expert < args->count; expert++) {
        near_grid(args->to[expert].values, args->grid);
    }
}

static void mixture_gate(const void *any) {
    const MixtureArgs *args = any;
    near_matrix(args->gate_gradient, args->grid.rows, features_stride(args->count),
                args->grid.type);
}

static void history_pairs(const void *any) {
    const HistoryPairsArgs *args = any;
    near_grid(args->to.values ? args->to.values : args->output, args->grid);
}

static void history_softmax(const void *any) {
    const HistoryPoolArgs *args = any;
    near_array(args->weights, args->history.offsets[args->grid.rows], TYPE_F32);
}

static void history_pool(const void *any) {
    const HistoryPoolArgs *args = any;
    near_grid(args->to.values ? args->to.values : args->output, args->grid);
}

static void embed_tokens(const void *any) {
    const EmbedTokensArgs *args = any;
    near_grid(args->output, args->grid);
}

static void position_gradients(const void *any) {
    const EmbedTokensArgs *args = any;
    near_matrix(args->position_gradient, args->length, args->grid.width, TYPE_F32);
}

static void layer_norm(const void *any) {
    const LayerNormArgs *args = any;
    near_grid(args->output, args->grid);
}

static void layer_norm_backward(const void *any) {
    const LayerNormArgs *args = any;
    Grid grid = args->grid;
    near_grid(args->input_gradient, grid);
    twin_near(args->gate_gradient, grid.rows, grid.width,
              (size_t)args->gate_pitch * type_size(grid.type), grid.type);
}

static void silu(const void *any) {
    const SiluArgs *args = any;
    near_grid(args->output, args->grid);
}

static void silu_backward(const void *any) {
    silu(any);
}

static void unit_vectors(const void *any) {
    const UnitVectorsArgs *args = any;
    near_grid(args->output, args->grid);
    near_matrix(args->scores, args->grid.rows, args->columns, TYPE_F32);
}

static void unit_vectors_backward(const void *any) {
    const UnitVectorsArgs *args = any;
    near_grid(args->input_gradient, args->grid);
}

static void near_losses(const ItemLoss *loss) {
    near_array(loss->losses, loss->grid.rows, TYPE_F32);
    near_array(loss->target_factors, loss->grid.rows, TYPE_F32);
}

static void shared_softmax(const void *any) {
    const SharedSoftmaxArgs *args = any;
    Grid grid = args->loss.grid;
    near_losses(&args->loss);
    near_matrix(args->gradient, grid.rows, features_stride(args->loss.candidates), grid.type);
}

static void sampled_softmax(const void *any) {
    const SampledSoftmaxArgs *args = any;
    near_losses(&args->loss);
    near_grid(args->output_gradient, args->loss.grid);
    near_matrix(args->candidate_gradient, features_stride(args->loss.candidates),
                args->loss.grid.width, TYPE_F32);
    twin_accept(args->workspace, (size_t)args->workspace_bytes);
}

static void head(const void *any) {
    const HeadArgs *args = any;
    near_array(args->results, args->grid.rows, TYPE_F32);
    near_matrix(args->logit_gradient, args->grid.rows, 8, args->grid.type);
    near_matrix(args->other_gradient, args->grid.rows, 8, args->grid.type);
    near_grid(args->training ? args->to.values : NULL, args->grid);
}

static void head_backward(const void *any) {
    const HeadArgs *args = any;
    near_grid(args->to.values, args->grid);
}

static void total(const void *any) {
    const TotalArgs *args = any;
    near_array(args->total, 1, TYPE_F32);
    near_array(args->part, 1, TYPE_F32);
}

static void softmax(const void *any) {
    const SoftmaxArgs *args = any;
    twin_near(&args->parts->sum, (int64_t)args->ranks * args->rows, 1, sizeof(SoftmaxPart),
              TYPE_F32);
    near_matrix(args->training ? args->gradient : NULL, args->rows, args->pitch, args->type);
    if (args->training) { // else they are counts
        near_array(args->results, args->rows, TYPE_F32);
    }
}

static void class_scores(const void *any) {
    const ClassScoresArgs *args = any;
    twin_near(args->scores + SCORE_PROBABILITY, args->rows, 2, CLASS_SCORE_COLUMNS * sizeof(float),
              TYPE_F32);
}

void twin_compare_results(const char *name, const void *args) {
#define OP(op) \
    { #op, op }
    static const struct {
        const char *name;
        void (*compare)(const void *args);
    } ops[] = {OP(dense_update),
               OP(squared_norm),
               OP(group),
               OP(create),
               OP(count_keys),
               OP(rehash),
               OP(list_stale),
               OP(assign),
               OP(pool),
               OP(sum_chunks),
               OP(reduce),
               OP(update),
               OP(matmul),
               OP(matmul_chain),
               OP(epilogue),
               OP(layer_gradients),
               OP(activate),
               OP(moments),
               OP(normalize),
               OP(norm_backward),
               OP(gradient_moments),
               OP(batch_norm),
               OP(batch_norm_backward),
               OP(dot_forward),
               OP(dot_backward),
               OP(attention),
               OP(attention_backward),
               OP(fm_forward),
               OP(fm_backward),
               OP(multiply),
               OP(multiply_backward),
               OP(self_product),
               OP(mixture),
               OP(mixture_backward),
               OP(mixture_gate),
               OP(history_pairs),
               {"history_pairs_backward", history_pairs},
               {"history_query_backward", history_pairs},
               OP(history_softmax),
               OP(history_pool),
               {"history_pool_backward", history_pool},
               {"history_score_backward", history_pool},
               OP(embed_tokens),
               OP(position_gradients),
               OP(layer_norm),
               OP(layer_norm_backward),
               OP(silu),
               OP(silu_backward),
               OP(unit_vectors),
               OP(unit_vectors_backward),
               OP(shared_softmax),
               OP(sampled_softmax),
               OP(head),
               OP(head_backward),
               OP(total),
               OP(softmax),
               OP(class_scores)};
#undef OP
    for (int i = 0; i < COUNT_OF(ops); i++) {
        if (strcmp(ops[i].name, name) == 0) {
            ops[i].compare(args);
        }
    }
}
