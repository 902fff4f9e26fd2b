"""Trains and scores recommendation models. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING

from .errors import DLRMWarning, Error, InputError, Stopped

__all__ = [
    "DLRMWarning",
    "Error",
    "InputError",
    "Model",
    "Progress",
    "Run",
    "Stopped",
    "export",
    "load",
    "train",
]

# Each is imported when it is first used, so that the commands start at once, and only the estimator
# needs scikit-learn.
_MODULES = {
    "DLRMClassifier": "estimator",
    "Model": "model",
    "Progress": "training",
    "Run": "training",
    "__version__": "library",
    "export": "model",
    "load": "model",
    "train": "training",
}

if TYPE_CHECKING:
    from .estimator import DLRMClassifier as DLRMClassifier
    from .library import __version__ as __version__
    from .model import Model, export, load
    from .training import Progress, Run, train
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'dlrm' has no attribute '{name}'")
        globals()[name] = getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
