// Attention on the GPU: its passes, and the choice of their kernels.
#include "mlp/ops/cuda/attention.cuh"

static void run_pass(Stream *stream, const AttentionArgs *args, AttentionPass pass) {
    if (!attention_on_tensor_cores(stream, args, pass)) {
        attention_general(stream, args, pass);
    }
}

void mlp_cuda_attention(Stream *stream, const AttentionArgs *args) {
    run_pass(stream, args, PASS_OUTPUT);
}

void mlp_cuda_attention_backward(Stream *stream, const AttentionArgs *args) {
    run_pass(stream, args, PASS_KEYS);
    run_pass(stream, args, PASS_QUERIES);
    cuda_each<bias_gradient_item>(stream, args, has_bias(args) ? bias_sum_count(args) : 0);
}
