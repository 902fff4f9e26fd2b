"""predict --top and recommend, for a softmax over classes."""

import csv
import io

import h5py
import numpy as np
import pytest
from program import BUILD, dlrm, refusal
from runs import ONE_THREAD, table_rows

import dlrm as package

NAMES = sorted([*(f"c{k}" for k in range(67)), 'say "a, b"', "=1+1", "Zürich"])
CONFIG = """data: {label: y, sparse: [u]}
model: {top_mlp: [], embedding_dim: 6, interaction: cat}
embedding: {scale: 1}
train: {steps: 3, batch_size: 16, device: cpu, precision: fp32}
"""


def fit(directory, labels, *keys):
    with (directory / "log.csv").open("w", newline="") as file:
        rows = [(f"r{k}", k % 23, labels[k % len(labels)]) for k in range(71)]
        csv.writer(file).writerows([("id", "u", "y"), *rows])
    (directory / "c.yaml").write_text(CONFIG)
    paths = f"data.train={directory}/log.csv", f"output={directory}/run"
    dlrm("train", directory / "c.yaml", *paths, *keys, env=ONE_THREAD)
    return directory / "run"


def predict(run, *arguments, **options):
    words = "predict", run, run.parent / "log.csv", "-o", "-", *arguments
    return list(csv.DictReader(io.StringIO(dlrm(*words, env=ONE_THREAD, **options).stdout)))


def probabilities(run):
    """[rows, classes], in float64."""
    rows = table_rows(run, "u")
    x = np.array([rows.get(k % 23, np.zeros(6)) for k in range(71)], "f8")
    with h5py.File(run / "checkpoints/latest/dense.h5") as file:
        odds = np.exp(x @ file["top/0/weight"][()].T + file["top/0/bias"][()])
    return odds / odds.sum(1, keepdims=True)


def check(lines, expected, names, k):
    """Near ties may swap."""
    best = np.sort(expected)[:, ::-1][:, :k]
    assert [int(line["rank"]) for line in lines] == [*range(1, best.shape[1] + 1)] * len(best)
    classes = np.reshape([names.index(line["item"]) for line in lines], best.shape)
    assert (np.diff(np.sort(classes)) > 0).all()
    np.testing.assert_allclose(np.take_along_axis(expected, classes, 1), best, rtol=1e-5)
    np.testing.assert_allclose([float(line["score"]) for line in lines], best.ravel(), rtol=1e-5)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    keys = f"model.classes={len(NAMES)}", "model.split=class"
    return fit(tmp_path_factory.mktemp("many"), NAMES, *keys)


@pytest.mark.parametrize(("ranks", "k"), [(1, 5), (3, 40), (1, 10000)])
def test_the_likeliest_classes_come_first(many, device, ranks, k):
    lines = predict(many, "--top", k, "data.row_id=id", f"train.device={device}", ranks=ranks)
    assert list(lines[0]) == ["id", "rank", "item", "score"]
    assert [line["id"] for line in lines] == [f"r{r}" for r in range(71) for _ in NAMES[:k]]
    check(lines, probabilities(many), ["'=1+1", *NAMES[1:]], k)


@pytest.mark.parametrize("classes", [2, 9])
def test_ranks_share_the_rows_of_numbered_classes(tmp_path, device, classes):
    run = fit(tmp_path, range(classes), f"model.classes={classes}", "model.split=batch")
    lines = predict(run, "--top", 3, f"train.device={device}", "train.batch_size=35", ranks=3)
    assert [int(line["row"]) for line in lines] == np.arange(71).repeat(min(classes, 3)).tolist()
    check(lines, probabilities(run), [*map(str, range(classes))], 3)


def test_the_first_line_is_the_plain_prediction_on_any_device(many):
    plain = [(line["class"], line["probability"]) for line in predict(many)]
    lazy = predict(many, "--top", 1, "train.device=lazy", program=BUILD / "tests/lazy_dlrm")
    assert [(line["item"], line["score"]) for line in lazy] == plain


@pytest.mark.library
def test_recommend_gives_the_same_lines(many):
    model = package.load(many)
    found = model.recommend({"u": [k % 23 for k in range(71)]}, 4)
    assert found.dtype.names == ("row", "rank", "item", "score")
    check(found, probabilities(many), NAMES, 4)
    assert found["row"].tolist() == np.arange(71).repeat(4).tolist()
    assert model.recommend(many.parent / "log.csv", 4).tolist() == found.tolist()
    assert len(model.recommend({"u": []}, 4)) == 0
    for k in (0, 10001, 2**64 + 1, 1.5):
        with pytest.raises(package.InputError, match="k must be a whole number"):
            model.recommend({"u": [1]}, k)


def test_what_is_refused_and_replaced(many, tmp_path):
    log, out = many.parent / "log.csv", tmp_path / "top.csv"
    for k in (0, 10001, "ten"):
        message = refusal("predict", many, log, "-o", out, "--top", k)
        assert "--top: expected a whole number from 1 to 10000" in message
    for k in (2, 1):
        dlrm("predict", many, log, "-o", out, "--top", k)
        assert len(out.read_text().splitlines()) == 1 + 71 * k
    out.write_text("user,rank,item,score\n1,1,a,4.5\n")
    assert "top.csv" in refusal("predict", many, log, "-o", out, "--top", 1)
    amounts = fit(tmp_path, [0.5, 7], "model.loss=mse")
    assert "has the loss mse" in refusal("predict", amounts, log, "-o", "-", "--top", 1)
