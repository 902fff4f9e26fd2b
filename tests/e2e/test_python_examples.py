"""The programs of docs/python.md, on synthetic data."""

import json
import runpy
from pathlib import Path

import duckdb
import numpy as np
import pytest
from program import SOURCE, summary

import dlrm

pytestmark = [pytest.mark.library, pytest.mark.usefixtures("in_tiny")]
EXAMPLES = SOURCE / "docs/examples"


def test_service(monkeypatch):
    log = {"user": [i % 3 for i in range(900)], "item": [i % 5 for i in range(900)]}
    log["y"] = [item == 2 for item in log["item"]]
    run = dlrm.train("c.yaml", log, overrides={"data.sparse": ["user", "item"]})
    monkeypatch.setenv("MODEL", "run")
    client = runpy.run_path(EXAMPLES / "service.py")["app"].test_client()
    good = {"context": {"user": 1}, "candidates": [{"item": 0}, {"item": "2"}]}
    for bad, message in [
        ({"candidates": [{"item": 0}]}, "user"),
        ({**good, "context": {"user": {"a": 1}}}, "user"),
        ({**good, "context": "log.csv"}, "object"),
        ({**good, "candidates": ["log.csv"]}, "object"),
        ([], "object"),
    ]:
        answer = client.post("/rank", json=bad)
        assert answer.status_code == 400 and message in answer.json["error"]
    assert client.post("/rank", json={"candidates": []}).json == {"ranked": []}
    ranked = client.post("/rank", json=good).json["ranked"]
    assert [row["item"] for row in ranked] == ["2", 0]
    wanted = dlrm.load(run).predict({"user": [1, 1], "item": [2, 0]})
    assert [row["score"] for row in ranked] == pytest.approx(wanted, rel=1e-5)


def test_features(monkeypatch):
    random = np.random.default_rng(0)
    time, user, item = random.integers(0, [[300], [8], [30]], (3, 1000))
    clicked = (random.random(1000) < 0.15 + 0.7 * (item % 2)).astype(int)
    events = sorted(np.column_stack([time, user, item, clicked]).tolist())
    header = {"fmt": "%d", "delimiter": ",", "comments": ""}
    np.savetxt("events.csv", random.permutation(events), header="time,user,item,clicked", **header)
    items = [(i, i % 4, 10 * i) for i in range(29)]  # the last is unknown
    np.savetxt("items.csv", items, header="item,category,price", **header)
    monkeypatch.setattr("sys.argv", ["features.py", "events.csv", "items.csv", "run"])
    query = runpy.run_path(EXAMPLES / "features.py", run_name="__main__")["QUERY"]
    assert summary("run")["best"]["auc"] > 0.75

    for (t, u, i, y), row in zip(events, duckdb.sql(query).fetchall(), strict=True):
        before = [event for event in events if event[0] < t]
        history = [event[2] for event in before if event[1] == u and event[3]][-20:]
        labels = [event[3] for event in before if event[2] == i]
        rate = pytest.approx(sum(labels) / len(labels)) if labels else None
        side = items[i][1:] if i < 29 else (None, None)
        assert (*row[:6], row[6] or [], row[7]) == (t, u, i, *side, y, history, rate)


def test_search():
    config = {"label": "clicked", "positive": "yes", "sparse": ["user", "item", "device"]}
    config |= {"train": str(EXAMPLES / "clicks.csv"), "valid_fraction": 0.3}
    keys = {"data": config, "model": {"top_mlp": [8]}, "train": {"epochs": 3, "batch_size": 64}}
    Path("search.yaml").write_text(json.dumps(keys))
    study = runpy.run_path(EXAMPLES / "search.py")["search"]("search.yaml", "runs", 8)
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}
    assert study.best_value == summary(f"runs/{study.best_trial.number}")["best"]["auc"]
    assert len({trial.value for trial in study.trials}) > 4
