#include "app/inputs/settings.h"

#include "runtime/base/memory.h"

#include <string.h>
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
    if (!data->bag_separator || !*data->bag_separator) {
        config_fail(config, "data.bag_separator", "it must not be empty");
    }
    bool by_column = data->hex_columns.count + data->auto_columns.count > 0;
    bool for_model = label_use == LABEL_REQUIRED || label_use == LABEL_IF_PRESENT;
    bool ruled =
        for_model || config_given(config, "model.classes") || config_given(config, "model.loss");
    LabelRule labels = {.range = config->model.loss == LOSS_BCE ? LABELS_PROBABILITY
                                                                : LABELS_CLASS_NUMBER,
                        .classes = config->model.classes};
    return (ImportSpec){
        .binary = data->format,
        .separator = read_separator(config),
        .bag_separator = data->bag_separator,
        .decimal = data->decimal,
        .header = data->header,
        .dense_transformed = data->dense_transformed,
        .columns = data->columns,
        .missing = data->missing,
        .label = data->label,
        .positive = data->positive,
        .weight = data->weight,
        .group = data->group,
        .row_id = for_model ? NULL : data->row_id,
        .label_use = label_use,
        .dense = if_given(config, "data.dense", &data->dense),
        .sparse = if_given(config, "data.sparse", &data->sparse),
        .bags = if_given(config, "data.bags", &data->bags),
        .has_id_format = config_given(config, "data.id_format") && !by_column,
        .id_format = data->id_format,
        .hex_columns = data->hex_columns,
        .auto_columns = data->auto_columns,
        .model = model,
        .labels = ruled ? labels : (LabelRule){.range = LABELS_ANY},
        .max_bad_rows = data->max_bad_rows,
    };
}
