"""Scores a data file in PyTorch with the output of `dlrm export`.

python score_export.py EXPORT DATA.h5
"""

import json
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

Node = dict[str, Any]


def dlrm_nodes(network: dict[str, Any]) -> list[Node]:
    """The nodes of an export that lists none. Without layers, `cross` and `mlp` change nothing."""
    nodes: list[Node] = []

    def add(kind: str, *inputs: int, part: str = "", span: slice = slice(None)) -> int:
        layers = [f"{part}/{k}" for k in range(network[f"{part}_layers"] if part else 0)]
        nodes.append({"kind": kind, "inputs": inputs, "layers": layers[span]})
        return len(nodes) - 1

    bottom = [add("mlp", add("dense"), part="bottom")] if network["bottom_layers"] else []
    x = add("dot" if network["interaction"] == "dot" else "concat", *bottom, add("features"))
    nodes[x]["diagonal"] = network["dot_diagonal"]
    x = add("mlp", add("cross", x, x, part="cross"), part="top", span=slice(-1))
    add("head", x, part="top", span=slice(-1, None))
    return nodes


class Dlrm:
    """Takes arrays named as in a data file: dense, sparse, bags/NAME/ids and bags/NAME/offsets."""

    def __init__(self, directory: Path) -> None:
        path = directory / "model.json"
        self.model = json.loads(path.read_bytes())
        if self.model["version"] > 3:
            raise ValueError(f"{path}: version {self.model['version']} needs a newer reader")
        if self.model["network"].get("loss") == "next_item":
            raise ValueError(f"{path}: this reader lacks HSTU; use `dlrm predict --top`")
        self.nodes = self.model.get("nodes") or dlrm_nodes(self.model["network"])
        for node in self.nodes:
            if not hasattr(self, f"node_{node['kind']}"):
                raise ValueError(f"{path}: a node of kind '{node['kind']}' needs a newer reader")
        self.network, self.w = self.model["network"], load_file(directory / "model.safetensors")
        self.row_of = {
            table: {key: row for row, key in enumerate(self.w[f"{table}/ids"].tolist())}
            for table in self.model["tables"]
        }

    def bags(self, feature: dict[str, Any], data: Any) -> list[Any]:
        """The ids of each row."""
        index, bag = feature["index"], "bags/" + feature["column"].replace("/", "%2F")
        if feature["kind"] == "bag":
            return list(np.split(data[f"{bag}/ids"][:], data[f"{bag}/offsets"][1:-1]))
        if feature["kind"] == "sparse":
            return list(data["sparse"][:, index : index + 1])
        x = data["dense"][:, index : index + 1].astype("f4")
        thresholds = np.array(self.model["dense"]["bucket_thresholds"][index], "f4")
        return list(np.where(np.isnan(x), 0, 1 + np.searchsorted(thresholds, x, "right")))

    def read_rows(self, table: str, rows: Tensor) -> Tensor:
        values = self.w[f"{table}/weights"][rows].float()
        if self.model.get("row_type") != "int8":
            return values
        scales, offsets = self.w[f"{table}/scales"], self.w[f"{table}/offsets"]
        return values * scales[rows, None] + offsets[rows, None]

    def look_up(self, feature: dict[str, Any], data: Any) -> tuple[Tensor, Tensor]:
        """The vectors of a column's ids, and their number in each row."""
        table, bags = feature["table"], self.bags(feature, data)
        rules, row_of = self.model["tables"][table], self.row_of[table]
        modulus, padding = int(rules["modulus"] or 2**64), int(rules["padding_id"] or -1)
        keys = [[i % modulus for i in bag.astype("u8").tolist() if i != padding] for bag in bags]
        if "max_length" in feature:
            keys = [bag[-feature["max_length"] :] for bag in keys]
        rows = torch.tensor([row_of.get(key, -1) for bag in keys for key in bag], dtype=torch.long)
        vectors = torch.zeros(len(rows), self.w[f"{table}/weights"].shape[1])
        vectors[rows >= 0] = self.read_rows(table, rows[rows >= 0])
        if rules["unseen"] == "rare":
            vectors[rows < 0] = self.w[f"{table}/rare"].float()
        return vectors, torch.tensor(list(map(len, keys)))

    def pool(self, feature: dict[str, Any], data: Any) -> Tensor:
        vectors, lengths = self.look_up(feature, data)
        mode = self.model["tables"][feature["table"]].get("pooling", self.model["pooling"])
        offsets = lengths.cumsum(0) - lengths
        return functional.embedding_bag(torch.arange(len(vectors)), vectors, offsets, mode=mode)

    def linear(self, x: Tensor, layer: str) -> Tensor:
        return functional.linear(x, self.w[f"{layer}/weight"], self.w[f"{layer}/bias"])

    def node_dense(self, _: Node, data: Any) -> Tensor:
        raw = torch.tensor(data["dense"][:], dtype=torch.float32)
        rules, x = self.model["dense"], raw.nan_to_num()
        if rules["log_shift"] is not None:
            x = (x + rules["log_shift"]).clamp(min=1).log()
        x = torch.where(raw.isnan(), rules["missing"], x)
        if rules["mean"] is not None:
            x = (x - torch.tensor(rules["mean"])) / torch.tensor(rules["deviation"])
        return x

    def node_features(self, node: Node, data: Any) -> Tensor:
        features = [f for f in self.model["features"] if f.get("group", 0) == node.get("group", 0)]
        return torch.cat([self.pool(f, data) for f in features if "max_length" not in f], 1)

    def node_history(self, node: Node, data: Any) -> tuple[Tensor, Tensor]:
        return self.look_up(self.model["features"][node["column"]], data)

    def node_history_pairs(
        self, _: Node, queries: Tensor, history: tuple[Tensor, Tensor]
    ) -> Tensor:
        vectors, lengths = history
        q, h = queries.repeat_interleave(lengths, 0), vectors[:, : queries.shape[1]]
        return torch.cat([q, h, q - h, q * h], 1)

    def node_history_pool(self, _: Node, scores: Tensor, history: tuple[Tensor, Tensor]) -> Tensor:
        vectors, lengths = history[0], history[1].tolist()
        rows = zip(scores[:, 0].split(lengths), vectors.split(lengths), strict=True)
        return torch.stack([score.softmax(0) @ tokens for score, tokens in rows])

    def node_mlp(self, node: Node, x: Tensor) -> Tensor:
        for layer in node["layers"]:
            x = self.linear(x, layer)
            if node.get("self_product"):
                a, g = x.chunk(2, 1)
                x = torch.cat([a, a * g], 1)
            if f"{layer}/norm_mean" in self.w:
                leaves = ("mean", "variance", "weight", "bias")
                norm = (self.w[f"{layer}/norm_{leaf}"] for leaf in leaves)
                x = functional.batch_norm(x, *norm, eps=self.network["batch_norm_epsilon"])
            x = x.relu()
        return x

    def node_concat(self, _: Node, *inputs: Tensor) -> Tensor:
        return torch.cat(inputs, 1)

    def node_dot(self, node: Node, *inputs: Tensor) -> Tensor:
        stacked = torch.stack(torch.cat(inputs, 1).split(self.model["embedding_dim"], 1), 1)
        i, j = torch.tril_indices(stacked.shape[1], stacked.shape[1], 0 if node["diagonal"] else -1)
        return torch.cat([*inputs[:-1], (stacked @ stacked.mT)[:, i, j]], 1)

    def node_cross(self, node: Node, x: Tensor, x0: Tensor) -> Tensor:
        for layer in node["layers"]:
            projection = self.w.get(f"{layer}/projection")
            x = x0 * self.linear(x if projection is None else x @ projection.T, layer) + x
        return x

    def node_select(self, node: Node, *inputs: Tensor) -> Tensor:
        return torch.cat(inputs, 1)[:, node["columns"]]

    def node_affine(self, node: Node, x: Tensor) -> Tensor:
        layer, fields = node["layers"][0], x.unflatten(1, (node["fields"], -1))
        weight = torch.block_diag(*self.w[f"{layer}/weight"].chunk(node["blocks"]))  # type: ignore[no-untyped-call,unused-ignore]
        return functional.linear(fields, weight, self.w.get(f"{layer}/bias")).flatten(1)

    def node_vector(self, node: Node, _: Any) -> Tensor:
        return self.w[f"{node['layers'][0]}/bias"][None]

    def node_fm(self, node: Node, x: Tensor) -> Tensor:
        fields, pairs = x.unflatten(1, (node["fields"], -1)), node["pairs"]
        products = fields[:, 1:, :pairs] * fields[:, :-1, :pairs].cumsum(1)
        return torch.cat([products.sum(1), fields[:, :, pairs:].sum(1)], 1)

    def node_multiply(self, _: Node, a: Tensor, b: Tensor) -> Tensor:
        return a * b

    def node_gate(self, _: Node, a: Tensor, b: Tensor) -> Tensor:
        return a * 2 * b.sigmoid()

    def node_mixture(self, _: Node, gate: Tensor, *experts: Tensor) -> Tensor:
        return (torch.stack(experts, 1) * gate.softmax(1)[:, :, None]).sum(1)

    def node_head(self, node: Node, x: Tensor) -> Tensor:
        return self.linear(x, node["layers"][0])

    def node_sum_head(self, node: Node, *inputs: Tensor) -> Tensor:
        bias = self.w[f"{node['layers'][0]}/bias"]
        terms = functional.pad(inputs[-1].sum(1, True), (len(bias) - 1, 0))
        return terms + (self.node_head(node, inputs[0]) if inputs[1:] else bias)

    def node_mean_head(self, node: Node, *inputs: Tensor) -> Tensor:
        return torch.stack(list(map(self.linear, inputs, node["layers"]))).mean(0)

    def prediction(self, task: dict[str, Any], head: Node, logits: Tensor) -> Tensor:
        if task["loss"] == "mse":
            return logits * self.w[f"{head['layers'][0]}/unit"]
        if task["classes"] > 2:
            return logits.softmax(1)
        odds = logits if task["loss"] == "bce" else logits.diff()
        return (odds + float(task.get("logit_offset", 0))).sigmoid()

    def __call__(self, data: Any) -> Tensor:
        """Side by side, each task's value, or its probability of class 1 or of each class."""
        values: list[Any] = []
        tasks, predictions = iter(self.model.get("tasks") or [self.network]), []
        for node in self.nodes:  # one without inputs reads the data
            inputs = [values[number] for number in node["inputs"]] or [data]
            values.append(getattr(self, f"node_{node['kind']}")(node, *inputs))
            if node["kind"].endswith("head"):
                predictions.append(self.prediction(next(tasks), node, values[-1]))
        return torch.cat(predictions, 1).squeeze(1)


if __name__ == "__main__":
    try:
        model = Dlrm(Path(sys.argv[1]))
    except ValueError as error:
        sys.exit(str(error))
    with h5py.File(sys.argv[2]) as file:
        np.savetxt(sys.stdout, model(file).numpy(), "%.9g", ",")
