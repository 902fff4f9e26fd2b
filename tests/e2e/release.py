"""What the program offers, and what it makes of a release's files, as values that JSON can hold.

tests/formats/pin_release.py records these, and test_release.py compares them with the record.
`root` is a directory tests/formats/release-*, or a copy of one where something is written.
"""

import io
import json
import re
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from unittest.mock import patch

import yaml
from logs import load
from program import BUILD, SOURCE, dlrm, refusal, summary
from runs import ONE_THREAD, lines, manifest

FORMATS = SOURCE / "tests/formats"
PRESETS = BUILD / "share/dlrm/configs"
TYPES = {bool: "boolean", int: "number", float: "number", str: "text"}
UNTRAINED = {
    "model.cross_rank": 1,
    "train.steps": 0,
    "train.batch_size": 1,
    "train.checkpoint_every": "never",
    "train.device": "cpu",
}


def run_in(root, *arguments, **options):
    return dlrm(*arguments, cwd=root, env=ONE_THREAD, **options).stdout


def dlrm_onnx(*arguments):
    """What it prints. It runs in this process, since importing onnx takes seconds."""
    words = [str(word) for word in (BUILD / "dlrm-onnx", *arguments)]
    with patch("sys.argv", words), redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_path(words[0], run_name="__main__")
        except SystemExit as end:
            assert not end.code
    return output.getvalue()


def copy(root, target):
    return shutil.copytree(root, target, symlinks=True)


def for_each(function, names):
    """Each name's result, two at a time, since most of a short command is its start."""
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(names, pool.map(function, names), strict=True))


def as_words(overrides):
    return [f"{key}={value}" for key, value in overrides.items()]


def dotted(tree, prefix=""):
    found = {}
    for key, value in tree.items():
        found |= dotted(value, f"{prefix}{key}.") if type(value) is dict else {prefix + key: value}
    return found


def settings(path):
    return dotted(yaml.safe_load(path.read_text()))


# A saved run


def description(root, path):
    return json.loads(run_in(root, "inspect", path, "--json"))


def metrics(root, run):
    [data] = settings(root / run / "config.yaml")["data.train"]
    return json.loads(run_in(root, "eval", run, data))


def predictions(root, run):
    return run_in(root, "predict", run, "log.csv", "data.row_id=request", "-o", "-")


def resume(root, run, ranks):
    """Three more steps. They depend on the optimizer's state and on the place in the data."""
    steps = manifest(root / run)["step"] + 3
    keys = [f"output={run}", f"train.steps={steps}"]
    run_in(root, "train", f"{run}/config.yaml", *keys, ranks=ranks)
    result = summary(root / run)
    return {
        "tables": result["tables"],
        "best_step": result["best"]["step"],
        "log_loss": result["valid"]["log_loss"],
        "lines": [
            {key: line.get(key) for key in ("step", "samples", "loss", "lr")}
            for line in lines(root / run)
        ],
    }


# The interface


def keys(root):
    found = {}
    row = r"^\| `([\w.]+)`(?: \*(.*?)\*)? \| (.*?) \| (?:`(.*?)`)? \| (.*?) \|"
    for name, scope, values, default, changes in re.findall(row, run_in(root, "--keys"), re.M):
        key = found[name] = {"default": default, "marks": re.findall(r"\w[\w ]*", changes)}
        key["marks"] += [scope] if scope else []
        if bounds := re.fullmatch(r"([-\d]\S*) (?:to (\S+)|or more)", values):
            key["range"] = [float(bound) for bound in bounds.groups() if bound]
        else:
            key["values"] = re.findall(r"`(.*?)`", values) or [values]
    return found


def flags(page):
    found, usage = {}, page.split("\n\n")[0]
    line = r"^  (?:(-\w)(?: [A-Z]+)?, )?(--[\w-]+)( [A-Z]\S*)?(.*)"
    for letter, name, value, text in re.findall(line, page, re.M):
        traits = [letter, "takes a value" if value else "switch"]
        traits += ["optional"] * bool(re.search(rf"\[{letter or name}[] ]", usage))
        traits += re.findall(r"default [^)]+|\S+ \(the default\)", text)
        found[name] = list(filter(None, traits))
    return found | ({"KEY=VALUE": []} if "[KEY=VALUE...]" in usage else {})


def commands(root):
    found = {"dlrm-onnx": flags(dlrm_onnx("--help"))}
    names = ["dlrm"]
    while names:
        pages, names = for_each(lambda name: run_in(root, *name.split()[1:], "--help"), names), []
        for name, page in pages.items():
            found[name] = flags(page)
            listed = page.partition("\nCommands:\n")[2].split("\n\n")[0]
            names += [f"{name} {line.split()[0]}" for line in listed.splitlines()]
    for name, flag, *others in [
        ("dlrm generate", "--like", "--rows=1"),
        *(("dlrm bench step", flag) for flag in ("--model", "--optimizer", "--store")),
    ]:
        message = refusal(*name.split()[1:], flag, "?", *others)
        choices = re.search("one of (.*), not", message)[1].split(", ")
        found[name][flag] += [f"may be {choice}" for choice in choices]
    return found


def preset_as_written(name):
    own = settings(PRESETS / f"{name.removesuffix('.yaml')}.yaml")
    return preset_as_written(own["extends"]) | own if "extends" in own else own


def resolved(root, config, written):
    """A run's config.yaml. Keys that were overridden to keep it short are taken from `written`."""
    data = "generated:criteo-kaggle,rows=28"
    labels = {key.split(".")[1] for key in written if re.fullmatch(r"tasks\.\w+\.loss", key)} - {
        "NAME"
    }
    labels = sorted(labels) or [written["data.label"]] * bool(written["data.label"])
    if labels or written["data.bags"]:
        data = f"{config}.csv"
        roles = (written[f"data.{role}"] or [] for role in ("dense", "sparse", "bags"))
        header = [*labels, *(name for names in roles for name in names)]
        cells = ["1|2|3|4" if name in (written["data.bags"] or []) else "1" for name in header]
        (root / data).write_text(",".join(header) + "\n" + ",".join(cells) + "\n")
    overrides = UNTRAINED | {"data.train": data, "output": f"{config}.run"}
    if written.get("model.name", "dlrm") != "dlrm":
        del overrides["model.cross_rank"]
    run_in(root, "train", config, *as_words(overrides))
    found = settings(root / overrides["output"] / "config.yaml")
    found |= {key: written[key] for key in overrides}
    return {key: value for key, value in found.items() if value is not None}


def presets(root):
    """The settings of an empty config, and those in which each preset differs from it."""
    (root / "empty.yaml").write_text("{}")
    unwritten = {name: yaml.safe_load(key["default"]) for name, key in keys(root).items()}
    defaults = resolved(root, "empty.yaml", unwritten)

    def changes(name):
        found = resolved(root, name, unwritten | preset_as_written(name))
        return {key: value for key, value in found.items() if defaults.get(key) != value}

    names = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    return {"defaults": defaults, "presets": for_each(changes, names)}


def generated(root):
    """The fingerprints of generated rows, without which no run on such rows resumes."""
    data = {"data.train": "kaggle", "data.valid": "terabyte"}, {"data.train": "multihot"}
    found = {}
    for number, splits in enumerate(data):
        names = {key: f"generated:criteo-{like},rows=50,seed=1" for key, like in splits.items()}
        output = run_in(root, "train", "demo", f"output={number}", *as_words(UNTRAINED | names))
        for split, fingerprint in json.loads(output)["fingerprints"].items():
            found[names[f"data.{split}"]] = fingerprint
    return found


def fields(value, path=""):
    """The path of each innermost field, with its type unless it is null or empty."""
    if isinstance(value, dict):
        inner = [fields(item, f"{path}.{key}".lstrip(".")) for key, item in value.items()]
    elif isinstance(value, list):
        inner = [fields(item, f"{path}[]") for item in value]
    else:
        inner = [] if value is None else [{f"{path}: {TYPES[type(value)]}"}]
    return set().union(*inner) or {path}


def printed(root, line):
    return set().union(*(fields(json.loads(x)) for x in run_in(root, *line.split()).splitlines()))


def fields_of_a_run(root, name):
    """Those of all that a new run with the config of a released one leaves and gives."""
    run = f"new-{name}"
    found = {"train": printed(root, f"train runs/{name}/config.yaml output={run}")}
    run_in(root, "export", run, "-o", f"{run}.export")
    [events], saved = (root / run).glob("events.out.tfevents.*"), root / run / "checkpoints/latest"
    return found | {
        "summary.json": fields(summary(root / run)),
        "metrics.jsonl": set().union(*map(fields, lines(root / run))),
        "events": set(re.findall(r"(?:train|valid\w*)/[a-z_/]+", events.read_text("latin-1"))),
        "manifest.yaml": fields(manifest(root / run) | {"config": {}}),
        "checkpoint": {f"{path.name}/{x}" for path in saved.glob("*.h5") for x in load(path)},
        "model.json": fields(json.loads((root / f"{run}.export/model.json").read_bytes())),
    }


SMALL_STEP = "--batch 4 --max-rows 9 --iters 1 model.embedding_dim=4 model.bottom_mlp=[4]"
PRINTING = [
    "bench bincount --device cpu",
    "bench auc --device cpu --rows 1000",
    "bench bags --device cpu --num-tables 1 --num-embeddings 9 --batch-size 2 --iters 1",
    "bench floor --device cpu --batch 1",
    "bench softmax --device cpu --batch 2 --classes 3",
    f"bench step --device cpu --store host {SMALL_STEP} model.top_mlp=[4]",
    "convert log.csv -c data/clicks.yaml -o new.h5",
    "generate --rows 200",
    "inspect data/clicks.h5 --json",
    "inspect log.csv --json",
    "inspect runs/dot/checkpoints/latest --json",
    "plan runs/dot/config.yaml --ranks 2 --json",
]


def outputs(root):
    """The fields of `eval`, `predict` and `inspect RUN` are recorded with their values instead."""
    found = for_each(lambda line: printed(root, line), PRINTING)
    runs = for_each(lambda name: fields_of_a_run(root, name), ["dot", "cross-classes"])
    for name, parts in runs.items():
        found |= {f"{part} of {name}": names for part, names in parts.items()}
    return {output: sorted(names) for output, names in found.items()}


INTERFACE = {read.__name__: read for read in (keys, commands, presets, generated, outputs)}
