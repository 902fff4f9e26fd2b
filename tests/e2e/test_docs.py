"""Runs the commands that the docs show, and follows their links. See docs/testing.md."""

import gzip
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, SOURCE, dlrm

PAGES = [*SOURCE.glob("README.md"), *sorted(SOURCE.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- (not run|file): (.+?) -->\n+)?```(\w*)\n(.*?)^```", re.M | re.S)


def criteo_text(seed, labelled=True):
    random, lines = np.random.default_rng(seed), []
    for _ in range(1500):
        ids, counts = random.zipf(1.5, 26) % 1000, random.integers(-1, 50, 13)
        label = [str(int(random.random() < 0.2 + 0.4 * (ids[0] % 2)))] * labelled
        lines.append("\t".join([*label, *map(str, counts), *(f"{i * 4099:08x}" for i in ids)]))
    return gzip.compress("\n".join([*lines, ""]).encode(), 1)


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """The files that a page may take for granted."""
    directory = tmp_path_factory.mktemp("given")
    for seed, split in enumerate(["train", "valid", "test"]):
        dlrm("generate", "-o", directory / f"{split}.h5", "--rows", 2000, "--seed", seed)
        (directory / f"{split}.tsv.gz").write_bytes(criteo_text(seed))
        (directory / f"day_{seed}.gz").write_bytes(criteo_text(3 + seed))
    (directory / "unlabelled.tsv.gz").write_bytes(criteo_text(6, labelled=False))
    for name in "configs", "docs", "scripts":
        (directory / name).symlink_to(SOURCE / name)
    (directory / "build").symlink_to(BUILD)
    data = ["data.train=train.h5", "data.valid=valid.h5", "output=runs/example"]
    dlrm("train", "criteo-sample", *data, cwd=directory)
    return directory


def runnable(page):
    blocks = BLOCK.findall(page.read_text())
    return [b for b in blocks if b[0] == "file" or (not b[0] and b[2] in ("sh", "bash", "python"))]


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_commands(tmp_path, given, page):
    directory = shutil.copytree(given, tmp_path / "work", symlinks=True)
    path = os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": directory, "env": {"PATH": path}, "input": ""}
    for mark, name, language, text in runnable(page):
        print(text)
        if mark == "file":
            (directory / name).write_text(text)
        elif language == "python":
            dlrm("-c", text, program=sys.executable, **options)
        else:
            dlrm("-e", "-c", text, program="bash", **options)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links():
    broken = []
    for page in PAGES:
        text = BLOCK.sub("", page.read_text())
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    index = (SOURCE / "README.md").read_text().partition("\n## Manual\n")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in index] == []
