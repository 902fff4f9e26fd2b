#include "mlp/graph/graph.h"
#include "runtime/base/random.h"

static uint64_t column_label(const NetColumn *column) {
    return random_seed_for(hash_pair(column->is_replaced, 0), column->name);
}

void origins_of_dense(const Graph *graph, Value *y) {
    for (int i = 0; i < graph->spec.dense_names.count; i++) {
        y->origins[i].label = random_seed_for(1, graph->spec.dense_names.items[i]);
    }
}

void origins_of_column(Value *y, int field, const NetColumn *column) {
    uint64_t label = column_label(column);
    for (int i = 0; i < y->width; i++) {
        y->origins[field * y->width + i] = (ColumnOrigin){hash_pair(label, (uint64_t)i), column};
    }
}

int origins_copy(Value *y, int first, const Value *x) {
    for (int i = 0; x && i < value_columns(x); i++) {
        y->origins[first++] = x->origins[i];
    }
    return first;
}

void origins_follow(Value *y, const Value *x) {
    REQUIRE(value_columns(y) == value_columns(x));
    uint64_t seed = y->origins[0].label;
    for (int i = 0; i < value_columns(y); i++) {
        y->origins[i].label = hash_pair(seed, x->origins[i].label);
    }
}

void origins_scale(Value *y, const Value *x) {
    origins_follow(y, x);
    for (int i = 0; i < value_columns(y); i++) {
        y->origins[i].column = x->origins[i].column;
    }
}

void origins_project(Value *y, const Value *x) {
    const NetColumn *column = x->origins[0].column;
    for (int i = 0; i < value_columns(x); i++) {
        column = x->origins[i].column == column ? column : NULL;
    }
    for (int i = 0; i < value_columns(y); i++) {
        y->origins[i].column = column;
    }
}

ColumnOrigin origin_of_product(ColumnOrigin a, ColumnOrigin b) {
    return (ColumnOrigin){hash_pair(MIN(a.label, b.label), MAX(a.label, b.label)),
                          origin_is_zero(b) ? b.column : a.column};
}

const char *origins_column_layer(Graph *graph, const char *prefix, int column) {
    const char *name = text_format("%s/%d", prefix, column);
    *APPEND(graph->column_layers, graph->column_layer_count) = (struct ColumnLayer){
        name, random_seed_for(column_label(&graph->spec.columns[column]), prefix)};
    return name;
}

uint64_t origins_tensor_label(const Graph *graph, const char *name) {
    for (int i = graph->column_layer_count - 1; i >= 0; i--) {
        const struct ColumnLayer *layer = &graph->column_layers[i];
        size_t length = strlen(layer->name);
        if (text_starts_with(name, layer->name) && name[length] == '/') {
            return random_seed_for(layer->label, name + length);
        }
    }
    return random_seed_for(2, name);
}
