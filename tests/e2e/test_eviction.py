"""Tables hold just the rows that a plain model of evict_after and max_rows holds."""

import itertools
import json
import shutil

import h5py
import numpy as np
import pytest
from days import BATCH, arguments, draw_rows, latest, listed, train
from hashes import hash_mix
from program import SOURCE, dlrm, refusal, summary
from runs import Job, digest, lines, saved_steps, write_data

TABLES = ("u", "v", "tags")


class Table:
    """The rules of docs/daily.md. Each time that an id gets a row, it has a new alias."""

    def __init__(self, max_rows, evict_after):
        self.max_rows, self.evict_after = max_rows, evict_after
        self.step, self.last, self.alias = 0, {}, {}
        self.made = self.evicted = 0

    def meet(self, id):
        if id not in self.last:
            self.made += 1
            self.alias[id] = self.made
        self.last[id] = self.step
        return self.alias[id]

    def evict(self, slack=16):
        kept = sorted(self.last, key=lambda id: (self.last[id], hash_mix(id)))
        if self.evict_after:
            kept = [id for id in kept if self.step - self.last[id] < self.evict_after]
        if 0 < self.max_rows < len(kept):
            kept = kept[-(self.max_rows - (self.max_rows // slack if slack else 0)) :]
        self.evicted += len(self.last) - len(kept)
        self.last = {id: self.last[id] for id in kept}

    def ages(self):
        return {id: (self.step - last,) for id, last in self.last.items()}


def follow(tables, rows):
    """Returns the rows with aliases for ids, and the tables' ages after each step."""
    renamed, ages = [], []
    for first in range(0, len(rows), BATCH):
        for table in tables.values():
            table.step += 1
        for row in rows[first : first + BATCH]:
            renamed.append(row | {c: [tables[c].meet(id) for id in row[c]] for c in TABLES})
        for table in tables.values():
            table.evict()
        ages.append({name: table.ages() for name, table in tables.items()})
    return renamed, ages


def limits(tables):
    return {
        f"embedding.tables.{name}.{key}": getattr(table, key)
        for name, table in tables.items()
        for key in ("max_rows", "evict_after")
    }


def draw_tables(random):
    """One table has a max_rows, one an evict_after, and one both."""
    rows = random.choice([1, 9, 33, 70, 120], 2).tolist()
    lives = random.choice([1, 3, 4, 5, 9, 20], 2).tolist()
    tables = [Table(rows[0], 0), Table(0, lives[0]), Table(rows[1], lives[1])]
    return dict(zip(random.permutation(TABLES).tolist(), tables, strict=True))


VARIANTS = [
    {},
    {"embedding.store": "host", "embedding.cache_mb": 0.025, "optimizer.name": "adam"},
    {"embedding.store": "disk", "embedding.cache_mb": 0.03, "embedding.tables.v.dim": 7},
    {"embedding.l2": 0.01, "train.mode": "eager"},
    {"embedding.store": "host", "optimizer.name": "rowwise_adagrad"},
]


@pytest.mark.parametrize("seed", range(10))
def test_training_is_that_of_unbounded_tables_where_an_id_that_returns_is_a_new_one(
    tmp_path, device, seed
):
    random = np.random.default_rng(seed)
    rows, tables = draw_rows(random, 45 * BATCH - 7), draw_tables(random)
    renamed, ages = follow(tables, rows)
    keys = VARIANTS[seed % 5] | {"embedding.initializer": "constant", "train.device": device}
    every = {"train.checkpoint_every": 19, "train.keep_checkpoints": 0, "train.log_every": 1}
    run, plain = tmp_path / "bounded", tmp_path / "plain"
    result = train(run, rows, keys | every | limits(tables))
    train(plain, renamed, keys | every)

    assert [line["loss"] for line in lines(run)] == [line["loss"] for line in lines(plain)]
    assert saved_steps(run) == [19, 38, 45]
    for step, name in itertools.product(saved_steps(run), TABLES):
        assert listed(run / f"checkpoints/step-{step}", name, "ids", "ages") == ages[step - 1][name]
    for name, table in tables.items():
        unbounded = listed(latest(plain), name, "ids", "weights", "state")
        expected = {id: unbounded[table.alias[id]] for id in table.last}
        assert listed(latest(run), name, "ids", "weights", "state") == expected
    assert result["rows_made"] == sum(table.made for table in tables.values())
    assert result["rows_evicted"] == sum(table.evicted for table in tables.values()) > 0
    assert all(x["table_rows"] == x["rows_made"] - x["rows_evicted"] for x in lines(run))


def test_ages_carry_over_days_on_any_number_of_ranks(tmp_path, device):
    random, before = np.random.default_rng(1), {}
    tables = {"u": Table(70, 0), "v": Table(0, 14), "tags": Table(100, 9)}
    for day, ranks in enumerate([3, 1, 3]):
        rows, run = draw_rows(random, 6 * BATCH, 120 * day), tmp_path / f"day{day}"
        tables["u"].max_rows -= 10  # so that it is cut at the start
        made, evicted = (sum(getattr(t, k) for t in tables.values()) for k in ("made", "evicted"))
        tables["u"].evict(slack=0)
        follow(tables, rows)
        result = train(run, rows, limits(tables) | before | {"train.device": device}, ranks)
        for name, table in tables.items():
            assert listed(latest(run), name, "ids", "ages") == table.ages()
        assert result["rows_made"] == sum(t.made for t in tables.values()) - made
        assert result["rows_evicted"] == sum(t.evicted for t in tables.values()) - evicted
        before = {"train.init": run}


def test_an_evicted_id_stays_admitted_for_the_run_and_no_longer(tmp_path):
    def day(*batches):
        return [{"label": 1, "u": [u], "v": [0], "tags": []} for u in batches for _ in range(BATCH)]

    keys = {"embedding.min_count": 2 * BATCH, "embedding.evict_after": 1}
    first, rows = tmp_path / "first", day(1, 2, 2, 1)
    train(first, rows, keys | {"train.steps": 3})
    assert listed(latest(first), "u", "evicted") == {1: ()}
    train(first, rows, keys)
    assert listed(latest(first), "u", "ids") == {1: ()}
    train(tmp_path / "second", day(2), keys | {"train.init": first})
    assert listed(latest(tmp_path / "second"), "u", "ids") == {}


LIMITS = ["embedding.max_rows=150", "embedding.evict_after=11", "train.epochs=2"]


@pytest.mark.parametrize(
    "keys",
    [
        ["embedding.min_count=2", "embedding.row_type=bf16"],
        ["embedding.l2=0.01", "optimizer.clip_norm=0.05"],
    ],
)
def test_the_digest_is_the_same_in_all_stores_and_after_resumes(tmp_path, device, keys):
    keys = [*LIMITS, *keys, f"train.device={device}"]
    expected = digest(tmp_path / "whole", *keys)
    stores = ["device"] * 3 if "embedding.l2=0.01" in keys else ["disk", "device", "host"]
    for store, steps in zip(stores, (13, 50, "null"), strict=True):
        cache = [] if store == "device" else ["embedding.cache_mb=0.2"]
        found = digest(
            tmp_path / "parts", *keys, f"embedding.store={store}", *cache, f"train.steps={steps}"
        )
    assert found == expected
    for key in ("table_rows", "rows_made", "rows_evicted"):
        assert summary(tmp_path / "parts")[key] == summary(tmp_path / "whole")[key] > 0


def test_the_digest_is_the_same_after_kills(tmp_path):
    keys = [*LIMITS, "train.epochs=6", "train.checkpoint_every=17", "train.eval_every=never"]
    run = tmp_path / "killed"
    for steps in (17, 68):
        with Job(run, *keys) as job:
            job.wait_for(lambda steps=steps: max(saved_steps(run), default=0) >= steps)
    assert not (run / "summary.json").exists()
    assert digest(run, *keys) == digest(tmp_path / "whole", *keys)


@pytest.mark.parametrize(
    ("limit", "store", "megabytes"),
    [
        ("max_rows=10", "device", 0.12),
        ("max_rows=10", "host", 0.12),
        ("evict_after=4", "disk", 0.25),
    ],
)
def test_freed_rows_are_used_again(tmp_path, limit, store, megabytes):
    keys = [f"embedding.{limit}", f"embedding.store={store}", f"embedding.store_mb={megabytes}"]
    assert digest(tmp_path / "run", *keys) == digest(tmp_path / "roomy", keys[0])
    assert summary(tmp_path / "run")["rows_made"] * 16 * 4 > 3 * megabytes * 2**20


def test_more_tables_than_one_pass_takes_are_cut_together(tmp_path, device):
    ids = np.random.default_rng(0).integers(0, 2**62, (64, 40))
    data = write_data(tmp_path / "wide.h5", label=ids[:, 0] % 2, sparse=ids)
    keys = [
        f"data.train={data}",
        "data.valid=null",
        "model.bottom_mlp=[]",
        f"train.device={device}",
    ]
    digest(tmp_path / "run", *keys, "embedding.max_rows=32")
    for column, own in enumerate(ids.T.tolist()):
        kept = listed(latest(tmp_path / "run"), f"C{column + 1}", "ids")
        assert sorted(kept, key=hash_mix) == sorted(own, key=hash_mix)[-30:]


def test_a_released_checkpoint_continues_with_rows_of_age_zero(tmp_path, monkeypatch):
    shutil.copytree(SOURCE / "tests/formats/release-0.1.0", tmp_path / "old", symlinks=True)
    monkeypatch.chdir(tmp_path / "old")
    old, new = tmp_path / "old/runs/dot", tmp_path / "new"
    keys = [f"train.init={latest(old)}", f"output={new}", "train.steps=0", "embedding.max_rows=3"]
    dlrm("train", old / "config.yaml", *keys)
    with h5py.File(latest(old) / "embedding-0.h5") as file:
        tables = list(file)
    for table in tables:
        kept = sorted(listed(latest(old), table, "ids"), key=hash_mix)[-3:]
        assert listed(latest(new), table, "ids", "ages") == dict.fromkeys(kept, (0,))
    assert (
        summary(new)["rows_evicted"] == summary(old)["table_rows"] - summary(new)["table_rows"] > 0
    )


def test_hstu_evicts_at_the_start_the_items_that_its_data_lacks(tmp_path):
    def day(number, *keys):
        items = "|".join(str(10 * number + item) for item in range(10))
        (tmp_path / f"{number}.csv").write_text("user,items\n" + f"1,{items}\n" * 8)
        return [
            *(
                "train",
                "hstu-movielens",
                f"data.train={tmp_path}/{number}.csv",
            ),
            *(f"output={tmp_path}/{number}", "data.leave_last_out=false", "train.device=cpu"),
            *("train.patience=0", *([f"train.init={tmp_path}/{number - 1}"] * (number > 0)), *keys),
        ]

    def items(number):
        return sorted(listed(latest(tmp_path / str(number)), "items", "ids"))

    for number in range(3):
        for steps in (1, 3):
            dlrm(*day(number, "embedding.evict_after=3", f"train.steps={steps}"))
    ages = listed(latest(tmp_path / "2"), "items", "ids", "ages")
    assert ages == {item: (3 if item < 20 else 0,) for item in range(10, 30)}
    assert "more items than that" in refusal(*day(3, "embedding.max_rows=9"))
    dlrm(*day(3, "embedding.max_rows=10", "train.steps=1"))
    assert items(3) == list(range(30, 40))


def test_plan_knows_the_limits(tmp_path):
    rows = draw_rows(np.random.default_rng(0), 300 * BATCH)
    keys = {"embedding.tables.u.max_rows": 200, "embedding.tables.v.evict_after": 30}
    planned = dlrm("plan", *arguments(tmp_path / "run", rows, keys), "--json").stdout
    held = train(tmp_path / "run", rows, keys)["table_rows"]
    assert json.loads(planned)["table_rows"] == pytest.approx(held, rel=0.01)
    with h5py.File(latest(tmp_path / "run") / "embedding-0.h5") as file:
        assert "ages" not in file["tags"]
