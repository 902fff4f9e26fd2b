"""Random combinations of features keep the promises of the docs.

DLRM_SEEDS=FIRST:END runs those seeds in place of the usual few. A failure prints its configs and
its commands.
"""

import contextlib
import os
import shutil
from pathlib import Path

import combinations
import exports
import forged
import numpy as np
import onnxruntime
import program
import pytest
import xxhash
from combined import Combination, arrays_of, columns_of, dlrm
from release import dlrm_onnx
from runs import history, refused, saved_steps, train

import dlrm as package

SEEDS = range(*map(int, os.environ.get("DLRM_SEEDS", "0:13").split(":")))
GPU_SEEDS = (0, 3, 8, 10)
LATEST = "whole/checkpoints/latest"


def assert_same_state(run, rounding=0):
    actual, expected = arrays_of(f"{run}/checkpoints/latest"), arrays_of(LATEST)
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        if rounding and values.dtype.kind == "f":
            error = np.abs(actual[name].astype(float) - values).mean()
            assert error <= rounding * max(1, np.abs(values).max()), name
        else:
            np.testing.assert_array_equal(actual[name], values, err_msg=name)


def without_curves(metrics):
    if not isinstance(metrics, dict):
        return metrics
    return {key: without_curves(x) for key, x in metrics.items() if not key.endswith("_curve")}


def id_of(cell):
    return (
        int(cell)
        if cell.isdigit()
        else xxhash.xxh64_intdigest(cell.encode())
        if cell
        else 2**64 - 1
    )


def assert_same_scores(case, actual, expected, rounded=False):
    """A GPU's scores depend on the rows that come with them, by a rounding."""
    exact = case.device == "cpu" and not rounded
    for name in expected:
        if name.endswith(("probability", "value", "score")):
            found, wanted = (np.array(x[name], float) for x in (actual, expected))
            close = {"rtol": 1e-8} if exact else {"rtol": 1e-4, "atol": 1e-4}
            np.testing.assert_allclose(found, wanted, err_msg=name, **close)
        elif exact:  # else a rounding may decide between two items
            assert list(map(str, actual[name])) == expected[name], name


def assert_same_run(case, run):
    assert program.summary(run)["digest"] == case.summary["digest"]
    assert_same_state(run)
    for key in ("valid", "tables", "rows_made", "rows_evicted", "samples"):
        assert program.summary(run).get(key) == case.summary.get(key), key


def check_rerun(case):
    keys, options = case.placement(), {"env": {"OMP_NUM_THREADS": case.dice.pick("1", "2")}}
    if case.device == "cpu" and case.dice.chance(0.5):
        keys[0], options["program"] = "train.device=lazy", program.BUILD / "tests/lazy_dlrm"
    case.train("again", *keys, **options)
    assert_same_run(case, "again")
    assert history(Path("again")) == history(Path("whole"))


def stop_in_python(run, step):
    def stop(progress):
        if progress.step >= step:
            raise InterruptedError

    print(f"dlrm.train until step {step}")
    with contextlib.suppress(InterruptedError):
        package.train("today.yaml", output=run, callback=stop, threads=1)


def check_resume(case):
    """From an earlier end, a full store, a stop in Python, or what a killed job leaves."""
    run, steps = Path("resumed"), case.config["train"]["steps"]
    stop = case.dice.pick("end", "full", "callback", "callback", "kill")
    if stop == "end":
        case.train(run, f"train.steps={case.dice.randrange(steps)}", *case.placement())
    elif stop == "full" and not case.is_hstu and not case.old:
        room = f"embedding.store_mb={case.dice.pick(0.003, 0.01)}"
        result = case.train(run, room, status=None)
        assert result.returncode == 0 or "embedding.store_mb" in result.stderr, result.stderr
    elif stop == "callback" and case.ranks == 1 and not program.is_sanitized():
        stop_in_python(run, case.dice.randrange(1, steps))
    else:
        shutil.copytree("whole", run, symlinks=True)
        for path in ("summary.json", "checkpoints/latest", "checkpoints/best"):
            (run / path).unlink(missing_ok=True)
        for step in saved_steps(run)[case.dice.randrange(1, len(saved_steps(run))) :]:
            shutil.rmtree(run / f"checkpoints/step-{step}")
    case.train(run, *case.placement())
    assert_same_run(case, run)
    assert stop == "end" or history(run) == history(Path("whole"))


def check_other_ranks(case):
    """All of the run on other ranks, or its end. Rows and their ages are the same."""
    ranks = case.dice.choice([count for count in (1, 2, 3) if count != case.ranks])
    if case.dice.chance(0.4):
        case.train("moved", "train.steps=5")
    case.train("moved", *case.placement(), ranks=ranks)
    embedding = case.config["embedding"]
    fine = case.device == "cpu" and not {"row_type", "batch_norm"} & {
        *embedding,
        *case.config["model"],
    }
    assert_same_state("moved", rounding=3e-2 if "exchange" in embedding else 2e-5 if fine else 2e-3)
    if "exchange" not in embedding:
        assert_same_scores(
            case,
            case.predict(LATEST, ranks=ranks),
            case.predict(LATEST),
            "split" in case.config["model"],
        )


def check_limits(case):
    embedding = case.config["embedding"]
    for step in saved_steps(Path("whole")):
        arrays = arrays_of(f"whole/checkpoints/step-{step}")
        for table in exports.tables_of(arrays):
            limits = embedding | embedding.get("tables", {}).get(table, {})
            assert len(arrays[f"{table}/ids"]) <= limits.get("max_rows", np.inf), table
            if "evict_after" in limits and not case.is_hstu:
                assert arrays[f"{table}/ages"].max() < limits["evict_after"], table


def check_metrics(case, metrics, scores):
    """What `eval` prints follows from what `predict` writes."""
    if case.is_hstu:
        targets = [row["history"].rpartition("|")[2] for row in case.rows]
        listed = zip(scores["row"], scores["rank"], scores["item"], strict=True)
        ranks = np.array([int(rank) for row, rank, item in listed if item == targets[int(row)]])
        assert metrics["rows"] == len(targets)
        if case.config["model"]["max_length"] == 20:  # else `predict` leaves out more items
            gain = (1 / np.log2(1 + ranks)).sum() / len(targets)
            assert metrics["ndcg@10"] == pytest.approx(gain)
        return
    tasks = case.config.get("tasks", {"": case.config["data"] | case.config["model"]})
    for name, task in tasks.items():
        own, prefix = (metrics["tasks"][name], f"{name}_") if name else (metrics, "")
        labels = np.array([row[task["label"]] or "nan" for row in case.rows], float)
        labels = np.isin(labels, task["positive"]) if "positive" in task else labels
        if task["loss"] == "mse":
            key, losses = "mae", np.abs(np.array(scores[prefix + "value"], float) - labels)
        elif "classes" in task:
            key, losses = "accuracy", np.array(scores[prefix + "class"], float) == labels
        else:
            chances = np.array(scores[prefix + "probability"], float)
            key, losses = "log_loss", -np.log(np.abs(1 - labels - chances))
        assert own[key] == pytest.approx(np.nanmean(losses), rel=1e-4), name


def check_onnx(case, export, scores):
    data = case.config["data"]
    given = {
        "dense": np.array([[r[c] or "nan" for c in data["dense"]] for r in case.rows], "f4"),
        "sparse": np.array([[id_of(r[c]) for c in data["sparse"]] for r in case.rows], "u8"),
    }
    for column in data["bags"]:
        bags = [[id_of(x) for x in row[column].split("|") if x] for row in case.rows]
        given[f"bags/{column}/ids"] = np.array([x for bag in bags for x in bag], "u8")
        given[f"bags/{column}/offsets"] = np.cumsum([0, *map(len, bags)])
    given = {k: v if k == "dense" else v.astype("i8") for k, v in given.items()}
    dlrm_onnx(export)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{export}/model.onnx", options)
    outputs = session.run(list(scores), {x.name: given[x.name] for x in session.get_inputs()})
    for name, output in zip(scores, outputs, strict=True):
        expected, close = np.array(scores[name], float), 1e-5 if case.device == "cpu" else 1e-4
        np.testing.assert_allclose(output, expected, rtol=close, atol=close, err_msg=name)


def check_python(case, scores):
    """The base, with the delta applied live, on a frame of the file's cells."""
    frame = columns_of(Path(case.request).read_text())
    with package.load("base", dict(key.split("=") for key in case.on_device), threads=1) as model:
        model.apply("delta")
        assert model.digest == case.summary["digest"]

        def score(*arguments):
            found = (model.recommend if case.is_hstu else model.predict)(*arguments)
            return found if found.dtype.names else dict.fromkeys(scores, found)

        assert_same_scores(case, score(frame), scores)
        if not case.is_hstu:
            check_metrics(case, model.evaluate(frame), scores)
            context = {name: frame[name][0] for name in case.dice.sample(list(frame), 5)}
            spread = frame | {name: [cell] * len(case.rows) for name, cell in context.items()}
            rest = {name: cells for name, cells in frame.items() if name not in context}
            expected = {name: list(map(str, score(spread)[name])) for name in scores}
            assert_same_scores(case, score(rest, context), expected)


def check_scoring(case):
    metrics, scores = case.evaluate(LATEST), case.predict(LATEST, *case.placement())
    check_metrics(case, metrics, scores)
    dlrm("export", LATEST, "-o", "export")
    assert_same_scores(case, case.predict("export"), scores)
    if case.device == "cpu":
        assert case.evaluate("export") == metrics
        if "valid" in case.config["data"]:
            metrics = case.evaluate(LATEST, ranks=case.ranks) if case.ranks > 1 else metrics
            assert metrics | {"step": case.summary["steps"]} == without_curves(
                case.summary["valid"]
            )


def check_deltas(case):
    rows = case.dice.pick([], ["--rows", "int8"])
    base = f"whole/checkpoints/step-{case.dice.choice(saved_steps(Path('whole'))[:-1])}"
    if case.old and combinations.layout(case.old) == combinations.layout(case.config):
        base = "yesterday"
    elif case.old:
        program.refusal("export", LATEST, "--since", "yesterday", "-o", "refused")
    dlrm("export", base, "-o", "base", *rows)
    dlrm("export", LATEST, "-o", "export", *rows)
    dlrm("export", LATEST, "--since", "base", "-o", "delta")
    dlrm("export", "base", "--apply", "delta", "-o", "sum")
    exports.assert_same_tensors(Path("sum"), Path("export"))
    scores = case.predict("export")
    assert_same_scores(case, case.predict("sum", *case.placement()), scores)
    if rows:
        assert_same_scores(case, case.predict(forged.write_widened("export", "wide")), scores)
    if not case.is_hstu:
        check_onnx(case, "sum", scores)
    if not program.is_sanitized():
        check_python(case, scores)


def check_refusal(case):
    keys, word = case.dice.choice(combinations.ruled_out(case.config))
    print("ruled out:", *keys)
    assert word in program.refusal(
        "train",
        "today.yaml",
        "output=no",
        "train.init=null",
        "train.init_optimizer=false",
        *keys,
    )


def test_the_size_that_a_small_cache_is_told_suits_all_ranks(tmp_path):
    """With this seed, rank 1 owns more of the first batch's keys than rank 0."""
    keys = (tmp_path / "run", "embedding.store=host", "train.steps=1", "train.seed=3")
    size = refused(*keys, combinations.TINY_CACHE, ranks=2).split("at least ")[1].split()[0]
    train(*keys, f"embedding.cache_mb={size}", ranks=2)


@pytest.mark.parametrize(
    ("device", "seed"),
    [("cpu", seed) for seed in SEEDS]
    + [pytest.param("cuda", seed, marks=pytest.mark.gpu) for seed in GPU_SEEDS],
)
@pytest.mark.filterwarnings("ignore::dlrm.DLRMWarning")
def test_a_combination_keeps_the_promises(tmp_path, monkeypatch, device, seed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    case = Combination(seed, device)
    check_limits(case)
    check_rerun(case)
    check_resume(case)
    if case.dice.chance(0.4):
        check_other_ranks(case)
    check_scoring(case)
    check_deltas(case)
    check_refusal(case)
