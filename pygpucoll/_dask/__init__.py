"""The public functions on Dask arrays. Imported only when one is passed.

Each checks its arguments at once, by a call on a stand-in of at most one element, and then builds
a graph whose tasks hand single chunks to the extension.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

import pygpucoll
from pygpucoll._dask import graphs
from pygpucoll._dask.folds import Fold, SegmentedFold
from pygpucoll._dask.operands import (
    aligned,
    aligned_initial,
    broadcast_against,
    chunked,
    flattened,
    require_sizes,
    stand_in,
)


def _refuse(**arguments: Any) -> None:
    advice = {
        "out": "assign the lazy result, or write it with dask.array.store",
        "stream": "each chunk runs on its worker's current stream",
        "offsets": "give the segments as flags or keys",
        "lengths": "give the segments as flags or keys",
    }
    for name, value in arguments.items():
        if value is not None:
            raise TypeError(f"{name} is not supported with Dask arrays: {advice[name]}")


def _check_positions(fold: Fold, a: Any) -> None:
    """Raises what the array's last chunk would, if the result's type cannot hold its positions."""
    if fold.is_positional:
        require_sizes([a.chunks[axis] for axis in fold.axes], repr(fold.op))
        last = max(0, math.prod(a.shape[axis] for axis in fold.axes) - 1)
        replace(fold, axes=(0,), device="cpu").summarize(last, stand_in(a, ndim=1))


def _result_type(function: Any, *arguments: Any, initial: Any, device: Any, **options: Any) -> Any:
    """Raises what the call itself would. Only the workers can tell whether they have a GPU."""
    if initial is not None:
        initial = stand_in(initial, ndim=0)
    if device is None or (isinstance(device, str) and device.startswith("cuda")):
        device = "cpu"
    return function(*arguments, initial=initial, device=device, **options).dtype


def reduce(
    a: Any,
    op: Any = "sum",
    *,
    axis: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    ignore_nan: bool = False,
    device: Any = None,
    stream: Any = None,
) -> Any:
    _refuse(out=out, stream=stream)
    a = chunked(a, "a")
    options = {"axis": axis, "initial": initial, "dtype": dtype, "device": device}
    dtype = _result_type(pygpucoll.reduce, stand_in(a), op, **options)
    axes = normalize_axis_tuple(range(a.ndim) if axis is None or a.ndim == 0 else axis, a.ndim)
    fold = Fold(op, axes, a.dtype, dtype, device, bool(ignore_nan))
    _check_positions(fold, a)
    return graphs.reduce(fold, a, aligned_initial(initial, a, fold, keepdims), bool(keepdims))


def inclusive_scan(a: Any, op: Any = "sum", *, include_initial: bool = False, **rest: Any) -> Any:
    return _scan(a, op, False, bool(include_initial), **rest)


def exclusive_scan(a: Any, op: Any = "sum", **rest: Any) -> Any:
    return _scan(a, op, True, False, **rest)


def _scan(
    a: Any,
    op: Any,
    exclusive: bool,
    include_initial: bool,
    /,
    *,
    axis: Any = None,
    reverse: bool = False,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    ignore_nan: bool = False,
    device: Any = None,
    stream: Any = None,
) -> Any:
    _refuse(out=out, stream=stream)
    a = chunked(a, "a")
    options = {"axis": axis, "initial": initial, "dtype": dtype, "device": device}
    dtype = _result_type(pygpucoll.inclusive_scan, stand_in(a), op, **options)
    a = flattened(a) if axis is None or a.ndim == 0 else a
    axes = normalize_axis_tuple(axis or 0, a.ndim)
    fold = Fold(op, axes, a.dtype, dtype, device, bool(ignore_nan), bool(reverse), exclusive)
    _check_positions(fold, a)
    return graphs.scan(fold, [a], aligned_initial(initial, a, fold), include_initial)


def segmented_scan(
    a: Any,
    op: Any = "sum",
    *,
    offsets: Any = None,
    lengths: Any = None,
    flags: Any = None,
    keys: Any = None,
    axis: Any = 0,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    check: bool = True,  # any flags or keys are valid
    dtype: Any = None,
    out: Any = None,
    ignore_nan: bool = False,
    device: Any = None,
    stream: Any = None,
) -> Any:
    _refuse(out=out, stream=stream, offsets=offsets, lengths=lengths)
    if (flags is None) == (keys is None):
        raise ValueError("segmented_scan of a Dask array needs exactly one of flags and keys")
    form = "flags" if keys is None else "keys"
    a, marks = chunked(a, "a"), chunked(flags if keys is None else keys, form)
    options = {"axis": axis, "initial": initial, "dtype": dtype, "device": device}
    options[form] = stand_in(marks, ndim=1)
    dtype = _result_type(pygpucoll.segmented_scan, stand_in(a, ndim=a.ndim), op, **options)
    axis = normalize_axis_index(axis, a.ndim)
    if marks.ndim != 1:
        raise ValueError(f"{form} must have one dimension, not shape {marks.shape}")
    marks = aligned(marks, form, [a.chunks[axis]], broadcast=False)
    marks = marks[tuple(slice(None) if d == axis else np.newaxis for d in range(a.ndim))]
    if np.ndim(initial) >= a.ndim - axis and np.shape(initial)[axis - a.ndim] != 1:
        raise ValueError("an initial for each segment is not supported with Dask arrays")
    fold = Fold(
        op, (axis,), a.dtype, dtype, device, bool(ignore_nan), bool(reverse), bool(exclusive)
    )
    _check_positions(fold, a)
    initial = aligned_initial(initial, a, fold, keepdims=True)
    return graphs.scan(SegmentedFold(fold, keys is not None), [a, marks], initial)


def segmented_reduce(*arguments: Any, **options: Any) -> Any:
    raise TypeError(
        "segmented_reduce is not supported with Dask arrays: "
        "use segmented_scan and keep the last value of each segment"
    )


def linear_recurrence(
    decay: Any,
    x: Any,
    *,
    axis: Any = None,
    reverse: bool = False,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    stream: Any = None,
) -> Any:
    _refuse(out=out, stream=stream)
    options = {"axis": axis, "initial": initial, "dtype": dtype, "device": device}
    dtype = _result_type(pygpucoll.linear_recurrence, stand_in(decay), stand_in(x), **options)
    x = broadcast_against(chunked(x, "x"), decay)
    x = x if x.ndim else flattened(x)
    axes = normalize_axis_tuple(axis or 0, x.ndim)
    decay = aligned(decay, "decay", x.chunks)
    fold = Fold(None, axes, x.dtype, dtype, device, reverse=bool(reverse))
    return graphs.scan(fold, [x, decay], aligned_initial(initial, x, fold))
