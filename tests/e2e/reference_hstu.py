"""HSTU and its training in PyTorch, in float64, a sequence at a time."""

import numpy as np
import torch
from reference_rules import Rule, hash_pair, kept_units, seed_for
from torch.nn import functional


def layer_norm(x):
    return functional.layer_norm(x, x.shape[-1:], eps=1e-6)


def time_buckets(next_times, times):
    gaps = np.maximum(np.abs(np.subtract.outer(next_times, times)), 1)
    return np.minimum(np.floor(np.log(gaps) / 0.301), 128).astype(int)


def draw_weights(config, ids, random):
    """Far larger than the initial ones, so that every term counts."""
    dim, length = config["model.embedding_dim"], config["model.max_length"]
    shapes = {"items/weights": (len(ids), dim), "positions/weight": (length, dim)}
    for layer in range(config["model.layers"]):
        own = {"uvqk/weight": (4 * dim, dim), "output/weight": (dim, dim), "output/bias": dim}
        own |= {"distance/bias": length} | ({"time/bias": 129} if "model.times" in config else {})
        shapes |= {f"hstu/{layer}/{name}": shape for name, shape in own.items()}
    weights = {k: random.normal(0, dim**-0.5, shape).astype("f4") for k, shape in shapes.items()}
    # LN(A V) of a first token jumps where its weight in A passes zero, which magnifies rounding.
    for layer in range(config["model.layers"]):
        weights[f"hstu/{layer}/distance/bias"] += 2
    return weights | {"items/ids": np.array(ids, "u8")}


class Hstu:
    def __init__(self, config, weights):
        self.config, self.step = config, None
        self.row_of = {key: row for row, key in enumerate(weights["items/ids"].tolist())}
        self.weights = {
            name: torch.tensor(array.astype("f8"), requires_grad=True)
            for name, array in weights.items()
            if name != "items/ids"
        }

    def stored(self, x):
        """In bf16 the program rounds it. Gradients pass as they are."""
        if self.config.get("train.precision") != "bf16":
            return x
        return x + (x.bfloat16().double() - x).detach()

    def places(self, row, length):
        return np.uint64(row << 32) | np.arange(length, dtype="u8")[:, None] << 16

    def dropout(self, x, name, row):
        rate = self.config.get("model.dropout", 0)
        if not rate or self.step is None:
            return x
        seed = seed_for(self.config, f"dropout{name}") + self.step
        units = np.arange(x.shape[1], dtype="u8")
        return x * kept_units(seed, self.places(row, len(x)), units, rate)

    def layer(self, x, name, row, buckets):
        def w(leaf):
            return self.weights[f"{name}/{leaf}"]

        stored = self.stored
        projected = stored(stored(layer_norm(x)) @ stored(w("uvqk/weight")).T)
        u, *vqk = stored(functional.silu(projected)).chunk(4, -1)
        heads, places = self.config.get("model.heads", 1), torch.arange(len(x))
        v, q, k = (part.reshape(len(x), heads, -1).transpose(0, 1) for part in vqk)
        logits = q @ k.mT + w("distance/bias")[(places[:, None] - places).clamp(0)]
        if buckets is not None:
            logits = logits + w("time/bias")[buckets]
        attention = functional.silu(logits).tril() / self.config["model.max_length"]
        mixed = stored(attention @ v).transpose(0, 1).reshape(x.shape)
        gated = stored(self.dropout(u * layer_norm(mixed), name, row))
        return stored(x + stored(gated @ stored(w("output/weight")).T + stored(w("output/bias"))))

    def outputs(self, items, times=None, row=0):
        """Of the newest items, at a length of 1. `times` has one more, that of the next item."""
        items = items[-self.config["model.max_length"] :]
        table = functional.pad(self.stored(self.weights["items/weights"]), (0, 0, 0, 1))
        x = table[[self.row_of.get(item, -1) for item in items]] * table.shape[1] ** 0.5
        x = self.dropout(x + self.weights["positions/weight"][: len(items)], "positions", row)
        x = self.stored(x)
        buckets = None
        if "model.times" in self.config:
            buckets = time_buckets(times[-len(items) :], times[-len(items) - 1 : -1])
        for layer in range(self.config["model.layers"]):
            x = self.layer(x, f"hstu/{layer}", row, buckets)
        return functional.normalize(x, dim=-1)

    def cosines(self, outputs):
        return outputs @ functional.normalize(self.weights["items/weights"], dim=-1).T

    def rank_of_last(self, items, times):
        """From 1, among all items but those of the input."""
        *before, last = items
        scores = self.cosines(self.outputs(before, times))[-1].detach().numpy()
        seen = set(before[-self.config["model.max_length"] :])
        if last in seen or last not in self.row_of:
            return np.inf
        others = [row for item, row in self.row_of.items() if item not in seen]
        return 1 + np.sum(scores[others] > scores[self.row_of[last]])

    def candidates(self):
        """The step's, as rows of the table. The draws follow the program's choice of bits."""
        count, shared = len(self.row_of), self.config.get("model.sampling") == "batch"
        most = self.config.get("model.negatives" if shared else "model.candidates", count)
        if not shared and count <= most:
            return np.arange(count)
        seed = hash_pair(seed_for(self.config, "candidates"), self.step)
        return (hash_pair(seed, np.arange(most, dtype="u8")) % count).astype(int)

    def rivals(self, row, length):
        candidates = self.candidates()
        if self.config.get("model.sampling", "position") != "position":
            return np.tile(candidates, (length, 1))
        draws = np.arange(self.config["model.negatives"], dtype="u8")
        seed = seed_for(self.config, "draws") + self.step
        bits = hash_pair(seed, self.places(row, length) | draws)
        return candidates[(bits >> 24) * len(candidates) >> 40]

    def losses(self, items, times, row):
        outputs = self.outputs(items[:-1], times, row)
        logits = self.cosines(outputs) / self.config.get("model.temperature", 0.05)
        targets = torch.tensor([self.row_of[item] for item in items[-len(outputs) :]])[:, None]
        rivals = torch.tensor(self.rivals(row, len(outputs)))
        others = logits.gather(1, rivals).masked_fill(rivals == targets, -torch.inf)
        true = logits.gather(1, targets)
        return torch.cat([true, others], 1).logsumexp(1) - true[:, 0]

    def fit(self, rows):
        """Trains in file order on pairs of items and times, and returns each step's loss."""
        size, history = self.config["train.batch_size"], []
        rules = {name: Rule(self.config, weight, {}) for name, weight in self.weights.items()}
        for step in range(1, self.config["train.steps"] + 1):
            self.step = step
            first = (self.step - 1) % -(-len(rows) // size) * size
            batch = [(n, row) for n, row in enumerate(rows[first : first + size]) if row[0][1:]]
            loss = torch.cat([self.losses(*row, number) for number, row in batch]).mean()
            history.append(loss.item())
            loss.backward()
            kept = self.config["model.max_length"] + 1
            touched = {self.row_of[item] for _, row in batch for item in row[0][-kept:]}
            touched = sorted(touched | set(self.candidates()))
            for name, rule in rules.items():
                rule.update(touched if name == "items/weights" else slice(None), self.step, 1)
        self.step = None
        return history
