#include "app/cli/commands/commands.h"
#include "app/diagnosis/diagnosis.h"
#include "app/load/load.h"

static ExitStatus eval(const Arguments *arguments) {
    const Names *operands = &arguments->operands;
    Names paths = {.items = operands->items + 1, .count = operands->count - 1};
    Model *model = model_load(arguments->comm, operands->items[0], &arguments->overrides);
    Diagnosis diagnosis = {.by = arguments_text(arguments, "--by", NULL),
                           .importance = arguments_has(arguments, "--importance")};
    diagnosis_open(&diagnosis, model, model->config, &paths);
    Json *metrics = diagnosis_run(&diagnosis, session_open(model));
    if (arguments->comm->rank == 0) {
        json_print(metrics);
    }
    return EXIT_DONE;
}

const Command command_eval = {
    .name = "eval",
    .operands = "MODEL DATA...",
    .summary = "Print a model's metrics on labelled data, as JSON",
    .details =
        "MODEL is an export, a checkpoint, or a run: its best checkpoint, else its latest.\n"
        "DATA is HDF5, or anything that `convert` reads.\n\n"
        "--by adds `slices`: each value of the column, as text, with the metrics of its rows. The\n"
        "model need not use the column, which may have up to 50000 values.\n\n"
        "--importance adds `importance`: each column of the model, with the AUC that is lost when\n"
        "it is shuffled among the rows. With more than two classes it is the rise of the log\n"
        "loss, and in a regression that of the RMSE. It scores the data once more for each column.",
    .options =
        (const Option[]){
            {"--by", 0, "COLUMN", false, "also give the metrics for each value of this column"},
            {"--importance", 0, NULL, false, "also give what shuffling each column loses"},
            {0}},
    .min_operands = 2,
    .max_operands = -1,
    .takes_overrides = true,
    .collective = true,
    .run = eval,
};
