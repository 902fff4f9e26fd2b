#include "app/export/parts.h"

#include "app/model/requests.h"
#include "app/model/scoring.h"
#include "data/dataset/held.h"

enum { LONGEST_BAG = 3 };

static uint64_t id_of(const Export *export, int column, const char *cell) {
    uint64_t id;
    REQUIRE(!import_text_id(&export->rules, export->model->schema.id_formats[column], cell, &id));
    return id;
}

static bool is_missing(const Export *export, const char *cell) {
    return import_is_missing(&export->rules, cell_trim(cell_of(cell)));
}

// A column that is dense too has its cell already.
static const char *cell_of_ids(const Export *export, Json *cells, int column, int turn) {
    const char *dense =
        json_as_text(json_get(cells, schema_id_column(&export->model->schema, column)));
    return dense ? dense
                 : spelling_of(export->model, &export->rules, export->samples, column, turn);
}

// Adds bag `b` of a row, and returns its cell.
static const char *add_bag(const Export *export, Json *cells, Rows *rows, int row, int b) {
    const Schema *schema = &export->model->schema;
    const char *name = schema->bags.items[b],
               *separator = import_bag_separator(&export->rules, name);
    int32_t *end = &rows->bag_offsets[row * schema->bags.count + b + 1];
    int column = schema->sparse.count + b,
        length = json_get(cells, name) ? 1 : (row + b) % (LONGEST_BAG + 1);
    Names items = {0};
    end[0] = end[-1];
    for (int i = 0; i < length; i++) {
        const char *item = cell_of_ids(export, cells, column, row + 5 * i);
        if (!is_missing(export, item) && !strpbrk(item, separator)) {
            names_add(&items, item);
            rows->bag_ids[(*end)++] = id_of(export, column, item);
        }
    }
    return names_join(&items, separator);
}

// The same for the times of a row's items, which lie ever further apart.
static const char *add_times(const Export *export, Rows *rows, int row) {
    enum { FIRST_TIME = 1700000000 };
    int32_t *offsets = rows->bag_offsets + 2L * row;
    Names times = {0};
    offsets[2] = offsets[1];
    for (int i = 0; i < offsets[1] - offsets[0]; i++) {
        int time = FIRST_TIME + (row + 1) * i * i * i * 600;
        rows->bag_ids[offsets[2]++] = (uint64_t)time;
        names_add(&times, text_format("%d", time));
    }
    return names_join(&times,
                      import_bag_separator(&export->rules, export->model->schema.bags.items[1]));
}

// Fills a row from made-up cells, which it returns by column.
static Json *make_row(const Export *export, Rows *rows, int row) {
    const Schema *schema = &export->model->schema;
    Json *cells = json_map();
    for (int c = 0; c < schema->dense.count; c++) {
        const char *name = schema->dense.items[c];
        const char *cell =
            spelling_of_number(row + 2 * c, names_find(&export->model->layout.columns, name) >= 0);
        double value = NAN;
        if (!is_missing(export, cell) &&
            cell_number(cell_of(cell), export->rules.decimal, &value)) {
            cell = ""; // NA, where data.not_missing has it
        }
        rows->dense[row * schema->dense.count + c] = *cell ? (float)value : NAN;
        json_set(cells, name, json_text(cell));
    }
    for (int c = 0; c < schema->sparse.count; c++) {
        const char *cell = cell_of_ids(export, cells, c, row + 7 * c);
        rows->sparse[row * schema->sparse.count + c] = id_of(export, c, cell);
        json_set(cells, schema->sparse.items[c], json_text(cell));
    }
    for (int b = 0; b < schema->bags.count; b++) {
        bool embedded = b < export->model->layout.embedding.bags;
        json_set(cells, schema->bags.items[b],
                 json_text(embedded ? add_bag(export, cells, rows, row, b)
                                    : add_times(export, rows, row)));
    }
    return cells;
}

static Json *list_ids(const uint64_t *ids, int first, int end) {
    Json *list = json_list();
    for (int i = first; i < end; i++) {
        json_push(list, export_id(ids[i]));
    }
    return list;
}

static Json *describe_inputs(const Schema *schema, const Rows *rows, int row) {
    int dense = schema->dense.count, sparse = schema->sparse.count, bags = schema->bags.count;
    Json *values = json_list(), *bag_ids = json_list();
    for (int c = 0; c < dense; c++) {
        json_push(values, json_number(rows->dense[row * dense + c]));
    }
    for (int bag = row * bags; bag < (row + 1) * bags; bag++) {
        json_push(bag_ids,
                  list_ids(rows->bag_ids, rows->bag_offsets[bag], rows->bag_offsets[bag + 1]));
    }
    return JSON_MAP({"dense", values},
                    {"sparse", list_ids(rows->sparse, row * sparse, (row + 1) * sparse)},
                    {"bags", bag_ids});
}

static Json *output_json(double output) {
    if (!isfinite(output)) {
        fail(EXIT_DIVERGED, "the model's scores are not finite, so it is not exported");
    }
    return json_printed("%.9g", output);
}

static void add_outputs(Json *example, const Task *task, const float *scores) {
    Names names = task_output_names(task);
    double outputs[TASK_MAX_OUTPUTS];
    task_kind(task)->predict(scores, outputs);
    for (int i = 0; i < names.count; i++) {
        json_set(example, names.items[i], output_json(outputs[i]));
    }
}

typedef struct VectorExamples {
    Json *examples;
    int done;
} VectorExamples;

static bool add_vectors(void *context, UNUSED const Batch *batch, const Scores *scores) {
    VectorExamples *all = context;
    for (int64_t row = 0; row < scores->rows; row++) {
        Json *vector = json_list();
        for (int i = 0; i < scores->columns; i++) {
            json_push(vector, output_json(scores->values[row * scores->columns + i]));
        }
        json_set(json_at(all->examples, all->done++), "vector", vector);
    }
    return true;
}

Json *export_examples(const Export *export) {
    const Config *config = export->model->config;
    Session *session = session_open(export->model);
    const Schema *schema = &export->model->schema;
    Rows rows = {0};
    rows_reserve(&rows, schema, SPELLINGS, (int64_t)SPELLINGS * schema->bags.count * LONGEST_BAG);
    Json *examples = json_list();
    for (int row = 0; row < SPELLINGS; row++) {
        Json *cells = make_row(export, &rows, row);
        json_push(examples, json_set(describe_inputs(schema, &rows, row), "cells", cells));
    }
    rows.count = SPELLINGS;
    if (config_ranks_items(config)) {
        session_score_all(session, held_dataset(&rows, schema, "the examples"), false, add_vectors,
                          &(VectorExamples){.examples = examples});
        return examples;
    }
    Scores scores = session_score_request(session, &(Request){.rows = &rows});
    for (int row = 0; row < SPELLINGS; row++) {
        for (int t = 0; t < config->task_count; t++) {
            add_outputs(json_at(examples, row), &config->tasks[t],
                        scores_at(&scores, config->tasks, t, row));
        }
    }
    return examples;
}
