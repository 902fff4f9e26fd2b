"""`dlrm report` on sweeps: which runs compare, their order, the verdict and the page."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import sync_playwright
from program import SOURCE, dlrm, summary

FORMATS = SOURCE / "tests/formats"
CLICKS = FORMATS / "release-0.1.0/runs/dot"
CONFIG = """
data: {train: train.csv, valid: valid.csv, label: click, dense: [price], sparse: [user, item]}
model: {embedding_dim: 4, bottom_mlp: [4], top_mlp: [8]}
train: {batch_size: 100, device: cpu}
"""


def draw(seed, rows=400, users=50):
    random = np.random.default_rng(seed)
    columns = {"click": 2, "price": 90, "user": users, "item": 30}
    return pd.DataFrame({name: random.integers(0, most, rows) for name, most in columns.items()})


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("ranking")
    draw(0).to_csv(home / "train.csv", index=False)
    draw(1, users=80).to_csv(home / "valid.csv", index=False)
    (home / "c.yaml").write_text(CONFIG)
    train(home, "base")
    train(home, "users", "data.sparse=[user]")
    return home


def train(home, name, *keys, valid=None, **options):
    if valid is not None:
        valid.to_csv(home / f"{name}.csv", index=False)
        keys = (*keys, f"data.valid={name}.csv")
    keys = (*keys, f"output={name}", "data.cache=cache")
    dlrm("train", "c.yaml", *keys, cwd=home, env={"OMP_NUM_THREADS": "1"}, **options)
    return home / name


def compares(*runs):
    result = dlrm("report", *runs)
    ranked = "in order of" in result.stdout
    assert ranked != ("different data" in result.stderr)
    assert ranked == bool(re.search("undecided|has the best", result.stdout))
    return ranked


def edit(run, change):
    facts = summary(run)
    change(facts)
    (run / "summary.json").write_text(json.dumps(facts))
    return run


def test_the_same_rows_compare_whatever_their_columns(home):
    keys = "data.label=click", "data.dense=[price]", "data.sparse=[user, item]"
    dlrm("convert", "valid.csv", "-o", "valid.h5", *keys, cwd=home)
    recoded = draw(1, users=80).assign(item=lambda frame: frame["item"] % 7, price=1.5)
    runs = [
        train(home, "file", "data.valid=valid.h5", "embedding.modulus=5", "data.dense=[]", ranks=2),
        train(home, "recoded", "data.sparse=[item]", "data.standardize=true", valid=recoded),
    ]
    assert compares(home / "base", home / "users", *runs)
    (runs[1] / "summary.json").unlink()  # its checkpoint tells too
    assert compares(home / "users", runs[1])


def test_other_values_in_the_same_columns_are_ranked_with_a_note(home):
    repriced = train(home, "repriced", valid=draw(1, users=80).assign(price=2))
    assert compares(home / "base", repriced)
    shown = dlrm("report", home / "base", home / "users", repriced).stdout
    assert "The validation data of repriced is not that of base in every value" in shown
    copied = train(home, "copied", "embedding.modulus=7", valid=draw(1, users=80))
    assert "in every value" not in dlrm("report", home / "base", home / "users", copied).stdout


def test_as_many_rows_and_positives_are_not_the_same_rows(home):
    other = draw(2).assign(click=np.random.default_rng(3).permutation(draw(1)["click"]))
    assert not compares(home / "base", train(home, "other", "data.dense=[]", valid=other))


@pytest.mark.parametrize("pattern", ["sorted", "periodic"])
def test_regular_labels_leave_it_to_the_columns(home, pattern):
    places = np.arange(3000)
    labels = (places < 1100 if pattern == "sorted" else places % 7 == 0).astype(int)
    first, second = (draw(seed, 3000).assign(click=labels) for seed in (4, 5))
    run = train(home, f"{pattern}-a", valid=first)
    assert compares(run, train(home, f"{pattern}-b", "data.sparse=[item]", valid=first))
    assert not compares(run, train(home, f"{pattern}-c", "data.sparse=[item]", valid=second))


def test_runs_that_recorded_only_fingerprints(home, tmp_path):
    def old(name, source):
        run = shutil.copytree(home / source, tmp_path / name, symlinks=True)
        return edit(run, lambda facts: facts.pop("scored_rows"))

    base, users = old("base", "base"), old("users", "users")
    assert compares(base, users) and compares(base, home / "users")
    changed = edit(old("changed", "base"), lambda facts: facts["fingerprints"].update(valid="1"))
    assert not compares(base, changed)
    fewer = edit(old("fewer", "users"), lambda facts: facts["valid"].update(normalized_entropy=2))
    assert not compares(base, fewer)
    config = users / "config.yaml"
    config.write_text(config.read_text().replace("valid.csv", "moved.csv"))
    assert not compares(base, users)
    assert compares(home / "base", home / "users", base, users)  # which vouch for them


def test_unseen_ids(home):
    known, valid = draw(0), draw(1, users=80)
    share = {c: f"{100 * (~valid[c].isin(known[c])).mean():.1f}%" for c in ("user", "item")}
    assert share["user"] != share["item"]
    text = dlrm("report", home / "base", home / "users", "-o", home / "page.html").stdout
    rows = [line.split() for line in text.split("never saw")[1].splitlines()[1:4]]
    assert rows[0] == ["unseen", "user", "item"]
    assert sorted(rows[1:]) == [["base", *share.values()], ["users", share["user"], "-"]]
    assert f"<td>{share['user']}</td><td>{share['item']}</td>" in (home / "page.html").read_text()


def forge(source, run, seed, settings, **best):
    """A copy of a run with other settings and results, and without its checkpoints."""
    shutil.copytree(source, run, ignore=shutil.ignore_patterns("checkpoints"))
    config = yaml.safe_load((run / "config.yaml").read_text())
    for key, value in ({"train.seed": seed, "train.select_by": "auto"} | settings).items():
        section, name = key.split(".")
        config[section][name] = value
    (run / "config.yaml").write_text(json.dumps(config))
    return edit(run, lambda facts: facts["best"].update(best))


def sweep(directory, source, key, results, settings=None, **fixed):
    """Returns the printed report of groups with these results, one for each seed."""
    directory = directory / f"sweep{len(list(directory.iterdir()))}"
    for number, (name, values) in enumerate(results.items()):
        for seed, value in enumerate(values):
            own = {"optimizer.lr": 0.1 + number} | (settings or {})
            forge(source, directory / f"{name}-{seed}", seed, own, **{key: value}, **fixed)
    return dlrm("report", directory, "-o", directory / "page.html").stdout, directory / "page.html"


def order_in(text):
    return "".join(dict.fromkeys(re.findall(r"\b([a-d])\1\1-", text)))


@pytest.mark.parametrize(
    ("key", "settings", "order"),
    [("auc", {}, "bcad"), ("log_loss", {"train.select_by": "log_loss"}, "acbd")],
)
def test_the_best_comes_first(tmp_path, key, settings, order):
    results = {"aaa": [0.6], "bbb": [0.5, 0.99], "ccc": [0.7], "ddd": [None]}
    text, page = sweep(tmp_path, CLICKS, key, results, settings)
    assert order_in(text) == order == order_in(page.read_text().split("<h2>")[1])


@pytest.mark.parametrize("errors", [1.98, 2.02])
def test_a_winner_needs_two_standard_errors(tmp_path, errors):
    low, high = np.array([0.70, 0.71, 0.73]), np.array([-0.01, 0.01])
    over_seeds = np.sqrt(low.var(ddof=1) / 3 + high.var(ddof=1) / 2)
    over_rows = np.hypot(0.01, 0.01)
    for error, results in [
        (over_seeds, {"aaa": low, "bbb": high + low.mean() + errors * over_seeds}),
        (over_rows, {"aaa": [0.7], "bbb": [0.7 + errors * over_rows]}),
        (over_rows, {"aaa": [0.7, 0.7], "bbb": [0.7 + errors * over_rows] * 2}),
    ]:
        text, page = sweep(tmp_path, CLICKS, "auc", results, auc_standard_error=0.01)
        verdict = text.splitlines()[-1]
        assert verdict in page.read_text() and f"{error:.4f}" in verdict
        assert ("undecided" in verdict) == (errors < 2) != verdict.startswith("bbb-")
        assert ("dlrm compare" in verdict) == (errors < 2 and error == over_rows)


def test_a_winner_is_clear_of_all(tmp_path):
    results = {"aaa": [0.80, 0.801], "bbb": [0.79, 0.791], "ccc": [0.70, 0.86]}
    assert "undecided: aaa-* and ccc-*" in sweep(tmp_path, CLICKS, "auc", results)[0]


def test_next_items_have_no_auc_and_no_error_without_seeds(tmp_path):
    source = FORMATS / "hstu-run"
    text, page = sweep(tmp_path, source, "ndcg@3", {"aaa": [0.1], "bbb": [0.9]})
    assert order_in(text) == "ba" and "NDCG@3 is undecided" in text and "no known error" in text
    assert "AUC" not in text + page.read_text()
    text, _ = sweep(tmp_path, source, "ndcg@3", {"aaa": [0.1, 0.11], "bbb": [0.9, 0.91]})
    assert "bbb-* has the best validation NDCG@3" in text


def test_a_regression_is_ranked_by_its_lowest_error(home, tmp_path):
    source = train(home, "amounts", "model.loss=mse", "data.label=item", "data.sparse=[user]")
    text, page = sweep(tmp_path, source, "rmse", {"aaa": [9], "bbb": [1]})
    assert order_in(text) == "ba" and "RMSE is undecided" in text
    assert "AUC" not in text + page.read_text()
    text, _ = sweep(tmp_path, source, "rmse", {"aaa": [9, 9.1], "bbb": [1, 1.1]})
    assert "bbb-* has the best validation RMSE, 8 ahead" in text
    assert not compares(source, home / "users")  # another label


@pytest.fixture(scope="module")
def page():
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("no Chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=browser)
        yield chromium.new_page(offline=True, viewport={"width": 1280 - 16, "height": 800})


def with_history(run, losses, aucs, seconds=1):
    with (run / "metrics.jsonl").open("w") as file:
        for step, (loss, auc) in enumerate(zip(losses, aucs, strict=True), 1):
            at = {"step": step, "samples": 100 * step, "seconds": seconds * step, "loss": loss}
            print(json.dumps(at | {"valid": {"rows": 9, "log_loss": loss, "auc": auc}}), file=file)
    times = ["seconds", *(f"seconds_{stage}" for stage in ("training", "evaluating", "saving"))]
    edit(run, lambda facts: facts.update({key: facts[key] * seconds for key in times}))


FALLING, RISING = np.linspace(0.5, 0.45, 10), np.linspace(0.76, 0.79, 10)
WILD = {
    "huge": ("Validation log loss by samples", FALLING * 1e7, RISING, 1),
    "diverged": ("Training loss by samples", [0.5, 0.49, *10.0 ** np.arange(1, 9)], RISING, 1),
    "not a number": ("Validation log loss by samples", [*FALLING[:5], *[None] * 5], RISING, 1),
    "chance": ("Validation AUC by samples", FALLING, [0.76, *[0.5] * 9], 1),
    "slow": ("Validation AUC by time", FALLING, RISING, 300),
}


@pytest.mark.parametrize("kind", WILD)
def test_a_wild_run_does_not_flatten_a_plot(page, tmp_path, kind):
    title, *history = WILD[kind]
    with_history(forge(CLICKS, tmp_path / "tame", 0, {"optimizer.lr": 1}), FALLING, RISING)
    with_history(forge(CLICKS, tmp_path / "wild", 0, {"optimizer.lr": 2}), *history)
    dlrm("report", tmp_path, "-o", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    figure = page.locator("figure", has=page.get_by_label(title))
    tame, wild = figure.locator(".series").all()
    chart, line = figure.locator("svg").first.bounding_box(), tame.bounding_box()
    assert line["width"] > 0.4 * chart["width"] and line["height"] > 0.4 * chart["height"]
    assert (tame.locator(".cut").count(), wild.locator(".cut").count()) == (0, 1)
    mark = wild.locator(".cut").bounding_box()
    assert (
        0 < mark["x"] - chart["x"] < chart["width"] and 0 < mark["y"] - chart["y"] < chart["height"]
    )
    assert re.fullmatch(r"Cut off: wild \(.*\)", figure.locator(".note").inner_text())
    assert ("(cut off)" in page.locator(".times").inner_text()) == (kind == "slow")


@pytest.mark.parametrize(("tame_runs", "cuts"), [(1, 0), (2, 1)])
def test_a_poor_run_is_cut_off_only_beside_several_better_ones(tmp_path, tame_runs, cuts):
    for lr, aucs in enumerate([[0.685] * 10, *[RISING] * tame_runs], 1):
        with_history(forge(CLICKS, tmp_path / f"lr{lr}", 0, {"optimizer.lr": lr}), FALLING, aucs)
    dlrm("report", tmp_path, "-o", tmp_path / "page.html")
    figure = (tmp_path / "page.html").read_text().split("Validation AUC by samples</figcaption>")[1]
    assert figure.split("</figure>")[0].count("Cut off: lr1 (to 0.685)") == cuts


CLIPPED = """() => {
    const scrolls = [...document.querySelectorAll('html, div, figure, th, td, p')].filter(
        box => box.scrollWidth > box.clientWidth + 1 ||
            (box.tagName != 'HTML' && box.scrollHeight > box.clientHeight + 1))
    const spills = [...document.querySelectorAll('svg text')].filter(text => {
        const own = text.getBoundingClientRect(), box = text.closest('svg').getBoundingClientRect()
        return own.left < box.left - 1 || own.right > box.right + 1 || own.top < box.top - 1
    })
    return [...scrolls, ...spills].map(element => element.outerHTML.slice(0, 200))
}"""


@pytest.mark.parametrize("source", [CLICKS, FORMATS / "tasks-run", FORMATS / "hstu-run"])
def test_nothing_is_clipped_at_1280_pixels(page, tmp_path, source):
    counts = "steps", "batch_size", "log_every", "eval_every", "patience"
    counts += "checkpoint_every", "time_limit", "timeout"
    unseen = {f"a_rather_long_name_of_column_{c}": c / 40 for c in range(20)}
    unseen |= {f"C{c}": c / 400 for c in range(40)}
    for number in range(16):
        group = number // 2
        settings = {f"train.{key}": 900000 + group for key in counts}
        settings["data.cache"] = f"/a/long/path/{'W' * 70}/{group}"
        name = f"{group}_{'deepfm_with_WIDE_MLP_and_many_words_' * 3}seed{number % 2}"
        run = forge(source, tmp_path / name, number % 2, settings)
        edit(run, lambda facts: facts["valid"].update(unseen=unseen))
        if source == CLICKS:
            with_history(run, FALLING * (123456 + number), RISING, seconds=700)
    dlrm("report", tmp_path, "-o", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert page.evaluate(CLIPPED) == []
    titles = page.locator("tr:first-child th").all_inner_texts()
    assert {*unseen, *settings} <= set(titles)
