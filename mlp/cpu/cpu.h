// The CPU's ops that have files of their own.
#pragma once

#include "mlp/ops.h"

// c [m][n] = or += a b in fp32, on the calling thread, whose number of OpenMP threads must be 1.
void mlp_cpu_sgemm(bool a_transposed, bool b_transposed, int m, int n, int k, const float *a,
                   int a_pitch, const float *b, int b_pitch, bool accumulate, float *c,
                   int c_pitch);

void mlp_cpu_masked_product(Stream *stream, const MaskedProductArgs *args);
void mlp_cpu_product(Stream *stream, const ProductArgs *args);
void mlp_cpu_dot_forward(Stream *stream, const InteractArgs *args);
void mlp_cpu_dot_backward(Stream *stream, const InteractArgs *args);
void mlp_cpu_head(Stream *stream, const HeadArgs *args);
void mlp_cpu_softmax(Stream *stream, const SoftmaxArgs *args);
