#!/usr/bin/env python3
"""Times `model.predict` on an Arrow table of strings, beside ONNX Runtime with its ids ready.

MODEL is a run or a checkpoint. DATA is a table of text that `dlrm predict` reads, with a header or
in Criteo's layout. Both sides run on one core, take turns, and get other rows at each call. It
needs the Python package with pyarrow, onnx, onnxruntime and h5py.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.csv

import dlrm

CRITEO = ["label", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27))]
REQUESTS = 64  # that rotate
TURN = 20  # calls of one side in a row, after one that is not timed

Call = Callable[[], Any]
Clock = Callable[[], float]


def read_strings(path: Path, most_rows: int) -> pa.Table:
    with pa.input_stream(path) as stream:
        first = stream.read(1 << 16).decode(errors="replace").splitlines()[0]
    separator = "\t" if "\t" in first else ","
    is_criteo = first.count("\t") == len(CRITEO) - 1 and first[0] in "01"
    reading = pyarrow.csv.ReadOptions(column_names=CRITEO if is_criteo else None)
    parsing = pyarrow.csv.ParseOptions(delimiter=separator)
    names = pyarrow.csv.open_csv(path, reading, parsing).schema.names
    strings = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    batches: list[pa.RecordBatch] = []
    for batch in pyarrow.csv.open_csv(path, reading, parsing, strings):
        batches.append(batch)
        if sum(map(len, batches)) >= most_rows:
            break
    return pa.Table.from_batches(batches).combine_chunks()


def command(*words: object) -> None:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)


def onnx_inputs(program: str, export: Path, rows: pa.Table) -> dict[str, np.ndarray]:
    """The values and ids that `dlrm convert` makes of the rows."""
    import h5py

    model = json.loads((export / "model.json").read_text())
    features = [feature for feature in model["features"] if feature["kind"] != "bucket"]
    keys = {
        "dense": model["dense"]["columns"],
        "sparse": [f["column"] for f in features if f["kind"] == "sparse"],
        "bags": [f["column"] for f in features if f["kind"] == "bag"],
        "id_format": {f["column"]: f["id_format"] for f in features},
        "bag_separator": {f["column"]: f["separator"] for f in features if f["kind"] == "bag"},
        "missing": model["missing"],
        "not_missing": model["not_missing"],
    }
    overrides = [f"data.{key}={json.dumps(value)}" for key, value in keys.items() if value]
    text, converted = export / "rows.csv", export / "rows.h5"
    pyarrow.csv.write_csv(rows, text)
    command(program, "convert", text, "-o", converted, *overrides)
    names = [name for name in ("dense", "sparse") if keys[name]]
    names += [f"bags/{bag}/{part}" for bag in keys["bags"] for part in ("ids", "offsets")]
    with h5py.File(converted) as data:
        stored: list[str] = []
        data.visit(stored.append)
        arrays = {unquote(name): data[name][:] for name in stored if unquote(name) in names}
    return {name: array.astype("f4" if name == "dense" else "i8") for name, array in arrays.items()}


def onnx_calls(program: str, export: Path, requests: Sequence[pa.Table]) -> list[Call]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(export / "model.onnx", options, ["CPUExecutionProvider"])
    inputs = onnx_inputs(program, export, pa.concat_tables(requests))
    size, output = len(requests[0]), [session.get_outputs()[0].name]

    def part(name: str, first: int) -> np.ndarray:
        if not name.startswith("bags/"):
            return inputs[name][first : first + size]
        offsets = inputs[f"{name.rpartition('/')[0]}/offsets"][first : first + size + 1]
        is_ids = name.endswith("/ids")
        return inputs[name][offsets[0] : offsets[-1]] if is_ids else offsets - offsets[0]

    feeds = [{name: part(name, k * size) for name in inputs} for k in range(len(requests))]
    return [partial(session.run, output, feed) for feed in feeds]


def make_requests(table: pa.Table, size: int, shared: Sequence[str]) -> list[pa.Table]:
    """In each, the shared columns repeat their first cell."""
    requests = []
    for first in range(0, REQUESTS * size, size):
        rows = (first + np.arange(size)) % len(table)
        columns = {
            name: table[name].take(np.full(size, rows[0]) if name in shared else rows)
            for name in table.column_names
        }
        requests.append(pa.table(columns))
    return requests


def dlrm_call(model: dlrm.Model, request: pa.Table, shared: list[str]) -> Call:
    context = request.select(shared).slice(0, 1) if shared else None
    return partial(model.predict, request.drop_columns(shared), context)


def time_in_turns(
    sides: dict[str, list[Call]], seconds: float, clock: Clock
) -> dict[str, list[float]]:
    """Microseconds of each call."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    end, done = time.perf_counter() + seconds, 0
    while time.perf_counter() < end:
        for name, calls in sides.items():
            calls[(done - 1) % len(calls)]()
            for number in range(done, done + TURN):
                began = clock()
                calls[number % len(calls)]()
                times[name].append((clock() - began) * 1e6)
        done += TURN
    return times


def measure(sides: dict[str, list[Call]], seconds: float, clock: Clock) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, times in time_in_turns(sides, seconds, clock).items():
        median, tail = np.percentile(times, [50, 99])
        result |= {"calls": len(times), f"{name}_median_us": round(median, 1)}
        result[f"{name}_p99_us"] = round(tail, 1)
    if "onnx" in sides:
        result["speedup"] = round(result["onnx_median_us"] / result["dlrm_median_us"], 2)
        ours, theirs = sides["dlrm"][0](), sides["onnx"][0]()[0]
        if ours.dtype.names is None:
            result["largest_difference"] = float(np.abs(ours - theirs).max())
    return result


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", metavar="MODEL", type=Path)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 500], help="of a call")
    parser.add_argument("--device", default="cpu", help="of dlrm; ONNX Runtime stays on the CPU")
    parser.add_argument(
        "--context", nargs="+", default=[], metavar="COLUMN", help="that a call's rows share"
    )
    parser.add_argument("--seconds", type=float, default=20, help="for each number of rows")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    parser.add_argument("--no-onnx", action="store_true", help="time dlrm alone")
    parser.add_argument("--program", default="dlrm", help="with dlrm-onnx beside it")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    clock = time.thread_time if arguments.cpu_time else time.perf_counter
    table = read_strings(arguments.data, REQUESTS * max(arguments.rows))
    with tempfile.TemporaryDirectory() as directory:
        export = Path(directory) / "export"
        command(arguments.program, "export", arguments.model, "-o", export)
        if not arguments.no_onnx:
            command(f"{arguments.program}-onnx", export)
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        model = dlrm.load(export, {"train.device": arguments.device})
        if absent := set(arguments.context) - set(model.inputs):
            sys.exit(f"--context: the model has no column {min(absent)}")
        for size in arguments.rows:
            requests = make_requests(table.select(list(model.inputs)), size, arguments.context)
            sides = {"dlrm": [dlrm_call(model, rows, arguments.context) for rows in requests]}
            if not arguments.no_onnx:
                sides["onnx"] = onnx_calls(arguments.program, export, requests)
            line = {"rows": size, "device": arguments.device, "shared": len(arguments.context)}
            print(json.dumps(line | measure(sides, arguments.seconds, clock)), flush=True)


if __name__ == "__main__":
    main()
