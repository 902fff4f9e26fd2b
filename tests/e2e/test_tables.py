"""Tables with a width, pooling, min_count and optimizer of their own."""

import json
import re
import resource

import h5py
import numpy as np
import pytest
import yaml
from program import dlrm, limited, summary
from runs import (
    SMALL,
    checkpoint_bytes,
    digest,
    evaluate,
    manifest,
    refused,
    table_rows,
    train,
    write_data,
)
from safetensors.numpy import load_file

# Four engines. The first has C1, C4 and B1, which differ in rate, min_count and pooling.
TABLES = {
    "item": {"columns": ["C2", "B0"], "dim": 20, "min_count": 3, "pooling": "mean"},
    "C3": {"dim": 3, "optimizer": {"name": "adam", "lr": 0.02, "betas": [0.8, 0.9]}},
    "C4": {"min_count": 2, "optimizer": {"lr": 0.2}},
    "B1": {"pooling": "mean", "padding_id": 1},
    "B2": {"optimizer": {"name": "sgd", "lr": 0.3}},
}
COLUMNS = {"C1": "C1", "C2": "item", "C3": "C3", "C4": "C4", "B0": "item", "B1": "B1", "B2": "B2"}
DIMS = {"C1": 8, "item": 20, "C3": 3, "C4": 8, "B1": 8, "B2": 8}
L2 = ["embedding.l2=0.01", "optimizer.clip_norm=0.2"]


def draw(seed, rows):
    random = np.random.default_rng(seed)

    def ids(*shape):
        return (20_000 ** random.random(shape)).astype("i8")

    data = {"sparse": ids(rows, 4), "dense": random.random((rows, 2), "f4")}
    data["label"] = (data["sparse"][:, 1] + (random.random(rows) < 0.2)) % 2
    for bag in range(3):
        lengths = random.choice([0, 1, 2, 5], rows)
        data[f"bags/B{bag}/offsets"] = np.cumsum([0, *lengths])
        data[f"bags/B{bag}/ids"] = ids(lengths.sum())
    return data


TRAIN, VALID = draw(1, 1500), draw(2, 300)


def ids_of(data, column):
    return data["sparse"][:, int(column[1]) - 1] if column[0] == "C" else data[f"bags/{column}/ids"]


def admitted(table):
    """The ids that an epoch gives a row."""
    own = TABLES.get(table, {})
    met = np.concatenate([ids_of(TRAIN, column) for column in own.get("columns", [table])])
    ids, counts = np.unique(met, return_counts=True)
    return set(ids[counts >= own.get("min_count", 1)].tolist()) - {own.get("padding_id")}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")
    return [
        f"data.train={write_data(directory / 'train.h5', **TRAIN)}",
        f"data.valid={write_data(directory / 'valid.h5', **VALID)}",
        "optimizer.eps=1e-3",
        "optimizer.warmup_steps=5",
    ]


@pytest.fixture(scope="module")
def keys(data):
    return [*data, f"embedding.tables={json.dumps(TABLES)}"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, keys):
    run = tmp_path_factory.mktemp("trained")
    train(run, *keys)
    return run


def arrays(run):
    with h5py.File(run / "checkpoints/latest/embedding-0.h5") as file:
        return {table: {leaf: file[table][leaf].shape for leaf in file[table]} for table in file}


def test_each_table_has_its_own_rows(trained):
    for table, shapes in arrays(trained).items():
        rows, dim = len(admitted(table)), DIMS[table]
        state = {"C3": 2 * dim, "B2": 0}.get(table, dim)
        expected = {"ids": (rows,), "weights": (rows, dim)}
        expected |= {"state": (rows, state)} if state else {}
        expected |= {"rare": (dim,), "rare_state": (state,)} if table in ("item", "C4") else {}
        counted = dict.fromkeys(("counted", "counts", "counted_ages"), shapes.get("counted"))
        assert shapes == expected | (counted if table in ("item", "C4") else {})
        assert set(table_rows(trained, table)) == admitted(table)
    assert summary(trained)["tables"] == {table: len(admitted(table)) for table in DIMS}


def test_inspect_gives_each_tables_width(trained):
    assert json.loads(dlrm("inspect", trained, "--json").stdout)["table_dims"] == DIMS


def test_unseen_shares_keep_the_columns_order(trained):
    expected = {}
    for column, table in COLUMNS.items():
        ids = ids_of(VALID, column)
        ids = ids[ids != 1] if column == "B1" else ids
        expected[column] = 1 - np.isin(ids, list(admitted(table))).mean()
    assert summary(trained)["valid"]["unseen"] == pytest.approx(expected)


def test_a_saved_model_scores_as_the_run_did(trained, data):
    valid = data[1].split("=")[1]
    for store in "device", "host":
        scores = evaluate(trained, valid, f"embedding.store={store}", "embedding.cache_mb=0.01")
        assert scores["log_loss"] == summary(trained)["valid"]["log_loss"]


def test_same_digest_on_a_resume_and_in_every_store(tmp_path, keys, device):
    keys = [*keys, f"train.device={device}", "embedding.row_type=bf16", "train.steps=40"]
    expected = digest(tmp_path / "whole", *keys)
    message = refused(tmp_path / "tiny", *keys, "embedding.store=host", "embedding.cache_mb=0.001")
    cache = "embedding.cache_mb=" + re.search(r"at least ([\d.]+)", message)[1]
    for store in "host", "disk":
        assert digest(tmp_path / store, *keys, f"embedding.store={store}", cache) == expected
        assert summary(tmp_path / store)["bytes_fetched"] > 0
    assert digest(tmp_path / "parts", *keys, "train.steps=7", "train.mode=eager") != expected
    assert digest(tmp_path / "parts", *keys, "embedding.store=host", cache) == expected


def test_the_caches_share_cache_mb(tmp_path, keys):
    keys = [*keys, "embedding.store=host", "train.batch_size=16", "train.epochs=2"]
    for name, megabytes, overflows in ("small", 0.1, True), ("large", 0.5, False):
        assert (
            "warning" not in train(tmp_path / name, *keys, f"embedding.cache_mb={megabytes}").stderr
        )
        assert (summary(tmp_path / name)["bytes_fetched"] > 0) == overflows


@pytest.mark.parametrize("store", ["device", "host"])
def test_the_stores_share_a_limit_on_addresses(tmp_path, keys, trained, store):
    limit = limited(resource.RLIMIT_AS, 8 << 30)
    found = digest(tmp_path, *keys, f"embedding.store={store}", **limit)
    assert found == summary(trained)["digest"]


def test_l2_and_clipping_on_a_resume_and_on_three_ranks(tmp_path, keys, device):
    keys = [*keys, *L2, f"train.device={device}", "train.precision=fp32", "train.steps=20"]
    expected = digest(tmp_path / "one", *keys)
    for name in "parts", "three":
        train(tmp_path / name, *keys, "train.steps=3")
    assert digest(tmp_path / "parts", *keys) == expected
    train(tmp_path / "three", *keys, ranks=3)
    for table in DIMS:
        ours, theirs = (table_rows(tmp_path / name, table) for name in ("one", "three"))
        assert set(ours) == set(theirs)
        np.testing.assert_allclose([theirs[i] for i in ours], list(ours.values()), atol=2e-5)


def test_keys_that_repeat_the_defaults_change_nothing(tmp_path, data):
    same = "{dim: 8, min_count: 1, pooling: sum, optimizer: {name: adagrad, lr: 0.01}}"
    assert digest(tmp_path / "a", *data, f"embedding.tables.B1={same}") == digest(
        tmp_path / "b", *data
    )


def test_a_rate_of_zero_freezes_one_table(tmp_path, data):
    keys = [*data, "embedding.initializer=constant", "embedding.scale=0.25"]
    train(tmp_path, *keys, "embedding.tables.C1.optimizer.lr=0")
    assert np.all(np.array(list(table_rows(tmp_path, "C1").values())) == 0.25)
    assert np.mean(np.array(list(table_rows(tmp_path, "C2").values())) != 0.25) > 0.9


def test_the_stores_share_store_mb(tmp_path, keys, device):
    keys, limit = [*keys, f"train.device={device}"], 0.2
    message = refused(tmp_path / "run", *keys, f"embedding.store_mb={limit}", status=1)
    step = manifest(tmp_path / "run")["step"]
    assert f"full after step {step}," in message

    def mebibytes(run):
        row_bytes = {"C1": 64, "item": 192, "C3": 96, "C4": 64, "B1": 64, "B2": 32}
        rare = len(DIMS) * (row_bytes["item"] + row_bytes["C4"])
        return (
            rare + sum(row_bytes[t["name"]] * t["rows"] for t in manifest(run)["tables"])
        ) / 2**20

    whole = tmp_path / "whole"
    assert digest(whole, *keys, f"train.steps={step}") == manifest(tmp_path / "run")["digest"]
    train(whole, *keys, f"train.steps={step + 1}")
    assert mebibytes(tmp_path / "run") <= limit < mebibytes(whole)
    assert "no room" in refused(whole, *keys, f"embedding.store_mb={limit}", status=1)


def test_a_plan_counts_each_table_at_its_width(tmp_path, keys):
    keys = [*keys, "embedding.tables.C3.dim=500", "model.interaction=cat"]
    planned = json.loads(dlrm("plan", SMALL, "--json", "--ranks=2", *keys).stdout)
    train(tmp_path, *keys, ranks=2)
    facts = summary(tmp_path)
    assert planned["table_rows"] == facts["table_rows"]
    saved = checkpoint_bytes(tmp_path)
    assert planned["checkpoint_bytes"] == pytest.approx(saved, rel=0.03)
    sent = facts["bytes_sent"] / facts["steps"]
    assert planned["bytes_sent_per_step"] == pytest.approx(sent, rel=0.1)


def test_the_export_describes_each_table(tmp_path, trained):
    dlrm("export", trained, "-o", tmp_path / "export")
    model = json.loads((tmp_path / "export/model.json").read_text())
    tensors = load_file(tmp_path / "export/model.safetensors")
    places = [(feature["group"], feature["field"]) for feature in model["features"]]
    assert places == [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (0, 2), (3, 0)]
    for table, entry in model["tables"].items():
        own = TABLES.get(table, {})
        assert entry["dim"] == entry["width"] == DIMS[table]
        assert entry["pooling"] == own.get("pooling", "sum")
        assert (entry["unseen"] == "rare") == (f"{table}/rare" in tensors) == ("min_count" in own)
        rows = table_rows(trained, table)
        expected = [rows[i] for i in tensors[f"{table}/ids"].tolist()]
        np.testing.assert_array_equal(tensors[f"{table}/weights"], expected)


def test_extra_parts_go_only_to_the_tables_that_need_them(tmp_path, keys):
    model = ["model.name=finalmlp", "model.bottom_mlp=null", "model.gate_columns=[B0]"]
    train(tmp_path, *keys, *model, "train.steps=2")
    widths = {table: shapes["weights"][1] for table, shapes in arrays(tmp_path).items()}
    assert widths == DIMS | {"item": 2 * DIMS["item"]}


def test_parts_are_for_tables_without_a_width(tmp_path, data):
    keys = ["optimizer.name=rowwise_adagrad", "embedding.parts=[3,5]", "embedding.tables.C2.dim=8"]
    train(tmp_path, *data, *keys, "train.steps=1")
    train(tmp_path, *data, *keys, "train.steps=2")
    assert [arrays(tmp_path)[table]["state"][1] for table in ("C1", "C2")] == [2, 1]


def test_init_takes_other_rates_counts_and_optimizers(tmp_path, keys, trained):
    changes = [
        "C3.optimizer.name=sgd",
        "C1.optimizer.name=ftrl",
        "C1.min_count=9",
        "C4.min_count=1",
    ]
    changes = [f"embedding.tables.{change}" for change in changes]
    result = train(tmp_path, *keys, *changes, f"train.init={trained}", "train.steps=0")
    assert "rare ids, as in the table 'C4'" in result.stderr
    for table in DIMS:
        np.testing.assert_equal(table_rows(tmp_path, table), table_rows(trained, table))


@pytest.mark.parametrize(
    "change", ["C3.dim=4", "C1.dim=4", "B2.pooling=mean", "C3.optimizer.name=ftrl"]
)
def test_init_refuses_what_changes_a_tables_meaning(tmp_path, keys, trained, change):
    change = f"embedding.tables.{change}"
    message = refused(tmp_path, *keys, change, f"train.init={trained}", "train.init_optimizer=true")
    assert change.split("=")[0] in message
    assert "train.init" in message


@pytest.mark.parametrize("change", ["C3.dim=4", "C1.min_count=2", "C4.optimizer.lr=0.01"])
def test_a_resume_refuses_another_table(keys, trained, change):
    change = f"embedding.tables.{change}"
    assert change.split("=")[0] in refused(trained, *keys, change, "train.epochs=2")


FM = ["model.name=deepfm", "model.bottom_mlp=null"]
REFUSED = {
    "a row of 4097": ([*FM, "embedding.tables.C2.dim=4096"], "'C2' would be 4097 wide"),
    "17 parts": (
        [*FM, "model.embedding_dim=16", f"embedding.parts={[1] * 16}"],
        "would have 17 parts",
    ),
    "no width": (["embedding.tables.C2.dim=0"], "from 1 to 4096"),
    "no such rule": (["embedding.tables.C2.optimizer=lion"], "lion"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(tmp_path, data, name):
    keys, cause = REFUSED[name]
    assert cause in refused(tmp_path, *data, *keys)


def test_as_many_widths_as_the_limit(tmp_path):
    ids = np.arange(4 * 129).reshape(4, 129)
    log = write_data(tmp_path / "log.h5", label=np.arange(4) % 2, sparse=ids)
    tables = yaml.safe_dump({f"C{i}": {"dim": i} for i in range(1, 130)}, default_flow_style=True)
    keys = [f"data.train={log}", "data.valid=null", "model.bottom_mlp=[]", "train.batch_size=4"]
    keys += ["model.interaction=cat", f"embedding.tables={tables}"]
    assert "may have 128 different" in refused(tmp_path / "more", *keys)
    train(tmp_path / "run", *keys, "embedding.tables.C129.dim=1")
    assert summary(tmp_path / "run")["table_rows"] == ids.size


@pytest.mark.parametrize("store", ["device", "host"])
def test_rows_get_a_quarter_of_the_addresses_beside_small_tables(tmp_path, store):
    limit = limited(resource.RLIMIT_AS, 4 << 30)
    ids = np.arange(35_000)  # at 16 KiB a row, over an eighth of the limit
    data = write_data(tmp_path / "rows.h5", label=ids % 2, sparse=np.c_[ids, ids % 2, ids % 3])
    keys = [
        f"data.train={data}",
        "data.valid=",
        "model.embedding_dim=4096",
        "model.bottom_mlp=null",
    ]
    keys += ["model.interaction=cat", "model.top_mlp=[]", "optimizer.name=sgd", "train.epochs=1"]
    keys += ["embedding.tables={C2: {dim: 2}, C3: {dim: 3}}", "train.checkpoint_every=never"]
    digest(
        tmp_path / "run",
        *keys,
        f"embedding.store={store}",
        "embedding.cache_mb=32",
        **limit,
    )
    assert summary(tmp_path / "run")["table_rows"] == len(ids) + 5


def test_null_takes_back_a_table_or_its_optimizer(tmp_path):
    own = ["embedding.tables={C1: {dim: 4}, C2: {dim: 3, optimizer: {name: sgd, lr: 5}}}"]
    nulls = ["embedding.tables.C1=null", "embedding.tables.C2.optimizer=null"]
    expected = digest(tmp_path / "a", "embedding.tables.C2.dim=3")
    assert digest(tmp_path / "b", *own, *nulls) == expected
