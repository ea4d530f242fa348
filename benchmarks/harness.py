"""Cases, targets and the race between our call and its rivals'."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple

OURS = "pygpucoll"
YARDSTICKS = ("copy", "cub")


class Unavailable(Exception):
    """Something that a case or a rival needs is missing here."""


class WrongResult(Exception):
    pass


@dataclass
class Settings:
    shrink: int = 0  # log2 of how much smaller than usual the large arrays are
    rivals: str = "featured"
    budget: float = 40.0  # seconds for each rival library
    spent: Counter[str] = field(default_factory=Counter)  # milliseconds
    listing: bool = False  # of the kernels that the cases need: see kernels.py
    seed: int = 0  # of the sweep
    numbers: Sequence[int] = range(500)  # of the sweep's cases
    mib: int = 256  # in each of them


settings = Settings()
versions: dict[str, str] = {}  # of the libraries, for the report


def elements(usual: int) -> int:
    return max(usual >> settings.shrink, 1)


def require(*modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise Unavailable(f"{module} is not installed")


class Target(NamedTuple):
    """At least `ratio` times the speed of one rival, or of the "best" but for the copy."""

    rival: str
    ratio: float


class Verdict(NamedTuple):
    text: str
    met: bool | None  # None if the rival did not run


@dataclass
class Result:
    seconds: dict[str, float] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)  # why a time is missing or is doubtful
    moved: int = 0  # the bytes that must be read and written
    verdicts: list[Verdict] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    def best_rival(self) -> str | None:
        rivals = [name for name in self.seconds if name not in (OURS, "copy")]
        return min(rivals, key=self.seconds.__getitem__, default=None)

    def judge(self, target: Target) -> Verdict:
        rival = self.best_rival() if target.rival == "best" else target.rival
        text = f"{target.ratio:g}x {target.rival}"
        if rival not in self.seconds:
            return Verdict(text, None)
        ratio = self.seconds[rival] / self.seconds[OURS]
        return Verdict(f"{text}: {ratio:.2f}", ratio >= target.ratio)


class Case(NamedTuple):
    name: str
    run: Callable[[], Result]
    point: tuple[str, float] | None = None  # the curve that it lies on, and where


class Entry(NamedTuple):
    """One library's way to do a case. `is_right` is given what `call` returns.

    It is None for a rival's call that does similar work, but not the same.
    """

    call: Callable[[], Any]
    is_right: Callable[[Any], bool] | None
    clock: "Clock"
    scale: float = 1.0  # of the time, for a call on part of the input
    chosen: str | None = None  # which call this is, if the library has several


# Takes the call and how long its first run took, and gives seconds for one call.
Clock = Callable[[Callable[[], Any], float], float]


def time_calls(call: Callable[[], Any], calls: int, finish: Callable[[Any], Any]) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        result = call()
    finish(result)
    return (time.perf_counter() - start) / calls  # `result` is freed after the clock stops


def wall_clock(finish: Callable[[Any], Any] = id, compiles: bool = True) -> Clock:
    """The median of a few runs. `finish` waits for a result that is computed asynchronously.

    A slow call that compiles nothing is not run again.
    """

    def clock(call: Callable[[], Any], first: float) -> float:
        if first > 0.15 and not compiles:
            return first
        once = time_calls(call, 1, finish)
        if once > 0.25:
            return once
        calls = max(1, min(1000, int(0.005 / once)))
        return statistics.median(time_calls(call, calls, finish) for _ in range(5))

    return clock


def run_entry(name: str, entry: Entry, result: Result) -> None:
    start = time.perf_counter()
    output = entry.call()
    first = time.perf_counter() - start
    if entry.is_right and not entry.is_right(output):
        if name == OURS:
            raise WrongResult("the result is wrong")
        result.marks[name] = "inexact"
    del output
    result.seconds[name] = entry.clock(entry.call, first) * entry.scale
    if entry.chosen:
        result.facts[name] = entry.chosen
    if entry.scale != 1:
        result.marks[name] = f"scaled from 1/{entry.scale:.0f}"


def run_rival(name: str, prepare: Callable[[], Entry], result: Result) -> None:
    try:
        run_entry(name, prepare(), result)
    except Unavailable:
        pass
    except Exception as error:  # a rival's failure must not cost us our own figure
        result.marks[name] = f"failed: {error!r:.200}"


def run_rival_on_budget(name: str, prepare: Callable[[], Entry], result: Result) -> None:
    if name not in YARDSTICKS and settings.spent[name] > settings.budget * 1000:
        result.marks[name] = "over budget"
        return
    start = time.perf_counter()
    run_rival(name, prepare, result)
    settings.spent[name] += round((time.perf_counter() - start) * 1000)


def race(
    ours: Entry,
    rivals: Mapping[str, Callable[[], Entry]],
    targets: Sequence[Target],
    moved: int = 0,
    copy_seconds: float | None = None,
    on_budget: bool = True,
) -> Result:
    """Checks and times our call, then each rival's. A rival is set up only if it is to run."""
    result = Result(moved=moved)
    run_entry(OURS, ours, result)
    if copy_seconds is not None:
        result.seconds["copy"] = copy_seconds
    for name, prepare in rivals.items():
        if settings.rivals != "none" or name in YARDSTICKS:
            (run_rival_on_budget if on_budget else run_rival)(name, prepare, result)
    result.verdicts = [result.judge(target) for target in targets]
    return result
