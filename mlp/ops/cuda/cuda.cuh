// The GPU's ops that have files of their own.
#pragma once

#include "runtime/device/cuda/access.cuh"

extern "C" {
#include "mlp/ops/kernels/interaction.h"
#include "mlp/ops/kernels/loss.h"
#include "mlp/ops/kernels/products.h"
}

void mlp_cuda_matmul(Stream *stream, const MatmulArgs *args); // with bias, addend and ReLU
void mlp_cuda_dot_forward(Stream *stream, const InteractArgs *args);
void mlp_cuda_dot_backward(Stream *stream, const InteractArgs *args);
void mlp_cuda_head(Stream *stream, const HeadArgs *args);
void mlp_cuda_total(Stream *stream, const TotalArgs *args);
void mlp_cuda_softmax(Stream *stream, const SoftmaxArgs *args);

// Hopper's own kernels. They return false if this GPU or shape needs the general path.
bool mlp_cuda_fused_matmul(Stream *stream, const MatmulArgs *args);
bool mlp_cuda_grouped_layer_gradients(Stream *stream, const LayerGradientsArgs *args);
