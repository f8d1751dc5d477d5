"""Top 10 of sets and sparse vectors, one query at a time on one thread, against exact search.

The peer is the inverted index in bench/inverted.c at its fastest pruning, with postings alone and
with bitmaps for common tokens. It is given token ids, ready sorted, where Cistern starts from raw
text. Cistern runs with its default index and with `family: minhash` (TF-IDF: the default alone),
at the least `recall` option that measures 0.9 on the 1,000 held-out queries. Both loop in C. Times
are the best of five interleaved rounds.
"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from .. import cache, report
from ..data import Dataset
from ..engine import Collection
from ..inverted import InvertedIndex
from ..measure import MODES, K, race, top_recall

TARGET = 0.9


def run(data: Dataset, build: Path | None) -> None:
    index = InvertedIndex(data.base, data.queries, weighted=data.type == "sparse")
    trials = index.trials(partial(top_recall, data), K)
    with ExitStack() as stack:
        for family in ("", "minhash") if data.type == "text" else ("",):
            if build:
                collection = Collection(build, data, threads=cache.CORES, family=family)
                trials += stack.enter_context(collection).top_trials(TARGET, MODES[:1])
        race(trials)
    also_against = "inverted index" if data.type == "text" else ""
    report.trials(f"Top 10: {data.name}, recall {TARGET}", trials, also_against)
