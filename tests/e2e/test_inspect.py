import json
import os
import shutil

import logs
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import yaml
from logs import HEADER, convert, save, text
from program import dlrm, summary
from runs import ONE_THREAD


def inspect(*arguments):
    return json.loads(dlrm("inspect", *arguments, "--json").stdout)


def test_figures_match_numpy(tmp_path):
    data = logs.criteo(900)
    halves = [
        logs.save_criteo(tmp_path / f"{i}.tsv", logs.rows_of(data, slice(i, i + 450)))
        for i in (0, 450)
    ]
    found = inspect(*halves)
    assert found | {"config": ""} == inspect(convert(*halves)) | {"config": ""}
    assert found["rows"] == 900 and found["click_rate"] == pytest.approx(data["label"].mean())
    assert [column["name"] for column in found["columns"]] == HEADER
    present = [values[~np.isnan(values)] for values in data["dense"].T]
    present += [ids[ids != 0] for ids in data["sparse"].T]
    for column, values in zip(found["columns"][1:], present, strict=True):
        assert column["missing"] == pytest.approx(1 - len(values) / 900)
        assert (column["min"], column["max"]) == (values.min(), values.max())
        assert column["distinct"] == len(set(values)) and column["distinct_is_exact"]


def test_many_ids_are_estimated(tmp_path):
    path = save(tmp_path / "log.csv", "y,a\n" + "".join(f"1,{i}\n" for i in range(1_200_000)))
    found = inspect(path, "data.label=y", "data.sparse=[a]")
    assert not found["columns"][1]["distinct_is_exact"]
    assert found["columns"][1]["distinct"] == pytest.approx(1_200_000, rel=0.01)
    assert "'a' is unique per row" in found["warnings"][0]


def test_the_click_rate_of_named_classes(tmp_path):
    path = save(tmp_path / "log.csv", "y,a\nyes,1\nno,2\nno,2\nno,3\n")
    found = inspect(path, "data.label=y", "data.sparse=[a]")
    assert (found["classes"], found["click_rate"]) == (["no", "yes"], 0.25)


def shop(rows):
    rng = np.random.default_rng(0)
    for row in range(rows):
        price, colour = rng.uniform(1, 99), rng.choice(["red", "blue", "green"])
        bought = (price < 40) == (colour == "red")
        seen = "|".join(map(str, rng.integers(0, 30, rng.integers(0, 4))))
        time = f"2024-05-01 {row // 60:02}:{row % 60:02}"
        user = rng.integers(1000, 1200)
        yield [f"r{row}", time, user, colour, f"{price:.2f}", seen, 1, "won" if bought else "lost"]


@pytest.mark.parametrize("has_header", [True, False])
def test_a_proposed_config_trains(tmp_path, has_header):
    names = ["request", "time", "userId", "colour: #1\nx", "price", "seen", "one", "result"]
    save(tmp_path / "shop.csv", text([names] * has_header + list(shop(1400)), ";"))
    result = dlrm("inspect", "shop.csv", cwd=tmp_path)
    names = names if has_header else [f"column{i + 1}" for i in range(8)]
    assert f"'{names[0]}' is unique per row" in result.stderr
    data = yaml.safe_load(result.stdout)["data"]
    assert (data["label"], data["positive"], data["row_id"]) == (names[7], "lost", names[0])
    assert data["bags"] == [names[5]] and names[4] in data["dense"] and names[3] in data["sparse"]
    assert {names[1], names[6]}.isdisjoint(data["dense"] + data["sparse"])
    assert (names[2] in data["sparse"]) == has_header
    save(tmp_path / "shop.yaml", result.stdout)
    dlrm(
        "train",
        "shop.yaml",
        "train.device=cpu",
        cwd=tmp_path,
        env=ONE_THREAD,
    )
    assert summary(tmp_path / "runs/first")["best"]["auc"] > 0.95


def test_malformed_rows_of_an_unknown_table_are_pointed_out(tmp_path):
    found = inspect(save(tmp_path / "log.csv", "click,a\n1,x\n0,y\n1\n0,x\n"))
    assert found["rows"] == 3 and "log.csv:4:" in found["warnings"][0]


def test_a_table_of_one_column_is_pointed_out(tmp_path):
    found = inspect(save(tmp_path / "log.txt", "click~a\n0~x\n1~y\n"))
    assert "data.separator=space" in found["warnings"][0]


def test_a_proposal_keeps_the_keys_that_were_given(tmp_path):
    path = save(tmp_path / "log.txt", "click a price\nno x 1,234\nyes y -999\nno y 2,500\n")
    given = {"separator": " ", "header": True, "decimal": "comma", "missing": ["-999"]}
    given["positive"] = "no"
    found = inspect(path, *(f"data.{key}={json.dumps(value)}" for key, value in given.items()))
    assert given.items() <= yaml.safe_load(found["config"])["data"].items()
    assert found["click_rate"] == 2 / 3
    data = logs.load(convert(path, "--config", save(tmp_path / "log.yaml", found["config"])))
    assert data["label"].tolist() == [1, 0, 1]
    np.testing.assert_array_equal(data["dense"][:, 0], np.float32([1.234, np.nan, 2.5]))


def proposed(folder, *arguments, **columns):
    """The config and the warnings for a CSV file of these columns."""
    path = save(folder / "log.csv", text([columns, *zip(*columns.values(), strict=True)], ","))
    found = inspect(path, *arguments)
    return yaml.safe_load(found["config"]), found


def accepts(folder, *paths):
    """Trains the output of `inspect` as it is, but for one step, and returns it."""
    output = dlrm("inspect", *paths, cwd=folder, env=ONE_THREAD).stdout
    save(folder / "proposed.yaml", output)
    keys = "train.device=cpu", "train.steps=1", "train.checkpoint_every=never"
    result = dlrm("train", "proposed.yaml", *keys, cwd=folder, env=ONE_THREAD, status=None)
    assert result.returncode == 0, output + result.stderr
    return yaml.safe_load(output)


def pick(random, values, rows):
    return [values[i] for i in random.integers(0, len(values), rows)]


def lists(random, rows, items, show, lengths=(1, 6)):
    return [show(pick(random, items, random.integers(*lengths))) for _ in range(rows)]


GENRES = ["Action", "Comedy", "Drama", "Film Noir", "Horror", "War"]
WORDS = ["the", "film", "was", "good", "and", "long", "not", "funny", "plot", "is", "thin"]
EPOCH = 1_700_000_000
# What a column is, whether `inspect` must say that it is unsure or leaves it out, and its cells.
COLUMNS = {
    "spaced": ("bag space", False, lambda r, n: lists(r, n, "123456", " ".join)),
    "commas": ("bag comma", False, lambda r, n: lists(r, n, "123456", ",".join)),
    "coded": (
        "bag comma",
        False,
        lambda r, n: lists(r, n, ["a1", "b2", "c3", "d4", "e5", "f6"], ", ".join),
    ),
    "barred": ("bag |", False, lambda r, n: lists(r, n, GENRES, "|".join)),
    "worded": ("bag comma", False, lambda r, n: lists(r, n, GENRES, ",".join)),
    "colours": (
        "bag space",
        True,
        lambda r, n: lists(r, n, ["red", "tan", "blue", "grey", "pink", "jet"], " ".join),
    ),
    "python": ("bag", False, lambda r, n: lists(r, n, GENRES, str, (0, 4))),
    "numpy": ("bag", False, lambda r, n: lists(r, n, range(6), lambda x: str(np.array(x)))),
    "vector": (
        "dense",
        False,
        lambda r, n: list(map(str, r.normal(size=(n, 3)).round(3).tolist())),
    ),
    "spread": (
        "dense space",
        False,
        lambda r, n: [" ".join(map(str, x)) for x in r.random((n, 4))],
    ),
    "ragged": ("unused", True, lambda r, n: lists(r, n, [0.5, 1.25, 3.0], str)),
    "nested": ("unused", True, lambda r, n: lists(r, n, [[1], [2, 3]], str)),
    "review": ("unused", True, lambda r, n: lists(r, n, WORDS, " ".join, (4, 12))),
    "city": (
        "sparse",
        False,
        lambda r, n: pick(r, ["New York", "San Jose", "San Diego", "Oslo", "Paris, Texas"], n),
    ),
    "person": (
        "sparse",
        True,
        lambda r, n: lists(r, n, ["Ann", "Lee", "Kim", "Ray", "Jo"], " ".join, (2, 3)),
    ),
    "price": (
        "dense",
        False,
        lambda r, n: [f"{x:.2f}".replace(".", ",") for x in r.random(n) * 99],
    ),
    "cost": (
        "dense",
        True,
        lambda r, n: ["free" if i == 3 else str(x) for i, x in enumerate(r.random(n))],
    ),
    "iso": (
        "unused",
        False,
        lambda r, n: [f"2024-05-01 10:{i // 60:02}:{i % 60:02}" for i in range(n)],
    ),
    "spelt": (
        "unused",
        False,
        lambda r, n: [f"May {1 + i % 28}, {1990 + i // 28}" for i in range(n)],
    ),
    "timestamp": ("unused", False, lambda r, n: EPOCH + np.arange(n) // 50),
    "ts_ms": ("unused", False, lambda r, n: EPOCH * 10**3 + r.integers(0, 10**9, n)),
    "event_time": ("unused", False, lambda r, n: EPOCH * 10**6 + r.integers(0, 10**12, n)),
    "createdAt": ("unused", False, lambda r, n: EPOCH * 10**9 + r.integers(0, 10**15, n)),
    "t": ("unused", True, lambda r, n: EPOCH + r.random(n) * 1e6),
    "user_id": ("sparse", False, lambda r, n: np.r_[7, 7, 8 + np.arange(n)][:n]),
    "itemId": ("sparse", False, lambda r, n: EPOCH + r.integers(0, 90, n)),
    "user_age": ("dense", False, lambda r, n: r.integers(18, 30, n)),
    "rounded_id": ("unused", True, lambda r, n: pick(r, ["7.3e+18", "7.4e+18"], n)),
    "grouped": ("dense", False, lambda r, n: [f"{x:,}.50" for x in r.integers(1, 5000, n)]),
    "gender": ("sparse", False, lambda r, n: pick(r, "MF", n)),
    "same": ("unused", False, lambda r, n: [1] * n),
    "blank": ("unused", False, lambda r, n: [""] * n),
}


def test_each_kind_of_column_gets_its_role(tmp_path):
    random = np.random.default_rng(0)
    columns = {name: make(random, 300) for name, (_, _, make) in COLUMNS.items()}
    config, found = proposed(tmp_path, click=pick(random, "01", 300), **columns)
    separators = config["data"]["bag_separator"]
    for column in found["columns"][1:]:
        name = column["name"]
        role = f"{column['role']} {separators.get(name, '')}".strip()
        doubted = any(f"'{name}'" in line and "unique" not in line for line in found["warnings"])
        assert (name, role, doubted) == (name, *COLUMNS[name][:2])
        assert column["role"] != "bag" or column["distinct"] == 6
    save(tmp_path / "log.yaml", found["config"])
    data = logs.load(convert(tmp_path / "log.csv", "--config", tmp_path / "log.yaml"))
    assert {len(set(data[f"bags/{bag}/ids"])) for bag in config["data"]["bags"]} == {6}
    vectors = list(map(json.loads, columns["vector"])), np.loadtxt(columns["spread"])
    np.testing.assert_allclose(data["dense"][:, :7], np.hstack(vectors), 1e-6)


RATINGS = [1, 2, 3, 4, 5, 4]


@pytest.mark.parametrize(
    ("columns", "label", "keys", "sure"),
    [
        ({"rating": RATINGS, "gender": "MF"}, "rating", {"loss": "mse"}, True),
        ({"stars": [0.5, 3, 4.5, 5], "verified": "01"}, "stars", {"loss": "mse"}, True),
        ({"a": RATINGS, "gender": "01"}, "a", {"loss": "mse"}, False),
        ({"paid": "001", "gender": "01"}, "paid", {}, False),
        ({"paid": "001", "colour": ["red", "blue"]}, "paid", {}, False),
        ({"isPurchased": "001", "seen": "01"}, "isPurchased", {}, True),
        ({"Click": "001", "liked": "01"}, "Click", {}, False),
        ({"label": "12", "gender": "MF"}, "label", {"positive": "2"}, True),
        ({"label": ["yes", "Yes", "no"]}, "label", {"positive": "yes"}, True),
        ({"label": ["cat", "dog", "None"]}, "label", {"classes": 3}, True),
        ({"label": "0123"}, "label", {"classes": 4}, True),
        ({"label": [0, 0.25, 1]}, "label", {"loss": "bce"}, True),
        ({"label": ["0", "1", "", "1"]}, "label", {"max_bad_rows": 15}, False),
        ({"label": ["1", "", ""]}, "label", {"positive": "1"}, False),
        ({"target": [-1, 0, 1]}, "target", {"loss": "mse"}, False),
    ],
)
def test_the_label_and_its_task(tmp_path, columns, label, keys, sure):
    columns = {name: (list(cells) * 30)[:60] for name, cells in columns.items()}
    config, found = proposed(tmp_path, user=np.arange(60) % 7, item=np.arange(60) % 9, **columns)
    settings = config["data"] | config.get("model", {})
    names = settings.keys() & {"loss", "classes", "positive", "max_bad_rows"}
    assert (settings["label"], {name: settings[name] for name in names}) == (label, keys)
    assert (found["warnings"] == []) == sure


def test_the_label_by_another_name_is_no_feature(tmp_path):
    clicks = np.random.default_rng(0).integers(0, 2, 200)
    columns = {"user": np.arange(200) % 7, "nonclk": 1 - clicks, "page": 5 + clicks, "clk": clicks}
    config, found = proposed(tmp_path, **columns)
    assert config["data"]["sparse"] == ["user", "page"]
    assert sum("tells the label 'clk'" in line for line in found["warnings"]) == 2


def test_an_empty_label_beside_one_value_is_class_0(tmp_path):
    _, found = proposed(tmp_path, user=range(30), click=["1", "", ""] * 10)
    config = save(tmp_path / "log.yaml", found["config"])
    data = logs.load(convert(tmp_path / "log.csv", "--config", config))
    assert data["label"].tolist() == [1, 0, 0] * 10


LABELS = [
    "01", "1", "12", "12345", [-1, 1], [-1, 0], [-1, 0, 1], [0.5, 2.5], [0.1, 0.9],
    ["TRUE", "false"], ["no", "yes"], ["a", "b", "?", "None"], ["0", "1", "NA", "1"],
    ["1", "2", "3+"], range(700), [f"c{i}" for i in range(700)], [10**9, 10**12, 7],
    ["1,000", "25"], ["x", "", ""],
]  # fmt: skip
NAMES = [
    "a/b", "a.b", "x: y", "a #1", "[z]", "größe", "null", "a,b", 'say "x"', "*", "~", "A b", "a b",
    "", "user", "user", "price", "price_bucket", "id", "n" * 1200, "tags", "time", "y",
]  # fmt: skip


@pytest.mark.parametrize("seed", range(400 if os.environ.get("DLRM_SLOW_TESTS") else 38))
def test_the_proposal_for_a_random_table_trains(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([12, 60, 400]))
    kinds = pick(random, list(COLUMNS), random.integers(1, 7))
    header = [kind if random.random() < 0.6 else pick(random, NAMES, 1)[0] for kind in kinds]
    columns = [list(COLUMNS[kind][2](random, rows)) for kind in kinds]
    header += ["visitor", "label"]
    columns += [pick(random, "uvw", rows), pick(random, LABELS[seed % len(LABELS)], rows)]
    if seed % 5 == 4:
        arrays = [pyarrow.array(column) for column in columns]
        pyarrow.parquet.write_table(pyarrow.table(arrays, header), tmp_path / "log")
    else:
        save(tmp_path / "log", text([header, *zip(*columns, strict=True)], ",;\t"[seed % 3]))
    assert accepts(tmp_path, "log")["data"]["label"] == "label"


def test_the_proposal_for_criteos_layout_trains(tmp_path):
    log = logs.save_criteo(tmp_path / "day.tsv", logs.criteo(300))
    for path in log, convert(log):
        data = accepts(tmp_path, path)["data"]
        assert data["train"] == [str(path)] and "dense_transform" not in data
        shutil.rmtree(tmp_path / "runs")
