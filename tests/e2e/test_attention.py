"""model.attention: its keys, what may not change its results, and requests. The data is synthetic.

test_parity.py has its formula, and test_export.py its exports.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from experiment import Experiment
from program import dlrm, refusal, summary, warnings_of
from runs import ONE_THREAD, table_rows
from test_invariance import smallest_cache
from test_parity import DIN

import dlrm as library

CONFIG = """\
data: {train: log.csv, label: click, dense: [], sparse: [user, item], bags: [history, tags]}
model:
  attention: {history: item}
  embedding_dim: 8
  top_mlp: [16]
train: {device: cpu, batch_size: 32, steps: 2}
output: run
"""


def write_log(rows):
    random, lines = np.random.default_rng(0), ["click,user,item,history,tags"]
    for row in range(rows):
        item, *history = (f"i{item}" for item in random.permutation(20)[:9])
        lines.append(f"{row % 2},u{row % 7},{item},{'|'.join(history)},t")
    Path("log.csv").write_text("\n".join(lines) + "\n")


@pytest.fixture
def in_log(in_scratch):
    write_log(64)
    Path("c.yaml").write_text(CONFIG)


def written_model(*keys):
    dlrm("train", "c.yaml", *keys)
    return yaml.safe_load(Path(keys[0].removeprefix("output="), "config.yaml").read_text())["model"]


@pytest.mark.usefixtures("in_log")
def test_overrides_and_the_written_config():
    both = written_model("output=a", "model.attention.tags=user")
    assert both["attention"] == {"history": "item", "tags": "user"}
    assert (both["attention_mlp"], both["max_length"]) == ([80, 40], 200)
    tables = yaml.safe_load(Path("a/checkpoints/latest/manifest.yaml").read_text())["tables"]
    assert [table["name"] for table in tables] == ["user", "item"]
    dlrm("train", "a/config.yaml", "output=again")
    assert summary("again")["digest"] == summary("a")["digest"]
    without = written_model("output=b", "model.attention.history=null", "model.max_length=null")
    assert without == written_model("output=c", "model.attention=null")
    assert not without.keys() & {"attention", "attention_mlp", "max_length"}

    assert "model.attention" in refusal("train", "c.yaml", "output=a", "train.steps=4")
    assert "model.attention: it must be as in" in refusal("train", "c.yaml", "train.init=c")


@pytest.mark.usefixtures("in_log")
def test_refusals():
    many = ",".join(f"b{i}: item" for i in range(17))
    for keys, message in {
        "model.attention=history": "expected a map of at most 16 bags to their queries",
        f"model.attention={{{many}}}": "expected a map of at most 16 bags",
        "model.attention.history=[a]": "history=[a]: expected a single value",
        "model.attention.histroy=item": "named 'histroy'; the nearest is 'history'",
        "model.attention.history=items": "named 'items'; the nearest is 'item'",
        "model.attention.item=history": "the history 'item' has one id a row",
        "model.attention.history=tags": "the query 'tags' is a bag",
        "model.attention.HISTORY=user": "the history 'history' is named twice",
        "embedding.tables.history.dim=4": "c.yaml:3: model.attention: the history 'history' reads",
        "train.batch_size=600000": "could pass the limit of 100000000 ids",
    }.items():
        assert message in refusal("plan", "c.yaml", keys)


@pytest.mark.usefixtures("in_log")
def test_keys_without_effect():
    keys = ["model.attention=null", "model.max_length=9", "model.attention_mlp=[4]"]
    assert warnings_of("train", "c.yaml", *keys).count("no effect without model.attention") == 2
    pooling = ["embedding.pooling=mean", "embedding.tables.item.pooling=mean"]
    warnings = warnings_of("train", "c.yaml", "output=a", "data.bags=history", *pooling)
    assert warnings.count("pooling has no effect on a history") == 2
    sharing = "embedding.tables.item.columns=[item,tags]"
    assert "pooling" not in warnings_of("train", "c.yaml", "output=b", sharing, *pooling)


@pytest.mark.usefixtures("in_log")
def test_only_the_newest_ids_get_rows():
    Path("log.csv").write_text("click,user,item,history,tags\n1,1,2,3|4|0|5|0,\n0,1,2,,\n")
    keys = ["model.max_length=2", "embedding.padding_id=0"]
    dlrm("train", "c.yaml", *keys)
    assert table_rows(Path("run"), "item").keys() == {2, 4, 5}
    assert json.loads(dlrm("plan", "c.yaml", "--json", *keys).stdout)["table_rows"] == 4
    Path("new.csv").write_text("click,user,item,history,tags\n1,1,2,9|9|4|0|3,\n0,1,2,5|2,\n")
    assert json.loads(dlrm("eval", "run", "new.csv").stdout)["unseen"]["history"] == 0.25


def test_same_digest(tmp_path, device):
    """The batches' tokens fall into several capacities, and each of those is replayed."""
    shape = {"rows": 2000, "ids": 10**4, "train.steps": 60, "train.precision": "auto"}
    keys = {"model.max_length": 30, "optimizer.name": "adagrad", "optimizer.lr": 0.02}
    experiment = Experiment(tmp_path, DIN | shape | keys | {"train.shuffle": True})

    def digest(changes=None, threads=1):
        return summary(experiment.run(device, changes=changes, threads=threads))["digest"]

    expected, cache = digest(), smallest_cache(experiment, device)
    assert digest({"train.mode": "eager"}, threads=3) == expected
    arguments, run = experiment.arguments(device)
    stored = ["embedding.store=host", f"embedding.cache_mb={cache}"]
    dlrm(*arguments, "train.steps=37", *stored, env=ONE_THREAD)
    dlrm(*arguments, *stored, "embedding.store=disk", env=ONE_THREAD)
    assert summary(run)["digest"] == expected


@pytest.mark.library
@pytest.mark.usefixtures("in_log")
def test_one_history_against_many_candidates(device):
    dlrm("train", "c.yaml", "model.max_length=6", "embedding.scale=1", "train.steps=20")
    dlrm("export", "run", "-o", "export")
    items, history = [f"i{i % 23}" for i in range(500)], [f"i{i}" for i in range(14, 22)]
    lines = [f"u1,{item},{'|'.join(history)},t" for item in items]
    Path("rows.csv").write_text("\n".join(["user,item,history,tags", *lines]) + "\n")
    dlrm("predict", "run", "rows.csv", "-o", "scores.csv")
    expected = np.genfromtxt("scores.csv", delimiter=",", names=True)["probability"]
    model = library.load("export", overrides={"train.device": device, "train.precision": "fp32"})

    def scores(history):
        return model.predict({"item": items}, {"user": "u1", "history": history, "tags": ["t"]})

    np.testing.assert_allclose(scores(history), expected, rtol=0, atol=1e-5)
    assert (scores(history[2:]) == scores(history)).all()
    assert np.abs(scores(history[3:]) - expected).max() > 1e-3
    assert np.isfinite(scores([])).all()
