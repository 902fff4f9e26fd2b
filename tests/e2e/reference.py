"""The tables and training in PyTorch, in float64, sharing no code with the program.

A config is a dict of dotted keys, and data and weights are dicts of arrays named as in the files.
"""

from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import torch
from reference_network import FIRST_ORDER, Network, first_order_width, gates_of, task_losses
from reference_rules import Rule, rate_factor, transform_dense
from runs import write_data
from torch.nn import functional

NO_WEIGHTS = ("state", "admitted", "evicted", "ages", "counted", "counts")


def read_weights(directory):
    """A checkpoint's weights, with each table's rows in order of id."""
    pieces = {}

    def take(name, item):
        if isinstance(item, h5py.Dataset) and not name.endswith(NO_WEIGHTS):
            pieces.setdefault(name, []).append(item[()])

    for path in [Path(directory) / "dense.h5", *Path(directory).glob("embedding-*.h5")]:
        with h5py.File(path) as file:
            file.visititems(take)
    weights = {name: np.concatenate(arrays) for name, arrays in pieces.items()}
    for table in [name.removesuffix("/ids") for name in weights if name.endswith("/ids")]:
        order = np.argsort(weights[f"{table}/ids"])
        for name in (f"{table}/ids", f"{table}/weights"):
            weights[name] = weights[name][order]
    return weights


def is_dense(name):
    return "/" in name and not name.endswith(("/ids", "/weights", "/rare"))


def write_weights(directory, weights):
    directory.mkdir()
    write_data(directory / "dense.h5", **{k: v for k, v in weights.items() if is_dense(k)})
    write_data(
        directory / "embedding-0.h5", **{k: v for k, v in weights.items() if not is_dense(k)}
    )
    return directory


class Reference:
    def __init__(self, config, train):
        self.config, self.train = config, train
        self.tables = config.get("embedding.tables", {})
        self.queries = config.get("model.attention", {})
        self.weights, self.row_of, self.task_losses = {}, {}, []
        self.columns = {column: table for column, table, _ in self.inputs(train)[1]}
        dim = config.get("model.embedding_dim")
        dims = {c: self.tables.get(table, {}).get("dim", dim) for c, table in self.columns.items()}
        self.network = Network(config, self.weights, dims)

    def table_key(self, table, key, default):
        return self.tables.get(table, {}).get(key, self.config.get(f"embedding.{key}", default))

    def parts(self, table):
        """The widths within a row: the embedding's, and then those that the model adds."""
        columns = [column for column in self.columns if self.columns[column] == table]
        dim, model = self.network.dims[columns[0]], self.config.get("model.name")
        own = (
            [dim]
            if "dim" in self.tables.get(table, {})
            else self.config.get("embedding.parts", [dim])
        )
        if model in FIRST_ORDER:
            return own * (model != "linear") + [first_order_width(self.config)]
        return own + [dim] * max(sum(gates_of(self.config, column)) for column in columns)

    def table_of(self, column):
        shared = [name for name, table in self.tables.items() if column in table.get("columns", [])]
        if not shared and column in self.queries and column not in self.tables:
            return self.table_of(self.queries[column])
        return shared[0] if shared else column

    def inputs(self, data):
        """The dense values, and for each column its name, its table and each row's list of keys."""
        dense, buckets = transform_dense(self.config, data.get("dense"), self.train.get("dense"))
        columns = {
            f"C{c + 1}": ids[:, None] for c, ids in enumerate(np.transpose(data.get("sparse", [])))
        }
        columns |= {f"I{c + 1}_bucket": ids[:, None] for c, ids in enumerate(buckets)}
        for name in sorted(key.split("/")[1] for key in data if key.endswith("/ids")):
            columns[name] = np.split(data[f"bags/{name}/ids"], data[f"bags/{name}/offsets"][1:-1])
        features = []
        for column, bags in columns.items():
            table = self.tables.get(self.table_of(column), {})
            padding, modulus = table.get("padding_id"), table.get("modulus", 2**64)
            keys = [[i % modulus for i in bag.tolist() if i != padding] for bag in bags]
            if column in self.queries:
                keys = [bag[-self.config.get("model.max_length", 200) :] for bag in keys]
            features.append((column, self.table_of(column), keys))
        return dense, features

    def admitted_ids(self):
        counts = {}
        for _, table, keys in self.inputs(self.train)[1]:
            counts.setdefault(table, Counter()).update(key for bag in keys for key in bag)
        return {
            table: sorted(k for k, n in count.items() if n >= self.table_key(table, "min_count", 1))
            for table, count in counts.items()
        }

    def load(self, weights):
        """A table becomes one matrix, with the row of rare ids, or of zeros, as its last."""
        for name, array in weights.items():
            table, leaf = name.rsplit("/", 1)
            if is_dense(name):
                self.weights[name] = torch.tensor(
                    array.astype("f8"),
                    requires_grad=leaf not in ("norm_mean", "norm_variance", "unit"),
                )
            elif leaf == "ids":
                self.row_of[table] = {key: row for row, key in enumerate(array.tolist())}
                last = weights.get(f"{table}/rare", np.zeros(sum(self.parts(table))))
                rows = np.vstack([weights[f"{table}/weights"], last]).astype("f8")
                self.weights[table] = torch.tensor(rows, requires_grad=True)

    def save(self):
        weights = {k: v.detach().numpy() for k, v in self.weights.items() if is_dense(k)}
        for table, row_of in self.row_of.items():
            rows = self.weights[table].detach().numpy()
            weights |= {f"{table}/ids": np.array(list(row_of), "u8"), f"{table}/weights": rows[:-1]}
            if self.table_key(table, "min_count", 1) > 1:
                weights[f"{table}/rare"] = rows[-1]
        return weights

    def logits(self, inputs, rows, touched=None):
        """In training, `touched` collects the rows that each table reads."""
        (dense, features), vectors = inputs, {}
        self.network.training = touched is not None
        for column, table, keys in features:
            row_of = self.row_of[table]
            numbers = [row_of.get(key, len(row_of)) for bag in keys[rows] for key in bag]
            offsets = torch.tensor(np.cumsum([0, *map(len, keys[rows])])[:-1])
            mode = self.table_key(table, "pooling", "sum")
            indices = torch.tensor(numbers, dtype=torch.int64)
            if column in self.queries:
                vectors[column] = self.weights[table][indices], list(map(len, keys[rows]))
            else:
                vectors[column] = functional.embedding_bag(
                    indices, self.weights[table], offsets, mode=mode
                )
            if touched is not None:
                touched[table].update(numbers)
        return self.network(None if dense is None else dense[rows], vectors)

    def loss(self, logits, rows):
        """A row without a task's label adds nothing to it, and still counts among the batch's."""
        parts = {}
        for name, task in self.network.tasks.items():
            labels = self.train[task["label"]][rows]
            scales = ~np.isnan(labels) * (
                self.train["weight"][rows] if "weight" in self.train else 1
            )
            losses = task_losses(task, logits[name], labels, task.get("unit", 1))
            parts[name] = task["weight"] * (losses * torch.tensor(scales)).mean()
        self.task_losses.append({name: part.item() for name, part in parts.items() if name})
        return sum(parts.values())

    def fit(self):
        """Trains in file order, and returns each step's loss."""
        inputs, size = self.inputs(self.train), self.config["train.batch_size"]
        count = len(self.train[next(iter(self.network.tasks.values()))["label"]])
        trained = {name: weight for name, weight in self.weights.items() if weight.requires_grad}
        rules = {
            name: Rule(self.config, weight, self.tables.get(name, {}), self.parts(name))
            if name in self.row_of
            else Rule(self.config, weight)
            for name, weight in trained.items()
        }
        history, l2 = [], self.config.get("embedding.l2", 0)
        for step in range(1, self.config["train.steps"] + 1):
            self.network.step = step
            first = (step - 1) % -(-count // size) * size
            rows, touched = slice(first, first + size), {table: set() for table in self.row_of}
            loss = self.loss(self.logits(inputs, rows, touched), rows)
            history.append(loss.item())
            (
                loss + l2 / 2 * sum(self.weights[table].square().sum() for table in touched)
            ).backward()
            if self.config.get("optimizer.clip_norm"):
                torch.nn.utils.clip_grad_norm_(trained.values(), self.config["optimizer.clip_norm"])
            for name, rule in rules.items():
                changed = sorted(touched[name]) if name in touched and not l2 else slice(None)
                rule.update(changed, step, rate_factor(self.config, step))
        return history

    def score(self, data):
        with torch.no_grad():
            return self.logits(self.inputs(data), slice(None))
