// PLE: levels of experts. A task's gate mixes the shared ones and its own, and the shared gate all.
#include "mlp/models/models.h"

static void build(Graph *graph, const ModelSpec *spec) {
    const Task *tasks = graph->spec.tasks;
    int count = graph->spec.task_count, own = spec->task_experts, all = spec->experts + count * own;
    if (all > MOST_EXPERTS) {
        graph_refuse(graph, "model.task_experts",
                     "a level would have %d experts, and the limit is %d", all, MOST_EXPERTS);
    }
    Value *shared = embeddings_flat(graph, net_dense(graph)), **streams = NEW(Value *, count);
    for (int level = 0; level < spec->levels; level++) {
        Value *experts[MOST_EXPERTS], *seen[MOST_EXPERTS]; // both begin with the shared ones
        add_experts(graph, text_format("experts/%d", level), shared, spec->experts, experts);
        memcpy(seen, experts, (size_t)spec->experts * sizeof(Value *));
        for (int t = 0; t < count; t++) {
            const char *prefix = task_prefix(&tasks[t]);
            Value *x = level > 0 ? streams[t] : shared, **added = seen + spec->experts;
            add_experts(graph, text_format("%s/experts/%d", prefix, level), x, own, added);
            memcpy(&experts[spec->experts + t * own], added, (size_t)own * sizeof(Value *));
            streams[t] = mix_experts(graph, text_format("%s/gate/%d", prefix, level), x,
                                     spec->experts + own, seen);
        }
        if (level + 1 < spec->levels) {
            shared = mix_experts(graph, text_format("gate/%d", level), shared, all, experts);
        }
    }
    for (int t = 0; t < count; t++) {
        add_tower(graph, &tasks[t], streams[t]);
    }
}

const ModelKind model_ple = {.build = build,
                             .keys = (const char *[]){"embedding_dim", "top_mlp", "dropout",
                                                      "batch_norm", "experts", "expert_mlp",
                                                      "task_experts", "levels", NULL}};
