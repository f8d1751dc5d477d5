"""The recall promise: default settings and default `recall`, on the 1,000 held-out queries.

The thresholds are those at which half, and a tenth, of the queries have a match. A query with 100
true matches or more is left out there, as only 100 are known. The descriptions run as text and
also as sets of token ids, so every item type is covered. `Wrong scores` counts matches whose score
differs from one computed here. `Touched` is entries read over items stored. The time is for one
query at a time, on one thread, from a loop in C.
"""

from pathlib import Path

import numpy as np

from .. import cache, report
from ..data import Dataset
from ..engine import Answer, Collection, Items, route, search_options
from ..measure import MODES, K, Trial, padded, pair_scores, race, reaches, top_recall

HEADERS = ("Search", "True answers", "Recall", "Promised", "Wrong scores", "µs a query", "Path")


def checked(
    data: Dataset, answers: list[Answer], threshold: float | None
) -> tuple[int, float, int]:
    """Gives the number of true answers, the recall, and the number of wrong scores."""
    queries = np.arange(len(answers)).repeat([len(answer.rows) for answer in answers])
    rows = np.array([row for answer in answers for row in answer.rows], np.int64)
    scores = pair_scores(data, "queries", queries, rows)
    wrong = int(np.sum(~np.isclose([s for a in answers for s in a.scores], scores, 1e-5, 1e-6)))
    if threshold is None:
        return K * len(answers), top_recall(data, padded([a.rows for a in answers])), wrong
    true = data.sign * data.truth >= data.sign * threshold
    expected = np.where(true[:, -1], 0, true.sum(axis=1))
    found = np.bincount(queries[reaches(data, scores, threshold)], minlength=len(answers))
    return int(expected.sum()), np.minimum(found, expected).sum() / expected.sum(), wrong


def row(collection: Collection, threshold: float | None) -> tuple[object, ...]:
    queries = Items.of(collection.data, "queries", collection.kind)
    options = search_options(threshold=threshold)
    answers = collection.search(queries, options)
    expected, recall, wrong = checked(collection.data, answers, threshold)
    trial = Trial("Cistern", "", recall, collection.runner(MODES[0], queries, options))
    race([trial], 2)
    search, promise = (
        (f"top {K}", 0.95) if threshold is None else (f"threshold {threshold:g}", 0.99)
    )
    time, path = report.figure(trial.each * 1e6), route(answers, collection.count)
    return search, f"{expected:,}", f"{recall:.3f}", promise, wrong, time, path


def run(data: Dataset, build: Path | None) -> None:
    if not build:
        return
    thresholds = (None, data.threshold_met_by(0.5), data.threshold_met_by(0.1))
    for kind in (data.type, "set") if data.name == "descriptions" else (data.type,):
        with Collection(build, data, kind=kind, threads=cache.CORES) as collection:
            rows = [row(collection, threshold) for threshold in thresholds]
        report.table(f"Default recall: {data.name} ({kind}, {data.metric})", HEADERS, rows)
