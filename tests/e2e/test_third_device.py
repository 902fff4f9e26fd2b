"""A device that only a test registers trains through the unchanged model and loop."""

import re

from program import BUILD, dlrm, summary


def test_it_trains_on_two_ranks_in_graph_mode(tmp_path):
    data = tmp_path / "data.h5"
    dlrm("generate", "-o", data, "--rows", 3000)
    config = tmp_path / "config.yaml"
    config.write_text(
        f"data: {{train: {data}, valid_fraction: 0.2}}\n"
        "model: {bottom_mlp: [16], top_mlp: [32]}\n"
        "train: {batch_size: 64, eval_every: 25, mode: graph}\n"
    )
    dlrm("train", config, f"output={tmp_path / 'cpu'}", "train.device=cpu", ranks=2)
    lazy = dlrm(
        "train",
        config,
        f"output={tmp_path / 'lazy'}",
        "train.device=lazy",
        ranks=2,
        program=BUILD / "tests/lazy_dlrm",
    )
    launches = [int(count) for count in re.findall(r"graph launches: (\d+)", lazy.stderr)]
    assert len(launches) == 2
    assert min(launches) > 38
    result, expected = summary(tmp_path / "lazy"), summary(tmp_path / "cpu")
    assert result["device"] == "lazy"
    assert result["digest"] == expected["digest"]
    assert result["valid"] == expected["valid"]
