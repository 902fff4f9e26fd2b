"""Python's sequences as Arrow's columns."""

import datetime
import itertools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from .errors import InputError

CONVERSION_ERRORS = (pa.ArrowException, ValueError, TypeError, OverflowError, LookupError)
LISTS = (list, tuple, set, np.ndarray)
PLAIN = {int, float, np.int64, np.float64, type(None)}  # which mean the same when joined
TEXTS = (pa.string(), pa.list_(pa.string()))  # Arrow gives these only for text


def is_sequence(value: Any) -> bool:
    return (
        not isinstance(value, str | bytes | Mapping)
        and hasattr(value, "__len__")
        and getattr(value, "ndim", 1) > 0
    )


def is_pandas(value: Any) -> bool:
    return hasattr(type(value), "iloc")


def densified(value: Any) -> Any:
    """SciPy's sparse matrix as an array. Anything else stays."""
    return value.toarray() if hasattr(type(value), "toarray") else value


def to_column(name: str, values: Any) -> Any:
    """What Arrow has no one plain type for becomes the text that a CSV file would hold.

    If it has no text either, the column gets a type that the library refuses, should it be used.
    """
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if not isinstance(values, list):
        values = values.to_numpy() if is_pandas(values) and values.ndim == 2 else densified(values)
    if not is_sequence(values):
        raise InputError(f"column {name} must be a list or an array, not {type(values).__name__}")
    try:
        column = convert(values)
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if kind in TEXTS or not (isinstance(kind, pa.BaseExtensionType) or mixes_types(values)):
            return column
    except CONVERSION_ERRORS:
        pass
    try:
        return pa.array(lists_or_texts([cell_text(cell) for cell in values]))
    except CONVERSION_ERRORS:
        return pa.nulls(len(values), pa.struct([("object", pa.null())]))


def mixes_types(cells: Any) -> bool:
    """Whether they are Python's objects, of which Arrow would read some as another's type."""
    if hasattr(cells, "dtype"):
        cells = getattr(cells.dtype, "categories", cells)
        if not (isinstance(cells.dtype, np.dtype) and cells.dtype.hasobject):
            return False
        cells = np.ravel(cells)
    kinds = set(map(type, cells))
    if kinds <= PLAIN:
        return False
    if len(kinds) > 1:
        cells = [cell for cell in cells if isinstance(cell, LISTS) or not is_missing(cell)]
        kinds = set(map(type, cells))
    if all(issubclass(kind, LISTS) for kind in kinds):
        dtypes = {cell.dtype for cell in cells} if kinds == {np.ndarray} else set()
        if len(dtypes) == 1 and not dtypes.pop().hasobject:
            return False
        return mixes_types(list(itertools.chain.from_iterable(cells)))
    if all(issubclass(kind, datetime.datetime) for kind in kinds):
        return len({str(cell.tzinfo) for cell in cells}) > 1
    return len(kinds) > 1 and not kinds <= PLAIN


def convert(values: Any) -> Any:
    if not isinstance(values, list) and not is_pandas(values):
        if hasattr(values, "__arrow_c_stream__"):
            return pa.chunked_array(values)
        if hasattr(values, "__array__") and not hasattr(values, "__arrow_array__"):
            values = np.asanyarray(values)
        if getattr(values, "ndim", 1) == 2:
            items = pa.array(np.ravel(values), from_pandas=True)
            return pa.FixedSizeListArray.from_arrays(items, values.shape[1])
    return pa.array(values, from_pandas=True)


def is_missing(cell: Any) -> bool:
    """The texts of NaN and of pandas' NA are missing values too, but may be set to be words."""
    return cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>", "NaT"))


def cell_text(cell: Any) -> Any:
    if isinstance(cell, np.ndarray) and cell.ndim == 0:
        cell = cell[()]
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode()
    if is_sequence(cell):
        return [cell_text(item) for item in cell]
    if isinstance(cell, Collection) or repr(cell) == object.__repr__(cell) == str(cell):
        raise TypeError("the cell has no text")
    return None if is_missing(cell) else str(cell)


def lists_or_texts(texts: list[Any]) -> list[Any]:
    """Among lists, a text is a list of one, and an empty text one of none."""
    if not any(isinstance(text, list) for text in texts):
        return texts
    return [([text] if text else []) if isinstance(text, str) else text for text in texts]
