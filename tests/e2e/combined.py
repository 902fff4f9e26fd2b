"""Runs a drawn combination of features. What it prints suffices to do the same by hand."""

import csv
import io
import json
import re
from pathlib import Path

import combinations
import h5py
import numpy as np
import program
import yaml

# A checkpoint's arrays that follow the order of another.
ORDERED_BY = dict.fromkeys(("ids", "weights", "state", "ages"), "ids")
ORDERED_BY |= dict.fromkeys(("counted", "counts", "counted_ages"), "counted")
ORDERED_BY |= {"admitted": "admitted", "evicted": "evicted"}


def dlrm(*arguments, ranks=1, **options):
    """A cache that is too small gets the size that its refusal asks for."""
    print(f"on {ranks}: dlrm", *arguments)
    if combinations.TINY_CACHE not in arguments:
        return program.dlrm(*arguments, ranks=ranks, **options)
    result = program.dlrm(*arguments, ranks=ranks, status=None, **options)
    if result.returncode == 0:
        return result
    needed = re.search(r"at least ([\d.]+)", result.stderr)
    assert result.returncode == 2 and needed, result.stderr
    others = [word for word in arguments if word != combinations.TINY_CACHE]
    return dlrm(*others, f"embedding.cache_mb={needed[1]}", ranks=ranks, **options)


def arrays_of(checkpoint):
    """All that a checkpoint holds, in an order that does not depend on where its rows lay."""
    pieces = {}

    def take(name, item):
        if isinstance(item, h5py.Dataset) and item.size and not name.startswith("id_texts"):
            pieces.setdefault(name, []).append(item[()])

    for path in Path(checkpoint).glob("*.h5"):
        with h5py.File(path) as file:
            file.visititems(take)
    arrays = {name: np.concatenate(parts) for name, parts in pieces.items()}
    ordered = dict(arrays)
    for name, values in arrays.items():
        table, _, leaf = name.rpartition("/")
        if leaf in ORDERED_BY:
            ordered[name] = values[np.argsort(arrays[f"{table}/{ORDERED_BY[leaf]}"])]
    return ordered


def columns_of(text):
    rows = list(csv.DictReader(io.StringIO(text)))
    return {name: [row[name] for row in rows] for name in rows[0]}


class Combination:
    """A drawn config in the working directory, and `whole`: its run that nothing disturbs."""

    def __init__(self, seed, device):
        dice = self.dice = combinations.Dice(seed)
        name = combinations.MODELS[seed % len(combinations.MODELS)]
        self.config = combinations.draw_config(dice, name)
        self.config["train"]["device"] = self.device = device
        self.on_device = [f"train.device={device}", "train.precision=fp32"]
        self.is_hstu, self.ranks = name == "hstu", dice.pick(*[1] * 10, 2, 3)
        for day, log in enumerate(("yesterday", "today", "valid")):
            self.rows = combinations.draw_log(dice, day, 60 if day == 2 else dice.randint(90, 300))
            combinations.write_log(f"{log}.csv", self.rows)
        self.request = "valid.csv"
        if self.is_hstu:
            self.rows = [row for row in self.rows if "|" in row["history"]]
            self.request = "request.csv"
            earlier = [row | {"history": row["history"].rpartition("|")[0]} for row in self.rows]
            combinations.write_log(self.request, earlier)
        self.old = combinations.draw_yesterday(dice, self.config) if dice.chance(0.5) else None
        if self.old:
            self.write("yesterday.yaml", self.old)
            ranks = dice.pick(*[1] * 6, 2)
            dlrm("train", "yesterday.yaml", "output=yesterday", *self.on_device, ranks=ranks)
            self.config["train"] |= {"init": "yesterday", "init_optimizer": dice.chance(0.5)}
        self.write("today.yaml", self.config)
        self.train("whole")
        self.summary = program.summary("whole")

    def write(self, path, config):
        Path(path).write_text(yaml.safe_dump(config, default_flow_style=None, sort_keys=False))
        print(f"# {path}\n{Path(path).read_text()}")

    def placement(self):
        return [*self.on_device, *combinations.draw_placement(self.dice, self.config)]

    def train(self, run, *keys, **options):
        arguments = ("train", "today.yaml", f"output={run}", *self.on_device, *keys)
        return dlrm(*arguments, **{"ranks": self.ranks} | options)

    def predict(self, model, *keys, **options):
        top = ["--top", 10] * self.is_hstu
        arguments = (model, self.request, "-o", "-", *top, *(keys or self.on_device))
        return columns_of(dlrm("predict", *arguments, **options).stdout)

    def evaluate(self, model, **options):
        return json.loads(dlrm("eval", model, "valid.csv", *self.placement(), **options).stdout)
