"""The public functions' namesakes, for tensors that have derivatives or are being traced."""

from typing import Any

from pygpucoll._gradients.arguments import dispatch, namesakes
from pygpucoll._torch import shortcuts
from pygpucoll._torch.operators import TORCH
from pygpucoll._types import Array

__getattr__ = namesakes(TORCH)


def inclusive_scan(**given: Any) -> Array:
    result = shortcuts.inclusive_scan(given)
    return dispatch(TORCH, "inclusive_scan", given) if result is None else result


def linear_recurrence(**given: Any) -> Array:
    result = shortcuts.linear_recurrence(given)
    return dispatch(TORCH, "linear_recurrence", given) if result is None else result


def segmented_reduce(**given: Any) -> Array:
    result = shortcuts.segmented_reduce(given)
    return dispatch(TORCH, "segmented_reduce", given) if result is None else result
