#!/usr/bin/env python3
"""Times FBGEMM's table-batched bags on the CPU, on the shapes of `dlrm bench bags`.

It needs torch and fbgemm-gpu-cpu, and prints JSON lines for `bench.py --peer`.
"""

import json
import statistics
import time
from collections.abc import Callable

import torch
from fbgemm_gpu.split_embedding_configs import EmbOptimType
from fbgemm_gpu.split_table_batched_embeddings_ops_common import EmbeddingLocation
from fbgemm_gpu.split_table_batched_embeddings_ops_training import (
    ComputeDevice,
    SplitTableBatchedEmbeddingBagsCodegen,
)

INPUTS = 4


def median_ms(call: Callable[[int], object]) -> float:
    times = []
    for turn in range(6 * INPUTS):
        began = time.perf_counter()
        call(turn % INPUTS)
        times.append((time.perf_counter() - began) * 1e3)
    return statistics.median(times[INPUTS:])


def measure(tables: int, rows: int, dim: int, batch: int, length: int) -> None:
    bags = SplitTableBatchedEmbeddingBagsCodegen(
        [(rows, dim, EmbeddingLocation.HOST, ComputeDevice.CPU)] * tables,
        optimizer=EmbOptimType.EXACT_SGD,
        learning_rate=0.01,
    )
    ids = [torch.randint(rows, (tables * batch * length,)) for _ in range(INPUTS)]
    offsets = torch.arange(tables * batch + 1) * length
    gradient = torch.randn(batch, tables * dim)
    with torch.no_grad():
        forward = median_ms(lambda i: bags(ids[i], offsets))
    both = median_ms(lambda i: bags(ids[i], offsets).backward(gradient))
    shape = {"T": tables, "E": rows, "D": dim, "B": batch, "L": length}
    print(
        json.dumps(
            {"workload": "bags", **shape, "forward_ms": forward, "forward_backward_ms": both}
        )
    )


if __name__ == "__main__":
    measure(16, 10**4, 32, 128, 32)
    measure(16, 10**6, 128, 2048, 32)
