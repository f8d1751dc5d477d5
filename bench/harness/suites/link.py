"""`cistern link` against sparse_dot_topn and an exact inverted index, on all cores.

The left file holds 100,000 records and the right the next 100,000. Each left record gets its best
match at Jaccard 0.5 or more, by `char:3`. Recall is the share of the left records with such a match
for which a tool names one with the best score. The truth is the inverted index's, which must agree
with brute force on the first 1,000.

Cistern runs from CSV to CSV. The peers start from token ids, with their layout left out of the
time. sparse_dot_topn ranks by cosine, which is at least 2/3 where Jaccard is 0.5, and its best five
are rescored for free. Its time is 20 times that of the first 5,000 left records.
"""

import csv
import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn.preprocessing import normalize
from sparse_dot_topn import sp_matmul_topn

from .. import cache, command, report
from ..data import Dataset, Rows, Scores, exact_scores, score
from ..inverted import InvertedIndex, Options
from ..measure import Cost, padded, row_dots, timed
from ..report import Job
from ..shingle import token_matrix

N_RECORDS = 100_000
N_CHECKED = 1000
N_MULTIPLIED = 5000
THRESHOLD = 0.5
SHORTLIST = 5


class Sides:
    def __init__(self, texts: list[str]) -> None:
        tokens = token_matrix(texts, "char:3")
        self.left, self.right = tokens[:N_RECORDS], tokens[N_RECORDS:]
        self.index = InvertedIndex(self.right, self.left)
        self.truth = self.best(self.index.search(Options(1, cache.CORES, THRESHOLD, 0, True)))
        blocks = exact_scores(self.left[:N_CHECKED], self.right, "jaccard")
        brute = np.concatenate([block.max(axis=1) for block in blocks])
        if not np.array_equal(np.where(brute >= THRESHOLD, brute, 0), self.truth[:N_CHECKED]):
            raise RuntimeError("the inverted index disagrees with brute force")

    def best(self, found: Rows) -> Scores:
        """Gives the best true score among each left record's right rows, or 0 if it has none."""
        left = self.left[: len(found)]
        scores = [
            score(row_dots(left, right), left.sum(axis=1), right.sum(axis=1), "jaccard")
            for right in (self.right[rows] for rows in found.T)
        ]
        return np.asarray(np.where(found.T >= 0, scores, 0).max(axis=0))

    def recall(self, found: Rows) -> float:
        truth = self.truth[: len(found)]
        return float(np.mean((self.best(found) >= truth)[truth > 0]))


def sparse_dot_topn(sides: Sides) -> Job:
    def unit(tokens: csr_array) -> csr_matrix:
        return normalize(csr_matrix(tokens))

    left, right = unit(sides.left[:N_MULTIPLIED]), unit(sides.right).T.tocsr()
    product, spent = timed(
        lambda: sp_matmul_topn(left, right, SHORTLIST, 0.666, n_threads=cache.CORES)
    )
    found = padded(product.tolil().rows, SHORTLIST)
    scale = N_RECORDS / N_MULTIPLIED
    whole = Cost(spent.wall * scale, spent.cpu * scale)
    return Job.of("sparse_dot_topn", f"top {SHORTLIST}, scaled", sides.recall(found), whole)


def write_csv(path: Path, prefix: str, texts: list[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("id", "text"), *((f"{prefix}{i}", t) for i, t in enumerate(texts))]
        )


def cistern(sides: Sides, texts: list[str], build: Path) -> Job:
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as scratch:
        left, right, output = (Path(scratch, f"{name}.csv") for name in ("left", "right", "out"))
        write_csv(left, "left", texts[:N_RECORDS])
        write_csv(right, "right", texts[N_RECORDS:])
        usage = command.run(build, output, "link", left, right, "--threshold", str(THRESHOLD))
        with output.open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file))[1:]
    row_of = {f"right{i}": i for i in range(N_RECORDS)}
    found = padded([[row_of[cell] for cell in row if cell in row_of][:1] for row in rows], 1)
    if len(found) != N_RECORDS:
        raise RuntimeError(f"cistern link wrote {len(found):,} rows")
    return Job.of("Cistern", "", sides.recall(found), usage.cost)


def run(data: Dataset, build: Path | None) -> None:
    texts = data.texts("base", 2 * N_RECORDS)
    sides = Sides(texts)
    jobs = [*sides.index.jobs(sides.recall, 1, THRESHOLD), sparse_dot_topn(sides)]
    if build:
        jobs.append(cistern(sides, texts, build))
    matched = np.count_nonzero(sides.truth)
    report.jobs(
        f"Link: {data.name}, {N_RECORDS:,} by {N_RECORDS:,}, {matched:,} with a match", jobs
    )
