"""Statistics with the covariance matrix against NumPy, on the same vectors and all cores.

Both work in float64 from float32 rows. NumPy gets its quickest forms: it centres once for both the
variance and the matrix, which is one BLAS call, and takes medians along the rows of a transposed
copy. It is also timed without the medians, which Cistern always finds. Times are the best of five
interleaved rounds, and the results must agree.
"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from .. import cache, learning, report
from ..data import Dataset, Matrix
from ..engine import Collection
from ..measure import Trial, race


def moments(rows: Matrix) -> dict[str, NDArray[np.float64]]:
    mean = rows.mean(axis=0, dtype=np.float64)
    centred = rows - mean
    products = centred.T @ centred
    variance, matrix = products.diagonal() / len(rows), products / (len(rows) - 1)
    return {"mean": mean, "variance": variance, "stdev": np.sqrt(variance), "matrix": matrix}


def everything(rows: Matrix) -> dict[str, NDArray[np.float64]]:
    median = np.median(np.ascontiguousarray(rows.T), axis=1, overwrite_input=True)
    return moments(rows) | {"median": median}


def run(data: Dataset, build: Path | None) -> None:
    rows = np.array(data.base)
    trials = [
        Trial("NumPy", "", 1, partial(everything, rows)),
        Trial("NumPy, without medians", "", 1, partial(moments, rows)),
    ]
    with ExitStack() as stack, threadpool_limits(cache.CORES):
        if build:
            collection = stack.enter_context(Collection(build, data, threads=cache.CORES))
            trials.append(Trial("Cistern", "", 1, partial(learning.statistics, collection)))
            found = learning.statistics(collection)
            for name, expected in everything(rows).items():
                np.testing.assert_allclose(found[name], expected, rtol=1e-7, atol=1e-9)
        race(trials)
    ours = trials[-1].seconds
    table = [
        (t.tool, report.figure(t.seconds * 1e3), report.ratio(t.seconds, ours) if build else "")
        for t in trials
    ]
    report.table(f"Statistics: {data.name}", ("Tool", "ms", "Cistern to it"), table)
