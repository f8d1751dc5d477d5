"""A row of the table: what it times, how often, and what it is held against."""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .bounds import Bound, Bounds
from .corpus import Corpus

SECONDS_A_ROW = 0.2
SECONDS_A_WALK = 2.0
N_COLLECTIONS = 1000

LOAD, SEARCH, TABLES = 15, 12, 5  # The growth allowed.
VECTORS, TOKENS = ("dense",), ("set", "text")
ANY = (*VECTORS, "sparse", *TOKENS)

FILTERS = {
    "half": '{"price":{"$lt":50}}',
    "5%": '{"price":{"$gte":30,"$lt":35}}',
    "1%": '{"price":{"$gte":20,"$lt":21}}',
    "0.01%": '{"user":"u7"}',
}

Step = Callable[[int], object]


@dataclass(frozen=True)
class Setting:
    build: Path
    folder: Path
    corpus: Corpus
    bounds: Bounds


@dataclass(frozen=True)
class Share:
    """What a step gives if it did only this much of its job."""

    done: float


@dataclass(frozen=True)
class Row:
    """`prepare` is given the stage, and is not timed; the step that it gives is."""

    name: str
    covers: str
    prepare: Callable[[Any], Step]
    bound: Callable[[Bounds], Bound]
    growth: float = math.inf
    most_steps: int = 1000
    types: Sequence[str] = ANY
    needed: bool = False  # By later rows, so that it runs even if it is not chosen.
    smallest_only: bool = False  # The number of items does not bear on it.


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int
    bound: Bound


class Stage:
    """What a surface's rows work on, and the process whose memory they take."""

    pid: int | None = None

    def __init__(self, setting: Setting) -> None:
        self.build, self.folder, self.corpus = setting.build, setting.folder, setting.corpus
        self.kind, self.n = setting.corpus.kind, setting.corpus.n

    def close(self) -> None:
        pass

    def _status_bytes(self, field: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text() if self.pid else f"{field}: 0"
        return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])

    def reset_peak(self) -> int:
        if self.pid:
            Path(f"/proc/{self.pid}/clear_refs").write_text("5")
        return self._status_bytes("VmRSS")

    def peak(self) -> int:
        return self._status_bytes("VmHWM")

    def some_id(self, i: int) -> int:
        """Gives different rows, far apart, for the first `n` values of `i`."""
        return i * 7919 % self.n


def mean_seconds(step: Step, most_steps: int) -> float:
    start, done = time.perf_counter(), 0.0
    for i in range(most_steps):
        result = step(i)
        done += result.done if isinstance(result, Share) else 1
        if (elapsed := time.perf_counter() - start) > SECONDS_A_ROW:
            break
    return elapsed / done


@dataclass(frozen=True)
class Surface:
    name: str
    stage: Callable[[Setting], Stage]
    rows: Sequence[Row]

    def time(self, setting: Setting, pattern: str) -> Iterator[tuple[Row, Timing]]:
        corpus = setting.corpus
        rows = [
            row
            for row in self.rows
            if corpus.kind.type in row.types and not (row.smallest_only and corpus.n > 100)
        ]
        chosen = [row for row in rows if re.search(pattern, f"{self.name}: {row.name}")]
        if not chosen:
            return
        stage = self.stage(setting)
        try:
            for row in (row for row in rows if row.needed or row in chosen):
                step = row.prepare(stage)
                before = stage.reset_peak()
                seconds = mean_seconds(step, min(row.most_steps, corpus.kind.spare))
                peak = max(stage.peak() - before, 0)
                setting.bounds.timed[f"{self.name}: {row.name}"] = seconds
                if row in chosen:
                    yield row, Timing(seconds, peak, row.bound(setting.bounds))
                if row is chosen[-1]:
                    break
        finally:
            stage.close()
