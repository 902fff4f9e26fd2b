"""Many files, threads and ranks; interruptions; ranges and shuffles; memory."""

import gzip
import json
import os
import resource
import signal
import subprocess
import sys

import logs
import numpy as np
import pytest
from logs import assert_holds, convert, load, rows_of, save, save_criteo
from program import command, dlrm, environment, limited, refusal
from runs import ONE_THREAD, wait_for

DATA = logs.criteo(9000)
TEXT = logs.text(logs.criteo_cells(DATA))
LINES = TEXT.splitlines(keepends=True)


@pytest.fixture
def days(tmp_path):
    """Twelve files, whose names sort wrongly as text."""
    for day in range(12):
        content = "".join(LINES[750 * day : 750 * (day + 1)]).encode()
        save(tmp_path / f"days/day_{day}.gz", gzip.compress(content, 1))
    save(tmp_path / "days/_SUCCESS", "")
    return tmp_path / "days"


@pytest.mark.parametrize("options", [[], ["--shuffle"]])
def test_threads_do_not_change_a_byte(tmp_path, options):
    path = save(tmp_path / "day.tsv", TEXT)
    outputs = {
        convert(path, *options, env={"OMP_NUM_THREADS": threads}).read_bytes() for threads in "137"
    }
    assert len(outputs) == 1


def test_standard_input(tmp_path):
    with save(tmp_path / "day.gz", gzip.compress(TEXT.encode(), 1)).open() as stream:
        result = dlrm("convert", "-", "-o", tmp_path / "out.h5", stdin=stream)
    assert json.loads(result.stdout)["rows"] == 9000
    assert_holds(tmp_path / "out.h5", DATA)


@pytest.mark.parametrize(("pattern", "ranks"), [("", 1), ("day_*.gz", 3)])
def test_many_files_into_one(tmp_path, days, pattern, ranks):
    dlrm("convert", days / pattern, "-o", tmp_path / "out/all.h5", ranks=ranks)
    assert_holds(tmp_path / "out/all.h5", DATA)
    assert os.listdir(tmp_path / "out") == ["all.h5"]


def test_a_directory_resumes_at_the_file_that_failed(tmp_path, days):
    out, good = tmp_path / "out", (days / "day_7.gz").read_bytes()
    save(days / "day_7.gz", good[:5000])
    assert "day_7.gz" in refusal("convert", days, "-o", out, env=ONE_THREAD)
    done = {path: path.stat().st_ino for path in out.iterdir()}
    assert {path.name for path in done} == {f"day_{day}.h5" for day in range(7)}
    save(days / "day_7.gz", good)
    dlrm("convert", days, "-o", out, ranks=2)
    assert all(path.stat().st_ino == inode for path, inode in done.items())
    for day in range(12):
        assert_holds(out / f"day_{day}.h5", rows_of(DATA, slice(750 * day, 750 * (day + 1))))
    dlrm("convert", days, "-o", out, "data.dense=[I2]")
    assert load(out / "day_0.h5")["dense"].shape == (750, 1)


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_conversion_keeps_its_files_and_leaves_no_output(tmp_path, end):
    first, pipe, out = save(tmp_path / "first.tsv", TEXT), tmp_path / "pipe", tmp_path / "out"
    os.mkfifo(pipe)
    words = command("convert", first, pipe, "-o", out / "all.h5")
    with subprocess.Popen(words, env=environment(ONE_THREAD)) as job:
        try:
            with pipe.open("w") as stream:
                stream.write(TEXT)
                wait_for(lambda: list(out.glob(".*/.1.h5.partial*")))
                job.send_signal(end)
                assert job.wait(60) == -end
        finally:
            job.kill()
    assert not (out / "all.h5").exists()
    assert bool(list(out.glob(".*/.*partial*"))) == (end == signal.SIGKILL)
    pipe.unlink()
    messages = dlrm("convert", first, save(pipe, TEXT), "-o", out / "all.h5").stderr
    assert "1 of 2 files are converted already" in messages
    assert_holds(out / "all.h5", rows_of(DATA, np.arange(18000) % 9000))
    assert os.listdir(out) == ["all.h5"]


def test_what_a_killed_writer_left_is_cleared(tmp_path):
    left = save(tmp_path / ".converted.h5.partial-1", "half a file")
    convert(save(tmp_path / "day.tsv", TEXT))
    assert not left.exists()


def test_inputs_of_one_name_stay_apart(tmp_path):
    for folder in "ab":
        save(tmp_path / folder / "part.tsv", "".join(LINES[:9]))
    dlrm("convert", "a", "b", "-o", "out", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path / "out")) == ["a_part.tsv.h5", "b_part.tsv.h5"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [("100:250", slice(100, 250)), (":6/7", slice(7714)), ("0.5:", slice(4500, None))],
)
def test_a_range_of_rows(tmp_path, rows, expected):
    output = convert(save(tmp_path / "day.tsv", TEXT), "--rows", rows)
    assert_holds(output, rows_of(DATA, expected))


def test_a_shuffle_keeps_rows_whole(tmp_path):
    data = logs.criteo(2000)
    data["dense"][:, 0] = np.arange(2000)
    path, orders = save_criteo(tmp_path / "day.tsv", data), []
    for seed in (0, 1):
        output = convert(path, "--shuffle", "--seed", seed)
        orders.append(load(output)["dense"][:, 0].astype(int))
        assert sorted(orders[-1]) == list(range(2000))
        assert_holds(output, rows_of(data, orders[-1]))
    assert np.abs(np.corrcoef([*orders, np.arange(2000)]) - np.eye(3)).max() < 0.1


@pytest.mark.parametrize("most", [2000, 300_000, 1_470_000])
def test_a_limit_on_file_sizes(tmp_path, most):
    path, output = save(tmp_path / "day.tsv", TEXT), tmp_path / "out.h5"
    dlrm("generate", "--rows", 10, "-o", output)
    old = output.read_bytes()
    limit = limited(resource.RLIMIT_FSIZE, most)
    assert "out.h5" in refusal("convert", path, "-o", output, status=1, **limit)
    assert output.read_bytes() == old
    assert sorted(tmp_path.iterdir()) == [path, output]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.tsv", "-o", "x.h5"], "absent.tsv: No such file"),
        (["*.zst", "-o", "x.h5"], "no file matches"),
        (["day.tsv", "-o", "day.tsv"], "one of the inputs"),
        (["day.tsv", "-o", "other.tsv"], "will not be replaced"),
        (["day.tsv", "day.tsv", "-o", "out"], "given twice"),
        (["day.tsv", "-o", "x.h5", "--rows", "5"], "FIRST:END"),
        (["day.tsv", "-o", "x.h5", "--rows", "0:10"], "there are 9"),
        (["day.tsv", "-o", "out", "--shuffle"], "one file"),
        (["day.tsv", "-o", "x.h5", "data.separator=ab"], "one character"),
    ],
)
def test_bad_usage(tmp_path, arguments, cause):
    files = [save(tmp_path / name, "".join(LINES[:9])) for name in ("day.tsv", "other.tsv")]
    assert cause in refusal("convert", *arguments, cwd=tmp_path)
    assert sorted(tmp_path.iterdir()) == files


def peak_megabytes(output, copies, *options):
    """Of a conversion of 9000 rows a copy, on 16 threads."""
    words = command("convert", "-", "-o", output, *options)
    env = environment({"OMP_NUM_THREADS": "16", "ASAN_OPTIONS": "quarantine_size_mb=1"})
    meter = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True)"
    meter += "; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    with subprocess.Popen(
        [sys.executable, "-c", meter, *words],
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as job:
        job.stdin.writelines([TEXT.encode()] * copies)
        printed = job.communicate()[0]
    output.unlink()
    return int(printed.split()[-1]) / 1024


@pytest.mark.parametrize("options", [[], ["--shuffle"]])
@pytest.mark.parametrize("copies", [200, pytest.param(1100, marks=pytest.mark.slow)])
def test_memory_does_not_grow_with_the_rows(tmp_path, options, copies):
    small = peak_megabytes(tmp_path / "x.h5", 50, *options)
    large = peak_megabytes(tmp_path / "x.h5", copies, *options)
    assert large < min(small + 128, 512)
