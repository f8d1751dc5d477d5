"""The rows for the daemon. Most are held against a round trip and the library's row."""

import http.client
import io
import json
import re
import time
from collections.abc import Callable
from typing import IO, Any
from urllib.parse import urlencode

import numpy as np

from ...daemon import ITEMS, Daemon
from ...data import DATASETS
from ...wire import Http, http_request
from .rows import (
    FILTERS,
    LOAD,
    N_COLLECTIONS,
    SEARCH,
    SECONDS_A_WALK,
    TABLES,
    VECTORS,
    Row,
    Setting,
    Share,
    Stage,
    Step,
    Surface,
)

COPY = "/v1/collections/copy"
PIECE = 1 << 20
SUBJECT = re.compile(rb'\n{"(?:id|a|keep)":"(\d+)"')


class ScratchDaemon(Daemon):
    def __init__(self, setting: Setting) -> None:
        super().__init__(DATASETS["lines"], setting.build)
        self.place = setting.folder / "data"

    @property
    def folder(self) -> Any:
        return self.place


class Served(Stage):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.daemon = ScratchDaemon(setting)
        self.start()

    def start(self) -> None:
        self.daemon.start()
        self.pid = self.daemon.process.pid

    def close(self) -> None:
        self.daemon.stop()

    def restart(self) -> Step:
        self.close()
        self.pid = None
        return lambda _: self.start()

    def exchange(
        self, method: str, path: str, body: IO[bytes] | None = None, media: str = ""
    ) -> Any:
        """For bodies and replies of any length."""
        link = http.client.HTTPConnection("127.0.0.1", self.daemon.port, blocksize=PIECE)
        headers = {"Content-Type": f"application/{media}"}
        if body:
            headers["Content-Length"] = str(body.seek(0, io.SEEK_END))
            body.seek(0)
        link.request(method, path, body, headers if body else {})
        reply = link.getresponse()
        if reply.status >= 300:
            raise RuntimeError(reply.read())
        return reply

    def load(self) -> Step:
        path = self.corpus.file

        def step(_: int) -> None:
            self.daemon.call("PUT", "", self.corpus.settings)
            with path.open("rb") as file:
                self.exchange("POST", f"{ITEMS}/items", file, "x-ndjson").read()
            self.daemon.finish_index()

        return step

    def npy(self, rows: Any, path: str) -> Step:
        array = io.BytesIO()
        np.save(array, rows)
        return lambda _: self.exchange("POST", path, array, "x-npy").read()

    def asking(self, method: str, path: str, body: Callable[[int], object] | None = None) -> Step:
        """Gives keep-alive requests that are encoded beforehand. A `{}` stands for an id."""
        link, path = Http(self.daemon.port), re.sub("^C", ITEMS, path)
        made = [
            http_request(
                method,
                path.format(self.some_id(i)),
                json.dumps(body(i)).encode() if body else b"",
            )
            for i in range(self.kind.spare)
        ]
        return lambda i: link.exchange(made[i % len(made)])

    def search(self, where: str = "", **options: object) -> Step:
        if where:
            options["filter"] = json.loads(where)
        step = self.asking("POST", "C/search", lambda i: self.corpus.content(i) | options)
        step(0)
        return step

    def batch(self, route: str, key: str, **options: object) -> Step:
        records = [self.corpus.content(i) for i in range(self.kind.spare)]
        body = io.BytesIO(json.dumps({key: records, **options}).encode())
        return lambda _: self.exchange("POST", f"{ITEMS}/{route}", body, "json").read()

    def classify(self) -> Step:
        step = self.batch("classify", "queries", label="kind")
        step(0)
        return step

    def item(self, i: int, **more: object) -> dict[str, object]:
        return {"id": str(self.n + i), **self.corpus.content(i), **more}

    def read(self, route: str, **options: object) -> Step:
        def step(_: int) -> Share:
            start, pace = time.perf_counter(), 0.0
            with self.exchange("GET", f"{ITEMS}/{route}?{urlencode(options)}") as reply:
                while piece := reply.read1(PIECE):
                    elapsed = time.perf_counter() - start
                    if elapsed > SECONDS_A_WALK / 4 and (last := SUBJECT.search(piece[-4096:])):
                        pace = max(pace, int(last[1]) / self.n / elapsed)  # As in walk.c.
                    if elapsed > SECONDS_A_WALK and pace:
                        return Share(pace * elapsed)
            return Share(1)

        return step

    def restore(self) -> Step:
        snapshot = io.BytesIO(self.exchange("GET", f"{ITEMS}/snapshot").read())
        path = f"{COPY}/snapshot?replace=true"
        return lambda _: self.exchange("PUT", path, snapshot, "octet-stream").read()

    def drop(self) -> Step:
        Http(self.daemon.port).call("PUT", COPY, self.corpus.settings)
        return self.asking("DELETE", COPY)

    def fill_small(self) -> Step:
        link, body = Http(self.daemon.port), json.dumps(self.item(0)).encode()
        paths = (f"/v1/collections/small-{i}/items" for i in range(N_COLLECTIONS))
        made = [http_request("POST", path, body) for path in paths]
        return lambda _: [link.exchange(request) for request in made]

    def whole(self, path: str) -> Step:
        return lambda _: self.exchange("GET", path).read()


def page(route: str, path: str = "") -> Row:
    def prepare(stage: Served) -> Step:
        step = stage.asking("GET", path or route)
        step(0)
        return step

    return Row(route, f"GET {route}", prepare, lambda b: b.trip, smallest_only=True)


def listing(path: str) -> Row:
    return Row(
        f"1,000 collections: {path}",
        f"GET {path}",
        lambda s: s.whole(path),
        lambda b: b.machine.connection + b.library("describe") * N_COLLECTIONS,
        smallest_only=True,
    )


def walk(name: str, route: str, **options: str) -> Row:
    def prepare(stage: Served) -> Step:
        threshold = {"threshold": stage.kind.threshold} if route == "duplicates" else {}
        return stage.read(route, **options, **threshold)

    return Row(name, f"GET C/{route}", prepare, lambda b: b.streamed(name, b.n))


def filtered(name: str, where: str) -> Row:
    return Row(
        name, "POST C/search", lambda s: s.search(where), lambda b: b.served(name, 1), SEARCH
    )


# fmt: off
ROWS = (
    Row("load", "PUT C, POST C/items", Served.load, lambda b: b.streamed("load", b.n), LOAD, 1,
        needed=True),

    Row("top 10", "POST C/search", Served.search, lambda b: b.served("top 10", 1), SEARCH),
    Row("threshold", "POST C/search", lambda s: s.search(threshold=s.kind.threshold),
        lambda b: b.served("threshold", 1), TABLES),
    Row("by id", "GET C/search", lambda s: s.asking("GET", "C/search?id={}"),
        lambda b: b.served("by id"), SEARCH),
    Row("batch", "POST C/search", lambda s: s.batch("search", "queries"),
        lambda b: b.streamed("batch", b.batch), SEARCH),
    Row("batch as NPY", "POST C/search", lambda s: s.npy(s.corpus.queries, f"{ITEMS}/search"),
        lambda b: b.streamed("batch"), SEARCH, types=VECTORS),
    *(filtered(f"filter {name}", where) for name, where in FILTERS.items()),

    Row("get", "GET C/items/{id}", lambda s: s.asking("GET", "C/items/{}"),
        lambda b: b.served("get", 1)),
    Row("compare", "POST C/compare",
        lambda s: s.asking("POST", "C/compare",
                           lambda i: {"a": s.corpus.content(i), "b": s.corpus.content(0)}),
        lambda b: b.served("compare", 2)),
    Row("hash", "POST C/hash", lambda s: s.batch("hash", "items"),
        lambda b: b.streamed("hash", b.batch)),
    Row("describe", "GET C", lambda s: s.asking("GET", "C"), lambda b: b.served("describe")),
    Row("recall", "GET C/recall", lambda s: s.asking("GET", "C/recall"),
        lambda b: b.served("recall"), SEARCH),
    Row("stats", "GET C/stats", lambda s: s.asking("GET", "C/stats"),
        lambda b: b.served("stats"), LOAD),
    Row("classify by neighbours", "POST C/classify", Served.classify,
        lambda b: b.streamed("classify by neighbours", b.batch), SEARCH),
    Row("dry dedup", "POST C/dedup",
        lambda s: s.batch("dedup", "items", threshold=s.kind.threshold, dry_run=True),
        lambda b: b.streamed("dry dedup", b.batch), SEARCH),

    walk("export", "items"),
    walk("pairs", "duplicates", output="pairs"),
    walk("groups", "duplicates"),
    walk("graph", "graph"),
    Row("snapshot", "GET C/snapshot", lambda s: s.read("snapshot"),
        lambda b: b.streamed("snapshot") + b.wire, LOAD),
    Row("restore", "PUT C/snapshot", Served.restore, lambda b: b.streamed("restore") + b.wire,
        LOAD, 1),
    Row("drop", "DELETE C", Served.drop, lambda b: b.served("drop"), LOAD, 1),
    Row("reopen", "cistern serve", Served.restart,
        lambda b: b.machine.process + b.library("reopen"), LOAD, 1),
    Row("train", "POST C/train", lambda s: s.asking("POST", "C/train", lambda _: {"label": "kind"}),
        lambda b: b.served("train"), LOAD, 1, VECTORS),

    Row("insert if new", "POST C/dedup",
        lambda s: s.asking("POST", "C/dedup", lambda i: s.item(i, threshold=s.kind.threshold)),
        lambda b: b.served("insert if new", 1), SEARCH),
    Row("replace", "POST C/items",
        lambda s: s.asking("POST", "C/items", lambda i: s.item(i, id=s.some_id(i))),
        lambda b: b.served("replace", 1)),
    Row("delete", "DELETE C/items/{id}", lambda s: s.asking("DELETE", "C/items/{}"),
        lambda b: b.served("delete"), most_steps=10),
    Row("delete 1%", "POST C/delete",
        lambda s: s.asking("POST", "C/delete", lambda _: {"filter": json.loads(FILTERS["1%"])}),
        lambda b: b.served("delete 1%"), LOAD, 1),
    Row("store NPY", "POST C/items", lambda s: s.npy(s.corpus.base, f"{COPY}/items?first_id=0"),
        lambda b: b.wire + b.store, LOAD, 1, VECTORS),

    *map(page, ("/healthz", "/readyz", "/v1/info", "/openapi.json", "/")),
    page("/console/{file}", "/console/main.js"),
    Row("1,000 collections: create", "POST C/items", Served.fill_small,
        lambda b: (b.trip + b.flush + b.an_item) * N_COLLECTIONS, most_steps=1, needed=True,
        smallest_only=True),
    listing("/v1/collections"),
    listing("/metrics"),
)
# fmt: on

SURFACE = Surface("HTTP", Served, ROWS)
