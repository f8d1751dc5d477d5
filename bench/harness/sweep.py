"""Builds each dense peer's index once, finds its best settings once, and keeps both in the cache.

Sweeps are timed in processor seconds, which other work on the machine disturbs least. They only
choose what a comparison runs: no time from a sweep is reported.
"""

import functools
import json
import re
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from . import cache
from .dense_peers import Peer
from .measure import MODES, Cost, Trial, cost, least_effort, race, top_recall

TARGETS = (0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Best:
    """An index's fastest setting for one recall target and mode."""

    target: float
    mode: str
    effort: int
    extra: int
    recall: float
    seconds: float


def cache_name(peer: Peer) -> str:
    return f"peers/dense/{peer.data.name}/" + re.sub(r"\W+", "-", f"{peer.library}-{peer.name}")


def built(peer: Peer) -> Path:
    def build(path: Path) -> None:
        with threadpool_limits(cache.CORES):
            spent = cost(functools.partial(peer.build, peer.data.base))
        peer.save(path)
        (path / "cost.json").write_text(json.dumps(asdict(spent)))

    return cache.folder(cache_name(peer), build)


def build_cost(peer: Peer) -> Cost:
    return Cost(**json.loads((built(peer) / "cost.json").read_text()))


def load(peer: Peer) -> None:
    path = built(peer)
    if peer.index is None:
        peer.load(path)


def trial(peer: Peer, mode: str, effort: int, extra: int, recall: float) -> Trial:
    setting = f"{peer.name}; {peer.knobs.format(effort, extra)}"
    if mode == "batched":
        return Trial(peer.library, setting, recall, lambda: peer.search(effort, extra))
    idle = Trial(peer.library, "idle", 0, peer.idle())
    race([idle])
    return Trial(peer.library, setting, recall, peer.singly(effort, extra), idle.seconds)


def sweep(peer: Peer) -> list[Best]:
    @functools.cache
    def recall_at(extra: int, effort: int) -> float:
        return top_recall(peer.data, peer.search(effort, extra))

    found, extras = [], peer.extras
    for target in TARGETS:
        efforts: dict[int, int] = {}  # The least extra that serves each effort.
        for extra in reversed(extras):
            effort = least_effort(functools.partial(recall_at, extra), target, peer.efforts)
            if effort is None:
                extras = tuple(other for other in extras if other > extra)
                break
            efforts[effort] = extra
        for mode in MODES if efforts else ():
            trials = {(e, x): trial(peer, mode, e, x, recall_at(x, e)) for e, x in efforts.items()}
            race(list(trials.values()), 2, time.process_time)
            setting, best = min(trials.items(), key=lambda pair: pair[1].seconds)
            found.append(Best(target, mode, *setting, best.recall, best.seconds))
    return found


def best_settings(peer: Peer) -> list[Best]:
    def compute() -> list[dict[str, object]]:
        load(peer)
        with threadpool_limits(1):
            return [asdict(best) for best in sweep(peer)]

    built(peer)
    found = cache.value(f"{cache_name(peer)}/sweep", compute)
    peer.index = None  # All of a data set's indexes would not fit in memory together.
    return [Best(**best) for best in found]
