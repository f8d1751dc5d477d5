"""Dense threshold search for near-copies, from SRP tables, against an exact scan. One thread.

The threshold is one at which a twentieth of the held-out queries has a match. They have too few
matches to measure a recall of 0.99, so the queries are 4,000 stored vectors, and recall counts
their matches other than themselves, found by brute force. The collection states `family: srp` and
the threshold, and uses the default `recall`. The scan is FAISS IndexFlat's range search. It is
timed on fewer queries, and takes so long that Python's calls do not show.
"""

from contextlib import ExitStack
from pathlib import Path

import faiss
import numpy as np

from .. import report
from ..data import Dataset
from ..engine import Collection, Items, route, search_options
from ..measure import MODES, Trial, race

N_SAMPLES = 4000
SCANNED = {"one at a time": 20, "batched": 500}


def scans(data: Dataset, threshold: float) -> dict[str, Trial]:
    euclidean = data.metric == "euclidean"
    index = (faiss.IndexFlatL2 if euclidean else faiss.IndexFlatIP)(data.base.shape[1])
    index.add(data.base)
    radius = threshold**2 if euclidean else threshold

    def trial(mode: str, count: int) -> Trial:
        queries = data.base[data.sample(N_SAMPLES)[:count]]
        calls = np.split(queries, 1 if mode == "batched" else count)
        return Trial(
            "FAISS IndexFlat",
            "exact",
            1,
            lambda: [index.range_search(batch, radius) for batch in calls],
            count=count,
        )

    return {mode: trial(mode, count) for mode, count in SCANNED.items()}


def tables(collection: Collection, threshold: float) -> dict[str, Trial]:
    data, options = collection.data, search_options(threshold=threshold)
    rows = data.sample(N_SAMPLES)
    queries = Items("dense", data.base[rows])
    answers = collection.search(queries, options)
    found = {int(row): set(answer.rows) for row, answer in zip(rows, answers, strict=True)}
    hits = [other in found[row] for row, other, _ in data.sample_matches(N_SAMPLES, threshold)]
    setting = f"{len(hits):,} true matches; {route(answers, collection.count)}"
    runs = {mode: collection.runner(mode, queries, options) for mode in MODES}
    return {
        mode: Trial(collection.tool, setting, float(np.mean(hits)), run, count=N_SAMPLES)
        for mode, run in runs.items()
    }


def run(data: Dataset, build: Path | None) -> None:
    threshold = data.threshold_met_by(0.05)
    data.sample_matches(N_SAMPLES, threshold)  # Fills the cache, with or without Cistern.
    tools = [scans(data, threshold)]
    with ExitStack() as stack:
        if build:
            collection = Collection(build, data, threshold=threshold, family="srp")
            tools.append(tables(stack.enter_context(collection), threshold))
        for mode in MODES:
            trials = [tool[mode] for tool in tools]
            race(trials, 3)
            report.trials(f"Near-copies: {data.name}, threshold {threshold:g}, {mode}", trials)
