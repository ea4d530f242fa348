"""The point at which a call is differentiated: its values, in the form that the rules want."""

import functools
import operator
from functools import cached_property
from typing import Any, NamedTuple

from pygpucoll._gradients.calls import SPREAD, UFUNC, Call, Operands, Shape, is_array
from pygpucoll._gradients.framework import Framework, is_inexact, real_type
from pygpucoll._gradients.lanes import Lanes, valid_ids
from pygpucoll._types import Array

_ALIASES = {
    "reproducible_sum": "sum",
    SPREAD: "sum",
    UFUNC + "add": "sum",
    UFUNC + "multiply": "prod",
    UFUNC + "minimum": "min",
    UFUNC + "maximum": "max",
    UFUNC + "fmin": "min",
    UFUNC + "fmax": "max",
    UFUNC + "logaddexp": "logsumexp",
}
# What stands in for a skipped value, where that is not zero.
_NEUTRAL = {"prod": 1.0, "logsumexp": -float("inf")}
# Their derivatives only add and select, so they lose nothing in a narrow type.
_UNSCALED = ("sum", "min", "max", "first", "last")


def skips_nan(call: Call) -> bool:
    return call.ignore_nan or call.op in (UFUNC + "fmin", UFUNC + "fmax")


def operator_of(call: Call) -> str:
    return _ALIASES.get(call.op, call.op) or call.kind


class Outline(NamedTuple):
    """Stands for an array whose values a derivative does not read."""

    shape: Shape
    dtype: Any


class Saved(NamedTuple):
    """What is kept of a call for its derivative. `result` is None if that is not needed."""

    call: Call
    operands: Operands
    result: Array
    dtype: str  # of the result


def save(
    framework: Framework, call: Call, operands: Operands, result: Array, decay_changes: bool
) -> Saved:
    """Keep no more than the rule reads, because a framework holds it until the backward pass."""
    op, (a, decay, initial, where, segments) = operator_of(call), operands
    if call.lacks_count:
        call = call._replace(num_segments=result.shape[call.axes[0]])
    linear = op in ("sum", "mean", "first", "last", "linear_recurrence")
    reads_states = not linear or (op == "linear_recurrence" and decay_changes)
    if linear and not skips_nan(call):
        a = Outline(a.shape, a.dtype)
        if is_array(initial) and not reads_states:
            initial = Outline(initial.shape, initial.dtype)
    kept = Operands(a, decay, initial, where, segments)
    return Saved(call, kept, result if reads_states else None, framework.type_of(result))


class Point:
    """Each value is computed when a rule first asks. `like` is any array on the call's device."""

    def __init__(self, framework: Framework, saved: Saved, like: Array) -> None:
        call, operands, result, dtype = saved
        self.framework, self.numpy, self.call = framework, framework.numpy, call
        self.operands, self._result, self.dtype = operands, result, dtype
        self.lanes = Lanes(framework, call, operands, like)
        self.op, self.reduces = operator_of(call), call.kind == "reduce"
        source = framework.type_of(operands.a)
        self.work = framework.promote(source, dtype) if is_inexact(source) else dtype
        if self.op not in _UNSCALED:
            self.work = framework.promote(self.work, "float32")

    @cached_property
    def kept(self) -> Array:
        """Which elements count; None if all do."""
        a, _, _, where, ids = self.operands
        masks = [] if where is None else [where]
        if skips_nan(self.call):
            masks.append(~self.numpy.isnan(a))
        if self.call.form == "groups" and self.op != "sum":  # a sum's rule reads no values
            ids = self.framework.cast(ids, self.framework.widest("int64"))
            masks.append(self.lanes.upright(valid_ids(ids, self.call.num_segments)))
        return functools.reduce(operator.and_, masks) if masks else None

    @cached_property
    def initial_kept(self) -> Array:
        initial = self.operands.initial
        return ~self.numpy.isnan(initial) if is_array(initial) and skips_nan(self.call) else None

    @cached_property
    def x(self) -> Array:
        x = self.framework.cast(self.operands.a, self.work)
        return x if self.kept is None else self.numpy.where(self.kept, x, _NEUTRAL.get(self.op, 0))

    @cached_property
    def start(self) -> Array:
        """`initial`, or what stands in for it."""
        initial, neutral = self.operands.initial, _NEUTRAL.get(self.op, 0.0)
        if not is_array(initial):
            skipped = initial is None or (initial != initial and skips_nan(self.call))
            return neutral if skipped else initial
        initial = self.framework.cast(initial, self.work)
        kept = self.initial_kept
        return initial if kept is None else self.numpy.where(kept, initial, neutral)

    @cached_property
    def result(self) -> Array:
        if self._result is not None:
            return self._result
        return self.framework.run(self.call._replace(check=False), self.operands)

    def inclusive(self, dtype: str) -> Array:
        """The result, with each element in its own output, and rounded only to `dtype`."""
        if dtype == self.dtype and not self.call.exclusive:
            return self.result
        call = self.call._replace(exclusive=False, check=False, dtype=dtype)
        return self.framework.run(call, self.operands)

    def fold(self, values: Array, dtype: str) -> Array:
        """Sum over the elements that each output covers."""
        if self.reduces:
            return self.lanes.reduce(values, "sum", dtype)
        return self.lanes.scan(values, "sum", dtype, exclusive=self.call.exclusive)

    @cached_property
    def counted(self) -> Array:
        """`kept`, as an array that spans the lanes' axes."""
        ones = self.lanes.line(True, "bool")
        return ones if self.kept is None else ones & self.kept

    @cached_property
    def count(self) -> Array:
        return self.fold(self.counted, real_type(self.work))
