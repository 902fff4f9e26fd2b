"""Small seeded experiments: a config, data of any shape, and initial weights."""

import numpy as np
import yaml
from program import dlrm, summary
from reference import Reference, write_weights
from reference_network import tasks_of
from runs import write_data

# Nine batches an epoch, the last of them short.
CONFIG = {
    "model.embedding_dim": 8,
    "model.bottom_mlp": [20, 8],
    "model.top_mlp": [33, 12],
    "optimizer.name": "sgd",
    "optimizer.lr": 0.2,
    "train.batch_size": 64,
    "train.steps": 20,
    "train.shuffle": False,
    "train.precision": "fp32",
    "train.log_every": 1,
}
DATA = {"rows": 541, "dense": 5, "sparse": 4, "bags": 0, "ids": 60}


def draw_ids(random, count, distinct):
    """Skewed ids that every column shares, among them 0, 2^64 - 1 and others above 2^63."""
    numbers = (distinct ** random.random(count)).astype("u8") - np.uint64(1)
    return np.where(numbers == 1, np.uint64(2**64 - 1), numbers * np.uint64(0x9E3779B97F4A7C15))


def draw_data(seed, config, rows, dense, sparse, bags, ids, weights=False, soft=False, offset=0):
    random = np.random.default_rng(seed)
    singles = draw_ids(random, (rows, max(sparse, 1)), ids)
    data = {"sparse": singles} if sparse else {}
    for name, task in tasks_of(config).items():
        classes = 5 if task["loss"] == "mse" else task["classes"]
        noise = (random.random(rows) < 0.3) * random.integers(0, classes, rows)
        labels = ((singles[:, 0] % 1009).astype(int) + noise) % classes
        if soft:
            labels = np.abs(labels - random.random(rows) / 3).astype("f4")
        if task["loss"] == "mse":
            labels = (labels - random.normal(1, 1, rows)).astype("f4")
        if name and len(data) > bool(sparse):  # all tasks but the first lack some labels
            labels = np.where(random.random(rows) < 0.3, np.nan, labels).astype("f4")
        data[task["label"]] = labels
    if dense:
        values = np.round(random.lognormal(1, 1, (rows, dense))) - 4 + offset
        missing = random.random((rows, dense)) < (0 if offset else 0.1)
        data["dense"] = np.where(missing, np.nan, values).astype("f4")
    if weights:
        data["weight"] = random.choice([0, 0.5, 1, 3], rows).astype("f4")
    for bag in range(bags):
        lengths = random.choice([0, 1, 2, 5, 100], rows, p=[0.3, 0.3, 0.2, 0.19, 0.01])
        data[f"bags/B{bag}/offsets"] = np.cumsum([0, *lengths])
        data[f"bags/B{bag}/ids"] = draw_ids(random, lengths.sum(), ids)
    return data


def by_section(keys):
    """A config as its file has it, from keys of the form SECTION.NAME."""
    sections = {}
    for key, value in keys.items():
        section, name = key.split(".")
        sections.setdefault(section, {})[name] = value
    return sections


class Experiment:
    """`changes` holds keys of the config, which have a dot, and arguments of draw_data."""

    def __init__(self, directory, changes):
        self.directory, self.runs = directory, 0
        self.config = CONFIG | {key: value for key, value in changes.items() if "." in key}
        shape = DATA | {key: value for key, value in changes.items() if "." not in key}
        self.train = draw_data(1, self.config, **shape)
        self.valid = draw_data(2, self.config, **shape | {"rows": 200, "ids": 2 * shape["ids"]})
        self.config["data.train"] = str(write_data(directory / "train.h5", **self.train))
        self.config["data.valid"] = str(write_data(directory / "valid.h5", **self.valid))
        model = self.config.get("model.name", "dlrm")
        unused = ["bottom_mlp"] * (model != "dlrm" or not shape["dense"])
        unused += {"fm": ["top_mlp"], "linear": ["top_mlp", "embedding_dim"]}.get(model, [])
        for key in unused:
            del self.config[f"model.{key}"]
        self.reference = Reference(self.config, self.train)

    def start_from_drawn_weights(self):
        random, reference, weights = np.random.default_rng(3), self.reference, {}
        scale = 0.03 if "bags/B0/ids" in self.train and not reference.queries else 0.3
        for table, ids in reference.admitted_ids().items():
            width = sum(reference.parts(table))
            weights[f"{table}/ids"] = np.array(ids, "u8")
            weights[f"{table}/weights"] = random.normal(0, scale, (len(ids), width))
            if reference.table_key(table, "min_count", 1) > 1:
                weights[f"{table}/rare"] = random.normal(0, scale, width)
        reference.load(weights)
        reference.score(self.valid)  # which draws the dense weights
        weights = {
            k: v if k.endswith("/ids") else v.astype("f4") for k, v in reference.save().items()
        }
        self.config["train.init"] = str(write_weights(self.directory / "init", weights))
        return weights

    def arguments(self, device, changes=None):
        """The arguments of a new run, and its directory."""
        self.runs += 1
        run = self.directory / f"run-{self.runs}"
        sections = by_section(self.config | (changes or {}))
        run.with_suffix(".yaml").write_text(yaml.safe_dump(sections, sort_keys=False))
        return ["train", run.with_suffix(".yaml"), f"output={run}", f"train.device={device}"], run

    def run(self, device, ranks=1, changes=None, threads=1):
        arguments, run = self.arguments(device, changes)
        dlrm(*arguments, ranks=ranks, env={"OMP_NUM_THREADS": str(threads)})
        assert (summary(run)["device"], summary(run)["ranks"]) == (device, ranks)
        return run
