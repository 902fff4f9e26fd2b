#!/usr/bin/env python3
"""Reruns the table of docs/results.md, and prints it in Markdown.

FOLDER has frappe/{train,valid,test}.csv, census/{train,test}.csv, beauty/sequences.csv and
movielens-1m/{ratings,sequences}.csv. Presets whose data is not there are left out.
"""

import argparse
import csv
import json
import math
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean, median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Summary = dict[str, Any]
HISTORY_LENGTH = 20

PARTS = {
    "frappe": ["train", "valid", "test"],
    "census": ["train", "test"],
    "movielens-1m": ["ratings"],
}

# A preset's data set, and the published figure of each of its test metrics.
RESULTS: dict[str, tuple[str, dict[str, float | None]]] = {
    "bars-frappe": ("frappe", {"auc": 0.9840}),
    "bars-frappe-fm": ("frappe", {"auc": 0.9671}),
    "bars-frappe-wide-deep": ("frappe", {"auc": 0.9841}),
    "bars-frappe-deepfm": ("frappe", {"auc": 0.9842}),
    "bars-frappe-dcn-parallel": ("frappe", {"auc": 0.9845}),
    "bars-frappe-finalmlp": ("frappe", {"auc": 0.9861}),
    "bars-frappe-finalnet": ("frappe", {"auc": 0.9857}),
    "bars-frappe-best": ("frappe", {"auc": 0.9861}),
    "census-ple": ("census", {"income.auc": 0.9522, "never_married.auc": 0.9945}),
    "movielens-ratings": ("movielens-1m", {"rmse": None}),
    "movielens-clicks": ("movielens-1m", {"auc": None}),
    "movielens-clicks-pooled": ("movielens-1m", {"auc": None}),
    "movielens-clicks-din": ("movielens-1m", {"auc": None}),
    "hstu-movielens": ("movielens-1m", {"hr@10": 0.3023, "ndcg@10": 0.1718}),
    "hstu-movielens-best": ("movielens-1m", {"hr@10": 0.3097, "ndcg@10": 0.1720}),
    "hstu-amazon": ("beauty", {"hr@10": 0.0648, "ndcg@10": 0.0384}),
}


def split_ratings(ratings: Path, scratch: Path) -> dict[str, Path]:
    """A random tenth of the rows is the test set."""
    header, *rows = ratings.read_bytes().splitlines()
    random.Random(0).shuffle(rows)
    tenth, files = len(rows) // 10, {}
    for part, own in ("train", rows[tenth:]), ("test", rows[:tenth]):
        files[part] = scratch / f"ratings-{part}.csv"
        files[part].write_bytes(b"\n".join([header, *own, b""]))
    return files


def split_clicks(ratings: Path, scratch: Path) -> dict[str, Path]:
    """Each user's ratings, which are in time order, go 8:1:1 to training, validation and test.

    Four or five stars are a click, and a row's history is its user's latest clicks before it.
    """
    users = defaultdict(list)
    with ratings.open(newline="") as file:
        for row in csv.DictReader(file):
            users[row["user"]].append((row["item"], float(row["rating"]) >= 4))
    lines = {part: ["click,user,item,history\n"] for part in ("train", "valid", "test")}
    for user, events in users.items():
        clicks: list[str] = []
        for number, (item, click) in enumerate(events):
            part = {8: "valid", 9: "test"}.get(10 * number // len(events), "train")
            lines[part].append(f"{click:d},{user},{item},{'|'.join(clicks[-HISTORY_LENGTH:])}\n")
            clicks += [item] * click
    files = {part: scratch / f"clicks-{part}.csv" for part in lines}
    for part, path in files.items():
        path.write_text("".join(lines[part]))
    return files


def source_files(preset: str, root: Path) -> dict[str, Path]:
    folder = root / RESULTS[preset][0]
    if preset.startswith("hstu"):
        return {"train": folder / "sequences.csv"}
    return {part: folder / f"{part}.csv" for part in PARTS[folder.name]}


def data_files(preset: str, root: Path, scratch: Path) -> dict[str, Path]:
    files = source_files(preset, root)
    for path in files.values():
        if not path.is_file():
            sys.exit(f"{path}: no such file")
    split = split_clicks if preset.startswith("movielens-clicks") else split_ratings
    return split(files["ratings"], scratch) if "ratings" in files else files


def train(program: Path, preset: str, keys: list[str], run: Path) -> Summary:
    """Its summary, with `rates`: the samples a second between the lines of metrics.jsonl."""
    command = [str(program), "train", preset, *keys, f"output={run}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr.strip())
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    rates = [line["samples_per_s"] for line in lines if "samples_per_s" in line]
    summary: Summary = json.loads(done.stdout)
    return summary | {"rates": rates}


def test_metric(summary: Summary, name: str) -> float:
    task, _, metric = name.rpartition(".")
    return float((summary["test"]["tasks"][task] if task else summary["test"])[metric])


def print_rows(preset: str, runs: list[Summary], train_rows: int) -> None:
    epoch = train_rows / median([rate for run in runs for rate in run["rates"]] or [math.nan])
    for name, published in RESULTS[preset][1].items():
        values = [test_metric(run, name) for run in runs]
        print(
            f"| `{preset}` | {name} | {f'{published:.4f}' if published else ''} "
            f"| {mean(values):.4f} | {min(values):.4f} to {max(values):.4f} | {epoch:.3f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("keys", nargs="*", metavar="KEY=VALUE", help="overrides for every run")
    parser.add_argument(
        "--preset",
        action="append",
        choices=RESULTS,
        metavar="NAME",
        help="only these; may be repeated",
    )
    parser.add_argument("--seeds", type=int, default=3, help="how many, from 0")
    parser.add_argument("--dlrm", type=Path, default=ROOT / "build/dlrm", help="the program")
    args = parser.parse_intermixed_args()
    chosen = args.preset or list(RESULTS)
    presets = [
        name for name in chosen if any(map(Path.is_file, source_files(name, args.folder).values()))
    ]
    if not presets:
        wanted = sorted({RESULTS[name][0] for name in chosen})
        parser.error(f"{args.folder} has none of the folders {', '.join(wanted)} with their files")
    if not args.dlrm.is_file():
        parser.error(f"{args.dlrm}: no such program; build it, or name it with --dlrm")
    print("| Preset | Test metric | Published | Ours | Range of seeds | Seconds an epoch |")
    print("|---|---|---|---|---|---|")
    for preset in presets:
        with tempfile.TemporaryDirectory() as scratch:
            files = data_files(preset, args.folder, Path(scratch))
            keys = [f"data.{part}={path}" for part, path in files.items()] + args.keys
            runs = [
                train(
                    args.dlrm.resolve(),
                    preset,
                    [*keys, f"train.seed={seed}"],
                    Path(scratch, str(seed)),
                )
                for seed in range(max(args.seeds, 1))
            ]
            print_rows(preset, runs, len(files["train"].read_bytes().splitlines()) - 1)


if __name__ == "__main__":
    main()
