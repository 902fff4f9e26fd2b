#include "app/cli/commands/commands.h"
#include "app/cli/commands/scores_file.h"
#include "app/inputs/inputs.h"
#include "app/load/load.h"
#include "app/model/scoring.h"
#include "app/model/unseen.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"

typedef struct Predictor {
    const Model *model;
    Dataset *data;
    ScoresFile output;
    int64_t done;   // rows, over all ranks
    Names id_names; // of a row id's columns
    Rows raw;       // for their row ids, which batches lack
    Text lines;
} Predictor;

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

// A row id, or its name, has a part for each of its columns.
static Names split_row_id(const char *joined) {
    Names parts = {0};
    AUTO_FREE char *copy = text_copy(joined);
    for (char *rest = copy; rest;) {
        names_add(&parts, strsep(&rest, ROW_ID_JOINT));
    }
    return parts;
}

static void add_header(Predictor *predictor) {
    const Schema *schema = dataset_schema(predictor->data);
    Names columns = scores_file_columns(predictor->model->config);
    const Names *ids = &predictor->id_names;
    for (int i = 0; i < ids->count; i++) {
        const char *name = ids->items[i];
        bool usable = schema->row_id_name && !TEXT_ANY(text_equals, name, "probability", "class") &&
                      names_find(&columns, name) < 0;
        text_add_csv_cell(&predictor->lines, usable            ? name
                                             : ids->count == 1 ? "row_id"
                                                               : text_format("row_id_%d", i + 1));
        text_add(&predictor->lines, ",");
    }
    text_add(&predictor->lines, "%s\n", names_join(&columns, ","));
}

static void add_row_id(Predictor *predictor, int64_t row, int64_t first) {
    const char *id = rows_row_id(&predictor->raw, row);
    if (predictor->id_names.count == 1) {
        text_add_csv_cell(&predictor->lines, id);
        text_add_bytes(&predictor->lines, ",", 1);
        return;
    }
    AUTO(names_free) Names parts = split_row_id(id);
    if (parts.count != predictor->id_names.count) {
        fail(EXIT_INPUT, "%s: the row id does not have the %d columns of the others",
             dataset_locate(predictor->data, first + row), predictor->id_names.count);
    }
    for (int i = 0; i < parts.count; i++) {
        text_add_csv_cell(&predictor->lines, parts.items[i]);
        text_add_bytes(&predictor->lines, ",", 1);
    }
}

// Each cell ends in a comma. `row` counts through the data.
static void add_outputs(Predictor *predictor, const Task *task, const float *scores, int64_t row) {
    const Names *classes = &predictor->model->schema.labels[task->label].classes;
    const TaskKind *kind = task_kind(task);
    double outputs[TASK_MAX_OUTPUTS];
    kind->predict(scores, outputs);
    for (int i = 0; i < kind->output_count; i++) {
        if (!isfinite(outputs[i])) {
            fail(EXIT_DIVERGED, "%s: the score is not a number; the model's sums overflow",
                 dataset_locate(predictor->data, row));
        }
        if (strcmp(kind->outputs[i], "class") == 0 && outputs[i] < classes->count) {
            text_add_csv_cell(&predictor->lines, classes->items[(int)outputs[i]]);
        } else {
            text_add(&predictor->lines, SCORE_FORMAT, outputs[i]);
        }
        text_add_bytes(&predictor->lines, ",", 1);
    }
}

static bool write_batch(void *context, const Batch *batch, const Scores *scores) {
    Predictor *predictor = context;
    const Comm *comm = predictor->model->platform->comm;
    const Config *config = predictor->model->config;
    int64_t first = predictor->done + share_begin(batch->global_rows, comm->rank, comm->size);
    bool identified = dataset_schema(predictor->data)->has_row_id && batch->rows.count > 0;
    if (identified) {
        dataset_read(predictor->data, first, batch->rows.count, &predictor->raw);
    }
    for (int64_t row = 0; row < batch->rows.count; row++) {
        if (identified) {
            add_row_id(predictor, row, first);
        }
        for (int t = 0; t < config->task_count; t++) {
            add_outputs(predictor, &config->tasks[t], scores_at(scores, config->tasks, t, row),
                        first + row);
        }
        predictor->lines.chars[predictor->lines.length - 1] = '\n';
    }
    flush_lines(predictor);
    predictor->done += batch->global_rows;
    return true;
}

static ExitStatus predict(const Arguments *arguments) {
    const Names *operands = &arguments->operands;
    Names paths = {.items = operands->items + 1, .count = operands->count - 1};
    Predictor predictor = {0};
    Model *model = model_load(arguments->comm, operands->items[0], &arguments->overrides);
    if (arguments->comm->rank == 0) {
        predictor.output =
            scores_file_open(arguments_text(arguments, "--output", NULL), model->config, &paths);
    }
    predictor.model = model;
    predictor.data = inputs_open_unlabelled(arguments->comm, model->config, &paths, &model->schema);
    const Schema *schema = dataset_schema(predictor.data);
    if (schema->has_row_id) {
        predictor.id_names = split_row_id(schema->row_id_name ? schema->row_id_name : "");
    }
    if (arguments->comm->rank == 0) {
        scores_file_set_id_columns(&predictor.output, predictor.id_names.count);
        add_header(&predictor);
    }
    flush_lines(&predictor);
    Session *session = session_open(model);
    session_score_all(session, predictor.data, false, write_batch, &predictor);
    session_warn_of_unseen(session);
    scores_file_close(&predictor.output);
    log_info("wrote %lld scores to %s", (long long)predictor.done,
             predictor.output.path ? predictor.output.path : "");
    return EXIT_DONE;
}

const Command command_predict = {
    .name = "predict",
    .operands = "MODEL DATA...",
    .summary = "Write a model's score for each row, as CSV",
    .details =
        "MODEL is an export, a checkpoint, or a run: its best checkpoint, else its latest.\n"
        "DATA is HDF5, or anything that `convert` reads, with or without labels.\n\n"
        "The lines are in the order of the rows. `probability` is that of class 1 or, with more\n"
        "than two classes, that of the likeliest `class`. A regression has `value`, and with "
        "`tasks`\n"
        "each column begins with its task's name. data.row_id=COLUMN copies a column of the\n"
        "input to the output, and data.row_id=[A,B] several.",
    .options =
        (const Option[]){
            {"--output", 'o', "SCORES.csv", true, "the file to write; - is standard output"}, {0}},
    .min_operands = 2,
    .max_operands = -1,
    .takes_overrides = true,
    .collective = true,
    .run = predict,
};
