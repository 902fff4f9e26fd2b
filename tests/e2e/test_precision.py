"""What 16-bit rows and the int8 exchange cost in AUC, on generated data with a tail."""

import numpy as np
import pytest
from program import dlrm, summary

VARIANTS = ["embedding.row_type=bf16", "embedding.row_type=fp16", "embedding.exchange=int8"]
KEYS = [
    "data.train=generated:criteo-kaggle-tail,rows=3000000",
    "data.valid=generated:criteo-kaggle-tail,rows=1000000,seed=1",
    "train.device=cpu",
    "train.eval_every=10000",
    "train.checkpoint_every=never",
]


@pytest.mark.slow
def test_each_costs_at_most_a_thousandth(tmp_path):
    def aucs(setting):
        runs = [tmp_path / f"{setting}-{seed}" for seed in range(3)]
        for seed, run in enumerate(runs):
            dlrm("train", "demo", *KEYS, setting, f"train.seed={seed}", f"output={run}", ranks=2)
        found = np.array([summary(run)["valid"]["auc"] for run in runs])
        print(f"\n{setting}: {found.mean():.5f}, the mean of {found.round(5)}", flush=True)
        return found

    exact = aucs("embedding.row_type=fp32")
    costs = [np.mean(exact - aucs(setting)) for setting in VARIANTS]
    assert 0 not in costs
    assert max(costs) <= 0.001
