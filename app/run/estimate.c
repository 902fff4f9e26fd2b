#include "app/run/estimate.h"

#include "app/checkpoint/footprint.h"
#include "app/model/histories.h"
#include "app/run/run.h"
#include "app/task/task.h"
#include "embedding/footprint.h"
#include "runtime/base/host_memory.h"

enum {
    ESTIMATE_IDS = 1 << 28,
    SAMPLED_BLOCKS = 128, // to estimate a share of positives from
    SAMPLED_BLOCK_ROWS = 256,
    GPU_SCRATCH_BYTES = 6 * (32 << 20), // of its streams
    // About what the libraries add to a process that has just started, on Debian 12.
    LIBRARY_BYTES = 8 << 20,
    MPI_BYTES = 8 << 20,
};

// A GPU need not be here to be planned for, so only `auto` looks at this machine.
static void choose_device(const Config *config, RunEstimate *plan) {
    const Backend *gpu = backend_find("cuda");
    const char *why;
    bool automatic = strcmp(config->train.device, "auto") == 0;
    plan->on_host = automatic ? !gpu || gpu->device->count(&why) == 0
                              : strcmp(config->train.device, "cpu") == 0;
    if (!plan->on_host && !automatic && strcmp(config->train.device, "cuda") != 0) {
        config_fail(config, "train.device", "expected auto, cpu or cuda");
    }
    Precision usual = plan->on_host ? PRECISION_FP32 : PRECISION_BF16;
    plan->precision = config->train.precision == PRECISION_AUTO ? usual : config->train.precision;
}

// What the tables take on one rank, if the engines have these rows over all ranks.
static EmbeddingFootprint tables_footprint(const Layout *layout, const RunEstimate *plan,
                                           const double *rows) {
    AUTO_FREE EmbeddingLoad *loads = NEW(EmbeddingLoad, layout->embedding.engine_count);
    for (int e = 0; e < layout->embedding.engine_count; e++) {
        loads[e] = (EmbeddingLoad){.rows = (int64_t)(rows[e] / plan->ranks),
                                   .ids = (int64_t)plan->counts.batch_ids[e],
                                   .distinct = (int64_t)plan->counts.batch_keys[e]};
    }
    return embedding_footprint(&layout->embedding, loads, plan->ranks);
}

// The layout with histories as long as the batches have them on average. That is what a CPU's
// memory holds, since the pages of the tokens that never come are not touched.
static Layout with_usual_histories(Layout layout, const RowEstimate *estimate) {
    EmbeddingSpec *spec = &layout.embedding;
    ModelSpec *model = &layout.net.model;
    int64_t tokens = estimate->batch_tokens + estimate->batch_tokens / 16; // with their padding
    model->max_length = (int)MIN(divide_up(tokens, spec->max_samples), model->max_length);
    model->candidates = (int)fmin(model->candidates, estimate->rows[0] + 1);
    TokenList *lists = NEW(TokenList, spec->list_count);
    for (int list = 0; list < spec->list_count; list++) {
        lists[list] = (TokenList){.column = spec->lists[list].column,
                                  .capacity = spec->max_samples * model->max_length};
    }
    spec->lists = lists;
    return layout;
}

static void add_model(const Layout *layout, const Schema *schema, RunEstimate *plan) {
    const RowEstimate *estimate = &plan->counts;
    EmbeddingFootprint tables = tables_footprint(layout, plan, estimate->peak_rows);
    NetFootprint net = net_footprint(&layout->net, plan->ranks);
    double batch =
        4.0 * layout->embedding.max_samples * (layout->net.dense + 1 + layout->embedding.bags) +
        8 * estimate->batch_older;
    for (int e = 0; e < layout->embedding.engine_count; e++) {
        plan->table_rows += estimate->rows[e];
        batch += 8 * estimate->batch_ids[e];
    }
    double counted = estimate->counted * sizeof(IdCount);
    plan->weights = (double)net.weights;
    plan->checkpoint = checkpoint_bytes(layout, schema, estimate->rows, plan->ranks) + counted;
    plan->rows = (double)tables.device_rows;
    plan->index = (double)tables.index;
    if (layout->embedding.min_count > 1) {
        // Counting holds every key, in an old index and a grown one, but no rows yet.
        double counting = 1.4 * (double)tables_footprint(layout, plan, estimate->keys).index;
        plan->counting = fmax(counting - plan->index - plan->rows, 0);
    }
    double packed =
        PIPELINE_SLOTS * (double)histories_bytes(&layout->embedding, layout->embedding.max_samples,
                                                 estimate->batch_tokens);
    plan->buffers = (double)tables.buffers + PIPELINE_SLOTS * batch + packed;
    plan->network = (double)net.device_bytes + (plan->on_host ? 0 : GPU_SCRATCH_BYTES);
    plan->host_buffers = (double)tables.pinned + packed + counted / plan->ranks;
    plan->host_rows = (double)tables.host_rows;
    plan->disk_rows = (double)tables.disk_rows;
    plan->sent_rows = (double)tables.exchanged;
    plan->sent_dense = (double)collective_all_reduce_bytes(4 * net.exchanged_values, plan->ranks);
}

static double reader_bytes(const Config *config, const RunEstimate *plan, Dataset *data,
                           bool training) {
    ReaderSpec spec = {.dataset = data,
                       .batch_size = config->train.batch_size,
                       .ranks = plan->ranks,
                       .shuffle = training && config->train.shuffle,
                       .seed = config->train.seed,
                       .held = PIPELINE_SLOTS};
    return data ? reader_footprint(&spec, training ? plan->steps : dataset_rows(data)) : 0;
}

// Gives each label's load its rows and positives. Blocks lie all over the data, which may be sorted
// by its label.
static void count_labels(Dataset *data, EvaluationLoad *loads) {
    int labels = dataset_schema(data)->label_count;
    int64_t all = dataset_rows(data), seen = 0;
    Rows rows = {0};
    for (int block = 0; block < SAMPLED_BLOCKS; block++) {
        int64_t first = share_begin(all, block, SAMPLED_BLOCKS);
        int64_t count =
            MIN(share_begin(all, block + 1, SAMPLED_BLOCKS) - first, SAMPLED_BLOCK_ROWS);
        dataset_read(data, first, count, &rows);
        for (int64_t i = 0; i < count * labels; i++) {
            loads[i % labels].rows += !isnan(rows.labels[i]);
            loads[i % labels].positives += rows.labels[i] >= 0.5F;
        }
        seen += count;
    }
    for (int l = 0; l < labels; l++) {
        loads[l].rows *= (double)all / (double)MAX(seen, 1);
        loads[l].positives *= (double)all / (double)MAX(seen, 1);
    }
}

// Returns the host's bytes. All tasks keep their rows at once, and they finish in turn.
static double add_scoring(const Config *config, Dataset *data, RunEstimate *plan) {
    const Schema *schema = dataset_schema(data);
    EvaluationLoad loads[MOST_LABELS];
    for (int l = 0; l < MOST_LABELS; l++) {
        loads[l] = (EvaluationLoad){.ranks = plan->ranks,
                                    .grouped = schema->has_group,
                                    .weighted = schema->has_weight,
                                    .on_host = plan->on_host};
    }
    count_labels(data, loads);
    double kept = 0, most = reader_bytes(config, plan, data, false);
    for (int t = 0; t < config->task_count; t++) {
        if (task_kind(&config->tasks[t]) == &task_binary) {
            EvaluationFootprint bytes = task_binary_footprint(&loads[t]);
            plan->ranking = fmax(plan->ranking, bytes.device - plan->counting);
            kept += bytes.kept;
            most = fmax(most, bytes.finishing);
        }
    }
    return kept + most;
}

// The model has its own list, and a split without files shares that of the training data.
static double class_name_bytes(const DataConfig *data, const Splits *splits) {
    return (double)schema_class_bytes(dataset_schema(splits->train)) +
           dataset_class_bytes(splits->train) +
           (data->valid.count > 0 ? dataset_class_bytes(splits->valid) : 0) +
           (data->test.count > 0 ? dataset_class_bytes(splits->test) : 0);
}

// Counting, scoring and saving take turns, so only the largest of them adds to the peak.
static void add_host(const Config *config, const Layout *layout, const Splits *splits,
                     RunEstimate *plan) {
    double most = checkpoint_buffer_bytes(layout, plan->counts.rows, plan->ranks,
                                          config->train.checkpoint_every != EVERY_NEVER);
    most = fmax(most, manifest_bytes(dataset_schema(splits->train)));
    Dataset *scored[] = {splits->valid, splits->test};
    for (int i = 0; i < COUNT_OF(scored); i++) {
        most = scored[i] ? fmax(most, add_scoring(config, scored[i], plan)) : most;
    }
    plan->host_buffers += reader_bytes(config, plan, splits->train, true) +
                          fmax(most - (plan->on_host ? plan->counting : 0), 0);
    plan->host_buffers += config_ranks_items(config) ? 8 * plan->table_rows : 0; // the catalogue
    plan->process += class_name_bytes(&config->data, splits);
}

double estimate_device_bytes(const RunEstimate *plan) {
    return plan->rows + plan->index + plan->counting + plan->ranking + plan->buffers +
           plan->network;
}

double estimate_host_bytes(const RunEstimate *plan) {
    return plan->host_buffers + plan->host_rows + plan->process +
           (plan->on_host ? estimate_device_bytes(plan) : 0);
}

RunEstimate estimate_run(const Comm *comm, const Config *config, int ranks) {
    RunEstimate plan = {.ranks = ranks, .process = (double)memory_peak()};
    plan.process += LIBRARY_BYTES + (ranks > 1 && comm->size == 1 ? MPI_BYTES : 0);
    choose_device(config, &plan);
    plan.splits = run_open_data(comm, config, NULL);
    Dataset *train = plan.splits.train;
    plan.train_rows = dataset_rows(train);
    plan.steps = run_step_count(config, train);
    plan.layout = layout_make(config, dataset_schema(train), plan.precision, ranks, MODEL_TRAIN);
    plan.counts = row_estimate_take(config, &plan.layout, train, plan.steps, ranks, ESTIMATE_IDS);
    if (plan.on_host && plan.layout.embedding.list_count > 0) {
        plan.layout = with_usual_histories(plan.layout, &plan.counts);
    }
    add_model(&plan.layout, dataset_schema(train), &plan);
    add_host(config, &plan.layout, &plan.splits, &plan);
    return plan;
}
