#include "app/model/model.h"

#include <unistd.h>

Platform *model_open_platform(const Comm *comm, const Config *config) {
    const TrainConfig *train = &config->train;
    if (strcmp(train->device, "auto") != 0 && strcmp(train->device, "cuda") != 0 &&
        !backend_find(train->device)) {
        config_fail(config, "train.device", "expected auto, cpu or cuda, not '%s'", train->device);
    }
    return platform_open(comm, &(PlatformSpec){.device = train->device,
                                               .precision = train->precision,
                                               .eager = train->mode == MODE_EAGER});
}

Model *model_create(const Platform *platform, const Config *config, const Schema *schema,
                    const Transform *transform, ModelUse use) {
    Scope *scope = scope_open();
    Device *device = device_share(platform->device);
    Model *model = NEW(Model, 1);
    *model = (Model){
        .scope = scope,
        .platform = platform,
        .config = config,
        .use = use,
        .schema = schema_copy(schema),
        .transform = transform_copy(transform),
        .layout = layout_make(config, schema, platform->precision, platform->comm->size, use),
        .turn = PTHREAD_MUTEX_INITIALIZER};
    model->tables = tables_create(device, platform->backend->embedding, &model->layout.embedding);
    model->net = net_create(platform->comm, device, &model->layout.net);
    model->item_texts = id_texts_create();
    model->unseen = NEW(ExpectedUnseen, model->layout.columns.count);
    for (int c = 0; c < model->layout.columns.count; c++) {
        model->unseen[c].in_validation = NAN;
    }
    scope_close(scope);
    return model;
}

void model_prepare_scoring(Model *model) {
    const Platform *platform = model->platform;
    if (platform->backend->mlp == &mlp_cpu_ops && platform->precision == PRECISION_FP32) {
        weights_pack(&model->net.weights, model->net.graph);
    }
}

int model_find_column(const Model *model, const char *column) {
    const Names *columns = &model->layout.columns;
    int number = schema_find(columns, column);
    if (number < 0) {
        fail(EXIT_INPUT, "the model has no column of ids named '%.200s'; the nearest is '%s'",
             column, names_nearest(columns, column));
    }
    return number;
}

int model_embedding_dim(const Model *model, const char *column) {
    return model->layout.net.columns[model_find_column(model, column)].dim;
}

static void end_turn(void *model_or_null) {
    Model *model = model_or_null;
    if (model) {
        pthread_mutex_unlock(&model->turn);
        model->turn_takers--;
    }
}

void model_take_turn(Model *model) {
    if (model->layout.embedding.store == STORE_DEVICE) {
        fail_push(end_turn, NULL);
        return;
    }
    int process = getpid();
    if (model->turn_takers > 0 && model->turn_process != process) {
        fail(EXIT_ERROR, "this process was forked while another thread was changing the model's "
                         "cache; load the model again, or load it with embedding.store=device");
    }
    model->turn_process = process;
    model->turn_takers++;
    pthread_mutex_lock(&model->turn);
    fail_push(end_turn, model);
}

void model_close(Model *model) {
    scope_free(model->scope);
}
