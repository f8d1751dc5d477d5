"""Through the server, durable, beside pgvector and Chroma: queries a second, and load rate.

Each server gets the least effort that reaches recall 0.95, and runs on the same cores as the
client. The client is the same for all: one thread that sends requests encoded beforehand, on 8
connections and on 1. The servers take turns of 0.4 s while the others idle, so that a drift in the
machine's speed meets them all, and the best of five rounds counts. A server's processor time for a
query, with the kernel's share, is its mean over the turns on 8.
pgvector takes binary vectors over a Unix socket, Chroma JSON numbers, which is all that its queries
accept, and Cistern is shown with both base64 and JSON numbers.

A load is timed from its first byte until it is on disk, and until its index is whole. pgvector
builds its index after a binary COPY, Chroma while it takes base64 batches, and Cistern in the
background while it takes NPY. A peer's load and its effort are measured once, and kept with its
index. pgvector needs `micromamba` on the PATH.
"""

import contextlib
import functools
from dataclasses import asdict, dataclass
from pathlib import Path

from .. import cache, report
from ..daemon import Daemon
from ..data import Dataset
from ..measure import least_effort, padded, top_recall
from ..report import figure
from ..server_peers import Load, Server, peers_for
from ..wire import Connection, requests_a_second

TARGET = 0.95
CONNECTIONS = (8, 1)
ROUNDS = 5
SECONDS = 0.4


@dataclass(frozen=True)
class Tuning:
    effort: int
    recall: float


class Entrant:
    """A running server with one encoding of the queries, and what its turns have measured."""

    def __init__(self, server: Server, load: Load, tuning: Tuning, note: str = "") -> None:
        self.server, self.load, self.tuning = server, load, tuning
        self.setting = server.setting(tuning.effort) + note
        self.rates = dict.fromkeys(CONNECTIONS, 0.0)
        self.cpu = self.answered = 0.0
        self.links: list[Connection] = []
        connection = server.connect(tuning.effort)
        self.requests = [server.request(query) for query in server.data.queries]
        for request in self.requests:  # An index that was kept may have to come from the disk.
            connection.exchange(request)

    def connect(self) -> None:
        self.links = [self.server.connect(self.tuning.effort) for _ in range(max(CONNECTIONS))]
        requests_a_second(self.links, self.requests, SECONDS)

    def take_turn(self, n_connections: int) -> None:
        cpu = self.server.cpu_seconds()
        rate = requests_a_second(self.links[:n_connections], self.requests, SECONDS)
        self.rates[n_connections] = max(self.rates[n_connections], rate)
        if n_connections == max(CONNECTIONS):
            self.cpu += self.server.cpu_seconds() - cpu
            self.answered += rate * SECONDS

    @property
    def best_rate(self) -> float:
        return max(self.rates.values())


def recall_at(server: Server, effort: int) -> float:
    connection = server.connect(effort)
    replies = (connection.exchange(server.request(query)) for query in server.data.queries)
    return top_recall(server.data, padded([server.rows_of(reply) for reply in replies]))


def tune(server: Server) -> Tuning:
    recall = functools.cache(functools.partial(recall_at, server))
    effort = least_effort(recall, TARGET, server.efforts) or server.efforts[-1]
    return Tuning(effort, recall(effort))


def peer_load(server: Server) -> Load:
    def load() -> object:
        server.forget()
        with server.running():
            return asdict(server.load(server.uploader()))

    return Load(**cache.value(f"peers/servers/{server.data.name}/{server.name}", load))


def enter_peer(stack: contextlib.ExitStack, server: Server) -> Entrant:
    load, entry = peer_load(server), f"peers/servers/{server.data.name}/{server.name}/tuning"
    stack.enter_context(server.running())
    return Entrant(server, load, Tuning(**cache.value(entry, lambda: asdict(tune(server)))))


def enter_ours(stack: contextlib.ExitStack, data: Dataset, build: Path) -> list[Entrant]:
    daemon = stack.enter_context(Daemon(data, build).empty())
    load = daemon.load(daemon.uploader())
    tuning, entrants = tune(daemon), []
    for daemon.encoding in ("base64", "numbers"):
        entrants.append(Entrant(daemon, load, tuning, f"; {daemon.encoding}"))
    return entrants


def race(data: Dataset, build: Path | None) -> list[Entrant]:
    """Gives the entrants, the fastest first."""
    with contextlib.ExitStack() as stack:
        entrants = enter_ours(stack, data, build) if build else []
        entrants += [enter_peer(stack, server) for server in peers_for(data)]
        for entrant in entrants:  # Only now, since an idle connection is closed in time.
            entrant.connect()
        for n_connections in CONNECTIONS * ROUNDS:
            for entrant in entrants:
                entrant.take_turn(n_connections)
    return sorted(entrants, key=lambda entrant: -entrant.best_rate)


def run(data: Dataset, build: Path | None) -> None:
    entrants = race(data, build)
    first = entrants[0]
    headers = ["Server", "Setting", "Recall", *(f"Queries/s on {n}" for n in CONNECTIONS)]
    headers += ["The first to it", "CPU µs a query"]
    headers += ["Stored/s", "Indexed/s", "The first to it", "Load CPU seconds"]
    rows = (
        [e.server.tool, e.setting, f"{e.tuning.recall:.3f}", *map(figure, e.rates.values())]
        + [report.ratio(first.best_rate, e.best_rate), figure(1e6 * e.cpu / e.answered)]
        + [figure(len(data.base) / seconds) for seconds in (e.load.stored, e.load.indexed)]
        + [report.ratio(e.load.indexed, first.load.indexed), figure(e.load.cpu)]
        for e in entrants
    )
    report.table(f"Through the server: {data.name}", headers, rows)
