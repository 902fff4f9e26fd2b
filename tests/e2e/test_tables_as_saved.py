"""Lists, separators, headers, quotes and folders, as people and programs leave them."""

import gzip
import json
import pickle
import struct

import duckdb
import h5py
import logs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from logs import OWN_HEADER, OWN_KEYS, assert_holds, attribute, auto_id, convert, load, save, text
from program import dlrm, refusal, warnings_of

CELLS = logs.own_cells(60)
PLAIN = [[*row[:2], row[2] or "NA", row[3], "Oslo", row[5] or "NA"] for row in CELLS]
EXPECTED = logs.own([[cell.replace("NA", "") for cell in row] for row in PLAIN])


def refused(path, *keys):
    return refusal("convert", path, "-o", path.with_name("x.h5"), *keys)


def lines(rows, separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def bags_of(path, *keys, name="tags"):
    data = load(convert(path, *keys))
    ids, offsets = data[f"bags/{name}/ids"], data[f"bags/{name}/offsets"]
    return [part.tolist() for part in np.split(ids, offsets[1:-1])]


def test_printed_lists(tmp_path):
    numbers = [[1, 22, -3], [], [4], list(range(90))]
    words = [["a b", "it's", 'say "x", y'], ["Zürich", "\N{GRINNING FACE}\\", "]"], ["a|b"]]
    printers = [str, json.dumps, lambda v: str(np.array(v)), lambda v: str(list(np.array(v)))]
    cases = [(printer(items), items) for printer in printers for items in numbers + words]
    cases += [("[a b, O'Neil]", ["a b", "O'Neil"]), ("[New York]", ["New York"])]
    cases += [("[1.0, nan, None, 2]", [1, 2]), ("[1. 2.]", [1, 2]), ("[a|b]", ["a", "b"])]
    path = save(tmp_path / "log.csv", text([["y", "tags"], *([1, cell] for cell, _ in cases)], ","))
    expected = [[auto_id(str(item)) for item in items] for _, items in cases]
    assert bags_of(path, "data.bags=[tags]") == expected
    for cell, cause in (str(np.arange(2000)), "cut short"), ("[[1], [2]]", "list of lists"):
        assert cause in refused(save(path, text([["y", "tags"], [1, cell]])), "data.bags=[tags]")


def test_a_separator_for_each_bag(tmp_path):
    path = save(tmp_path / "log.tsv", "a\tb\tc\n1  2\t3,4\t5|6\n7\t8\t9\n")
    keys = ["data.bags=[a, b, c]", "data.bag_separator={a: space, b: ','}"]
    for name, expected in ("a", [[1, 2], [7]]), ("b", [[3, 4], [8]]), ("c", [[5, 6], [9]]):
        assert bags_of(path, *keys, name=name) == expected
    assert bags_of(path, "data.bags=[b]", "data.bag_separator=comma", name="b") == [[3, 4], [8]]
    assert "no column 'd'" in refused(path, keys[0], "data.bag_separator={d: space}")
    other = save(tmp_path / "other.tsv", path.read_text() + "1\t2\t3\n")
    warnings = warnings_of("convert", path, other, "-o", tmp_path / "x.h5", keys[0]).splitlines()
    assert len(warnings) == 2 and "'a'" in warnings[0] and warnings[0].endswith("to space")
    assert "'b'" in warnings[1] and warnings[1].endswith("to comma")
    assert not warnings_of("convert", path, "-o", tmp_path / "x.h5", *keys)


def test_a_list_of_floats_is_dense_values(tmp_path):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 3))
    frame = pd.DataFrame({"y": np.arange(40) % 2, "vec": vectors.tolist(), "x": 1.5, "user": 7})
    frame.at[0, "vec"], vectors[0] = None, np.nan
    frame.to_csv(tmp_path / "log.csv", index=False)
    frame.to_parquet(tmp_path / "log.parquet")
    with h5py.File(tmp_path / "log.hdf5", "w") as file:
        file.update({**frame[["y", "x", "user"]], "vec": vectors})
    keys = ["data.label=y", "data.dense=[vec, x]", "data.sparse=[user]"]
    for name in "log.csv", "log.hdf5", "log.parquet":
        output = convert(tmp_path / name, *keys)
        np.testing.assert_array_equal(load(output)["dense"][:, :3], vectors.astype(np.float32))
        assert attribute(output, "dense_names") == ["vec[0]", "vec[1]", "vec[2]", "x"]
    run = tmp_path / "run"
    dlrm("train", "own-data", *keys, f"data.train={output}", "train.steps=2", f"output={run}")
    assert dlrm("eval", run, tmp_path / "log.csv").stdout == dlrm("eval", run, output).stdout
    frame.at[5, "vec"] = [1.0]
    frame.to_parquet(tmp_path / "log.parquet")
    assert "row 6: column 2 (vec): '[1]' is a list of another length" in refused(
        tmp_path / "log.parquet", *keys
    )


FORMS = {
    "colons": lines([OWN_HEADER, *PLAIN], "::"),
    "spaces": lines([OWN_HEADER, *PLAIN], " "),
    "aligned": lines([[f"{cell:>20}" for cell in row] for row in [OWN_HEADER, *PLAIN]], " "),
    "comment": "# made today\n# " + lines([OWN_HEADER, *PLAIN], ","),
    "comment and spaces": "# " + lines([OWN_HEADER, *PLAIN], " "),
    "joined comments": "".join(
        "#" + lines([OWN_HEADER, *part], "\t") for part in (PLAIN[:9], PLAIN[9:])
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_tables(tmp_path, form):
    path = save(tmp_path / "log.txt", FORMS[form])
    assert_holds(convert(path, *OWN_KEYS), EXPECTED)
    report = json.loads(dlrm("inspect", path, "--json").stdout)
    assert report["rows"] == len(PLAIN) and [c["name"] for c in report["columns"]] == OWN_HEADER


def test_tables_without_a_header_or_with_numbers_for_names(tmp_path):
    for separator, named in ("::", "::"), (" ", "space"), ("||", "||"):
        path = save(tmp_path / "log.dat", lines(PLAIN, separator))
        assert_holds(
            convert(path, *OWN_KEYS, f"data.columns={OWN_HEADER}", f"data.separator={named}"),
            EXPECTED,
        )
    rows = np.random.default_rng(0).integers(0, 200, (50, 4)).tolist()
    for header in ["click", "101", "121", "7"], None:
        for separator in "::", " ", ",":
            path = save(tmp_path / "log.dat", lines([header] * bool(header) + rows, separator))
            report = json.loads(dlrm("inspect", path, "--json").stdout)
            assert (report["rows"], len(report["columns"])) == (50, 4)


def test_stray_quotes_lose_no_row(tmp_path):
    rng = np.random.default_rng(0)
    titles = ['"Cut off', 'Vinyl 12"', '"Blue" edition', 'a "b" c', '"', "plain " * 9]
    rows = [[1, *rng.choice(titles, 1), user, *rng.choice(titles, 1)] for user in range(30_000)]
    path = save(tmp_path / "log.tsv", lines([["y", "title", "user", "note"], *rows], "\t"))
    expected = [[auto_id(row[1].strip()), row[2], auto_id(row[3].strip())] for row in rows]
    keys = ["data.sparse=[title, user, note]"]
    assert load(convert(path, *keys))["sparse"].tolist() == expected
    assert load(convert(path, *keys, "data.quotes=none"))["sparse"].tolist() == expected
    assert "data.quotes" in refused(path, *keys, "data.quotes=double")

    save(path, 'y,title,user,note\n1,"Cut,1,a\n1,Vinyl",2,b\n')
    assert "log.tsv:2: a quoted cell takes in" in warnings_of(
        "convert", path, "-o", tmp_path / "x.h5", *keys
    )
    assert len(load(convert(path, *keys, "data.quotes=none"))["sparse"]) == 2


def test_folders_with_partitions_empty_parts_and_side_files(tmp_path):
    frame = pd.DataFrame(
        {"user": range(6), "day": [1, 1, 2, 2, 10, 10], "city": ["a/b c", None] * 3}
    )
    expected = [
        [row.user, row.day, auto_id("a/b c" * (row.user % 2 == 0))] for row in frame.itertuples()
    ]
    pq.write_to_dataset(pa.table(frame[:2]), tmp_path / "arrow", partition_cols=["day", "city"])
    save(tmp_path / "arrow/day=1/schema.pbtxt", "feature {\n")
    duckdb.sql(f"COPY (FROM frame) TO '{tmp_path / 'text'}' (FORMAT csv, PARTITION_BY (day))")
    for name, content in (
        ("part-0.csv", b""),
        ("part-1.csv.gz", gzip.compress(b"")),
        ("_SUCCESS", b""),
    ):
        save(tmp_path / "text" / name, content)
    for name, count in ("arrow", 2), ("text", 6):
        found = load(convert(tmp_path / name, "data.sparse=[user, day, city]"))["sparse"]
        assert sorted(found.tolist()) == expected[:count]


def test_json_lines_whose_types_show_late(tmp_path):
    rows = [{"a": 1, "b": None, "t": "2024-01-05", "pad": "x" * 5000}] * 1000
    rows.append({"a": 0.5, "b": "late", "t": "soon", "tags": [3, 4]})
    path = save(
        tmp_path / "log.jsonl.gz",
        gzip.compress(lines([[json.dumps(r)] for r in rows], "").encode(), 1),
    )
    data = load(convert(path, "data.sparse=[a, b, t]", "data.bags=[tags]"))
    assert data["sparse"][-2:].tolist() == [
        list(map(auto_id, row)) for row in (("1", "", "2024-01-05"), ("0.5", "late", "soon"))
    ]
    assert data["bags/tags/ids"].tolist() == [3, 4]
    assert "bad.json: cannot read" in refused(
        save(tmp_path / "bad.json", '{"a": 1}\n{"a": \n'), "data.sparse=[a]"
    )


def test_bad_rows_of_typed_columns_are_skipped_whole(tmp_path):
    count = 40_000
    prices = [str(i) if i % 9000 != 2047 else "free" for i in range(count)]
    table = pa.table(
        {"price": prices, "user": range(count), "tags": [[i, i] for i in range(count)]}
    )
    pq.write_table(table, tmp_path / "log.parquet", row_group_size=7001)
    keys = ["data.dense=[price]", "data.sparse=[user]", "data.bags=[tags]", "data.max_bad_rows=5"]
    data = load(convert(tmp_path / "log.parquet", *keys))
    kept = [i for i in range(count) if prices[i] != "free"]
    assert (
        data["dense"][:, 0].tolist()
        == data["sparse"][:, 0].tolist()
        == data["bags/tags/ids"][::2].tolist()
        == kept
    )


def tfrecord(content):
    length, crc = struct.pack("<Q", len(content)), 0xFFFFFFFF
    for byte in length:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return length + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32) + content


def test_other_formats_are_named(tmp_path):
    for name, content in (
        ("libsvm", "+1 qid:1 3:1 11:0.5\n-1 qid:1 5:1 7:1 9:1e-3 # a\n"),
        ("libffm", "1 0:2:1 1:15:1\n0 0:5:1 1:14:1\n"),
        ("TFRecord", tfrecord(b"\n\x05hello")),
        ("TFRecord", gzip.compress(tfrecord(b"\n\x05hello"))),
        ("pickle", pickle.dumps(PLAIN)),
    ):
        assert name in refusal("inspect", save(tmp_path / "log", content))
