// The memory of a graph's tensors, which sessions share.
#pragma once

#include "mlp/graph/graph.h"

enum { ARRAY_WEIGHTS, ARRAY_STATE_0, ARRAY_STATE_1, WEIGHT_ARRAYS };

typedef struct Weights {
    Device *device;
    float *flat[WEIGHT_ARRAYS], *running;
    uint16_t *flat_bf16;  // a rounded copy of the weights, where the activations are bf16
    const float **panels; // by tensor, from weights_pack, with NULL for some; or NULL
} Weights;

// With their first values, which are a function of the seed, a tensor's name, the row and the
// column.
Weights weights_create(Device *device, const Graph *graph);
int64_t weights_bytes(const Graph *graph);

// For weights of the CPU in fp32 that only score: copies the matrices into the order in which
// scoring reads them. That changes no score.
void weights_pack(Weights *weights, const Graph *graph);

// Between weights of the same graph and device, both packed or neither. It waits for the device.
void weights_copy(const Weights *to, const Weights *from, const Graph *graph);

// These copy this rank's rows of one of a tensor's arrays to or from the host, and wait for the
// device.
void weights_read(const Weights *weights, const Tensor *tensor, int array, float *values);
void weights_write(const Weights *weights, const Tensor *tensor, int array, const float *values);
