"""Training, alone or as one of the ranks that mpirun has started."""

import atexit
import ctypes
import functools
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .config import Overrides, config_text, override_texts
from .errors import InputError
from .frames import Data, Frame, PathName, in_memory, prepare
from .library import (
    DataPointer,
    DlrmOptions,
    DlrmProgress,
    DlrmRun,
    DlrmTraining,
    check,
    decode,
    encode,
    encode_all,
    lib,
    thread_count,
)
from .worker import call_interruptibly

Config = Mapping[str, Any] | PathName


@dataclass(frozen=True)
class Run:
    """A finished run. `load` and `export` take it in place of its directory."""

    directory: Path
    summary: dict[str, Any] = field(repr=False)  # as summary.json
    rank: int  # of this process

    def __fspath__(self) -> str:
        return str(self.directory)


@dataclass(frozen=True)
class Progress:
    """Where a run stands."""

    step: int
    steps: int  # in all
    loss: float  # a moving mean
    valid: dict[str, Any] | None  # the metrics and `step` of a validation since the last call


@functools.cache
def join_job() -> tuple[int, int]:
    """This process's rank, and the number of ranks."""
    rank, ranks = ctypes.c_int(), ctypes.c_int()
    check(lib.dlrm_job_join(rank, ranks))
    atexit.register(lib.dlrm_job_leave)
    return rank.value, ranks.value


def observer(callback: Callable[[Progress], object]) -> Callable[[DlrmProgress], None]:
    """Passes on only what is new."""
    last_step, last_valid = 0, None

    def observe(now: DlrmProgress) -> None:
        nonlocal last_step, last_valid
        if (now.step, now.valid) != (last_step, last_valid):
            valid = json.loads(decode(now.valid)) if now.valid not in (None, last_valid) else None
            last_step, last_valid = now.step, now.valid
            callback(Progress(now.step, now.steps, now.loss, valid))

    return observe


def make_request(
    config: Config, overrides: Overrides | None, output: PathName | None, **frames: Frame | None
) -> DlrmTraining:
    request = DlrmTraining(overrides=encode_all(override_texts(overrides), "an override"))
    if isinstance(config, Mapping):
        request.config_text = encode(config_text(config), "the config")
    elif isinstance(config, str | os.PathLike):
        request.config = encode(config, "the config")
    else:
        raise InputError(f"a config is a dict, a path or a preset, not {type(config).__name__}")
    if output is not None:
        request.output = encode(output, "output")
    for split, frame in frames.items():
        if frame is not None:
            prepared = prepare(frame) if split == "train" else in_memory(prepare(frame))
            setattr(request, split, DataPointer(Data(prepared)))
    return request


def train(
    config: Config,
    train: Frame | None = None,
    valid: Frame | None = None,
    test: Frame | None = None,
    output: PathName | None = None,
    *,
    overrides: Overrides | None = None,
    callback: Callable[[Progress], object] | None = None,
    verbose: bool | None = None,
    threads: int | None = None,
) -> Run:
    """Trains as `dlrm train` does, or resumes the run that is in `output`.

    Ctrl-C saves a checkpoint and then raises KeyboardInterrupt.

    Args:
        config: a dict, a YAML file or a preset's name.
        train, valid, test, output: in place of the config's `data.train` and so on.
        overrides: keys in place of the config's, such as {"optimizer.lr": 0.1}.
        callback: called on another thread after each step. What it raises stops the run as
            Ctrl-C does.
        verbose: whether to show progress. The default is to do so in a terminal or a notebook.
        threads: the CPU threads. The default is OMP_NUM_THREADS, or else all cores.
    """
    rank, _ = join_job()
    try:
        if not (callback is None or callable(callback)):
            raise InputError(f"callback must be a function, not {type(callback).__name__}")
        threads = thread_count(threads)
        request = make_request(config, overrides, output, valid=valid, test=test, train=train)
    except Exception as error:  # the other ranks are waiting for this call
        lib.dlrm_job_refuse(str(error).encode(errors="replace"))
        raise

    def work(options: DlrmOptions) -> Run:
        run = ctypes.POINTER(DlrmRun)()
        try:
            check(lib.dlrm_train(request, options, run))
            directory = Path(os.fsdecode(run.contents.directory))
            return Run(directory, json.loads(decode(run.contents.summary)), rank)
        finally:
            lib.dlrm_run_free(run)

    observe = observer(callback) if callback else None
    return call_interruptibly(work, threads, verbose, observe)
