// MMoE: each task's tower reads its own mixture of the same experts.
#include "mlp/models/models.h"

static void build(Graph *graph, const ModelSpec *spec) {
    Value *x = embeddings_flat(graph, net_dense(graph)), *experts[MOST_EXPERTS];
    add_experts(graph, "experts/0", x, spec->experts, experts);
    for (int t = 0; t < graph->spec.task_count; t++) {
        const Task *task = &graph->spec.tasks[t];
        const char *gate = text_format("%s/gate/0", task_prefix(task));
        add_tower(graph, task, mix_experts(graph, gate, x, spec->experts, experts));
    }
}

const ModelKind model_mmoe = {.build = build,
                              .keys =
                                  (const char *[]){"embedding_dim", "top_mlp", "dropout",
                                                   "batch_norm", "experts", "expert_mlp", NULL}};
