#include "mlp/models/parts.h"

static void select_of_features(Graph *graph, Selection *selection, int column, int first,
                               int count) {
    const NetColumn *place = &graph->spec.columns[column];
    Value *features = net_features(graph, place->group);
    selection_add(graph, selection, features, place->field * features->width + first, count);
}

// A history's whole rows, pooled by DIN's attention. The softmax would cancel a bias of the scores.
static Value *attend(Graph *graph, int column) {
    const NetColumn *place = &graph->spec.columns[column];
    MlpSpec mlp = {.name = origins_column_layer(graph, "attention", column),
                   .widths = graph->spec.model.attention_mlp};
    AffineSpec score = {
        .name = text_format("%s/%d", mlp.name, mlp.widths.count), .width = 1, .no_bias = true};
    Selection query = {0};
    select_of_features(graph, &query, place->query, 0, place->dim);
    Value *queries = net_select(graph, &query, 0), *history = net_history(graph, column);
    Value *hidden = net_mlp(graph, net_history_pairs(graph, queries, history), mlp);
    return net_history_pool(graph, net_affine(graph, hidden, score), history);
}

void select_of_column(Graph *graph, Selection *selection, int column, int first, int count) {
    const NetColumn *place = &graph->spec.columns[column];
    REQUIRE(first + count <= graph->spec.groups[place->group].width);
    if (!place->is_history) {
        select_of_features(graph, selection, column, first, count);
        return;
    }
    if (!graph->attended[column]) {
        graph->attended[column] = attend(graph, column);
    }
    selection_add(graph, selection, graph->attended[column], first, count);
}

// Whether the features are one group, whose rows are embeddings of `dim` and `extra` values more.
static bool rows_are(const Graph *graph, int dim, int extra) {
    const NetSpec *spec = &graph->spec;
    bool same = spec->group_count == 1 && spec->groups[0].width == dim + extra;
    for (int c = 0; c < spec->column_count; c++) {
        same &= spec->columns[c].dim == dim && !spec->columns[c].is_history;
    }
    return same;
}

Value *embeddings_flat(Graph *graph, Value *lead) {
    if (rows_are(graph, graph->spec.columns[0].dim, 0)) {
        return net_concat(graph, lead, net_features(graph, 0));
    }
    Selection selection = {0};
    selection_add(graph, &selection, lead, 0, lead ? lead->width : 0);
    for (int c = 0; c < graph->spec.column_count; c++) {
        select_of_column(graph, &selection, c, 0, graph->spec.columns[c].dim);
    }
    return net_select(graph, &selection, 0);
}

static Value *project(Graph *graph, int column, int width) {
    Selection own = {0};
    select_of_column(graph, &own, column, 0, graph->spec.columns[column].dim);
    return net_affine(graph, net_select(graph, &own, 0),
                      (AffineSpec){.name = origins_column_layer(graph, "projection", column),
                                   .width = width,
                                   .no_bias = true});
}

Value *embeddings_as_fields(Graph *graph, int extra) {
    int dim = graph->spec.model.embedding_dim;
    if (rows_are(graph, dim, extra)) {
        return net_features(graph, 0);
    }
    Selection selection = {0};
    for (int c = 0; c < graph->spec.column_count; c++) {
        int own = graph->spec.columns[c].dim;
        if (own == dim) {
            select_of_column(graph, &selection, c, 0, dim);
        } else {
            selection_add(graph, &selection, project(graph, c, dim), 0, dim);
        }
        select_of_column(graph, &selection, c, own, extra);
    }
    Value *fields = net_select(graph, &selection, graph->spec.column_count);
    graph_add_identity_index(graph, fields);
    return fields;
}

ExtraParts first_order_parts(const ModelSpec *spec, UNUSED const char *column, UNUSED int dim) {
    return (ExtraParts){.count = 1, .width = spec->first_order_width};
}

Value *first_order_sum(Graph *graph) {
    const NetSpec *spec = &graph->spec;
    int width = spec->model.first_order_width;
    Selection weights = {0};
    for (int c = 0; c < spec->column_count; c++) {
        int first = spec->groups[spec->columns[c].group].width - width;
        select_of_column(graph, &weights, c, first, width);
    }
    return net_fm(graph, net_select(graph, &weights, spec->column_count), 0);
}

MlpSpec top_mlp(const ModelSpec *spec, const char *name) {
    return (MlpSpec){.name = name,
                     .widths = spec->top_mlp,
                     .dropout = spec->dropout,
                     .batch_norm = spec->batch_norm};
}

MlpSpec second_mlp(const ModelSpec *spec) {
    return (MlpSpec){.name = "second",
                     .widths = spec->second_mlp,
                     .dropout = spec->second_dropout,
                     .batch_norm = spec->batch_norm};
}

void require_layer(const Graph *graph, const char *key, Widths widths) {
    if (widths.count == 0) {
        graph_refuse(graph, key, "this model needs a layer");
    }
}

Value *beside(Graph *graph, Value *a, Value *b) {
    return a && b ? net_concat(graph, a, b) : a ? a : b;
}

const char *task_prefix(const Task *task) {
    return task->name ? text_format("tasks/%s", task->name) : "top";
}

void add_heads(Graph *graph, int number, HeadSpec spec) {
    const NetSpec *net = &graph->spec;
    // Random weights on a few raw dense values would start a linear model far off.
    int raw = spec.hidden && !spec.hidden->node->learns ? spec.hidden->width : 0;
    if (spec.terms && net->model.first_order_width > 1) {
        spec = (HeadSpec){.hidden = beside(graph, spec.hidden, spec.terms)};
    }
    for (const Task *task = net->tasks; task < net->tasks + net->task_count; task++) {
        HeadSpec head = spec.second && task->classes > 2
                            ? (HeadSpec){.hidden = beside(graph, spec.hidden, spec.second)}
                            : spec;
        head.layer = text_format("%s/%d", task_prefix(task), task->name ? 0 : number);
        head.second_layer = text_format("%s/second", task_prefix(task));
        net_head(graph, task, head);
        if (raw) {
            graph_tensor(graph, head.layer, "weight")->zero_columns = raw;
        }
    }
}

void add_tower(Graph *graph, const Task *task, Value *x) {
    MlpSpec tower = top_mlp(&graph->spec.model, task_prefix(task));
    net_head(graph, task,
             (HeadSpec){.layer = text_format("%s/%d", tower.name, tower.widths.count),
                        .hidden = net_mlp(graph, x, tower)});
}

void add_experts(Graph *graph, const char *name, Value *x, int count, Value **experts) {
    const ModelSpec *spec = &graph->spec.model;
    require_layer(graph, "model.expert_mlp", spec->expert_mlp);
    for (int i = 0; i < count; i++) {
        MlpSpec expert = top_mlp(spec, text_format("%s/%d", name, i));
        expert.widths = spec->expert_mlp;
        experts[i] = net_mlp(graph, x, expert);
    }
}

Value *mix_experts(Graph *graph, const char *name, Value *x, int count, Value *const *experts) {
    return net_mixture(graph, net_affine(graph, x, (AffineSpec){.name = name, .width = count}),
                       experts);
}
