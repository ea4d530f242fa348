"""Each library's running sum of non-negative floats: its error, steps down and repeatability."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import numpy
import torch

import pygpucoll
from benchmarks import gpu, kernels
from benchmarks.gpu import Tensor
from benchmarks.harness import (
    OURS,
    YARDSTICKS,
    Case,
    Result,
    Unavailable,
    Verdict,
    elements,
    settings,
)
from benchmarks.views import type_name

RUNS = 10
LOW_BITS = 30


@lru_cache(maxsize=1)
def make_data(name: str) -> tuple[Tensor, Tensor, Tensor]:
    """Integers of very different sizes, and their exact running sum as high and low parts."""
    gpu.require_gpu()
    powers = torch.rand(elements(1 << 25), dtype=torch.float64, device=gpu.DEVICE) * 54
    x = powers.exp2().floor().to(getattr(torch, name))
    high = (x.long() >> LOW_BITS).cumsum(0)
    low = (x.long() & (1 << LOW_BITS) - 1).cumsum(0)
    high, low = high + (low >> LOW_BITS), low & (1 << LOW_BITS) - 1
    return x, high.double() * 2.0**LOW_BITS, low.double()


def scan_with(library: str, x: Tensor) -> Callable[[], Any]:
    if library == OURS:
        return partial(pygpucoll.inclusive_sum, x)
    if library == "cub":
        return gpu.cub_call(
            gpu.CubCall(f"scan_{type_name(x.dtype)}", len(x)), x, torch.empty_like(x)
        )
    if library == "numpy":
        array = x.cpu().numpy()
        return lambda: torch.from_numpy(numpy.cumsum(array)).to(gpu.DEVICE)
    return gpu.library_call(library, "cumsum", x, 0)


def measure(library: str, name: str) -> Result:
    if settings.rivals == "none" and library not in (OURS, *YARDSTICKS):
        raise Unavailable("rivals are left out")
    x, high, low = make_data(name)
    kernels.announce(partial(pygpucoll.inclusive_sum, x))
    scan = scan_with(library, x)
    first = gpu.as_tensor(scan()).clone()
    runs = 2 if library == "numpy" else RUNS
    changed = sum(not torch.equal(gpu.as_tensor(scan()), first) for _ in range(runs))
    last_place = (high + low).log2().floor().exp2() * torch.finfo(x.dtype).eps
    error = float(((first.double() - high - low).abs() / last_place).max())
    steps_down = int((first[1:] < first[:-1]).sum())
    facts = {"ulps": round(error, 2), "steps_down": steps_down, "changed": f"{changed}/{runs}"}
    verdicts = [Verdict("no step down", steps_down == 0), Verdict("repeats", changed == 0)]
    if name == "float32":
        verdicts.append(Verdict("1 ulp", error <= 1))
    return Result(facts=facts, verdicts=verdicts if library == OURS else [])


def accuracy() -> Iterator[Case]:
    for name in ("float32", "float64"):
        for library in (OURS, "cub", "torch", "cupy", "jax", "numpy"):
            yield Case(f"{name}/{library}", partial(measure, library, name))
