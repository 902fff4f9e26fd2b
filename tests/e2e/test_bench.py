"""The benchmarks do the work that they name. No time is checked here."""

import json

import pytest
from program import dlrm, refusal

SMALL = ["--batch", 64, "--max-rows", 50, "--iters", 1, "model.top_mlp=[16]"]
ROWS = 21 * 50 + 3 + 10 + 4 + 14 + 36  # five of the tables have fewer than 50


def bench(*arguments, **options):
    return [json.loads(line) for line in dlrm("bench", *arguments, **options).stdout.splitlines()]


def test_every_path_of_step_trains_the_same_model(device):
    common = ["step", *SMALL, "--device", device, "train.precision=fp32"]
    [direct] = bench(*common)
    assert direct["rows"] == ROWS
    assert 26 < direct["distinct_ids"] <= ROWS
    assert direct["samples_per_s"] == pytest.approx(64e3 / direct["ms"], rel=0.01)
    [exchanged] = bench(*common, "--exchange")
    assert exchanged["exchange"]
    assert exchanged["loss"] == pytest.approx(direct["loss"], abs=2e-4)


def test_step_on_two_ranks():
    [result] = bench("step", *SMALL, "--device", "cpu", ranks=2)
    assert (result["ranks"], result["rows"]) == (2, ROWS)
    assert result["bytes_sent_per_step"] > 0


@pytest.mark.parametrize("store", ["host", "disk"])
def test_a_cache_of_part_of_the_rows_has_misses(device, store):
    narrow = ["model.embedding_dim=8", "model.bottom_mlp=[8]", "--max-rows", 5000]
    [result] = bench(
        "step",
        "--batch",
        16,
        "--iters",
        1,
        *narrow,
        "--store",
        store,
        "--device",
        device,
        "model.top_mlp=[]",
    )
    assert 0.3 < result["hit_rate"] < 0.95


def test_the_profile_names_the_stages(device):
    stderr = dlrm(
        "bench",
        "step",
        *SMALL,
        "--device",
        device,
        "--model",
        "dcnv2",
        "model.cross_rank=4",
        "train.profile=true",
    ).stderr
    for stage in ("wait for input", "plan", "pool", "bottom MLP backward", "update rows"):
        assert stage in stderr


def test_the_other_workloads(device):
    shape = [
        "--num-tables",
        3,
        "--num-embeddings",
        500,
        "--embedding-dim",
        20,
        "--batch-size",
        7,
        "--bag-size",
        5,
    ]
    bags = bench("bags", *shape, "--fp16", "--iters", 1, "--device", device)
    assert [(line["lengths"], line["T"], line["D"]) for line in bags] == [
        ("fixed", 3, 20),
        ("offsets", 3, 20),
    ]
    [softmax] = bench("softmax", "--batch", 5, "--classes", 11, "--device", device)
    assert (softmax["batch"], softmax["classes"]) == (5, 11)
    [auc] = bench("auc", "--rows", 200000, "--device", device)
    assert auc["auc"] == pytest.approx(0.802, abs=0.01)
    assert [line["batch"] for line in bench("floor", "--batch", 8, "--device", device)] == [8]


def test_wrong_options():
    assert "--store" in refusal("bench", "step", "--store", "tape")
    assert "--batch" in refusal("bench", "step", "--batch", 0)
    assert "unknown device" in refusal("bench", "bincount", "--device", "gpu")
    assert "at most" in refusal("bench", "bags", "--bag-size", 100000, "--device", "cpu")
