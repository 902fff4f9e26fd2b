#!/usr/bin/env python3
"""The models of the bars-frappe-* presets in eager PyTorch; a JSON line a run.

    torch_ctr.py FOLDER [--models deepfm finalmlp ...] [--seeds 0 1 2]

FOLDER has train.csv, valid.csv and test.csv, with ids numbered across the columns.
"""

import argparse
import json
import time
from itertools import pairwise

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional

FIELDS, DIM, IDS = 10, 10, 5382
FLAT = FIELDS * DIM


def linear(n_in: int, n_out: int) -> nn.Linear:
    layer = nn.Linear(n_in, n_out)
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def table(dim: int) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.randn(IDS, dim) * 1e-4, freeze=False)


class SelfProduct(nn.Module):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        a, g = x.chunk(2, 1)
        return torch.cat([a, a * g], 1)


def mlp(widths: list[int], dropout: float, between: type[nn.Module] = nn.Identity) -> nn.Sequential:
    return nn.Sequential(
        *(
            part
            for n_in, n_out in pairwise(widths)
            for part in (
                linear(n_in, n_out),
                between(),
                nn.BatchNorm1d(n_out),
                nn.ReLU(),
                nn.Dropout(dropout),
            )
        )
    )


class Model(nn.Module):  # type: ignore[misc]
    """Called with ids, it gives logits. Their mean is the prediction."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.rows = name, table(DIM)
        self.l2 = {"fm": 5e-6, "wide_deep": 0.1, "finalnet": 0.1}.get(name, 0.05)
        if name in ("fm", "wide_deep", "deepfm"):
            self.first_order, self.bias = table(1), nn.Parameter(torch.zeros(1))
            self.deep = nn.Sequential(
                mlp([FLAT, 400, 400, 400], 0.2 if name == "deepfm" else 0.6), linear(400, 1)
            )
        elif name == "dcn_parallel":
            self.cross = nn.ModuleList(linear(FLAT, FLAT) for _ in range(4))
            self.deep, self.out = mlp([FLAT, 400, 400, 400], 0.4), linear(FLAT + 400, 1)
        elif name == "finalmlp":
            self.context = table(DIM)
            self.gates = nn.ModuleList(
                nn.Sequential(linear(DIM, 400), nn.ReLU(), linear(400, FLAT)) for _ in range(2)
            )
            self.streams = nn.ModuleList(mlp([FLAT, width], 0.4) for width in (400, 100))
            self.outs = nn.ModuleList(linear(width, 1) for width in (400, 100))
            self.bilinear = nn.Parameter(torch.randn(5, 80, 20) * (2 / 8001) ** 0.5)
        else:
            self.gate, self.gate_bias = (
                nn.Parameter(torch.zeros(FIELDS, FIELDS)),
                nn.Parameter(torch.ones(FIELDS, 1)),
            )
            self.blocks = nn.ModuleList(
                nn.Sequential(mlp(widths, 0.1, SelfProduct), linear(400, 1))
                for widths in ([2 * FLAT, 400, 400], [FLAT, 400])
            )

    def forward(self, ids: Tensor) -> list[Tensor]:
        rows = self.rows(ids)
        x = e = rows.flatten(1)
        if self.name == "dcn_parallel":
            for layer in self.cross:
                x = e * layer(x) + x
            return [self.out(torch.cat([x, self.deep(e)], 1))]
        if self.name == "finalmlp":  # columns 0 and 1 are user and item
            h = [
                self.streams[s](e * 2 * self.gates[s](self.context(ids[:, s])).sigmoid())
                for s in (0, 1)
            ]
            joint = torch.einsum(
                "bki,kij,bkj->b", h[0].view(-1, 5, 80), self.bilinear, h[1].view(-1, 5, 20)
            )
            return [self.outs[0](h[0]) + self.outs[1](h[1]) + joint[:, None]]
        if self.name == "finalnet":
            gated = torch.cat([rows, rows * (self.gate @ rows + self.gate_bias)], 1)
            return [self.blocks[0](gated.flatten(1)), self.blocks[1](e)]
        logit = self.first_order(ids).sum(1) + self.bias
        if self.name != "wide_deep":
            logit = logit + (rows.sum(1).square() - rows.square().sum(1)).sum(1, keepdim=True) / 2
        return [logit if self.name == "fm" else logit + self.deep(e)]

    def loss(self, ids: Tensor, labels: Tensor) -> Tensor:
        logits = self(ids)
        mean = torch.stack(logits).mean(0)
        value = functional.binary_cross_entropy_with_logits(mean, labels)
        for logit in logits if len(logits) > 1 else ():
            value = value + functional.binary_cross_entropy_with_logits(
                logit, mean.sigmoid().detach()
            )
        return value + self.l2 / 2 * sum(
            m.weight.square().sum() for m in self.modules() if isinstance(m, nn.Embedding)
        )

    def auc(self, ids: Tensor, labels: Tensor) -> float:
        self.eval()
        with torch.no_grad():
            scores = torch.stack(self(ids)).sum(0)
        self.train()
        return float(roc_auc_score(labels.cpu(), scores.cpu()))


def run(name: str, seed: int, parts: dict[str, tuple[Tensor, Tensor]]) -> dict[str, object]:
    torch.manual_seed(seed)
    ids, labels = parts["train"]
    model = Model(name).to(ids.device)
    adam, best, test, misses = torch.optim.Adam(model.parameters(), 1e-3), 0.0, 0.0, 0
    seconds: list[float] = []
    while len(seconds) < 100 and misses < 2:
        began = time.perf_counter()
        for rows in torch.randperm(len(ids), device=ids.device).split(4096):
            adam.zero_grad()
            (value := model.loss(ids[rows], labels[rows])).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 10)
            adam.step()
        value.item()
        seconds.append(time.perf_counter() - began)
        if (valid := model.auc(*parts["valid"])) > best + 1e-6:
            best, test, misses = valid, model.auc(*parts["test"]), 0
        else:
            misses += 1
            adam.param_groups[0]["lr"] = max(adam.param_groups[0]["lr"] / 10, 1e-6)
    return {
        "model": name,
        "seed": seed,
        "epochs": len(seconds),
        "valid_auc": round(best, 5),
        "test_auc": round(test, 5),
        "seconds_per_epoch": round(sorted(seconds)[len(seconds) // 2], 4),
    }


if __name__ == "__main__":
    models = ["fm", "wide_deep", "deepfm", "dcn_parallel", "finalmlp", "finalnet"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder")
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args, device = parser.parse_args(), "cuda" if torch.cuda.is_available() else "cpu"
    tables = {
        part: torch.tensor(
            np.loadtxt(f"{args.folder}/{part}.csv", "i8", delimiter=",", skiprows=1), device=device
        )
        for part in ("train", "valid", "test")
    }
    for model_name in args.models:
        for each_seed in args.seeds:
            print(
                json.dumps(
                    run(
                        model_name,
                        each_seed,
                        {k: (t[:, 1:], t[:, :1].float()) for k, t in tables.items()},
                    )
                ),
                flush=True,
            )
