"""Owns the library's models and sessions. Each is closed when its last reference goes."""

import ctypes
import json
import weakref
from ctypes import c_char_p, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .frames import Data
from .library import (
    DlrmEmbeddings,
    DlrmModelVersion,
    DlrmOptions,
    DlrmRecommendation,
    DlrmRecommendations,
    DlrmScores,
    check,
    decode,
    encode_all,
    lib,
)

copy_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)


def close_with(owner: object, close: Any, handle: c_void_p) -> None:
    weakref.finalize(owner, close, handle).atexit = False  # a daemon thread may still be scoring


def with_fields(columns: dict[str, NDArray[Any]]) -> NDArray[Any]:
    """A structured array of columns of one length."""
    fields = [(name, column.dtype) for name, column in columns.items()]
    result = np.empty(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        result[name] = column
    return result


class Weights:
    def __init__(self, path: bytes, overrides: list[str], options: DlrmOptions) -> None:
        self.handle = c_void_p()
        check(lib.dlrm_model_load(path, encode_all(overrides, "an override"), options, self.handle))
        close_with(self, lib.dlrm_model_close, self.handle)

    def version(self) -> DlrmModelVersion:
        version = DlrmModelVersion()
        check(lib.dlrm_model_version(self.handle, version))
        return version

    def apply(self, delta: bytes, options: DlrmOptions) -> None:
        check(lib.dlrm_model_apply(self.handle, delta, options))


class Session:
    """It serves one thread at a time."""

    def __init__(self, weights: Weights, options: DlrmOptions) -> None:
        self.handle, self.scores = c_void_p(), DlrmScores()
        self.options = options  # which owns the callbacks
        check(lib.dlrm_session_open(weights.handle, options, self.handle))
        close_with(self, lib.dlrm_session_close, self.handle)

    def score(self, frame: Any, context: Any) -> NDArray[np.float64]:
        """The outputs, row after row."""
        scores, shared = self.scores, None if context is None else Data(context)
        check(lib.dlrm_score(self.handle, Data(frame), shared, scores))
        return np.frombuffer(copy_bytes(scores.values, 8 * scores.rows * scores.columns))

    def recommend(self, frame: Any, k: int) -> NDArray[Any]:
        found, line = DlrmRecommendations(), np.dtype(DlrmRecommendation)
        check(lib.dlrm_recommend(self.handle, Data(frame), k, found))
        lines = np.frombuffer(copy_bytes(found.lines, line.itemsize * found.count), line)
        items = lines["number"]
        if not found.numbers:
            items = np.array(
                [decode(ctypes.string_at(at)) for at in lines["item"].tolist()], object
            )
        return with_fields(
            {"row": lines["row"], "rank": lines["rank"], "item": items, "score": lines["score"]}
        )

    def evaluate(self, frame: Any, by: bytes | None, importance: bool) -> dict[str, Any]:
        metrics = c_char_p()
        check(lib.dlrm_diagnose(self.handle, Data(frame), by, importance, metrics))
        return dict(json.loads(decode(metrics.value or b"")))

    def embed(self, ids: Any, column: bytes) -> NDArray[np.float32]:
        found = DlrmEmbeddings()
        check(lib.dlrm_embeddings(self.handle, column, Data(ids), found))
        values = copy_bytes(found.values, 4 * found.rows * found.dim)
        return np.frombuffer(values, np.float32).reshape(found.rows, found.dim)
