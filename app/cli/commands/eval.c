#include "app/cli/commands/commands.h"
#include "app/inputs/inputs.h"
#include "app/load/load.h"
#include "app/model/scoring.h"
#include "app/model/unseen.h"

static ExitStatus eval(const Arguments *arguments) {
    const Names *operands = &arguments->operands;
    Names paths = {.items = operands->items + 1, .count = operands->count - 1};
    Model *model = model_load(arguments->comm, operands->items[0], &arguments->overrides);
    Dataset *data = inputs_open(arguments->comm, model->config, &paths, &model->schema);
    model_check_labels(model, dataset_schema(data), paths.items[0]);
    Session *session = session_open(model);
    Json *metrics = session_evaluate(session, data, NULL, NULL);
    session_warn_of_unseen(session);
    if (arguments->comm->rank == 0) {
        json_print(metrics_without_curves(metrics));
    }
    return EXIT_DONE;
}

const Command command_eval = {
    .name = "eval",
    .operands = "MODEL DATA...",
    .summary = "Print a model's metrics on labelled data, as JSON",
    .details = "MODEL is an export, a checkpoint, or a run: its best checkpoint, else its latest.\n"
               "DATA is HDF5, or anything that `convert` reads.",
    .min_operands = 2,
    .max_operands = -1,
    .takes_overrides = true,
    .collective = true,
    .run = eval,
};
