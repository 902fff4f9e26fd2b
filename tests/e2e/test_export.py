"""An export, scored by ONNX Runtime and by the PyTorch example, gives what `predict` gives."""

import json
import resource
import shutil
import sys

import numpy as np
import onnxruntime
import pytest
import test_parity
import torch
from experiment import Experiment
from program import BUILD, SOURCE, dlrm, limited, refusal, summary
from reference import read_weights, write_weights
from release import dlrm_onnx
from runs import write_data
from safetensors.numpy import load_file

sys.path.insert(0, str(SOURCE / "docs/examples"))
import import_pytorch
import score_export

TABLES = {
    "item": {"columns": ["C1", "B1"], "padding_id": 0, "modulus": 37},
    "B0": {"padding_id": 2**64 - 1},
}
BAGS = {"bags": 2, "model.batch_norm": True, "embedding.tables": TABLES}
CROSS = {"model.interaction": "cross", "model.cross_layers": 2}
DCN = {"model.name": "dcn_parallel", "optimizer.lr": 0.02}
CASES = {
    "dot": BAGS | {"embedding.min_count": 2, "ids": 10**5, "rows": 4000},
    "cat": BAGS | {"model.interaction": "cat", "embedding.pooling": "mean", "model.loss": "bce"},
    "cross": BAGS | CROSS | {"optimizer.name": "adam", "optimizer.lr": 0.01, "model.dropout": 0.2},
    "low-rank": CROSS | {"model.cross_rank": 3, "dense": 0, "embedding.parts": [3, 5]},
    "diagonal-bf16": {"model.dot_diagonal": True, "embedding.row_type": "bf16", "bags": 1},
    "fp16": {"embedding.row_type": "fp16", "embedding.min_count": 3, "dense": 0},
    "buckets": {"data.buckets": 40, "data.standardize": True, "data.dense_transform": "log_plus2"},
    "untransformed": {"data.dense_transform": "none", "data.buckets": 3, "optimizer.lr": 0.02},
    "fewer-negatives": {"data.keep_negatives": 0.3, "data.dense_transform": "log_plus3_zero"},
    "class-split": {"model.classes": 11, "model.split": "class", "bags": 1},
    "dcn": DCN | BAGS | {"model.loss": "bce", "model.embedding_dim": 5, "data.buckets": 4},
    "dcn-class-split": DCN
    | {"model.classes": 11, "model.split": "class", "model.cross_rank": 3, "dense": 0},
}
SERVED = ["linear-no-dense", "linear-classes", "fm", "deepfm", "finalmlp", "finalmlp-learned-gates"]
SERVED += ["finalnet", "mse-fm", "tasks-finalnet", "mmoe", "widths-dot", "widths-wide-deep"]
SERVED += ["din", "din-two-histories"]
CASES |= {name: test_parity.CASES[name] for name in SERVED}


def to_onnx(*arguments, status=0):
    return dlrm(BUILD / "dlrm-onnx", *arguments, program=sys.executable, status=status)


def run_onnx(path, data):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = [given.name for given in session.get_inputs()]
    results = session.run(None, {n: data[n].astype("f4" if n == "dense" else "i8") for n in names})
    return dict(zip([output.name for output in session.get_outputs()], results, strict=True))


def predict(directory, model, data):
    path, scores = write_data(directory / "rows.h5", **data), directory / "scores.csv"
    dlrm("predict", model, path, "-o", scores, "train.device=cpu")
    table = np.genfromtxt(scores, delimiter=",", names=True, ndmin=1)
    return {name: table[name] for name in table.dtype.names}


def examples_of(export):
    model = json.loads((export / "model.json").read_text())
    rows = model["examples"]
    data = {
        "dense": np.array([row["dense"] for row in rows], "f4"),
        "sparse": np.array([[int(i) for i in row["sparse"]] for row in rows], "u8"),
    }
    for feature in model["features"]:
        if feature["kind"] == "bag":
            bags, name = [row["bags"][feature["index"]] for row in rows], feature["column"]
            data[f"bags/{name}/ids"] = np.array([int(i) for bag in bags for i in bag], "u8")
            data[f"bags/{name}/offsets"] = np.cumsum([0, *map(len, bags)])
    outputs = rows[0].keys() - {"cells", "dense", "sparse", "bags"}
    return data, {key: np.array([row[key] for row in rows]) for key in outputs}


def assert_served(export, data, expected):
    served = run_onnx(export / "model.onnx", data)
    columns = [name for name in served if not name.endswith("probabilities")]
    assert set(columns) == set(expected) - {"row_id"}
    for name in columns:
        np.testing.assert_allclose(served[name], expected[name], rtol=0, atol=1e-5)
    whole = [
        served.get(name[:-1] + "ies", served[name])
        for name in columns
        if not name.endswith("class")
    ]
    in_torch = score_export.Dlrm(export)(data).numpy()
    np.testing.assert_allclose(
        np.column_stack([in_torch]), np.column_stack(whole), rtol=0, atol=1e-5
    )


@pytest.mark.parametrize("name", CASES)
def test_serving_gives_the_scores_of_predict(tmp_path, name):
    experiment, export = Experiment(tmp_path, CASES[name]), tmp_path / "export"
    if name != "fewer-negatives":
        experiment.start_from_drawn_weights()
    ranks = 3 if name in ("dot", "class-split", "dcn-class-split") else 1
    run = experiment.run("cpu", ranks, {"embedding.scale": 1})
    assert max(summary(run)["valid"]["unseen"].values()) > 0
    dlrm("export", run, "-o", export)
    dlrm_onnx(export, *["--external-data"] * (name == "dot"))
    assert (export / "model.onnx.data").exists() == (name == "dot")
    model, is_dlrm = (
        json.loads((export / "model.json").read_text()),
        "dcn" not in name and name not in SERVED,
    )
    assert model["version"] == (1 if is_dlrm else 2)
    assert ("interaction" in model["network"]) == (CASES[name].get("model.name", "dlrm") == "dlrm")

    data = experiment.valid
    data["sparse"][:2] = np.array([[2**63 - 1], [2**63]], "u8")
    expected = predict(tmp_path, run, data)
    assert all(v.std() > 1e-3 for k, v in expected.items() if k.endswith(("probability", "value")))
    assert_served(export, data, expected)
    assert_served(export, *examples_of(export))
    one = {
        k: v[:0] if k.endswith("/ids") else np.zeros(2, "i8") if k.endswith("/offsets") else v[:1]
        for k, v in data.items()
    }
    assert_served(export, one, predict(tmp_path, run, one))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return Experiment(tmp_path_factory.mktemp("model"), CASES["cross"]).run("cpu", 2)


def test_export_holds_the_weights_and_nothing_else(tmp_path, trained):
    dlrm("export", trained, "-o", f"{tmp_path}/")
    exported = load_file(tmp_path / "model.safetensors")
    expected = read_weights(trained / "checkpoints/best")
    assert set(exported) == set(expected)
    for name, tensor in exported.items():
        ids = exported.get(name.rsplit("/", 1)[0] + "/ids")
        assert (expected[name] == (tensor if ids is None else tensor[np.argsort(ids)])).all()
    features = json.loads((tmp_path / "model.json").read_text())["features"]
    assert [f["column"] for f in features] == ["C1", "C2", "C3", "C4", "B0", "B1"]
    assert [f["table"] for f in features] == ["item", "C2", "C3", "C4", "B0", "item"]


def test_text_columns_and_an_untrained_model(tmp_path):
    names = ['a"b/c', "top", "tags é"]
    rows = [f"{i % 2}\t{i}\tu{i % 5}\t{i % 3:x}\tx|y{i % 2}\n" for i in range(40)]
    (tmp_path / "log.tsv").write_text("y\tn\t" + "\t".join(names) + "\n" + "".join(rows))
    columns = {"label": "y", "dense": ["n"], "sparse": names[:2], "bags": names[2:]}
    config = {"data": columns | {"train": "log.tsv", "id_format": {"top": "hex"}}}
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    for steps in 0, 3:
        dlrm("train", "c.yaml", "output=run", f"train.steps={steps}", cwd=tmp_path)
        dlrm("export", "run", "-o", "out", cwd=tmp_path)
        to_onnx(tmp_path / "out")
        assert_served(tmp_path / "out", *examples_of(tmp_path / "out"))
    features = json.loads((tmp_path / "out/model.json").read_text())["features"]
    assert {f["column"]: f["id_format"] for f in features} == dict(
        zip(names, ["auto", "hex", "auto"], strict=True)
    )


@pytest.mark.parametrize("name", ["1", "2", "attention"])
def test_a_kept_export_is_served(tmp_path, name):
    export = shutil.copytree(SOURCE / f"tests/formats/export-{name}", tmp_path / "export")
    to_onnx(export)
    assert_served(export, *examples_of(export))


def test_released_exports_score_in_pytorch():
    exports = sorted(SOURCE.glob("tests/formats/release-*/exports/*"))
    assert exports
    for export in exports:
        data, expected = examples_of(export)
        data = {key.replace("seen/items", "seen%2Fitems"): value for key, value in data.items()}
        scores = score_export.Dlrm(export)(data).numpy()
        likeliest = scores.max(1) if scores.ndim == 2 else scores
        np.testing.assert_allclose(likeliest, expected["probability"], rtol=0, atol=1e-5)


def altered_export(directory, changes):
    export = shutil.copytree(SOURCE / "tests/formats/export-1", directory / "export")
    model = json.loads((export / "model.json").read_text())
    (export / "model.json").write_text(json.dumps(model | changes))
    return export


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes": [{"kind": "oracle", "inputs": [], "layers": []}]}, "a node of kind 'oracle'"),
        ({"version": 4}, "version 4"),
    ],
    ids=["node", "version"],
)
def test_a_newer_export_is_refused_by_both_readers(tmp_path, changes, message):
    export = altered_export(tmp_path, changes)
    [line] = to_onnx(export, status=2).stderr.splitlines()
    assert f"model.json: {message} needs a newer" in line
    assert sorted(path.name for path in export.iterdir()) == ["model.json", "model.safetensors"]
    with pytest.raises(ValueError, match=f"model.json: {message} needs a newer"):
        score_export.Dlrm(export)


def test_a_node_that_reads_a_later_one_is_refused(tmp_path):
    export = altered_export(tmp_path, {"nodes": [{"kind": "mlp", "inputs": [1], "layers": []}]})
    assert "model.json: damaged" in to_onnx(export, status=2).stderr
    assert sorted(path.name for path in export.iterdir()) == ["model.json", "model.safetensors"]


def test_the_converter_finds_a_python_with_onnx():
    bare = {"program": sys.executable, "status": None}  # -S hides the installed packages
    found = dlrm("-S", BUILD / "dlrm-onnx", "-h", env={"DLRM_PYTHON": sys.executable}, **bare)
    assert found.returncode == 0 and "usage" in found.stdout
    lacking = dlrm("-S", BUILD / "dlrm-onnx", "-h", env={"DLRM_PYTHON": "/none"}, **bare)
    assert lacking.returncode == 1 and "pip install onnx" in lacking.stderr


def test_refusals(tmp_path, trained):
    out = tmp_path / "out"
    assert "no such directory" in refusal("export", tmp_path / "none", "-o", out)
    assert "without mpirun" in refusal("export", trained, "-o", out, ranks=2)
    assert "not a directory" in refusal("export", trained, "-o", trained / "summary.json")
    small_disk = limited(resource.RLIMIT_FSIZE, 9000)
    assert "model.safetensors" in refusal("export", trained, "-o", out, status=1, **small_disk)
    assert not out.exists()
    (tmp_path / "model.json").write_text("{}")
    assert "will not be replaced" in refusal("export", trained, "-o", tmp_path)
    assert (tmp_path / "model.json").read_text() == "{}"

    assert "dlrm export" in to_onnx(trained, status=2).stderr
    dlrm("export", trained, "-o", out)
    weights = out / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-64])
    assert "model.safetensors: damaged" in to_onnx(out, status=2).stderr
    assert sorted(path.name for path in out.iterdir()) == ["model.json", "model.safetensors"]


def test_a_pytorch_model_comes_in(tmp_path):
    torch.manual_seed(0)
    model, data = import_pytorch.Dlrm(), Experiment(tmp_path, {"dense": 13, "sparse": 26}).valid
    import_pytorch.write(model, tmp_path / "torch")
    keys = [f"data.train={tmp_path}/train.h5", "train.steps=0", f"output={tmp_path}/run"]
    dlrm("train", tmp_path / "torch/config.yaml", *keys)
    expected = model(
        torch.tensor(data["dense"]), torch.tensor((data["sparse"] % 1000).astype("i8"))
    )
    actual = predict(tmp_path, tmp_path / "run", data)["probability"]
    assert actual.std() > 1e-3
    np.testing.assert_allclose(actual, expected.detach(), rtol=0, atol=1e-5)


@pytest.mark.slow
def test_a_table_past_2_gb(tmp_path):
    rows, dim, export = 4_400_000, 128, tmp_path / "export"
    experiment = Experiment(
        tmp_path, {"sparse": 1, "model.embedding_dim": dim, "model.bottom_mlp": [dim]}
    )
    weights, random = experiment.start_from_drawn_weights(), np.random.default_rng(0)
    weights["C1/ids"] = np.arange(rows, dtype="u8") * np.uint64(0x9E3779B97F4A7C15)
    weights["C1/weights"] = random.random((rows, dim), "f4") - 0.5
    init = str(write_weights(tmp_path / "large", weights))
    run = experiment.run("cpu", changes={"train.init": init, "train.steps": 0})
    dlrm("export", run, "-o", export)
    to_onnx(export)
    assert (export / "model.onnx.data").stat().st_size > 2**31
    data = experiment.valid
    data["sparse"][:150, 0] = weights["C1/ids"][np.linspace(0, rows - 1, 150).astype(int)]
    served = run_onnx(export / "model.onnx", data)["probability"]
    np.testing.assert_allclose(served, predict(tmp_path, run, data)["probability"], atol=1e-5)
