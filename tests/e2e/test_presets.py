"""Every preset trains, and those for the sample of Criteo reach their figures."""

import json
import runpy
import sys
from statistics import mean

import numpy as np
import pytest
import yaml
from program import DLRM, SOURCE, dlrm, real_data
from runs import ONE_THREAD, lines
from test_one_embedding import PRESETS as ONE_EMBEDDING

PRESETS = sorted(path.stem for path in (SOURCE / "configs").glob("*.yaml"))
HSTU = [name for name in PRESETS if name.startswith("hstu")]
PROFILES = {"dcnv2": "multihot", "mlperf-reference": "terabyte"}
PROFILES |= {name: "terabyte" for name in PRESETS if "terabyte" in name}


def public_data(path, preset, rows=600):
    """Synthetic CSV with the columns and the kinds of values of a preset's data set."""
    if "clicks" in preset:
        lines = [f"{row % 2},{row % 7},{row % 30},{row % 11}|{row % 13}\n" for row in range(rows)]
        path.write_text("".join(["click,user,item,history\n", *lines]))
        return path
    base = "bars-frappe" if "frappe" in preset else preset
    config = yaml.safe_load((SOURCE / f"configs/{base}.yaml").read_text())
    columns, random = config["data"], np.random.default_rng(0)
    labels = list(config.get("tasks") or [columns["label"]])
    ids = random.integers(0, 30, (rows, len(columns["sparse"])))
    table = np.hstack(
        [ids[:, : len(labels)] % 2, random.random((rows, len(columns["dense"]))), ids]
    )
    header = ",".join([*labels, *columns["dense"], *columns["sparse"]])
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, table, "%.6g", ",", header=header, comments="")
    return path


def sequences(path, rows=100):
    """Synthetic, where an item follows the one before it."""
    lines = [f"{n},{'|'.join(str((n + i) % 60) for i in range(5 + n % 7))}" for n in range(rows)]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["user,items", *lines, ""]))
    return path


@pytest.mark.parametrize("preset", HSTU)
def test_a_preset_of_hstu_learns(tmp_path, device, preset):
    keys = [f"data.train={sequences(tmp_path / 'rows.csv')}", f"output={tmp_path / 'run'}"]
    keys += ["train.steps=25", "train.eval_every=25", "optimizer.lr=0.01", f"train.device={device}"]
    result = dlrm("train", preset, *keys, "train.checkpoint_every=never", env=ONE_THREAD)
    assert "warning" not in result.stderr
    assert json.loads(result.stdout)["test"]["hr@10"] > 0.9


@pytest.mark.parametrize("preset", [name for name in PRESETS if name not in ONE_EMBEDDING + HSTU])
def test_a_preset_trains(tmp_path, device, preset):
    profile = PROFILES.get(preset, "kaggle")
    data = f"generated:criteo-{profile},rows={3000 if 'paper' in preset else 600}"
    if preset.startswith(("bars", "census", "movielens")):
        data = public_data(tmp_path / "rows.csv", preset)
    keys = [f"data.train={data}", "train.batch_size=64", "train.steps=4", "train.log_every=1"]
    keys += [] if preset in ("criteo-kaggle", "own-data") else ["data.valid_fraction=0.2"]
    keys += [f"output={tmp_path / 'run'}", f"train.device={device}", "train.checkpoint_every=never"]
    result = dlrm("train", preset, *keys, env=ONE_THREAD)
    assert "warning" not in result.stderr
    assert [0 < line["loss"] < 9 for line in lines(tmp_path / "run")] == [True] * 4
    valid = json.loads(result.stdout)["valid"]
    for task in valid.get("tasks", {"only": valid}).values():
        assert 0 < task.get("rmse", task.get("log_loss")) < 9


def test_one_script_reruns_the_results(tmp_path):
    ratings = [f"{user},{item},{3 + user % 2}\n" for user in range(30) for item in range(20)]
    (tmp_path / "movielens-1m").mkdir()
    (tmp_path / "movielens-1m/ratings.csv").write_text("".join(["user,item,rating\n", *ratings]))
    for part in ("train", "test"):
        public_data(tmp_path / f"census/{part}.csv", "census-ple", 200)
    sequences(tmp_path / "beauty/sequences.csv")
    script, keys = SOURCE / "scripts/reproduce.py", ["train.steps=30", "train.device=cpu"]
    table = dlrm(
        script, tmp_path, *keys, "--dlrm", DLRM, "--seeds", 1, program=sys.executable
    ).stdout
    cells = [[cell.strip() for cell in line.split("|")] for line in table.splitlines()[2:]]
    ours = {row[2]: float(row[4]) for row in cells}
    assert ours.keys() == {"income.auc", "never_married.auc", "rmse", "auc", "hr@10", "ndcg@10"}
    assert ours["hr@10"] > ours["ndcg@10"] > 0.3
    assert (
        min(ours["income.auc"], ours["never_married.auc"], ours["auc"]) > 0.9 and ours["rmse"] < 0.4
    )
    assert (
        "none of the folders"
        in dlrm(script, tmp_path / "census", program=sys.executable, status=2).stderr
    )


def test_a_history_has_only_earlier_clicks(tmp_path):
    stars = [5, 3, 4, 1, 2, 4, 3, 3, 5, 4]
    ratings = [f"{user},{item},{n}\n" for user in "ab" for item, n in enumerate(stars)]
    (tmp_path / "ratings.csv").write_text("".join(["user,item,rating\n", *ratings]))
    split_clicks = runpy.run_path(str(SOURCE / "scripts/reproduce.py"))["split_clicks"]
    files = split_clicks(tmp_path / "ratings.csv", tmp_path)
    rows = {part: path.read_text().split()[1:] for part, path in files.items()}
    assert rows["train"][8:12] == ["1,b,0,", "0,b,1,0", "1,b,2,0", "0,b,3,0|2"]
    assert rows["valid"] == ["1,a,8,0|2|5", "1,b,8,0|2|5"]
    assert rows["test"] == ["1,a,9,0|2|5|8", "1,b,9,0|2|5|8"]


def test_the_docs_list_every_preset():
    page = (SOURCE / "docs/presets.md").read_text()
    assert [name for name in PRESETS if f"`{name}`" not in page] == []


def on_the_sample(run, preset, device, ranks, seed=0):
    keys = [f"output={run}", f"train.seed={seed}", f"train.device={device}"]
    for split in ("train", "valid", "test"):
        keys.append(f"data.{split}={real_data(f'criteo-kaggle/{split}.tsv.gz')}")
    return json.loads(dlrm("train", preset, *keys, ranks=ranks).stdout)


def mean_aucs(directory, *arguments):
    runs = [on_the_sample(directory / str(seed), *arguments, seed) for seed in range(3)]
    aucs = [mean(run[part]["auc"] for run in runs) for part in ("best", "test")]
    print(arguments, aucs)
    return aucs


@pytest.mark.parametrize(
    ("device", "ranks"),
    [("cpu", 2), *(pytest.param("cuda", ranks, marks=pytest.mark.gpu) for ranks in (1, 2))],
)
def test_criteo_sample_is_level_with_pytorch(tmp_path, device, ranks):
    best, test = mean_aucs(tmp_path, "criteo-sample", device, ranks)
    assert best >= 0.767
    assert test >= 0.750


@pytest.mark.parametrize(
    ("device", "least"),
    [
        pytest.param("cpu", 0.756, marks=pytest.mark.slow),
        pytest.param("cuda", 0.755, marks=pytest.mark.gpu),  # bf16 moves it as a seed does
    ],
)
def test_criteo_sample_best_is_ahead_of_pytorch(tmp_path, device, least):
    assert mean_aucs(tmp_path, "criteo-sample-best", device, 1)[1] >= least


@pytest.mark.parametrize(
    ("device", "ranks"),
    [
        pytest.param("cpu", 2, marks=pytest.mark.slow),
        pytest.param("cuda", 1, marks=pytest.mark.gpu),
    ],
)
def test_the_four_of_one_embedding_agree_on_the_sample(tmp_path, device, ranks):
    runs = [on_the_sample(tmp_path / name, name, device, ranks) for name in ONE_EMBEDDING]
    assert (runs[0]["digest"], runs[2]["digest"]) == (runs[1]["digest"], runs[3]["digest"])
    for part in ("valid", "test"):
        aucs = [run[part]["auc"] for run in runs]
        print(part, aucs)
        assert max(aucs) - min(aucs) <= 0.003
