"""The model in PyTorch, in float64, with autograd. It shares no code with the program.

A config is a dict of dotted keys, and data and weights are dicts of arrays named as in the files.
"""

from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import torch
from reference_rules import Rule, dropout_mask, rate_factor, transform_dense
from runs import write_data
from torch.nn import functional


def read_weights(directory):
    """A checkpoint's weights, with each table's rows in order of id."""
    pieces = {}

    def take(name, item):
        if isinstance(item, h5py.Dataset) and not name.endswith(("state", "admitted")):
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
    return name.split("/")[0] in ("bottom", "top", "cross")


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
        self.dim = config["model.embedding_dim"]
        self.tables = config.get("embedding.tables", {})
        self.weights, self.row_of, self.step = {}, {}, 0

    def table_of(self, column):
        shared = [name for name, table in self.tables.items() if column in table.get("columns", [])]
        return shared[0] if shared else column

    def inputs(self, data):
        """The dense values, and for each column its table and each row's list of keys."""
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
            features.append((self.table_of(column), keys))
        return dense, features

    def admitted_ids(self):
        counts = {}
        for table, keys in self.inputs(self.train)[1]:
            counts.setdefault(table, Counter()).update(key for bag in keys for key in bag)
        least = self.config.get("embedding.min_count", 1)
        return {t: sorted(k for k, n in count.items() if n >= least) for t, count in counts.items()}

    def load(self, weights):
        """A table becomes one matrix, with the row of rare ids, or of zeros, as its last."""
        for name, array in weights.items():
            table, leaf = name.rsplit("/", 1)
            if is_dense(name):
                self.weights[name] = torch.tensor(
                    array.astype("f8"), requires_grad=leaf not in ("norm_mean", "norm_variance")
                )
            elif leaf == "ids":
                self.row_of[table] = {key: row for row, key in enumerate(array.tolist())}
                last = weights.get(f"{table}/rare", np.zeros(self.dim))
                rows = np.vstack([weights[f"{table}/weights"], last]).astype("f8")
                self.weights[table] = torch.tensor(rows, requires_grad=True)

    def save(self):
        weights = {k: v.detach().numpy() for k, v in self.weights.items() if is_dense(k)}
        for table, row_of in self.row_of.items():
            rows = self.weights[table].detach().numpy()
            weights |= {f"{table}/ids": np.array(list(row_of), "u8"), f"{table}/weights": rows[:-1]}
            if self.config.get("embedding.min_count", 1) > 1:
                weights[f"{table}/rare"] = rows[-1]
        return weights

    def mlp(self, part, x, layers, training):
        """Every layer but the last is hidden."""
        return self.linear(f"{part}/{layers - 1}", self.hidden(part, x, layers - 1, training))

    def linear(self, layer, x):
        return functional.linear(x, self.weights[f"{layer}/weight"], self.weights[f"{layer}/bias"])

    def hidden(self, part, x, layers, training):
        rate = self.config.get("model.dropout" if part == "top" else "model.bottom_dropout", 0)
        for k in range(layers):
            x = self.linear(f"{part}/{k}", x)
            if self.config.get("model.batch_norm"):
                leaves = ("mean", "variance", "weight", "bias")
                norm = (self.weights[f"{part}/{k}/norm_{leaf}"] for leaf in leaves)
                x = functional.batch_norm(x, *norm, training)
            x = x.relu()
            if training and rate:
                x = x * dropout_mask(self.config, part, k, self.step, x.shape, rate)
        return x

    def interact(self, vectors, has_dense):
        kind, x = self.config.get("model.interaction", "dot"), torch.cat(vectors, 1)
        if kind == "dot":
            stacked, count = torch.stack(vectors, 1), len(vectors)
            i, j = torch.tril_indices(
                count, count, 0 if self.config.get("model.dot_diagonal") else -1
            )
            return torch.cat([*vectors[: int(has_dense)], (stacked @ stacked.mT)[:, i, j]], 1)
        return self.cross(x) if kind == "cross" else x

    def cross(self, x0):
        x, low_rank = x0, self.config.get("model.cross_rank")
        for k in range(self.config.get("model.cross_layers", 3)):
            inner = x @ self.weights[f"cross/{k}/projection"].T if low_rank else x
            x = x0 * self.linear(f"cross/{k}", inner) + x
        return x

    def dlrm(self, dense, embedded, training):
        bottom = [
            self.mlp("bottom", x, len(self.config["model.bottom_mlp"]), training).relu()
            for x in dense
        ]
        x = self.interact(bottom + embedded, bool(dense))
        return self.mlp("top", x, len(self.config["model.top_mlp"]) + 1, training)

    def dcn_parallel(self, dense, embedded, training):
        """Linear([cross layers of e, MLP(e)])"""
        e, layers = torch.cat(dense + embedded, 1), len(self.config["model.top_mlp"])
        both = torch.cat([self.cross(e), self.hidden("top", e, layers, training)], 1)
        return self.linear(f"top/{layers}", both)

    def logits(self, inputs, rows, touched=None):
        """In training, `touched` collects the rows that each table reads."""
        (dense, features), training, vectors = inputs, touched is not None, []
        for table, keys in features:
            row_of = self.row_of[table]
            numbers = [row_of.get(key, len(row_of)) for bag in keys[rows] for key in bag]
            offsets = torch.tensor(np.cumsum([0, *map(len, keys[rows])])[:-1])
            mode = self.config.get("embedding.pooling", "sum")
            indices = torch.tensor(numbers, dtype=torch.int64)
            vectors.append(
                functional.embedding_bag(indices, self.weights[table], offsets, mode=mode)
            )
            if training:
                touched[table].update(numbers)
        network = getattr(self, self.config.get("model.name", "dlrm"))
        return network([] if dense is None else [dense[rows]], vectors, training)

    def losses(self, logits, labels):
        labels = torch.tensor(labels)
        if self.config.get("model.loss") == "bce":
            return functional.binary_cross_entropy_with_logits(
                logits[:, 0], labels.double(), reduction="none"
            )
        return functional.cross_entropy(logits, labels.long(), reduction="none")

    def fit(self):
        """Trains in file order, and returns each step's loss."""
        inputs, count, size = (
            self.inputs(self.train),
            len(self.train["label"]),
            self.config["train.batch_size"],
        )
        trained = {name: weight for name, weight in self.weights.items() if weight.requires_grad}
        rules = {
            name: Rule(self.config, weight, name in self.row_of) for name, weight in trained.items()
        }
        history, l2 = [], self.config.get("embedding.l2", 0)
        while self.step < self.config["train.steps"]:
            self.step += 1
            first = (self.step - 1) % -(-count // size) * size
            rows, touched = slice(first, first + size), {table: set() for table in self.row_of}
            losses = self.losses(self.logits(inputs, rows, touched), self.train["label"][rows])
            loss = (losses * torch.tensor(self.train.get("weight", np.ones(count))[rows])).mean()
            history.append(loss.item())
            (
                loss + l2 / 2 * sum(self.weights[table].square().sum() for table in touched)
            ).backward()
            if self.config.get("optimizer.clip_norm"):
                torch.nn.utils.clip_grad_norm_(trained.values(), self.config["optimizer.clip_norm"])
            for name, rule in rules.items():
                changed = sorted(touched[name]) if name in touched and not l2 else slice(None)
                rule.update(changed, self.step, rate_factor(self.config, self.step))
        return history

    def score(self, data):
        with torch.no_grad():
            return self.logits(self.inputs(data), slice(None))
