#include "app/model/pipeline.h"

#include "runtime/base/memory.h"

#include <stdlib.h>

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

Model *model_create(Platform *platform, const Config *config, const Schema *schema,
                    const Transform *transform, ModelUse use) {
    const Backend *backend = platform->backend;
    Model *model = NEW(Model, 1);
    *model = (Model){
        .platform = platform,
        .config = config,
        .schema = schema_copy(schema),
        .transform = transform_copy(transform),
        .layout = layout_make(config, schema, platform->precision, platform->comm->size, use)};
    model->embedding = embedding_create(platform->comm, platform->device, backend->embedding,
                                        &model->layout.embedding);
    model->net = net_create(platform->comm, platform->device, backend->mlp, backend->optim,
                            &model->layout.net);
    model->pipeline = pipeline_create(model);
    return model;
}

void model_destroy(Model *model) {
    pipeline_destroy(model->pipeline);
    net_destroy(model->net);
    embedding_destroy(model->embedding);
    layout_free(&model->layout);
    transform_free(&model->transform);
    schema_free(&model->schema);
    memory_free(model);
}
