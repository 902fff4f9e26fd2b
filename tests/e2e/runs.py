"""Small runs, in the foreground or as jobs to interfere with, and what they leave on disk."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import yaml
from program import command, dlrm, environment, refusal, summary

SMALL = Path(__file__).with_name("small.yaml")
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def train(run, *keys, **options):
    """Runs small.yaml with these overrides, and returns the process's result."""
    return dlrm("train", SMALL, f"output={run}", *keys, **{"env": ONE_THREAD} | options)


def digest(run, *keys, **options):
    train(run, *keys, **options)
    return summary(run)["digest"]


def refused(run, *keys, **options):
    return refusal("train", SMALL, f"output={run}", *keys, **options)


def evaluate(model, *arguments, **options):
    return json.loads(dlrm("eval", model, *arguments, **{"env": ONE_THREAD} | options).stdout)


def lines(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def history(run):
    """The lines of metrics.jsonl, without what depends on timing."""
    kept = ("step", "samples", "loss", "lr", "valid")
    return [{key: line.get(key) for key in kept} for line in lines(run)]


def manifest(run, name="latest"):
    return yaml.safe_load((run / "checkpoints" / name / "manifest.yaml").read_text())


def checkpoint_bytes(run):
    return sum(path.stat().st_size for path in run.glob("checkpoints/latest/*"))


def saved_steps(run):
    return sorted(int(path.name[5:]) for path in run.glob("checkpoints/step-*"))


def write_data(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array
    return path


def table_rows(run, table, leaf="weights"):
    """A table of the latest checkpoint, as a row for each id."""
    rows = {}
    for path in run.glob("checkpoints/latest/embedding-*.h5"):
        with h5py.File(path) as file:
            rows |= dict(zip(file[table]["ids"][()].tolist(), file[table][leaf][()], strict=True))
    return rows


def flip_bit(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 4
    path.write_bytes(content)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


class Job:
    """A run of small.yaml in the background. Nothing of it outlives the `with`."""

    def __init__(self, run, *keys, ranks=1, launcher=(), env=None):
        self.run, self.log = run, run.with_suffix(".log")
        words = command("train", SMALL, f"output={run}", *keys, ranks=ranks)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*launcher, *words],
                env=environment(ONE_THREAD | (env or {})),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def ranks(self):
        """The processes of this run's ranks that are alive, by rank."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = (entry / "cmdline").read_bytes().split(b"\0")
                if words[0].endswith(b"/dlrm") and f"output={self.run}".encode() in words:
                    pairs = (entry / "environ").read_bytes().split(b"\0")
                    names = (b"OMPI_COMM_WORLD_RANK=", b"PMI_RANK=")
                    numbers = [pair.split(b"=")[1] for pair in pairs if pair.startswith(names)]
                    found[int(numbers[0]) if numbers else 0] = int(entry.name)
        return found

    def kill(self):
        for pid in self.ranks().values():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def wait_for(self, condition):
        wait_for(lambda: self.process.poll() is not None or condition())
        assert self.process.poll() is None, self.log.read_text()

    def wait_for_checkpoint(self):
        self.wait_for((self.run / "checkpoints/latest").exists)

    def wait_for_steps(self):
        path = self.run / "metrics.jsonl"
        self.wait_for(lambda: path.exists() and path.stat().st_size > 0)

    def end(self, seconds=60):
        """The exit status and the messages, once no rank is left."""
        status = self.process.wait(seconds)
        wait_for(lambda: not self.ranks(), seconds)
        return status, self.log.read_text()
