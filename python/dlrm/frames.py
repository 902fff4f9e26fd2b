"""Hands a frame to the library, as Arrow's C stream or as paths."""

import ctypes
import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import pyarrow as pa

from .columns import is_pandas, is_sequence, to_column
from .errors import InputError
from .library import DlrmData, encode_all


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


PathName = str | os.PathLike[str]
Frame = (
    ArrowStream | Mapping[Any, Any] | Sequence[Mapping[Any, Any]] | PathName | Sequence[PathName]
)

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def table_of(columns: Iterable[tuple[Any, Any]]) -> Any:
    names, arrays = [], []
    for name, values in columns:
        names.append(str(name))
        arrays.append(to_column(names[-1], values))
        if len(arrays[-1]) != len(arrays[0]):
            raise InputError(
                f"column {name} has {len(arrays[-1])} rows, and {names[0]} has {len(arrays[0])}"
            )
    try:
        return pa.Table.from_arrays(arrays, names)
    except UnicodeError as error:
        raise InputError(f"a column's name is not valid text: {error}") from None


def index_columns(frame: Any) -> Iterator[tuple[Any, Any]]:
    """The named levels of a pandas index. Their names may repeat, or be numbers."""
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame:
            yield name, frame.index.set_names([None] * frame.index.nlevels).get_level_values(level)


def prepare(frame: Any) -> Any:
    """Gives a list of paths, or else an object that has `__arrow_c_stream__`."""
    if type(frame) is pa.Table:
        return frame
    if is_pandas(frame) and frame.ndim == 2:  # whose own stream fails for any one odd column
        return table_of([*frame.items(), *index_columns(frame)])
    if hasattr(type(frame), "__arrow_c_stream__"):
        return frame
    if isinstance(frame, Mapping):
        return table_of(frame.items())
    if isinstance(frame, str | os.PathLike):
        return [frame]
    if isinstance(frame, list | tuple):
        if all(isinstance(row, Mapping) for row in frame):
            names = dict.fromkeys(name for row in frame for name in row) or ["_"]
            return table_of((name, [row.get(name) for row in frame]) for name in names)
        if all(isinstance(path, str | os.PathLike) for path in frame):
            return list(frame)
    raise InputError(
        f"this {type(frame).__name__} is not a frame: give a data frame, an Arrow table or stream, "
        "a dict of columns, a list of dicts, or paths"
    )


def is_empty_list(frame: Frame) -> bool:
    """Such a frame has no rows, and so lacks no column."""
    return isinstance(frame, list | tuple) and not frame


def one_row(context: Any, single: Container[str]) -> Any:
    """Prepares a frame, or a dict of cells. The columns in `single` hold no lists."""
    if not (isinstance(context, Mapping) or (is_pandas(context) and context.ndim == 1)):
        return in_memory(prepare(context))

    def column(name: str, value: Any) -> Any:
        # A list of one item, or a column of one cell.
        if is_sequence(value) and len(value) == 1:
            (cell,) = value
            if is_sequence(cell) or name in single:
                return value
        return [value]

    table = table_of((name, column(name, value)) for name, value in context.items())
    return table if table.num_columns else None


def row_count(prepared: Any) -> int | None:
    """Where it is known without running a query. Polars calls it `height`."""
    rows = getattr(prepared, "num_rows" if hasattr(type(prepared), "num_rows") else "height", None)
    return rows if isinstance(rows, int) else None


def in_memory(prepared: Any) -> Any:
    """Reads a stream to its end, since a DuckDB connection can have only one open."""
    is_stream = not isinstance(prepared, list) and row_count(prepared) is None
    return to_table(prepared) if is_stream else prepared


def to_table(prepared: Any) -> Any:
    try:
        return pa.RecordBatchReader.from_stream(prepared).read_all()
    except Exception as error:
        raise InputError(f"cannot read this {type(prepared).__name__}: {error}") from error


class Data(DlrmData):
    """It keeps the stream open for as long as it lives."""

    def __init__(self, prepared: Any) -> None:
        if isinstance(prepared, list):
            self.paths = encode_all(prepared, "a path")
            return
        try:
            self.capsule = prepared.__arrow_c_stream__()
            self.stream = capsule_pointer(self.capsule, b"arrow_array_stream")
        except Exception as error:
            raise InputError(f"cannot read this {type(prepared).__name__}: {error}") from error
