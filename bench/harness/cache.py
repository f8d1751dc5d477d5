"""The cache outside the repository, which holds data sets, peers' indexes and their sweeps.

An entry appears under its name only when it is whole, so an interrupted run is safe to repeat.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cistern-bench"
REPOSITORY = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))


def log(message: str) -> None:
    """Reports progress on standard error, which leaves standard output to the tables."""
    print(message, file=sys.stderr, flush=True)


def folder(name: str, fill: Callable[[Path], object]) -> Path:
    """Gives the cached folder `name`, which `fill` writes on first use."""
    path = ROOT / name
    if not path.exists():
        log(f"preparing {name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, suffix=".part") as scratch:
            partial = Path(scratch) / path.name
            partial.mkdir()
            fill(partial)
            if not path.exists():  # Another run may have finished first.
                partial.rename(path)
    return path


def value(name: str, compute: Callable[[], object]) -> Any:
    """Gives what `compute` returned on first use, by way of JSON."""
    path = folder(name, lambda path: (path / "best.json").write_text(json.dumps(compute())))
    return json.loads((path / "best.json").read_text())


def forget(name: str) -> None:
    shutil.rmtree(ROOT / name, ignore_errors=True)
