#include "app/load/load.h"

#include "app/checkpoint/checkpoint.h"
#include "app/load/fill.h"
#include "app/model/unseen.h"
#include "data/rows/classes.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"

// The machine that scores need not be like the one that trained, so what described that one is
// reset before the user's own overrides.
static Config *scoring_config(const Manifest *manifest, const Names *overrides) {
    const Config *trained = manifest->config;
    Names all = names_of(
        (const char *[]){"embedding.store_mb=0", "train.profile=false", "embedding.l2=0", NULL});
    if (strcmp(trained->train.device, "cpu") != 0) {
        names_add(&all, "train.device=auto");
    }
    if (trained->train.precision == PRECISION_BF16) {
        names_add(&all, "train.precision=auto");
    }
    if (trained->train.precision == PRECISION_TF32) {
        names_add(&all, "train.precision=fp32");
    }
    if (trained->embedding.directory && !file_is_directory(trained->embedding.directory)) {
        names_add(&all, "embedding.directory=null");
    }

    if (manifest_ignores_positive(manifest)) {
        names_add(&all, "data.positive=null");
    }
    names_add_all(&all, overrides);
    Config *config = config_from_node(node_get(manifest->root, "config"), &all);
    const char *other_tasks = config_task_difference(config, trained);
    if (other_tasks) {
        fail(EXIT_INPUT, "command line: %s: a trained model cannot gain or lose a task",
             other_tasks);
    }
    for (int t = 0; t < config->task_count; t++) {
        const Names *positive = &config->data.import.labels[t].positive;
        if (manifest_denies_positive(manifest, t, positive)) {
            config_fail(config, config_task_key(&config->tasks[t], "positive").chars,
                        "'%s' is not class 1 of this model, whose scores keep their meaning",
                        class_name_of(positive));
        }
    }
    return config;
}

static LoadedModel model_of_checkpoint(const Comm *comm, const char *path, const Names *overrides) {
    Checkpoint *checkpoint = checkpoint_open(comm, path, false);
    Manifest *manifest = checkpoint->manifest;
    Config *config = scoring_config(manifest, overrides);
    heartbeat_set_timeout(config->train.timeout);
    Model *model = model_create(model_open_platform(comm, config), config, &manifest->schema,
                                &manifest->transform, MODEL_SCORE);
    checkpoint_load(checkpoint, model, LOAD_WEIGHTS);
    model_expect_unseen(model, checkpoint_unseen_shares(checkpoint));
    model_prepare_scoring(model);
    checkpoint->manifest = NULL; // so that it stays
    checkpoint_close(checkpoint);
    return (LoadedModel){.model = model, .manifest = manifest};
}

LoadedModel model_of_export(const Comm *comm, const Exported *exported, const Names *overrides) {
    const Manifest *manifest = exported->manifest;
    Config *config = scoring_config(manifest, overrides);
    heartbeat_set_timeout(config->train.timeout);
    const Platform *platform = model_open_platform(comm, config);
    config->embedding.row_type = exported->row_type;
    if (exported->row_type == TYPE_I8 && config->embedding.exchange == TYPE_I8) {
        config->embedding.exchange = EXCHANGE_AUTO; // no row is rounded twice
    }
    if (exported_is_read_in_place(platform, config)) {
        config->embedding.store = STORE_DEVICE;
    }
    Model *model =
        model_create(platform, config, &manifest->schema, &manifest->transform, MODEL_SCORE);
    exported_load(exported, model);
    model_expect_unseen(model, exported->unseen);
    model_prepare_scoring(model);
    return (LoadedModel){.model = model, .manifest = exported->manifest};
}

LoadedModel model_load_with_manifest(const Comm *comm, const char *path, const Names *overrides) {
    Scope *scope = scope_open();
    config_check_scoring_overrides(overrides);
    LoadedModel loaded;
    if (comm_max(comm, exported_is_at(path))) {
        Exported exported = exported_open(path);
        loaded = model_of_export(comm, &exported, overrides);
    } else {
        loaded = model_of_checkpoint(comm, path, overrides);
    }
    scope_close(scope);
    loaded.model->scope = scope;
    return loaded;
}

ModelPreview model_preview(const Comm *comm, const char *path, const Names *overrides) {
    config_check_scoring_overrides(overrides);
    Scope *files = scope_open();
    Manifest *manifest = comm_max(comm, exported_is_at(path))
                             ? exported_open(path).manifest
                             : checkpoint_open(comm, path, false)->manifest;
    scope_close(files);
    scope_move(scope_of(manifest), scope_current());
    scope_free(files);
    return (ModelPreview){.config = scoring_config(manifest, overrides), .manifest = manifest};
}

Model *model_load(const Comm *comm, const char *path, const Names *overrides) {
    return model_load_with_manifest(comm, path, overrides).model;
}
