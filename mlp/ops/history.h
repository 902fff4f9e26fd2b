// The ops of DIN's attention, with which a row pools its history.
#pragma once

#include "mlp/ops/grid.h"

// A batch's tokens lie row after row, and padding follows them.
typedef struct HistoryTokens {
    const int32_t *offsets; // [rows + 1]: where a row's tokens begin
    const int32_t *rows;    // [tokens]: whose token it is, or -1 for padding
    FieldVectors vectors;   // one field for each token but the padding
} HistoryTokens;

// With q as the query of a token's row, and h as the first `dim` values of its vector:
//
//   op                       grid             gives
//   history_pairs            tokens x 4 dim   output = [q, h, q - h, q h], or zeros for padding
//   history_pairs_backward   tokens x stride  the vectors' gradient, in `to`
//   history_query_backward   rows x dim       the queries' gradient, in `to`
typedef struct HistoryPairsArgs {
    Grid grid;
    HistoryTokens history;
    int dim;
    const void *queries; // [rows][dim]
    void *output;
    const void *gradient;
    CellDestination to;
} HistoryPairsArgs;

//   op                       grid             gives
//   history_softmax          rows x 8         weights = the softmax of the scores of a row's tokens
//   history_pool             rows x stride    output = the weighted sum of their vectors
//   history_pool_backward    tokens x stride  the vectors' gradient, in `to`
//   history_score_backward   tokens x 8       the scores' gradient, in `to`
typedef struct HistoryPoolArgs {
    Grid grid;
    HistoryTokens history;
    const void *scores; // [tokens][8], of which the first column counts
    float *weights;     // [tokens]
    void *output;
    const void *gradient;
    CellDestination to;
} HistoryPoolArgs;
