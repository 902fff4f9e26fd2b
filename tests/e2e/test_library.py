"""libdlrm as it is installed. tests/unit/library_test.c has its behaviour."""

import csv
import io
import re
import shlex
import shutil
import sys

import pytest
from program import BUILD, SOURCE, dlrm, is_sanitized, output, summary
from runs import lines

CACHE = (BUILD / "CMakeCache.txt").read_text()
CMAKE = re.search(r"^CMAKE_COMMAND:\w+=(.*)$", CACHE, re.M)[1]
COMPILER = re.search(r"^CMAKE_C_COMPILER:\w+=(.*)$", CACHE, re.M)[1]
EXAMPLES = SOURCE / "docs/examples"
KEYS = [
    f"data.train={EXAMPLES / 'clicks.csv'}",
    "data.label=clicked",
    "data.dense=[price]",
    "data.sparse=[user,item,device]",
    "data.bags=[genres]",
    "model.top_mlp=[8]",
    "optimizer.lr=0.05",
    "train.device=cpu",
    "train.epochs=1",
]
CANDIDATES = """user,device,item,price,genres
114,phone,ad-14,35.25,comedy|news
114,phone,ad-18,16.49,
114,phone,ad-3,,drama
"""

pytestmark = pytest.mark.skipif(is_sanitized(), reason="ASan must be the first library")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    output(CMAKE, "--install", BUILD, "--prefix", directory / "first")
    return (directory / "first").rename(directory / "moved")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    dlrm("train", "own-data", *KEYS, "output=run", "data.cache=cache", cwd=directory)
    return directory / "run"


def test_only_the_header_is_exported(prefix):
    symbols = output("nm", "-D", "--defined-only", prefix / "lib/libdlrm.so")
    declared = re.findall(r"\b(dlrm_\w+)\(", (prefix / "include/dlrm.h").read_text())
    assert sorted(line.split()[-1] for line in symbols.splitlines()) == sorted(declared)


def build_with_cmake(prefix, directory):
    page = (SOURCE / "docs/library.md").read_text()
    (directory / "CMakeLists.txt").write_text(re.search(r"```cmake\n(.*?)```", page, re.S)[1])
    shutil.copy(EXAMPLES / "score.c", directory)
    output(CMAKE, ".", f"-DCMAKE_PREFIX_PATH={prefix}", env={"CC": COMPILER}, cwd=directory)
    output(CMAKE, "--build", directory)


def build_with_pkg_config(prefix, directory):
    if not shutil.which("pkg-config"):
        pytest.skip("no pkg-config")
    found = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "dlrm", env=found))
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-Wl,-rpath,{prefix}/lib"]
    output(COMPILER, EXAMPLES / "score.c", *flags, *strict, "-o", directory / "score")


@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config])
def test_the_example_scores_as_predict_does(prefix, run, tmp_path, build):
    build(prefix, tmp_path)
    result = dlrm(run, program=tmp_path / "score")
    assert not result.stderr
    scores = [float(line[1]) for line in csv.reader(io.StringIO(result.stdout))]
    expected = dlrm("predict", run, "-", "-o", "-", input=CANDIDATES).stdout.split()[1:]
    assert len(set(scores)) == 3
    assert scores == pytest.approx(list(map(float, expected)), abs=1e-6)
    refused = dlrm(tmp_path / "nowhere", program=tmp_path / "score", status=2)
    assert refused.stderr.startswith("error: ") and refused.stderr.count("\n") == 1


HOST = """
import ctypes, locale, os, sys
locale.setlocale(locale.LC_NUMERIC, "comma")
library = ctypes.CDLL("./libdlrm.so")
os.chdir(sys.argv[1])
overrides = (ctypes.c_char_p * len(sys.argv))(*map(os.fsencode, sys.argv[2:]))
texts = (ctypes.c_char_p * 7)(b"own-data", None, ctypes.addressof(overrides), b"run")
assert library.dlrm_train(texts, None, None) == 0
assert locale.localeconv()["decimal_point"] == ","
"""


def test_a_host_with_decimal_commas_trains_a_preset_in_silence(prefix, run, tmp_path):
    source = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    if shutil.which("localedef"):
        output("localedef", "-c", tmp_path / "comma", input=source, status=None)
    if not (tmp_path / "comma/LC_NUMERIC").exists():
        pytest.skip("no locale can be made")
    options = {"env": {"LOCPATH": str(tmp_path)}, "cwd": prefix / "lib"}
    result = dlrm("-c", HOST, tmp_path, *KEYS, program=sys.executable, **options)
    assert not result.stdout and not result.stderr
    assert summary(tmp_path / "run")["digest"] == summary(run)["digest"]
    assert lines(tmp_path / "run")[-1]["loss"] > 0
    assert "lr: 0.05" in (tmp_path / "run/config.yaml").read_text()
