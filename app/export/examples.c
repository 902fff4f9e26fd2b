#include "app/export/export.h"

#include "app/model/scoring.h"
#include "runtime/base/memory.h"

typedef struct Examples {
    Source source;
    Rows rows;
} Examples;

// Mostly an id with a row; now and then an unseen one, or the padding id.
static uint64_t pick_id(const Export *export, int column, int turn) {
    const EmbeddingSpec *spec = &export->model->layout.embedding;
    int table = spec->column_table[column];
    const TableSample *sample = &export->samples[table];
    if (turn % 7 == 3 && spec->tables[table].has_padding) {
        return spec->tables[table].padding_id;
    }
    return turn % 5 == 4 || !sample->count ? EXAMPLE_STRANGER : sample->ids[turn % sample->count];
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

static void read_examples(Source *source, int64_t first, int64_t count, Rows *rows) {
    rows_restart(rows, &source->schema, count);
    rows_append(rows, &((Examples *)source)->rows, &source->schema, first, count);
}

static void release_examples(Source *source) {
    rows_free(&((Examples *)source)->rows);
}

static void add_ids(Text *json, const uint64_t *ids, int first, int end) {
    text_add(json, "[");
    for (int i = first; i < end; i++) {
        text_add(json, "%s\"%llu\"", i > first ? ", " : "", (unsigned long long)ids[i]);
    }
    text_add(json, "]");
}

static void add_inputs(Text *json, const Schema *schema, const Rows *rows, int row) {
    int dense = schema->dense.count, sparse = schema->sparse.count, bags = schema->bags.count;
    text_add(json, "\"dense\": [");
    for (int c = 0; c < dense; c++) {
        text_add(json, "%s", c ? ", " : "");
        text_add_json_number(json, rows->dense[row * dense + c]);
    }
    text_add(json, "], \"sparse\": ");
    add_ids(json, rows->sparse, row * sparse, (row + 1) * sparse);
    text_add(json, ", \"bags\": [");
    for (int bag = row * bags; bag < (row + 1) * bags; bag++) {
        text_add(json, "%s", bag % bags ? ", " : "");
        add_ids(json, rows->bag_ids, rows->bag_offsets[bag], rows->bag_offsets[bag + 1]);
    }
    text_add(json, "]");
}

typedef struct Listing {
    const Examples *examples;
    int classes, rows;
    Text *json;
} Listing;

static void add_scored(void *context, const Batch *batch, const void *scores) {
    Listing *listing = context;
    const Examples *examples = listing->examples;
    for (int i = 0; i < batch->rows.count; i++) {
        text_add(listing->json, "%s\n    {", listing->rows ? "," : "");
        add_inputs(listing->json, &examples->source.schema, &examples->rows, listing->rows++);
        double probability;
        if (listing->classes > 2) {
            const ClassScore *score = (const ClassScore *)scores + i;
            text_add(listing->json, ", \"class\": %d", score->predicted);
            probability = score->probability;
        } else {
            probability = 1 / (1 + exp(-(double)((const float *)scores)[i]));
        }
        if (!isfinite(probability)) {
            fail(EXIT_DIVERGED, "the model's scores are not finite, so it is not exported");
        }
        text_add(listing->json, ", \"probability\": %.9g}", probability);
    }
}

void export_add_examples(const Export *export, Text *json) {
    Model *model = export->model;
    Examples *examples = NEW(Examples, 1);
    Source *source = &examples->source;
    *source = (Source){.name = text_copy("the examples"),
                       .schema = schema_copy(&model->schema),
                       .rows = EXAMPLE_ROWS,
                       .read = read_examples,
                       .release = release_examples};
    Schema *schema = &source->schema;
    schema->has_label = schema->has_weight = schema->has_group = schema->has_row_id = false;
    examples->rows = make_rows(export, schema);
    source->bag_ids = rows_bag_start(&examples->rows, schema, EXAMPLE_ROWS);
    Dataset *data = dataset_from_sources(&source, 1, NULL, false);
    text_add(json, "[");
    scoring_run(
        model, data, false, add_scored,
        &(Listing){
            .examples = examples, .classes = model->layout.net.classes, .rows = 0, .json = json});
    text_add(json, "\n  ]");
    dataset_close(data);
}
