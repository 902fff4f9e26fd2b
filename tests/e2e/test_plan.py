"""dlrm plan against real runs."""

import json

import numpy as np
import pytest
from program import dlrm, is_sanitized, summary
from runs import SMALL, checkpoint_bytes, train, write_data

LARGER = [
    "data.train=generated:criteo-kaggle,rows=60000,seed=1",
    "model.embedding_dim=64",
    "model.bottom_mlp=[64]",
    "train.batch_size=2048",
]
BAGS = [
    "data.train=generated:criteo-multihot,rows=8000,seed=1",
    "data.valid=generated:criteo-multihot,rows=500,seed=2",
]
HISTORY = ["data.buckets=4", "model.attention.C21=I1_bucket", "model.max_length=60"]
CASES = {
    "one rank": (1, []),
    "three ranks": (3, ["optimizer.name=adam"]),
    "part of an epoch": (1, ["train.steps=12", "embedding.row_type=bf16", "train.shuffle=false"]),
    "min_count": (2, ["embedding.min_count=2", "model.top_mlp=[512,256]", "train.batch_size=4096"]),
    "eviction": (1, ["embedding.max_rows=3000", "embedding.tables.C3.evict_after=4"]),
    "host store": (2, ["embedding.store=host", "embedding.cache_mb=32", "embedding.exchange=int8"]),
    "disk store": (1, ["embedding.store=disk", "embedding.cache_mb=48"]),
    "bags": (2, [*BAGS, "train.batch_size=512", "optimizer.name=rowwise_adagrad"]),
    "history": (1, [*BAGS, *HISTORY, "train.batch_size=512", "train.steps=6"]),
}


def plan(*arguments, config=SMALL):
    return json.loads(dlrm("plan", config, "--json", *arguments).stdout)


def assert_within_a_tenth(tmp_path, device, ranks, keys, traffic=True):
    keys = [*keys, f"train.device={device}"]
    planned = plan("--ranks", ranks, *keys)
    train(tmp_path, *keys, ranks=ranks)
    facts = summary(tmp_path)
    measured = {
        "table_rows": facts["table_rows"],
        "checkpoint_bytes": checkpoint_bytes(tmp_path),
    }
    if traffic:
        measured["bytes_sent_per_step"] = facts["bytes_sent"] / facts["steps"]
    if device != "cpu":
        measured["device_bytes"] = facts["peak_device_bytes"]
    elif not is_sanitized():
        measured["host_bytes"] = facts["peak_memory_bytes"]
    print({key: round(planned[key] / value, 3) for key, value in measured.items() if value})
    assert planned["steps"] == facts["steps"]
    assert {key: planned[key] for key in measured} == pytest.approx(measured, rel=0.1)


@pytest.mark.parametrize("name", CASES)
def test_a_plan_is_within_a_tenth_of_the_run(tmp_path, device, name):
    ranks, keys = CASES[name]
    assert_within_a_tenth(tmp_path, device, ranks, [*LARGER, *keys])


@pytest.mark.parametrize(
    ("ranks", "scored", "columns", "one_in"),
    [
        (1, "valid", [], 2),
        (1, "test", [], 2),
        (2, "valid", [], 30),
        (1, "valid", ["weight"], 2),
        (1, "valid", ["group", "weight"], 4),
        (3, "valid", ["group"], 2),
    ],
)
def test_a_large_validation_set(tmp_path, device, ranks, scored, columns, one_in):
    keys = ["model.bottom_mlp=[]", "train.batch_size=4096", "data.valid=null"]
    for split, count in ("train", 20_000), (scored, 8_000_000):
        i = np.arange(count)
        extra = {"group": i // 2, "weight": np.ones(count, "f4")}
        arrays = {"label": (i % one_in == 0), "sparse": np.c_[i % 997, i % 991].astype("i2")}
        arrays |= {name: extra[name] for name in columns}
        keys.append(f"data.{split}={write_data(tmp_path / f'{split}.h5', **arrays)}")
    # The run's bytes_sent is mostly the evaluation's here.
    assert_within_a_tenth(tmp_path / "run", device, ranks, keys, traffic=False)


@pytest.mark.parametrize(("ranks", "named"), [(1, False), (3, False), (1, True)])
def test_many_classes(tmp_path, device, ranks, named):
    classes, log = 500_000, tmp_path / "log.csv"
    prefix = "a rather long name of a product, " * named
    log.write_text("y,u\n" + "".join(f'"{prefix}{i}",{i % 99}\n' for i in range(classes)))
    columns = ["data.label=y", "data.sparse=[u]", f"model.classes={classes}"]
    dlrm("convert", log, *columns, "-o", tmp_path / "log.h5")
    keys = [*columns, f"data.train={tmp_path}/log.h5", "data.valid=null", "model.bottom_mlp=[]"]
    keys += ["model.interaction=cat", "model.top_mlp=[32]", "train.batch_size=48", "train.steps=2"]
    assert_within_a_tenth(tmp_path / "run", device, ranks, keys)


def test_a_gpu_is_planned_for_without_one():
    table = dlrm("plan", SMALL, "--ranks=8", "train.device=cuda", "embedding.store=host").stdout
    assert "on 8 x cuda in bf16" in table
    assert "Device memory per rank" in table
