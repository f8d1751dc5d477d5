"""Through the server, durable, beside pgvector and Chroma: queries a second, and load rate.

Each server gets the least effort that reaches recall 0.95, and then runs alone on the same cores
as the client. The client is the same for all: one thread that sends requests encoded beforehand,
on 1 and on 8 connections; the best of three runs of 0.4 s counts. pgvector takes binary vectors
over a Unix socket, Chroma JSON numbers, which is all that its queries accept, and Cistern is shown
with both base64 and JSON numbers.

A load is timed from its first byte until it is on disk, and until its index is whole. pgvector
builds its index after a binary COPY, Chroma while it takes base64 batches, and Cistern in the
background while it takes NPY. A peer's load is measured once, and kept with its index.
pgvector needs `micromamba` on the PATH.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from .. import cache, report
from ..daemon import Daemon
from ..data import Dataset
from ..measure import least_effort, padded, top_recall
from ..report import figure
from ..server_peers import Load, Server, peers_for
from ..wire import requests_a_second

TARGET = 0.95
CONNECTIONS = (1, 8)
SECONDS = 0.4


@dataclass(frozen=True)
class Result:
    tool: str
    setting: str
    recall: float
    rates: list[float]
    load: Load


def recall_at(server: Server, effort: int) -> float:
    connection = server.connect(effort)
    replies = (connection.exchange(server.request(query)) for query in server.data.queries)
    return top_recall(server.data, padded([server.rows_of(reply) for reply in replies]))


def tuned_effort(server: Server) -> int:
    return least_effort(partial(recall_at, server), TARGET, server.efforts) or server.efforts[-1]


def measure(server: Server, effort: int, load: Load, note: str = "") -> Result:
    recall = recall_at(server, effort)
    requests = [server.request(query) for query in server.data.queries]
    rates = []
    for count in CONNECTIONS:
        connections = [server.connect(effort) for _ in range(count)]
        rates.append(max(requests_a_second(connections, requests, SECONDS) for _ in range(3)))
    return Result(server.tool, server.setting(effort) + note, recall, rates, load)


def peer_load(server: Server) -> Load:
    def load() -> object:
        server.forget()
        with server.running():
            return asdict(server.load(server.uploader()))

    return Load(**cache.value(f"peers/servers/{server.data.name}/{server.name}", load))


def peer_result(server: Server) -> Result:
    load, entry = peer_load(server), f"peers/servers/{server.data.name}/{server.name}/effort"
    with server.running():
        return measure(server, cache.value(entry, partial(tuned_effort, server)), load)


def our_results(data: Dataset, build: Path) -> Iterator[Result]:
    with Daemon(data, build).empty() as daemon:
        load, effort = daemon.load(daemon.uploader()), tuned_effort(daemon)
        for daemon.encoding in ("base64", "numbers"):
            yield measure(daemon, effort, load, f"; {daemon.encoding}")


def run(data: Dataset, build: Path | None) -> None:
    peers = [peer_result(server) for server in peers_for(data)]
    results = [*(our_results(data, build) if build else ()), *peers]
    best_rate, best_load = max(max(p.rates) for p in peers), min(p.load.indexed for p in peers)
    headers = ["Server", "Setting", "Recall", *(f"Queries/s on {n}" for n in CONNECTIONS)]
    headers += ["To best peer", "Stored/s", "Indexed/s", "To best peer", "Load CPU seconds"]
    rows = (
        [r.tool, r.setting, f"{r.recall:.3f}", *map(figure, r.rates)]
        + [report.ratio(max(r.rates), best_rate)]
        + [figure(len(data.base) / seconds) for seconds in (r.load.stored, r.load.indexed)]
        + [report.ratio(best_load, r.load.indexed), figure(r.load.cpu)]
        for r in results
    )
    report.table(f"Through the server: {data.name}", headers, rows)
