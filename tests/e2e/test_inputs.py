"""What train, eval and predict make of their data: the cache, splits, columns and refusals."""

import csv
import os

import logs
import numpy as np
import pytest
from logs import OWN_HEADER, OWN_KEYS, convert, rows_of, save, save_criteo, text
from program import dlrm, refusal, summary
from runs import digest, evaluate, manifest, refused, table_rows, train, write_data

DATA = logs.criteo(700)
CAT = "model.interaction=cat"


def test_text_is_converted_once_and_again_when_it_changes(tmp_path):
    path, cache = save_criteo(tmp_path / "data/day.tsv", DATA), tmp_path / "cache"
    keys = [f"data.train={path}", "data.valid=", f"data.cache={cache}", "train.steps=3"]

    def entries():
        return {entry.stat().st_ino for entry in cache.iterdir()}

    first, made = digest(tmp_path / "a", *keys), entries()
    assert len(made) == 1 and os.listdir(path.parent) == ["day.tsv"]
    train(tmp_path / "b", *keys, "model.loss=bce", ranks=2)
    assert entries() == made
    assert digest(tmp_path / "c", *keys, "data.id_format=auto") != first
    assert len(entries()) == 2
    times = path.stat()
    save_criteo(path, DATA | {"label": 1 - DATA["label"]})
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))  # the same size and time
    changed = digest(tmp_path / "d", *keys)
    assert changed != first and len(entries()) == 1
    entry = next(cache.iterdir())
    save(entry, entry.read_bytes()[:5000])
    assert digest(tmp_path / "e", *keys) == changed


def test_standard_input_on_two_ranks(tmp_path):
    path, cache = save_criteo(tmp_path / "day.tsv", DATA), tmp_path / "cache"
    keys = ["data.valid=", "data.valid_fraction=0.1", f"data.cache={cache}"]
    piped = digest(tmp_path / "a", "data.train=-", *keys, ranks=2, input=path.read_text())
    assert not os.listdir(cache)
    assert piped == digest(tmp_path / "b", f"data.train={path}", *keys, ranks=2)


@pytest.mark.parametrize(
    ("keys", "train_end", "valid", "test"),
    [
        (["valid_fraction=0.2", "test_fraction=0.1"], 490, slice(490, 630), slice(630, 700)),
        (
            ["test_rows=[6/7,13/14]", "valid_rows=[13/14,end]"],
            600,
            slice(650, 700),
            slice(600, 650),
        ),
    ],
)
def test_splits_equal_files_that_were_cut(tmp_path, keys, train_end, valid, test):
    paths = [
        write_data(tmp_path / f"{name}.h5", **rows_of(DATA, rows))
        for name, rows in [("a", slice(300)), ("b", slice(300, 700))]
    ]
    keys = [f"data.{key}" for key in keys]
    train(tmp_path / "split", f"data.train=[{paths[0]}, {paths[1]}]", "data.valid=", *keys)
    files = [
        f"data.{name}={write_data(tmp_path / name, **rows_of(DATA, rows))}"
        for name, rows in [("train", slice(train_end)), ("valid", valid), ("test", test)]
    ]
    train(tmp_path / "cut", *files)
    for key in "digest", "samples", "valid", "test":
        assert summary(tmp_path / "split")[key] == summary(tmp_path / "cut")[key]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (["data.train_rows=[0,3001]"], "there are 3000"),
        (["data.train_rows=[0,0.6]", "data.test_rows=[0.5,end]"], "overlap"),
        (["data.test_fraction=0.00001"], "none to score"),
        (["data.weight=w"], "no /weight"),
        (["data.sparse=[C1,C99]"], "no sparse column 'C99'"),
    ],
)
def test_splits_and_columns_that_are_not_there(tmp_path, keys, cause):
    assert cause in refused(tmp_path / "run", *keys)


@pytest.mark.parametrize("ranks", [1, 3])
def test_bad_data_gives_one_message_on_any_ranks(tmp_path, ranks):
    lines = text(logs.criteo_cells(DATA))
    label = np.where(np.arange(700) == 600, 7, DATA["label"])
    cases = {
        tmp_path / "absent.h5": "absent.h5: No such file",
        save(tmp_path / "short.tsv", lines + "1\t2\n"): "short.tsv:701: the row has 2 columns",
        write_data(tmp_path / "label.h5", **DATA | {"label": label}): "row 601: the label is 7",
        write_data(tmp_path / "bare.h5", sparse=DATA["sparse"]): "bare.h5: there are no labels",
    }
    for path, cause in cases.items():
        assert cause in refused(path.with_suffix(".run"), f"data.train={path}", ranks=ranks)


def test_columns_of_a_data_file_by_name(tmp_path):
    whole = convert(save_criteo(tmp_path / "day.tsv", DATA))
    part = DATA | {"dense": DATA["dense"][:, [4]], "sparse": DATA["sparse"][:, [0, 1]]}
    keys = [f"data.train={whole}", "data.dense=[I5]", "data.sparse=[C1,C2]", "data.group=C2"]
    chosen = digest(tmp_path / "a", *keys, f"data.valid={whole}")
    cut = write_data(tmp_path / "part.h5", **part, group=DATA["sparse"][:, 1])
    assert chosen == digest(tmp_path / "b", f"data.train={cut}", f"data.valid={cut}")
    assert summary(tmp_path / "a")["valid"] == summary(tmp_path / "b")["valid"]
    assert "group_auc" in summary(tmp_path / "a")["valid"]


def test_id_rules_travel_with_the_model(tmp_path):
    keys = ["data.label=y", "data.sparse=[a]"]
    path, run = save(tmp_path / "log.csv", "y,a\n" + "1,10\n0,1f\n" * 40), tmp_path / "run"
    train(run, f"data.train={path}", "data.valid=", *keys, "data.id_format=hex", CAT)
    assert set(table_rows(run, "a")) == {16, 31}
    digits = save(tmp_path / "digits.csv", "a,y\n10,1\n11,0\n")
    assert evaluate(run, digits)["unseen"] == {"a": 0.5}
    assert "id_format auto" in refusal("eval", run, convert(digits, *keys))


def test_a_data_file_keeps_its_own_id_formats(tmp_path):
    path = save_criteo(tmp_path / "day.tsv", DATA)
    keys = [f"data.train={convert(path)}", f"data.valid={path}", "data.id_format=auto"]
    assert "not data.id_format" in train(tmp_path / "run", *keys).stderr
    assert set(evaluate(tmp_path / "run", path)["unseen"].values()) == {0}


def test_classes_keep_their_numbers_across_files(tmp_path):
    def log(name, *classes):
        return save(tmp_path / name, "y,a\n" + "".join(f"{c},{c}\n" for c in classes) * 100)

    files = f"data.train=[{log('a.csv', 'cat', 'eel')}, {log('b.csv', 'dog', 'eel')}]"
    keys = [files, f"data.valid={log('c.csv', 'eel', 'dog')}", "data.label=y", "data.sparse=[a]"]
    assert "3 different labels" in refused(tmp_path / "two", *keys)
    train(tmp_path / "run", *keys, "model.classes=3", CAT, "train.epochs=9")
    assert summary(tmp_path / "run")["valid"]["accuracy"] == 1
    assert "'fox' is not a class" in refusal("eval", tmp_path / "run", log("d.csv", "fox"))


def test_one_class_against_whatever_else_a_file_holds(tmp_path):
    paths = [save(tmp_path / f"{c}.csv", f"y,a\nbuy,1\n{c},2\n") for c in ("skip", "view")]
    output = convert(*paths, "data.label=y", "data.sparse=[a]", "data.positive=buy")
    assert logs.load(output)["label"].tolist() == [1, 0, 1, 0]


def test_predict_takes_unlabelled_text_without_a_header(tmp_path):
    cells, run, scores = logs.own_cells(100), tmp_path / "run", tmp_path / "scores.csv"
    path = save(tmp_path / "log.csv", text(cells, ","))
    named = f"data.columns=[{', '.join(OWN_HEADER)}]"
    train(run, f"data.train={path}", "data.valid=", named, *OWN_KEYS)
    dlrm("predict", run, path, "-o", scores, "data.row_id=city")
    expected = scores.read_text()
    dlrm(
        "predict", run, save(path, text(row[1:] for row in cells)), "-o", scores, "data.row_id=city"
    )
    assert scores.read_text() == expected
    with scores.open() as stream:
        assert [row["city"] for row in csv.DictReader(stream)] == [row[4] for row in cells]


def test_dropped_non_clicks_are_corrected_for(tmp_path):
    rng = np.random.default_rng(0)
    label = rng.random(20_000) < 0.1
    path = write_data(tmp_path / "data.h5", label=label, sparse=rng.integers(0, 3, (20_000, 2)))
    train(tmp_path / "run", f"data.train={path}", f"data.valid={path}", "data.keep_negatives=0.25")
    result = summary(tmp_path / "run")
    assert result["samples"] == pytest.approx(label.sum() + (~label).sum() / 4, rel=0.03)
    assert result["valid"]["rows"] == 20_000
    assert result["valid"]["calibration"] == pytest.approx(1, abs=0.2)


def test_the_transform_is_fitted_on_training_data_and_travels(tmp_path):
    path, run = write_data(tmp_path / "data.h5", **DATA), tmp_path / "run"
    valid = write_data(tmp_path / "valid.h5", **DATA | {"dense": DATA["dense"] * 9})
    keys = ["data.dense_transform=log_plus3", "data.standardize=true", "data.buckets=4"]
    train(run, f"data.train={path}", f"data.valid={valid}", *keys)
    logged = np.log(np.maximum(np.nan_to_num(DATA["dense"].astype(float)) + 3, 1))
    transform = manifest(run)["transform"]
    np.testing.assert_allclose(transform["mean"], logged.mean(0), rtol=1e-5)
    np.testing.assert_allclose(transform["deviation"], logged.std(0), rtol=1e-5)
    assert set(table_rows(run, "I1_bucket")) == {0, 1, 2, 3, 4}
    assert evaluate(run, valid)["log_loss"] == summary(run)["valid"]["log_loss"]
