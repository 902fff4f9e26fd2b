#!/usr/bin/env python3
"""Runs the benchmarks and prints their table, a row as soon as it is known. Inputs are synthetic.

`gpu` needs about 60 GiB on the GPU, `presets` and `train` 8 GiB in /dev/shm, and the CPU's parts
10 GiB of memory. A part that fails is reported, and the others still run.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

Result = dict[str, Any]
Row = tuple[str, ...]

SCRIPTS = Path(__file__).resolve().parent
CPU_STEP = "step --batch 2048 --max-rows 100000"
# What a peer's line must share with ours, and what a line means by leaving some of that out.
SAME_WORK = {
    "step": ["model", "batch"],
    "floor": ["batch"],
    "bags": ["T", "E", "D", "B", "L", "lengths"],
    "bincount": ["input", "n"],
    "softmax": ["batch", "classes"],
    "attention": ["batch", "length", "heads", "width"],
}
IMPLIED = {"model": "dlrm", "lengths": "fixed"}
PACKAGES = {"torch": "torch~=2.11.0", "fbgemm_gpu": "{}~=1.6.0", "torchrec": "torchrec~=1.6.0"}


class Failed(Exception):
    pass


def output_of(command: Sequence[object], variables: dict[str, str] | None = None) -> str:
    # dlrm refuses ranks that would share a GPU, unless NCCL_HOSTID is set.
    environment = {name: value for name, value in os.environ.items() if name != "NCCL_HOSTID"}
    words = list(map(str, command))
    try:
        done = subprocess.run(
            words, env=environment | (variables or {}), capture_output=True, text=True, check=False
        )
    except OSError as error:
        raise Failed(f"cannot run {words[0]}: {error.strerror}") from None
    if done.returncode:
        raise Failed(f"{' '.join(words)} ended with status {done.returncode}\n{done.stderr}")
    return done.stdout


def json_lines(text: str) -> list[Result]:
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def figure(value: float, unit: str = "ms") -> str:
    """Three significant digits, and no exponent."""
    rounded = float(f"{value:.3g}")
    decimals = max(2 - math.floor(math.log10(abs(rounded))), 0) if rounded else 0
    return f"{rounded:,.{decimals}f} {unit}"


@dataclass
class Bench:
    program: Path
    device: str
    python: str | None  # which runs the peers, if they are to run
    recorded: list[Result]  # the peers' lines that were given as files

    def run(self, *words: object, ranks: int = 1, threads: int = 0) -> list[Result]:
        launcher = ["mpirun", "--bind-to", "none", "-n", str(ranks)] if ranks > 1 else []
        variables = {"OMP_NUM_THREADS": str(threads)} if threads else {}
        return json_lines(output_of([*launcher, self.program, *words], variables))

    def bench(self, words: str, ranks: int = 1, threads: int = 0) -> list[Result]:
        return self.run(
            "bench", *words.split(), "--device", self.device, ranks=ranks, threads=threads
        )

    def peers(self, *commands: str) -> list[Result]:
        """The lines of these programs of peers/, and the recorded ones of this device."""
        other = "cpu" if self.device == "cuda" else "cuda"
        lines = [line for line in self.recorded if line.get("device") != other]
        for name, *words in map(str.split, commands if self.python else []):
            program = SCRIPTS / f"peers/{name}_peer.py"
            lines += json_lines(output_of([self.python, program, *words, "--device", self.device]))
        return lines

    def step(self, work: str, words: str, *peers: str) -> Row:
        [result] = self.bench(words)
        hits = f", {result['hit_rate']:.0%} hits" if "hit_rate" in result else ""
        return row(work + hits, result, "ms", self.peers(*peers) if peers else [])


def row(work: str, result: Result, field: str, peers: Iterable[Result] = ()) -> Row:
    keys = ["workload", *SAME_WORK.get(result["workload"], [])]
    same = [
        line
        for line in peers
        if field in line and all((IMPLIED | line).get(key) == result[key] for key in keys)
    ]
    same.sort(key=lambda line: line[field])
    torchrec = [line for line in same if line.get("mode") == "torchrec"]
    return (
        work,
        figure(result[field]),
        f"{figure(same[0][field])} ({same[0]['peer']})" if same else "",
        figure(torchrec[0][field]) if torchrec else "",
    )


def alone(work: str, value: float, unit: str) -> Row:
    return work, figure(value, unit), "", ""


def step(bench: Bench, batch: int) -> Iterator[Row]:
    words = f"step --batch {batch}"
    peers = f"fbgemm {words}", f"torch {words} --modes tuned"
    yield bench.step(f"`step`, batch {batch:,}", words, *peers)


def dcnv2(bench: Bench) -> Iterator[Row]:
    words = "step --batch 6912 --model dcnv2"
    yield bench.step("`step --model dcnv2`, batch 6,912", words, f"fbgemm {words}")


def variants(bench: Bench) -> Iterator[Row]:
    for batch in (55296, 6912):
        yield bench.step(f"`floor`, batch {batch:,}", f"floor --batch {batch}")
        for words in ("step --optimizer adagrad", "step --exchange"):
            yield bench.step(f"`{words}`, batch {batch:,}", f"{words} --batch {batch}")
    for words in ("step --max-rows 1000000", "step --fresh", "step --store host"):
        yield bench.step(f"`{words}`, batch 55,296", f"{words} --batch 55296")


def eviction(bench: Bench) -> Iterator[Row]:
    step = "step --iters 100"
    bounded = "embedding.max_rows=10000000"
    limits = f"{bounded} embedding.evict_after=50000"
    for batch in (55296, 6912):
        yield bench.step(f"`step`, batch {batch:,}", f"{step} --batch {batch}")
        yield bench.step("With limits that no row reaches", f"{step} --batch {batch} {limits}")
        yield bench.step("With that `max_rows` alone", f"{step} --batch {batch} {bounded}")
    yield bench.step("`step --fresh`", f"{step} --fresh")
    [churning] = bench.bench(f"{step} --fresh embedding.max_rows=4000000")
    rate = churning["rows_evicted"] / 500  # five rounds
    yield row(f"`step --fresh` that evicts {rate:,.0f} rows a step", churning, "ms")
    [evicted] = bench.bench("evict")
    yield row("`evict`, {evicted:,} of {rows:,} rows".format_map(evicted), evicted, "ms")


def score(bench: Bench) -> Iterator[Row]:
    for words, batch in (("score", 55296), ("score", 6912), ("score --model dcnv2", 6912)):
        yield bench.step(f"`{words}`, batch {batch:,}", f"{words} --batch {batch}")


def bags(bench: Bench) -> Iterator[Row]:
    results, peers = bench.bench("bags"), bench.peers("fbgemm bags")
    for result in results:
        work = "`bags` T={T} E={E:,} D={D} B={B:,} L={L}".format_map(result)
        kinds = {"": "", ", from raw ids": "raw_ids_"}
        if result["lengths"] != "fixed":
            kinds = {", varying lengths": ""}
        for kind, prefix in kinds.items():
            yield row(f"{work}{kind}: forward", result, f"{prefix}forward_ms", peers)
            yield row(f"{work}{kind}: with backward", result, f"{prefix}forward_backward_ms", peers)


def bincount(bench: Bench) -> Iterator[Row]:
    results, peers = bench.bench("bincount"), bench.peers("torch bincount")
    for result in results:
        yield row("`bincount` {input}, {n:,}".format_map(result), result, "ms", peers)


def softmax(bench: Bench) -> Iterator[Row]:
    results, peers = bench.bench("softmax"), bench.peers("torch softmax")
    for result in results:
        work = "`softmax` {batch:,} x {classes:,}".format_map(result)
        yield row(work, result, "forward_backward_ms", peers)


def attention(bench: Bench) -> Iterator[Row]:
    results, peers = bench.bench("attention"), bench.peers()
    for result in results:
        work = "`attention`, length {length:,}".format_map(result)
        yield row(f"{work}: forward", result, "forward_ms", peers)
        yield row(f"{work}: backward", result, "backward_ms", peers)


def hstu(bench: Bench) -> Iterator[Row]:
    for millions in (1, 10):
        yield bench.step(f"`hstu` over {millions} M items", f"hstu --items {millions * 10**6}")


def auc(bench: Bench) -> Iterator[Row]:
    yield bench.step("`auc` of 89 M scores", "auc")


def memory_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir="/dev/shm")


def train_on_file(
    bench: Bench, preset: str, like: str, rows: int, *keys: str
) -> tuple[Result, list[Result], float]:
    """The summary, the lines of metrics.jsonl, and the seconds from launch to exit."""
    with memory_folder() as folder:
        data, run = Path(folder, "rows.h5"), Path(folder, "run")
        bench.run("generate", "-o", data, "--rows", rows, "--like", like)
        keys += (f"train.device={bench.device}", "train.checkpoint_every=never")
        began = time.monotonic()
        [summary] = bench.run("train", preset, f"data.train={data}", f"output={run}", *keys)
        seconds = time.monotonic() - began
        return summary, json_lines((run / "metrics.jsonl").read_text()), seconds


def preset_step(bench: Bench, preset: str, rows: int, round_steps: int) -> Iterator[Row]:
    """The median of five rounds of steps, after one to warm up."""
    keys = f"train.steps={6 * round_steps}", f"train.log_every={round_steps}"
    summary, lines, _ = train_on_file(
        bench, preset, "criteo-kaggle", rows, *keys, f"train.eval_every={6 * round_steps}"
    )
    batch = round(summary["samples"] / summary["steps"])
    rate = statistics.median(line["samples_per_s"] for line in lines[1:])
    table_rows = figure(summary["table_rows"] / 1e6, "M")
    work = f"A step of `train {preset}`, batch {batch:,}, {table_rows} table rows"
    yield alone(work, batch / rate * 1e3, "ms")


def evaluation(bench: Bench, rows: int, steps: int, keys: Sequence[str] = ()) -> Iterator[Row]:
    """Starting and loading are left out, by subtracting the time that a few rows take."""
    data, few = "generated:criteo-terabyte,rows=", 1000
    with memory_folder() as folder:
        run, device = Path(folder, "run"), f"train.device={bench.device}"
        training = f"data.train={data}{55296 * steps}", f"train.steps={steps}", f"output={run}"
        [summary] = bench.run(
            "train", "criteo-terabyte", *training, "embedding.row_type=bf16", device, *keys
        )

        def seconds(count: int) -> float:
            began = time.monotonic()
            bench.run("eval", run, f"{data}{count},seed=1", device)
            return time.monotonic() - began

        scoring = statistics.median(seconds(few + rows) - seconds(few) for _ in range(3))
    table_rows = figure(summary["table_rows"] / 1e6, "M")
    work = f"`eval` of the Terabyte model, {table_rows} table rows in bf16"
    yield alone(work, rows / scoring / 1e6, "M rows/s")


def train(bench: Bench) -> Iterator[Row]:
    def timed(preset: str, rows: int, steps: int) -> tuple[Result, list[Result], float]:
        rate = "optimizer.lr=1"  # the preset's suits one epoch
        return train_on_file(bench, preset, "criteo-terabyte", rows, f"train.steps={steps}", rate)

    work = "A small `train` of one step, from launch to exit"
    yield alone(work, timed("criteo-sample", 1000, 1)[2], "s")
    for rows, steps in ((2_764_800, 6000), (27_648_000, 12000)):
        summary, _, seconds = timed("criteo-terabyte", rows, steps)
        work = f"`train criteo-terabyte`, {steps:,} steps over a file of {rows / 1e6:.1f} M rows"
        yield alone(f"{work}: a step", summary["seconds_training"] / steps * 1e3, "ms")
        yield alone(f"{work}: in training", summary["samples_per_s"] / 1e6, "M samples/s")
        yield alone(f"{work}: from launch to exit", seconds, "s")
        yield alone(f"{work}: host memory", summary["peak_memory_bytes"] / 2**30, "GiB")


def cpu(bench: Bench) -> Iterator[Row]:
    floor = "floor --batch 2048"
    yield bench.step("`step`, batch 2,048, on the CPU", CPU_STEP, f"torch {CPU_STEP}")
    yield bench.step("Its matrix products alone", floor, f"torch {floor}")
    yield bench.step("In bf16", f"{CPU_STEP} train.precision=bf16")


def cpu_kernels(bench: Bench) -> Iterator[Row]:
    yield row("`step`, one rank of two threads", bench.bench(CPU_STEP, threads=2)[0], "ms")
    yield row("`step`, two ranks of one thread", bench.bench(CPU_STEP, 2, 1)[0], "ms")
    yield from bags(bench)
    yield from bincount(bench)


def scaling(bench: Bench, model: str, counts: list[int]) -> Iterator[Row]:
    """DLRM's batch is divided among the ranks, and DCNv2's grows with them, as in MLPerf."""
    on_cpu = bench.device == "cpu"
    whole, each = (2048, 256) if on_cpu else (55296, 6912)
    work = f"`step --model {model}`" + (", a CPU thread a rank" if on_cpu else "")
    words = f"step --model {model}" + (" --max-rows 100000" if on_cpu else "")
    rates = []
    for ranks in counts:
        if on_cpu and ranks > (cores := len(os.sched_getaffinity(0))):
            raise Failed(f"{ranks} ranks would share {cores} cores")
        batch = whole if model == "dlrm" else each * ranks
        results = bench.bench(f"{words} --batch {batch}", ranks, threads=1 if on_cpu else 0)
        if [result["ranks"] for result in results] != [ranks]:
            raise Failed(f"mpirun did not start one job of {ranks} ranks; is it of another MPI?")
        rates.append(batch / results[0]["ms"] * 1e3)
        cells = figure(results[0]["ms"]), f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.2f}"
        yield work, str(ranks), f"{batch:,}", *cells


@dataclass
class Part:
    rows: Callable[[Bench], Iterator[Row]]
    peer_modules: Sequence[str] = ()
    device: str = "cuda"


GPU = {
    **{f"step-{n}": Part(partial(step, batch=n), list(PACKAGES)) for n in (55296, 6912, 2048)},
    "dcnv2": Part(dcnv2, list(PACKAGES)),
    "variants": Part(variants),
    "eviction": Part(eviction),
    "score": Part(score),
    "bags": Part(bags, ["torch", "fbgemm_gpu"]),
    "bincount": Part(bincount, ["torch"]),
    "softmax": Part(softmax, ["torch"]),
    "attention": Part(attention),
    "hstu": Part(hstu),
    "auc": Part(auc),
}
PRESETS = {
    "kaggle": Part(partial(preset_step, preset="criteo-kaggle", rows=2_000_000, round_steps=2048)),
    # A round is an epoch, so the first makes all 2.3 M table rows.
    "bars": Part(partial(preset_step, preset="bars-criteo", rows=306 * 4096, round_steps=306)),
    "eval": Part(partial(evaluation, rows=89_137_319, steps=100)),
}
PARTS = {
    **GPU,
    **PRESETS,
    "train": Part(train),
    "cpu": Part(cpu, ["torch"], "cpu"),
    "cpu-kernels": Part(cpu_kernels, ["torch", "fbgemm_gpu"], "cpu"),
}
GROUPS = {"gpu": list(GPU), "steps": list(GPU)[:4], "presets": list(PRESETS)}


def require_packages(python: str, parts: list[Part]) -> None:
    modules = [module for module in PACKAGES if any(module in p.peer_modules for p in parts)]
    find = (
        "import importlib.util as u, sys; print(*(m for m in sys.argv[1:] if not u.find_spec(m)))"
    )
    if missing := output_of([python, "-c", find, *modules]).split():
        on_gpu = any(part.device == "cuda" and part.peer_modules for part in parts)
        fbgemm = "fbgemm-gpu" if on_gpu else "fbgemm-gpu-cpu"
        wanted = " ".join(f"'{PACKAGES[module].format(fbgemm)}'" for module in modules)
        raise Failed(
            f"the peers need {', '.join(missing)}, which {python} lacks. Name another Python with "
            f"--python, or install them:\n  {python} -m pip install {wanted}"
        )


def read_recorded(path: Path) -> list[Result]:
    try:
        lines = json_lines(path.read_text())
    except (OSError, ValueError) as error:
        raise Failed(f"cannot read {path}: {error}") from None
    return [{"peer": f"{path.stem} {line.get('mode', '')}".strip()} | line for line in lines]


def print_table(columns: Row, parts: Iterable[Iterator[Row]]) -> bool:
    """Returns whether all parts ran to their end."""
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|", flush=True)
    complete = True
    for rows in parts:
        try:
            for cells in rows:
                print("|", " | ".join(cells), "|", flush=True)
        except Failed as failure:
            print(f"bench.py: {failure}", file=sys.stderr, flush=True)
            complete = False
    return complete


def parse_arguments() -> argparse.Namespace:
    groups = "; ".join(f"{name} is {' '.join(names)}" for name, names in GROUPS.items())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; {groups}. Default: all"
    )
    parser.add_argument("--program", type=Path, default=SCRIPTS.parent / "build/dlrm")
    parser.add_argument("--peers", action="store_true", help="run the programs of peers/ too")
    parser.add_argument("--python", default=sys.executable, help="for --peers; default this one")
    parser.add_argument(
        "--peer",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="another program's results, as JSON lines with the fields of dlrm bench",
    )
    parser.add_argument(
        "--ranks",
        type=int,
        nargs="+",
        default=[],
        metavar="N",
        help="add a scaling table for the parts' device; without parts, print only the GPUs'. "
        "Each rank needs a GPU, or a core, of its own on this host",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.parts if name not in PARTS and name not in GROUPS]:
        parser.error(f"no such part: {', '.join(unknown)}")
    if any(count < 1 for count in arguments.ranks):
        parser.error("--ranks takes counts of 1 or more")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    chosen = arguments.parts or ([] if arguments.ranks else PARTS)
    names = dict.fromkeys(name for word in chosen for name in GROUPS.get(word, [word]))
    parts = [PARTS[name] for name in names]
    python = arguments.python if arguments.peers else None
    try:
        recorded = [line for path in arguments.peer for line in read_recorded(path)]
        if python:
            require_packages(python, parts)
    except Failed as failure:
        sys.exit(f"bench.py: {failure}")
    benches = {
        device: Bench(arguments.program, device, python, recorded)
        for device in [part.device for part in parts] or ["cuda"]
    }
    complete = True
    if parts:
        columns: Row = ("Work", "dlrm", "Fastest peer", "TorchRec")
        complete &= print_table(columns, (part.rows(benches[part.device]) for part in parts))
    if counts := sorted(set(arguments.ranks)):
        if parts:
            print()
        columns = ("Work", "Ranks", "Batch", "Step", "Samples/s", f"Speed-up over {counts[0]}")
        tables = (scaling(b, m, counts) for b in benches.values() for m in ("dlrm", "dcnv2"))
        complete &= print_table(columns, tables)
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
