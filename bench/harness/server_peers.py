"""Vector servers to compare with: pgvector from conda-forge and Chroma from PyPI.

Each commits writes to disk, listens on this machine only, and gets its leanest encoding.
"""

import base64
import contextlib
import functools
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil

from . import cache
from .data import Dataset, Matrix
from .measure import K
from .wire import Connection, Http, Postgres, http_request, json_of, postgres_message

T = TypeVar("T")


@dataclass(frozen=True)
class Load:
    """Seconds from the first byte until all is on disk, and until it is indexed too."""

    stored: float
    indexed: float
    cpu: float


class Server:
    """One server with one kind of index, over one data set. Its files are in `folder`."""

    tool: str
    index: str
    knob: str
    efforts: range
    process: subprocess.Popen[bytes]

    def __init__(self, data: Dataset) -> None:
        self.data = data

    @property
    def name(self) -> str:
        return re.sub(r"\W+", "-", f"{self.data.name}-{self.tool}-{self.index}")

    @property
    def folder(self) -> Path:
        return home() / self.name

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def connect(self, effort: int) -> Connection:
        raise NotImplementedError

    def setting(self, effort: int) -> str:
        return f"{self.index}; {self.knob} {effort}"

    def uploader(self) -> Callable[[], object]:
        """Makes the collection and encodes the base. What it gives sends that, durably."""
        raise NotImplementedError

    def finish_index(self) -> None:
        """Returns once searches run at their full speed."""

    def request(self, query: Matrix) -> bytes:
        raise NotImplementedError

    def rows_of(self, reply: bytes) -> list[int]:
        raise NotImplementedError

    def load(self, upload: Callable[[], object]) -> Load:
        start, cpu = time.perf_counter(), self.cpu_seconds()
        upload()
        stored = time.perf_counter() - start
        self.finish_index()
        return Load(stored, time.perf_counter() - start, self.cpu_seconds() - cpu)

    def resident_bytes(self) -> int:
        return psutil.Process(self.process.pid).memory_info().rss

    def cpu_seconds(self) -> float:
        parent = psutil.Process(self.process.pid)
        return sum(sum(one.cpu_times()[:4]) for one in (parent, *parent.children(recursive=True)))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            self.stop()

    def once_up(self, attempt: Callable[[], T]) -> T:
        while self.process.poll() is None:
            with contextlib.suppress(OSError, RuntimeError):
                return attempt()
            time.sleep(0.005)
        raise RuntimeError(f"{self.tool} ended with status {self.process.returncode}")


@functools.cache
def home() -> Path:
    """PostgreSQL refuses to run as root, and another user cannot reach root's cache."""

    def link(path: Path) -> None:
        (path / "home").symlink_to(tempfile.mkdtemp(prefix="cistern-bench-", dir="/var/tmp"))
        (path / "home").chmod(0o711)

    return (cache.folder("servers", link) / "home").resolve()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def scaled(data: Dataset, vectors: Matrix) -> Matrix:
    """Unit vectors let a peer use the inner product for cosine, which is its faster way."""
    if data.metric == "cosine":
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors


class Pgvector(Server):
    """On halfvec, which halves the bytes that a search reads and a load writes."""

    tool = "pgvector"
    PACKAGES = ("postgresql=18", "pgvector=0.8")
    SETTINGS = (
        "listen_addresses=",
        "log_min_messages=panic",
        "shared_buffers=2GB",
        "maintenance_work_mem=2GB",
        "wal_level=minimal",
        "max_wal_senders=0",
        "max_wal_size=8GB",
        "jit=off",
        "enable_seqscan=off",
        "max_parallel_workers_per_gather=0",
        f"max_parallel_maintenance_workers={cache.CORES - 1}",
    )

    def __init__(self, data: Dataset, method: str, parameters: str) -> None:
        super().__init__(data)
        self.method, self.parameters = method, parameters
        self.index = f"{method} on halfvec, {parameters}"
        self.knob = "hnsw.ef_search" if method == "hnsw" else "ivfflat.probes"
        self.efforts = range(K if method == "hnsw" else 1, 1001)
        self.operator, self.distance = ("<#>", "ip") if data.metric == "cosine" else ("<->", "l2")

    def run(self, program: str, *arguments: str | Path) -> subprocess.Popen[bytes]:
        prefix = home() / "postgresql"
        if not prefix.exists():
            create = ("micromamba", "create", "-qy", "-c", "conda-forge", "-p", str(prefix))
            subprocess.run([*create, *self.PACKAGES], check=True, stdout=sys.stderr)
        command = [prefix / "bin" / program, "-D", self.folder, *arguments]
        user = "nobody" if os.geteuid() == 0 else None
        return subprocess.Popen(command, user=user, cwd=self.folder, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        if not self.folder.exists():
            self.folder.mkdir(0o700)
            if os.geteuid() == 0:
                shutil.chown(self.folder, "nobody")
            self.run("initdb", "--auth=trust", "--username=postgres", "--no-sync").wait()
        self.process = self.run("postgres", "-k", self.folder, *(f"--{s}" for s in self.SETTINGS))
        self.once_up(self.session)

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)  # SIGTERM would wait for every client to leave.
        self.process.wait()

    def session(self) -> Postgres:
        return Postgres(str(self.folder / ".s.PGSQL.5432"))

    def connect(self, effort: int) -> Connection:
        session = self.session()
        session.execute(
            f"SET {self.knob} = {effort}; SET plan_cache_mode = force_generic_plan;"
            "PREPARE nearest(halfvec) AS"
            f" SELECT id FROM items ORDER BY embedding {self.operator} $1 LIMIT {K}"
        )
        return session

    def field(self, vector: Matrix) -> bytes:
        value = struct.pack(">hh", len(vector), 0) + bytes(vector.astype(">f2").data)
        return struct.pack(">i", len(value)) + value

    def uploader(self) -> Callable[[], object]:
        session, base = self.session(), scaled(self.data, self.data.base)
        rows = (struct.pack(">hii", 2, 4, i) + self.field(row) for i, row in enumerate(base))
        pieces = (b"PGCOPY\n\xff\r\n\0" + bytes(8), *rows, struct.pack(">h", -1))
        copied = b"".join(postgres_message(b"d", piece) for piece in pieces)
        session.execute("CREATE EXTENSION vector")
        return lambda: session.execute(
            f"CREATE TABLE items (id int, embedding halfvec({base.shape[1]}) STORAGE PLAIN);"
            "COPY items FROM STDIN (FORMAT binary, FREEZE); ALTER TABLE items ADD PRIMARY KEY (id)",
            copied + postgres_message(b"c", b""),
        )

    def finish_index(self) -> None:
        self.session().execute(
            f"CREATE INDEX ON items USING {self.method}"
            f" (embedding halfvec_{self.distance}_ops) WITH ({self.parameters})"
        )

    def request(self, query: Matrix) -> bytes:
        one_binary_parameter = struct.pack(">hhh", 1, 1, 1) + self.field(scaled(self.data, query))
        bind = postgres_message(b"B", b"\0nearest\0" + one_binary_parameter + bytes(2))
        return bind + postgres_message(b"E", bytes(5)) + postgres_message(b"S", b"")

    def rows_of(self, reply: bytes) -> list[int]:
        return [int(row) for row in re.findall(rb"D\0\0\0.\0\x01\0\0\0.(\d+)", reply, re.DOTALL)]


class Chroma(Server):
    tool = "Chroma"
    knob = "ef_search"
    efforts = range(K, 1001)
    PACKAGE = "chromadb==1.5.9"
    COLLECTIONS = "/api/v2/tenants/default_tenant/databases/default_database/collections"
    BATCH = 5000

    def __init__(self, data: Dataset, neighbours: int) -> None:
        super().__init__(data)
        self.neighbours = neighbours
        self.index = f"hnsw, max_neighbors={neighbours}"

    def start(self) -> None:
        def install(path: Path) -> None:
            pip = (sys.executable, "-m", "pip", "install", "--quiet", "--no-deps")
            subprocess.run([*pip, "--target", path, self.PACKAGE], check=True)

        self.port = free_port()
        program = "import sys, chromadb_rust_bindings as chroma; chroma.cli(sys.argv)"
        options = ("--path", str(self.folder), "--host", "127.0.0.1", "--port", str(self.port))
        self.process = subprocess.Popen(
            [sys.executable, "-c", program, "run", *options],
            cwd=cache.folder(f"programs/{self.PACKAGE}", install),
            env=os.environ | {"ANONYMIZED_TELEMETRY": "False", "RUST_LOG": "off"},
            stdout=subprocess.DEVNULL,
        )
        hnsw = {
            "space": "ip" if self.data.metric == "cosine" else "l2",
            "max_neighbors": self.neighbours,
            "sync_threshold": len(self.data.base),  # Saves the graph once. Its log is durable.
        }
        wanted = {"name": "items", "get_or_create": True, "configuration": {"hnsw": hnsw}}
        found = self.once_up(lambda: Http(self.port).call("POST", self.COLLECTIONS, wanted))
        self.path = f"{self.COLLECTIONS}/{found['id']}"
        self.effort = found["configuration_json"]["hnsw"]["ef_search"]

    def connect(self, effort: int) -> Connection:
        if effort != self.effort:  # An index that is already in memory keeps its old setting.
            change = {"new_configuration": {"hnsw": {"ef_search": effort}}}
            Http(self.port).call("PUT", self.path, change)
            self.stop()
            self.start()
        return Http(self.port)

    def post(self, route: str, value: Any) -> bytes:
        return http_request("POST", f"{self.path}/{route}", json.dumps(value).encode())

    def uploader(self) -> Callable[[], object]:
        base, connection = scaled(self.data, self.data.base), Http(self.port)
        ids, vectors = [str(row) for row in range(len(base))], [as_base64(row) for row in base]
        batches = (slice(at, at + self.BATCH) for at in range(0, len(base), self.BATCH))
        requests = [self.post("add", {"ids": ids[b], "embeddings": vectors[b]}) for b in batches]
        return lambda: [connection.exchange(request) for request in requests]

    def request(self, query: Matrix) -> bytes:
        vector = short_numbers(scaled(self.data, query))
        return self.post("query", {"query_embeddings": [vector], "n_results": K, "include": []})

    def rows_of(self, reply: bytes) -> list[int]:
        return [int(row) for row in json_of(reply)["ids"][0]]


def as_base64(vector: Matrix) -> str:
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()


def short_numbers(vector: Matrix) -> list[float]:
    """Numbers that print with no more digits than a float32 needs."""
    return [float(str(value)) for value in vector]


def peers_for(data: Dataset) -> Sequence[Server]:
    root = round(len(data.base) ** 0.5)
    return (
        Pgvector(data, "ivfflat", f"lists={len(data.base) // 1000}"),
        Pgvector(data, "ivfflat", f"lists={2 * root}"),
        Pgvector(data, "hnsw", "m=8"),
        Pgvector(data, "hnsw", "m=16"),
        Chroma(data, 16),
    )
