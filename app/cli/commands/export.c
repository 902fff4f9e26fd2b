#include "app/export/export.h"
#include "app/cli/commands/commands.h"
#include "runtime/base/log.h"

static ExitStatus run(const Arguments *arguments) {
    if (arguments->comm->size > 1) {
        fail(EXIT_INPUT,
             "export is one process, whatever trained the model: run it without mpirun");
    }
    const char *directory = arguments_text(arguments, "--output", NULL);
    Checkpoint *checkpoint = checkpoint_open(arguments->comm, arguments->operands.items[0], false);
    export_write(checkpoint, directory);
    log_info("exported %s to %s", checkpoint->path, directory);
    return EXIT_DONE;
}

const Command command_export = {
    .name = "export",
    .operands = "MODEL",
    .summary = "Write a model's weights as safetensors, with a description for serving",
    .details =
        "MODEL is a checkpoint, or a run directory: its best checkpoint, else its latest.\n"
        "DIR gets model.safetensors, without the optimizer's state, and model.json: columns,\n"
        "id rules, transforms, the order of features, and a few rows with their scores.\n\n"
        "`dlrm-onnx DIR` then makes an ONNX model of it.",
    .options = (const Option[]){{"--output", 'o', "DIR", true,
                                 "the directory to write; an earlier export there is replaced"},
                                {0}},
    .min_operands = 1,
    .max_operands = 1,
    .collective = true,
    .run = run,
};
