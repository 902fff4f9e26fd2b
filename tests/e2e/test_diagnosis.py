"""`eval --by` and `--importance`, against scikit-learn and frames that are shuffled by hand."""

import io
import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hashes import hash_mix
from program import BUILD, SOURCE, dlrm, refusal
from runs import ONE_THREAD, SMALL, evaluate
from sklearn import metrics

import dlrm as package

ROWS = 5000  # more than a block of those that a shuffle holds
PLACES = ["", "007", "7", "10", 'say "a, b"', "Zürich", "</script>\\", "NA"]
COLUMNS = """data: {dense: [price, size, noise], sparse: [user, size], bags: [tags, more],
       weight: w, group: user, buckets: 4%s}
model: {embedding_dim: 4, bottom_mlp: [4], top_mlp: [8]}
optimizer: {name: adam, lr: 0.02}
train: {batch_size: 256, epochs: 3, precision: fp32, device: cpu}
"""
TASKS = """tasks:
  like: {label: like, loss: bce}
  stars: {label: stars, loss: mse}
  kind: {label: kind, loss: softmax, classes: 3}
"""
INPUTS = ["price", "size", "noise", "user", "tags", "more"]


def draw_log():
    """It is sorted by user. `noise` is a list of dense values, and `size` has two roles."""
    random = np.random.default_rng(0)
    user, size = np.sort(random.integers(12, size=ROWS)), random.integers(1, 4, ROWS)
    price = random.integers(1, 9, ROWS) / 10
    tags, more = ([random.integers(6, size=n) for n in random.integers(4, size=ROWS)] for _ in "ab")
    score = 2 * (user % 3 - 1) + 4 * (price - 0.5) + size - 2 + [(0 in bag) * 1.5 for bag in tags]
    noisy = score + random.logistic(size=ROWS)
    return pd.DataFrame(
        {
            "y": np.where(noisy > 0, "yes", "no"),
            "like": np.where(random.random(ROWS) < 0.2, "", (noisy > 1).astype(int).astype(str)),
            "stars": noisy.round(1),
            "kind": np.digitize(noisy, [-1, 1]),
            "w": random.integers(1, 4, ROWS),
            "place": ["rare", *random.choice(PLACES, ROWS - 1)],
            "price": np.where(random.random(ROWS) < 0.05, "", price.astype(str)),
            "size": size,
            "noise": [str(pair) for pair in random.random((ROWS, 2)).round(2).tolist()],
            "user": [f"u{u}" for u in user],
            "tags": ["|".join(map(str, bag)) for bag in tags],
            "more": ["|".join(map(str, bag)) for bag in more],
        }
    )


LOG = draw_log()


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    directory = tmp_path_factory.mktemp("diagnosis")
    LOG.to_csv(directory / "log.csv", index=False)
    for name, config in ("one", COLUMNS % ", label: y"), ("tasks", COLUMNS % "" + TASKS):
        (directory / f"{name}.yaml").write_text(config)
        words = "train", f"{name}.yaml", "data.train=log.csv", f"output={name}"
        dlrm(*words, "data.cache=cache", cwd=directory, env=ONE_THREAD)
    return directory


@pytest.fixture(autouse=True)
def in_work(work, monkeypatch):
    monkeypatch.chdir(work)


def predict(model, data="log.csv"):
    return pd.read_csv(io.StringIO(dlrm("predict", model, data, "-o", "-", env=ONE_THREAD).stdout))


def check_binary(found, labels, scores, weights):
    assert found["rows"] == len(labels)
    expected = {"log_loss": metrics.log_loss(labels, scores, labels=[False, True])}
    if labels.nunique() == 2:
        expected["auc"] = metrics.roc_auc_score(labels, scores)
        expected["weighted_auc"] = metrics.roc_auc_score(labels, scores, sample_weight=weights)
    else:
        expected["auc"] = expected["weighted_auc"] = None
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("column", ["place", "price", "user", "y"])
def test_slices_agree_with_scikit_learn(column):
    found, scores = evaluate("one", "log.csv", "--by", column), predict("one")["probability"]
    slices = found.pop("slices")
    assert found == evaluate("one", "log.csv")
    assert set(slices) == set(LOG[column])
    for value, rows in LOG.groupby(column):
        check_binary(slices[value], rows["y"] == "yes", scores[rows.index], rows["w"])
    if column == "user":
        assert list(slices) == [f"u{u}" for u in range(12)]
        assert [own["group_auc"] for own in slices.values()] == pytest.approx(
            [own["auc"] for own in slices.values()]
        )


def test_numbers_are_in_order_of_their_size_and_before_text():
    values = ["", "-10", "-2", "0.17", "0.2", "007", "7", "9.5", "10", "1e3", "day 9", "day 10"]
    LOG[:48].assign(place=values[::-1] * 4).to_csv("ordered.csv", index=False)
    assert list(evaluate("one", "ordered.csv", "--by", "place")["slices"]) == values


def test_a_slice_has_what_its_rows_alone_have():
    slices = evaluate("tasks", "log.csv", "--by", "place")["slices"]
    scores = predict("tasks")
    for value, rows in LOG.groupby("place"):
        own, liked = slices[value]["tasks"], rows[rows["like"] != ""]
        errors = scores["stars_value"][rows.index] - rows["stars"]
        assert own["stars"]["rmse"] == pytest.approx((errors**2).mean() ** 0.5, abs=1e-5)
        assert own["like"]["rows"] == len(liked)
        assert own["kind"]["accuracy"] == (scores["kind_class"][rows.index] == rows["kind"]).mean()
    LOG[LOG["place"] == "7"].to_csv("part.csv", index=False)
    alone = evaluate("tasks", "part.csv")
    del alone["unseen"]
    assert slices["7"] == alone


def test_every_form_of_the_data_and_an_export_give_the_same():
    words = "--by", "place", "--importance"
    expected = evaluate("one", "log.csv", *words)
    LOG.to_parquet("log.parquet")
    LOG[:1234].to_csv("first.csv", index=False, encoding="cp1252")
    LOG[1234:].to_csv("second.csv", index=False)
    dlrm(
        "convert", "second.csv", "-o", "second.h5", "--config", "one.yaml", "data.row_id=[w,place]"
    )
    dlrm("export", "one", "-o", "exported")
    assert evaluate("exported", "log.parquet", *words) == expected
    assert evaluate("one", "first.csv", "second.h5", *words) == expected


def test_ranks_batches_and_devices_change_nothing(device):
    words = "eval", "tasks", "log.csv", "--by", "place", "--importance", f"train.device={device}"
    expected = dlrm(*words, env=ONE_THREAD).stdout
    several = dlrm(*words, "train.batch_size=999", ranks=3, env=ONE_THREAD).stdout
    if device == "cpu":
        assert several == expected
        assert (
            dlrm(*words[:-1], "train.device=lazy", program=BUILD / "tests/lazy_dlrm").stdout
            == expected
        )
    on_cpu = pd.json_normalize(evaluate(*words[1:-1])).iloc[0].to_dict()
    for text in expected, several:
        found = pd.json_normalize(json.loads(text)).iloc[0].to_dict()
        assert found == pytest.approx(on_cpu, abs=5e-3, nan_ok=True)


def test_a_data_file_has_ids_and_numbers():
    dlrm("convert", "log.csv", "-o", "log.h5", "--config", "one.yaml")
    for column in "price", "y", "w", "size":
        words = "--by", column
        assert evaluate("one", "log.h5", *words) == evaluate("one", "log.csv", *words)
    hashed = dlrm("eval", "one", "log.h5", "--by", "user")
    assert "holds the ids of 'user' and not their text" in hashed.stderr
    slices = json.loads(hashed.stdout)["slices"].values()
    assert sorted(own["rows"] for own in slices) == sorted(LOG["user"].value_counts())
    assert "log.h5: there is no column 'place'" in refusal("eval", "one", "log.h5", "--by", "place")


def test_generated_ids_are_written_as_criteo_writes_them():
    dlrm("generate", "-o", "made.h5", "--rows", 600)
    dlrm("train", SMALL, "output=made", "train.steps=2", env=ONE_THREAD)
    with h5py.File("made.h5") as file:
        counts = pd.Series(file["sparse"][:, 5]).value_counts()
    slices = evaluate("made", "made.h5", "--by", "C6")["slices"]
    assert {value: own["rows"] for value, own in slices.items()} == {
        f"{value:08x}" if value else "": count for value, count in counts.items()
    }
    assert evaluate("made", "generated:criteo-kaggle,rows=600", "--by", "C6")["slices"] == slices


def test_what_the_first_release_wrote():
    old = SOURCE / "tests/formats/release-0.1.0"
    words = old / "data/clicks.h5", "--importance", "train.device=cpu"
    found = evaluate(old / "runs/dot", *words, "--by", "label")
    assert sum(own["rows"] for own in found["slices"].values()) == found["rows"]
    assert evaluate(old / "exports/dot", *words, "--by", "y", "data.label=y") == found


def test_refusals():
    assert "log.csv: there is no column 'plaec' (to slice by); the nearest is 'place'" in refusal(
        "eval", "one", "log.csv", "--by", "plaec"
    )
    assert "a row can be in only one slice" in refusal("eval", "one", "log.csv", "--by", "tags")
    LOG[:3].assign(lists=[[1], [], [2]]).to_parquet("lists.parquet")
    assert "only one slice" in refusal("eval", "one", "lists.parquet", "--by", "lists")
    LOG.iloc[[0] * 50001].assign(place=range(50001)).to_csv("many.csv", index=False)
    message = refusal("eval", "one", "many.csv", "--by", "place", ranks=2)
    assert "'place' has more than 50000 different values" in message


def test_hstu_has_slices_and_no_importance():
    random = np.random.default_rng(1)
    lists = ["|".join(map(str, random.permutation(30)[:n])) for n in random.integers(1, 9, 90)]
    log = pd.DataFrame({"items": lists, "side": random.choice(["left", "right"], 90)})
    log.to_csv("items.csv", index=False)
    log[log["side"] == "left"].to_csv("left.csv", index=False)
    keys = "data.bags=[items]", "model.name=hstu", "model.max_length=6", "train.batch_size=16"
    Path("hstu.yaml").write_text("train: {device: cpu}")
    dlrm("train", "hstu.yaml", "data.train=items.csv", *keys, "output=hstu", env=ONE_THREAD)
    found, left = (
        evaluate("hstu", "items.csv", "--by", "side", ranks=2),
        evaluate("hstu", "left.csv"),
    )
    del left["unseen"]
    assert found["slices"]["left"] == left
    assert found["slices"]["right"]["rows"] == found["rows"] - left["rows"]
    assert "HSTU has no importance" in refusal("eval", "hstu", "items.csv", "--importance")


def the_permutation(count):
    """Fisher and Yates's, from the hashes of runtime/base/random.h."""

    def pair(seed, value):
        return hash_mix(hash_mix((seed + 0x9E3779B97F4A7C15) % 2**64) ^ value)

    seed, donors = 0, list(range(count))
    for byte in b"importance":
        seed = pair(seed, byte)
    for row in range(count):
        other = (pair(seed, row) >> 32) * (row + 1) >> 32
        donors[row], donors[other] = donors[other], row
    return donors


@pytest.mark.library
def test_importance_is_what_shuffling_a_frame_loses():
    one, tasks, donors = package.load("one"), package.load("tasks"), the_permutation(ROWS)

    def scores(frame):
        errors = tasks.predict(frame)["stars_value"] - frame["stars"]
        own = tasks.evaluate(frame)["tasks"]
        auc = metrics.roc_auc_score(frame["y"], one.predict(frame))
        return np.array(
            [auc, own["like"]["auc"], -((errors**2).mean() ** 0.5), -own["kind"]["log_loss"]]
        )

    single, several = (model.evaluate(LOG, importance=True) for model in (one, tasks))
    assert single["importance_metric"] == "auc"
    assert several["importance_metric"] == {"like": "auc", "stars": "rmse", "kind": "log_loss"}
    assert sorted(single["importance"]) == sorted(INPUTS) == sorted(one.inputs)
    for column in INPUTS:
        lost = scores(LOG) - scores(LOG.assign(**{column: LOG[column].to_numpy()[donors]}))
        found = [single["importance"][column], *several["importance"][column].values()]
        assert found == pytest.approx(lost, abs=1e-6)


def test_dense_values_that_are_named_one_by_one_are_shuffled_so():
    LOG.assign(**{"x[0]": LOG["price"], "x[1]": LOG["size"]}).to_csv("apart.csv", index=False)
    keys = "data.train=apart.csv", 'data.dense=["x[0]","x[1]"]', "train.epochs=1"
    dlrm("train", "one.yaml", *keys, "output=apart", env=ONE_THREAD)
    found = evaluate("apart", "apart.csv", "--importance")["importance"]
    assert set(found) == {"x[0]", "x[1]", "user", "size", "tags", "more"}


def test_importance_finds_the_user_of_a_sorted_log():
    importance = evaluate("one", "log.csv", "--importance")["importance"]
    assert list(importance.values()) == sorted(importance.values(), reverse=True)
    assert importance["user"] > 0.1
    assert min(importance["price"], importance["size"], importance["tags"]) > 0.01
    assert max(abs(importance["noise"]), abs(importance["more"])) < 0.005
    LOG[LOG["y"] == "no"].to_csv("no.csv", index=False)
    assert evaluate("one", "no.csv", "--importance")["importance"] == dict.fromkeys(INPUTS)


@pytest.mark.library
def test_python_gives_what_the_program_does():
    model = package.load("one")
    expected = evaluate("one", "log.csv", "--by", "place", "--importance")
    frame = LOG.assign(place=LOG["place"].replace("", None))
    assert model.evaluate(frame, by="place", importance=True) == expected
    for by, message in ("tags", "one slice"), ("", "is empty"), (["user"], "one column"):
        with pytest.raises(package.InputError, match=message):
            model.evaluate(LOG, by=by)
    assert model.evaluate("log.csv", by="place")["slices"] == expected["slices"]


@pytest.mark.library
def test_it_stops_at_any_point_and_its_session_goes_on():
    from dlrm import library, session

    calls, stop_at = 0, None

    def progress(*_):
        nonlocal calls
        calls += 1
        return calls == stop_at

    options = library.DlrmOptions(progress=library.OnProgress(progress), threads=1)
    opened = session.Session(session.Weights(b"one", [], library.DlrmOptions()), options)
    frame = pa.table(LOG[:300])
    expected, total = opened.evaluate(frame, b"place", True), calls
    for stop_at in range(1, total, 4):  # noqa: B007
        calls = 0
        with pytest.raises(package.Stopped):
            opened.evaluate(frame, b"place", True)
    stop_at = None
    assert opened.evaluate(frame, b"place", True) == expected
