"""An export as MODEL, its examples, and the warning of unknown ids, on synthetic data."""

import csv
import json
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import xxhash
from exports import description
from program import SOURCE, background, dlrm, is_sanitized, refusal, warnings_of
from runs import ONE_THREAD

RELEASE = SOURCE / "tests/formats/release-0.1.0"
CITIES = ["Zürich", "Köln", "Besançon", "none"]
CONFIG = {
    "data": {
        "label": "answer",
        "positive": "yes",
        "dense": ["age", "n"],
        "sparse": ["user", "city", "n", "member", "code", "stars"],
        "bags": ["tags"],
        "id_format": {"code": "hex"},
        "missing": ["?"],
        "not_missing": ["none"],
        "bag_separator": {"tags": "semicolon"},
        "buckets": 3,
    },
    "model": {"embedding_dim": 4, "bottom_mlp": [4], "top_mlp": [16]},
    "embedding": {"scale": 1, "tables": {"code": {"modulus": 11}, "tags": {"padding_id": 0}}},
    "train": {"device": "cpu", "batch_size": 64},
}


def write_log(path, rows, seed, user="u{}", new_users=0.0):
    random = np.random.default_rng(seed)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["answer", "age", "n", "user", "city", "member", "code", "stars", "tags"])
        for row, (a, b, c) in enumerate(random.integers(0, 12, (rows, 3))):
            name = f"new{seed}-{row}" if random.random() < new_users else user.format(a)
            cells = [["no", "yes"][a % 2], "?" if b == 0 else b, c, name, CITIES[c % 4], b > 5]
            writer.writerow([*cells, f"{a * 21:x}", c / 2, ";".join(map(str, [a, -b, c][: b % 4]))])
    return path


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """With a run whose validation had 30% new users, and its export."""
    root = tmp_path_factory.mktemp("exported")
    (root / "c.yaml").write_text(json.dumps(CONFIG))
    train = write_log(root / "train.csv", 400, 0)
    valid = write_log(root / "valid.csv", 400, 1, new_users=0.3)
    keys = [f"data.train={train}", f"data.valid={valid}", f"data.cache={root}/cache"]
    dlrm("train", root / "c.yaml", *keys, f"output={root}/run", env=ONE_THREAD)
    dlrm("export", root / "run", "-o", root / "export")
    return root


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def predict(model, data, *keys, **options):
    return dlrm("predict", model, data, "-o", "-", *keys, **options).stdout


def test_an_export_reads_raw_cells_as_its_run_does(root):
    run, export, data = root / "run", root / "export", root / "valid.csv"
    scores = predict(run, data)
    assert len(set(scores.split())) > 300
    assert predict(export, data) == predict(export, data, "train.batch_size=7", ranks=2) == scores
    assert dlrm("eval", export, data).stdout == dlrm("eval", run, data).stdout
    assert root.name not in (export / "model.json").read_text()


@pytest.mark.parametrize("name", sorted(path.name for path in RELEASE.glob("exports/*")))
def test_a_released_export_has_the_scores_of_its_run(name):
    data = RELEASE / "log.csv"
    kept = predict(RELEASE / "runs" / name, data, "data.row_id=request")
    assert predict(RELEASE / "exports" / name, data, "data.row_id=request") == kept


def test_a_released_export_is_told_its_label():
    export, data = RELEASE / "exports/cat", RELEASE / "log.csv"
    assert "data.label=COLUMN" in refusal("eval", export, data)
    metrics = dlrm("eval", export, data, "data.label=bought").stdout
    assert metrics == dlrm("eval", RELEASE / "runs/cat", data).stdout
    assert "export the model again" in refusal("eval", SOURCE / "tests/formats/export-2", data)


def test_rows_are_read_in_the_file(tmp_path):
    """The tables are most of the file, and the process holds no copy of them."""
    keys = ["data.train=generated:criteo-kaggle,rows=250", "train.device=cpu", "model.name=fm"]
    keys += ["model.embedding_dim=4000", "embedding.store=host", "optimizer.name=sgd"]
    (tmp_path / "c.yaml").write_text("{optimizer: {lr: 0}, train: {batch_size: 50}}")
    dlrm("train", tmp_path / "c.yaml", *keys, f"output={tmp_path}/run")
    dlrm("export", tmp_path / "run", "-o", tmp_path / "export")
    weights = tmp_path / "export/model.safetensors"
    size = weights.stat().st_size // 1024
    with background("predict", weights.parent, "-", "-o", tmp_path / "scores.csv") as process:
        while not list(tmp_path.glob(".scores.csv*")):  # it has loaded, and waits for its input
            assert process.poll() is None
            time.sleep(0.01)
        smaps = Path(f"/proc/{process.pid}/smaps").read_text()
    areas = re.findall(
        r"^\S+ (\S{4}) (.*)\n(?:.*\n)*?Rss: *(\d+).*\n(?:.*\n)*?Anonymous: *(\d+)", smaps, re.M
    )
    [(access, _, resident, copied)] = [area for area in areas if str(weights) in area[1]]
    assert size > 30_000 and (access, copied) == ("r--s", "0") and int(resident) >= size
    assert is_sanitized() or sum(int(area[3]) for area in areas) < size / 2


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    ("released", "name", "damage", "message"),
    [
        (False, "model.safetensors", lambda x: flip(x, len(x) - 9), "checksum of its weights"),
        (False, "model.safetensors", lambda x: x[:-1], "checksum of its weights"),
        (False, "model.safetensors", lambda x: x[:100], "cut short"),
        (False, "model.safetensors", lambda x: b"", "is empty"),
        (False, "model.safetensors", None, "is missing"),
        (False, "model.json", None, "is missing"),
        (False, "model.json", lambda x: x[:999], "not valid JSON"),
        (False, "model.json", lambda x: x.replace(b"modulus: 11", b"modulus: 10"), "its manifest"),
        (False, "model.json", lambda x: x.replace(b'"version": 1', b'"version": 4'), "newer dlrm"),
        (False, "model.json", lambda x: b"[1]", "does not describe an export"),
        (True, "model.safetensors", lambda x: x[:-1], "cut short, within"),
        (True, "model.safetensors", lambda x: x[:-4] + b"\xff" * 4, "not finite"),
        (True, "model.json", lambda x: x.replace(b'norm": true', b'norm": false'), "no place"),
        (True, "model.json", lambda x: x.replace(b'"rows": 18', b'"rows": 17'), "user/ids"),
        (True, "model.json", lambda x: x.replace(b'"mean"', b'"moan"'), "`mean` is missing"),
    ],
)
def test_a_damaged_export_is_refused(tmp_path, root, released, name, damage, message):
    whole = RELEASE / "exports/dot" if released else root / "export"
    path = shutil.copytree(whole, tmp_path / "export") / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    said = refusal("eval", path.parent, root / "valid.csv")
    assert message in said and f"{path.parent}/model." in said


def hashed(text):
    return xxhash.xxh64_intdigest(text.encode())


def documented_id(cell, feature, model):
    """By docs/data-formats.md, for the cells that examples have."""
    cell = cell.strip()
    if cell in ["", "NA", *model["missing"]]:
        return int(feature["missing_id"])
    if feature["id_format"] == "hex":
        return int(cell, 16)
    if re.fullmatch(r"-?\d+(\.0)?", cell):
        return int(cell.removesuffix(".0")) % 2**64
    if cell.lower() in ("true", "false"):
        return hashed(cell.lower()) if model["id_rules"] == 1 else int(cell.lower() == "true")
    if re.fullmatch(r"\d\.50", cell):
        return hashed(cell[:-1])
    return hashed(cell.replace("T12:30:00Z", " 12:30:00"))


def score_cells(export, path, change=lambda column, cell: cell):
    examples = description(export)["examples"]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, examples[0]["cells"])
        writer.writeheader()
        writer.writerows({k: change(k, v) for k, v in row["cells"].items()} for row in examples)
    return [float(line) for line in predict(export, path).split()[1:]]


def test_a_kept_export_with_attention_has_its_scores(tmp_path):
    export = SOURCE / "tests/formats/export-attention"
    recorded = [row["probability"] for row in description(export)["examples"]]
    assert score_cells(export, tmp_path / "cells.csv") == pytest.approx(recorded, abs=1e-5)


@pytest.mark.parametrize("rules", [1, 2])
def test_the_examples_cells_become_their_ids_and_scores(tmp_path, root, rules):
    export = root / "export"
    if rules == 1:
        export = tmp_path / "export"
        dlrm("export", RELEASE / "runs/cat", "-o", export)
    model = description(export)
    assert model["id_rules"] == rules
    for row in model["examples"]:
        for feature in model["features"]:
            cell, index = row["cells"].get(feature["column"]), feature["index"]
            if feature["kind"] == "sparse":
                assert int(row["sparse"][index]) == documented_id(cell, feature, model), cell
            elif feature["kind"] == "bag":
                items = cell.split(feature["separator"]) if cell else []
                ids = [str(documented_id(item, feature, model)) for item in items]
                assert row["bags"][index] == ids, cell
    expected = [row["probability"] for row in model["examples"]]
    assert score_cells(export, tmp_path / "cells.csv") == expected


@pytest.mark.parametrize(
    "pattern",
    [r"u\d+", "Zürich", "True", "none", r"00\d+", r"\d+\.0", r"-\d+", r"\d\.50", r" \d+ "],
)
def test_misreading_a_spelling_changes_a_score(tmp_path, root, pattern):
    """A server that makes another id of it reads no row."""

    def misread(column, cell):
        wrong = column in ("user", "city", "member", "stars") and re.fullmatch(pattern, cell)
        return "misread" if wrong else cell

    expected = [row["probability"] for row in description(root / "export")["examples"]]
    scores = score_cells(root / "export", tmp_path / "cells.csv", misread)
    assert np.abs(np.subtract(scores, expected)).max() > 1e-4


def test_a_column_of_unknown_ids_is_warned_of(tmp_path, root):
    def warnings(command, model, rows, **how):
        data = write_log(tmp_path / "new.csv", rows, 2, **how)
        output = ["-o", tmp_path / "scores.csv"] * (command == "predict")
        return warnings_of(command, root / model, data, *output).splitlines()

    usual = description(root / "export")["unseen_in_validation"]["user"]
    assert 0.25 < usual < 0.35
    [line] = warnings("predict", "export", 300, user="U{}")
    assert f"no id of the column 'user' is known to the model (in validation {usual:.0%}" in line
    [line] = warnings("eval", "run", 300, new_users=0.8)
    assert re.search(r"[78]\d% of the ids of the column 'user' are unknown", line)
    assert warnings("predict", "run", 300, new_users=0.45) == []
    assert warnings("predict", "export", 20, user="U{}") == []


def test_without_validation_nearly_all_must_be_unknown(tmp_path, root):
    dlrm("train", root / "c.yaml", f"data.train={root}/train.csv", f"output={tmp_path}/run")
    for share in 0.85, 1:
        data = write_log(tmp_path / "new.csv", 300, 2, new_users=share)
        said = warnings_of("predict", tmp_path / "run", data, "-o", tmp_path / "scores.csv")
        assert said.count("'user'") == said.count("warning") == (share == 1)


def test_a_row_id_of_several_columns(tmp_path, root):
    scores, data = tmp_path / "scores.csv", root / "valid.csv"
    for _ in range(2):
        dlrm("predict", root / "export", data, "-o", scores, "data.row_id=[city,tags]")
    with scores.open() as written, data.open() as given:
        rows = list(zip(csv.DictReader(written), csv.DictReader(given), strict=True))
    assert list(rows[0][0]) == ["city", "tags", "probability"]
    assert all(ours["city"] == row["city"] for ours, row in rows)
    assert all(ours["tags"].lstrip("'") == row["tags"] for ours, row in rows)
    assert "will not be replaced" in refusal("predict", root / "export", data, "-o", scores)
