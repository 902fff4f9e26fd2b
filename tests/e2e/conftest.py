import os
import sys

import pytest
import tiny
from program import PACKAGES, has_gpu, is_sanitized

sys.path.insert(0, str(PACKAGES))


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU")
    config.addinivalue_line("markers", "library: loads libdlrm into Python")
    config.addinivalue_line("markers", "slow: takes minutes, and runs only with DLRM_SLOW_TESTS=1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("no GPU")
    if item.get_closest_marker("library") and is_sanitized():
        pytest.skip("ASan must be the first library")
    if item.get_closest_marker("slow") and not os.environ.get("DLRM_SLOW_TESTS"):
        pytest.skip("DLRM_SLOW_TESTS is not set")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def in_scratch(tmp_path, monkeypatch):
    """An empty working directory, and one thread for each command."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def in_tiny(in_scratch):
    """The same with tiny.py's log.csv and c.yaml."""
    tiny.write("log.csv", tiny.labelled(1000, "no", "yes"))
    tiny.write("c.yaml", tiny.CONFIG)
