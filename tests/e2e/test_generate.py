import json
import os

import logs
import numpy as np
import pytest
from program import dlrm, refusal, summary
from runs import digest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score


def generate(folder, like, rows, seed=0):
    path = folder / f"{like}-{rows}-{seed}.h5"
    result = dlrm("generate", "-o", path, "--like", like, "--rows", rows, "--seed", seed)
    return path, json.loads(result.stdout)


def linear_features(data):
    """Logged counts, and one-hot ids. Rare ids share a column: without a tail they are noise."""
    ids = np.minimum(data["sparse"], 255).astype(np.int32) + 256 * np.arange(26, dtype=np.int32)
    one_hot = sparse.csr_matrix((np.ones(ids.size), ids.ravel(), 26 * np.arange(len(ids) + 1)))
    return sparse.hstack([np.log1p(np.nan_to_num(data["dense"])) / 2 - 1, one_hot]).tocsr()


@pytest.mark.parametrize(("like", "rate"), [("criteo-kaggle", 0.26), ("criteo-terabyte", 0.03)])
@pytest.mark.parametrize("rows", [100_000, pytest.param(3_000_000, marks=pytest.mark.slow)])
def test_a_linear_model_falls_short(tmp_path, like, rate, rows):
    figures = json.loads(dlrm("generate", "--like", like, "--rows", 1_000_000).stdout)
    assert 0.81 < figures["best_auc"] < 0.82
    assert figures["click_rate"] == pytest.approx(rate, rel=0.03)
    train = logs.load(generate(tmp_path, like, rows)[0])
    valid = logs.load(generate(tmp_path, like, max(rows // 3, 100_000), seed=1)[0])
    model = LogisticRegression(C=0.01).fit(linear_features(train), train["label"])
    auc = roc_auc_score(valid["label"], model.decision_function(linear_features(valid)))
    print(f"\nlogistic regression on {rows} rows of {like}: {auc:.4f}")
    assert 0.73 < auc < 0.80


@pytest.mark.parametrize("like", ["criteo-kaggle", "criteo-terabyte"])
def test_a_tail_changes_only_the_labels(tmp_path, like):
    plain, tail = (logs.load(generate(tmp_path, like + end, 300)[0]) for end in ("", "-tail"))
    assert np.array_equal(plain["sparse"], tail["sparse"])
    assert np.array_equal(plain["dense"], tail["dense"], equal_nan=True)
    plain, tail = (
        json.loads(dlrm("generate", "--like", like + end, "--rows", 1_000_000).stdout)
        for end in ("", "-tail")
    )
    assert tail["click_rate"] == pytest.approx(plain["click_rate"], rel=0.02)
    assert tail["best_auc"] == pytest.approx(plain["best_auc"], abs=0.004)
    assert "generated:PROFILE" in refusal("inspect", f"generated:{like}-tails,rows=5")


def covariance(keys, residuals):
    """Between the labels of two rows that have the same key."""
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums = np.bincount(inverse, residuals)
    return (sums @ sums - residuals @ residuals) / (counts @ counts - len(keys))


@pytest.mark.parametrize(("like", "shares"), [("kaggle", (0, 0)), ("kaggle-tail", (0.044, 0.019))])
def test_rare_ids_have_effects_and_factors_only_with_a_tail(tmp_path, like, shares):
    """The shares of the log-odds' variance, in each of the six largest tables past its head."""
    data = logs.load(generate(tmp_path, f"criteo-{like}", 600_000)[0])
    ids, rate = data["sparse"], data["label"].mean()
    by_size = np.argsort(ids.max(axis=0))
    effects, products = [], []
    for small, large in zip(by_size[:6], by_size[::-1], strict=False):
        rows = ids[:, large] >= 128
        rare, partner, labels = ids[rows, large], ids[rows, small], data["label"][rows]
        means = np.bincount(partner.astype(int), labels) / np.bincount(partner.astype(int))
        residuals = labels - means[partner]
        effects.append(covariance(rare, residuals))
        products.append(covariance(rare * 1000 + partner, residuals) - effects[-1])
    slope = 0.72 * rate * (1 - rate)  # the mean of p (1 - p), at an AUC of 0.816
    found = np.mean([effects, products], axis=1) / (1.5 * slope) ** 2
    print(found)
    assert found == pytest.approx(shares, abs=0.008)


@pytest.mark.slow
def test_rare_ids_raise_the_auc_with_a_tail(tmp_path, device):
    def auc(min_count):
        keys = (
            "data.train=generated:criteo-kaggle-tail,rows=10000000",
            "data.valid=generated:criteo-kaggle-tail,rows=1000000,seed=1",
            f"embedding.min_count={min_count}",
            f"train.device={device}",
            "train.eval_every=10000",
        )
        dlrm("train", "demo", *keys, f"output={tmp_path / str(min_count)}")
        result = summary(tmp_path / str(min_count))
        print(f"\n{result['table_rows']} rows: {result['valid']['auc']:.4f}")
        return result["valid"]["auc"]

    assert auc(10) - auc(10_000) >= 0.01


def test_ids_are_as_many_as_their_law_says(tmp_path):
    """Each octave of a table's ids is equally likely. The same law gives the count at full size."""

    def expected(table, rows):
        last = int(np.log2(table))
        sizes = np.array([*2.0 ** np.arange(last), table + 1 - 2**last])
        chances = 1 / (last + sizes[-1] / 2**last) / 2.0 ** np.arange(last + 1)
        return (sizes * -np.expm1(-rows * chances)).sum()

    tables = {0: 39884406, 9: 38532951, 10: 2953546, 19: 39979771, 20: 25641295, 21: 39664984}
    ids = logs.load(generate(tmp_path, "criteo-terabyte", 500_000)[0])["sparse"]
    for column, table in tables.items():
        assert table * 0.99 < ids[:, column].max() < table
        assert len(np.unique(ids[:, column])) == pytest.approx(expected(table, 500_000), rel=0.01)
    assert sum(expected(table, 75_000 * 55_296) for table in tables.values()) > 180e6


def test_the_seed_picks_the_rows_and_more_rows_extend_them(tmp_path):
    path, figures = generate(tmp_path, "criteo-kaggle", 5000)
    data = logs.load(path)
    assert figures["click_rate"] == pytest.approx(data["label"].mean())
    logs.assert_holds(generate(tmp_path, "criteo-kaggle", 70)[0], logs.rows_of(data, slice(70)))
    other = logs.load(generate(tmp_path, "criteo-kaggle", 5000, seed=1)[0])
    assert (other["sparse"] != data["sparse"]).any(axis=1).all()


def test_bags_have_fixed_lengths_and_companions(tmp_path):
    data = logs.load(generate(tmp_path, "criteo-multihot", 500)[0])
    assert sum(len(data[f"bags/{name}/ids"]) for name in logs.SPARSE) == 500 * 214
    assert (np.diff(data["bags/C21/offsets"]) == 100).all()
    bags = data["bags/C21/ids"].reshape(500, 100)
    assert len(np.unique(bags, axis=0)) == len(np.unique(bags[:, 0])) < 500


@pytest.mark.parametrize("like", ["criteo-terabyte-tail", "criteo-multihot"])
def test_the_source_is_the_file(tmp_path, like):
    sources = {
        "file": generate(tmp_path, like, 300, 4)[0],
        "live": f"generated:{like},rows=300,seed=4",
    }
    digests = [
        digest(tmp_path / name, f"data.train='{source}'", "data.valid=")
        for name, source in sources.items()
    ]
    assert digests[0] == digests[1]
    assert "generated:PROFILE" in refusal("inspect", f"generated:{like},rows=many")


def test_it_replaces_only_a_data_file(tmp_path):
    log, pipe = logs.save(tmp_path / "log.csv", "a,b\n"), tmp_path / "pipe.h5"
    os.mkfifo(pipe)
    for path in log, pipe:
        assert "will not be replaced" in refusal("generate", "-o", path, "--rows", 5)
    assert log.read_text() == "a,b\n" and pipe.is_fifo()
    for rows in 5, 7:
        dlrm("generate", "-o", tmp_path / "rows", "--rows", rows)
        assert len(logs.load(tmp_path / "rows")["label"]) == rows
