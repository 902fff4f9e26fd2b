"""What the peers share: the shapes and inputs of `dlrm bench`, and the way to time a call."""

import json
import statistics
import time
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

# fmt: off
TERABYTE = [
    39884406, 39043, 17289, 7420, 20263, 3, 7120, 1543, 63, 38532951, 2953546, 403346, 10, 2208,
    11938, 155, 4, 976, 14, 39979771, 25641295, 39664984, 585935, 12972, 108, 36,
]
# fmt: on
DIM, BOTTOM, TOP = 128, [13, 512, 256, 128], [479, 1024, 1024, 512, 256, 1]
LR = 0.01

Call = Callable[[], object]
Batch = tuple[Tensor, ...]


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def median_ms(call: Call, device: str, calls: int = 20, rounds: int = 5) -> float:
    """The first round is a warm-up."""
    sync = torch.cuda.synchronize if device == "cuda" else lambda: None
    if device == "cpu":
        calls, rounds = max(calls // 5, 1), 3
    times = []
    for _ in range(rounds + 1):
        sync()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        sync()
        times.append((time.perf_counter() - start) * 1e3 / calls)
    return round(statistics.median(times[1:]), 4)


def graphed(call: Call) -> Call:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            call()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    replay: Call = graph.replay
    return replay


def mlp(sizes: list[int], last_relu: bool) -> nn.Sequential:
    layers: list[nn.Module] = []
    for n_in, n_out in pairwise(sizes):
        layers += [nn.Linear(n_in, n_out), nn.ReLU()]
    return nn.Sequential(*(layers if last_relu else layers[:-1]))


def batches(sizes: list[int], batch: int, device: str, count: int = 16) -> list[Batch]:
    """Dense values, log-uniform row numbers and labels."""
    n = torch.tensor(sizes, device=device)
    made: list[Batch] = []
    for _ in range(count):
        u = torch.rand(batch, len(sizes), device=device, dtype=torch.float64)
        rank = ((n + 1.0).double() ** u).long().sub(1).minimum(n - 1)
        dense = torch.rand(batch, 13, device=device)
        labels = (torch.rand(batch, device=device) < 0.25).float()
        made.append((dense, rank * 2654435761 % n, labels))
    return made
