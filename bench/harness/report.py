"""Prints results as Markdown. A ratio is a peer's time over the row's, so above 1 is faster."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from . import cache
from .measure import Cost, Trial


@dataclass(frozen=True)
class Job:
    """One tool's run of a whole job."""

    tool: str
    setting: str
    recall: float
    wall: float
    cpu: float

    @staticmethod
    def of(tool: str, setting: str, recall: float, cost: Cost) -> "Job":
        return Job(tool, setting, recall, cost.wall, cost.cpu)


def table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in chain((headers, ["---"] * len(headers)), rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def ratio(peer_seconds: float, seconds: float) -> str:
    return f"{figure(peer_seconds / seconds)}x"


def peers_of(results: Iterable[Trial | Job]) -> set[str]:
    return {result.tool for result in results if not result.tool.startswith("Cistern")}


def trials(title: str, results: Sequence[Trial], also_against: str = "") -> None:
    """Prints times for each query, with the ratio to the best peer and to one that is named."""
    rivals = {"best peer": min(t.each for t in results if t.tool in peers_of(results))}
    rivals |= {t.tool: t.each for t in results if t.tool == also_against}
    headers = ("Tool", "Setting", "Recall", "µs a query", "Queries/s", *(f"To {r}" for r in rivals))
    rows = (
        [t.tool, t.setting, f"{t.recall:.3f}", figure(t.each * 1e6), figure(1 / t.each)]
        + [ratio(each, t.each) for each in rivals.values()]
        for t in sorted(results, key=lambda trial: trial.each)
    )
    table(title, headers, rows)


def jobs(title: str, results: Sequence[Job]) -> None:
    """Prints whole jobs, each peer with Cistern's ratio to it, by wall and by processor time."""
    ours = next((job for job in results if job.tool not in peers_of(results)), None)
    headers = ("Tool", "Setting", "Recall", "Seconds", "CPU seconds", "Cistern to it", "By CPU")
    rows = (
        (job.tool, job.setting, f"{job.recall:.3f}", figure(job.wall), figure(job.cpu))
        + ((ratio(job.wall, ours.wall), ratio(job.cpu, ours.cpu)) if ours else ("", ""))
        for job in sorted(results, key=lambda job: job.wall)
    )
    table(title, headers, rows)


def plot(name: str, panels: Mapping[str, Sequence[Trial]]) -> Path:
    """Draws recall against queries a second, with a line for each tool in each panel."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    drawing = Figure((8, 3), layout="constrained")
    all_axes = drawing.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, results) in zip(all_axes, panels.items(), strict=True):
        for tool in sorted({trial.tool for trial in results}):
            points = sorted((t.recall, 1 / t.each) for t in results if t.tool == tool)
            axes.plot(*zip(*points, strict=True), marker="o", markersize=4, label=tool)
        axes.set(title=f"{name}, {title}", xlabel="recall of the top 10", yscale="log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter("")
        axes.grid(which="both", alpha=0.2)
    all_axes[0].set_ylabel("queries a second")
    drawing.legend(
        *all_axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False
    )
    path = cache.ROOT / f"recall-{name}.svg"
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        drawing.savefig(path, metadata={"Date": None})
    return path
