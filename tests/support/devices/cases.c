#include "tests/support/devices/cases.h"

#include "app/model/catalogue.h"
#include "app/model/step.h"
#include "app/model/training.h"
#include "embedding/admission.h"
#include "embedding/serving.h"
#include "runtime/base/memory.h"
#include "runtime/base/random.h"
#include "tests/support/check.h"

#include <stdlib.h>

// clang-format off
const ModelCase model_cases[] = {
    {3, 4, 0, "model.embedding_dim=5 model.bottom_mlp=[9,5] optimizer.name=sgd train.batch_size=333"},
    {0, 2, 3, "model.embedding_dim=12 embedding.pooling=mean embedding.min_count=3 model.dot_diagonal=true "
              "optimizer.name=adam optimizer.clip_norm=0.01 embedding.padding_id=1 model.loss=bce", true},
    {2, 0, 2, "model.embedding_dim=19 embedding.parts=[3,16] optimizer.name=rowwise_adagrad "
              "model.interaction=cat model.batch_norm=true model.dropout=0.3 model.bottom_mlp=[11,6] "
              "embedding.exchange=int8 embedding.initializer=normal", true},
    {1, 3, 1, "model.interaction=cross model.cross_layers=2 model.cross_rank=5 model.embedding_dim=7 "
              "optimizer.name=ftrl optimizer.l1=1e-5 embedding.l2=0.01 embedding.modulus=97 "
              "model.classes=7 model.split=class embedding.initializer=truncated_normal"},
    {5, 3, 1, "model.embedding_dim=8 embedding.store=host embedding.cache_mb=0.04 embedding.row_type=fp16 "
              "optimizer.name=momentum optimizer.weight_decay=0.1 model.classes=301 train.batch_size=41"},
    {2, 2, 0, "model.embedding_dim=300 model.bottom_mlp=[300] optimizer.name=rowwise_adagrad "
              "embedding.row_type=bf16 model.top_mlp=[] train.batch_size=2 model.classes=9001"},
    {4, 37, 0, "model.embedding_dim=3 model.bottom_mlp=[3] train.precision=bf16 train.batch_size=70"},
    {13, 9, 2, "model.embedding_dim=44 train.precision=bf16 model.dot_diagonal=true model.dropout=0.1 "
               "model.batch_norm=true embedding.row_type=bf16 model.classes=50", true},
    {6, 2, 2, "model.interaction=cross model.embedding_dim=16 train.precision=bf16 embedding.exchange=fp32", true},
    {0, 3, 1, "model.name=linear"},
    {2, 3, 1, "model.name=deepfm model.embedding_dim=10 model.top_mlp=[24] model.loss=bce train.precision=bf16"},
    {2, 3, 0, "model.name=finalmlp model.embedding_dim=8 model.top_mlp=[36] model.second_mlp=[15] model.heads=3 "
              "model.gate_columns=C2"},
    {1, 3, 1, "model.name=finalnet model.embedding_dim=5 model.top_mlp=[32,22] model.batch_norm=true "
              "train.precision=bf16"},
    {3, 2, 0, "model.name=ple model.experts=9 model.expert_mlp=[20] model.top_mlp=[8] model.dropout=0.1 "
              "tasks.a.loss=bce tasks.b.loss=mse tasks.b.weight=0.5 tasks.c.classes=11"},
    {3, 3, 1, "model.name=dcn_parallel model.embedding_dim=6 model.cross_layers=2 model.dropout=0.2"},
    {2, 0, 3, "model.interaction=cross model.embedding_dim=8 model.bottom_mlp=[8] embedding.pooling=mean "
              "model.batch_norm=true optimizer.name=adam embedding.l2=0.01 optimizer.clip_norm=0.1"},
    {3, 2, 0, "model.embedding_dim=600 model.bottom_mlp=[600] model.interaction=cat optimizer.name=rowwise_adagrad "
              "embedding.row_type=bf16 embedding.l2=0.01 optimizer.clip_norm=0.1 embedding.min_count=2 train.batch_size=19", true},
    {2, 4, 3, "model.embedding_dim=6 model.bottom_mlp=[6] embedding.l2=0.01 optimizer.clip_norm=0.1 "
              "embedding.tables.C2.dim=11 embedding.tables.B2.dim=11 embedding.tables.B2.pooling=mean "
              "embedding.tables.B2.padding_id=1 embedding.tables.B3.pooling=mean embedding.tables.C3.min_count=3 "
              "embedding.tables.C3.optimizer.lr=0.1 embedding.tables.C4.optimizer.name=adam "
              "embedding.tables.C4.optimizer.lr=0.003 train.batch_size=70"},
    {0, 2, 2, "model.embedding_dim=8 model.interaction=cat embedding.store=host embedding.cache_mb=0.1 "
              "embedding.tables.B1.dim=3 embedding.tables.B1.min_count=2 embedding.tables.C1.min_count=3 "
              "embedding.tables.B2.optimizer.lr=0.1 train.batch_size=41", true},
    {1, 3, 1, "model.embedding_dim=4 model.bottom_mlp=[4] optimizer.name=adam embedding.max_rows=45 "
              "embedding.tables.C2.min_count=2 embedding.tables.C3.max_rows=0 embedding.tables.C3.evict_after=4 "
              "embedding.tables.B1.dim=9 embedding.tables.B1.evict_after=4 embedding.tables.B1.max_rows=0 "
              "embedding.store=host embedding.cache_mb=0.08 train.batch_size=41", true},
    {0, 2, 0, "model.embedding_dim=4 embedding.max_rows=70 embedding.evict_after=2 embedding.l2=0.01 "
              "optimizer.clip_norm=0.1 train.batch_size=90"},
    // With other biases, a unit may fire for all tokens, and its bias's gradient is then only rounding.
    {2, 2, 3, "model.name=deepfm model.embedding_dim=5 model.attention.B1=C2 model.attention.B3=C1 "
              "model.attention_mlp=[12,7] model.max_length=6 embedding.pooling=mean embedding.padding_id=1 "
              "embedding.tables.B3.optimizer.name=adam embedding.min_count=2 model.initializer=xavier train.batch_size=61"},
    {0, 1, 1, "model.embedding_dim=16 model.attention.B1=C1 model.attention_mlp=[64,32] model.max_length=12 "
              "model.initializer=xavier train.precision=bf16 train.batch_size=18", true},
    // So few tokens have few capacities, whose graphs are then replayed.
    {0, 1, 1, "model.attention.B1=C1 model.attention_mlp=[] model.max_length=3 train.batch_size=20"},
    {0, 0, 2, "model.name=hstu model.embedding_dim=10 model.times=B2 model.max_length=9 model.dropout=0.2 "
              "model.negatives=37 model.candidates=50 model.temperature=0.2 train.batch_size=23"},
    {0, 0, 1, "model.name=hstu model.embedding_dim=144 model.heads=2 model.layers=1 model.max_length=70 "
              "model.sampling=batch model.negatives=150 model.temperature=0.2 optimizer.name=adam train.batch_size=9", true},
    {0, 0, 1, "model.name=hstu model.embedding_dim=50 model.layers=1 model.max_length=40 model.candidates=300 "
              "model.dropout=0.1 model.temperature=0.2 train.precision=bf16 train.batch_size=31"},
    {0, 0, 1, "model.name=hstu model.embedding_dim=16 model.layers=1 model.max_length=5 model.sampling=none "
              "model.candidates=2000 model.temperature=0.2 train.precision=bf16 train.batch_size=20"},
    {2, 3, 2, "model.name=deepfm model.embedding_dim=21 embedding.pooling=mean embedding.padding_id=1 "
              "embedding.tables.C1.min_count=2 embedding.tables.B2.min_count=2", .int8 = true},
    {0, 2, 2, "model.embedding_dim=136 model.interaction=cat train.precision=bf16 train.batch_size=9", true, .int8 = true},
    {13, 5, 0, "train.precision=tf32 model.top_mlp=[64,40]", .large = true},
    {13, 26, 0, "model.embedding_dim=128 model.bottom_mlp=[256,128] model.top_mlp=[512,256,72] "
                "train.precision=bf16 train.batch_size=2203 embedding.modulus=50 model.loss=bce", .large = true},
    // Hopper rounds a product before its gate's sum, which may cancel, and x0 magnifies what is lost:
    // at the usual scale, -1.0189 + 1 becomes -0.0156 beside a bag's sum of -5.7.
    {13, 0, 4, "model.embedding_dim=128 model.bottom_mlp=[128] model.top_mlp=[256,256] model.interaction=cross "
               "model.cross_rank=64 model.cross_layers=2 train.precision=bf16 train.batch_size=2100 "
               "embedding.modulus=300 embedding.scale=0.05", .large = true},
    {0},
};
// clang-format on

enum { LONGEST_BAG = 70 };

typedef struct CaseRun {
    Model *model;
    Session *session;
    Dice dice;
    Batch ring[PIPELINE_SLOTS];
    int taken, count;
    bool whole; // every rank gets all of a batch
    uint64_t hash;
} CaseRun;

// A third of the ids are one hot key, and the rest are skewed or anywhere in 64 bits.
static uint64_t draw_id(Dice *dice) {
    int kind = dice_between(dice, 0, 8);
    return kind < 3    ? UINT64_MAX
           : kind == 3 ? dice_bits(dice)
                       : (uint64_t)dice_between(dice, 0, 1 << (2 * kind - 6));
}

// A second bag has the times of the first's items.
static void draw_sequences(CaseRun *trial, Rows *rows) {
    Dice *dice = &trial->dice;
    int bags = trial->model->schema.bags.count;
    for (int64_t row = 0; row < rows->count; row++) {
        int length = dice_between(dice, 0, dice_between(dice, 0, 3) ? 8 : LONGEST_BAG);
        for (int32_t *bag = rows->bag_offsets + row * bags, b = 0; b < bags; b++) {
            bag[b + 1] = bag[b] + length;
            for (int i = 0; i < length; i++) {
                rows->bag_ids[bag[b] + i] = b ? (uint64_t)(i * i * i) : draw_id(dice);
            }
        }
    }
}

static const Batch *draw_batch(void *context) {
    CaseRun *trial = context;
    const NetSpec *net = &trial->model->layout.net;
    const EmbeddingSpec *embedding = &trial->model->layout.embedding;
    Dice *dice = &trial->dice;
    Batch *batch = &trial->ring[trial->taken++ % PIPELINE_SLOTS];
    Rows *rows = &batch->rows;
    batch->global_rows = trial->taken == trial->count ? (net->batch_size + 1) / 2 : net->batch_size;
    rows->count = share_begin(batch->global_rows, trial->model->platform->comm->rank + 1,
                              trial->model->platform->comm->size) -
                  share_begin(batch->global_rows, trial->model->platform->comm->rank,
                              trial->model->platform->comm->size);
    if (config_ranks_items(trial->model->config)) {
        rows->count = trial->whole ? batch->global_rows : rows->count;
        draw_sequences(trial, rows);
        return batch;
    }
    for (int64_t row = 0; row < rows->count; row++) {
        for (int t = 0; t < net->task_count; t++) {
            float label = (float)dice_between(dice, 0, net->tasks[t].classes - 1);
            bool missing = net->task_count > 1 && dice_between(dice, 0, 3) == 0;
            rows->labels[row * net->task_count + t] = missing ? NAN : label;
        }
        rows->weight[row] = (float)dice_between(dice, 1, 8) / 4;
    }
    for (int64_t i = 0; i < rows->count * net->dense; i++) {
        rows->dense[i] = dice_normal(dice);
    }
    for (int64_t i = 0; i < rows->count * embedding->singles; i++) {
        rows->sparse[i] = draw_id(dice);
    }
    for (int64_t bag = 0; bag < rows->count * embedding->bags; bag++) {
        int length = dice_between(dice, 0, dice_between(dice, 0, 50) ? 3 : LONGEST_BAG);
        rows->bag_offsets[bag + 1] = rows->bag_offsets[bag] + length;
        for (int i = 0; i < length; i++) {
            rows->bag_ids[rows->bag_offsets[bag] + i] = draw_id(dice);
        }
    }
    return batch;
}

static Feed restart(CaseRun *trial, int count) {
    trial->whole = config_ranks_items(trial->model->config);
    trial->dice =
        (Dice){.state = trial->whole ? 1 : (uint64_t)trial->model->platform->comm->rank + 1};
    trial->taken = 0;
    trial->count = count;
    return (Feed){.next = draw_batch, .context = trial};
}

static bool observe(void *context, const StepReport *report) {
    CaseRun *trial = context;
    trial->hash = hash_pair(trial->hash, float_bits((float)report->loss));
    return true;
}

static void score(void *context, InFlightBatch *batch) {
    const CaseRun *trial = context;
    step_score(trial->session, batch);
}

// The small ids have rows.
static void draw_int8_rows(const Model *model, int table) {
    enum { ROWS = 100 };
    const Comm *comm = model->platform->comm;
    int width = model->layout.tables[table].row.width;
    Dice dice = {(uint64_t)table};
    uint64_t ids[ROWS];
    float scales[ROWS], offsets[ROWS], *rare = NEW(float, width);
    char *weights = NEW(char, (ROWS * width));
    for (int row = 0; row < ROWS; row++) {
        ids[row] = (uint64_t)row;
        scales[row] = fabsf(dice_normal(&dice)) / 400;
        offsets[row] = dice_normal(&dice) / 10;
    }
    for (int i = 0; i < ROWS * width; i++) {
        weights[i] = (char)dice_between(&dice, -128, 127);
        rare[i % width] = dice_normal(&dice) / 4;
    }
    TableRows rows = {
        .count = ROWS, .ids = ids, .weights = weights, .scales = scales, .offsets = offsets};
    CHECK(serving_import(model->tables, table, &rows, comm->rank, comm->size));
    if (model->layout.tables[table].min_count > 1) {
        serving_set_rare(model->tables, table, rare, TYPE_F32);
    }
}

static void train(CaseRun *trial, int steps) {
    Model *model = trial->model;
    if (model->layout.embedding.min_count > 1) {
        session_run_pass(trial->session, &(SessionPass){.mode = EMBEDDING_COUNT,
                                                        .feed = restart(trial, steps),
                                                        .batches = steps});
        admission_decide(model->tables, model->platform->comm);
    }
    if (config_ranks_items(model->config)) {
        catalogue_make_rows(trial->session, restart(trial, steps), steps);
        catalogue_list(trial->session);
    }
    int64_t done;
    training_run_fed(
        trial->session, restart(trial, steps),
        &(StepRange){
            .first = 0, .end = steps, .rate_scale = 1, .observe = observe, .context = trial},
        &done);
    CHECK(done == steps);
}

static void score_one(CaseRun *trial) {
    const Model *model = trial->model;
    trial->whole = false;
    session_run_pass(trial->session, &(SessionPass){.mode = EMBEDDING_SCORE,
                                                    .feed = {.next = draw_batch, .context = trial},
                                                    .batches = 1,
                                                    .execute = score,
                                                    .context = trial});
    const InFlightBatch *scored = &trial->session->in_flight[0];
    for (int i = 0; i < scored->net.rows * model_score_columns(model); i++) {
        trial->hash = hash_pair(trial->hash, float_bits(scored->scores[i]));
    }
}

static Config *load_config(const ModelCase *model_case, const char *more_settings) {
    bool has_no_top =
        strstr(model_case->settings, "name=linear") || strstr(model_case->settings, "name=hstu");
    char *text = text_format("train.batch_size=150 %s embedding.scale=0.3 optimizer.eps=1e-3 %s %s",
                             has_no_top ? "" : "model.top_mlp=[21,10]", model_case->settings,
                             more_settings),
         *rest = text;
    AUTO(names_free) Names settings = {0};
    for (const char *word; (word = strtok_r(rest, " ", &rest));) {
        names_add(&settings, word);
    }
    Config *config = config_load(NULL, &settings);
    memory_free(text);
    return config;
}

uint64_t case_run(const Comm *comm, const ModelCase *model_case, const char *device,
                  const char *more_settings, int steps) {
    AUTO_SCOPE;
    Config *config = load_config(model_case, more_settings);
    config->embedding.row_type = model_case->int8 ? TYPE_I8 : config->embedding.row_type;
    Schema schema = {.label_count = config->task_count, .has_weight = true};
    schema_number_columns(&schema.dense, "I", model_case->dense);
    schema_number_columns(&schema.sparse, "C", model_case->singles);
    schema_number_columns(&schema.bags, "B", model_case->bags);
    schema_set_id_format(&schema, ID_AUTO);
    Platform *platform =
        platform_open(comm, &(PlatformSpec){.device = device,
                                            .precision = config->train.precision,
                                            .eager = config->train.mode == MODE_EAGER,
                                            .always_exchange = model_case->exchange});
    CaseRun trial = {
        .model = model_create(platform, config, &schema,
                              &(Transform){.rule = DENSE_NONE, .columns = model_case->dense},
                              model_case->int8 ? MODEL_SCORE : MODEL_TRAIN)};
    for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
        Rows *rows = &trial.ring[slot].rows;
        rows_reserve(rows, &schema, config->train.batch_size,
                     (int64_t)config->train.batch_size * model_case->bags * LONGEST_BAG);
    }
    trial.session = session_open(trial.model);
    if (model_case->int8) {
        for (int t = 0; t < trial.model->layout.embedding.table_count; t++) {
            draw_int8_rows(trial.model, t);
        }
        restart(&trial, 0);
    } else {
        train(&trial, steps);
    }
    score_one(&trial);
    for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
        rows_free(&trial.ring[slot].rows);
    }
    return trial.hash;
}
