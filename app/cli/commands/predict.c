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
    int64_t done; // rows, over all ranks
    Rows raw;     // for their row ids, which batches lack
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

static void add_header(Predictor *predictor) {
    const Config *config = predictor->model->config;
    const Schema *schema = dataset_schema(predictor->data);
    Names columns = scores_file_columns(config);
    if (schema->has_row_id) {
        const char *name = schema->row_id_name;
        bool usable = name && !TEXT_ANY(text_equals, name, "probability", "class") &&
                      names_find(&columns, name) < 0;
        text_add_csv_cell(&predictor->lines, usable ? name : "row_id");
        text_add(&predictor->lines, ",");
    }
    text_add(&predictor->lines, "%s\n", names_join(&columns, ","));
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
            text_add_csv_cell(&predictor->lines, rows_row_id(&predictor->raw, row));
            text_add(&predictor->lines, ",");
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
    if (arguments->comm->rank == 0) {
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
        "input to the output.",
    .options =
        (const Option[]){
            {"--output", 'o', "SCORES.csv", true, "the file to write; - is standard output"}, {0}},
    .min_operands = 2,
    .max_operands = -1,
    .takes_overrides = true,
    .collective = true,
    .run = predict,
};
