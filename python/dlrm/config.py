"""Python's values as the text of a config."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import InputError

Overrides = Mapping[str, Any]


def plain(value: Any, key: str) -> Any:
    """The value in JSON's types."""
    if isinstance(value, np.floating):
        return float(str(value))  # a float32 0.1 means 0.1
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(name): plain(v, f"{key}.{name}".lstrip(".")) for name, v in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, key) for item in value]
    if hasattr(value, "tolist"):  # an array, or a frame's `columns`
        return plain(value.tolist(), key)
    hint = "; give frames as train=, valid= and test=" if key.startswith("data.") else ""
    raise InputError(f"{key}: a config cannot hold a {type(value).__name__}{hint}")


def config_text(value: Any, key: str = "") -> str:
    try:
        return json.dumps(plain(value, key), ensure_ascii=False)
    except RecursionError:
        raise InputError("the config contains itself") from None


def override_texts(overrides: Overrides | None) -> list[str]:
    if not isinstance(overrides, Mapping | None):
        raise InputError('overrides must be a dict, such as {"train.device": "cpu"}')
    return [f"{key}={config_text(value, str(key))}" for key, value in (overrides or {}).items()]
