"""eval and predict."""

import csv
import resource

import numpy as np
import pytest
from program import dlrm, limited, refusal
from runs import evaluate, train, write_data
from sklearn.metrics import log_loss, roc_auc_score

OLD_SCORES = "probability\n0.5\n"


def read_scores(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def predict(run, *arguments, **options):
    dlrm("predict", run, *arguments, "-o", run.parent / "scores.csv", **options)
    return read_scores(run.parent / "scores.csv")


def probabilities(run, *arguments, **options):
    return np.array([float(row["probability"]) for row in predict(run, *arguments, **options)])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run on 1,001 rows that are sorted by label, its data file, and their arrays."""
    directory, random = tmp_path_factory.mktemp("scoring"), np.random.default_rng(0)
    label = np.sort(random.integers(0, 2, 1001))
    arrays = {"label": label, "dense": random.poisson(3 + label[:, None], (1001, 2))}
    arrays["sparse"] = random.integers(0, 20, (1001, 3)) + 3 * label[:, None]
    data = write_data(directory / "rows.h5", **arrays)
    train(directory / "run", f"data.train={data}", "data.valid=null", "train.batch_size=128")
    return directory / "run", data, arrays


@pytest.mark.parametrize("ranks", [1, 3])
def test_predict_gives_the_scores_that_eval_judges(trained, device, ranks):
    run, data, arrays = trained
    scores = probabilities(run, data, f"train.device={device}", ranks=ranks)
    metrics = evaluate(run, data, f"train.device={device}", ranks=ranks)
    assert metrics["rows"] == len(scores) == 1001
    assert 0.6 < metrics["auc"] == pytest.approx(roc_auc_score(arrays["label"], scores), abs=1e-9)
    assert metrics["log_loss"] == pytest.approx(log_loss(arrays["label"], scores), abs=1e-7)


def test_lines_follow_the_rows_of_unlabelled_files(tmp_path, trained):
    run, data, arrays = trained
    forward = probabilities(run, data)
    parts = [
        write_data(tmp_path / f"{k}.h5", dense=arrays["dense"][rows], sparse=arrays["sparse"][rows])
        for k, rows in enumerate([slice(None, None, -1), slice(2)])
    ]
    scores = probabilities(run, *parts, "train.batch_size=7", ranks=4)
    np.testing.assert_allclose(scores, [*forward[::-1], *forward[:2]], atol=1e-6)
    assert "no labels" in refusal("eval", run, parts[0])
    printed = dlrm("predict", run, data, "-o", "-").stdout.split()
    assert printed == ["probability", *(f"{score:.9g}" for score in forward)]


def test_text_keeps_its_ids_row_ids_and_classes(tmp_path):
    """Trained on a, b and c, the model scores a, c and d."""
    kinds = {"a": "red", "b": "green", "c": "dark, blue"}
    rows = "".join(f'{user},x,"{kinds[user]}"\n' for user in "abc" * 100)
    (tmp_path / "train.csv").write_text(f"user,site,colour\n{rows}")
    (tmp_path / "new.csv").write_text('Id,site,user\n=1+1,x,c\n"7,5",x,a\n007,x,d\n')
    (tmp_path / "test.csv").write_text("user,site,colour\na,x,red\nd,x,red\nc,x,green\nc,x,red\n")
    keys = ["data.label=colour", "data.sparse=[user,site]", "data.valid=null", "model.classes=3"]
    keys += ["model.interaction=cat", "train.epochs=20", "optimizer.lr=0.1"]
    train(tmp_path / "run", f"data.train={tmp_path / 'train.csv'}", *keys)
    scores = predict(tmp_path / "run", tmp_path / "new.csv", "data.row_id=Id", ranks=2)
    assert list(scores[0]) == ["Id", "class", "probability"]
    assert [row["Id"] for row in scores] == ["'=1+1", "7,5", "007"]
    assert [row["class"] for row in scores[:2]] == ["dark, blue", "red"]
    assert float(scores[0]["probability"]) > 0.9
    assert evaluate(tmp_path / "run", tmp_path / "test.csv")["unseen"] == {"user": 0.25, "site": 0}


def test_a_missing_row_id_is_warned_of_once(tmp_path, trained):
    run, data, _ = trained
    result = dlrm("predict", run, data, "-o", tmp_path / "scores.csv", "data.row_id=Id")
    assert result.stderr.count("warning:") == 1
    assert f"{data} has no row ids; to keep 'Id'" in result.stderr


def test_a_failed_predict_leaves_the_old_output(tmp_path, trained):
    run, data, _ = trained
    scores = tmp_path / "scores.csv"
    scores.write_text(OLD_SCORES)
    assert "gone.h5" in refusal("predict", run, tmp_path / "gone.h5", "-o", scores)
    message = refusal(
        *("predict", run, data, "-o", scores),
        status=1,
        **limited(resource.RLIMIT_FSIZE, 999),
    )
    assert f"{scores}: cannot write" in message
    assert [path.read_text() for path in tmp_path.iterdir()] == [OLD_SCORES]


def test_scores_go_through_a_link(tmp_path, trained):
    run, data, _ = trained
    link, target = tmp_path / "link.csv", tmp_path / "target.csv"
    target.write_text(OLD_SCORES)
    link.symlink_to(target)
    dlrm("predict", run, data, "-o", link)
    assert link.is_symlink() and target.read_text() != OLD_SCORES


def test_what_scoring_refuses(tmp_path, trained):
    run, data, arrays = trained
    narrow = write_data(tmp_path / "narrow.h5", **arrays | {"sparse": arrays["sparse"][:, :2]})
    assert "one of the inputs" in refusal("predict", run, data, "-o", data)
    assert "one of the inputs" in refusal("predict", run, tmp_path / "*.h5", "-o", narrow)
    assert "this is a directory" in refusal("predict", run, data, "-o", tmp_path)
    assert "narrow.h5" in refusal("eval", run, narrow)
    assert "a model is a run directory" in refusal("eval", data, run)
    assert "not a run or a checkpoint" in refusal("eval", tmp_path, data)
    assert "cannot change this key" in refusal("eval", run, data, "model.embedding_dim=4")
