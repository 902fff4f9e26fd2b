#include "app/inputs/import_spec.h"

#include <ctype.h>
#include <strings.h>

enum { MOST_SEPARATOR_BYTES = 8 };

static const char *read_separator(const Config *config) {
    if (!config->data.separator || strcasecmp(config->data.separator, "auto") == 0) {
        return NULL;
    }
    const char *separator = import_separator(config->data.separator);
    bool word = strlen(separator) > 1 && isalnum((unsigned char)*separator);
    if (word || strlen(separator) > MOST_SEPARATOR_BYTES || strpbrk(separator, "\"\r\n")) {
        config_fail(config, "data.separator",
                    "expected one character, a few signs such as ::, or tab, comma, semicolon, bar "
                    "or space");
    }
    return separator;
}

static const Names *if_given(const Config *config, const char *key, const Names *names) {
    return config_given(config, key) ? names : NULL;
}

// The times come behind the items, whether or not data.bags lists them.
static const Names *items_and_times(const Config *config) {
    Names bags = names_copy(&config->data.bags);
    int listed = schema_find(&bags, config->model.times);
    if (listed >= 0) {
        names_remove(&bags, bags.items[listed]);
    }
    names_add(&bags, config->model.times);
    return memory_copy(&bags, sizeof bags);
}

ImportSpec import_spec_of(const Config *config, const Schema *model, LabelUse label_use) {
    const DataConfig *data = &config->data;
    ImportSpec spec = data->import;
    if (!spec.bag_separator || !*spec.bag_separator) {
        config_fail(config, "data.bag_separator", "it must not be empty");
    }
    spec.separator = read_separator(config);
    spec.dense = if_given(config, "data.dense", &data->dense);
    spec.sparse = if_given(config, "data.sparse", &data->sparse);
    spec.bags = if_given(config, "data.bags", &data->bags);
    spec.bags = spec.bags && config->model.times ? items_and_times(config) : spec.bags;
    spec.has_id_format = config_given(config, "data.id_format") &&
                         spec.hex_columns.count + spec.auto_columns.count == 0;
    spec.model = model;
    spec.label_use = config_ranks_items(config) ? LABEL_IGNORED : label_use;
    bool for_model = label_use == LABEL_REQUIRED || label_use == LABEL_IF_PRESENT;
    if (for_model) {
        spec.row_id = names_of((const char *[]){spec.by, NULL});
    }
    spec.keeps_id_texts =
        config_ranks_items(config) && (label_use == LABEL_REQUIRED || label_use == LABEL_IF_MEANT);
    spec.times = config->model.times;
    bool ruled = for_model || config_has_tasks(config) || config_given(config, "model.classes") ||
                 config_given(config, "model.loss");
    LabelRules rules = config_label_rules(config);
    for (int l = 0; ruled && l < config->task_count; l++) {
        spec.labels[l].rule = rules.of[l];
    }
    return spec;
}
