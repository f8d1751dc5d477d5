"""Items that the engine's constants were not chosen on.

    dense    8 x 8 grey patches of Debian's wallpapers, less their mean, under cosine
    wide     16 x 32 patches in colour: 1,536 dimensions
    text     lines of Linux that no other suite reads, by `word:2`
    set      the identifiers and numbers in each line
    sparse   the same, weighted by inverse document frequency
    long     texts of 4,000 lines, or 200 kB

Every item has metadata: one of ten `kind`s, one of 10,000 `user`s, and a `price` under 100.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, load_npz, save_npz

from ... import cache, sources
from ...data import DATASETS, Matrix, write_lines
from ...engine import Items
from ...server_peers import as_base64
from ...shingle import token_matrix

MOST = 1_000_000
SPARE = 1000
FIRST_LINE = 6_000_000
LINES_A_LONG_TEXT = 4000


@dataclass(frozen=True)
class Kind:
    name: str
    type: str
    threshold: float
    most: int = MOST
    spare: int = SPARE  # Records that are kept out, as queries and as items to write.
    shingle: str = ""
    few: int = 100  # Items in each of the 1,000 small collections.


KINDS = {
    kind.name: kind
    for kind in (
        Kind("dense", "dense", 0.99),
        Kind("sparse", "sparse", 0.9),
        Kind("set", "set", 0.8),
        Kind("text", "text", 0.8, shingle="word:2"),
        Kind("wide", "dense", 0.99, most=10_000, few=10),
        Kind("long", "text", 0.8, most=100, spare=10, shingle="word:2", few=1),
    )
}


def lines(n: int) -> list[str]:
    def cut(path: Path) -> None:
        with (DATASETS["lines"].folder / "base.txt").open(encoding="utf-8") as file:
            wanted = islice(file, FIRST_LINE, FIRST_LINE + MOST + SPARE)
            write_lines(path / "lines.txt", [line[:-1] for line in wanted])

    with (cache.folder("everything/lines", cut) / "lines.txt").open(encoding="utf-8") as file:
        return [line[:-1] for line in islice(file, n)]


def texts(kind: Kind, n: int) -> list[str]:
    if kind.name != "long":
        return lines(n)
    short, step = lines(n * LINES_A_LONG_TEXT), LINES_A_LONG_TEXT
    return ["\n".join(short[at : at + step]) for at in range(0, len(short), step)]


def identifiers(n: int) -> csr_array:
    numbers: dict[str, int] = {}
    find = re.compile(r"\w+").findall
    rows = [sorted({numbers.setdefault(w, len(numbers)) for w in find(line)}) for line in lines(n)]
    indptr = np.cumsum([0, *map(len, rows)])
    indices = np.fromiter((number for row in rows for number in row), np.int32)
    return csr_array((np.ones(len(indices), np.float32), indices, indptr))


def stored_matrix(kind: Kind) -> Matrix:
    """Gives every record as a vector, or as a row of its tokens."""
    n = kind.most + kind.spare
    if kind.type == "dense":
        shape = (16, 32, True) if kind.name == "wide" else (8, 8, False)
        folder = cache.folder(
            f"everything/{kind.name}",
            lambda path: np.save(path / "rows.npy", sources.patches(n, *shape)),
        )
        return np.load(folder / "rows.npy", mmap_mode="r")

    def tokenise(path: Path) -> None:
        tokens = token_matrix(texts(kind, n), kind.shingle) if kind.shingle else identifiers(n)
        save_npz(path / "rows.npz", tokens, compressed=False)

    name = kind.name if kind.shingle else "identifiers"
    matrix = load_npz(cache.folder(f"everything/{name}", tokenise) / "rows.npz")
    if kind.type == "sparse":
        matrix.data = np.log(n / np.bincount(matrix.indices)).astype(np.float32)[matrix.indices]
    return matrix


class Corpus:
    """`n` items, whose ids are their rows, and the spare records."""

    def __init__(self, kind: Kind, n: int) -> None:
        self.kind, self.n = kind, n
        matrix = stored_matrix(kind)[: kind.spare + n]
        if kind.type == "dense":
            matrix = np.array(matrix)
        self.queries, self.base = matrix[: kind.spare], matrix[kind.spare :]
        self.records: Any = texts(kind, kind.spare + n) if kind.type == "text" else matrix
        self.settings: dict[str, Any] = {"type": kind.type}
        if kind.type == "dense":
            self.settings["dim"] = matrix.shape[1]
        if kind.shingle:
            self.settings["shingle"] = kind.shingle

    @cached_property
    def labels(self) -> Matrix:
        """Ten classes; a vector's can be learnt from it."""
        if self.kind.type == "dense":
            return self.base[:, :10].argmax(axis=1)
        return np.arange(self.n) % 10

    def metadata(self) -> list[bytes]:
        users, cents = np.random.default_rng(0).integers(10_000, size=(2, self.n)).tolist()
        rows = zip(self.labels.tolist(), users, cents, strict=True)
        return [b'{"kind":%d,"user":"u%d","price":%.2f}' % (k, u, c / 100) for k, u, c in rows]

    @cached_property
    def items(self) -> Items:
        return Items(self.kind.type, self.records[self.kind.spare :]).described(self.metadata())

    def spare_items(self, first_id: int = 0) -> Items:
        return Items(self.kind.type, self.records[: self.kind.spare], first_id)

    def content(self, record: int) -> dict[str, Any]:
        """Gives a record as JSON has it. The spare ones come first."""
        if self.kind.type == "text":
            return {"text": self.records[record]}
        if self.kind.type == "dense":
            return {"vector": as_base64(self.records[record])}
        span = slice(*self.records.indptr[record : record + 2])
        indices = self.records.indices[span].tolist()
        if self.kind.type == "set":
            return {"set": indices}
        values = [round(value, 6) for value in self.records.data[span].tolist()]
        return {"sparse": {"indices": indices, "values": values}}

    def _file(self, name: str, records: Callable[[], Iterator[str]]) -> Path:
        def write(path: Path) -> None:
            with (path / "items.jsonl").open("w", encoding="utf-8") as file:
                file.writelines(records())

        return cache.folder(f"everything/{self.kind.name}-{name}", write) / "items.jsonl"

    @cached_property
    def file(self) -> Path:
        def records() -> Iterator[str]:
            for row, metadata in enumerate(self.metadata()):
                content = json.dumps(self.content(self.kind.spare + row))[1:-1]
                yield f'{{"id":"{row}",{content},"metadata":{metadata.decode()}}}\n'

        return self._file(str(self.n), records)

    @cached_property
    def spare_file(self) -> Path:
        spare = range(self.kind.spare)
        return self._file("spare", lambda: (f"{json.dumps(self.content(i))}\n" for i in spare))

    @cached_property
    def bytes(self) -> int:
        """Of ids, content and metadata, as the library takes them."""
        array = self.items.array
        per_value = 8 if self.kind.type == "sparse" else 4
        sizes = (array[field]["size"].sum() for field in ("id", "content", "metadata"))
        return int(sum(sizes) + per_value * array["n_values"].sum())
