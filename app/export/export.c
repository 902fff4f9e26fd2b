#include "app/export/export.h"

#include "app/checkpoint/checksum.h"
#include "app/checkpoint/parts.h"
#include "app/config/keys.h"
#include "app/export/directory.h"
#include "app/inputs/settings.h"
#include "runtime/base/files.h"

// The examples' scores are those of plain fp32, whatever trained the model.
static Config *plain_config(const Manifest *manifest) {
    char *keys[] = {"train.device=cpu",    "train.precision=fp32",     "train.batch_size=8",
                    "train.profile=false", "embedding.store=device",   "embedding.store_mb=0",
                    "embedding.l2=0",      "embedding.directory=null", "embedding.exchange=fp32"};
    return config_from_node(node_get(manifest->root, "config"),
                            &(Names){.items = keys, .count = COUNT_OF(keys)});
}

// The checkpoint's manifest, less its progress and the paths of the machine that trained.
static char *portable_manifest(const Export *export) {
    const Manifest *manifest = export->checkpoint->manifest;
    Names cleared = names_of((const char *[]){"train.init_optimizer=false", NULL});
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (key->flags & KEY_PATH) {
            names_add(&cleared, text_format("%s=null", key->name));
        }
    }
    Model model = *export->model;
    model.config = config_from_node(node_get(manifest->root, "config"), &cleared);
    return manifest_format(&model, &(ManifestFacts){.step = manifest->step,
                                                    .digest = manifest->digest,
                                                    .table_rows = manifest->table_rows,
                                                    .files = manifest->files,
                                                    .file_count = manifest->file_count,
                                                    .progress = "  {}\n"})
        .chars;
}

// What this program needs to load the export again.
static void add_own_keys(Json *json, const Export *export, const Partial *weights) {
    char *manifest = text_as_utf8(portable_manifest(export));
    FileRecord file = checksum_of_range(file_open_input(weights->path), weights->target, 0,
                                        file_size(weights->path));
    Json *unseen = checkpoint_unseen_shares(export->checkpoint);
    JSON_SET(json, {"unseen_in_validation", unseen ? json_merge(json_map(), unseen, 0) : NULL},
             {"crc32",
              JSON_MAP({"weights", json_integer(file.crc)},
                       {"manifest", json_integer(checksum_of(manifest, strlen(manifest)).crc)})},
             {"manifest", json_text(manifest)});
}

void export_write(const Checkpoint *checkpoint, const char *path) {
    const Manifest *manifest = checkpoint->manifest;
    AUTO_SCOPE;
    ExportDirectory directory = export_directory_begin(path);
    Config *config = plain_config(manifest);
    Platform *platform = model_open_platform(checkpoint->comm, config);
    Export export = {.checkpoint = checkpoint,
                     .model = model_create(platform, config, &manifest->schema,
                                           &manifest->transform, MODEL_SCORE)};
    export.rules = settings_import_spec(config, &export.model->schema, LABEL_IGNORED);
    export.samples = samples_create(export.model, &export.rules);
    dense_load(checkpoint, export.model, LOAD_WEIGHTS);
    export_write_weights(&export, &directory.weights);

    Json *json = export_describe(&export);
    json_set(json, "examples", export_examples(&export));
    add_own_keys(json, &export, &directory.weights);
    export_directory_commit(&directory, text_format("%s\n", json_lines(json, 2)));
}
