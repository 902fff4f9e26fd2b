"""What holds for every model: random shapes against PyTorch, the same bits, and clear refusals."""

import json

import numpy as np
import pytest
from experiment import Experiment
from program import dlrm, refusal, summary
from reference import is_dense, read_weights
from runs import lines
from test_parity import CASES, assert_same_training

MODELS = [
    "linear",
    "fm",
    "wide_deep",
    "deepfm",
    "dcn_parallel",
    "finalmlp",
    "finalnet",
    "mmoe",
    "ple",
]


def draw_case(model, random):
    def number(least, most):
        return int(random.integers(least, most + 1))

    def widths(multiple=1):
        return [multiple * number(2, 12) for _ in range(number(1, 2))]

    case = {"dense": number(0, 9), "sparse": number(1, 9), "bags": number(0, 2), "rows": 150}
    case |= {"model.name": model, "optimizer.lr": 0.02, "train.steps": 4}
    for task in range(number(0, 3)):
        loss = str(random.choice(["bce", "mse", "softmax"]))
        classes = {"classes": int(random.choice([2, 6, 9]))} if loss == "softmax" else {}
        case[f"tasks.t{task}"] = {"loss": loss, "weight": number(1, 4) / 2} | classes
    if model == "linear":
        return case
    case |= {
        "model.embedding_dim": number(1, 17),
        "embedding.tables": {"C1": {"dim": number(1, 17)}},
    }
    heads = number(1, 3)
    return case | {
        "fm": {},
        "finalmlp": {
            "model.top_mlp": widths(heads),
            "model.second_mlp": widths(heads),
            "model.heads": heads,
            "model.gate_mlp": widths()[1:],
            "model.second_gate_columns": ["C1"],
        },
        "finalnet": {"model.top_mlp": widths(2), "model.second_mlp": widths(2)},
        "mmoe": {"model.expert_mlp": widths(), "model.experts": number(1, 9)},
        "ple": {"model.expert_mlp": widths(), "model.levels": number(1, 3), "model.experts": heads},
    }.get(model, {"model.top_mlp": widths()})


@pytest.mark.parametrize("model", MODELS)
def test_random_shapes_match_pytorch_and_the_plan(tmp_path, device, model):
    experiment = Experiment(tmp_path, draw_case(model, np.random.default_rng(MODELS.index(model))))
    start = experiment.start_from_drawn_weights()
    assert_same_training(experiment, start, experiment.run(device), 1e-3)
    plan = json.loads(dlrm("plan", *experiment.arguments(device)[0][1:], "--json").stdout)
    assert plan["dense_weights"] == sum(w.size for name, w in start.items() if is_dense(name))


@pytest.mark.parametrize("name", ["finalmlp", "tasks-finalnet", "mmoe", "widths-wide-deep"])
def test_same_digest_after_a_resume_in_another_store(tmp_path, device, name):
    experiment = Experiment(
        tmp_path, CASES[name] | {"train.shuffle": True, "train.precision": "bf16"}
    )
    experiment.config["train.log_every"] = 10
    whole = experiment.run(device, threads=3)
    arguments, run = experiment.arguments(device)
    dlrm(*arguments, "train.steps=7", "train.mode=eager")
    dlrm(*arguments, "embedding.store=host", "embedding.cache_mb=4")
    assert summary(run)["digest"] == summary(whole)["digest"]
    resumed, expected = (
        {line["step"]: line.get("task_losses") for line in lines(r)} for r in (run, whole)
    )
    assert [resumed[10], resumed[20]] == [expected[10], expected[20]]


def test_a_regression_starts_at_the_mean_in_both_of_finalnets_blocks(tmp_path):
    experiment = Experiment(tmp_path, CASES["mse-finalnet"] | {"train.steps": 0})
    weights = read_weights(experiment.run("cpu") / "checkpoints/latest")
    mean = experiment.train["label"].mean()
    assert [weights["top/1/bias"][0], weights["top/second/bias"][0]] == pytest.approx([mean] * 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            "model.name=fm model.top_mlp=[8]",
            "model.top_mlp=[8]: the model fm does not use this key",
        ),
        ("model.name=linear model.embedding_dim=4", "the model linear does not use this key"),
        ("model.name=linear embedding.tables.C1.dim=4", "the model linear does not use this key"),
        ("model.name=deepfm model.cross_layers=2", "the model deepfm does not use this key"),
        ("model.name=mmoe model.levels=2", "the model mmoe does not use this key"),
        ("model.experts=2", "the model dlrm does not use this key"),
        ("model.name=deepfm model.top_mlp=[]", "this model needs a layer"),
        ("model.name=finalnet model.second_mlp=[8,7]", "its width must be even, not 7"),
        ("model.name=finalmlp model.heads=5", "must divide the streams' last widths, 128 and 128"),
        ("model.name=finalmlp model.top_mlp=[8192]", "last widths may be at most 16777216"),
        ("model.name=finalmlp model.gate_columns=C111", "named 'C111'; the nearest is 'C11'"),
        (
            "model.name=ple model.experts=32 model.task_experts=16 tasks={a:{},b:{},c:{}}",
            "80 experts, and the limit is 64",
        ),
    ],
)
def test_refusals(tmp_path, keys, message):
    (tmp_path / "config.yaml").write_text("data: {train: 'generated:criteo-kaggle,rows=50'}\n")
    words = [word.replace(":{", ": {") for word in keys.split()]
    assert message in refusal("train", tmp_path / "config.yaml", f"output={tmp_path}/run", *words)
    assert not list(tmp_path.glob("run/checkpoints/*"))


def test_init_refuses_gates_of_other_columns(tmp_path):
    gates = {"model.gate_columns": ["C1"], "model.second_gate_columns": ["C2"]}
    experiment = Experiment(tmp_path, {"model.name": "finalmlp", "train.steps": 1} | gates)
    swapped = dict(zip(gates, reversed(gates.values()), strict=True))
    arguments, _ = experiment.arguments("cpu", swapped | {"train.init": str(experiment.run("cpu"))})
    assert "model.gate_columns: it must be as in" in refusal(*arguments)


def test_a_preset_becomes_another_model_as_the_refusal_says(tmp_path):
    keys = [
        "demo",
        "data.train=generated:criteo-kaggle,rows=50",
        f"output={tmp_path}",
        "model.name=linear",
    ]
    nulls = refusal("train", *keys).partition("or add ")[2].split()
    assert "model.top_mlp=null" in nulls
    assert json.loads(dlrm("train", *keys, *nulls).stdout)["steps"] > 0
    assert "expected a list" in refusal("train", *keys[:3], "model.top_mlp=null")


@pytest.mark.parametrize("name", ["linear", "fm"])
def test_dense_values_start_without_effect(tmp_path, name):
    experiment = Experiment(tmp_path, {"model.name": name, "train.steps": 0})
    weights = read_weights(experiment.run("cpu") / "checkpoints/latest")["top/0/weight"]
    assert weights.shape == (2, 5) and not weights.any()
