"""The network in ONNX's operators, with one method for each kind of node."""

from typing import Any

import numpy as np

from .bags import Bags
from .graph import FLOAT, FLOAT_MAX, INT64, Graph
from .table import Table

Node = dict[str, Any]


class Builder:
    """The method node_KIND takes a node and its inputs, and gives its output: [rows, width]."""

    def __init__(self, graph: Graph, model: dict[str, Any], tensors: dict[str, Any]) -> None:
        self.g, self.model, self.tensors, self.network = graph, model, tensors, model["network"]
        self.tables = {name: Table(graph, name, t, tensors) for name, t in model["tables"].items()}
        self.histories: dict[str, tuple[Bags, Table]] = {}  # by the output of their nodes

    def node_dense(self, _: Node) -> str:
        g, rules = self.g, self.model["dense"]
        raw = g.input("dense", FLOAT, ["rows", len(rules["columns"])])
        x = g("Clip", raw, -FLOAT_MAX, FLOAT_MAX)
        if rules["log_shift"] is not None:
            x = g("Log", g("Max", g("Add", x, float(rules["log_shift"])), 1.0))
        x = g("Where", g("IsNaN", raw), float(rules["missing"]), x)
        if rules["mean"] is not None:
            mean, deviation = (np.array(rules[key], "f4") for key in ("mean", "deviation"))
            x = g("Clip", g("Div", g("Sub", x, mean), deviation), -FLOAT_MAX, FLOAT_MAX)
        return x

    def bucket(self, index: int) -> str:
        g, thresholds = self.g, self.model["dense"]["bucket_thresholds"][index]
        x = g("Gather", "dense", index, axis=1)
        edges = np.array([-np.inf, *thresholds], "f4")  # NaN reaches none, which is bucket 0
        return g.count(g("GreaterOrEqual", g("Unsqueeze", x, [1]), edges))

    def bags(self, feature: dict[str, Any]) -> Bags:
        g, name = self.g, f"bags/{feature['column']}"
        ids = g.input(f"{name}/ids", INT64, [f"ids_of_bag_{feature['index']}"])
        return Bags(g, ids, g.input(f"{name}/offsets", INT64, ["rows_plus_1"]))

    def node_features(self, node: Node) -> str:
        g, model, vectors = self.g, self.model, []
        sparse = sum(feature["kind"] == "sparse" for feature in model["features"])
        for feature in model["features"]:
            if feature.get("group", 0) != node.get("group", 0) or "max_length" in feature:
                continue
            table, index = self.tables[feature["table"]], feature["index"]
            if feature["kind"] == "sparse":
                ids = g.input("sparse", INT64, ["rows", sparse])
                vectors.append(table.look_up(g("Gather", ids, index, axis=1)))
            elif feature["kind"] == "bucket":
                vectors.append(table.look_up(self.bucket(index)))
            else:
                mean = table.rules.get("pooling", model["pooling"]) == "mean"
                vectors.append(table.pool(self.bags(feature), mean))
        return g("Concat", *vectors, axis=1)

    def node_history(self, node: Node) -> str:
        """This node, and those after it up to `history_pool`, have a row for each token."""
        feature = self.model["features"][node["column"]]
        bags, table = self.bags(feature), self.tables[feature["table"]]
        bags.keep_newest(table.counted(bags.ids), feature["max_length"])
        tokens = table.look_up(bags.ids)
        self.histories[tokens] = bags, table
        return tokens

    def node_history_pairs(self, _: Node, queries: str, tokens: str) -> str:
        g, (bags, table) = self.g, self.histories[tokens]
        q, h = g("Gather", queries, bags.owners), g("Slice", tokens, [0], [table.rules["dim"]], [1])
        return g("Concat", q, h, g("Sub", q, h), g("Mul", q, h), axis=1)

    def node_history_pool(self, _: Node, scores: str, tokens: str) -> str:
        bags, table = self.histories[tokens]
        return bags.sum(self.g("Mul", bags.softmax(scores), tokens), table.width)

    def linear(self, x: str, layer: str, leaves: tuple[str, ...] = ("weight", "bias")) -> str:
        return self.g("Gemm", x, *(self.tensors[f"{layer}/{leaf}"] for leaf in leaves), transB=1)

    def node_mlp(self, node: Node, x: str) -> str:
        for layer in node["layers"]:
            x = self.linear(x, layer)
            if node.get("self_product"):
                half = len(self.tensors[f"{layer}/bias"]) // 2
                a, g = (self.g("Slice", x, [at], [at + half], [1]) for at in (0, half))
                x = self.g("Concat", a, self.g("Mul", a, g), axis=1)
            if f"{layer}/norm_mean" in self.tensors:
                leaves = ("weight", "bias", "mean", "variance")
                norm = (self.tensors[f"{layer}/norm_{leaf}"] for leaf in leaves)
                epsilon = self.network["batch_norm_epsilon"]
                x = self.g("BatchNormalization", x, *norm, epsilon=epsilon)
            x = self.g("Relu", x)
        return x

    def node_concat(self, _: Node, *inputs: str) -> str:
        return self.g("Concat", *inputs, axis=1)

    def node_dot(self, node: Node, *inputs: str) -> str:
        g, dim = self.g, self.model["embedding_dim"]
        count = len(inputs[:-1]) + len(self.model["features"])
        stacked = g("Reshape", g("Concat", *inputs, axis=1), [0, count, dim])
        products = g("MatMul", stacked, g("Transpose", stacked, perm=[0, 2, 1]))
        i, j = np.tril_indices(count, 0 if node["diagonal"] else -1)
        pairs = g("Gather", g("Reshape", products, [0, count * count]), i * count + j, axis=1)
        return g("Concat", *inputs[:-1], pairs, axis=1)

    def node_cross(self, node: Node, x: str, x0: str) -> str:
        for layer in node["layers"]:
            low_rank = f"{layer}/projection" in self.tensors
            inner = self.linear(x, layer, ("projection",)) if low_rank else x
            x = self.g("Add", self.g("Mul", x0, self.linear(inner, layer)), x)
        return x

    def node_select(self, node: Node, *inputs: str) -> str:
        return self.g("Gather", self.g("Concat", *inputs, axis=1), node["columns"], axis=1)

    def node_affine(self, node: Node, x: str) -> str:
        g, layer, fields, blocks = self.g, node["layers"][0], node["fields"], node["blocks"]
        weight = self.tensors[f"{layer}/weight"]
        out, block_in = weight.shape
        slices = g("Reshape", x, [0, fields, blocks, 1, block_in])
        y = g("MatMul", slices, weight.reshape(blocks, -1, block_in).transpose(0, 2, 1))
        y = g("Reshape", y, [0, fields * out])
        bias = self.tensors.get(f"{layer}/bias")
        return y if bias is None else g("Add", y, np.tile(bias, fields))

    def node_vector(self, node: Node) -> str:
        """One row, which the node that meets the data broadcasts."""
        return self.g.constant(self.tensors[f"{node['layers'][0]}/bias"][None])

    def node_fm(self, node: Node, x: str) -> str:
        g, width = self.g, node["width"]
        fields = g("Reshape", x, [0, node["fields"], width])
        before = g("CumSum", fields, 1, exclusive=1)
        paired = (np.arange(width) < node["pairs"]).astype("f4")
        factors = g("Add", g("Mul", before, paired), 1 - paired)
        return g("ReduceSum", g("Mul", fields, factors), [1], keepdims=0)

    def node_multiply(self, _: Node, a: str, b: str) -> str:
        return self.g("Mul", a, b)

    def node_gate(self, _: Node, a: str, b: str) -> str:
        return self.g("Mul", a, self.g("Mul", self.g("Sigmoid", b), 2.0))

    def node_mixture(self, _: Node, gate: str, *experts: str) -> str:
        g, weights = self.g, self.g("Softmax", gate, axis=1)
        parts = (g("Mul", x, g("Gather", weights, [k], axis=1)) for k, x in enumerate(experts))
        return g("Sum", *parts)

    def node_head(self, node: Node, x: str) -> str:
        return self.linear(x, node["layers"][0])

    def node_sum_head(self, node: Node, *inputs: str) -> str:
        g, bias = self.g, self.tensors[f"{node['layers'][0]}/bias"]
        terms = g("Mul", g("ReduceSum", inputs[-1], [1]), np.eye(len(bias), dtype="f4")[-1])
        return g("Add", terms, self.node_head(node, inputs[0]) if inputs[1:] else bias)

    def node_mean_head(self, node: Node, *inputs: str) -> str:
        return self.g("Mean", *map(self.linear, inputs, node["layers"]))

    def add_outputs(self, task: dict[str, Any], head: Node, logits: str) -> None:
        g, classes = self.g, task["classes"] or 0
        prefix = f"{task['name']}_" if task.get("name") else ""
        if classes > 2:
            all_classes = g("Softmax", logits, axis=1)
            largest = g("ReduceMax", all_classes, axes=[1], keepdims=0)
            g.output(f"{prefix}probability", largest, FLOAT, ["rows"])
            g.output(f"{prefix}class", g("ArgMax", logits, axis=1, keepdims=0), INT64, ["rows"])
            g.output(f"{prefix}probabilities", all_classes, FLOAT, ["rows", classes])
            return
        z = g("Gather", logits, -1, axis=1)
        if task["loss"] == "mse":
            unit = self.tensors[f"{head['layers'][0]}/unit"]
            g.output(f"{prefix}value", g("Mul", z, unit), FLOAT, ["rows"])
            return
        if task["loss"] == "softmax":
            z = g("Sub", z, g("Gather", logits, 0, axis=1))
        # ONNX Runtime's Sigmoid is coarse for the small probabilities that clicks have.
        against = g("Exp", g("Sub", -float(task.get("logit_offset", 0)), z))
        g.output(f"{prefix}probability", g("Reciprocal", g("Add", against, 1.0)), FLOAT, ["rows"])

    def build(self, nodes: list[Node]) -> None:
        values: list[str] = []
        tasks = iter(self.model.get("tasks") or [self.network])
        for node in nodes:
            inputs = (values[number] for number in node["inputs"])
            values.append(getattr(self, f"node_{node['kind']}")(node, *inputs))
            if node["kind"].endswith("head"):
                self.add_outputs(next(tasks), node, values[-1])
