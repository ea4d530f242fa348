"""Forward and reverse mode for any call. Those of a special shape are first made ordinary."""

from collections.abc import Collection

from pygpucoll._gradients import linear
from pygpucoll._gradients.backward import Backward, shared_axes
from pygpucoll._gradients.calls import PRODUCTS, Call, Operands, part, resized, size_along
from pygpucoll._gradients.framework import Framework
from pygpucoll._gradients.lanes import Lanes, fit, lengths_of, scale
from pygpucoll._gradients.linear import ByOperand
from pygpucoll._gradients.point import Outline, Point, Saved, operator_of, skips_nan
from pygpucoll._gradients.sorted_groups import SortedGroups
from pygpucoll._types import Array

DIFFERENTIABLE = ("a", "decay", "initial")


def _split_off_initial(saved: Saved, values: Array) -> tuple[Array, Array]:
    """The slice that include_initial adds to a result, and the rest."""
    axis = saved.call.axes[0]
    if saved.call.reverse:
        return part(values, axis, -1, None), part(values, axis, 0, -1)
    return part(values, axis, 0, 1), part(values, axis, 1, None)


def _without_initial(saved: Saved) -> Saved:
    result = None if saved.result is None else _split_off_initial(saved, saved.result)[1]
    return saved._replace(call=saved.call._replace(include_initial=False), result=result)


def _listed(framework: Framework, saved: Saved) -> Saved:
    """Flags or keys with an initial value each become lengths, which need no counting."""
    call, operands = saved.call, saved.operands
    count = size_along(operands.initial, call.axes[0])
    if call.kind == "reduce" or call.form not in ("flags", "keys") or count == 1:
        return saved
    lengths = lengths_of(framework, call.form, operands.segments, count)
    call = call._replace(form="lengths", num_segments=None)
    return saved._replace(call=call, operands=operands._replace(segments=lengths))


def push_forward(framework: Framework, saved: Saved, tangents: ByOperand) -> Array:
    """The tangent of the result, from those of the operands that have one."""
    call, like = saved.call, next(iter(tangents.values()))
    if call.kind == "gather":
        return framework.run(call, saved.operands._replace(a=tangents["a"]))
    if call.kind == "scan" and call.form == "groups":
        groups = SortedGroups(framework, saved)
        if "a" in tangents:
            tangents = {**tangents, "a": groups.sort(tangents["a"])}
        return groups.mask(groups.unsort(push_forward(framework, groups.saved, tangents)))
    if not call.include_initial:
        return linear.apply(Point(framework, _listed(framework, saved), like), tangents)

    point = Point(framework, _without_initial(saved), like)
    shape = resized(point.lanes.shape, call.axes, 1)
    if "initial" in tangents:
        start = scale(framework, tangents["initial"], point.initial_kept)
        start = framework.expand(framework.cast(start, saved.dtype), shape)
    else:
        start = framework.full(shape, 0, saved.dtype, like)
    parts = [start, linear.apply(point, tangents)]
    return framework.concatenate(parts[::-1] if call.reverse else parts, call.axes[0])


def _at_heads(
    lanes: Lanes, of_x: Array, initial: Array, axes: tuple[int, ...], dtype: str
) -> Array:
    """The gradient of a shared decay at the first step of each segment, which follows `initial`."""
    if initial is None:
        return 0
    call = Call("reduce", PRODUCTS, axes, dtype=dtype)
    if size_along(initial, lanes.axis) == 1:
        return lanes.framework.run(call, Operands(of_x, initial))
    firsts = lanes.reduce(of_x, "last" if lanes.call.reverse else "first", initial=0)
    return lanes.spread(lanes.framework.run(call, Operands(firsts, initial)))


def _fused(
    framework: Framework, saved: Saved, grad: Array, wanted: Collection[str]
) -> ByOperand | None:
    """A recurrence's gradients from one kernel. A running product is a recurrence too."""
    call, (a, decay, initial, where, segments), result, dtype = saved
    names = {"a": "a", "decay": "decay", "initial": "initial"}
    if call.kind == "scan" and operator_of(call) == "prod":
        if call.exclusive or call.ignore_nan or where is not None or result is None:
            return None
        names, decay = {"decay": "a", "initial": "initial"}, a
        initial = 1.0 if initial is None else initial
        call = call._replace(kind="linear_recurrence", op="")
    elif call.kind != "linear_recurrence":
        return None
    if isinstance(initial, Outline):  # only its shape matters
        initial = framework.full(initial.shape, 0, dtype, grad)

    def type_for(name: str, operand: Array, shape: tuple[int, ...] | None) -> str | None:
        if names.get(name) not in wanted:
            return None
        own = framework.type_of(operand)
        if tuple(operand.shape) == shape:
            return own
        # It will be summed further, so it must not be rounded to a narrow type first.
        return framework.promote(own, "float32")

    shape = tuple(grad.shape)
    types = (
        type_for("a", a, shape) or dtype,
        type_for("decay", decay, shape),
        type_for("initial", initial, None),
    )
    x = a if call.ignore_nan else None
    inputs = Backward(grad, decay, initial, result if types[1] else None, x, segments)
    axes = shared_axes(call, inputs) if types[1] else ()
    if axes and types[1]:
        # The decay's gradient is then made from that of x, so neither may be narrowed first.
        types = framework.promote(types[0], dtype), framework.promote(types[1], dtype), types[2]
        if call.ignore_nan and initial is not None:
            inputs = inputs._replace(initial=Point(framework, saved, grad).start)
    outputs = framework.run_backward(call, inputs, types)
    if outputs is None:
        return None
    if axes and call.form:
        lanes = Lanes(framework, call, saved.operands, grad)
        at_heads = _at_heads(lanes, outputs[0], inputs.initial, axes, framework.type_of(outputs[1]))
        outputs[1] = framework.numpy.where(lanes.heads(), at_heads, outputs[1])
    made = [name for name, each in zip(DIFFERENTIABLE, types, strict=True) if each]
    pairs = zip(made, outputs, strict=True)
    return {names[name]: output for name, output in pairs if names.get(name) in wanted}


def _pull_back(
    framework: Framework, saved: Saved, grad: Array, wanted: Collection[str], fused: bool
) -> ByOperand:
    call, operands = saved.call, saved.operands
    if call.kind == "gather":
        summing = call._replace(kind="reduce", num_segments=operands.a.shape[call.axes[0]])
        return {"a": framework.run(summing, Operands(grad, segments=operands.segments))}
    if call.kind == "scan" and call.form == "groups":
        groups = SortedGroups(framework, saved)
        grads = _pull_back(framework, groups.saved, groups.sort(groups.mask(grad)), wanted, fused)
        return {**grads, "a": groups.unsort(grads["a"])} if "a" in grads else grads
    if call.include_initial:
        first, rest = _split_off_initial(saved, grad)
        grads = _pull_back(framework, _without_initial(saved), rest, wanted, fused)
        return {**grads, "initial": grads["initial"] + first} if "initial" in grads else grads
    saved = _listed(framework, saved)
    found = _fused(framework, saved, grad, wanted) if fused else None
    return found or linear.transpose(Point(framework, saved, grad), grad, wanted, fused)


def pull_back(
    framework: Framework, saved: Saved, grad: Array, wanted: Collection[str], fused: bool = True
) -> ByOperand:
    """The gradients of the `wanted` operands, from that of the result."""
    grads = {}
    for name, values in _pull_back(framework, saved, grad, wanted, fused).items():
        operand = getattr(saved.operands, name)
        grads[name] = fit(framework, values, operand.shape, framework.type_of(operand))
    if "initial" in grads and skips_nan(saved.call):
        kept = ~framework.numpy.isnan(saved.operands.initial)
        grads["initial"] = scale(framework, grads["initial"], kept)
    return grads
