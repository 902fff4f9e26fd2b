"""model.apply: deltas taken in by a loaded model. The data is synthetic."""

import os
import pickle
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import forged
import numpy as np
import pandas as pd
import program
import pyarrow as pa
import pytest
import served
import yaml
from exports import export

import dlrm

pytestmark = [pytest.mark.library, pytest.mark.filterwarnings("ignore::dlrm.DLRMWarning")]
RELEASE = program.SOURCE / "tests/formats/release-0.1.0"
FRAME = served.every_day(11)
STORES = {
    "device": {},
    "host": {"embedding.store": "host", "embedding.cache_mb": 0.01},
    "disk": {"embedding.store": "disk", "embedding.cache_mb": 0.01},
}


class Days:
    """Each day's run and whole export, and the delta that leads there."""

    def __init__(self, root, name, count, rows):
        self.runs, self.exports, self.deltas = [], [], [None]
        for day in range(count):
            init = {"train.init": self.runs[-1]} if day else {}
            run = root / f"run{day}"
            dlrm.train(served.config(name), served.log(day), output=run, overrides=init, threads=1)
            if day:
                since = "--since", self.exports[-1]
                self.deltas.append(export(run, root / f"delta{day}", *since, *rows))
            self.runs.append(run)
            self.exports.append(export(run, root / f"export{day}", *rows))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    @cache
    def make(name, int8=False):
        count = 11 if name == "plain" and not int8 else 3
        return Days(tmp_path_factory.mktemp(name), name, count, ["--rows", "int8"] if int8 else [])

    return make


def load(path, device="cpu", store="device", **more):
    return dlrm.load(path, {"train.device": device, **STORES[store], **more}, threads=1)


def answers(model):
    """Of every kind of call."""
    scores = model.predict(FRAME) if model.outputs else model.recommend(FRAME, 40)
    tags = model.embeddings("tags", [f"t{x}" if x % 2 else x for x in range(140)])
    return scores.tolist(), model.evaluate(FRAME), tags.tolist(), model.digest, model.step


@pytest.mark.parametrize("source", ["export", "int8", *STORES])
@pytest.mark.parametrize("name", served.MODELS)
def test_a_base_and_its_deltas_are_the_last_export(made, name, source, device, tmp_path):
    chain = made(name, source == "int8")
    store = source if source in STORES else "device"
    model = load(chain.runs[0] if source in STORES else chain.exports[0], device, store)
    mapped = (chain.exports[0] / "model.safetensors").read_bytes()
    before = answers(model)
    for delta in chain.deltas[1:]:
        model.apply(shutil.copytree(delta, tmp_path / "delta"))
        for file in (tmp_path / "delta").iterdir():
            file.write_bytes(b"")
        shutil.rmtree(tmp_path / "delta")
        model.predict(FRAME) if model.outputs else model.recommend(FRAME)
    assert answers(model) == answers(load(chain.exports[-1], device)) != before
    assert model.digest == program.summary(chain.runs[-1])["digest"]
    assert (chain.exports[0] / "model.safetensors").read_bytes() == mapped
    last = forged.read(chain.deltas[-1], "delta")[1]
    assert any(len(last[x]) for x in last if x.endswith("/evicted"))


@pytest.mark.parametrize("name", sorted(path.name for path in RELEASE.glob("exports/*")))
def test_a_released_export_takes_a_delta(name, tmp_path, monkeypatch):
    base = RELEASE / "exports" / name
    monkeypatch.chdir(RELEASE)
    config = yaml.safe_load((RELEASE / "runs" / name / "config.yaml").read_text())
    keys = {"train.init": RELEASE / "runs" / name, "train.steps": 2, "data.cache": tmp_path / "c"}
    run = dlrm.train(config, output=tmp_path / "run", overrides=keys, threads=1).directory
    delta = export(run, tmp_path / "delta", "--since", base)
    for model in load(base), load(RELEASE / "runs" / name):
        before = model.predict("log.csv").tolist()
        model.apply(delta)
        assert model.predict("log.csv").tolist() == load(run).predict("log.csv").tolist() != before


def test_a_delta_may_come_from_other_settings_of_training(made, tmp_path):
    """An optimizer of its own gives the table another engine."""
    chain = made("plain")
    keys = {"train.init": chain.runs[0], "embedding.tables.user.optimizer": "adam"}
    keys |= {"model.dropout": 0.1, "train.batch_size": 7, "embedding.max_rows": 20}
    run = dlrm.train(
        served.config("plain"), served.log(1), output=tmp_path / "run", overrides=keys, threads=1
    )
    model = load(chain.exports[0])
    model.apply(export(run.directory, tmp_path / "delta", "--since", chain.exports[0]))
    assert answers(model) == answers(load(run.directory))


def assert_refused(model, delta, message, kind=dlrm.InputError):
    before = answers(model)
    with pytest.raises(kind, match=message) as caught:
        model.apply(delta)
    assert answers(model) == before
    return str(caught.value)


def test_a_wrong_base_is_refused(made):
    chain, int8 = made("plain"), made("plain", True)
    digests = [program.summary(run)["digest"] for run in chain.runs]
    model = load(chain.exports[1])
    model.apply(chain.deltas[2])
    for day in 1, 4:
        assert_refused(model, chain.deltas[day], f"for the model {digests[day - 1]}.*{digests[2]}")
    assert_refused(model, chain.deltas[2], f"{digests[1]}.*{digests[2]}.*its result already")
    assert_refused(load(chain.exports[1]), int8.deltas[2], "with int8 rows, but .* with fp32 rows")
    assert_refused(load(int8.exports[2]), chain.deltas[3], "with fp32 rows, but .* with int8 rows")
    assert_refused(model, made("widths").deltas[2], f"but the loaded model is .*{digests[2]}")
    assert_refused(model, chain.exports[3], "a whole export")
    assert_refused(model, chain.runs[3], "not the directory of a delta")
    assert_refused(model, chain.runs[3] / "none", "no such directory")
    assert_refused(model, None, "must be text or a path")
    model.apply(chain.deltas[3])
    model.close()
    with pytest.raises(dlrm.Error, match="closed"):
        model.apply(chain.deltas[4])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("top_mlp: [64]", "top_mlp: [63]", "model.top_mlp"),
        ("sparse: [user, item]", "sparse: [item, user]", "the sparse columns"),
        ("id_rules: 2", "id_rules: 1", "data.id_rules"),
        ("dense_transform: log1p", "dense_transform: none", "data.dense_transform"),
        ("keep_negatives: 1", "keep_negatives: 0.5", "data.keep_negatives"),
        ("modulus: 0", "modulus: 1000", "the modulus of the column 'user'"),
        ("pooling: sum", "pooling: mean", "the pooling of the column 'tags'"),
    ],
)
def test_a_delta_to_another_kind_of_model_is_refused(made, tmp_path, old, new, message):
    chain = made("plain")
    description, tensors = forged.read(chain.deltas[1], "delta")
    description["manifest"] = re.sub(re.escape(old) + r"(\.0)?", new, description["manifest"])
    forged.write(tmp_path, description, tensors, "delta")
    assert_refused(load(chain.exports[0]), tmp_path, f"differs in {message}")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("delta.safetensors", lambda x: x[:-1] + bytes([x[-1] ^ 1]), "checksum of its weights"),
        ("delta.safetensors", lambda x: x[:50], "cut short"),
        ("delta.safetensors", None, "is missing"),
        ("delta.json", None, "is missing"),
        ("delta.json", lambda x: x[:-9], "not valid JSON"),
        ("delta.json", lambda x: x.replace(b"lr: 0.05", b"lr: 0.06"), "checksum of its manifest"),
        ("delta.json", lambda x: x.replace(b'"version": 1', b'"version": 2'), "newer dlrm"),
        ("delta.json", lambda x: x.replace(b'"crc32"', b'"crc"'), "`crc32` is missing"),
        ("delta.json", lambda x: x.replace(b'"base"', b'"bass"'), "`digest` is missing"),
    ],
)
def test_a_damaged_delta_is_refused(made, tmp_path, name, damage, message):
    chain = made("plain")
    path = shutil.copytree(chain.deltas[1], tmp_path / "delta") / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert str(path) in assert_refused(load(chain.exports[0]), path.parent, message)


@pytest.mark.parametrize("source", ["exports", "runs"])
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("user/ids", lambda x, _: np.r_[x[:1], x[:-1]], "two changes for one id"),
        ("user/evicted", lambda x, ids: np.r_[x, ids[:1]], "two changes for one id"),
        ("user/evicted", lambda x, _: x + np.uint64(1), "do not lead from the rows of the table"),
        ("user/evicted", lambda x, _: x[1:], "do not lead from the rows of the table"),
        ("user/weights", lambda x, _: x[1:], "shape of user/weights"),
        ("top/0/bias", lambda x, _: x[1:], "shape of top/0/bias"),
        ("user/more", lambda _, ids: ids, "has no place"),
    ],
)
def test_a_delta_that_contradicts_itself_is_refused(made, tmp_path, source, name, change, message):
    chain = made("plain")
    description, tensors = forged.read(chain.deltas[3], "delta")
    tensors[name] = change(tensors.get(name), tensors["user/ids"])
    model = load(getattr(chain, source)[2])
    assert_refused(model, forged.write(tmp_path, description, tensors, "delta"), message)
    model.apply(chain.deltas[3])
    assert answers(model) == answers(load(chain.exports[3]))


@pytest.mark.parametrize("store", STORES)
def test_a_store_needs_room_for_the_new_model_and_no_more(made, store, device):
    chain = made("plain")
    rows = [sum(x["rows"] for x in forged.read(at)[0]["tables"].values()) for at in chain.exports]
    assert rows[1] > rows[0]
    full, enough = (
        load(chain.runs[0], device, store, **{"embedding.store_mb": count * 64 / 2**20})
        for count in (rows[1] - 1, rows[1])
    )
    assert_refused(full, chain.deltas[1], "no room.*embedding.store_mb", dlrm.Error)
    enough.apply(chain.deltas[1])
    assert answers(enough) == answers(load(chain.exports[1], device))


@pytest.mark.parametrize("source", ["export", "host"])
def test_each_call_sees_one_model(made, source, device):
    chain = made("plain")
    many = pa.Table.from_pandas(FRAME).to_batches(40)
    calls = [
        lambda model: model.predict(pa.Table.from_batches(many)).tolist(),
        lambda model: model.embeddings("item", list(range(260)) * 3).tolist(),
        lambda model: model.evaluate(FRAME),
    ]
    whole = [load(path, device) for path in chain.exports]
    expected = [[call(model) for model in whole] for call in calls]
    model = (
        load(chain.exports[0], device)
        if source == "export"
        else load(chain.runs[0], device, source)
    )
    scored, done = threading.Semaphore(0), threading.Event()

    def keep_calling(kind):
        seen = []
        while not done.is_set():
            seen.append(expected[kind].index(calls[kind](model)))
            scored.release()
        return [*seen, expected[kind].index(calls[kind](model))]

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(keep_calling, kind) for kind in (0, 0, 1, 2)]
        try:
            for delta in chain.deltas[1:]:
                assert scored.acquire(timeout=60)
                model.apply(delta)
        finally:
            done.set()
    for seen in (future.result() for future in futures):
        assert seen == sorted(seen) and seen[-1] == 10


def test_a_slow_call_delays_the_delta_and_no_other_call(made):
    chain = made("plain")
    model, batch = load(chain.exports[0]), pa.RecordBatch.from_pydict(FRAME.to_dict("list"))
    old, within, may_end = model.predict(FRAME).tolist(), threading.Event(), threading.Event()

    def batches():
        yield batch
        within.set()
        may_end.wait(60)
        yield batch

    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(
            model.predict, pa.RecordBatchReader.from_batches(batch.schema, batches())
        )
        assert within.wait(60)
        applying = pool.submit(model.apply, chain.deltas[1])
        for _ in range(100):
            assert model.predict(FRAME).tolist() == old
        assert not applying.done() and not slow.done()
        may_end.set()
        assert slow.result().tolist() == old * 2
        applying.result()
    assert answers(model) == answers(load(chain.exports[1]))


def in_child(work):
    """Gives a function that lets a forked child do the work, and returns its text."""
    (start, go), (result, tell) = os.pipe(), os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.read(start, 1)
            os.write(tell, str(work()).encode())
        except dlrm.Error as error:
            os.write(tell, str(error).encode())
        finally:
            os._exit(0)

    def finish():
        os.write(go, b"1")
        os.waitpid(child, 0)
        for end in start, go, tell:
            os.close(end)
        with open(result) as file:
            return file.read()

    return finish


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("source", ["export", "host", "disk"])
def test_a_forked_child_has_a_model_of_its_own(made, source):
    chain = made("plain")
    model = load(chain.exports[0]) if source == "export" else load(chain.runs[0], store=source)

    def score(scorer=model):
        return str(scorer.predict(FRAME).sum())

    sums = [score(load(path)) for path in chain.exports[:3]]
    model.apply(chain.deltas[1])
    applied = in_child(lambda: model.apply(chain.deltas[2]) or score())()
    assert "cannot apply a delta" in applied if source == "disk" else applied == sums[2]
    assert score() == in_child(score)() == sums[1]
    later = in_child(score)
    model.apply(chain.deltas[2])
    assert "has applied a delta" in later() if source == "disk" else later() == sums[1]
    assert score() == sums[2]


def test_a_pickled_model_takes_its_deltas_again(made):
    chain = made("plain")
    model = load(chain.exports[0])
    model.apply(chain.deltas[1])
    model.apply(str(chain.deltas[2]))
    assert answers(pickle.loads(pickle.dumps(model))) == answers(model)


def resident_bytes():
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@pytest.mark.parametrize("source", ["export", "device", "host"])
def test_hundreds_of_random_deltas_in_flat_memory(tmp_path, source, device):
    """The deltas bring 50 MB of rows, of which the model never holds more than 2."""
    width, random = 128, np.random.default_rng(0)
    config = {"data": {"label": "y", "sparse": ["item"]}, "train": {"device": "cpu"}}
    config["model"] = {"embedding_dim": width, "interaction": "cat", "top_mlp": []}
    run = dlrm.train(
        config, pd.DataFrame({"y": [0, 1], "item": [1, 2]}), output=tmp_path / "run", threads=1
    )
    description, tensors = forged.read(export(run.directory, tmp_path / "export"))
    model = (
        load(tmp_path / "export", device)
        if source == "export"
        else load(run.directory, device, source)
    )
    held, rows = np.zeros(4000, bool), np.zeros((4000, width), np.float32)
    held[tensors["item/ids"]], rows[tensors["item/ids"]] = True, tensors["item/weights"]
    used = {}
    for number in range(1, 201):
        ids = random.permutation(len(held)).astype(np.uint64)
        changed, gone = np.split(ids[:1200], [random.integers(1000)])
        gone = gone[held[gone]]
        held[gone], rows[gone] = False, 0
        held[changed], rows[changed] = True, random.random((len(changed), width), np.float32)
        tensors |= {"item/ids": changed, "item/weights": rows[changed], "item/evicted": gone}
        base, description = description, forged.version(description, number, "item", held.sum())
        model.apply(forged.write_delta(tmp_path / "delta", base, description, tensors))
        if number % 25 == 0:
            assert np.array_equal(model.embeddings("item", np.arange(len(held))), rows)
            used[number] = resident_bytes()
    assert used[200] - used[50] < 8 << 20
