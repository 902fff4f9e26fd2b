"""Logs whose ids come and go, runs on them, and what their checkpoints list."""

import h5py
import yaml
from program import dlrm, summary
from runs import ONE_THREAD

BATCH = 20
CONFIG = {
    "data.sparse": ["u", "v"],
    "data.bags": ["tags"],
    "model.embedding_dim": 4,
    "model.top_mlp": [8],
    "optimizer.name": "adagrad",
    "optimizer.lr": 0.1,
    "train.batch_size": BATCH,
    "train.shuffle": False,
    "train.device": "cpu",
}


def draw_rows(random, count, first=0):
    """Each row's label and its ids by column. Half of the ids drift upward."""

    def draw(row, spread):
        return int(random.integers(spread) + (first + row) // 3 * random.integers(2))

    return [
        {
            "label": int(random.integers(2)),
            "u": [draw(row, 60)],
            "v": [draw(row, 200)],
            "tags": [draw(row, 90) for _ in range(random.integers(4))],
        }
        for row in range(count)
    ]


def write_rows(path, rows):
    lines = [
        ",".join([str(row["label"]), *("|".join(map(str, row[c])) for c in ("u", "v", "tags"))])
        for row in rows
    ]
    path.write_text("label,u,v,tags\n" + "\n".join(lines) + "\n")
    return path


def arguments(run, rows, keys):
    """Those of `dlrm train` on these rows."""
    config = run.with_suffix(".yaml")
    data = write_rows(run.with_suffix(".csv"), rows)
    config.write_text(yaml.safe_dump({"data": {"train": str(data)}, "output": str(run)}))
    return [config, *(f"{key}={value}" for key, value in (CONFIG | keys).items())]


def train(run, rows, keys, ranks=1):
    dlrm("train", *arguments(run, rows, keys), ranks=ranks, env=ONE_THREAD)
    return summary(run)


def listed(checkpoint, table, ids, *leaves):
    """For each id of one of a table's lists, its entries in the other arrays."""
    found = {}
    for path in checkpoint.glob("embedding-*.h5"):
        with h5py.File(path) as file:
            if ids in file[table]:
                columns = [file[table][leaf][()].tolist() for leaf in (ids, *leaves)]
                found |= {id: tuple(rest) for id, *rest in zip(*columns, strict=True)}
    return found


def latest(run):
    return run / "checkpoints/latest"
