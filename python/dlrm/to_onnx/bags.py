"""A column of bags in ONNX's operators."""

import numpy as np

from .graph import FLOAT_MAX, INT64, Graph


class Bags:
    """`ids` lie row after row, `owners` has the row of each, and `ends` is where each row's end."""

    def __init__(self, graph: Graph, ids: str, offsets: str) -> None:
        g = self.graph = graph
        self.ids, self.ends = ids, g("Slice", offsets, [1], [np.iinfo("i8").max])
        self.rows, count = g("Shape", self.ends), g("Shape", ids)
        # An id's row is the number of rows that end at or before it.
        marks = self.add_at(g("Add", count, 1), self.ends, g("Expand", 1.0, self.rows))
        self.owners = g("Slice", g("CumSum", g("Cast", marks, to=INT64), 0), [0], count)

    def add_at(self, shape: str, places: str, values: str) -> str:
        zeros = self.graph("Expand", 0.0, shape)
        return self.graph("ScatterElements", zeros, places, values, reduction="add")

    def sum(self, values: str, width: int) -> str:
        """[ids, width] gives [rows, width]."""
        g = self.graph
        places = g("Expand", g("Unsqueeze", self.owners, [1]), g("Shape", values))
        return self.add_at(g("Concat", self.rows, [width], axis=0), places, values)

    def keep_newest(self, counted: str, most: int) -> None:
        """Makes them a history, of each row's last `most` ids that are `counted`."""
        g = self.graph
        so_far = g("CumSum", g("Cast", counted, to=INT64), 0)
        totals = g("Gather", g("Concat", [0], so_far, axis=0), self.ends)
        ages = g("Sub", g("Gather", totals, self.owners), so_far)
        kept = g("And", g("Greater", counted, 0.0), g("Less", ages, most))
        self.ids, self.owners, self.ages = (
            g("Compress", values, kept, axis=0) for values in (self.ids, self.owners, ages)
        )

    def softmax(self, scores: str) -> str:
        """Of a history's [ids, 1], within each row. The rows are padded to one length for it."""
        g = self.graph
        longest = g("Add", g("ReduceMax", g("Concat", [0], self.ages, axis=0)), 1)
        places = g("Add", g("Mul", self.owners, longest), self.ages)
        padding = g("Expand", -FLOAT_MAX, g("Mul", self.rows, longest))
        padded = g("ScatterElements", padding, places, g("Squeeze", scores, [1]))
        weights = g("Softmax", g("Reshape", padded, g("Concat", self.rows, longest, axis=0)))
        return g("Unsqueeze", g("Gather", g("Reshape", weights, [-1]), places), [1])
