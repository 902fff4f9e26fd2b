"""A request to stop ends each phase, though the phase alone would take hours."""

import os
import signal
from pathlib import Path

import pytest
from program import background, dlrm
from runs import history, manifest, wait_for
from tiny import GENERATED, fit, generated, hidden, labelled

pytestmark = pytest.mark.usefixtures("in_tiny")

FEW, MANY = generated(256), generated(4_000_000_000)
PHASES = {
    "counting": [*GENERATED, f"data.train={MANY}", "embedding.min_count=2"],
    "fitting": [*GENERATED, f"data.train={MANY}", "data.standardize=true", "data.buckets=8"],
    "dropping negatives": [*GENERATED, f"data.train={MANY}", "data.keep_negatives=0.5"],
    "training": [*GENERATED, f"data.train={MANY}"],
    "evaluating": [*GENERATED, f"data.train={FEW}", f"data.valid={MANY}"],
    "evaluating unsaved": [
        *GENERATED,
        f"data.train={FEW}",
        f"data.valid={MANY}",
        "train.checkpoint_every=end",
    ],
    "testing": [*GENERATED, f"data.train={FEW}", f"data.test={MANY}"],
}
SAVED_STEP = {"evaluating": 1, "evaluating unsaved": 1, "testing": 5}


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("phase", PHASES)
def test_the_time_limit(phase, ranks):
    keys = [*PHASES[phase], "train.time_limit=3"]
    messages = dlrm("train", "c.yaml", *keys, ranks=ranks, status=4, timeout=60).stderr
    assert messages.count("stopped by train.time_limit") == 1
    assert "error" not in messages
    assert hidden("run") == []
    if phase in SAVED_STEP:
        assert manifest(Path("run"))["step"] == SAVED_STEP[phase]


def request(process, how):
    if how == "file":
        Path("run/stop").touch()
    else:
        process.send_signal(getattr(signal, how))
    assert process.wait(60) == 4


@pytest.mark.parametrize("how", ["file", "SIGUSR1", "SIGTERM", "SIGINT", "SIGHUP"])
def test_a_conversion_that_waits_for_its_input(how):
    os.mkfifo("pipe.csv")
    words = ["train", "c.yaml", "data.train=pipe.csv"]
    with background(*words) as process, Path("pipe.csv").open("w") as pipe:
        pipe.write(labelled(10, 0, 1))
        pipe.flush()
        request(process, how)
    assert hidden("run") == []


@pytest.mark.parametrize("every", ["epoch", "end"])
def test_an_evaluation_that_was_cut_short_is_made_up(every, device):
    """The request comes when the first evaluation has begun."""
    rows = 1_000_000 if device == "cpu" else 40_000_000
    keys = [*GENERATED, f"data.train={generated(8192)}", f"data.valid={generated(rows)}"]
    keys += ["train.epochs=2", "train.batch_size=4096", "train.log_every=1"]
    keys += [f"train.checkpoint_every={every}", f"train.device={device}"]
    env = {"OMP_NUM_THREADS": str(min(os.cpu_count(), 8))}
    lines = Path("run/metrics.jsonl")
    with background("train", "c.yaml", *keys, env=env) as process:
        wait_for(lambda: lines.exists() and lines.stat().st_size > 0)
        request(process, "SIGUSR1")
    assert manifest(Path("run"))["step"] == 2
    resumed, straight = fit(*keys, env=env), fit(*keys, "output=straight", env=env)
    assert [resumed[key] for key in ("digest", "best")] == [
        straight[key] for key in ("digest", "best")
    ]
    assert history(Path("run")) == history(Path("straight"))
