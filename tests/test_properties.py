"""Seeded random combinations of operator, type, shape, layout and options."""

import awkward
import numpy as np
import reference
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_equal
from routes import sized

LIMIT = sized(40_000, 2_000)


@st.composite
def shapes(draw):
    shape, room = [], LIMIT
    for _ in range(draw(st.integers(1, 4))):
        shape.append(draw(st.integers(1, min(room, 9)) | st.integers(1, room)))
        room //= shape[-1]
    return tuple(draw(st.permutations(shape)))


def lay_out(draw, a):
    layouts = [name for name in awkward.LAYOUTS if name != "swapped" or a.dtype != "bfloat16"]
    return awkward.laid_out(a, draw(st.sampled_from(layouts))) if a.ndim else a


def draw_call(draw):
    op, dtype = draw(st.sampled_from(awkward.PAIRS))
    shape = draw(shapes())
    axis = draw(st.integers(-len(shape), len(shape) - 1))
    a = awkward.values(op, dtype, shape, span=shape[axis])
    options = {"axis": axis, "dtype": draw(st.sampled_from([None, dtype]))}
    if np.dtype(dtype) not in awkward.EXACT and draw(st.booleans()):
        a, options["ignore_nan"] = awkward.with_nans(a, 3), draw(st.booleans())
    return lay_out(draw, a), op, options


def check_with_initial_and_out(draw, route, function, a, op, lanes, options):
    if draw(st.booleans()):
        shape = tuple(draw(st.sampled_from([size, 1])) for size in lanes)
        options["initial"] = lay_out(draw, awkward.values(op, a.dtype.name, shape, seed=1))
    if draw(st.booleans()):
        expected = getattr(reference, function)(a, op, **options)
        options["out"] = lay_out(draw, np.zeros_like(expected))
    route.check(function, a, op, **options)


@given(st.data())
def test_scans(route, data):
    a, op, options = draw_call(data.draw)
    function = data.draw(st.sampled_from(["inclusive_scan", "exclusive_scan"]))
    options["reverse"] = data.draw(st.booleans())
    if function == "inclusive_scan":
        options["include_initial"] = data.draw(st.booleans())
    lanes = np.delete(a.shape, options["axis"]).tolist()
    check_with_initial_and_out(data.draw, route, function, a, op, lanes, options)


@given(st.data())
def test_reductions(route, data):
    a, op, options = draw_call(data.draw)
    axes = data.draw(st.lists(st.integers(0, a.ndim - 1), unique=True))
    a = lay_out(data.draw, awkward.values(op, a.dtype.name, a.shape)) if op == "prod" else a
    options["axis"] = tuple(axes)
    lanes = [size for d, size in enumerate(a.shape) if d not in axes]
    check_with_initial_and_out(data.draw, route, "reduce", a, op, lanes, options)


@given(st.data())
def test_segments(route, data):
    a, op, options = draw_call(data.draw)
    n, form = a.shape[options["axis"]], data.draw(st.sampled_from(awkward.FORMS))
    lengths = np.diff([0, *sorted(data.draw(st.lists(st.integers(0, n), max_size=30))), n])
    options |= awkward.segments(form, lengths)
    function = data.draw(st.sampled_from(["segmented_scan", "segmented_reduce"]))
    if function == "segmented_scan":
        options |= {"exclusive": data.draw(st.booleans()), "reverse": data.draw(st.booleans())}
    lanes = list(a.shape)
    lanes[options["axis"]] = awkward.count(form, lengths)
    check_with_initial_and_out(data.draw, route, function, a, op, lanes, options)


@given(st.data())
def test_recurrences(route, data):
    draw = data.draw
    dtype, shape = draw(st.sampled_from(awkward.REALS + awkward.COMPLEX)), draw(shapes())
    axis = draw(st.integers(0, len(shape) - 1))
    decay_shape = tuple(draw(st.sampled_from([size, 1])) for size in shape)
    decay = lay_out(draw, awkward.decays(dtype, decay_shape, shape[axis]))
    x = lay_out(draw, awkward.values("sum", dtype, shape))
    options = {"axis": axis, "reverse": draw(st.booleans()), "dtype": dtype}
    if draw(st.booleans()):
        options["initial"] = awkward.values("sum", dtype, shape[:axis] + shape[axis + 1 :])
    expected = reference.linear_recurrence(decay, x, **options)
    assert_equal(route.linear_recurrence(decay, x, **options), expected, signs=False)


@given(st.lists(st.integers(-(2**63), 2**63 - 1)), st.sampled_from(list(reference.UFUNCS)[:7]))
def test_any_integers_equal_numpys(route, numbers, op):
    a = np.array(numbers, np.int64)
    assert_equal(route.inclusive_scan(a, op), reference.UFUNCS[op].accumulate(a))


@given(st.lists(st.floats(width=32), min_size=1), st.sampled_from(["min", "max"]), st.booleans())
def test_extremes_of_any_floats_equal_numpys(route, numbers, op, ignore_nan):
    route.check("inclusive_scan", np.array(numbers, np.float32), op, ignore_nan=ignore_nan)


@given(st.lists(st.floats(0, 1e300), min_size=2), st.integers(1, 20))
def test_sums_of_any_non_negative_floats_never_step_down(route, numbers, repeats):
    a = np.tile(numbers, repeats)
    steps = np.diff(route.inclusive_sum(a))
    assert np.all(steps >= 0)
    assert not steps[a[1:] == 0].any()
