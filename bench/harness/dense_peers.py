"""The dense peers behind one interface, and the indexes that each builds for each data set.

A peer builds on all cores and searches on one. Its recall rises with one whole number, `effort`;
some have a second setting, `extra`. Cosine data is at unit length, so peers take dot products.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import hnswlib
import numpy as np
import rabitqlib
from scann import scann_ops_pybind as scann

from .cache import CORES
from .data import Dataset, Rows
from .measure import K
from .sources import Vectors

MOST_TRAINING_ROWS = 200_000
SHORTLISTS = (15, 20, 25, 30, 40, 50, 70, 100, 150, 250, 400)


class Peer(ABC):
    library: str
    knobs = "ef {}"
    efforts = range(K, 8193)
    extras: tuple[int, ...] = (0,)
    index: Any = None

    def __init__(self, data: Dataset, name: str) -> None:
        self.data, self.name = data, name
        self.euclidean = data.metric == "euclidean"

    def numbers(self) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", self.name)]

    @abstractmethod
    def build(self, base: Vectors) -> None: ...

    @abstractmethod
    def save(self, path: Path) -> None: ...

    @abstractmethod
    def load(self, path: Path) -> None: ...

    @abstractmethod
    def search(self, effort: int, extra: int) -> Rows:
        """Answers all queries in one call."""

    def singly(self, effort: int, extra: int) -> Callable[[], object]:
        """Gives a run of one query at a time. Most peers' batch call is that loop, in C++."""
        return partial(self.search, effort, extra)

    def idle(self) -> Callable[[], object]:
        """Gives the run of `singly` on an index of next to nothing, which is Python's share."""
        return lambda: None


class Faiss(Peer):
    library = "FAISS"

    def __init__(self, data: Dataset, name: str) -> None:
        super().__init__(data, name)
        if name.startswith("LSH"):
            self.library, self.knobs, self.efforts = "FAISS IndexLSH", "refine {}", range(K, 2049)
        elif "IVF" in name:
            self.knobs, self.efforts = "nprobe {}, refine {}", range(1, 1001)
            self.extras = SHORTLISTS

    def build(self, base: Vectors) -> None:
        by_distance = self.euclidean or self.name.startswith("LSH")
        metric = faiss.METRIC_L2 if by_distance else faiss.METRIC_INNER_PRODUCT
        self.index = faiss.index_factory(base.shape[1], self.name, metric)
        if self.name.startswith("HNSW"):
            self.index.hnsw.efConstruction = 128
        self.index.train(base[np.random.default_rng(0).permutation(len(base))[:MOST_TRAINING_ROWS]])
        self.index.add(base)

    def save(self, path: Path) -> None:
        faiss.write_index(self.index, str(path / "index"))

    def load(self, path: Path) -> None:
        self.index = faiss.read_index(str(path / "index"))

    def _set(self, effort: int, extra: int) -> None:
        if self.name.startswith("HNSW"):
            self.index.hnsw.efSearch = effort
            return
        self.index.k_factor = (extra or effort) / K
        if ivf := faiss.try_extract_index_ivf(self.index.base_index):
            ivf.nprobe = effort
            quantizer = faiss.downcast_index(ivf.quantizer)
            if isinstance(quantizer, faiss.IndexHNSW):
                quantizer.hnsw.efSearch = max(16, effort)

    def search(self, effort: int, extra: int) -> Rows:
        self._set(effort, extra)
        return np.asarray(self.index.search(self.data.queries, K)[1])

    def _loop(self, index: Any, setup: Callable[[], None]) -> Callable[[], object]:
        queries = [faiss.swig_ptr(query) for query in self.data.queries]
        outputs: list[Any] = [np.empty(K, np.float32), np.empty(K, np.int64)]

        def run() -> None:
            setup()
            search, (scores, rows) = index.search_c, map(faiss.swig_ptr, outputs)
            for query in queries:
                search(1, query, K, scores, rows)

        return run

    def singly(self, effort: int, extra: int) -> Callable[[], object]:
        return self._loop(self.index, partial(self._set, effort, extra))

    def idle(self) -> Callable[[], object]:
        return self._loop(faiss.IndexFlatL2(self.data.queries.shape[1]), lambda: None)


class Hnswlib(Peer):
    library = "hnswlib"

    def _empty(self) -> Any:
        return hnswlib.Index("l2" if self.euclidean else "ip", self.data.queries.shape[1])

    def build(self, base: Vectors) -> None:
        self.index = self._empty()
        self.index.init_index(len(base), M=self.numbers()[0], ef_construction=200)
        self.index.add_items(base, num_threads=CORES)

    def save(self, path: Path) -> None:
        self.index.save_index(str(path / "index"))

    def load(self, path: Path) -> None:
        self.index = self._empty()
        self.index.load_index(str(path / "index"))

    def search(self, effort: int, extra: int) -> Rows:
        self.index.set_ef(effort)
        return np.asarray(self.index.knn_query(self.data.queries, K, num_threads=1)[0])


class Scann(Peer):
    """Named `tree<leaves>,AH<dimensions a block>`, and then perhaps `,SOAR`."""

    library = "ScaNN"
    knobs, efforts, extras = "leaves {}, reorder {}", range(1, 1001), SHORTLISTS

    def build(self, base: Vectors) -> None:
        builder = scann.builder(base, K, "squared_l2" if self.euclidean else "dot_product")
        builder.set_n_training_threads(CORES)
        leaves, block = self.numbers()
        builder.tree(
            leaves,
            1,
            training_sample_size=MOST_TRAINING_ROWS,
            min_partition_size=10,
            spherical=not self.euclidean,
            quantize_centroids=True,
            soar_lambda=1.0 if self.name.endswith("SOAR") else None,
        )
        builder.score_ah(block, float("nan") if self.euclidean else 0.2)
        self.index = builder.reorder(K).build()

    def save(self, path: Path) -> None:
        self.index.serialize(str(path), relative_path=True)

    def load(self, path: Path) -> None:
        self.index = scann.load_searcher(str(path))

    def search(self, effort: int, extra: int) -> Rows:
        return np.asarray(self.index.search_batched(self.data.queries, K, extra, effort)[0])

    def _loop(self, index: Any, effort: int, extra: int) -> Callable[[], object]:
        search, queries = index.searcher.search, list(self.data.queries)
        return lambda: [search(query, K, extra, effort) for query in queries]

    def singly(self, effort: int, extra: int) -> Callable[[], object]:
        return self._loop(self.index, effort, extra)

    def idle(self) -> Callable[[], object]:
        builder = scann.builder(self.data.queries[:K], K, "dot_product")
        return self._loop(builder.score_brute_force().build(), -1, -1)


class Rabitq(Peer):
    """Named `IVF<clusters>,<bits>bit` or `QG<degree>,<bits>bit`, the second being SymphonyQG."""

    library = "rabitqlib"

    def __init__(self, data: Dataset, name: str) -> None:
        super().__init__(data, name)
        self.graph = name.startswith("QG")
        self.kind: Any = rabitqlib.SymqgIndex if self.graph else rabitqlib.IvfIndex
        if not self.graph:
            self.knobs, self.efforts = "nprobe {}", range(1, 1025)

    def build(self, base: Vectors) -> None:
        size, bits = self.numbers()
        shape = {"max_degree" if self.graph else "num_clusters": size}
        metric = "l2" if self.euclidean else "ip"
        self.index = self.kind(base.shape[1], nbits=bits, metric=metric, seed=1, **shape)
        self.index.add(base, num_threads=CORES)

    def save(self, path: Path) -> None:
        self.index.save(str(path / "index"))

    def load(self, path: Path) -> None:
        self.index = self.kind.load(str(path / "index"))

    def search(self, effort: int, extra: int) -> Rows:
        return np.asarray(self.index.search(self.data.queries, K, effort, num_threads=1)[0])


FAISS_INDEXES = {
    "fashion": (
        "PCAR64,IVF256,PQ64x4fs,Refine(SQ8_direct)",
        "PCAR128,IVF256,PQ64x4fs,Refine(SQ8_direct)",
        "PCAR128,IVF512,PQ128x4fs,Refine(SQ8_direct)",
        "PCAR128,IVF256,RaBitQfs,Refine(SQ8_direct)",
        "HNSW16,SQ8_direct",
        "LSH512rt,RFlat",
    ),
    "minilm": (
        "IVF1024,PQ192x4fs,Refine(SQfp16)",
        "RR384,IVF1024,RaBitQfs,Refine(SQfp16)",
        "HNSW32,SQfp16",
        "LSH512rt,RFlat",
    ),
    "patches": ("IVF1024,PQ128x4fs,Refine(SQfp16)", "HNSW32,SQfp16"),
    "sift": ("IVF4096_HNSW32,PQ64x4fsr,Refine(SQ8_direct)",),
}
RABITQ_INDEXES = {
    "fashion": ("QG32,32bit", "QG32,8bit"),
    "minilm": ("QG32,32bit", "QG32,8bit", "IVF1024,7bit"),
    "patches": ("QG32,32bit", "QG32,8bit", "IVF1024,7bit"),
    "sift": ("QG32,32bit", "IVF4096,8bit"),
}
SCANN_INDEXES = {
    "fashion": ("tree300,AH4",),
    "minilm": ("tree1000,AH2",),
    "patches": ("tree1000,AH2",),
    "sift": ("tree2000,AH2",),
}
HNSWLIB_INDEXES = {"fashion": ("M16",), "minilm": ("M16",), "patches": ("M16",), "sift": ("M16",)}


def peers(data: Dataset) -> list[Peer]:
    return [
        *(Hnswlib(data, name) for name in HNSWLIB_INDEXES[data.name]),
        *(Rabitq(data, name) for name in RABITQ_INDEXES[data.name]),
        *(Faiss(data, name) for name in FAISS_INDEXES[data.name]),
        *(Scann(data, name) for name in SCANN_INDEXES[data.name]),
    ]
