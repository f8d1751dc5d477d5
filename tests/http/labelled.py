"""Writes seeded items with labels as NDJSON, or checks a reply about them against NumPy.

labelled.py items N SEED          an item's kind shows in 3 of its 16 dimensions
labelled.py awkward N             vectors far from the origin, constant, tiny, sparse and repeated
labelled.py stats ITEMS REPLY [covariance|correlation]
"""

import json
import sys
from pathlib import Path

import numpy as np

KINDS = ("ant", "bee", "cow", "doe")


def write_items(n: int, seed: int) -> None:
    rows = np.random.default_rng(seed).normal(size=(n, 16)).round(4)
    kinds = 2 * (rows[:, 3] > 0) + (rows[:, 7] > rows[:, 11])
    for i, (row, kind) in enumerate(zip(rows, kinds, strict=True)):
        metadata = {"kind": KINDS[kind], "half": i % 2}
        print(json.dumps({"id": f"{seed}-{i}", "vector": row.tolist(), "metadata": metadata}))


def write_awkward(n: int) -> None:
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(n, 53))
    rows[:, 0] += 1e7
    rows[:, 1] = 0.1
    rows[:, 2] = 0
    rows[:, 3] *= 1e-30
    rows[:, 4] *= 1e37
    rows[:, 5] = rng.random(n) < 0.1
    rows[:, 6] = -rows[:, 7]
    rows[:, 52] = rows[:, 8] - 5e5
    for i, row in enumerate(rows.astype(np.float32)):
        print(json.dumps({"id": i, "vector": row.tolist(), "metadata": {"n": i}}))


def check_stats(items: str, reply: str, matrix: str = "") -> None:
    vectors = [json.loads(line)["vector"] for line in Path(items).read_text().splitlines()]
    rows = np.array(vectors, np.float32).astype(np.float64)
    found, spread = json.loads(Path(reply).read_text()), rows.std(axis=0)
    assert found["count"] == len(rows)
    assert (abs(found["mean"] - rows.mean(axis=0)) <= 1e-8 * spread).all()
    np.testing.assert_allclose(found["variance"], rows.var(axis=0), rtol=1e-9)
    np.testing.assert_allclose(found["stdev"], spread, rtol=1e-9)
    np.testing.assert_array_equal(found["median"], np.median(rows, axis=0))
    if matrix == "covariance":
        assert (abs(found["matrix"] - np.cov(rows.T)) <= 1e-9 * np.outer(spread, spread)).all()
    elif matrix:
        with np.errstate(all="ignore"):
            expected = np.corrcoef(rows.T)
        np.testing.assert_allclose(np.array(found["matrix"], float), expected, atol=1e-9)


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    if command == "stats":
        check_stats(*arguments)
    elif command == "items":
        write_items(*map(int, arguments))
    else:
        write_awkward(*map(int, arguments))
