"""What torch.compile traces in place of the extension, whose functions it cannot look into."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import pygpucoll
from pygpucoll._gradients.adoption import DATA, FORMS, NUMBERS
from pygpucoll._gradients.arguments import PLACING, dispatch
from pygpucoll._gradients.calls import UFUNC
from pygpucoll._torch.eager import apply, by_name, call
from pygpucoll._torch.operators import TORCH
from pygpucoll._types import Array


def _outside_the_graph(reason: str) -> Callable[[str, dict[str, Any]], Array]:
    """A call that breaks the graph. Under fullgraph=True, that is an error that says why."""
    disabled: Callable[[str, dict[str, Any]], Array] = torch.compiler.disable(call, reason=reason)
    return disabled


_PLACED = {name: _outside_the_graph(f"pygpucoll cannot trace {name}=") for name in PLACING}
_UNCOUNTED = _outside_the_graph("a reduction by flags, keys or groups needs num_segments")
_FOREIGN = _outside_the_graph("pygpucoll traces only tensors, and numbers beside them")
run = torch.compiler.disable(apply, reason="pygpucoll cannot trace group_by, info or Operator()")


def _is_traceable(name: str, value: object) -> bool:
    if value is None or isinstance(value, torch.Tensor):
        return True
    if name == "a" and isinstance(value, tuple):
        return any(isinstance(each, torch.Tensor) for each in value)
    return name not in ("a", "x", "keys") and isinstance(value, (*NUMBERS, list, tuple, np.ndarray))


def _name_of_type(dtype: Any) -> Any:
    if dtype is None:
        return None
    if isinstance(dtype, tuple):
        return tuple([_name_of_type(each) for each in dtype])
    if isinstance(dtype, str | torch.dtype):
        return str(dtype).removeprefix("torch.")
    return str(torch.as_tensor(np.empty(0, dtype)).dtype).removeprefix("torch.")


def _trace(function: str, values: tuple[Any, ...]) -> Array:
    given = by_name(function, values)
    for name in PLACING:
        if given[name] is not None:
            return _PLACED[name](function, given)
    groups = given.get("groups")
    if isinstance(groups, pygpucoll.Groups) and _is_traceable("groups", groups.ids):
        count = given["num_segments"]
        given |= {"groups": groups.ids, "num_segments": len(groups) if count is None else count}
    if not all(_is_traceable(name, given.get(name)) for name in DATA + FORMS):
        return _FOREIGN(function, given)
    listed = given.get("offsets") is not None or given.get("lengths") is not None
    if function == "segmented_reduce" and not listed and given["num_segments"] is None:
        return _UNCOUNTED(function, given)
    if "op" in given and not isinstance(given["op"], (str, pygpucoll.Operator)):
        given["op"] = UFUNC + given["op"].__name__
    given["dtype"] = _name_of_type(given["dtype"])
    return dispatch(TORCH, function, {**given, "unchecked": True})


def reduce(*values: Any) -> Array:
    return _trace("reduce", values)


def inclusive_scan(*values: Any) -> Array:
    return _trace("inclusive_scan", values)


def exclusive_scan(*values: Any) -> Array:
    return _trace("exclusive_scan", values)


def segmented_scan(*values: Any) -> Array:
    return _trace("segmented_scan", values)


def segmented_reduce(*values: Any) -> Array:
    return _trace("segmented_reduce", values)


def linear_recurrence(*values: Any) -> Array:
    return _trace("linear_recurrence", values)
