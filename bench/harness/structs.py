"""The structs of include/cistern.h that benchmarks use, and a check that they still match it."""

import subprocess
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_size_t,
    c_uint,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

from . import native

STRUCTS: list[Any] = []


def struct(name: str, **fields: Any) -> Any:
    STRUCTS.append(type(f"cistern_{name}", (Structure,), {"_fields_": list(fields.items())}))
    return STRUCTS[-1]


Error = struct("error", message=c_char * 400, item=c_size_t)
Cancel = struct("cancel", requested=c_void_p, context=c_void_p)
Text = struct("text", data=c_void_p, size=c_size_t)
Item = struct(
    "item",
    id=Text,
    type=c_int,
    n_values=c_size_t,
    values=c_void_p,
    indices=c_void_p,
    content=Text,
    metadata=Text,
)
Options = struct(
    "options",
    data=c_char_p,
    device=c_char_p,
    threads=c_uint,
    max_memory=c_size_t,
    spill=c_char_p,
    log=c_void_p,
    log_context=c_void_p,
)
Index = struct(
    "index",
    family=c_char * 16,
    tables=c_uint32,
    hashes=c_uint32,
    reservoir=c_uint32,
    probes=c_uint32,
    sparsity=c_double,
)
Settings = struct(
    "settings",
    type=c_int,
    dim=c_uint32,
    metric=c_int,
    shingle=c_char * 16,
    has_threshold=c_bool,
    threshold=c_double,
    has_seed=c_bool,
    seed=c_uint64,
    index=Index,
)
Fill = struct(
    "fill",
    buckets=c_uint64,
    entries=c_uint64,
    largest=c_uint64,
    overfull=c_uint64,
    histogram=c_uint64 * 16,
)
ForestSummary = struct(
    "forest_summary",
    label=c_char * 513,
    trees=c_uint32,
    depth=c_uint32,
    classes=c_uint32,
    leaves=c_uint64,
    items=c_uint64,
    skipped=c_uint64,
    held_out=c_uint64,
    accuracy=c_double,
    model=c_uint64,
)
Description = struct(
    "description",
    settings=Settings,
    count=c_uint64,
    memory_bytes=c_uint64,
    segments=c_uint32,
    optimizing=c_bool,
    fill=Fill,
    forest=ForestSummary,
)
SearchOptions = struct(
    "search_options",
    k=c_uint32,
    has_threshold=c_bool,
    threshold=c_double,
    recall=c_double,
    measure=c_int,
    omit=c_uint32,
    filter=Text,
    cancel=Cancel,
)
DuplicateOptions = struct(
    "duplicate_options",
    has_threshold=c_bool,
    threshold=c_double,
    recall=c_double,
    filter=Text,
    cancel=Cancel,
)
Match = struct("match", id=Text, score=c_double, rows=c_void_p, row=c_size_t)
Answer = struct(
    "answer",
    subject=Match,
    matches=POINTER(Match),
    n_matches=c_size_t,
    truncated=c_bool,
    path=c_char_p,
    device=c_char_p,
    touched=c_uint64,
)
Results = struct("results", answers=POINTER(Answer), n_answers=c_size_t)
TrainOptions = struct(
    "train_options", label=c_char_p, trees=c_uint32, depth=c_uint32, filter=Text, cancel=Cancel
)
TrainingReport = struct("training_report", forest=ForestSummary, device=c_char_p)
Vote = struct("vote", label=Text, probability=c_double)
Verdict = struct("verdict", votes=POINTER(Vote), n_votes=c_size_t)
Verdicts = struct(
    "verdicts", verdicts=POINTER(Verdict), n_verdicts=c_size_t, by_forest=c_bool, device=c_char_p
)
StatsOptions = struct("stats_options", matrix=c_int, filter=Text, cancel=Cancel)
Stats = struct(
    "stats",
    type=c_int,
    count=c_uint64,
    dim=c_uint32,
    **dict.fromkeys(("mean", "variance", "stdev", "median", "matrix"), POINTER(c_double)),
    sizes=c_double * 8,
)
Info = struct(
    "info",
    instructions=c_char_p,
    device=c_void_p,
    threads=c_uint,
    **dict.fromkeys(("max_memory", "used_memory", "cpu_batches", "opencl_batches"), c_uint64),
    **dict.fromkeys(("device_fallbacks", "device_memory", "commits", "merges"), c_uint64),
    **dict.fromkeys(("max_item_memory", "item_memory"), c_uint64),
)


def check_layout() -> None:
    """Has the compiler compare every size and offset, as a mismatch would fail in silence."""
    claims = [f"sizeof({kind.__name__}) == {sizeof(kind)}" for kind in STRUCTS]
    claims += [
        f"offsetof({kind.__name__}, {name}) == {getattr(kind, name).offset}"
        for kind in STRUCTS
        for name, _ in kind._fields_
    ]
    asserts = "".join(f'static_assert({claim}, "{claim}");\n' for claim in claims)
    command = [*native.COMPILER, "-fsyntax-only", "-xc", "-"]
    subprocess.run(command, input=f"#include <cistern.h>\n{asserts}", text=True, check=True)
