"""Lays out the arrays of the exact inverted index in bench/inverted.c, and searches it.

Queries are tokenised, renumbered and sorted beforehand, so none of that counts in its time.
"""

import time
from collections.abc import Callable, Iterator
from ctypes import Structure, byref, c_bool, c_float, c_int, c_int64, c_void_p
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from . import cache, native
from .data import Rows
from .measure import Trial, race, timed
from .report import Job

BLOCK = 64
BITMAP_SHARE = 48  # A token in more than one row of this many gets a bitmap.
PRUNES = (0.0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85)
TUNING_QUERIES = 300


class Matrix(Structure):
    _fields_ = (*((name, c_void_p) for name in ("offsets", "columns", "values")), ("n", c_int64))


class Index(Structure):
    _fields_ = (
        *((name, Matrix) for name in ("rows", "postings")),
        *((name, c_void_p) for name in ("sizes", "heaviest", "bitmaps")),
        *((name, c_int64) for name in ("first_bitmap", "n_blocks")),
        *((name, c_void_p) for name in ("counters", "touched", "weights")),
    )


class Options(Structure):
    _fields_ = (
        *((name, c_int) for name in ("k", "threads")),
        *((name, c_float) for name in ("threshold", "prune")),
        ("bitmaps", c_bool),
    )


def aligned_zeros(n: int) -> NDArray[np.float32]:
    spare = np.zeros(n + BLOCK, np.float32)
    return spare[-spare.ctypes.data % BLOCK // spare.itemsize :][:n]


class InvertedIndex:
    def __init__(self, base: csr_array, queries: csr_array, weighted: bool = False) -> None:
        self.weighted = weighted
        self.arrays: list[NDArray[Any]] = []  # Keeps alive what C points to.
        counts = np.bincount(base.indices, minlength=base.shape[1])
        by_rarity = np.argsort(counts, kind="stable")
        self.order = np.argsort(np.diff(base.indptr), kind="stable")
        rank = np.argsort(by_rarity)
        self.queries = self._matrix(self._renumbered(queries, rank))
        first_bitmap = np.searchsorted(counts[by_rarity], base.shape[0] / BITMAP_SHARE)
        self.index = self._index(self._renumbered(base[self.order], rank), int(first_bitmap))
        self.function = native.library("inverted").inverted_search

    @staticmethod
    def _renumbered(matrix: csr_array, rank: Rows) -> csr_array:
        result = csr_array((matrix.data.copy(), rank[matrix.indices], matrix.indptr), matrix.shape)
        result.sort_indices()
        return result

    def _keep(self, array: NDArray[Any], dtype: type) -> c_void_p:
        self.arrays.append(np.ascontiguousarray(array, dtype))
        return native.address(self.arrays[-1])

    def _matrix(self, matrix: csr_array) -> Matrix:
        values = self._keep(matrix.data, np.float32) if self.weighted else None
        offsets = self._keep(matrix.indptr, np.int64)
        return Matrix(offsets, self._keep(matrix.indices, np.uint32), values, matrix.shape[0])

    def _index(self, rows: csr_array, first_bitmap: int) -> Index:
        n_rows, n_tokens = rows.shape
        n_blocks, postings = -(-n_rows // BLOCK), rows.T.tocsr()
        common = postings[first_bitmap:].astype(bool)
        common.resize(common.shape[0], n_blocks * BLOCK)
        return Index(
            self._matrix(rows),
            self._matrix(postings),
            self._keep(np.pad(np.diff(rows.indptr), (0, -n_rows % BLOCK)), np.uint32),
            self._keep(postings.max(axis=1).toarray(), np.float32) if self.weighted else None,
            self._keep(np.packbits(common.toarray(), axis=1, bitorder="little"), np.uint8),
            first_bitmap,
            n_blocks,
            self._keep(aligned_zeros(cache.CORES * n_blocks * BLOCK), np.float32),
            self._keep(aligned_zeros(cache.CORES * (n_blocks + 1) * BLOCK), np.float32),
            self._keep(aligned_zeros(cache.CORES * n_tokens), np.float32),
        )

    def search(self, options: Options, n_queries: int | None = None) -> Rows:
        queries = Matrix.from_buffer_copy(self.queries)
        queries.n = min(n_queries or queries.n, queries.n)
        found = np.empty((queries.n, options.k), np.int64)
        self.function(byref(self.index), native.address(found), byref(queries), byref(options))
        return np.where(found < 0, -1, self.order[found])

    def tuned(self, k: int, threshold: float, threads: int) -> Iterator[tuple[str, str, Options]]:
        """Names the index at its fastest pruning: with postings alone, and with bitmaps too."""
        for bitmaps in (False,) if self.weighted else (False, True):
            sweep = [Options(k, threads, threshold, prune, bitmaps) for prune in PRUNES]
            heats = [Trial("", "", 1, partial(self.search, one, TUNING_QUERIES)) for one in sweep]
            race(heats, 2, time.process_time)
            best = sweep[int(np.argmin([heat.seconds for heat in heats]))]
            tool = "inverted index with bitmaps" if bitmaps else "inverted index"
            yield tool, f"prune {best.prune:.2g}", best

    def trials(self, recall: Callable[[Rows], float], k: int) -> list[Trial]:
        """Gives the top k on one thread."""
        return [
            Trial(tool, setting, recall(self.search(options)), partial(self.search, options))
            for tool, setting, options in self.tuned(k, 0, 1)
        ]

    def jobs(self, recall: Callable[[Rows], float], k: int, threshold: float = 0) -> Iterator[Job]:
        """Runs all the queries once, on all cores."""
        for tool, setting, options in self.tuned(k, threshold, cache.CORES):
            found, spent = timed(partial(self.search, options))
            yield Job.of(tool, setting, recall(found), spent)
