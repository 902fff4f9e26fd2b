"""dlrm.train: stopping, progress, warnings and ranks. The data is synthetic."""

import io
import json
import logging
import os
import pickle
import signal
import sys
import threading
import time
import types
import warnings
from pathlib import Path

import program
import pyarrow as pa
import pytest
from runs import lines

import dlrm

pytestmark = [pytest.mark.library, pytest.mark.usefixtures("in_tiny")]

LOG = {"y": [i % 2 for i in range(1000)], "u": [f"u{i % 6}" for i in range(1000)]}


def train(output="run", keys=None, **options):
    return dlrm.train("c.yaml", LOG, output=output, overrides=keys, threads=1, **options)


def saved_step():
    return int(Path("run/checkpoints/latest").resolve().name.removeprefix("step-"))


def test_ctrl_c_saves_and_the_same_call_resumes():
    keys = {"train.steps": 10**9, "train.checkpoint_every": "end", "train.log_every": 1}

    def interrupt():  # which also needs the GIL to be free
        log = Path("run/metrics.jsonl")
        while not (log.exists() and log.stat().st_size):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        train(keys=keys)
    signal.signal(signal.SIGINT, previous)
    stopped, seen = saved_step(), []
    keys["train.steps"] = stopped + 5
    resumed = train(keys=keys, callback=seen.append)
    assert [progress.step for progress in seen] == list(range(stopped + 1, stopped + 6))
    assert resumed.summary["digest"] == train("whole", keys).summary["digest"]


def test_ctrl_c_ends_a_long_scoring():
    model, batch = dlrm.load(train()), pa.record_batch(LOG)

    def endless():
        yield batch
        os.kill(os.getpid(), signal.SIGINT)
        while True:
            time.sleep(0.001)
            yield batch

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    for call in model.predict, model.evaluate:
        with pytest.raises(KeyboardInterrupt):
            call(pa.RecordBatchReader.from_batches(batch.schema, endless()))
    signal.signal(signal.SIGINT, previous)
    assert model.evaluate(LOG)["auc"] == 1


@pytest.mark.parametrize("rate", [0.1, 0])  # at 0, all validations give the same metrics
def test_the_callback_sees_each_step_and_validation(rate):
    seen, keys = [], {"train.eval_every": 8, "optimizer.lr": rate}
    train(valid=LOG, keys=keys, callback=seen.append)
    assert sorted({p.step for p in seen}) == list(range(1, seen[0].steps + 1))
    logged = [(line["step"], line["valid"]["log_loss"]) for line in lines("run") if "valid" in line]
    reported = [(p.valid["step"], p.valid["log_loss"]) for p in seen if p.valid]
    assert len(logged) == 3 and reported == logged[:-1]


def test_what_the_callback_raises_stops_the_run():
    def give_up(progress):
        if progress.step == 3:
            raise KeyError("enough")

    keys = {"train.steps": 60, "train.checkpoint_every": "end"}
    with pytest.raises(KeyError, match="enough"):
        train(keys=keys, callback=give_up)
    assert 3 <= saved_step() < 60
    assert train(keys=keys).summary["digest"] == train("whole", keys).summary["digest"]


def test_other_ends():
    with pytest.raises(dlrm.Stopped):
        train(keys={"train.steps": 10**9, "train.time_limit": 0.2})
    with pytest.raises(dlrm.Error, match="finite") as caught:
        train("diverged", {"optimizer.name": "sgd", "optimizer.lr": 1e30})
    assert type(caught.value) is dlrm.Error


def test_warnings_and_the_log(caplog, capfd):
    with caplog.at_level(logging.INFO), pytest.warns(dlrm.DLRMWarning, match="buckets") as caught:
        run = train(keys={"data.buckets": 4})
    assert caught[0].filename == __file__
    assert {record.name for record in caplog.records} == {"dlrm"}
    with pytest.warns(dlrm.DLRMWarning, match=r"\bu\b") as caught:
        dlrm.load(run).predict({"u": [f"new {i}" for i in range(5000)]})
    assert caught[0].filename == __file__
    with warnings.catch_warnings(), pytest.raises(dlrm.DLRMWarning):
        warnings.simplefilter("error")
        train("strict", {"data.buckets": 4, "train.steps": 10**9})
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("valid", [None, LOG])
def test_unknown_ids_in_the_test_data(valid):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*known")
        train("same", valid=valid, test=LOG)
    with pytest.warns(dlrm.DLRMWarning, match="no id of the column 'u'") as caught:
        train(valid=valid, test={**LOG, "u": [u.upper() for u in LOG["u"]]})
    assert any("in validation 0%" in str(w.message) for w in caught) == bool(valid)


def test_paths_in_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    dlrm.train("~/c.yaml", "~/log.csv", output="~/run")
    dlrm.export("~/run", "~/export")
    model = pickle.loads(pickle.dumps(dlrm.load("~/export")))
    assert len(model.predict("~/log.csv")) == model.evaluate("~/log.csv")["rows"] == 1000
    assert not Path("~").exists()


@pytest.mark.parametrize("place", ["terminal", "notebook", "file"])
def test_progress(monkeypatch, place):
    stream = io.StringIO()
    stream.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    train(verbose=False)
    assert not stream.getvalue()
    verbose = True if place == "file" else None
    train("slow", callback=lambda _: time.sleep(0.03), verbose=verbose)
    shown = stream.getvalue()
    assert "20 steps" in shown and shown[-1] in "\r\n"
    assert ("\rstep " in shown) == (place != "file")


SCRIPT = """
import sys, dlrm.training
log = {"y": [i % 2 for i in range(1000)], "u": [f"u{i % 6}" for i in range(1000)]}
rank, _ = dlrm.training.join_job()
for message, frame in [
    ("'y'", {"u": log["u"]}),
    ("give every rank all rows", {name: cells[rank::2] for name, cells in log.items()}),
    ("int is not a frame", 5 if rank else log),
]:
    try:
        sys.exit(dlrm.train("c.yaml", frame, output="bad"))
    except dlrm.InputError as error:
        assert message in str(error), error
run = dlrm.train("c.yaml", log, output="run")
auc = dlrm.load(run).evaluate(log)["auc"]
sys.stdout.write(f"{run.rank} {run.summary['ranks']} {run.summary['digest']} {auc == 1}\\n")
sys.stdout.flush()
if run.rank == 1:
    raise SystemError("only this rank fails")
dlrm.train("c.yaml", log, output="never")
"""


def test_a_script_under_mpirun_is_one_job():
    rows = "".join(f"{y},{u}\n" for y, u in zip(LOG["y"], LOG["u"], strict=True))
    Path("log.csv").write_text(f"y,u\n{rows}")
    digest = json.loads(program.dlrm("train", "c.yaml", "output=program", ranks=2).stdout)["digest"]
    job = program.dlrm("-c", SCRIPT, program=sys.executable, ranks=2, status=1, timeout=100)
    assert sorted(job.stdout.splitlines()) == [f"{rank} 2 {digest} True" for rank in (0, 1)]
    assert "only this rank fails" in job.stderr
