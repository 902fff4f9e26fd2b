"""What a checkpoint holds, and what becomes of a damaged one."""

import json
import shutil
import zlib

import h5py
import numpy as np
import pytest
import yaml
from program import SOURCE, dlrm, refusal, summary
from runs import (
    digest,
    evaluate,
    flip_bit,
    history,
    manifest,
    refused,
    saved_steps,
    table_rows,
    train,
    write_data,
)

VALID = "generated:criteo-kaggle,rows=400,seed=2"
EVERY_TEN = ["train.checkpoint_every=10", "data.valid=null"]


def test_saved_on_4_ranks_it_is_the_same_on_1_and_3(tmp_path, device):
    keys = ["embedding.min_count=2", f"train.device={device}"]
    saved = digest(tmp_path / "four", *keys, "train.steps=12", ranks=4)
    keys += [f"train.init={tmp_path / 'four'}", "train.steps=0"]
    assert digest(tmp_path / "one", *keys, "embedding.store=disk") == saved
    assert digest(tmp_path / "three", *keys, "embedding.store=host", ranks=3) == saved
    four, three = (table_rows(tmp_path / name, "C5") for name in ("four", "three"))
    assert len(four) > 10
    np.testing.assert_equal(three, four)


def test_the_files_are_as_documented(tmp_path):
    train(tmp_path, "embedding.min_count=2", "embedding.row_type=fp16", ranks=2)
    directory, facts = tmp_path / "checkpoints/step-47", manifest(tmp_path)
    assert (facts["version"], facts["digest"]) == (1, summary(tmp_path)["digest"])
    assert {*facts["files"], "manifest.yaml"} == {path.name for path in directory.iterdir()}
    for name, record in facts["files"].items():
        content = (directory / name).read_bytes()
        assert record == {"bytes": len(content), "crc32": zlib.crc32(content)}
    with h5py.File(directory / "dense.h5") as file:
        shapes = [file[f"{part}/{k}/weight"].shape for part in ("bottom", "top") for k in (0, 1)]
    assert shapes == [(16, 13), (8, 16), (16, 8 + 27 * 26 // 2), (2, 16)]
    with h5py.File(directory / "embedding-0.h5") as file:
        assert (file["C1/ids"].dtype, file["C1/weights"].dtype) == (np.uint64, np.float16)
        assert file["C1/rare"].shape == (8,)
    assert len(table_rows(tmp_path, "C1")) == summary(tmp_path)["tables"]["C1"]


def test_a_run_of_version_1_is_scored_and_continued(tmp_path):
    """The loss is that which the run's own summary gave when it was made."""
    run = shutil.copytree(SOURCE / "tests/formats/run-1", tmp_path / "run", symlinks=True)
    expected = summary(run)["valid"]["log_loss"]
    assert evaluate(run, run / "rows.h5")["log_loss"] == pytest.approx(expected, abs=1e-6)
    dlrm("train", "config.yaml", "train.steps=3", cwd=run)
    assert [line["step"] for line in history(run)] == [2, 3]
    assert summary(run)["valid"]["log_loss"] < expected


def test_pruning_keeps_the_best_and_the_latest(tmp_path):
    keys = [
        "train.epochs=4",
        "train.eval_every=20",
        "train.checkpoint_every=15",
        "optimizer.lr=0.1",
    ]
    train(tmp_path, *keys, f"data.test={VALID}")
    result = summary(tmp_path)
    assert result["best"]["step"] < 100  # later ones have learnt the ids by heart
    assert saved_steps(tmp_path) == [result["best"]["step"], 180, 188]
    assert manifest(tmp_path, "best")["step"] == result["best"]["step"]
    assert result["test"]["auc"] == result["best"]["auc"] == evaluate(tmp_path, VALID)["auc"]
    assert evaluate(tmp_path / "checkpoints/latest", VALID)["auc"] == result["valid"]["auc"]


def test_never_saves_nothing_and_tests_the_final_model(tmp_path):
    keys = ["train.epochs=3", f"data.test={VALID}", "optimizer.lr=0.1"]
    unsaved = digest(tmp_path / "run", *keys, "train.checkpoint_every=never")
    assert unsaved == digest(tmp_path / "saved", *keys)
    result = summary(tmp_path / "run")
    assert result["test"]["auc"] == result["valid"]["auc"] < result["best"]["auc"]
    assert "this run has no checkpoint" in refusal("eval", tmp_path / "run", VALID)


DAMAGES = {
    "flipped": lambda path: flip_bit(path, path.stat().st_size // 2),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["manifest.yaml", "dense.h5", "optimizer.h5", "embedding-0.h5"])
def test_damage_is_named_and_a_resume_falls_back(tmp_path, name, damage):
    run = tmp_path / "run"
    train(run, *EVERY_TEN, "train.steps=20")
    DAMAGES[damage](run / "checkpoints/step-20" / name)
    assert name in refusal("eval", run, VALID)
    messages = train(run, *EVERY_TEN, "train.steps=30").stderr
    assert f"step-20/{name}" in messages
    assert f"resuming from {run}/checkpoints/step-10" in messages
    assert summary(run)["digest"] == digest(tmp_path / "whole", *EVERY_TEN, "train.steps=30")
    assert history(run) == history(tmp_path / "whole")


def test_with_every_checkpoint_damaged_nothing_is_thrown_away(tmp_path):
    train(tmp_path, *EVERY_TEN, "train.steps=20")
    for step in (10, 20):
        flip_bit(tmp_path / f"checkpoints/step-{step}/embedding-0.h5", -5)
    assert "no earlier checkpoint" in refused(tmp_path, *EVERY_TEN, ranks=2)
    assert saved_steps(tmp_path) == [10, 20]


def forge(path, old, new):
    body = path.read_text().replace(old, new).rpartition("checksum: ")[0]
    path.write_text(f"{body}checksum: 0x{zlib.crc32(body.encode()):08x}\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", "a newer dlrm"),
        ("  embedding-0.h5:", "  ../../embedding-0.h5:", "expected the file embedding-0.h5"),
    ],
)
def test_a_manifest_from_elsewhere_is_checked(tmp_path, old, new, message):
    train(tmp_path, "train.steps=1")
    forge(tmp_path / "checkpoints/step-1/manifest.yaml", old, new)
    assert message in refusal("eval", tmp_path, VALID)


def test_no_name_leads_outside_the_run(tmp_path):
    names = ["../../../../x", f"{tmp_path}/y", "..", ".", "a/b", "a%2Fb", 'q"\n: z']
    tables = {name: {"columns": [f"C{k + 1}"]} for k, name in enumerate(names)}
    run, keys = tmp_path / "a/b/run", [f"embedding.tables={json.dumps(tables)}"]
    train(run, *keys, "embedding.store=disk", "train.steps=3")
    assert digest(run, *keys, "train.steps=6") == digest(
        run.parent / "whole", *keys, "train.steps=6"
    )
    assert set(names) <= summary(run)["tables"].keys()
    inside = (run, run.parent / "whole")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert all(any(path.is_relative_to(root) for root in inside) for path in files)


def day(path, first):
    ids = np.arange(first, first + 64)
    return [f"data.train={write_data(path, label=ids % 2, sparse=np.stack([ids, ids % 5], 1))}"]


@pytest.mark.parametrize("with_state", [False, True])
def test_a_new_day_keeps_old_rows_and_adds_new_ones(tmp_path, with_state):
    old, new = tmp_path / "old", tmp_path / "new"
    train(old, *day(tmp_path / "0.h5", 0), "data.valid=null", "train.epochs=3")
    keys = [f"train.init={old}", f"train.init_optimizer={with_state}", "data.valid=null"]
    train(new, *day(tmp_path / "1.h5", 40), *keys, ranks=2)
    assert summary(new)["steps"] == 1
    before, after = table_rows(old, "C1"), table_rows(new, "C1")
    assert sorted(after) == list(range(104))
    assert [np.array_equal(before[k], after[k]) for k in range(64)] == [k < 40 for k in range(64)]
    expected = table_rows(old, "C1", "state")[7] * with_state
    np.testing.assert_equal(table_rows(new, "C1", "state")[7], expected)


def test_with_its_optimizer_init_is_a_resume(tmp_path):
    keys = ["train.shuffle=false", "optimizer.name=adagrad"]
    train(tmp_path / "first", *keys)
    again = [f"train.init={tmp_path / 'first'}", "train.init_optimizer=true"]
    whole = digest(tmp_path / "whole", *keys, "train.epochs=2")
    assert digest(tmp_path / "second", *keys, *again) == whole


def test_bare_weights_come_in_and_are_checked(tmp_path):
    saved, bare = digest(tmp_path / "run", "train.steps=3"), tmp_path / "bare"
    unwanted = shutil.ignore_patterns("manifest.yaml", "optimizer.h5")
    shutil.copytree(tmp_path / "run/checkpoints/latest", bare, ignore=unwanted)
    keys = [f"train.init={bare}", "train.steps=0"]
    assert digest(tmp_path / "copy", *keys) == saved
    message = refused(tmp_path / "a", *keys, "model.top_mlp=[9]")
    assert "/top/0/weight has the shape [16 x 359], but this model needs [9 x 359]" in message
    with h5py.File(bare / "embedding-0.h5", "r+") as file:
        file["C2/ids"][1] = file["C2/ids"][0]
    assert "the table C2 has two rows for the id" in refused(tmp_path / "b", *keys)
    with h5py.File(bare / "dense.h5", "r+") as file:
        file["top/0/bias"][3] = np.inf
    assert "/top/0/bias" in refused(tmp_path / "c", *keys, status=3)


def test_init_refuses_keys_that_change_the_weights_meaning(tmp_path):
    train(tmp_path / "old", "train.steps=1")
    keys = [f"train.init={tmp_path / 'old'}", "data.dense_transform=none"]
    assert "must be as in" in refused(tmp_path / "new", *keys)


def test_inspect_describes_a_run_and_a_checkpoint(tmp_path):
    train(tmp_path, "train.steps=4")
    for path, kind in (tmp_path, "run"), (tmp_path / "checkpoints/step-4", "checkpoint"):
        facts = json.loads(dlrm("inspect", path, "--json").stdout)
        assert (facts["kind"], facts["tables"]) == (kind, summary(tmp_path)["tables"])
        assert yaml.safe_load(dlrm("inspect", path).stdout) == facts
