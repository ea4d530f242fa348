"""What stands in for the extension where torch.compile is at work, but will not trace the call.

Each function makes its call again with the compiler off.
"""

from typing import Any

import torch

import pygpucoll
from pygpucoll._types import Array

# The arguments are in the order of _core.pyi.
_SEGMENTS = "offsets lengths flags keys"
_COMMON = "initial dtype out ignore_nan device stream where ddof"
_GROUPED = f"{_COMMON} groups num_segments"
_NAMES = {
    "reduce": f"a op axis keepdims {_COMMON}",
    "inclusive_scan": f"a op axis reverse include_initial {_COMMON}",
    "exclusive_scan": f"a op axis reverse {_COMMON}",
    "segmented_scan": f"a op {_SEGMENTS} axis exclusive reverse check {_GROUPED}",
    "segmented_reduce": f"a op {_SEGMENTS} axis check {_GROUPED}",
    "linear_recurrence": (
        f"decay x axis reverse initial dtype out device stream ignore_nan {_SEGMENTS} check"
    ),
}


def by_name(function: str, values: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(_NAMES[function].split(), values, strict=False))  # the sums pass no ddof


def call(function: str, arguments: dict[str, Any]) -> Array:
    return getattr(pygpucoll, function)(**arguments)


def apply(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return function(*arguments, **options)


def _again(function: str) -> Any:
    return torch.compiler.disable(lambda *values: call(function, by_name(function, values)))


run = torch.compiler.disable(apply)
reduce = _again("reduce")
inclusive_scan = _again("inclusive_scan")
exclusive_scan = _again("exclusive_scan")
segmented_scan = _again("segmented_scan")
segmented_reduce = _again("segmented_reduce")
linear_recurrence = _again("linear_recurrence")
