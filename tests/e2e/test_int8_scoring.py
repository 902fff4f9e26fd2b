"""An export with 8-bit rows scores as one in fp32 that has NumPy's widening of them."""

import json
from functools import cache

import forged
import numpy as np
import pytest
import served
from program import BUILD, dlrm, refusal
from runs import ONE_THREAD

import dlrm as package

pytestmark = pytest.mark.filterwarnings("ignore::dlrm.DLRMWarning")
CACHED = ["embedding.cache_mb=0.004", "train.batch_size=8"]
STORES = [[], ["embedding.store=host", *CACHED], ["embedding.store=disk", *CACHED]]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Gives the directory with a model's `int8`, its `widened`, and `rows.csv`."""

    @cache
    def make(name):
        root = tmp_path_factory.mktemp(name)
        (root / "c.yaml").write_text(json.dumps(served.config(name)))
        served.log(0).to_csv(root / "train.csv", index=False)
        served.every_day(3).to_csv(root / "rows.csv", index=False)
        keys = ["data.train=train.csv", f"data.cache={root}/cache", "output=run"]
        dlrm("train", "c.yaml", *keys, cwd=root, env=ONE_THREAD)
        dlrm("export", "run", "--rows", "int8", "-o", "int8", cwd=root, env=ONE_THREAD)
        forged.write_widened(root / "int8", root / "widened")
        return root

    return make


def predict(model, *keys, **options):
    top = ["--top", 7] if model.parent.name.startswith("hstu") else []
    words = "predict", model, model.parent / "rows.csv", "-o", "-", *top, *keys
    return dlrm(*words, env=ONE_THREAD, **options).stdout


@pytest.mark.parametrize("name", served.MODELS)
def test_predict_and_eval(made, name, device):
    root, where = made(name), f"train.device={device}"
    expected = predict(root / "widened", where)
    assert len(set(expected.split())) > 50
    assert predict(root / "int8", where) == expected != predict(root / "run", where)
    first, second = (
        dlrm("eval", root / x, root / "rows.csv", where, env=ONE_THREAD).stdout
        for x in ("int8", "widened")
    )
    assert first == second


@pytest.mark.parametrize("other", ["lazy", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["widths", "history", "hstu"])
def test_a_device_that_holds_the_rows_in_each_store(made, name, other):
    root, where = made(name), f"train.device={other}"
    options = {"program": BUILD / "tests/lazy_dlrm"} if other == "lazy" else {}
    expected = predict(root / "widened", where, *CACHED, **options)
    for store in STORES:
        assert predict(root / "int8", where, *CACHED, *store, **options) == expected


def test_ranks_round_no_row_again(made, device):
    root, keys = made("widths"), [f"train.device={device}"]
    expected = predict(root / "widened", *keys, ranks=3 if device == "cuda" else 1)
    assert predict(root / "int8", *keys, "embedding.exchange=int8", ranks=3) == expected


def test_the_store_holds_8_bits_a_value(made):
    root = made("plain")
    rows = sum(table["rows"] for table in forged.read(root / "int8")[0]["tables"].values())
    keys = ["train.device=lazy", f"embedding.store_mb={rows * 32 / 2**20}"]
    options = {"program": BUILD / "tests/lazy_dlrm"}
    assert predict(root / "int8", *keys, **options) == predict(root / "int8")
    words = "predict", root / "widened", root / "rows.csv", "-o", "-", *keys
    assert "no room" in refusal(*words, status=1, **options)


@pytest.mark.library
@pytest.mark.parametrize("name", ["widths", "tasks", "history"])
def test_the_library(made, name, device):
    root = made(name)
    model, widened = (package.load(root / x, {"train.device": device}) for x in ("int8", "widened"))
    frame = served.every_day(3)
    np.testing.assert_array_equal(model.predict(frame), widened.predict(frame))
    tensors = forged.read(root / "int8")[1]
    found = model.embeddings("item", tensors["item/ids"])
    np.testing.assert_array_equal(found, forged.widen(tensors, "item")[:, : found.shape[1]])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("item/scales", None, "it lacks item/scales"),
        ("item/offsets", lambda x: x[1:], "shape of item/offsets"),
        ("item/weights", lambda x: x.astype(np.float32), "type or shape of item/weights"),
    ],
)
def test_a_wrong_tensor_is_refused(made, tmp_path, name, change, message):
    description, tensors = forged.read(made("plain") / "int8")
    values = tensors.pop(name)
    forged.write(tmp_path, description, tensors | ({name: change(values)} if change else {}))
    assert message in refusal("eval", tmp_path, made("plain") / "rows.csv")
