"""A ranking service. See docs/python.md.

POST /rank with {"context": {COLUMN: CELL, ...}, "candidates": [{COLUMN: CELL, ...}, ...]}.
"""

import os
from typing import Any

from flask import Flask, request

import dlrm

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 1 << 20
model = dlrm.load(os.environ["MODEL"], threads=1)  # each request has a thread of its own


@app.post("/rank")
def rank() -> dict[str, Any]:
    body = request.get_json()
    rows = body.get("candidates") if isinstance(body, dict) else None
    # `predict` takes text for a path, so nothing but objects may reach it.
    if not isinstance(rows, list) or not all(
        isinstance(row, dict) for row in [body.get("context", {}), *rows]
    ):
        raise dlrm.InputError("`candidates` must be a list of objects, and `context` an object")
    scores = model.predict(rows, body.get("context")).tolist()
    ranked = [{**row, "score": score} for row, score in zip(rows, scores, strict=True)]
    return {"ranked": sorted(ranked, key=lambda row: -row["score"])}


@app.errorhandler(dlrm.InputError)
def refuse(error: dlrm.InputError) -> tuple[dict[str, str], int]:
    return {"error": str(error)}, 400
