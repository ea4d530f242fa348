"""Our own operations along the lanes and segments of one call, which derivatives are made of."""

from typing import Any

from pygpucoll._gradients.calls import SPREAD, Call, Operands, is_array, part, resized, size_along
from pygpucoll._gradients.framework import Framework
from pygpucoll._types import Array


def fit(framework: Framework, values: Array, shape: tuple[int, ...], dtype: str) -> Array:
    """Make the gradient of an operand from that of its broadcast: sum, spread and cast it."""
    sizes = (1,) * (values.ndim - len(shape)) + tuple(shape)
    axes = tuple(d for d in range(-values.ndim, 0) if sizes[d] == 1 and values.shape[d] != 1)
    if axes:
        values = framework.run(Call("reduce", "sum", axes), Operands(values))
    while values.ndim > len(shape):
        values = values.squeeze(0)
    values = framework.cast(values, dtype)
    return values if values.shape == shape else framework.expand(values, shape)


def valid_ids(ids: Array, count: int | None) -> Array:
    return ids >= 0 if count is None else (ids >= 0) & (ids < count)


def lengths_of(framework: Framework, form: str, segments: Array, count: int) -> Array:
    ones = framework.full(segments.shape, True, "bool", segments)
    call = Call("reduce", "count", (-1,), form, count, dtype=framework.widest("int64"))
    return framework.run(call, Operands(ones, segments=segments))


def gather(framework: Framework, call: Call, operands: Operands) -> Array:
    """Do the work of a "gather". An element that is in no group gets zero."""
    values, axis = operands.a, call.axes[0]
    ids, count = framework.cast(operands.segments, framework.widest("int64")), values.shape[axis]
    zero = framework.full(resized(values.shape, call.axes, 1), 0, framework.type_of(values), values)
    padded = framework.concatenate([values, zero], axis)
    return framework.take(padded, framework.numpy.where(valid_ids(ids, count), ids, count), axis)


class Lanes:
    """Scans go the way of the call's own, unless they go `back`."""

    def __init__(self, framework: Framework, call: Call, operands: Operands, like: Array) -> None:
        self.framework, self.segments, self.like = framework, operands.segments, like
        self.shape, self.axis = tuple(operands.a.shape), call.axes[0]
        self.call = Call("scan", "sum", call.axes, call.form, call.num_segments, call.reverse)

    def full(self, value: complex, dtype: str) -> Array:
        return self.framework.full(self.shape, value, dtype, self.like)

    def line(self, value: complex, dtype: str) -> Array:
        """A constant that spans the lanes' axes, and broadcasts along the others."""
        axes = self.call.axes
        shape = tuple(self.shape[d] if d in axes else 1 for d in range(axes[0], 0))
        return self.framework.full(shape, value, dtype, self.like)

    def upright(self, values: Array) -> Array:
        """Lay one value for each row along the axis."""
        return values[(slice(None),) + (None,) * (-self.axis - 1)]

    def _run(self, values: Array, operands: dict[str, Array], **changes: Any) -> Array:
        call = self.call._replace(**changes)
        return self.framework.run(call, Operands(values, segments=self.segments, **operands))

    def reduce(
        self, values: Array, op: str = "sum", dtype: str | None = None, **operands: Array
    ) -> Array:
        return self._run(values, operands, kind="reduce", op=op, reverse=False, dtype=dtype)

    def scan(
        self,
        values: Array,
        op: str = "sum",
        dtype: str | None = None,
        *,
        back: bool = False,
        exclusive: bool = False,
        **operands: Array,
    ) -> Array:
        reverse = self.call.reverse != back
        return self._run(values, operands, op=op, reverse=reverse, exclusive=exclusive, dtype=dtype)

    def recur(
        self, decay: Array, values: Array, dtype: str, initial: Array = None, back: bool = False
    ) -> Array:
        operands, reverse = {"decay": decay, "initial": initial}, self.call.reverse != back
        return self._run(
            values, operands, kind="linear_recurrence", op="", reverse=reverse, dtype=dtype
        )

    def shift(self, values: Array, first: Array, back: bool = False) -> Array:
        """Give each element the value of the one before it, and the first of a segment `first`."""
        return self.scan(values, "last", back=back, exclusive=True, initial=first)

    def heads(self) -> Array:
        """Whether each element is the first of its segment."""
        return self.shift(self.line(False, "bool"), True)

    def spread(self, totals: Array) -> Array:
        """From a value for each lane or segment, to values that broadcast against the elements."""
        if not self.call.form:
            return totals
        if self.call.form == "groups":
            return self._run(totals, {}, kind="gather")
        shape = resized(totals.shape, self.call.axes, self.shape[self.axis])
        zeros = self.framework.full(shape, False, "bool", self.like)
        return self.scan(zeros, SPREAD, self.framework.type_of(totals), initial=totals)

    def collect(self, values: Array, initial: Array, dtype: str, where: Array = None) -> Array:
        """Sum over the elements that share a value of `initial` along the axis."""
        if self.call.form and size_along(initial, self.axis) != 1:
            return self.reduce(values, "sum", dtype, where=where)
        call = Call("reduce", "sum", self.call.axes, dtype=dtype)
        return self.framework.run(call, Operands(values, where=where))

    def collect_heads(self, values: Array, initial: Array, weight: Array = None) -> Array:
        """The same over only the first elements of their segments, and with a weight."""
        heads = None
        if self.call.form:
            heads = self.heads()
        else:
            ends = (-1, None) if self.call.reverse else (0, 1)
            values = part(values, self.axis, *ends)
            weight = (
                part(weight, self.axis, *ends) if size_along(weight, self.axis) != 1 else weight
            )
        values = scale(self.framework, values, weight)
        return self.collect(values, initial, self.framework.type_of(values), heads)


def scale(framework: Framework, values: Array, weight: Array) -> Array:
    """A weight of None is one. A weight of False gives zero, even from an infinity or NaN."""
    if is_array(weight) and framework.type_of(weight) == "bool":
        return framework.numpy.where(weight, values, 0)
    return values if weight is None else values * weight
