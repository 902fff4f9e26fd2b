"""Writes synthetic click logs, one a day, whose users and items come and go.

Usage: daily_logs.py FOLDER DAYS [ROWS]. See docs/daily.md.
"""

import sys
from pathlib import Path

import numpy as np

TURNOVER = 0.3  # the share of the live ids that new ones replace each night
TASTES = 4


class Population:
    """Live ids. Each has an activity, a leaning to clicks and a taste, for as long as it lives."""

    def __init__(self, random: np.random.Generator, size: int) -> None:
        self.random, self.born = random, 0
        self.ids = np.zeros(size, np.int64)
        self.activity, self.leaning = np.zeros(size), np.zeros(size)
        self.taste = np.zeros((size, TASTES))
        self.replace(size)

    def replace(self, count: int) -> None:
        places = self.random.choice(len(self.ids), count, replace=False)
        self.ids[places] = self.born + np.arange(count)
        self.born += count
        self.activity[places] = self.random.lognormal(0, 1, count)
        self.leaning[places] = self.random.normal(0, 0.8, count)
        self.taste[places] = self.random.normal(0, 0.6, (count, TASTES))

    def draw(self, rows: int) -> np.ndarray:
        return self.random.choice(len(self.ids), rows, p=self.activity / self.activity.sum())


def write_days(folder: Path, days: int, rows: int = 100_000) -> None:
    random = np.random.default_rng(0)
    users, items = Population(random, rows // 10), Population(random, rows // 50)
    folder.mkdir(parents=True, exist_ok=True)
    for day in range(1, days + 1):
        user, item, position = users.draw(rows), items.draw(rows), random.integers(1, 11, rows)
        logit = users.leaning[user] + items.leaning[item] - 0.7 * np.log(position)
        logit += (users.taste[user] * items.taste[item]).sum(axis=1)
        clicked = random.logistic(size=rows) < logit
        np.savetxt(
            folder / f"day-{day}.csv",
            np.column_stack([clicked, position, users.ids[user], items.ids[item]]),
            fmt="%d,%d,u%d,i%d",
            header="clicked,position,user,item",
            comments="",
        )
        for population in users, items:
            population.replace(round(TURNOVER * len(population.ids)))


if __name__ == "__main__":
    write_days(Path(sys.argv[1]), *map(int, sys.argv[2:]))
