"""The installed program, the packages, the man page and completion."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from program import BUILD, DLRM, SOURCE, dlrm, output, refusal, summary

TOOLS = re.search(r"^CMAKE_COMMAND:\w+=(.*)cmake$", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]
NO_PACKAGE = {"PYTHONPATH": ""}


def assert_works(prefix, directory):
    program = {"program": prefix / "bin/dlrm", "cwd": directory}
    data = ["data.train=generated:criteo-kaggle,rows=3000", "data.valid_fraction=0.2", "output=run"]
    dlrm("train", "demo", *data, **program)
    assert "best AUC" in dlrm("report", "run", "-o", "report.html", **program).stdout
    dlrm("export", "run", "-o", "export", **program)
    output(sys.executable, prefix / "bin/dlrm-onnx", "export", cwd=directory, env=NO_PACKAGE)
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
    prefix = (tmp_path / "first").rename(tmp_path / "my tools")
    assert_works(prefix, tmp_path)
    script = "import dlrm; dlrm.load('export'); print(open('/proc/self/maps').read())"
    package = {"PYTHONPATH": str(prefix / "share/dlrm/python")}
    assert f"{prefix}/lib/libdlrm" in output(
        sys.executable, "-c", script, cwd=tmp_path, env=package
    )


def wheel_of_this_build(directory):
    """By pyproject.toml and the build's own rules of installation, but without compiling again."""
    (directory / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(built LANGUAGES NONE)\n"
        f'install(SCRIPT "{BUILD}/cmake_install.cmake")\n'
    )
    build = ["-m", "build", "--wheel", "--no-isolation", f"-Ccmake.source-dir={directory}"]
    output(sys.executable, *build, "-o", directory, SOURCE)
    (wheel,) = directory.glob("*.whl")
    return wheel


def test_wheel(tmp_path):
    wheel, venv = wheel_of_this_build(tmp_path), tmp_path / "my venv"
    assert wheel.name == f"dlrm-{dlrm('--version').stdout.split()[1]}-py3-none-linux_x86_64.whl"
    assert "dlrm/py.typed" in zipfile.ZipFile(wheel).namelist()
    output(sys.executable, "-m", "venv", "--without-pip", venv)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "tests.pth").write_text(sysconfig.get_path("purelib"))
    # Neither the checkout nor another Python is on a path.
    alone = {"cwd": tmp_path, "env": {**NO_PACKAGE, "PATH": "/none", "DLRM_VENV": "/none"}}
    python, command = venv / "bin/python", venv / "bin/dlrm"
    output(python, "-m", "pip", "install", "--no-index", "--no-compile", wheel, **alone)

    example = re.search(r"```python\n(.*?)```", (SOURCE / "README.md").read_text(), re.S)[1]
    example += """
import pyarrow, pyarrow.parquet
pyarrow.parquet.write_table(pyarrow.table(log), "log.parquet")
assert model.evaluate("log.parquet") == model.evaluate(log)
dlrm.train("demo", "generated:criteo-kaggle,rows=100", output="preset")
print(open("/proc/self/maps").read())"""
    mapped = output(python, "-c", example, **alone)
    assert f"{packages}/dlrm/lib/libdlrm" in mapped and f"{BUILD}/libdlrm" not in mapped

    output(command, "export", "runs/frame", "-o", "export", **alone)
    output(venv / "bin/dlrm-onnx", "export", **alone)
    assert (tmp_path / "export/model.onnx").exists()
    assert "auc" in output(command, "eval", "export", "log.parquet", "data.cache=new", **alone)
    data = ["data.train=generated:criteo-kaggle,rows=100", "output=ranks"]
    dlrm("train", "demo", *data, program=command, ranks=2, cwd=tmp_path, env=NO_PACKAGE)
    assert summary(tmp_path / "ranks")["ranks"] == 2
    with subprocess.Popen([command, "inspect", "-"], stdin=subprocess.PIPE, **alone) as process:
        process.stdin.write(b"a,b\n" * 20_000)  # more than a pipe holds, so it has begun to read
        program = os.readlink(f"/proc/{process.pid}/exe")
        process.kill()
    assert program == f"{packages}/dlrm/bin/dlrm"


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
    keys = re.findall(r"^\| `([\w.]+)`", dlrm("--keys").stdout, re.M)[:-1]
    assert len(keys) > 50 and [key for key in keys if key not in shown.stdout] == []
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
