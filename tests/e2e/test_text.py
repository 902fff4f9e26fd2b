"""Text as people and spreadsheets save it gives the clean file's rows, or a message."""

import csv
import gzip

import logs
import numpy as np
import pyarrow as pa
import pytest
from logs import HEADER, OWN_HEADER, OWN_KEYS, assert_holds, attribute, convert, load, save, text
from program import dlrm, refusal

CRITEO = logs.criteo(60)
CELLS = logs.criteo_cells(CRITEO)
OWN_CELLS = logs.own_cells(60)
OWN = [OWN_HEADER, *OWN_CELLS]


def changed(rows, columns, change):
    return [[change(cell) if c in columns else cell for c, cell in enumerate(row)] for row in rows]


def own_changed(columns, change):
    return [OWN_HEADER, *changed(OWN_CELLS, columns, change)]


def zstd(content):
    return pa.compress(content.encode(), "zstd", asbytes=True)


CRITEO_FORMS = {
    "plain": text(CELLS),
    "no last newline": text(CELLS)[:-1],
    "gzip": gzip.compress(text(CELLS).encode()),
    "joined gzip": b"".join(gzip.compress(text(part).encode()) for part in (CELLS[:9], CELLS[9:])),
    "joined zstd": zstd(text(CELLS[:9])) + zstd(text(CELLS[9:])),
    "header": text([HEADER, *CELLS], ","),
    "header again": text([HEADER, *CELLS[:9], HEADER, *CELLS[9:]], ","),
    "lower case": text([[name.lower() for name in HEADER], *CELLS], "|"),
    "label last": text([[*row[1:], row[0]] for row in [HEADER, *CELLS]], ","),
    "id column": text([["Id", *HEADER], *([900 + i, *row] for i, row in enumerate(CELLS))], ","),
    "id column without header": text([900 + i, *row] for i, row in enumerate(CELLS)),
    "pandas": text([HEADER, *changed(CELLS, range(1, 14), lambda c: c and c + ".0")], ","),
    "upper-case hex": text(CELLS).upper(),
    "no leading zeros": text(changed(CELLS, range(14, 40), lambda cell: cell.lstrip("0"))),
    "null": text(changed(CELLS, range(40), lambda cell: cell or "null")),
    "crlf": text(CELLS, end="\r\n"),
    "separator at the end": text([*row, ""] for row in CELLS),
    "signed labels": text(changed(CELLS, [0], {"0": "-1", "1": "+1"}.get)),
    "true minus": text(CELLS).replace("-", "−"),
}

OWN_FORMS = {
    "commas": text(OWN, ","),
    "tabs": text(OWN),
    "semicolons": text(OWN, ";"),
    "bars": text(OWN, "|"),
    "all quoted": text(OWN, ",", quoting=csv.QUOTE_ALL),
    "bom and crlf": "\ufeff" + text(OWN, ",", "\r\n"),
    "cr": text(OWN, ",", "\r"),
    "utf-16": text(OWN, end="\r\n").encode("utf-16"),
    "utf-16-be without bom": text(OWN).encode("utf-16-be"),
    "windows-1252": text(OWN, ";").encode("cp1252"),
    "spaces": text(OWN).replace("\t", ", ").replace("Paris, Texas", '"Paris, Texas"'),
    "header case": text([[name.upper() for name in OWN_HEADER], *OWN_CELLS], ","),
    "empty lines": "\n\n" + text(OWN, ",", "\n\n") + ",,,,,\n",
    "title": "Clicks of May,,,,,\nExported 2024-06-01\n\n" + text(OWN, ","),
    "excel's sep line": "sep=;\n" + text(OWN, ";"),
    "other order": text([[*row[::-1], "unused"] for row in OWN], ","),
    "decimal commas": text(own_changed([1], lambda cell: cell.replace(".", ",")), ";"),
    "thousands": text(own_changed([1], lambda cell: f"{float(cell):,.2f}"), ","),
    "whole numbers with a point": text(own_changed([0, 2, 3], lambda c: c and c + ".0"), ","),
    "NA": text(own_changed([2, 4, 5], lambda cell: cell or "NA"), ","),
    "true and false": text(own_changed([0], {"0": "False", "1": "TRUE"}.get), ","),
    "no and yes": text(own_changed([0], {"0": "no", "1": "yes"}.get), ","),
}


@pytest.mark.parametrize("form", CRITEO_FORMS)
def test_forms_of_criteo(tmp_path, form):
    assert_holds(convert(save(tmp_path / "day", CRITEO_FORMS[form])), CRITEO)


@pytest.mark.parametrize("form", OWN_FORMS)
def test_forms_of_a_users_log(tmp_path, form):
    output = convert(save(tmp_path / "log.csv", OWN_FORMS[form]), *OWN_KEYS)
    assert_holds(output, logs.own(OWN_CELLS))


@pytest.mark.parametrize("header", [[], [HEADER[1:]]])
def test_criteo_without_labels(tmp_path, header):
    output = convert(save(tmp_path / "test.txt", text(header + [row[1:] for row in CELLS])))
    assert_holds(output, {name: CRITEO[name] for name in ("dense", "sparse")})
    assert attribute(output, "id_formats") == ["hex"] * 26
    assert attribute(output, "sparse_names") == logs.SPARSE


def test_columns_named_by_the_config(tmp_path):
    path = save(tmp_path / "log.csv", text(OWN_CELLS, ","))
    assert "data.columns" in refusal("convert", path, "-o", tmp_path / "x.h5", *OWN_KEYS)
    named = f"data.columns=[{', '.join(OWN_HEADER)}]"
    assert_holds(convert(path, *OWN_KEYS, named), logs.own(OWN_CELLS))
    save(path, text([row[::-1] for row in OWN], ","))  # a header outranks the list
    assert_holds(convert(path, *OWN_KEYS, named), logs.own(OWN_CELLS))


def test_id_rules(tmp_path):
    autos = ["0", "-1", "18446744073709551615", "-9223372036854775808", "007", "12e5", "abc", ""]
    hexes = ["0", "10", "ffffffffffffffff", "00000a", "12345678", "1e5", "ABC", ""]
    rows = [["a", "h", "y"], *([a, h, 1] for a, h in zip(autos, hexes, strict=True))]
    rows.append(["18446744073709551616", "0x1f", 0])
    keys = ["data.label=y", "data.sparse=[a, h]", "data.id_format={h: hex}"]
    output = convert(save(tmp_path / "ids.csv", text(rows, ",")), *keys)
    assert load(output)["sparse"].T.tolist() == [
        [logs.auto_id(row[0]) for row in rows[1:]],
        [*(int(cell or "0", 16) for cell in hexes), 31],
    ]
    assert attribute(output, "id_formats") == ["auto", "hex"]


def test_a_wide_id_late_in_a_long_file(tmp_path):
    ids = [*range(200_000), 2**40]
    path = save(tmp_path / "long.csv", "y,a,b\n" + "".join(f"1,{i},{i}|1\n" for i in ids))
    data = load(convert(path, "data.label=y", "data.sparse=[a]", "data.bags=[b]"))
    assert data["sparse"][:, 0].tolist() == data["bags/b/ids"][::2].tolist() == ids


def test_quoted_lines_across_pieces(tmp_path):
    notes = [f'line\n"{i}",\n' * (i % 7) + "end" for i in range(40_000)]
    rows = [["y", "note"], *([i % 2, note] for i, note in enumerate(notes))]
    path = save(tmp_path / "notes.csv", text(rows, ","))
    keys = ["data.label=y", "data.sparse=[note]"]
    assert load(convert(path, *keys))["sparse"][:, 0].tolist() == [*map(logs.auto_id, notes)]
    save(path, text(rows, ",") + "maybe,x\n")
    line = text(rows, ",").count("\n") + 1
    assert f"notes.csv:{line}:" in refusal("convert", path, "-o", tmp_path / "x.h5", *keys)


@pytest.mark.parametrize(
    ("keys", "classes", "labels"),
    [
        ([], ["buy", "skip", "view"], [2, 0, 1, 0]),
        (["data.positive=buy"], ["other", "buy"], [0, 1, 0, 1]),
    ],
)
def test_class_names(tmp_path, keys, classes, labels):
    path = save(tmp_path / "log.csv", "y,a\nview,1\nbuy,2\nskip,3\nbuy,4\n")
    output = convert(path, "data.label=y", "data.sparse=[a]", *keys)
    assert attribute(output, "class_names") == classes
    assert load(output)["label"].tolist() == labels


def test_grouped_ids_are_not_guessed_at(tmp_path):
    path = save(tmp_path / "log.csv", 'y,a\n1,"1,005"\n0,12\n')
    keys = ["data.label=y", "data.sparse=[a]"]
    assert "data.decimal" in refusal("convert", path, "-o", tmp_path / "x.h5", *keys)
    assert load(convert(path, *keys, "data.decimal=point"))["sparse"].tolist() == [[1005], [12]]


def with_cell(rows, row, column, value):
    rows = [list(cells) for cells in rows]
    rows[row][column] = value
    return rows


GZIP = gzip.compress(text(CELLS).encode())
THOUSANDS = changed(CELLS, range(1, 14), lambda c: c and f"{int(c):,}".replace(",", "."))
BAD = {
    "number": (text(with_cell(CELLS, 6, 2, "12x")), [], ":7: column 3 (I2): '12x'"),
    "first row": (text(with_cell(CELLS, 0, 0, "x")), [], ":1: column 1 (label): 'x'"),
    "infinity": (text(with_cell(CELLS, 6, 2, "1e99")), [], "too large"),
    "hex": (text(with_cell(CELLS, 8, 39, "12g4")), [], ":9: column 40 (C26): '12g4'"),
    "rounded id": (text(with_cell(CELLS, 8, 20, "1.23E+45")), [], "rounded"),
    "label": (text(with_cell(CELLS, 3, 0, "2")), [], ":4: column 1 (label): '2' is out of range"),
    "no label": (text(with_cell(CELLS, 3, 0, "")), [], "every row needs a label"),
    "three labels": (text(with_cell(CELLS, 30, 0, "-1")), [], ":31: the label is -1"),
    "short row": (text([*CELLS, CELLS[0][:17]]), [], ":61: the row has 17 columns, but 40"),
    "lost column": (text([row[:20] + row[21:] for row in [HEADER, *CELLS]]), [], "not Criteo's"),
    "points between thousands": (text(THOUSANDS), [], "data.decimal"),
    "empty": ("", [], "is empty"),
    "header alone": (text([HEADER]), [], "no rows"),
    "half a gzip": (GZIP[: len(GZIP) // 2], [], "cut short"),
    "gzip's checksum": (GZIP[:-8] + bytes(4) + GZIP[-4:], [], "damaged"),
    "half a zstd": (zstd(text(CELLS))[:900], [], "cut short"),
    "spreadsheet": (b"PK\3\4" + bytes(99), [], "save it as CSV"),
    "endless line": ("1,2" * 4_000_000, [], "longer than the limit"),
    "unknown columns": (text(OWN), [], "dlrm inspect"),
    "misspelt column": (text(OWN), [*OWN_KEYS, "data.dense=[prize]"], "the nearest is 'price'"),
    "misspelt label": (text(OWN), [*OWN_KEYS, "data.label=clik"], "the nearest is 'click'"),
    "label as a feature": (text(OWN), [*OWN_KEYS, "data.dense=[click]"], "as a feature too"),
    "column twice": (text(with_cell(OWN, 0, 2, "price")), OWN_KEYS, "both named 'price'"),
    "open quote": (text(OWN, ",") + '1,1,1,1,"x,y\n', OWN_KEYS, ":62: a quote is opened"),
    "absent positive": (text(OWN), [*OWN_KEYS, "data.positive=yes"], "no label is 'yes'"),
    "weight": (text(OWN), [*OWN_KEYS, "data.weight=user"], "is not a weight"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_text_is_named_and_leaves_nothing(tmp_path, name):
    content, keys, cause = BAD[name]
    path = save(tmp_path / "input.txt", content)
    message = refusal("convert", path, "-o", tmp_path / "out.h5", *keys)
    assert str(path) in message and cause in message
    assert list(tmp_path.iterdir()) == [path]


def test_allowed_bad_rows_are_counted_and_listed(tmp_path):
    rows = with_cell(with_cell(CELLS, 4, 1, "x"), 50, 30, "y")
    path, output = save(tmp_path / "day.tsv", text(rows)), tmp_path / "day.h5"
    assert "day.tsv:51" in refusal("convert", path, "-o", output, "data.max_bad_rows=1")
    warnings = dlrm("convert", path, "-o", output, "data.max_bad_rows=2").stderr
    assert "day.tsv:5: " in warnings and "day.tsv:51: " in warnings and "2 bad rows" in warnings
    assert_holds(output, logs.rows_of(CRITEO, np.setdiff1d(range(60), [4, 50])))


def ids_of(path, content):
    return load(convert(save(path, content), "data.label=y", "data.sparse=[user]"))["sparse"]


def test_every_byte_of_windows_1252_gives_the_id_of_its_utf8(tmp_path):
    def decoded(byte):  # the five undefined bytes are Latin-1's
        return bytes([byte]).decode("cp1252", "ignore") or chr(byte)

    cases = [(byte, length) for byte in range(0x80, 0x100) for length in (1, 500)]
    raw = b"".join(b"1,a%bz\n" % (bytes([byte]) * length) for byte, length in cases)
    utf8 = "".join(f"1,a{decoded(byte) * length}z\n" for byte, length in cases)
    ids = ids_of(tmp_path / "raw.csv", b"y,user\n" + raw)
    assert np.array_equal(ids, ids_of(tmp_path / "utf8.csv", "y,user\n" + utf8))
    assert len(np.unique(ids)) == len(cases)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_surrogate_pair_across_two_reads(tmp_path, encoding):
    units = (512 << 10) // 2  # of one read
    start = "\ufeffy,user\n" + "1,abcde\n" * (units // 8 - 2) + "0,abcde"
    content = start + "\U0001f600\n1,b\n"
    assert len(start) == units - 1
    ids = ids_of(tmp_path / "wide.csv", content.encode(encoding))
    assert np.array_equal(ids, ids_of(tmp_path / "utf8.csv", content))
    for half in "\ud83d", "\ude00":
        path = save(tmp_path / "half.csv", f"{start}{half}\n".encode(encoding, "surrogatepass"))
        assert "holds half a character" in refusal("inspect", path)
    path = save(tmp_path / "odd.csv", content.encode(encoding)[:-1])
    assert "ends in the middle of a character" in refusal("inspect", path)
