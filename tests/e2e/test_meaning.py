"""A setting, a label or a column keeps its meaning, or the program says that it cannot."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from program import SOURCE, background, dlrm, refusal, warnings_of
from runs import evaluate, wait_for, write_data
from tiny import fit, labelled, score, write

pytestmark = pytest.mark.usefixtures("in_tiny")

UNNAMED = ["data.label=null", "data.sparse=null"]


def convert(source, *keys):
    output = Path(source).with_suffix(".h5")
    dlrm("convert", source, "-c", "c.yaml", *keys, "-o", output)
    return output


@pytest.mark.parametrize("form", ["text", "converted", "joined"])
def test_a_file_of_numerals_among_named_classes(form):
    parts = [
        write("a.csv", labelled(900, 1, 2, *["many"] * 3)),
        write("b.csv", labelled(3000, 1, 2)),
    ]
    write("ab.csv", parts[0].read_text() + parts[1].read_text().removeprefix("y,u\n"))
    keys = ["model.classes=3", "data.valid=a.csv"]
    whole = fit(*keys, "data.train=ab.csv", "output=whole")
    if form == "converted":
        parts = [convert(part, "model.classes=3") for part in parts]
        assert evaluate("whole", parts[1])["accuracy"] == 1
    if form == "joined":
        dlrm("convert", *parts, "-c", "c.yaml", "model.classes=3", "-o", "ab.h5")
        parts = ["ab.h5"]
    assert fit(*keys, f"data.train=[{','.join(map(str, parts))}]")["digest"] == whole["digest"]


def test_files_that_each_lack_a_class():
    parts = [write("a.csv", labelled(600, "b", "c")), write("b.csv", labelled(600, "a", "c"))]
    a, b = (convert(part, "model.classes=3") for part in parts)
    as_text = fit("model.classes=3", "data.train=[a.csv,b.csv]", "output=text")
    assert fit("model.classes=3", f"data.train=[{a},{b}]")["digest"] == as_text["digest"]


def test_numbers_beside_names_are_refused():
    write("numbers.csv", labelled(100, 0, 1))
    files = f"data.train=[{convert('log.csv')},{convert('numbers.csv')}]"
    assert "numbers.h5: its labels are numbers" in refusal("train", "c.yaml", files)


@pytest.mark.parametrize("positive", ["no", "yes"])
@pytest.mark.parametrize("converted_with", [None, "no", "yes"])
def test_positive_holds_for_a_converted_file(converted_with, positive):
    path = convert("log.csv", *[f"data.positive={converted_with}"] * bool(converted_with))
    fit(f"data.train={path}", f"data.positive={positive}")
    assert score("run", f"u{positive}") > 0.9
    assert evaluate("run", "log.csv")["auc"] == 1


def test_positive_holds_for_arrays():
    rating = np.arange(1000) % 5 + 1
    write_data("ratings.h5", label=rating, sparse=rating.reshape(-1, 1))
    write_data("fours.h5", label=rating == 4, sparse=rating.reshape(-1, 1))
    chosen = fit(*UNNAMED, "data.train=ratings.h5", "data.positive=4")
    assert chosen["digest"] == fit(*UNNAMED, "data.train=fours.h5", "output=plain")["digest"]


def test_a_continued_model_keeps_its_positive_class():
    fit("data.positive=no")
    message = refusal("train", "c.yaml", "train.init=run", "data.positive=yes", "output=next")
    assert "data.positive" in message
    assert "class 1 is 'no'" in message
    fit("train.init=run", "output=next")
    assert score("next", "uno") > 0.9


@pytest.mark.parametrize(
    "key",
    [
        "embedding.tables={u: {columns: [v]}, v: {columns: [u]}}",
        "embedding.modulus=7",
        "embedding.padding_id=1",
        "embedding.pooling=mean",
        "data.id_format=hex",
        "data.dense_transform=none",
        "data.keep_negatives=0.5",
        "model.loss=bce",
        "model.interaction=cross",
    ],
)
def test_init_refuses_what_changes_the_meaning_of_weights(key):
    write("log.csv", "y,x,u,v,b\n" + "0,3,0,1,1|2\n1,4,1,0,2\n" * 50)
    columns = ["data.dense=[x]", "data.sparse=[u,v]", "data.bags=[b]", "embedding.pooling=sum"]
    fit(*columns)
    message = refusal("train", "c.yaml", *columns, "train.init=run", "output=next", key)
    assert key.split("=")[0] in message
    assert "train.init" in message


@pytest.mark.parametrize("key", ["data.cache=data/cache", "data.cache=data", "output=data/run"])
def test_what_a_run_writes_among_its_data_is_not_data(key):
    write("data/log.csv", labelled(1000, "no", "yes"))
    first = fit("data.train=data", key)
    assert fit("data.train=data", key, "output=second")["samples"] == first["samples"] == 5000


def test_rows_that_are_there_twice_get_a_warning():
    shutil.copy(convert("log.csv"), "again.h5")
    assert "count twice" in warnings_of("train", "c.yaml", "data.train=[log.h5,again.h5]")


@pytest.mark.parametrize("rows", [20_000, 200_000])
def test_a_file_that_is_rewritten_during_a_run(rows):
    ids = np.arange(rows).reshape(-1, 1) % 2
    write_data("a.h5", label=ids[:, 0], sparse=ids)
    keys = [*UNNAMED, "data.train=a.h5", "train.steps=100000000"]
    with background("train", "c.yaml", *keys) as job:
        wait_for(Path("run/checkpoints/latest").exists)
        with h5py.File("a.h5", "r+") as file:
            file["label"][...] = 1 - ids[:, 0]
        messages = job.communicate(timeout=60)[1]
    assert job.returncode == 2
    assert "a.h5: the file was changed" in messages


def test_a_file_that_is_renamed_during_a_run_is_read_on():
    write_data("a.h5", label=np.arange(999) % 2, sparse=np.arange(999).reshape(-1, 1))
    with background("train", "c.yaml", *UNNAMED, "data.train=a.h5", "train.steps=100000000") as job:
        wait_for(Path("run/checkpoints/latest").exists)
        Path("a.h5").rename("b.h5")
        for _ in range(3):
            latest = Path("run/checkpoints/latest").readlink()
            wait_for(lambda old=latest: Path("run/checkpoints/latest").readlink() != old)
        Path("run/stop").touch()
        assert job.wait(60) == 4


@pytest.mark.parametrize(("dtype", "bits"), [("f8", 53), ("f4", 24), ("f2", 11)])
@pytest.mark.parametrize("form", ["h5", "parquet"])
def test_float_ids_must_be_exact(form, dtype, bits):
    def saved(name, top):
        label, ids = np.arange(100) % 2, (top - np.arange(100)).astype(dtype)
        if form == "h5":
            write_data(f"{name}.h5", label=label, sparse=ids.reshape(-1, 1))
        else:
            pq.write_table(pa.table({"y": label, "u": ids}), f"{name}.parquet")
        return [f"data.train={name}.{form}", f"output={name}"]

    assert fit(*saved("exact", 2**bits - 1))["table_rows"] == 100
    assert "too large to be exact" in refusal("train", "c.yaml", *saved("rounded", 2**bits + 50))


def test_files_agree_on_weights_and_on_the_label_column():
    write("full.csv", "y,z,w,u\n" + "0,1,2,a\n1,0,1,b\n" * 20)
    weighted = convert("full.csv", "data.weight=w")
    write("bare.csv", labelled(40, 0, 1))
    files = f"data.train=[{weighted},{convert('bare.csv')}]"
    assert "bare.h5: it has no weights" in refusal("train", "c.yaml", files)
    message = refusal("train", "c.yaml", f"data.train={weighted}", "data.label=z")
    assert "made from the column 'y', not 'z'" in message


@pytest.mark.parametrize(
    "key",
    [
        "model.cross_layers=2",
        "model.dot_diagonal=true",
        "model.top_k=3",
        "optimizer.decay_start=5",
        "optimizer.plateau_patience=4",
        "embedding.directory=/tmp",
        "embedding.cache_mb=5",
        "embedding.pooling=mean",
        "data.buckets=4",
        "train.patience=2",
    ],
)
def test_a_key_without_effect_gets_a_warning(key):
    assert f"{key.split('=')[0]} has no effect" in warnings_of("train", "c.yaml", key)


def test_a_resolved_config_gets_no_warning():
    assert warnings_of("train", "c.yaml") == ""
    assert warnings_of("train", "run/config.yaml", "train.epochs=6") == ""


@pytest.mark.parametrize("key", ["data.missing=[5]", "data.bag_separator=';'"])
def test_the_rules_that_text_was_converted_by(key):
    write("log.csv", "y,u,b\n" + "0,5,1;2\n1,6,3\n" * 50)
    keys = ["data.bags=[b]", f"data.train={convert('log.csv', 'data.bags=[b]', key)}"]
    assert f"log.h5 was converted with {key}" in warnings_of("train", "c.yaml", *keys)
    assert warnings_of("train", "c.yaml", *keys, key, "output=same") == ""
    assert f"{key.split('=')[0]} is not as in" in warnings_of(
        "train", "c.yaml", "data.bags=[b]", "train.init=same", "output=next"
    )


@pytest.mark.parametrize("kind", ["link", "storage"])
def test_data_in_another_file_is_converted_again_when_that_changes(kind):
    ids = np.arange(1000) % 2

    def save(labels):
        write_data("inner.h5", label=labels)
        labels.tofile("inner.bin")

    save(ids)
    with h5py.File("outer.h5", "w") as file:
        file.create_dataset("sparse", data=ids.reshape(-1, 1), compression="gzip")
        if kind == "link":
            file["label"] = h5py.ExternalLink("inner.h5", "label")
        else:
            file.create_dataset("label", data=ids, external="inner.bin")
    fit(*UNNAMED, "data.train=outer.h5")
    assert evaluate("run", "outer.h5")["auc"] == 1
    save(1 - ids)
    assert evaluate("run", "outer.h5")["auc"] == 0


def test_a_released_run_that_ignored_its_positive_keeps_its_class_1():
    shutil.copytree(SOURCE / "tests/formats/ignored-positive", ".", dirs_exist_ok=True)
    assert "data.positive was ignored" in warnings_of("eval", "old", "rows.h5")
    assert evaluate("old", "rows.h5")["auc"] == 1
    keys = ["data.train=rows.h5", "data.positive=0"]
    assert "class 1 is '1'" in refusal("train", "c.yaml", *keys, "train.init=old")
    for epochs in 7, 9:
        assert fit(*keys, "output=old", f"train.epochs={epochs}")["steps"] == 2 * epochs
    assert evaluate("old", "rows.h5")["auc"] == 1


def test_a_released_run_on_text_resumes_under_its_id_rules():
    """Its ids are spelled in ways that version 2 reads otherwise."""
    shutil.copytree(SOURCE / "tests/formats/id-rules-1", ".", dirs_exist_ok=True)
    resumed = fit("data.train=flags.csv", "output=old", "train.epochs=9")
    assert (resumed["steps"], resumed["table_rows"]) == (9, 4)
    metrics = evaluate("old", "flags.csv")
    assert (metrics["auc"], metrics["unseen"]) == (1, {"u": 0})
