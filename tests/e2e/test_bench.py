"""The benchmarks do the work that they name. No time is checked here."""

import json
import os
import re
import runpy
import subprocess
import sys

import pytest
from program import DLRM, SOURCE, dlrm, environment, refusal

SMALL = ["--batch", 64, "--max-rows", 50, "--iters", 1, "model.top_mlp=[16]"]
ROWS = 21 * 50 + 3 + 10 + 4 + 14 + 36  # five of the tables have fewer than 50


def bench(*arguments, **options):
    return [json.loads(line) for line in dlrm("bench", *arguments, **options).stdout.splitlines()]


def test_every_path_of_step_trains_the_same_model(device):
    common = ["step", *SMALL, "--device", device, "train.precision=fp32"]
    [direct] = bench(*common)
    assert direct["rows"] == ROWS
    assert 26 < direct["distinct_ids"] <= ROWS
    assert direct["samples_per_s"] == pytest.approx(64e3 / direct["ms"], rel=0.01)
    [exchanged] = bench(*common, "--exchange")
    assert exchanged["exchange"]
    assert exchanged["loss"] == pytest.approx(direct["loss"], abs=2e-4)


def test_evict_takes_a_fifth_of_the_largest_tables(device):
    [result] = bench("evict", "--max-rows", 50, "--device", device, "train.batch_size=64")
    assert (result["rows"], result["evicted"]) == (ROWS, 21 * 10)


@pytest.mark.parametrize("model", ["dlrm", "dcnv2"])
def test_every_path_of_score_gives_the_same_scores(device, model):
    common = ["score", *SMALL, "--model", model, "--device", device, "train.precision=fp32"]
    [direct] = bench(*common)
    assert (direct["workload"], direct["model"], direct["batch"]) == ("score", model, 64)
    assert direct["samples_per_s"] == pytest.approx(64e3 / direct["ms"], rel=0.01)
    [exchanged] = bench(*common, "--exchange")
    assert exchanged["exchange"]
    assert exchanged["mean_score"] == pytest.approx(direct["mean_score"], abs=2e-4)
    assert bench(*common, "train.seed=9")[0]["mean_score"] != direct["mean_score"]


def test_step_on_two_ranks():
    [result] = bench("step", *SMALL, "--device", "cpu", ranks=2)
    assert (result["ranks"], result["rows"]) == (2, ROWS)
    assert result["bytes_sent_per_step"] > 0


@pytest.mark.parametrize("store", ["host", "disk"])
def test_a_cache_of_part_of_the_rows_has_misses(device, store):
    narrow = ["model.embedding_dim=8", "model.bottom_mlp=[8]", "--max-rows", 5000]
    [result] = bench(
        "step",
        "--batch",
        16,
        "--iters",
        1,
        *narrow,
        "--store",
        store,
        "--device",
        device,
        "model.top_mlp=[]",
    )
    assert 0.3 < result["hit_rate"] < 0.95


def test_the_profile_names_the_stages(device):
    stderr = dlrm(
        "bench",
        "step",
        *SMALL,
        "--device",
        device,
        "--model",
        "dcnv2",
        "model.cross_rank=4",
        "train.profile=true",
    ).stderr
    for stage in ("wait for input", "plan", "pool", "bottom MLP backward", "update rows"):
        assert stage in stderr


def test_the_other_workloads(device):
    shape = [
        "--num-tables",
        3,
        "--num-embeddings",
        500,
        "--embedding-dim",
        20,
        "--batch-size",
        7,
        "--bag-size",
        5,
    ]
    bags = bench("bags", *shape, "--fp16", "--iters", 1, "--device", device)
    assert [(line["lengths"], line["T"], line["D"]) for line in bags] == [
        ("fixed", 3, 20),
        ("offsets", 3, 20),
    ]
    [softmax] = bench("softmax", "--batch", 5, "--classes", 11, "--device", device)
    assert (softmax["batch"], softmax["classes"]) == (5, 11)
    [auc] = bench("auc", "--rows", 200000, "--device", device)
    assert auc["auc"] == pytest.approx(0.802, abs=0.01)
    assert [line["batch"] for line in bench("floor", "--batch", 8, "--device", device)] == [8]


def test_hstu_has_a_row_for_every_item(device):
    small = ["model.layers=1", "model.max_length=9", "model.negatives=20", "train.batch_size=5"]
    [result] = bench("hstu", "--items", 1001, "--iters", 1, "--device", device, *small)
    assert result["items"] == 1001 and result["ms"] > 0


def test_attention(device):
    common = ["attention", "--batch", 3, "--heads", 2, "--width", 24, "--device", device]
    [full] = bench(*common, "--length", 70)
    assert (full["workload"], full["length"], full["tokens"]) == ("attention", 70, 210)
    assert full["forward_ms"] > 0 and full["backward_ms"] > 0 and not full["distance_bias"]
    [uneven] = bench(*common, "--length", 70, "--shortest", 10, "--distance-bias")
    assert 30 <= uneven["tokens"] < 210 and uneven["distance_bias"]


def test_wrong_options():
    assert "multiple of 8" in refusal("bench", "attention", "--width", 50)
    assert "--shortest" in refusal("bench", "attention", "--length", 9, "--shortest", 10)
    assert "--store" in refusal("bench", "step", "--store", "tape")
    assert "--batch" in refusal("bench", "step", "--batch", 0)
    assert "unknown device" in refusal("bench", "bincount", "--device", "gpu")
    assert "at most" in refusal("bench", "bags", "--bag-size", 100000, "--device", "cpu")


SCRIPT = SOURCE / "scripts/bench.py"
# dlrm on a host with four GPUs, where a step of 1,000 rows a rank takes 1 ms.
FAKE_DLRM = """
option = dict(zip(sys.argv[3::2], sys.argv[4::2]))
ranks, batch = int(os.environ.get("RANKS", 1)), int(option.get("--batch", 0))
if ranks > 4 and "NCCL_HOSTID" not in os.environ:
    sys.exit("there are more ranks than GPUs")
if sys.argv[2] == "bags":
    for lengths in ("fixed", "offsets"):
        say(workload="bags", T=2, E=9, D=4, B=8, L=3, lengths=lengths, forward_ms=1,
            forward_backward_ms=2, raw_ids_forward_ms=3, raw_ids_forward_backward_ms=4)
elif sys.argv[2] == "attention":
    say(workload="attention", batch=32, length=1024, heads=4, width=128, forward_ms=1,
        backward_ms=2)
else:
    model = option.get("--model", "dlrm")
    say(workload=sys.argv[2], model=model, batch=batch, ranks=ranks, ms=batch / ranks / 1000)
"""
FAKE_MPIRUN = """
os.environ["RANKS"] = sys.argv[4]
os.execv(sys.argv[5], sys.argv[5:])
"""
# Python with the peers' packages. FBGEMM cannot run a batch of 2,048.
FAKE_PYTHON = """
if sys.argv[1] == "-c":
    sys.exit()
assert os.path.exists(sys.argv[1])
option = dict(zip(sys.argv[3::2], sys.argv[4::2]))
work = dict(workload="step", model=option.get("--model", "dlrm"), batch=int(option["--batch"]))
print("a library's warning")
if sys.argv[1].endswith("torch_peer.py"):
    say(**work, peer="PyTorch", ms=20)
elif work["batch"] == 2048:
    sys.exit("out of memory")
else:
    say(**work, peer="TorchRec", mode="torchrec", ms=70)
    say(**work, peer="FBGEMM", ms=30)
"""


def fake(path, code):
    say = "import json, os, sys\ndef say(**line): print(json.dumps(line))"
    path.write_text(f"#!{sys.executable}\n{say}\n{code}")
    path.chmod(0o755)
    return path


@pytest.fixture
def script(tmp_path):
    """Runs bench.py on the fakes, and gives the cells of its rows, and its messages."""
    program = fake(tmp_path / "dlrm", FAKE_DLRM)
    fake(tmp_path / "mpirun", FAKE_MPIRUN)

    def run(*arguments, status=0, **variables):
        done = subprocess.run(
            [sys.executable, SCRIPT, "--program", program, *map(str, arguments)],
            env=environment({"PATH": f"{tmp_path}:{os.environ['PATH']}", **variables}),
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        lines = [line for line in done.stdout.splitlines() if line.startswith("| ")]
        return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines], done.stderr

    return run


def test_script_runs_the_peers_and_outlives_one_that_fails(script, tmp_path):
    python = fake(tmp_path / "python", FAKE_PYTHON)
    rows, messages = script("steps", "dcnv2", "--peers", "--python", python, status=1)
    assert rows == [
        ["Work", "dlrm", "Fastest peer", "TorchRec"],
        ["`step`, batch 55,296", "55.3 ms", "20.0 ms (PyTorch)", "70.0 ms"],
        ["`step`, batch 6,912", "6.91 ms", "20.0 ms (PyTorch)", "70.0 ms"],
        ["`step --model dcnv2`, batch 6,912", "6.91 ms", "30.0 ms (FBGEMM)", "70.0 ms"],
    ]
    assert "out of memory" in messages


def test_script_matches_recorded_lines_to_the_same_work(script, tmp_path):
    step, bags = {"workload": "step"}, {"workload": "bags", "T": 2, "E": 9, "D": 4, "B": 8, "L": 3}
    lines = [
        step | {"batch": 6912, "mode": "tuned", "ms": 0.9996},
        step | {"batch": 6912, "model": "dcnv2", "mode": "torchrec", "ms": 0.5},
        step | {"batch": 2048, "device": "cpu", "peer": "Slow", "ms": 1234},
        bags | {"forward_ms": 0.0157, "forward_backward_ms": 5},
        bags | {"T": 3, "forward_ms": 0.001, "forward_backward_ms": 0.001},
    ]
    recorded = tmp_path / "other.jsonl"
    recorded.write_text("\n".join(map(json.dumps, lines)))
    rows, _ = script("steps", "bags", "cpu", "variants", "score", "attention", "--peer", recorded)
    shape = "`bags` T=2 E=9 D=4 B=8 L=3"
    assert [cells for cells in rows[1:] if cells[2] or cells[3]] == [
        ["`step`, batch 6,912", "6.91 ms", "1.00 ms (other tuned)", ""],
        ["`step --model dcnv2`, batch 6,912", "6.91 ms", "0.500 ms (other torchrec)", "0.500 ms"],
        [f"{shape}: forward", "1.00 ms", "0.0157 ms (other)", ""],
        [f"{shape}: with backward", "2.00 ms", "5.00 ms (other)", ""],
        ["`step`, batch 2,048, on the CPU", "2.05 ms", "1,230 ms (Slow)", ""],
    ]
    assert [f"{shape}, from raw ids: with backward", "4.00 ms", "", ""] in rows
    assert ["`score --model dcnv2`, batch 6,912", "6.91 ms", "", ""] in rows
    assert ["`attention`, length 1,024: backward", "2.00 ms", "", ""] in rows


def test_script_names_missing_packages_before_it_runs_anything(script, tmp_path):
    bare = fake(tmp_path / "python", "os.execv(sys.executable, ['python', '-IS', *sys.argv[1:]])")
    rows, message = script("gpu", "--peers", "--python", bare, status=1)
    assert not rows and "'torch~=2.11.0' 'fbgemm-gpu~=1.6.0' 'torchrec~=1.6.0'" in message
    _, message = script("cpu-kernels", "--peers", "--python", bare, status=1)
    assert "fbgemm-gpu-cpu" in message and "torchrec" not in message


def test_script_refuses_wrong_arguments(script, tmp_path):
    assert "no such part: tpu" in script("tpu", status=2)[1]
    assert "1 or more" in script("--ranks", 0, status=2)[1]
    assert "cannot read" in script("auc", "--peer", tmp_path / "none", status=1)[1]
    assert "cannot run" in script("auc", "--program", tmp_path / "none", status=1)[1]


def test_scaling_has_no_row_for_ranks_that_share_a_gpu(script):
    rows, messages = script("--ranks", 8, 4, 1, status=1, NCCL_HOSTID="shared")
    assert rows == [
        ["Work", "Ranks", "Batch", "Step", "Samples/s", "Speed-up over 1"],
        ["`step --model dlrm`", "1", "55,296", "55.3 ms", "1,000,000", "1.00"],
        ["`step --model dlrm`", "4", "55,296", "13.8 ms", "4,000,000", "4.00"],
        ["`step --model dcnv2`", "1", "6,912", "6.91 ms", "1,000,000", "1.00"],
        ["`step --model dcnv2`", "4", "27,648", "6.91 ms", "4,000,000", "4.00"],
    ]
    assert "more ranks than GPUs" in messages


def test_scaling_has_no_row_for_separate_jobs_or_shared_cores(script, tmp_path):
    rows, messages = script("cpu", "--ranks", 1, os.cpu_count() + 1, status=1)
    assert [cells[1] for cells in rows if "a CPU thread a rank" in cells[0]] == ["1", "1"]
    assert "would share" in messages
    fake(tmp_path / "mpirun", "for _ in range(2): os.spawnv(os.P_WAIT, sys.argv[5], sys.argv[5:])")
    rows, messages = script("--ranks", 2, status=1)
    assert len(rows) == 1 and "another MPI" in messages


def test_the_presets_parts_run_on_the_program(device):
    parts = runpy.run_path(str(SCRIPT))
    runner = parts["Bench"](DLRM, device, None, [])
    [(work, time, _, _)] = parts["preset_step"](runner, "criteo-kaggle", rows=4000, round_steps=2)
    assert "batch 128," in work and re.fullmatch(r"[\d.,]+ ms", time)
    small = ["train.batch_size=64", "model.top_mlp=[]", "model.bottom_mlp=[128]"]
    [(work, rate, _, _)] = parts["evaluation"](runner, rows=20000, steps=2, keys=small)
    assert "0.00" in work and rate.endswith(" M rows/s")


def test_the_pytorch_peer_prints_the_fields_that_are_matched():
    peer = [sys.executable, SOURCE / "scripts/peers/torch_peer.py", "step", "floor"]
    options = ["--modes", "eager", "--batch", "64", "--max-rows", "50", "--device", "cpu"]
    lines = map(json.loads, subprocess.check_output([*peer, *options]).splitlines())
    ours = bench("step", *SMALL) + bench("floor", "--batch", 64)
    row, peers = runpy.run_path(str(SCRIPT))["row"], list(lines)
    names = [row("", result, "ms", peers)[2].partition(" ms ")[2] for result in ours]
    assert names == ["(PyTorch, eager)", "(PyTorch)"]
