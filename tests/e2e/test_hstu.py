"""HSTU trains as PyTorch's autograd does, keeps its bits, and never sees what is held out."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import yaml
from experiment import by_section
from program import dlrm, refusal, summary
from reference import read_weights, write_weights
from reference_hstu import Hstu, draw_weights
from runs import lines

torch.set_num_threads(1)

CONFIG = {
    "data.bags": ["items"],
    "model.name": "hstu",
    "model.embedding_dim": 10,
    "model.layers": 2,
    "model.max_length": 12,
    "model.negatives": 9,
    "model.temperature": 0.2,
    "optimizer.name": "sgd",
    "optimizer.lr": 0.1,
    "train.batch_size": 10,
    "train.steps": 7,
    "train.shuffle": False,
    "train.precision": "fp32",
    "train.log_every": 1,
}
TIMES = {"model.times": "times"}
DROPOUT = {"model.dropout": 0.3, "train.seed": 4}
ADAM = {"optimizer.name": "adam", "optimizer.lr": 0.01, "optimizer.eps": 1e-4}
CASES = {
    "position": DROPOUT | ADAM,
    "times-heads": TIMES | {"model.embedding_dim": 16, "model.heads": 2, "model.candidates": 21},
    "batch": TIMES | DROPOUT | {"model.sampling": "batch", "model.negatives": 13},
    "none": {"model.sampling": "none", "model.max_length": 70},
}


def draw_rows(count=32):
    """Pairs of items and times. With batches of 10, the last leaves one of three ranks no row."""
    random = np.random.default_rng(1)
    lengths = [0, 1, 2, 13, 14, 90, *random.integers(2, 20, count - 6)]
    return [
        (
            (random.integers(1, 8, length) * random.integers(1, 9, length)).tolist(),
            np.cumsum(random.lognormal(5, 4, length).astype(int)).tolist(),
        )
        for length in lengths
    ]


def write_rows(path, rows):
    lines = [
        ",".join([str(n), *("|".join(map(str, v)) for v in row)]) for n, row in enumerate(rows)
    ]
    path.write_text("\n".join(["user,items,times", *lines, ""]))
    return path


def arguments(run, rows, config):
    data = {"data.train": str(write_rows(run.with_suffix(".csv"), rows))}
    sections = by_section(CONFIG | data | config)
    run.with_suffix(".yaml").write_text(yaml.safe_dump(sections))
    return ["train", run.with_suffix(".yaml"), f"output={run}"]


def train(run, rows, config, device="cpu", ranks=1, threads=1):
    words = *arguments(run, rows, config), f"train.device={device}"
    dlrm(*words, ranks=ranks, env={"OMP_NUM_THREADS": str(threads)})
    return run


def compare_with_autograd(tmp_path, changes, device, ranks, bound):
    rows, config = draw_rows(), CONFIG | changes
    ids = sorted({item for items, _ in rows for item in items})
    start = draw_weights(config, ids, np.random.default_rng(2))
    init = {"train.init": str(write_weights(tmp_path / "init", start))}
    run = train(tmp_path / "run", rows, changes | init, device, ranks)
    reference = Hstu(config, start)
    expected = reference.fit(rows)
    assert [line["loss"] for line in lines(run)] == pytest.approx(expected, rel=bound / 10)
    found = read_weights(run / "checkpoints/latest")
    assert found.keys() == start.keys()
    assert found["items/ids"].tolist() == ids
    for name, weight in reference.weights.items():
        change = np.linalg.norm(weight.detach().numpy() - start[name])
        assert np.linalg.norm(found[name] - weight.detach().numpy()) < bound * change, name


@pytest.mark.parametrize(("case", "ranks"), [(case, n) for case in CASES for n in (1, 3)])
def test_training_matches_autograd(tmp_path, device, case, ranks):
    compare_with_autograd(tmp_path, CASES[case], device, ranks, 1e-3)


@pytest.mark.parametrize("case", ["times-heads", "batch"])
def test_a_step_in_bf16_matches_a_reference_that_rounds(tmp_path, device, case):
    changes = CASES[case] | {"train.precision": "bf16", "train.steps": 1}
    compare_with_autograd(tmp_path, changes, device, 1, 0.05)


def test_the_bits_stay_on_a_resume_in_any_store_and_mode(tmp_path, device):
    rows = draw_rows(60)
    config = TIMES | DROPOUT | ADAM | {"train.steps": 40, "train.shuffle": True}
    config |= {"model.candidates": 16, "train.precision": "auto", "embedding.min_count": 9}
    digest = summary(train(tmp_path / "whole", rows, config, device))["digest"]
    train(tmp_path / "cut", rows, config | {"train.steps": 9, "embedding.store": "host"}, device)
    other = config | {"train.mode": "eager", "embedding.store": "disk"}
    assert summary(train(tmp_path / "cut", rows, other, device, threads=3))["digest"] == digest


def test_held_out_items_never_reach_training(tmp_path):
    rows, held = draw_rows(), TIMES | {"data.leave_last_out": True, "train.shuffle": True}
    others = [(items[:-2] + [1000 + i for i in items[-2:]], times) for items, times in rows]
    shorter = [(items[:-2], times[:-2]) for items, times in rows]
    plain = held | {"data.leave_last_out": False}
    runs = [
        summary(train(tmp_path / str(number), *run))
        for number, run in enumerate([(rows, held), (others, held), (shorter, plain)])
    ]
    assert len({run["digest"] for run in runs}) == 1
    assert runs[0]["valid"]["hr@10"] > 0 == runs[1]["valid"]["hr@10"] == runs[1]["test"]["hr@10"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_splits_score_the_last_two_items(tmp_path, device, ranks):
    rows = draw_rows()
    config = CONFIG | TIMES | ADAM | {"data.leave_last_out": True, "train.checkpoint_every": "end"}
    run = train(tmp_path / "run", rows, config, device, ranks)
    reference = Hstu(config, read_weights(run / "checkpoints/latest"))
    for split, cut in ("valid", -1), ("test", None):
        parts = [(items[:cut], times[:cut]) for items, times in rows]
        places = np.array([reference.rank_of_last(*row) for row in parts if len(row[0]) > 1])
        found = summary(run)[split]
        assert (found["rows"], found["hr@10"]) == (
            len(places),
            pytest.approx(np.mean(places <= 10)),
        )
        assert found["ndcg@10"] == pytest.approx(np.mean((places <= 10) / np.log2(1 + places)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data.sparse": ["user"]}, "reads only a list of items, and not the column 'user'"),
        ({"data.bags": ["items", "times"]}, "data.bags: it must name one column"),
        ({"data.label": "user"}, "data.label: the model hstu does not use this key"),
        ({"data.bags": None}, "name that of the items with data.bags"),
        ({"model.times": "time"}, "there is no column 'time' (model.times)"),
        ({"model.heads": 2}, "must be a multiple of 16"),
        ({"model.embedding_dim": 300}, "a head would be 300 wide"),
        ({"model.negatives": 2000}, "a position may draw 1024"),
        (CASES["none"] | {"model.candidates": 5}, "the softmax over all items needs it to be 29"),
        ({"embedding.min_count": 1000}, "no item comes so often"),
        ({"data.bag_separator": ";"}, "no row has the 2 items that training needs"),
        ({"data.leave_last_out": True, "data.valid_fraction": 0.1}, "set it to false"),
    ],
)
def test_wrong_keys_are_refused(tmp_path, changes, cause):
    assert cause in refusal(*arguments(tmp_path / "run", draw_rows(), changes))


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([5], "row 2: the list 'times' has 1 fewer than 'items'"),
        ([5, 6, 7], "row 2: the list 'times' has 1 more than 'items'"),
        ([5, 1700000000000], "run.csv:3: column 3 (times): '5|1700000000000' must have a time for"),
        (["May", 6], "a date from 1970 on, or seconds"),
        ([5, "NA", 7], "must have a time for each item"),
    ],
)
def test_wrong_times_are_refused(tmp_path, times, cause):
    rows = [([1, 2], [3, 4]), ([1, 2], times)]
    assert cause in refusal(*arguments(tmp_path / "run", rows, TIMES))


def test_times_in_any_form_give_the_same_model(tmp_path):
    rows = [(items, [1700000000 + t % 10**7 for t in times]) for items, times in draw_rows(10)]
    config = TIMES | {"train.steps": 1, "data.id_format": "hex"}
    dated = [
        (["NA", *items], [7, *(f"{np.datetime64(t, 's')}.5Z" for t in times)])
        for items, times in rows
    ]
    forms = {"seconds": (rows, {}), "dates": (dated, {})}
    forms["listed"] = rows, {"data.bags": ["TIMES", "items"]}
    for name, kind, tick in (
        ("stamps", pa.timestamp("ms", "CET"), 1000),
        ("floats", pa.float64(), 1),
    ):
        table = {
            "items": [[None, *map(str, items)] for items, _ in rows],
            "times": pa.array(
                [[0, *(t * tick + tick / 2 for t in times)] for _, times in rows], pa.list_(kind)
            ),
        }
        pq.write_table(pa.table(table), tmp_path / f"{name}.parquet")
        forms[name] = rows, {"data.train": f"{tmp_path}/{name}.parquet"}
    runs = [train(tmp_path / name, data, config | keys) for name, (data, keys) in forms.items()]
    assert len({summary(run)["digest"] for run in runs}) == 1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ([], "row 2: time 2 of the list 'times' is not a whole number of seconds"),
        (["data.id_format=hex"], "model.times: the data file has read this column as hex ids"),
    ],
)
def test_ids_in_a_data_file_are_no_times(tmp_path, keys, cause):
    rows, converted = [([1, 2], [3, 4]), ([1, 2], [5, "face"])], tmp_path / "ids.h5"
    text = write_rows(tmp_path / "ids.csv", rows)
    dlrm("convert", text, "-o", converted, "data.bags=[items,times]", *keys)
    changes = TIMES | {"data.train": str(converted)}
    assert cause in refusal(*arguments(tmp_path / "run", rows, changes))


def test_inspect_proposes_a_config_that_trains(tmp_path):
    data, config = write_rows(tmp_path / "rows.csv", draw_rows()), tmp_path / "c.yaml"
    for key in "model.times=times", "data.leave_last_out=false":
        config.write_text(dlrm("inspect", data, "model.name=hstu", key).stdout)
        dlrm("train", config, "train.steps=1", f"output={tmp_path / key}")
    assert "'times' is left out; if it has their times" in config.read_text()
    assert "hr@10" in summary(tmp_path / "model.times=times")["test"]
