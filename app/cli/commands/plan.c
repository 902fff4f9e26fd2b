#include "app/advice/data.h"
#include "app/cli/commands/commands.h"
#include "app/model/histories.h"
#include "app/run/row_estimate.h"
#include "app/run/run.h"
#include "app/task/task.h"
#include "embedding/footprint.h"
#include "runtime/base/host_memory.h"
#include "runtime/base/log.h"

enum {
    ESTIMATE_IDS = 1 << 28,
    SAMPLED_BLOCKS = 128, // to estimate a share of positives from
    SAMPLED_BLOCK_ROWS = 256,
    GPU_SCRATCH_BYTES = 6 * (32 << 20), // of its streams
    // About what the libraries add to a process that has just started, on Debian 12.
    LIBRARY_BYTES = 8 << 20,
    MPI_BYTES = 8 << 20,
};

typedef struct RunEstimate {
    int ranks;
    bool on_host; // the device is the CPU
    Precision precision;
    int64_t train_rows, steps;
    RowEstimate estimate;
    double table_rows, checkpoint, weights;
    // Bytes of one rank.
    double rows, index, counting, ranking, buffers, network, host_buffers, host_rows, disk_rows,
        process;
    double sent_rows, sent_dense;
} RunEstimate;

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
                                   .ids = (int64_t)plan->estimate.batch_ids[e],
                                   .distinct = (int64_t)plan->estimate.batch_keys[e]};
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
    const RowEstimate *estimate = &plan->estimate;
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
    double most = checkpoint_buffer_bytes(layout, plan->estimate.rows, plan->ranks,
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

static double device_bytes(const RunEstimate *plan) {
    return plan->rows + plan->index + plan->counting + plan->ranking + plan->buffers +
           plan->network;
}

static double host_bytes(const RunEstimate *plan) {
    return plan->host_buffers + plan->host_rows + plan->process +
           (plan->on_host ? device_bytes(plan) : 0);
}

static void print_json(const RunEstimate *plan) {
    json_print(JSON_MAP(
        {"ranks", json_integer(plan->ranks)}, {"device", json_text(plan->on_host ? "cpu" : "cuda")},
        {"precision", json_text(precision_name(plan->precision))},
        {"train_rows", json_integer(plan->train_rows)}, {"steps", json_integer(plan->steps)},
        {"table_rows", json_number(rint(plan->table_rows))},
        {"extrapolated", json_flag(!plan->estimate.complete)},
        {"dense_weights", json_number(rint(plan->weights))},
        {"device_bytes", json_number(rint(device_bytes(plan)))},
        {"host_bytes", json_number(rint(host_bytes(plan)))},
        {"disk_bytes", json_number(rint(plan->disk_rows))},
        {"checkpoint_bytes", json_number(rint(plan->checkpoint))},
        {"bytes_sent_per_step", json_number(rint(plan->sent_rows + plan->sent_dense))}));
}

static void print_size(const char *what, double bytes) {
    if (bytes > 0) {
        printf("%-34s %12s\n", what, text_bytes(bytes).chars);
    }
}

static void print_table(const Config *config, const RunEstimate *plan) {
    printf("%lld steps of %d over %lld rows, on %d x %s in %s\n", (long long)plan->steps,
           config->train.batch_size, (long long)plan->train_rows, plan->ranks,
           plan->on_host ? "cpu" : "cuda", precision_name(plan->precision));
    printf("%s embedding rows%s, %s dense weights\n\n", text_count(plan->table_rows).chars,
           plan->estimate.complete ? "" : " (extrapolated)", text_count(plan->weights).chars);
    print_size(plan->on_host ? "Model's memory per rank" : "Device memory per rank",
               device_bytes(plan));
    print_size(config->embedding.store == STORE_DEVICE ? "  rows and their state" : "  cache",
               plan->rows);
    print_size("  index", plan->index);
    print_size("  more, to count ids for min_count", plan->counting);
    print_size("  more, for the AUC", plan->ranking);
    print_size("  batches in flight", plan->buffers);
    print_size("  dense network", plan->network);
    print_size(plan->on_host ? "Host memory per rank, in all" : "Host memory per rank",
               host_bytes(plan));
    print_size("  rows and their state", plan->host_rows);
    print_size("  reading, scoring and saving", plan->host_buffers);
    print_size("Disk store per rank", plan->disk_rows);
    print_size("Each checkpoint", plan->checkpoint);
    print_size("Sent per rank and step", plan->sent_rows + plan->sent_dense);
    print_size("  keys, rows and their gradients", plan->sent_rows);
    print_size("  dense gradients", plan->sent_dense);
}

static void advise(const Config *config, const Splits *splits, const Layout *layout) {
    const DataConfig *data = &config->data;
    Transform transform =
        transform_fit(splits->train, data->dense_transform, data->standardize, data->buckets);
    advise_on_data(config, splits, &transform, layout);
}

static ExitStatus plan_run(const Arguments *arguments) {
    Config *config = config_load(arguments->operands.items[0], &arguments->overrides);
    config_require(config, "data.train");
    RunEstimate plan = {
        .ranks = (int)arguments_integer(arguments, "--ranks", arguments->comm->size, 1, 4096)};
    plan.process = (double)memory_peak();
    plan.process += LIBRARY_BYTES + (plan.ranks > 1 && arguments->comm->size == 1 ? MPI_BYTES : 0);
    choose_device(config, &plan);
    Splits splits = run_open_data(arguments->comm, config, NULL);
    plan.train_rows = dataset_rows(splits.train);
    plan.steps = run_step_count(config, splits.train);
    Layout layout =
        layout_make(config, dataset_schema(splits.train), plan.precision, plan.ranks, MODEL_TRAIN);
    plan.estimate =
        row_estimate_take(config, &layout, splits.train, plan.steps, plan.ranks, ESTIMATE_IDS);
    if (plan.on_host && layout.embedding.list_count > 0) {
        layout = with_usual_histories(layout, &plan.estimate);
    }
    add_model(&layout, dataset_schema(splits.train), &plan);
    add_host(config, &layout, &splits, &plan);
    if (arguments->comm->rank == 0) {
        advise(config, &splits, &layout);
    }
    log_progress_end();
    if (arguments->comm->rank == 0 && arguments_has(arguments, "--json")) {
        print_json(&plan);
    } else if (arguments->comm->rank == 0) {
        print_table(config, &plan);
    }
    return EXIT_DONE;
}

const Command command_plan = {
    .name = "plan",
    .operands = "CONFIG",
    .summary = "Estimate a run's memory, steps and traffic, without training",
    .details =
        "It counts the distinct ids in the training data. Past 2^28 ids it extrapolates, up to\n"
        "each table's `rows` or `modulus`. train.device=cuda plans for a GPU without needing one.",
    .options = (const Option[]){{"--ranks", 0, "N", false, "the number of ranks (default 1)"},
                                {"--json", 0, NULL, false, "print one JSON object"},
                                {0}},
    .min_operands = 1,
    .max_operands = 1,
    .takes_overrides = true,
    .collective = true,
    .run = plan_run,
};
