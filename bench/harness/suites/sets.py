"""Top 10 of sets and sparse vectors, one query at a time on one thread, against exact search.

The peer is the inverted index in bench/inverted.c at its fastest pruning, with postings alone and
with bitmaps for common tokens. It is given token ids, ready sorted, where Cistern starts from raw
text. Cistern runs with its default index and with `family: minhash` (TF-IDF: the default alone),
at the least `recall` option that measures 0.9 on the 1,000 held-out queries. Both loop in C. Times
are the best of five interleaved rounds. A further row takes off Cistern's time for the same queries
to a collection of one item, which is that of cutting them into shingles.
"""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import cache, report
from ..data import Dataset
from ..engine import Collection, Items, search_options
from ..inverted import InvertedIndex
from ..measure import MODES, K, Trial, race, top_recall

TARGET = 0.9


def without_shingling(stack: ExitStack, build: Path, data: Dataset, trial: Trial) -> Trial:
    lone = stack.enter_context(Collection(build, data, items=Items("text", ["lone"])))
    idle = Trial("", "", 0, lone.runner(MODES[0], Items.of(data, "queries"), search_options()))
    race([idle])
    return replace(trial, tool="Cistern, without shingling", overhead=idle.seconds)


def run(data: Dataset, build: Path | None) -> None:
    index = InvertedIndex(data.base, data.queries, weighted=data.type == "sparse")
    trials = index.trials(partial(top_recall, data), K)
    with ExitStack() as stack:
        for family in ("", "minhash") if data.type == "text" else ("",):
            if build:
                collection = Collection(build, data, threads=cache.CORES, family=family)
                trials += stack.enter_context(collection).top_trials(TARGET, MODES[:1])
        if build and data.type == "text":
            trials.append(without_shingling(stack, build, data, trials[-2]))
        race(trials)
    also_against = "inverted index" if data.type == "text" else ""
    report.trials(f"Top 10: {data.name}, recall {TARGET}", trials, also_against)
