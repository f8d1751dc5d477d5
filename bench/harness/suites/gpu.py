"""Batches and graphs on a GPU, beside Cistern on the CPU's cores and peers on the same card.

It needs PyTorch with CUDA, and faiss-gpu in place of faiss-cpu. bench/run installs neither: add
them to the environment in the cache. Every time runs from ordinary host memory to host memory.

Search: a million vectors, and up to 100,000 held-out queries in one call. The vectors of `lines`
are its TF-IDF rows in 384 dimensions, by latent semantic analysis. Cistern and FAISS run at the
least effort that measures a recall of 0.95 on 2,000 of the queries, against float64 brute force.
PyTorch multiplies in float16 and takes `topk`. Indexes are already on the card, and times are the
best of three interleaved rounds.

Graphs: one run, from the first write to the last neighbour, with recall measured on every 1000th
row. Hashing: 200,000 random vectors in one call; PyTorch packs its signs into bytes on the card.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from .. import cache, native, report
from ..data import MOST_ROWS, Dataset, Matrix, Rows
from ..engine import EFFORTS, Collection, Items, recall_option, route, search_options
from ..measure import TIE, K, Trial, least_effort, padded, race, timed

MOST_QUERIES = 100_000
N_JUDGED = 2000
GRAPH_STEP = 1000
LARGE_WRITE = 1 << 17
LSA_DIM = 384
TORCH_BLOCK = 2048
FAISS_LAYOUTS = ("IVF4096,Flat", "IVF4096,SQ8")
FAISS_PROBES = range(1, 1025)
FAISS_SAMPLE = 250_000
N_HASHED, HASHED_DIM, HASHED_BITS = 200_000, 768, 1024
DEVICES = ("cpu", "auto")

Judge = Callable[[Rows], float]


class Loaded(Collection):
    """Takes its items in writes as large as those of `cistern graph`."""

    upsert_batch = LARGE_WRITE


def tool(device: str, threads: int = cache.CORES) -> str:
    return f"Cistern, {threads} cores" if device == "cpu" else "Cistern, GPU"


def on_card(sparse: Matrix) -> Any:
    matrix = sparse.tocoo()
    rows = torch.sparse_coo_tensor(np.array([matrix.row, matrix.col]), matrix.data, matrix.shape)
    return rows.cuda().coalesce()


def embed(lines: list[str]) -> Matrix:
    vectorizer = TfidfVectorizer(token_pattern=r"[^\W_]+", min_df=2, dtype=np.float32)
    rows = on_card(vectorizer.fit_transform(lines))
    torch.manual_seed(1)
    vectors = rows @ torch.svd_lowrank(rows, LSA_DIM)[2]
    return torch.nn.functional.normalize(vectors[vectors.norm(dim=1) > 0]).cpu().numpy()


def dense_judge(base: Matrix, queries: Matrix, k: int = K) -> Judge:
    """Distances also rank unit vectors by cosine. A tie with the k-th counts as found."""
    rows, asked = (torch.from_numpy(part).cuda().double() for part in (base, queries))
    nearest = [torch.cdist(some, rows).topk(k, largest=False)[0] for some in asked.split(100)]
    kth = torch.cat(nearest)[:, -1:] * (1 + TIE) + TIE

    def recall(found: Rows) -> float:
        at = torch.from_numpy(found).cuda()
        near = (rows[at] - asked[:, None]).norm(dim=2) <= kth
        return float((near & (at >= 0)).double().mean())

    return recall


def set_judge(base: Matrix, step: int) -> Judge:
    """Judges the neighbours of every `step`-th row by Jaccard. Sharing nothing is no match."""
    used = np.unique(base[::step].indices)
    rows = on_card(base[:, used])
    sizes = torch.from_numpy(np.diff(base.indptr)).cuda().double()
    common = (rows @ torch.from_numpy(base[::step][:, used].T.toarray()).cuda()).T
    scores = common / (sizes + sizes[::step, None] - common)
    best = scores.topk(K + 1)[0][:, 1:].cpu().numpy()

    def recall(found: Rows) -> float:
        theirs = scores.gather(1, torch.from_numpy(found).cuda().clamp(min=0)).cpu().numpy()
        return float(((theirs >= best[:, -1:]) & (found >= 0)).sum() / (best > 0).sum())

    return recall


def torch_trial(base: Matrix, queries: Matrix, judge: Judge) -> Trial:
    """Scaled to about length 1, with half of each row's square as a bias, so that fp16 holds it."""
    scale = 1 / float(np.linalg.norm(base[:N_JUDGED], axis=1).mean())
    rows = torch.from_numpy(base).cuda() * scale
    halves, rows = (rows.square().sum(dim=1) / -2).half(), rows.half()
    linear = torch.nn.functional.linear

    def search() -> Rows:
        blocks = (torch.from_numpy(queries).cuda() * scale).half().split(TORCH_BLOCK)
        return torch.cat([linear(b, rows, halves).topk(K)[1] for b in blocks]).cpu().numpy()

    return Trial(
        "PyTorch", "exact, float16", judge(search()[:N_JUDGED]), search, count=len(queries)
    )


def faiss_trials(base: Matrix, queries: Matrix, judge: Judge) -> Iterator[Trial]:
    resources = faiss.StandardGpuResources()

    def trial(layout: str) -> Trial:
        index = faiss.index_cpu_to_gpu(resources, 0, faiss.index_factory(base.shape[1], layout))
        index.referenced_objects = [resources]
        index.train(base[:: len(base) // FAISS_SAMPLE].copy())
        index.add(base)

        def recall_at(probes: int) -> float:
            index.nprobe = probes
            return judge(index.search(queries[:N_JUDGED], K)[1])

        probes = least_effort(recall_at, 0.95, FAISS_PROBES) or FAISS_PROBES[-1]
        run = partial(index.search, queries, K)
        setting = f"{layout}, nprobe {probes}"
        return Trial("FAISS-GPU", setting, recall_at(probes), run, count=len(queries))

    return map(trial, FAISS_LAYOUTS)


def cistern_trial(collection: Collection, name: str, queries: Matrix, judge: Judge) -> Trial:
    every, judged = Items("dense", queries), Items("dense", queries[:N_JUDGED])
    collection.runner("batched", every, search_options())()  # Lets `auto` upload the index.

    def recall_at(effort: int) -> float:
        answers = collection.search(judged, search_options(recall_option(effort)))
        return judge(padded([answer.rows for answer in answers]))

    effort = least_effort(recall_at, 0.95, EFFORTS) or EFFORTS[-1]
    options = search_options(recall_option(effort))
    answers = collection.search(judged, options)
    share = np.mean([answer.device == "opencl" for answer in answers])
    setting = f"recall {options.recall}; {route(answers, collection.count)}; GPU {share:.1%}"
    run = collection.runner("batched", every, options)
    return Trial(name, setting, recall_at(effort), run, count=len(queries))


def search(data: Dataset, build: Path, vectors: Matrix) -> None:
    order = np.random.default_rng(1).permutation(len(vectors))
    base, queries = vectors[np.sort(order[:MOST_ROWS])], vectors[order[MOST_ROWS:][:MOST_QUERIES]]
    judge, items = dense_judge(base, queries[:N_JUDGED]), Items("dense", base)
    load = partial(Loaded, build, data, kind="dense", items=items)
    with load(threads=cache.CORES) as cpu, load(threads=cache.CORES, device="auto") as gpu:
        trials = [
            torch_trial(base, queries, judge),
            *faiss_trials(base, queries, judge),
            cistern_trial(cpu, tool("cpu"), queries, judge),
            cistern_trial(gpu, tool("auto"), queries, judge),
        ]
        race(trials, 3)
        title = f"Top {K}, {len(queries):,} queries: {data.name}"
        report.trials(f"{title}, on {torch.cuda.get_device_name()}", trials, tool("cpu"))
        batch_sizes(data, (cpu, gpu), queries)


def batch_sizes(data: Dataset, collections: tuple[Collection, ...], queries: Matrix) -> None:
    """What `auto` makes of smaller batches, at the default recall."""

    def row(size: int) -> list[object]:
        items = Items("dense", queries[:size])
        runs = (each.runner("batched", items, search_options()) for each in collections)
        trials = [Trial("", "", 1, run) for run in runs]
        race(trials, 9)
        return [size, *(report.figure(trial.seconds * 1e3) for trial in trials)]

    rows = map(row, (1, 16, 128, 512, 2048, 8192))
    report.table(f"Milliseconds a batch: {data.name}", ("Queries", *DEVICES), rows)


def scaling(data: Dataset, build: Path) -> None:
    base, queries = Items("dense", data.base[:MOST_ROWS]), Items("dense", data.base[MOST_ROWS:])

    def rates() -> Iterator[list[object]]:
        alone = 0.0
        for threads in sorted({1, cache.CORES // 2 or 1, cache.CORES}):
            with Loaded(build, data, threads=threads, items=base) as collection:
                trial = Trial("", "", 1, collection.runner("batched", queries, search_options()))
                race([trial], 2)
            alone = alone or trial.seconds
            rate = report.figure(len(queries.array) / trial.seconds)
            yield [threads, rate, report.ratio(alone, trial.seconds)]

    report.table(f"Batch search on the CPU: {data.name}", ("Threads", "Queries/s", "To 1"), rates())


def graphs(data: Dataset, build: Path, recall: float, judge: Judge) -> None:
    items, rows = Items.of(data, "base"), []
    native.library("singly")  # Or the first graph would wait for the compiler.
    for device in DEVICES:
        with Loaded(build, data, threads=cache.CORES, device=device, items=items) as collection:
            found, cost = timed(partial(collection.graph, search_options(recall), GRAPH_STEP))
        seconds = collection.build_cost.wall, cost.wall, collection.build_cost.wall + cost.wall
        rows.append([tool(device), f"{judge(found):.3f}", *map(report.figure, seconds)])
    headers = ("Tool", "Recall", "Build, s", "Graph, s", "Total, s")
    report.table(
        f"Graph of {len(items.array):,}, k = {K}, recall {recall}: {data.name}", headers, rows
    )


def hashing(data: Dataset, build: Path) -> None:
    vectors = np.random.default_rng(1).standard_normal((N_HASHED, HASHED_DIM), np.float32)
    planes = torch.randn(HASHED_DIM, HASHED_BITS, device="cuda").half()
    places = (1 << torch.arange(8, device="cuda")).byte()

    def peer() -> Any:
        signs = torch.from_numpy(vectors).cuda().half() @ planes > 0
        return (signs.view(N_HASHED, -1, 8) * places).sum(dim=2, dtype=torch.uint8).cpu()

    index: dict[str, Any] = {"tables": HASHED_BITS // 32, "hashes": 32, "sparsity": 1}
    few, items = Items("dense", vectors[:N_JUDGED]), Items("dense", vectors)
    load = partial(Collection, build, data, threads=cache.CORES, items=few, family="srp", **index)
    with load() as cpu, load(device="auto") as gpu:
        runs: dict[str, Callable[[], object]] = {"PyTorch": peer}
        runs[tool("cpu")] = partial(cpu.hash, items)
        runs[tool("auto")] = partial(gpu.hash, items)
        trials = [Trial(name, "", 1, run, count=N_HASHED) for name, run in runs.items()]
        race(trials)
    report.trials(f"SRP, {HASHED_DIM} dimensions to {HASHED_BITS:,} bits", trials)


def run(data: Dataset, build: Path | None) -> None:
    if not build:
        return
    if data.type == "text":
        vectors = embed(data.texts("base", MOST_ROWS + MOST_QUERIES))
        search(replace(data, metric="cosine"), build, vectors)
        graphs(data, build, 0.9, set_judge(data.base, GRAPH_STEP))
        return
    search(data, build, data.base)
    graphs(data, build, 0.95, dense_judge(data.base, data.base[::GRAPH_STEP].copy(), K + 1))
    hashing(data, build)
    scaling(data, build)
