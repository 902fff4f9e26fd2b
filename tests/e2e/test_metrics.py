"""The metrics of given scores, against scikit-learn and the definitions."""

import json
import math

import numpy as np
import pytest
from program import BUILD, dlrm
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score, roc_curve

CLASS_SCORE = [("predicted", "f4"), ("probability", "f4"), ("loss", "f4"), ("rank", "f4")]


def draw(seed, count, rate=0.2, shape=lambda scores: scores):
    random = np.random.default_rng(seed)
    labels = (random.random(count) < rate).astype("f4")
    return {
        "labels": labels,
        "scores": shape(random.normal(size=count) + labels - 2).astype("f4"),
        "weights": random.choice([0, 0.001, 0.3, 1], count).astype("f4"),
        "groups": random.integers(0, 2**64, 40, dtype="u8")[random.zipf(1.3, count) % 40],
    }


def cases():
    extremes = np.array([-3e38, -50, -1e-44, -0.0, 0, 1e-44, 30, 31, 3e38])
    by_label = draw(7, 5000)
    soft = draw(8, 3000)
    return {
        "large": draw(0, 150_001, 0.4),
        "rare clicks": draw(1, 30_000, 0.003),
        "mostly clicks": draw(2, 20_000, 0.9),
        "ties": draw(3, 50_000, shape=np.round),
        "all tied": draw(4, 1000, shape=np.ones_like),
        "saturated": draw(5, 4000, shape=lambda s: s + 40),
        "extremes": draw(6, 4000, shape=lambda s: extremes[np.clip(s * 2 + 8, 0, 8).astype(int)]),
        "sorted": {k: v[np.argsort(by_label["labels"])] for k, v in by_label.items()},
        "soft labels": {**soft, "labels": np.round(expit(soft["scores"] + soft["labels"]), 1)},
        **{f"random {seed}": draw(seed, 200 + seed**3, 0.5) for seed in range(10, 16)},
    }


def score(directory, rows_of_files, device="cpu", ranks=1, classes=2, extras=True, threads=2):
    paths = [directory / f"{index}.bin" for index in range(len(rows_of_files))]
    for path, rows in zip(paths, rows_of_files, strict=True):
        header = np.array([len(rows["labels"]), classes, 3, extras], "i8")
        arrays = [header, rows["groups"], rows["labels"], rows["weights"], rows["scores"]]
        path.write_bytes(b"".join(array.tobytes() for array in arrays))
    program, env = BUILD / "tests/score_rows", {"OMP_NUM_THREADS": str(threads)}
    output = dlrm(device, *paths, ranks=ranks, program=program, env=env).stdout
    return [json.loads(line) for line in output.splitlines()]


def delong(classes, scores):
    ranks, variance = rankdata(scores), 0
    for own in (classes, ~classes):
        placements = (ranks[own] - rankdata(scores[own])) / (~own).sum()
        variance += placements.var(ddof=1) / own.sum()
    return variance**0.5


def expected_metrics(rows):
    labels, scores, weights = (rows[name].astype("f8") for name in ("labels", "scores", "weights"))
    classes, rate = labels >= 0.5, labels.mean()
    losses = labels * np.logaddexp(0, -scores) + (1 - labels) * np.logaddexp(0, scores)
    groups = [rows["groups"] == group for group in np.unique(rows["groups"])]
    groups = [group for group in groups if len(set(classes[group])) == 2]
    aucs = [roc_auc_score(classes[group], scores[group]) for group in groups]
    return {
        "rows": len(labels),
        "auc": roc_auc_score(classes, scores),
        "auc_standard_error": delong(classes, scores),
        "log_loss": losses.mean(),
        "accuracy": ((scores > 0) == classes).mean(),
        "normalized_entropy": -losses.mean() / (rate * np.log(rate) + (1 - rate) * np.log1p(-rate)),
        "calibration": expit(scores).sum() / labels.sum(),
        "groups": len(groups),
        "group_auc": np.mean(aucs),
        "group_auc_by_rows": np.average(aucs, weights=[group.sum() for group in groups]),
        "weighted_auc": roc_auc_score(classes, scores, sample_weight=weights),
        "weighted_log_loss": np.average(losses, weights=weights),
        "constant": int(len(set(scores)) == 1),
    }


def test_metrics_match_scikit_learn(tmp_path, device):
    given = cases()
    for name, result in zip(given, score(tmp_path, given.values(), device), strict=True):
        expected = expected_metrics(given[name])
        assert {key: result[key] for key in expected} == pytest.approx(expected, rel=1e-11), name


def test_ranks_and_threads_change_no_bit(tmp_path):
    given = [*cases().values(), draw(0, 2, 0.5)]
    alone = score(tmp_path, given)
    assert score(tmp_path, given, threads=1) == alone
    assert score(tmp_path, given, ranks=3, threads=1) == alone


@pytest.mark.parametrize("rate", [0.1, 0.8])
def test_curves(tmp_path, rate):
    rows = draw(0, 100_000, rate)
    rows["scores"] += np.float32(1.5 + np.log(rate / (1 - rate)))  # the true log-odds
    (result,) = score(tmp_path, [rows], extras=False)
    assert "group_auc" not in result and "weighted_auc" not in result
    exact = np.transpose(roc_curve(rows["labels"], rows["scores"], drop_intermediate=False)[:2])
    assert all(np.abs(exact - point).max(axis=1).min() < 1e-5 for point in result["roc_curve"])
    x, y = np.transpose(result["roc_curve"])
    assert np.trapezoid(y, x) == pytest.approx(result["auc"], abs=1e-3)
    predicted, observed = np.transpose(result["calibration_curve"])
    assert len(predicted) == 20 and (np.diff(predicted) > 0).all()
    assert observed == pytest.approx(predicted, abs=0.025)


def test_what_the_data_does_not_define_is_null(tmp_path):
    one_click = {**draw(0, 9), "labels": np.eye(9, dtype="f4")[4]}
    broken = draw(0, 50, shape=lambda scores: np.append(scores[1:], np.nan))
    given = [draw(0, 100, 0), draw(0, 100, 1), draw(0, 0), broken, one_click]
    no_clicks, all_clicks, empty, not_a_number, single = score(tmp_path, given, ranks=2, threads=1)
    for result in (no_clicks, all_clicks):
        assert result["log_loss"] > 0
        assert {result[k] for k in ("auc", "group_auc", "weighted_auc", "normalized_entropy")} == {
            None
        }
    for result in (empty, not_a_number):
        assert {result[key] for key in ("auc", "log_loss", "accuracy")} == {None}
    assert single["auc"] == roc_auc_score(one_click["labels"], one_click["scores"])
    assert single["auc_standard_error"] is None


def test_many_classes(tmp_path):
    random = np.random.default_rng(0)
    scores = np.zeros(999, CLASS_SCORE)
    scores["probability"], scores["loss"] = random.random((2, 999))
    scores["rank"] = random.integers(0, 7, 999)
    (result,) = score(tmp_path, [{**draw(0, 999), "scores": scores}], classes=7, ranks=2, threads=1)
    assert result["auc"] is None and result["top_k"] == 3
    assert result["log_loss"] == pytest.approx(scores["loss"].astype("f8").mean(), rel=1e-12)
    assert result["accuracy"] == (scores["rank"] == 0).mean()
    assert result["top_k_accuracy"] == (scores["rank"] < 3).mean()


def test_regression_is_exact_at_any_size(tmp_path):
    random, given = np.random.default_rng(0), []
    for least, most in (-3, 3), (-44, -38), (37, 38.5), (-44, 38.5):
        count = random.integers(1, 25_000)
        labels, scores, weights = (10 ** random.uniform(least, most, (3, count))).astype("f4")
        given.append({**draw(0, count), "labels": -labels, "scores": scores, "weights": weights})
    found = score(tmp_path, given, classes=0)
    assert score(tmp_path, given, classes=0, ranks=3, threads=1) == found
    for rows, result in zip(given, found, strict=True):
        errors, weights = rows["scores"].astype("f8") - rows["labels"], rows["weights"].astype("f8")
        expected = {
            "rmse": math.sqrt(math.fsum(errors**2) / len(errors)),
            "mae": math.fsum(errors) / len(errors),
            "weighted_rmse": math.sqrt(math.fsum(errors**2 * weights) / math.fsum(weights)),
            "weighted_mae": math.fsum(errors * weights) / math.fsum(weights),
        }
        assert {key: result[key] for key in expected} == pytest.approx(expected, rel=1e-15, abs=0)
    broken = draw(0, 50, shape=lambda scores: np.append(scores[1:], np.inf))
    for result in score(tmp_path, [broken, draw(0, 0)], classes=0):
        assert result["rmse"] is None and result["mae"] is None
