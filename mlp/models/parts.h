// What several models are made of, above single nodes.
#pragma once

#include "mlp/nodes/nodes.h"

// Adds `count` values of an embedded column's vector, from `first` on. A history's vector is pooled
// by attention.
void select_of_column(Graph *graph, Selection *selection, int column, int first, int count);

// The matrix `lead`, which may be NULL, and then the embeddings, each at its own width.
Value *embeddings_flat(Graph *graph, Value *lead);

// The embeddings as fields of model.embedding_dim, each followed by `extra` values of its row. One
// of another width passes through a learned projection.
Value *embeddings_as_fields(Graph *graph, int extra);

// A weight for each id and logit, in the rows behind the embedding; and their sum over the columns.
ExtraParts first_order_parts(const ModelSpec *spec, const char *column, int dim);
Value *first_order_sum(Graph *graph);

// The MLP of model.top_mlp, and that of model.second_mlp.
MlpSpec top_mlp(const ModelSpec *spec, const char *name);
MlpSpec second_mlp(const ModelSpec *spec);
void require_layer(const Graph *graph, const char *key, Widths widths);

// Two matrices side by side, either of which may be NULL.
Value *beside(Graph *graph, Value *a, Value *b);

// What the names of a task's own layers begin with.
const char *task_prefix(const Task *task);

// A head for each task, as HeadSpec has it, in the layer `number` of its prefix. Where terms or a
// second stream cannot give all logits, they join the hidden layer.
void add_heads(Graph *graph, int number, HeadSpec spec);

// MMoE's and PLE's. A task's tower and its head:
void add_tower(Graph *graph, const Task *task, Value *x);
// `count` experts of `x`, named NAME/0..., which go to `experts`:
void add_experts(Graph *graph, const char *name, Value *x, int count, Value **experts);
// Their mixture by a gate of `x`, in the layer NAME:
Value *mix_experts(Graph *graph, const char *name, Value *x, int count, Value *const *experts);
