// What passes between the embedding engine and the dense network, which do not know each other.
#pragma once

#include "runtime/base/numeric.h"

// Batches in flight. Each has a slot with buffers of its own, used in rotation.
enum { PIPELINE_SLOTS = 4 };

// A batch's embedded columns, in device memory of the activations' type. The vectors are not laid
// out by sample: those of equal keys are stored once, and read through `index`. Every vector has
// features_stride(dim) elements, with zeros after the first `dim`.
//
// Where all columns are bags, the network may ask for a lead. There is then no index: `vectors` and
// `gradient` are [rows][lead + columns][stride], and the first `lead` of a row are the network's.
// So it can use them as a matrix with other values in front.
typedef struct Features {
    const void *vectors;  // [any][stride]
    const int32_t *index; // [rows][columns]: which of `vectors`
    void *gradient;       // [rows][columns][stride], written by the network
} Features;

PORTABLE int features_stride(int dim) {
    return (dim + 7) / 8 * 8;
}

// A vector that is scaled to length 1 is divided by no less.
#define LEAST_LENGTH 1e-6F
