"""Makes exports and deltas, and compares them."""

import json

import forged
import numpy as np
from program import dlrm
from runs import ONE_THREAD


def export(model, output, *options):
    dlrm("export", model, "-o", output, *options, env=ONE_THREAD)
    return output


def scores(model, data, *options):
    return dlrm("predict", model, data, "-o", "-", *options, env=ONE_THREAD).stdout


def stem_of(directory):
    return "delta" if (directory / "delta.json").exists() else "model"


def description(directory):
    return json.loads((directory / f"{stem_of(directory)}.json").read_text())


def size_of(directory):
    return sum(path.stat().st_size for path in directory.iterdir())


def tensors(directory):
    """With each table's rows and texts in order of id. bf16 comes as uint16."""
    found = forged.read(directory, stem_of(directory))[1]
    for table in tables_of(found):
        order = np.argsort(found[f"{table}/ids"])
        for name in {f"{table}/{leaf}" for leaf in ("ids", "weights", "scales", "offsets")}:
            if name in found:
                found[name] = found[name][order]
        if f"{table}/text" in found:
            texts = np.array(found[f"{table}/text"].tobytes().decode().split("\0")[:-1])
            found[f"{table}/text"] = texts[np.argsort(found[f"{table}/text_ids"])]
            found[f"{table}/text_ids"] = np.sort(found[f"{table}/text_ids"])
    return found


def rewrite(directory, found):
    """Gives an export or a delta other tensors, with their checksum."""
    forged.write(directory, description(directory), found, stem_of(directory))


def tables_of(found):
    return [name.removesuffix("/ids") for name in found if name.endswith("/ids")]


def assert_same_tensors(first, second):
    first, second = tensors(first), tensors(second)
    assert first.keys() == second.keys()
    for name, values in first.items():
        assert (values.dtype, values.shape) == (second[name].dtype, second[name].shape), name
        assert values.tobytes() == second[name].tobytes(), name
