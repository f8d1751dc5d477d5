"""What a cluster costs beside one machine, with every node and PostgreSQL on the same cores.

PostgreSQL has Debian's settings, and is reached over loopback TCP. A load is one NPY request to the
first node, timed until every shard can search it. Memory is the largest node's, once indexed.

Searches go one at a time over a keep-alive connection. Those of 20 items show what the freshness
check and the fan-out add; the best median of several rounds counts. Writers each send one item at
a time.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from .. import cache, report
from ..daemon import ITEMS, Daemon, npy_upload
from ..data import Dataset
from ..measure import padded, top_recall
from ..report import figure
from ..wire import Http, http_request, requests_a_second

N_FEW = 20
N_WRITERS = 16
ROUNDS = 3


def postgres(*arguments: object) -> str:
    command = [cache.REPOSITORY / "tests/postgres", *map(str, arguments)]
    return subprocess.check_output(command, text=True).strip()


@contextlib.contextmanager
def nodes(data: Dataset, build: Path, n_shards: int) -> Iterator[list[Daemon]]:
    """With no shards, it is one machine on SQLite."""
    daemons = [Daemon(data, build) for _ in range(n_shards or 1)]
    with contextlib.ExitStack() as stack:
        if n_shards:
            folder = postgres("new", os.getpid())
            stack.callback(postgres, "stop", folder, "immediate")
        for shard, daemon in enumerate(daemons):
            if n_shards:
                daemon.flags = ("--store", postgres("url", folder), "--shard", f"{shard}/{n_shards}")
            stack.enter_context(daemon.empty())
        yield daemons


def search_all(daemon: Daemon) -> tuple[float, list[list[int]]]:
    """Gives the median microseconds, and the answers."""
    connection, medians = Http(daemon.port), []
    requests = [daemon.request(query) for query in daemon.data.queries]
    for _ in range(ROUNDS):
        times, replies = [], []
        for request in requests:
            start = time.perf_counter()
            replies.append(connection.exchange(request))
            times.append(time.perf_counter() - start)
        medians.append(1e6 * statistics.median(times))
    return min(medians), [daemon.rows_of(reply) for reply in replies]


def held_bytes(daemon: Daemon) -> int:
    metrics = Http(daemon.port).exchange(http_request("GET", "/metrics"))
    return sum(map(int, re.findall(rb"\ncistern_collection_memory_bytes\S* (\d+)", metrics)))


def writes_a_second(daemon: Daemon, route: str, **options: float) -> float:
    bodies = ({"vector": daemon.encoded(row), **options} for row in daemon.data.base[:20_000])
    requests = [http_request("POST", f"{ITEMS}/{route}", json.dumps(b).encode()) for b in bodies]
    return requests_a_second([Http(daemon.port) for _ in range(N_WRITERS)], requests, 1)


def busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system + times.softirq)


def measure(data: Dataset, daemons: Sequence[Daemon]) -> dict[str, float]:
    first, upload = daemons[0], npy_upload(data.base)
    first.create()
    start, cpu = time.perf_counter(), busy_seconds()
    first.sender(upload)()
    assert first.call("GET")["count"] == len(data.base)
    seconds, cpu = time.perf_counter() - start, busy_seconds() - cpu
    first.finish_index()
    latency, answers = search_all(first)
    figures = {
        "Load, items/s": len(data.base) / seconds,
        "Load, CPU µs an item": 1e6 * cpu / len(data.base),
        "A node's index, MiB": max(map(held_bytes, daemons)) / 2**20,
        "A node's resident MiB": max(daemon.resident_bytes() for daemon in daemons) / 2**20,
        "Search, µs": latency,
        "Recall": top_recall(data, padded(answers)),
    }
    first.call("DELETE")
    first.create()
    first.sender(npy_upload(data.base[:N_FEW]))()
    same = 0 if data.metric == "euclidean" else 1
    return figures | {
        f"Search of {N_FEW} items, µs": search_all(first)[0],
        f"Dedups/s, {N_WRITERS} writers": writes_a_second(first, "dedup", threshold=same),
        f"Upserts/s, {N_WRITERS} writers": writes_a_second(first, "items"),
    }


def run(data: Dataset, build: Path | None) -> None:
    if not build:
        return
    columns = []
    for n_shards in (0, 1, 2):
        with nodes(data, build, n_shards) as daemons:
            columns.append(measure(data, daemons))
    rows = (
        (name, *(figure(column[name]) for column in columns), report.ratio(columns[2][name], alone))
        for name, alone in columns[0].items()
    )
    title = f"A cluster: {data.name}, {len(data.base):,} x {data.base.shape[1]}"
    report.table(title, ("", "SQLite", "N=1", "N=2", "N=2 to SQLite"), rows)
