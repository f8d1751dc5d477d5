"""Times every route, command and public call, for each kind of item, beside a peer or a bound.

The items are described in corpus.py and the bounds in bounds.py. Everything runs on one core, as
the bounds do, and every write is durable. A short job is repeated with other arguments for a
fifth of a second, and its mean is given. A walk stops after two seconds, and its time is scaled by
the share of items that it has passed.

"Peak" is how far the resident memory rose during a row. "Growth" is the factor in time for ten
times the items, between the two largest sizes. A figure past its limit is in bold: 3 times the
bound; a growth of 15 for a load, 12 for a search, and 5 for an unfiltered search from the tables.

The suite refuses to start if a route, a command or a public call has no row.
"""

import json
import math
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import cache, report
from ...report import figure
from . import calls, commands, routes
from .bounds import Bounds, Machine
from .corpus import KINDS, Corpus
from .rows import Row, Setting, Timing

SIZES = (100, 10_000, 1_000_000)
MOST_TIMES_THE_BOUND = 3
SURFACES = (calls.SURFACE, routes.SURFACE, commands.SURFACE)
TIMED_ELSEWHERE = {"POST /v1/shard"}  # Only nodes send it; see the suite `cluster`.


@dataclass(frozen=True)
class Choice:
    kinds: Sequence[str]
    sizes: Sequence[int]
    rows: str


def interface(build: Path) -> set[str]:
    header = (cache.REPOSITORY / "include/cistern.h").read_text()
    paths = json.loads((cache.REPOSITORY / "src/server/openapi.json").read_text())["paths"]
    usage = subprocess.check_output([build / "cistern", "--help"], text=True)
    return {
        *re.findall(r"^CISTERN_API [^(]*\bcistern_(\w+)\(", header, re.MULTILINE),
        *(f"cistern {name}" for name in re.findall(r"^  (\w+) ", usage, re.MULTILINE)),
        *(
            f"{method.upper()} {path.replace('/v1/collections/{name}', 'C')}"
            for path, methods in paths.items()
            for method in methods.keys() - {"parameters"}
        ),
    }


def check_coverage(build: Path) -> None:
    rows = (row for surface in SURFACES for row in surface.rows)
    covered = {name for row in rows for name in row.covers.split(", ")} | TIMED_ELSEWHERE
    if unmatched := covered ^ interface(build):
        raise SystemExit(f"everything: rows and the interface differ in {sorted(unmatched)}")


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return "-"
    unit, size = next((u for u in (("s", 1), ("ms", 1e-3)) if seconds >= u[1]), ("µs", 1e-6))
    return f"{figure(seconds / size)} {unit}"


def factor(value: float, limit: float) -> str:
    text = "-" if math.isnan(value) else figure(value)
    return f"**{text}**" if value > limit else text


def cells(row: Row, timings: dict[int, Timing], sizes: Sequence[int]) -> Iterator[str]:
    *smaller, most = timings
    last, growth = timings[most], math.nan
    if smaller:
        growth = (last.seconds / timings[smaller[-1]].seconds) ** (
            1 / math.log10(most / smaller[-1])
        )
    for n in sizes:
        timing = timings.get(n)
        yield duration(timing.seconds) if timing else ""
        yield factor(timing.seconds / timing.bound.seconds, MOST_TIMES_THE_BOUND) if timing else ""
    yield from (last.bound.name, f"{last.peak_bytes / 2**20:,.0f}", factor(growth, row.growth))


def time_kind(kind: str, build: Path, machine: Machine, choice: Choice) -> None:
    sizes = sorted({min(n, KINDS[kind].most) for n in choice.sizes})
    results: dict[tuple[str, Row], dict[int, Timing]] = {}
    for n in sizes:
        cache.log(f"everything: {n:,} items of {kind}")
        corpus = Corpus(KINDS[kind], n)
        bounds = Bounds(machine, corpus)
        for surface in SURFACES:
            with tempfile.TemporaryDirectory(dir=machine.folder) as folder:
                setting = Setting(build, Path(folder), corpus, bounds)
                for row, timing in surface.time(setting, choice.rows):
                    cache.log(f"  {surface.name}: {row.name}: {duration(timing.seconds)}")
                    results.setdefault((surface.name, row), {})[n] = timing
    by_size = (header for n in sizes for header in (f"{n:,} items", "Over the bound"))
    report.table(
        f"Everything: {kind}",
        ("Row", *by_size, "Bound", "Peak MiB", "Growth"),
        ([f"{name}: {row.name}", *cells(row, t, sizes)] for (name, row), t in results.items()),
    )


def run(build: Path, choice: Choice) -> None:
    check_coverage(build)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as folder:
        machine = Machine(Path(folder))
        for kind in choice.kinds:
            time_kind(kind, build, machine, choice)
    os.sched_setaffinity(0, cores)
