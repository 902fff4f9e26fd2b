#!/usr/bin/env python3
"""Times TorchRec and FBGEMM on workloads of `dlrm bench`, and prints a JSON line for each figure.

`step` needs a GPU, and has two modes. `torchrec` is TorchRec's own model under
DistributedModelParallel on one GPU, in bf16 autocast. `fbgemm` is the best that we can build from
its parts: FBGEMM's table-batched bags with their fused optimizer, the dense part compiled, and the
whole step in a CUDA graph. Both start from row numbers that lie on the device.
"""

import argparse
import gc
import os
import statistics
import time
from collections.abc import Callable
from itertools import cycle
from typing import Any

import torch
import torch.nn.functional as F
from fbgemm_gpu.split_embedding_configs import EmbOptimType, SparseType
from fbgemm_gpu.split_table_batched_embeddings_ops_common import BoundsCheckMode, EmbeddingLocation
from fbgemm_gpu.split_table_batched_embeddings_ops_training import (
    ComputeDevice,
    SplitTableBatchedEmbeddingBagsCodegen,
)
from torch import Tensor, nn
from workloads import (
    BOTTOM,
    DIM,
    LR,
    TERABYTE,
    TOP,
    Batch,
    Call,
    batches,
    graphed,
    median_ms,
    mlp,
    report,
)

BAG_LENGTHS = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
FEATURES, CROSS_RANK = 27, 512


class Pairs(torch.autograd.Function):  # type: ignore[misc]
    """The products of features i > j, padded by one. Backward gathers, where autograd scatters."""

    @staticmethod
    def forward(ctx: Any, t: Tensor, pairs: Tensor, square: Tensor) -> Tensor:
        ctx.save_for_backward(t, square)
        return torch.bmm(t, t.mT).flatten(1)[:, pairs]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        t, square = ctx.saved_tensors
        return torch.bmm(F.pad(grad, (0, 1))[:, square].view(-1, 32, 32), t), None, None


class Dense(nn.Module):  # type: ignore[misc]
    """Bottom MLP, dot interaction or cross layers, top MLP and loss."""

    def __init__(self, dcn: bool) -> None:
        super().__init__()
        width = FEATURES * DIM
        self.bottom = mlp([16] + BOTTOM[1:], True)
        self.top = mlp([width if dcn else 480] + TOP[1:], False)
        self.cross = nn.ModuleList(
            nn.Sequential(nn.Linear(width, CROSS_RANK, bias=False), nn.Linear(CROSS_RANK, width))
            for _ in range(3 if dcn else 0)
        )
        i, j = torch.tril_indices(FEATURES, FEATURES, -1)
        square = torch.full((32, 32), 352)
        square[i, j] = square[j, i] = torch.arange(351)
        self.register_buffer("pairs", F.pad(i * 32 + j, (0, 1), value=1023))
        self.register_buffer("square", square.flatten())

    def forward(self, x: Tensor, emb: Tensor, y: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16):
            h = self.bottom(F.pad(x, (0, 3)))
            z = first = torch.cat([h, emb], 1)
            for layer in self.cross:
                z = first * layer(z) + z
            if not self.cross:
                t = F.pad(first, (0, 5 * DIM)).view(-1, 32, DIM)
                z = torch.cat([h, Pairs.apply(t, self.pairs, self.square)], 1)
            logit = self.top(z)
        return F.binary_cross_entropy_with_logits(logit.float().squeeze(1), y)


def gpu_tables(sizes: list[int], dim: int, rule: EmbOptimType, output: SparseType) -> nn.Module:
    return SplitTableBatchedEmbeddingBagsCodegen(
        [(n, dim, EmbeddingLocation.DEVICE, ComputeDevice.CUDA) for n in sizes],
        optimizer=rule,
        learning_rate=LR / 20,
        output_dtype=output,
        bounds_check_mode=BoundsCheckMode.NONE,
    )


def jagged(ids: Tensor, sizes: list[int], lengths: list[int]) -> tuple[Tensor, Tensor]:
    """Values and offsets, column after column. A bag is its id and companions fixed for that id."""
    values = []
    for column, (rows, length) in enumerate(zip(sizes, lengths, strict=True)):
        places = torch.arange(length, device="cuda")
        values.append(((ids[:, column, None] * (1 + 7919 * places) + places) % rows).flatten())
    counts = torch.tensor(lengths, device="cuda").repeat_interleave(len(ids))
    return torch.cat(values), F.pad(counts.cumsum(0), (1, 0))


def fbgemm_step(sizes: list[int], data: list[Batch], dcn: bool) -> Call:
    dense = Dense(dcn).cuda()
    rule = EmbOptimType.EXACT_ADAGRAD if dcn else EmbOptimType.EXACT_SGD
    bags = gpu_tables(sizes, DIM, rule, SparseType.BF16)
    weights = list(dense.parameters())
    sums = [torch.zeros_like(w) for w in weights]
    x, values, offsets, y = static = [t.clone() for t in data[0]]

    def descend(grads: list[Tensor]) -> None:
        for w, s, g in zip(weights, sums, grads, strict=True):
            w.sub_(LR / 20 * (g / (s.add_(g * g).sqrt() + 1e-8) if dcn else g))

    loss = torch.compile(dense, dynamic=False)
    update = torch.compile(descend, dynamic=False)

    def body() -> None:
        dense.zero_grad()
        loss(x, bags(values, offsets), y).backward()
        with torch.no_grad():
            update([w.grad for w in weights])

    run, feed = graphed(body), cycle(data)

    def step() -> None:
        for to, fresh in zip(static, next(feed), strict=True):
            to.copy_(fresh)
        run()

    return step


def torchrec_step(sizes: list[int], data: list[Batch], dcn: bool) -> Call:
    # Only this mode needs TorchRec.
    import torchrec
    from torch.distributed.optim import _apply_optimizer_in_backward
    from torchrec.distributed import DistributedModelParallel
    from torchrec.distributed.planner import (
        EmbeddingShardingPlanner,
        ParameterConstraints,
        Topology,
    )
    from torchrec.distributed.sharding_plan import get_default_sharders
    from torchrec.models.dlrm import DLRM, DLRM_DCN

    if not torch.distributed.is_initialized():
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29517", NCCL_SOCKET_IFNAME="lo")
        torch.distributed.init_process_group("nccl", rank=0, world_size=1)
    names = [f"C{c}" for c in range(len(sizes))]
    bags = torchrec.EmbeddingBagCollection(
        [
            torchrec.EmbeddingBagConfig(n, DIM, name, feature_names=[name])
            for n, name in zip(sizes, names, strict=True)
        ],
        device=torch.device("meta"),
    )
    shape = {
        "embedding_bag_collection": bags,
        "dense_in_features": 13,
        "dense_arch_layer_sizes": BOTTOM[1:],
        "over_arch_layer_sizes": TOP[1:],
        "dense_device": torch.device("cuda"),
    }
    model = (
        DLRM_DCN(dcn_num_layers=3, dcn_low_rank_dim=CROSS_RANK, **shape) if dcn else DLRM(**shape)
    )
    rule = torch.optim.Adagrad if dcn else torch.optim.SGD
    _apply_optimizer_in_backward(rule, bags.parameters(), {"lr": LR / 20})
    on_device = ParameterConstraints(sharding_types=["table_wise"], compute_kernels=["fused"])
    planner = EmbeddingShardingPlanner(
        Topology(1, "cuda", hbm_cap=200 << 30), constraints=dict.fromkeys(names, on_device)
    )
    plan = planner.plan(model, get_default_sharders())
    model = DistributedModelParallel(model, device=torch.device("cuda:0"), plan=plan)
    weights = [w for name, w in model.named_parameters() if "embedding_bag" not in name]
    optimizer = rule(weights, lr=LR / 20)
    feed = cycle(
        [
            (x, torchrec.KeyedJaggedTensor(names, values, lengths=offsets.diff().int()).sync(), y)
            for x, values, offsets, y in data
        ]
    )

    def step() -> None:
        x, ids, y = next(feed)
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            logit = model(x, ids)
        F.binary_cross_entropy_with_logits(logit.float().squeeze(1), y).backward()
        optimizer.step()

    return step


MODES = {"torchrec": ("TorchRec", torchrec_step), "fbgemm": ("FBGEMM, compiled", fbgemm_step)}


def time_steps(args: argparse.Namespace) -> None:
    sizes, dcn = [min(n, args.max_rows) for n in TERABYTE], args.model == "dcnv2"
    lengths = BAG_LENGTHS if dcn else [1] * len(sizes)
    for batch in args.batch:
        data = [(x, *jagged(ids, sizes, lengths), y) for x, ids, y in batches(sizes, batch, "cuda")]
        for mode in args.modes:
            peer, make_step = MODES[mode]
            step = make_step(sizes, data, dcn)
            report(
                workload="step",
                peer=peer,
                device="cuda",
                mode=mode,
                model=args.model,
                batch=batch,
                ms=median_ms(step, "cuda"),
            )
            del step
            torch.compiler.reset()
            gc.collect()
            torch.cuda.empty_cache()


def gpu_bags_ms(tables: int, rows: int, dim: int, batch: int, length: int) -> tuple[float, float]:
    bags = gpu_tables([rows] * tables, dim, EmbOptimType.EXACT_SGD, SparseType.FP32)
    offsets = torch.arange(tables * batch + 1, device="cuda") * length
    gradient = torch.randn(batch, tables * dim, device="cuda")
    inputs = [torch.randint(rows, (tables * batch * length,), device="cuda") for _ in range(8)]

    def forward() -> None:
        with torch.no_grad():
            for ids in inputs:
                bags(ids, offsets)

    def train() -> None:
        for ids in inputs:
            bags(ids, offsets).backward(gradient)

    return (
        median_ms(graphed(forward), "cuda", 5) / len(inputs),
        median_ms(graphed(train), "cuda", 5) / len(inputs),
    )


def cpu_bags_ms(tables: int, rows: int, dim: int, batch: int, length: int) -> tuple[float, float]:
    bags = SplitTableBatchedEmbeddingBagsCodegen(
        [(rows, dim, EmbeddingLocation.HOST, ComputeDevice.CPU)] * tables,
        optimizer=EmbOptimType.EXACT_SGD,
        learning_rate=LR,
    )
    inputs = [torch.randint(rows, (tables * batch * length,)) for _ in range(4)]
    offsets = torch.arange(tables * batch + 1) * length
    gradient = torch.randn(batch, tables * dim)

    def median_call_ms(call: Callable[[Tensor], object]) -> float:
        times = []
        for ids in 6 * inputs:
            began = time.perf_counter()
            call(ids)
            times.append((time.perf_counter() - began) * 1e3)
        return statistics.median(times[len(inputs) :])

    with torch.no_grad():
        forward = median_call_ms(lambda ids: bags(ids, offsets))
    return forward, median_call_ms(lambda ids: bags(ids, offsets).backward(gradient))


def time_bags(args: argparse.Namespace) -> None:
    tables, bags_ms = (64, gpu_bags_ms) if args.device == "cuda" else (16, cpu_bags_ms)
    for shape in [(tables, 10**4, 32, 128, 32), (tables, 10**6, 128, 2048, 32)]:
        forward, both = bags_ms(*shape)
        report(
            workload="bags",
            peer="FBGEMM",
            device=args.device,
            **dict(zip("TEDBL", shape, strict=True)),
            forward_ms=forward,
            forward_backward_ms=both,
        )


def main() -> None:
    jobs = {"step": time_steps, "bags": time_bags}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=jobs)
    parser.add_argument("--batch", type=int, nargs="+", default=[55296, 6912])
    parser.add_argument("--model", choices=["dlrm", "dcnv2"], default="dlrm")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--max-rows", type=int, default=10_000_000)
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    args = parser.parse_args()
    if "step" in args.workloads and args.device != "cuda":
        parser.error("step needs a GPU")
    torch.manual_seed(0)
    for workload in args.workloads:
        jobs[workload](args)


if __name__ == "__main__":
    main()
