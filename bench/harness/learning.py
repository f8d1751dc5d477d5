"""Training, classification and statistics through ctypes, on Fashion-MNIST as it is published."""

import ctypes
import json
from ctypes import POINTER, byref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import sources, structs
from .engine import NAME, Collection, Items, call

LABEL = b"group"  # The field that `Items.grouped` writes.
BY_FOREST = 2
COVARIANCE = 1

Labelled = tuple[NDArray[np.float32], NDArray[np.uint8]]


def fashion(part: str) -> Labelled:
    """The 60,000 images of "train", or the 10,000 of "t10k"."""
    images = sources.fashion_file(f"{part}-images-idx3-ubyte.gz", 16)
    labels = sources.fashion_file(f"{part}-labels-idx1-ubyte.gz", 8)
    return images.reshape(len(labels), -1).astype(np.float32), labels


def train(collection: Collection) -> Any:
    report, options = structs.TrainingReport(), structs.TrainOptions(label=LABEL)
    call(collection.lib.cistern_train, collection.db, byref(report), NAME, byref(options))
    return report


def classify(collection: Collection, queries: Items, *, read: bool = True) -> list[int]:
    lib, found = collection.lib, POINTER(structs.Verdicts)()
    call(lib.cistern_classify, collection.db, byref(found), NAME, LABEL, *queries.span(), None)
    verdicts = found[0].verdicts[: found[0].n_verdicts] if read else []
    texts = [verdict.votes[0].label for verdict in verdicts]
    labels = [json.loads(ctypes.string_at(text.data, text.size)) for text in texts]
    lib.cistern_verdicts_free(found)
    return labels


def statistics(collection: Collection) -> dict[str, NDArray[np.float64]]:
    found, options = POINTER(structs.Stats)(), structs.StatsOptions(matrix=COVARIANCE)
    call(collection.lib.cistern_get_stats, collection.db, byref(found), NAME, byref(options))
    dim = found[0].dim
    shapes = dict.fromkeys(("mean", "variance", "stdev", "median"), (dim,)) | {"matrix": (dim, dim)}
    arrays = {
        name: np.ctypeslib.as_array(getattr(found[0], name), shape).copy()
        for name, shape in shapes.items()
    }
    collection.lib.cistern_stats_free(found)
    return arrays
