import json

import logs
import numpy as np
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
    assert found == inspect(convert(*halves))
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
    found = inspect(save(tmp_path / "log.txt", "click a\n0 x\n1 y\n"))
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
