#include "app/checkpoint/saved.h"
#include "app/cli/commands/commands.h"
#include "app/inputs/inputs.h"
#include "app/model/scoring.h"

static ExitStatus eval(const Arguments *arguments) {
    const Names *operands = &arguments->operands;
    Names paths = {.items = operands->items + 1, .count = operands->count - 1};
    Model *model = model_load(arguments->comm, operands->items[0], &arguments->overrides);
    Dataset *data = inputs_open(arguments->comm, model->config, &paths, &model->schema);
    if (!dataset_schema(data)->label_count) {
        fail(EXIT_INPUT, "%s: the data has no labels; `dlrm predict` scores it without",
             paths.items[0]);
    }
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
