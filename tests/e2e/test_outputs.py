"""An output replaces nothing of the user's, has one writer, and leaves nothing partial."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import h5py
import pytest
from program import BUILD, background, dlrm, preload, refusal, summary, warnings_of
from runs import saved_steps, wait_for
from tiny import GENERATED, contents, fit, generated, hidden, labelled, write

pytestmark = pytest.mark.usefixtures("in_tiny")

WRITERS = {
    "convert": ["convert", "log.csv", "-c", "c.yaml"],
    "generate": ["generate", "--rows", "10"],
    "predict": ["predict", "run", "log.csv"],
    "report": ["report", "run"],
}
ENDLESS = ["train.steps=100000000", "train.checkpoint_every=50"]


@pytest.mark.parametrize(
    "name",
    [
        "checkpoints/best/model.pt",
        "checkpoints/latest/model.pt",
        "checkpoints/latest",
        "checkpoints/step-1000/model.pt",
        "metrics.jsonl",
        "summary.json",
        "stop",
        "stop/words.txt",
        ".lock",
    ],
)
def test_a_run_does_not_take_the_place_of_foreign_files(name):
    write(f"mine/{name}", "precious")
    before = contents("mine")
    message = refusal("train", "../c.yaml", "data.train=../log.csv", "output=.", cwd="mine")
    assert name.split("/")[0] in message
    assert "choose another output" in message
    assert contents("mine") == before


def test_a_run_shares_its_directory_with_other_files():
    names = "notes.txt", "checkpoints/mine/model.pt", ".notes.partial-1", "config.yaml"
    for name in names:
        write(f"run/{name}", name)
    assert "config.yaml, which is kept as" in warnings_of("train", "c.yaml")
    assert {name.encode() for name in names} <= set(contents("run").values())


def test_a_checkpoint_that_holds_a_users_file_is_not_pruned():
    fit("train.keep_checkpoints=1")
    notes = write("run/checkpoints/step-20/notes.txt", "precious")
    assert "step-20 is not pruned" in warnings_of(
        "train", "c.yaml", "train.keep_checkpoints=1", "train.epochs=9"
    )
    assert notes.read_text() == "precious"


@pytest.mark.parametrize("name", ["config.yaml", "longer.yaml"])
@pytest.mark.parametrize("place", ["copy", "moved"])
def test_the_config_of_a_copied_run_continues_the_copy(place, name):
    fit()
    shutil.copytree("run", "fork", symlinks=True)
    if place == "moved":
        shutil.rmtree("run")
    write(f"fork/{name}", Path("fork/config.yaml").read_text())
    before = contents("run")
    dlrm("train", f"fork/{name}", "train.epochs=8")
    assert contents("run") == before
    assert summary("fork")["digest"] == fit("train.epochs=8", "output=straight")["digest"]


@pytest.mark.parametrize("name", WRITERS)
def test_an_output_replaces_only_its_own_kind(name):
    fit()
    write("mine.h5", "precious\n")
    with h5py.File("arrays.h5", "w") as file:
        file["label"] = [0, 1]
    os.link("log.csv", "hard.h5")
    Path("soft.h5").symlink_to("log.csv")
    before = contents(".")
    foreign = ["mine.h5", "arrays.h5", "log.csv", "c.yaml", "hard.h5", "soft.h5"]
    of_run = ["run/summary.json", "run/checkpoints/latest/dense.h5", "run/metrics.jsonl"]
    for path in foreign + of_run:
        assert path in refusal(*WRITERS[name], "-o", path)
    assert contents(".") == before
    Path("out.h5").touch()
    for _ in range(2):
        dlrm(*WRITERS[name], "-o", "out.h5")
    assert Path("out.h5").stat().st_size > 0


def test_a_data_file_is_not_converted_onto_itself():
    dlrm(*WRITERS["convert"], "-o", "in/log.h5")
    for output in "in/log.h5", "in/../in/log.h5", "in":
        assert "one of the inputs" in refusal("convert", "in/log.h5", "-o", output)


@pytest.mark.parametrize("name", ["model.safetensors", "model.json"])
def test_an_export_does_not_replace_another_programs(name):
    fit()
    write(f"theirs/{name}", "{}")
    assert name in refusal("export", "run", "-o", "theirs")
    assert contents("theirs") == {f"theirs/{name}": b"{}"}


def test_an_export_removes_its_stale_onnx_model_and_no_other():
    pytest.importorskip("onnx")
    fit()
    dlrm("export", "run", "-o", "export")
    dlrm(BUILD / "dlrm-onnx", "export", program=sys.executable)
    assert "removed export/model.onnx" in warnings_of("export", "run", "-o", "export")
    assert not Path("export/model.onnx").exists()
    theirs = write("export/model.onnx", "precious")
    assert "does not hold these weights" in warnings_of("export", "run", "-o", "export")
    refused = dlrm(BUILD / "dlrm-onnx", "export", program=sys.executable, status=2)
    assert "will not be replaced" in refused.stderr
    assert theirs.read_text() == "precious"


def test_two_conversions_do_not_mix():
    write("a.csv", labelled(10, 0, 1))
    write("b.csv", labelled(20, 0, 1))
    tail = ["-", "-c", "c.yaml", "-o", "out.h5"]
    with background("convert", "a.csv", *tail) as first:
        wait_for(Path(".out.h5.parts/0.h5").exists)
        assert "in use by another job" in refusal("convert", "b.csv", *tail, input=labelled(5, 0))
        assert json.loads(first.communicate(labelled(100, 0, 1))[0])["rows"] == 110
    assert hidden(".") == []


def test_conversions_into_one_directory():
    for name in "jan/a", "jan/b", "feb/a":
        write(f"{name}.csv", labelled(10, 0, 1))
    tail = ["-c", "c.yaml", "-o", "out"]
    assert warnings_of("convert", "jan", *tail) == ""
    before = contents("out")
    assert "jan/a.csv, and would be replaced" in refusal("convert", "feb", *tail)
    assert contents("out") == before
    shutil.rmtree("jan")
    assert "would read: b.h5" in warnings_of("convert", "feb", *tail)


@pytest.mark.parametrize("score", ["0.3", "0.123456789012", "0.50"])
def test_predict_spares_other_programs_scores(score):
    fit()
    write("theirs.csv", f"name,probability\nfirst,{score}\n")
    assert "will not be replaced" in refusal(*WRITERS["predict"], "-o", "theirs.csv")


def test_predict_spares_scores_that_its_model_was_trained_on():
    fit()
    dlrm(*WRITERS["predict"], "data.row_id=u", "-o", "soft.csv")
    fit("data.train=soft.csv", "data.label=probability", "model.loss=bce", "output=student")
    assert "reads this file" in refusal("predict", "student", "log.csv", "-o", "soft.csv")


def test_an_export_writes_through_links():
    fit()
    dlrm("export", "run", "-o", "store")
    Path("export").mkdir()
    for name in "model.json", "model.safetensors":
        Path("export", name).symlink_to(f"../store/{name}")
    steps = fit("train.epochs=6")["steps"]
    dlrm("export", "run", "-o", "export")
    assert all(path.is_symlink() for path in Path("export").iterdir())
    assert json.loads(Path("store/model.json").read_text())["step"] == steps


@pytest.mark.parametrize("external", [False, True])
def test_onnx_weights_go_only_with_their_model(external):
    pytest.importorskip("onnx")
    fit("model.top_mlp=[512]")
    dlrm("export", "run", "-o", "export")
    for _ in range(2):
        dlrm(BUILD / "dlrm-onnx", "export", *["--external-data"] * external, program=sys.executable)
        data = Path("export/model.onnx.data")
        if not external and not data.exists():
            write(data, "precious")
    assert data.exists()
    dlrm("export", "run", "-o", "export")
    assert data.exists() != external


def test_a_run_is_held_where_locks_stay_within_a_host():
    elsewhere = preload("local_locks")
    with background("train", "c.yaml", *ENDLESS) as first:
        wait_for(Path("run/checkpoints/latest").exists)
        assert f"process {first.pid} on" in refusal("train", "c.yaml", *ENDLESS, env=elsewhere)
        assert first.poll() is None
    steps = saved_steps(Path("run"))[-1] + 1
    assert fit(f"train.steps={steps}", env=elsewhere)["steps"] == steps


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("name", ["predict", "generate", "convert"])
def test_partial_files_go_on_a_signal_or_at_the_next_run(name, number):
    fit(*GENERATED, f"data.train={generated(100)}")

    def words(rows):
        source = {"predict": ["run", generated(rows)], "generate": ["--rows", rows]}
        return [name, *source.get(name, [generated(rows)]), "-o", "o/out.h5"]

    Path("o").mkdir()
    with background(*words(5_000_000)) as process:
        wait_for(lambda: any("partial" in path for path in hidden("o")))
        process.send_signal(number)
        assert process.wait(60) != 0
    if number == signal.SIGKILL:
        assert hidden("o")
        dlrm(*words(10))
    assert hidden("o") == []
    assert Path("o/out.h5").exists() == (number == signal.SIGKILL)


def test_a_file_is_not_made_again_after_a_signal_has_removed_it():
    Path("o").mkdir()
    words = ["generate", "--rows", 5_000_000, "-o", "o/out.h5"]
    dlrm(*words, env=preload("late_create"), status=-signal.SIGHUP)
    assert os.listdir("o") == []
