"""dlrm export --since and --apply."""

import json
import re
import resource
import shutil
import signal

import logs
import numpy as np
import pytest
from exports import (
    assert_same_tensors,
    description,
    export,
    rewrite,
    scores,
    size_of,
    tables_of,
    tensors,
)
from program import SOURCE, dlrm, limited, preload, refusal
from runs import ONE_THREAD, flip_bit, write_data
from tiny import contents, hidden, write

FORMATS = SOURCE / "tests/formats"
RELEASE = FORMATS / "release-0.1.0"
CONFIG = """model: {embedding_dim: 32, bottom_mlp: [32], top_mlp: [16], interaction: cat}
embedding:
  tables: {C1: {max_rows: 4000}, C2: {evict_after: 12}, B0: {min_count: 2, dim: 7}}
optimizer: {lr: 0.05}
train: {batch_size: 256, device: cpu}
"""


def write_day(path, day):
    """Ids come from a window that moves by 30% a day."""
    random = np.random.default_rng(day)
    sparse = (random.integers(0, [4000, 1000], (2000, 2)) + [1200 * day, 300 * day]).astype("u8")
    bag = {
        "bags/B0/ids": random.integers(0, 2000, 2000).astype("u8"),
        "bags/B0/offsets": np.arange(2001),
    }
    label, dense = (sparse[:, 1] % 3 == 0).astype("f4"), random.random((2000, 2), "f4")
    return write_data(path, label=label, dense=dense, sparse=sparse, **bag)


def train_day(root, name, day, *keys):
    data = write_day(root / f"day-{day}.h5", day)
    (root / "c.yaml").write_text(CONFIG)
    dlrm(
        "train",
        root / "c.yaml",
        f"data.train={data}",
        f"output={root / name}",
        *keys,
        env=ONE_THREAD,
    )
    return root / name


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """By the type of their rows, eleven runs that each start from the one before."""
    chains = {}
    for row_type in "fp32", "bf16":
        root, runs = tmp_path_factory.mktemp(row_type), chains.setdefault(row_type, [])
        for day in range(11):
            keys = [f"embedding.row_type={row_type}", *(f"train.init={run}" for run in runs[-1:])]
            runs.append(train_day(root, f"run-{day}", day, *keys))
    return chains


def rows_by_id(found, table):
    arrays = [found.get(f"{table}/{leaf}") for leaf in ("weights", "scales", "offsets")]
    parts = [array.view("u1").reshape(len(array), -1) for array in arrays if array is not None]
    return dict(zip(found[f"{table}/ids"].tolist(), map(bytes, np.hstack(parts)), strict=True))


def changes_between(before, after):
    """By table, the ids whose rows are new or differ, and those that are gone."""
    changed, evicted = {}, {}
    for table in tables_of(after):
        old, new = rows_by_id(before, table), rows_by_id(after, table)
        changed[table] = sorted(key for key, row in new.items() if old.get(key) != row)
        evicted[table] = sorted(old.keys() - new.keys())
    return changed, evicted


def assert_holds(delta, changed, evicted):
    found = tensors(delta)
    assert {table: found[f"{table}/ids"].tolist() for table in changed} == changed
    assert {table: sorted(found[f"{table}/evicted"].tolist()) for table in evicted} == evicted


@pytest.mark.parametrize("rows", ["fp32", "bf16", "int8"])
def test_a_base_and_ten_deltas_are_the_last_export(tmp_path, days, rows):
    runs = days.get(rows, days["fp32"])
    if rows == "int8":
        weights = [tensors(export(run, tmp_path / "whole", "--rows", rows)) for run in runs]
    else:
        weights = [logs.load(run / "checkpoints/latest/embedding-0.h5") for run in runs]
    dense = sum(w.nbytes for w in logs.load(runs[0] / "checkpoints/latest/dense.h5").values())
    base = export(runs[0], tmp_path / "base", "--rows", rows)
    served, deltas = shutil.copytree(base, tmp_path / "served"), []
    for day in range(1, 11):
        deltas.append(export(runs[day], tmp_path / f"delta-{day}", "--since", served))
        export(served, served, "--apply", deltas[-1])

        changed, evicted = changes_between(weights[day - 1], weights[day])
        assert_holds(deltas[-1], changed, evicted)
        needed = dense
        for table, ids in changed.items():
            width = weights[day][f"{table}/weights"].shape[1]
            row = {"fp32": 4 * width, "bf16": 2 * width, "int8": width + 8}[rows]
            needed += len(ids) * (8 + row) + len(evicted[table]) * 8
        assert needed < size_of(deltas[-1]) < 1.1 * needed
    assert evicted["C1"] and evicted["C2"] and len(changed["C1"]) < len(weights[10]["C1/ids"]) / 2

    whole = export(runs[10], tmp_path / "whole", "--rows", rows)
    at_once = export(base, tmp_path / "sum", *(f"--apply={delta}" for delta in deltas))
    assert_same_tensors(served, whole)
    assert_same_tensors(at_once, whole)
    assert description(served) | {"examples": 0, "crc32": 0} == description(whole) | {
        "examples": 0,
        "crc32": 0,
    }
    assert hidden(served) == []
    for data in runs[9].with_name("day-9.h5"), runs[10].with_name("day-10.h5"):
        assert scores(served, data) == scores(whole, data) != scores(base, data)


@pytest.fixture(scope="module")
def made(tmp_path_factory, days):
    """The exports e0 to e2, d1 from e0 to e1, and d2 from e1 to e2."""
    root = tmp_path_factory.mktemp("made")
    for day in range(3):
        export(days["fp32"][day], root / f"e{day}")
    for day in 1, 2:
        export(root / f"e{day}", root / f"d{day}", "--since", root / f"e{day - 1}")
    return root


def test_the_log_and_inspect_count_the_changes(tmp_path, made):
    changed, evicted = changes_between(tensors(made / "e1"), tensors(made / "e2"))
    counts = [{table: len(ids) for table, ids in each.items()} for each in (changed, evicted)]
    line = "{} changed, {} evicted".format(*(sum(each.values()) for each in counts))
    said = dlrm("export", made / "e2", "--since", made / "e1", "-o", tmp_path / "d").stderr
    assert f"{line}, {size_of(tmp_path / 'd') / 1024:.1f} KiB" in said
    assert line in dlrm("export", made / "e1", "--apply", made / "d2", "-o", tmp_path / "e").stderr

    shown = json.loads(dlrm("inspect", "--json", made / "d2").stdout)
    base = {key: description(made / "e1")[key] for key in ("step", "digest")}
    assert [shown[key] for key in ("kind", "changed", "evicted")] == ["delta", *counts]
    assert shown["base"] == description(made / "d2")["base"] == base
    assert shown["digest"] == description(made / "e2")["digest"]


def test_the_options_combine(tmp_path, days, made):
    both = "--apply", made / "d1", "--apply", made / "d2"
    merged = export(made / "e0", tmp_path / "merged", *both, "--since", days["fp32"][0])
    assert_holds(merged, *changes_between(tensors(made / "e0"), tensors(made / "e2")))
    small = export(made / "e0", tmp_path / "small", "--apply", merged, "--rows", "int8")
    assert_same_tensors(small, export(made / "e2", tmp_path / "direct", "--rows", "int8"))
    nothing = tensors(export(made / "e2", tmp_path / "nothing", "--since", small))
    assert [len(nothing[f"{table}/ids"]) for table in tables_of(nothing)] == [0, 0, 0]


def test_l2_changes_rows_that_no_step_has_met(tmp_path, days):
    first = days["fp32"][0]
    run = train_day(tmp_path, "run", 1, f"train.init={first}", "embedding.l2=0.01", "train.steps=2")
    base, whole = export(first, tmp_path / "base"), export(run, tmp_path / "whole")
    delta = export(run, tmp_path / "delta", "--since", base)
    assert np.isin(tensors(base)["C1/ids"], tensors(delta)["C1/ids"]).all()
    assert_same_tensors(export(base, base, "--apply", delta), whole)


def test_an_int8_row_whose_offset_alone_differs_has_changed(tmp_path, made):
    base = export(made / "e0", tmp_path / "base", "--rows", "int8")
    later = shutil.copytree(base, tmp_path / "later")
    found = tensors(later)
    found["C1/offsets"][3] += 1
    found["C1/scales"][5] *= 2
    rewrite(later, found)
    delta = export(later, tmp_path / "delta", "--since", base)
    assert tensors(delta)["C1/ids"].tolist() == found["C1/ids"][[3, 5]].tolist()


def test_a_wrong_base_is_refused_and_both_are_named(tmp_path, days, made):
    small = export(made / "e0", tmp_path / "small", "--rows", "int8")
    for base, deltas, wanted, found, words in [
        (made / "e0", ["d2"], "e1", made / "e0", ""),
        (made / "e2", ["d1"], "e0", made / "e2", ""),
        (made / "e1", ["d1"], "e0", made / "e1", "its result already"),
        (made / "e0", ["d1", "d1"], "e0", made / "e1", "its result already"),
        (small, ["d1"], "e0", small, "with int8 rows"),
        (RELEASE / "exports/dot", ["d1"], "e0", RELEASE / "exports/dot", ""),
    ]:
        options = [f"--apply={made / delta}" for delta in deltas]
        said = refusal("export", base, *options, "-o", tmp_path / "sum")
        digests = [description(model)["digest"] for model in (made / wanted, found)]
        assert re.findall(r"model (\w{16})", said) == digests
        assert words in said and str(base) in said and not (tmp_path / "sum").exists()


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("model.top_mlp=[8]", "model.top_mlp"),
        ("data.buckets=3", "the buckets' boundaries"),
        ("embedding.tables.C1.modulus=99", "the modulus of the column 'C1'"),
        ("embedding.row_type=bf16", "embedding.row_type"),
    ],
)
def test_a_delta_cannot_change_the_model(tmp_path, made, key, cause):
    run = train_day(tmp_path, "run", 0, key, "train.steps=0")
    said = refusal("export", run, "--since", made / "e0", "-o", tmp_path / "delta")
    assert f"in {cause}" in said and "write a whole export" in said
    assert not (tmp_path / "delta").exists()


def test_a_delta_has_the_row_type_of_its_base(tmp_path, made):
    out, small = tmp_path / "out", export(made / "e1", tmp_path / "small", "--rows", "int8")
    said = refusal("export", made / "e1", "--since", made / "e0", "--rows", "int8", "-o", out)
    assert "e0 has fp32 rows" in said
    assert "cannot become fp32" in refusal("export", small, "--since", made / "e0", "-o", out)
    export(made / "e2", out, "--since", small, "--rows", "int8")
    assert description(out)["row_type"] == "int8"


def test_a_delta_is_not_taken_for_a_model(tmp_path, days, made):
    delta, data, out = made / "d1", days["fp32"][0].with_name("day-0.h5"), tmp_path / "out"
    for words in [
        ("export", delta, "-o", out),
        ("export", made / "e2", "--since", delta, "-o", out),
        ("eval", delta, data),
        (
            "train",
            data.with_name("c.yaml"),
            f"data.train={data}",
            f"train.init={delta}",
            f"output={out}",
        ),
    ]:
        assert re.search("is a delta.*--apply", refusal(*words))
    assert "not a delta" in refusal("export", made / "e0", "--apply", made / "e1", "-o", out)


def test_no_output_destroys_an_input_or_mixes_files(tmp_path, made):
    root = shutil.copytree(made, tmp_path / "copy")
    (root / "link").symlink_to("e0")
    (root / "linked").mkdir()
    (root / "linked/delta.safetensors").symlink_to("../e0/model.safetensors")
    before = contents(root)
    for words, message in [
        ("e1 --since e0 -o e0", "this is the base"),
        ("e1 --since e0 -o link/", "this is the base"),
        ("e1 --since e0 -o linked", "not the weights of a delta"),
        ("e1 --since e0 -o e1", "this holds an export"),
        ("e0 --apply d1 -o d1", "this holds a delta"),
        ("e0 --apply d1 --apply d2 --since e0 -o d2", "one of the inputs"),
    ]:
        assert message in refusal("export", *words.split(), cwd=root)
    assert contents(root) == before
    export(root / "e2", root / "d1", "--since", root / "e1")
    assert_same_tensors(root / "d1", root / "d2")


def test_a_failure_leaves_the_base(tmp_path, made):
    base, delta = (shutil.copytree(made / name, tmp_path / name) for name in ("e1", "d2"))
    before, words = contents(base), ("export", base, "--apply", delta, "-o", base)
    small_disk = limited(resource.RLIMIT_FSIZE, 9000)
    assert "model.safetensors" in refusal(*words, status=1, **small_disk)
    flip_bit(delta / "delta.safetensors", -5)
    assert "checksum of its weights" in refusal(*words)
    assert "checksum of its weights" in refusal("inspect", delta)
    found = tensors(made / "d2")
    for changes, message in [
        ({"C2/evicted": found["C2/evicted"][1:]}, "its manifest gives it"),
        ({"C2/evicted": found["C2/ids"][:1]}, "two changes for one id"),
        ({"C2/weights": found["C2/weights"][1:]}, "the type or shape of C2/weights"),
        ({"top/9/bias": found["top/0/bias"]}, "no place"),
    ]:
        rewrite(delta, found | changes)
        assert message in refusal(*words)
    assert contents(base) == before


@pytest.mark.parametrize("rename", [1, 2, 3, 4])
def test_a_base_outlives_a_fault_while_it_is_replaced(tmp_path, made, rename):
    base = shutil.copytree(made / "e0", tmp_path / "base")
    before, words = contents(base), ("export", base, "--apply", made / "d1", "-o", base)
    broken = preload("broken_rename") | {"BROKEN_RENAME": str(rename)}
    assert "Input/output error" in refusal(*words, status=1, env=broken)
    assert contents(base) == before
    dlrm(*words, status=-signal.SIGKILL, env=broken | {"BROKEN_RENAME_KILLS": "1"})
    dlrm(*words)
    assert_same_tensors(base, made / "e1")
    assert hidden(base) == []


@pytest.mark.parametrize("name", sorted(path.name for path in RELEASE.glob("exports/*")))
def test_a_released_export_is_a_base_and_a_source(tmp_path, name):
    old, data = RELEASE / "exports" / name, RELEASE / "log.csv"
    config, later = shutil.copy(RELEASE / f"runs/{name}/config.yaml", tmp_path), tmp_path / "later"
    keys = [f"train.init=runs/{name}", f"output={later}", "embedding.max_rows=9", "train.steps=2"]
    dlrm("train", config, *keys, cwd=RELEASE, env=ONE_THREAD)
    delta = export(later, tmp_path / "delta", "--since", old)
    assert_same_tensors(
        export(old, tmp_path / "sum", "--apply", delta), export(later, tmp_path / "whole")
    )
    assert scores(tmp_path / "sum", data) == scores(later, data)

    copy = export(old, tmp_path / "copy")
    assert scores(copy, data) == scores(old, data)
    small = export(old, tmp_path / "small", "--rows", "int8")
    export(small, small, "--apply", export(later, delta, "--since", small))
    assert_same_tensors(small, export(later, tmp_path / "whole", "--rows", "int8"))


HSTU = """data: {bags: [items]}
model: {name: hstu, embedding_dim: 10, max_length: 6, negatives: 4}
train: {batch_size: 4, device: cpu}
"""


@pytest.mark.parametrize(("rows", "most"), [("fp32", 0), ("int8", 11)])
def test_hstu_gets_the_texts_of_new_items_and_loses_those_of_evicted_ones(tmp_path, rows, most):
    old, new = [f"film {k}" for k in range(9)], [f"série {k}" for k in range(9)]
    config, runs = write(tmp_path / "c.yaml", HSTU), []
    for day, items in enumerate([old, [*old[:2], *new]]):
        lines = [f"u{k}," + "|".join(np.roll(items, k)[:5]) for k in range(len(items))]
        data = write(tmp_path / f"{day}.csv", "\n".join(["user,items", *lines, ""]))
        keys = [f"data.train={data}", *(f"train.init={run}" for run in runs)]
        runs.append(tmp_path / f"run-{day}")
        keys.append(f"embedding.max_rows={most}")
        dlrm("train", config, *keys, f"output={runs[-1]}", env=ONE_THREAD)
    base = export(runs[0], tmp_path / "base", "--rows", rows)
    delta = export(runs[1], tmp_path / "delta", "--since", base)
    assert sorted(tensors(delta)["items/text"]) == new
    whole = export(runs[1], tmp_path / "whole", "--rows", rows)
    assert_same_tensors(export(base, base, "--apply", delta), whole)
    assert sorted(tensors(whole)["items/text"]) == (old[:2] if most else old) + new
    best = scores(base, data, "--top", 13)
    assert best == scores(whole, data, "--top", 13) and "film 1" in best and "série 3" in best


def test_an_empty_delta_does_not_replace_the_one_that_its_base_has_taken(tmp_path):
    delta = shutil.copytree(FORMATS / "delta-1", tmp_path / "delta")
    summed = export(FORMATS / "export-int8", tmp_path / "sum", "--apply", delta)
    assert "this delta stays" in refusal("export", summed, "--since", summed, "-o", delta)
    assert description(delta) == description(FORMATS / "delta-1")
    export(summed, tmp_path / "empty", "--since", summed)


def test_a_kept_delta_gives_the_model_that_it_gave(tmp_path):
    summed = export(FORMATS / "export-int8", tmp_path / "sum", "--apply", FORMATS / "delta-1")
    assert description(summed)["digest"] == description(FORMATS / "delta-1")["digest"]
    recorded = np.loadtxt(FORMATS / "delta-1/scores.csv", skiprows=1)
    found = np.array(scores(summed, RELEASE / "log.csv").split()[1:], "f8")
    np.testing.assert_allclose(found, recorded, rtol=0, atol=1e-6)
