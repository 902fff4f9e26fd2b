"""An id's count toward min_count carries over train.init, in bounded memory."""

from collections import Counter

import numpy as np
from days import BATCH, arguments, draw_rows, latest, listed, train
from program import warnings_of


def day_of(**times):
    """A log in which the id N comes `idN` times."""
    ids = [int(name[2:]) for name, count in times.items() for _ in range(count)]
    return [{"label": id % 2, "u": [id], "v": [0], "tags": []} for id in ids]


def chain(tmp_path, days, keys, ranks=(1, 1, 1, 1), name="day"):
    """Trains day after day, and yields each one's checkpoint."""
    for number, rows in enumerate(days):
        init = {"train.init": tmp_path / f"{name}{number - 1}"} if number else {}
        train(tmp_path / f"{name}{number}", rows, keys | init, ranks[number])
        yield latest(tmp_path / f"{name}{number}")


def test_ids_get_rows_once_all_days_together_have_enough_of_them(tmp_path, device):
    random, totals = np.random.default_rng(0), {"u": Counter(), "v": Counter(), "tags": Counter()}
    days = [draw_rows(random, 8 * BATCH, 50 * day) for day in range(3)]
    least = {"u": 5, "v": 3, "tags": 5}
    keys = {"embedding.min_count": 5, "embedding.tables.v.min_count": 3, "train.device": device}
    keys |= {"embedding.tables.tags.dim": 6}
    for rows, checkpoint in zip(days, chain(tmp_path, days, keys, (1, 3, 2)), strict=True):
        for table, total in totals.items():
            total.update(id for row in rows for id in row[table])
            below = {id: (count,) for id, count in total.items() if count < least[table]}
            assert listed(checkpoint, table, "counted", "counts") == below
            assert listed(checkpoint, table, "ids").keys() == total.keys() - below.keys()


def test_the_newest_and_then_the_highest_counts_are_kept(tmp_path):
    days = [day_of(id1=1, id2=3, id3=2, id4=4), day_of(id5=1, id4=1), day_of(id2=2, id3=3)]
    keys = {"embedding.min_count": 5, "embedding.max_rows": 2, "embedding.counts_per_row": 1}
    first, second, third = chain(tmp_path, days, keys)
    assert listed(first, "u", "counted", "counts") == {2: (3,), 4: (4,)}
    assert listed(second, "u", "counted", "counts") == {2: (3,), 5: (1,)}
    assert listed(third, "u", "ids").keys() == {2, 4}


def test_the_bound_keeps_the_same_counts_on_any_ranks_and_after_a_resume(tmp_path):
    random = np.random.default_rng(2)
    days = [draw_rows(random, 8 * BATCH, 200 * day) for day in range(2)]
    keys = {"embedding.min_count": 4, "embedding.max_rows": 40}
    *_, alone = chain(tmp_path, days, keys)
    *_, shared = chain(tmp_path, days, keys | {"train.steps": 8}, (3, 3), "shared")
    for steps in (0, 3, 8):
        init = {"train.init": tmp_path / "day0", "train.steps": steps}
        train(tmp_path / "resumed", days[1], keys | init)
    expected = listed(alone, "v", "counted", "counts", "counted_ages")
    assert len(expected) == 4 * 40
    for other in (shared, latest(tmp_path / "resumed")):
        assert listed(other, "v", "counted", "counts", "counted_ages") == expected


def test_counts_expire_with_evict_after(tmp_path):
    days = [day_of(id1=2, id2=2), day_of(id9=BATCH), day_of(id1=1, id9=BATCH), day_of(id2=1)]
    *_, third, fourth = chain(
        tmp_path, days, {"embedding.min_count": 3, "embedding.evict_after": 4}
    )
    assert 1 in listed(third, "u", "ids")
    assert listed(fourth, "u", "counted", "counts")[2] == (1,)


def test_an_admitted_id_that_training_did_not_reach_stays_admitted(tmp_path):
    keys = {"embedding.min_count": 3, "train.steps": 1}
    *_, second = chain(tmp_path, [day_of(id9=BATCH, id1=3), day_of(id1=1)], keys)
    assert listed(second, "u", "ids").keys() == {1, 9}


def test_a_table_with_few_rows_keeps_few_counts_and_a_repeated_log_gets_a_warning(tmp_path):
    rows = [{"label": 0, "u": [id], "v": [0], "tags": []} for id in range(30000)]
    keys = {"embedding.min_count": 3, "embedding.counts_per_row": 1, "train.steps": 0}
    [first] = chain(tmp_path, [rows], keys)
    assert 24990 < len(listed(first, "u", "counted")) <= 25000
    again = keys | {"train.init": first}
    assert "count twice" in warnings_of("train", *arguments(tmp_path / "again", rows, again))
    assert "count twice" not in warnings_of(
        "train", *arguments(tmp_path / "other", rows[1:], again)
    )
