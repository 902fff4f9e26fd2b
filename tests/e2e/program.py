"""Runs the program under test."""

import contextlib
import json
import os
import resource
import subprocess
from functools import cache
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DLRM_BUILD", SOURCE / "build"))
DLRM = BUILD / "dlrm"
PACKAGES = BUILD / "share/dlrm/python"  # from where `import dlrm` finds this build's library

ENVIRONMENT = {
    "PYTHONPATH": str(PACKAGES),
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def command(*arguments, ranks=1, program=DLRM):
    """The command line. Ranks that ask for `cuda` share one GPU."""
    words = [str(program), *map(str, arguments)]
    if ranks == 1:
        return words
    if "train.device=cuda" in words:
        words = [str(SOURCE / "tests/support/share-gpu.sh"), *words]
    return ["mpirun", "-n", str(ranks), *words]


def environment(extra=None):
    return {**os.environ, **ENVIRONMENT, **(extra or {})}


def dlrm(*arguments, ranks=1, status=0, program=DLRM, env=None, timeout=600, **options):
    """Runs a command, which must end with `status` unless that is None."""
    result = subprocess.run(
        command(*arguments, ranks=ranks, program=program),
        env=environment(env),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )
    assert status in (None, result.returncode), f"status {result.returncode}\n{result.stderr}"
    return result


@contextlib.contextmanager
def background(*arguments, env=None):
    """One process, with pipes of text. It does not outlive the `with`."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command(*arguments), env=environment(env), text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def output(*words, **options):
    """What any program prints."""
    return dlrm(*words[1:], program=words[0], **options).stdout


def warnings_of(*arguments, **options):
    lines = dlrm(*arguments, **options).stderr.splitlines()
    return "\n".join(line for line in lines if "warning:" in line)


def refusal(*arguments, status=2, **options):
    """The one error message of a command that must fail."""
    stderr = dlrm(*arguments, status=status, **options).stderr
    assert stderr.count("dlrm: error:") == 1, stderr
    return stderr[stderr.index("dlrm: error:") :]


def summary(run):
    return json.loads((Path(run) / "summary.json").read_text())


def real_data(name):
    """A file of real click logs. Without them the test is skipped."""
    root = os.environ.get("DLRM_TEST_DATA")
    if not root or not (Path(root) / name).exists():
        pytest.skip(f"DLRM_TEST_DATA does not hold {name}")
    return Path(root).resolve() / name


@cache
def is_sanitized():
    return b"__asan_init" in DLRM.read_bytes()


def limited(kind, most):
    """The options that run a command under a limit, such as resource.RLIMIT_FSIZE."""
    if kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA) and is_sanitized():
        pytest.skip("ASan needs more addresses than the limit")
    return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}


def preload(name):
    """The environment that loads tests/preloads/NAME.c."""
    if is_sanitized():
        pytest.skip("ASan must be the first library")
    return {"LD_PRELOAD": str(BUILD / f"tests/lib{name}.so")}


@cache
def has_gpu():
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False)
    except OSError:
        return False
    return listed.returncode == 0 and b"GPU" in listed.stdout
