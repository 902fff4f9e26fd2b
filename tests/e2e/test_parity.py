"""From the same weights, training gives what PyTorch's autograd gives."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from experiment import Experiment
from program import summary
from reference import read_weights
from sklearn.metrics import roc_auc_score

torch.set_num_threads(1)

BCE = {"model.loss": "bce"}
ADAGRAD = {"optimizer.name": "adagrad", "optimizer.lr": 0.02}
ADAM = {"optimizer.name": "adam", "optimizer.lr": 0.005, "optimizer.betas": [0.8, 0.99]}
SHARED = {"bags": 2, "embedding.tables": {"item": {"columns": ["C2", "C4", "B0"]}}}
CAPPED = {
    "bags": 2,
    "embedding.tables": {
        "item": {"columns": ["C1", "B1"], "padding_id": 0, "modulus": 7},
        "B0": {"padding_id": 2**64 - 1},
    },
}
CROSS = {"model.interaction": "cross", "model.cross_layers": 2}
NORM = {"model.batch_norm": True}
DROPOUT = {"model.dropout": 0.3, "model.bottom_dropout": 0.1, "train.seed": 5}


def width(dim, **changes):
    return {"model.embedding_dim": dim, "model.bottom_mlp": [17, dim], **changes}


BASIC = {"sgd": {}, "sgd-bce": BCE, "adagrad": ADAGRAD, "adagrad-bce": ADAGRAD | BCE}

EMBEDDING = {
    "momentum": SHARED
    | {"optimizer.name": "momentum", "optimizer.lr": 0.05, "optimizer.weight_decay": 0.01},
    "rowwise-parts": SHARED
    | ADAGRAD
    | {"optimizer.name": "rowwise_adagrad", "embedding.parts": [3, 5]},
    "adam-mean": SHARED | ADAM | {"embedding.pooling": "mean", "optimizer.weight_decay": 0.001},
    "ftrl": {
        "bags": 1,
        "optimizer.name": "ftrl",
        "optimizer.l1": 1e-4,
        "optimizer.l2": 0.1,
        "optimizer.beta": 0.2,
    },
    "two-optimizers-schedule": ADAM
    | {
        "optimizer.embedding": {"name": "sgd", "lr": 0.7},
        "optimizer.warmup_steps": 4,
        "optimizer.decay_start": 9,
        "optimizer.decay_steps": 15,
    },
    "padding-modulus": CAPPED | ADAGRAD,
    "padding-mean": CAPPED | {"embedding.pooling": "mean"},
    "min-count": SHARED | ADAGRAD | {"embedding.min_count": 4, "ids": 900},
    "one-key-4096-times": ADAGRAD | {"rows": 4096, "train.batch_size": 4096, "sparse": 1, "ids": 2},
    "l2-clipping": SHARED
    | ADAM
    | {"embedding.l2": 0.01, "optimizer.clip_norm": 0.1, "embedding.min_count": 2, "ids": 900},
}

MODEL = {
    "diagonal": {"model.dot_diagonal": True, "bags": 1},
    "cat": {"model.interaction": "cat", "bags": 1, "model.bottom_mlp": [11]},
    "cat-no-dense": {"model.interaction": "cat", "dense": 0},
    "cross": CROSS | BCE,
    "cross-low-rank": CROSS | ADAGRAD | {"model.cross_rank": 5, "bags": 2},
    "cross-of-bags-alone": CROSS
    | {"sparse": 0, "bags": 3, "embedding.pooling": "mean", "model.cross_rank": 5},
    "no-hidden-layer": {"model.top_mlp": [], "model.bottom_mlp": [8]},
    "batch-norm": NORM,
    "dropout": DROPOUT,
    "norm-dropout-clipping": NORM
    | DROPOUT
    | BCE
    | {"optimizer.clip_norm": 0.5, "embedding.l2": 0.01, "dense": 0, "model.interaction": "cat"},
    "weights-soft-labels": BCE | {"weights": True, "soft": True},
    "classes": {"model.classes": 11, "weights": True, "optimizer.clip_norm": 0.3},
    "class-split": {
        "model.classes": 11,
        "weights": True,
        "optimizer.clip_norm": 0.3,
        "model.split": "class",
    },
    "class-split-of-two": ADAM | {"model.split": "class"},
    "norm-of-large-values": NORM
    | {"offset": 500, "data.dense_transform": "none", "train.steps": 2, "optimizer.lr": 0.02},
    "rank-without-rows": NORM
    | {"rows": 7, "train.batch_size": 5, "optimizer.lr": 0.002, "bags": 1},
    "buckets-standardized": {"data.buckets": 6, "data.standardize": True, "bags": 1},
}

DCN = {"model.name": "dcn_parallel", "model.cross_layers": 2, "optimizer.lr": 0.05}
DCN_PARALLEL = {
    "dcn-bags-dropout": DCN | BCE | SHARED | {"model.dropout": 0.3, "embedding.l2": 0.01},
    "dcn-low-rank-norm-no-dense": DCN
    | NORM
    | {"model.cross_rank": 3, "model.cross_layers": 3, "model.embedding_dim": 7, "dense": 0},
    "dcn-class-split": DCN
    | {"model.classes": 11, "model.split": "class", "optimizer.clip_norm": 0.3, "weights": True}
    | {"model.cross_layers": 1, "model.top_mlp": [13], "model.embedding_dim": 5, "bags": 1},
}

SHAPES = {
    "0-dense-2-sparse": width(10, dense=0, sparse=2),
    "1-dense-1-sparse": width(1, dense=1, sparse=1),
    "200-dense-100-sparse": width(64, dense=200, sparse=100, rows=70)
    | {"train.steps": 4, "optimizer.lr": 0.02},
    "criteo": width(128, dense=13, sparse=26) | {"train.steps": 4, "optimizer.lr": 0.02},
    "width-129": width(129, bags=1) | {"optimizer.lr": 0.02},
    **{
        rule: {"data.dense_transform": rule, "train.steps": 3}
        for rule in ("log_plus2", "log_plus3", "log_plus3_zero", "none")
    },
}

CASES = BASIC | EMBEDDING | MODEL | DCN_PARALLEL | SHAPES
RUNS = [(name, 1) for name in CASES] + [(name, 2) for name in BASIC]
RUNS += [(name, 3) for name in BASIC | EMBEDDING | MODEL | DCN_PARALLEL]

# Ranks that share a GPU are slow, so there only these, which cover each exchange, run on several.
GPU_RUNS = [(name, 1) for name in CASES] + [("sgd-bce", 2), ("l2-clipping", 2)]
GPU_RUNS += [(name, 3) for name in ("adagrad", "rowwise-parts", "class-split", "rank-without-rows")]
GPU_RUNS += [("one-key-4096-times", 3), ("dcn-class-split", 3), ("dcn-low-rank-norm-no-dense", 3)]


def assert_same_change(start, actual, expected, tolerance):
    """Each tensor is off by at most `tolerance` of its change, besides fp32's own rounding."""
    assert set(actual) == set(expected)
    for name, tensor in expected.items():
        assert actual[name].shape == tensor.shape, name
        if name.endswith("/ids"):
            assert (actual[name] == tensor).all(), name
            continue
        error, change = np.linalg.norm(actual[name] - tensor), np.linalg.norm(tensor - start[name])
        allowed = tolerance * change + 1e-6 * np.linalg.norm(tensor)
        assert error <= allowed, f"{name} is off by {error:.2g} after a change of {change:.2g}"


def assert_same_training(experiment, start, run, tolerance):
    reference = experiment.reference
    reference.load(start)
    losses = reference.fit()
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert [line["loss"] for line in lines if "loss" in line] == pytest.approx(
        losses, rel=tolerance / 10
    )
    assert_same_change(start, read_weights(run / "checkpoints/latest"), reference.save(), tolerance)

    logits, labels = reference.score(experiment.valid), experiment.valid["label"]
    scored = summary(run)["valid"]
    assert scored["log_loss"] == pytest.approx(
        reference.losses(logits, labels).mean().item(), rel=tolerance / 10
    )
    if logits.shape[1] > 2:
        in_top = (logits.topk(5).indices.numpy() == labels[:, None]).any(1)
        assert scored["top_k_accuracy"] == pytest.approx(in_top.mean(), abs=max(tolerance, 0.006))
    elif tolerance <= 1e-3:
        scores = (logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]).numpy()
        # Rounding may order nearly equal scores either way.
        nudge = np.where(labels >= 0.5, 1e-4, -1e-4)
        least, most = (roc_auc_score(labels >= 0.5, scores + side * nudge) for side in (-1, 1))
        assert least - 1e-9 <= scored["auc"] <= most + 1e-9


@pytest.mark.parametrize(
    ("device", "name", "ranks"),
    [("cpu", *run) for run in RUNS]
    + [pytest.param("cuda", *run, marks=pytest.mark.gpu) for run in GPU_RUNS],
)
def test_fp32(tmp_path, device, name, ranks):
    experiment = Experiment(tmp_path, CASES[name])
    start = experiment.start_from_drawn_weights()
    assert_same_training(experiment, start, experiment.run(device, ranks), 1e-3)


@pytest.mark.parametrize("precision", ["bf16", "tf32"])
@pytest.mark.parametrize(
    "name",
    ["sgd", "criteo", "width-129", "cross", "norm-dropout-clipping", "classes", "dcn-bags-dropout"],
)
def test_reduced_precision(tmp_path, device, precision, name):
    if device == "cpu" and (
        precision == "tf32" or "avx512_bf16" not in Path("/proc/cpuinfo").read_text()
    ):
        pytest.skip(f"this CPU has no {precision}")
    experiment = Experiment(
        tmp_path, CASES[name] | {"train.precision": precision, "train.steps": 4}
    )
    start = experiment.start_from_drawn_weights()
    assert_same_training(experiment, start, experiment.run(device), 0.2)


@pytest.mark.parametrize(("name", "ranks"), [("rowwise-parts", 1), ("min-count", 2)])
def test_rows_made_on_first_sight(tmp_path, device, name, ranks):
    """At a rate of 0 a run saves the rows that it would have started from."""
    experiment = Experiment(tmp_path, CASES[name] | {"embedding.scale": 0.05})
    start = read_weights(experiment.run("cpu", changes={"optimizer.lr": 0}) / "checkpoints/latest")
    for table, ids in experiment.reference.admitted_ids().items():
        assert start[f"{table}/ids"].tolist() == ids
    assert_same_training(experiment, start, experiment.run(device, ranks), 1e-3)
