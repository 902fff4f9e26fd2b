"""What training says of data and results that look wrong, and that it is silent on sound ones."""

import re
from pathlib import Path

import numpy as np
import pytest
from program import real_data, summary, warnings_of
from runs import lines, write_data
from tiny import write

pytestmark = pytest.mark.usefixtures("in_tiny")


def table(path="log.csv", **columns):
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    write(path, "\n".join([",".join(columns), *rows, ""]))


def planned(*keys, **options):
    return warnings_of("plan", "c.yaml", *keys, **options).splitlines()


def trained(*keys, **options):
    return warnings_of("train", "c.yaml", *keys, **options).splitlines()


def test_two_ranks_warn_once_and_as_the_plan_does():
    row = np.arange(400)
    table(y=(row >= 360) * 1, u=row % 8 * 100, logit=-1.5 - row % 7)
    keys = ["data.dense=[logit]", "data.valid_fraction=0.1", "embedding.modulus=100"]
    found = planned(*keys)
    expected = [
        "all 360 training rows are of one class, 0, in the column 'y'.*--shuffle",
        "all 40 validation rows are of one class, 1, in the column 'y'.*--shuffle",
        r"log1p makes negative values 0 in the column 'logit' \(100% .*dense_transform=none",
        "8 ids of 'u' share 1 row under the modulus 100, .* embedding.modulus",
    ]
    assert all(re.search(*pair) for pair in zip(expected, found, strict=True))
    assert trained(*keys, "train.steps=1", ranks=2)[:4] == found
    assert not set(found) & set(trained(*keys, "train.steps=2"))


def test_a_log_of_clicks_alone_gets_one_warning():
    table(y=["yes"] * 100, u=range(100))
    (found,) = planned("data.valid_fraction=0.1", "data.positive=yes")
    assert "90 training rows are of one class, 'yes'" in found and "shuffle" not in found


def test_each_task_is_judged_by_the_rows_that_have_its_label():
    table(a=[0, 1] * 50, b=["", 1] * 50, c=[2.5] * 100, u=range(100))
    table("valid.csv", a=[0] * 10, b=[0, 1] * 5, c=range(10), u=range(10))
    tasks = "tasks={a: {loss: bce}, b: {loss: bce}, c: {loss: mse}}"
    a, b, c = planned("data.label=null", tasks, "data.valid=valid.csv")
    assert "10 validation rows of the task a are of one class, 0" in a and "data.valid" in a
    assert "50 training rows of the task b are of one class, 1" in b
    assert "100 training rows of the task c have one value, 2.5" in c


@pytest.mark.parametrize("clicks", [0, 1])
def test_a_rare_class_that_the_first_sample_misses_is_found(clicks):
    label = np.zeros(100_000, np.float32)
    label[-1] = clicks
    write_data("rare.h5", label=label, sparse=np.ones((len(label), 1), np.uint64))
    found = planned("data.train=rare.h5", "data.label=null", "data.sparse=null")
    assert ["all 100000 training rows" in line for line in found] == [True] * (1 - clicks)


RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(3, 1000)
DENSE = {
    "signed": RANDOM.normal(0, 5, 1000),
    "vote": RANDOM.integers(-1, 2, 1000),
    "sign": RANDOM.choice([-1, 1], 1000),
    "marked": np.where(RANDOM.random(1000) < 0.12, RANDOM.integers(-3, 0, 1000), COUNTS),
    "refunds": np.where(RANDOM.random(1000) < 0.01, -7.5, COUNTS),
    "tiny": RANDOM.random(1000) * 1e-9,
    "time": 1.7e9 + RANDOM.random(1000) * 1e5,
    "outlier": np.r_[1e12, COUNTS[1:]],
    "constant": np.full(1000, -4),
    "empty": [""] * 1000,
}


@pytest.mark.parametrize(
    ("keys", "flattened"),
    [
        ("", "signed vote tiny time"),
        ("standardize=true", "signed vote tiny"),
        ("dense_transform=log_plus3", "signed tiny time"),
        ("dense_transform=none", ""),
        ("dense_transformed=true", ""),
        ("dense_transform=none standardize=true", "outlier"),
        ("dense_transform=none standardize=true buckets=32", ""),
    ],
)
def test_dense_values_that_are_flattened(keys, flattened):
    table(y=[0, 1] * 500, u=COUNTS, **DENSE)
    found = planned(f"data.dense=[{','.join(DENSE)}]", *(f"data.{key}" for key in keys.split()))
    assert re.findall(r"'(\w+)'", "".join(found)) == flattened.split()


def test_a_modulus_is_held_against_chance():
    """Seeded: random and consecutive ids never fire, at any load, and ids in strides always do."""
    random, rows = np.random.default_rng(1), 4000
    columns, tables, folded = {}, [], []
    for case in range(90):
        count, modulus = int(4 ** random.uniform(2, 6)), 8 * int(4 ** random.uniform(1, 9))
        ids = [
            random.integers(0, 2**62, count),
            random.integers(0, 2**40) + np.arange(count),
            random.permutation(10 * count)[:count] * max(modulus // 4, 8),
        ][case % 3]
        columns[f"c{case}"] = np.resize(ids, rows)
        tables.append(f"c{case}: {{modulus: {modulus}}}")
        if case % 3 == 2:
            used = np.unique(columns[f"c{case}"])
            folded.append((str(len(used)), f"c{case}", str(len(np.unique(used % modulus)))))
    table(y=np.arange(rows) % 2, **columns)
    keys = f"data.sparse=[{','.join(columns)}]", f"embedding.tables={{{', '.join(tables)}}}"
    found = "\n".join(planned(*keys))
    assert re.findall(r"(\d+) ids of '(\w+)' share (\d+) row", found) == folded
    assert "set embedding.tables.c2.modulus" in found


def test_columns_that_share_a_table_are_folded_together():
    row = np.arange(200)
    table(y=row % 2, u=row % 50, x=row, seen=[f"{1000 + i % 50}|{2000 + i % 50}" for i in row])
    keys = ["data.bags=[seen]", "data.dense=[x]", "data.buckets=4"]
    (found,) = planned(*keys, "embedding.tables={both: {columns: [u, seen], modulus: 1000}}")
    assert "150 ids of 'u' and 'seen' share 50 rows" in found


def noise(rows=2000):
    """`y` is random, and `x` gives `z` away."""
    random = np.random.default_rng(2)
    y, z, u = (
        random.integers(0, 2, rows),
        random.integers(0, 2, rows),
        random.integers(0, 900, rows),
    )
    table(y=y, z=z, u=u, x=z, amount=random.normal(size=rows))
    return ["data.valid_fraction=0.3", "optimizer.lr=0.02", "train.batch_size=64"]


def test_a_rising_loss_is_said_once_also_across_a_resume():
    keys = noise()
    whole = [line for line in trained(*keys, "train.epochs=7", "output=whole") if "rising" in line]
    losses = [line["valid"]["log_loss"] for line in lines(Path("whole")) if "valid" in line]
    assert len(whole) == 1 and f"from a log loss of {min(losses):.5g}" in whole[0]
    parts = [line for n in (3, 6, 7) for line in trained(*keys, f"train.epochs={n}")]
    assert [line for line in parts if "rising" in line] == whole


def test_the_task_that_learns_nothing_is_named():
    tasks = "tasks={y: {loss: bce}, z: {loss: bce}, amount: {loss: mse}}"
    found = trained(
        *noise(),
        "data.label=null",
        "data.sparse=[u,x]",
        tasks,
        "train.epochs=8",
        "optimizer.lr=0.1",
    )
    assert sorted(re.search(r"(loss|AUC) of the task \w+", line)[0] for line in found) == [
        "AUC of the task y",
        "loss of the task amount",
    ]
    assert f"is {summary('run')['valid']['tasks']['y']['auc']:.3f}" in found[-1]


def test_chance_is_judged_on_the_test_rows_but_not_after_a_trial():
    keys = [*noise(), "data.valid_fraction=0", "data.test_fraction=0.3"]
    assert trained(*keys, "train.steps=8") == []
    assert "the final test AUC is" in trained(*keys, "train.epochs=1", "output=epoch")[0]


def test_overfitting_that_patience_ends_is_no_fault():
    random = np.random.default_rng(3)
    x = random.integers(0, 2, 2000)
    table(y=x ^ (random.random(2000) < 0.25), x=x, u=random.integers(0, 900, 2000))
    keys = ["data.valid_fraction=0.3", "data.sparse=[u,x]", "train.epochs=9", "train.batch_size=64"]
    assert trained(*keys, "train.patience=2") == [] and summary("run")["ended_by"] == "patience"
    assert "keeps rising" in trained(*keys, "train.patience=0")[0]


@pytest.mark.parametrize(
    ("preset", "data"),
    [
        ("criteo-terabyte", "generated:criteo-terabyte,rows=4000000000"),
        ("criteo-terabyte-paper", "generated:criteo-terabyte,rows=300000"),
        ("criteo-terabyte", "criteo-terabyte/day_0-head.tsv.gz"),
        ("criteo-terabyte-paper", "criteo-kaggle/valid.tsv.gz"),
        ("own-data", "forms/criteo-saved-by-pandas.txt"),
    ],
)
def test_criteos_negatives_and_moduli_are_sound(preset, data):
    data = data if data.startswith("generated") else real_data(data)
    assert warnings_of("plan", preset, f"data.train={data}", "train.steps=1") == ""
