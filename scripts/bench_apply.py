#!/usr/bin/env python3
"""Times model.apply, and the longest call of a thread that scores one row after another meanwhile.

The model has one table of made-up ids. The delta changes a share of its rows, a tenth of them new.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

import dlrm
from dlrm.installed import installed


def train(run: Path, ids: "np.typing.NDArray[np.int64]", dim: int, init: Path | None) -> None:
    config = {
        "data": {"label": "y", "sparse": ["id"], "cache": run.with_suffix(".cache")},
        "model": {"embedding_dim": dim, "interaction": "cat"},
        "optimizer": {"name": "sgd"},
        "train": {"batch_size": 8192, "init": init},
    }
    dlrm.train(config, {"y": ids % 2, "id": ids}, output=run, verbose=False)


def measure(model: dlrm.Model, delta: Path) -> tuple[float, float]:
    """The seconds of the apply, and of the longest call beside it."""
    row, longest = pa.table({"id": [1]}), 0.0
    model.predict(row)
    with ThreadPoolExecutor(1) as pool:
        began = last = time.perf_counter()
        applying = pool.submit(model.apply, delta)
        while not applying.done():
            model.predict(row)
            now = time.perf_counter()
            longest, last = max(longest, now - last), now
        applying.result()
    return last - began, longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--dim", type=int, default=32)
    parser.add_argument("--changed", type=float, nargs="+", default=[0.01, 0.25])
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run, export = Path(scratch, "run"), Path(scratch, "export")
        train(run, np.arange(given.rows), given.dim, None)
        dlrm.export(run, export)
        for share in given.changed:
            later, delta = Path(scratch, f"later-{share}"), Path(scratch, f"delta-{share}")
            ids = np.random.default_rng(0).permutation(given.rows)[: int(share * given.rows)]
            ids[::10] += given.rows
            train(later, ids, given.dim, run)
            words = [installed("bin", "dlrm"), "export", later, "--since", export, "-o", delta]
            subprocess.run(list(map(str, words)), check=True, stdout=sys.stderr)
            for base in export, run:
                keys = {"train.device": given.device}
                times = [measure(dlrm.load(base, keys, threads=1), delta) for _ in range(5)]
                whole, held = (1000 * statistics.median(x) for x in zip(*times, strict=True))
                print(f"{base.name}, {len(ids)} rows: {whole:.0f} ms, longest call {held:.1f} ms")


if __name__ == "__main__":
    main()
