"""Cistern's documented shingles, written again in Python so that true answers owe it nothing."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np
import regex
from scipy.sparse import csr_array

SPACELESS = (
    r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
    r"&&[\p{L}\p{M}\p{N}]]"
)
WORD = regex.compile(
    rf"(?V1){SPACELESS}|\p{{Extended_Pictographic}}|[[\p{{L}}\p{{M}}\p{{N}}]--{SPACELESS}]+"
)
SPACELESS_GAP = regex.compile(rf"(?V1)(?<={SPACELESS}) (?={SPACELESS})")
ASCII_FOLD = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def words(text: str) -> list[str]:
    return text.translate(ASCII_FOLD).split() if text.isascii() else WORD.findall(fold(text))


class Shingler:
    """Turns a text into its set of shingles, by `word:N`, `word:N-M` or `char:N`."""

    def __init__(self, shingle: str) -> None:
        self.unit, sizes = shingle.split(":")
        least, _, most = sizes.partition("-")
        self.sizes = range(int(least), int(most or least) + 1)

    def __call__(self, text: str) -> set[str]:
        parts = words(text)
        shingles = self._of_characters(parts) if self.unit == "char" else self._of_words(parts)
        return shingles or {" ".join(parts) or fold(text).strip()}

    def _of_words(self, parts: list[str]) -> set[str]:
        shingles: set[str] = set()
        for size in self.sizes:
            shingles.update(map(" ".join, zip(*(parts[i:] for i in range(size)), strict=False)))
        return shingles

    def _of_characters(self, parts: list[str]) -> set[str]:
        line = " ".join(parts)
        if not line.isascii():
            line = SPACELESS_GAP.sub("", line)
        size = self.sizes[0]
        return {line[i : i + size] for i in range(len(line) - size + 1)}


def token_matrix(texts: Iterable[str], shingle: str) -> csr_array:
    """Gives a row of ones for each text, with a column for each distinct shingle."""
    shingler = Shingler(shingle)
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    rows = [np.fromiter(map(ids.__getitem__, shingler(text)), np.int32) for text in texts]
    indptr = np.cumsum([0, *map(len, rows)])
    matrix = csr_array((np.ones(indptr[-1], np.float32), np.concatenate(rows), indptr))
    matrix.sort_indices()
    return matrix
