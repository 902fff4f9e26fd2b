"""A scikit-learn estimator over `train` and `load`."""

import contextlib
import mmap
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .columns import densified, is_pandas, is_sequence
from .errors import Error, InputError
from .frames import prepare, table_of, to_table
from .model import Model, export
from .training import Config, join_job, train

try:
    from sklearn import exceptions
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, column_or_1d
except ImportError as missing:
    raise Error("DLRMClassifier needs `pip install scikit-learn`") from missing

MAX_CLASSES = 32  # each is a task
LABEL, WEIGHT, CONSTANT = "dlrm_label", "dlrm_weight", "dlrm_constant"
ROLES = ("dense", "sparse", "bags")
# For a table of any size, whose numbers may have any sign and scale.
DEFAULTS: dict[str, dict[str, Any]] = {
    "data": {"dense_transform": "none", "standardize": True},
    "optimizer": {"lr": 0.02},
    "train": {"epochs": 5, "batch_size": 64, "checkpoint_every": 10**9},
}
KEYS = {
    "model": "model.name",
    "embedding_dim": "model.embedding_dim",
    "min_count": "embedding.min_count",
    "lr": "optimizer.lr",
    "epochs": "train.epochs",
    "batch_size": "train.batch_size",
    "random_state": "train.seed",
}
Columns = Sequence[str | int] | slice | None


class NotFittedError(Error, exceptions.NotFittedError):  # type: ignore[misc]
    pass


@contextlib.contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(str(error)) from None


def read_features(X: Any) -> tuple[Any, bool]:
    """A table, and whether X has named its columns. An array's are x0, x1 and so on."""
    X = densified(X)
    if is_pandas(X) and X.ndim == 2:  # its index is no feature
        return table_of(X.items()), True
    is_series = hasattr(type(X), "dtype")
    if isinstance(X, Mapping) or (hasattr(type(X), "__arrow_c_stream__") and not is_series):
        return to_table(prepare(X)), True
    with as_input_errors():
        cells = np.array(X, object) if isinstance(X, list) else X
        array = check_array(cells, dtype=None, ensure_all_finite=False)
    return table_of((f"x{i}", column) for i, column in enumerate(array.T)), False


def role_of(kind: Any) -> str | None:
    listed = pa.types.is_nested(kind) and hasattr(kind, "value_type")
    item = kind.value_type if listed else kind
    if pa.types.is_floating(item) or pa.types.is_decimal(item):
        return "dense"
    if pa.types.is_temporal(item) or pa.types.is_nested(item) or pa.types.is_null(item):
        return None
    return "bags" if listed else "sparse"


def with_columns(table: Any, columns: Mapping[str, Any]) -> Any:
    return table_of([*zip(table.column_names, table.columns, strict=True), *columns.items()])


def chosen_names(columns: Any, names: list[str]) -> list[str]:
    def name_of(column: Any) -> str:
        if isinstance(column, str) or str(column) in names:
            return str(column)
        if np.issubdtype(type(column), np.integer) and -len(names) <= column < len(names):
            return str(names[column])
        raise InputError(f"X has {len(names)} columns, and none at {column!r}")

    with as_input_errors():
        if isinstance(columns, slice):
            return names[columns]
        columns = list(columns) if is_sequence(columns) else [columns]
        if all(isinstance(column, bool | np.bool_) for column in columns):
            return list(np.array(names, object)[columns])
    return list(map(name_of, columns))


class FittedModel(Model):
    """An export whose files stay mapped, so that it pickles once its directory is gone."""

    def __init__(self, directory: Path, threads: int | None) -> None:
        super().__init__(directory, threads=threads)
        self._files = {}
        for path in directory.glob("model.*"):
            with path.open("rb") as file:
                self._files[path.name] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def __reduce__(self) -> tuple[Any, ...]:
        files = {name: bytes(content) for name, content in self._files.items()}
        return restore_model, (files, self._threads or None), list(self._deltas)


def restore_model(files: Mapping[str, bytes], threads: int | None) -> FittedModel:
    with tempfile.TemporaryDirectory(prefix="dlrm-", ignore_cleanup_errors=True) as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        return FittedModel(Path(scratch), threads)


class DLRMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of rows with ids, lists of ids and numbers. See docs/python.md.

    Args:
        config: a dict, a YAML file or a preset's name.
        dense, sparse, bags: columns, by name, position, mask or slice. Where neither these nor
            the config name any, floats are dense, lists are bags, and whole numbers and text are
            sparse.
        model, embedding_dim, min_count, lr, epochs, batch_size, random_state: in place of the
            config's keys, unless they are None.
        threads: the CPU threads.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        dense: Columns = None,
        sparse: Columns = None,
        bags: Columns = None,
        model: str | None = None,
        embedding_dim: int | None = None,
        min_count: int | None = None,
        lr: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        random_state: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.config, self.dense, self.sparse, self.bags = config, dense, sparse, bags
        self.model, self.embedding_dim, self.min_count = model, embedding_dim, min_count
        self.lr, self.epochs, self.batch_size = lr, epochs, batch_size
        self.random_state, self.threads = random_state, threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "DLRMClassifier":
        if join_job()[1] > 1:
            raise Error("DLRMClassifier runs in one process; under mpirun, use dlrm.train")
        table, named = read_features(X)
        with as_input_errors():
            y = column_or_1d(y, warn=True)
            check_classification_targets(y)
            classes, numbers = np.unique(y, return_inverse=True)
            weights = None if sample_weight is None else column_or_1d(sample_weight, dtype=float)
        if weights is not None and not weights.any():
            raise InputError("the sample weights are all zero")
        if len(y) != len(table):
            raise InputError(f"X has {len(table)} rows, and y has {len(y)}")
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"y must have 2 to {MAX_CLASSES} classes, and has {len(classes)} class(es)"
            )

        keys = {key: getattr(self, name) for name, key in KEYS.items()}
        keys = {key: value for key, value in keys.items() if value is not None}
        keys |= self._roles(table)
        added: dict[str, Any] = {}
        if len(classes) == 2:
            added[LABEL] = numbers
            keys |= {"data.label": LABEL, "data.positive": None}
        else:  # each class against the rest, since a softmax gives only the likeliest
            for k in range(len(classes)):
                added[f"{LABEL}_{k}"] = (numbers == k).astype("i1")
                keys[f"tasks.{LABEL}_{k}.loss"] = "bce"
        if weights is not None:
            added[WEIGHT], keys["data.weight"] = weights, WEIGHT
        if CONSTANT in keys.get("data.sparse", []):
            added[CONSTANT] = np.zeros(len(table), "i1")

        with tempfile.TemporaryDirectory(prefix="dlrm-", ignore_cleanup_errors=True) as scratch:
            run = train(
                self._config(keys),
                with_columns(table, added),
                output=Path(scratch, "run"),
                overrides=keys,
                verbose=False,
                threads=self.threads,
            )
            export(run, Path(scratch, "export"))
            model = FittedModel(Path(scratch, "export"), self.threads)
        each = [f"{LABEL}_{k}_probability" for k in range(len(classes))]
        if list(model.outputs) != (each if len(classes) > 2 else ["probability"]):
            raise InputError(
                f"the config's model gives {', '.join(model.outputs)}, and not the probabilities "
                "of y's classes; leave out model.loss, model.classes and tasks"
            )
        self.model_, self.classes_, self.summary_ = model, classes, run.summary
        self.n_features_in_ = table.num_columns
        self._names = table.column_names
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(self._names, object)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """[rows, classes], in the order of `classes_`."""
        if not hasattr(self, "model_"):
            raise NotFittedError("this DLRMClassifier is not fitted yet; call `fit` first")
        table, named = read_features(X)
        if not (named and hasattr(self, "feature_names_in_")):
            if table.num_columns != self.n_features_in_:
                raise InputError(
                    f"X has {table.num_columns} features, but DLRMClassifier is expecting "
                    f"{self.n_features_in_} features as input"
                )
            table = table.rename_columns(self._names)
        if CONSTANT in self.model_.inputs:
            table = with_columns(table, {CONSTANT: np.zeros(len(table), "i1")})
        scores = self.model_.predict(table)
        if len(self.classes_) == 2:
            return np.column_stack([1 - scores, scores])
        each = np.column_stack([scores[name] for name in self.model_.outputs])
        each = each.clip(np.finfo(float).tiny)
        return np.asarray(each / each.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _roles(self, table: Any) -> dict[str, list[str]]:
        """The keys that name the columns, unless the config has them."""
        given = {role: getattr(self, role) for role in ROLES if getattr(self, role) is not None}
        if given:
            roles = {role: chosen_names(given.get(role, []), table.column_names) for role in ROLES}
        elif self._is_whole_config() or any(map(self._config_has, ROLES)):
            return {}
        else:
            roles = {r: [f.name for f in table.schema if role_of(f.type) == r] for r in ROLES}
        if not any(roles.values()):
            raise InputError("X has no column of numbers, ids or lists to learn from")
        ids = len(roles["sparse"]) + len(roles["bags"])
        if ids < (1 if roles["dense"] else 2):  # a model needs ids, and two vectors to multiply
            roles["sparse"].append(CONSTANT)
        return {f"data.{role}": columns for role, columns in roles.items()}

    def _is_whole_config(self) -> bool:
        """A file or a preset is taken as it is."""
        config = self.config
        return config is not None and (not isinstance(config, Mapping) or "extends" in config)

    def _config_has(self, role: str) -> bool:
        config: Any = self.config or {}
        data = config.get("data")
        return f"data.{role}" in config or (isinstance(data, Mapping) and role in data)

    def _config(self, keys: Mapping[str, Any]) -> Any:
        if self._is_whole_config():
            return self.config
        config = dict(self.config) if isinstance(self.config, Mapping) else {}
        for name, defaults in DEFAULTS.items():
            own = config.get(name) or {}
            useful = name != "data" or keys.get("data.dense") or self._config_has("dense")
            if useful and isinstance(own, Mapping):
                config[name] = {k: v for k, v in defaults.items() if f"{name}.{k}" not in config}
                config[name].update(own)
        return config

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        accepts = tags.input_tags
        accepts.allow_nan = accepts.string = accepts.categorical = accepts.sparse = True
        return tags
