#include "app/cli/commands/commands.h"
#include "app/cli/commands/scores_file.h"
#include "app/inputs/inputs.h"
#include "app/load/load.h"
#include "app/model/recommend.h"
#include "app/model/unseen.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"

typedef struct Predictor {
    const Model *model;
    Dataset *data;
    ScoresFile output;
    Names columns;  // of the outputs
    int64_t done;   // rows, over all ranks
    Names id_names; // of a row id's columns
    Rows raw;       // for their row ids, which batches lack
    Text lines;
} Predictor;

static void write_lines(const Predictor *predictor, const char *lines, size_t bytes) {
    if (fwrite(lines, 1, bytes, predictor->output.file) != bytes) {
        file_fail_to_write(predictor->output.path);
    }
}

// Collective. Writes every rank's lines, in rank order.
static void flush_lines(Predictor *predictor) {
    size_t bytes;
    AUTO_FREE char *all = comm_gather(predictor->model->platform->comm, predictor->lines.chars,
                                      predictor->lines.length, &bytes);
    if (all) {
        write_lines(predictor, all, bytes);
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
    const Names *columns = &predictor->columns;
    const Names *ids = &predictor->id_names;
    for (int i = 0; i < ids->count; i++) {
        const char *name = ids->items[i];
        bool usable = schema->row_id_name && !TEXT_ANY(text_equals, name, "probability", "class") &&
                      names_find(columns, name) < 0;
        text_add_csv_cell(&predictor->lines, usable            ? name
                                             : ids->count == 1 ? "row_id"
                                                               : text_format("row_id_%d", i + 1));
        text_add(&predictor->lines, ",");
    }
    text_add(&predictor->lines, "%s\n", names_join(columns, ","));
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
            scores_fail_at(dataset_locate(predictor->data, row));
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

// Only rank 0 comes here.
static void write_recommended(void *context, const Recommended *run) {
    Predictor *predictor = context;
    Text *lines = &predictor->lines;
    if (predictor->id_names.count) {
        dataset_read(predictor->data, run->first, run->rows, &predictor->raw);
    }
    for (int64_t row = 0; row < run->rows; row++) {
        const Ranked *best = run->best + row * run->k;
        for (int place = 0, count = recommended_count(run, row); place < count; place++) {
            if (predictor->id_names.count) {
                add_row_id(predictor, row, run->first);
            } else {
                text_add(lines, "%lld,", (long long)(run->first + row));
            }
            text_add(lines, "%d,", place + 1);
            text_add_csv_cell(lines,
                              model_item_text(predictor->model, best[place].id, &(ShortString){0}));
            text_add(lines, "," SCORE_FORMAT "\n", best[place].score);
        }
        write_lines(predictor, lines->chars, lines->length);
        lines->length = 0;
    }
    predictor->done += run->rows;
}

static Names list_columns(const Config *config, int top) {
    Names columns = names_of((const char *[]){top ? "rank" : NULL, "item", "score", NULL});
    for (int t = 0; !top && t < config->task_count; t++) {
        Names own = task_output_names(&config->tasks[t]);
        names_add_all(&columns, &own);
    }
    return columns;
}

static ExitStatus predict(const Arguments *arguments) {
    const Names *operands = &arguments->operands;
    Names paths = {.items = operands->items + 1, .count = operands->count - 1};
    int top = (int)arguments_integer(arguments, "--top", 0, 1, RANKING_MAX_K);
    Model *model = model_load(arguments->comm, operands->items[0], &arguments->overrides);
    if (top) {
        model_check_ranking(model);
    } else {
        model_check_scores(model, "add --top K");
    }
    Predictor predictor = {.model = model, .columns = list_columns(model->config, top)};
    if (arguments->comm->rank == 0) {
        predictor.output = scores_file_open(arguments_text(arguments, "--output", NULL),
                                            model->config, &predictor.columns, &paths);
    }
    predictor.data = inputs_open_unlabelled(arguments->comm, model->config, &paths, &model->schema);
    const Schema *schema = dataset_schema(predictor.data);
    if (schema->has_row_id) {
        predictor.id_names = split_row_id(schema->row_id_name ? schema->row_id_name : "");
    }
    if (arguments->comm->rank == 0) {
        scores_file_set_id_columns(&predictor.output, predictor.id_names.count);
        text_add(&predictor.lines, "%s", top && !schema->has_row_id ? "row," : "");
        add_header(&predictor);
    }
    flush_lines(&predictor);
    Session *session = session_open(model);
    if (top) {
        session_recommend(
            session, predictor.data,
            &(Recommending){.k = top, .visit = write_recommended, .context = &predictor});
    } else {
        session_score_all(session, predictor.data, false, write_batch, &predictor);
    }
    session_warn_of_unseen(session);
    scores_file_close(&predictor.output);
    log_info(top ? "wrote %lld rankings to %s" : "wrote %lld scores to %s",
             (long long)predictor.done, predictor.output.path ? predictor.output.path : "");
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
        "input to the output, and data.row_id=[A,B] several.\n\n"
        "With --top, a row gets K lines, best first: its row id, or else its number from 0 as\n"
        "`row`, and then `rank`, `item` and `score`. A softmax ranks its classes by probability.\n"
        "HSTU ranks its items by cosine, and leaves out those that the row has.",
    .options =
        (const Option[]){
            {"--output", 'o', "SCORES.csv", true, "the file to write; - is standard output"},
            {"--top", 0, "K", false, "write each row's K best items or classes; at most 10000"},
            {0}},
    .min_operands = 2,
    .max_operands = -1,
    .takes_overrides = true,
    .collective = true,
    .run = predict,
};
