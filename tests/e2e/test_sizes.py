"""Models past the limits of 32 bits, and of one rank's memory."""

import h5py
import numpy as np
import pytest
from program import dlrm, summary
from runs import write_data


@pytest.mark.parametrize(
    "place",
    [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=pytest.mark.gpu)],
)
def test_the_last_row_of_a_table_of_more_than_2_to_the_31_values(tmp_path, place):
    """It takes 4 GiB of memory and of disk."""
    dim, batch = 4096, 4096
    ids = np.arange(2**31 // dim + 1, dtype="u8")  # the last is alone in its batch
    write_data(tmp_path / "all.h5", sparse=ids[:, None], label=ids % 2)
    write_data(tmp_path / "ends.h5", sparse=ids[[0, -1], None])
    config = tmp_path / "config.yaml"
    config.write_text(
        f"data: {{train: {tmp_path / 'all.h5'}}}\n"
        f"model: {{embedding_dim: {dim}, interaction: cat, top_mlp: [], loss: bce}}\n"
        "embedding: {row_type: bf16, initializer: constant, scale: 0}\n"
        "optimizer: {name: sgd, lr: 0, embedding: {lr: 4}}\n"
        f"train: {{batch_size: {batch}, shuffle: false, precision: fp32, device: {place}}}\n"
        f"output: {tmp_path / 'run'}\n"
    )
    dlrm("train", config)
    saved = tmp_path / "run/checkpoints/latest"
    with h5py.File(saved / "dense.h5") as file:
        weights, bias = file["top/0/weight"][0].astype("f8"), float(file["top/0/bias"][0])
    [path] = saved.glob("embedding-*.h5")
    with h5py.File(path) as file:
        assert file["C1/weights"].size > 2**31
        row = np.asarray(file["C1/weights"].astype("f4")[int(np.argmax(file["C1/ids"][:]))])
    expected = -4 * weights / (1 + np.exp(-bias))  # one step on one row whose label is 0
    np.testing.assert_allclose(row, expected, rtol=2**-7)

    dlrm(
        "predict",
        tmp_path / "run",
        tmp_path / "ends.h5",
        "-o",
        tmp_path / "scores.csv",
        f"train.device={place}",
    )
    probability = np.loadtxt(tmp_path / "scores.csv", skiprows=1)[1]
    assert np.log(probability / (1 - probability)) == pytest.approx(row @ weights + bias, abs=1e-4)
    assert abs(row @ weights) > 0.1


def test_131072_classes_split_over_ranks(tmp_path):
    classes, batch = 131072, 256
    items = np.arange(2 * batch, dtype="u8") % 8
    write_data(tmp_path / "data.h5", sparse=items[:, None], label=classes - 1 - 16000 * items)
    config = tmp_path / "config.yaml"
    config.write_text(
        f"data: {{train: {tmp_path / 'data.h5'}, valid: {tmp_path / 'data.h5'}}}\n"
        "model: {embedding_dim: 8, interaction: cat, top_mlp: [], split: class,\n"
        f"  classes: {classes}}}\n"
        "optimizer: {lr: 0.5}\n"
        f"train: {{batch_size: {batch}, steps: 6, device: cpu}}\n"
        f"output: {tmp_path / 'run'}\n"
    )
    dlrm("train", config, ranks=4)
    result = summary(tmp_path / "run")
    assert result["peak_device_bytes"] < batch * classes * 4 / 2
    assert result["valid"]["accuracy"] == 1
