"""Runs Cistern beside its peers on real data, on the same cores, and prints Markdown tables.

Data sets, peers' indexes and their best settings are made on first use, which takes about an hour
on two cores for everything, and kept in $XDG_CACHE_HOME/cistern-bench. Each suite's method opens
its file in bench/harness/suites.
"""

import argparse
import importlib
from pathlib import Path

from threadpoolctl import threadpool_limits

from . import cache
from .data import DATASETS
from .suites import everything
from .suites.everything.corpus import KINDS

DENSE = ("fashion", "minilm", "sift")
TEXT = ("descriptions", "glosses", "linux")

# Each suite with its data sets. Its module has `run(data, build)`, where `build` may be None.
SUITES = {
    "prepare": tuple(DATASETS),
    "recall": tuple(DATASETS),
    "promise": (*DENSE, "descriptions", "glosses", "tfidf"),
    "promise-synthetic": ("fashion",),
    "hash": DENSE,
    "near-copies": DENSE,
    "dense": (*DENSE, "patches"),
    "sets": (*TEXT, "lines", "tfidf"),
    "pairs": TEXT,
    "dedup": (*TEXT, "lines"),
    "flood": ("descriptions",),
    "graph": ("fashion", "glosses"),
    "link": ("lines",),
    "forest": ("fashion",),
    "stats": DENSE,
    "serve": ("minilm",),
    "restart": ("sift",),
    "soak": ("minilm",),
    "cluster": ("minilm", "sift"),
    "servers": ("fashion", "minilm"),
    "everything": ("lines",),
    "gpu": ("sift", "lines"),
}


def arguments() -> argparse.Namespace:
    suites = "".join(f"\n  {name:12} {' '.join(names)}" for name, names in SUITES.items())
    parser = argparse.ArgumentParser(
        "bench/run",
        description=__doc__,
        epilog=f"suites, and their data sets:{suites}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, usual = parser.add_argument, [suite for suite in SUITES if suite != "gpu"]
    add("suites", nargs="*", metavar="SUITE", default=usual, help="default: all but gpu")
    add("--data", nargs="+", metavar="NAME", choices=DATASETS, default=DATASETS, help="only these")
    add("--build", type=Path, default=cache.REPOSITORY / "build", help="default: build")
    add("--fresh", action="store_true", help="build and sweep the peers again")
    add("--peers-only", action="store_true", help="leave Cistern out")
    add = parser.add_argument_group("for the suite everything").add_argument
    add("--kinds", nargs="+", metavar="KIND", choices=KINDS, default=KINDS, help=" ".join(KINDS))
    add("--sizes", nargs="+", metavar="N", type=int, default=everything.SIZES, help="up to 1000000")
    add("--rows", metavar="REGEX", default="", help="only rows whose names match")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {unknown.pop()}; choose from {', '.join(SUITES)}")
    options.runs = [(s, name) for s in options.suites for name in SUITES[s] if name in options.data]
    if not options.runs:
        parser.error("those suites use none of those data sets; --help lists which they do")
    options.peers_only |= options.suites == ["prepare"]
    if not options.peers_only and not (options.build / ".libs/libcistern.so").exists():
        parser.error(f"Cistern is not built in {options.build}; build it, or give --build")
    return options


def main() -> None:
    options = arguments()
    for suite, name in options.runs:
        if options.fresh:
            cache.forget(f"peers/{suite}/{name}")
        data = DATASETS[name]
        cache.log(f"{suite}: {data.folder}")
        if suite == "prepare":
            continue
        module = importlib.import_module(f".suites.{suite.replace('-', '_')}", __package__)
        build = None if options.peers_only else options.build.resolve()
        with threadpool_limits(1):  # Work that is meant for all cores asks for them.
            if module is not everything:
                module.run(data, build)
            elif build:
                everything.run(build, everything.Choice(options.kinds, options.sizes, options.rows))


if __name__ == "__main__":
    main()
