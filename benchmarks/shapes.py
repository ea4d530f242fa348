"""Scans and reductions of 1 GiB of float32 on the GPU, along every axis of many shapes."""

from collections.abc import Iterator
from functools import partial

import pygpucoll
from benchmarks import gpu
from benchmarks.harness import Case, Result, Target, elements, settings
from benchmarks.layouts import Layout, sweep


def along_axis(reduce: bool, layout: Layout, axis: int) -> Result:
    sums = gpu.running_sums(layout.shape)
    x, expected = sums - gpu.earlier(sums, axis), sums.select(axis, -1) if reduce else sums
    out = gpu.poisoned(expected)
    targets, rivals = [Target("copy", 0.8)], {}
    if settings.rivals == "all" or (settings.rivals == "featured" and layout.featured):
        targets.append(Target("best", 0.97))
        rivals = gpu.library_rivals("sum" if reduce else "cumsum", x, sums, axis)
    call = partial(pygpucoll.reduce if reduce else pygpucoll.inclusive_scan, x, axis=axis, out=out)
    return gpu.race(call, gpu.equals(expected), [x, out], targets, rivals)


def shapes() -> Iterator[Case]:
    ragged = [(1000, max(elements(268001), 2)), (300, max(elements(1001), 2), 893)]
    layouts = [*sweep(elements(1 << 28)), *(Layout(shape, False) for shape in ragged)]
    # The featured shapes come first, before the rivals have spent their budgets.
    for layout in sorted(layouts, key=lambda layout: not layout.featured):
        for function in ("scan", "reduce"):
            for axis in range(len(layout.shape)):
                point = (f"{function} along axis {axis}", layout.shape[1])
                yield Case(
                    f"{function}/{layout.name}/axis{axis}",
                    partial(along_axis, function == "reduce", layout, axis),
                    point if len(layout.shape) == 2 else None,
                )
