"""Damage to Parquet's footer, which has no checksum."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from program import refusal

KEYS = ("data.label=y", "data.sparse=[user]")
THREE_ROWS = b"\x16\x06\x26"  # in Thrift: a row group's count, and the start of its next field
OPTIONAL_USER = b"\x25\x02\x18\x04user"


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        (THREE_ROWS, b"\x16\x04\x26"),
        (THREE_ROWS, b"\x16\x05\x26"),
        (OPTIONAL_USER, b"\x25\x7a\x18\x04user"),
    ],
    ids=["too few rows", "negative rows", "pyarrow aborts"],
)
def test_it_is_refused(tmp_path, sound, damaged):
    path = tmp_path / "log.parquet"
    pq.write_table(pa.table({"y": [0, 1, 1], "user": ["a", "b", "a"]}), path)
    before, found, after = path.read_bytes().rpartition(sound)
    assert found
    path.write_bytes(before + damaged + after)
    assert "log.parquet: cannot read" in refusal("convert", path, "-o", tmp_path / "x.h5", *KEYS)
