"""`cistern graph` against PyNNDescent: every item's 10 nearest, on all cores.

Cistern runs file to file with its default recall of 0.95. PyNNDescent starts from a matrix in
memory, already compiled, and keeps the fewest neighbours that reach 0.95 among the best 10; if none
tried does, the last is shown. It runs once and is cached. Text also has the exact inverted index,
from token ids, with its layout left out of the time. Recall is by brute force on 1,000 rows.
"""

import json
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

from .. import cache, command, report
from ..data import Dataset, Matrix, Rows
from ..inverted import InvertedIndex
from ..measure import K, padded, share_found, timed
from ..report import Job

N_SAMPLES = 1000
TARGET = 0.95
NEIGHBOURS = {"fashion": (11, 13, 15), "glosses": (38, 44)}  # On glosses, 22 gives 0.87.


def judge(data: Dataset) -> Callable[[Rows], float]:
    """Gives the function that finds a graph's recall. A row may list itself, which is ignored."""
    rows = data.sample(N_SAMPLES)
    truth = cache.value(
        f"{data.name}/graph", lambda: data.best_scores(data.base[rows], data.base, K + 1).tolist()
    )

    def recall(graph: Rows) -> float:
        others = [[other for other in graph[row] if other != row][:K] for row in rows]
        return share_found(data, "base", rows, padded(others), np.array(truth)[:, 1:])

    return recall


def descent(data: Dataset, matrix: Matrix, neighbours: int) -> Rows:
    from pynndescent import NNDescent

    index = NNDescent(
        matrix, data.metric, n_neighbors=neighbours, random_state=1, n_jobs=cache.CORES
    )
    return np.asarray(index.neighbor_graph[0])


def pynndescent(data: Dataset) -> Job:
    matrix = data.base
    if data.type != "dense":
        matrix = csr_matrix((matrix.data, matrix.indices.astype(np.int32), matrix.indptr))
    descent(data, matrix[:2000], K)  # Compiles it.
    recall = judge(data)

    for neighbours in NEIGHBOURS[data.name]:
        graph, spent = timed(partial(descent, data, matrix, neighbours))
        if recall(graph) >= TARGET:
            break
    return Job.of("PyNNDescent", f"{neighbours} neighbours", recall(graph), spent)


def cistern(data: Dataset, build: Path) -> Job:
    arguments: list[str | Path] = [data.folder / "base.npy", "--metric", data.metric]
    if data.type == "text":
        arguments = [data.folder / "base.txt", "--shingle", data.shingle]
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as scratch:
        output = Path(scratch, "graph.ndjson")
        usage = command.run(build, output, "graph", *arguments, "-k", str(K))
        lines = [json.loads(line) for line in output.read_bytes().splitlines()]
    row_of = {line["id"]: row for row, line in enumerate(lines)}
    graph = padded([[row_of[match["id"]] for match in line["matches"]] for line in lines])
    return Job.of("Cistern", "", judge(data)(graph), usage.cost)


def run(data: Dataset, build: Path | None) -> None:
    best = cache.value(f"peers/graph/{data.name}", lambda: asdict(pynndescent(data)))
    jobs = [Job(**best)]
    if data.type == "text":
        jobs += InvertedIndex(data.base, data.base).jobs(judge(data), K + 1)
    if build:
        jobs.append(cistern(data, build))
    report.jobs(f"Graph: {data.name}, k = {K}", jobs)
