"""The reference model's optimizers, schedule, dense transforms and dropout masks."""

import numpy as np
import torch
from hashes import hash_mix


class Rule:
    """The optimizer of one tensor. Dense weights use torch.optim's where it has the rule."""

    def __init__(self, config, weight, table=None, parts=None):
        self.weight, self.optimizer, is_table = weight, None, table is not None
        self.keys = {"eps": 1e-8, "momentum": 0.9, "betas": (0.9, 0.999), "weight_decay": 0}
        self.keys |= {k.split(".")[1]: v for k, v in config.items() if k.startswith("optimizer.")}
        self.keys |= self.keys.get("embedding", {}) | table.get("optimizer", {}) if is_table else {}
        self.parts = parts
        name = self.keys["name"]
        self.first, self.second = (
            torch.zeros_like(weight),
            torch.full_like(weight, 0.1 * (name == "ftrl")),
        )
        if not is_table and name != "ftrl":
            kind, keys = {
                "sgd": (torch.optim.SGD, []),
                "momentum": (torch.optim.SGD, ["momentum"]),
                "adam": (torch.optim.Adam, ["eps", "betas"]),
            }.get(name, (torch.optim.Adagrad, ["eps"]))
            self.optimizer = kind(
                [weight], **{k: self.keys[k] for k in ["lr", "weight_decay", *keys]}
            )

    @torch.no_grad()
    def update(self, rows, step, factor):
        lr = self.keys["lr"] * factor
        if self.optimizer:
            self.optimizer.param_groups[0]["lr"] = lr
            self.optimizer.step()
        else:
            w = self.weight[rows]
            g = self.weight.grad[rows] + self.keys["weight_decay"] * w
            result = self.formula(w, g, self.first[rows], self.second[rows], lr, step)
            self.weight[rows], self.first[rows], self.second[rows] = result
        self.weight.grad = None

    def formula(self, w, g, m, v, lr, step):
        name, eps = self.keys["name"], self.keys["eps"]
        if name in ("sgd", "momentum"):
            m = g + (self.keys["momentum"] * m if name == "momentum" else 0)
            return w - lr * m, m, v
        if name == "adam":
            b1, b2 = self.keys["betas"]
            m, v = b1 * m + (1 - b1) * g, b2 * v + (1 - b2) * g * g
            return w - lr * m / (1 - b1**step) / ((v / (1 - b2**step)).sqrt() + eps), m, v
        squares = g * g
        if name == "ftrl":
            l1, l2, beta = (self.keys.get(key, 0) for key in ("l1", "l2", "beta"))
            n = v + squares
            z = m + g - w * (n.sqrt() - v.sqrt()) / lr
            return (z.abs() > l1) * (z.sign() * l1 - z) / ((beta + n.sqrt()) / lr + l2), z, n
        if name == "rowwise_adagrad":
            means = [part.mean(1, True).expand_as(part) for part in squares.split(self.parts, 1)]
            squares = torch.cat(means, 1)
        return w - lr * g / ((v + squares).sqrt() + eps), m, v + squares


def rate_factor(config, step):
    warmup, start, steps = (
        config.get(f"optimizer.{key}", 0) for key in ("warmup_steps", "decay_start", "decay_steps")
    )
    if step < warmup:
        return step / warmup
    return (1 - min(step - start, steps) / steps) ** 2 if steps and step > start else 1


def apply_rule(rule, raw):
    x = np.nan_to_num(raw.astype("f8"), nan=0)
    if rule == "none":
        return x
    logged = np.log(np.maximum(x + {"log1p": 1, "log_plus2": 2}.get(rule, 3), 1))
    return np.where(np.isnan(raw), 0, logged) if rule == "log_plus3_zero" else logged


def boundaries(values, buckets):
    """Each bucket takes an equal share of the values that are left, with the ties of its last."""
    left, result = np.sort(values), []
    for remaining in range(buckets, 1, -1):
        left = left[left > left[max(len(left) // remaining, 1) - 1]] if len(left) else left
        result.append(left[0] if len(left) else np.inf)
    return result


def transform_dense(config, raw, training):
    """The model's dense inputs, and a list of each column's bucket ids."""
    if raw is None:
        return None, []
    rule, buckets = config.get("data.dense_transform", "log1p"), []
    values, fitted = apply_rule(rule, raw), apply_rule(rule, training)
    for c in range(raw.shape[1] if config.get("data.buckets") else 0):
        edges = boundaries(fitted[~np.isnan(training[:, c]), c], config["data.buckets"])
        buckets.append(
            np.where(np.isnan(raw[:, c]), 0, 1 + np.searchsorted(edges, values[:, c], "right"))
        )
    if config.get("data.standardize"):
        values = (values - fitted.mean(0)) / fitted.std(0)
    return torch.tensor(values), buckets


def hash_pair(seed, value):
    return hash_mix(hash_mix(seed + 0x9E3779B97F4A7C15) ^ value)


def seed_for(config, use):
    seed = np.array([config.get("train.seed", 0)], "u8")
    for letter in use.encode():
        seed = hash_pair(seed, letter)
    return seed


def kept_units(seed, places, units, rate):
    """Autograd cannot know which units drop, so this follows the program's choice of bits."""
    low = hash_pair(seed, places | units // 8 * 8)
    bits = np.where(units % 8 < 4, low, hash_mix(low)) >> units % 4 * 16 & 0xFFFF
    return torch.tensor((bits >= int(rate * 65536)) / (1 - rate))


def dropout_mask(config, part, layer, step, shape, rate):
    rows, units = np.indices(shape, "u8")
    return kept_units(seed_for(config, f"dropout{part}/{layer}") + step, rows << 32, units, rate)
