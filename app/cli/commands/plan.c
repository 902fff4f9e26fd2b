#include "app/advice/data.h"
#include "app/cli/commands/commands.h"
#include "app/run/estimate.h"
#include "runtime/base/log.h"

static void print_json(const RunEstimate *plan) {
    json_print(JSON_MAP(
        {"ranks", json_integer(plan->ranks)}, {"device", json_text(plan->on_host ? "cpu" : "cuda")},
        {"precision", json_text(precision_name(plan->precision))},
        {"train_rows", json_integer(plan->train_rows)}, {"steps", json_integer(plan->steps)},
        {"table_rows", json_number(rint(plan->table_rows))},
        {"extrapolated", json_flag(!plan->counts.complete)},
        {"dense_weights", json_number(rint(plan->weights))},
        {"device_bytes", json_number(rint(estimate_device_bytes(plan)))},
        {"host_bytes", json_number(rint(estimate_host_bytes(plan)))},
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
           plan->counts.complete ? "" : " (extrapolated)", text_count(plan->weights).chars);
    print_size(plan->on_host ? "Model's memory per rank" : "Device memory per rank",
               estimate_device_bytes(plan));
    print_size(config->embedding.store == STORE_DEVICE ? "  rows and their state" : "  cache",
               plan->rows);
    print_size("  index", plan->index);
    print_size("  more, to count ids for min_count", plan->counting);
    print_size("  more, for the AUC", plan->ranking);
    print_size("  batches in flight", plan->buffers);
    print_size("  dense network", plan->network);
    print_size(plan->on_host ? "Host memory per rank, in all" : "Host memory per rank",
               estimate_host_bytes(plan));
    print_size("  rows and their state", plan->host_rows);
    print_size("  reading, scoring and saving", plan->host_buffers);
    print_size("Disk store per rank", plan->disk_rows);
    print_size("Each checkpoint", plan->checkpoint);
    print_size("Sent per rank and step", plan->sent_rows + plan->sent_dense);
    print_size("  keys, rows and their gradients", plan->sent_rows);
    print_size("  dense gradients", plan->sent_dense);
}

static void advise(const Config *config, const Splits *splits, const Layout *layout) {
    Transform transform = inputs_fit_transform(config, splits->train);
    advise_on_data(config, splits, &transform, layout);
}

static ExitStatus plan_run(const Arguments *arguments) {
    Config *config = config_load(arguments->operands.items[0], &arguments->overrides);
    config_require(config, "data.train");
    int ranks = (int)arguments_integer(arguments, "--ranks", arguments->comm->size, 1, 4096);
    RunEstimate plan = estimate_run(arguments->comm, config, ranks);
    if (arguments->comm->rank == 0) {
        advise(config, &plan.splits, &plan.layout);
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
        "each table's `rows`, `modulus` or `max_rows`. train.device=cuda plans for a GPU without "
        "one.",
    .options = (const Option[]){{"--ranks", 0, "N", false, "the number of ranks (default 1)"},
                                {"--json", 0, NULL, false, "print one JSON object"},
                                {0}},
    .min_operands = 1,
    .max_operands = 1,
    .takes_overrides = true,
    .collective = true,
    .run = plan_run,
};
