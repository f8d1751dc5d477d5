"""Writes seeded items as NDJSON, or vectors as NPY, to standard output.

Items fall into topics, so that they have neighbours, and every fifth is a near-copy of the one
before. Queries are further items from the same topics. Tokens look like w123, sparse indices start
at 1,000, and a vector's first two values are negative, so a test can add items far from them all.
"""

import argparse
import json
import sys

import numpy as np

DIM = 32
TOPICS = 300
WORDS_A_TOPIC = 150


def vectors(rng, n, dim):
    centres = np.random.default_rng(0).normal(size=(TOPICS, dim))
    rows = centres[rng.integers(TOPICS, size=n)] + 0.7 * rng.normal(size=(n, dim))
    copies = np.arange(4, n, 5)
    noise = rng.uniform(0.01, 0.3, (len(copies), 1)) * rng.normal(size=(len(copies), dim))
    rows[copies] = rows[copies - 1] + noise
    if dim > 3:
        rows[:, :2] = -0.01 - abs(rows[:, :2])
    return rows.round(4)


def regions(rng, n, dim):
    """Five flat clouds, each in eight dimensions of its own, one after another."""
    shapes = np.random.default_rng(0).normal(size=(5, 9, dim))
    own = np.c_[rng.normal(size=(n, 8)), np.full(n, 3)]
    return np.einsum("ij,ijk->ik", own, shapes[np.arange(n) * 5 // n]).round(4)


def token_lists(rng, n):
    """A few tokens of each list are common to all topics, and flood their buckets."""
    topics = rng.integers(TOPICS, size=(n, 1))
    own = 2000 + WORDS_A_TOPIC * topics + (WORDS_A_TOPIC * rng.random((n, 40)) ** 2).astype(int)
    common = 1000 + (1000 * rng.random((n, 40)) ** 4).astype(int)
    rows = np.where(rng.random((n, 40)) < 0.2, common, own)
    sizes = rng.integers(12, 41, size=n)
    copies = np.arange(4, n, 5)
    kept = rng.random((len(copies), 40)) > rng.uniform(0, 0.25, (len(copies), 1))
    rows[copies] = np.where(kept, rows[copies - 1], rows[copies])
    sizes[copies] = sizes[copies - 1]
    return [row[:size] for row, size in zip(rows.tolist(), sizes, strict=True)]


def as_sparse(tokens):
    indices = list(dict.fromkeys(tokens))
    return {"indices": indices, "values": [1 + index % 7 / 4 for index in indices]}


def contents(field, rng, n, dim, layout):
    if field == "vector":
        return layout(rng, n, dim).tolist()
    shape = {
        "sparse": as_sparse,
        "set": lambda tokens: [f"w{token}" for token in tokens],
        "text": lambda tokens: " ".join(f"w{token}" for token in tokens),
    }[field]
    return [shape(tokens) for tokens in token_lists(rng, n)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", choices=("vector", "sparse", "set", "text", "npy"))
    parser.add_argument("count", type=int)
    parser.add_argument("--dim", type=int, default=DIM)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--prefix", default="item", help="of each id")
    parser.add_argument("--queries", action="store_true", help="no ids or metadata")
    parser.add_argument("--regions", action="store_const", const=regions, default=vectors)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed + 1000 * options.queries)
    if options.field == "npy":
        rows = vectors(rng, options.count, options.dim).astype("<f4")
        header = np.lib.format.header_data_from_array_1_0(rows)
        np.lib.format.write_array_header_1_0(sys.stdout.buffer, header)
        sys.stdout.buffer.write(rows.tobytes())
        return
    made = contents(options.field, rng, options.count, options.dim, options.regions)
    for n, content in enumerate(made):
        item = {options.field: content}
        if not options.queries:
            item = {"id": f"{options.prefix}{n}", **item, "metadata": {"n": n, "digit": n % 10}}
        print(json.dumps(item, separators=(",", ":")))


if __name__ == "__main__":
    main()
