"""Writes a PyTorch DLRM as a directory that `train.init` takes, with a config of its shape.

python import_pytorch.py DIRECTORY
"""

import json
import sys
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor, nn


class Dlrm(nn.Module):  # type: ignore[misc]
    """The usual model for Criteo's columns. An id's row is the id modulo `rows`."""

    def __init__(self, dense: int = 13, sparse: int = 26, rows: int = 1000, dim: int = 16) -> None:
        super().__init__()
        self.bottom = nn.Sequential(nn.Linear(dense, 64), nn.ReLU(), nn.Linear(64, dim), nn.ReLU())
        self.tables = nn.ModuleList(nn.Embedding(rows, dim) for _ in range(sparse))
        for table in self.tables:
            nn.init.uniform_(table.weight, -0.2, 0.2)
        pairs = sparse * (sparse + 1) // 2
        self.top = nn.Sequential(nn.Linear(dim + pairs, 128), nn.ReLU(), nn.Linear(128, 1))

    def forward(self, dense: Tensor, rows: Tensor) -> Tensor:
        bottom = self.bottom(dense.nan_to_num().clamp(min=0).log1p())
        vectors = torch.stack([bottom, *(t(rows[:, c]) for c, t in enumerate(self.tables))], 1)
        i, j = torch.tril_indices(vectors.shape[1], vectors.shape[1], -1)
        return self.top(torch.cat([bottom, (vectors @ vectors.mT)[:, i, j]], 1))[:, 0].sigmoid()


def write(model: Dlrm, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    widths = {}
    with h5py.File(directory / "dense.h5", "w") as file:
        for part in "bottom", "top":
            layers = [layer for layer in getattr(model, part) if isinstance(layer, nn.Linear)]
            widths[part] = [layer.out_features for layer in layers]
            for k, layer in enumerate(layers):
                file[f"{part}/{k}/weight"] = layer.weight.detach().numpy()
                file[f"{part}/{k}/bias"] = layer.bias.detach().numpy()
    rows, dim = model.tables[0].weight.shape
    with h5py.File(directory / "embedding-0.h5", "w") as file:
        for column, table in enumerate(model.tables, 1):
            file[f"C{column}/ids"] = np.arange(rows, dtype="u8")
            file[f"C{column}/weights"] = table.weight.detach().numpy()
    shape = {"embedding_dim": dim, "bottom_mlp": widths["bottom"], "top_mlp": widths["top"][:-1]}
    config = {
        "model": {**shape, "loss": "bce"},
        "embedding": {"modulus": rows},
        "train": {"init": str(directory)},
    }
    (directory / "config.yaml").write_text(json.dumps(config, indent=2))


if __name__ == "__main__":
    write(Dlrm(), Path(sys.argv[1]))  # load your own weights in place of these random ones
