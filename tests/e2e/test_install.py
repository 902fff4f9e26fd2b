"""The installed program, the packages, the man page and completion."""

import re
import shutil
import subprocess
import sys

import pytest
from program import BUILD, DLRM, SOURCE, dlrm, refusal

TOOLS = re.search(r"^CMAKE_COMMAND:\w+=(.*)cmake$", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def output(*words, **options):
    return dlrm(*words[1:], program=words[0], **options).stdout


def assert_works(prefix, directory):
    program = {"program": prefix / "bin/dlrm", "cwd": directory}
    data = ["data.train=generated:criteo-kaggle,rows=3000", "data.valid_fraction=0.2", "output=run"]
    dlrm("train", "demo", *data, **program)
    assert "best AUC" in dlrm("report", "run", "-o", "report.html", **program).stdout
    dlrm("export", "run", "-o", "export", **program)
    output(sys.executable, prefix / "bin/dlrm-onnx", "export", cwd=directory)
    assert (directory / "export/model.onnx").stat().st_size > 10_000

    files = [path for path in prefix.rglob("*") if not path.is_dir()]
    assert not any(path.is_symlink() for path in files)
    wanted = [*SOURCE.glob("configs/*"), *SOURCE.glob("python/dlrm/**/*.py")]
    assert {path.name for path in wanted} <= {path.name for path in files}
    assert (prefix / "share/man/man1/dlrm.1.gz").exists()
    assert (prefix / "share/bash-completion/completions/dlrm").exists()
    # The preset came from this tree, not from the checkout.
    (prefix / "share/dlrm/configs/demo.yaml").unlink()
    assert "demo" in refusal("train", "demo", *data, **program)


def test_an_installed_tree_can_be_moved(tmp_path):
    output(f"{TOOLS}cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    assert_works((tmp_path / "first").rename(tmp_path / "my tools"), tmp_path)


def package(generator, directory, pattern):
    output(f"{TOOLS}cpack", "-G", generator, "-B", directory, cwd=BUILD)
    (path,) = directory.glob(pattern)
    return path


def test_tarball(tmp_path):
    output("tar", "-xf", package("TGZ", tmp_path, "*.tar.gz"), "-C", tmp_path)
    (program,) = tmp_path.glob("dlrm-*/bin/dlrm")
    assert_works(program.parents[1], tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="no dpkg-dev")
def test_deb(tmp_path):
    deb = package("DEB", tmp_path, "*.deb")
    depends = output("dpkg-deb", "--field", deb, "Depends")
    for pattern in (
        "libhdf5",
        "libyaml",
        "libdnnl",
        "libzstd",
        "libmpich|libopenmpi",
        "openmpi-bin|(^|, )mpich",
    ):
        assert re.search(pattern, depends), depends
    assert "-dev" not in depends
    output("dpkg-deb", "--extract", deb, tmp_path / "root")
    assert_works(tmp_path / "root/usr", tmp_path)


@pytest.mark.skipif(not shutil.which("groff"), reason="no groff")
def test_man_page():
    page = dlrm("--manual").stdout
    shown = dlrm("-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", program="groff", input=page)
    assert not shown.stderr
    for key in re.findall(r"^\| `([\w.]+)`", dlrm("--keys").stdout, re.M)[:-1]:
        assert key in shown.stdout
    assert "dlrm export MODEL -o DIR" in shown.stdout and "dlrm bench step" in shown.stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("dlrm ex", ["export"]),
        ("dlrm bench st", ["step"]),
        ("dlrm generate --r", ["--rows"]),
        ("dlrm train de", ["demo", "deep.yaml"]),
        ("dlrm train demo optimizer.warm", ["optimizer.warmup_steps="]),
        ("dlrm train demo embedding.store=d", ["device", "disk"]),
        ("dlrm train demo data.train=de", []),  # which leaves it to bash's own file names
        ("dlrm report de", []),
    ],
)
def test_completion(tmp_path, line, expected):
    (tmp_path / "deep.yaml").touch()
    script = """source <("$0" --completion)
        COMP_LINE=$1 COMP_POINT=${#1}; read -ra COMP_WORDS <<<"${1//=/ = }"
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _dlrm; echo "${COMPREPLY[@]}" """
    words = subprocess.check_output(["bash", "-c", script, DLRM, line], cwd=tmp_path, text=True)
    assert words.split() == expected
