"""Cistern's library through ctypes: one collection, in memory. Row i has the id "i"."""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from ctypes import POINTER, byref, c_bool, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import native, structs
from .data import Dataset, Matrix, Scores
from .measure import K, Trial, cost, least_effort, padded, top_recall

NAME = b"bench"
EFFORTS = range(8, 193)  # Each is a value of the `recall` option; see `recall_option`.

libc = ctypes.CDLL(None)


@cache
def library(build: Path) -> ctypes.CDLL:
    structs.check_layout()
    return ctypes.CDLL(str(build / ".libs/libcistern.so"))


def call(function: Any, *arguments: object) -> None:
    error = structs.Error()
    if function(*arguments, byref(error)):
        raise RuntimeError(f"{function.__name__}: {error.message.decode()}")


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * int(libc.getpagesize())


def recall_option(effort: int) -> float:
    """Sixteen more halve the misses allowed, and the last effort is exact search."""
    return 1.0 if effort == EFFORTS[-1] else round(1 - 2 ** (-effort / 16), 4)


def text_of(data: bytes) -> Any:
    """Borrows `data`."""
    return structs.Text(ctypes.cast(ctypes.c_char_p(data or None), c_void_p), len(data))


def row_of(match: Any) -> int:
    return int(ctypes.string_at(match.id.data, match.id.size))


@dataclass(frozen=True)
class Answer:
    rows: list[int]
    scores: list[float]
    path: str
    touched: int
    device: str

    @classmethod
    def of(cls, answer: Any) -> Self:
        matches, path = answer.matches[: answer.n_matches], (answer.path or b"").decode()
        rows, scores = [*map(row_of, matches)], [match.score for match in matches]
        return cls(rows, scores, path, answer.touched, answer.device.decode())


class Items:
    """An array of `cistern_item`, and the memory that it points into."""

    def __init__(self, kind: str, rows: Matrix | list[str], first_id: int = 0) -> None:
        self.buffers: list[NDArray[Any]] = []
        n = len(rows) if isinstance(rows, list) else rows.shape[0]
        self.array = np.zeros(n, np.dtype(structs.Item))
        self.array["type"] = 1 + ("dense", "sparse", "set", "text").index(kind)
        self._texts("id", [b"%d" % row for row in range(first_id, first_id + n)])
        if isinstance(rows, list):
            self._texts("content", [text.encode() for text in rows])
        elif kind == "set":
            members = (rows.indices[begin:end].tolist() for begin, end in pairwise(rows.indptr))
            self._texts("content", [b"%d\0" * len(row) % tuple(row) for row in members])
        elif kind == "sparse":
            self.array["n_values"] = np.diff(rows.indptr)
            self.array["values"] = self._pointers(rows.data, rows.indptr[:-1])
            self.array["indices"] = self._pointers(rows.indices.astype(np.uint32), rows.indptr[:-1])
        else:
            self.array["n_values"] = rows.shape[1]
            self.array["values"] = self._pointers(rows, np.arange(n) * rows.shape[1])

    def _pointers(self, buffer: NDArray[Any], offsets: NDArray[Any]) -> NDArray[np.int64]:
        self.buffers.append(np.ascontiguousarray(buffer))
        return self.buffers[-1].ctypes.data + offsets.astype(np.int64) * buffer.itemsize

    def _texts(self, field: str, texts: Sequence[bytes]) -> None:
        sizes = np.array([len(text) for text in texts])
        joined = np.frombuffer(b"".join(texts), np.uint8)
        self.array[field]["data"] = self._pointers(joined, sizes.cumsum() - sizes)
        self.array[field]["size"] = sizes

    def described(self, metadata: Sequence[bytes]) -> Self:
        self._texts("metadata", metadata)
        return self

    def grouped(self, groups: Iterable[int]) -> Self:
        """Gives each item the metadata {"group": its group}."""
        return self.described([b'{"group":%d}' % group for group in groups])

    @classmethod
    def of(cls, data: Dataset, part: str, kind: str = "") -> Self:
        kind = kind or data.type
        return cls(kind, data.texts(part) if kind == "text" else getattr(data, part))

    def span(self, begin: int = 0, end: int | None = None) -> tuple[c_void_p, c_size_t]:
        items = self.array[begin:end]
        return native.address(items), c_size_t(len(items))


def search_options(recall: float = 0, threshold: float | None = None) -> Any:
    if threshold is None:
        return structs.SearchOptions(k=K, recall=recall)
    return structs.SearchOptions(has_threshold=True, threshold=threshold, recall=recall)


class Collection:
    """Holds a data set's base, or `items`, fully indexed. `index` is as in `cistern_index`."""

    upsert_batch = 10_000

    def __init__(
        self,
        build: Path,
        data: Dataset,
        *,
        threads: int = 1,
        device: str = "cpu",
        kind: str = "",
        items: Items | None = None,
        threshold: float | None = None,
        **index: Any,
    ) -> None:
        self.lib, self.db, self.data, self.kind = (
            library(build),
            c_void_p(),
            data,
            kind or data.type,
        )
        family = index.pop("family", "")
        self.tool = f"Cistern, {family}" if family else "Cistern"
        items = items or Items.of(data, "base", self.kind)
        settings = structs.Settings(
            type=self.lib.cistern_type_named(self.kind.encode()),
            dim=int(items.array["n_values"][0]) if self.kind == "dense" else 0,
            metric=self.lib.cistern_metric_named(data.metric.encode()),
            shingle=data.shingle.encode() if self.kind == "text" else b"",
            has_threshold=threshold is not None,
            threshold=threshold or 0,
            index=structs.Index(family=family.encode(), **index),
        )
        options = structs.Options(device=device.encode(), threads=threads)
        call(self.lib.cistern_open, byref(self.db), byref(options))
        libc.malloc_trim(0)  # Or the collection could reuse free pages that already count.
        before = resident_bytes()
        self.build_cost = cost(partial(self._fill, settings, items))
        self.resident_bytes = resident_bytes() - before
        self.count = len(items.array)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.lib.cistern_close(self.db)

    def _fill(self, settings: Any, items: Items) -> None:
        call(self.lib.cistern_create, self.db, byref(c_bool()), NAME, byref(settings))
        self.upsert(items)
        self.optimize()

    def upsert(self, items: Items) -> None:
        for begin in range(0, len(items.array), self.upsert_batch):
            span = items.span(begin, begin + self.upsert_batch)
            call(self.lib.cistern_upsert, self.db, NAME, *span)

    def delete(self, where: bytes) -> None:
        call(self.lib.cistern_delete_where, self.db, byref(c_size_t()), NAME, text_of(where))

    def describe(self) -> Any:
        description = structs.Description()
        call(self.lib.cistern_describe, self.db, byref(description), NAME)
        return description

    def optimize(self) -> None:
        call(self.lib.cistern_optimize, self.db, NAME)

    def _results(self, queries: Items, options: Any) -> Any:
        results = POINTER(structs.Results)()
        call(
            self.lib.cistern_search, self.db, byref(results), NAME, *queries.span(), byref(options)
        )
        return results

    def search(self, queries: Items, options: Any) -> list[Answer]:
        results = self._results(queries, options)
        answers = [Answer.of(answer) for answer in results[0].answers[: results[0].n_answers]]
        self.lib.cistern_results_free(results)
        return answers

    def scores(self, queries: Items, options: Any) -> tuple[list[Scores], float]:
        """Gives each query's scores, and the mean of the entries read."""
        results = self._results(queries, options)
        answers = results[0].answers[: results[0].n_answers]
        sized = ((a.matches, a.n_matches * ctypes.sizeof(structs.Match)) for a in answers)
        scores = [np.frombuffer(ctypes.string_at(*s), structs.Match)["score"] for s in sized]
        touched = float(np.mean([answer.touched for answer in answers]))
        self.lib.cistern_results_free(results)
        return scores, touched

    def runner(self, mode: str, queries: Items, options: Any) -> Callable[[], object]:
        """Gives a run of the queries that reads no answers, in one of `measure.MODES`."""
        if mode == "batched":
            return lambda: self.lib.cistern_results_free(self._results(queries, options))
        loop = native.library("singly").search_singly
        functions = self.lib.cistern_search, self.lib.cistern_results_free
        return lambda: call(loop, *functions, self.db, NAME, *queries.span(), byref(options))

    def hash(self, items: Items) -> None:
        hashes = c_void_p()
        call(self.lib.cistern_hash, self.db, byref(hashes), NAME, *items.span(), 1)
        libc.free(hashes)

    def pairs(self, threshold: float) -> Iterator[tuple[int, int]]:
        cursor, answer = c_void_p(), POINTER(structs.Answer)()
        options = structs.DuplicateOptions(has_threshold=True, threshold=threshold)
        call(self.lib.cistern_pairs, self.db, byref(cursor), NAME, None, byref(options))
        try:
            while True:
                call(self.lib.cistern_next, cursor, byref(answer))
                if not answer:
                    return
                subject = row_of(answer[0].subject)
                yield from ((subject, row) for row in Answer.of(answer[0]).rows)
        finally:
            self.lib.cistern_cursor_free(cursor)

    def graph(self, options: Any, step: int) -> NDArray[np.int64]:
        """Walks the whole graph. Gives the neighbours of every `step`-th row, padded with -1."""
        cursor, found = c_void_p(), np.full((-(-self.count // step), K), -1, np.int64)
        call(self.lib.cistern_graph, self.db, byref(cursor), NAME, byref(options))
        try:
            drain, sizes = native.library("singly").drain_graph, (c_size_t(step), c_size_t(K))
            call(drain, self.lib.cistern_next, cursor, native.address(found), *sizes)
        finally:
            self.lib.cistern_cursor_free(cursor)
        return found

    def top_trials(self, target: float, modes: Sequence[str]) -> list[Trial]:
        """Gives a trial for each mode, at the least `recall` option that measures `target`."""
        queries = Items.of(self.data, "queries", self.kind)

        @cache
        def recall_at(effort: int) -> float:
            answers = self.search(queries, search_options(recall_option(effort)))
            return top_recall(self.data, padded([answer.rows for answer in answers]))

        effort = least_effort(recall_at, target, EFFORTS) or EFFORTS[-1]
        options = search_options(recall_option(effort))
        self.optimize()  # Searches may have set off background work, which must not be timed.
        setting = f"recall {options.recall}; {route(self.search(queries, options), self.count)}"
        recall = recall_at.__wrapped__(effort)
        return [Trial(self.tool, setting, recall, self.runner(m, queries, options)) for m in modes]


def route(answers: Sequence[Answer], count: int) -> str:
    """Says which paths the searches took, and how many entries they read for each stored item."""
    paths, counts = np.unique([answer.path for answer in answers], return_counts=True)
    shares = ", ".join(f"{p} {n / len(answers):.0%}" for p, n in zip(paths, counts, strict=True))
    return f"{shares}; touched {np.mean([answer.touched for answer in answers]) / count:.2%}"
