#include "app/checkpoint/saved.h"
#include "app/cli/commands/commands.h"
#include "app/inputs/inputs.h"
#include "app/inputs/paths.h"
#include "app/model/scoring.h"
#include "app/outputs/replace.h"
#include "data/import/format.h"
#include "runtime/base/log.h"
#include "runtime/base/partial.h"

#include <stdio.h>
#include <stdlib.h>

#define SCORE_FORMAT "%.9g"

// The file of scores, which rank 0 writes.
typedef struct ScoresFile {
    const char *path;
    Partial partial; // without a path for a pipe or a device, which is written as it is
    FILE *file;
} ScoresFile;

typedef struct Predictor {
    const Model *model;
    Dataset *data;
    ScoresFile output;
    int64_t done; // rows, over all ranks
    Rows raw;     // for their row ids, which batches lack
    Text lines;
} Predictor;

static bool is_header(const char *line) {
    size_t cell = line[0] == '"' ? (size_t)(strrchr(line, '"') - line) : 0;
    const char *rest = line + cell + strcspn(line + cell, ",");
    return strcmp(line, "probability") == 0 || strcmp(rest, ",probability") == 0 ||
           strcmp(rest, ",class,probability") == 0;
}

// Other programs use the same header, but hardly the same number of digits.
static bool is_scores_file(const char *path) {
    enum { LEAST_CHARS = 9 };
    Text start = file_read_start(path, 1 << 16);
    char *rest = start.chars;
    bool ours = is_header(strsep(&rest, "\n")), has_long = false, has_short = false;
    for (char *line; ours && (line = strsep(&rest, "\n")) && rest;) {
        char *cell = strrchr(line, ',') ? strrchr(line, ',') + 1 : line, *end, again[32];
        double value = strtod(cell, &end);
        if (end > cell && !*end) { // else within a row id of several lines
            snprintf(again, sizeof again, SCORE_FORMAT, value);
            ours = strcmp(again, cell) == 0;
            has_long |= end - cell >= LEAST_CHARS;
            has_short |= value != 0 && value != 0.5 && value != 1;
        }
    }
    return ours && (has_long || !has_short);
}

// Scores can be another model's labels.
static void refuse_models_data(const ScoresFile *output, const DataConfig *data) {
    const Names *splits[] = {&data->train, &data->valid, &data->test};
    for (int split = 0; output->partial.path && split < COUNT_OF(splits); split++) {
        for (int i = 0; i < splits[split]->count; i++) {
            if (file_is_same(splits[split]->items[i], output->path)) {
                fail(EXIT_INPUT,
                     "%s: the model's run reads this file; give the output another name",
                     output->path);
            }
        }
    }
}

static ScoresFile output_open(const char *path, const Names *patterns) {
    static const OutputKind scores = {.name = "a file of scores", .recognise = is_scores_file};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        return (ScoresFile){.path = "standard output", .file = stdout};
    }
    ScoresFile output = {.path = path};
    if (format_is_stream(path)) {
        output.file = fopen(path, "we");
    } else {
        AUTO(names_free) Names files = file_exists(path) ? paths_expand(patterns) : (Names){0};
        InputIds inputs = input_ids_of(&files);
        AUTO_FREE char *target = output_check(path, &scores, &inputs);
        partial_sweep_one(target);
        output.partial = partial_file(target);
        output.file = fopen(output.partial.path, "r+e");
    }
    if (!output.file) {
        file_fail_to_write(path);
    }
    return output;
}

static void output_close(ScoresFile *output) {
    if (output->file && output->file != stdout && fclose(output->file) != 0) {
        file_fail_to_write(output->path);
    }
    if (output->partial.path) {
        partial_commit(&output->partial);
    }
}

// Collective. Writes every rank's lines, in rank order.
static void flush_lines(Predictor *predictor) {
    size_t bytes;
    AUTO_FREE char *all = comm_gather(predictor->model->platform->comm, predictor->lines.chars,
                                      predictor->lines.length, &bytes);
    if (all && fwrite(all, 1, bytes, predictor->output.file) != bytes) {
        file_fail_to_write(predictor->output.path);
    }
    predictor->lines.length = 0;
}

static void add_header(Predictor *predictor) {
    const Schema *schema = dataset_schema(predictor->data);
    if (schema->has_row_id) {
        const char *name = schema->row_id_name;
        bool usable = name && strcmp(name, "probability") != 0 && strcmp(name, "class") != 0;
        text_add_csv_cell(&predictor->lines, usable ? name : "row_id");
        text_add(&predictor->lines, ",");
    }
    const TaskKind *kind = task_kind(&predictor->model->config->task);
    for (int i = 0; i < kind->output_count; i++) {
        text_add(&predictor->lines, "%s%s", kind->outputs[i],
                 i + 1 < kind->output_count ? "," : "\n");
    }
}

static void add_outputs(Predictor *predictor, const float *scores, int64_t row) {
    const Names *classes = &predictor->model->schema.classes;
    const TaskKind *kind = task_kind(&predictor->model->config->task);
    double outputs[TASK_MAX_OUTPUTS];
    kind->predict(scores, outputs);
    for (int i = 0; i < kind->output_count; i++) {
        if (isnan(outputs[i])) {
            fail(EXIT_DIVERGED, "%s: the score is not a number; the model's sums overflow",
                 dataset_locate(predictor->data, row));
        }
        if (strcmp(kind->outputs[i], "class") == 0 && outputs[i] < classes->count) {
            text_add_csv_cell(&predictor->lines, classes->items[(int)outputs[i]]);
        } else {
            text_add(&predictor->lines, SCORE_FORMAT, outputs[i]);
        }
        text_add_bytes(&predictor->lines, i + 1 < kind->output_count ? "," : "\n", 1);
    }
}

static bool write_batch(void *context, const Batch *batch, const Scores *scores) {
    Predictor *predictor = context;
    const Comm *comm = predictor->model->platform->comm;
    int64_t first = predictor->done + share_begin(batch->global_rows, comm->rank, comm->size);
    bool identified = dataset_schema(predictor->data)->has_row_id && batch->rows.count > 0;
    if (identified) {
        dataset_read(predictor->data, first, batch->rows.count, &predictor->raw);
    }
    for (int64_t row = 0; row < batch->rows.count; row++) {
        if (identified) {
            text_add_csv_cell(&predictor->lines, rows_row_id(&predictor->raw, row));
            text_add(&predictor->lines, ",");
        }
        add_outputs(predictor, scores->values + row * scores->columns, first + row);
    }
    flush_lines(predictor);
    predictor->done += batch->global_rows;
    return true;
}

static ExitStatus predict(const Arguments *arguments) {
    const Names *operands = &arguments->operands;
    Names paths = {.items = operands->items + 1, .count = operands->count - 1};
    Predictor predictor = {0};
    if (arguments->comm->rank == 0) {
        predictor.output = output_open(arguments_text(arguments, "--output", NULL), &paths);
    }
    Model *model = model_load(arguments->comm, operands->items[0], &arguments->overrides);
    refuse_models_data(&predictor.output, &model->config->data);
    predictor.model = model;
    predictor.data = inputs_open_unlabelled(arguments->comm, model->config, &paths, &model->schema);
    if (arguments->comm->rank == 0) {
        add_header(&predictor);
    }
    flush_lines(&predictor);
    session_score_all(session_open(model), predictor.data, false, write_batch, &predictor);
    output_close(&predictor.output);
    log_info("wrote %lld scores to %s", (long long)predictor.done,
             predictor.output.path ? predictor.output.path : "");
    return EXIT_DONE;
}

const Command command_predict = {
    .name = "predict",
    .operands = "MODEL DATA...",
    .summary = "Write a model's score for each row, as CSV",
    .details =
        "MODEL is a checkpoint, or a run directory: its best checkpoint, else its latest.\n"
        "DATA is HDF5, or anything that `convert` reads, with or without labels.\n\n"
        "The lines are in the order of the rows. `probability` is that of class 1 or, with more\n"
        "than two classes, that of the likeliest `class`. data.row_id=COLUMN copies a column of\n"
        "the input to the output.",
    .options =
        (const Option[]){
            {"--output", 'o', "SCORES.csv", true, "the file to write; - is standard output"}, {0}},
    .min_operands = 2,
    .max_operands = -1,
    .takes_overrides = true,
    .collective = true,
    .run = predict,
};
