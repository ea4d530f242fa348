"""Other operators and types than the sum of float32, along axes and in segments on the GPU."""

from collections.abc import Iterator
from functools import partial

import torch

import pygpucoll
from benchmarks import gpu
from benchmarks.flat import filling_gib, follows, operands
from benchmarks.gpu import Tensor
from benchmarks.harness import Case, Result

# An operator, the input's type and the result's.
KINDS = [
    *(("sum", name, name) for name in ("float16", "float64", "complex64", "int32", "int64")),
    *((op, name, name) for op in ("max", "prod") for name in ("float32", "int32")),
    ("sum", "int32", "int64"),
    ("sum", "int8", "int64"),
    ("sum", "float16", "float32"),
    ("sum", "float32", "float64"),
]
TOTALS = {"sum": torch.sum, "prod": torch.prod, "max": torch.amax}
SEGMENT_LENGTH = 64


def lanes(op: str, source: str, result: str, width: int, axis: int) -> Tensor:
    """A matrix whose scan along `axis` is exact, and would fill 1 GiB."""
    rows = max(filling_gib(result) // width, 2)
    values = operands(op, rows * width, getattr(torch, source))
    return values.view(rows, width) if axis == 1 else values.view(width, rows).T.contiguous()


def along_axis(op: str, source: str, result: str, width: int, axis: int) -> Result:
    x = lanes(op, source, result, width, axis)
    out = torch.full_like(x, 111, dtype=getattr(torch, result))

    def is_right(_: Tensor) -> bool:
        return follows(op, x.to(out.dtype).movedim(axis, 0), out.movedim(axis, 0))

    call = partial(pygpucoll.inclusive_scan, x, op, axis=axis, out=out)
    return gpu.race(call, is_right, [x, out], [])


def in_segments(op: str, source: str, result: str, reduce: bool) -> Result:
    x, dtype = lanes(op, source, result, SEGMENT_LENGTH, 1), getattr(torch, result)
    offsets = torch.arange(0, x.numel() + 1, SEGMENT_LENGTH, dtype=torch.int32, device=gpu.DEVICE)
    out = torch.full_like(x[:, 0] if reduce else x, 111, dtype=dtype).contiguous()

    def is_right(_: Tensor) -> bool:
        if reduce:
            return bool(torch.equal(out, TOTALS[op](x.to(dtype), 1).to(dtype)))
        return follows(op, x.to(dtype).T, out.T)

    function = pygpucoll.segmented_reduce if reduce else pygpucoll.segmented_scan
    call = partial(function, x.view(-1), op, offsets=offsets, out=out.view(-1))
    return gpu.race(call, is_right, [x, offsets, out], [])


def mixes() -> Iterator[Case]:
    for kind in KINDS:
        name = "{}/{}-to-{}".format(*kind)
        yield Case(f"{name}/64-columns", partial(along_axis, *kind, 64, 0))
        yield Case(f"{name}/rows-of-1000", partial(along_axis, *kind, 1000, 1))
        yield Case(f"{name}/segmented-scan", partial(in_segments, *kind, False))
        yield Case(f"{name}/segmented-reduce", partial(in_segments, *kind, True))
