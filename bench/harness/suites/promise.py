"""The recall promise where it is hardest to keep, for 300 queries a row.

Each cell is the recall measured against `recall` 1, which the `recall` suite and the tests check
against brute force. One that is under its promise is bold. The threshold is the median of the
queries' tenth scores. A base is cut to 100,000 rows and split into ten groups around random rows,
so a filter, a delete or a held-out group goes with position. `Touched` is entries read for the
default top 10, over items stored. `Segments` is counted after a row's searches, with a star if a
merge was still due.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import cache, report, structs
from ..data import Dataset, Matrix, Rows, Scores, exact_scores
from ..engine import Collection, Items, text_of

N_QUERIES = 300
MOST_ROWS = 100_000
GROUPS = 10
TOPS = ((1, 0.95), (10, 0.8), (10, 0.95), (10, 0.99), (100, 0.95), (1000, 0.95))
THRESHOLD_RECALL = 0.99
HEADERS = (
    "Case",
    *(f"Top {k} at {recall}" for k, recall in TOPS),
    f"Threshold at {THRESHOLD_RECALL}",
    "Touched",
    "Segments",
)

Row = tuple[str, ...]


def cell(found: int, expected: int, promise: float) -> str:
    recall = found / expected if expected else 1
    return f"{recall:.3f}" if recall >= promise else f"**{recall:.3f}**"


def top_cell(sign: int, found: list[Scores], truth: list[Scores], k: int, promise: float) -> str:
    pairs = [(own, true[:k]) for own, true in zip(found, truth, strict=True) if len(true)]
    good = sum(int(np.sum(sign * own >= sign * true[-1])) for own, true in pairs)
    return cell(good, sum(len(true) for _, true in pairs), promise)


def measure(case: str, collection: Collection, rows: Matrix, where: bytes = b"") -> Row:
    """Exact searches come last, as a merge that is due may not wait for long."""
    queries = Items(collection.kind, rows)

    def search(**options: Any) -> tuple[list[Scores], float]:
        return collection.scores(queries, structs.SearchOptions(filter=text_of(where), **options))

    usual, touched = search()
    bar = {"has_threshold": True, "threshold": np.median([s[-1] for s in usual if len(s)])}
    within = sum(map(len, search(**bar)[0]))
    tops = [search(k=k, recall=recall)[0] for k, recall in TOPS]
    state = collection.describe()
    truth = search(k=TOPS[-1][0], recall=1)[0]
    sign = collection.data.sign
    return (
        case,
        *(top_cell(sign, found, truth, *top) for found, top in zip(tops, TOPS, strict=True)),
        cell(within, sum(map(len, search(**bar, recall=1)[0])), THRESHOLD_RECALL),
        f"{touched / state.count:.1%}",
        f"{state.segments}{'*' if state.optimizing else ''}",
    )


@dataclass(frozen=True)
class Bench:
    """A base sorted by group, and held-out queries."""

    build: Path
    data: Dataset
    base: Matrix
    groups: Rows
    queries: Matrix

    @staticmethod
    def of(build: Path, data: Dataset, base: Matrix, queries: Matrix) -> "Bench":
        centres = queries[np.arange(-GROUPS, 0)]
        groups = np.concatenate([*exact_scores(centres, base, "cosine")]).argmax(axis=0)
        order = np.argsort(groups, kind="stable")
        return Bench(build, data, base[order], groups[order], queries[np.arange(N_QUERIES)])

    @property
    def kind(self) -> str:
        return "set" if self.data.type == "text" else self.data.type

    @property
    def n(self) -> int:
        return len(self.groups)

    def items(self, begin: int, end: int, first_id: int) -> Items:
        rows = np.arange(begin, end)
        return Items(self.kind, self.base[rows], first_id).grouped(self.groups[rows])

    def collection(self, n: int = 0, metric: str = "", **index: Any) -> Collection:
        data = replace(self.data, metric=metric or self.data.metric)
        items = self.items(0, n or self.n, 0)
        return Collection(
            self.build, data, threads=cache.CORES, kind=self.kind, items=items, **index
        )

    def strangers(self) -> Iterator[tuple[str, Matrix]]:
        random = np.random.default_rng(3)
        a, b = (self.base[random.choice(self.n, N_QUERIES)] for _ in range(2))
        yield "held-out queries", self.queries
        yield "sums of two items", a + b
        if self.kind != "dense":
            return
        mean, spread = self.queries.mean(axis=0), self.queries.std(axis=0)
        noise = (spread * random.standard_normal(a.shape)).astype(np.float32)
        yield "means of two items", (a + b) / 2
        yield "noise", mean + noise
        yield "queries plus noise", self.queries + noise
        yield "shifted queries", self.queries + noise[0]

    def asked(self, prefix: str, collection: Collection) -> Iterator[Row]:
        for case, queries in self.strangers():
            yield measure(prefix + case, collection, queries)
        for case, where in (("one group", b"3"), ("half the groups", b'{"$lt":5}')):
            yield measure(
                f"{prefix}filter: {case}", collection, self.queries, b'{"group":%s}' % where
            )

    def changed(self, case: str, collection: Collection) -> Iterator[Row]:
        yield measure(case, collection, self.queries)
        collection.optimize()
        yield measure(f"{case}, merged", collection, self.queries)

    def rows(self) -> Iterator[Row]:
        with self.collection() as collection:
            yield from self.asked("", collection)
            collection.delete(b'{"group":{"$in":[0,2,4,6,8]}}')
            yield from self.changed("half the groups deleted", collection)
        half = self.n // 2
        with self.collection(half) as collection:
            absent = np.linspace(half, self.n - 1, N_QUERIES, dtype=np.int64)
            yield measure("queries from absent groups", collection, self.base[absent])
            collection.upsert(self.items(half, half + half // 2, 0))
            yield from self.changed("half replaced by other groups", collection)
            collection.upsert(self.items(half + half // 2, self.n, half))
            yield measure("arriving sorted by group", collection, self.queries)

    def other_settings(self) -> Iterator[Row]:
        dense = self.kind == "dense"
        for metric in ("cosine", "dot", "euclidean") if dense else ():
            if metric != self.data.metric:
                with self.collection(metric=metric) as collection:
                    yield from self.asked(f"{metric}: ", collection)
        family = "minhash" if self.kind == "set" else "srp"
        with self.collection(family=family) as collection:
            yield from self.asked(f"{family}: ", collection)


def run(data: Dataset, build: Path | None) -> None:
    if not build:
        return
    rows = data.sample(min(MOST_ROWS, data.base.shape[0]))
    bench = Bench.of(build, data, data.base[rows], data.queries)
    report.table(f"Hard cases: {data.name} ({data.metric})", HEADERS, bench.rows())
    report.table(f"Other settings: {data.name}", HEADERS, bench.other_settings())
