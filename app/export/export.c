#include "app/export/export.h"

#include "app/checkpoint/checksum.h"
#include "app/config/keys.h"
#include "app/export/directory.h"
#include "app/export/parts.h"
#include "app/inputs/import_spec.h"
#include "app/load/meaning.h"

// The examples' scores are those of plain fp32, whatever trained the model.
static Config *plain_config(const Manifest *manifest) {
    char *keys[] = {"train.device=cpu",       "train.precision=fp32",     "train.batch_size=8",
                    "train.profile=false",    "embedding.store=device",   "embedding.store_mb=0",
                    "embedding.l2=0",         "embedding.directory=null", "embedding.exchange=fp32",
                    "embedding.row_type=fp32"};
    return config_from_node(node_get(manifest->root, "config"),
                            &(Names){.items = keys, .count = COUNT_OF(keys)});
}

// The checkpoint's manifest, less its progress and the paths of the machine that trained.
static char *portable_manifest(const Export *export) {
    const Manifest *manifest = export->source->manifest;
    Names cleared = names_of((const char *[]){"train.init_optimizer=false", NULL});
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (key->flags & KEY_PATH) {
            names_add(&cleared, text_format("%s=null", key->name));
        }
    }
    Model model = *export->model;
    model.config = config_from_node(node_get(manifest->root, "config"), &cleared);
    int64_t *table_rows = NEW(int64_t, model.layout.table_names.count);
    for (int t = 0; t < model.layout.table_names.count; t++) {
        table_rows[t] = source_count_rows(export->source, &model.layout.tables[t]);
    }
    return manifest_format(&model, &(ManifestFacts){.step = manifest->step,
                                                    .digest = manifest->digest,
                                                    .table_rows = table_rows,
                                                    .files = manifest->files,
                                                    .file_count = manifest->file_count,
                                                    .progress = "  {}\n"})
        .chars;
}

// What this program needs to load the files again.
static void add_own_keys(Json *json, const Export *export, const Partial *weights) {
    char *manifest = text_as_utf8(portable_manifest(export));
    FileRecord file = checksum_of_range(file_open_input(weights->path), weights->target, 0,
                                        file_size(weights->path));
    Json *unseen = export->source->unseen;
    JSON_SET(json, {"unseen_in_validation", unseen ? json_merge(json_map(), unseen, 0) : NULL},
             {"crc32",
              JSON_MAP({"weights", json_integer(file.crc)},
                       {"manifest", json_integer(checksum_of(manifest, strlen(manifest)).crc)})},
             {"manifest", json_text(manifest)});
}

static Export export_of(const ModelSource *source, const ModelSource *base) {
    const Manifest *manifest = source->manifest;
    Config *config = plain_config(manifest);
    Model *model = model_create(model_open_platform(&comm_alone, config), config, &manifest->schema,
                                &manifest->transform, MODEL_SCORE);
    Export export = {.source = source,
                     .base = base,
                     .model = model,
                     .rules = import_spec_of(config, &model->schema, LABEL_IGNORED)};
    export.samples = samples_create(model, &export.rules);
    IdTexts *base_texts = id_texts_create();
    if (base) {
        base->load_network(base, model);
        id_texts_add_all(base_texts, model->item_texts);
        id_texts_clear(model->item_texts);
        export.differences = NEW(TableDifference, model->layout.table_names.count);
        for (int t = 0; t < model->layout.table_names.count; t++) {
            export.differences[t] = difference_of(base, source, &model->layout.tables[t]);
        }
    }
    source->load_network(source, model);
    export.texts = id_texts_create();
    id_texts_add_all(export.texts, model->item_texts);
    id_texts_remove(export.texts, base_texts->ids, base_texts->count);
    return export;
}

// Returns the bytes of both files.
static int64_t write_files(Export *export, ExportDirectory *directory) {
    export_write_weights(export, &directory->weights);
    // A delta has no examples, but they show whether its model has diverged.
    Json *examples = export_examples(export);
    Json *json = export->base ? export_describe_delta(export)
                              : json_set(export_describe(export), "examples", examples);
    add_own_keys(json, export, &directory->weights);
    char *description = text_format("%s\n", json_lines(json, 2));
    int64_t bytes = file_size(directory->weights.path) + (int64_t)strlen(description);
    export_directory_commit(directory, description);
    return bytes;
}

static void check_base(const ModelSource *source, const ModelSource *base,
                       const ExportRequest *request) {
    const char *rows = request->rows;
    const char *difference = meaning_difference(base->manifest, source->manifest);
    const char *base_rows = row_type_name(base->row_type);
    if (difference) {
        fail(EXIT_INPUT,
             "%s: this model differs from its base %s in %s, which a delta cannot change; write a "
             "whole export, without --since",
             source->name, base->name, difference);
    }
    if (rows && !text_equals(rows, base_rows)) {
        fail(EXIT_INPUT,
             "--rows %s: a delta has the row type of its base, and %s has %s rows; to change the "
             "type, write a whole export, without --since",
             rows, base->name, base_rows);
    }
    if (base->manifest->digest == source->manifest->digest && delta_is_at(request->directory)) {
        fail(EXIT_INPUT,
             "%s: this delta stays, as an empty one would replace it: the base %s is the model %s "
             "already",
             request->directory, base->name, source->name);
    }
}

static const ModelSource *with_row_type(const ModelSource *source, const char *rows) {
    const char *own = row_type_name(source->row_type);
    if (!rows || text_equals(rows, own)) {
        return source;
    }
    if (!text_equals(rows, row_type_name(TYPE_I8))) {
        fail(EXIT_INPUT, "%s: its rows are %s, and cannot become %s; they can be kept%s",
             source->name, own, rows, source->row_type == TYPE_I8 ? "" : ", or made int8");
    }
    return source_as_int8(source);
}

static void count_applied(ExportReport *report, const Delta *delta, const TableSpec *table) {
    TableChanges changes = delta_table(delta, table);
    report->changed += changes.rows.count;
    report->evicted += changes.evicted_count;
}

ExportReport export_write(const ExportRequest *request) {
    export_directory_restore(request->directory);
    const ModelSource *source = source_open(request->model), *base = NULL;
    Delta *deltas = NEW(Delta, request->deltas.count);
    for (int i = 0; i < request->deltas.count; i++) {
        deltas[i] = delta_open(request->deltas.items[i]);
        source = source_with_delta(source, &deltas[i]);
    }
    if (request->since) {
        base = source_open(request->since);
        check_base(source, base, request);
    }
    source = with_row_type(source, base ? row_type_name(base->row_type) : request->rows);

    AUTO_SCOPE;
    ExportDirectory directory = export_directory_begin(request);
    Export export = export_of(source, base);
    ExportReport report = {.model = source->name, .row_type = row_type_name(source->row_type)};
    for (int t = 0; t < export.model->layout.table_names.count; t++) {
        const TableSpec *table = &export.model->layout.tables[t];
        report.rows += source_count_rows(source, table);
        report.changed += base ? export.differences[t].changed.count : 0;
        report.evicted += base ? export.differences[t].evicted.count : 0;
        for (int i = 0; !base && i < request->deltas.count; i++) {
            count_applied(&report, &deltas[i], table);
        }
    }
    report.bytes = write_files(&export, &directory);
    return report;
}
