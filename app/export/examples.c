#include "app/export/export.h"

#include "app/model/requests.h"

// Mostly an id with a row; now and then an unseen one, or the padding id.
static uint64_t pick_id(const Export *export, int column, int turn) {
    const EmbeddingSpec *spec = &export->model->layout.embedding;
    int table = spec->column_table[column];
    const TableSample *sample = &export->samples[table];
    if (turn % 7 == 3 && spec->tables[table].has_padding) {
        return spec->tables[table].padding_id;
    }
    return turn % 5 == 4 || !sample->count ? EXAMPLE_UNSEEN_ID : sample->ids[turn % sample->count];
}

static Rows make_rows(const Export *export, const Schema *schema) {
    enum { LONGEST_BAG = 3 };
    static const float values[] = {0, 1, 3, NAN, 2, -1, 12};
    int dense = schema->dense.count, sparse = schema->sparse.count, bags = schema->bags.count;
    Rows rows = {0};
    rows_reserve(&rows, schema, EXAMPLE_ROWS, EXAMPLE_ROWS * bags * LONGEST_BAG);
    rows.count = EXAMPLE_ROWS;
    int32_t used = 0;
    for (int row = 0; row < EXAMPLE_ROWS; row++) {
        for (int c = 0; c < dense; c++) {
            rows.dense[row * dense + c] = values[(row + 2 * c) % COUNT_OF(values)];
        }
        for (int c = 0; c < sparse; c++) {
            rows.sparse[row * sparse + c] = pick_id(export, c, row + c);
        }
        for (int b = 0; b < bags; b++) {
            rows.bag_offsets[row * bags + b] = used;
            for (int i = 0; i < (row + b) % (LONGEST_BAG + 1); i++) {
                rows.bag_ids[used++] =
                    pick_id(export, export->model->layout.embedding.singles + b, row + i);
            }
            rows.bag_offsets[row * bags + b + 1] = used;
        }
    }
    return rows;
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

static void add_outputs(Json *example, const Task *task, const float *scores) {
    Names names = task_output_names(task);
    double outputs[TASK_MAX_OUTPUTS];
    task_kind(task)->predict(scores, outputs);
    for (int i = 0; i < names.count; i++) {
        if (!isfinite(outputs[i])) {
            fail(EXIT_DIVERGED, "the model's scores are not finite, so it is not exported");
        }
        json_set(example, names.items[i], json_printed("%.9g", outputs[i]));
    }
}

Json *export_examples(const Export *export) {
    const Config *config = export->model->config;
    Session *session = session_open(export->model);
    const Schema *schema = &export->model->schema;
    Rows rows = make_rows(export, schema);
    Scores scores = session_score_request(session, &(Request){.rows = &rows});
    Json *examples = json_list();
    for (int row = 0; row < rows.count; row++) {
        Json *example = describe_inputs(schema, &rows, row);
        for (int t = 0; t < config->task_count; t++) {
            add_outputs(example, &config->tasks[t], scores_at(&scores, config->tasks, t, row));
        }
        json_push(examples, example);
    }
    return examples;
}
