"""Trains on a log joined with a side table, with each user's history and each item's click rate.

Usage: features.py EVENTS ITEMS OUTPUT. See docs/python.md.
"""

import sys

import duckdb

import dlrm

# A window ends before the row's own time, so that no row sees its label or a later one.
QUERY = """
SELECT time, user, item, category, price, clicked,
    (list(item ORDER BY time, item) FILTER (clicked = 1) OVER by_user)[-20:] AS history,
    avg(clicked) OVER by_item AS item_rate
FROM events LEFT JOIN items USING (item)
WINDOW
    by_user AS (PARTITION BY user ORDER BY time RANGE UNBOUNDED PRECEDING EXCLUDE GROUP),
    by_item AS (PARTITION BY item ORDER BY time RANGE UNBOUNDED PRECEDING EXCLUDE GROUP)
ORDER BY time, user, item, clicked
"""
CONFIG = {
    "data": {
        "label": "clicked",
        "dense": ["price", "item_rate"],
        "sparse": ["user", "item", "category"],
        "bags": ["history"],
        "standardize": True,
        "valid_fraction": 0.2,  # the latest rows
    },
    "embedding": {"pooling": "mean", "tables": {"item": {"columns": ["item", "history"]}}},
    "train": {"batch_size": 64, "epochs": 3},
}

if __name__ == "__main__":
    events, items, output = sys.argv[1:]
    duckdb.read_csv(events).create_view("events")
    duckdb.read_csv(items).create_view("items")
    run = dlrm.train(CONFIG, train=duckdb.sql(QUERY), output=output)
    print(run.summary["best"]["auc"])
