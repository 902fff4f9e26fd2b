"""A trained model, for scoring."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .config import Overrides, override_texts
from .errors import Error, InputError
from .frames import Frame, PathName, is_empty_list, one_row, prepare, table_of
from .library import ROLES, DlrmOptions, DlrmOutput, check, decode, encode, lib, thread_count
from .pool import SessionPool
from .session import Session, Weights, with_fields
from .worker import call_interruptibly


def class_labels(output: DlrmOutput) -> NDArray[Any]:
    if not output.classes:
        return np.arange(output.class_count)
    return np.array([decode(label) for label in output.classes[: output.class_count]], object)


def full_path(path: PathName) -> str:
    return os.path.abspath(os.path.expanduser(path))


class Model:
    """What `load` gives. Any number of threads may use it at once.

    Attributes:
        inputs: each column's role: "dense", "sparse" or "bag".
        outputs: the columns that `dlrm predict` writes.
    """

    def __init__(
        self, path: PathName, overrides: Overrides | None = None, threads: int | None = None
    ) -> None:
        name, texts = encode(path, "the model's path"), override_texts(overrides)
        self._threads = thread_count(threads)
        weights = call_interruptibly(lambda options: Weights(name, texts, options), self._threads)
        self._pool: SessionPool | None = SessionPool(weights, self._threads)
        self._arguments = (full_path(path), dict(overrides or {}), threads)
        self._deltas: list[str] = []

        info = lib.dlrm_model_info(weights.handle).contents
        inputs, outputs = info.inputs[: info.input_count], info.outputs[: info.output_count]
        self.inputs = {decode(x.name): ROLES[x.role] for x in inputs}
        self._single = {decode(x.name) for x in inputs if ROLES[x.role] == "sparse" or not x.dim}
        self.outputs = tuple(decode(output.name) for output in outputs)
        self._labels = {decode(x.name): class_labels(x) for x in outputs if x.kind == b"class"}

    def predict(self, frame: Frame, context: Frame | None = None) -> NDArray[Any]:
        """Each row's probability of class 1, or its value.

        With more than two classes or several tasks, the array has a field for each of `outputs`.
        `context` has the columns that all rows share: a dict of cells, or a frame of one row.
        """
        shared = None if context is None else one_row(context, self._single)
        if is_empty_list(frame) and self.outputs:
            values = np.empty(0)
        else:
            values = self._sessions().call(Session.score, prepare(frame), shared)
        return values if len(self.outputs) == 1 else self._with_fields(values)

    def recommend(self, frame: Frame, k: int = 10) -> NDArray[Any]:
        """Each row's k best items or classes, as the lines of `dlrm predict --top`.

        The array has the fields `row`, from 0, `rank`, from 1, `item` and `score`.
        """
        if not hasattr(k, "__index__") or abs(k) >= 2**63:
            raise InputError(f"k must be a whole number, not {k!r}")
        if is_empty_list(frame):
            frame = {name: [] for name in self.inputs}
        return self._sessions().call(Session.recommend, prepare(frame), int(k))

    def evaluate(
        self, frame: Frame, by: str | None = None, importance: bool = False
    ) -> dict[str, Any]:
        """The metrics that `dlrm eval` prints.

        Args:
            by: a column. It adds "slices": each of its values, as text, with its own metrics.
            importance: adds "importance": each input, with the AUC that shuffling it loses.
        """
        if not isinstance(by, str | None):
            raise InputError(f"by must be the name of one column, not {type(by).__name__}")
        column = None if by is None else encode(by, "the column's name")
        return self._sessions().call_at_length(
            Session.evaluate, prepare(frame), column, bool(importance)
        )

    def embeddings(self, column: str, ids: Any) -> NDArray[np.float32]:
        """[len(ids), dim], for ids of a sparse or bag column as the data wrote them."""
        name = encode(column, "the column's name")
        return self._sessions().call(Session.embed, table_of([(column, ids)]), name)

    def apply(self, delta: PathName) -> None:
        """Takes in what `dlrm export --since` wrote, or raises and stays as it was.

        Other threads may go on scoring. Each call sees wholly the old model or wholly the new.
        """
        name, weights = encode(delta, "the delta's path"), self._sessions().weights

        def work(options: DlrmOptions) -> None:
            weights.apply(name, options)
            self._deltas.append(full_path(delta))

        call_interruptibly(work, self._threads)

    @property
    def digest(self) -> str:
        """Of its weights now. The delta that it needs has this as its base's."""
        return decode(self._sessions().weights.version().digest)

    @property
    def step(self) -> int:
        """At which its run saved those weights."""
        return int(self._sessions().weights.version().step)

    def close(self) -> None:
        """Frees the model, once the calls in progress have ended."""
        self._pool = None

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, self._arguments, list(self._deltas)

    def __setstate__(self, deltas: list[str]) -> None:
        for delta in deltas:
            self.apply(delta)

    def __repr__(self) -> str:
        return f"<dlrm.Model {self._arguments[0]}>"

    def _with_fields(self, values: NDArray[np.float64]) -> NDArray[Any]:
        columns = dict(zip(self.outputs, values.reshape(-1, len(self.outputs)).T, strict=True))
        for name, labels in self._labels.items():
            columns[name] = labels[columns[name].astype(int)]
        return with_fields(columns)

    def _sessions(self) -> SessionPool:
        if (pool := self._pool) is None:
            raise Error("the model is closed")
        return pool


def load(
    path: PathName, overrides: Overrides | None = None, *, threads: int | None = None
) -> Model:
    """Loads a run's best model, a checkpoint or an export.

    Args:
        overrides: keys that `dlrm predict` takes, such as {"train.device": "cpu"}.
        threads: the CPU threads of each call. The default is OMP_NUM_THREADS, or else all cores.
    """
    return Model(path, overrides, threads)


def export(path: PathName, directory: PathName) -> None:
    """Writes a model without its optimizer's state, as `dlrm export` does."""
    names = encode(path, "the model's path"), encode(directory, "the export's directory")
    call_interruptibly(lambda options: check(lib.dlrm_export(*names, options)))
