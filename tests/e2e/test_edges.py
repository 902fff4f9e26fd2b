"""Data at the edges, where other trainers drop rows or hang."""

import numpy as np
import pytest
from program import summary
from runs import lines, refused, table_rows, train, write_data


def numbered(path, first, end):
    """Each row has an id of its own, so the table shows which rows were trained on."""
    ids = np.arange(first, end)
    return write_data(path, label=ids % 2, sparse=np.stack([ids, ids % 3], 1))


@pytest.mark.parametrize(
    ("files", "batch", "ranks"), [([1001], 128, 3), ([5], 4, 4), ([1000, 900], 256, 2)]
)
def test_every_row_counts(tmp_path, files, batch, ranks):
    for number, count in enumerate(files):
        numbered(tmp_path / f"{number}.h5", sum(files[:number]), sum(files[:number]) + count)
    keys = [f"data.{split}={tmp_path}/*.h5" for split in ("train", "valid")]
    keys += [f"train.batch_size={batch}", "model.batch_norm=true", "model.interaction=cat"]
    train(tmp_path / "run", *keys, "optimizer.eps=0.1", ranks=ranks)
    facts, state = summary(tmp_path / "run"), table_rows(tmp_path / "run", "C1", "state")
    assert facts["samples"] == facts["valid"]["rows"] == sum(files)
    assert sorted(state) == list(range(sum(files)))
    alone = sum(files) % batch == 1  # batch norm gives a batch of one row no gradient
    assert sum(not row.any() for row in state.values()) == alone


@pytest.mark.parametrize("rule", ["log1p", "log_plus2", "log_plus3", "log_plus3_zero", "none"])
def test_any_dense_value_gives_a_finite_input(tmp_path, rule):
    dense = np.array([-3, -1, 0, np.nan, 2**31, np.inf, -np.inf, 1e38])[:, None]
    data = write_data(
        tmp_path / "d.h5", label=np.arange(8) % 2, dense=dense, sparse=np.ones((8, 1), int)
    )
    keys = [f"data.train={data}", f"data.valid={data}", f"data.dense_transform={rule}"]
    train(tmp_path / "run", *keys, f"data.standardize={rule == 'none'}", "train.epochs=3")
    assert all(np.isfinite(line["loss"]) for line in lines(tmp_path / "run"))
    assert summary(tmp_path / "run")["valid"]["log_loss"] < 1


def test_equal_ids_of_two_columns_have_separate_rows(tmp_path):
    ids = np.array([[0, 0], [2**64 - 1, 2**64 - 1]], "u8")
    data = write_data(tmp_path / "d.h5", label=[0, 1], sparse=ids)
    train(tmp_path / "run", f"data.train={data}", "data.valid=null")
    first, second = (table_rows(tmp_path / "run", table) for table in ("C1", "C2"))
    assert first.keys() == second.keys() == {0, 2**64 - 1}
    assert len({row.tobytes() for row in [*first.values(), *second.values()]}) == 4


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_label_out_of_range_gives_one_message(tmp_path, ranks):
    label = np.arange(300) % 2
    label[277] = 2
    data = write_data(tmp_path / "d.h5", label=label, sparse=np.ones((300, 2), int))
    message = refused(tmp_path / "run", f"data.train={data}", "data.valid=null", ranks=ranks)
    assert "d.h5: row 278: the label is 2" in message
