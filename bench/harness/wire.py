"""One lean client for every server: requests are encoded beforehand and replies read afterwards.

While the clock runs, the client only sends bytes and looks for the end of each reply.
"""

import itertools
import json
import re
import select
import socket
import struct
import time
from collections.abc import Sequence
from typing import Any

JSON = "application/json"
LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class Connection:
    """A keep-alive connection with one request in flight at a time."""

    def __init__(self, link: socket.socket) -> None:
        self.link = link
        self.reply = b""

    def is_whole(self) -> bool:
        raise NotImplementedError

    def has_succeeded(self) -> bool:
        raise NotImplementedError

    def send(self, request: bytes) -> None:
        self.reply = b""
        self.link.sendall(request)

    def receive_some(self) -> bool:
        """Reads once, and says whether that ended the reply."""
        piece = self.link.recv(1 << 16)
        if not piece:
            raise ConnectionError("the server closed the connection")
        self.reply += piece
        return self.is_whole()

    def check(self) -> None:
        if not self.has_succeeded():
            raise RuntimeError(f"the server answered {self.reply[:600]!r}")

    def attempt(self, request: bytes) -> bytes:
        self.send(request)
        while not self.receive_some():
            pass
        return self.reply

    def exchange(self, request: bytes) -> bytes:
        self.attempt(request)
        self.check()
        return self.reply


class Http(Connection):
    """For replies that state their length."""

    def __init__(self, port: int) -> None:
        super().__init__(socket.create_connection(("127.0.0.1", port)))
        self.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def is_whole(self) -> bool:
        head, _, body = self.reply.partition(b"\r\n\r\n")
        length = LENGTH.search(head)
        return length is not None and len(body) >= int(length[1]) and head != self.reply

    def has_succeeded(self) -> bool:
        return self.reply.startswith(b"HTTP/1.1 2")

    def call(self, method: str, path: str, value: object = None) -> Any:
        body = b"" if value is None else json.dumps(value).encode()
        return json_of(self.exchange(http_request(method, path, body)))


def http_request(method: str, path: str, body: bytes = b"", content_type: str = JSON) -> bytes:
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def json_of(reply: bytes) -> Any:
    return json.loads(reply.partition(b"\r\n\r\n")[2])


def postgres_message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack(">i", 4 + len(body)) + body


class Postgres(Connection):
    """Speaks version 3 of the protocol, over a Unix socket that needs no password."""

    READY = postgres_message(b"Z", b"I")

    def __init__(self, path: str) -> None:
        super().__init__(socket.socket(socket.AF_UNIX))
        self.link.connect(path)
        self.exchange(postgres_message(b"", struct.pack(">i", 3 << 16) + b"user\0postgres\0\0"))

    def is_whole(self) -> bool:
        return self.reply.endswith(self.READY)

    def has_succeeded(self) -> bool:
        return b"SERROR\0" not in self.reply

    def execute(self, sql: str, copied: bytes = b"") -> None:
        self.exchange(postgres_message(b"Q", sql.encode() + b"\0") + copied)


def requests_a_second(
    connections: Sequence[Connection], requests: Sequence[bytes], seconds: float
) -> float:
    """Keeps every connection busy from one thread. Any failed request is an error."""
    upcoming, answered = itertools.cycle(requests), 0
    busy = {connection.link.fileno(): connection for connection in connections}
    with select.epoll() as poller:
        start = time.perf_counter()
        for descriptor, connection in busy.items():
            poller.register(descriptor, select.EPOLLIN)
            connection.send(next(upcoming))
        while busy:
            for descriptor, _ in poller.poll():
                connection = busy[descriptor]
                if not connection.receive_some():
                    continue
                connection.check()
                answered += 1
                if time.perf_counter() < start + seconds:
                    connection.send(next(upcoming))
                else:
                    del busy[descriptor]
        return answered / (time.perf_counter() - start)
