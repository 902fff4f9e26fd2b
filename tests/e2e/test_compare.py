"""`dlrm compare`, against the definitions in float64 and a paired bootstrap."""

import csv
import io
import json
import math

import numpy as np
import pytest
from program import BUILD, SOURCE, dlrm, refusal

NO_LABEL = 2
FORMATS = SOURCE / "tests/formats"


def shares_below(scores, others):
    others = np.sort(others)
    doubled = np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")
    return doubled / (2 * len(others))


def expected(classes, a, b, groups=None):
    """DeLong's test as var(A) + var(B) - 2 cov(A, B), or with groups Obuchowski's."""
    one, zero = classes == 1, classes == 0
    v10 = np.array([shares_below(s[one], s[zero]) for s in (a, b)])
    v01 = np.array([1 - shares_below(s[zero], s[one]) for s in (a, b)])
    aucs, m, n = v10.mean(axis=1), one.sum(), zero.sum()
    if groups is None:
        covariance = np.cov(v10) / m + np.cov(v01) / n
    else:
        names = np.unique(groups[one | zero])
        i, i10, i01 = len(names), len(set(groups[one])), len(set(groups[zero]))
        x, y = (
            np.array([np.bincount(np.searchsorted(names, groups[own]), row, i) for row in centred])
            for own, centred in ((one, v10 - aucs[:, None]), (zero, v01 - aucs[:, None]))
        )
        s10, s01 = x @ x.T * i10 / ((i10 - 1) * m), y @ y.T * i01 / ((i01 - 1) * n)
        s11 = x @ y.T * i / (i - 1)
        covariance = s10 / m + s01 / n + (s11 + s11.T) / (m * n)
    error = math.sqrt(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1])
    return {
        "auc_a": aucs[0],
        "auc_b": aucs[1],
        "difference": aucs[1] - aucs[0],
        "standard_error": error,
        "p_value": math.erfc(abs(aucs[1] - aucs[0]) / error / math.sqrt(2)),
    }


def assert_matches(result, wanted):
    assert {key: result[key] for key in wanted} == pytest.approx(wanted, rel=1e-8, abs=1e-14)


def draw(seed, count, users, rate=0.3, shape=lambda scores: scores, skew=1):
    """Each model errs by user, so that a user's rows are far from independent."""
    random = np.random.default_rng(seed)
    user = (random.random(count) ** skew * users).astype(int)
    chance = np.clip(rate * random.exponential(size=users), 0, 0.98)[user]
    classes = (random.random(count) < chance).astype("u1")
    shared = random.normal(size=count) + classes
    a, b = (shape(shared + random.normal(size=users)[user]).astype("f4") for _ in "ab")
    return classes, a, b, random.integers(0, 2**64, users, dtype="u8")[user]


def measure(directory, cases, ranks=1):
    paths = [directory / f"{index}.bin" for index in range(len(cases))]
    for path, (classes, a, b, *groups) in zip(paths, cases, strict=True):
        names = np.array(groups[0] if groups else classes, "u8")
        header = np.array([len(classes), len(groups)], "i8")
        arrays = [header, names, np.array([a, b], "f4"), np.array(classes, "u1")]
        path.write_bytes(b"".join(array.tobytes() for array in arrays))
    env = {"OMP_NUM_THREADS": "2" if ranks == 1 else "1"}
    output = dlrm(*paths, ranks=ranks, program=BUILD / "tests/paired_rows", env=env).stdout
    return [json.loads(line) for line in output.splitlines()]


def test_random_shapes_match_the_definitions_with_the_same_bits_on_three_ranks(tmp_path):
    extremes = np.array([-np.inf, -3e38, -1e-44, -0.0, 0, 1e-44, 30, 3e38, np.inf])
    shapes = [lambda s: s, np.round, np.sign, lambda s: extremes[np.clip(s + 4, 0, 8).astype(int)]]
    random = np.random.default_rng(0)
    grouped = [draw(0, 200_000, 50, 0.1, skew=60)]  # most rows are one user's
    for seed in range(1, 17):
        count, users = random.integers(100, 4000), int(10 * 500 ** random.random())
        rows = draw(seed, count, users, random.choice([0.1, 0.5, 4]), shapes[seed % 4])
        rows[0][random.random(count) < 0.3 * (seed % 3 == 0)] = NO_LABEL
        grouped.append(rows)
    cases = grouped + [rows[:3] for rows in grouped]
    results = measure(tmp_path, cases)
    for result, rows in zip(results, cases, strict=True):
        assert_matches(result, expected(*rows))
    assert measure(tmp_path, cases, ranks=3) == results


def bootstrap_error(classes, a, b, units):
    random, count = np.random.default_rng(1), units.max() + 1
    ranks, differences = [np.unique(s, return_inverse=True)[1] for s in (a, b)], []
    for _ in range(1500):
        times = np.bincount(random.integers(0, count, count), minlength=count)[units]
        aucs = []
        for rank in ranks:
            zeros, ones = (np.bincount(rank, times * (classes == c)) for c in (0, 1))
            aucs.append(ones @ (zeros.cumsum() - zeros / 2) / (ones.sum() * zeros.sum()))
        differences.append(aucs[1] - aucs[0])
    return np.std(differences, ddof=1)


def test_it_agrees_with_a_paired_bootstrap_of_rows_and_of_groups(tmp_path):
    *rows, groups = draw(1, 4000, 200, shape=lambda scores: np.round(scores, 1))
    by_rows, by_groups = (r["standard_error"] for r in measure(tmp_path, [rows, [*rows, groups]]))
    users = np.unique(groups, return_inverse=True)[1]
    assert by_rows == pytest.approx(bootstrap_error(*rows, np.arange(4000)), rel=0.06)
    assert by_groups == pytest.approx(bootstrap_error(*rows, users), rel=0.06)
    assert by_groups > 1.5 * by_rows


def test_edges(tmp_path):
    classes, a, b, groups = draw(2, 300, 20)
    cases = {
        "one order": ((classes, a, 2 * a, groups), [0, 0, 1]),
        "certain": ((classes, 0 * a, classes), [0.5, 0, 0]),
        "one class": ((0 * classes, a, b), [None, None, None]),
        "no rows": (([], [], [], []), [None, None, None]),
        "one click": (([0, 1, 0], [0, 1, 2], [0, 2, 1]), [0.5, None, None]),
        "one group": (([0, 1, 0, 1], [0, 0, 0, 0], [0, 1, 0, 1], [7] * 4), [0.5, None, None]),
    }
    results = measure(tmp_path, [rows for rows, _ in cases.values()])
    for (name, (_, wanted)), result in zip(cases.items(), results, strict=True):
        assert [result[key] for key in ("difference", "standard_error", "p_value")] == wanted, name


CONFIG = """data: {train: log.csv, sparse: [user, item], cache: cache}
model: {top_mlp: [8], embedding_dim: 4, interaction: cat}
optimizer: {lr: 0.05}
train: {epochs: 2, batch_size: 64, device: cpu}
"""
LIKE, BUY = "like: {label: like, loss: bce}", "buy: {label: buy, loss: bce}"
RUNS = {
    "a": ["data.label=like", "data.group=user", "data.dense=[age]"],
    "b": ["data.label=like", "data.sparse=[item]", "data.dense=[price]", "train.batch_size=50"],
    "shop": ["data.label=like", "data.group=shop", "data.weight=price"],
    "four": ["data.label=stars", "data.positive=[4,5]"],
    "five": ["data.label=stars", "data.positive=5"],
    "stars": ["data.label=stars", "model.loss=mse"],
    "three": [f"tasks={{stars: {{label: stars, loss: mse}}, {LIKE}, {BUY}}}"],
    "two": [f"tasks={{{BUY}, {LIKE}}}", "train.batch_size=37"],
}


def write_log(path, log):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([log.keys(), *zip(*log.values(), strict=True)])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    directory, random, count = tmp_path_factory.mktemp("compare"), np.random.default_rng(3), 1003
    user, item = random.integers(0, 60, count), random.integers(0, 12, count)
    taste = random.normal(size=60)[user] + random.normal(size=12)[item]
    like, buy = ((taste + random.normal(size=count) > edge).astype(int) for edge in (0, 1))
    log = {
        "like": like,
        "buy": np.where(random.random(count) < 0.3, "", buy.astype(str)),
        "stars": 1 + 2 * like + random.integers(0, 3, count),
        "user": user,
        "item": item,
        "shop": user % 7,
        "age": user % 5,
        "price": 1 + item % 3,
    }
    write_log(directory / "log.csv", log)
    (directory / "c.yaml").write_text(CONFIG)
    for name, keys in RUNS.items():
        env = {"OMP_NUM_THREADS": "1"}
        dlrm("train", "c.yaml", f"output={name}", *keys, cwd=directory, env=env)
    return directory, log


@pytest.fixture
def log(trained, monkeypatch):
    monkeypatch.chdir(trained[0])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return trained[1]


def compare(*arguments, **options):
    return json.loads(dlrm("compare", *arguments, **options).stdout)


def scores(model, *keys, column="probability"):
    lines = dlrm("predict", model, "log.csv", "-o", "-", *keys).stdout
    return np.array([float(row[column]) for row in csv.DictReader(io.StringIO(lines))])


def test_models_of_other_columns_and_batch_sizes(log, device):
    on = f"train.device={device}"
    rows = log["like"], scores("a", on), scores("b", on)
    result = compare("a", "b", "log.csv", on)
    assert_matches(result, expected(*rows, log["user"]))
    assert (result["by"], result["rows"], result["groups"]) == ("groups", 1003, 60)
    for model in "ab":
        assert (
            result[f"auc_{model}"] == json.loads(dlrm("eval", model, "log.csv", on).stdout)["auc"]
        )
    swapped = compare("b", "a", "log.csv", on)
    assert_matches(swapped, expected(rows[0], rows[2], rows[1], log["user"]))
    by_rows = compare("a", "b", "log.csv", on, "data.group=null")
    assert_matches(by_rows, expected(*rows))
    assert by_rows["by"] == "rows" and "groups" not in by_rows
    by_shop = dlrm("compare", "a", "b", "log.csv", on, "data.group=shop")
    assert_matches(json.loads(by_shop.stdout), expected(*rows, log["shop"]))
    assert "only 7 groups" in by_shop.stderr


def test_the_groups_of_a_data_file_are_used_unless_dropped(log, tmp_path):
    keys = "data.label=like", "data.dense=[age,price]", "data.sparse=[user,item]", "data.group=shop"
    dlrm("convert", "log.csv", "-o", tmp_path / "log.h5", *keys)
    assert compare("b", "b", tmp_path / "log.h5")["groups"] == 7
    assert compare("b", "a", tmp_path / "log.h5")["groups"] == 60
    assert compare("b", "a", tmp_path / "log.h5", "data.group=null")["by"] == "rows"


def test_three_ranks_and_a_third_device_give_the_same(log):
    alone = compare("b", "a", "log.csv")
    lazy = BUILD / "tests/lazy_dlrm"
    assert compare("b", "a", "log.csv", "train.device=lazy", ranks=3, program=lazy) == alone


@pytest.mark.gpu
def test_ranks_that_share_a_gpu(log):
    keys = "a", "b", "log.csv", "train.device=cuda", "train.precision=fp32"
    assert compare(*keys, ranks=2) == pytest.approx(compare(*keys), rel=1e-3, abs=1e-5)


def test_a_model_equals_its_checkpoint_and_its_export(log, tmp_path):
    dlrm("export", "a", "-o", tmp_path / "whole")
    dlrm("export", "a", "-o", tmp_path / "small", "--rows", "int8")
    same = compare("a/checkpoints/latest", tmp_path / "whole", "log.csv")
    assert (same["difference"], same["standard_error"], same["p_value"]) == (0, 0, 1)
    rounded = expected(log["like"], scores(tmp_path / "small"), scores("b"), log["user"])
    assert_matches(compare(tmp_path / "small", "b", "log.csv"), rounded)


def test_what_the_release_wrote():
    release = FORMATS / "release-0.1.0"
    result = compare("runs/cat", "exports/cat", "log.csv", "data.label=bought", cwd=release)
    old = json.loads((release / "scores/cat.json").read_text())["eval"]["auc"]
    assert [result["auc_a"], result["auc_b"]] == pytest.approx([old, old], abs=1e-3)


def test_tasks_are_paired_by_name_or_by_label(log):
    result = dlrm("compare", "three", "two", "log.csv", "data.group=user")
    assert "left out: stars" in result.stderr
    tasks = json.loads(result.stdout)["tasks"]
    assert list(tasks) == ["like", "buy"]
    buys = np.array([int(cell or NO_LABEL) for cell in log["buy"]])
    both = [scores(model, column="buy_probability") for model in ("three", "two")]
    assert_matches(tasks["buy"], expected(buys, *both, log["user"]))
    assert tasks["buy"]["rows"] == (buys != NO_LABEL).sum()
    single = compare("b", "two", "log.csv")
    assert (single["task"], single["auc_b"]) == ("like", tasks["like"]["auc_b"])


def test_weights_and_missing_classes_are_named(log, tmp_path):
    write_log(tmp_path / "liked.csv", {key: cells[log["like"] == 1] for key, cells in log.items()})
    result = dlrm("compare", "b", "shop", tmp_path / "liked.csv")
    assert "weights are not used" in result.stderr and "no row is of class 0" in result.stderr
    assert json.loads(result.stdout)["p_value"] is None


def test_skipped_lines_must_be_the_same_ones(log, tmp_path):
    def spoil(name, ages, prices):
        """The labels cannot tell the rows apart, and the notes make the file several pieces."""
        lines = [
            f"{int(i < 2)},1,1,{'old' if i in ages else 1},{'free' if i in prices else 1},"
            for i in range(3000)
        ]
        note = "x" * 2000 + "\n"
        (tmp_path / name).write_text("like,user,item,age,price,note\n" + note.join([*lines, ""]))
        return "compare", "a", "b", tmp_path / name, "data.max_bad_rows=500"

    bad = {*range(1000, 1200), 2900}  # more than are listed
    assert json.loads(dlrm(*spoil("same.csv", bad, bad)).stdout)["rows"] == 3000 - 201
    message = refusal(*spoil("other.csv", bad, bad ^ {2900, 2901}))
    assert "other.csv: a and b do not read the same rows of it (2799 and 2799" in message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a stars log.csv", "stars: the model is a regression"),
        (f"{FORMATS}/hstu-run a log.csv", "ranks items"),
        (f"a {FORMATS}/release-0.1.0/runs/cross-classes log.csv", "more than two classes"),
        ("a five log.csv", "a predicts the column 'like', but five 'stars'"),
        ("four five log.csv", "class 1 is '4 or 5' for four, but '5' for five"),
        ("two five log.csv", "share no task"),
        ("a shop log.csv", "a groups the rows by 'user', but shop by 'shop'"),
        ("a b log.csv data.group=usr", "no column 'usr' (data.group)"),
        ("a b log.csv data.label=liked", "no labels for a, which looks for them in 'liked'"),
        ("a b -", "a pipe cannot be read for each model"),
        ("a log.csv log.csv", "log.csv: not a directory"),
    ],
)
def test_refusals(log, arguments, message):
    assert message in refusal("compare", *arguments.split())


def test_classes_are_checked_row_by_row(log, tmp_path):
    write_log(tmp_path / "both.csv", {**log, "label": [*log["like"][:-1], 1 - log["like"][-1]]})
    dlrm("train", "c.yaml", f"data.train={tmp_path}/both.csv", f"output={tmp_path}/plain")
    message = refusal("compare", "b", tmp_path / "plain", tmp_path / "both.csv")
    assert f"both.csv: row 1003 is of class {log['like'][-1]} for b, but" in message


def test_too_many_rows_are_refused_before_any_is_scored(log, tmp_path):
    keys = "data.sparse=null", "embedding.modulus=100", "train.steps=1", f"output={tmp_path}/r"
    dlrm("train", "c.yaml", "data.train=generated:criteo-kaggle,rows=64", *keys)
    data = f"generated:criteo-kaggle,rows={2**31}"
    assert "at most 2147483647 rows" in refusal("compare", tmp_path / "r", tmp_path / "r", data)
