// The GPU's ops that have files of their own.
#pragma once

#include "runtime/device/cuda/access.cuh"

extern "C" {
#include "mlp/ops/kernels/fields.h"
#include "mlp/ops/kernels/gates.h"
#include "mlp/ops/kernels/history.h"
#include "mlp/ops/kernels/loss.h"
#include "mlp/ops/kernels/products.h"
#include "mlp/ops/kernels/steps.h"
}

static __device__ __forceinline__ uint32_t rounded_pair(float low, float high) {
    __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return reinterpret_cast<uint32_t &>(pair);
}

void mlp_cuda_matmul(Stream *stream, const MatmulArgs *args); // with bias, addend and ReLU
void mlp_cuda_dot_forward(Stream *stream, const InteractArgs *args);
void mlp_cuda_dot_backward(Stream *stream, const InteractArgs *args);
void mlp_cuda_attention(Stream *stream, const AttentionArgs *args);
void mlp_cuda_attention_backward(Stream *stream, const AttentionArgs *args);
void mlp_cuda_head(Stream *stream, const HeadArgs *args);
void mlp_cuda_total(Stream *stream, const TotalArgs *args);
void mlp_cuda_softmax(Stream *stream, const SoftmaxArgs *args);

#define CUDA_DECLARATION(name, Args) void mlp_cuda_##name(Stream *stream, const Args *args);
HSTU_OPS(CUDA_DECLARATION)

// Hopper's own kernels. They return false if this GPU or shape needs the general path.
bool mlp_cuda_fused_matmul(Stream *stream, const MatmulChainArgs *args);
bool mlp_cuda_grouped_layer_gradients(Stream *stream, const LayerGradientsArgs *args);
