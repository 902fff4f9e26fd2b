"""dlrm export --rows int8."""

import json
import resource
import shutil

import numpy as np
import onnx
import pytest
from experiment import Experiment
from exports import assert_same_tensors, description, export, rewrite, size_of, tables_of, tensors
from program import SOURCE, dlrm, is_sanitized, limited, real_data, refusal
from reference import write_weights
from release import dlrm_onnx
from runs import ONE_THREAD, evaluate
from test_export import CASES, assert_served, examples_of, predict

from dlrm.to_onnx.export import read_export

GREATEST = float(np.finfo("f4").max)
FORMATS = SOURCE / "tests/formats"


def dequantized(found, table):
    """In float64, where a product and a sum round no further than to float32."""
    scales, offsets = (
        found[f"{table}/{leaf}"][:, None].astype("f8") for leaf in ("scales", "offsets")
    )
    return found[f"{table}/weights"] * scales + offsets


def run_with_rows(directory, rows):
    """An untrained model whose table C1 has these rows, under ids that no example reads."""
    dim = rows.shape[1]
    experiment = Experiment(
        directory,
        {
            "sparse": 1,
            "dense": 0,
            "model.embedding_dim": dim,
            "model.interaction": "cat",
            "model.top_mlp": [1],
        },
    )
    weights = experiment.start_from_drawn_weights()
    weights["C1/ids"] = np.arange(10**6, 10**6 + 8 + len(rows), dtype="u8")
    weights["C1/weights"] = np.vstack([np.zeros((8, dim)), rows]).astype("f4")
    init = str(write_weights(directory / "rows", weights))
    return experiment.run("cpu", changes={"train.init": init, "train.steps": 0})


@pytest.mark.parametrize("width", [1, 3, 37])
def test_a_value_is_off_by_half_a_step_at_most(tmp_path, width):
    random = np.random.default_rng(width)
    spreads, means = 10.0 ** random.uniform(-44, 37, (2, 3000, 1))
    drawn = (
        random.normal(size=(3000, width)) * spreads
        + random.choice([-1, 0, 0, 1], (3000, 1)) * means
    )
    huge = [GREATEST, -GREATEST, np.nextafter(np.float32(GREATEST), 0), GREATEST / 3, 0]
    extreme = np.vstack([random.choice(random.choice(huge, 2), width) for _ in range(100)])
    constant = np.repeat([[0], [0.1], [-7e-45], [GREATEST], [-GREATEST]], width, 1)
    rows = np.vstack([drawn, extreme, -extreme, constant]).astype("f4").astype("f8")
    found = tensors(export(run_with_rows(tmp_path, rows), tmp_path / "int8", "--rows", "int8"))
    read = dequantized(found, "C1")[8:]

    span, rounding = np.ptp(rows, axis=1), np.abs(rows).max(1) * 2.0**-23 + 2.0**-141
    assert (np.abs(read - rows).max(1) <= 0.51 * span / 255 + rounding).all()
    assert (read == rows)[span == 0].all()
    unfused = found["C1/weights"] * found["C1/scales"][:, None] + found["C1/offsets"][:, None]
    assert np.abs(read).max() <= GREATEST and np.isfinite(unfused).all()


def test_rows_of_width_128_take_under_30_percent(tmp_path):
    run = run_with_rows(tmp_path, np.random.default_rng(0).normal(size=(20_000, 128)))
    whole = export(run, tmp_path / "fp32")
    small = export(whole, tmp_path / "int8", "--rows", "int8")
    assert size_of(small) < 0.3 * size_of(whole)
    assert_same_tensors(small, export(run, tmp_path / "direct", "--rows", "int8"))
    assert_same_tensors(small, export(small, tmp_path / "again"))
    assert np.abs(dequantized(tensors(small), "C1") - tensors(whole)["C1/weights"]).max() < 0.02
    shown = [json.loads(dlrm("inspect", "--json", path).stdout) for path in (whole, small)]
    assert [model["row_type"] for model in shown] == ["fp32", "int8"]
    assert shown[0]["digest"] == shown[1]["digest"]
    assert "cannot become fp32" in refusal("export", small, "-o", whole, "--rows", "fp32")
    assert "expected one of int8" in refusal("export", run, "-o", whole, "--rows", "int4")


@pytest.mark.parametrize("name", ["dot", "diagonal-bf16", "fp16", "widths-wide-deep", "din"])
def test_all_readers_score_the_quantized_rows(tmp_path, name):
    experiment = Experiment(tmp_path, CASES[name])
    experiment.start_from_drawn_weights()
    run, data = experiment.run("cpu", changes={"train.steps": 3}), experiment.valid
    small = export(run, tmp_path / "int8", "--rows", "int8")
    assert (description(small)["version"], description(small)["row_type"]) == (3, "int8")
    dlrm_onnx(small)
    assert_served(small, *examples_of(small))
    expected = predict(tmp_path, small, data)
    assert_served(small, data, expected)
    error = max(
        np.abs(expected[key] - values).max()
        for key, values in predict(tmp_path, run, data).items()
        if key != "class"
    )
    assert 0 < error < 0.02


def test_a_kept_export_is_served_and_stays_int8_in_onnx(tmp_path):
    kept = shutil.copytree(FORMATS / "export-int8", tmp_path / "export")
    dlrm_onnx(kept)
    data, recorded = examples_of(kept)
    assert_served(kept, data, recorded)
    np.testing.assert_allclose(
        predict(tmp_path, kept, data)["probability"], recorded["probability"], atol=1e-6
    )
    constants, found = onnx.load(kept / "model.onnx").graph.initializer, tensors(kept)
    in_int8 = [c.dims[0] - 2 for c in constants if c.data_type == onnx.TensorProto.INT8]
    assert sorted(in_int8) == sorted(len(found[f"{table}/ids"]) for table in tables_of(found))


def test_onnx_refuses_a_delta(capsys):
    with pytest.raises(SystemExit, match="2"):
        read_export(FORMATS / "delta-1")
    assert "is a delta" in capsys.readouterr().err


def test_a_row_that_is_not_finite_is_refused(tmp_path):
    run = run_with_rows(tmp_path, np.ones((2, 4)))
    whole = export(run, tmp_path / "fp32")
    found = tensors(whole)
    found["C1/weights"][-1, 2] = np.inf
    rewrite(whole, found)
    said = refusal("export", whole, "-o", tmp_path / "int8", "--rows", "int8", status=3)
    assert "id 1000009 in the table C1 is not finite" in said
    assert not (tmp_path / "int8").exists()


def test_it_costs_little_auc_on_criteo(tmp_path):
    files = {part: real_data(f"criteo-kaggle/{part}.tsv.gz") for part in ("train", "valid", "test")}
    keys = [f"data.{part}={files[part]}" for part in ("train", "valid")]
    dlrm(
        "train",
        "criteo-sample",
        *keys,
        "train.device=cpu",
        f"output={tmp_path}/run",
        env=ONE_THREAD,
    )
    small = export(tmp_path / "run", tmp_path / "int8", "--rows", "int8")
    whole, quantized = (evaluate(model, files["test"]) for model in (tmp_path / "run", small))
    assert whole != quantized and whole["auc"] > 0.74
    assert quantized["auc"] >= whole["auc"] - 0.0005


@pytest.mark.slow
@pytest.mark.skipif(is_sanitized(), reason="ASan maps more than the limit")
def test_memory_does_not_grow_with_the_rows(tmp_path):
    """Half a gigabyte of rows, in processes that may allocate half as much."""
    rows, runs = np.random.default_rng(0).random((1_000_000, 128), "f4"), []
    for name in "first", "second":
        (tmp_path / name).mkdir()
        runs.append(run_with_rows(tmp_path / name, rows))
        rows[::4, 3] += 1
    base, delta = export(runs[0], tmp_path / "base"), tmp_path / "delta"
    limit = limited(resource.RLIMIT_DATA, 2**28)
    for words in (runs[1], "--since", base, "-o", delta), (base, "--apply", delta, "-o", base):
        assert "250000 changed" in dlrm("export", *words, env=ONE_THREAD, **limit).stderr
    dlrm("export", base, "--rows", "int8", "-o", base, env=ONE_THREAD, **limit)
