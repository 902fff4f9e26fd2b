#include "app/model/model.h"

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
    scope_close(scope);
    return model;
}

void model_close(Model *model) {
    scope_free(model->scope);
}
