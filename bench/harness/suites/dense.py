"""Dense top 10 at equal measured recall, on one thread, for the 1,000 held-out queries.

Each peer library builds several indexes (dense_peers.py), and each index is swept for its fastest
setting that reaches each recall (sweep.py). A library's two most promising indexes run here, and
the faster is shown. Cistern has default settings, and the least `recall` option that reaches the
same measured recall. Times are the best of five interleaved rounds.

Python's calls do not decide the figures for one query at a time. Cistern is called from a loop in
C. The batch call of hnswlib and of rabitqlib is such a loop, so it serves for both modes. FAISS and
ScaNN are called through their lowest binding, and the time of the same calls on an all but empty
index is taken off.

Builds include training. Peers build on all cores, once, and Cistern on the one thread that it
searches with, so the ratio is by processor seconds. Memory is the growth of this process's resident
set from an empty database to a ready collection. `family: srp` and IndexLSH, which scan sketches,
run at recall 0.95 on the smaller data sets.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from .. import cache, report, sweep
from ..data import Dataset
from ..dense_peers import Peer, peers
from ..engine import Collection
from ..measure import MODES, Cost, Trial, race

LSH, LSH_TARGET = "FAISS IndexLSH", 0.95
PROMISING = 1.2  # An index this much slower in its sweep than its library's best still runs.

Swept = list[tuple[Peer, sweep.Best]]


def contenders(swept: Swept, target: float, mode: str) -> Iterator[tuple[Peer, sweep.Best]]:
    entries = [(p, best) for p, best in swept if (best.target, best.mode) == (target, mode)]
    entries.sort(key=lambda entry: entry[1].seconds)
    for library in {peer.library for peer, _ in entries} - (
        {LSH} if target != LSH_TARGET else {""}
    ):
        own = [entry for entry in entries if entry[0].library == library]
        yield from (entry for entry in own[:2] if entry[1].seconds <= PROMISING * own[0][1].seconds)


def compare(swept: Swept, ours: list[Trial], target: float, mode: str) -> list[Trial]:
    """Gives each tool's fastest trial."""
    trials = list(ours)
    for peer, best in contenders(swept, target, mode):
        sweep.load(peer)
        trials.append(sweep.trial(peer, mode, best.effort, best.extra, best.recall))
    race(trials)
    return list({t.tool: t for t in sorted(trials, key=lambda trial: -trial.each)}.values())


def report_builds(data: Dataset, swept: Swept, collections: list[Collection]) -> None:
    used = dict.fromkeys(peer for peer, _ in contenders(swept, 0.95, MODES[0]))
    hnswlib = min(sweep.build_cost(peer).cpu for peer in used if peer.library == "hnswlib")

    def times(cost: Cost) -> tuple[str, ...]:
        return report.figure(cost.wall), report.figure(cost.cpu), report.ratio(hnswlib, cost.cpu)

    rows = [
        (c.tool, 1, *times(c.build_cost), report.ratio(c.resident_bytes, data.base.nbytes))
        for c in collections
    ]
    rows += sorted(
        (f"{peer.library} {peer.name}", cache.CORES, *times(sweep.build_cost(peer)), "")
        for peer in used
    )
    headers = ("Index", "Threads", "Seconds", "CPU seconds", "To hnswlib", "Memory to raw vectors")
    report.table(f"Dense build: {data.name}", headers, rows)


def run(data: Dataset, build: Path | None) -> None:
    swept = [(peer, best) for peer in peers(data) for best in sweep.best_settings(peer)]
    families = ("", "srp") if any(peer.library == LSH for peer, _ in swept) else ("",)
    curves: dict[str, list[Trial]] = {mode: [] for mode in MODES}
    with ExitStack() as stack:
        ours = [stack.enter_context(Collection(build, data, family=f)) for f in families if build]
        for target in sweep.TARGETS:
            tuned = [
                c.top_trials(target, MODES) for c in ours[: None if target == LSH_TARGET else 1]
            ]
            for i, mode in enumerate(MODES):
                trials = compare(swept, [pair[i] for pair in tuned], target, mode)
                report.trials(f"Dense top 10: {data.name}, recall {target}, {mode}", trials, LSH)
                curves[mode] += trials
        report_builds(data, swept, ours)
    cache.log(f"wrote {report.plot(data.name, curves)}")
