"""Compiles the harness's own C files for this processor, and passes arrays to them."""

import ctypes
import functools
import hashlib
import subprocess
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from . import cache

FLAGS = ("-std=gnu23", "-O3", "-march=native", "-fno-math-errno", "-fopenmp", "-shared", "-fPIC")
COMPILER = ("cc", *FLAGS, f"-I{cache.REPOSITORY / 'include'}")


@functools.cache
def library(name: str) -> ctypes.CDLL:
    source = cache.REPOSITORY / "bench" / f"{name}.c"
    version = hashlib.sha256(source.read_bytes() + repr(FLAGS).encode()).hexdigest()[:16]

    def build(path: Path) -> None:
        subprocess.run([*COMPILER, source, "-o", path / "library.so", "-lm"], check=True)

    return ctypes.CDLL(str(cache.folder(f"native/{name}-{version}", build) / "library.so"))


def address(array: NDArray[Any] | None) -> ctypes.c_void_p:
    """The array must outlive its address."""
    return ctypes.c_void_p(None if array is None else array.ctypes.data)
