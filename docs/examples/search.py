"""Searches for a learning rate, a width and an interaction, and ends poor trials early.

Usage: search.py CONFIG DIRECTORY TRIALS. The config needs validation data. See docs/python.md.
"""

import sys

import optuna

import dlrm


def search(config: str, directory: str, trials: int) -> optuna.Study:
    def objective(trial: optuna.Trial) -> float:
        def report(progress: dlrm.Progress) -> None:
            if progress.valid:
                trial.report(progress.valid["auc"], progress.valid["step"])
                if trial.should_prune():
                    raise optuna.TrialPruned

        trial.suggest_float("optimizer.lr", 1e-3, 0.3, log=True)
        trial.suggest_categorical("model.embedding_dim", [4, 8, 16])
        trial.suggest_categorical("model.interaction", ["dot", "cross"])
        output = f"{directory}/{trial.number}"
        run = dlrm.train(config, output=output, overrides=trial.params, callback=report)
        return float(run.summary["best"]["auc"])

    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )
    study.optimize(objective, n_trials=trials)
    return study


if __name__ == "__main__":
    best = search(sys.argv[1], sys.argv[2], int(sys.argv[3])).best_trial
    print(f"AUC {best.value:.4f} in {sys.argv[2]}/{best.number} with {best.params}")
