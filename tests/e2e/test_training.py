"""What a run reports, and the rules that end it or change its rate."""

import json
import os
import pty
import re
import subprocess

import pytest
from program import command, environment, summary
from runs import ONE_THREAD, SMALL, digest, lines, train

OVERFITTING = ["optimizer.lr=0.1", "train.eval_every=20", "train.epochs=10"]


def scored(run):
    return [line for line in lines(run) if "valid" in line]


def test_the_summary_and_the_lines(tmp_path, device):
    test = "data.test=generated:criteo-kaggle,rows=333,seed=3"
    result = train(tmp_path, test, "train.eval_every=25", f"train.device={device}", ranks=2)
    facts, printed = summary(tmp_path), json.loads(result.stdout)
    expected = {"version": 1, "steps": 47, "samples": 3000, "ranks": 2, "device": device}
    assert expected.items() <= facts.items()
    assert (facts["valid"]["rows"], facts["test"]["rows"]) == (400, 333)
    assert facts["best"]["auc"] == max(line["valid"]["auc"] for line in scored(tmp_path))
    assert facts["table_rows"] == sum(facts["tables"].values()) == lines(tmp_path)[-1]["table_rows"]
    assert facts["samples_per_s"] == pytest.approx(3000 / facts["seconds_training"])
    parts = sum(facts[f"seconds_{part}"] for part in ("training", "evaluating", "saving"))
    assert 0 < parts < facts["seconds"]
    assert len(set(facts["fingerprints"].values())) == 3
    assert [line["step"] for line in lines(tmp_path)] == [10, 20, 25, 30, 40, 47]
    assert (printed["digest"], printed["test"]["auc"]) == (facts["digest"], facts["test"]["auc"])


def test_the_seed_alone_decides_the_digest(tmp_path, device):
    first, again, other = (
        digest(tmp_path / str(k), f"train.seed={seed}", f"train.device={device}", *keys)
        for k, (seed, keys) in enumerate([(0, []), (0, ["train.eval_every=3"]), (1, [])])
    )
    assert first == again != other


def test_the_rate_falls_on_a_plateau(tmp_path):
    keys = ["optimizer.plateau_factor=0.5", "optimizer.plateau_patience=2", "train.steps=240"]
    train(tmp_path, *OVERFITTING, *keys)
    rate, record, waited = 0.1, 0, 0
    for line in scored(tmp_path):
        assert line["lr"] == pytest.approx(rate)
        waited = 0 if line["valid"]["auc"] > record else waited + 1
        record = max(record, line["valid"]["auc"])
        if waited == 2:
            rate, waited = rate / 2, 0
    assert rate < 0.05


def test_patience_ends_the_run_and_survives_a_resume(tmp_path):
    whole, parts, keys = tmp_path / "whole", tmp_path / "parts", [*OVERFITTING, "train.patience=3"]
    train(whole, *keys)
    steps = summary(whole)["steps"]
    assert (steps, summary(whole)["ended_by"]) == (summary(whole)["best"]["step"] + 60, "patience")
    train(parts, *keys, f"train.steps={steps - 30}")
    assert digest(parts, *keys) == summary(whole)["digest"]
    assert "has finished already" in train(parts, *keys).stderr
    train(parts, *keys, "train.patience=4")
    assert summary(parts)["steps"] > steps


def test_a_target_auc_ends_the_run(tmp_path):
    train(tmp_path, "train.eval_every=2", "train.target_auc=0.62", "train.epochs=3")
    *before, last = (line["valid"]["auc"] for line in scored(tmp_path))
    assert max(before) < 0.62 <= last
    assert summary(tmp_path)["ended_by"] == "target_auc"


def test_a_model_that_learns_nothing_is_pointed_out(tmp_path):
    assert "warning" not in train(tmp_path / "sound").stderr
    messages = train(tmp_path / "dead", "optimizer.name=adam", "optimizer.lr=30").stderr
    assert "warning: the model gives every row the same prediction" in messages
    assert re.search(r"warning: all units of the layer \w+/\d are dead", messages)


@pytest.mark.parametrize("store", ["host", "disk"])
def test_a_cache_reports_its_work(tmp_path, device, store):
    keys = [f"embedding.store={store}", f"train.device={device}", "train.epochs=2"]
    train(tmp_path / "small", *keys, "embedding.cache_mb=0.5")
    train(tmp_path / "large", *keys)
    small, large = (lines(tmp_path / name)[-1] for name in ("small", "large"))
    assert 0 < small["cache_hit_rate"] < large["cache_hit_rate"] <= 1
    assert small["bytes_fetched"] > large["bytes_fetched"] == 0
    assert 0 < small["bytes_written_back"] <= summary(tmp_path / "small")["bytes_written_back"]


def test_progress_on_a_terminal_and_in_a_log(tmp_path):
    keys = ["train.steps=1000000", "train.eval_every=50"]
    ours, theirs = pty.openpty()
    words = command("train", SMALL, f"output={tmp_path / 'terminal'}", *keys, "train.time_limit=60")
    with subprocess.Popen(words, stderr=theirs, env=environment(ONE_THREAD)) as process:
        os.close(theirs)
        shown = b""
        while not re.search(
            rb"\rstep \d+/1000000  loss \S+  AUC \S+ .* samples/s  \S+ left", shown
        ):
            shown += os.read(ours, 1 << 16)  # fails once the program has ended
        process.kill()
    os.close(ours)
    logged = train(
        tmp_path / "log", *keys, "data.valid=null", "train.time_limit=1", status=4
    ).stderr
    assert "\r" not in logged
    assert len(logged.splitlines()) < 5
