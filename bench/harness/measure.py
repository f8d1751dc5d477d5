"""Recall and time, measured in one way for every tool."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .data import N_QUERIES, Dataset, Rows, Scores, score

K = 10
REPEATS = 5
MODES = ("one at a time", "batched")
TIE = 1e-6  # Scores this close, relative to their size, are one float32 value or its neighbours.

Result = TypeVar("Result")
Clock = Callable[[], float]


@dataclass(frozen=True)
class Cost:
    """Seconds on the wall, and on all processors together."""

    wall: float
    cpu: float


@dataclass
class Trial:
    """One tool at one setting: `run` does `count` queries, and `seconds` is its best time."""

    tool: str
    setting: str
    recall: float
    run: Callable[[], object]
    overhead: float = 0.0  # Seconds of a run that Python takes, not the tool.
    count: int = N_QUERIES
    seconds: float = float("inf")

    @property
    def each(self) -> float:
        return self.seconds / self.count


def timed(work: Callable[[], Result]) -> tuple[Result, Cost]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, Cost(time.perf_counter() - wall, time.process_time() - cpu)


def cost(work: Callable[[], object]) -> Cost:
    return timed(work)[1]


def race(trials: Sequence[Trial], repeats: int = REPEATS, clock: Clock = time.perf_counter) -> None:
    """Times the trials in turn, round after round, so that a noisy spell hits them all."""
    for _ in range(repeats):
        for trial in trials:
            start = clock()
            trial.run()
            trial.seconds = min(trial.seconds, clock() - start - trial.overhead)


def row_dots(left: Any, right: Any) -> Scores:
    if isinstance(left, np.ndarray):
        return np.asarray(np.einsum("ij,ij->i", left, right, dtype=np.float64))
    return np.asarray((left.astype(np.float64) * right).sum(axis=1))


@cache
def squares(data: Dataset, part: str) -> Scores:
    return row_dots(getattr(data, part), getattr(data, part))


def pair_scores(data: Dataset, part: str, rows: Rows, base_rows: Rows) -> Scores:
    """Scores rows of "base" or "queries" against base rows. A tool's own scores never count."""
    pieces = np.array_split(np.arange(len(rows)), len(rows) // 1000 + 1)
    left = getattr(data, part)
    dots = np.concatenate([row_dots(left[rows[at]], data.base[base_rows[at]]) for at in pieces])
    return score(dots, squares(data, part)[rows], squares(data, "base")[base_rows], data.metric)


def reaches(data: Dataset, scores: Scores, least: Scores | float) -> NDArray[np.bool_]:
    return np.asarray(data.sign * scores >= data.sign * least - TIE * np.abs(least))


def share_found(data: Dataset, part: str, rows: Rows, found: Rows, truth: Scores) -> float:
    """Gives the recall of the base rows `found` for each of `rows`, where -1 stands for none."""
    found = np.sort(found.astype(np.int64))
    scores = pair_scores(data, part, rows.repeat(found.shape[1]), found.ravel())
    scores = scores.reshape(found.shape)
    counts = (found >= 0) & reaches(data, scores, truth[:, -1:])
    counts[:, 1:] &= found[:, 1:] != found[:, :-1]
    if data.type == "dense":
        return float(counts.sum() / truth.size)
    return float((counts & (scores > 0)).sum() / (truth > 0).sum())  # Sharing nothing is no match.


def top_recall(data: Dataset, found: Rows) -> float:
    return share_found(data, "queries", np.arange(N_QUERIES), found, data.truth[:, :K])


def padded(answers: Sequence[Sequence[int]], width: int = K) -> Rows:
    return np.array([[*rows, *[-1] * (width - len(rows))] for rows in answers], np.int64)


def least_effort(recall_at: Callable[[int], float], target: float, efforts: range) -> int | None:
    """Finds the least effort that reaches a recall, to within 3%, by doubling and then halving."""
    low, high = efforts[0] - 1, efforts[0]
    while recall_at(high) < target:
        if high == efforts[-1]:
            return None
        low, high = high, min(2 * high, efforts[-1])
    while high - low > max(1, high // 32):
        middle = (low + high) // 2
        low, high = (low, middle) if recall_at(middle) >= target else (middle, high)
    return high
