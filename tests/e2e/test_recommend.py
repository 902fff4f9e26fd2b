"""HSTU's ranking of all items: its metrics, predict --top, the items' text, and its export."""

import csv
import io
import json
import re
import runpy
import shutil

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import xxhash
from program import BUILD, SOURCE, dlrm, refusal, summary, warnings_of
from reference import read_weights
from reference_hstu import Hstu
from runs import ONE_THREAD, evaluate, lines

import dlrm as package

CONFIG = """data: {bags: [items], row_id: user, leave_last_out: true}
model: {name: hstu, embedding_dim: 10, max_length: 6, negatives: 9, times: times}
embedding: {scale: 0.3}
optimizer: {name: adam, lr: 0.01}
train: {batch_size: 16, epochs: 3, precision: fp32, device: cpu}
"""
SHAPE = {"model.max_length": 6, "model.layers": 2, "model.times": "times"}
ODD = ['say "a, b"', "=1+1", "Zürich", "007", "-5", "18446744073709551000", "2.50"]
ITEMS = [*ODD, *(f"film {k}" for k in range(40)), *map(str, range(10, 50))]


def id_of(item):
    whole = re.fullmatch(r"-?\d+", item)
    return (
        int(item) % 2**64 if whole else xxhash.xxh64_intdigest(item.replace("2.50", "2.5").encode())
    )


def draw_rows():
    """An item mostly follows the one before it. The last rows repeat one, and end in a new one."""
    random = np.random.default_rng(0)
    rows = []
    for length in [0, 1, 2, 400, *random.integers(3, 15, 60)]:
        places = random.integers(87) + random.choice([1, 1, 1, 2, 30], length).cumsum()
        rows.append([ITEMS[place % 87] for place in places])
    return [*rows, ["10", "11", "12", "11"], ["12", *ITEMS[7:13], "12"], ["10", "11", "new"]]


ROWS = draw_rows()


def times_of(items):
    return [1000 * k * k for k in range(len(items))]


def write_rows(path, rows):
    cells = [(f"u{n}", "|".join(r), "|".join(map(str, times_of(r)))) for n, r in enumerate(rows)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("user", "items", "times"), *cells])
    return path


def frame_of(rows):
    return pa.table({"items": rows, "times": [*map(times_of, rows)]})


def training(run, data, *keys):
    run.with_suffix(".yaml").write_text(CONFIG)
    return "train", run.with_suffix(".yaml"), f"data.train={data}", f"output={run}", *keys


def top(model, data, k, *keys, **options):
    words = "predict", model, data, "-o", "-", "--top", k, *keys
    return list(csv.DictReader(io.StringIO(dlrm(*words, env=ONE_THREAD, **options).stdout)))


class Trained:
    def __init__(self, directory):
        self.run, self.export = directory / "run", directory / "export"
        self.data = write_rows(directory / "rows.csv", ROWS)
        self.log = dlrm(*training(self.run, self.data), env=ONE_THREAD).stderr
        dlrm("export", self.run, "-o", self.export, env=ONE_THREAD)
        weights = read_weights(self.run / "checkpoints/best")
        self.reference = Hstu(SHAPE, weights)
        self.lines = top(self.run, self.data, 5)

    @torch.no_grad()
    def vector(self, ids, times):
        return self.reference.outputs(ids, times)[-1] if ids else torch.zeros(10).double()

    @torch.no_grad()
    def ranking(self, items, times, left_out):
        """Pairs of an item and its cosine, best first."""
        cosines = self.reference.cosines(self.vector([*map(id_of, items)], times)).tolist()
        rows = self.reference.row_of
        pairs = [(item, cosines[rows[id_of(item)]]) for item in ITEMS if item not in left_out]
        return sorted(pairs, key=lambda pair: (-pair[1], id_of(pair[0])))

    def metrics(self, k):
        gains = []
        for row in [row for row in ROWS if row[1:]]:
            best = [item for item, _ in self.ranking(row[:-1], times_of(row), row[-7:-1])[:k]]
            gains.append(1 / np.log2(2 + best.index(row[-1])) if row[-1] in best else 0)
        return {"rows": len(gains), f"hr@{k}": np.mean(np.sign(gains)), f"ndcg@{k}": np.mean(gains)}

    def check_best(self, found, k):
        """Takes lines of a row's number, a rank, an item and its score. Near ties may swap."""
        expected, cosines = [], {}
        for n, row in enumerate(ROWS):
            ranking = self.ranking(row, times_of(row) + times_of(row)[-1:], row)
            expected += [(n, rank, *pair) for rank, pair in enumerate(ranking[:k], 1)]
            cosines |= {(n, item): cosine for item, cosine in ranking}
        assert [line[:2] for line in found] == [line[:2] for line in expected]
        assert found[: min(k, 87)] == expected[: min(k, 87)]  # the empty row's items all tie
        scores = pytest.approx([line[3] for line in found], abs=1e-5)
        assert scores == [line[3] for line in expected]
        assert scores == [cosines.pop((n, item)) for n, _, item, _ in found]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return Trained(tmp_path_factory.mktemp("recommend"))


def without_unseen(metrics):
    return {key: value for key, value in metrics.items() if key not in ("unseen", "step")}


@pytest.mark.parametrize(("ranks", "k", "store"), [(1, 10, "device"), (3, 87, "host")])
def test_metrics_are_those_of_a_search_in_float64(trained, device, ranks, k, store):
    keys = f"train.device={device}", f"model.top_k={k}", f"embedding.store={store}"
    found = evaluate(trained.run, trained.data, *keys, ranks=ranks)
    assert 0.1 < found[f"hr@{k}"] < 1
    assert without_unseen(found) == pytest.approx(trained.metrics(k), rel=1e-12)


@pytest.mark.parametrize(("ranks", "k", "store"), [(1, 100, "disk"), (3, 5, "device")])
def test_the_best_items_are_those_of_that_search(trained, device, ranks, k, store):
    keys = f"train.device={device}", f"embedding.store={store}", "train.batch_size=33"
    found = [line.values() for line in top(trained.run, trained.data, k, *keys, ranks=ranks)]
    as_written = {"'=1+1": "=1+1", "=1+1": "a formula"}
    trained.check_best(
        [(int(u[1:]), int(r), as_written.get(i, i), float(s)) for u, r, i, s in found], k
    )


def test_a_run_is_judged_and_reported_by_them(trained):
    result = summary(trained.run)
    assert without_unseen(result["test"]) == pytest.approx(trained.metrics(10), rel=1e-12)
    gains = [line["valid"]["ndcg@10"] for line in lines(trained.run) if "valid" in line]
    assert len(set(gains)) == 3 and result["best"]["ndcg@10"] == max(gains)
    assert f"valid HR@10 {result['best']['hr@10']:.4f}, NDCG@10 {max(gains):.4f}" in trained.log
    assert b"valid/ndcg@10" in next(trained.run.glob("events.*")).read_bytes()
    page = trained.run.parent / "report.html"
    table = dlrm("report", trained.run, "-o", page).stdout
    assert "test HR@10" in table and f"{result['test']['ndcg@10']:.4f}" in table
    assert "Validation NDCG by samples" in page.read_text()


def test_many_rows_take_several_passes_on_a_device_that_runs_late(trained, tmp_path):
    keys = "train.device=lazy", "embedding.store=host", "model.top_k=10000"
    data = write_rows(tmp_path / "many.csv", ROWS * 7)
    found = evaluate(trained.run, data, *keys, program=BUILD / "tests/lazy_dlrm")
    expected = trained.metrics(10000)
    assert without_unseen(found) == pytest.approx(expected | {"rows": 7 * expected["rows"]})


def test_an_export_gives_the_same(trained):
    assert top(trained.export, trained.data, 5) == trained.lines
    test = without_unseen(summary(trained.run)["test"])
    assert without_unseen(evaluate(trained.export, trained.data, ranks=3)) == test
    examples = json.loads((trained.export / "model.json").read_text())["examples"]
    cells = [example["cells"]["items"].split("|") for example in examples]
    assert sum(item.startswith("film") and item in ITEMS for row in cells for item in row) > 3
    for example in examples:
        ids, times = ([*map(int, bag)] for bag in example["bags"])
        assert example["vector"] == pytest.approx(trained.vector(ids, times + times[-1:]), abs=1e-5)


def test_a_kept_run_and_its_export_recommend_as_recorded(tmp_path):
    run = shutil.copytree(SOURCE / "tests/formats/hstu-run", tmp_path / "run", symlinks=True)
    recorded = list(csv.DictReader((run / "best.csv").read_text().splitlines()))
    recorded = [
        line | {"score": pytest.approx(float(line["score"]), abs=1e-5)} for line in recorded
    ]
    for model in run, SOURCE / "tests/formats/export-hstu":
        found = top(model, run / "log.csv", 3, "train.device=cpu")
        assert [line | {"score": float(line["score"])} for line in found] == recorded
    dlrm("train", "config.yaml", "train.steps=5", cwd=run, env=ONE_THREAD)
    assert "Café" in all_items(run)


def test_other_readers_and_plain_predict_refuse_it(trained):
    onnx = dlrm(trained.export, program=BUILD / "dlrm-onnx", status=2)
    assert "HSTU has no ONNX form" in onnx.stderr
    reader = runpy.run_path(SOURCE / "docs/examples/score_export.py")
    with pytest.raises(ValueError, match="lacks HSTU"):
        reader["Dlrm"](trained.export)
    assert "add --top K" in refusal("predict", trained.run, trained.data, "-o", "-")
    assert "at most 10000" in refusal("eval", trained.run, trained.data, "model.top_k=10001")


@pytest.mark.library
def test_python_recommends_the_same(trained, device):
    model = package.load(trained.export, {"train.device": device})
    trained.check_best(model.recommend(frame_of(ROWS), 5).tolist(), 5)
    assert without_unseen(model.evaluate(frame_of(ROWS))) == pytest.approx(trained.metrics(10))
    assert model.recommend([]).dtype.names == ("row", "rank", "item", "score")
    assert model.inputs == {"items": "bag", "times": "bag"} and model.outputs == ()
    with pytest.raises(package.InputError, match="call recommend"):
        model.predict(frame_of(ROWS))
    with pytest.raises(package.InputError, match="row 1: the list 'times' has 1 fewer"):
        model.recommend({"items": [["10", "11"]], "times": [[5]]})
    with pytest.raises(package.InputError, match="times that its floats have rounded"):
        model.recommend({"items": [["10"]], "times": np.float32([[1.7e9]])})


@pytest.mark.library
@pytest.mark.parametrize(
    ("items", "expected"),
    [([-3, 7, 2**40], [-3, 7, 2**40]), ([b"a\0'", b"b", b"c"], [r"b'a\x00\x27'", "b", "c"])],
)
def test_a_frames_items_keep_their_kind(tmp_path, items, expected):
    config = {"data": {"bags": ["items"]}, "model": {"name": "hstu"}, "train": {"device": "cpu"}}
    run = package.train(config, train={"items": [items]}, output=tmp_path / "run", threads=1)
    found = package.load(run).recommend({"items": [items[:1], items[1:]]})
    assert sorted(found["item"].tolist(), key=expected.index) == expected
    assert found["row"].tolist() == [0, 0, 1]


def all_items(run):
    """As they are recommended to a row without any."""
    empty = write_rows(run.parent / "empty.csv", [[]])
    return {line["item"].lstrip("'") for line in top(run, empty, 1000)}


def test_the_text_passes_through_files_resumes_and_new_runs(tmp_path, trained):
    parquet, joined, run = tmp_path / "a.parquet", tmp_path / "all.h5", tmp_path / "run"
    pq.write_table(frame_of([["only, here", "10", "11", "12"]]), parquet)
    keys = "model.name=hstu", "data.bags=[items]", "model.times=times", "--shuffle"
    assert not warnings_of("convert", parquet, trained.data, "-o", joined, *keys)
    dlrm(*training(run, joined, "train.steps=1"), env=ONE_THREAD)
    dlrm(*training(run, joined, "train.steps=2"), env=ONE_THREAD)
    later = write_rows(tmp_path / "later.csv", [["later", "10", "11", "12"]])
    dlrm(*training(tmp_path / "next", later, f"train.init={run}"), env=ONE_THREAD, ranks=2)
    assert all_items(tmp_path / "next") == {*ITEMS, "only, here", "later"}
    for key in "model.max_length=7", "model.layers=1":
        words = training(tmp_path / "bad", later, f"train.init={run}", key)
        assert f"{key}: it must be as in" in refusal(*words)
    with h5py.File(joined, "r+") as file:
        file["id_texts/text"][-1] = 65
    assert "must hold a text for each" in refusal(*training(tmp_path / "bad", joined))


def test_hex_ids_hashes_and_a_modulus(tmp_path, trained):
    rows = write_rows(tmp_path / "hex.csv", [["00ff", "1A", "b7", "1", "2"]])
    short = write_rows(tmp_path / "short.csv", [["b7"]])
    keys = "data.id_format=hex", "data.leave_last_out=false", f"data.valid={short}"
    log = dlrm(*training(tmp_path / "hex", rows, *keys), env=ONE_THREAD).stderr
    assert "valid has no row of two items or more" in log
    assert all_items(tmp_path / "hex") == {"00ff", "1A", "b7", "1", "2"}

    plain = tmp_path / "plain.h5"
    dlrm("convert", trained.data, "-o", plain, "data.bags=[items,times]", "data.row_id=user")
    with h5py.File(plain) as file:
        assert "id_texts" not in file
    warning = warnings_of(*training(tmp_path / "hashes", plain), env=ONE_THREAD)
    assert "plain.h5 has only the hashes of its items' text" in warning
    assert summary(tmp_path / "hashes")["digest"] == summary(trained.run)["digest"]

    dlrm(*training(tmp_path / "modulus", trained.data, "embedding.modulus=9"), env=ONE_THREAD)
    assert summary(tmp_path / "modulus")["test"]["hr@10"] > 0
    assert "share rows" in refusal("predict", tmp_path / "modulus", rows, "-o", "-", "--top", 1)
