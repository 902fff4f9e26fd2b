"""What must not change a result."""

import re

import numpy as np
import pytest
from experiment import Experiment
from program import dlrm, refusal, summary
from reference import read_weights
from runs import write_data
from sklearn.metrics import roc_auc_score

LARGE = {
    "rows": 9000,
    "ids": 10**6,
    "train.batch_size": 512,
    "train.shuffle": True,
    "train.precision": "auto",
}
MODELS = {
    "dot": LARGE
    | {"optimizer.name": "adagrad", "optimizer.lr": 0.02, "sparse": 26, "model.top_mlp": [200, 70]},
    "everything": LARGE
    | {
        "bags": 2,
        "optimizer.name": "adam",
        "optimizer.lr": 0.003,
        "optimizer.clip_norm": 0.5,
        "model.interaction": "cross",
        "model.batch_norm": True,
        "model.dropout": 0.2,
        "embedding.parts": [4, 4],
        "embedding.min_count": 2,
        "embedding.row_type": "bf16",
    },
    "dcn_parallel": LARGE
    | {"model.name": "dcn_parallel", "model.dropout": 0.2, "optimizer.lr": 0.02, "bags": 1},
}


def smallest_cache(experiment, device):
    """What the refusal of too small a cache asks for."""
    arguments, _ = experiment.arguments(
        device, {"embedding.store": "host", "embedding.cache_mb": 0.001}
    )
    return float(re.search(r"at least ([\d.]+)", refusal(*arguments))[1])


@pytest.mark.parametrize("model", MODELS)
def test_same_digest(tmp_path, device, model):
    experiment = Experiment(tmp_path, MODELS[model])

    def digest(changes=None, threads=1):
        return summary(experiment.run(device, changes=changes, threads=threads))["digest"]

    expected, cache = digest(), smallest_cache(experiment, device)
    assert digest(threads=3) == expected
    assert digest({"train.mode": "eager", "train.eval_every": 7}, threads=2) == expected
    assert digest({"embedding.store": "host", "embedding.cache_mb": cache}) == expected
    assert digest({"embedding.store": "disk", "embedding.cache_mb": cache}) == expected
    assert digest({"train.seed": 1}) != expected


def test_same_digest_on_several_ranks(tmp_path):
    experiment = Experiment(tmp_path, MODELS["everything"])
    small = {"embedding.cache_mb": smallest_cache(experiment, "cpu")}
    changes = [
        {},
        {"train.mode": "eager"},
        small | {"embedding.store": "host"},
        small | {"embedding.store": "disk"},
    ]
    assert len({summary(experiment.run("cpu", 3, change))["digest"] for change in changes}) == 1


@pytest.mark.parametrize(
    ("rows", "batch", "all_ranks"),
    [(1001, 128, (2, 3, 4)), (5, 4, (4,))],
    ids=["1001 rows", "5 rows"],
)
def test_ranks_differ_only_by_rounding(tmp_path, rows, batch, all_ranks):
    changes = {"rows": rows, "train.batch_size": batch, "train.steps": 50, "train.shuffle": True}
    experiment = Experiment(
        tmp_path, changes | {"bags": 1, "model.dropout": 0.1, "optimizer.lr": 0.05}
    )
    expected = read_weights(experiment.run("cpu") / "checkpoints/latest")
    epochs, batches = divmod(50, -(-rows // batch))
    for ranks in all_ranks:
        run = experiment.run("cpu", ranks)
        assert summary(run)["samples"] == epochs * rows + batches * batch
        actual = read_weights(run / "checkpoints/latest")
        assert set(actual) == set(expected)
        for name, tensor in expected.items():
            np.testing.assert_allclose(actual[name], tensor, rtol=0, atol=1e-5, err_msg=name)


def test_data_sorted_by_label_trains_as_well(tmp_path):
    experiment = Experiment(
        tmp_path,
        {"rows": 20_000, "train.steps": 313, "train.shuffle": True, "model.interaction": "cat"},
    )
    mixed = summary(experiment.run("cpu"))["valid"]
    order = np.argsort(experiment.train["label"], kind="stable")
    write_data(
        experiment.config["data.train"], **{k: v[order] for k, v in experiment.train.items()}
    )
    ordered = summary(experiment.run("cpu"))["valid"]
    assert mixed["auc"] > 0.75
    assert ordered["auc"] > mixed["auc"] - 0.03 and ordered["log_loss"] < mixed["log_loss"] + 0.03


def test_predictions_give_the_auc_of_the_run(tmp_path, device):
    experiment = Experiment(tmp_path, {"bags": 1, "embedding.min_count": 2})
    run = experiment.run(device)
    dlrm("predict", run, experiment.config["data.valid"], "-o", tmp_path / "scores.csv")
    scores = np.genfromtxt(tmp_path / "scores.csv", delimiter=",", names=True)["probability"]
    assert roc_auc_score(experiment.valid["label"], scores) == pytest.approx(
        summary(run)["best"]["auc"], abs=1e-9
    )


def test_unseen_ids_are_counted_by_column(tmp_path, device):
    experiment = Experiment(tmp_path, {})
    unseen = summary(experiment.run(device))["valid"]["unseen"]
    pairs = zip(experiment.valid["sparse"].T, experiment.train["sparse"].T, strict=True)
    expected = [1 - np.isin(valid, train).mean() for valid, train in pairs]
    assert min(expected) > 0 and list(unseen.values()) == pytest.approx(expected)
