"""A value has one id, whichever program wrote it and in whichever form."""

import datetime as dt
import decimal
import json
import uuid

import duckdb
import h5py
import logs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
import xxhash
from logs import HEADER, MISSING_ID, attribute, auto_id, convert, load, save, text
from program import dlrm, refusal, warnings_of

ROWS = 4


def ids_of(path, columns, *keys):
    data = load(convert(path, f"data.sparse={json.dumps(list(columns))}", *keys))
    return dict(zip(columns, data["sparse"].T.tolist(), strict=True))


def ids_of_cells(folder, cells, *keys):
    path = save(folder / "cells.tsv", text([["v", "other"], *([cell, 1] for cell in cells)]))
    return ids_of(path, ["v"], "data.decimal=point", *keys)["v"]


# Each value's usual text, and its other spellings.
SPELLINGS = {
    "7": ["007", "+7", "7.", "7.000", "7e0", "0.7E1", "70e-1", "7.000000000000000000e+00"],
    "0": ["-0", "-0.0", "0e+00", "False", "FALSE"],
    "1": ["True", "true"],
    "-12000": ["-1.2E4", "-1.2e+04", "\N{MINUS SIGN}12000"],
    "100000": ["1e5", "1E5", "1e+05", "1.0E5"],
    "1700000000123": ["1.700000000123E12", "1.700000000123e+12", "1700000000123.0"],
    "0.1": [".1", "0.10", "1e-1", "1.0E-1", "0.10000000000000001", "1.000000000000000056e-01"],
    "0.3": ["0.30000001192092896", "3.000000119209289551e-01"],  # a float32 that was widened
    "0.30000000000000004": ["3.0000000000000004e-1"],
    "-0.0000001": ["-1e-07", "-1e-7", "-1.0E-7"],
    "1234567890.1234567891": ["1234567890.12345678910"],
    "1234567890.1234567892": [],
    "123456789012345678901234": ["0123456789012345678901234", "123456789012345678901234.00"],
    "inf": ["Infinity", "+Inf"],
    "2024-01-05": ["2024-01-05 00:00:00", "2024-01-05T00:00:00.000Z", "2024-01-04T19:00:00-05:00"],
    "2024-01-05 13:00:00": [
        "2024-01-05T13:00",
        "2024-01-05 14:00:00+01",
        "2024-01-05 13:00:00 UTC",
    ],
    "1969-12-31 23:59:59.25": ["1969-12-31T23:59:59.250000000+0000"],
    "09:30:00": ["9:30:00", "09:30:00.000000", "0 days 09:30:00"],
    "1 days 02:00:00": ["1 day, 2:00:00", "26:00:00", "P1DT2H0M0S", "PT93600S"],
    "-1 days 23:00:00": ["-1 days +23:00:00", "-01:00:00", "P-1DT23H0M0S", "-PT3600S"],
    "00:00:01.5": ["PT1.5S"],
    "P12D": [],
    "2024-03-09": ["2024/03/09", "2024/3/9 0:00"],
    "café's": ['b"caf\\xc3\\xa9\'s"', "b'caf\\xe9\\'s'"],
    "": ["NaT", "b''"],
    "Nat": [],
    "12e45678": [],
    "1e20": [],
    "2024-02-30": [],
    "1.2.3": [],
}


def test_every_spelling_has_the_id_of_the_usual_one(tmp_path):
    cells = {cell: usual for usual, others in SPELLINGS.items() for cell in (usual, *others)}
    found = dict(zip(cells, ids_of_cells(tmp_path, cells), strict=True))
    assert found == {cell: auto_id(usual) for cell, usual in cells.items()}
    assert len(set(found.values())) == len(SPELLINGS)


def test_random_floats_in_every_style_of_printing(tmp_path):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=300) * 10.0 ** rng.integers(-12, 12, 300)
    narrow = (rng.normal(size=300) * 10.0 ** rng.integers(-12, 4, 300)).astype(np.float32)
    values = [*wide, *narrow]
    expected = [auto_id(np.format_float_positional(value, trim="-")) for value in values]
    for style in str, lambda v: repr(float(v)), "{:.17g}".format, "{:.18e}".format:
        assert ids_of_cells(tmp_path, map(style, values)) == expected
    np.savez(tmp_path / "typed.npz", wide=wide, narrow=narrow)
    typed = ids_of(tmp_path / "typed.npz", ["wide", "narrow"])
    assert typed["wide"] + typed["narrow"] == expected


@pytest.mark.parametrize(
    "cell", ["9007199254740992.0", "7.3e+18", "7.3E18", "1.23457E+11", "1.23456789E+11"]
)
def test_rounded_text_is_refused(tmp_path, cell):
    path = save(tmp_path / "log.csv", f"a,b\n1,1\n{cell},1\n")
    message = refusal("convert", path, "-o", tmp_path / "x.h5", "data.sparse=[a]")
    assert f"log.csv:3: column 1 (a): '{cell}' is an id that was saved as" in message


def test_a_float_that_cannot_be_exact_is_refused(tmp_path):
    frame = pd.DataFrame({"wide": [1, 2**53, None], "narrow": np.float32([1, 2, 2**24])})
    frame.to_parquet(tmp_path / "log.parquet")
    for column, row in ("wide", 2), ("narrow", 3):
        message = refusal(
            "convert", tmp_path / "log.parquet", "-o", tmp_path / "x.h5", f"data.sparse=[{column}]"
        )
        assert f"log.parquet: row {row}" in message and "too large to be exact" in message


def with_null(values, kind=None):
    return pa.array([*values, None], kind)


MOMENTS = [dt.datetime(2024, 1, 5), dt.datetime(2024, 7, 5, 13), dt.datetime(1960, 2, 29, 0, 0, 1)]
MOMENT_TEXTS = ["2024-01-05", "2024-07-05 13:00:00", "1960-02-29 00:00:01"]
KEYS = [uuid.UUID(int=number * 0x1234567890ABCDEF0011) for number in (1, 2, 3)]
WORDS = ["São Paulo", "a text of more than twelve bytes", "007"]
CENTS = [decimal.Decimal(value) for value in ("1.50", "-20.00", "0.05")]
FRACTIONS = ["0.1", "3", "-2.5"]
# The columns that all these programs can write, and the texts whose ids they must have.
COMMON = {
    **{
        name: (with_null([1, -2, 100], name), ["1", "-2", "100"])
        for name in ("int8", "int32", "int64")
    },
    "large": (with_null([2**53 - 1, 10**11, 10**7]), [str(2**53 - 1), str(10**11), str(10**7)]),
    "float": (with_null([0.1, 3, -2.5], pa.float32()), FRACTIONS),
    "double": (with_null([0.1, 1e-7, 12345678.0]), ["0.1", "0.0000001", "12345678"]),
    "flag": (with_null([True, False, True]), ["1", "0", "1"]),
    "word": (with_null(WORDS), WORDS),
    "cents": (with_null(CENTS, pa.decimal128(9, 2)), ["1.5", "-20", "0.05"]),
    "day": (with_null([m.date() for m in MOMENTS]), [t[:10] for t in MOMENT_TEXTS]),
    **{unit: (with_null(MOMENTS, pa.timestamp(unit)), MOMENT_TEXTS) for unit in ("ms", "us", "ns")},
    "zoned": (with_null(MOMENTS, pa.timestamp("us", "Europe/Berlin")), MOMENT_TEXTS),
}
RARER = {
    "uint64": (with_null([2**64 - 2, 2**63, 0], pa.uint64()), [str(2**64 - 2), str(2**63), "0"]),
    "half": (pa.array(np.float16([0.1, 3, -2.5, np.nan])), FRACTIONS),
    "category": (with_null(WORDS).dictionary_encode(), WORDS),
    "view": (with_null(WORDS, pa.string_view()), WORDS),
    "bytes": (with_null([word.encode("cp1252") for word in WORDS], pa.large_binary()), WORDS),
    "uuid": (with_null([key.bytes for key in KEYS], pa.uuid()), list(map(str, KEYS))),
    "wide_cents": (with_null(CENTS, pa.decimal256(60, 30)), ["1.5", "-20", "0.05"]),
    "date64": (with_null([m.date() for m in MOMENTS], pa.date64()), [t[:10] for t in MOMENT_TEXTS]),
    "clock": (
        with_null([m.time() for m in MOMENTS], pa.time32("ms")),
        ["00:00:00", "13:00:00", "00:00:01"],
    ),
    "span": (
        with_null([1500, 93_600_000, -3_600_000], pa.duration("ms")),
        ["00:00:01.5", "1 days 02:00:00", "-1 days 23:00:00"],
    ),
    "runs": (pa.RunEndEncodedArray.from_arrays([2, 3, 4], with_null(["a", "b"])), ["a", "a", "b"]),
    "nothing": (pa.nulls(ROWS), ["", "", ""]),
}


def table_of(columns):
    return pa.table({name: array for name, (array, _) in columns.items()})


def assert_ids(path, columns):
    expected = {name: [*map(auto_id, texts), MISSING_ID] for name, (_, texts) in columns.items()}
    assert ids_of(path, columns) == expected


def copy_by_duckdb(table, path):
    duckdb.from_arrow(table).query("t", f"COPY t TO '{path}'")


WRITERS = {
    "arrow.parquet": pq.write_table,
    "spark.parquet": lambda t, p: pq.write_table(t, p, flavor="spark"),
    "arrow.orc": pa.orc.write_table,
    "arrow.csv": pa.csv.write_csv,
    "pandas.csv": lambda t, p: t.to_pandas().to_csv(p, index=False),
    "polars.csv": lambda t, p: pl.from_arrow(t).write_csv(p),
    "polars.feather": lambda t, p: pl.from_arrow(t).write_ipc(p),
    "polars.jsonl": lambda t, p: pl.from_arrow(t).write_ndjson(p),
    "duckdb.csv": copy_by_duckdb,
    "duckdb.parquet": copy_by_duckdb,
}


@pytest.mark.parametrize("name", WRITERS)
def test_round_trips(tmp_path, name):
    WRITERS[name](table_of(COMMON), tmp_path / name)
    assert_ids(tmp_path / name, COMMON)


def test_rarer_types(tmp_path):
    pa.feather.write_feather(table_of(RARER), tmp_path / "log.feather")
    assert_ids(tmp_path / "log.feather", RARER)


def test_what_only_some_writers_keep(tmp_path):
    columns = {name: RARER[name] for name in ("uint64", "span")}
    pl.from_arrow(table_of(columns)).write_ndjson(tmp_path / "log.jsonl")
    assert_ids(tmp_path / "log.jsonl", columns)
    columns = {"bytes": RARER["bytes"]}
    table_of(columns).to_pandas().assign(y=1).to_csv(tmp_path / "log.csv", index=False)
    assert_ids(tmp_path / "log.csv", columns)


def test_numbers_as_text_among_typed_columns(tmp_path):
    frame = pd.DataFrame(
        {"y": 1.125, "text": ["1,125", "3"], "cents": [decimal.Decimal("1.125")] * 2}
    )
    frame.to_parquet(tmp_path / "log.parquet")
    keys = ["data.label=y", "model.loss=mse", "data.dense=[text, cents]"]
    for mark, value in ("comma", 1.125), ("point", 1125):
        data = load(convert(tmp_path / "log.parquet", *keys, f"data.decimal={mark}"))
        assert (data["label"][0], *data["dense"][0]) == (1.125, value, 1.125)
    assert "data.decimal" in refusal(
        "convert", tmp_path / "log.parquet", "-o", tmp_path / "x.h5", *keys
    )


def test_criteos_ids_once_they_are_numbered(tmp_path):
    """Decimal numbers are not hex, whichever form the model was made from."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(-1, 60, (200, 40)), columns=HEADER).assign(label=[0, 1] * 100)
    forms = tmp_path / "log.csv", tmp_path / "log.parquet"
    frame.to_csv(forms[0], index=False)
    frame.to_parquet(forms[1])
    for path in forms:
        ids = load(convert(path))["sparse"]
        np.testing.assert_array_equal(ids.astype(np.int64), frame[HEADER[14:]])
        run = tmp_path / f"run{path.suffix}"
        dlrm("train", "own-data", f"data.train={path}", "train.steps=2", f"output={run}")
        assert dlrm("eval", run, forms[0]).stdout == dlrm("eval", run, forms[1]).stdout
    assert load(convert(save(forms[0], frame.abs().to_csv(index=False)), "data.id_format=hex"))[
        "sparse"
    ][0].tolist() == [int(str(abs(value)), 16) for value in frame.iloc[0, 14:]]


def test_criteos_log_as_a_frame_without_names(tmp_path):
    """A reader takes a column of hex that has no letters for numbers."""
    data = logs.criteo(50)
    data["sparse"][:, 3] = 0x01234567
    log = logs.save_criteo(tmp_path / "log.tsv", data)
    frame = pd.read_csv(log, sep="\t", header=None).add_prefix("_c")
    assert frame["_c17"][0] == 1234567
    frame.to_parquet(tmp_path / "log.parquet")
    logs.assert_holds(convert(tmp_path / "log.parquet"), data)
    frame.rename(columns=lambda name: name[2:]).to_csv(tmp_path / "log.csv")
    assert len(load(convert(tmp_path / "log.csv"))["label"]) == 50


def test_types_of_pandas_alone(tmp_path):
    times = pd.Series([*MOMENTS, None])
    frame = pd.DataFrame(
        {
            **{unit: times.dt.to_period(unit) for unit in ("Y", "Q", "M", "W", "D", "h")},
            "span": times - times[1],
            "ranges": pd.arrays.IntervalArray.from_breaks([0, 0.5, 1, 2.25, 9], closed="left"),
            "steps": pd.arrays.IntervalArray.from_breaks([-5, 0, 10, 20, 30]),
            "nullable": pd.array([2**62 + 1, 1, 2, None], "Int64"),
        }
    )
    frame.to_csv(tmp_path / "log.csv", index=False)
    frame.to_parquet(tmp_path / "log.parquet")
    assert ids_of(tmp_path / "log.parquet", frame) == ids_of(tmp_path / "log.csv", frame)


def test_arrays_by_column(tmp_path):
    arrays = {
        "half": np.float16([0.1, 3, -2.5, np.nan]),
        "float": np.float32([0.1, 3, -2.5, np.nan]),
        "word": np.array([word.encode() for word in (*WORDS, "")]),
        "flag": np.array([True, False, True, False]),
    }
    expected = {name: [*map(auto_id, (COMMON | RARER)[name][1]), MISSING_ID] for name in arrays}
    expected["flag"][-1] = 0
    with h5py.File(tmp_path / "log.h5", "w") as file:
        file.update(arrays)
    assert ids_of(tmp_path / "log.h5", arrays) == expected
    arrays |= {"word": np.array([*WORDS, ""]), "ms": np.array([*MOMENTS, None], "M8[ms]")}
    arrays |= {"day": arrays["ms"].astype("M8[D]")}
    expected |= {name: [*map(auto_id, COMMON[name][1]), MISSING_ID] for name in ("ms", "day")}
    np.savez_compressed(tmp_path / "log.npz", **arrays, unused=np.array([{}] * ROWS))
    assert ids_of(tmp_path / "log.npz", arrays) == expected
    assert "pickle" in refusal(
        "convert", tmp_path / "log.npz", "-o", tmp_path / "x.h5", "data.sparse=[unused]"
    )


def test_bytes_do_not_depend_on_their_neighbours(tmp_path):
    pq.write_table(pa.table({"v": [b"a", b"caf\xe9", b"\0\1", b"\0\2"]}), tmp_path / "log.parquet")
    expected = [auto_id(value) for value in ("a", "café", "\0\1", "\0\2")]
    assert ids_of(tmp_path / "log.parquet", ["v"])["v"] == expected


def test_what_is_missing_can_be_chosen(tmp_path):
    cells = ["NA", "none", "null", "", "-1", "-9", "-9.0"]
    assert ids_of_cells(tmp_path, cells, "data.missing=-9") == [MISSING_ID] * len(cells)
    other = xxhash.xxh64_intdigest(b"")
    expected = [auto_id("NA"), auto_id("none"), other, other, MISSING_ID, 2**64 - 9, 2**64 - 9]
    assert ids_of_cells(tmp_path, cells, "data.not_missing=[NA, None, -1]") == expected
    np.savez(tmp_path / "log.npz", v=[np.nan, -1, -9])
    found = ids_of(tmp_path / "log.npz", ["v"], "data.not_missing=-1", "data.missing=-9")
    assert found["v"] == [other, MISSING_ID, other]
    path = save(tmp_path / "labels.csv", "region,v\nNA,1\nEU,2\n")
    output = convert(path, "data.label=region", "data.sparse=[v]", "data.not_missing=NA")
    assert attribute(output, "class_names") == ["EU", "NA"]


def test_version_1_stays_as_it_was(tmp_path):
    cells = ["TRUE", "0.10", "1e5", "1.0E5", "2024-01-05T00:00:00"]
    assert ids_of_cells(tmp_path, cells, "data.id_rules=1") == [
        auto_id("true"),
        *map(auto_id, cells[1:]),
    ]
    names = ["float", "double", "flag", "cents", "ms", "zoned"]
    table = table_of({name: COMMON[name] for name in names})
    pq.write_table(table, tmp_path / "log.parquet")
    printed = table.set_column(0, "float", table["float"].cast(pa.float64()))
    printed = printed.cast(pa.schema(dict.fromkeys(names, pa.string()))).to_pydict()
    expected = {
        name: [auto_id(cell and cell.removesuffix(".00")) for cell in printed[name]]
        for name in names
    }
    assert ids_of(tmp_path / "log.parquet", names, "data.id_rules=1") == expected


def test_a_model_keeps_the_rules_of_its_data(tmp_path):
    rows = [["y", "flag", "user"], *([i % 2, ["True", "False"][i % 2], i % 3] for i in range(40))]
    log = save(tmp_path / "log.csv", text(rows, ","))
    keys = ["data.label=y", "data.sparse=[flag, user]"]
    old = convert(log, *keys, "data.id_rules=1").rename(tmp_path / "old.h5")
    new = convert(log, *keys)
    assert (attribute(old, "id_rules"), attribute(new, "id_rules")) == (None, 2)
    run = [
        "train",
        "own-data",
        *keys,
        "embedding.min_count=1",
        "train.steps=3",
        "train.batch_size=8",
    ]
    dlrm(*run, f"data.train=[{old}, {log}]", f"output={tmp_path / 'old'}")
    assert json.loads(dlrm("eval", tmp_path / "old", log).stdout)["unseen"]["flag"] == 0
    assert "convert it again with data.id_rules=1" in refusal("eval", tmp_path / "old", new)
    dlrm(*run, f"data.train={log}", f"output={tmp_path / 'new'}")
    assert "id rules of version 1" in warnings_of("eval", tmp_path / "new", old)
