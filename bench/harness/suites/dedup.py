"""`cistern dedup` against datasketch and rensa, file to file, at Jaccard 0.8.

The input is a data set's first 200,000 records, as lines. The peers use the same shingles, 128
permutations and their batch calls, and their time leaves out starting Python. They take shingles
from Python, so a second row gives each one's time without shingling. Peers run once and are cached.

An exact inverted index judges each output. A drop is right if a kept record matches it, and a kept
record is missed if an earlier kept one does. Recall is right drops over those and the missed.

On `lines`, Cistern also runs alone on 500,000 and 5,000,000 records, for growth and peak memory.
"""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import compress, islice
from pathlib import Path

import numpy as np
from datasketch import MinHash, MinHashLSH
from rensa import RMinHash, RMinHashDeduplicator

from .. import cache, command, report
from ..data import Dataset, write_lines
from ..inverted import InvertedIndex, Options
from ..measure import Cost, cost
from ..report import Job
from ..shingle import Shingler

THRESHOLD = 0.8
MOST_RECORDS = 200_000
GROWTH = (500_000, 5_000_000)
PERMUTATIONS = 128
BATCH = 1000

Batches = Iterable[list[set[str]]]
Deduplicator = Callable[[Batches], Iterator[list[bool]]]  # Says which records to keep.


def datasketch(batches: Batches) -> Iterator[list[bool]]:
    index, n_kept = MinHashLSH(THRESHOLD, PERMUTATIONS), 0
    for batch in batches:
        keep = []
        for sketch in MinHash.bulk(([*map(str.encode, s)] for s in batch), num_perm=PERMUTATIONS):
            keep.append(not index.query(sketch))
            if keep[-1]:
                index.insert(n_kept, sketch, check_duplication=False)
                n_kept += 1
        yield keep


def rensa(batches: Batches) -> Iterator[list[bool]]:
    index = RMinHashDeduplicator(THRESHOLD, PERMUTATIONS, True, 16)
    for n, batch in enumerate(batches):
        sketches = RMinHash.from_token_sets([*map(list, batch)], PERMUTATIONS, 42)
        yield index.add_pairs([(str(n * BATCH + i), sketch) for i, sketch in enumerate(sketches)])


def judge(data: Dataset, source: Path, output: Path) -> tuple[str, float]:
    """Gives what was dropped, in words, and the recall."""
    with source.open("rb") as records, output.open("rb") as kept_records:
        flags, wanted = [], next(kept_records, None)
        for record in records:
            flags.append(record == wanted)
            wanted = next(kept_records, None) if flags[-1] else wanted
    if wanted is not None:
        raise RuntimeError(f"the output has a record that the input lacks: {wanted[:80]!r}")
    kept, tokens = np.array(flags), data.base[: len(flags)]
    found = InvertedIndex(tokens[kept], tokens).search(Options(32, cache.CORES, THRESHOLD, 0.5))
    right = np.sum(found[~kept, 0] >= 0)
    earlier = (found[kept] >= 0) & (found[kept] < np.arange(kept.sum())[:, None])
    dropped = np.sum(~kept)
    return f"{dropped:,} dropped, {dropped - right:,} wrongly", right / (
        right + earlier.any(1).sum()
    )


def peer_jobs(data: Dataset, peer: Deduplicator, source: Path, output: Path) -> list[Job]:
    shingler, shingling = Shingler(data.shingle), 0.0
    batch: list[str] = []

    def batches(lines: Iterable[str]) -> Batches:
        nonlocal batch, shingling
        while batch := list(islice(lines, BATCH)):
            start = time.process_time()
            sets = [*map(shingler, batch)]
            shingling += time.process_time() - start
            yield sets

    def copy() -> None:
        with source.open(encoding="utf-8") as lines, output.open("w", encoding="utf-8") as file:
            for keep in peer(batches(lines)):
                file.writelines(compress(batch, keep))

    whole = cost(copy)
    rest = Cost(whole.wall - shingling, whole.cpu - shingling)
    verdict = judge(data, source, output)
    name = peer.__name__
    return [Job.of(name, *verdict, whole), Job.of(f"{name}, without shingling", *verdict, rest)]


def dedup(build: Path, data: Dataset, source: Path, output: Path) -> command.Usage:
    options = "--shingle", data.shingle, "--threshold", str(THRESHOLD)
    return command.run(build, output, "dedup", source, *options)


def report_growth(build: Path, data: Dataset, source: Path, output: Path) -> None:
    rows, walls = [], []
    for n in GROWTH:
        write_lines(source, data.texts("base", n))
        usage = dedup(build, data, source, output)
        kept = output.read_bytes().count(b"\n")
        walls.append(usage.cost.wall)
        figures = n, kept, walls[-1], usage.peak_bytes / 1e6, usage.peak_bytes / kept
        rows.append([*map(report.figure, figures), report.ratio(walls[-1], walls[0])])
    headers = ("Records", "Kept", "Seconds", "Peak MB", "Bytes a kept record", "Time to the first")
    report.table(f"Dedup growth: {data.name}", headers, rows)


def run(data: Dataset, build: Path | None) -> None:
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as scratch:
        source, output = Path(scratch, "records.txt"), Path(scratch, "kept.txt")
        write_lines(source, data.texts("base", MOST_RECORDS))
        cached = cache.value(
            f"peers/dedup/{data.name}",
            lambda: [
                asdict(job)
                for peer in (datasketch, rensa)
                for job in peer_jobs(data, peer, source, output)
            ],
        )
        jobs = [Job(**job) for job in cached]
        if build:
            usage = dedup(build, data, source, output)
            jobs.append(Job.of("Cistern", *judge(data, source, output), usage.cost))
        report.jobs(f"Dedup: {data.name}, threshold {THRESHOLD}", jobs)
        if build and data.name == "lines":
            report_growth(build, data, source, output)
