// What model.json says of the embedded columns and their tables.
#include "app/export/parts.h"

Json *export_describe_features(const Export *export) {
    const Model *model = export->model;
    const Layout *layout = &model->layout;
    int sparse = model->schema.sparse.count, singles = layout->embedding.singles;
    Json *features = json_list();
    for (int c = 0; c < layout->columns.count; c++) {
        const char *kind = c < sparse ? "sparse" : c < singles ? "bucket" : "bag";
        int index = c < sparse ? c : c < singles ? c - sparse : c - singles;
        Json *feature = JSON_MAP({"column", json_text(layout->columns.items[c])},
                                 {"kind", json_text(kind)}, {"index", json_integer(index)},
                                 {"table", json_text(layout->tables[layout->column_table[c]].name)},
                                 {"group", json_integer(layout->net.columns[c].group)},
                                 {"field", json_integer(layout->net.columns[c].field)});
        if (c < sparse || c >= singles) {
            IdFormat format = model->schema.id_formats[c < sparse ? c : sparse + index];
            JSON_SET(feature, {"id_format", json_text(id_format_name(format))},
                     {"missing_id", export_id(import_missing_id(&export->rules, format))});
        }
        if (c >= singles) {
            json_set(feature, "separator",
                     json_text(import_bag_separator(&export->rules, layout->columns.items[c])));
        }
        if (layout->net.columns[c].is_history) {
            JSON_SET(feature, {"field", NULL},
                     {"max_length", json_integer(model->config->model.max_length)});
        }
        json_push(features, feature);
    }
    return features;
}

Json *export_describe_tables(const Export *export) {
    const EmbeddingSpec *spec = &export->model->layout.embedding;
    Json *tables = json_map();
    for (int t = 0; t < spec->table_count; t++) {
        const TableSpec *table = &spec->tables[t];
        json_set(
            tables, table->name,
            JSON_MAP(
                {"rows", json_integer(source_count_rows(export->source, table))},
                {"dim", json_integer(table->dim)}, {"width", json_integer(table->row.width)},
                {"pooling", json_text(config_word("embedding.pooling", (int)table->pooling).chars)},
                {"unseen", json_text(table->min_count > 1 ? "rare" : "zeros")},
                {"modulus", table->modulus ? export_id(table->modulus) : NULL},
                {"padding_id", table->has_padding ? export_id(table->padding_id) : NULL}));
    }
    return tables;
}
