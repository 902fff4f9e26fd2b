"""The files that the converter may replace, and where it writes until it is done."""

import contextlib
import fcntl
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .failure import fail


def is_ours(path: Path) -> bool:
    """After its version, an ONNX model has the name of the program that made it."""
    with path.open("rb") as file:
        start = file.read(8)
    return start[:1] == b"\x08" and start[2:] == b"\x12\x04dlrm"


def has_weights_in(path: Path, data: str) -> bool:
    """A graph with weights of its own file is small, and names that file for each of them."""
    with path.open("rb") as file:
        return os.fsencode(data) in file.read(16 << 20)


def refuse_foreign(output: Path, data: Path, external: bool) -> None:
    earlier = output.is_file() and is_ours(output)
    owned = {output: earlier, data: earlier and has_weights_in(output, data.name)}
    for path in [output, data] if external else [output]:
        if path.exists() and not (owned[path] or (path.is_file() and path.stat().st_size == 0)):
            fail(f"{path}: dlrm-onnx did not write this, so it will not be replaced")
    run = output.parent.parent if output.parent.name == "checkpoints" else output.parent
    if output.suffix != ".onnx" and (run / "metrics.jsonl").exists():
        fail(f"{output}: within a run, the name must end in .onnx")


@contextlib.contextmanager
def scratch_for(output: Path) -> Iterator[Path]:
    """A hidden directory beside the output, which is locked while it is in use."""
    prefix = f".{output.name}.partial-"
    for lock in output.parent.glob(f"{glob.escape(prefix)}*/lock"):
        with contextlib.suppress(OSError), lock.open("r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(dir=output.parent, prefix=prefix) as name,
        open(Path(name, "unlocked"), "wb") as own,
    ):
        with contextlib.suppress(OSError):  # without locks, no later job removes it
            fcntl.lockf(own, fcntl.LOCK_EX)
            os.rename(Path(name, "unlocked"), Path(name, "lock"))
        Path(name, "files").mkdir()
        yield Path(name, "files")
