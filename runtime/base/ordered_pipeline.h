// Runs a stream of pieces through three stages on threads. The first and the last see the pieces
// one at a time and in order, so the result does not depend on the number of threads.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct OrderedPipeline {
    void *context;
    size_t piece_bytes; // of a piece's struct, which starts zeroed and is used again and again
    bool (*begin)(void *context, void *piece); // false at the end of the stream
    void (*work)(void *context, void *piece);  // in parallel
    void (*finish)(void *context, void *piece);
    // When all pieces are finished, on the caller's thread: whether more can now begin. Optional.
    bool (*refill)(void *context);
} OrderedPipeline;

// The stages run in a scope that ends with the stream, and frees what the pieces hold.
void ordered_pipeline_run(const OrderedPipeline *pipeline, int threads);
