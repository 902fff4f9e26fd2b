// FinalMLP: two MLPs, each of the input behind a gate of its own, joined by a bilinear form.
#include "mlp/models/models.h"

#include <strings.h>

enum { MOST_BILINEAR_PAIRS = 1 << 24 };

static bool is_listed(const Names *names, const char *column) {
    for (int i = 0; i < names->count; i++) {
        if (strcasecmp(names->items[i], column) == 0) {
            return true;
        }
    }
    return false;
}

// Each gate has embeddings of its own for the columns that it reads.
static ExtraParts gate_embeddings(const ModelSpec *spec, const char *column, int dim) {
    int count =
        is_listed(&spec->gate_columns, column) + is_listed(&spec->second_gate_columns, column);
    return (ExtraParts){.count = count, .width = dim};
}

static Value *gate_input(Graph *graph, const ModelSpec *spec, int stream) {
    const Names *chosen = stream ? &spec->second_gate_columns : &spec->gate_columns;
    if (chosen->count == 0) {
        return net_vector(graph, text_format("gate/%d/vector", stream), spec->embedding_dim);
    }
    Names known = {0};
    Selection selection = {0};
    for (int c = 0; c < graph->spec.column_count; c++) {
        const NetColumn *column = &graph->spec.columns[c];
        int part = 1 + (stream && is_listed(&spec->gate_columns, column->name));
        if (is_listed(chosen, column->name)) {
            select_of_column(graph, &selection, c, part * column->dim, column->dim);
        }
        names_add(&known, column->name);
    }
    for (int i = 0; i < chosen->count; i++) {
        if (!is_listed(&known, chosen->items[i])) {
            graph_refuse(graph, stream ? "model.second_gate_columns" : "model.gate_columns",
                         "there is no column of ids named '%s'; the nearest is '%s'",
                         chosen->items[i], names_nearest(&known, chosen->items[i]));
        }
    }
    return net_select(graph, &selection, 0);
}

static Value *gated(Graph *graph, const ModelSpec *spec, Value *x, int stream) {
    const char *name = text_format("gate/%d", stream);
    Value *hidden = net_mlp(graph, gate_input(graph, spec, stream),
                            (MlpSpec){.name = name, .widths = spec->gate_mlp});
    AffineSpec last = {
        .name = text_format("%s/%d", name, spec->gate_mlp.count), .width = x->width, .like = x};
    return net_gate(graph, x, net_affine(graph, hidden, last));
}

// The columns of (B a) b add up to the forms of all heads.
static Value *bilinear(Graph *graph, Value *a, Value *b, int heads) {
    int64_t pairs = (int64_t)a->width * b->width;
    if (a->width % heads != 0 || b->width % heads != 0) {
        graph_refuse(graph, "model.heads", "it must divide the streams' last widths, %d and %d",
                     a->width, b->width);
    }
    if (pairs > MOST_BILINEAR_PAIRS) {
        graph_refuse(graph, "model.top_mlp",
                     "the product of the streams' last widths may be at most %d",
                     MOST_BILINEAR_PAIRS);
    }
    Value *mapped = net_affine(
        graph, a,
        (AffineSpec){.name = "bilinear", .width = b->width, .no_bias = true, .blocks = heads});
    Tensor *weight = graph_tensor(graph, "bilinear", "weight");
    weight->filling = FILL_NORMAL;
    weight->scale = (float)sqrt(2 / ((double)pairs / heads + 1)); // Xavier's, for one output
    return net_multiply(graph, mapped, b);
}

static void build(Graph *graph, const ModelSpec *spec) {
    require_layer(graph, "model.top_mlp", spec->top_mlp);
    require_layer(graph, "model.second_mlp", spec->second_mlp);
    Value *x = embeddings_flat(graph, net_dense(graph));
    Value *first = net_mlp(graph, gated(graph, spec, x, 0), top_mlp(spec, "top"));
    Value *second = net_mlp(graph, gated(graph, spec, x, 1), second_mlp(spec));
    Value *terms = bilinear(graph, first, second, spec->heads);
    add_heads(graph, spec->top_mlp.count,
              (HeadSpec){.hidden = net_concat(graph, first, second), .terms = terms});
}

const ModelKind model_finalmlp = {
    .build = build,
    .keys = (const char *[]){"embedding_dim", "top_mlp", "dropout", "batch_norm", "second_mlp",
                             "second_dropout", "gate_mlp", "gate_columns", "second_gate_columns",
                             "heads", NULL},
    .extra_parts = gate_embeddings};
