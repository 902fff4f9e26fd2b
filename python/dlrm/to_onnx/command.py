"""Turns the output of `dlrm export` into an ONNX model that takes raw values and ids.

Inputs: `dense` float32 [rows, columns], with NaN for missing; `sparse` int64 [rows, columns]; and
for each bag `bags/NAME/ids` int64 [n] and `bags/NAME/offsets` int64 [rows + 1]. An id is its 64
bits. Outputs: `probability` [rows], and with more than two classes `class` and `probabilities`; or
a regression's `value`. With tasks, each has its own, such as `NAME_probability`.
"""

import argparse
import json
import os
import signal
import sys
from pathlib import Path

import onnx
from onnx import helper

from .export import read_export
from .failure import fail
from .graph import Graph
from .network import Builder
from .output import has_weights_in, is_ours, refuse_foreign, scratch_for

OPSET, IR_VERSION = 17, 8
INLINE_BYTES = 1_900_000_000  # an ONNX file ends at 2 GiB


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
