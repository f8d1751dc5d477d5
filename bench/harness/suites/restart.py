"""How long a restart takes, from the start of the process, with the folder in the page cache.

The daemon answers once `/readyz` does, and is at full speed once its status is `ready`.
Recall is that of the first 1,000 queries, sent as soon as it answers, in a restart of its own.
"""

import time
from pathlib import Path

from .. import report
from ..daemon import Daemon
from ..data import Dataset
from ..measure import padded, top_recall
from ..report import figure
from ..wire import Http


def first_recall(daemon: Daemon) -> float:
    connection = Http(daemon.port)
    replies = (connection.exchange(daemon.request(query)) for query in daemon.data.queries)
    return top_recall(daemon.data, padded([daemon.rows_of(reply) for reply in replies]))


def run(data: Dataset, build: Path | None) -> None:
    if not build:
        return
    with Daemon(data, build).empty() as daemon:
        daemon.load(daemon.uploader())
        daemon.stop()
        start = time.perf_counter()
        daemon.start()
        answering = time.perf_counter() - start
        daemon.finish_index()
        indexed = time.perf_counter() - start
        cpu, resident = daemon.cpu_seconds(), daemon.resident_bytes() / 2**20
        daemon.stop()
        daemon.start()
        recall = first_recall(daemon)
    headers = ("Seconds to answer", "To full speed", "CPU seconds", "Resident MiB", "First recall")
    row = (*map(figure, (answering, indexed, cpu, resident)), f"{recall:.3f}")
    report.table(f"Restart: {data.name}, {len(data.base):,} x {data.base.shape[1]}", headers, [row])
