#include "app/convert/convert.h"
#include "app/cli/commands/commands.h"
#include "app/inputs/import_spec.h"
#include "app/inputs/paths.h"
#include "runtime/base/clock.h"
#include "runtime/base/files.h"
#include "runtime/base/host_memory.h"
#include "runtime/base/log.h"

static bool means_directory(const char *output) {
    return file_is_directory(output) || !strchr(file_name_of(output), '.');
}

// A later command that is given the same directory would find the rows twice.
static void warn_of_output_among_inputs(const ConvertRequest *request, const Names *operands) {
    char *output = file_real_path(request->output);
    for (int i = 0; output && i < operands->count; i++) {
        AUTO_FREE char *input =
            file_is_directory(operands->items[i]) ? file_real_path(operands->items[i]) : NULL;
        if (input && text_starts_with(output, input) && strchr("/", output[strlen(input)])) {
            log_warning("%s now holds its rows twice, as it holds %s too; train on that alone",
                        operands->items[i], request->output);
        }
    }
}

typedef struct RangeOption {
    const char *text;
    const RowRange *range;
} RangeOption;

// --rows is read as data.train_rows is.
static void read_range(void *context) {
    RangeOption *option = context;
    const char *text = option->text;
    int first = (int)strcspn(text, ":");
    const char *end = text + first + (text[first] == ':');
    char *setting = text_format("data.train_rows=[%s%.*s, %s]", first ? "" : "0", first, text,
                                *end || !text[first] ? end : "end");
    option->range = &config_load(NULL, &(Names){.items = &setting, .count = 1})->data.train_rows;
}

static void read_order(const Arguments *arguments, ConvertRequest *request) {
    RangeOption rows = {.text = arguments_text(arguments, "--rows", NULL)};
    Failure failure;
    if (rows.text && !scope_try(read_range, &rows, &failure)) {
        fail(EXIT_INPUT, "--rows takes FIRST:END, such as 0:1000, 0:6/7 or 0.5:end, not '%s'",
             rows.text);
    }
    request->range = rows.range;
    request->shuffle = arguments_has(arguments, "--shuffle");
    if (arguments_has(arguments, "--seed") && !request->shuffle) {
        fail(EXIT_INPUT, "--seed has no effect without --shuffle");
    }
    if (means_directory(request->output) && (request->range || request->shuffle)) {
        fail(EXIT_INPUT, "--shuffle and --rows write one file: give -o OUT.h5");
    }
    request->seed = (uint64_t)arguments_integer(arguments, "--seed", 0, 0, INT64_MAX);
}

// The columns are kept as they are, for tasks to read by their own rules.
static void keep_labels(ImportSpec *spec, const char *list) {
    if (spec->labels[0].column || spec->labels[0].positive.count ||
        spec->labels[0].rule.range != LABELS_ANY) {
        fail(EXIT_INPUT, "--label keeps columns as they are, so it excludes tasks, data.label, "
                         "data.positive, model.loss and model.classes");
    }
    Names columns = {0};
    for (char *rest = text_copy(list); rest;) {
        char *column = cell_copy(cell_trim(cell_of(strsep(&rest, ","))));
        if (!*column || schema_find(&columns, column) >= 0 || columns.count == MOST_LABELS) {
            fail(EXIT_INPUT, "--label takes up to %d different columns, as in click,buy, not '%s'",
                 MOST_LABELS, list);
        }
        names_add(&columns, column);
        spec->labels[spec->label_count++] = (LabelSpec){.name = column, .column = column};
    }
}

static ExitStatus convert(const Arguments *arguments) {
    double began = clock_seconds();
    Config *config =
        config_load(arguments_text(arguments, "--config", NULL), &arguments->overrides);
    ConvertRequest request = {.comm = arguments->comm,
                              .output = arguments_text(arguments, "--output", NULL),
                              .inputs = paths_expand(&arguments->operands),
                              .spec = import_spec_of(config, NULL, LABEL_IF_MEANT)};
    if (arguments_has(arguments, "--label")) {
        keep_labels(&request.spec, arguments_text(arguments, "--label", NULL));
    }
    char *scratch = means_directory(request.output) ? text_copy(request.output)
                                                    : file_directory_of(request.output);
    request.spec.scratch = scratch;
    request.spec.allow_empty = request.inputs.count > 1;
    config_warn_unread(config);
    read_order(arguments, &request);
    int64_t rows = means_directory(request.output) ? convert_to_directory(&request)
                                                   : convert_to_file(&request);
    warn_of_output_among_inputs(&request, &arguments->operands);
    if (request.comm->rank == 0) {
        json_print(JSON_MAP({"output", json_text(request.output)},
                            {"inputs", json_integer(request.inputs.count)},
                            {"rows", json_integer(rows)},
                            {"seconds", json_printed("%.3f", clock_seconds() - began)},
                            {"peak_memory_bytes", json_integer((int64_t)memory_peak())}));
    }
    return EXIT_DONE;
}

static const Option options[] = {
    {"--output", 'o', "OUT.h5|DIR", true, "one file, or a directory with a file for each input"},
    {"--config", 'c', "CONFIG", false,
     "a config or preset whose `data` and `tasks` name the columns"},
    {"--label", 0, "A,B", false, "keep these columns as labels, for `tasks`; a row may lack any"},
    {"--rows", 0, "FIRST:END", false, "only these rows, such as 0:1000, 0:6/7 or 0.5:end"},
    {"--shuffle", 0, NULL, false, "shuffle all rows, through the disk"},
    {"--seed", 0, "S", false, "the seed of --shuffle (default 0)"},
    {0},
};

const Command command_convert = {
    .name = "convert",
    .operands = "INPUT...",
    .summary = "Convert click logs to HDF5, in one pass",
    .details =
        "INPUT is a file, a glob, a directory, or - for standard input: CSV or TSV (plain, gzip\n"
        "or zstd), Parquet, HDF5, TorchRec's .npy, the DLRM reference's .npz, or raw binary rows.\n"
        "Criteo's layout needs no config. Otherwise name the columns, as in\n"
        "data.label=click data.dense=[price] data.sparse=[user,item]. With\n"
        "model.name=hstu the file also keeps the text of the items.\n\n"
        "Files convert in parallel, also over ranks. After an interruption, the same command\n"
        "passes over the files that are done.",
    .options = options,
    .min_operands = 1,
    .max_operands = -1,
    .takes_overrides = true,
    .collective = true,
    .run = convert,
};
