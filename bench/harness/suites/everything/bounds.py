"""What a job is held against: a peer that does the same, or a cost that it cannot avoid.

Each is measured in the same run. Those that grow with the items are timed on a sample and scaled.
"""

import contextlib
import json
import math
import os
import socket
import sqlite3
import subprocess
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from http.client import HTTPConnection
from itertools import islice
from multiprocessing import Process
from pathlib import Path
from typing import Any

import numpy as np

from ... import engine, inverted
from ...measure import K
from ...wire import Http, http_request
from .corpus import Corpus

SAMPLE_BYTES = 8 << 20
STREAM_BYTES = 64 << 20
N_TREES = 100


@dataclass(frozen=True)
class Bound:
    name: str
    seconds: float

    def __add__(self, other: "Bound") -> "Bound":
        return Bound(f"{self.name} + {other.name}", self.seconds + other.seconds)

    def __mul__(self, count: float) -> "Bound":
        return Bound(self.name, self.seconds * count)


def best(name: str, work: Callable[[], object], number: int = 1, repeat: int = 2) -> Bound:
    return Bound(name, min(timeit.repeat(work, number=number, repeat=repeat)) / number)


def answer_every_request(listener: socket.socket) -> None:
    room = bytearray(1 << 20)
    while True:
        with listener.accept()[0] as link:
            while size := link.recv_into(room):
                if room[size - 1] == ord("\n"):
                    link.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


def visit(port: int) -> None:
    with contextlib.closing(HTTPConnection("127.0.0.1", port)) as link:
        link.request("GET", "/")
        link.getresponse().read()


class Machine:
    """Costs that do not depend on the items."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.process = best("an empty process", lambda: subprocess.run("true", check=True), 5)
        self.random = best("getrandom", lambda: os.urandom(1 << 16)) * 2**-16
        source, target = np.ones((2, STREAM_BYTES), np.uint8)
        self.copy = best("memcpy", lambda: np.copyto(target, source)) * (1 / STREAM_BYTES)
        self._time_loopback()

    def _time_loopback(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            server = Process(target=answer_every_request, args=(listener,), daemon=True)
            server.start()
            port = listener.getsockname()[1]
        self.connection = best("a connection", lambda: visit(port), 50)
        client = Http(port)
        short, long = http_request("GET", "/"), bytes(STREAM_BYTES) + b"\n"
        self.trip = best("a round trip", lambda: client.exchange(short), 1000)
        self.wire = best("loopback", lambda: client.exchange(long)) * (1 / STREAM_BYTES)
        server.terminate()


class Bounds:
    def __init__(self, machine: Machine, corpus: Corpus) -> None:
        self.machine, self.corpus, self.n = machine, corpus, corpus.n
        self.trip = machine.trip
        self.dense, self.batch = corpus.kind.type == "dense", corpus.kind.spare
        self.timed: dict[str, float] = {}

    @property
    def call(self) -> Bound:
        return best("an empty call", lambda: engine.call(engine.libc.labs, 0), 1000)

    @property
    def flush(self) -> Bound:
        """Timed beside each row, since a disk's pace changes from one second to the next."""
        with (self.machine.folder / "flushed").open("wb", buffering=0) as file:

            def write() -> None:
                file.write(bytes(4096))
                os.fsync(file.fileno())

            return best("a flushed write", write, 20, 1)

    def library(self, row: str) -> Bound:
        """Gives the time of a row of the library, which must have been chosen too."""
        return Bound(f"the library's {row}", self.timed.get(f"library: {row}", math.nan))

    def served(self, row: str, items: float = 0) -> Bound:
        """The same, with a round trip, and with Python's parsing of so many items as JSON."""
        bound = self.trip + self.library(row)
        return bound + self.parse * (items / self.n) if items else bound

    def streamed(self, row: str, items: float = 0) -> Bound:
        return self.machine.connection + self.served(row, items)

    @property
    def copy(self) -> Bound:
        return self.machine.copy * self.corpus.bytes

    @property
    def wire(self) -> Bound:
        return self.machine.wire * self.corpus.bytes

    @property
    def an_item(self) -> Bound:
        return self.index * (1 / self.n)

    @property
    def query(self) -> Bound:
        """Two calls, and the sorting of tokens, which the inverted index has done for it."""
        return self.call * 2 if self.dense else self.call * 2 + self.an_item

    @cached_property
    def _lines(self) -> list[bytes]:
        with self.corpus.file.open("rb") as file:
            return file.readlines(SAMPLE_BYTES)

    @cached_property
    def parse(self) -> Bound:
        text = b"[" + b",".join(self._lines) + b"]"
        return best("json.loads", lambda: json.loads(text), repeat=1) * (self.n / len(self._lines))

    @cached_property
    def _sqlite(self) -> dict[str, Bound]:
        size, n = self.corpus.bytes // self.n, len(self._lines)
        path, rows = self.machine.folder / "plain.db", [(bytes(size),)] * n
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE items (item BLOB)")

            def insert() -> None:
                with db:
                    db.executemany("INSERT INTO items VALUES (?)", rows)

            jobs: dict[str, Callable[[], object]] = {
                "inserts": insert,
                "reads": lambda: db.execute("SELECT * FROM items").fetchall(),
                "deletes": lambda: db.executescript("DELETE FROM items WHERE rowid % 100 = 0"),
            }
            times = {name: best(f"SQLite's {name}", job, repeat=1) for name, job in jobs.items()}
        path.unlink()
        return {name: bound * (self.n / n) for name, bound in times.items()}

    @property
    def store(self) -> Bound:
        return self._sqlite["inserts"]

    @property
    def fetch(self) -> Bound:
        return self._sqlite["reads"]

    @property
    def delete_some(self) -> Bound:
        """Deleting every hundredth item, which writes many more pages than they would fill."""
        return self._sqlite["deletes"]

    @cached_property
    def index(self) -> Bound:
        """Finding each vector's nearest of 3 √n columns once, or sorting the tokens."""
        base = self.corpus.base
        if self.dense:
            columns, rows = base[: 3 * math.isqrt(self.n)], base[:2000]
            bound = best("one round of k-means", lambda: (rows @ columns.T).argmax(axis=1))
            return bound * (self.n / len(rows))
        keys = np.random.default_rng(0).integers(1 << 62, size=min(base.nnz, 1 << 21))
        return best("argsort of the tokens", keys.argsort, repeat=1) * (base.nnz / len(keys))

    @cached_property
    def _inverted(self) -> inverted.InvertedIndex:
        weighted = self.corpus.kind.type == "sparse"
        base, queries = self.corpus.base, self.corpus.queries
        if weighted:
            base, queries = (
                (rows / np.sqrt((rows * rows).sum(axis=1))[:, None]).tocsr()
                for rows in (base, queries)
            )
        return inverted.InvertedIndex(base, queries, weighted)

    def _peer(self, threshold: float) -> Bound:
        if self.dense:
            base, query = self.corpus.base, self.corpus.queries[0]
            return best("NumPy's scan", lambda: np.argpartition(base @ query, -K))
        index, n = self._inverted, min(self.batch, 100)
        sweep = (inverted.Options(K, 1, threshold, p, not index.weighted) for p in (0, 0.4, 0.85))
        least = min(best("", partial(index.search, one, n)).seconds for one in sweep)
        return Bound("the inverted index", least / n)

    @cached_property
    def top(self) -> Bound:
        return self._peer(0)

    @cached_property
    def threshold(self) -> Bound:
        return self._peer(self.corpus.kind.threshold)

    @cached_property
    def stats(self) -> Bound:
        base = self.corpus.base
        if not self.dense:
            ranks = (0, 25, 50, 75, 90, 99, 100)
            return best("NumPy", lambda: np.percentile(np.diff(base.indptr), ranks))
        rows = base[: SAMPLE_BYTES // base[0].nbytes]
        bound = best("NumPy", lambda: (rows.var(axis=0, dtype=float), np.median(rows, axis=0)))
        return bound * (self.n / len(rows))

    @cached_property
    def covariance(self) -> Bound:
        rows = self.corpus.base[: SAMPLE_BYTES // self.corpus.base[0].nbytes]
        return self.stats + best("np.cov", lambda: np.cov(rows.T)) * (self.n / len(rows))

    @cached_property
    def _tree(self) -> tuple[Any, Bound]:
        from sklearn.tree import DecisionTreeClassifier

        tree, n = DecisionTreeClassifier(max_features="sqrt"), min(self.n * 3 // 4, 1 << 17)
        rows, labels = self.corpus.base[:n], self.corpus.labels[:n]
        return tree, best("scikit-learn", lambda: tree.fit(rows, labels), repeat=1) * N_TREES

    @property
    def train(self) -> Bound:
        return self._tree[1]

    @cached_property
    def classify(self) -> Bound:
        tree = self._tree[0]
        return best("scikit-learn", lambda: tree.predict_proba(self.corpus.queries)) * N_TREES

    @cached_property
    def metadata(self) -> Bound:
        """Reading a field of every item, with SQLite's JSON functions."""
        sample = [(line[line.rindex(b"{") : -2].decode(),) for line in islice(self._lines, 20_000)]
        with contextlib.closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE TABLE items (metadata)")
            db.executemany("INSERT INTO items VALUES (?)", sample)
            query = "SELECT sum(metadata ->> 'price') FROM items"
            return best("SQLite's JSON", lambda: db.execute(query)) * (self.n / len(sample))
