"""Scans and reductions along an axis, on shapes that each take another path through the kernels."""

import awkward
import numpy as np
import pytest
from reference import assert_equal
from routes import sized

INNER = [1, 2, 3, 4, 7, 8, 9, 16, 31, 32, 33, 64, 100, 255, 256, 257, 700]
SIZE = sized(60_000, 13_000)  # several tiles, or more than one under the emulator
SHAPES = [
    *[(1 + (inner % 3 == 1), SIZE // (1 + (inner % 3 == 1)) // inner, inner) for inner in INNER],
    *[(SIZE // n, n, 1) for n in (1, 2, 3, 4, 7, 16, 31, 32, 33, 63, 64, 65, 257, 1000, 4097)],
    *[(1, n, SIZE // n + 1) for n in (1, 2, 4, 5, 63, 65)],
    *[(SIZE // (n * inner), n, inner) for n, inner in [(2, 2), (3, 5), (5, 40), (70, 3), (9, 300)]],
]


def name(shape):
    return "x".join(map(str, shape))


@pytest.mark.parametrize("shape", SHAPES, ids=name)
def test_shapes(route, shape):
    a = awkward.values("sum", "float32", shape)
    initial = awkward.values("sum", "float64", shape[::2])
    route.check("inclusive_scan", a, axis=1)
    route.check("exclusive_scan", a, axis=-2, reverse=True, initial=initial)
    route.check("reduce", a, axis=1, initial=initial if shape[0] % 2 else None)


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "complex128"])
def test_shapes_with_other_element_sizes(route, dtype):
    flat = awkward.values("sum", dtype, 2 * SIZE)
    for shape in SHAPES:
        a = flat[: np.prod(shape)].reshape(shape)
        assert_equal(route.inclusive_sum(a, axis=1, dtype=dtype), a.cumsum(1, dtype), shape)
        assert_equal(route.reduce(a, axis=1), a.sum(1), shape)


@pytest.mark.parametrize(("op", "dtype"), awkward.PAIRS)
def test_every_operator_and_type(route, op, dtype):
    n, inner = sized((2_003, 11), (103, 11))
    a = awkward.values(op, dtype, (n, inner), span=n)
    route.check("inclusive_scan", a, op, axis=0, dtype=dtype)
    route.check("reduce", a, op, axis=0)
    rows = awkward.values(op, dtype, (n // 4, 37), span=37)
    route.check("exclusive_scan", rows, op, axis=1, reverse=True)
    route.check("reduce", rows, op, axis=1, dtype=dtype)


@pytest.mark.large
@pytest.mark.parametrize(
    "shape",
    [
        *[(1, 2_500_000 // inner, inner) for inner in (4, 7, 32, 100, 1031)],
        *[(2_500_000 // n, n, 1) for n in (4, 7, 1031, 600_001)],
        (1, 3, 800_001),
        (37, 1_201, 53),
    ],
    ids=name,
)
def test_many_tiles_threads_and_pieces(device_route, shape):
    a = awkward.generator(shape).integers(-99, 99, shape, np.int32)
    expected = a.cumsum(1, np.int32)
    assert_equal(device_route.inclusive_sum(a, axis=1, dtype=np.int32), expected)
    backward = device_route.exclusive_sum(a, axis=1, dtype=np.int32, reverse=True)
    assert_equal(backward, expected[:, -1:] - expected)
    assert_equal(device_route.reduce(a, axis=1, dtype=np.int32), expected[:, -1])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("axis", [0, 1, 2, 3, -1, -4])
def test_include_initial_along_each_axis(route, axis, reverse):
    a = awkward.values("max", "int16", (3, 4, 5, 6), span=5)
    options = {"axis": axis, "reverse": reverse, "include_initial": True}
    route.check("inclusive_scan", a, "max", **options)
    route.check("inclusive_scan", a, "sum", initial=a.sum(axis), **options)


@pytest.mark.parametrize("shape", [(), (1,), (9,), (4, 1), (1, 9), (4, 9)], ids=name)
def test_initial_broadcasts_to_the_lanes(route, shape):
    a = awkward.values("sum", "int64", (4, 300, 9))
    initial = awkward.values("sum", "int8", shape)
    route.check("inclusive_scan", a, axis=1, initial=initial)
    route.check("exclusive_scan", a, axis=1, initial=initial.tolist())


def test_initial_may_be_any_view(route):
    a = awkward.values("sum", "float32", (4, 30, 9))
    for layout in awkward.LAYOUTS:
        initial = awkward.laid_out(awkward.values("sum", "float32", (4, 9)), layout)
        route.check("inclusive_scan", a, axis=1, initial=initial)


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (2, 0, 3), (1,), (1, 1, 1)], ids=name)
def test_empty_and_single_dimensions(route, shape):
    a = np.ones(shape, np.float32)
    for axis in [None, *range(a.ndim)]:
        route.check("inclusive_scan", a, axis=axis)
        route.check("inclusive_scan", a, axis=axis, include_initial=True, initial=5)
        route.check("exclusive_scan", a, axis=axis)
        route.check("reduce", a, axis=axis)


def test_many_dimensions_that_do_not_coalesce(route):
    a = awkward.values("sum", "int32", (3,) * 8)[(slice(None, None, 2),) * 8]
    a = a.transpose(3, 7, 1, 5, 0, 4, 2, 6)[(np.newaxis,) * 20]
    for axis in (None, 0, 20, 23, 27):
        assert_equal(route.inclusive_sum(a, axis=axis), a.cumsum(axis), axis)
    assert_equal(route.reduce(a, axis=(21, 24, 26)), a.sum((21, 24, 26)))
