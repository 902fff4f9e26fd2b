"""The command line and the config."""

import json

import pytest
import yaml
from program import SOURCE, dlrm, refusal, summary
from reference import is_dense, read_weights
from runs import SMALL, checkpoint_bytes, digest, refused, train

COMMANDS = "train eval predict convert generate inspect plan report export bench doctor"


def test_the_reference_is_that_of_the_table_of_keys():
    assert dlrm("--keys").stdout == (SOURCE / "docs/config.md").read_text()


def test_help_and_version():
    overview = dlrm("--help").stdout
    for name in COMMANDS.split():
        assert f"  {name} " in overview
        assert f"dlrm {name}" in dlrm(name, "--help").stdout
    assert dlrm("--version", ranks=2).stdout.count("dlrm 0.") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs one of"),
        (["trian"], "the nearest is 'train'"),
        (["train"], "usage: dlrm train CONFIG"),
        (["train", "nowhere.yaml"], "nowhere.yaml: no such file or preset"),
        (["train", SMALL], "output: this key is required"),
        (["train", "criteo-sample"], "data.train: this key is required"),
        (["plan", SMALL, "data.train=[]"], "this key is required"),
        (["train", SMALL, "--optimizer.lr=1"], "takes no dashes"),
        (["train", SMALL, "optimizer.lr", "=", "1"], "without spaces"),
        (["predict", "run", "data.h5"], "--output is required"),
        (["plan", SMALL, "--ranks", "two"], "--ranks: expected a whole number"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in refusal(*arguments)


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{k}: &a{k} [{', '.join([f'*a{k - 1}'] * 8)}]\n" for k in range(1, 12)
)
DCN = "model:\n  name: dcn_parallel\n  "
BAD_CONFIGS = {
    "misspelt": ("train:\n  batch_sise: 8", ":2: unknown key 'train.batch_sise'; the nearest"),
    "misplaced": ("model:\n  lr: 1", "the nearest valid key is 'optimizer.lr'"),
    "repeated": ("train:\n  seed: 1\n  seed: 2", ":3: the key 'seed' is repeated"),
    "repeated dotted": ("train.seed: 1\ntrain:\n  seed: 2", ":3: the key 'train.seed' is repeated"),
    "range": ("\ntrain: {batch_size: 0}", ":2: train.batch_size: expected a whole number from 1"),
    "decimal comma": ("optimizer:\n  lr: 0,01", ":2: optimizer.lr: expected a number"),
    "thousands": ("model:\n  top_mlp: [1,024]", "top_mlp: expected a whole number from 1"),
    "choice": ("optimizer: {name: lion}", "expected one of sgd, momentum"),
    "tab": ("train:\n\tseed: 1", ":2: not valid YAML"),
    "no space": ("train:\n  seed:1", "a space after each colon"),
    "data for a config": ("label,user\n1,a\n", "`dlrm inspect` proposes one"),
    "curly": ("output: \u201crun\u201d", "curly quotes"),
    "widths": ("model: {embedding_dim: 8, bottom_mlp: [4]}", "must equal model.embedding_dim"),
    "model": ("model: {name: dcn}", ":1: model.name: expected one of dlrm, dcn_parallel"),
    "no deep layer": (DCN + "top_mlp: []", ":3: model.top_mlp: this model needs a"),
    **{
        f"unused {key}": (
            f"{DCN}{key}: {value}",
            f":3: model.{key}: the model dcn_parallel does not use this key",
        )
        for key, value in [
            ("bottom_mlp", [16]),
            ("bottom_dropout", 0.1),
            ("interaction", "cross"),
            ("dot_diagonal", "false"),
        ]
    },
    "parts": ("embedding: {parts: [8, 4]}", "add up to 12"),
    "extends itself": ("extends: bad.yaml", "the files form a cycle"),
    "extends nothing": ("extends: gone.yaml", ":1: extends: "),
    "alias cycle": ("data: &a\n  train: [*a]", ":2: the alias *a lies within its own anchor"),
    "alias bomb": (BOMB, "with aliases expanded"),
    "nesting": ("data: " + "[" * 100_000, "nested more than 32 deep"),
    "absurd size": ("model: {embedding_dim: 1e12}", "from 1 to 4096"),
    "absurd file": ("#" * (17 << 20), "larger than the limit of 16"),
}


@pytest.mark.parametrize("name", BAD_CONFIGS)
def test_a_bad_config_is_refused_with_its_place(tmp_path, name):
    text, expected = BAD_CONFIGS[name]
    (tmp_path / "bad.yaml").write_text(text)
    message = refusal("train", tmp_path / "bad.yaml", "data.train=x.h5", timeout=20)
    assert "bad.yaml" in message
    assert expected in message


def test_dcn_parallel_is_planned(tmp_path):
    keys = ["model.name=dcn_parallel", "model.bottom_mlp=null", "train.steps=3"]
    planned = json.loads(dlrm("plan", SMALL, "--json", *keys).stdout)
    train(tmp_path, *keys)
    saved = checkpoint_bytes(tmp_path)
    weights = read_weights(tmp_path / "checkpoints/latest")
    assert planned["dense_weights"] == sum(w.size for name, w in weights.items() if is_dense(name))
    assert planned["checkpoint_bytes"] == pytest.approx(saved, rel=0.1)


def test_an_absurd_model_is_refused(tmp_path):
    keys = [
        "model.top_mlp=[65536,65536,65536,65536,65536,65536,65536,65536]",
        "optimizer.name=adam",
    ]
    result = train(tmp_path, *keys, status=None)
    assert result.returncode in (1, 2)
    assert result.stderr.count("dlrm: error:") == 1


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("key", "message"),
    [("optimizer.lrr=1", "'optimizer.lr'"), ("data.train=gone.h5", "gone.h5")],
)
def test_one_message_on_any_number_of_ranks(tmp_path, ranks, key, message):
    assert message in refused(tmp_path, key, ranks=ranks)


def test_a_config_as_editors_save_it(tmp_path):
    text = SMALL.read_text() + "optimizer:\n  lr: 2e-2\n"
    forms = [
        text.encode(),
        text.replace("\n", " \r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        ("---\n" + text.replace("2e-2", "'0.02'").rstrip()).encode(),
    ]
    digests = {digest(tmp_path / "plain", "optimizer.lr=0.02", "train.steps=3")}
    for number, content in enumerate(forms):
        (tmp_path / "config.yaml").write_bytes(content)
        dlrm("train", tmp_path / "config.yaml", f"output={tmp_path / str(number)}", "train.steps=3")
        digests.add(summary(tmp_path / str(number))["digest"])
    assert len(digests) == 1


def test_the_resolved_config_repeats_the_run(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "base.yaml").write_text(f"extends: {SMALL}\noptimizer: {{name: adam, lr: 0.5}}")
    (tmp_path / "in/top.yaml").write_text("extends: ../base.yaml\noptimizer: {lr: 0.002}")
    keys = ["optimizer.embedding.name=sgd", "embedding.tables.a={columns: [C1, C2]}"]
    dlrm("train", tmp_path / "in/top.yaml", f"output={tmp_path / 'a'}", "train.steps=5", *keys)
    resolved = yaml.safe_load((tmp_path / "a/config.yaml").read_text())
    expected = {"name": "adam", "lr": 0.002, "eps": 1e-8, "embedding": {"name": "sgd"}}
    assert expected.items() <= resolved["optimizer"].items()
    dlrm("train", tmp_path / "a/config.yaml", f"output={tmp_path / 'b'}")
    assert summary(tmp_path / "a")["digest"] == summary(tmp_path / "b")["digest"]


def test_a_key_without_effect_is_pointed_out(tmp_path):
    messages = train(tmp_path, "optimizer.momentum=0.5", "train.steps=1").stderr
    assert "warning: optimizer.momentum has no effect" in messages


def test_a_users_config_in_the_run_directory_is_kept(tmp_path):
    (tmp_path / "config.yaml").write_text(SMALL.read_text())
    dlrm("train", tmp_path / "config.yaml", f"output={tmp_path}", "train.steps=1")
    assert (tmp_path / "config.yaml.1").read_text() == SMALL.read_text()


def test_paths_may_start_at_home_and_must_be_utf_8(tmp_path):
    train("~/run", "train.steps=1", env={"HOME": str(tmp_path)}, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert "not UTF-8" in refused(tmp_path / "caf\udce9")
