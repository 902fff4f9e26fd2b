"""OneEmbedding's four tests, on synthetic data whose best possible AUC is 0.8178."""

import json

import pytest
from program import dlrm

PRESETS = [f"one-embedding-{a}-{b}" for a in ("128", "2x64") for b in ("graph", "eager")]
DATA = [
    "data.train=generated:criteo-kaggle,rows=400000",
    "data.valid=generated:criteo-kaggle,rows=50000,seed=1",
    "train.checkpoint_every=never",
]
# The embeddings stay as they are; narrow MLPs and half of the data keep the test short.
SHORT = ["model.bottom_mlp=[32,128]", "model.top_mlp=[64]", "optimizer.lr=0.02", "train.steps=400"]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    ("device", "ranks", "keys"),
    [
        pytest.param("cpu", 2, SHORT, id="short"),
        pytest.param("cpu", 2, [], id="cpu", marks=pytest.mark.slow),
        pytest.param("cuda", 1, [], id="cuda", marks=pytest.mark.gpu),
    ],
)
def test_it_learns_the_interactions(tmp_path, preset, device, ranks, keys):
    keys = [*DATA, *keys, f"train.device={device}", f"output={tmp_path}"]
    auc = json.loads(dlrm("train", preset, *keys, ranks=ranks).stdout)["valid"]["auc"]
    print(f"{preset}: {auc:.4f}")
    assert auc >= 0.803  # a linear model reaches 0.77
