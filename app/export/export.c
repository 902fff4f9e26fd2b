#include "app/export/export.h"

#include "app/checkpoint/parts.h"
#include "runtime/files.h"
#include "runtime/memory.h"

#include <stdlib.h>

// The examples' scores are those of plain fp32, whatever trained the model.
static Config *plain_config(const Manifest *manifest) {
    char *keys[] = {"train.device=cpu",    "train.precision=fp32",     "train.batch_size=8",
                    "train.profile=false", "embedding.store=device",   "embedding.store_mb=0",
                    "embedding.l2=0",      "embedding.directory=null", "embedding.exchange=fp32"};
    return config_from_node(node_get(manifest->root, "config"), &(Names){keys, COUNT_OF(keys)});
}

static void refuse_foreign_file(const char *directory, const char *description) {
    if (file_exists(directory) && !file_is_directory(directory)) {
        fail(EXIT_INPUT, "%s: not a directory; an export is a directory of two files", directory);
    }
    char *text = file_exists(description) ? file_read(description, SIZE_MAX / 2, NULL) : NULL;
    if (text && !strstr(text, "\"" EXPORT_FORMAT "\"")) {
        fail(EXIT_INPUT, "%s: this file is not from an earlier export; choose another directory",
             description);
    }
    free(text);
}

void export_write(const Checkpoint *checkpoint, const char *directory) {
    const Manifest *manifest = checkpoint->manifest;
    char *weights = text_format("%s/model.safetensors", directory);
    char *description = text_format("%s/model.json", directory);
    refuse_foreign_file(directory, description);
    bool is_new = !file_exists(directory);
    file_make_directory(directory);
    if (is_new) {
        fail_removes(directory);
    }

    Config *config = plain_config(manifest);
    Platform *platform = model_open_platform(config);
    Export export = {
        checkpoint,
        model_create(platform, config, &manifest->schema, &manifest->transform, MODEL_SCORE),
        NEW(TableSample, manifest->tables.count)};
    dense_load(checkpoint, export.model, LOAD_WEIGHTS);
    char *partial = file_begin(weights);
    export_write_weights(&export, partial, weights);

    Text json = {0};
    text_add(&json, "{\n");
    export_describe(&export, &json);
    text_add(&json, ",\n  \"examples\": ");
    export_add_examples(&export, &json);
    text_add(&json, "\n}\n");
    file_remove(description); // so that it never stands beside another model's weights
    file_commit(partial, weights);
    file_write(description, json.chars, json.length);
    fail_keep(directory);

    text_free(&json);
    free(export.samples);
    model_destroy(export.model);
    platform_close(platform);
    config_free(config);
    free(weights);
    free(description);
}
