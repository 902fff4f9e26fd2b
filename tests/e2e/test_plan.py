"""dlrm plan against real runs."""

import json

import pytest
from program import DLRM, dlrm, summary
from runs import SMALL, train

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
CASES = {
    "one rank": (1, []),
    "three ranks": (3, ["optimizer.name=adam"]),
    "part of an epoch": (1, ["train.steps=12", "embedding.row_type=bf16", "train.shuffle=false"]),
    "min_count": (2, ["embedding.min_count=2", "model.top_mlp=[512,256]", "train.batch_size=4096"]),
    "host store": (2, ["embedding.store=host", "embedding.cache_mb=32", "embedding.exchange=int8"]),
    "disk store": (1, ["embedding.store=disk", "embedding.cache_mb=48"]),
    "bags": (2, [*BAGS, "train.batch_size=512", "optimizer.name=rowwise_adagrad"]),
}


def plan(*arguments, config=SMALL):
    return json.loads(dlrm("plan", config, "--json", *arguments).stdout)


@pytest.mark.parametrize("name", CASES)
def test_a_plan_is_within_a_tenth_of_the_run(tmp_path, device, name):
    ranks, keys = CASES[name]
    keys = [*LARGER, *keys, f"train.device={device}"]
    planned = plan("--ranks", ranks, *keys)
    train(tmp_path, *keys, ranks=ranks)
    facts = summary(tmp_path)
    measured = {
        "table_rows": facts["table_rows"],
        "checkpoint_bytes": sum(f.stat().st_size for f in tmp_path.glob("checkpoints/latest/*")),
        "bytes_sent_per_step": facts["bytes_sent"] / facts["steps"],
    }
    if device != "cpu":
        measured["device_bytes"] = facts["peak_device_bytes"]
    elif b"__asan_init" not in DLRM.read_bytes():
        measured["host_bytes"] = facts["peak_memory_bytes"]
    print({key: round(planned[key] / value, 3) for key, value in measured.items() if value})
    assert planned["steps"] == facts["steps"]
    assert {key: planned[key] for key in measured} == pytest.approx(measured, rel=0.1)


def test_a_gpu_is_planned_for_without_one():
    table = dlrm("plan", SMALL, "--ranks=8", "train.device=cuda", "embedding.store=host").stdout
    assert "on 8 x cuda in bf16" in table
    assert "Device memory per rank" in table
