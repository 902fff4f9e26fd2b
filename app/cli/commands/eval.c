#include "app/checkpoint/saved.h"
#include "app/cli/commands/commands.h"
#include "app/inputs/inputs.h"
#include "app/model/scoring.h"
#include "runtime/base/log.h"

static void check_labels(const Config *config, const Schema *data, const char *name) {
    Names absent = {0};
    for (int t = 0; t < data->label_count; t++) {
        if (data->labels[t].absent && config->tasks[t].name) {
            names_add(&absent, config->tasks[t].name);
        }
    }
    if (absent.count == data->label_count) {
        fail(EXIT_INPUT, "%s: the data has no labels%s; `dlrm predict` scores it without", name,
             config_has_tasks(config) ? " of the model's tasks" : "");
    }
    if (absent.count > 0) {
        log_warning("%s has no labels for these tasks, which have no metrics: %s", name,
                    names_join(&absent, ", "));
    }
}

static ExitStatus eval(const Arguments *arguments) {
    const Names *operands = &arguments->operands;
    Names paths = {.items = operands->items + 1, .count = operands->count - 1};
    Model *model = model_load(arguments->comm, operands->items[0], &arguments->overrides);
    Dataset *data = inputs_open(arguments->comm, model->config, &paths, &model->schema);
    check_labels(model->config, dataset_schema(data), paths.items[0]);
    Json *metrics = session_evaluate(session_open(model), data, NULL, NULL);
    if (arguments->comm->rank == 0) {
        json_print(metrics_without_curves(metrics));
    }
    return EXIT_DONE;
}

const Command command_eval = {
    .name = "eval",
    .operands = "MODEL DATA...",
    .summary = "Print a model's metrics on labelled data, as JSON",
    .details = "MODEL is a checkpoint, or a run directory: its best checkpoint, else its latest.\n"
               "DATA is HDF5, or anything that `convert` reads.",
    .min_operands = 2,
    .max_operands = -1,
    .takes_overrides = true,
    .collective = true,
    .run = eval,
};
