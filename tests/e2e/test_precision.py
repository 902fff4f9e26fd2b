"""What 16-bit rows and the int8 exchange cost in AUC, on generated data."""

import numpy as np
import pytest
from program import dlrm, summary

VARIANTS = ["embedding.row_type=bf16", "embedding.row_type=fp16", "embedding.exchange=int8"]


@pytest.mark.slow
def test_each_costs_at_most_a_thousandth(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(
        "data:\n"
        "  train: generated:criteo-kaggle,rows=500000\n"
        "  valid: generated:criteo-kaggle,rows=200000,seed=1\n"
        "model: {bottom_mlp: [64, 16], top_mlp: [64]}\n"
        "train: {device: cpu, checkpoint_every: never}\n"
    )

    def mean_auc(setting):
        runs = [tmp_path / f"{setting}-{seed}" for seed in range(3)]
        for seed, run in enumerate(runs):
            dlrm("train", config, setting, f"train.seed={seed}", f"output={run}", ranks=2)
        return np.mean([summary(run)["valid"]["auc"] for run in runs])

    exact = mean_auc("embedding.row_type=fp32")
    costs = {setting: exact - mean_auc(setting) for setting in VARIANTS}
    print(exact, costs)
    assert exact > 0.79  # a logistic regression reaches 0.77
    assert 0 not in costs.values()
    assert max(costs.values()) <= 0.001
