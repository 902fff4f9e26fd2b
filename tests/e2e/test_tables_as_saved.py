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
    cases += [(str(tuple(items)), items) for items in numbers + words]
    cases += [("{1,2}", [1, 2]), ('{a,"b c",NULL}', ["a", "b c"]), ("{7}", [7]), ("set()", [])]
    cases += [("(no genres listed)", ["(no genres listed)"]), ("[REC]|[X]", ["[REC]", "[X]"])]
    cases += [("[Decimal('1.5'), b'caf\\xe9']", ["1.5", "café"])]
    path = save(tmp_path / "log.csv", text([["y", "tags"], *([1, cell] for cell, _ in cases)], ","))
    expected = [[auto_id(str(item)) for item in items] for _, items in cases]
    assert bags_of(path, "data.bags=[tags]") == expected
    save(path, "y,tags\n1,{a|b}\n")
    assert bags_of(path, "data.bags=[tags]", "data.id_rules=1") == [[auto_id("{a"), auto_id("b}")]]
    for cell, cause in (
        (str(np.arange(2000)), "cut short"),
        ("[[1], [2]]", "list of lists"),
        ("[datetime.date(2024, 1, 5)]", "Python's objects"),
    ):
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


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("user_id,price,click", "{i},1.5,click"),
        (",0,1", "{i},{i},7"),
        ("0,1,2", "{i},{i},1"),
        ("0,1", "{i},u{i}"),
        ("", "{i},1,2"),
    ],
)
def test_a_header_that_resembles_a_row(tmp_path, header, row):
    path = save(tmp_path / "log.csv", "\n".join([header, *(row.format(i=i) for i in range(30))]))
    assert json.loads(dlrm("inspect", path, "--json").stdout)["rows"] == 30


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

    save(path, 'y\ttitle\tuser\tnote\n1\t"Up"\t1\t"Blue" edition\n1\t"Up"\t2\t"a\nb"\n')
    assert load(convert(path, *keys))["sparse"][:, 0].tolist() == [auto_id("Up")] * 2
    save(path, 'y\tuser\tnote\ttitle\n1\t1\ta\t"Cut\n1\t2\n1\t3\tb\tc\n1\t4\td\t12"\n')
    assert "log.tsv:3: the row has 2 columns" in refused(path, *keys)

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
        ("manifest", b'{"entries": []}'),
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
        ("libsvm", "# Column indices are zero-based\n#\n0 0:1 60:0.5\n1 1:1 61:0.5\n"),
        ("libsvm", "1\n1,2 7:1\n0\n3 1:1\n"),
        ("libffm", "0 user:a0:1 item:b0:1\n1 user:a1:1 item:b1:1\n"),
        ("pickle", pickle.dumps(PLAIN, 0)),
        ("TFRecord", tfrecord(b"\n\x05hello")),
        ("TFRecord", gzip.compress(tfrecord(b"\n\x05hello"))),
        ("pickle", pickle.dumps(PLAIN)),
    ):
        assert name in refusal("inspect", save(tmp_path / "log", content))
    for content in "1 10:30\n0 11:45\n", "y\ttags\n1\t3:1 4:1\n0\t5:1 6:1\n", "1::2::3\n1::4::5\n":
        dlrm("inspect", save(tmp_path / "log", content))


def test_arrays_beside_the_columns_are_left_out(tmp_path):
    np.savez(tmp_path / "log.npz", click=[0, 1, 0], user=[1, 2, 3], count=3, words=["a", "b"])
    report = json.loads(dlrm("inspect", tmp_path / "log.npz", "--json").stdout)
    assert [column["name"] for column in report["columns"]] == ["click", "user"]
    assert "gives 1 rows" in refused(tmp_path / "log.npz", "data.sparse=[user, count]")


@pytest.mark.parametrize(
    ("labels", "advised", "unadvised"),
    [
        (["0", "1", "none"], "data.not_missing", "max_bad_rows"),
        (["1", ""], "data.not_missing", "max_bad_rows"),
        (["0", "1", ""], "data.max_bad_rows", "not_missing"),
        (["1", "3", "5"], "model.classes=6", "max_bad_rows"),
        (["1", "2", "4.5"], "model.loss=mse", "model.classes"),
    ],
)
def test_a_hint_keeps_every_class(tmp_path, labels, advised, unadvised):
    path = save(tmp_path / "log.csv", lines([["y", "u"], *([y, 1] for y in labels * 9)], ","))
    keys = [f"data.train={path}", "data.label=y", "data.sparse=[u]", "model.interaction=cat"]
    message = refusal("train", "own-data", *keys, f"output={tmp_path / 'run'}")
    assert advised in message and unadvised not in message
