"""A run that is stopped, in any way, goes on as if it had not been."""

import json
import signal

import numpy as np
import pytest
from program import dlrm, summary
from runs import Job, digest, history, manifest, refused, table_rows, train, write_data

OPTIMIZERS = ["sgd", "momentum", "adagrad", "rowwise_adagrad", "adam", "ftrl"]
EVENTFUL = [
    "model.dropout=0.2",
    "optimizer.warmup_steps=50",
    "optimizer.decay_start=60",
    "optimizer.decay_steps=80",
]
VARIANTS = {name: [f"optimizer.name={name}"] for name in OPTIMIZERS} | {
    "rare ids": ["embedding.min_count=3"],
    "16-bit rows": ["embedding.row_type=bf16", "embedding.parts=[4,4]"],
    "bars": ["optimizer.name=adam", "model.batch_norm=true", "embedding.l2=1e-3"],
    "l2 and clipping": ["embedding.l2=0.1", "optimizer.clip_norm=0.05", "embedding.min_count=2"],
    "dcn_parallel": [
        "model.name=dcn_parallel",
        "model.bottom_mlp=null",
        "model.cross_rank=3",
        "model.batch_norm=true",
    ],
    "transforms": ["data.standardize=true", "data.buckets=8", "data.keep_negatives=0.8"],
    "plateau": ["train.eval_every=4", "optimizer.plateau_factor=0.8", "optimizer.clip_norm=1"],
}
BAGS = [
    "data.train=generated:criteo-multihot,rows=1000,seed=1",
    "data.valid=generated:criteo-multihot,rows=300,seed=2",
]
ENDLESS = ["train.steps=1000000", "data.valid=null", "train.checkpoint_every=100000"]


@pytest.mark.parametrize("name", VARIANTS)
def test_37_steps_and_then_63(tmp_path, device, name):
    keys = [*EVENTFUL, *VARIANTS[name], f"train.device={device}"]
    whole = digest(tmp_path / "whole", *keys, "train.steps=100")
    assert digest(tmp_path / "parts", *keys, "train.steps=37") != whole
    assert digest(tmp_path / "parts", *keys, "train.steps=100") == whole
    continued = [line for line in history(tmp_path / "parts") if line["step"] != 37]
    assert continued == history(tmp_path / "whole")


def test_37_steps_and_then_63_on_two_ranks(tmp_path, device):
    keys = [*EVENTFUL, "optimizer.name=adam", "embedding.min_count=2", f"train.device={device}"]
    keys += ["embedding.l2=0.1", "optimizer.clip_norm=0.05"]
    whole = digest(tmp_path / "whole", *keys, "train.steps=100", ranks=2)
    train(tmp_path / "parts", *keys, "train.steps=37", ranks=2)
    assert digest(tmp_path / "parts", *keys, "train.steps=100", ranks=2) == whole


def test_bags_on_disk_resume_on_other_ranks_and_stores(tmp_path, device):
    keys = [*BAGS, f"train.device={device}", "train.precision=fp32", "optimizer.eps=1e-3"]
    disk = ["embedding.store=disk", "embedding.cache_mb=3"]
    train(tmp_path / "whole", *keys, "train.steps=24")
    train(tmp_path / "parts", *keys, *disk, "train.steps=9", ranks=3)
    train(tmp_path / "parts", *keys, *disk, "train.steps=18", ranks=2)
    assert summary(tmp_path / "parts")["bytes_written_back"] > 0
    train(tmp_path / "parts", *keys, "embedding.store=host", "train.steps=24")
    for table in ("C6", "C21"):
        whole, parts = (table_rows(tmp_path / name, table) for name in ("whole", "parts"))
        assert whole.keys() == parts.keys()
        np.testing.assert_allclose([parts[key] for key in whole], list(whole.values()), atol=1e-5)


@pytest.mark.gpu
def test_a_run_moves_between_devices(tmp_path):
    keys = ["train.precision=fp32", "optimizer.name=momentum"]
    train(tmp_path / "whole", *keys, "train.steps=30")
    for steps, device in (10, "cuda"), (20, "cpu"), (30, "cuda"):
        train(tmp_path / "parts", *keys, f"train.steps={steps}", f"train.device={device}")
    whole, parts = (summary(tmp_path / name)["valid"]["log_loss"] for name in ("whole", "parts"))
    assert parts == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize(
    ("way", "ranks"),
    [
        ("train.time_limit", 2),
        ("stop file", 2),
        (signal.SIGUSR1, 1),
        (signal.SIGUSR2, 2),
        (signal.SIGTERM, 1),
        (signal.SIGINT, 1),
    ],
)
def test_a_request_saves_and_stops(tmp_path, device, way, ranks):
    run, keys = tmp_path / "run", [*ENDLESS, f"train.device={device}"]
    limit = ["train.time_limit=0.2s"] * (way == "train.time_limit")
    with Job(run, *keys, *limit, ranks=ranks) as job:
        if not limit:
            job.wait_for_steps()
        if way == "stop file":
            (run / "stop").touch()
        elif not limit:
            job.process.send_signal(way)
        status, messages = job.end()
    step = manifest(run)["step"]
    assert status == 4
    assert messages.count(f"after step {step}. The run is saved") == 1
    assert not (run / "summary.json").exists()
    keys.append(f"train.steps={step + 15}")
    assert digest(run, *keys, ranks=ranks) == digest(tmp_path / "whole", *keys, ranks=ranks)
    assert history(run) == history(tmp_path / "whole")


def test_a_finished_run_prints_its_result_and_can_be_continued(tmp_path):
    first = train(tmp_path).stdout
    before = (tmp_path / "summary.json").read_bytes()
    assert train(tmp_path, "train.log_every=7", ranks=2).stdout == first
    assert (tmp_path / "summary.json").read_bytes() == before
    assert json.loads(first)["steps"] == 47
    (tmp_path / "summary.json").write_bytes(before[:99])
    assert "Remove this file" in refused(tmp_path)
    (tmp_path / "summary.json").unlink()
    assert json.loads(train(tmp_path).stdout)["valid"] == json.loads(first)["valid"]
    assert json.loads(train(tmp_path, "train.epochs=2").stdout)["samples"] == 6000


@pytest.mark.parametrize("saving", ["epoch", "never"])
def test_another_experiment_is_refused(tmp_path, saving):
    train(tmp_path, "train.steps=2", f"train.checkpoint_every={saving}")
    message = refused(tmp_path, "optimizer.lr=0.5", "train.seed=1", "embedding.store=host")
    assert "differs in: optimizer.lr, train.seed." in message


def test_weights_of_another_model_are_refused(tmp_path):
    train(tmp_path / "dlrm", "model.interaction=cross", "train.steps=1")
    keys = ["model.name=dcn_parallel", "model.bottom_mlp=null", f"train.init={tmp_path / 'dlrm'}"]
    assert "model.name=dcn_parallel: it must be as in" in refused(tmp_path / "run", *keys)


def test_changed_data_is_noticed(tmp_path):
    arrays = {"label": np.arange(500) % 2, "sparse": np.arange(1000).reshape(500, 2) % 17}
    keys = [f"data.train={write_data(tmp_path / 'log.h5', **arrays)}", "data.valid=null"]
    train(tmp_path / "run", *keys, "train.steps=2")
    write_data(tmp_path / "log.h5", **arrays)
    train(tmp_path / "run", *keys, "train.steps=4")
    arrays["sparse"][333, 1] += 1
    write_data(tmp_path / "log.h5", **arrays)
    assert "data.train has changed" in refused(tmp_path / "run", *keys, "train.steps=6")


def test_a_lock_keeps_a_second_job_out_and_dies_with_the_first(tmp_path):
    run = tmp_path / "run"
    with Job(run, *ENDLESS) as job:
        job.wait_for_steps()
        assert f"in use by another job (process {job.process.pid} " in refused(run, *ENDLESS)
    train(run, *ENDLESS, "train.steps=5")
    assert json.loads(dlrm("inspect", run, "--json").stdout)["step"] == 5
