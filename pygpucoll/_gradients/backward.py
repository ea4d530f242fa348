"""The recurrence's fused gradient, as an operation that a framework can run."""

from typing import Any, NamedTuple

from pygpucoll import _core
from pygpucoll._gradients.calls import Call, Shape, part, resized, size_along, without_axis
from pygpucoll._types import Array

_FORMS = ("offsets", "lengths", "flags", "keys")
_POOLS = (32, 16, 8)  # how many neighbouring lanes can sum their decay's gradients


class Backward(NamedTuple):
    """The gradient of a recurrence's result, and what it reads of the forward call."""

    grad: Array
    decay: Array
    initial: Array = None
    result: Array = None
    x: Array = None  # only under ignore_nan
    segments: Array = None


# Of the gradients of x, decay and initial; None for one that is not wanted, which x's always is.
Types = tuple[str, str | None, str | None]


class Layout(NamedTuple):
    shape: Shape
    dtype: str
    is_whole: bool  # it has a value for each element


def _pool_width(inputs: Backward) -> int:
    widths = _POOLS if size_along(inputs.decay, -1) == 1 else ()
    return next((width for width in widths if inputs.grad.shape[-1] % width == 0), 1)


def shared_axes(call: Call, inputs: Backward) -> tuple[int, ...]:
    """Along which lanes share a decay whose gradients the kernel cannot add up on its way."""
    grad, decay = inputs[:2]
    if size_along(decay, call.axes[0]) == 1 or _pool_width(inputs) > 1:
        return ()
    axes = range(-len(grad.shape), 0)
    return tuple(d for d in axes if size_along(decay, d) == 1 and grad.shape[d] != 1)


def _layout_for_decay(call: Call, inputs: Backward, dtype: str) -> Layout:
    """Where the decay is shared, as much of the summing is done as can be."""
    shape = tuple(inputs.grad.shape)
    summed = call.axes if size_along(inputs.decay, call.axes[0]) == 1 else shared_axes(call, inputs)
    if summed:
        return Layout(resized(shape, summed, 1), dtype, False)
    if (width := _pool_width(inputs)) > 1:
        return Layout(resized(shape, (-1,), shape[-1] // width), dtype, False)
    return Layout(shape, dtype, True)


def gradient_layouts(call: Call, inputs: Backward, types: Types) -> list[Layout]:
    """Of the gradients that are wanted."""
    shape, (of_x, of_decay, of_initial) = tuple(inputs.grad.shape), types
    layouts = [Layout(shape, of_x, True)]
    if of_decay:
        layouts.append(_layout_for_decay(call, inputs, of_decay))
    if of_initial:
        starts = size_along(inputs.initial, call.axes[0])
        layouts.append(Layout(resized(shape, call.axes, starts), of_initial, False))
    return layouts


def _sum_shared(
    call: Call, inputs: Backward, of_x: Array, of_decay: Array, device: str | None, stream: Any
) -> None:
    """Each step's gradient of x, times the state before it. This takes no notice of segments."""
    axis, axes = call.axes[0], shared_axes(call, inputs)
    first = (-1, None) if call.reverse else (0, 1)
    rest, before = ((0, -1), (1, None)) if call.reverse else ((1, None), (0, -1))
    start = 0.0 if call.form or inputs.initial is None else inputs.initial
    for steps, states in (first, start), (rest, part(inputs.result, axis, *before)):
        gradients, out = part(of_x, axis, *steps), part(of_decay, axis, *steps)
        _core.sum_products(states, gradients, axes, None, out, device, stream)


def execute_backward(
    call: Call,
    inputs: Backward,
    types: Types,
    outputs: list[Array],
    device: str | None = None,
    stream: Any = None,
) -> None:
    """With shared axes, the decay's gradient at the first step of a segment is left wrong."""
    grad, decay, initial, result, x, segments = inputs
    axis, remaining = call.axes[0], iter(outputs)
    of_x, of_decay, of_initial = (next(remaining) if dtype else None for dtype in types)
    is_shared = bool(types[1] and shared_axes(call, inputs))
    initial = initial if call.form else without_axis(initial, axis)
    arguments: list[Any] = [grad, decay, result, x, initial, axis, call.reverse]
    arguments += [segments if form == call.form else None for form in _FORMS]
    arguments += [of_x, None if is_shared else of_decay, of_initial, stream]
    _core.recurrence_gradient(*arguments)
    if is_shared:
        _sum_shared(call, inputs, of_x, of_decay, device, stream)
