#include "app/inputs/settings.h"

#include <strings.h>

static char read_separator(const Config *config) {
    static const struct {
        const char *word;
        char separator;
    } words[] = {{"tab", '\t'}, {"\\t", '\t'}, {"comma", ','}, {"semicolon", ';'},
                 {"bar", '|'},  {"pipe", '|'}, {"space", ' '}, {"auto", 0}};
    const char *text = config->data.separator ? config->data.separator : "auto";
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i].word) == 0) {
            return words[i].separator;
        }
    }
    if (strlen(text) != 1 || strchr("\"\r\n", text[0]) || text[0] & 0x80) {
        config_fail(config, "data.separator",
                    "expected one character, or tab, comma, semicolon, bar or space");
    }
    return text[0];
}

static const Names *if_given(const Config *config, const char *key, const Names *names) {
    return config_given(config, key) ? names : NULL;
}

ImportSpec settings_import_spec(const Config *config, const Schema *model, LabelUse label_use) {
    const DataConfig *data = &config->data;
    ImportSpec spec = data->import;
    if (!spec.bag_separator || !*spec.bag_separator) {
        config_fail(config, "data.bag_separator", "it must not be empty");
    }
    spec.separator = read_separator(config);
    spec.dense = if_given(config, "data.dense", &data->dense);
    spec.sparse = if_given(config, "data.sparse", &data->sparse);
    spec.bags = if_given(config, "data.bags", &data->bags);
    spec.has_id_format = config_given(config, "data.id_format") &&
                         spec.hex_columns.count + spec.auto_columns.count == 0;
    spec.model = model;
    spec.label_use = label_use;
    bool for_model = label_use == LABEL_REQUIRED || label_use == LABEL_IF_PRESENT;
    if (for_model) {
        spec.row_id = NULL;
    }
    bool ruled = for_model || config_has_tasks(config) || config_given(config, "model.classes") ||
                 config_given(config, "model.loss");
    LabelRules rules = config_label_rules(config);
    for (int l = 0; ruled && l < config->task_count; l++) {
        spec.labels[l].rule = rules.of[l];
    }
    return spec;
}
