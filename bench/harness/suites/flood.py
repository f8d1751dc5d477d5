"""What a flood of alike records costs `cistern dedup`, at its threshold of 0.8 and on all cores.

Every record is the first 60 distinct words of the data set, and then some words of its own. Under
`word:1`, that puts every pair at one similarity.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from .. import cache, command, report
from ..data import Dataset, write_lines
from ..shingle import words

SHARED = 60
SIZES = (2000, 20_000)
OWN_WORDS = (0, 2, 9, 30)


def rows(data: Dataset, build: Path, scratch: Path) -> Iterator[list[str]]:
    shared = [*dict.fromkeys(words(" ".join(data.texts("base", 100))))][:SHARED]
    source, output = scratch / "records.txt", scratch / "kept.txt"
    for own in OWN_WORDS:
        seconds = []
        for n in SIZES:
            records = ([*shared, *(f"r{i}w{j}" for j in range(own))] for i in range(n))
            write_lines(source, [" ".join(record) for record in records])
            usage = command.run(build, output, "dedup", source, "--shingle", "word:1")
            seconds.append(usage.cost.wall)
        similarity = f"{SHARED / (SHARED + 2 * own):.2f}"
        yield [similarity, *map(report.figure, seconds), report.ratio(seconds[1], seconds[0])]


def run(data: Dataset, build: Path | None) -> None:
    if not build:
        return
    headers = ("Similarity", *(f"Seconds for {n:,}" for n in SIZES), "Growth")
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as scratch:
        report.table("Floods", headers, rows(data, build, Path(scratch)))
