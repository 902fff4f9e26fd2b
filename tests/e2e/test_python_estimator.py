"""DLRMClassifier within scikit-learn."""

import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import dlrm

pytestmark = [pytest.mark.library, pytest.mark.filterwarnings("error::dlrm.DLRMWarning")]

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "user": RANDOM.choice(list("abcdef"), 400),
        "item": RANDOM.integers(0, 6, 400),
        "change": RANDOM.normal(-5, 1, 400),
        "tags": [[f"t{i % 3}"] for i in range(400)],
        "time": pd.date_range("2020-01-01", periods=400),
    }
)
Y = np.where(X["user"].isin(["a", "b"]) | (X["change"] < -5.5), "yes", "no")


def small(**parameters):
    return dlrm.DLRMClassifier({"model": {"top_mlp": [16]}}, threads=1, **parameters)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_its_defaults_are_near_logistic_regression(load):
    data = load(return_X_y=True)
    peer = cross_val_score(make_pipeline(StandardScaler(), LogisticRegression()), *data, cv=3)
    assert cross_val_score(dlrm.DLRMClassifier(threads=1), *data, cv=3).mean() > peer.mean() - 0.04


def test_frames_labels_and_pickling(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    fitted = small().fit(X, Y)
    roles = {"change": "dense", "user": "sparse", "item": "sparse", "tags": "bag"}
    assert is_classifier(fitted) and fitted.model_.inputs == roles
    assert list(fitted.classes_) == ["no", "yes"] and list(fitted.feature_names_in_) == list(X)
    assert fitted.score(X, Y) > 0.9
    wanted = fitted.predict_proba(X)
    for other in pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(X, Y):
        assert np.array_equal(other.predict_proba(X), wanted)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted.model_)).predict(X), wanted[:, 1])
    for same in X[list(X)[::-1]], X.to_numpy(), X.to_numpy().tolist():
        assert np.array_equal(fitted.predict_proba(same), wanted)
    assert not np.array_equal(small(random_state=1).fit(X, Y).predict_proba(X), wanted)
    assert not list(tmp_path.iterdir())


def test_the_index_is_no_feature():
    fitted = small(epochs=1).fit(X.set_index(pd.Index(Y, name="leak")), Y)
    assert list(fitted.feature_names_in_) == list(X) and "leak" not in fitted.model_.inputs


@pytest.mark.parametrize("sparse", [slice(2), [True, True, False, False, False], X.columns[:2]])
def test_ways_to_choose_columns(sparse):
    assert list(small(sparse=sparse, epochs=1).fit(X, Y).model_.inputs) == ["user", "item"]


def test_many_classes():
    labels = X["item"].map(lambda item: [10, 2, -1][item % 3])
    fitted = small(sparse=[1], lr=0.1).fit(X.to_numpy(), labels)
    probabilities = fitted.predict_proba(X.to_numpy())
    assert np.allclose(probabilities.sum(axis=1), 1) and log_loss(labels, probabilities) < 0.1
    assert np.array_equal(fitted.predict(X), labels)


def test_weights():
    labels = np.arange(400) % 2
    fitted = small(sparse="user").fit(X, labels, sample_weight=1 + 3 * labels)
    assert fitted.predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.06)


def test_a_search_over_a_pipeline():
    columns = make_column_transformer(
        (OneHotEncoder(), ["user"]), (StandardScaler(), ["change"]), sparse_threshold=1
    )
    grid = {"dlrmclassifier__lr": np.array([1e-6, 0.05])}
    search = GridSearchCV(make_pipeline(columns, small()), grid, scoring="roc_auc", cv=2).fit(X, Y)
    assert search.best_params_ == {"dlrmclassifier__lr": 0.05} and search.best_score_ > 0.95


def test_a_config_may_name_the_columns(tmp_path):
    (tmp_path / "c.yaml").write_text("data: {label: other, positive: x, sparse: [user, item]}")
    names = ["user", "item"]
    for config in tmp_path / "c.yaml", {"data": {"sparse": names}}, {"data.sparse": names}:
        fitted = dlrm.DLRMClassifier(config, threads=1).fit(X, Y)
        assert fitted.model_.inputs == dict.fromkeys(names, "sparse")


def test_refusals():
    with pytest.raises(NotFittedError) as caught:
        small().predict(X)
    assert isinstance(caught.value, dlrm.Error)
    for message, call in [
        ("400 rows, and y has 3", lambda: small().fit(X, [0, 1, 0])),
        ("2 to 32 classes", lambda: small().fit(X, np.zeros(400))),
        ("2 to 32 classes", lambda: small().fit(X, np.arange(400) % 33)),
        ("continuous", lambda: small().fit(X, X["change"])),
        ("2D array", lambda: small().fit(np.zeros(400), Y)),
        ("2D|2-dim", lambda: small().fit(X["item"], Y)),
        ("none at 9", lambda: small(sparse=[9]).fit(X, Y)),
        ("none at True", lambda: small(sparse=[True, 0]).fit(X, Y)),
        ("boolean index", lambda: small(sparse=[True, False]).fit(X, Y)),
        ("slice", lambda: small(sparse=slice("user", "item")).fit(X, Y)),
        ("none at <", lambda: small(sparse=len).fit(X, Y)),
        ("data", lambda: dlrm.DLRMClassifier({"data": 3}).fit(X, Y)),
        ("model.loss", lambda: dlrm.DLRMClassifier({"model.loss": "mse"}, epochs=0).fit(X, Y)),
        ("model.classes", lambda: dlrm.DLRMClassifier({"model.classes": 3}, epochs=0).fit(X, Y)),
        ("shop", lambda: small(sparse=["shop"]).fit(X, Y)),
        ("optimizer.lr", lambda: small(lr="fast").fit(X, Y)),
        ("expecting 5", lambda: small(epochs=1).fit(X, Y).predict(np.zeros((1, 2)))),
    ]:
        with pytest.raises(dlrm.InputError, match=message):
            call()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    reason = "a weight of 2 is not a repeated row, in batches"
    unmet = {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }
    check_estimator(dlrm.DLRMClassifier(threads=1), expected_failed_checks=unmet)
