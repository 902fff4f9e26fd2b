"""Other trainers' files, HDF5 as h5py writes it, and damaged files."""

import json

import h5py
import logs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from logs import HEADER, OWN_HEADER, OWN_KEYS, assert_holds, attribute, convert, load, save
from program import SOURCE, dlrm, refusal
from runs import digest, flip_bit, refused, write_data

BAG_LENGTHS = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
GAPS = logs.criteo(300)
RAW = GAPS | {"dense": np.nan_to_num(GAPS["dense"])}
LOGGED = RAW | {"dense": np.log1p(np.maximum(RAW["dense"], 0))}
LABELS = RAW["label"].astype(np.int32)[:, None]
SIGNED_IDS = RAW["sparse"].astype(np.uint32).view(np.int32)


def save_binary(path, dense, ids=SIGNED_IDS):
    np.hstack([LABELS, dense.view(np.int32), ids]).tofile(path)
    return path


def save_npy(folder):
    for name, array in ("labels", LABELS), ("sparse", SIGNED_IDS), ("dense", LOGGED["dense"]):
        np.save(folder / f"day_0_{name}.npy", array)
    return folder / "day_0_dense.npy"


def save_npz(path, saver=np.savez_compressed):
    ids = np.asfortranarray(RAW["sparse"].astype(np.float64))
    saver(path, X_cat=ids, X_int=RAW["dense"].astype(np.int32), y=LABELS[:, 0])
    return path


def columns_of(data):
    return dict(zip(HEADER, [data["label"], *data["dense"].T, *data["sparse"].T], strict=True))


def save_parquet(path, columns):
    pq.write_table(pa.table(columns), path, row_group_size=128)
    return path


def test_binaries_of_160_bytes(tmp_path):
    cases = [("criteo-bin", RAW, np.int32), ("nvidia-bin", LOGGED, np.float32)]
    for (name, data, dtype), (other, *_) in zip(cases, cases[::-1], strict=True):
        path = save_binary(tmp_path / "day.bin", data["dense"].astype(dtype))
        output = convert(path, f"data.format={name}")
        assert_holds(output, data)
        assert attribute(output, "dense_transformed") == (data is LOGGED)
        for keys in [], [f"data.format={other}"]:
            assert f"look like {name}" in refusal("convert", path, "-o", output, *keys)
    save(path, path.read_bytes()[:-7])
    assert "cut short" in refusal("convert", path, "-o", output, "data.format=nvidia-bin")


@pytest.mark.parametrize(("rows", "keys"), [(300, ["data.format=hugectr-bin"]), (299, [])])
def test_multi_hot_binary(tmp_path, rows, keys):
    ids = np.random.default_rng(0).integers(0, 40_000_000, (300, 214), np.int32)
    path = save_binary(tmp_path / "day.bin", LOGGED["dense"], ids)
    expected = {"label": RAW["label"][:rows], "dense": LOGGED["dense"][:rows]}
    bags = np.split(ids[:rows], np.cumsum(BAG_LENGTHS)[:-1], axis=1)
    for name, bag in zip(logs.SPARSE, bags, strict=True):
        expected[f"bags/{name}/ids"] = bag.ravel()
        expected[f"bags/{name}/offsets"] = np.arange(rows + 1) * bag.shape[1]
    assert_holds(convert(save(path, path.read_bytes()[: 912 * rows]), *keys), expected)


def test_torchrec_npy(tmp_path):
    dense = save_npy(tmp_path)
    assert_holds(convert(tmp_path / "*.npy"), LOGGED)
    assert attribute(tmp_path / "converted.h5", "dense_transformed") == 1
    save(dense, dense.read_bytes()[:-1])
    assert "day_0_dense.npy: the file is cut" in refusal("convert", dense, "-o", tmp_path / "x.h5")


@pytest.mark.parametrize("saver", [np.savez, np.savez_compressed])
def test_reference_npz(tmp_path, saver):
    path = save_npz(tmp_path / "day.npz", saver)
    assert_holds(convert(path), RAW)
    flip_bit(path, 3000)
    assert "damaged" in refusal("convert", path, "-o", tmp_path / "x.h5")


@pytest.mark.parametrize("saver", [np.savez, np.savez_compressed])
def test_npz_that_is_cut_short_or_lacks_an_array(tmp_path, saver):
    path = save_npz(tmp_path / "day.npz", saver)
    content = path.read_bytes()
    for size in 30, len(content) // 2, len(content) - 1:
        message = refusal("inspect", save(path, content[:size]))
        assert "day.npz: the .npz file is cut short or damaged" in message
    saver(path, X_int=RAW["dense"])
    assert "there is no X_cat.npy" in refusal("inspect", path)


def test_npz_with_zip64_records(tmp_path, monkeypatch):
    monkeypatch.setattr("zipfile.ZIP64_LIMIT", 100)
    assert_holds(convert(save_npz(tmp_path / "day.npz")), RAW)


def test_hdf5_by_column_and_as_a_matrix(tmp_path):
    assert_holds(convert(write_data(tmp_path / "columns.h5", **columns_of(GAPS))), GAPS)
    matrix = np.hstack([GAPS["dense"], GAPS["sparse"], LABELS]).astype(np.float64)
    assert_holds(convert(write_data(tmp_path / "matrix.h5", data=matrix)), GAPS)
    path = write_data(tmp_path / "own.h5", y=[-1, 1], user=[-3, 4], seen=[[1, 2], [3, 0]])
    data = load(convert(path, "data.label=y", "data.sparse=[user]", "data.bags=[seen]"))
    assert data["label"].tolist() == [0, 1] and data["sparse"].tolist() == [[2**64 - 3], [4]]
    assert data["bags/seen/ids"].tolist() == [1, 2, 3, 0]


def test_groups_are_no_columns(tmp_path):
    path = write_data(tmp_path / "frame.h5", **{"data/block0_values": GAPS["dense"]})
    assert "no datasets at its root" in refusal("inspect", path)
    path = write_data(tmp_path / "own.h5", y=[0, 1], user=[3, 4], **{"notes/day": [1]})
    report = json.loads(dlrm("inspect", path, "--json").stdout)
    assert [column["name"] for column in report["columns"]] == ["user", "y"]


@pytest.mark.parametrize("kind", [h5py.string_dtype(), "S40"])
def test_hdf5_by_column_with_strings(tmp_path, kind):
    cells = logs.own_cells(6000)  # more than are printed at once
    columns = dict(zip(OWN_HEADER, zip(*cells, strict=True), strict=True))
    columns["click"] = ["yes" if cell == "1" else "no" for cell in columns["click"]]
    columns["wide"] = [(tags + "||").split("|")[:3] for tags in columns["tags"]]
    path = tmp_path / "log.h5"
    with h5py.File(path, "w") as file:
        file["age"] = np.array([cell or "nan" for cell in columns.pop("age")], np.float32)
        file["user"] = np.array(columns.pop("user"), np.int16)
        for name, values in columns.items():
            texts = np.char.encode(values).astype(kind)
            file.create_dataset(name, data=texts, dtype=kind, compression="gzip")
    expected = logs.own(cells)
    assert_holds(convert(path, *OWN_KEYS), expected)
    wide = load(convert(path, "data.label=click", "data.bags=[wide]"))
    np.testing.assert_array_equal(wide["bags/wide/ids"], expected["bags/tags/ids"])
    report = json.loads(dlrm("inspect", path, "--json").stdout)
    assert report["rows"] == 6000 and "bags: [tags, wide]" in report["config"]

    keys = [*OWN_KEYS, "data.valid=", "train.steps=5"]
    converted = convert(path, *OWN_KEYS)
    assert len({digest(f"{p}.run", f"data.train={p}", *keys) for p in (path, converted)}) == 1

    arguments = ["convert", path, "-o", tmp_path / "x.h5", *OWN_KEYS]
    with h5py.File(path, "r+") as file:
        file["notes"] = [b"an unused dataset may have any length"]
        file["price"][4999] = b"free"
    assert "row 5000: column 5 (price): 'free' is not a number" in refusal(*arguments)
    assert "notes gives 1 rows" in refusal(*arguments, "data.row_id=notes")


def test_parquet_of_strings_and_of_numbers(tmp_path):
    strings = dict(zip(HEADER, zip(*logs.criteo_cells(GAPS), strict=True), strict=True))
    for columns in strings, columns_of(GAPS):
        path = save_parquet(tmp_path / "day.parquet", columns)
        assert_holds(convert(path), GAPS)
    save(path, path.read_bytes()[:-100])
    assert "day.parquet: cannot read" in refusal("convert", path, "-o", tmp_path / "x.h5")
    without = {"DLRM_PYTHON": "/bin/false"}
    assert "pyarrow" in refusal("convert", path, "-o", tmp_path / "x.h5", env=without)


def test_parquet_with_types_of_its_own(tmp_path):
    cells = logs.own_cells(300)
    click, price, age, user, city, tags = zip(*cells, strict=True)
    columns = [
        [cell == "1" for cell in click],
        pa.array(map(float, price), pa.float32()),
        [int(cell) if cell else None for cell in age],
        [float(cell) for cell in user],
        pa.array([cell or None for cell in city]).dictionary_encode(),
        [cell.split("|") if cell else None for cell in tags],
    ]
    path = save_parquet(tmp_path / "log.parquet", dict(zip(OWN_HEADER, columns, strict=True)))
    assert_holds(convert(path, *OWN_KEYS), logs.own(cells))


def test_every_format_trains_to_the_same_model(tmp_path):
    paths = [
        logs.save_criteo(tmp_path / "day.tsv", RAW),
        save_binary(tmp_path / "day.bin", RAW["dense"].astype(np.int32)),
        save_npz(tmp_path / "day.npz"),
        save_parquet(tmp_path / "day.parquet", columns_of(RAW)),
        write_data(tmp_path / "day.h5", **RAW),
    ]
    keys = ["data.valid=", "data.format=criteo-bin"]
    assert len({digest(f"{path}.run", f"data.train={path}", *keys) for path in paths}) == 1


def test_logged_values_are_not_logged_again(tmp_path):
    plain = write_data(tmp_path / "plain.h5", **LOGGED)
    keys = [f"data.train={plain}", "data.valid=", "data.dense_transform=none"]
    expected = digest(tmp_path / "none", *keys)
    parquet = save_parquet(tmp_path / "day.parquet", columns_of(LOGGED))
    for path in save_npy(tmp_path), parquet, convert(parquet):
        assert digest(f"{path}.run", f"data.train={path}", "data.valid=") == expected
    assert digest(tmp_path / "twice", f"data.train={plain}", "data.valid=") != expected
    raw = logs.save_criteo(tmp_path / "raw.tsv", RAW)
    assert "taken as raw" in dlrm("eval", f"{parquet}.run", raw).stderr
    assert "logged" not in dlrm("eval", f"{parquet}.run", parquet).stderr
    assert "logged already" in dlrm("eval", tmp_path / "twice", parquet).stderr
    assert "unlike those of" in refused(tmp_path / "mixed", f"data.train=[{parquet}, {raw}]")


@pytest.mark.parametrize(
    ("types", "storage"),
    [
        (["?", "f8", "i8"], {}),
        (["i1", ">f4", ">u4"], {"chunks": True}),
        (["f2", "i4", "f8"], {"compression": "gzip", "shuffle": True}),
    ],
)
def test_h5py_with_any_types_and_storage(tmp_path, types, storage):
    with h5py.File(tmp_path / "own.h5", "w") as file:
        for (name, values), dtype in zip(RAW.items(), types, strict=True):
            file.create_dataset(name, data=values.astype(dtype), **storage)
    assert_holds(convert(tmp_path / "own.h5"), RAW)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"label": RAW["label"][1:]}, "299"),
        ({"sparse": RAW["sparse"] + 0.5}, "not a whole number"),
        ({"label": np.full(300, b"1")}, "must hold numbers"),
        ({"bags/b/ids": [1, 2], "bags/b/offsets": np.arange(301)}, "must run from 0 to 2"),
        ({"bags/b/ids": [1], "bags/b/offsets": [0, 5, *[1] * 299]}, "must rise"),
    ],
)
def test_hdf5_that_is_wrong(tmp_path, arrays, cause):
    path = write_data(tmp_path / "own.h5", **RAW | arrays)
    assert cause in refusal("convert", path, "-o", tmp_path / "x.h5")


def test_chunks_that_were_never_written(tmp_path):
    with h5py.File(tmp_path / "own.h5", "w") as file:
        file.create_dataset("sparse", (100, 2), "i8", chunks=(10, 2))[:50] = 1
    assert "never written" in refusal("inspect", tmp_path / "own.h5")


def test_a_cut_or_flipped_file_is_never_misread(tmp_path):
    good = convert(
        save(tmp_path / "log.csv", logs.text([OWN_HEADER, *logs.own_cells(64)])), *OWN_KEYS
    )
    content, path, refusals = good.read_bytes(), tmp_path / "damaged.h5", 0
    rng = np.random.default_rng(0)
    for size in rng.integers(8, len(content), 8):
        assert "damaged.h5" in refusal("inspect", save(path, content[:size]))
    for offset in rng.choice(np.flatnonzero(np.frombuffer(content, np.uint8)), 60):
        flip_bit(save(path, content), offset)
        result = dlrm("convert", path, "-o", tmp_path / "copy.h5", status=None, timeout=60)
        if result.returncode == 0:
            assert_holds(tmp_path / "copy.h5", load(good))
        else:
            assert result.returncode == 2 and "damaged.h5" in result.stderr, result.stderr
            refusals += 1
    assert refusals > 40


def test_a_flipped_bit_stops_all_ranks(tmp_path):
    path = convert(logs.save_criteo(tmp_path / "day.tsv", RAW))
    with h5py.File(path) as file:
        offset = file["sparse"].id.get_chunk_info(1).byte_offset
    flip_bit(path, offset)
    assert "row 65 does not match" in refused(tmp_path / "run", f"data.train={path}", ranks=3)


def test_version_1_is_still_read(tmp_path):
    """The kept file was converted from logs.own_cells(40)."""
    kept = SOURCE / "tests/formats/data-1.h5"
    copy = save(tmp_path / "copy.h5", kept.read_bytes())
    assert_holds(convert(copy), load(kept))
    found = json.loads(dlrm("inspect", kept, "--json").stdout)
    assert (
        found["rows"] == 40
        and [column["name"] for column in found["columns"]][1:] == OWN_HEADER[1:]
    )
    with h5py.File(copy, "r+") as file:
        file.attrs["format_version"] = 3
    assert "format version 3" in refusal("inspect", copy)
