#include "mlp/graph/inherit.h"

#include <stdlib.h>

typedef struct LabelPlace {
    uint64_t label;
    int64_t place;
} LabelPlace;

static int compare_labels(const void *a, const void *b) {
    uint64_t x = ((const LabelPlace *)a)->label, y = ((const LabelPlace *)b)->label;
    return (x > y) - (x < y);
}

static int compare_places(const void *a, const void *b) {
    int64_t x = ((const LabelPlace *)a)->place, y = ((const LabelPlace *)b)->place;
    int order = compare_labels(a, b);
    return order ? order : (x > y) - (x < y);
}

static LabelPlace *sort_labels(const ColumnOrigin *origins, int64_t count) {
    LabelPlace *sorted = NEW(LabelPlace, count);
    for (int64_t i = 0; i < count; i++) {
        sorted[i] = (LabelPlace){origins[i].label, i};
    }
    qsort(sorted, (size_t)count, sizeof *sorted, compare_places);
    return sorted;
}

// For each place, the old one or -1. Without origins the places stay; equal labels go in order.
static int64_t *find_places(const ColumnOrigin *origins, int64_t count, const ColumnOrigin *old,
                            int64_t old_count) {
    int64_t *places = NEW(int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        places[i] = origins ? -1 : i;
    }
    if (!origins) {
        return places;
    }
    AUTO_FREE LabelPlace *a = sort_labels(origins, count), *b = sort_labels(old, old_count);
    for (int64_t i = 0, j = 0; i < count && j < old_count;) {
        int order = compare_labels(&a[i], &b[j]);
        if (order == 0) {
            places[a[i].place] = b[j].place;
        }
        i += order <= 0;
        j += order >= 0;
    }
    return places;
}

static const Tensor *find_tensor(const Graph *graph, uint64_t label) {
    for (int i = 0; i < graph->tensor_count; i++) {
        if (graph->tensors[i]->label == label) {
            return graph->tensors[i];
        }
    }
    return NULL;
}

static bool fits(const Tensor *a, const Tensor *b) {
    return a->node->kind == b->node->kind &&
           (a->row_origins ? b->row_origins != NULL : !b->row_origins && a->rows == b->rows) &&
           (a->input ? b->input != NULL : !b->input && a->columns == b->columns);
}

// A layer that only one graph has must read nothing that the other has too.
static const Tensor *find_misfit(const Graph *graph, const Graph *other) {
    AUTO_FREE LabelPlace *known = NULL;
    int64_t count = 0;
    for (int v = 0; v < other->value_count; v++) {
        for (int i = 0; i < value_columns(other->values[v]); i++) {
            APPEND(known, count)->label = other->values[v]->origins[i].label;
        }
    }
    REQUIRE(known);
    qsort(known, (size_t)count, sizeof *known, compare_labels);
    for (int t = 0; t < graph->tensor_count; t++) {
        const Tensor *tensor = graph->tensors[t], *twin = find_tensor(other, tensor->label);
        bool misfit = twin && !fits(tensor, twin);
        for (int64_t i = 0; !twin && tensor->input && i < tensor->columns; i++) {
            LabelPlace key = {.label = tensor->input->origins[i].label};
            misfit |= bsearch(&key, known, (size_t)count, sizeof key, compare_labels) != NULL;
        }
        if (misfit) {
            return tensor;
        }
    }
    return NULL;
}

Inheritance inheritance_make(const Graph *graph, const Graph *old) {
    const Tensor **sources = NEW(const Tensor *, graph->tensor_count);
    for (int i = 0; i < graph->tensor_count; i++) {
        sources[i] = find_tensor(old, graph->tensors[i]->label);
    }
    const Tensor *misfit = find_misfit(graph, old);
    return (Inheritance){.graph = graph,
                         .old = old,
                         .sources = sources,
                         .misfit = misfit ? misfit : find_misfit(old, graph)};
}

void inheritance_apply(const Inheritance *inheritance, int number, bool is_state, int64_t rows,
                       const float *old_values, float *values) {
    const Tensor *tensor = inheritance->graph->tensors[number], *old = inheritance->sources[number];
    const ColumnOrigin *inputs = tensor->input ? tensor->input->origins : NULL;
    int64_t width = MAX(tensor->columns, 1), old_width = MAX(old->columns, 1);
    AUTO_FREE int64_t *old_rows =
        find_places(tensor->row_origins, rows, old->row_origins, old->rows);
    AUTO_FREE int64_t *old_columns =
        find_places(inputs, width, inputs ? old->input->origins : NULL, old_width);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; old_rows[row] >= 0 && column < width; column++) {
            float *value = &values[row * width + column];
            if (old_columns[column] >= 0) {
                *value = old_values[old_rows[row] * old_width + old_columns[column]];
            } else if (!is_state && inputs && !origin_is_zero(inputs[column])) {
                *value = 0;
            }
        }
    }
}

LostVector inheritance_lost_vector(const Inheritance *inheritance, int bias) {
    const Tensor *old = inheritance->sources[bias], *weights = old ? old->bias_of : NULL;
    const Tensor *vector = weights && weights->input ? weights->input->vector : NULL;
    bool lost = vector && !find_tensor(inheritance->graph, vector->label);
    return lost ? (LostVector){vector, weights} : (LostVector){0};
}
