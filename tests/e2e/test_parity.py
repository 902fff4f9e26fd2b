"""From the same weights, training gives what PyTorch's autograd gives."""

import numpy as np
import pytest
import torch
from experiment import Experiment
from program import is_sanitized, summary
from reference import read_weights
from reference_network import score_of, task_losses
from runs import lines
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
    # Every fifth batch has two rows. A norm over so few magnifies errors, in float64 too.
    "rank-without-rows": NORM | {"rows": 258, "optimizer.lr": 0.002, "bags": 1},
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


def model(name, *more, **keys):
    changes = {"model.name": name, "optimizer.lr": 0.05} | {
        f"model.{k}": v for k, v in keys.items()
    }
    for other in more:
        changes |= other
    return changes


CLIPPED = {"optimizer.clip_norm": 0.3, "embedding.l2": 0.01}
ROWWISE = ADAGRAD | {"optimizer.name": "rowwise_adagrad"}
EXPERTS = {"model.expert_mlp": [19, 10], "model.top_mlp": [7]}
OTHER_MODELS = {
    "linear": model("linear", SHARED),
    "linear-no-dense": model("linear", BCE, ADAGRAD, {"dense": 0, "weights": True}),
    "linear-classes": model("linear", classes=7),
    "fm": model("fm", BCE, ROWWISE, {"bags": 1, "data.buckets": 3}, embedding_dim=10),
    "wide-deep": model("wide_deep", NORM, CLIPPED, dropout=0.2),
    "deepfm": model("deepfm", BCE, SHARED, CLIPPED, embedding_dim=7),
    "deepfm-classes": model("deepfm", {"dense": 0}, classes=11, split="class"),
    "finalmlp": model(
        "finalmlp", BCE, NORM, SHARED, top_mlp=[33], second_mlp=[20, 9], heads=3, gate_mlp=[11]
    )
    | {"model.gate_columns": ["C1", "C2"], "model.second_gate_columns": ["B0", "C1"]},
    "finalmlp-learned-gates": model("finalmlp", CLIPPED, dropout=0.2, second_dropout=0.1),
    "finalnet": model("finalnet", BCE, NORM, top_mlp=[34, 16], second_mlp=[12], dropout=0.1),
    "finalnet-no-norm": model("finalnet", {"bags": 1, "weights": True}, top_mlp=[32, 10]),
    "finalnet-classes": model("finalnet", {"dense": 0}, top_mlp=[6], classes=7, embedding_dim=3),
    "mmoe-one-task": model("mmoe", EXPERTS, experts=9),
}

MSE = {"model.loss": "mse"}
TWO = {"tasks.like": {"loss": "bce"}, "tasks.stars": {"loss": "mse", "weight": 0.5}}
FOUR = TWO | {
    "tasks.genre": {"loss": "softmax", "classes": 7},
    "tasks.buy": {"loss": "softmax", "weight": 2},
}
TASKS = {
    "mse": model("dlrm", MSE, {"weights": True}),
    "mse-fm": model("fm", MSE, {"dense": 0}),
    "mse-finalnet": model("finalnet", MSE, NORM, top_mlp=[12]),
    "tasks-dlrm": model("dlrm", FOUR, {"weights": True}),
    "tasks-cross": model("dlrm", TWO, CROSS, top_mlp=[]),
    "tasks-linear": model("linear", TWO),
    "tasks-deepfm": model("deepfm", FOUR, CLIPPED),
    "tasks-finalmlp": model("finalmlp", TWO, heads=4),
    "tasks-finalnet": model("finalnet", FOUR, top_mlp=[10]),
    "mmoe": model("mmoe", TWO, EXPERTS, NORM, {"bags": 1}, dropout=0.1),
    "ple": model("ple", FOUR, EXPERTS, CLIPPED, experts=2, task_experts=2, levels=3, top_mlp=[]),
}

OWN = {
    "bags": 2,
    "ids": 300,
    "embedding.tables": {
        "C1": {"dim": 3, "min_count": 3},
        "item": {"columns": ["C3", "B0"], "dim": 17, "pooling": "mean"},
        "C4": {"optimizer": {"name": "adam", "lr": 0.004}},
        "B1": {"optimizer": {"lr": 0.01}},
    },
}
TABLES = {
    "widths-dot": OWN | {"optimizer.lr": 0.05},
    "widths-cross": model("dlrm", OWN, CROSS, CLIPPED),
    "widths-deepfm": model("deepfm", OWN, ROWWISE),
    "widths-wide-deep": model("wide_deep", OWN, TWO),
    "widths-finalmlp": model("finalmlp", OWN, gate_columns=["C1", "B0"]),
    "widths-finalnet": model("finalnet", OWN, top_mlp=[16]),
}

# Bags have 0, 1, 2, 5 or 100 ids, of which many are 0.
DIN = {
    "bags": 1,
    "model.attention": {"B0": "C2"},
    "model.attention_mlp": [13, 6],
    "model.max_length": 4,
    "train.steps": 10,
}
HISTORIES = DIN | {
    "bags": 3,
    "ids": 300,
    "model.attention": {"B2": "C1", "B0": "C3"},
    "embedding.pooling": "mean",
    "embedding.tables": {
        "item": {"columns": ["C1", "B1"], "dim": 5, "padding_id": 0, "min_count": 3},
        "B0": {"optimizer": {"name": "momentum"}, "modulus": 11},
    },
}
ATTENTION = {
    "din": DIN | {"rows": 258, "embedding.tables": {"C2": {"padding_id": 0}}},
    "din-two-histories": model("deepfm", HISTORIES, TWO, CLIPPED),
    "din-finalmlp": model("finalmlp", DIN, gate_columns=["B0"])
    | {"model.attention_mlp": [], "model.max_length": 200},
}

SHAPES = {
    "0-dense-2-sparse": width(10, dense=0, sparse=2),
    "1-dense-1-sparse": width(1, dense=1, sparse=1),
    "200-dense-100-sparse": width(64, dense=200, sparse=100, rows=70)
    | {"train.steps": 4, "optimizer.lr": 0.02},
    "criteo": width(128, dense=13, sparse=26) | {"train.steps": 4, "optimizer.lr": 0.02},
    "width-129": width(129, bags=1),
    **{
        rule: {"data.dense_transform": rule, "train.steps": 3}
        for rule in ("log_plus2", "log_plus3", "log_plus3_zero", "none")
    },
}

CASES = BASIC | EMBEDDING | MODEL | DCN_PARALLEL | OTHER_MODELS | TASKS | TABLES | SHAPES
CASES |= ATTENTION
RUNS = [(name, 1) for name in CASES] + [(name, 2) for name in BASIC]
RUNS += [(name, 3) for name in CASES if name not in SHAPES]

# Ranks that share a GPU or run under ASan are slow, so there only these, which cover each exchange,
# run on several.
FEWER_RUNS = [(name, 1) for name in CASES] + [("sgd-bce", 2), ("l2-clipping", 2)]
FEWER_RUNS += [
    (name, 3) for name in ("adagrad", "rowwise-parts", "class-split", "rank-without-rows")
]
FEWER_RUNS += [("one-key-4096-times", 3), ("dcn-class-split", 3), ("dcn-low-rank-norm-no-dense", 3)]
FEWER_RUNS += [(name, 3) for name in ("mmoe", "widths-finalmlp", "finalnet", "din")]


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
    assert [line["loss"] for line in lines(run) if "loss" in line] == pytest.approx(
        losses, rel=tolerance / 10
    )
    for line, expected in zip(lines(run), reference.task_losses, strict=True):
        assert line.get("task_losses", {}) == pytest.approx(expected, rel=tolerance / 10)
    assert_same_change(start, read_weights(run / "checkpoints/latest"), reference.save(), tolerance)

    logits, scored = reference.score(experiment.valid), summary(run)["valid"]
    for name, task in reference.network.tasks.items():
        labels = experiment.valid[task["label"]]
        known, mean = ~np.isnan(labels), sum(logits[name]) / len(logits[name])
        metrics = scored["tasks"][name] if name else scored
        assert_same_metrics(task, metrics, mean[known], labels[known], tolerance)


def assert_same_metrics(task, scored, logits, labels, tolerance):
    assert scored["rows"] == len(labels)
    if task["loss"] == "mse":
        errors = (score_of(logits) * task["unit"]).numpy() - labels
        expected = {"rmse": np.square(errors).mean() ** 0.5, "mae": np.abs(errors).mean()}
        assert {key: scored[key] for key in expected} == pytest.approx(expected, rel=tolerance / 10)
        return
    loss = task_losses(task, [logits], labels).mean().item()
    assert scored["log_loss"] == pytest.approx(loss, rel=tolerance / 10)
    if logits.shape[1] > 2:
        in_top = (logits.topk(5).indices.numpy() == labels[:, None]).any(1)
        assert scored["top_k_accuracy"] == pytest.approx(in_top.mean(), abs=max(tolerance, 0.006))
    elif tolerance <= 1e-3:
        scores = score_of(logits).numpy()
        # Rounding may order nearly equal scores either way.
        nudge = np.where(labels >= 0.5, 1e-4, -1e-4)
        least, most = (roc_auc_score(labels >= 0.5, scores + side * nudge) for side in (-1, 1))
        assert least - 1e-9 <= scored["auc"] <= most + 1e-9


@pytest.mark.parametrize(
    ("device", "name", "ranks"),
    [("cpu", *run) for run in (FEWER_RUNS if is_sanitized() else RUNS)]
    + [pytest.param("cuda", *run, marks=pytest.mark.gpu) for run in FEWER_RUNS],
)
def test_fp32(tmp_path, device, name, ranks):
    experiment = Experiment(tmp_path, CASES[name])
    start = experiment.start_from_drawn_weights()
    assert_same_training(experiment, start, experiment.run(device, ranks), 1e-3)


REDUCED = ["sgd", "criteo", "width-129", "cross", "norm-dropout-clipping", "classes"]
REDUCED += ["dcn-bags-dropout", "linear", "deepfm", "finalmlp", "finalnet", "mmoe", "ple"]
REDUCED += ["mse", "widths-dot", "din"]


def train_in(precision, directory, device, name, tolerance):
    # A norm magnifies each flipped ReLU.
    steps = 2 if CASES[name].get("model.batch_norm") and precision == "bf16" else 4
    changes = {"train.precision": precision, "train.steps": steps, "train.device": device}
    experiment = Experiment(directory, CASES[name] | changes)
    start = experiment.start_from_drawn_weights()
    assert_same_training(experiment, start, experiment.run(device), tolerance)


@pytest.mark.parametrize("name", REDUCED)
def test_bf16(tmp_path, device, name):
    """The reference rounds where the program does, so nearly the same ReLUs fire."""
    train_in("bf16", tmp_path, device, name, 0.05)


@pytest.mark.gpu
@pytest.mark.parametrize("name", REDUCED)
def test_tf32(tmp_path, name):
    train_in("tf32", tmp_path, "cuda", name, 0.2)


@pytest.mark.parametrize(("name", "ranks"), [("rowwise-parts", 1), ("min-count", 2)])
def test_rows_made_on_first_sight(tmp_path, device, name, ranks):
    """At a rate of 0 a run saves the rows that it would have started from."""
    experiment = Experiment(tmp_path, CASES[name] | {"embedding.scale": 0.05})
    start = read_weights(experiment.run("cpu", changes={"optimizer.lr": 0}) / "checkpoints/latest")
    for table, ids in experiment.reference.admitted_ids().items():
        assert start[f"{table}/ids"].tolist() == ids
    assert_same_training(experiment, start, experiment.run(device, ranks), 1e-3)
