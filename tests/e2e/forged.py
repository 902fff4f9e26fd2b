"""Exports and deltas as NumPy reads and writes them, without the program."""

import json
import re
import zlib
from pathlib import Path

import numpy as np

TYPES = {"U64": "<u8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "I8": "i1", "U8": "u1"}
NAMES = {np.dtype(kind): name for name, kind in TYPES.items()}


def read(directory, stem="model"):
    """The description and the tensors. Those of bf16 are their bits."""
    content = Path(directory, f"{stem}.safetensors").read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    tensors = {
        name: np.frombuffer(content[start:][slice(*x["data_offsets"])], TYPES[x["dtype"]])
        .reshape(x["shape"])
        .copy()
        for name, x in header.items()
    }
    return json.loads(Path(directory, f"{stem}.json").read_text()), tensors


def write(directory, description, tensors, stem="model"):
    """With the right checksums."""
    header, parts, at = {}, [], 0
    for name, values in sorted(tensors.items(), key=lambda item: -item[1].itemsize):
        span = [at, at := at + values.nbytes]
        header[name] = {"dtype": NAMES[values.dtype], "shape": values.shape, "data_offsets": span}
        parts.append(values.tobytes())
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    content = b"".join([len(text).to_bytes(8, "little"), text, *parts])
    sums = {
        "weights": zlib.crc32(content),
        "manifest": zlib.crc32(description["manifest"].encode()),
    }
    Path(directory).mkdir(exist_ok=True)
    Path(directory, f"{stem}.safetensors").write_bytes(content)
    Path(directory, f"{stem}.json").write_text(json.dumps({**description, "crc32": sums}))
    return directory


def widen(tensors, table):
    """A table's 8-bit rows. A long double holds the sum exactly, so it is rounded once."""
    scales, offsets = (tensors[f"{table}/{x}"].astype(np.longdouble) for x in ("scales", "offsets"))
    return (tensors[f"{table}/weights"] * scales[:, None] + offsets[:, None]).astype(np.float32)


def as_float32(values):
    bf16 = values.dtype == np.uint16
    return (values.astype(np.uint32) << 16).view(np.float32) if bf16 else values.astype(np.float32)


def write_widened(export, directory):
    """An export in fp32 with the values of one in int8."""
    description, tensors = read(export)
    for table in description["tables"]:
        tensors[f"{table}/weights"] = widen(tensors, table)
        del tensors[f"{table}/scales"], tensors[f"{table}/offsets"]
        if f"{table}/rare" in tensors:
            tensors[f"{table}/rare"] = as_float32(tensors[f"{table}/rare"])
    manifest = re.sub(r"row_type: \w+", "row_type: fp32", description["manifest"])
    return write(directory, {**description, "row_type": "fp32", "manifest": manifest}, tensors)


def version(description, number, table, rows):
    """The description of a made-up later model, in which a table has so many rows."""
    manifest = re.sub(r"(?m)^step: \d+", f"step: {number}", description["manifest"])
    manifest = re.sub(r"(?m)^digest: .*", f'digest: "{number:016x}"', manifest)
    manifest = re.sub(rf"(name: {table}, rows:) \d+", rf"\1 {rows}", manifest)
    return {**description, "step": number, "digest": f"{number:016x}", "manifest": manifest}


def write_delta(directory, base, later, tensors):
    description = {
        "format": "dlrm-delta",
        "version": 1,
        "base": {"digest": base["digest"], "step": base["step"]},
        "row_type": base.get("row_type", "fp32"),
        **{key: later[key] for key in ("step", "digest", "unseen_in_validation", "manifest")},
    }
    return write(directory, description, tensors, "delta")
