"""The kernels of common calls, as the planner lists them for arrays that are never read."""

import itertools
from typing import Any

import numpy as np

import pygpucoll
from pygpucoll import _core

_TYPES = ["float32", "float64", "float16", "int32", "int64"]
# A shape of each common class, and its axis: one long line, long and short rows, and columns.
_SHAPES = [
    ((1 << 12,), 0),
    ((1 << 24,), 0),
    ((1 << 10, 1 << 14), 1),
    ((1 << 20, 16), 1),
    ((1 << 22, 4), 0),
    ((1 << 14, 1 << 10), 0),
]


def _make_calls() -> None:
    for dtype, (shape, axis) in itertools.product(_TYPES, _SHAPES):
        a = np.empty(shape, dtype)
        pygpucoll.exclusive_sum(a, axis=axis)
        for op in ("sum", "min", "max"):
            pygpucoll.reduce(a, op, axis=axis)
            pygpucoll.inclusive_scan(a, op, axis=axis)
        if a.dtype.kind == "f":
            pygpucoll.linear_recurrence(a, a, axis=axis)
    keys = np.arange(1 << 20) // 64
    forms: list[dict[str, Any]] = [{"offsets": np.arange(0, keys.size + 1, 64)}, {"keys": keys}]
    for dtype, segments in itertools.product(_TYPES, forms):
        a = np.empty(keys.size, dtype)
        pygpucoll.segmented_scan(a, **segments)
        pygpucoll.segmented_reduce(a, **segments)


def common_keys() -> list[str]:
    return list(dict.fromkeys(_core.list_kernels(_make_calls)))
