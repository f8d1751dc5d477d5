"""The data sets, each split into a base and 1,000 held-out queries, with exact answers.

A data set is a folder in the cache, in formats that C reads easily:

    truth.npy                    float64, the 100 best scores of each query, best first
    {base,queries}.npy           dense: float32 rows
    {base,queries}.txt           text: a record a line
    {base,queries}_indptr.npy    text and sparse: int64 row offsets
    {base,queries}_indices.npy   text and sparse: uint32 token ids, ascending in each row
    {base,queries}_values.npy    sparse: float32

Answers and token ids cover at most the first million records of a base.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from . import cache, sources
from .shingle import token_matrix, words

Scores = NDArray[np.float64]
Rows = NDArray[np.int64]
Matrix = Any  # A NumPy array if dense, else a SciPy CSR array.

N_QUERIES = 1000
N_TRUE = 100
MOST_ROWS = 1_000_000
BLOCK_CELLS = 20_000_000


def exact_scores(queries: Matrix, base: Matrix, metric: str) -> Iterator[Scores]:
    """Scores every query against every row in float64, by brute force, some queries at a time."""
    dense = isinstance(base, np.ndarray)
    base = base.astype(np.float64)
    columns = base.T if dense else base.T.tocsr()
    base_squares = (base * base).sum(axis=1)
    step = max(1, BLOCK_CELLS // base.shape[0])
    for start in range(0, queries.shape[0], step):
        block = queries[start : start + step].astype(np.float64)
        dots = block @ columns if dense else (block @ columns).toarray()
        yield score(dots, (block * block).sum(axis=1)[:, None], base_squares, metric)


def score(dots: Scores, squares: Scores, other_squares: Scores, metric: str) -> Scores:
    """Every metric follows from a dot product and two squared lengths; sets are rows of ones."""
    if metric == "euclidean":
        return np.sqrt(np.maximum(squares + other_squares - 2 * dots, 0))
    if metric == "cosine":
        return dots / np.sqrt(squares * other_squares)
    return dots / (squares + other_squares - dots)


def split(n_rows: int) -> tuple[Rows, Rows]:
    """Gives the rows of the base, in their order, and those of the queries."""
    queries = np.random.default_rng(1).choice(n_rows, N_QUERIES, replace=False)
    return np.delete(np.arange(n_rows), queries), queries


def write_lines(path: Path, lines: Sequence[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


@dataclass(frozen=True)
class Dataset:
    name: str
    type: str
    metric: str
    source: Callable[[], Any]
    shingle: str = ""
    labels: Callable[[], Any] | None = None

    @cached_property
    def folder(self) -> Path:
        return cache.folder(self.name, self._prepare)

    @cached_property
    def truth(self) -> Scores:
        truth: Scores = np.load(self.folder / "truth.npy")
        return truth

    @cached_property
    def base(self) -> Matrix:
        return self._load("base")

    @cached_property
    def queries(self) -> Matrix:
        return self._load("queries")

    @property
    def sign(self) -> int:
        """Times a score, gives a number that is higher for a better match."""
        return -1 if self.metric == "euclidean" else 1

    def texts(self, part: str, limit: int = MOST_ROWS) -> list[str]:
        with (self.folder / f"{part}.txt").open(encoding="utf-8") as file:
            return [line[:-1] for line in islice(file, limit)]

    def threshold_met_by(self, share: float) -> float:
        """Gives a round threshold at which this share of the queries has a match."""
        return float(f"{self.sign * np.quantile(self.sign * self.truth[:, 0], 1 - share):.2g}")

    def best_scores(self, queries: Matrix, base: Matrix, k: int) -> Scores:
        blocks = (-self.sign * block for block in exact_scores(queries, base, self.metric))
        best = [np.sort(np.partition(block, k)[:, :k]) for block in blocks]
        return -self.sign * np.concatenate(best)

    def sample(self, n: int) -> Rows:
        """Gives the same random rows of the base every time."""
        return np.random.default_rng(2).choice(self.base.shape[0], n, replace=False)

    def sample_matches(self, n: int, threshold: float) -> list[tuple[int, int, float]]:
        """Gives each (row, other row, score) at the threshold, for the rows of `sample(n)`."""

        def compute() -> list[tuple[int, int, float]]:
            rows = self.sample(n)
            scores = chain.from_iterable(exact_scores(self.base[rows], self.base, self.metric))
            return [
                (int(row), int(other), float(line[other]))
                for row, line in zip(rows, scores, strict=True)
                for other in np.flatnonzero(self.sign * line >= self.sign * threshold)
                if other != row
            ]

        return [tuple(m) for m in cache.value(f"{self.name}/matches-{n}-{threshold}", compute)]

    def _load(self, part: str) -> Matrix:
        if self.type == "dense":
            return np.load(self.folder / f"{part}.npy")
        indptr = np.load(self.folder / f"{part}_indptr.npy")
        indices = np.load(self.folder / f"{part}_indices.npy")
        values = np.ones(len(indices), np.float32)
        if self.type == "sparse":
            values = np.load(self.folder / f"{part}_values.npy")
        files = self.folder.glob("*_indices.npy")
        n_columns = 1 + max(int(np.load(path, mmap_mode="r").max()) for path in files)
        return csr_array((values, indices, indptr), shape=(len(indptr) - 1, n_columns))

    def _save(self, path: Path, part: str, matrix: Matrix) -> None:
        if self.type == "dense":
            np.save(path / f"{part}.npy", matrix)
            return
        np.save(path / f"{part}_indptr.npy", matrix.indptr.astype(np.int64))
        np.save(path / f"{part}_indices.npy", matrix.indices.astype(np.uint32))
        if self.type == "sparse":
            np.save(path / f"{part}_values.npy", matrix.data)

    def _prepare(self, path: Path) -> None:
        items = self.source()
        base_rows, query_rows = split(len(items) if self.type == "text" else items.shape[0])
        if self.labels:
            np.save(path / "base_labels.npy", self.labels()[base_rows])
            np.save(path / "queries_labels.npy", self.labels()[query_rows])
        if self.type == "text":
            write_lines(path / "base.txt", [items[row] for row in base_rows])
            write_lines(path / "queries.txt", [items[row] for row in query_rows])
            rows = np.concatenate([base_rows[:MOST_ROWS], query_rows])
            tokens = token_matrix((items[row] for row in rows), self.shingle)
            base, queries = tokens[:-N_QUERIES], tokens[-N_QUERIES:]
        else:
            base, queries = items[base_rows], items[query_rows]
        self._save(path, "base", base)
        self._save(path, "queries", queries)
        np.save(path / "truth.npy", self.best_scores(queries, base, N_TRUE))


def tfidf() -> csr_array:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer=words, dtype=np.float32)
    matrix = csr_array(vectorizer.fit_transform(sources.descriptions()))
    matrix.sort_indices()
    return matrix


DATASETS = {
    data.name: data
    for data in (
        Dataset("fashion", "dense", "euclidean", sources.fashion, labels=sources.fashion_labels),
        Dataset("minilm", "dense", "cosine", sources.minilm),
        Dataset("sift", "dense", "euclidean", sources.sift),
        Dataset("patches", "dense", "cosine", sources.unit_patches),
        Dataset("descriptions", "text", "jaccard", sources.descriptions, "word:3"),
        Dataset("glosses", "text", "jaccard", sources.glosses, "char:3"),
        Dataset("linux", "text", "jaccard", sources.linux, "word:2"),
        Dataset("lines", "text", "jaccard", sources.lines, "word:1-2"),
        Dataset("tfidf", "sparse", "cosine", tfidf),
    )
}
