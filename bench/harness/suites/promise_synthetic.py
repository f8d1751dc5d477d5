"""The `promise` suite's measure on generated vectors, which have no structure or too much.

Plain vectors are Gaussian. Clustered ones lie round 100 Gaussian centres, at half their spread.
The data set lends only its type.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from .. import cache, report
from ..data import Dataset, Matrix
from ..engine import Collection, Items
from .promise import HEADERS, N_QUERIES, Row, measure

SIZES = ((3000, 96), (100_000, 8), (100_000, 32), (20_000, 128), (6000, 1536))
CLUSTERS = 100


def generated(n: int, dim: int, clustered: bool) -> Matrix:
    random = np.random.default_rng(4)
    rows = random.standard_normal((n, dim), np.float32)
    centres = 2 * random.standard_normal((CLUSTERS, dim), np.float32)
    return rows + centres[random.integers(CLUSTERS, size=n)] if clustered else rows


def rows(data: Dataset, build: Path) -> Iterator[Row]:
    for (n, dim), clustered in product(SIZES, (False, True)):
        queries, base = np.split(generated(N_QUERIES + n, dim, clustered), [N_QUERIES])
        items = Items("dense", base)
        for metric in ("cosine", "dot", "euclidean"):
            case = f"{'clustered' if clustered else 'plain'}, {n:,} x {dim:,}, {metric}"
            like = replace(data, metric=metric)
            with Collection(build, like, threads=cache.CORES, items=items) as collection:
                yield measure(case, collection, queries)
                if clustered:
                    yield measure(f"{case}, noise", collection, generated(N_QUERIES, dim, False))


def run(data: Dataset, build: Path | None) -> None:
    if build:
        report.table("Generated vectors", HEADERS, rows(data, build))
