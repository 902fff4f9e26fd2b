"""Whatever fails, the job ends clearly and the last checkpoint stays."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest
from program import limited, preload, summary
from runs import (
    ONE_THREAD,
    Job,
    digest,
    evaluate,
    history,
    manifest,
    refused,
    saved_steps,
    train,
    write_data,
)

VALID = "generated:criteo-kaggle,rows=400,seed=2"
ENDLESS = ["train.steps=1000000", "data.valid=null", "train.checkpoint_every=20"]
GROWING = [
    "data.train=generated:criteo-kaggle,rows=100000,seed=1",
    "data.valid=null",
    "train.checkpoint_every=10",
]


def assert_it_loads(run):
    assert evaluate(run / "checkpoints/latest", VALID)["rows"] == 400


def is_saving(run):
    return any(run.glob("checkpoints/.step-*.partial-*"))


@pytest.mark.parametrize(
    ("kills", "ranks"),
    [
        (15, 1),
        pytest.param(100, 1, marks=pytest.mark.slow),
        pytest.param(100, 2, marks=pytest.mark.slow),
    ],
)
def test_killed_at_random_moments(tmp_path, device, kills, ranks):
    """A kill counts as inside a save if it leaves half a checkpoint behind."""
    run, dice, done, inside = tmp_path / "run", random.Random(kills), 0, 0
    keys = ["model.dropout=0.1", "train.checkpoint_every=7", "train.eval_every=25"]
    keys += ["embedding.min_count=2", "optimizer.name=adam", f"train.device={device}"]
    while done < kills or inside < kills // 5:
        with Job(run, *keys, "train.steps=1000000", ranks=ranks) as job:
            moment = dice.choice(["starting", "training", "saving"])
            if moment != "starting":
                known = saved_steps(run)[-1:]
                job.wait_for(lambda known=known: saved_steps(run)[-1:] != known)
            if moment == "saving":
                job.wait_for(lambda: is_saving(run))
            time.sleep(dice.uniform(0, 0.003 if moment == "saving" else 0.05))
            assert job.process.poll() is None, job.log.read_text()
        assert "damaged" not in job.log.read_text()
        done, inside = done + 1, inside + (moment != "starting" and is_saving(run))
    keys.append(f"train.steps={saved_steps(run)[-1] + 10}")
    assert digest(run, *keys, ranks=ranks) == digest(tmp_path / "whole", *keys, ranks=ranks)
    assert history(run) == history(tmp_path / "whole")
    assert saved_steps(run) == saved_steps(tmp_path / "whole")
    assert not any(run.rglob("*.partial-*"))
    print(f"{done} kills, {inside} of them inside a save")


@pytest.fixture
def small_disk(tmp_path):
    """A directory on a file system of 4 MiB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", disk]).returncode != 0:
        pytest.skip("mounting is not allowed here")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_full_disk(tmp_path, small_disk, ranks):
    run = small_disk / "run"
    train(run, *GROWING, "train.steps=10", ranks=ranks)
    message = refused(run, *GROWING, status=1, ranks=ranks)
    assert str(run) in message
    assert "No space left on device" in message
    assert not is_saving(run)
    assert_it_loads(run)
    shutil.copytree(run, tmp_path / "moved", symlinks=True)
    keys = [*GROWING, f"train.steps={manifest(run)['step'] + 5}"]
    whole = digest(tmp_path / "whole", *keys, ranks=ranks)
    assert digest(tmp_path / "moved", *keys, ranks=ranks) == whole


def test_a_checkpoint_that_cannot_fit_is_known_before_the_start(small_disk):
    assert "not enough disk space" in refused(small_disk / "run", *GROWING, status=1)
    assert not (small_disk / "run/metrics.jsonl").exists()
    train(small_disk / "run", *GROWING, "train.checkpoint_every=never")


def test_a_read_only_directory(small_disk):
    run = small_disk / "run"
    train(run, "train.steps=5")
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    for output in run, small_disk / "new":
        assert "Read-only file system" in refused(output, status=1)
    assert_it_loads(run)


@pytest.mark.parametrize("most", [50, 3000, 500_000])
def test_a_limit_on_file_sizes(tmp_path, most):
    train(tmp_path, *GROWING, "train.steps=10")
    limit = limited(resource.RLIMIT_FSIZE, most)
    assert "File too large" in refused(tmp_path, *GROWING, status=1, **limit)
    assert not any(tmp_path.rglob("*.partial-*"))
    assert_it_loads(tmp_path)


def test_too_little_memory(tmp_path):
    limit = limited(resource.RLIMIT_DATA, 500 << 20)
    keys = [*GROWING, "model.embedding_dim=1024", "model.bottom_mlp=[1024]", "optimizer.name=adam"]
    train(tmp_path, *keys, "train.steps=1")
    keys.append("train.checkpoint_every=1000")
    message = refused(tmp_path, *keys, status=1, **limit, env=ONE_THREAD)
    assert f"store is full after step {manifest(tmp_path)['step']}," in message
    assert_it_loads(tmp_path)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_full_store_saves_and_names_the_key(tmp_path, device, ranks):
    run, keys = tmp_path / "run", [f"train.device={device}", "train.epochs=2"]
    message = refused(run, *keys, f"embedding.store_mb={0.4 / ranks}", status=1, ranks=ranks)
    assert f"full after step {manifest(run)['step']}," in message
    assert "set embedding.store to host or disk" in message
    resumed = digest(run, *keys, "embedding.store=host", ranks=ranks)
    assert resumed == digest(tmp_path / "whole", *keys, ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 2])
def test_divergence_ends_the_run_at_once(tmp_path, device, ranks):
    keys = ["optimizer.name=sgd", "optimizer.lr=1e30", f"train.device={device}"]
    train(tmp_path, *keys, "train.steps=0")
    message = refused(tmp_path, *keys, *ENDLESS[:1], status=3, ranks=ranks, timeout=60)
    assert re.search("at step [123]:", message)
    assert saved_steps(tmp_path) == [0]
    assert_it_loads(tmp_path)


@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank(tmp_path, device, victim):
    with Job(tmp_path / "run", *ENDLESS, f"train.device={device}", ranks=3) as job:
        job.wait_for_checkpoint()
        os.kill(job.ranks()[victim], signal.SIGKILL)
        status, messages = job.end()
    assert status not in (0, 4)
    assert "signal 9" in messages
    assert messages.count("dlrm: error:") <= 1
    assert_it_loads(tmp_path / "run")


def test_a_killed_launcher_leaves_no_orphans(tmp_path):
    with Job(tmp_path / "run", *ENDLESS, ranks=2) as job:
        job.wait_for_checkpoint()
        job.process.kill()
        job.end()
    assert_it_loads(tmp_path / "run")


@pytest.mark.parametrize("victim", [0, 1])
def test_a_stopped_rank_is_named(tmp_path, device, victim):
    keys = [*ENDLESS, f"train.device={device}", f"train.timeout={2 if device == 'cpu' else 20}"]
    with Job(tmp_path / "run", *keys, ranks=3) as job:
        job.wait_for_checkpoint()
        os.kill(job.ranks()[victim], signal.SIGSTOP)
        status, messages = job.end()
    assert (status, messages.count("dlrm: error:")) == (1, 1), messages
    assert "(train.timeout) at step " in messages
    assert " waits in " in messages
    assert f"missing: rank {victim} (no answer)" in messages
    assert_it_loads(tmp_path / "run")


@pytest.mark.gpu
def test_an_asynchronous_error_of_nccl_ends_a_rank_that_waits(tmp_path):
    """The error is put into NCCL's answer while rank 0 waits for a peer that is stopped."""
    sign = tmp_path / "broken"
    env = preload("nccl_error") | {"BROKEN_LINK": str(sign)}
    with Job(tmp_path / "run", *ENDLESS, "train.device=cuda", ranks=2, env=env) as job:
        job.wait_for_checkpoint()
        os.kill(job.ranks()[1], signal.SIGSTOP)
        time.sleep(1)
        sign.touch()
        status, messages = job.end()
    assert (status, messages.count("dlrm: error:")) == (1, 1), messages
    assert "NCCL on rank 0: remote process exited" in messages
    assert_it_loads(tmp_path / "run")


def test_large_exchanges_are_split_up(tmp_path, device):
    keys = [f"train.device={device}", "train.steps=2", "model.top_mlp=[4]"]
    small = ONE_THREAD | {"DLRM_MESSAGE_BYTES": "1000"}
    whole = digest(tmp_path / "whole", *keys, ranks=2)
    assert digest(tmp_path / "split", *keys, ranks=2, env=small) == whole
    again = [f"train.init={tmp_path / 'split'}", "train.steps=0"]
    assert digest(tmp_path / "moved", *keys, *again, ranks=3, env=small) == whole
    assert summary(tmp_path / "split")["bytes_sent"] > 20 * 1000


def test_a_cache_that_outgrows_the_memory_saves_and_names_the_key(tmp_path):
    limit = limited(resource.RLIMIT_DATA, 500 << 20)
    keys = [*GROWING, "model.embedding_dim=1024", "model.bottom_mlp=[1024]", "embedding.store=disk"]
    keys += ["train.checkpoint_every=1000", "optimizer.name=sgd"]
    message = refused(tmp_path, *keys, status=1, **limit, env=ONE_THREAD)
    assert "lower embedding.cache_mb" in message
    assert f"full after step {manifest(tmp_path)['step']}," in message


def test_a_cache_that_sufficed_for_training_is_never_refused_later(tmp_path):
    same = write_data(tmp_path / "same.h5", label=[0, 1] * 96, sparse=[[1, 2]] * 192)
    varied = write_data(
        tmp_path / "varied.h5", label=[0, 1] * 96, sparse=[[i, i] for i in range(192)]
    )
    keys = ["embedding.store=host", "embedding.cache_mb=0.001", f"data.train={same}", "data.valid="]
    train(tmp_path / "run", *keys)
    assert evaluate(tmp_path / "run", varied)["rows"] == 192
