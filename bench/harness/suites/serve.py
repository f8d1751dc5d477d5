"""The daemon's own costs: a request beyond its search, durable loads, and searches during a load.

A request's cost is the daemon's processor time, kernel included, over keep-alive searches on one
connection, less the library's time for the same search as `GET recall` reports it. The collection
holds just 20 vectors, so that the search is small beside what is measured.

A load is one streamed request into an empty daemon, timed to its reply, when all is on disk and
searchable, and to `status: ready`. JSON numbers have 9 significant digits.

For latency, one client searches half the base without a pause: first idle, and then while the
other half is loaded into the same collection and indexed.
"""

import io
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from .. import cache, report
from ..daemon import ITEMS, Daemon, npy_upload
from ..data import Dataset
from ..report import figure
from ..server_peers import as_base64
from ..wire import Http, http_request

N_REQUESTS = 20_000
N_SEARCHED = 20


def request_costs(data: Dataset, build: Path) -> Iterator[Sequence[str]]:
    with Daemon(data, build).empty() as daemon:
        daemon.load(daemon.sender(npy_upload(data.base[:N_SEARCHED])))
        library = min(daemon.call("GET", "/recall")["latency_us"]["mean"] for _ in range(5))
        connection = Http(daemon.port)
        for daemon.encoding in ("numbers", "base64"):
            requests = [daemon.request(query) for query in data.queries]
            wall, cpu = time.perf_counter(), daemon.cpu_seconds()
            for request in itertools.islice(itertools.cycle(requests), N_REQUESTS):
                connection.exchange(request)
            wall, cpu = time.perf_counter() - wall, daemon.cpu_seconds() - cpu
            each = 1e6 * cpu / N_REQUESTS
            times = (1e6 * wall / N_REQUESTS, each, library, each - library)
            yield daemon.encoding, *map(figure, times)


def as_number_lines(data: Dataset) -> bytes:
    def write(path: Path) -> None:
        numbers = io.StringIO()
        np.savetxt(numbers, data.base, "%.9g", ",")
        rows = enumerate(numbers.getvalue().splitlines())
        (path / "items").write_text("".join(f'{{"id":{i},"vector":[{row}]}}\n' for i, row in rows))

    return (cache.folder(f"ndjson/{data.name}", write) / "items").read_bytes()


def load_rates(data: Dataset, build: Path) -> Iterator[Sequence[str]]:
    def ndjson(lines: bytes) -> bytes:
        return http_request("POST", f"{ITEMS}/items", lines, "application/x-ndjson")

    packed = (f'{{"id":{i},"vector":"{as_base64(row)}"}}\n' for i, row in enumerate(data.base))
    uploads = {
        "NPY": npy_upload(data.base),
        "NDJSON, numbers": ndjson(as_number_lines(data)),
        "NDJSON, base64": ndjson("".join(packed).encode()),
    }
    for name, upload in uploads.items():
        with Daemon(data, build).empty() as daemon:
            load = daemon.load(daemon.sender(upload))
            assert daemon.call("GET")["count"] == len(data.base)
        rates = (len(data.base) / load.stored, len(data.base) / load.indexed)
        yield name, *map(figure, (*rates, load.cpu))


def latencies(daemon: Daemon, requests: Sequence[bytes], work: Callable[[], object]) -> list[float]:
    """Gives the microseconds of each search that runs while `work` does."""
    connection = Http(daemon.port)
    times: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        job, upcoming = pool.submit(work), itertools.cycle(requests)
        while not times or not job.done():
            start = time.perf_counter()
            connection.exchange(next(upcoming))
            times.append(1e6 * (time.perf_counter() - start))
        job.result()
    return times


def latency_rows(data: Dataset, build: Path) -> Iterator[Sequence[object]]:
    half = len(data.base) // 2
    with Daemon(data, build).empty() as daemon:
        daemon.load(daemon.sender(npy_upload(data.base[:half])))
        requests = [daemon.request(query) for query in data.queries]
        phases: dict[str, Callable[[], object]] = {
            "idle": lambda: time.sleep(2),
            "loading": daemon.sender(npy_upload(data.base[half:], half)),
            "indexing the rest": daemon.finish_index,
            "idle again": lambda: time.sleep(2),
        }
        times = {name: latencies(daemon, requests, work) for name, work in phases.items()}
    idle = float(np.percentile(times["idle"], 99))
    for name, phase in times.items():
        p50, p99, worst = np.percentile(phase, (50, 99, 100))
        yield name, len(phase), *map(figure, (p50, p99, worst)), report.ratio(p99, idle)


def run(data: Dataset, build: Path | None) -> None:
    if not build:
        return
    headers: Sequence[str] = ("Query as", "Round trip", "Daemon", "Library", "Beyond the library")
    report.table(f"µs for a keep-alive search: {data.name}", headers, request_costs(data, build))
    headers = ("Format", "Stored/s", "Indexed/s", "CPU seconds")
    report.table(f"Durable load: {data.name}", headers, load_rates(data, build))
    headers = ("While", "Searches", "p50 µs", "p99 µs", "Worst µs", "p99 to idle")
    report.table(f"Searches during a load: {data.name}", headers, latency_rows(data, build))
