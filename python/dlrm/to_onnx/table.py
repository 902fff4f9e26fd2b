"""An embedding table in ONNX's operators: look-up and pooling."""

from typing import Any

import numpy as np
from onnx import TensorProto

from .bags import Bags
from .graph import FLOAT, INT64, Graph

FAN_OUT = 32  # of the tree in which ids are searched


class Table:
    """Finds ids in a sorted tree, since ONNX's own maps cannot be kept as external data."""

    def __init__(self, graph: Graph, name: str, rules: dict[str, Any], tensors: dict[str, Any]):
        ids, weights = tensors[f"{name}/ids"], tensors[f"{name}/weights"]
        self.graph, self.rules, self.width = graph, rules, weights.shape[1]
        zeros = np.zeros((1, weights.shape[1]), weights.dtype)
        self.unseen_row, self.padding_row = len(ids), len(ids) + 1
        self.weights = graph.constant(weights, zeros, zeros)
        self.rare = tensors[f"{name}/rare"] if rules["unseen"] == "rare" else None
        self.scale_and_offset = [
            graph.constant(tensors[f"{name}/{leaf}"][:, None], np.zeros((2, 1), "f4"))
            for leaf in (["scales", "offsets"] if weights.dtype == np.int8 else [])
        ]
        order = np.argsort(ids)
        self.rows = graph.constant(order, np.array([self.unseen_row]))
        # A level holds the last id of each block of the one below. All end in the largest int64.
        self.levels: list[str] = []
        level, largest = ids[order], np.iinfo("i8").max
        level = np.append(level, largest)
        while len(level) > 1 or not self.levels:
            blocks = np.append(level, np.full(-len(level) % FAN_OUT, largest)).reshape(-1, FAN_OUT)
            self.levels.insert(0, graph.constant(blocks))
            level = blocks[:, -1]

    def is_padding(self, ids: str) -> str:
        return self.graph("Equal", ids, np.array(int(self.rules["padding_id"]), "u8").view("i8"))

    def look_up(self, ids: str) -> str:
        """[n] ids give [n, dim] floats."""
        g, keys = self.graph, ids
        if self.rules["modulus"] is not None:
            unsigned = g("Cast", ids, to=TensorProto.UINT64)
            keys = g("Cast", g("Mod", unsigned, np.uint64(int(self.rules["modulus"]))), to=INT64)
        column, place = g("Unsqueeze", keys, [1]), g("Mul", keys, 0)
        for level in self.levels:
            block = g("Gather", level, place)
            place = g("Add", g("Mul", place, FAN_OUT), g.count(g("Less", block, column)))
        found = g("Greater", g.count(g("Equal", block, column)), 0)
        rows = g("Where", found, g("Gather", self.rows, place), self.unseen_row)
        if self.rules["padding_id"] is not None:
            rows = g("Where", self.is_padding(ids), self.padding_row, rows)
        return self.vectors(rows)

    def vectors(self, rows: str) -> str:
        """Rows keep their type until they are gathered. The rare row is never int8."""
        g = self.graph
        values = g("Cast", g("Gather", self.weights, rows), to=FLOAT)
        if self.scale_and_offset:
            scales, offsets = (g("Gather", column, rows) for column in self.scale_and_offset)
            values = g("Add", g("Mul", values, scales), offsets)
        if self.rare is None:
            return values
        unseen = g("Unsqueeze", g("Equal", rows, self.unseen_row), [1])
        return g("Where", unseen, g("Cast", self.rare, to=FLOAT), values)

    def pool(self, bags: Bags, mean: bool) -> str:
        g, sums = self.graph, bags.sum(self.look_up(bags.ids), self.width)
        return (
            g("Div", sums, g("Max", bags.sum(g("Unsqueeze", self.counted(bags.ids), [1]), 1), 1.0))
            if mean
            else sums
        )

    def counted(self, ids: str) -> str:
        """1.0 for each id but the padding id, which has 0.0."""
        ones = self.graph("Expand", 1.0, self.graph("Shape", ids))
        if self.rules["padding_id"] is None:
            return ones
        return self.graph("Where", self.is_padding(ids), 0.0, ones)
