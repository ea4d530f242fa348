"""Users' own operators: traced in Python, written out as C, and compiled for either back end."""

import contextlib
import inspect
import math
import weakref
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, NoReturn

import numpy as np

from pygpucoll._extension import never_compiled
from pygpucoll._operators import states
from pygpucoll._operators.definition import Recipe, combining, lowering
from pygpucoll._operators.plans import Plan, Request, plan
from pygpucoll._operators.states import MOST_FIELDS, State
from pygpucoll._operators.trace import Graph, Traced, trace


def _counts_taken_by(function: Callable[..., Any]) -> range:
    """The numbers of elements that a `lift` may take."""
    if isinstance(function, np.ufunc):
        return range(function.nin, function.nin + 1)
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions do not say
        return range(1, MOST_FIELDS + 1)
    named = [each for each in parameters if each.kind < each.VAR_POSITIONAL]
    is_open = any(each.kind == each.VAR_POSITIONAL for each in parameters)
    least = sum(each.default is each.empty for each in named)
    return range(max(least, 1), (MOST_FIELDS if is_open else min(len(named), MOST_FIELDS)) + 1)


class Operator:
    """An operator of your own, which goes wherever `op` does.

    A state is a number or a flat tuple of up to 16, each of the type that it has in `identity`.
    `combine(earlier, later)` joins two states. It must be associative, and need not commute.
    `lift(*elements)` makes a state of one element of each input; by default they are its fields.
    `lower(state)` gives the output or a tuple of outputs; by default the state.

    The functions are called once, with symbolic numbers, and what they do is compiled. They may use
    arithmetic, comparisons, bitwise operators, `numpy.where` and NumPy's common ufuncs, but not
    `if`.

    >>> def compose(earlier, later):
    ...     (a1, b1), (a2, b2) = earlier, later
    ...     return a1 * a2, a2 * b1 + b2
    >>> affine = pygpucoll.Operator(compose, identity=(1.0, 0.0))
    >>> gain, h = pygpucoll.inclusive_scan((0.5, np.array([4.0, 0.0, 1.0])), affine)
    >>> h
    array([4., 2., 2.])
    """

    __module__ = "pygpucoll"
    # By id, which is all that a traced program of PyTorch's can hold of one.
    _living: ClassVar[weakref.WeakValueDictionary[int, "Operator"]] = weakref.WeakValueDictionary()

    @never_compiled
    def __init__(
        self,
        combine: Callable[[Any, Any], Any],
        identity: Any,
        *,
        lift: Callable[..., Any] | None = None,
        lower: Callable[[Any], Any] | None = None,
    ) -> None:
        for name, function in (("combine", combine), ("lift", lift), ("lower", lower)):
            if not callable(function) and (function is not None or name == "combine"):
                raise TypeError(f"{name} must be a function, not {type(function).__name__}")
        self._state = state = State.of(identity)
        size = len(state.identity)

        def like_identity(fields: Sequence[Traced]) -> Any:
            return getattr(identity, "_make", tuple)(fields) if state.is_tuple else fields[0]

        self._combine = self._trace_state(
            "combine", lambda x: combine(like_identity(x[:size]), like_identity(x[size:])), 2 * size
        )
        combining(state, self._combine)  # so that a mistake in types shows now
        self._lower = None
        if lower is not None:
            self._lower = trace("lower", lambda fields: lower(like_identity(fields)), size)
        outputs = len(self._lower.results) if self._lower else size
        self._lowered = [lowering(state, self._lower, i)[1].dtype for i in range(outputs)]

        # A lift that takes any number of elements is traced when a call has that many.
        self._lift = lift
        self._lifts: dict[int, Graph | None] = {size: None} if lift is None else {}
        self._counts = range(size, size + 1) if lift is None else _counts_taken_by(lift)
        if not self._counts:
            raise TypeError(f"lift must take 1 to {MOST_FIELDS} elements, one of each input")
        if len(self._counts) == 1:
            self._lift_of(self._counts[0])
        self._plans: dict[bytes, object] = {}  # the extension's
        self._living[id(self)] = self

    def _trace_state(
        self, role: str, function: Callable[[Sequence[Traced]], Any], count: int
    ) -> Graph:
        graph = trace(role, function, count)
        self._state.check_shape(f"the result of {role}", len(graph.results), graph.gives_tuple)
        return graph

    def _lift_of(self, count: int) -> Graph | None:
        lift = self._lift
        if count not in self._lifts:
            if lift is None or count not in self._counts:
                self._refuse_inputs(count)
            self._lifts[count] = self._trace_state("lift", lambda elements: lift(*elements), count)
        return self._lifts[count]

    def _refuse_inputs(self, count: int) -> NoReturn:
        counts = " or ".join(map(str, self._counts if self._lift else self._lifts))
        reason = "argument of lift" if None not in self._lifts.values() else "field of the state"
        raise TypeError(f"a must be {counts} array(s), one for each {reason}, not {count}")

    def __getstate__(self) -> dict[str, Any]:
        """Graphs stand for the functions, which need not pickle."""
        for count in self._counts:
            with contextlib.suppress(Exception):  # it need not work with every number of inputs
                self._lift_of(count)
        return {**vars(self), "_lift": None, "_plans": {}}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._living[id(self)] = self

    def __dask_tokenize__(self) -> str:
        lifts = sorted(self.__getstate__()["_lifts"].items())
        return repr((self._state, self._combine, self._lower, lifts))

    def __repr__(self) -> str:
        fields = ", ".join(field.type for field in self._state.identity)
        return f"<pygpucoll.Operator on ({fields})>"

    # The rest is for csrc/python/custom/.

    def _plan(self, packed_request: bytes) -> Plan:
        request = Request.parse(packed_request)
        graphs = self._combine, self._lift_of(len(request.inputs)), self._lower
        types = request.inputs, request.leader, request.output_types(self._lowered)
        return plan(Recipe(self._state, *graphs, *types, request.ignore_nan))

    def _pack_numbers(self, initial: Any) -> Any:
        return states.pack_numbers(self._state, initial)

    def _fields_of(self, initial: Any) -> tuple[Any, ...]:
        return states.fields_of(self._state, initial)

    def _pack(self, fields: tuple[Any, ...], ignore_nan: bool) -> Any:
        return states.pack(self._state, fields, ignore_nan)

    def _packer(self) -> "Operator":
        return _packers.get(self._state) or _packers.setdefault(self._state, _Packer(self._state))


class _Packer(Operator):
    """Makes accumulators of the fields of an `initial` that is on a GPU."""

    def __init__(self, state: State) -> None:
        self._state, self._plans = state, {}

    def _shape_for(self, shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        return *states.common_shape(shapes), states.layout_of(self._state).itemsize

    def bytes_for(self, shapes: Sequence[tuple[int, ...]]) -> int:
        return math.prod(self._shape_for(shapes))

    def array_at(self, address: int, shapes: Sequence[tuple[int, ...]]) -> object:
        interface = {"shape": self._shape_for(shapes), "typestr": "|u1", "data": (address, False)}
        return SimpleNamespace(__cuda_array_interface__={**interface, "version": 3})

    def _plan(self, packed_request: bytes) -> Plan:
        request = Request.parse(packed_request)
        types = request.inputs, request.leader, (self._state.identity[0].type,)
        return plan(Recipe(self._state, None, None, None, *types, request.ignore_nan))


_packers: dict[State, _Packer] = {}
