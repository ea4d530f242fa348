"""The distribution of the sweep's shares of copy, from its records. Needs no PyTorch."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy

from benchmarks.harness import OURS

CLEAR_WIN = 1.1
WORST_SHOWN = 15


class Timing(NamedTuple):
    share: float  # of copy, in percent
    over_torch: float | None  # our speed over PyTorch's
    name: str
    function: str
    op: str
    source: str
    layout: str

    @property
    def finds_position(self) -> bool:
        return self.op.startswith("arg")

    @property
    def kind(self) -> str:
        return "argmin, argmax" if self.finds_position else self.function

    @property
    def is_lost(self) -> bool:
        return self.over_torch is not None and self.over_torch * CLEAR_WIN < 1


def timings(records: list[dict[str, Any]]) -> list[Timing]:
    """The worst comes first."""
    found = []
    for record in records:
        if record["name"].startswith("sweep/") and "seconds" in record:
            name, seconds = record["name"].removeprefix("sweep/"), record["seconds"]
            function, op, types, layout = name.split("/")[1:5]
            share = 100 * seconds["copy"] / seconds[OURS]
            over_torch = seconds["torch"] / seconds[OURS] if "torch" in seconds else None
            found.append(Timing(share, over_torch, name, function, op, types.split("-")[0], layout))
    return sorted(found, key=lambda timing: timing.share)


def grouped(cases: list[Timing], field: str) -> dict[str, list[Timing]]:
    groups = defaultdict(list)
    for case in cases:
        groups[getattr(case, field)].append(case)
    return dict(sorted(groups.items()))


def row(label: str, cases: list[Timing]) -> str:
    shares = numpy.percentile([case.share for case in cases], [50, 10, 0])
    lost = sum(case.is_lost for case in cases) / len(cases)
    return f"{label:<24}{len(cases):>6}{''.join(f'{s:7.1f}%' for s in shares)}{lost:14.1%}"


def line(case: Timing) -> str:
    beside = "" if case.over_torch is None else f"{case.over_torch:.2f}x PyTorch"
    return f"{case.share:5.1f}% {beside:>15} {case.name}"


def summary(records: list[dict[str, Any]]) -> Iterator[str]:
    if not (cases := timings(records)):
        return
    ordinary = [case for case in cases if case.op != "logsumexp"]
    yield from ("The worst, logsumexp aside:", *map(line, ordinary[:WORST_SHOWN]))
    lost = sorted((case for case in cases if case.is_lost), key=lambda case: case.over_torch or 0)
    raced = sum(case.over_torch is not None for case in cases)
    yield f"PyTorch is over {CLEAR_WIN} times as quick in {len(lost)} of the {raced} that it ran:"
    yield from map(line, lost[:WORST_SHOWN])
    yield f"{'Share of copy':<24} cases  median    10th   worst  PyTorch wins"
    for field in ("layout", "source", "op", "kind"):
        yield from (row(f"{field} {name}", group) for name, group in grouped(cases, field).items())
    totals = {
        "all": cases,
        "all but logsumexp": ordinary,
        "all but argmin, argmax": [case for case in cases if not case.finds_position],
        "all but those three": [case for case in ordinary if not case.finds_position],
    }
    yield from (row(label, group) for label, group in totals.items() if group)
