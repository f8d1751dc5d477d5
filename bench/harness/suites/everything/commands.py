"""The rows for the commands, from a file of JSON lines to a pipe."""

import subprocess
from pathlib import Path

from ... import sources
from .routes import Served
from .rows import LOAD, Row, Setting, Stage, Step, Surface


class Commands(Stage):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.setting, self.peak_bytes = setting, 0
        self.served: Served | None = None
        self.shingle = ("--shingle", self.kind.shingle) if self.kind.shingle else ()
        self.local = (*self.shingle, "--device", "cpu")

    def close(self) -> None:
        if self.served:
            self.served.close()

    def peak(self) -> int:
        return self.peak_bytes

    def run(self, *arguments: object, most_lines: int = 0) -> Step:
        """With `most_lines`, stops reading after so many, as `head` does."""
        # GNU time stands between us, because a direct child starts with this process's peak memory.
        timer, report = sources.package("time") / "usr/bin/time", self.folder / "time"
        command = [timer, "--format=%M", "--output", report, self.build / "cistern", *arguments]

        def step(_: int) -> None:
            n_lines, pipe = 0, subprocess.PIPE
            with subprocess.Popen(
                [*map(str, command)], stdout=pipe, stderr=pipe, bufsize=0
            ) as child:
                assert child.stdout and child.stderr
                while not 0 < most_lines <= n_lines and (piece := child.stdout.read(1 << 20)):
                    n_lines += piece.count(b"\n") if most_lines else 0
                child.stdout.close()
                message = child.stderr.read()
            if child.returncode and not 0 < most_lines <= n_lines:
                raise RuntimeError(message)
            self.peak_bytes = 1024 * int(report.read_text().split()[-1])

        return step

    def import_file(self) -> Step:
        served = self.served = Served(self.setting)
        url = f"http://127.0.0.1:{served.daemon.port}"
        send = self.run("import", "items", self.corpus.file, "--url", url, *self.shingle)

        def step(i: int) -> None:
            send(i)
            served.daemon.finish_index()

        return step

    def on_files(self, name: str, *files: Path, most_lines: int = 0) -> Step:
        threshold = () if name == "graph" else ("--threshold", self.kind.threshold)
        return self.run(name, *files, *threshold, *self.local, most_lines=most_lines)


GRAPH_LINES = 5000

# fmt: off
ROWS = (
    Row("devices", "cistern devices", lambda s: s.run("devices"), lambda b: b.machine.process,
        smallest_only=True),
    Row("dedup", "cistern dedup", lambda s: s.on_files("dedup", s.corpus.file),
        lambda b: b.machine.process + b.parse + b.index + b.threshold * (b.n / 2), LOAD),
    Row("link", "cistern link", lambda s: s.on_files("link", s.corpus.spare_file, s.corpus.file),
        lambda b: b.machine.process + b.parse + b.index + b.threshold * b.batch, LOAD),
    Row(f"graph, to line {GRAPH_LINES:,}", "cistern graph",
        lambda s: s.on_files("graph", s.corpus.file, most_lines=GRAPH_LINES),
        lambda b: b.machine.process + b.parse + b.index + b.top * min(b.n, GRAPH_LINES), LOAD),
    Row("import", "cistern import", Commands.import_file,
        lambda b: b.machine.process + b.parse + b.store + b.index, LOAD, 1),
)
# fmt: on

SURFACE = Surface("command", Commands, ROWS)
