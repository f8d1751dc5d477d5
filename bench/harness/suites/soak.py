"""256 clients read and write one collection for ten minutes, or for $SOAK_SECONDS.

Beside the base, which nobody changes, each client owns up to 40 items and keeps a model of them.
Every score is checked against brute force; a fetch, a delete and an exact search among a client's
own items must agree with its model. A 503 with Retry-After is counted and tried again. Any other
error or wrong answer ends the run with a failure. Resident memory is sampled as it goes.
"""

import json
import os
import random
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Barrier, Event
from typing import Any

import numpy as np

from .. import report
from ..daemon import ITEMS, Daemon
from ..data import Dataset, Matrix, score
from ..measure import K, reaches
from ..report import figure
from ..server_peers import as_base64
from ..wire import Http, http_request, json_of

N_CLIENTS = 256
N_OWNED = 40


class Client:
    """Its items are copies of base rows, and say in their metadata which."""

    def __init__(self, daemon: Daemon, number: int) -> None:
        self.data, self.port, self.number = daemon.data, daemon.port, number
        self.connection, self.random = Http(self.port), random.Random(number)
        self.rows: dict[str, int] = {}
        self.counts: Counter[str] = Counter()

    def call(self, method: str, route: str, value: object = None) -> Any:
        body = b"" if value is None else json.dumps(value).encode()
        request = http_request(method, ITEMS + route, body)
        while (reply := self.connection.attempt(request)).startswith(b"HTTP/1.1 503"):
            assert b"\r\nRetry-After:" in reply, reply
            self.counts["503"] += 1
            time.sleep(1)
            self.connection = Http(self.port)
        self.connection.check()
        return json_of(reply)

    def some_ids(self) -> list[str]:
        return [f"{self.number}-{n}" for n in self.random.sample(range(N_OWNED), 3)]

    def checked_search(self, query: Matrix, **options: object) -> list[Any]:
        matches = self.call("POST", "/search", {"vector": as_base64(query), **options})["matches"]
        rows = [m["metadata"]["row"] if "-" in m["id"] else int(m["id"]) for m in matches]
        found, wide = self.data.base[rows].astype(float), query.astype(float)
        true = score(found @ wide, wide @ wide, (found * found).sum(axis=1), self.data.metric)
        reported = np.array([match["score"] for match in matches])
        assert np.allclose(reported, true, 1e-6, 1e-6), (matches, true)
        assert all(self.data.sign * np.diff(reported) <= 0), matches
        assert len({match["id"] for match in matches}) == len(matches), matches
        return matches

    def search(self) -> None:
        which = self.random.randrange(len(self.data.queries))
        scores = [match["score"] for match in self.checked_search(self.data.queries[which])]
        assert len(scores) == K, scores
        last = self.data.truth[which, K - 1]
        self.counts["found"] += int(reaches(self.data, np.array(scores), last).sum())

    def search_own(self) -> None:
        own = {"filter": {"owner": self.number}, "k": 2 * N_OWNED, "recall": 1}
        matches = self.checked_search(self.data.queries[0], **own)
        assert {match["id"]: match["metadata"]["row"] for match in matches} == self.rows, matches

    def fetch(self) -> None:
        for name in self.random.sample(list(self.rows), min(1, len(self.rows))):
            vector = np.array(self.call("GET", f"/items/{name}")["vector"], np.float32)
            assert np.array_equal(vector, self.data.base[self.rows[name]]), name

    def upsert(self) -> None:
        rows = {name: self.random.randrange(len(self.data.base)) for name in self.some_ids()}
        items = [
            {
                "id": name,
                "vector": as_base64(self.data.base[row]),
                "metadata": {"owner": self.number, "row": row},
            }
            for name, row in rows.items()
        ]
        assert self.call("POST", "/items", {"items": items})["upserted"] == len(items)
        self.rows |= rows

    def delete(self) -> None:
        names = self.some_ids()
        held = sum(self.rows.pop(name, None) is not None for name in names)
        assert self.call("POST", "/delete", {"ids": names})["deleted"] == held, names

    def work(self, start: Barrier, stop: Event) -> None:
        steps = (self.search, self.search_own, self.fetch, self.upsert, self.delete)
        start.wait()
        while not stop.is_set():
            step = self.random.choices(steps, (55, 10, 10, 18, 7))[0]
            step()
            self.counts[step.__name__] += 1


def soak(daemon: Daemon, clients: list[Client], seconds: float) -> list[int]:
    """Gives the samples of resident memory."""
    start, stop, resident = Barrier(len(clients) + 1), Event(), []
    with ThreadPoolExecutor(len(clients)) as pool:
        jobs = [pool.submit(client.work, start, stop) for client in clients]
        start.wait()
        end = time.perf_counter() + seconds
        try:
            while time.perf_counter() < end and not wait(jobs, 0.25, FIRST_EXCEPTION).done:
                resident.append(daemon.resident_bytes())
        finally:
            stop.set()
    for job in jobs:
        job.result()
    return resident


def run(data: Dataset, build: Path | None) -> None:
    if not build:
        return
    seconds = float(os.environ.get("SOAK_SECONDS", 600))
    with Daemon(data, build).empty() as daemon:
        daemon.load(daemon.uploader())
        clients = [Client(daemon, number) for number in range(N_CLIENTS)]
        resident = soak(daemon, clients, seconds)
        assert daemon.call("GET")["count"] == len(data.base) + sum(len(c.rows) for c in clients)
    counts = sum((client.counts for client in clients), Counter[str]())
    reads = counts["search"] + counts["search_own"] + counts["fetch"]
    writes, recall = counts["upsert"] + counts["delete"], counts["found"] / counts["search"] / K
    peaks = ", ".join(figure(max(fifth) / 2**20) for fifth in np.array_split(resident, 5))
    headers = ("Reads", "Writes", "503s", "Recall", "Peak resident MiB in each fifth")
    row = (f"{reads:,}", f"{writes:,}", counts["503"], f"{recall:.3f}", peaks)
    report.table(
        f"Soak: {data.name}, {N_CLIENTS} clients, {seconds:g} s, all right", headers, [row]
    )
