"""train.init takes added, dropped and reordered columns, and keeps what was learnt."""

import os
import shutil
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from program import SOURCE, dlrm, refusal, summary
from runs import lines, manifest, table_rows, write_data

MLP = {"embedding_dim": 4, "top_mlp": [12, 6]}
DLRM = MLP | {"bottom_mlp": [6, 4]}
TWO_STREAMS = MLP | {"second_mlp": [8]}
MODELS = {
    "dot": DLRM,
    "diagonal": DLRM | {"dot_diagonal": True},
    "cat": DLRM | {"interaction": "cat"},
    "cross": DLRM | {"interaction": "cross", "cross_layers": 2},
    "low_rank": DLRM | {"interaction": "cross", "cross_layers": 2, "cross_rank": 3},
    "linear": {"name": "linear"},
    "fm": {"name": "fm", "embedding_dim": 4},
    "wide_deep": MLP | {"name": "wide_deep"},
    "deepfm": MLP | {"name": "deepfm"},
    "dcn_parallel": MLP | {"name": "dcn_parallel", "cross_layers": 2},
    "finalmlp": TWO_STREAMS | {"name": "finalmlp", "gate_mlp": [5], "heads": 2},
    "finalnet": TWO_STREAMS | {"name": "finalnet"},
    "mmoe": MLP | {"name": "mmoe", "experts": 2, "expert_mlp": [7]},
    "ple": MLP
    | {
        "name": "ple",
        "experts": 2,
        "expert_mlp": [7],
        "levels": 2,
        "top_mlp": [],
        "initializer": "dlrm",
    },
}
SUMMING = ("linear", "fm", "wide_deep", "deepfm")
COLUMNS = {"dense": ["x", "w", "z"], "sparse": ["a", "b", "c", "d"], "bags": ["p", "q", "h"]}
RATE_ZERO = ["optimizer.lr=0", "optimizer.embedding.lr=0"]
SEEDS = range(8 if os.environ.get("DLRM_SLOW_TESTS") else 1)

pytestmark = pytest.mark.usefixtures("in_scratch")


def draw_log(seed, rows=256):
    """The label `y` follows the column a, and `by_NAME` that column alone."""
    random = np.random.default_rng(seed)
    log = {name: random.lognormal(seed % 3, 1, rows).round(2) for name in COLUMNS["dense"]}
    log |= {name: random.geometric(0.25, rows) for name in COLUMNS["sparse"]}
    for name in COLUMNS["bags"]:
        ids = [random.geometric(0.25, random.integers(1, 4)) for _ in range(rows)]
        log[name] = ["|".join(map(str, some)) for some in ids]
    log["y"] = (log["a"] + (random.random(rows) < 0.1)) % 2
    log |= {"stars": log["a"] % 5 + random.random(rows), "kind": log["a"] % 3}
    log |= {"by_c": log["c"] % 2, "by_z": (log["z"] > np.median(log["z"])) * 1}
    return pd.DataFrame(log)


def save(log, name="log.csv"):
    log.to_csv(name, index=False)
    return name


def config_of(name, dense=("x",), sparse=("a", "b"), bags=(), **sections):
    config = {
        "data": {"train": "log.csv", "label": "y"}
        | {"dense": list(dense), "sparse": list(sparse), "bags": list(bags)},
        "model": dict(MODELS[name]),
        "embedding": {"scale": 0.3},
        "optimizer": {"name": "adam", "lr": 0.02},
        "train": {"batch_size": 64, "epochs": 1, "device": "cpu", "precision": "fp32"},
    }
    for section, keys in sections.items():
        config[section] = config.get(section, {}) | keys
    if "tasks" in config:
        del config["data"]["label"]
    return config


def arguments(run, config, *keys):
    Path(f"{run}.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return ["train", f"{run}.yaml", f"output={run}", *keys]


def train(run, config, *keys, **options):
    return dlrm(*arguments(run, config, *keys), **options).stderr


def start(run, config, *keys, **options):
    """A run of no steps from `old`."""
    return train(run, config, "train.init=old", "train.steps=0", *keys, **options)


def scores(run, data="log.csv"):
    dlrm("predict", run, data, "-o", "scores.csv")
    return pd.read_csv("scores.csv").filter(regex="probability|value").to_numpy()


def assert_same_scores(found, expected):
    assert np.ptp(expected) > 1e-3
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-6)


def dense_arrays(run):
    """Each tensor's weights, and behind them its states."""
    found = {}
    for name in "dense", "optimizer":
        with h5py.File(f"{run}/checkpoints/latest/{name}.h5") as file:
            paths = []
            file.visit(paths.append)
            for path in (path for path in paths if isinstance(file[path], h5py.Dataset)):
                found.setdefault(path.split("/state")[0], []).append(file[path][()])
    return {name: np.stack(arrays, -1) for name, arrays in found.items()}


def trained_cells(run, but=()):
    """The weights that have a state, each with it, whatever their places."""
    tensors = (tensor for name, tensor in dense_arrays(run).items() if not name.startswith(but))
    cells = (tensor.reshape(-1, tensor.shape[-1]) for tensor in tensors)
    return Counter(tuple(cell) for some in cells for cell in some if cell[1:].any())


class Case:
    """A random model, which can be given any of the columns."""

    def __init__(self, name, seed):
        self.name = name
        self.random = random = np.random.default_rng([seed, list(MODELS).index(name)])
        self.sections = {
            "data": {"standardize": self.toss(), "buckets": 3 * self.toss(0.3)},
            "model": {"batch_norm": self.toss()} if "top_mlp" in MODELS[name] else {},
            "optimizer": {"name": str(random.choice(["adam", "adagrad", "momentum"]))},
        }
        if self.toss(0.3):
            stars = {"label": "stars", "loss": "mse"}
            self.sections["tasks"] = {"like": {"label": "y", "loss": "bce"}, "stars": stars}
        elif self.toss(0.3):
            self.sections["data"]["label"] = "kind"
            self.sections["model"]["classes"] = 3
        own = [*"bcdpq"]
        self.tables = {column: {} for column in own}
        for column in own:
            self.tables[column] |= {"dim": 6} if name != "linear" and self.toss(0.3) else {}
            self.tables[column] |= {"min_count": 3} if self.toss(0.3) else {}
        self.tables["h"] = {} if name in SUMMING or self.toss() else None
        self.attends = self.toss()
        self.gates = {key: self.pick([*"bcd"]) for key in ("gate_columns", "second_gate_columns")}

    def toss(self, chance=0.5):
        return bool(self.random.random() < chance)

    def pick(self, names, chance=0.5):
        return [name for name in names if self.toss(chance)]

    def config(self, columns):
        """With the columns in a random order. The column a is always there."""
        columns = {"a", *columns}
        lists = {
            role: [str(name) for name in self.random.permutation(names) if name in columns]
            for role, names in COLUMNS.items()
        }
        config = config_of(self.name, **lists, **self.sections)
        tables = {name: keys for name, keys in self.tables.items() if name in columns}
        config["embedding"]["tables"] = {
            name: keys | {"scale": 0.3} for name, keys in tables.items() if keys is not None
        }
        if self.attends and "h" in columns:
            config["model"] |= {"attention": {"h": "a"}, "attention_mlp": [5]}
        if self.name == "finalmlp":
            config["model"] |= {k: sorted(columns & set(v)) for k, v in self.gates.items()}
        return config

    def old_columns(self):
        return {"b", *self.pick([*"xwzcdpqh"])}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", MODELS)
def test_added_columns_change_nothing_at_first(name, seed):
    case = Case(name, seed)
    kept = case.old_columns() - {str(case.random.choice([*"xcdp"]))}
    old, new = case.config(kept), case.config(kept | set(case.pick([*"xwzcdpqh"], 0.8)))
    save(draw_log(1))
    train("old", old)
    later = f"data.train={save(draw_log(2), 'later.csv')}"
    start("new", new, later, "train.init_optimizer=true")
    gone = {
        name.removesuffix("/vector/bias")
        for name in dense_arrays("old").keys() - dense_arrays("new")
        if "/vector/" in name
    }
    but = tuple(
        f"{gate}/{part}/" for gate in gone for part in ("vector", 0)
    )  # it reads columns now
    assert trained_cells("new", but) == trained_cells("old", but)
    for table in manifest(Path("old"))["tables"]:
        for leaf in "weights", "state":
            found = table_rows(Path("new"), table["name"], leaf)
            np.testing.assert_equal(found, table_rows(Path("old"), table["name"], leaf))
    for run, config in ("same", old), ("more", new):  # these make the new ids' rows
        train(run, config, later, "train.init=old", "train.log_every=1", *RATE_ZERO)
    losses = [[line["loss"] for line in lines(Path(run))] for run in ("more", "same")]
    np.testing.assert_allclose(*losses, rtol=1e-5)
    assert_same_scores(scores("more", "later.csv"), scores("same", "later.csv"))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", MODELS if len(SEEDS) > 1 else list(MODELS)[::2])
def test_a_dropped_column_counts_as_zeros(name, seed):
    case = Case(name, seed + 1000)
    case.sections["data"]["standardize"] = False
    had = case.old_columns() | {"c", "x", "w"}
    dropped = {"c", *case.pick(sorted(had - {"b", "w"}))}
    for column in dropped & set("cdpq"):
        case.tables[column].pop("min_count", None)
    log = draw_log(1)
    train("old", case.config(had), f"data.train={save(log)}")
    added = set(case.pick([*"zdq"])) - had
    message = start("new", case.config(had - dropped | added), "train.init_optimizer=true")
    assert "discards the table" in message
    assert trained_cells("new", ("gate/",)) <= trained_cells("old", ("gate/",))
    blanks = {column: None if column in "xz" else 999 for column in dropped}
    without = save(log.drop(columns=list(dropped)), "without.csv")
    assert_same_scores(scores("new", without), scores("old", save(log.assign(**blanks))))


@pytest.mark.parametrize("name", MODELS)
def test_an_added_column_learns_what_it_alone_tells(name):
    save(draw_log(1, 1024))
    valid = f"data.valid={save(draw_log(4), 'valid.csv')}"
    tasks = {f"by_{column}": {"label": f"by_{column}", "loss": "bce"} for column in "cz"}
    column = "cz"[name in ("diagonal", "low_rank", "linear", "dcn_parallel")]
    several = name in ("mmoe", "ple", "wide_deep")
    sections = {"tasks": tasks} if several else {"data": {"label": f"by_{column}"}}
    train("old", config_of(name, dense=[], **sections))
    new = config_of(name, dense=["z"], sparse="cab", **sections)
    train("new", new, valid, "train.init=old", "train.epochs=8", "train.checkpoint_every=end")
    metrics = summary("new")["valid"]
    assert min(task["auc"] for task in (metrics["tasks"].values() if several else [metrics])) > 0.9


def test_rows_that_start_at_zero_by_the_config_learn_too():
    save(draw_log(1, 1024))
    zeros = {"embedding": {"initializer": "constant", "scale": 0}, "data": {"label": "by_c"}}
    zeros["optimizer"] = {"lr": 0.002, "embedding": {"lr": 0.1}}
    train("old", config_of("cat", **zeros))
    new = config_of("cat", sparse="cab", **zeros)
    train("new", new, "data.valid=log.csv", "train.init=old", "train.epochs=4")
    assert summary("new")["valid"]["auc"] > 0.9


def test_the_places_of_weights_and_statistics():
    first, second = draw_log(1), draw_log(2)
    data = {"standardize": True, "buckets": 3}
    train("old", config_of("dot", ["x", "w"], data=data), f"data.train={save(first)}")
    new = config_of("dot", ["z", "x"], "bca", data=data)
    message = start("new", new, f"data.train={save(second)}", "train.init_optimizer=true")
    assert "adds z, c, z_bucket; drops w, w_bucket; discards the table w_bucket (3 rows)" in message
    old, found = dense_arrays("old"), dense_arrays("new")
    bottom = np.zeros_like(old["bottom/0/weight"])
    bottom[:, 1] = old["bottom/0/weight"][:, 0]
    np.testing.assert_equal(found["bottom/0/weight"], bottom)

    def inputs(*features):
        pairs = [frozenset((a, b)) for i, a in enumerate(features) for b in features[:i]]
        return [0, 1, 2, 3, *pairs]

    had = dict(zip(inputs(*"_abxw"), old["top/0/weight"].swapaxes(0, 1), strict=True))
    top = [had.get(key, np.zeros((12, 3))) for key in inputs(*"_bcazx")]
    np.testing.assert_equal(found["top/0/weight"], np.stack(top, 1))
    train("fresh", new, "train.steps=0")
    before, after, fitted = (manifest(Path(run))["transform"] for run in ("old", "new", "fresh"))
    for key, each in ("mean", 1), ("deviation", 1), ("boundaries", 2):
        assert after[key] == fitted[key][:each] + before[key][:each] != fitted[key]


@pytest.mark.parametrize("name", ["dot", "fm"])
def test_the_first_dense_column_and_the_last(name):
    log = draw_log(1)
    train("old", config_of(name, dense=[]), f"data.train={save(log)}")
    start("gained", config_of(name), "data.standardize=true")
    assert_same_scores(scores("gained"), scores("old"))
    lost = config_of(name, dense=[])
    assert "drops x" in train("lost", lost, "train.init=gained", "train.steps=0")
    assert summary("lost")["digest"] == summary("old")["digest"]


@pytest.mark.parametrize("name", ["finalnet", "deepfm"])
def test_columns_join_and_leave_a_shared_table(name):
    def shared(*columns, table="both"):
        return {"tables": {table: {"columns": list(columns)}}}

    save(draw_log(1))
    train("old", config_of(name))
    joined = config_of(name, sparse="cab", embedding=shared("c", "b"))
    message = start("joined", joined, "train.init_optimizer=true")
    assert "adds c; copies the rows of b to both" in message
    for leaf in "weights", "state":
        np.testing.assert_equal(
            *(table_rows(Path(r), t, leaf) for r, t in [("joined", "both"), ("old", "b")])
        )
    unchanged = np.allclose(scores("joined"), scores("old"), atol=2e-6)
    assert unchanged == (name not in SUMMING) == ("predictions change with c" not in message)
    train("split", config_of(name, sparse="cab"), "train.init=joined", "train.steps=0")
    assert_same_scores(scores("split"), scores("joined"))
    train("left", config_of(name), "train.init=joined", "train.steps=0")
    assert summary("left")["digest"] == summary("old")["digest"]
    message = start("merged", config_of(name, embedding=shared("a", "b", table="a")))
    assert "starts anew, in another table, b; discards the table b" in message


@pytest.mark.parametrize("rule", ["adam", "rowwise_adagrad"])
def test_a_gates_column_joins_and_leaves_a_shared_table(rule):
    save(draw_log(1))
    optimizer = {"name": rule}
    plain = config_of("finalmlp", optimizer=optimizer, embedding={"min_count": 3})
    train("old", plain)
    tables = {"min_count": 3, "tables": {"b": {"columns": ["b", "c"]}}}
    gated = {"model": {"gate_columns": ["c"]}, "embedding": tables, "optimizer": optimizer}
    start("joined", config_of("finalmlp", sparse="abc", **gated), "train.init_optimizer=true")
    assert_same_scores(scores("joined"), scores("old"))
    keys = ["train.init=joined", "train.steps=0", "train.init_optimizer=true"]
    train("left", plain, *keys)
    assert_same_scores(scores("left"), scores("old"))
    for leaf in "weights", "state":
        np.testing.assert_equal(*(table_rows(Path(run), "b", leaf) for run in ("left", "old")))


def test_a_resume_and_other_ranks_go_on_alike(device):
    save(draw_log(1))
    sections = {"embedding": {"min_count": 2}, "train": {"device": device, "shuffle": False}}
    sections["optimizer"] = {"name": "momentum", "lr": 0.1}
    old = config_of("deepfm", **sections)
    train("old", old)
    sections["embedding"]["tables"] = {"c": {"dim": 6}}
    new = config_of("deepfm", ["z", "x"], "cba", ["p"], **sections)
    keys = ["train.init=old", "train.init_optimizer=true", f"train.device={device}"]
    train("whole", new, *keys, "train.steps=4")
    train("halves", new, *keys, "train.steps=1")
    made, converted = (
        summary("halves")["table_rows"],
        set(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.h5")),
    )
    shutil.move("old", "moved")
    assert "resuming" in train("halves", new, *keys, "train.steps=4")
    assert summary("halves")["digest"] == summary("whole")["digest"]
    assert summary("halves")["table_rows"] > made
    assert set(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.h5")) == converted
    shutil.move("moved", "old")
    train("three", new, *keys, "train.steps=4", ranks=3)
    np.testing.assert_allclose(scores("three"), scores("whole"), atol=1e-3)
    train("still", new, *keys, *RATE_ZERO)
    train("same", old, *keys, *RATE_ZERO)
    assert_same_scores(scores("still"), scores("same"))


def test_classes_that_are_split_over_ranks():
    save(draw_log(1))
    sections = {"data": {"label": "kind"}, "model": {"classes": 3, "split": "class"}}
    train("old", config_of("dcn_parallel", **sections))
    new = config_of("dcn_parallel", ["z", "x"], "cab", **sections)
    start("one", new, "train.init_optimizer=true")
    start("three", new, "train.init_optimizer=true", ranks=3)
    np.testing.assert_equal(dense_arrays("three"), dense_arrays("one"))
    assert_same_scores(scores("three"), scores("old"))


@pytest.mark.parametrize("form", ["csv", "parquet", "h5"])
def test_the_data_gives_an_added_column_its_form(form):
    log = draw_log(1)
    log = log.assign(c=[f"{id:x}f" for id in log["c"]], v=[[x, 1.5] for x in log["z"]])
    train("old", config_of("dot"), f"data.train={save(log)}")
    new = config_of("dot", ["v", "x"], "cab", data={"id_format": {"c": "hex"}})
    path = f"log.{form}"
    if form == "parquet":
        log.to_parquet(path)
    if form == "h5":
        dlrm("convert", "log.csv", "-c", arguments("new", new)[1], "-o", path)
        del new["data"]["id_format"]
    start("new", new, f"data.train={path}", f"data.valid={path}")
    columns = manifest(Path("new"))["columns"]
    assert columns["dense"] == ["v[0]", "v[1]", "x"]
    assert columns["id_formats"] == ["hex", "auto", "auto"]
    assert_same_scores(scores("new"), scores("old"))
    assert "this run" not in train("next", new, "train.init=new", "train.steps=0")


@pytest.mark.library
@pytest.mark.filterwarnings("ignore:no id of the column")
def test_frames():
    import dlrm as package

    log = draw_log(1)
    configs = [config_of("deepfm"), config_of("deepfm", ["z", "x"], "cab", ["p"])]
    configs[1]["train"] |= {"init": "old", "steps": 0}
    for run, config in zip(["old", "new"], configs, strict=True):
        del config["data"]["train"]
        package.train(config, train=log, output=run)
    assert_same_scores(package.load("new").predict(log), package.load("old").predict(log))


def test_columns_without_names():
    log = draw_log(1)

    def arrays(*columns):
        return write_data(f"{''.join(columns)}.h5", label=log["y"], sparse=log[list(columns)])

    config = config_of("cat") | {"data": {}}
    train("old", config, f"data.train={arrays(*'abc')}")
    wider = f"data.train={arrays(*'abcd')}"
    assert "list those that you want" in refusal(*arguments("no", config, wider, "train.init=old"))
    named = arguments("no", config, wider, "train.init=old", "data.sparse=[a,b,c,d]")
    assert "list those that stay as C1, C2, C3" in refusal(*named)
    start("more", config, wider, "data.sparse=[C1,C2,C3,C4]")
    assert_same_scores(scores("more", "abcd.h5"), scores("old", "abc.h5"))
    assert "adds C4; drops C2" in start("other", config, wider, "data.sparse=[C1,C3,C4]")
    log["b"] = 999
    assert_same_scores(scores("other", "abcd.h5"), scores("old", arrays(*"abc")))


@pytest.mark.parametrize("name", ["cat", "cross-low-rank"])
def test_a_released_model_gains_columns(name):
    root = SOURCE / "tests/formats/release-0.1.0"
    log = pd.read_csv(root / "log.csv", dtype=str, keep_default_na=False)
    save(log.assign(hour=log.index % 24, shop=log.index % 7))
    old = root / "runs" / name
    keys = ["data.dense=[hour,age,price]", "data.sparse=[item,shop,user]", "train.steps=0"]
    keys += [f"train.init={old}", "train.init_optimizer=true", "output=new"]
    dlrm("train", old / "config.yaml", *keys)
    assert_same_scores(scores("new"), scores(old))


def test_a_config_that_names_no_columns_keeps_the_old_ones():
    log = draw_log(1)
    config = config_of("dot", bags=["p"])
    train("old", config, f"data.train={save(log)}")
    config["data"] = {"train": "log.csv", "label": "y"}
    assert "this run" not in start("same", config)
    assert summary("same")["digest"] == summary("old")["digest"]
    assert "this run" not in start("moved", config, "data.bags=[b,p]")
    assert_same_scores(scores("moved"), scores("old"))
    recast = start("recast", config, "data.dense=[]", "data.sparse=[a,b,x]")
    assert "adds x; drops the dense x" in recast
    save(log.drop(columns="b"), "less.csv")
    dlrm("convert", "less.csv", "-c", "old.yaml", "data.sparse=[a]", "-o", "less.h5")
    for path in "less.csv", "less.h5":
        message = refusal(*arguments("no", config, f"data.train={path}", "train.init=old"))
        assert "'b'" in message and "to drop it, list the others in data.sparse" in message
    message = refusal(*arguments("no", config, "data.sparse=[a,bb]", "train.init=old"))
    assert "the nearest is 'b'" in message and "drop" not in message


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("cat", "model.top_mlp=[14,6]"),
        ("cat", "model.top_mlp=[12,6,2]"),
        ("cat", "model.top_mlp=[12]"),
        ("cat", "model.bottom_mlp=[6,4,4]"),
        ("cross", "model.cross_layers=3"),
        ("low_rank", "model.cross_rank=0"),
        ("mmoe", "model.experts=3"),
        ("finalmlp", "model.heads=1"),
        ("finalmlp", "model.gate_columns=[a]"),
        ("cat", "data.buckets=3"),
    ],
)
def test_other_columns_excuse_no_other_network(name, key):
    save(draw_log(1))
    train("old", config_of(name), "train.steps=0")
    message = refusal(*arguments("new", config_of(name, ["z", "x"], "ac"), "train.init=old", key))
    assert "train.init" in message and "manifest.yaml" in message
