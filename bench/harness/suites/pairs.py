"""All pairs at a threshold, from a default collection on all cores, against brute force.

Brute force finds every pair that one of 8,000 sampled rows is in, and recall is the share of those
that Cistern reports. Every reported pair that a sampled row is in, and that brute force lacks, is
false. The time is for the whole join, and includes reading the pairs in Python.
"""

from pathlib import Path

from .. import cache, report
from ..data import Dataset
from ..engine import Collection
from ..measure import timed

N_SAMPLES = 8000
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
HEADERS = ("Threshold", "Pairs", "True in sample", "Recall", "False in sample", "Seconds")


def row(
    collection: Collection, matches: list[tuple[int, int, float]], threshold: float
) -> list[str]:
    pairs, spent = timed(lambda: list(collection.pairs(threshold)))
    sample = set(collection.data.sample(N_SAMPLES).tolist())
    found = {frozenset(pair) for pair in pairs if not sample.isdisjoint(pair)}
    true = {frozenset((a, b)) for a, b, score in matches if score >= threshold}
    counts = f"{len(pairs):,}", f"{len(true):,}", f"{len(found & true) / max(len(true), 1):.4f}"
    return [str(threshold), *counts, str(len(found - true)), report.figure(spent.wall)]


def run(data: Dataset, build: Path | None) -> None:
    matches = data.sample_matches(N_SAMPLES, THRESHOLDS[0])
    if build:
        with Collection(build, data, threads=cache.CORES) as collection:
            rows = [row(collection, matches, threshold) for threshold in THRESHOLDS]
        report.table(f"Pairs: {data.name}", HEADERS, rows)
