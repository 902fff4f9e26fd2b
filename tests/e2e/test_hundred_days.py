"""The config of docs/daily.md, over days in which 30% of the live ids change each night."""

import re
import runpy
import shutil

import numpy as np
import pytest
from program import SOURCE, dlrm, summary
from runs import checkpoint_bytes

UNBOUNDED = ["embedding.evict_after=0", "embedding.tables.user.max_rows=0"]


def follow(folder, days, name, *keys):
    """By day: the next day's AUC, the rows, the checkpoint's bytes and the memory of the device."""
    page = (SOURCE / "docs/daily.md").read_text()
    config = folder / "daily.yaml"
    config.write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    found = []
    for day in range(1, days + 1):
        run, before = folder / f"{name}-{day}", folder / f"{name}-{day - 1}"
        init = [f"train.init={before}", "train.init_optimizer=true"] * (day > 1)
        data = f"data.train={folder}/day-{day}.csv", f"data.test={folder}/day-{day + 1}.csv"
        dlrm("train", config, *data, *init, f"output={run}", "train.device=cpu", *keys)
        facts = summary(run)
        size = checkpoint_bytes(run)
        found.append([facts["test"]["auc"], facts["table_rows"], size, facts["peak_device_bytes"]])
        shutil.rmtree(before, ignore_errors=True)
    return np.array(found).T


@pytest.mark.parametrize("days", [14, pytest.param(100, marks=pytest.mark.slow)])
def test_memory_is_flat_from_day_ten_and_the_auc_that_of_unbounded_tables(tmp_path, days):
    runpy.run_path(SOURCE / "docs/examples/daily_logs.py")["write_days"](tmp_path, days + 1)
    bounded, unbounded = follow(tmp_path, days, "a"), follow(tmp_path, days, "b", *UNBOUNDED)
    names = "AUC", "rows", "checkpoint", "device bytes"
    for name, ours, theirs in zip(names, bounded[:, 9:], unbounded[:, 9:], strict=True):
        print(
            name, ours.min(), ours.mean(), ours.max(), "unbounded", *theirs[[0, -1]], theirs.mean()
        )
    gaps = unbounded[0] - bounded[0]
    print("AUC lost: mean", gaps.mean(), "most", gaps.max())
    assert bounded[0, 9:].min() > 0.65
    assert np.abs(gaps).max() < 0.002
    assert (bounded[1:, 9:].max(axis=1) < 1.1 * bounded[1:, 9]).all()
    assert unbounded[1, -1] > 1.2 * unbounded[1, 9]
