"""Where an export may lie, and what a loaded model takes from a delta. The data is synthetic."""

import json
from pathlib import Path

import pytest
from program import dlrm, refusal
from tiny import contents, fit, score, write

pytestmark = pytest.mark.usefixtures("in_tiny")


def test_an_export_stays_out_of_checkpoints():
    own = f"run/checkpoints/step-{fit()['steps']}"
    dlrm("export", "run", "-o", "base")
    Path("link").symlink_to(own)
    Path(own).rename("moved")
    assert "belongs to a run" in refusal("export", "moved", "-o", "moved")
    Path("moved").rename(own)
    before = contents("run")
    places = [own, f"{own}/.", "link", "run/checkpoints/latest/", "run/checkpoints"]
    for place in [*places, "run/checkpoints/step-999/"]:
        assert "belongs to a run" in refusal("export", "run", "-o", place)
    assert "belongs to a run" in refusal("export", "run", "--since", "base", "-o", own)
    assert contents("run") == before and not Path("run/checkpoints/step-999").exists()


def test_another_programs_manifest_does_not_hide_an_export():
    fit()
    for place in "export", "delta":
        write(f"{place}/manifest.yaml", "apiVersion: apps/v1\nkind: Deployment\n")
    dlrm("export", "run", "-o", "export")
    dlrm("export", "run", "--since", "export", "-o", "delta")
    assert score("export", "u1") == score("run", "u1")
    for kind in "export", "delta":
        assert json.loads(dlrm("inspect", kind, "--json").stdout)["kind"] == kind


@pytest.mark.library
def test_a_loaded_model_keeps_its_keys_and_a_sum_takes_the_deltas():
    import dlrm as package

    write("renamed.csv", Path("log.csv").read_text().replace("y,u", "clicked,u"))
    fit()
    fit("train.init=run", "data.train=renamed.csv", "data.label=clicked", "output=next")
    dlrm("export", "run", "-o", "base")
    dlrm("export", "next", "--since", "base", "-o", "delta")
    dlrm("export", "base", "--apply", "delta", "-o", "sum")
    live, summed = (package.load(path, threads=1) for path in ("base", "sum"))
    before = live.evaluate("log.csv")
    live.apply("delta")
    assert live.evaluate("log.csv") == summed.evaluate("renamed.csv") != before


def test_convert_refuses_a_bad_seed_before_it_reads():
    write("bad.csv", "y,u\n" + "1,a\n" * 9 + "1,a,b,c\n")
    said = refusal("convert", "bad.csv", "-c", "c.yaml", "--shuffle", "--seed", "x", "-o", "o.h5")
    assert "--seed" in said
