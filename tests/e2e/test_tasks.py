"""Several labels, regression and lists of positive values, from the files to the report.

The log is synthetic. Metrics are held to scikit-learn's, on what `predict` wrote.
"""

import io
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from program import SOURCE, dlrm, refusal, summary, warnings_of
from runs import ONE_THREAD, lines
from sklearn.metrics import log_loss, roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TASKS = {
    "like": {"label": "rating", "loss": "bce", "positive": [4, 5]},
    "stars": {"label": "rating", "loss": "mse", "weight": 0.5},
    "genre": {"classes": 3, "top_k": 2},
    "buy": {},
}
PLAIN = {
    "data": {"train": "log.csv", "valid_fraction": 0.25, "sparse": ["user", "item"]},
    "model": {"top_mlp": [16], "embedding_dim": 4, "interaction": "cat"},
    "optimizer": {"name": "adam", "lr": 0.02},
    "train": {"epochs": 4, "batch_size": 50, "device": "cpu"},
    "output": "run",
}
IDS = "data.sparse=[user,item]"


def make_log(rows=800, seed=0):
    random = np.random.default_rng(seed)
    user, item = random.integers(0, 8, rows), random.integers(0, 9, rows)
    rating = np.clip(np.round(user / 2 + 1 + random.normal(0, 0.5, rows)), 1, 5)
    genre = np.array(["news", "drama", "a,b"], object)[item % 3]
    buy = np.where(random.random(rows) < 0.1 + 0.8 * (item > 4), 1.0, -1.0)
    log = pd.DataFrame({"buy": buy, "user": user, "rating": rating, "genre": genre, "item": item})
    for label, share in {"rating": 0.2, "genre": 0.3, "buy": 0.5}.items():
        log.loc[random.random(rows) < share, label] = None
    return log.assign(w=random.choice([0, 0.5, 2], rows), id=range(rows))


LOG = make_log()


def prepare(directory):
    LOG.to_csv(directory / "log.csv", index=False)
    (directory / "plain.yaml").write_text(yaml.safe_dump(PLAIN))
    config = {"extends": "plain.yaml", "tasks": TASKS}
    (directory / "tasks.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


@pytest.fixture(autouse=True)
def in_directory(in_scratch, tmp_path):
    prepare(tmp_path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tasks")
    prepare(directory)
    keys = ["data.test=log.csv", f"data.cache={directory / 'cache'}"]
    dlrm("train", "tasks.yaml", *keys, cwd=directory, env=ONE_THREAD)
    return directory / "run"


def result(*arguments, **options):
    return json.loads(dlrm(*arguments, **options).stdout)


def fingerprint(config, *keys):
    """A hash of the training rows, with their labels, as the model gets them."""
    output = f"output=run-{len(list(Path().glob('run-*')))}"
    result("train", config, *keys, "train.steps=0", "train.checkpoint_every=never", output)
    return summary(output.split("=")[1])["fingerprints"]["train"]


def predictions(model, *arguments, **options):
    return pd.read_csv(io.StringIO(dlrm("predict", model, *arguments, "-o", "-", **options).stdout))


def errors(labels, values, weights):
    error = np.abs(values - labels)
    return {
        "rows": len(labels),
        "rmse": np.mean(error**2) ** 0.5,
        "mae": np.mean(error),
        "weighted_rmse": np.average(error**2, weights=weights) ** 0.5,
        "weighted_mae": np.average(error, weights=weights),
    }


def test_each_task_is_measured_on_its_own_rows(trained):
    scores = predictions(trained, "log.csv", "data.row_id=id")
    assert list(scores) == [
        *("id", "like_probability", "stars_value"),
        *("genre_class", "genre_probability", "buy_probability"),
    ]
    rows = LOG.merge(scores)
    rated, known, bought = (rows.dropna(subset=label) for label in ("rating", "genre", "buy"))
    expected = {"stars": errors(rated.rating, rated.stars_value, rated.w)}
    expected["genre"] = {"rows": len(known), "accuracy": np.mean(known.genre == known.genre_class)}
    for task, own, labels in [("like", rated, rated.rating >= 4), ("buy", bought, bought.buy > 0)]:
        probability = own[f"{task}_probability"]
        expected[task] = {
            "rows": len(own),
            "auc": roc_auc_score(labels, probability),
            "weighted_auc": roc_auc_score(labels, probability, sample_weight=own.w),
            "log_loss": log_loss(labels, probability),
        }
    for ranks, tolerance in (1, 1e-6), (3, 1e-3):  # rounding may part rows that tie
        found = result("eval", trained, "log.csv", "data.weight=w", "data.group=user", ranks=ranks)
        assert found["rows"] == len(LOG) and list(found["tasks"]) == list(TASKS)
        for task, metrics in expected.items():
            own = {key: found["tasks"][task][key] for key in metrics}
            assert own == pytest.approx(metrics, rel=tolerance), task
    assert expected["like"]["auc"] > 0.9 and expected["buy"]["auc"] > 0.8
    assert expected["stars"]["rmse"] < 0.6 and expected["genre"]["accuracy"] > 0.95
    assert np.allclose(
        predictions(trained, "log.csv", "train.batch_size=7", ranks=2).stars_value,
        scores.stars_value,
    )


def test_every_format_gives_the_same_rows():
    LOG.to_parquet("log.parquet")
    for name, empty in {"na": "NA", "null": "null", "own": "?"}.items():
        LOG.to_csv(f"{name}.csv", index=False, na_rep=empty)
    with h5py.File("columns.h5", "w") as file:
        for name in LOG:
            file[name] = LOG[name].fillna("").tolist() if name == "genre" else LOG[name]
    LOG[:300].to_csv("a.csv", index=False)
    LOG[300:].to_csv("b.csv", index=False)
    dlrm("convert", "log.csv", "-o", "tasks.h5", "--config", "tasks.yaml")
    dlrm("convert", "a.csv", "b.csv", "-o", "kept.h5", "--label", "genre,id,buy,rating", IDS)
    dlrm("convert", "kept.h5", "-o", "copy.h5")
    dlrm("convert", "kept.h5", "-o", "chosen.h5", "--config", "tasks.yaml")
    expected = fingerprint("tasks.yaml")
    files = (
        "log.parquet na.csv null.csv columns.h5 [a.csv,b.csv] tasks.h5 kept.h5 copy.h5 chosen.h5"
    )
    for name in files.split():
        assert fingerprint("tasks.yaml", f"data.train={name}") == expected, name
    assert fingerprint("tasks.yaml", "data.train=own.csv", "data.missing=?") == expected
    fewer = ["tasks.like=null", "tasks.genre=null"]
    assert fingerprint("tasks.yaml", "data.train=tasks.h5", *fewer) == fingerprint(
        "tasks.yaml", *fewer
    )


def test_a_shuffled_file_keeps_each_rows_labels():
    dlrm("convert", "log.csv", "-o", "s.h5", "--shuffle", "-c", "tasks.yaml", "data.row_id=id")
    with h5py.File("s.h5") as file:
        text, ends = bytes(file["row_id/text"][:]), file["row_id/offsets"][:]
        log = LOG.loc[[int(text[a:b]) for a, b in zip(ends, ends[1:], strict=False)]]
        assert file.attrs["format_version"] == 2 and list(log.id) != list(LOG.id)
        np.testing.assert_equal(file["labels/stars"][:], log.rating.values)
        like = np.where(log.rating.isna(), np.nan, log.rating >= 4)
        np.testing.assert_equal(file["labels/like"][:], like)
        classes = [name.decode() for name in file.attrs["class_names:genre"]]
        genre = log.genre.map({name: number for number, name in enumerate(classes)})
        np.testing.assert_equal(file["labels/genre"][:], genre.values)


@pytest.mark.parametrize("seed", range(3))
def test_labels_of_a_users_file_are_found_by_name(seed):
    random = np.random.default_rng(seed)
    count, rows = random.integers(2, 9), random.integers(50, 3000)
    labels = random.normal(size=(count, rows)).astype("f4") * 10.0 ** random.integers(-30, 30)
    labels[random.random(labels.shape) < 0.3] = np.nan
    with h5py.File("own.h5", "w") as file:
        file["sparse"] = random.integers(0, 9, (rows, 2))
        for number, label in enumerate(labels):
            place = f"labels/t{number}" if number % 2 else f"t{number}"
            file.create_dataset(place, data=label, compression="gzip" if seed == 1 else None)
    chosen = random.permutation(count)[: random.integers(2, count + 1)]
    dlrm("convert", "own.h5", "-o", "out.h5", *(f"tasks.t{number}.loss=mse" for number in chosen))
    with h5py.File("out.h5") as file:
        assert [name.decode() for name in file.attrs["label_names"]] == [f"t{n}" for n in chosen]
        for number in chosen:
            np.testing.assert_equal(file[f"labels/t{number}"][:], labels[number].astype("f4"))


def test_version_2_is_still_read():
    """The kept file is make_log(40), converted with tasks.yaml."""
    make_log(40).to_csv("log.csv", index=False)
    kept = SOURCE / "tests/formats/data-2.h5"
    assert fingerprint("tasks.yaml", f"data.train={kept}") == fingerprint("tasks.yaml")
    columns = result("inspect", kept, "--json")["columns"]
    assert [column["name"] for column in columns] == [*TASKS, "user", "item"]
    assert columns[1]["missing"] == make_log(40).rating.isna().mean()
    assert columns[0]["classes"] == ["other", "4 or 5"]


def test_files_may_lack_labels(trained):
    whole = result("eval", trained, "log.csv")["tasks"]
    LOG.drop(columns=["genre", "rating"]).to_csv("less.csv", index=False)
    dlrm("convert", "less.csv", "-o", "less.h5", "--label", "buy", IDS)
    for name in "less.csv", "less.h5":
        done = dlrm("eval", trained, name)
        tasks = json.loads(done.stdout)["tasks"]
        assert tasks["buy"] == whole["buy"] and "like, stars, genre" in done.stderr
        assert (tasks["stars"], tasks["like"]["auc"]) == (
            {"rows": 0, "rmse": None, "mae": None},
            None,
        )
        assert "(tasks.like.label)" in refusal("train", "tasks.yaml", f"data.train={name}")
        assert predictions(trained, name).equals(predictions(trained, "log.csv"))
    LOG[["user", "item"]].to_csv("none.csv", index=False)
    assert "no labels" in refusal("eval", trained, "none.csv")
    LOG.assign(genre=None, rating=None).to_csv("empty.csv", index=False)
    both = result("train", "tasks.yaml", "data.train=[empty.csv,log.csv]", "train.steps=1")
    assert both["valid"]["tasks"]["genre"]["rows"] == LOG.genre[400:].count()


def test_a_list_of_positive_values():
    log = LOG.dropna(subset="rating")
    log.to_csv("log.csv", index=False)  # as 4.0
    log.assign(rating=log.rating >= 4).to_csv("clicks.csv", index=False)
    words = log.rating.map({1: "4", 2: "b", 3: "c", 4: "4,5", 5: "x or y"})
    log.assign(rating=words).to_csv("words.csv", index=False)
    log.to_parquet("log.parquet")
    label, positive = "data.label=rating", "data.positive=[4, 5]"
    dlrm("convert", "log.csv", "-o", "numbers.h5", label, IDS)
    dlrm("convert", "words.csv", "-o", "words.h5", label, IDS)
    dlrm("convert", "log.csv", "-o", "two.h5", label, IDS, "data.positive=[5.0, 4]")
    expected = fingerprint("plain.yaml", label, "data.train=clicks.csv")
    for name in "log.csv", "log.parquet", "numbers.h5", "two.h5":
        assert fingerprint("plain.yaml", label, f"data.train={name}", positive) == expected, name
    for name in "words.csv", "words.h5":
        keys = [label, f"data.train={name}"]
        assert fingerprint("plain.yaml", *keys, "data.positive=['4,5', x or y]") == expected
        only_four = fingerprint("plain.yaml", label, "data.positive=4")
        assert fingerprint("plain.yaml", *keys, "data.positive=4,5") == only_four != expected
    for other in "5", "[3,4,5]":
        keys = [label, "data.train=two.h5", f"data.positive={other}"]
        assert "convert it again" in refusal("train", "plain.yaml", *keys)
    assert "no label is '55'" in warnings_of(
        "inspect", "log.csv", label, IDS, "data.positive=[4,55]"
    )
    dlrm("train", "plain.yaml", label, positive)
    auc = roc_auc_score(log.rating >= 4, predictions("run", "log.csv").probability)
    for name in "log.csv", "numbers.h5", "two.h5":
        assert result("eval", "run", name)["auc"] == pytest.approx(auc)
    again = ["train", "plain.yaml", label, "train.init=run", "output=next"]
    assert "class 1 is '4 or 5'" in refusal(*again, "data.positive=5")
    dlrm(*again, "data.positive=[5,4]", "train.steps=1")


@pytest.mark.parametrize("unit", [1, -1e-6, 1e12])
def test_regression_in_any_unit(unit):
    log = LOG.dropna(subset="rating")
    log = log.assign(rating=(log.rating - 2) * unit)  # with -1 and 0
    log.to_csv("log.csv", index=False)
    keys = ["data.label=rating", "model.loss=mse", "data.weight=w"]
    best = result("train", "plain.yaml", *keys)["best"]
    assert best["rmse"] == min(line["valid"]["rmse"] for line in lines("run")) < 0.65 * abs(unit)
    found = result("eval", "run", "log.csv")
    found.pop("unseen")
    values = predictions("run", "log.csv").value.values
    assert found == pytest.approx(errors(log.rating.values, values, log.w), rel=1e-6)


def test_predict_replaces_only_its_own_scores(trained):
    dlrm("train", "tasks.yaml", "tasks=null", "tasks.rating.loss=mse", "train.steps=3")
    for model, scores in [(trained, "tasks.csv"), ("run", "one.csv")] * 2:
        dlrm("predict", model, "log.csv", "-o", scores, "data.row_id=id")
    assert "will not be replaced" in refusal("predict", "run", "log.csv", "-o", "tasks.csv")
    for text in "user,value\n1,0\n2,1\n", "user,rating_value\n1,0.123456789\n":
        Path("mine.csv").write_text(text)
        refusal("predict", "run", "log.csv", "-o", "mine.csv")
        assert Path("mine.csv").read_text() == text


def geometric_loss(tasks):
    losses = [own["rmse"] ** 2 if "rmse" in own else own["log_loss"] for own in tasks.values()]
    return -np.average(np.log(losses), weights=[task.get("weight", 1) for task in TASKS.values()])


CRITERIA = {
    "auto": geometric_loss,
    "like.auc": lambda tasks: tasks["like"]["auc"],
    "tasks.stars.mae": lambda tasks: -tasks["stars"]["mae"],
    "buy.auto": lambda tasks: tasks["buy"]["auc"],
    "auc": lambda tasks: tasks["like"]["auc"] + tasks["buy"]["auc"],
}


def test_the_best_model_is_that_of_select_by():
    steps = set()
    for name, score in CRITERIA.items():
        keys = [f"train.select_by={name}", "train.eval_every=2", "optimizer.lr=0.2"]
        run = result("train", "tasks.yaml", *keys, "train.checkpoint_every=never", f"output={name}")
        best = max(lines(name), key=lambda line, score=score: score(line["valid"]["tasks"]))
        assert (run["best"]["step"], run["best"]["tasks"]) == (best["step"], best["valid"]["tasks"])
        steps.add(best["step"])
    assert len(steps) > 2
    keys = ["train.select_by=like.auc", "train.target_auc=0.8"]
    assert result("train", "tasks.yaml", *keys)["ended_by"] == "target_auc"


def test_resume_and_init(trained):
    keys = ["data.test=log.csv"]
    dlrm("train", "tasks.yaml", *keys, "train.epochs=2")
    dlrm("train", "run/config.yaml", "train.epochs=4")
    for key in "digest", "best", "test":
        assert summary("run")[key] == summary(trained)[key]
    assert "differs in: tasks.buy.weight." in refusal(
        "train", "tasks.yaml", *keys, "tasks.buy.weight=2"
    )
    assert "differs in: tasks." in refusal(
        "train", "tasks.yaml", *keys, "tasks.like=null", f"tasks.like={TASKS['like']}"
    )
    again = ["train", "tasks.yaml", "train.init=run", "output=next", "train.steps=0"]
    assert "tasks.buy.loss" in refusal(*again, "tasks.buy.loss=mse")
    assert "class 1 is '4 or 5'" in refusal(*again, "tasks.like.positive=5")
    assert "tasks: it must be as in" in refusal(*again, "tasks.buy=null")
    LOG.assign(rating=LOG.rating.clip(3)).to_csv("other.csv", index=False)
    dlrm(*again, "data.train=other.csv", "tasks.buy.weight=3")
    assert predictions("next", "log.csv").equals(predictions("run", "log.csv"))


def test_outputs_show_each_task(trained):
    best = summary(trained)["best"]["tasks"]
    events = EventAccumulator(str(trained)).Reload()
    last = summary(trained)["valid"]["tasks"]
    for task, key in ("like", "auc"), ("stars", "rmse"), ("genre", "accuracy"):
        assert events.Scalars(f"valid/{task}/{key}")[-1].value == pytest.approx(last[task][key])
    other = dlrm("train", "tasks.yaml", "data.test=log.csv", "tasks.stars.weight=0")
    assert "valid like: AUC" in other.stderr and "; stars: RMSE" in other.stderr
    text = dlrm("report", trained, "run", "-o", "page.html").stdout
    assert f"{best['stars']['rmse']:.5g}" in text and f"{best['like']['auc']:.4f}" in text
    assert f"validation RMSE for stars is undecided: {trained} and run differ" in text
    page = Path("page.html").read_text()
    for title in "buy: ROC", "stars: Validation RMSE", "genre: Validation accuracy":
        assert title in page
    Path("run/summary.json").unlink()
    unfinished = json.loads(other.stdout)["best"]["tasks"]["stars"]["mae"]
    assert f"{unfinished:.5g}" in dlrm("report", "run").stdout
    assert result("inspect", trained, "--json")["tasks"]["stars"] == "mse"
    dlrm("plan", "tasks.yaml")
    Path("proposed.yaml").write_text(
        dlrm("inspect", "log.csv", *(f"tasks.{name}={task}" for name, task in TASKS.items())).stdout
    )
    proposed = yaml.safe_load(Path("proposed.yaml").read_text())
    assert "rating" not in str(proposed["data"]) and list(proposed["tasks"]) == list(TASKS)
    dlrm("train", "proposed.yaml", "train.steps=1", "train.device=cpu")


def test_the_export_describes_the_tasks(trained):
    dlrm("export", trained, "-o", "export")
    model = json.loads(Path("export/model.json").read_text())
    assert [(task["name"], task["loss"], task["classes"]) for task in model["tasks"]] == [
        *(("like", "bce", 2), ("stars", "mse", None)),
        *(("genre", "softmax", 3), ("buy", "softmax", 2)),
    ]
    ids = pd.DataFrame([example["sparse"] for example in model["examples"]])
    ids.to_csv("examples.csv", index=False, header=["user", "item"])
    scores = predictions(trained, "examples.csv")
    assert [name for task in model["tasks"] for name in task["outputs"]] == list(scores)
    scores["genre_class"] = scores.genre_class.map(model["tasks"][2]["class_names"].index)
    assert np.allclose(pd.DataFrame(model["examples"])[list(scores)], scores, rtol=1e-5)


CONFLICTS = {
    "data.label=buy": "each task has its own: tasks.like.label",
    "model.loss=bce": "each task has its own",
    "data.keep_negatives=0.5": "for one task alone",
    "model.split=class": "for one task alone",
    "train.target_auc=0.9": "which task's AUC",
    "train.select_by=stars.auc": "no auc where tasks.stars.loss is mse",
    "train.select_by=lik.auc": "the tasks are like, stars",
    "tasks.stars.positive=4": "tasks.stars.loss is mse",
    "tasks.stars.classes=5": "need tasks.stars.loss: softmax",
    "tasks.like.wieght=2": "'tasks.like.weight'",
    "tasks.Like.loss=bce": "letter case",
    "tasks.a<b.loss=bce": "cannot name a task",
    "tasks.other=null": "no task 'other'",
    "tasks.user.loss=mse": "listed as a feature too",
    "tasks.genre.classes=2": "set tasks.genre.classes",
    "tasks.like.positive=null": "in tasks.like.positive",
    "tasks.like.positive=[]": "a list of 1 to",
    "tasks.x={label: genre, loss: mse}": "(genre): 'a,b' is not a number",
    "tasks={" + ", ".join(f"t{i}: {{}}" for i in range(29)) + "}": "there may be 32 tasks",
}


def test_refusals(trained):
    for key, message in CONFLICTS.items():
        assert message in refusal("train", "tasks.yaml", key), key
    assert "cannot gain or lose" in refusal("eval", trained, "log.csv", "tasks.new.label=buy")
    assert "cannot change" in refusal("eval", trained, "log.csv", "tasks.like.loss=mse")
    mse = ["train", "plain.yaml", "model.loss=mse"]
    assert "every row needs a label" in refusal(*mse, "data.label=rating")
    dlrm("convert", "log.csv", "-o", "all.h5", "-c", "tasks.yaml")
    assert "choose one with data.label" in refusal(*mse, "data.train=all.h5")
    assert "must be a finite" in refusal(*mse, "data.train=all.h5", "data.label=rating")
    for label in "genre", "buy":
        assert "needs the numbers" in refusal(*mse, "data.train=all.h5", f"data.label={label}")
    with h5py.File("all.h5", "r+") as file:
        del file["checksum"]
        file["labels/stars"][7] = np.inf
    message = refusal("train", "tasks.yaml", "data.train=all.h5")
    assert "row 8: the label of the task stars is inf" in message


def test_tasks_replace_the_keys_of_an_extended_file():
    Path("bce.yaml").write_text("extends: plain.yaml\nmodel: {loss: bce}\ndata: {label: id}")
    Path("more.yaml").write_text("extends: bce.yaml\ntasks:\n  buy:\n  rating: {loss: mse}")
    assert list(result("train", "more.yaml", "train.steps=1")["best"]["tasks"]) == ["buy", "rating"]


def test_a_kept_run_is_scored_and_continued():
    run = Path(shutil.copytree(SOURCE / "tests/formats/tasks-run", "kept", symlinks=True))
    made, scored = summary(run)["valid"]["tasks"], result("eval", run, run / "log.csv")["tasks"]
    for task, metric in ("like", "log_loss"), ("stars", "rmse"), ("genre", "log_loss"):
        assert scored[task][metric] == pytest.approx(made[task][metric], abs=1e-6)
    dlrm("train", "config.yaml", "train.steps=6", cwd=run)
    assert summary(run)["valid"]["tasks"]["stars"]["rmse"] < made["stars"]["rmse"]


@pytest.mark.parametrize(
    "text",
    [
        "customer,order_value\nann,120\nbob,250000000\ncy,75\n",
        "key,value\nhost,alpha\nlimit,16777216\nowner,bob\n",
        "key,value\nlimit,100000000\n",
        "id,churn_probability\n1,0.123456789\n2,0.25\n",
    ],
)
def test_predict_keeps_files_that_only_look_like_scores(text):
    dlrm("train", "plain.yaml", "data.label=id", "model.loss=mse", "train.steps=1")
    Path("own.csv").write_text(text)
    assert "will not be replaced" in refusal("predict", "run", "log.csv", "-o", "own.csv")
    assert Path("own.csv").read_text() == text


def test_predict_replaces_its_own_large_values():
    LOG.assign(price=3e7 + LOG.user * 1e5).to_csv("log.csv", index=False)
    dlrm("train", "plain.yaml", "data.label=price", "model.loss=mse", "train.steps=1")
    dlrm("predict", "run", "log.csv", "-o", "scores.csv", "data.row_id=id")
    dlrm("predict", "run", "log.csv", "-o", "scores.csv")
    assert list(pd.read_csv("scores.csv")) == ["value"]


def test_one_kept_label_is_found_as_several_are():
    LOG.dropna(subset="buy").to_csv("log.csv", index=False)
    dlrm("convert", "log.csv", "-o", "one.h5", "--label", "buy", IDS)
    expected = fingerprint("plain.yaml", "data.label=buy")
    assert fingerprint("plain.yaml", "data.label=buy", "data.train=one.h5") == expected
    assert fingerprint("plain.yaml", "data.train=one.h5") == expected


def test_a_label_that_the_first_rows_lack():
    def train_on(values, status=0):
        labels = [None] * 1100 + [values[row % len(values)] for row in range(100)]
        make_log(1200).assign(late=labels).to_csv("log.csv", index=False)
        shutil.rmtree("run", ignore_errors=True)
        keys = ["tasks.late.loss=bce", "data.valid_fraction=0.04", "train.epochs=1"]
        return dlrm("train", "plain.yaml", *keys, status=status)

    digests = {json.loads(train_on(v).stdout)["digest"] for v in (["yes", "no"], [1, 0], [1, -1])}
    assert len(digests) == 1
    assert "has both numbers and the labels 'no'" in train_on(["1", "no"], 2).stderr


def test_select_by_needs_a_task_that_counts():
    keys = ["tasks.like.weight=0", "tasks.buy.weight=0", "train.select_by=auc"]
    assert "no task has the metric auc and a weight" in refusal("train", "tasks.yaml", *keys)


@pytest.mark.parametrize("ratings", [[1], [1, 2, 3]])
def test_a_file_may_lack_the_positive_ratings(ratings):
    rated = LOG.dropna(subset="rating")
    rated.to_csv("log.csv", index=False)
    rated.assign(rating=np.resize(ratings, len(rated))).to_csv("low.csv", index=False)
    dlrm("convert", "low.csv", "-o", "low.h5", "--label", "rating", IDS)
    dlrm("train", "plain.yaml", "data.label=rating", "data.positive=[4,5]")
    dlrm("predict", "run", "low.csv", "-o", "scores.csv")
    expected = -np.log1p(-pd.read_csv("scores.csv").probability).mean()
    for file in "low.csv", "low.h5":
        assert result("eval", "run", file)["log_loss"] == pytest.approx(expected, rel=1e-5)


def test_a_positive_fraction_matches_its_float32():
    rated = LOG.dropna(subset="rating").assign(rating=lambda log: (log.rating * 1.1).round(1))
    rated.to_csv("log.csv", index=False)
    rated.astype({"rating": "f4"}).to_parquet("log.parquet")
    keys = ["plain.yaml", "data.label=rating", "data.positive=[4.4,5.5]"]
    assert fingerprint(*keys, "data.train=log.parquet") == fingerprint(*keys)
