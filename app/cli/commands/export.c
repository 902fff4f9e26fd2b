#include "app/export/export.h"
#include "app/cli/commands/commands.h"
#include "runtime/base/log.h"
#include "runtime/base/units.h"

static ExitStatus run(const Arguments *arguments) {
    if (arguments->comm->size > 1) {
        fail(EXIT_INPUT,
             "export is one process, whatever trained the model: run it without mpirun");
    }
    ExportRequest request = {.model = arguments->operands.items[0],
                             .directory = arguments_text(arguments, "--output", NULL),
                             .deltas = arguments_all(arguments, "--apply"),
                             .since = arguments_text(arguments, "--since", NULL)};
    if (arguments_has(arguments, "--rows")) {
        request.rows =
            arguments_choice(arguments, "--rows", NULL,
                             names_of((const char *[]){"int8", "fp32", "bf16", "fp16", NULL}));
    }
    ExportReport report = export_write(&request);
    const char *since = request.since ? text_format(" since %s", request.since) : "";
    const char *changes = request.since || request.deltas.count
                              ? text_format("%lld changed, %lld evicted, ",
                                            (long long)report.changed, (long long)report.evicted)
                              : "";
    log_info("exported %s%s to %s: %lld %s rows, %s%s", report.model, since, request.directory,
             (long long)report.rows, report.row_type, changes,
             text_bytes((double)report.bytes).chars);
    return EXIT_DONE;
}

static const Option options[] = {
    {"--output", 'o', "DIR", true, "the directory to write; an earlier export there is replaced"},
    {"--rows", 0, "int8", false, "quantize the tables, with a scale and an offset for each row"},
    {"--since", 0, "EXPORT", false, "write a delta: what has changed since this base"},
    {"--apply", 0, "DELTA", false,
     "add a delta to MODEL, its base; repeat it for several, in order", .repeats = true},
    {0},
};

const Command command_export = {
    .name = "export",
    .operands = "MODEL",
    .summary = "Write a model's weights as safetensors, with a description for serving",
    .details =
        "MODEL is an export, a checkpoint, or a run: its best checkpoint, else its latest.\n"
        "DIR gets model.safetensors, without the optimizer's state, and model.json: columns,\n"
        "id rules, transforms, the order of features, and a few rows with their scores.\n"
        "`dlrm-onnx DIR` then makes an ONNX model of it.\n\n"
        "A delta has the dense weights, the rows that changed and the ids that were evicted,\n"
        "in its base's row type:\n\n"
        "  dlrm export runs/tuesday --since served -o delta\n"
        "  dlrm export served --apply delta -o served",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .collective = true,
    .run = run,
};
