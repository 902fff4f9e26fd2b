"""Builds for older GPUs, run on a newer one through their PTX, which takes their code paths."""

import json
import shutil
import subprocess

import pytest
from program import SOURCE, dlrm, summary

pytestmark = pytest.mark.gpu

UNITS = ["ops_ranks", "products", "group", "bincount", "metrics"]

# Wide enough for every tuned kernel.
TRAINING = [
    "demo",
    "data.train=generated:criteo-kaggle,rows=2000000,seed=1",
    "data.valid=generated:criteo-kaggle,rows=200000,seed=2",
    "model.top_mlp=[512,256]",
    "train.batch_size=4096",
    "train.epochs=1",
    "train.device=cuda",
    "train.precision=bf16",
]


@pytest.fixture(scope="module", params=[75, 80])
def older(request, tmp_path_factory):
    """The architecture, and a build directory for it."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    capability = float(subprocess.check_output(query, text=True).split()[0])
    if not shutil.which("nvcc") or 10 * capability < max(request.param, 80):
        pytest.skip(f"it needs nvcc, and a GPU with bf16 that runs sm_{request.param}")
    build = tmp_path_factory.mktemp(f"sm_{request.param}")
    option = f"-DCMAKE_CUDA_ARCHITECTURES={request.param}"
    dlrm("-S", SOURCE, "-B", build, "-G", "Ninja", option, program="cmake")
    targets = ["dlrm", *(f"{name}_gpu_test" for name in UNITS)]
    dlrm("--build", build, "--target", *targets, program="cmake", timeout=1800)
    return request.param, build


def test_an_older_build_computes_what_this_one_does(tmp_path, older):
    architecture, build = older
    for name in UNITS:
        dlrm(program=build / f"tests/{name}_gpu_test")
    assert f"kernels for sm_{architecture}" in dlrm("doctor", program=build / "dlrm").stdout
    expected = json.loads(dlrm("train", *TRAINING, f"output={tmp_path}/own").stdout)["valid"]["auc"]
    dlrm("train", *TRAINING, f"output={tmp_path}/older", program=build / "dlrm")
    auc = summary(tmp_path / "older")["valid"]["auc"]
    print(f"AUC {auc} with sm_{architecture}, {expected} with this build")
    assert expected > 0.75
    assert auc == pytest.approx(expected, abs=0.002)
