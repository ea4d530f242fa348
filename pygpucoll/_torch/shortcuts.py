"""Shortcuts for the commonest eager calls with gradients: recurrences and sums.

The general way runs for longer in Python than their kernels do on a large GPU array. These take
only plain tensors of one type and shape, and give None for any other call.
"""

from typing import Any

import torch
from torch.autograd import forward_ad

from pygpucoll import _core, segmented_scan
from pygpucoll._gradients.adoption import Arguments
from pygpucoll._gradients.calls import Call, Operands
from pygpucoll._gradients.derivatives import pull_back
from pygpucoll._gradients.point import Outline, Saved
from pygpucoll._torch.autograd import Function
from pygpucoll._torch.modes import is_first_order, needs_dispatcher, uncompiled
from pygpucoll._torch.operators import TORCH
from pygpucoll._types import Array


def _is_usual(given: Arguments, *tensors: Array) -> bool:
    axis, first = given["axis"], tensors[0]
    return (
        given["initial"] is given["dtype"] is given["out"] is None
        and given["device"] is given["stream"] is None
        and not given["ignore_nan"]
        and all(map(torch.is_tensor, tensors))
        and (-first.ndim <= axis < first.ndim if type(axis) is int else False)
        and forward_ad._current_level < 0
        and not needs_dispatcher(tensors)
    )


def _is_plain_sum(given: Arguments) -> bool:
    is_sum = isinstance(given["op"], str) and given["op"] == "sum"
    return is_sum and given["where"] is None and not given.get("ddof")


def _generally(call: Call, operands: Operands, result: Array, grad: Array) -> list[Array]:
    saved = Saved(call, operands, result, TORCH.type_of(grad))
    wanted = ["a"] if result is None else ["a", "decay"]
    return list(map(pull_back(TORCH, saved, grad, wanted).get, wanted))


class Recurrence(Function):
    @staticmethod
    def forward(ctx: Any, x: Array, decay: Array, offsets: Array, options: Any) -> Array:
        axis, reverse, check = ctx.options = options
        defaults, segments = (None, None, None, None, None, False), (offsets, None, None, None)
        h = _core.linear_recurrence(decay, x, axis, reverse, *defaults, *segments, check)
        ctx.save_for_backward(decay, h, offsets)
        return h

    @staticmethod
    @uncompiled
    def backward(ctx: Any, grad: Array) -> tuple[Array, ...]:
        (axis, reverse, _), (decay, h, offsets) = ctx.options, ctx.saved_tensors
        if not is_first_order() or needs_dispatcher((grad,)):
            form = "" if offsets is None else "offsets"
            call = Call("linear_recurrence", "", (axis,), form, reverse=reverse)
            operands = Operands(Outline(h.shape, h.dtype), decay, segments=offsets)
            return *_generally(call, operands, h, grad), None, None
        segments, grads = (offsets, None, None, None), (torch.empty_like(h), torch.empty_like(h))
        _core.recurrence_gradient(
            grad, decay, h, None, None, axis, reverse, *segments, *grads, None, None
        )
        return *grads, None, None


def linear_recurrence(given: Arguments) -> Array:
    x, decay, offsets = given["x"], given["decay"], given["offsets"]
    if not (
        _is_usual(given, *((x, decay) if offsets is None else (x, decay, offsets)))
        and given["lengths"] is given["flags"] is given["keys"] is None
        and (x.shape, x.dtype, x.device) == (decay.shape, decay.dtype, decay.device)
        and decay.requires_grad
    ):
        return None
    options = given["axis"] % x.ndim - x.ndim, bool(given["reverse"]), given["check"]
    return Recurrence.apply(x, decay, offsets, options)


class RunningSum(Function):
    @staticmethod
    def forward(ctx: Any, a: Array, axis: int, reverse: bool) -> Array:
        ctx.options = axis, reverse
        return _core.inclusive_scan(a, "sum", axis, reverse)

    @staticmethod
    @uncompiled
    def backward(ctx: Any, grad: Array) -> tuple[Array, ...]:
        axis, reverse = ctx.options
        if is_first_order() and not needs_dispatcher((grad,)):
            return _core.inclusive_scan(grad, "sum", axis, not reverse), None, None
        call = Call("scan", "sum", (axis,), reverse=reverse)
        return *_generally(call, Operands(Outline(grad.shape, grad.dtype)), None, grad), None, None


def inclusive_scan(given: Arguments) -> Array:
    a = given["a"]
    if not (_is_plain_sum(given) and not given["include_initial"] and _is_usual(given, a)):
        return None
    return RunningSum.apply(a, given["axis"] % a.ndim - a.ndim, bool(given["reverse"]))


class SegmentSums(Function):
    @staticmethod
    def forward(ctx: Any, a: Array, offsets: Array, axis: int, check: bool) -> Array:
        ctx.options = axis, a.shape
        ctx.save_for_backward(offsets)
        return _core.segmented_reduce(a, "sum", offsets, None, None, None, axis, check)

    @staticmethod
    @uncompiled
    def backward(ctx: Any, grad: Array) -> tuple[Array, ...]:
        (axis, shape), (offsets,) = ctx.options, ctx.saved_tensors
        if not is_first_order() or needs_dispatcher((grad,)):
            call = Call("reduce", "sum", (axis,), "offsets")
            operands = Operands(Outline(shape, grad.dtype), segments=offsets)
            return *_generally(call, operands, None, grad), None, None, None
        out = grad.new_empty(shape)
        # Every element is skipped, so `out` can stand for them.
        options = {"axis": axis, "initial": grad, "where": False, "check": False, "out": out}
        return segmented_scan(out, offsets=offsets, **options), None, None, None


def segmented_reduce(given: Arguments) -> Array:
    a, offsets = given["a"], given["offsets"]
    if not (
        _is_plain_sum(given)
        and _is_usual(given, a, offsets)
        and given["lengths"] is given["flags"] is given["keys"] is given["groups"] is None
        and given["num_segments"] is None
        and a.requires_grad
        and a.device == offsets.device
    ):
        return None
    return SegmentSums.apply(a, offsets, given["axis"] % a.ndim - a.ndim, given["check"])
