// HSTU's causal attention over packed sequences. For tokens j <= i of a sequence,
//
//     A_ij = SiLU(q_i . k_j + p[i - j] + w[b_ij]) / N,    output_i = sum_j A_ij v_j.
//
// All heads share p and w. A is never stored: the backward pass computes it again.
#pragma once

#include "runtime/base/exact.h"

enum { ATTENTION_MAX_LENGTH = 16384, ATTENTION_MAX_HEAD_WIDTH = 256, TIME_BUCKETS = 129 };

typedef struct AttentionArgs {
    int sequences;          // may be 0
    const int32_t *offsets; // [sequences + 1] on the device; lengths are from 0 to `length`
    // Rows of the matrices, at least offsets[sequences]. Those past that may hold any finite
    // values, and get zeros in the output and in the gradients of q, k and v.
    int tokens;
    int length;            // N: the greatest length
    int heads, width;      // of a head: a multiple of 8
    Precision precision;   // the matrices have its type
    const void *q, *k, *v; // [tokens][pitch], aligned to 16 bytes; head h is at column h x width
    int pitch;             // in elements, also of the three gradients
    const float *distance_bias; // p [length], or NULL
    const float *time_bias;     // w [TIME_BUCKETS], or NULL
    // [tokens] in seconds, with `time_bias`:
    // b_ij = min(128, floor(ln(max(1, |next_times[i] - times[j]|)) / 0.301)).
    const int64_t *times, *next_times;
    void *output;         // [tokens][heads x width]
    const void *gradient; // of the output
    void *q_gradient, *k_gradient, *v_gradient;
    float *distance_gradient, *time_gradient; // stored whole, where the bias is given
    void *workspace; // attention_workspace_bytes for the backward pass, with undefined content
} AttentionArgs;

// It holds the sums that become the gradients of p and w.
static inline int64_t attention_workspace_bytes(const AttentionArgs *args) {
    return (args->length + TIME_BUCKETS) * (int64_t)sizeof(ExactSum);
}
