"""Made-up click logs, and what they should become, worked out without the program."""

import csv
import io
import re

import h5py
import numpy as np
import xxhash
from program import dlrm

DENSE = [f"I{i}" for i in range(1, 14)]
SPARSE = [f"C{i}" for i in range(1, 27)]
HEADER = ["label", *DENSE, *SPARSE]
MISSING_ID = 2**64 - 1

OWN_HEADER = ["click", "price", "age", "user", "city", "tags"]
OWN_KEYS = [
    "data.label=click",
    "data.dense=[price, age]",
    "data.sparse=[user, city]",
    "data.bags=[tags]",
]


def criteo(rows, seed=0):
    """Arrays in Criteo's shape. NaN and id 0 are the empty cells."""
    rng = np.random.default_rng(seed)
    dense = np.floor(np.exp(rng.uniform(0, 9, (rows, 13)))).astype(np.float32) - 3
    dense[rng.random(dense.shape) < 0.2] = np.nan
    sparse = rng.integers(1, 2**32, 500, dtype=np.uint64)[rng.integers(0, 500, (rows, 26))]
    sparse[rng.random(sparse.shape) < 0.1] = 0
    label = (rng.random(rows) < 0.25).astype(np.float32)
    return {"label": label, "dense": dense, "sparse": sparse}


def criteo_cells(data):
    return [
        [f"{label:.0f}"]
        + ["" if value != value else f"{value:.0f}" for value in dense]
        + [f"{value:08x}" if value else "" for value in sparse]
        for label, dense, sparse in zip(*(array.tolist() for array in data.values()), strict=True)
    ]


def own_cells(rows, seed=0):
    rng = np.random.default_rng(seed)
    cities = ["Zürich", "São Paulo", "Oslo", 'the "Hague"', "Paris, Texas", "a;b", ""]
    return [
        [
            str(int(rng.random() < 0.4)),
            f"{rng.uniform(0, 2000):.2f}",
            "" if rng.random() < 0.2 else str(rng.integers(18, 90)),
            str(rng.integers(-5, 40)),
            str(rng.choice(cities)),
            "|".join(rng.choice(["red", "7", "sci-fi", "-2"], rng.integers(0, 4))),
        ]
        for _ in range(rows)
    ]


def auto_id(text):
    if not text:
        return MISSING_ID
    if re.fullmatch(r"[-+]?\d+", text) and -(2**63) <= int(text) < 2**64:
        return int(text) % 2**64
    return xxhash.xxh64_intdigest(text.encode())


def own(cells):
    bags = [[auto_id(item) for item in row[5].split("|") if item] for row in cells]
    return {
        "label": np.array([row[0] for row in cells], np.float32),
        "dense": np.array([[cell or "nan" for cell in row[1:3]] for row in cells], np.float32),
        "sparse": np.array([[auto_id(cell) for cell in row[3:5]] for row in cells], np.uint64),
        "bags/tags/ids": np.array([item for bag in bags for item in bag], np.uint64),
        "bags/tags/offsets": np.cumsum([0, *map(len, bags)]),
    }


def text(rows, separator="\t", end="\n", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return stream.getvalue()


def save(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def save_criteo(path, data):
    return save(path, text(criteo_cells(data)))


def load(path):
    """A data file's datasets, apart from its checksums."""
    found = {}

    def visit(name, item):
        if isinstance(item, h5py.Dataset) and name != "checksum":
            found[name] = item[()]

    with h5py.File(path) as file:
        file.visititems(visit)
    return found


def attribute(path, name):
    with h5py.File(path) as file:
        value = file.attrs.get(name)
    return [item.decode() for item in value] if isinstance(value, np.ndarray) else value


def convert(path, *arguments, **options):
    """Converts beside the first input, and returns the output's path."""
    output = path.with_name("converted.h5")
    dlrm("convert", path, *arguments, "-o", output, **options)
    return output


def assert_holds(path, expected):
    found = load(path)
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, err_msg=name)


def rows_of(data, rows):
    return {name: values[rows] for name, values in data.items()}
