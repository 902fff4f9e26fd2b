// Random tables of several kinds give the vectors, norms and unseen counts of plain float64 loops.
// Every rank draws the whole batch, and takes its share.
#include "app/cli/process/job.h"
#include "app/platform/platform.h"
#include "embedding/admission.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

enum { MODELS = 40, STEPS = 6, SAMPLES = 11, COLUMNS = 7, LONGEST_BAG = 4, WIDEST = 20 };
enum { IDS = 150, RARE = IDS, NO_ROW = -1 };

typedef struct PlainRow {
    double weights[WIDEST], gradient[WIDEST], mean[WIDEST], squares[WIDEST];
    int count;
    bool exists, touched;
} PlainRow;

typedef struct PlainBatch {
    int lengths[SAMPLES][COLUMNS], ids[SAMPLES][COLUMNS][LONGEST_BAG];
} PlainBatch;

typedef struct RandomModel {
    Dice dice;
    EmbeddingSpec spec;
    TableSpec tables[COLUMNS];
    int column_table[COLUMNS], columns;
    PlainRow rows[COLUMNS][IDS + 1];
    PlainBatch batches[STEPS + 1]; // the last is scored
    int64_t ids[COLUMNS], unseen[COLUMNS];
    Platform *platform;
    EmbeddingTables *stored;
    Embedding *embedding;
    Stream *stream;
    int first, end; // this rank's samples
} RandomModel;

static RowSpec draw_row(Dice *dice) {
    int width = dice_between(dice, 1, WIDEST);
    return (RowSpec){
        .width = width,
        .parts = {width},
        .part_count = 1,
        .optimizer = {.kind = dice_between(dice, 0, 1) ? OPTIMIZER_ADAM : OPTIMIZER_SGD,
                      .eps = 0.01F,
                      .beta1 = 0.25F * (float)dice_between(dice, 1, 3),
                      .beta2 = 0.875F}};
}

static void draw_tables(RandomModel *model) {
    Dice *dice = &model->dice;
    EmbeddingSpec *spec = &model->spec;
    for (int column = 0; column < model->columns; column++) {
        int t = model->column_table[column] =
            dice_between(dice, 0, 3) ? spec->table_count : dice_between(dice, 0, spec->table_count);
        if (t == spec->table_count) {
            int like = dice_between(dice, 0, 1) ? t : dice_between(dice, 0, t);
            model->tables[spec->table_count++] =
                (TableSpec){.name = text_format("T%d", t),
                            .row = like < t ? model->tables[like].row : draw_row(dice),
                            .engine = like < t ? model->tables[like].engine : spec->engine_count++,
                            .lr = 0.05 * dice_between(dice, 0, 2),
                            .pooling = (Pooling)dice_between(dice, POOL_SUM, POOL_MEAN),
                            .min_count = dice_between(dice, 1, 3),
                            .initializer = INIT_CONSTANT,
                            .scale = dice_normal(dice),
                            .has_padding = dice_between(dice, 0, 1),
                            .padding_id = 1};
        }
    }
}

static void draw_model(RandomModel *model) {
    Dice *dice = &model->dice;
    model->columns = dice_between(dice, 2, COLUMNS);
    int singles = dice_between(dice, 0, model->columns);
    StoreKind store = dice_between(dice, 0, 1) ? STORE_DEVICE : STORE_HOST;
    model->spec =
        (EmbeddingSpec){.tables = model->tables,
                        .singles = singles,
                        .bags = model->columns - singles,
                        .column_table = model->column_table,
                        .l2 = store == STORE_DEVICE && dice_between(dice, 0, 1) ? 0.25F : 0,
                        .clip = true,
                        .store = store,
                        .cache_bytes = 1 << 18,
                        .max_samples = SAMPLES};
    draw_tables(model);
    for (PlainBatch *batch = model->batches; batch <= model->batches + STEPS; batch++) {
        for (int cell = 0; cell < SAMPLES * model->columns; cell++) {
            int s = cell / model->columns, c = cell % model->columns;
            batch->lengths[s][c] = c < singles ? 1 : dice_between(dice, 0, LONGEST_BAG);
            for (int i = 0; i < LONGEST_BAG; i++) {
                batch->ids[s][c][i] = dice_between(dice, 0, dice_between(dice, 0, 1) ? 3 : IDS - 1);
            }
        }
    }
}

static void route(RandomModel *model, int step, EmbeddingMode mode) {
    static uint64_t singles[SAMPLES * COLUMNS], bag_ids[SAMPLES * COLUMNS * LONGEST_BAG];
    static int32_t offsets[SAMPLES * COLUMNS + 1];
    const PlainBatch *batch = &model->batches[step];
    int single = 0, bag = 0, count = 0, slot = step % PIPELINE_SLOTS;
    for (int s = model->first; s < model->end; s++) {
        for (int c = 0; c < model->spec.singles; c++) {
            singles[single++] = (uint64_t)batch->ids[s][c][0];
        }
        for (int c = model->spec.singles; c < model->columns; c++) {
            for (int i = 0; i < batch->lengths[s][c]; i++) {
                bag_ids[count++] = (uint64_t)batch->ids[s][c][i];
            }
            offsets[++bag] = count;
        }
    }
    embedding_plan(model->embedding, model->stream, slot,
                   &(Ids){.samples = model->end - model->first,
                          .singles = singles,
                          .bag_offsets = offsets,
                          .host_offsets = offsets,
                          .bag_ids = bag_ids,
                          .bag_id_count = count},
                   mode);
    if (model->platform->comm->exchanging) {
        embedding_exchange_keys(model->embedding, model->stream, slot);
    }
    CHECK(embedding_route(model->embedding, model->stream, slot, 0));
}

static void count_ids(RandomModel *model) {
    for (int step = 0; step < STEPS; step++) {
        route(model, step, EMBEDDING_COUNT);
        const PlainBatch *batch = &model->batches[step];
        for (int cell = 0; cell < SAMPLES * model->columns; cell++) {
            int s = cell / model->columns, c = cell % model->columns;
            for (int i = 0; i < batch->lengths[s][c]; i++) {
                model->rows[model->column_table[c]][batch->ids[s][c][i]].count++;
            }
        }
    }
    admission_decide(model->stored, model->platform->comm);
    for (int t = 0; t < model->spec.table_count; t++) {
        model->rows[t][RARE].exists = model->tables[t].min_count > 1;
        for (int i = 0; i < (IDS + 1) * WIDEST; i++) {
            model->rows[t][i / WIDEST].weights[i % WIDEST] = model->tables[t].scale;
        }
    }
}

// Sums a cell's rows into `vector`, and adds `gradient` to theirs.
static void pool_plainly(RandomModel *model, int step, int s, int c, const float *gradient,
                         double *vector) {
    const TableSpec *table = spec_column_table(&model->spec, c);
    const PlainBatch *batch = &model->batches[step];
    PlainRow *rows = model->rows[model->column_table[c]];
    int found[LONGEST_BAG], count = 0;
    for (int i = 0; i < batch->lengths[s][c]; i++) {
        int id = batch->ids[s][c][i];
        if (!table->has_padding || (uint64_t)id != table->padding_id) {
            bool known = rows[id].count >= table->min_count;
            found[count++] = known ? id : table->min_count > 1 ? RARE : NO_ROW;
            model->ids[c] += step == STEPS;
            model->unseen[c] += step == STEPS && !known;
        }
    }
    double scale = table->pooling == POOL_MEAN ? 1.0 / MAX(count, 1) : 1;
    for (int i = 0; i < count; i++) {
        for (int d = 0; found[i] != NO_ROW && d < table->row.width; d++) {
            PlainRow *row = &rows[found[i]];
            row->exists = row->touched = true;
            vector[d] += scale * row->weights[d];
            row->gradient[d] += scale * gradient[d];
        }
    }
}

// Checks a column's vectors, and gives them a random gradient.
static void check_column(RandomModel *model, int step, int c) {
    const TableSpec *table = spec_column_table(&model->spec, c);
    int field = 0, fields = 0, stride = features_stride(table->row.width);
    for (int other = 0; other < model->columns; other++) {
        bool alike = spec_column_table(&model->spec, other)->engine == table->engine;
        fields += alike;
        field += alike && other < c;
    }
    Features features = embedding_features(model->embedding, step % PIPELINE_SLOTS, table->engine);
    for (int s = 0; s < SAMPLES; s++) {
        float gradient[WIDEST + 8] = {0};
        double expected[WIDEST + 8] = {0};
        for (int d = 0; d < table->row.width; d++) {
            gradient[d] = dice_normal(&model->dice);
        }
        pool_plainly(model, step, s, c, gradient, expected);
        ptrdiff_t cell = (s - model->first) * fields + field;
        for (int d = 0; s >= model->first && s < model->end && d < stride; d++) {
            CHECK_NEAR(((const float *)features.vectors)[features.index[cell] * stride + d],
                       expected[d], 1e-4);
            ((float *)features.gradient)[cell * stride + d] = gradient[d];
        }
    }
}

static void forward(RandomModel *model, int step, EmbeddingMode mode) {
    route(model, step, mode);
    embedding_gather(model->embedding, model->stream, step % PIPELINE_SLOTS);
    embedding_exchange_rows(model->embedding, model->stream, step % PIPELINE_SLOTS);
    embedding_pool(model->embedding, model->stream, step % PIPELINE_SLOTS);
    for (int c = 0; c < model->columns; c++) {
        check_column(model, step, c);
    }
}

// Returns the squared norm of the gradient.
static double update_plainly(RandomModel *model, int number, double factor) {
    double norm = 0, l2 = model->spec.l2;
    for (int i = 0; i < model->spec.table_count * (IDS + 1); i++) {
        const TableSpec *table = &model->tables[i / (IDS + 1)];
        const Optimizer *o = &table->row.optimizer;
        PlainRow *row = &model->rows[i / (IDS + 1)][i % (IDS + 1)];
        for (int d = 0; (l2 > 0 ? row->exists : row->touched) && d < table->row.width; d++) {
            double g = row->gradient[d] + l2 * row->weights[d];
            row->mean[d] += (1 - o->beta1) * (g - row->mean[d]);
            row->squares[d] += (1 - o->beta2) * (g * g - row->squares[d]);
            double adam = row->mean[d] / (1 - pow(o->beta1, number)) /
                          (sqrt(row->squares[d] / (1 - pow(o->beta2, number))) + o->eps);
            row->weights[d] -= factor * table->lr * (o->kind == OPTIMIZER_ADAM ? adam : g);
            row->gradient[d] = 0;
            norm += g * g;
        }
        row->touched = false;
    }
    return norm;
}

static void backward(RandomModel *model, int number) {
    Embedding *embedding = model->embedding;
    int slot = (number - 1) % PIPELINE_SLOTS;
    double factor = 1.0 / number;
    Step step = {.number = number,
                 .embedding = embedding_rate(model->tables, factor, number),
                 .gradient_scale = 1};
    embedding_set_rates(embedding, model->stream, slot, factor, number);
    embedding_reduce(embedding, model->stream, slot);
    embedding_exchange_gradients(embedding, model->stream, slot);
    embedding_gradient_norm(embedding, model->stream, slot, &step);
    embedding_update(embedding, model->stream, slot, &step);
    double *norm = &step.squared_norms[NORM_EMBEDDING];
    comm_all_reduce(model->platform->comm, norm, 1, TYPE_F64, REDUCE_SUM);
    double expected = update_plainly(model, number, factor);
    CHECK_NEAR(*norm, expected, 1e-5 * expected);
}

// Returns its number of engines.
static int check_model(const Comm *comm, uint64_t seed) {
    AUTO_SCOPE;
    RandomModel *model = NEW(RandomModel, 1);
    model->dice.state = seed;
    draw_model(model);
    model->first = (int)share_begin(SAMPLES, comm->rank, comm->size);
    model->end = (int)share_begin(SAMPLES, comm->rank + 1, comm->size);
    Platform *platform = model->platform =
        platform_open(comm, &(PlatformSpec){.device = "cpu", .precision = PRECISION_FP32});
    model->stream = stream_create(platform->device, false);
    model->stored = tables_create(platform->device, &embedding_cpu_ops, &model->spec);
    model->embedding = embedding_create(model->stored, platform->comm, platform->device);
    count_ids(model);
    for (int step = 0; step < STEPS; step++) {
        forward(model, step, EMBEDDING_TRAIN);
        backward(model, step + 1);
    }
    forward(model, STEPS, EMBEDDING_SCORE);
    int64_t ids[COLUMNS] = {0}, unseen[COLUMNS] = {0};
    embedding_take_unseen(model->embedding, ids, unseen);
    CHECK(memcmp(ids, model->ids, sizeof ids) == 0);
    CHECK(memcmp(unseen, model->unseen, sizeof unseen) == 0);
    return model->spec.engine_count;
}

int main(void) {
    const Comm *comm = job_join();
    int engines = 0;
    for (uint64_t seed = 1; seed <= MODELS; seed++) {
        engines += check_model(comm, seed);
    }
    CHECK(engines > 2 * MODELS);
    job_leave();
    return 0;
}
