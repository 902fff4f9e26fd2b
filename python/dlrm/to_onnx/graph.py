"""An ONNX graph under construction."""

import os
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto, helper

ALIGNMENT = 1 << 16  # of external tensors, so that a runtime can map them
FLOAT_MAX = float(np.finfo("f4").max)
INT64, FLOAT = TensorProto.INT64, TensorProto.FLOAT
TYPES = {
    "int8": TensorProto.INT8,
    "int64": INT64,
    "uint64": TensorProto.UINT64,
    "float32": FLOAT,
    "float16": TensorProto.FLOAT16,
    "uint16": TensorProto.BFLOAT16,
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
