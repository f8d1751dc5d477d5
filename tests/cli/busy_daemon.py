"""Stands in for a daemon that answers two writes with 503. Appends each body to the named file."""

import signal
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

STATUSES = iter([503, 503, 200])


class Handler(BaseHTTPRequestHandler):
    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.answer(200, b"{}")

    def do_POST(self) -> None:
        with open(sys.argv[1], "ab") as bodies:
            bodies.write(self.rfile.read(int(self.headers["Content-Length"])))
        status = next(STATUSES)
        self.answer(status, b'{"upserted":1}' if status == 200 else b"busy")


signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
