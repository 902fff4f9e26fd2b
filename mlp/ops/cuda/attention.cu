// Attention on the GPU: the choice of kernels, and the biases' gradients around them.
#include "mlp/ops/cuda/attention.cuh"

void mlp_cuda_attention(Stream *stream, const AttentionArgs *args) {
    attention_general(stream, args, PASS_OUTPUT);
}

void mlp_cuda_attention_backward(Stream *stream, const AttentionArgs *args) {
    int sums = has_bias(args) ? bias_sum_count(args) : 0;
    if (sums > 0) {
        CUDA_CHECK(
            cudaMemsetAsync(args->workspace, 0, sums * sizeof(ExactSum), cuda_stream(stream)));
    }
    attention_general(stream, args, PASS_KEYS);
    attention_general(stream, args, PASS_QUERIES);
    cuda_each<bias_gradient_item>(stream, args, sums);
}
