// HSTU's ops around its attention, and those of a softmax over items. A grid has a row for each
// token.
#pragma once

#include "mlp/ops/grid.h"
#include "optim/step.h"
#include "runtime/device/features.h"

enum { MOST_DRAWS = 1024 }; // of a position

// Tokens meet the candidates in equal pieces, of whole groups of so many. Each piece then begins at
// a multiple of 256 bytes, as cuBLAS expects.
enum { TOKEN_GROUP = 16 };

static inline int piece_tokens(int tokens, int64_t most) {
    int64_t groups = divide_up(tokens, TOKEN_GROUP);
    return TOKEN_GROUP * (int)divide_up(groups, divide_up(groups, most / TOKEN_GROUP));
}

// Where the tokens lie. A random number is a function of the seed, the step, and a token's row in
// the whole batch and its position there, so it is the same on any number of ranks.
typedef struct TokenPlaces {
    const int32_t *offsets, *rows; // as PackedHistory has them
    const int32_t *row_numbers;    // in the whole batch
    uint64_t seed;
    const Step *step;
} TokenPlaces;

// output = dropout(scale x an item's vector + its position's). The backward pass gives the items'
// gradient, from which `position_gradients` then sums the positions'.
typedef struct EmbedTokensArgs {
    Grid grid;
    TokenPlaces places;
    int sequences, length;
    float scale, dropout;
    Features items;
    const float *positions; // [length][width]
    void *output;
    const void *gradient;
    float *position_gradient;
} EmbedTokensArgs;

// output = dropout(gate x LN(input)), where LN is over the first `columns` and has no weights. The
// backward pass gives the input's gradient, plus `addend`, and the gate's.
typedef struct LayerNormArgs {
    Grid grid;
    int columns;
    const void *input;
    const void *gate; // [rows][gate_pitch], or NULL
    int gate_pitch;
    TokenPlaces places;
    float dropout;
    void *output;
    const void *gradient, *addend; // the latter may be NULL
    void *input_gradient, *gate_gradient;
} LayerNormArgs;

// output = SiLU(input). The backward pass multiplies `output`, a gradient, by the derivative.
typedef struct SiluArgs {
    Grid grid;
    const void *input;
    void *output;
} SiluArgs;

// Rows of `vectors`, scaled to a length of 1. Row r is vectors[index[r]] or, without an index,
// vectors[r]. It reads zeros if it is not among the first `count`, or if present[r] is negative.
typedef struct UnitRows {
    const void *vectors;
    const int32_t *index, *present; // either may be NULL
    int count;
} UnitRows;

// The forward pass fills one of `output` and `scores`. The backward pass takes
// gradient + factors[r] x other, of which either term may be absent, back to `input_gradient`.
typedef struct UnitVectorsArgs {
    Grid grid;
    UnitRows rows;
    void *output;
    float *scores; // [rows][columns], without padding
    int columns;
    const void *gradient;
    Type gradient_type;
    const float *factors;
    const void *other;
    void *input_gradient; // [count][width]
} UnitVectorsArgs;

// The cross-entropy of each token's next item against candidates, where a logit is a product of two
// unit vectors times `sharpness`. A candidate that is the next item itself is left out.
typedef struct ItemLoss {
    Grid grid;
    const int32_t *rows;           // negative for padding, which gets zeros in all results
    const void *outputs, *targets; // [rows][width]
    const int32_t *target_keys, *candidate_keys; // which are equal for the same item
    int candidates;
    float sharpness;
    const float *scale;    // one number, that multiplies the losses
    float *losses;         // [rows]
    float *target_factors; // [rows]: the derivative by a token's product with its next item
} ItemLoss;

// Against all the candidates. `gradient` gets the derivatives by their products.
typedef struct SharedSoftmaxArgs {
    ItemLoss loss;
    const float *products; // [rows][candidates, padded]
    void *gradient;
} SharedSoftmaxArgs;

// Against `draws` of them, drawn for each token uniformly and with replacement. The gradients lack
// the terms of target_factors.
typedef struct SampledSoftmaxArgs {
    ItemLoss loss;
    TokenPlaces places;
    int draws;
    Precision precision;
    const void *vectors;       // [candidates, padded][width]
    void *output_gradient;     // [rows][width]
    float *candidate_gradient; // as `vectors`
    void *workspace;           // with undefined content
    int64_t workspace_bytes; // at least 8 x `draws`, and TOKEN_GROUP rows of the padded candidates
} SampledSoftmaxArgs;

#define HSTU_OPS(OP)                           \
    OP(embed_tokens, EmbedTokensArgs)          \
    OP(embed_tokens_backward, EmbedTokensArgs) \
    OP(position_gradients, EmbedTokensArgs)    \
    OP(layer_norm, LayerNormArgs)              \
    OP(layer_norm_backward, LayerNormArgs)     \
    OP(silu, SiluArgs)                         \
    OP(silu_backward, SiluArgs)                \
    OP(unit_vectors, UnitVectorsArgs)          \
    OP(unit_vectors_backward, UnitVectorsArgs) \
    OP(shared_softmax, SharedSoftmaxArgs)      \
    OP(sampled_softmax, SampledSoftmaxArgs)
