"""Python's sequences as Arrow's columns."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from .errors import InputError

CONVERSION_ERRORS = (pa.ArrowException, ValueError, TypeError, OverflowError)


def is_sequence(value: Any) -> bool:
    return (
        not isinstance(value, str | bytes | Mapping)
        and hasattr(value, "__len__")
        and getattr(value, "ndim", 1) > 0
    )


def is_pandas(value: Any) -> bool:
    return hasattr(type(value), "iloc")


def to_column(name: str, values: Any) -> Any:
    """What Arrow has no plain type for becomes the text that a CSV file would hold.

    If it has no text either, the column gets a type that the library refuses, should it be used.
    """
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if not is_sequence(values):
        raise InputError(f"column {name} must be a list or an array, not {type(values).__name__}")
    try:
        column = convert(values)
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if not isinstance(kind, pa.BaseExtensionType):
            return column
    except CONVERSION_ERRORS:
        pass
    try:
        return pa.array([cell_text(cell) for cell in values])
    except CONVERSION_ERRORS:
        return pa.nulls(len(values), pa.struct([("object", pa.null())]))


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


def cell_text(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode()
    if is_sequence(cell):
        return [cell_text(item) for item in cell]
    if isinstance(cell, Collection) or repr(cell) == object.__repr__(cell) == str(cell):
        raise TypeError("the cell has no text")
    # The texts of NaN and of pandas' NA are missing values too, but may be set to be words.
    return None if cell is None or str(cell) in ("nan", "<NA>", "NaT") else str(cell)
