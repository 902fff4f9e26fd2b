"""The check of the source's layers finds each kind of fault."""

import re
import subprocess
import sys

import pytest
from program import SOURCE

SOUND = {
    "runtime/base/fail.h": "",
    "runtime/base/text.h": '#include "runtime/base/fail.h"',
    "mlp/ops/ops.h": "struct Grid { int rows; };",
    "mlp/net.h": '#include "mlp/ops/ops.h"',
    "app/cli/process/job.c": "void end(void) { _exit(1); }",
}


@pytest.mark.parametrize(
    ("name", "code", "fault"),
    [
        ("data/rows.c", '#include "runtime/base/text.h" // exit(1)', ""),
        ("data/rows.c", '#include "mlp/net.h"', "data/rows.c may not include mlp/net.h"),
        ("app/run/run.c", '#include "app/cli/command.h"', "may not include"),
        ("mlp/ops/ops.c", '#include "mlp/net.h"', "include each other"),
        ("runtime/base/fail.c", '#include "runtime/base/text.h"', "include each other"),
        ("app/run/run.c", "void end(void) { exit(1); }", "calls exit"),
        ("data/rows.c", "typedef struct Grid { int a; } Grid;", "the type Grid"),
    ],
)
def test_faults_are_found(tmp_path, name, code, fault):
    for path, text in {**SOUND, name: code}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    command = [sys.executable, SOURCE / "scripts/check_layers.py", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == bool(fault)
    assert fault in result.stderr


@pytest.mark.parametrize("page", ["architecture", "extending"])
def test_the_pages_on_the_source_name_files_that_exist(page):
    text = (SOURCE / f"docs/{page}.md").read_text()
    paths = re.findall(r"`((?:app|data|embedding|mlp|optim|python|runtime|tests)/[\w/.]*)`", text)
    assert len(paths) > 10
    assert not [path for path in paths if "NAME" not in path and not (SOURCE / path).exists()]
