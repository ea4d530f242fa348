"""inclusive_scan, exclusive_scan and their sums, on flat arrays."""

import itertools

import awkward
import numpy as np
import pytest
from reference import UFUNCS, assert_equal, identity
from routes import sized

import pygpucoll


def around(*edges):
    return sorted({edge + step for edge in edges for step in (-1, 0, 1)})


@pytest.mark.parametrize(("op", "dtype"), awkward.PAIRS)
def test_every_operator_and_type(route, op, dtype):
    a = awkward.values(op, dtype, sized(70_001, 4_501))
    route.check("inclusive_scan", a, op, dtype=dtype)
    route.check("exclusive_scan", a[3:], op, dtype=dtype, reverse=True, initial=a[0])
    route.check("inclusive_scan", a[: len(a) // 3], op, reverse=True)
    route.check("exclusive_scan", a[:77], op)


@pytest.mark.parametrize(("op", "dtype"), awkward.FEW_PAIRS)
def test_lengths_around_vectors_and_warps(route, op, dtype):
    for n in [*range(sized(70, 6)), *around(*sized((128, 256, 512, 1024), (32, 128, 512)))]:
        a = awkward.values(op, dtype, n)
        route.check("inclusive_scan", a, op, reverse=n % 4 == 1)
        route.check("exclusive_scan", a, op, reverse=n % 4 != 1)


KIB = 1024
# A GPU tile is 4 to 44 KiB, and tiles look back in groups of 32. A CPU block is 64 KiB, and a
# staged piece 2 MiB.
EDGES = [
    *[size * KIB for size in (4, 8, 12)],
    *[
        pytest.param(size * KIB, marks=pytest.mark.large)
        for size in (20, 36, 44, 64, 128, 32 * 44, 2048, 2 * 32 * 44)
    ],
]


@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.parametrize(("op", "dtype"), [("sum", "uint8"), ("sum", "int32"), ("sum", "float64")])
def test_lengths_around_tiles_blocks_and_pieces(route, op, dtype, edge):
    lengths = around(edge // np.dtype(dtype).itemsize)
    a = awkward.values(op, dtype, lengths[-1])
    for n in lengths:
        expected = np.cumsum(a[:n], dtype=dtype)
        assert_equal(route.inclusive_scan(a[:n], dtype=dtype), expected, n)
        backward = route.exclusive_scan(a[:n][::-1].copy(), dtype=dtype, reverse=True)
        assert_equal(backward[::-1][1:], expected[:-1], n)


@pytest.mark.parametrize("dtype", ["int64", "complex128"])
def test_more_tiles_than_a_look_back_sees_at_once(route, dtype):
    a = awkward.values("sum", dtype, 70 * 4 * KIB // np.dtype(dtype).itemsize + 5)
    assert_equal(route.inclusive_sum(a), np.cumsum(a))


@pytest.mark.large
@pytest.mark.parametrize(("op", "dtype"), [("sum", "int32"), ("max", "float32"), ("xor", "uint8")])
def test_more_tiles_than_a_gpu_holds_at_once(device_route, op, dtype):
    rng = awkward.generator(op)
    a = rng.integers(0, 250, 40 * KIB * KIB // np.dtype(dtype).itemsize + 3, np.uint8).astype(dtype)
    if op == "max":
        a += np.arange(a.size, dtype=dtype)
    expected = UFUNCS[op].accumulate(a, dtype=dtype)
    assert_equal(device_route.inclusive_scan(a, op, dtype=dtype), expected)
    backward = device_route.inclusive_scan(a[::-1].copy(), op, dtype=dtype, reverse=True)
    assert_equal(backward[::-1], expected)


@pytest.mark.parametrize(("op", "dtype"), awkward.FEW_PAIRS)
def test_options_together(route, op, dtype):
    a = awkward.values(op, dtype, sized(20_011, 1_111))
    for reverse, initial in itertools.product([False, True], [None, 2]):
        options = {"reverse": reverse, "initial": initial}
        route.check("inclusive_scan", a, op, **options)
        route.check("inclusive_scan", a, op, include_initial=True, **options)
        route.check("exclusive_scan", a, op, **options)


@pytest.mark.parametrize(("op", "dtype"), awkward.PAIRS)
def test_the_default_initial_is_the_identity(device_route, op, dtype):
    result = device_route.inclusive_scan(np.zeros(0, dtype), op, dtype=dtype, include_initial=True)
    assert_equal(result, np.array([identity(op, np.dtype(dtype))]).astype(dtype))


def test_sizes_become_offsets(route):
    sizes = np.array([3, 0, 2, 5], np.int32)
    assert route.inclusive_sum(sizes, include_initial=True).tolist() == [0, 3, 3, 5, 10]
    backward = route.inclusive_sum(sizes, include_initial=True, reverse=True, initial=100)
    assert backward.tolist() == [110, 107, 107, 105, 100]
    assert route.exclusive_sum(sizes).tolist() == [0, 3, 3, 5]


def test_the_sums_pass_every_option_on(device_route):
    a = awkward.values("sum", "int16", (5, 7))
    options = {"axis": 1, "reverse": True, "initial": 4, "dtype": np.float32, "ignore_nan": True}
    inclusive = device_route.check("inclusive_scan", a, include_initial=True, **options)
    assert_equal(device_route.inclusive_sum(a, include_initial=True, **options), inclusive)
    exclusive = device_route.check("exclusive_scan", a, **options)
    assert_equal(device_route.exclusive_sum(a, **options), exclusive)


@pytest.mark.parametrize("op", UFUNCS)
def test_a_ufunc_names_its_operator(op):
    a = awkward.values(op, "float64" if op == "logsumexp" else "int32", 50)
    assert_equal(pygpucoll.inclusive_scan(a, UFUNCS[op]), pygpucoll.inclusive_scan(a, op))
    assert_equal(pygpucoll.reduce(a, op=UFUNCS[op]), pygpucoll.reduce(a, op))


@pytest.mark.parametrize("ufunc", [np.fmin, np.fmax, np.logical_and, np.logical_or, np.logical_xor])
def test_ufuncs_that_imply_ignore_nan_or_bool(device_route, ufunc):
    a = np.array([np.nan, 0.5, 0, np.nan, 2, -1])
    assert_equal(device_route.inclusive_scan(a, ufunc), ufunc.accumulate(a))


def test_no_axis_flattens_in_c_order(route):
    a = awkward.values("sum", "int32", (7, 5, 3))
    for view in (a, a.T, a[::-1, :, ::2]):
        assert_equal(route.inclusive_sum(view), np.cumsum(view))
    assert_equal(route.inclusive_sum(np.array(2.5)), np.array([2.5]))
