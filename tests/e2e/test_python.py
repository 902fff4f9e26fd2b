"""The Python package: frames, scoring and errors. The data is synthetic."""

import copy
import ctypes
import datetime
import decimal
import io
import json
import pickle
import re
import shutil
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import duckdb
import logs
import numpy as np
import pandas as pd
import polars as pl
import program
import pyarrow as pa
import pytest
import scipy.sparse
from runs import ONE_THREAD
from safetensors.numpy import load_file

import dlrm
from dlrm import columns

pytestmark = [pytest.mark.library, pytest.mark.filterwarnings("ignore::dlrm.DLRMWarning")]

COLUMNS = {"dense": ["price"], "sparse": ["user", "item"], "bags": ["tags"]}
CONFIG = {
    "data": {"label": "y", **COLUMNS},
    "model": {"embedding_dim": 4, "bottom_mlp": [4], "top_mlp": [8]},
    "optimizer": {"lr": 0.1},
    "train": {"batch_size": 64, "device": "cpu"},
}


def make_log(rows, seed=0):
    random = np.random.default_rng(seed)

    def some_missing(cells):
        return [None if random.random() < 0.1 else cell for cell in cells]

    user, item = random.integers(0, 20, (2, rows)).tolist()
    return {
        "user": some_missing(f"ü{u}" for u in user),
        "item": some_missing(item),
        "price": some_missing(random.gamma(2, 9, rows).tolist()),
        "tags": [[f"t{t}" for t in random.integers(0, 9, random.integers(4))] for _ in user],
        "y": [int(random.random() < (u + i) / 40) for u, i in zip(user, item, strict=True)],
    }


def write_csv(path, log):
    frame = pd.DataFrame(log)
    frame.assign(tags=frame["tags"].map("|".join)).to_csv(path, index=False)
    return path


def printed(*arguments):
    return program.dlrm(*arguments, env=ONE_THREAD).stdout


def predicted(run, path):
    return pd.read_csv(io.StringIO(printed("predict", run, path, "-o", "-")))


def as_duckdb(log):
    return duckdb.from_arrow(pa.table(log))


def in_batches(log):
    return pa.table(log).to_reader(max_chunksize=7)


LOG, VALID = make_log(500), make_log(100, 1)
TABLE = pa.table(LOG)
FRAMES = [dict, pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch, in_batches, as_duckdb]
FRAMES.append(lambda log: pa.table(log).to_pylist())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The logs as CSV files, and the program's run on them."""
    directory = tmp_path_factory.mktemp("files")
    (directory / "config.yaml").write_text(json.dumps(CONFIG))
    train, valid = write_csv(directory / "log.csv", LOG), write_csv(directory / "valid.csv", VALID)
    keys = [f"data.train={train}", f"data.valid={valid}", f"data.cache={directory}/cache"]
    printed("train", directory / "config.yaml", *keys, f"output={directory}/run")
    return directory


@pytest.fixture(scope="module")
def model(files):
    return dlrm.load(files / "run", {"train.device": "cpu"}, threads=1)


@pytest.fixture(scope="module")
def scores(model):
    return model.predict(TABLE)


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_is_its_csv_file(tmp_path, files, model, scores, frame):
    run = dlrm.train(CONFIG, frame(LOG), frame(VALID), frame(VALID), tmp_path / "run", threads=1)
    wanted = program.summary(files / "run")
    assert run.summary == program.summary(run)
    assert run.summary["digest"] == wanted["digest"]
    assert run.summary["best"]["auc"] == run.summary["test"]["auc"] == wanted["best"]["auc"]
    assert np.array_equal(model.predict(frame(LOG)), scores)


def test_scoring_equals_the_commands(tmp_path, files, model, scores):
    log = files / "log.csv"
    lines = printed("predict", files / "run", log, "-o", "-").split()
    assert lines == [*model.outputs, *(f"{score:.9g}" for score in scores)]
    assert model.evaluate(TABLE) == json.loads(printed("eval", files / "run", log))
    assert np.array_equal(model.predict(log), scores)
    assert np.array_equal(model.predict([log, str(log)]), np.tile(scores, 2))
    assert np.array_equal(model.predict(pa.concat_tables([TABLE] * 40)), np.tile(scores, 40))
    dlrm.export(files / "run", tmp_path)
    assert np.array_equal(dlrm.load(tmp_path).predict(TABLE), scores)
    assert model.inputs == {"price": "dense", "user": "sparse", "item": "sparse", "tags": "bag"}


def test_embeddings_are_the_exported_rows(tmp_path, files, model):
    printed("export", files / "run", "-o", tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    rows = dict(zip(tensors["item/ids"].tolist(), tensors["item/weights"], strict=True))
    for ids in [3, 11], ["3", "11"], np.array([3, 11]), pd.Series([3.0, 11]), pl.Series([3, 11]):
        assert np.array_equal(model.embeddings("item", ids), [rows[3], rows[11]])
    assert model.embeddings("tags", []).shape == (0, 4)


@pytest.mark.parametrize("tags", [[], ["t1"], ["t1", "t5"]])
def test_context(model, tags):
    cells = {"user": "ü3", "tags": tags, "price": 2.5}
    wanted = model.predict({"item": LOG["item"], **{k: [v] * 500 for k, v in cells.items()}})
    row = {name: [cell] for name, cell in cells.items()}
    unboxed = {**cells, "user": np.array("ü3"), "price": np.array(2.5)}
    for context in cells, unboxed, row, pd.DataFrame(row), pd.Series(cells), as_duckdb(row):
        found = model.predict(as_duckdb({"item": LOG["item"]}), context=context)
        np.testing.assert_allclose(found, wanted, rtol=1e-5)


def test_several_outputs(tmp_path):
    log = {**LOG, "size": [("S", "M", "L")[(i or 0) % 3] for i in LOG["item"]]}
    log["third"] = [(i or 0) % 3 for i in LOG["item"]]
    tasks = {"y": {}, "size": {"classes": 3}, "third": {"classes": 3}}
    tasks["amount"] = {"label": "third", "loss": "mse"}
    run = dlrm.train({**CONFIG, "data": COLUMNS, "tasks": tasks}, log, output=tmp_path / "run")
    model = dlrm.load(run)
    wanted = predicted(run.directory, write_csv(tmp_path / "log.csv", log))
    pd.testing.assert_frame_equal(pd.DataFrame(model.predict(log)), wanted, rtol=1e-8)
    assert model.predict(TABLE[:0]).dtype.names == tuple(wanted)


DAY, NOON = datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 12)
ODD_COLUMNS = [
    [7, "a", 2.5, None, np.nan, pd.NA, True, 2**70],
    ["a", np.nan, "b", None],
    pd.Categorical([1, "a", None]),
    pd.Categorical(["b", "a", None]),
    pd.cut([1, 5, np.nan], 2),
    pd.period_range("2020-01", periods=3, freq="M"),
    pd.array([2**60 + 1, None, 3], "Int64"),
    pd.arrays.SparseArray([0, 0, 3]),
    np.array([1, 2, 3], ">i4"),
    [uuid.UUID(int=1), uuid.UUID(int=2)],
    [decimal.Decimal(1), "x"],
    [DAY, NOON, None],
    [DAY, 5],
    [NOON, 7, pd.NaT],
    [NOON, NOON.replace(tzinfo=datetime.timezone.utc)],
    [datetime.timedelta(1), 3],
    [1.5, True],
    pd.array([np.float32(0.1), 0.1], object),
    pd.Categorical([DAY, NOON]),
]


@pytest.mark.parametrize("cells", ODD_COLUMNS, ids=range(len(ODD_COLUMNS)))
def test_odd_pandas_frames_are_their_csv_files(tmp_path, cells):
    count = len(cells)
    frame = pd.DataFrame({0: cells, 1.5: np.arange(count) % 2, "unused": [object()] * count})
    frame["mixed"] = [{"a": 1}, *[[1, "a"]] * (count - 1)]
    frame.index = pd.Index(range(5, 5 + count), name="key")
    frame.to_csv(tmp_path / "log.csv")
    config = {**CONFIG, "data": {"label": "1.5", "sparse": ["0", "key"]}, "model": {"name": "fm"}}
    runs = [
        dlrm.train(config, data, output=tmp_path / name, threads=1)
        for name, data in [("frame", frame), ("file", tmp_path / "log.csv")]
    ]
    assert runs[0].summary["digest"] == runs[1].summary["digest"]


def test_mixed_cells_of_a_bag(model):
    def score(tags):
        return model.predict({**TABLE[:4].to_pydict(), "tags": tags}).tolist()

    assert score([["t1", "t2"], "t3", "", None]) == score([["t1", "t2"], ["t3"], [], []])
    assert score([[1], 3, np.nan, (np.array(4),)]) == score([[1], [3], [], [4]])
    texts = columns.to_column("", [[DAY], None, [NOON]]).to_pylist()
    assert texts == [[str(DAY)], None, [str(NOON)]]


def test_the_levels_of_an_index_may_have_any_names(model, scores):
    frame = pd.DataFrame(LOG).set_index(["y", "y", "item", "y"])
    assert np.array_equal(model.predict(frame.rename_axis(["y", "y", "item", 2])), scores)


@pytest.mark.parametrize("width", [1, 2])
def test_a_matrix_is_a_list_in_each_row(tmp_path, width):
    matrix = np.random.default_rng(0).random((500, width))
    config = {**CONFIG, "data": {"label": "y", "sparse": ["user"], "dense": ["v"]}}
    model = dlrm.load(dlrm.train(config, {**LOG, "v": matrix.tolist()}, output=tmp_path / "v"))
    wanted = model.predict({**LOG, "v": matrix.tolist()})
    assert model.inputs == {"v": "dense", "user": "sparse"}
    for same in np.asfortranarray(matrix), scipy.sparse.csr_matrix(matrix), pd.DataFrame(matrix):
        assert np.array_equal(model.predict({**LOG, "v": same}), wanted)
    assert model.predict({"user": LOG["user"]}, {"v": matrix[0]})[0] == pytest.approx(wanted[0])

    apart = {f"v[{i}]": column for i, column in enumerate(matrix.T)}
    keys = {"data.dense": list(apart)}
    model = dlrm.load(dlrm.train(config, LOG | apart, output=tmp_path / "apart", overrides=keys))
    assert list(model.inputs) == [*apart, "user"]


def test_cells_mean_in_a_request_what_they_did_in_training(tmp_path):
    ids = pl.Series([2**64 - 2, -5, 7, 7] * 20, dtype=pl.Int128)
    log = pl.DataFrame({"y": [0, 1, 1, 0] * 20, "price": ["1,125", "2,5"] * 40, "user": ids})
    log.write_csv(path := tmp_path / "log.csv")
    data = {"label": "y", "dense": ["price"], "sparse": ["user"], "decimal": "comma"}
    runs = [
        dlrm.train(CONFIG | {"data": data}, frame, frame, output=tmp_path / name)
        for name, frame in (("frame", log), ("file", path))
    ]
    assert runs[0].summary["digest"] == runs[1].summary["digest"]
    model = dlrm.load(runs[1])
    np.testing.assert_array_equal(model.predict(log), model.predict(path))


def test_criteos_log_as_pandas_reads_it(tmp_path):
    """Without names, and in one row with numbers for the hex ids that have no letters."""
    data = logs.criteo(64)
    data["sparse"][::2, 3] = 0x01234567
    path = logs.save_criteo(tmp_path / "log.tsv", data)
    log = pd.read_csv(path, sep="\t", header=None)
    model = dlrm.load(dlrm.train({"train": CONFIG["train"]}, log, output=tmp_path / "run"))
    expected = model.predict(path)
    np.testing.assert_array_equal(model.predict(log), expected)
    first = pd.read_csv(path, sep="\t", header=None, nrows=1)
    assert first[17][0] == 1234567 and model.predict(first) == pytest.approx(expected[0], 1e-6)


def test_forms_of_a_config(tmp_path, files):
    config = copy.deepcopy(CONFIG)
    config["data"] |= {"train": files / "log.csv", "sparse": pd.Index(["user", "item"])}
    config["model"] = {"embedding_dim": np.int64(4), "bottom_mlp": (4,), "top_mlp": np.array([8])}
    config["optimizer"] = {"lr": np.float32(0.1), "eps": 1e-8}
    config["train"]["shuffle"], config["output"] = np.True_, tmp_path / '😀: "a", #b'
    runs = [
        dlrm.train(config),
        dlrm.train(files / "config.yaml", LOG, output=tmp_path / "null"),
        dlrm.train({"extends": files / "config.yaml"}, LOG, output=tmp_path / "[c]"),
        dlrm.train({}, LOG, output=tmp_path / "d", overrides=flat(CONFIG)),
    ]
    assert runs[0].directory == config["output"]
    assert {run.summary["digest"] for run in runs} == {program.summary(files / "run")["digest"]}


def flat(config):
    return {f"{section}.{k}": v for section, keys in config.items() for k, v in keys.items()}


def broken_stream():
    def batches():
        yield from TABLE.to_batches()
        raise OSError("the source has gone")

    return pa.RecordBatchReader.from_batches(TABLE.schema, batches())


BAD_CALLS = [
    ("price", lambda m: m.predict(TABLE.drop_columns("price"))),
    ("price.*free", lambda m: m.predict({**LOG, "price": ["free"] * 500})),
    ("user", lambda m: m.predict({**LOG, "user": [object()] * 500})),
    ("user", lambda m: m.predict({**LOG, "user": [{"a": 1}] * 500})),
    ("item", lambda m: m.predict({**LOG, "item": [2.0**60] * 500})),
    ("item has 1 rows, and user has 500", lambda m: m.predict({**LOG, "item": [1]})),
    ("user must be a list", lambda m: m.predict({**LOG, "user": "ü3"})),
    ("ndarray is not a frame", lambda m: m.predict(np.zeros((2, 4)))),
    ("NoneType is not a frame", lambda m: m.predict(None)),
    ("column", lambda m: m.predict({})),
    ("column", lambda m: m.predict(pd.DataFrame())),
    ("column", lambda m: m.predict(pd.Series([1, 2]))),
    ("none.csv", lambda m: m.predict("none.csv")),
    ("null character", lambda m: m.predict("a\0b")),
    ("the source has gone", lambda m: m.predict(broken_stream())),
    ("one row", lambda m: m.predict(TABLE.drop_columns("user"), TABLE.select(["user"]))),
    ("label|'y'", lambda m: m.evaluate(TABLE.drop_columns("y"))),
    ("no rows", lambda m: m.evaluate(TABLE[:0])),
    ("price", lambda m: m.embeddings("price", [1])),
    ("must be a list", lambda m: m.embeddings("user", "ü3")),
    ("user.*list", lambda m: m.embeddings("user", pd.DataFrame(LOG)[["user"]])),
    ("no column .*price", lambda m: m.predict([{}])),
    ("nowhere", lambda _: dlrm.load("nowhere")),
    ("not int", lambda _: dlrm.load(3)),
    ("threads", lambda _: dlrm.load("run", threads=-1)),
    ("must be a dict", lambda _: dlrm.load("run", ["train.device=cpu"])),
    ("not NoneType", lambda _: dlrm.train(None)),
    ("output", lambda _: dlrm.train(CONFIG, LOG)),
    ("no rows", lambda _: dlrm.train(CONFIG, TABLE[:0], output="run")),
    ("the source has gone", lambda _: dlrm.train(CONFIG, broken_stream(), output="run")),
    ("the source has gone", lambda _: dlrm.train(CONFIG, LOG, broken_stream(), output="run")),
    ("optimizer.rate", lambda _: dlrm.train({"optimizer": {"rate": 1}}, LOG, output="run")),
    ("data.train.*give frames as", lambda _: dlrm.train({"data": {"train": TABLE}})),
]


@pytest.mark.parametrize(("message", "call"), BAD_CALLS, ids=[message for message, _ in BAD_CALLS])
def test_bad_input_is_an_error_and_the_model_goes_on(
    tmp_path, monkeypatch, capfd, model, scores, message, call
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(dlrm.InputError, match=message):
        call(model)
    assert np.array_equal(model.predict(TABLE), scores)
    assert capfd.readouterr() == ("", "")


def test_no_rows_give_no_scores(model):
    for frame in TABLE[:0], pd.DataFrame(LOG)[:0], {name: [] for name in LOG}, []:
        assert model.predict(frame).shape == (0,)
    row = TABLE[:1].to_pylist()[0]
    assert model.predict([], row).shape == (0,) and model.predict([{}, {}], row).shape == (2,)


def test_a_damaged_model_is_refused(tmp_path, files):
    dlrm.export(files / "run", tmp_path / "export")
    shutil.copytree(files / "run/checkpoints/latest", tmp_path / "checkpoint")
    for path in tmp_path.glob("*/*"):
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2])
        with pytest.raises(dlrm.InputError, match=re.escape(str(path.parent))):
            dlrm.load(path.parent)
        path.write_bytes(content)


def test_threads_share_a_model(model, scores):
    starts = list(range(0, 490, 3))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda start: model.predict(TABLE[start : start + 9]), starts))
    np.testing.assert_allclose(found, [scores[start : start + 9] for start in starts], rtol=1e-5)


def test_pickling_and_closing(model, scores):
    with pickle.loads(pickle.dumps(model)) as other:
        assert np.array_equal(other.predict(TABLE), scores)
    with pytest.raises(dlrm.Error, match="closed"):
        other.predict(TABLE)


class Heap(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_size_t * 10)]


def memory_in_use():
    """The bytes that malloc and Arrow have given out, and Python's blocks."""
    mallinfo2 = ctypes.CFUNCTYPE(Heap)(("mallinfo2", ctypes.CDLL(None)))
    sizes = mallinfo2().sizes
    return sizes[4] + sizes[7] + pa.total_allocated_bytes() + 16 * sys.getallocatedblocks()


@pytest.mark.parametrize("calls", [20_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_calls_do_not_grow_memory(files, model, calls):
    row, bad = TABLE[:1], TABLE[:1].drop_columns("user")

    def call(times):
        for i in range(times):
            model.predict(row)
            if i % 20 == 0:
                model.predict(bad, context={"user": f"new {i}"})
                model.embeddings("item", [i])
                try:  # noqa: SIM105
                    model.predict(bad)
                except dlrm.InputError:
                    pass
            if i % 2000 == 0:
                dlrm.load(files / "run", threads=1).evaluate(TABLE)

    call(4001)
    before = memory_in_use()
    call(calls)
    assert memory_in_use() - before < 30_000  # a leak of malloc's least block in 20 calls is more


def test_importing_is_light():
    script = "import dlrm, sys; dlrm.train, dlrm.load; print(dlrm.__version__, *sys.modules)"
    version, *modules = program.dlrm("-c", script, program=sys.executable).stdout.split()
    assert version == printed("--version").split()[1]
    assert not {"sklearn", "onnx", "pandas"} & set(modules)


def test_structures_have_the_headers_layout():
    from dlrm import library

    kinds = [kind for name, kind in vars(library).items() if name.startswith("Dlrm")]
    lines = [f"sizeof({kind.__name__}) == {ctypes.sizeof(kind)}" for kind in kinds]
    lines += [
        f"offsetof({kind.__name__}, {name}) == {getattr(kind, name).offset}"
        for kind in kinds
        for name, _ in kind._fields_
    ]
    source = "#include <stddef.h>\n#include <app/library/dlrm.h>\n"
    source += "".join(f'_Static_assert({line}, "");\n' for line in lines)
    program.dlrm("-fsyntax-only", "-I", program.SOURCE, "-xc", "-", program="cc", input=source)
    assert len(kinds) == 13
