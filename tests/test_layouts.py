"""However the arrays lie in memory, the result is the same, and only `out` is written."""

import awkward
import numpy as np
import pytest
from reference import assert_equal
from routes import sized

import pygpucoll

FLAT = sized(40_009, 3_001)
BOX = sized((13, 211, 19), (5, 31, 7))


@pytest.mark.parametrize("dtype", ["int16", "float32", "complex128"])
@pytest.mark.parametrize("layout", awkward.LAYOUTS)
def test_layouts_of_the_input(route, layout, dtype):
    flat = awkward.laid_out(awkward.values("sum", dtype, FLAT), layout)
    route.check("inclusive_scan", flat)
    route.check("reduce", flat)
    values = awkward.values("sum", dtype, BOX)
    a = awkward.laid_out(values, layout)
    for axis in (None, 0, 1, 2):
        route.check("inclusive_scan", a, axis=axis, reverse=axis == 1)
        route.check("reduce", a, axis=axis)
    assert np.array_equal(a, values)


@pytest.mark.parametrize("source", ["c", "transposed"])
@pytest.mark.parametrize("layout", awkward.LAYOUTS)
def test_layouts_of_out(route, layout, source):
    a = awkward.laid_out(awkward.values("sum", "float32", BOX), source)
    blank = awkward.LAYOUTS[layout]
    route.check("exclusive_scan", a, out=blank((a.size,), a.dtype))
    for axis in range(3):
        out = blank(BOX, a.dtype)
        assert route.check("inclusive_scan", a, axis=axis, reverse=axis == 2, out=out) is out
        route.check("reduce", a, axis=axis, out=blank(a.sum(axis).shape, a.dtype))
    longer = blank((BOX[0], BOX[1] + 1, BOX[2]), a.dtype)
    route.check("inclusive_scan", a, axis=1, include_initial=True, out=longer)


@pytest.mark.parametrize("layout", awkward.LAYOUTS)
def test_layouts_with_segments_and_recurrences(route, layout):
    a = awkward.laid_out(awkward.values("sum", "float32", BOX), layout)
    decay = awkward.laid_out(awkward.decays("float32", BOX, span=50), layout)
    for axis, form in [(0, "lengths"), (1, "keys"), (2, "offsets"), (1, "flags")]:
        given = awkward.segments(form, awkward.lengths("short", BOX[axis]))[form]
        segments = {form: awkward.laid_out(given, layout)}
        out = awkward.LAYOUTS[layout](BOX, a.dtype)
        route.check("segmented_scan", a, axis=axis, out=out, **segments)
        route.check("segmented_reduce", a, axis=axis, **segments)
    for axis in range(3):
        route.check("linear_recurrence", decay, a, axis=axis)
        route.check("linear_recurrence", decay.copy(), a.copy(), axis=axis, out=out)


@pytest.mark.parametrize("shape", [(), (BOX[2],), (BOX[1], 1), (BOX[0], 1, BOX[2])], ids=str)
def test_broadcast_input(route, shape):
    a = np.broadcast_to(awkward.values("sum", "int32", shape), BOX)
    for axis in (None, 0, 1, 2):
        route.check("inclusive_scan", a, axis=axis)
        route.check("reduce", a, axis=axis)


@pytest.mark.parametrize(
    ("dtype", "width", "axis"),
    [("uint8", 16, 0), ("int32", 65, 0), ("complex128", 8, 0), ("int16", 600, 1)],
)
def test_a_short_row_repeated_to_fill_many_tiles(route, dtype, width, axis):
    row = awkward.values("sum", dtype, width)
    a = np.broadcast_to(row, (2**20 // row.nbytes + 3, width))
    route.check("inclusive_scan", a, axis=axis, dtype=dtype)
    route.check("segmented_reduce", a, axis=axis, dtype=dtype, lengths=[5, a.shape[axis] - 5])


def test_sliding_windows(route):
    windows = np.lib.stride_tricks.sliding_window_view(awkward.values("max", "float32", 500, 9), 9)
    route.check("reduce", windows, "max", axis=1)
    route.check("inclusive_scan", windows, "max", axis=0)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_every_offset_from_the_vector_grid_leaves_the_neighbours_alone(route, dtype):
    n, size = sized(50_001, 4_500) // np.dtype(dtype).itemsize, np.dtype(dtype).itemsize
    source = awkward.laid_out(awkward.values("sum", dtype, n + 16), "c")
    for skip in range(0, 16 // size, sized(1, 3 if size == 1 else 1)):
        for out_skip in {skip, (3 * skip + 1) % 16}:
            target = awkward.placed((n + 32,), dtype)
            target[:] = 99
            a, out = source[skip : skip + n], target[out_skip : out_skip + n]
            route.check("inclusive_scan", a, out=out, reverse=skip % 3 == 1)
            out[:] = 99
            assert np.all(target == 99)


def test_the_gaps_in_a_strided_out_are_left_alone(route):
    a = awkward.values("sum", "int64", (300, 5))
    for axis in (0, 1):
        target = np.full((600, 7), -1)
        expected = target.copy()
        expected[::2, 1:6] = a.cumsum(axis)
        route.inclusive_sum(a, axis=axis, out=target[::2, 1:6])
        assert_equal(target, expected)


@pytest.mark.large
@pytest.mark.parametrize("layout", ["fortran", "padded", "flipped", "packed_record", "swapped"])
def test_layouts_across_threads_and_pieces(device_route, layout):
    values = awkward.generator(layout).integers(-99, 99, (1_103, 1_201), np.int32)
    a, out = awkward.laid_out(values, layout), awkward.LAYOUTS[layout](values.shape, np.int64)
    assert_equal(device_route.inclusive_sum(a), values.cumsum())
    for axis in (0, 1):
        assert np.array_equal(device_route.inclusive_sum(a, axis=axis, out=out), a.cumsum(axis))
        assert_equal(device_route.reduce(a, axis=axis), values.sum(axis))


@pytest.mark.parametrize("step", [-1, 2])
def test_threads_share_a_long_lane_that_is_not_dense(step, monkeypatch):
    monkeypatch.setenv("PYGPUCOLL_NUM_THREADS", "2")
    a = awkward.values("sum", "int64", 1_400_001)[::step]
    np.testing.assert_array_equal(pygpucoll.inclusive_sum(a, device="cpu"), a.cumsum())
