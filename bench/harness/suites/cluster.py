"""What a cluster costs beside one machine, with every node and PostgreSQL on the same cores.

PostgreSQL has Debian's settings, and is reached over loopback TCP. A load is one NPY request of up
to 250,000 rows to the first node, timed until every shard can search it. Memory is the largest
node's, once indexed. Searches go one at a time over a keep-alive connection, and their median
counts; those of 20 items show what the freshness check and the fan-out add. Loads and searches are
the best of three rounds. Writers each send one item at a time.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from .. import cache, report
from ..daemon import ITEMS, Daemon, npy_upload
from ..data import Dataset, Matrix
from ..measure import cost
from ..report import figure
from ..wire import Http, http_request, requests_a_second

MOST_ROWS = 250_000
N_FEW = 20
N_WRITERS = 16
ROUNDS = 3


def postgres(*arguments: object) -> str:
    command = [str(word) for word in (cache.REPOSITORY / "tests/postgres", *arguments)]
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
                daemon.flags = (
                    "--store",
                    postgres("url", folder),
                    "--shard",
                    f"{shard}/{n_shards}",
                )
            stack.enter_context(daemon.empty())
        yield daemons


def load_seconds(daemon: Daemon, rows: Matrix) -> float:
    """Loads into a new collection. Describing it waits for every shard."""
    upload = npy_upload(rows)
    Http(daemon.port).attempt(http_request("DELETE", ITEMS))
    daemon.create()
    start = time.perf_counter()
    daemon.sender(upload)()
    assert daemon.call("GET")["count"] == len(rows)
    return time.perf_counter() - start


def search_microseconds(daemon: Daemon) -> float:
    connection = Http(daemon.port)
    requests = [daemon.request(query) for query in daemon.data.queries]
    rounds = ([cost(partial(connection.exchange, r)).wall for r in requests] for _ in range(ROUNDS))
    return 1e6 * min(map(statistics.median, rounds))


def held_bytes(daemon: Daemon) -> int:
    metrics = Http(daemon.port).exchange(http_request("GET", "/metrics"))
    return sum(map(int, re.findall(rb"\ncistern_collection_memory_bytes\S* (\d+)", metrics)))


def writes_a_second(daemon: Daemon, route: str, **options: float) -> float:
    bodies = ({"vector": daemon.encoded(row), **options} for row in daemon.data.base[:20_000])
    requests = [http_request("POST", f"{ITEMS}/{route}", json.dumps(b).encode()) for b in bodies]
    return requests_a_second([Http(daemon.port) for _ in range(N_WRITERS)], requests, 1)


def measure(data: Dataset, daemons: Sequence[Daemon]) -> dict[str, float]:
    first, rows = daemons[0], data.base[:MOST_ROWS]
    seconds = min(load_seconds(first, rows) for _ in range(ROUNDS))
    first.finish_index()
    figures = {
        "Load, items/s": len(rows) / seconds,
        "A node's index, MiB": max(map(held_bytes, daemons)) / 2**20,
        "A node's resident MiB": max(daemon.resident_bytes() for daemon in daemons) / 2**20,
        "Search, µs": search_microseconds(first),
    }
    load_seconds(first, rows[:N_FEW])
    same = 0 if data.metric == "euclidean" else 1
    return figures | {
        f"Search of {N_FEW} items, µs": search_microseconds(first),
        f"Dedups/s, {N_WRITERS} writers": writes_a_second(first, "dedup", threshold=same),
        f"Upserts/s, {N_WRITERS} writers": writes_a_second(first, "items"),
    }


def run(data: Dataset, build: Path | None) -> None:
    if not build:
        return
    with nodes(data, build, 0) as daemons:
        alone = measure(data, daemons)
    with nodes(data, build, 2) as daemons:
        shared = measure(data, daemons)
    rows = ((k, figure(alone[k]), figure(v), report.ratio(v, alone[k])) for k, v in shared.items())
    title = f"A cluster: {data.name}, {min(len(data.base), MOST_ROWS):,} x {data.base.shape[1]}"
    report.table(title, ("", "SQLite", "Two shards", "Ratio"), rows)
