"""Dense SRP hashing against FAISS IndexLSH, with the same bits a vector and the same threads.

Each tool turns 20,000 base vectors into sign bits in one call: `cistern_hash` with tables of 16
bits over all dimensions, and `sa_encode` with a random rotation. No search follows, so there is no
recall. Times are the best of five interleaved rounds.
"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import faiss
from threadpoolctl import threadpool_limits

from .. import cache, report
from ..data import Dataset
from ..engine import Collection, Items
from ..measure import Trial, race

N_VECTORS = 20_000
TABLE_BITS = 16


def row(data: Dataset, build: Path | None, bits: int, threads: int) -> list[object]:
    vectors = data.base[:N_VECTORS]
    peer = faiss.IndexLSH(vectors.shape[1], bits, True, False)
    trials = [Trial("FAISS", "", 1, partial(peer.sa_encode, vectors), count=N_VECTORS)]
    with ExitStack() as stack, threadpool_limits(threads):
        if build:
            items = Items("dense", vectors)
            collection = Collection(
                build,
                data,
                threads=threads,
                items=items,
                family="srp",
                tables=bits // TABLE_BITS,
                hashes=TABLE_BITS,
                sparsity=1,
            )
            stack.enter_context(collection)
            trials.append(Trial("Cistern", "", 1, partial(collection.hash, items), count=N_VECTORS))
        race(trials)
    theirs, ours = trials[0].each, trials[-1].each
    beside = (report.figure(1 / ours), report.ratio(theirs, ours)) if build else ("", "")
    return [bits, threads, report.figure(1 / theirs), *beside]


def run(data: Dataset, build: Path | None) -> None:
    headers = ("Bits", "Threads", "IndexLSH, vectors/s", "Cistern, vectors/s", "To IndexLSH")
    all_threads = sorted({1, cache.CORES})
    rows = [row(data, build, bits, threads) for bits in (256, 1024) for threads in all_threads]
    report.table(f"SRP hashing: {data.name}", headers, rows)
