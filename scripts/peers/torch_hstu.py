#!/usr/bin/env python3
"""The recipe of the preset hstu-movielens in PyTorch; prints one JSON line.

    torch_hstu.py SEQUENCES.csv [--length 200] [--epochs 101] [--dropout 0.2] [--compile]

The column `items` has a user's ids in time order, with `|` between them. The last is the test and
the one before it the validation; neither is trained on. The best epoch by validation is reported.
"""

import argparse
import csv
import json
import statistics
import time
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

BATCH, NEGATIVES, TEMPERATURE, EPS = 128, 128, 0.05, 1e-6


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self, dim: int, heads: int, length: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.uvqk = nn.Parameter(torch.randn(dim, 4 * dim) * 0.02)
        self.distance_bias = nn.Parameter(torch.randn(length) * 0.02)
        self.output = nn.Linear(dim, dim)
        nn.init.xavier_uniform_(self.output.weight)

    def forward(self, x: Tensor, distance: Tensor) -> Tensor:
        rows, length, dim = x.shape
        normed = functional.layer_norm(x, (dim,), eps=EPS)
        u, *vqk = functional.silu(normed @ self.uvqk).chunk(4, -1)
        v, q, k = (t.view(rows, length, self.heads, -1).transpose(1, 2) for t in vqk)
        attention = functional.silu(q @ k.mT + self.distance_bias[distance]).tril() / length
        mixed = (attention @ v).transpose(1, 2).reshape(x.shape)
        gated = u * functional.layer_norm(mixed, (dim,), eps=EPS)
        return x + self.output(functional.dropout(gated, self.dropout, self.training))


class Hstu(nn.Module):  # type: ignore[misc]
    """Item 0 pads a sequence at its end."""

    def __init__(self, items: int, args: argparse.Namespace) -> None:
        super().__init__()
        self.dropout = args.dropout
        table = nn.init.trunc_normal_(torch.empty(items + 1, args.dim), 0, 0.02, -0.04, 0.04)
        self.items = nn.Parameter(table)
        positions = torch.randn(args.length, args.dim).clamp(-2, 2) * args.dim**-0.5
        self.positions = nn.Parameter(positions)
        self.layers = nn.ModuleList(
            Layer(args.dim, args.heads, args.length, args.dropout) for _ in range(args.layers)
        )
        places = torch.arange(args.length)
        self.register_buffer("distance", (places[:, None] - places).clamp(0))

    def forward(self, ids: Tensor) -> Tensor:
        x = functional.embedding(ids, self.items) * self.items.shape[1] ** 0.5 + self.positions
        x = functional.dropout(x, self.dropout, self.training)
        for layer in self.layers:
            x = layer(x, self.distance)
        return functional.normalize(x, dim=-1, eps=EPS)

    def logits(self, vectors: Tensor) -> Tensor:
        return vectors @ functional.normalize(self.items, dim=-1, eps=EPS).T / TEMPERATURE

    def loss(self, ids: Tensor, targets: Tensor, negatives: Tensor) -> Tensor:
        logits = self.logits(self(ids))
        true = logits.gather(-1, targets[..., None])
        others = logits.gather(-1, negatives).masked_fill(negatives == targets[..., None], -5e4)
        losses = torch.cat([true, others], -1).logsumexp(-1) - true[..., 0]
        return (losses * (targets > 0)).sum() / (targets > 0).sum()


def padded(sequences: list[list[int]], length: int, device: str) -> Tensor:
    newest = [sequence[-length:] for sequence in sequences]
    return torch.tensor([ids + [0] * (length - len(ids)) for ids in newest], device=device)


def evaluate(model: Hstu, ids: Tensor, targets: Tensor) -> dict[str, float]:
    """Ranks all items but those of the input."""
    model.eval()
    ranks = []
    with torch.no_grad():
        for some, true in zip(ids.split(1024), targets.split(1024), strict=True):
            last = model(some)[torch.arange(len(some)), (some > 0).sum(1) - 1]
            logits = model.logits(last).scatter(1, some, -torch.inf)
            logits[:, 0] = -torch.inf
            ranks.append((logits > logits.gather(1, true[:, None])).sum(1) + 1)
    rank = torch.cat(ranks).double()
    model.train()
    hits = (rank <= 10).double()
    return {"hr@10": hits.mean().item(), "ndcg@10": (hits / (rank + 1).log2()).mean().item()}


def read_users(path: str) -> tuple[list[list[int]], int]:
    """With the items numbered from 1, and their count."""
    numbers: dict[str, int] = {}
    with open(path, newline="") as file:
        users = [
            [numbers.setdefault(item, len(numbers) + 1) for item in row["items"].split("|")]
            for row in csv.DictReader(file)
        ]
    return users, len(numbers)


def train(args: argparse.Namespace) -> dict[str, Any]:
    device = args.device
    users, items = read_users(args.sequences)
    ids = padded([user[:-3] for user in users], args.length, device)
    targets = padded([user[1:-2] for user in users], args.length, device)
    valid, test = (
        (
            padded([user[:k] for user in users], args.length, device),
            torch.tensor([user[k] for user in users], device=device),
        )
        for k in (-2, -1)
    )
    model = Hstu(items, args).to(device)
    adam = torch.optim.Adam(model.parameters(), 1e-3, (0.9, 0.98), fused=True)
    loss = torch.compile(model.loss, dynamic=False) if args.compile else model.loss
    best: dict[str, Any] = {"valid": {"ndcg@10": -1.0}}
    seconds = []
    for epoch in range(1, args.epochs + 1):
        began = time.perf_counter()
        for rows in torch.randperm(len(users), device=device).split(BATCH):
            adam.zero_grad()
            drawn = torch.randint(1, items + 1, (len(rows), args.length, NEGATIVES), device=device)
            value = loss(ids[rows], targets[rows], drawn)
            value.backward()
            adam.step()
        value.item()
        seconds.append(time.perf_counter() - began)
        if (scores := evaluate(model, *valid))["ndcg@10"] > best["valid"]["ndcg@10"]:
            best = {"epoch": epoch, "valid": scores, "test": evaluate(model, *test)}
    return best | {"seconds_per_epoch": statistics.median(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sequences")
    sizes = {"length": 200, "dim": 50, "heads": 1, "layers": 2, "epochs": 101, "seed": 0}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--dropout", type=float, default=0.2)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_float32_matmul_precision("high")
    print(json.dumps(train(args)))


if __name__ == "__main__":
    main()
