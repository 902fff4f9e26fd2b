#include "app/export/export.h"

#include "app/checkpoint/parts.h"
#include "app/export/directory.h"

// The examples' scores are those of plain fp32, whatever trained the model.
static Config *plain_config(const Manifest *manifest) {
    char *keys[] = {"train.device=cpu",    "train.precision=fp32",     "train.batch_size=8",
                    "train.profile=false", "embedding.store=device",   "embedding.store_mb=0",
                    "embedding.l2=0",      "embedding.directory=null", "embedding.exchange=fp32"};
    return config_from_node(node_get(manifest->root, "config"),
                            &(Names){.items = keys, .count = COUNT_OF(keys)});
}

void export_write(const Checkpoint *checkpoint, const char *path) {
    const Manifest *manifest = checkpoint->manifest;
    AUTO_SCOPE;
    ExportDirectory directory = export_directory_begin(path);
    Config *config = plain_config(manifest);
    Platform *platform = model_open_platform(checkpoint->comm, config);
    Export export = {.checkpoint = checkpoint,
                     .model = model_create(platform, config, &manifest->schema,
                                           &manifest->transform, MODEL_SCORE),
                     .samples = NEW(TableSample, manifest->tables.count)};
    dense_load(checkpoint, export.model, LOAD_WEIGHTS);
    export_write_weights(&export, &directory.weights);

    Json *json = export_describe(&export);
    json_set(json, "examples", export_examples(&export));
    export_directory_commit(&directory, text_format("%s\n", json_lines(json, 2)));
}
