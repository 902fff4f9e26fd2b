#include "app/cli/commands/commands.h"
#include "app/inputs/conversion.h"
#include "app/inputs/import_spec.h"
#include "app/inputs/inputs.h"
#include "app/inputs/paths.h"
#include "app/outputs/replace.h"
#include "data/hdf5/data_file.h"
#include "data/write/shuffle.h"
#include "data/write/writer.h"
#include "runtime/base/cleanup.h"
#include "runtime/base/clock.h"
#include "runtime/base/host_memory.h"
#include "runtime/base/lock.h"
#include "runtime/base/log.h"
#include "runtime/base/name_map.h"
#include "runtime/base/partial.h"

#include <omp.h>

typedef struct ConvertRequest {
    const Comm *comm;
    const Arguments *arguments;
    const char *output;
    char *target; // the one file to write, with links resolved
    char *parts;  // the directory, beside that, in which inputs are first converted apart
    Names inputs;
    ImportSpec spec;
    Config *range; // its data.train_rows is --rows; or NULL
} ConvertRequest;

static bool means_directory(const char *output) {
    return file_is_directory(output) || !strchr(file_name_of(output), '.');
}

// day_0.tsv.gz gives day_0.h5. With `whole`, the name spells out the path.
static char *output_in(const char *directory, const char *input, bool whole) {
    static const char *const endings[] = {".gz",  ".zst",   ".zstd",    ".csv",     ".tsv",
                                          ".txt", ".bin",   ".parquet", ".snappy",  "_dense.npy",
                                          ".npz", ".h5",    ".hdf5",    ".feather", ".arrow",
                                          ".orc", ".jsonl", ".ndjson",  ".json"};
    char *name = text_copy(strcmp(input, "-") == 0 ? "stdin"
                           : whole                 ? input + strspn(input, "./")
                                                   : file_name_of(input));
    for (int i = 0; !whole && i < COUNT_OF(endings); i++) {
        if (text_ends_with(name, endings[i]) && strlen(name) > strlen(endings[i])) {
            name[strlen(name) - strlen(endings[i])] = '\0';
        }
    }
    for (char *slash; (slash = strchr(name, '/'));) {
        *slash = '_';
    }
    return text_format("%s%s%s.h5", directory, text_ends_with(directory, "/") ? "" : "/", name);
}

// Returns the index of an input whose name is taken, or -1.
static int name_outputs(const ConvertRequest *request, bool whole, Names *outputs) {
    NameMap taken = {0};
    int twice = -1;
    names_free(outputs);
    for (int i = 0; i < request->inputs.count; i++) {
        AUTO_FREE char *path = output_in(request->output, request->inputs.items[i], whole);
        twice = name_map_enter(&taken, path, i) != i && twice < 0 ? i : twice;
        names_add(outputs, path);
    }
    return twice;
}

// The output directory may lie within an input, and then holds what an earlier job made of it.
static void drop_earlier_outputs(ConvertRequest *request) {
    NameMap names = {0};
    Names *inputs = &request->inputs, kept = {0};
    bool *is_product = NEW(bool, inputs->count);
    for (int i = 0; i < inputs->count; i++) {
        AUTO_FREE char *directory = file_directory_of(inputs->items[i]);
        AUTO(stamp_free)
        Stamp stamp = file_is_same(directory, request->output) ? data_file_stamp(inputs->items[i])
                                                               : (Stamp){0};
        is_product[i] = stamp.origin != NULL;
        for (int whole = 0; whole < 2 && !is_product[i]; whole++) {
            AUTO_FREE char *path = output_in(request->output, inputs->items[i], whole);
            name_map_enter(&names, file_name_of(path), i);
        }
    }
    for (int i = 0; i < inputs->count; i++) {
        if (!is_product[i] || name_map_find(&names, file_name_of(inputs->items[i])) < 0) {
            names_add(&kept, inputs->items[i]);
        }
    }
    names_free(inputs);
    *inputs = kept;
}

static bool is_among(const char *name, const void *names) {
    return name_map_find(names, name) >= 0;
}

// As when each month's directory has a part-0.csv. An input that has moved is no other.
static void refuse_output_of_other_input(const char *input, const char *output) {
    char *earlier = conversion_input_of(output);
    if (earlier && file_exists(earlier) && !file_is_same(earlier, input)) {
        fail(EXIT_INPUT,
             "%s: this was made from %s, and would be replaced by the rows of %s; choose another "
             "directory, or remove it",
             output, earlier, input);
    }
}

static void warn_of_other_data(const char *directory, const NameMap *outputs) {
    Names entries = file_list(directory);
    int count = 0, first = 0;
    for (int i = entries.count - 1; i >= 0; i--) {
        if (text_ends_with(entries.items[i], ".h5") &&
            !is_among(file_name_of(entries.items[i]), outputs)) {
            count++;
            first = i;
        }
    }
    if (count > 0) {
        log_warning("%s also holds data that this command did not write, and that training on it "
                    "would read: %s%s",
                    directory, file_name_of(entries.items[first]), count > 1 ? " and more" : "");
    }
}

static int64_t convert_each(ConvertRequest *request) {
    Names outputs = {0};
    drop_earlier_outputs(request);
    int twice =
        name_outputs(request, false, &outputs) < 0 ? -1 : name_outputs(request, true, &outputs);
    if (twice >= 0) {
        fail(EXIT_INPUT, "%s: this input is given twice", request->inputs.items[twice]);
    }
    REQUIRE(outputs.count == request->inputs.count);
    InputIds inputs = input_ids_of(&request->inputs);
    NameMap names = {0};
    for (int i = 0; i < outputs.count; i++) {
        char *target = output_check(outputs.items[i], &output_data_file, &inputs);
        refuse_output_of_other_input(request->inputs.items[i], target);
        name_map_enter(&names, file_name_of(outputs.items[i]), i);
        memory_free(outputs.items[i]);
        outputs.items[i] = target;
    }
    if (request->comm->rank == 0) {
        partial_sweep(request->output, is_among, &names);
    }
    comm_barrier(request->comm);
    int64_t rows = conversion_run(request->comm, &request->inputs, &outputs, &request->spec, true);
    if (request->comm->rank == 0) {
        warn_of_other_data(request->output, &names);
    }
    return rows;
}

static int64_t write_joined(const ConvertRequest *request, const Dataset *all) {
    Dataset *data = request->range ? inputs_slice(all, &request->range->data.train_rows, "--rows")
                                   : dataset_slice(all, 0, dataset_rows(all));
    int64_t rows = dataset_rows(data);
    if (rows == 0) {
        fail(EXIT_INPUT, "%s: there are no rows", request->inputs.items[0]);
    }
    Writer *writer = writer_open(request->target, dataset_schema(data));
    RowSink sink = writer_sink(writer);
    if (!dataset_has_id_rules(data)) {
        writer_omit_id_rules(writer);
    }
    if (arguments_has(request->arguments, "--shuffle")) {
        AUTO_FREE char *runs = text_format("%s/runs.h5", request->parts);
        int64_t seed = arguments_integer(request->arguments, "--seed", 0, 0, INT64_MAX);
        shuffle_dataset(data, &sink,
                        &(ShuffleSpec){.seed = (uint64_t)seed,
                                       .scratch = runs,
                                       .bytes = SHUFFLE_BYTES,
                                       .threads = omp_get_max_threads()});
    } else {
        sink_fill_from_dataset(&sink, data, omp_get_max_threads());
    }
    writer_copy_id_texts(writer, data);
    writer_finish(writer);
    return rows;
}

static Names place_in_parts(void *context, const Names *inputs, ImportSpec *spec) {
    const ConvertRequest *request = context;
    Names parts = {0};
    bool named = false;
    for (int l = 0; l < import_wanted_labels(spec); l++) {
        named |= spec->labels[l].named;
    }
    for (int i = 0; i < inputs->count; i++) {
        AUTO_FREE char *part = text_format("%s/%d%s.h5", request->parts, i, named ? "-named" : "");
        names_add(&parts, part);
    }
    return parts;
}

static int64_t convert_and_join(ConvertRequest *request) {
    Dataset *all =
        conversion_join(request->comm, &request->inputs, &request->spec, place_in_parts, request);
    int64_t rows =
        comm_sum(request->comm, request->comm->rank == 0 ? write_joined(request, all) : 0);
    dataset_close(all);
    return rows;
}

// The claim keeps a second job from the parts. One that is interrupted or killed finds them again.
static int64_t convert_to_one(ConvertRequest *request, bool joining) {
    InputIds inputs = input_ids_of(&request->inputs);
    request->target = output_check(request->output, &output_data_file, &inputs);
    char *directory = file_directory_of(request->target);
    const char *name = file_name_of(request->target);
    char *lock = text_format("%s/.%.240s.lock", directory, name);
    request->parts = text_format("%s/.%.240s.parts", directory, name);
    Claim *claim = NULL;
    if (request->comm->rank == 0) {
        file_make_directory(directory);
        claim = claim_take(lock, request->output);
        partial_sweep_one(request->target);
        cleanup_add(request->parts, CLEANUP_ON_ERROR);
    }
    comm_barrier(request->comm);
    int64_t rows = joining ? convert_and_join(request)
                           : conversion_run(request->comm, &request->inputs,
                                            &(Names){.items = &request->target, .count = 1},
                                            &request->spec, false);
    if (request->comm->rank == 0) {
        file_remove(request->parts);
        cleanup_cancel(request->parts);
    }
    claim_release(claim);
    return rows;
}

// A later command that is given the same directory would find the rows twice.
static void warn_of_output_among_inputs(const ConvertRequest *request) {
    const Names *operands = &request->arguments->operands;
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

static void read_range(void *context) {
    ConvertRequest *request = context;
    const char *text = arguments_text(request->arguments, "--rows", "");
    int first = (int)strcspn(text, ":");
    const char *end = text + first + (text[first] == ':');
    char *setting = text_format("data.train_rows=[%s%.*s, %s]", first ? "" : "0", first, text,
                                *end || !text[first] ? end : "end");
    request->range = config_load(NULL, &(Names){.items = &setting, .count = 1});
}

static int64_t convert_all(ConvertRequest *request) {
    const Arguments *arguments = request->arguments;
    Failure failure;
    bool has_range = arguments_has(arguments, "--rows");
    bool reordered = has_range || arguments_has(arguments, "--shuffle");
    if (has_range && !scope_try(read_range, request, &failure)) {
        fail(EXIT_INPUT, "--rows takes FIRST:END, such as 0:1000, 0:6/7 or 0.5:end, not '%s'",
             arguments_text(arguments, "--rows", ""));
    }
    if (arguments_has(arguments, "--seed") && !arguments_has(arguments, "--shuffle")) {
        fail(EXIT_INPUT, "--seed has no effect without --shuffle");
    }
    if (means_directory(request->output)) {
        if (reordered) {
            fail(EXIT_INPUT, "--shuffle and --rows write one file: give -o OUT.h5");
        }
        return convert_each(request);
    }
    return convert_to_one(request, reordered || request->inputs.count > 1);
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
                              .arguments = arguments,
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
    int64_t rows = convert_all(&request);
    warn_of_output_among_inputs(&request);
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
