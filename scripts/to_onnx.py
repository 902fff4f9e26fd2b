#!/usr/bin/env python3
"""Turns the output of `dlrm export` into an ONNX model that takes raw values and ids.

Inputs: `dense` float32 [rows, columns], with NaN for missing; `sparse` int64 [rows, columns]; and
for each bag `bags/NAME/ids` int64 [n] and `bags/NAME/offsets` int64 [rows + 1]. An id is its 64
bits. Outputs: `probability` [rows], and with more than two classes `class` and `probabilities`; or
a regression's `value`. With tasks, each has its own, such as `NAME_probability`.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import glob
import json
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NoReturn


def fail(message: str, status: int = 2) -> NoReturn:
    print(f"dlrm-onnx: error: {message}", file=sys.stderr)
    sys.exit(status)


try:
    import numpy as np
    import onnx
    from onnx import TensorProto, helper
except ImportError as missing:
    venv = os.environ.get("DLRM_VENV", os.path.expanduser("~/.cache/dlrm/venv"))
    other = shutil.which(os.environ.get("DLRM_PYTHON", f"{venv}/bin/python3"))
    if other and not os.environ.get("DLRM_ONNX_RETRIED"):
        os.execve(other, [other, *sys.argv], {**os.environ, "DLRM_ONNX_RETRIED": "1"})
    fail(f"{sys.executable} lacks {missing.name}; install it with `pip install onnx`", 1)

OPSET, IR_VERSION, EXPORT_VERSION = 17, 8, 2
INLINE_BYTES = 1_900_000_000  # an ONNX file ends at 2 GiB
ALIGNMENT = 1 << 16  # of external tensors, so that a runtime can map them
FAN_OUT = 32  # of the tree in which ids are searched
FLOAT_MAX = float(np.finfo("f4").max)
INT64, FLOAT = TensorProto.INT64, TensorProto.FLOAT
# NumPy has no bfloat16, so such rows are carried as uint16.
STORED = {"U64": "<i8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
TYPES = {
    "int64": INT64,
    "uint64": TensorProto.UINT64,
    "float32": FLOAT,
    "float16": TensorProto.FLOAT16,
    "uint16": TensorProto.BFLOAT16,
}
Node = dict[str, Any]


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


class Graph:
    """Collects nodes. An operand is a value's name, or a constant: an array, or Python numbers."""

    def __init__(self, external: BinaryIO | None, location: str) -> None:
        self.external, self.location = external, location
        self.proto = helper.make_graph([], "dlrm", [], [])

    def constant(self, *pieces: Any) -> str:
        """The pieces, one after the other along their first axis."""
        first = np.asarray(pieces[0])
        if first.dtype == np.float64:
            first = first.astype("f4")
        pieces = (first, *pieces[1:])
        tensor = self.proto.initializer.add()
        tensor.name = f"constant_{len(self.proto.initializer)}"
        tensor.data_type = TYPES[first.dtype.name]  # type: ignore[assignment,unused-ignore]
        tensor.dims.extend([sum(map(len, pieces)), *first.shape[1:]] if first.ndim else [])
        size = sum(piece.nbytes for piece in pieces)
        if self.external is None or size < 1024:
            tensor.raw_data = b"".join(piece.tobytes() for piece in pieces)
            return str(tensor.name)
        offset = self.external.seek(-self.external.tell() % ALIGNMENT, os.SEEK_CUR)
        for piece in pieces:
            self.external.write(np.ascontiguousarray(piece).reshape(-1).view("u1").data)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in ("location", self.location), ("offset", offset), ("length", size):
            tensor.external_data.add(key=key, value=str(value))
        return str(tensor.name)

    def __call__(self, kind: str, *operands: Any, **attributes: Any) -> str:
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        name = f"{kind}_{len(self.proto.node)}"
        self.proto.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def input(self, name: str, kind: int, shape: list[Any]) -> str:
        if all(known.name != name for known in self.proto.input):
            self.proto.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str, kind: int, shape: list[Any]) -> None:
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(helper.make_tensor_value_info(name, kind, shape))

    def count(self, mask: str) -> str:
        """The true values in each row."""
        return self("ReduceSum", self("Cast", mask, to=INT64), [1], keepdims=0)


class Table:
    """Finds ids in a sorted tree, since ONNX's own maps cannot be kept as external data."""

    def __init__(self, graph: Graph, name: str, rules: dict[str, Any], tensors: dict[str, Any]):
        ids, weights = tensors[f"{name}/ids"], tensors[f"{name}/weights"]
        self.graph, self.rules, self.width = graph, rules, weights.shape[1]
        zeros = np.zeros((1, weights.shape[1]), weights.dtype)
        unseen = tensors[f"{name}/rare"][None] if rules["unseen"] == "rare" else zeros
        self.unseen_row, self.padding_row = len(ids), len(ids) + 1
        self.weights = graph.constant(weights, unseen, zeros)
        order = np.argsort(ids)
        self.rows = graph.constant(order, np.array([self.unseen_row]))
        # A level holds the last id of each block of the one below. All end in the largest int64.
        self.levels: list[str] = []
        level, largest = ids[order], np.iinfo("i8").max
        level = np.append(level, largest)
        while len(level) > 1 or not self.levels:
            blocks = np.append(level, np.full(-len(level) % FAN_OUT, largest)).reshape(-1, FAN_OUT)
            self.levels.insert(0, graph.constant(blocks))
            level = blocks[:, -1]

    def is_padding(self, ids: str) -> str:
        return self.graph("Equal", ids, np.array(int(self.rules["padding_id"]), "u8").view("i8"))

    def look_up(self, ids: str) -> str:
        """[n] ids give [n, dim] floats."""
        g, keys = self.graph, ids
        if self.rules["modulus"] is not None:
            unsigned = g("Cast", ids, to=TensorProto.UINT64)
            keys = g("Cast", g("Mod", unsigned, np.uint64(int(self.rules["modulus"]))), to=INT64)
        column, place = g("Unsqueeze", keys, [1]), g("Mul", keys, 0)
        for level in self.levels:
            block = g("Gather", level, place)
            place = g("Add", g("Mul", place, FAN_OUT), g.count(g("Less", block, column)))
        found = g("Greater", g.count(g("Equal", block, column)), 0)
        rows = g("Where", found, g("Gather", self.rows, place), self.unseen_row)
        if self.rules["padding_id"] is not None:
            rows = g("Where", self.is_padding(ids), self.padding_row, rows)
        return g("Cast", g("Gather", self.weights, rows), to=FLOAT)

    def pool(self, ids: str, offsets: str, mean: bool) -> str:
        g = self.graph

        def add_at(shape: str, places: str, values: str) -> str:
            return g("ScatterElements", g("Expand", 0.0, shape), places, values, reduction="add")

        # An id's bag is the number of bags that end at or before it.
        count, ends = g("Shape", ids), g("Slice", offsets, [1], [np.iinfo("i8").max])
        bags = g("Shape", ends)
        marks = add_at(g("Add", count, 1), ends, g("Expand", 1.0, bags))
        bag = g("Slice", g("CumSum", g("Cast", marks, to=INT64), 0), [0], count)
        rows = self.look_up(ids)
        places = g("Expand", g("Unsqueeze", bag, [1]), g("Shape", rows))
        sums = add_at(g("Concat", bags, [self.width], axis=0), places, rows)
        if not mean:
            return sums
        counted = g("Expand", 1.0, count)
        if self.rules["padding_id"] is not None:
            counted = g("Where", self.is_padding(ids), 0.0, counted)
        return g("Div", sums, g("Unsqueeze", g("Max", add_at(bags, bag, counted), 1.0), [1]))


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


class Builder:
    """The method node_KIND takes a node and its inputs, and gives its output: [rows, width]."""

    def __init__(self, graph: Graph, model: dict[str, Any], tensors: dict[str, Any]) -> None:
        self.g, self.model, self.tensors, self.network = graph, model, tensors, model["network"]
        self.tables = {name: Table(graph, name, t, tensors) for name, t in model["tables"].items()}

    def node_dense(self, _: Node) -> str:
        g, rules = self.g, self.model["dense"]
        raw = g.input("dense", FLOAT, ["rows", len(rules["columns"])])
        x = g("Clip", raw, -FLOAT_MAX, FLOAT_MAX)
        if rules["log_shift"] is not None:
            x = g("Log", g("Max", g("Add", x, float(rules["log_shift"])), 1.0))
        x = g("Where", g("IsNaN", raw), float(rules["missing"]), x)
        if rules["mean"] is not None:
            mean, deviation = (np.array(rules[key], "f4") for key in ("mean", "deviation"))
            x = g("Clip", g("Div", g("Sub", x, mean), deviation), -FLOAT_MAX, FLOAT_MAX)
        return x

    def bucket(self, index: int) -> str:
        g, thresholds = self.g, self.model["dense"]["bucket_thresholds"][index]
        x = g("Gather", "dense", index, axis=1)
        edges = np.array([-np.inf, *thresholds], "f4")  # NaN reaches none, which is bucket 0
        return g.count(g("GreaterOrEqual", g("Unsqueeze", x, [1]), edges))

    def node_features(self, node: Node) -> str:
        g, model, vectors = self.g, self.model, []
        sparse = sum(feature["kind"] == "sparse" for feature in model["features"])
        for feature in model["features"]:
            if feature.get("group", 0) != node.get("group", 0):
                continue
            table, index, bag = self.tables[feature["table"]], feature["index"], feature["column"]
            if feature["kind"] == "sparse":
                ids = g.input("sparse", INT64, ["rows", sparse])
                vectors.append(table.look_up(g("Gather", ids, index, axis=1)))
            elif feature["kind"] == "bucket":
                vectors.append(table.look_up(self.bucket(index)))
            else:
                ids = g.input(f"bags/{bag}/ids", INT64, [f"ids_of_bag_{index}"])
                offsets = g.input(f"bags/{bag}/offsets", INT64, ["rows_plus_1"])
                mean = table.rules.get("pooling", model["pooling"]) == "mean"
                vectors.append(table.pool(ids, offsets, mean))
        return g("Concat", *vectors, axis=1)

    def linear(self, x: str, layer: str, leaves: tuple[str, ...] = ("weight", "bias")) -> str:
        return self.g("Gemm", x, *(self.tensors[f"{layer}/{leaf}"] for leaf in leaves), transB=1)

    def node_mlp(self, node: Node, x: str) -> str:
        for layer in node["layers"]:
            x = self.linear(x, layer)
            if node.get("self_product"):
                half = len(self.tensors[f"{layer}/bias"]) // 2
                a, g = (self.g("Slice", x, [at], [at + half], [1]) for at in (0, half))
                x = self.g("Concat", a, self.g("Mul", a, g), axis=1)
            if f"{layer}/norm_mean" in self.tensors:
                leaves = ("weight", "bias", "mean", "variance")
                norm = (self.tensors[f"{layer}/norm_{leaf}"] for leaf in leaves)
                epsilon = self.network["batch_norm_epsilon"]
                x = self.g("BatchNormalization", x, *norm, epsilon=epsilon)
            x = self.g("Relu", x)
        return x

    def node_concat(self, _: Node, *inputs: str) -> str:
        return self.g("Concat", *inputs, axis=1)

    def node_dot(self, node: Node, *inputs: str) -> str:
        g, dim = self.g, self.model["embedding_dim"]
        count = len(inputs[:-1]) + len(self.model["features"])
        stacked = g("Reshape", g("Concat", *inputs, axis=1), [0, count, dim])
        products = g("MatMul", stacked, g("Transpose", stacked, perm=[0, 2, 1]))
        i, j = np.tril_indices(count, 0 if node["diagonal"] else -1)
        pairs = g("Gather", g("Reshape", products, [0, count * count]), i * count + j, axis=1)
        return g("Concat", *inputs[:-1], pairs, axis=1)

    def node_cross(self, node: Node, x: str, x0: str) -> str:
        for layer in node["layers"]:
            low_rank = f"{layer}/projection" in self.tensors
            inner = self.linear(x, layer, ("projection",)) if low_rank else x
            x = self.g("Add", self.g("Mul", x0, self.linear(inner, layer)), x)
        return x

    def node_select(self, node: Node, *inputs: str) -> str:
        return self.g("Gather", self.g("Concat", *inputs, axis=1), node["columns"], axis=1)

    def node_affine(self, node: Node, x: str) -> str:
        g, layer, fields, blocks = self.g, node["layers"][0], node["fields"], node["blocks"]
        weight = self.tensors[f"{layer}/weight"]
        out, block_in = weight.shape
        slices = g("Reshape", x, [0, fields, blocks, 1, block_in])
        y = g("MatMul", slices, weight.reshape(blocks, -1, block_in).transpose(0, 2, 1))
        y = g("Reshape", y, [0, fields * out])
        bias = self.tensors.get(f"{layer}/bias")
        return y if bias is None else g("Add", y, np.tile(bias, fields))

    def node_vector(self, node: Node) -> str:
        """One row, which the node that meets the data broadcasts."""
        return self.g.constant(self.tensors[f"{node['layers'][0]}/bias"][None])

    def node_fm(self, node: Node, x: str) -> str:
        g, width = self.g, node["width"]
        fields = g("Reshape", x, [0, node["fields"], width])
        before = g("CumSum", fields, 1, exclusive=1)
        paired = (np.arange(width) < node["pairs"]).astype("f4")
        factors = g("Add", g("Mul", before, paired), 1 - paired)
        return g("ReduceSum", g("Mul", fields, factors), [1], keepdims=0)

    def node_multiply(self, _: Node, a: str, b: str) -> str:
        return self.g("Mul", a, b)

    def node_gate(self, _: Node, a: str, b: str) -> str:
        return self.g("Mul", a, self.g("Mul", self.g("Sigmoid", b), 2.0))

    def node_mixture(self, _: Node, gate: str, *experts: str) -> str:
        g, weights = self.g, self.g("Softmax", gate, axis=1)
        parts = (g("Mul", x, g("Gather", weights, [k], axis=1)) for k, x in enumerate(experts))
        return g("Sum", *parts)

    def node_head(self, node: Node, x: str) -> str:
        return self.linear(x, node["layers"][0])

    def node_sum_head(self, node: Node, *inputs: str) -> str:
        g, bias = self.g, self.tensors[f"{node['layers'][0]}/bias"]
        terms = g("Mul", g("ReduceSum", inputs[-1], [1]), np.eye(len(bias), dtype="f4")[-1])
        return g("Add", terms, self.node_head(node, inputs[0]) if inputs[1:] else bias)

    def node_mean_head(self, node: Node, *inputs: str) -> str:
        return self.g("Mean", *map(self.linear, inputs, node["layers"]))

    def add_outputs(self, task: dict[str, Any], head: Node, logits: str) -> None:
        g, classes = self.g, task["classes"] or 0
        prefix = f"{task['name']}_" if task.get("name") else ""
        if classes > 2:
            all_classes = g("Softmax", logits, axis=1)
            largest = g("ReduceMax", all_classes, axes=[1], keepdims=0)
            g.output(f"{prefix}probability", largest, FLOAT, ["rows"])
            g.output(f"{prefix}class", g("ArgMax", logits, axis=1, keepdims=0), INT64, ["rows"])
            g.output(f"{prefix}probabilities", all_classes, FLOAT, ["rows", classes])
            return
        z = g("Gather", logits, -1, axis=1)
        if task["loss"] == "mse":
            unit = self.tensors[f"{head['layers'][0]}/unit"]
            g.output(f"{prefix}value", g("Mul", z, unit), FLOAT, ["rows"])
            return
        if task["loss"] == "softmax":
            z = g("Sub", z, g("Gather", logits, 0, axis=1))
        # ONNX Runtime's Sigmoid is coarse for the small probabilities that clicks have.
        against = g("Exp", g("Sub", -float(task.get("logit_offset", 0)), z))
        g.output(f"{prefix}probability", g("Reciprocal", g("Add", against, 1.0)), FLOAT, ["rows"])

    def build(self, nodes: list[Node]) -> None:
        values: list[str] = []
        tasks = iter(self.model.get("tasks") or [self.network])
        for node in nodes:
            inputs = (values[number] for number in node["inputs"])
            values.append(getattr(self, f"node_{node['kind']}")(node, *inputs))
            if node["kind"].endswith("head"):
                self.add_outputs(next(tasks), node, values[-1])


def read_export(directory: Path) -> tuple[dict[str, Any], list[Node], dict[str, Any]]:
    path = directory / "model.json"
    try:
        if not path.is_file():
            fail(f"{directory} has no model.json; make an export with `dlrm export MODEL -o DIR`")
        model = json.loads(path.read_bytes())
        if model["version"] > EXPORT_VERSION:
            fail(f"{path}: version {model['version']} needs a newer dlrm-onnx")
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


def is_ours(path: Path) -> bool:
    """After its version, an ONNX model has the name of the program that made it."""
    with path.open("rb") as file:
        start = file.read(8)
    return start[:1] == b"\x08" and start[2:] == b"\x12\x04dlrm"


def has_weights_in(path: Path, data: str) -> bool:
    """A graph with weights of its own file is small, and names that file for each of them."""
    with path.open("rb") as file:
        return os.fsencode(data) in file.read(16 << 20)


def refuse_foreign(output: Path, data: Path, external: bool) -> None:
    earlier = output.is_file() and is_ours(output)
    owned = {output: earlier, data: earlier and has_weights_in(output, data.name)}
    for path in [output, data] if external else [output]:
        if path.exists() and not (owned[path] or (path.is_file() and path.stat().st_size == 0)):
            fail(f"{path}: dlrm-onnx did not write this, so it will not be replaced")
    run = output.parent.parent if output.parent.name == "checkpoints" else output.parent
    if output.suffix != ".onnx" and (run / "metrics.jsonl").exists():
        fail(f"{output}: within a run, the name must end in .onnx")


@contextlib.contextmanager
def scratch_for(output: Path) -> Iterator[Path]:
    """A hidden directory beside the output, which is locked while it is in use."""
    prefix = f".{output.name}.partial-"
    for lock in output.parent.glob(f"{glob.escape(prefix)}*/lock"):
        with contextlib.suppress(OSError), lock.open("r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(dir=output.parent, prefix=prefix) as name,
        open(Path(name, "unlocked"), "wb") as own,
    ):
        with contextlib.suppress(OSError):  # without locks, no later job removes it
            fcntl.lockf(own, fcntl.LOCK_EX)
            os.rename(Path(name, "unlocked"), Path(name, "lock"))
        Path(name, "files").mkdir()
        yield Path(name, "files")


def convert(directory: Path, output: Path, external: bool) -> None:
    model, nodes, tensors = read_export(directory)
    ids = sum(tensor.nbytes for name, tensor in tensors.items() if name.endswith("/ids"))
    external |= sum(tensor.nbytes for tensor in tensors.values()) + 2 * ids > INLINE_BYTES
    data = f"{output.name}.data"
    refuse_foreign(output, output.parent / data, external)
    output.parent.mkdir(parents=True, exist_ok=True)
    with scratch_for(output) as scratch:
        with open(Path(scratch, data), "wb") as file:
            graph = Graph(file if external else None, data)
            try:
                Builder(graph, model, tensors).build(nodes)
            except KeyError as error:
                fail(f"{directory}: the export lacks {error}; export the model again")
            except (IndexError, TypeError, ValueError, StopIteration) as error:
                fail(f"{directory / 'model.json'}: damaged, or not from `dlrm export`: {error}")
        result = helper.make_model(
            graph.proto,
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="dlrm",
        )
        helper.set_model_props(result, {"dlrm": json.dumps(model)})
        Path(scratch, output.name).write_bytes(result.SerializeToString())
        onnx.checker.check_model(str(Path(scratch, output.name)))
        if read_export(directory)[0] != model:
            fail(f"{directory}: the export was replaced while it was read", 1)
        if output.is_file() and is_ours(output):  # never the old graph beside the new weights
            if has_weights_in(output, data):
                (output.parent / data).unlink(missing_ok=True)
            output.unlink()
        for name in [output.name, data] if external else [output.name]:
            os.replace(Path(scratch, name), output.parent / name)
    print(
        f"dlrm-onnx: wrote {output}" + f", which needs {data} beside it" * external, file=sys.stderr
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        "dlrm-onnx", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("export", type=Path, metavar="DIR", help="the output of `dlrm export`")
    parser.add_argument("-o", "--output", type=Path, help="the default is DIR/model.onnx")
    parser.add_argument(
        "--external-data",
        action="store_true",
        help="keep the weights in OUTPUT.data, as is always done near 2 GB",
    )
    arguments = parser.parse_args()
    output = arguments.output or arguments.export / "model.onnx"
    if output.is_dir() or output.suffix in (".json", ".safetensors"):
        fail(f"{output}: not a name for an ONNX file; try {arguments.export / 'model.onnx'}")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        target = output.resolve() if output.is_symlink() else output
        convert(arguments.export, target, arguments.external_data)
    except OSError as error:
        fail(f"{output}: cannot write: {error.strerror}", 1)


if __name__ == "__main__":
    main()
