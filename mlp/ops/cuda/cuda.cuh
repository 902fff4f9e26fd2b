// The GPU's ops that have files of their own.
#pragma once

#include "runtime/device/cuda/cuda.cuh"

extern "C" {
#include "mlp/ops/kernels/interaction.h"
#include "mlp/ops/kernels/loss.h"
}

void mlp_cuda_matmul(Stream *stream, const MatmulArgs *args); // with bias, addend and ReLU
void mlp_cuda_dot_forward(Stream *stream, const InteractArgs *args);
void mlp_cuda_dot_backward(Stream *stream, const InteractArgs *args);
void mlp_cuda_head(Stream *stream, const HeadArgs *args);
void mlp_cuda_total(Stream *stream, const TotalArgs *args);
void mlp_cuda_softmax(Stream *stream, const SoftmaxArgs *args);

// The product and the mask in one kernel. False if this GPU or shape needs the general path.
bool mlp_cuda_masked_matmul_on_hopper(Stream *stream, const MatmulArgs *args);

// Adds up partials[parts][arrays][width], in a fixed order, into the first or both sums.
void mlp_cuda_finish_sums(Stream *stream, const float *partials, int parts, int arrays, int width,
                          const ColumnSums *sums);
