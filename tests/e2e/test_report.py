"""`dlrm report`: its tables against the runs' own files, and its page in a browser."""

import json
import os
import re
import shutil
import subprocess
import time

import numpy as np
import pytest
from experiment import Experiment
from playwright.sync_api import expect, sync_playwright
from program import command, dlrm, environment, refusal, summary

MARKUP = '<img src=x onerror=alert(1)> & "é" %s'
COMMON = {"train.eval_every": 5, "train.shuffle": True, "train.steps": 60}


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    return Experiment(tmp_path_factory.mktemp("report"), COMMON)


@pytest.fixture(scope="module")
def runs(experiment):
    directory = experiment.directory / "runs"
    directory.mkdir()
    variants = {f"base-{seed}": {"train.seed": seed} for seed in range(3)}
    variants["base-0b"] = {"optimizer.lr": 0.01, "train.target_auc": 0.99}
    variants[MARKUP] = {"embedding.tables": {"</td><script>alert(2)</script>": {"columns": ["C1"]}}}
    for name, changes in variants.items():
        experiment.run("cpu", changes=changes).rename(directory / name)
    return directory


def tables_of(text):
    """The printed tables, each as its rows by name, each row as its cells by title."""
    tables = []
    for block in text.split("\n\n"):
        header, *rows = (re.split(r"  +", line.strip()) for line in block.splitlines())
        if len(header) > 1:
            tables.append({row[0]: dict(zip(header, row, strict=True)) for row in rows})
    return tables


def test_results_and_groups(runs):
    result = dlrm("report", runs)
    results, _, resources = tables_of(result.stdout)
    group = "base-* (mean of 3 seeds)"
    assert set(results) == {MARKUP, group, "base-0", "base-1", "base-2", "base-0b"}
    assert [name for name in results if name not in (MARKUP, "base-0b")] == [
        group,
        *(f"base-{seed}" for seed in range(3)),
    ]
    assert not result.stderr
    for name in "base-1", "base-0b", MARKUP:
        own = summary(runs / name)
        for title, scored in ("best", own["best"]), ("final", own["valid"]):
            assert (
                results[name][f"{title} AUC"]
                == f"{scored['auc']:.4f} ±{scored['auc_standard_error']:.4f}"
            )
            assert results[name][f"{title} log loss"] == f"{scored['log_loss']:.4f}"
    aucs = [summary(runs / f"base-{seed}")["best"]["auc"] for seed in range(3)]
    assert results[group]["best AUC"] == f"{np.mean(aucs):.4f} ±{np.std(aucs, ddof=1):.4f}"
    own = summary(runs / "base-0b")
    assert resources["base-0b"]["memory per rank"] == f"{own['peak_memory_bytes'] / 2**20:.1f} MiB"
    assert resources["base-0b"]["samples/s"] != "-"


def test_only_settings_that_differ_are_shown(runs):
    text = dlrm("report", *sorted(runs.glob("base-*"))).stdout
    settings = tables_of(text)[1]
    assert settings["base-*"] == {
        "settings": "base-*",
        "optimizer.lr": "0.2",
        "train.seed": "0, 1, 2",
        "train.target_auc": "0",
    }
    assert settings["base-0b"]["optimizer.lr"] == "0.01"
    first, second = (summary(runs / name)["best"]["auc"] for name in ("base-1", "base-0b"))
    verdict = dlrm("report", runs / "base-1", runs / "base-0b").stdout.splitlines()[-1]
    assert (verdict.index("base-1") < verdict.index("base-0b")) == (first > second)
    assert f"{abs(first - second):.4f}" in verdict


def test_different_data_is_known_by_content(tmp_path, experiment, runs):
    copy = shutil.copy(experiment.config["data.valid"], tmp_path / "copy.h5")
    same = experiment.run("cpu", changes={"data.valid": str(copy)})
    assert not dlrm("report", runs / "base-0", same).stderr
    shutil.copy(experiment.config["data.train"], copy)
    other = experiment.run("cpu", changes={"data.valid": str(copy), "train.seed": 1})
    result = dlrm("report", same, other, "-o", tmp_path / "page.html")
    assert "different data" in result.stderr and other.name in result.stderr
    assert "different data" in (tmp_path / "page.html").read_text()
    assert "mean of 2" not in result.stdout and "ahead" not in result.stdout


def test_a_run_in_progress(tmp_path, experiment, runs):
    arguments, run = experiment.arguments(
        "cpu", {"train.steps": 10**8, "train.eval_every": 50, "train.checkpoint_every": 50}
    )
    job = subprocess.Popen(
        command(*arguments), env=environment({"OMP_NUM_THREADS": "1"}), stderr=subprocess.DEVNULL
    )
    try:
        while job.poll() is None and not (run / "checkpoints/latest").exists():
            time.sleep(0.02)
        for _ in range(5):
            result = dlrm("report", run, runs / "base-0", "-o", tmp_path / "page.html")
            assert "(unfinished)" in result.stdout and not result.stderr
    finally:
        job.kill()
        job.wait()
    text = (run / "metrics.jsonl").read_text()
    lines = [json.loads(line) for line in text[: text.rindex("\n")].splitlines()]
    (run / "metrics.jsonl").write_text(text + '{"step": 99999999, "lo')
    best = max((line for line in lines if "valid" in line), key=lambda line: line["valid"]["auc"])
    for _ in "with its checkpoints", "without":
        (row,) = tables_of(dlrm("report", run, "-o", tmp_path / "page.html").stdout)[0].values()
        assert (row["steps"], row["best step"]) == (str(lines[-1]["step"]), str(best["step"]))
        assert row["best AUC"].startswith(f"{best['valid']['auc']:.4f} ±")
        shutil.rmtree(run / "checkpoints", ignore_errors=True)


@pytest.mark.parametrize(
    "changes", [{"model.classes": 5}, {"train.steps": 0}, {"data.valid": None}]
)
def test_runs_without_an_auc_curve(tmp_path, changes):
    run = Experiment(tmp_path, {}).run("cpu", changes=changes)
    text = dlrm("report", run, "-o", tmp_path / "page.html").stdout
    assert not re.search(r"\b(nan|inf)\b", text + (tmp_path / "page.html").read_text())
    assert ("accuracy" in text) == ("model.classes" in changes)


def test_wrong_input(tmp_path, runs):
    run = shutil.copytree(runs / "base-0", tmp_path / "a\x1b[2Jb", symlinks=True)
    assert "no such directory" in refusal("report", run, tmp_path / "none")
    assert "not a run" in refusal("report", run / "checkpoints/latest")
    assert "will not be replaced" in refusal("report", run, "-o", run / "summary.json")
    (tmp_path / "old.html").touch()
    with (run / "metrics.jsonl").open("a") as file:
        file.write('[1]\n{"step": "x"}\n{"step": 61, "valid": 3, "loss": {}}\n')
    result = dlrm("report", run, f"{run}/", tmp_path / "old.html", "-o", tmp_path / "old.html")
    assert "old.html is not a run" in result.stderr and "metrics.jsonl:61" in result.stderr
    assert list(tables_of(result.stdout)[0]) == ["a\ufffd[2Jb"]
    (run / "summary.json").write_text("[]")
    assert "summary.json" in refusal("report", run)


@pytest.fixture(scope="module")
def page(runs):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("no Chromium")
    path, events = runs.parent / "report.html", []
    dlrm("report", runs, "-o", path)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(offline=True)
        page.on("request", lambda request: events.append(request.url))
        for kind in "dialog", "console", "pageerror":
            page.on(kind, lambda event: events.append(event))
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        yield page


def test_names_stay_text(page):
    assert page.locator("img, script").count() == 0
    assert MARKUP in page.locator(".legend .key").all_inner_texts()
    assert MARKUP in page.locator(".series > title").all_text_contents()
    assert "</td><script>alert(2)</script>" in "".join(page.locator(".words").all_inner_texts())


@pytest.mark.parametrize("width", [360, 800, 1500])
def test_the_page_fits_its_window(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    charts = page.locator("figure > svg").all()
    assert len(charts) == 9 and page.locator(".bar").count() == 3
    for chart in charts:
        assert 300 < chart.bounding_box()["width"] < width
        assert chart.locator("polyline").count() == 5
    spilled = """[...document.querySelectorAll('svg text')].filter(text => {
        const own = text.getBoundingClientRect(), box = text.closest('svg').getBoundingClientRect();
        return own.left < box.left - 1 || own.right > box.right + 1
    }).map(text => text.textContent)"""
    assert page.evaluate(spilled) == []


def test_a_curve_lies_where_its_axes_say(page, runs):
    chart = page.get_by_label("Validation AUC by samples")

    def scale(side):
        labels = chart.locator(f"text.{side}").all()
        values = [float(label.text_content().replace(" k", "e3")) for label in labels]
        places = [float(label.get_attribute(side)) - 4 * (side == "y") for label in labels]
        return np.polynomial.Polynomial.fit(places, values, 1)

    group = page.locator(".legend .key").all_inner_texts().index("base-0b")
    points = chart.locator(f".series.g{group} polyline").get_attribute("points").split()
    x, y = np.array([point.split(",") for point in points], float).T
    lines = map(json.loads, (runs / "base-0b/metrics.jsonl").read_text().splitlines())
    samples, aucs = np.transpose([(n["samples"], n["valid"]["auc"]) for n in lines if "valid" in n])
    assert scale("x")(x) == pytest.approx(samples, abs=2)
    assert scale("y")(y) == pytest.approx(aucs, abs=1e-3)
    assert chart.locator(".target").text_content() == "target 0.99"


def test_pointing_at_a_name_picks_out_its_lines(page):
    page.locator(".legend .key.g1").hover()
    expect(page.locator(".series.g1").first).to_have_css("opacity", "1")
    expect(page.locator(".series.g0").first).not_to_have_css("opacity", "1")


def test_the_page_never_replaces_a_pipe(runs, tmp_path):
    os.mkfifo(tmp_path / "page.html")
    assert "will not be replaced" in refusal(
        "report", runs / "base-0b", "-o", tmp_path / "page.html"
    )
    assert (tmp_path / "page.html").is_fifo()
