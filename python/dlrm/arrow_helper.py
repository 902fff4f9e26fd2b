"""Reads Parquet, Feather, ORC or JSON Lines for the program, which runs it as a script.

    arrow_helper.py FILE ID_RULES

It writes the structs of Arrow's C interface and their buffers to standard output, a batch at a
time; data/arrow/helper.c reads them. A newline comes first, which says that pyarrow is there. Then
come the number of rows or 0, the number of columns, their fields, and each batch as its length and
its columns. A length of -1 is the end. A number has 64 bits, and bytes follow their count, which is
-1 for none. Status 2 means a bad file.
"""

import ctypes
import struct
import sys
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any, NamedTuple

# pyarrow loads NumPy if it can, which doubles the time to start. From version 18 it does without.
if __name__ == "__main__" and int(version("pyarrow").split(".")[0]) >= 18:
    sys.modules["numpy"] = None  # type: ignore[assignment]

import pyarrow as pa

BATCH_ROWS = 1 << 15
BATCH_BYTES = 16 << 20
JSON_BLOCK_BYTES = 4 << 20


class Source(NamedTuple):
    schema: Any
    rows: int
    batches: Iterator[Any]


def open_parquet(file: Any, id_rules: int) -> Source:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(
        file,
        buffer_size=1 << 18,
        pre_buffer=False,
        page_checksum_verification=True,
        # Spark's times run to the year 9999, which nanoseconds do not reach.
        coerce_int96_timestamp_unit="us" if id_rules > 1 else None,
    )
    facts, rows = parquet.metadata, BATCH_ROWS
    groups = [facts.row_group(g) for g in range(facts.num_row_groups)]
    counts = [group.num_rows for group in groups]
    if min(counts, default=0) < 0 or facts.num_rows not in (0, sum(counts)):
        raise pa.ArrowInvalid("it is damaged: its row groups do not add up to its rows")
    for group in groups:
        values = sum(group.column(c).num_values for c in range(group.num_columns))
        size = max(8 * values + group.total_byte_size, 1)
        rows = min(rows, BATCH_BYTES * group.num_rows // size or rows)
    return Source(parquet.schema_arrow, facts.num_rows, parquet.iter_batches(rows))


def open_orc(file: Any) -> Source:
    import pyarrow.dataset as ds

    fragment = ds.OrcFileFormat().make_fragment(file)
    batches = fragment.to_batches(batch_size=BATCH_ROWS // 4, batch_readahead=1, use_threads=False)
    return Source(fragment.physical_schema, 0, batches)


def json_blocks(path: str, **options: Any) -> Iterator[Any]:
    """Tables of whole lines. pyarrow's own stream would hold all to the types of the first."""
    import io

    from pyarrow import json

    line = 1
    with io.BufferedReader(pa.input_stream(path)) as file:
        while block := file.read(JSON_BLOCK_BYTES) + file.readline():
            try:
                if not block.isspace():
                    yield json.read_json(
                        pa.BufferReader(block),
                        json.ReadOptions(block_size=len(block) + 1),
                        json.ParseOptions(**options),
                    )
            except pa.ArrowInvalid as error:
                raise pa.ArrowInvalid(f"{error}, counted from 0 at line {line}") from error
            line += block.count(b"\n")


def json_type(kind: Any) -> Any:
    """Strings stay strings, even where those of one block all look like times."""
    if pa.types.is_list(kind):
        return pa.list_(json_type(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def holds_large_numbers(column: Any) -> bool:
    if not pa.types.is_floating(column.type):
        return False
    from pyarrow import compute

    return bool((compute.max(column).as_py() or 0) >= 2**63)


def with_unsigned(path: str, schema: Any, name: str) -> Any:
    """pyarrow takes whole numbers from 2^63 for floats, unless it is told their type."""
    unsigned = schema.set(schema.get_field_index(name), pa.field(name, pa.uint64()))
    try:
        for _ in json_blocks(path, explicit_schema=unsigned):
            pass
    except pa.ArrowInvalid:
        return schema
    return unsigned


def open_json(path: str) -> Source:
    schema, rows, large = pa.schema([]), 0, set()
    for table in json_blocks(path):
        own = pa.schema([field.with_type(json_type(field.type)) for field in table.schema])
        schema = pa.unify_schemas([schema, own], promote_options="permissive")
        rows += table.num_rows
        large |= {name for name in own.names if holds_large_numbers(table[name])}
    for name in large:
        schema = with_unsigned(path, schema, name)
    tables = json_blocks(path, explicit_schema=schema)
    return Source(schema, rows, (batch for table in tables for batch in table.to_batches()))


def open_source(path: str, id_rules: int) -> Source:
    with open(path, "rb") as start:
        magic = start.read(6)
    file = pa.OSFile(path)
    if magic.startswith(b"PAR1") or path.endswith(".parquet"):
        return open_parquet(file, id_rules)
    if magic.startswith(b"ORC"):
        return open_orc(file)
    if magic == b"ARROW1":
        feather = pa.ipc.open_file(file)
        return Source(feather.schema, 0, map(feather.get_batch, range(feather.num_record_batches)))
    if magic.startswith(b"\xff\xff\xff\xff"):
        stream = pa.ipc.open_stream(file)
        return Source(stream.schema, 0, iter(stream))
    return open_json(path)


def is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field") and not pa.types.is_map(kind)


def sent_type(kind: Any, id_rules: int) -> Any:
    """Without dictionaries and views, which would send with each batch what others need.

    Version 1 of the id rules took times, decimals and bytes as the text that Arrow makes of them.
    """
    types = pa.types
    if types.is_dictionary(kind):
        return sent_type(kind.value_type, id_rules)
    if is_list(kind):
        items = sent_type(kind.value_type, id_rules)
        return kind if items == kind.value_type else pa.large_list(items)
    if id_rules == 1 and (types.is_temporal(kind) or types.is_decimal(kind)):
        return pa.string()
    if id_rules == 1 and (
        types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind)
    ):
        return pa.string()
    if types.is_string_view(kind) or types.is_binary_view(kind):
        return pa.large_string() if types.is_string_view(kind) else pa.large_binary()
    return kind


def as_sent(column: Any, kind: Any) -> Any:
    try:
        return column if column.type == kind else column.cast(kind)
    except pa.ArrowInvalid:
        if kind != pa.string():
            raise
        return pa.array([value and text_or_hex(value) for value in column.to_pylist()], kind)


def text_or_hex(value: bytes) -> str:
    """As version 1 of the id rules has bytes that are not UTF-8."""
    try:
        return value.decode()
    except UnicodeError:
        return value.hex()


class CSchema(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("format", "name")),
        ("metadata", ctypes.c_void_p),
        *((name, ctypes.c_int64) for name in ("flags", "n_children")),
        ("children", ctypes.POINTER(ctypes.c_void_p)),
    )


class CArray(ctypes.Structure):
    _fields_ = (
        *(
            (name, ctypes.c_int64)
            for name in ("length", "null_count", "offset", "n_buffers", "n_children")
        ),
        *((name, ctypes.POINTER(ctypes.c_void_p)) for name in ("buffers", "children")),
    )


address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def send_numbers(*numbers: int) -> None:
    sys.stdout.buffer.write(struct.pack(f"{len(numbers)}q", *numbers))


def send_bytes(content: Any) -> None:
    send_numbers(-1 if content is None else len(content))
    sys.stdout.buffer.write(b"" if content is None else content)


def metadata_at(address: int) -> bytes:
    size = 4
    for _ in range(2 * ctypes.c_int32.from_address(address).value):
        size += 4 + ctypes.c_int32.from_address(address + size).value
    return ctypes.string_at(address, size)


def send_field(address: int) -> None:
    field = CSchema.from_address(address)
    for content in field.format, field.name, field.metadata and metadata_at(field.metadata):
        send_bytes(content)
    send_numbers(field.n_children)
    for c in range(field.n_children):
        send_field(field.children[c])


def send_array(address: int, buffers: dict[int, Any]) -> None:
    array = CArray.from_address(address)
    send_numbers(array.length, array.null_count, array.offset, array.n_buffers, array.n_children)
    for b in range(array.n_buffers):
        send_bytes(buffers.get(array.buffers[b]))
    for c in range(array.n_children):
        send_array(array.children[c], buffers)


def send_source(source: Source, id_rules: int) -> None:
    fields = [field.with_type(sent_type(field.type, id_rules)) for field in source.schema]
    send_numbers(source.rows, len(fields))
    for field in fields:
        capsule = field.__arrow_c_schema__()
        send_field(address_in(capsule, b"arrow_schema"))
    for batch in source.batches:
        batch.validate()
        send_numbers(batch.num_rows)
        for read, field in zip(batch.columns, fields, strict=True):
            check_offsets(read)
            column = as_sent(read, field.type)
            buffers = sorted((buffer for buffer in column.buffers() if buffer is not None), key=len)
            _, capsule = column.__arrow_c_array__()
            send_array(
                address_in(capsule, b"arrow_array"), {buffer.address: buffer for buffer in buffers}
            )
    send_numbers(-1)


def check_offsets(column: Any) -> None:
    """The program trusts them. Text that is not UTF-8 has a meaning, so it is checked as bytes."""
    as_bytes = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    (column.view(as_bytes[column.type]) if is_text else column).validate(full=True)


def main() -> int:
    print(flush=True)
    path, id_rules = sys.argv[1], int(sys.argv[2])
    try:
        send_source(open_source(path, id_rules), id_rules)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
