"""Runs the `cistern` program, file to file, and measures it from outside."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from . import sources
from .measure import Cost

LONG_SECONDS = 5  # A longer run averages out its own noise, so it is not repeated.


@dataclass(frozen=True)
class Usage:
    cost: Cost
    peak_bytes: int


def run_once(build: Path, output: Path, *arguments: str | Path) -> Usage:
    # GNU time stands between us, because a direct child starts with this process's peak memory.
    timer = sources.package("time") / "usr/bin/time"
    environment = {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}
    command = [timer, "--format=%U %S %M", build / "cistern", *arguments, "--device", "cpu"]
    with output.open("wb") as file:
        start = time.perf_counter()
        done = subprocess.run(
            command, stdout=file, stderr=subprocess.PIPE, env=environment, text=True, check=False
        )
        wall = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(done.stderr)
    user, system, kibibytes = done.stderr.split()[-3:]
    return Usage(Cost(wall, float(user) + float(system)), int(kibibytes) * 1024)


def run(build: Path, output: Path, *arguments: str | Path) -> Usage:
    """Gives the best of three runs, whose standard output goes to `output`."""
    runs = [run_once(build, output, *arguments)]
    while len(runs) < 3 and runs[0].cost.wall < LONG_SECONDS:
        runs.append(run_once(build, output, *arguments))
    return min(runs, key=lambda usage: usage.cost.wall)
