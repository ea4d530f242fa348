"""Segmented scans and reductions of 1 GiB of float32, with the segments on the GPU and checked."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import torch

import pygpucoll
from benchmarks import gpu
from benchmarks.gpu import CubCall, Tensor
from benchmarks.harness import Case, Result, Target, elements
from benchmarks.views import type_name

SCAN_FORMS = ("offsets-int32", "offsets-int64", "flags", "keys-int32")


def equal_lengths(length: int, n: int) -> Tensor:
    return torch.full([n // length + 1], length, device=gpu.DEVICE)


def pareto_lengths(n: int) -> Tensor:
    """Most are a few elements long, and the longest hold millions."""
    uniform = torch.rand(n // 4, dtype=torch.float64, device=gpu.DEVICE)
    return (1 - uniform).pow(-1 / 1.1).clamp(max=n // 8).long()


def short_lengths(n: int) -> Tensor:
    return gpu.integers([n // 5], 1, 11, torch.int64)


def mostly_empty(n: int) -> Tensor:
    return (gpu.integers([n // 8], 0, 100, torch.int64) < 5) * 200


def empty_runs(n: int) -> Tensor:
    """Eight runs, each of n / 64 empty segments and then a few long ones."""
    lengths = torch.zeros(8, n // 64 + 4, dtype=torch.int64, device=gpu.DEVICE)
    lengths[:, -4:] = n // 32
    return lengths.flatten()


class Data(NamedTuple):
    x: Tensor
    sums: Tensor
    offsets: Tensor
    flags: Tensor


@lru_cache(maxsize=1)
def make_data(pattern: Callable[[int], Tensor]) -> Data:
    n = elements(1 << 28)
    torch.manual_seed(0)  # the same segments, whichever cases came before
    sums = gpu.running_sums([n])
    ends = pattern(n).cumsum(0)
    starts = torch.cat([ends.new_zeros(1), ends[ends < n]])
    flags = torch.zeros(n, dtype=torch.bool, device=gpu.DEVICE).index_fill_(0, starts, True)
    x = sums - gpu.earlier(sums).masked_fill_(flags, 0)
    return Data(x, sums, torch.cat([starts, ends.new_full([1], n)]), flags)


def in_form(data: Data, form: str) -> tuple[str, Tensor]:
    keyword, _, name = form.partition("-")
    if keyword == "flags":
        return keyword, data.flags
    if keyword == "keys":
        return keyword, data.flags.cumsum(0, dtype=getattr(torch, name))
    return keyword, data.offsets.to(getattr(torch, name))


def cub_scans(data: Data, offsets: Tensor) -> Iterator[CubCall]:
    """The keys come ready made. A scan by offsets is tried where a block gets a fair load."""
    n, count = len(data.x), len(offsets) - 1
    yield CubCall("scan_by_key_int32", n, in_form(data, "keys-int32")[1])
    if offsets.diff().max() <= 1 << 20:
        for together in (1, 4, 16, 64, 256, 512):
            if 512 <= together * n / count <= (1 << 20 if together == 1 else 1 << 15):
                yield CubCall(
                    f"segmented_scan_{type_name(offsets.dtype)}", count, offsets, together
                )


def cub_reductions(offsets: Tensor) -> Iterator[CubCall]:
    count, lengths = len(offsets) - 1, offsets.diff()
    longest = int(lengths.max())
    yield CubCall(f"segmented_reduce_{type_name(offsets.dtype)}", count, offsets, longest)
    if lengths.min() == longest:
        yield CubCall("fixed_size_reduce", count, None, longest)


def scan(pattern: Callable[[int], Tensor], form: str) -> Result:
    data = make_data(pattern)
    keyword, values = in_form(data, form)
    out = gpu.poisoned(data.sums)
    targets, rivals = [Target("copy", 0.8)], {}
    if keyword == "keys":
        targets = [Target("cub", 1)]
        rivals = gpu.cub_rival(data.x, data.sums, CubCall("scan_by_key_int32", len(out), values))
    elif keyword == "offsets":
        rivals = gpu.cub_rival(data.x, data.sums, *cub_scans(data, values))
    call = partial(pygpucoll.segmented_scan, data.x, out=out, **{keyword: values})
    return gpu.race(call, gpu.equals(data.sums), [data.x, values, out], targets, rivals)


def reduce(pattern: Callable[[int], Tensor], form: str) -> Result:
    data = make_data(pattern)
    keyword, values = in_form(data, form)
    filled = data.offsets.diff() > 0
    expected = data.sums[data.offsets[1:] - 1] * filled
    targets, rivals = [Target("copy", 0.75)], {}
    if keyword == "offsets":
        targets.append(Target("cub", 0.9))
        rivals = gpu.cub_rival(data.x, expected, *cub_reductions(values))
    else:
        expected = expected[filled]
    out = gpu.poisoned(expected)
    call = partial(pygpucoll.segmented_reduce, data.x, out=out, **{keyword: values})
    return gpu.race(call, gpu.equals(expected), [data.x, values, out], targets, rivals)


def segments() -> Iterator[Case]:
    lengths = sorted([7, 1000, *(1 << p for p in range(2, elements(1 << 28).bit_length() - 2, 2))])
    patterns: list[tuple[str, Callable[[int], Tensor], int | None]] = [
        *((f"length-{length}", partial(equal_lengths, length), length) for length in lengths),
        ("lengths-1-to-10", short_lengths, None),
        ("pareto", pareto_lengths, None),
        ("mostly-empty", mostly_empty, None),
        ("empty-runs", empty_runs, None),
    ]
    for name, pattern, length in patterns:
        for function, forms in ((scan, SCAN_FORMS), (reduce, SCAN_FORMS[:3])):
            for form in forms:
                point = (f"{function.__name__} by {form}", length) if length else None
                run = partial(function, pattern, form)
                yield Case(f"{function.__name__}/{name}/{form}", run, point)
