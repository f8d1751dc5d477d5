"""Raw records and vectors, from Debian's packages and one model. Nothing is installed."""

import gzip
import os
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import cache
from .shingle import words

Vectors = NDArray[np.float32]

WALLPAPERS = (
    "plasma-workspace-wallpapers",
    "mate-backgrounds",
    "ukui-wallpapers",
    "lomiri-wallpapers-16.04",
    "lomiri-wallpapers-20.04",
)
LONGEST_SIDE = 3000
LEAST_CONTRAST = 6  # A standard deviation, of 255. Flatter patches are mostly the JPEG's rounding.
MINILM = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2 as ONNX.


def apt_get(*arguments: str, cwd: Path | None = None) -> str:
    """Runs apt-get on package lists of our own, which hold the English descriptions too."""

    def run(lists: Path, *command: str) -> str:
        options = (f"Dir::State::Lists={lists}", f"Dir::Cache={lists}", "Acquire::Languages=en")
        flags = [f"-o{option}" for option in options]
        return subprocess.check_output(["apt-get", "-qq", *flags, *command], cwd=cwd, text=True)

    return run(cache.folder("lists", lambda path: run(path, "update")), *arguments)


def package(name: str) -> Path:
    """Gives the root of a Debian package's files."""

    def unpack(path: Path) -> None:
        apt_get("download", name, cwd=path)
        (archive,) = path.glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, path], check=True)
        archive.unlink()

    return cache.folder(f"packages/{name}", unpack)


def one_line(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


def glosses() -> list[str]:
    wordnet = package("wordnet-base") / "usr/share/wordnet"
    lines = (line for path in sorted(wordnet.glob("data.*")) for line in path.open())
    return [one_line(line.partition(" | ")[2]) for line in lines if line[0].isdigit()]


def descriptions() -> list[str]:
    """Gives the descriptions in the largest list, which is the main archive's."""
    lists = apt_get("indextargets", "--format", "$(FILENAME)", "Created-By: Translations").split()
    command = ["/usr/lib/apt/apt-helper", "cat-file", max(lists, key=os.path.getsize)]
    stanzas = subprocess.check_output(command).decode(errors="replace").split("\n\n")
    bodies = (stanza.partition("Description-en: ")[2] for stanza in stanzas)
    return [one_line(body.replace("\n .\n", "\n")) for body in bodies if body.strip()]


def kernel_files(*suffixes: str) -> Iterator[str]:
    with tarfile.open(package("linux-source-6.1") / "usr/src/linux-source-6.1.tar.xz") as archive:
        for member in archive:
            wanted = member.isfile() and member.name.endswith(suffixes)
            if wanted and (file := archive.extractfile(member)):
                yield file.read().decode(errors="replace")


def linux() -> list[str]:
    return [text for text in map(one_line, kernel_files(".c")) if text]


def lines() -> list[str]:
    """Gives the lines shuffled, so that any prefix is a uniform sample."""
    files = kernel_files(".c", ".h", ".rst")
    distinct = dict.fromkeys(one_line(line) for text in files for line in text.split("\n"))
    kept = [line for line in distinct if len(words(line)) >= 5]
    return [kept[i] for i in np.random.default_rng(0).permutation(len(kept))]


def fashion_file(name: str, header: int) -> NDArray[np.uint8]:
    path = package("dataset-fashion-mnist") / "usr/share/datasets/fashion-mnist" / name
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def fashion() -> Vectors:
    return fashion_file("train-images-idx3-ubyte.gz", 16).reshape(-1, 784).astype(np.float32)


def fashion_labels() -> NDArray[np.uint8]:
    return fashion_file("train-labels-idx1-ubyte.gz", 8)


def sift() -> Vectors:
    import cv2

    detector = cv2.SIFT.create(contrastThreshold=0.02)
    photos = (path for name in WALLPAPERS for path in sorted(package(name).rglob("*.jpg")))
    found = []
    for path in photos:
        if path.is_symlink() or (image := cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) is None:
            continue
        if (scale := LONGEST_SIDE / max(image.shape)) < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        keypoints, descriptors = detector.detectAndCompute(image, None)
        if keypoints:
            found.append(descriptors)
    return np.concatenate(found, dtype=np.float32)


def patches(n: int, height: int, width: int, colour: bool) -> Vectors:
    """Cuts the wallpapers into tiles, and takes each one's mean from it."""
    import cv2

    mode = cv2.IMREAD_REDUCED_COLOR_2 if colour else cv2.IMREAD_GRAYSCALE
    photos = (p for name in WALLPAPERS for p in sorted(package(name).rglob("*.jpg")))
    found: list[Vectors] = []
    for path in photos:
        if path.is_symlink() or (image := cv2.imread(str(path), mode)) is None:
            continue
        down, across = image.shape[0] // height, image.shape[1] // width
        tiles = image[: down * height, : across * width].reshape(down, height, across, -1)
        rows = tiles.swapaxes(1, 2).reshape(down * across, -1).astype(np.float32)
        rows -= rows.mean(axis=1, keepdims=True)
        found.append(rows[rows.std(axis=1) > LEAST_CONTRAST])
        if sum(map(len, found)) >= n:
            break
    return np.random.default_rng(0).permutation(np.concatenate(found))[:n]


def unit_patches() -> Vectors:
    rows = patches(201_000, 16, 16, False)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def minilm() -> Vectors:
    """Embeds the glosses as sentence-transformers does: the tokens' mean, at unit length."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession, SessionOptions
    from tokenizers import Tokenizer

    options = SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = InferenceSession(hf_hub_download(MINILM, "onnx/model.onnx"), options)
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json")).compile()
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(glosses(), padding=None)]
    lengths = np.array([len(row) for row in tokens])
    vectors = np.empty((len(tokens), 384), np.float32)
    for length in np.unique(lengths):  # Batches of one length need no padding.
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, len(rows) * length // 1024 + 1):
            ids = np.array([tokens[row] for row in batch])
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[batch] = model.run(None, inputs)[0].mean(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors
