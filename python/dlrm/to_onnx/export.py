"""Reads the output of `dlrm export`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from .failure import fail
from .network import Builder, Node

EXPORT_VERSION = 3
# NumPy has no bfloat16, so such rows are carried as uint16.
STORED = {"U64": "<i8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "I8": "i1"}


def map_tensors(path: Path) -> dict[str, Any]:
    """The tensors of a safetensors file, without reading them into memory."""
    content = np.memmap(path, "u1", "r")
    start = 8 + int(content[:8].view("<u8")[0])
    header = json.loads(content[8 : min(start, 1 << 27)].tobytes())
    header.pop("__metadata__", None)
    return {
        name: content[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
        .view(STORED[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in header.items()
    }


def dlrm_nodes(network: dict[str, Any]) -> list[Node]:
    """The nodes of an export that lists none. Without layers, `cross` and `mlp` change nothing."""
    nodes: list[Node] = []

    def add(kind: str, *inputs: int, part: str = "", span: slice = slice(None)) -> int:
        layers = [f"{part}/{k}" for k in range(network[f"{part}_layers"] if part else 0)]
        nodes.append({"kind": kind, "inputs": inputs, "layers": layers[span]})
        return len(nodes) - 1

    bottom = [add("mlp", add("dense"), part="bottom")] if network["bottom_layers"] else []
    x = add("dot" if network["interaction"] == "dot" else "concat", *bottom, add("features"))
    nodes[x]["diagonal"] = network["dot_diagonal"]
    x = add("mlp", add("cross", x, x, part="cross"), part="top", span=slice(-1))
    add("head", x, part="top", span=slice(-1, None))
    return nodes


def read_export(directory: Path) -> tuple[dict[str, Any], list[Node], dict[str, Any]]:
    path = directory / "model.json"
    try:
        if (directory / "delta.json").exists():
            fail(f"{directory} is a delta; `dlrm export BASE --apply DELTA -o DIR` makes an export")
        if not path.is_file():
            fail(f"{directory} has no model.json; make an export with `dlrm export MODEL -o DIR`")
        model = json.loads(path.read_bytes())
        if model["version"] > EXPORT_VERSION:
            fail(f"{path}: version {model['version']} needs a newer dlrm-onnx")
        if model["network"].get("loss") == "next_item":
            fail(f"{path}: HSTU has no ONNX form; serve it with `dlrm predict --top` or libdlrm")
        nodes = model.get("nodes") or dlrm_nodes(model["network"])
        for node in nodes:
            if not hasattr(Builder, f"node_{node['kind']}"):
                fail(f"{path}: a node of kind '{node['kind']}' needs a newer dlrm-onnx")
        path = directory / "model.safetensors"
        return model, nodes, map_tensors(path)
    except OSError as error:
        fail(f"{path}: {error.strerror}")
    except (ValueError, LookupError, TypeError) as error:
        fail(f"{path}: damaged, or not from `dlrm export`: {error}")
