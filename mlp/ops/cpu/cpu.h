// The CPU's ops that have files of their own.
#pragma once

#include "mlp/ops/ops.h"

void mlp_cpu_matmul(Stream *stream, const MatmulArgs *args);
void mlp_cpu_layer_gradients(Stream *stream, const LayerGradientsArgs *args);
void mlp_cpu_dot_forward(Stream *stream, const InteractArgs *args);
void mlp_cpu_dot_backward(Stream *stream, const InteractArgs *args);
void mlp_cpu_attention(Stream *stream, const AttentionArgs *args);
void mlp_cpu_attention_backward(Stream *stream, const AttentionArgs *args);
void mlp_cpu_head(Stream *stream, const HeadArgs *args);
void mlp_cpu_softmax(Stream *stream, const SoftmaxArgs *args);

#define CPU_DECLARATION(name, Args) void mlp_cpu_##name(Stream *stream, const Args *args);
HSTU_OPS(CPU_DECLARATION)
