"""The event file, through TensorBoard's own reader, against metrics.jsonl."""

import shutil
import time

import pytest
from experiment import Experiment
from program import dlrm
from runs import ONE_THREAD, lines
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def assert_mirrors_the_metrics(events, run, steps):
    events.Reload()
    expected = {}
    for line in lines(run):
        step, valid = line.pop("step"), line.pop("valid", {})
        groups = {"train": line, "valid_unseen": valid.pop("unseen", {}), "valid": valid}
        for group, values in groups.items():
            for key, value in values.items():
                expected.setdefault(f"{group}/{key}", []).append((step, pytest.approx(value)))
    assert set(events.Tags()["scalars"]) == set(expected) >= {"valid/auc", "valid_unseen/C1"}
    for tag, points in expected.items():
        assert [(event.step, event.value) for event in events.Scalars(tag)] == points, tag
    assert [event.step for event in events.Scalars("train/loss")] == list(range(1, steps + 1))
    assert abs(events.Scalars("train/loss")[-1].wall_time - time.time()) < 600


def test_events_follow_a_run_through_a_lost_checkpoint(tmp_path):
    changes = {"train.eval_every": 50, "train.checkpoint_every": 50, "train.steps": 150}
    arguments, run = Experiment(tmp_path, changes).arguments("cpu")
    dlrm(*arguments, ranks=2, env=ONE_THREAD)
    assert_mirrors_the_metrics(EventAccumulator(str(run)), run, 150)

    shutil.rmtree(run / "checkpoints/step-150")
    dlrm(*arguments, "train.steps=200")
    assert len(list(run.glob("events.out.tfevents.*"))) == 1
    assert_mirrors_the_metrics(EventAccumulator(str(run), purge_orphaned_data=False), run, 200)
