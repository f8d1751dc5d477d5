"""The forest against scikit-learn's, on Fashion-MNIST's 60,000 training and 10,000 test images.

Every tool has all cores. Cistern runs with its defaults, on the CPU and on a GPU if there is one;
its times are the best of five, and run from stored items to a forest that serves, and from floats
to labels with probabilities. scikit-learn runs once for each size of forest, up to its default of
100 trees, with its defaults otherwise. The fair ratio is to its quickest row that reaches 0.87.

Then the share of each test image's ten nearest that have its label, by each measure.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from .. import cache, learning, report, structs
from ..data import Dataset
from ..engine import Collection, Items
from ..learning import Labelled
from ..measure import REPEATS, K, cost, timed

TREES = (25, 50, 100)


@dataclass(frozen=True)
class Result:
    tool: str
    setting: str
    accuracy: float
    training: float
    classifying: float


def peers(taught: Labelled, tested: Labelled) -> Iterator[Result]:
    """A larger forest adds trees to the one before, and takes the time of both."""
    for kind in (ExtraTreesClassifier, RandomForestClassifier):
        forest, training = kind(n_jobs=cache.CORES, random_state=0, warm_start=True), 0.0
        for trees in TREES:
            training += cost(partial(forest.set_params(n_estimators=trees).fit, *taught)).wall
            classifying = min(cost(partial(forest.predict, tested[0])).wall for _ in range(REPEATS))
            accuracy = forest.score(*tested)
            yield Result(kind.__name__, f"{trees} trees", accuracy, training, classifying)


def ours(collection: Collection, tested: Labelled) -> Result:
    queries = Items("dense", tested[0])
    runs = [timed(partial(learning.train, collection)) for _ in range(REPEATS)]
    classify = partial(learning.classify, collection, queries)
    forest, device = runs[0][0].forest, runs[0][0].device.decode()
    return Result(
        f"Cistern, {device}",
        f"{forest.trees} trees; held out {forest.accuracy:.4f}; model {forest.model:016x}",
        float(np.mean(tested[1] == classify())),
        min(spent.wall for _, spent in runs),
        min(cost(partial(classify, read=False)).wall for _ in range(REPEATS)),
    )


def print_results(results: list[Result]) -> None:
    def row(result: Result) -> list[str]:
        times = report.figure(result.training), report.figure(result.classifying * 1e3)
        training = report.ratio(result.training, results[0].training)
        classifying = report.ratio(result.classifying, results[0].classifying)
        return [
            result.tool,
            result.setting,
            f"{result.accuracy:.4f}",
            *times,
            training,
            classifying,
        ]

    headers = ("Tool", "Setting", "Test accuracy", "Training, s", "Classifying, ms")
    ratios = ("First row to it, training", "Classifying")
    report.table(f"Forest: fashion, {cache.CORES} cores", (*headers, *ratios), map(row, results))


def print_kinship(collection: Collection, taught: Labelled, tested: Labelled) -> None:
    queries, rows = Items("dense", tested[0]), []
    for name, measure in (("Euclidean distance, exact", 0), ("forest", learning.BY_FOREST)):
        options = structs.SearchOptions(k=K, recall=1, measure=measure)
        pairs = zip(collection.search(queries, options), tested[1], strict=True)
        alike = sum(int(np.sum(taught[1][answer.rows] == label)) for answer, label in pairs)
        each = cost(collection.runner("batched", queries, options)).wall / len(tested[1])
        rows.append((name, f"{alike / K / len(tested[1]):.4f}", report.figure(each * 1e6)))
    headers = ("Measure", "Of the ten nearest, with the query's label", "µs a query, batched")
    report.table("Neighbours of the same kind: fashion", headers, rows)


def run(data: Dataset, build: Path | None) -> None:
    taught, tested = learning.fashion("train"), learning.fashion("t10k")
    items = Items("dense", taught[0]).grouped(taught[1])
    results: dict[str, Result] = {}
    with ExitStack() as stack:
        for device in ("auto", "cpu"):
            if not build or "Cistern, cpu" in results:
                break
            collection = Collection(build, data, threads=cache.CORES, device=device, items=items)
            result = ours(stack.enter_context(collection), tested)
            results[result.tool] = result
        print_results([*results.values(), *peers(taught, tested)])
        if build:
            print_kinship(collection, taught, tested)
