"""One call as a framework sees it: what is fixed while it is traced, and its arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import pygpucoll
from pygpucoll import _core
from pygpucoll._types import Array

UFUNC = "numpy."  # starts the name of an operator that was given as a ufunc
# Two operators that only derivatives use.
SPREAD = "(spread)"  # a running sum of zeros, which need not be read: `initial`, for each element
PRODUCTS = "(products)"  # the sum of a * conj(decay)
_UNLISTED = ("flags", "keys", "groups")  # segments that have a value for each element

Shape = tuple[int, ...]


class Call(NamedTuple):
    """Axes count from the end, so neither broadcasting nor a batch in front changes them.

    A reduction keeps its axes. A "gather" gives each element the value of its group, and so is the
    transpose of a sum by groups.
    """

    kind: str  # "reduce", "scan", "linear_recurrence" or "gather"
    op: str
    axes: tuple[int, ...]  # one or more, rising
    form: str = ""  # the argument that gave the segments
    num_segments: int | None = None
    reverse: bool = False
    exclusive: bool = False
    include_initial: bool = False
    ignore_nan: bool = False
    ddof: float = 0.0
    check: bool = False
    dtype: str | None = None

    @property
    def lacks_count(self) -> bool:
        """Whether the shape of the result depends on the values of the segments."""
        return self.kind == "reduce" and self.form in _UNLISTED and self.num_segments is None


class Operands(NamedTuple):
    """`a` has the shape of them all together. `initial` broadcasts to a reduction of it.

    `decay` and `initial` may be Python numbers, which keep their precision and have no derivative.
    """

    a: Array
    decay: Array = None
    initial: Array = None
    where: Array = None
    segments: Array = None


def is_array(operand: Array) -> bool:
    return hasattr(operand, "shape")


def size_along(operand: Array, axis: int) -> int:
    size: int = operand.shape[axis] if is_array(operand) and len(operand.shape) >= -axis else 1
    return size


def part(array: Array, axis: int, start: int | None, stop: int | None) -> Array:
    return array[(..., slice(start, stop)) + (slice(None),) * (-axis - 1)]


def resized(shape: Shape, axes: tuple[int, ...], size: int) -> Shape:
    return tuple(size if d in axes else shape[d] for d in range(-len(shape), 0))


def _reduced_shape(call: Call, operands: Operands) -> Shape:
    count = 1
    if call.form in ("offsets", "lengths"):
        count = operands.segments.shape[0] - int(call.form == "offsets")
    elif call.form:
        count = (
            size_along(operands.initial, call.axes[0])
            if call.num_segments is None
            else call.num_segments
        )
    return resized(operands.a.shape, call.axes, count)


def refuse_unknown_shape(call: Call) -> None:
    if call.lacks_count:
        raise TypeError(
            f"inside a trace, a reduction by {call.form} needs num_segments, "
            "because the shape of its result would depend on the data"
        )


def result_shape(call: Call, operands: Operands) -> Shape:
    refuse_unknown_shape(call)
    shape, axis = tuple(operands.a.shape), call.axes[0]
    if call.kind == "reduce":
        return _reduced_shape(call, operands)
    if call.kind == "gather":
        return resized(shape, call.axes, operands.segments.shape[0])
    return resized(shape, call.axes, shape[axis] + 1) if call.include_initial else shape


def check_broadcast(name: str, array: Array, shape: Shape, whose: str) -> None:
    pairs = zip(tuple(array.shape)[::-1], tuple(shape)[::-1], strict=False)
    if len(array.shape) > len(shape) or any(size != other and size != 1 for size, other in pairs):
        raise ValueError(
            f"{name} has the shape {tuple(array.shape)}, "
            f"which does not broadcast to {whose} {tuple(shape)}"
        )


def check_shapes(call: Call, operands: Operands) -> None:
    """What the extension would find only when a traced program runs."""
    segments, initial, n = operands.segments, operands.initial, operands.a.shape[call.axes[0]]
    if call.form and len(segments.shape) != 1:
        raise ValueError(f"{call.form} must have one dimension, not {len(segments.shape)}")
    if call.form in _UNLISTED and call.kind != "gather" and segments.shape[0] != n:
        raise ValueError(
            f"{call.form} has {segments.shape[0]} values, but the axis has the length {n}"
        )
    if isinstance(call.num_segments, int) and call.num_segments < 0:
        raise ValueError(f"num_segments must not be negative, but is {call.num_segments}")
    needs_data = call.op.endswith(("min", "max", "minimum", "maximum")) and initial is None
    whole = call.kind == "reduce" and not call.form
    if needs_data and whole and any(operands.a.shape[axis] == 0 for axis in call.axes):
        raise ValueError(f"the {call.op} of an empty array has no value")
    if is_array(initial):
        check_broadcast("initial", initial, _reduced_shape(call, operands), "the reduction's")


def for_each(function: Callable[[Array], Array], value: Any) -> Any:
    """Apply it to an array, or to those in a tuple or list, as a user's Operator has them."""
    if isinstance(value, tuple | list):
        return tuple([for_each(function, each) for each in value])
    return function(value) if is_array(value) else value


def without_axis(initial: Any, axis: int) -> Any:
    """The extension takes the initial values of whole lanes in the shape of a plain reduction."""
    return for_each(lambda each: each.squeeze(axis) if len(each.shape) >= -axis else each, initial)


def execute(call: Call, operands: Operands, **others: Any) -> Array:
    """Do the work, on arrays that have values. `others` are further arguments, such as `out`."""
    a, decay, initial, where, segments = operands
    if call.op == PRODUCTS:
        placing = others.get("out"), others.get("device"), others.get("stream")
        return _core.sum_products(decay, a, call.axes, call.dtype, *placing)
    if call.op == SPREAD:
        call, where = call._replace(op="sum"), False
    axis = call.axes[0]
    options = {"dtype": call.dtype, "ignore_nan": call.ignore_nan, "initial": initial, **others}
    if call.form:
        options[call.form], options["check"] = segments, call.check
    elif call.kind != "reduce" and initial is not None:
        options["initial"] = without_axis(initial, axis)
    if call.kind == "linear_recurrence":
        return pygpucoll.linear_recurrence(decay, a, axis=axis, reverse=call.reverse, **options)

    is_ufunc = call.op.startswith(UFUNC)
    options.setdefault("op", getattr(np, call.op.removeprefix(UFUNC)) if is_ufunc else call.op)
    options["where"], options["ddof"] = where, call.ddof
    if call.form:
        options["num_segments"] = call.num_segments
    if call.kind == "reduce" and call.form:
        return pygpucoll.segmented_reduce(a, axis=axis, **options)
    if call.kind == "reduce":
        return pygpucoll.reduce(a, axis=call.axes, keepdims=True, **options)
    options["axis"], options["reverse"] = axis, call.reverse
    if call.form:
        return pygpucoll.segmented_scan(a, exclusive=call.exclusive, **options)
    if call.exclusive:
        return pygpucoll.exclusive_scan(a, **options)
    return pygpucoll.inclusive_scan(a, include_initial=call.include_initial, **options)


def tiny(call: Call) -> Call:
    """The call for operands that each hold a single one, which is a length or the second id."""
    form = "lengths" if call.form == "offsets" else call.form
    return call._replace(axes=(-1,), form=form, num_segments=2 if form == "groups" else None)


def rehearse(call: Call, operands: Operands, one: Callable[[Any], Array]) -> Array:
    """The same call on one element, which has the result's type and raises the errors of types.

    `one` makes a host array that holds a single one, of an operand's type.
    """
    small = Operands(*(one(each.dtype) if is_array(each) else each for each in operands))
    return small.a if call.kind == "gather" else execute(tiny(call), small, device="cpu")
