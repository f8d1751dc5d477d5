"""The Cistern daemon, on the CPU and a folder on disk, with the same handles as the peers."""

import contextlib
import io
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from .data import Dataset, Matrix
from .engine import EFFORTS, recall_option
from .server_peers import Server, as_base64, free_port, short_numbers
from .wire import Http, http_request, json_of

ITEMS = "/v1/collections/items"


class Daemon(Server):
    tool = "Cistern"
    index = "default"
    efforts = EFFORTS

    def __init__(self, data: Dataset, build: Path, encoding: str = "base64") -> None:
        super().__init__(data)
        self.program, self.encoding = build / "cistern", encoding
        self.options: dict[str, Any] = {"include": []}
        self.flags: tuple[str, ...] = ()

    def start(self) -> None:
        self.port = free_port()
        options = ("--listen", f"127.0.0.1:{self.port}", "--device", "cpu", "--data")
        ours = ("CISTERN_", "GLIBC_TUNABLES", "OMP_")  # The daemon runs as a user would start it.
        self.process = subprocess.Popen(
            [self.program, "serve", *self.flags, *options, self.folder],
            env={name: value for name, value in os.environ.items() if not name.startswith(ours)},
            stderr=subprocess.DEVNULL,
        )
        self.once_up(lambda: Http(self.port).exchange(http_request("GET", "/readyz")))

    @contextlib.contextmanager
    def empty(self) -> Iterator[Self]:
        """Runs on a new folder, and leaves nothing behind."""
        self.forget()
        with self.running():
            yield self
        self.forget()

    def call(self, method: str, route: str = "", value: object = None) -> Any:
        return Http(self.port).call(method, ITEMS + route, value)

    def connect(self, effort: int) -> Http:
        self.options["recall"] = recall_option(effort)
        return Http(self.port)

    def setting(self, effort: int) -> str:
        return f"recall {recall_option(effort):.3f}"

    def encoded(self, vector: Matrix) -> object:
        return as_base64(vector) if self.encoding == "base64" else short_numbers(vector)

    def create(self) -> None:
        dim = self.data.base.shape[1]
        self.call("PUT", "", {"type": "dense", "dim": dim, "metric": self.data.metric})

    def sender(self, request: bytes) -> Callable[[], object]:
        return lambda: Http(self.port).exchange(request)

    def uploader(self) -> Callable[[], object]:
        self.create()
        return self.sender(npy_upload(self.data.base))

    def finish_index(self) -> None:
        connection = Http(self.port)
        while connection.call("GET", ITEMS)["status"] != "ready":
            time.sleep(0.01)

    def request(self, query: Matrix) -> bytes:
        body = json.dumps({"vector": self.encoded(query), **self.options}).encode()
        return http_request("POST", f"{ITEMS}/search", body)

    def rows_of(self, reply: bytes) -> list[int]:
        return [int(match["id"]) for match in json_of(reply)["matches"]]


def npy_upload(rows: Matrix, first_id: int = 0) -> bytes:
    array = io.BytesIO()
    np.save(array, rows)
    path = f"{ITEMS}/items?first_id={first_id}"
    return http_request("POST", path, array.getvalue(), "application/x-npy")
