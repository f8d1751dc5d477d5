"""The rows for the library, which is called through ctypes on a folder on disk."""

import ctypes
import os
from collections.abc import Callable
from ctypes import byref, c_bool, c_double, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Any

from ... import engine, native, structs
from ...engine import NAME, call, text_of
from ...measure import K
from .bounds import Bound, Bounds
from .rows import (
    FILTERS,
    LOAD,
    N_COLLECTIONS,
    SEARCH,
    SECONDS_A_WALK,
    TABLES,
    TOKENS,
    VECTORS,
    Row,
    Setting,
    Share,
    Stage,
    Step,
    Surface,
)

COPY = b"copy"
BATCH = 10_000
CONTAINMENT, BY_FOREST = 1, 2


class Library(Stage):
    pid = os.getpid()

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.lib, self.db, self.out = engine.library(self.build), c_void_p(), c_void_p()
        self.items, self.spare = self.corpus.items, self.corpus.spare_items(self.n)
        self.room = ctypes.create_string_buffer(1 << 16)  # For outputs that nothing reads.
        settings = self.corpus.settings
        self.settings = structs.Settings(
            type=self.lib.cistern_type_named(self.kind.type.encode()),
            dim=settings.get("dim", 0),
            shingle=self.kind.shingle.encode(),
        )
        self.open()

    def do(self, name: str, *arguments: object) -> None:
        call(getattr(self.lib, f"cistern_{name}"), self.db, *arguments)

    def open(self) -> None:
        options = structs.Options(data=bytes(self.folder / "data"), device=b"cpu")
        call(self.lib.cistern_open, byref(self.db), byref(options))

    def close(self) -> None:
        self.lib.cistern_close(self.db)

    def reopen(self, _: int) -> None:
        self.close()
        self.open()

    def reset_peak(self) -> int:
        engine.libc.malloc_trim(0)
        return super().reset_peak()

    def create(self, name: bytes) -> None:
        self.do("create", byref(c_bool()), name, byref(self.settings))

    def load(self, _: int) -> None:
        self.create(NAME)
        for begin in range(0, self.n, BATCH):
            self.do("upsert", NAME, *self.items.span(begin, begin + BATCH))
        self.do("optimize", NAME)

    def asking(self, name: str, free: str, arguments: Callable[[int], tuple[Any, ...]]) -> Step:
        """Gives a call with its result freed, whose arguments are made beforehand."""
        function = getattr(self.lib, f"cistern_{name}")
        release = engine.libc.free if free == "free" else getattr(self.lib, f"cistern_{free}")
        out, made = byref(self.out), [arguments(i) for i in range(self.kind.spare)]

        def step(i: int) -> None:
            call(function, self.db, out, NAME, *made[i % len(made)])
            release(self.out)

        return step

    def options(self, where: str = "", threshold: bool = False, **more: Any) -> Any:
        options = structs.SearchOptions(has_threshold=threshold, **more)
        options.threshold, self.filter = self.kind.threshold, where.encode()
        options.filter = text_of(self.filter)
        return byref(options)

    def query(self, i: int) -> tuple[c_void_p, c_size_t]:
        return self.spare.span(i, i + 1)

    def id_text(self, i: int) -> Any:
        return structs.Text(*self.items.array["id"][self.some_id(i)].tolist())

    def search(self, where: str = "", warm: bool = True, **more: Any) -> Step:
        options = self.options(where, **more)
        step = self.asking("search", "results_free", lambda i: (*self.query(i), options))
        if warm:
            step(0)
        return step

    def search_by_id(self) -> Step:
        self.by_id = [structs.Item(id=self.id_text(i)) for i in range(self.kind.spare)]
        return self.asking("search", "results_free", lambda i: (byref(self.by_id[i]), 1, None))

    def batch(self, name: str, free: str, *rest: object, label: bytes = b"") -> Step:
        arguments = (*([label] if label else []), *self.spare.span(), *rest)
        return self.asking(name, free, lambda _: arguments)

    def classify(self) -> Step:
        step = self.batch("classify", "verdicts_free", None, label=b"kind")
        step(0)  # The first use of a field is the row "first filter".
        return step

    def duplicates(self) -> Any:
        return byref(structs.DuplicateOptions(has_threshold=True, threshold=self.kind.threshold))

    def walk(self, name: str, *arguments: object) -> Step:
        drain, lib, share = native.library("walk").walk_for, self.lib, c_double()
        functions = lib.cistern_next, lib.cistern_match_item, lib.cistern_progress

        def step(_: int) -> Share:
            self.do(name, byref(self.out), NAME, *arguments)
            call(drain, *functions, self.out, byref(share), c_double(SECONDS_A_WALK))
            lib.cistern_cursor_free(self.out)
            return Share(share.value)

        return step

    def snapshot(self, take: Callable[[Any], object] = bool) -> None:
        piece = structs.Text(size=1)
        self.do("snapshot_new", byref(self.out), NAME)
        while piece.size:
            call(self.lib.cistern_snapshot_read, self.out, byref(piece))
            take(piece)
        self.lib.cistern_snapshot_free(self.out)

    def restore(self) -> Step:
        pieces: list[bytes] = []
        self.snapshot(lambda piece: pieces.append(ctypes.string_at(piece.data, piece.size)))

        def step(_: int) -> None:
            self.do("restore_new", byref(self.out), COPY, c_bool(True))
            for piece in pieces:
                call(self.lib.cistern_restore_write, self.out, piece, c_size_t(len(piece)))
            call(self.lib.cistern_restore_finish, self.out, byref(c_uint64()))
            self.lib.cistern_restore_free(self.out)

        return step

    def train(self, _: int) -> None:
        self.do("train", self.room, NAME, byref(structs.TrainOptions(label=b"kind")))

    def write(self, name: str, arguments: Callable[[int], tuple[Any, ...]]) -> Step:
        made = [arguments(i) for i in range(self.kind.spare)]
        return lambda i: self.do(name, *made[i % len(made)])

    def replace(self, i: int) -> tuple[Any, ...]:
        return NAME, *self.items.span(self.some_id(i), self.some_id(i) + 1)

    def delete_where(self, where: str) -> Step:
        text = where.encode()
        return lambda _: self.do("delete_where", self.room, NAME, text_of(text))

    def fill_small(self, _: int) -> None:
        for i in range(N_COLLECTIONS):
            self.create(b"small-%d" % i)
            self.do("upsert", b"small-%d" % i, *self.items.span(0, self.kind.few))

    def list_names(self, _: int) -> None:
        self.do("list", byref(self.out), self.room)
        engine.libc.free(self.out)

    def reserve(self, _: int) -> None:
        self.do("reserve", c_size_t(1024))
        self.lib.cistern_release(self.db, c_size_t(1024))

    def names(self, _: int) -> None:
        for what, name in (("type", b"text"), ("metric", b"jaccard")):
            getattr(self.lib, f"cistern_{what}_name")(
                getattr(self.lib, f"cistern_{what}_named")(name)
            )
        self.lib.cistern_family_at(0)
        self.lib.cistern_version()
        self.lib.cistern_is_blank(text_of(b" a"))

    def info(self) -> Step:
        self.lib.cistern_get_info.restype = structs.Info
        return lambda _: self.lib.cistern_get_info(self.db)


def search_row(name: str, bound: Callable[[Bounds], Bound], growth: float, **more: Any) -> Row:
    types = more.pop("types", Row.types)
    prepare = partial(Library.search, **more)
    return Row(name, "search, results_free", prepare, bound, growth, types=types)


def unfiltered(bounds: Bounds) -> Bound:
    return bounds.library("top 10")


def small(bounds: Bounds) -> float:
    """How many times the items the small collections hold."""
    return N_COLLECTIONS * bounds.corpus.kind.few / bounds.n


# fmt: off
WALK = "next, progress, match_item, cursor_free"
ROWS = (
    Row("load", "create, upsert, optimize", lambda s: s.load,
        lambda b: b.store + b.index, LOAD, 1, needed=True),

    search_row("top 10", lambda b: b.query + b.top, SEARCH),
    search_row("top 1,000", lambda b: b.query + b.top * 10, SEARCH, k=1000),
    search_row("exact top 10", lambda b: b.query + b.top, SEARCH, recall=1),
    search_row("threshold", lambda b: b.query + b.threshold, TABLES, threshold=True),
    search_row("containment", unfiltered, SEARCH, measure=CONTAINMENT, types=TOKENS),
    Row("by id", "search", Library.search_by_id, unfiltered, SEARCH),
    Row("batch", "search", lambda s: s.batch("search", "results_free", None),
        lambda b: unfiltered(b) * b.batch, SEARCH),
    Row("first filter", "search", lambda s: s.search(FILTERS["half"], warm=False),
        lambda b: b.metadata + unfiltered(b), LOAD, 1),
    *(search_row(f"filter {name}", unfiltered, SEARCH, where=where)
      for name, where in FILTERS.items()),

    Row("check", "check_queries", lambda s: lambda _: s.do("check_queries", NAME, *s.spare.span()),
        lambda b: b.an_item * b.batch),
    Row("get", "get", lambda s: s.asking("get", "results_free", lambda i: (s.id_text(i),)),
        lambda b: b.call * 2),
    Row("compare", "compare",
        lambda s: s.asking("compare", "free", lambda i: (s.query(i)[0], s.query(0)[0])),
        lambda b: b.call * 2 + b.an_item * 2),
    Row("hash", "hash", lambda s: s.batch("hash", "free", 1), lambda b: b.an_item * b.batch),
    Row("describe", "describe", lambda s: lambda _: s.do("describe", s.room, NAME),
        lambda b: b.call),
    Row("recall", "measure_recall",
        lambda s: lambda _: s.do("measure_recall", s.room, NAME, 0, None),
        lambda b: (unfiltered(b) + b.library("exact top 10")) * 100, SEARCH),
    Row("stats", "get_stats, stats_free",
        lambda s: s.asking("get_stats", "stats_free", lambda _: (None,)), lambda b: b.stats, LOAD),
    Row("covariance", "get_stats",
        lambda s: s.asking("get_stats", "stats_free",
                           lambda _: (byref(structs.StatsOptions(matrix=1)),)),
        lambda b: b.covariance, LOAD, types=VECTORS),

    Row("classify by neighbours", "classify, verdicts_free", Library.classify,
        lambda b: b.library("batch") + b.metadata * (K * b.batch / b.n), SEARCH),
    Row("dry dedup", "dedup",
        lambda s: s.batch("dedup", "results_free", s.duplicates(), c_bool(True)),
        lambda b: (b.library("threshold") + b.an_item) * b.batch, SEARCH),
    Row("export", f"export, {WALK}", lambda s: s.walk("export"), lambda b: b.call + b.copy, LOAD),
    Row("pairs", f"pairs, {WALK}", lambda s: s.walk("pairs", None, s.duplicates()),
        lambda b: b.library("threshold") * b.n),
    Row("groups", f"groups, {WALK}", lambda s: s.walk("groups", s.duplicates()),
        lambda b: b.library("threshold") * b.n),
    Row("graph", f"graph, {WALK}", lambda s: s.walk("graph", None), lambda b: unfiltered(b) * b.n),

    Row("snapshot", "snapshot_new, snapshot_read, snapshot_free",
        lambda s: lambda _: s.snapshot(), lambda b: b.call * 4 + b.copy * 2, LOAD),
    Row("restore", "restore_new, restore_write, restore_finish, restore_free", Library.restore,
        lambda b: b.store + b.index, LOAD, 1),
    Row("drop", "drop", lambda s: s.create(COPY) or (lambda _: s.do("drop", COPY)),
        lambda b: b.flush + b.fetch, LOAD, 1),
    Row("reopen", "close, open", lambda s: s.reopen, lambda b: b.fetch + b.index, LOAD, 1),

    Row("train", "train", lambda s: s.train, lambda b: b.train, LOAD, 1, VECTORS),
    Row("classify by the forest", "classify", Library.classify, lambda b: b.classify,
        types=VECTORS),
    Row("first search by the forest", "search", lambda s: s.search(warm=False, measure=BY_FOREST),
        lambda b: b.classify * (b.n / b.batch), LOAD, 1, VECTORS),
    search_row("search by the forest", lambda b: b.query + b.top, SEARCH, measure=BY_FOREST,
               types=VECTORS),

    Row("insert if new", "dedup",
        lambda s: s.asking("dedup", "results_free",
                           lambda i: (*s.query(i), s.duplicates(), c_bool(False))),
        lambda b: b.flush + b.library("threshold") + b.an_item, SEARCH),
    Row("replace", "upsert", lambda s: s.write("upsert", s.replace), lambda b: b.flush + b.an_item),
    Row("delete", "delete",
        lambda s: s.write("delete", lambda i: (s.room, NAME, byref(s.id_text(i)), 1)),
        lambda b: b.flush, most_steps=10),
    Row("delete 1%", "delete_where", lambda s: s.delete_where(FILTERS["1%"]),
        lambda b: b.flush + b.metadata + b.delete_some, LOAD, 1),
    Row("delete half", "delete_where", lambda s: s.delete_where(FILTERS["half"]),
        lambda b: b.flush + b.store * 0.5, LOAD, 1),

    Row("1,000 collections: fill", "create, upsert", lambda s: s.fill_small,
        lambda b: b.flush * 2 * N_COLLECTIONS + b.index * small(b), most_steps=1,
        needed=True, smallest_only=True),
    Row("1,000 collections: list", "list", lambda s: s.list_names,
        lambda b: b.call * 2 + b.machine.copy * (65 * N_COLLECTIONS), smallest_only=True),
    Row("1,000 collections: replace", "upsert", lambda s: s.write("upsert", s.replace),
        lambda b: b.flush + b.an_item, smallest_only=True),
    Row("1,000 collections: reopen", "open", lambda s: s.reopen,
        lambda b: (b.fetch + b.index) * small(b), most_steps=1, smallest_only=True),

    Row("info", "get_info", Library.info, lambda b: b.call, smallest_only=True),
    Row("reserve", "reserve, release", lambda s: s.reserve, lambda b: b.call * 2,
        smallest_only=True),
    Row("names", "type_name, type_named, metric_name, metric_named, family_at, version, is_blank",
        lambda s: s.names, lambda b: b.call * 7, smallest_only=True),
    Row("1,000 ids", "generate_ids",
        lambda s: lambda _: call(s.lib.cistern_generate_ids, s.room, 1000),
        lambda b: b.machine.random * 16_000, smallest_only=True),
    Row("devices", "devices", lambda s: lambda _: s.lib.cistern_devices(s.room, 8),
        lambda b: b.machine.process, smallest_only=True),
)
# fmt: on

SURFACE = Surface("library", Library, ROWS)
