#!/usr/bin/env python3
"""Times plain PyTorch on workloads of `dlrm bench`, and prints a JSON line for each figure.

`step` has two modes. `eager` is DLRM as the reference implementation runs it: one sparse
EmbeddingBag a table and torch.optim.SGD. `tuned` is the best that plain PyTorch offers: one joint
table, the dense part compiled, an atomic scatter as the update, the whole step in a CUDA graph.
Batches already lie on the device, so neither pays for loading.
"""

import argparse
from collections.abc import Iterator
from itertools import cycle, pairwise

import torch
import torch.nn.functional as F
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

Figures = Iterator[dict[str, object]]


class Dense(nn.Module):  # type: ignore[misc]
    """Bottom MLP, dot interaction, top MLP and loss. `pad` aligns widths to 16."""

    def __init__(self, pad: bool) -> None:
        super().__init__()
        self.pad = pad
        self.bottom = mlp([16 if pad else 13] + BOTTOM[1:], True)
        self.top = mlp([480 if pad else 479] + TOP[1:], False)
        rows, cols = torch.tril_indices(27, 27, -1)
        pairs = rows * 27 + cols
        self.register_buffer("pairs", F.pad(pairs, (0, 1)) if pad else pairs)

    def forward(self, x: Tensor, emb: Tensor, y: Tensor) -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16, enabled=x.is_cuda):
            h = self.bottom(F.pad(x, (0, 3)) if self.pad else x)
            t = torch.cat([h[:, None], emb.to(h.dtype)], 1)
            z = torch.bmm(t, t.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
            logit = self.top(torch.cat([h, z], 1))
        return F.binary_cross_entropy_with_logits(logit.float().squeeze(1), y)


def eager_step(sizes: list[int], data: list[Batch], device: str) -> Call:
    dense = Dense(pad=False).to(device)
    bags = nn.ModuleList(
        nn.EmbeddingBag(n, DIM, mode="sum", sparse=True, device=device) for n in sizes
    )
    for bag in bags:
        bag.weight.data.uniform_(-0.05, 0.05)
    sgd = torch.optim.SGD([*dense.parameters(), *bags.parameters()], lr=LR)
    feed = cycle([(x, ids.t().contiguous(), y) for x, ids, y in data])

    def step() -> None:
        x, ids, y = next(feed)
        sgd.zero_grad()
        emb = torch.stack([bag(i[:, None]) for bag, i in zip(bags, ids, strict=True)], 1)
        dense(x, emb, y).backward()
        sgd.step()

    return step


def tuned_step(sizes: list[int], data: list[Batch], device: str) -> Call:
    dense = Dense(pad=True).to(device)
    weights = list(dense.parameters())
    table = torch.empty(sum(sizes), DIM, device=device).uniform_(-0.05, 0.05)
    first_row = torch.tensor([0] + sizes[:-1], device=device).cumsum(0)
    x, ids, y = (t.clone() for t in data[0])
    narrow = torch.bfloat16 if device == "cuda" else torch.float32

    def add_to_rows(t: Tensor, rows: Tensor, grad: Tensor) -> None:
        t.index_put_((rows.flatten(),), grad.flatten(0, 1).float() * -LR, accumulate=True)

    loss = torch.compile(dense, dynamic=False)
    gather = torch.compile(lambda t, rows: t[rows].to(narrow), dynamic=False)
    scatter = torch.compile(add_to_rows, dynamic=False)

    def body() -> None:
        rows = ids + first_row
        emb = gather(table, rows).requires_grad_()
        emb_grad, *grads = torch.autograd.grad(loss(x, emb, y), [emb, *weights])
        with torch.no_grad():
            torch._foreach_add_(weights, grads, alpha=-LR)
            scatter(table, rows, emb_grad)

    run, feed = graphed(body) if device == "cuda" else body, cycle(data)

    def step() -> None:
        for static, fresh in zip((x, ids, y), next(feed), strict=True):
            static.copy_(fresh)
        run()

    return step


MODES = {"eager": eager_step, "tuned": tuned_step}


def time_steps(args: argparse.Namespace) -> Figures:
    sizes = [min(n, args.max_rows) for n in TERABYTE]
    for batch in args.batch:
        data = batches(sizes, batch, args.device)
        distinct = sum(column.unique().numel() for column in data[0][1].t())
        for mode in args.modes:
            step = MODES[mode](sizes, data, args.device)
            ms = median_ms(step, args.device)
            yield {
                "peer": f"PyTorch, {mode}",
                "mode": mode,
                "model": "dlrm",
                "batch": batch,
                "ms": ms,
                "samples_per_s": round(batch / ms * 1e3),
                "distinct_ids": distinct,
            }
            del step
            torch.compiler.reset()
            torch.cuda.empty_cache()


def floor_ms(batch: int, device: str) -> float:
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    layers = [*pairwise([16] + BOTTOM[1:]), *pairwise([480] + TOP[1:-1])]

    def rand(*shape: int) -> Tensor:
        return torch.randn(*shape, device=device, dtype=dtype)

    operands = [(rand(batch, i), rand(o, i), rand(batch, o)) for i, o in layers]

    def products() -> None:
        for index, (x, w, dy) in enumerate(operands):
            x @ w.t()
            dy.t() @ x
            if index:
                dy @ w

    return median_ms(graphed(products) if device == "cuda" else products, device)


def time_floor(args: argparse.Namespace) -> Figures:
    for batch in args.batch:
        yield {"batch": batch, "ms": floor_ms(batch, args.device)}


def bincount_ms(values: Tensor, device: str) -> float:
    return median_ms(lambda: torch.bincount(values), device)


def time_bincount(args: argparse.Namespace) -> Figures:
    for n in (4096, 65536, 2**24):
        ones = torch.ones(n, dtype=torch.int64, device=args.device)
        spread = torch.randint(65536, (n,), device=args.device)
        for name, values in (("ones", ones), ("uniform65536", spread)):
            yield {"input": name, "n": n, "ms": bincount_ms(values, args.device)}


def softmax_ms(batch: int, classes: int, device: str) -> float:
    logits = torch.randn(batch, classes, device=device, requires_grad=True)
    labels = torch.randint(classes, (batch,), device=device)
    return median_ms(lambda: torch.autograd.grad(F.cross_entropy(logits, labels), logits), device)


def time_softmax(args: argparse.Namespace) -> Figures:
    for batch, classes in ((55296, 2), (8192, 1000), (4096, 131072)):
        ms = softmax_ms(batch, classes, args.device)
        yield {"batch": batch, "classes": classes, "forward_backward_ms": ms}


def main() -> None:
    jobs = {
        "step": time_steps,
        "floor": time_floor,
        "bincount": time_bincount,
        "softmax": time_softmax,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=jobs)
    parser.add_argument("--batch", type=int, nargs="+", default=[55296, 6912])
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--max-rows", type=int, default=10_000_000)
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    args = parser.parse_args()
    torch.manual_seed(0)
    for workload in args.workloads:
        for figure in jobs[workload](args):
            report(**{"workload": workload, "peer": "PyTorch", "device": args.device} | figure)


if __name__ == "__main__":
    main()
