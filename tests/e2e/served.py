"""Synthetic days of a log whose ids come and go, and small models of it in all their variety."""

import json

import numpy as np
import pandas as pd

COLUMNS = {"dense": ["price"], "sparse": ["user", "item"], "bags": ["tags"]}
CLICKS = {"label": "y", **COLUMNS}
MODELS = {
    "plain": {"data": CLICKS, "model": {"embedding_dim": 16, "bottom_mlp": [16], "top_mlp": [64]}},
    "widths": {
        "data": {**CLICKS, "buckets": 3, "standardize": True, "keep_negatives": 0.8},
        "model": {"name": "deepfm", "embedding_dim": 5, "top_mlp": [9], "batch_norm": True},
        "embedding": {
            "row_type": "bf16",
            "tables": {
                "user": {"min_count": 2, "optimizer": "adam"},
                "tags": {"min_count": 3, "pooling": "mean", "padding_id": 3},
            },
        },
    },
    "tasks": {
        "data": COLUMNS,
        "model": {"name": "mmoe", "embedding_dim": 3, "expert_mlp": [8], "top_mlp": [4]},
        "tasks": {"y": {"loss": "bce"}, "stars": {"loss": "mse"}},
        "embedding": {"row_type": "fp16", "tables": {"item": {"dim": 37, "modulus": 101}}},
    },
    "history": {
        "data": {**CLICKS, "label": "stars"},
        "model": {"interaction": "cat", "attention": {"tags": "item"}, "classes": 5},
    },
    "hstu": {
        "data": {"bags": ["tags"]},
        "model": {"name": "hstu", "embedding_dim": 10, "max_length": 6, "negatives": 9},
        "embedding": {"evict_after": 4},
    },
}


def log(day, rows=200):
    """A third of the ids are new each day."""
    random = np.random.default_rng(day)
    user, item = random.integers(0, 60, (2, rows)) + 20 * day
    tags = [random.integers(0, 30, random.integers(0, 7)) + 10 * day for _ in user]
    return pd.DataFrame(
        {
            "user": [f"u{x}" for x in user],
            "item": item,
            "price": random.gamma(2, 9, rows),
            "tags": ["|".join(f"t{x}" if x % 2 else str(x) for x in bag) for bag in tags],
            "y": (random.random(rows) < (user % 5 + item % 3) / 7).astype(int),
            "stars": (user + item) % 5,
        }
    )


def every_day(count):
    return pd.concat([log(day, 30) for day in range(count)], ignore_index=True)


def config(name):
    own = json.loads(json.dumps(MODELS[name]))
    own["embedding"] = {"scale": 0.3, "evict_after": 6, **own.get("embedding", {})}
    return {**own, "optimizer": {"lr": 0.05}, "train": {"batch_size": 50, "device": "cpu"}}
