// Where a value's columns come from. A label names a column by its meaning, so it stays the same in
// a graph of other input columns, and mlp/graph/inherit.h finds a weight's place by it.
#pragma once

#include "mlp/graph/spec.h"

typedef struct Graph Graph;
typedef struct Value Value;

typedef struct ColumnOrigin {
    uint64_t label;
    const NetColumn *column; // it is zero wherever this one's vector is; or NULL
} ColumnOrigin;

// These label the latest node's output, which until then has units of the node's own.
void origins_of_dense(const Graph *graph, Value *y);
void origins_of_column(Value *y, int field, const NetColumn *column);

// From `first` on, `y` has the columns of `x`, which may be NULL. Returns where they end.
int origins_copy(Value *y, int first, const Value *x);

// `y` has a column for each of those of `x`; in the second, that one times something.
void origins_follow(Value *y, const Value *x);
void origins_scale(Value *y, const Value *x);

// Each column of `y` is a linear map of all of `x`, without a bias.
void origins_project(Value *y, const Value *x);

// That of a product of two columns, in either order.
ColumnOrigin origin_of_product(ColumnOrigin a, ColumnOrigin b);

// The name PREFIX/NUMBER, for layers that belong to an embedded column and move with it.
const char *origins_column_layer(Graph *graph, const char *prefix, int column);

// The label of a tensor, by its name.
uint64_t origins_tensor_label(const Graph *graph, const char *name);

static inline bool origin_is_zero(ColumnOrigin origin) {
    return origin.column && origin.column->is_zero;
}
