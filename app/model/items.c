#include "app/model/items.h"

#include "runtime/base/log.h"

enum { SAMPLED_ROWS = 100 };

static IdFormat item_format(const Model *model) {
    return config_ranks_items(model->config) ? model->schema.id_formats[0] : ID_AUTO;
}

static uint64_t item_modulus(const Model *model) {
    return config_ranks_items(model->config) ? model->layout.tables->modulus : 0;
}

// Hardly any other id is as far from zero as a hash.
static bool has_bare_hashes(const Model *model, Dataset *data) {
    AUTO(rows_free) Rows rows = {0};
    int bags = model->schema.bags.count;
    dataset_read(data, 0, MIN(dataset_rows(data), SAMPLED_ROWS), &rows);
    for (int64_t bag = 0; bag < rows.count * bags; bag += bags) {
        for (int32_t i = rows.bag_offsets[bag]; i < rows.bag_offsets[bag + 1]; i++) {
            uint64_t id = rows.bag_ids[i];
            if (MIN(id, -id) >> 62 && !id_texts_find(model->item_texts, id)) {
                return true;
            }
        }
    }
    return false;
}

void model_take_item_texts(Model *model, Dataset *data) {
    if (!config_ranks_items(model->config) || item_modulus(model)) {
        return;
    }
    const char *lacking = dataset_add_id_texts(data, model->item_texts);
    if (lacking && item_format(model) == ID_AUTO && has_bare_hashes(model, data)) {
        log_warning("%s has only the hashes of its items' text, so the model will recommend those; "
                    "convert it with model.name=hstu to keep the text",
                    lacking);
    }
}

void model_check_ranking(const Model *model) {
    const Config *config = model->config;
    const Task *task = config->tasks;
    if (config->task_count > 1 ||
        (task->loss != LOSS_SOFTMAX && !config_ranks_items(model->config))) {
        fail(EXIT_INPUT,
             "only HSTU and a softmax over classes have a top K, and this model has %s; to rank "
             "candidates, predict a row for each",
             config->task_count > 1
                 ? "several tasks"
                 : text_format("the loss %s", config_word("model.loss", (int)task->loss).chars));
    }
    if (item_modulus(model)) {
        fail(EXIT_INPUT, "this model was trained with embedding.modulus, so its items share rows, "
                         "and it cannot name them; train it without");
    }
}

void model_check_scores(const Model *model, const char *instead) {
    if (config_ranks_items(model->config)) {
        fail(EXIT_INPUT, "this model ranks items, and has no score for a row: %s", instead);
    }
}

const char *model_item_text(const Model *model, uint64_t id, ShortString *plain) {
    const Names *classes = &model->schema.labels[0].classes;
    const char *text =
        id < (uint64_t)classes->count ? classes->items[id] : id_texts_find(model->item_texts, id);
    if (!text) {
        *plain = id_plain_text(item_format(model), id);
    }
    return text ? text : plain->chars;
}

bool model_items_are_numbers(const Model *model) {
    return model->schema.labels[0].classes.count == 0 && model->item_texts->count == 0 &&
           item_format(model) == ID_AUTO;
}
