#include "app/library/loaded.h"

#include "app/export/export.h"
#include "app/library/call.h"
#include "app/task/task.h"
#include "runtime/base/files.h"

// A run of dense values is one input, unless the config has named them one by one.
static void describe_inputs(const Model *model, DlrmModelInfo *info) {
    const Schema *schema = &model->schema;
    DlrmInput *inputs = NULL;
    for (int i = 0, length; i < schema->dense.count; i += MAX(length, 1)) {
        char *name = schema->dense.items[i];
        length = schema_find(&model->config->data.dense, name) < 0
                     ? schema_dense_run(&schema->dense, i, &name)
                     : 0;
        *APPEND(inputs, info->input_count) =
            (DlrmInput){.name = name, .role = DLRM_DENSE, .dim = length};
    }
    for (int i = 0; i < schema->sparse.count + schema->bags.count; i++) {
        const char *name = schema_id_column(schema, i);
        *APPEND(inputs, info->input_count) = (DlrmInput){
            .name = name,
            .role = i < schema->sparse.count ? DLRM_SPARSE : DLRM_BAG,
            .dim = names_find(&model->layout.columns, name) < 0 ? 0
                                                                : model_embedding_dim(model, name)};
    }
    info->inputs = inputs;
}

static const char *const *list_classes(const Names *classes) {
    if (classes->count == 0) {
        return NULL;
    }
    return memcpy(NEW(char *, classes->count + 1), classes->items,
                  (size_t)classes->count * sizeof(char *));
}

static void describe_outputs(const Model *model, DlrmModelInfo *info) {
    DlrmOutput *outputs = NULL;
    for (int t = 0; t < model->config->task_count; t++) {
        const Task *task = &model->config->tasks[t];
        Names names = task_output_names(task);
        for (int i = 0; i < names.count; i++) {
            *APPEND(outputs, info->output_count) =
                (DlrmOutput){.name = names.items[i],
                             .task = task->name,
                             .kind = task_kind(task)->outputs[i],
                             .class_count = task->loss == LOSS_MSE ? 0 : task->classes,
                             .classes = list_classes(&model->schema.labels[task->label].classes)};
        }
    }
    info->outputs = outputs;
}

typedef struct LoadCall {
    const char *path;
    const char *const *overrides;
    DlrmModel **model;
} LoadCall;

static void load(void *context) {
    const LoadCall *call = context;
    CALL_REQUIRE(call->model, "model");
    *call->model = NULL;
    CALL_REQUIRE(call->path, "path");
    Scope *scope = scope_open();
    Names overrides = call_names(call->overrides);
    DlrmModel *loaded = NEW(DlrmModel, 1);
    loaded->live = live_create(
        model_load_with_manifest(&comm_alone, file_expand_home(call->path), &overrides));
    loaded->users = 1;
    describe_inputs(loaded->live->model, &loaded->info);
    describe_outputs(loaded->live->model, &loaded->info);
    scope_move(scope, NULL);
    *call->model = loaded;
}

DlrmStatus dlrm_model_load(const char *path, const char *const *overrides,
                           const DlrmOptions *options, DlrmModel **model) {
    return call_run(options, load,
                    &(LoadCall){.path = path, .overrides = overrides, .model = model});
}

void dlrm_model_close(DlrmModel *model) {
    if (model && --model->users == 0) {
        call_free(model);
    }
}

const DlrmModelInfo *dlrm_model_info(const DlrmModel *model) {
    return model ? &model->info : NULL;
}

typedef struct VersionCall {
    DlrmModel *model;
    DlrmModelVersion *version;
} VersionCall;

static void tell_version(void *context) {
    const VersionCall *call = context;
    CALL_REQUIRE(call->model, "model");
    CALL_REQUIRE(call->version, "version");
    LiveModel *live = call->model->live;
    GateVisit visit;
    live_enter(live, &visit);
    call->version->step = live->manifest->step;
    snprintf(call->version->digest, sizeof call->version->digest, "%016llx",
             (unsigned long long)live->manifest->digest);
    live_leave(live);
}

DlrmStatus dlrm_model_version(DlrmModel *model, DlrmModelVersion *version) {
    return call_run(NULL, tell_version, &(VersionCall){.model = model, .version = version});
}

typedef struct ApplyCall {
    DlrmModel *model;
    const char *path;
} ApplyCall;

static void apply(void *context) {
    const ApplyCall *call = context;
    CALL_REQUIRE(call->model, "model");
    CALL_REQUIRE(call->path, "delta");
    Delta delta = delta_open(file_expand_home(call->path));
    live_apply(call->model->live, &delta);
}

DlrmStatus dlrm_model_apply(DlrmModel *model, const char *delta, const DlrmOptions *options) {
    if (model) { // its work goes on even if the caller closes it meanwhile
        model->users++;
    }
    DlrmStatus status = call_run(options, apply, &(ApplyCall){.model = model, .path = delta});
    dlrm_model_close(model);
    return status;
}

typedef struct ExportCall {
    const char *path, *directory;
} ExportCall;

static void export(void *context) {
    const ExportCall *call = context;
    CALL_REQUIRE(call->path, "path");
    CALL_REQUIRE(call->directory, "directory");
    export_write(&(ExportRequest){.model = file_expand_home(call->path),
                                  .directory = file_expand_home(call->directory)});
}

DlrmStatus dlrm_export(const char *path, const char *directory, const DlrmOptions *options) {
    return call_run(options, export, &(ExportCall){.path = path, .directory = directory});
}
