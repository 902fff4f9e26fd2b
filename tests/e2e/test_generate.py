import json
import os

import logs
import numpy as np
import pytest
from program import dlrm, refusal
from runs import digest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score


def generate(folder, like, rows, seed=0):
    path = folder / f"{like}-{rows}-{seed}.h5"
    result = dlrm("generate", "-o", path, "--like", like, "--rows", rows, "--seed", seed)
    return path, json.loads(result.stdout)


def linear_features(data):
    """Logged counts, and one-hot ids. Rare ids share a column, which only helps: they are noise."""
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


@pytest.mark.parametrize("like", ["criteo-terabyte", "criteo-multihot"])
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
