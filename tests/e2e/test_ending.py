"""What `dlrm train` prints at its end, on a terminal and elsewhere."""

import contextlib
import json
import os
import pty
import shlex
import shutil
import subprocess
from functools import cache

import pytest
from program import DLRM, SOURCE, dlrm, environment, summary

SMALL = SOURCE / "tests/e2e/small.yaml"
FORMATS = SOURCE / "tests/formats"


def on_a_terminal(script, directory, status=0):
    """What a shell command leaves on the terminal that is its standard output."""
    ours, theirs = pty.openpty()
    env = environment({"OMP_NUM_THREADS": "1"})
    options = {"stdin": subprocess.DEVNULL, "stdout": theirs, "cwd": directory, "env": env}
    with subprocess.Popen(script, shell=True, **options) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal tells that its writers are gone
            while chunk := os.read(ours, 1 << 16):
                shown += chunk
    os.close(ours)
    assert process.returncode == status
    return shown.decode().replace("\r", "")


def train(*words):
    return shlex.join(map(str, [DLRM, "train", *words, "train.device=cpu"]))


@cache
def is_open_mpi():
    return "open" in dlrm("--version", program="mpirun").stdout.lower()


def test_a_terminal_gets_words_and_a_pipe_json(tmp_path):
    command = train(
        SMALL, "output=run/", "train.steps=4", "data.test=generated:criteo-kaggle,rows=99"
    )
    shown, facts = on_a_terminal(command, tmp_path), summary(tmp_path / "run")
    assert "{" not in shown and len(shown.splitlines()) < 8 and "run/summary.json" in shown
    for title, section in ("validation", "valid"), ("test", "test"):
        assert f"{title} AUC {facts[section]['auc']:.5f}," in " ".join(shown.split())
    piped = on_a_terminal(f"{command} | cat", tmp_path)
    assert piped.count("\n") == 1
    assert list(json.loads(piped)) == [key for key in facts if key not in ("tables", "scored_rows")]
    assert on_a_terminal(f"SLURM_STEP_NUM_TASKS=1 {command}", tmp_path) == piped


@pytest.mark.parametrize("wrapper", ["", "sh -c '\"$@\"; exit' sh"])
def test_under_mpirun_its_own_output_decides(tmp_path, wrapper):
    command = f"mpirun -n 2 {wrapper} {train(SMALL, 'output=run', 'train.steps=2')}"
    ending = "| cat" if wrapper else "> file && cat file"
    assert json.loads(on_a_terminal(f"{command} {ending}", tmp_path))["steps"] == 2
    if is_open_mpi():
        assert on_a_terminal(command, tmp_path).count("Trained for 2 steps") == 1


def test_a_stopped_run_and_one_without_validation(tmp_path):
    keys = "train.steps=100000000", "train.time_limit=0.3"
    command = train(SMALL, "output=stopped", *keys, "data.valid=null")
    assert "has not finished" in on_a_terminal(command, tmp_path, status=4)
    assert on_a_terminal(f"{command} | cat", tmp_path) == ""
    keys = "train.steps=2", "data.valid=null", "data.test=null"
    shown = on_a_terminal(train(SMALL, "output=run", *keys), tmp_path)
    loss = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])["loss"]
    assert f"loss {loss:.5g}" in shown and "data.valid" in shown


def test_tasks_and_next_items(tmp_path):
    shutil.copy(FORMATS / "hstu-run/log.csv", tmp_path)
    keys = "output=items", "data.train=log.csv", "data.cache=cache"
    shown = on_a_terminal(train(FORMATS / "hstu-run/config.yaml", *keys), tmp_path)
    assert f"NDCG@3 {summary(tmp_path / 'items')['test']['ndcg@3']:.4f}" in shown
    (tmp_path / "log.csv").write_text(
        "user,like,stars\n" + "".join(f"{i % 5},{i % 2},{i % 7}\n" for i in range(40))
    )
    (tmp_path / "tasks.yaml").write_text(
        "data: {train: log.csv, valid: log.csv, sparse: [user], dense: [], cache: cache}\n"
        "tasks: {like: {label: like, loss: bce}, stars: {label: stars, loss: mse}}\n"
        "model: {name: mmoe}\n"
    )
    shown = on_a_terminal(train("tasks.yaml", "output=tasks"), tmp_path)
    tasks = summary(tmp_path / "tasks")["valid"]["tasks"]
    assert f"like: AUC {tasks['like']['auc']:.5f}" in shown
    assert f"stars: RMSE {tasks['stars']['rmse']:.5g}" in shown
