// Makes a back end's tables from wrappers. WRAP(module, name, Args) must define the function
// wrapped_module_name.
#pragma once

#include "app/platform/platform.h"
#include "embedding/ops/ops.h"
#include "mlp/ops/ops.h"

#define WRAP_OPTIM(name, Args) WRAP(optim, name, Args)
#define WRAP_EMBEDDING(name, Args) WRAP(embedding, name, Args)
#define WRAP_MLP(name, Args) WRAP(mlp, name, Args)
#define WRAP_METRICS(name, Args) WRAP(metrics, name, Args)
#define WRAP_RANKING(name, Args) WRAP(ranking, name, Args)
#define NAME_OPTIM(name, Args) wrapped_optim_##name,
#define NAME_EMBEDDING(name, Args) wrapped_embedding_##name,
#define NAME_MLP(name, Args) wrapped_mlp_##name,
#define NAME_METRICS(name, Args) wrapped_metrics_##name,
#define NAME_RANKING(name, Args) wrapped_ranking_##name,

#define WRAP_MODEL_OPS                                                           \
    OPTIM_OPS(WRAP_OPTIM)                                                        \
    EMBEDDING_OPS(WRAP_EMBEDDING)                                                \
    MLP_OPS(WRAP_MLP)                                                            \
    static const OptimOps optim_table = {OPTIM_OPS(NAME_OPTIM)};                 \
    static const EmbeddingOps embedding_table = {EMBEDDING_OPS(NAME_EMBEDDING)}; \
    static const MlpOps mlp_table = {MLP_OPS(NAME_MLP)};

#define WRAP_METRICS_OPS      \
    METRICS_OPS(WRAP_METRICS) \
    static const MetricsOps metrics_table = {METRICS_OPS(NAME_METRICS)};

#define WRAP_RANKING_OPS      \
    RANKING_OPS(WRAP_RANKING) \
    static const RankingOps ranking_table = {RANKING_OPS(NAME_RANKING)};
