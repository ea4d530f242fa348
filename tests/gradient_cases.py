"""Small calls of every shape that has a derivative, for the checkers of PyTorch and JAX."""

import itertools
import zlib
from typing import NamedTuple

import numpy as np

import pygpucoll

OPERATORS = ["sum", "reproducible_sum", "prod", "min", "max", "logsumexp", "first", "last"]
MOMENTS = ["mean", "var", "std"]
COMPLEX = ["sum", "prod", "last", "mean", "var", "std"]

# Each divides 6 rows. Offsets, lengths and groups have 4 segments, one of them empty.
SEGMENTS = {
    "offsets": {"offsets": [0, 2, 2, 5, 6]},
    "lengths": {"lengths": [0, 3, 2, 1]},
    "flags": {"flags": [False, False, True, False, False, True], "num_segments": 4},
    "keys": {"keys": [7, 7, 7, 2, 5, 5], "num_segments": 4},
    "groups": {"groups": [3, 0, -1, 3, 1, 3], "num_segments": 4},
}
WHERE = np.array([[0, 1, 1, 0, 1, 1], [1, 1, 0, 1, 0, 0]], bool).T
NANS = np.array([[1, 0, 0, 0, 1, 0], [0, 0, 0, 1, 1, 0]], bool).T

# The function, its options, and the shape of an initial value that has a gradient. `a` is (6, 2).
SHAPES = [
    ("reduce", {}, ()),
    ("reduce", {"axis": 0, "where": WHERE}, (2,)),
    ("reduce", {"axis": (1, 0), "keepdims": True, "ignore_nan": True, "where": WHERE}, None),
    ("reduce", {"axis": -1, "where": WHERE[:, :1]}, (6,)),
    ("inclusive_scan", {"axis": 0}, None),
    ("inclusive_scan", {"where": WHERE[:, :1], "reverse": True}, ()),
    ("inclusive_scan", {"axis": 0, "include_initial": True, "ignore_nan": True}, (2,)),
    ("inclusive_scan", {"axis": 1, "include_initial": True, "reverse": True}, (1,)),
    ("exclusive_scan", {"axis": 0, "where": WHERE}, (2,)),
    ("exclusive_scan", {"axis": 0, "reverse": True}, ()),
    ("segmented_reduce", SEGMENTS["offsets"], (4, 2)),
    ("segmented_reduce", {**SEGMENTS["lengths"], "ignore_nan": True}, (2,)),
    ("segmented_reduce", {**SEGMENTS["flags"], "where": WHERE}, (4, 1)),
    ("segmented_reduce", SEGMENTS["keys"], ()),
    ("segmented_reduce", SEGMENTS["groups"], (4, 2)),
    ("segmented_scan", {**SEGMENTS["offsets"], "reverse": True}, (4, 2)),
    ("segmented_scan", {**SEGMENTS["lengths"], "exclusive": True, "where": WHERE}, (4, 1)),
    ("segmented_scan", {**SEGMENTS["flags"], "ignore_nan": True}, (4, 2)),
    ("segmented_scan", {"keys": SEGMENTS["keys"]["keys"], "exclusive": True, "reverse": True}, ()),
    ("segmented_scan", {**SEGMENTS["groups"], "reverse": True, "where": WHERE}, (4, 2)),
    ("segmented_scan", {**SEGMENTS["groups"], "exclusive": True}, (2,)),
]
# The options, and the shapes of the decay (None for a number) and of the initial value.
RECURRENCES = [
    ({}, (6, 2), None),
    ({"reverse": True}, (6, 2), (2,)),
    ({}, (2,), ()),
    ({"reverse": True}, (6, 1), None),
    ({}, None, (2,)),
    ({}, (3, 6, 2), (3, 1)),
    ({"ignore_nan": True}, (6, 2), (2,)),
    ({"ignore_nan": True, "reverse": True}, None, ()),
    ({**SEGMENTS["offsets"], "reverse": True}, (6, 2), (4, 2)),
    ({**SEGMENTS["lengths"], "ignore_nan": True}, (), (4, 1)),
    ({"flags": SEGMENTS["flags"]["flags"]}, (6, 2), (3, 2)),
    ({"keys": SEGMENTS["keys"]["keys"], "reverse": True}, (6, 1), (2,)),
]


class Case(NamedTuple):
    name: str
    function: str
    options: dict
    inputs: dict  # the arguments that have gradients, in float64 or complex128

    def bind(self, numpy, convert):
        """A function of the inputs. `convert` makes the other arrays the library's."""
        options = {
            name: convert(np.array(value)) if isinstance(value, list | np.ndarray) else value
            for name, value in self.options.items()
        }
        nans = convert(NANS)

        def call(*values):
            inputs = dict(zip(self.inputs, values, strict=True))
            if options.get("ignore_nan"):  # here, because no checker can nudge a NaN
                name = "a" if "a" in inputs else "x"
                inputs[name] = inputs[name] + numpy.where(nans, np.nan, 0)
            result = getattr(pygpucoll, self.function)(**inputs, **options)
            return numpy.where(numpy.isfinite(result), result, 0)  # the results of nothing

        return call


def _case(name, function, options, shapes, is_complex):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    inputs = {}
    for argument, shape in shapes.items():
        if shape is not None:
            real, imaginary = random.uniform(-1.5, 1.5, (2, *shape))
            inputs[argument] = np.array(real + 1j * imaginary if is_complex else real)
    return Case(name, function, options, inputs)


def _cases():
    for row, op in enumerate(OPERATORS + MOMENTS):
        for number, (function, options, initial) in enumerate(SHAPES):
            if op in ("reproducible_sum", "min") and (number + row) % 4:  # they share a rule
                continue
            options = {**options, "op": op, **({"ddof": 1} if op == "var" else {})}
            shapes = {"a": (6, 2), "initial": None if op in MOMENTS else initial}
            is_complex = op in COMPLEX and (number + row) % 3 == 0
            yield _case(f"{op}-{function}-{number}", function, options, shapes, is_complex)
    for number, (options, decay, initial) in enumerate(RECURRENCES):
        options = {**options, "axis": -2, **({"decay": 0.75} if decay is None else {})}
        shapes = {"decay": decay, "x": (6, 2), "initial": initial}
        yield _case(f"recurrence-{number}", "linear_recurrence", options, shapes, number % 3 == 1)


CASES = list(_cases())


class SharedDecay(NamedTuple):
    """A recurrence on (3, 9, 5) whose decay varies in time, and that decay's gradient by a loop."""

    name: str
    options: dict
    inputs: dict
    weights: np.ndarray
    expected: np.ndarray


def _shared_decay(number, shape, form, starts):
    random, reverse, lengths = np.random.default_rng(number), number % 2 == 1, [4, 1, 4]

    def values(shape):
        real, imaginary = random.uniform(-1, 1, (2, *shape))
        return real + 1j * imaginary if number % 3 == 0 else real

    ids = np.repeat(range(3), lengths) if form else np.zeros(9, int)
    segments = {"lengths": {"lengths": lengths}, "keys": {"keys": ids.tolist()}}.get(form, {})
    inputs = {"decay": values(shape), "x": values((3, 9, 5))}
    initial = (
        values((3, 3 if starts == "each" and form else 1, 5)) if starts else np.zeros((3, 1, 5))
    )
    if starts:
        inputs["initial"] = initial if form else initial[:, 0]

    weights, decay = values((3, 9, 5)), np.broadcast_to(inputs["decay"], (3, 9, 5))
    whole = np.zeros_like(weights)
    for segment in set(ids):
        steps = np.flatnonzero(ids == segment)[:: -1 if reverse else 1]
        states, passed = [initial[:, segment % initial.shape[1]]], 0
        for t in steps:
            states.append(decay[:, t] * states[-1] + inputs["x"][:, t])
        for t, before in zip(steps[::-1], states[-2::-1], strict=True):
            whole[:, t] = (weights[:, t] + passed) * before.conj()
            passed = (weights[:, t] + passed) * decay[:, t].conj()
    axes = tuple(d for d, size in enumerate((1, *shape)[-3:]) if size == 1)
    options = {"axis": 1, "reverse": reverse, **segments}
    return SharedDecay(
        f"{number}-{form}-{starts}", options, inputs, weights, whole.sum(axes).reshape(shape)
    )


SHARED_DECAYS = [
    _shared_decay(
        number, [(9, 5), (9, 1), (3, 9, 1)][(number + number // 3 + number // 9) % 3], form, starts
    )
    for number, (_, form, starts) in enumerate(
        itertools.product(range(2), ["", "keys", "lengths"], ["", "lane", "each"])
    )
]

inf, nan = np.inf, np.nan
# The function, `a`, the options, and the gradient of the sum of the outputs.
KNOWN = [
    ("inclusive_scan", [3, 0, 2, 5], {"op": "prod"}, [1, 39, 0, 0]),
    ("inclusive_scan", [3, 0, 0, 5], {"op": "prod"}, [1, 3, 0, 0]),
    ("reduce", [3, 0, 2, 5], {"op": np.multiply}, [0, 30, 0, 0]),
    ("reduce", [3, 0, 0, 5], {"op": "prod"}, [0, 0, 0, 0]),
    ("segmented_reduce", [4, 4, 1], {"op": "max", "lengths": [3]}, [0.5, 0.5, 0]),
    ("segmented_reduce", [1, 5, 2], {"op": "max", "lengths": [3], "initial": -inf}, [0, 1, 0]),
    ("reduce", [4, 9, 4, 4], {"op": "min", "initial": 4}, [0.25, 0, 0.25, 0.25]),
    ("inclusive_scan", [7, 7, 7], {"op": "max"}, [1, 1, 1]),
    ("inclusive_scan", [1, 7, 2, 7, 3], {"op": "max"}, [1, 2, 0, 2, 0]),
    ("inclusive_scan", [1, 7, 2, 7, 3], {"op": "max", "reverse": True}, [0, 2, 0, 2, 1]),
    ("inclusive_scan", [1, nan, 2], {"op": "max"}, [1, 2, 0]),
    ("inclusive_scan", [1, nan, 2], {"op": np.fmax}, [2, 0, 1]),
    ("inclusive_scan", [-inf, -inf, inf, 0], {"op": "max"}, [1, 1, 2, 0]),
    ("reduce", [-inf, 3, 3], {"op": "logsumexp"}, [0, 0.5, 0.5]),
    ("reduce", [-inf, -inf], {"op": "logsumexp"}, [0, 0]),
    ("reduce", [inf, 3, inf], {"op": "logsumexp"}, [0.5, 0, 0.5]),
    ("reduce", [2.0**30, 2.0**30], {"op": "logsumexp"}, [0.5, 0.5]),
    ("inclusive_scan", [-inf, 0, -inf, 0], {"op": "logsumexp"}, [0, 2.5, 0, 0.5]),
    ("inclusive_scan", [1, inf, 2, inf], {"op": "logsumexp"}, [1, 2, 0, 1]),
    ("reduce", [2.0**23, 2.0**23 + 1], {"op": "var"}, [-0.5, 0.5]),
    ("inclusive_scan", [2.0**23, 2.0**23 + 1], {"op": "var"}, [-0.5, 0.5]),
    ("inclusive_scan", [5, 5, 5], {"op": "std"}, [0, 0, 0]),
    ("reduce", [2, inf, nan], {"op": "prod", "where": [True, False, False]}, [1, 0, 0]),
    ("reduce", [1, 2, 4], {"op": "sum", "dtype": "bfloat16"}, [1, 1, 1]),
    ("segmented_reduce", [1, nan, 4], {"op": "prod", "groups": [1, -1, 1]}, [4, 0, 1]),
    ("segmented_reduce", [1, 2, 4], {"op": "mean", "keys": ["b", "a", "a"]}, [1, 0.5, 0.5]),
    ("inclusive_scan", [], {"op": "prod"}, []),
    ("reduce", 3, {"op": "prod", "initial": 2}, 2),
]


def name_of(row):
    return f"{row[0]}-{getattr(row[2]['op'], '__name__', row[2]['op'])}"
