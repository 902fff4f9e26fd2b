// Columns of any values, side by side. It slices, reorders and transposes.
#include "mlp/graph/pass.h"
#include "mlp/nodes/nodes.h"

// One way between an input and the output: for the places from `first` on, where each comes from.
typedef struct Route {
    int first, count;
    const int32_t *map;
} Route;

typedef struct SelectNode {
    Node node;
    Selection selection;
    Route *forward, *backward; // for each input
} SelectNode;

// Sweeps only the route's own places, unless the rest must be cleared or masked.
static void run(const Pass *pass, Route route, FieldVectors from, CellDestination to, int pitch) {
    bool partly = to.accumulate && !to.mask.output;
    pass->ops->select_columns(pass->stream,
                              &(SelectArgs){.grid = pass_grid(pass, partly ? route.count : pitch),
                                            .from = from,
                                            .map = route.map,
                                            .map_first = route.first,
                                            .mapped = route.count,
                                            .to = to,
                                            .first = partly ? route.first : 0,
                                            .pitch = pitch});
}

static void forward(const Node *node, const Pass *pass) {
    const SelectNode *select = (const SelectNode *)node;
    for (int i = 0; i < node->input_count && node->inputs[i].value; i++) {
        run(pass, select->forward[i], value_vectors(node->inputs[i].value),
            (CellDestination){.values = node->output->data, .accumulate = i > 0},
            value_pitch(node->output));
    }
}

static void backward(const Node *node, const Pass *pass) {
    const SelectNode *select = (const SelectNode *)node;
    FieldVectors gradient = {
        .values = node->output->gradient, .fields = 1, .stride = value_pitch(node->output)};
    for (int i = 0; i < node->input_count; i++) {
        const NodeInput *input = &node->inputs[i];
        if (input->wanted) {
            run(pass, select->backward[i], gradient, input_destination(input),
                value_pitch(input->value));
        }
    }
}

// An export counts the columns through all inputs.
static void describe(const Node *node, Json *entry) {
    const Selection *selection = &((const SelectNode *)node)->selection;
    Json *columns = json_list();
    for (int c = 0; c < selection->count; c++) {
        int64_t before = 0;
        for (int i = 0; node->inputs[i].value != selection->columns[c].value; i++) {
            before += value_columns(node->inputs[i].value);
        }
        json_push(columns, json_integer(before + selection->columns[c].column));
    }
    json_set(entry, "columns", columns);
}

void selection_add(const Graph *graph, Selection *selection, Value *value, int first, int count) {
    graph_check_width(graph, (int64_t)selection->count + count);
    for (int column = first; column < first + count; column++) {
        *APPEND(selection->columns, selection->count) = (struct SelectedColumn){value, column};
    }
}

static int place_of(const Value *value, int column) {
    return column / value->width * padded(value->width) + column % value->width;
}

static void add_route(Graph *graph, Route *route, const SelectNode *select, const Value *input,
                      bool back) {
    const Value *output = select->node.output;
    int pitch = value_pitch(back ? input : output), first = pitch, last = 0;
    AUTO_FREE int32_t *map = memset(NEW(int32_t, pitch), -1, (size_t)pitch * sizeof *map);
    for (int c = 0; c < select->selection.count; c++) {
        struct SelectedColumn chosen = select->selection.columns[c];
        if (chosen.value == input) {
            int inside = place_of(input, chosen.column), outside = place_of(output, c);
            int to = back ? inside : outside;
            REQUIRE(map[to] < 0);
            map[to] = back ? outside : inside;
            first = MIN(first, to / 8 * 8);
            last = MAX(last, to);
        }
    }
    *route = (Route){.first = first, .count = padded(last + 1 - first)};
    size_t bytes = (size_t)route->count * sizeof *map;
    graph_add_constant(graph, (void *)&route->map, memory_copy(map + first, bytes), (int64_t)bytes);
}

Value *net_select(Graph *graph, const Selection *selection, int fields) {
    static const NodeKind kind = {.name = "select",
                                  .forward = forward,
                                  .backward = backward,
                                  .describe = describe,
                                  .delivery = DELIVERY_ADDS};
    Value **inputs = NEW(Value *, selection->count + 1);
    int count = 0;
    for (int c = 0; c < selection->count; c++) {
        int known = count - 1;
        while (known >= 0 && inputs[known] != selection->columns[c].value) {
            known--;
        }
        if (known < 0) {
            inputs[count++] = selection->columns[c].value;
        }
    }
    SelectNode *select = graph_add_node(graph, &kind, sizeof *select, inputs[0], inputs[1]);
    select->selection = *selection;
    select->forward = NEW(Route, count);
    select->backward = NEW(Route, count);
    Value *y = graph_add_fields(graph, fields, selection->count / MAX(fields, 1));
    for (int c = 0; c < selection->count; c++) {
        y->origins[c] = selection->columns[c].value->origins[selection->columns[c].column];
    }
    for (int i = 0; i < count; i++) {
        if (i >= 2) {
            graph_add_input(graph, inputs[i]);
        }
        add_route(graph, &select->forward[i], select, inputs[i], false);
        add_route(graph, &select->backward[i], select, inputs[i], true);
    }
    return y;
}
