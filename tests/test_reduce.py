"""reduce, of everything and over one or several axes."""

import itertools

import awkward
import numpy as np
import pytest
from reference import UFUNCS, assert_equal, identity
from routes import sized


@pytest.mark.parametrize(("op", "dtype"), awkward.PAIRS)
def test_every_operator_and_type(route, op, dtype):
    a = awkward.values(op, dtype, sized(70_001, 4_501))
    route.check("reduce", a, op)
    route.check("reduce", a[1:], op, dtype=dtype, initial=a[0])
    route.check("reduce", a[:5], op, dtype=dtype)


@pytest.mark.parametrize(("op", "dtype"), awkward.FEW_PAIRS)
def test_lengths_around_vectors_warps_and_blocks(route, op, dtype):
    edges = sized((128, 256, 1024, 4096, 8192, 16384, 65536), (32, 256, 1024))
    for n in [*range(1, sized(70, 6)), *(edge + step for edge in edges for step in (-1, 0, 1))]:
        route.check("reduce", awkward.values(op, dtype, n), op)


@pytest.mark.parametrize("op", ["min", "max", "or"])
def test_a_lone_extreme_is_found_wherever_it_lies(route, op):
    n = sized(40_003, 2_203)
    for place in [0, 1, 3, 15, 16, 1023, 1024, n // 2, n - 17, n - 4, n - 2, n - 1]:
        a = np.zeros(n + 1, np.int16)[1:]
        a[place] = 7 if op == "max" else -7
        assert route.reduce(a, op) == a[place], place


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32"])
def test_more_blocks_than_a_gpu_holds_at_once(device_route, dtype):
    n = (40 << 20) // np.dtype(dtype).itemsize + 3
    a = awkward.generator(dtype).integers(0, 250, n, np.uint8)
    expected = a.sum(dtype=np.int64).astype(a[:0].astype(dtype).sum().dtype)
    assert_equal(device_route.reduce(a.astype(dtype)), expected)


@pytest.mark.parametrize("layout", ["c", "fortran", "transposed", "padded", "flipped"])
def test_every_set_of_axes(route, layout):
    a = awkward.laid_out(awkward.values("sum", "int32", (3, 5, 4, 7)), layout)
    for count in range(5):
        for axes in itertools.combinations(range(4), count):
            keepdims = bool(sum(axes) % 2)
            expected = a.sum(axes, keepdims=keepdims)
            assert_equal(route.reduce(a, axis=axes, keepdims=keepdims), expected, axes)


@pytest.mark.parametrize("axes", [(0, 2), (-1, 0), (1, 2), (0, 1), (2, 1, 0)])
@pytest.mark.parametrize(("op", "dtype"), awkward.FEW_PAIRS[:4])
def test_long_axes_that_do_not_coalesce(route, op, dtype, axes):
    a = awkward.values(op, dtype, sized((61, 13, 131), (21, 5, 47)), span=500)
    route.check("reduce", a, op, axis=axes)
    route.check("reduce", a[::2, :, 1:], op, axis=axes, keepdims=True, initial=3)


def test_each_lane_has_its_initial(route):
    a = awkward.values("sum", "float32", (6, 50, 9))
    for axis, shape in [(1, (6, 9)), (1, (9,)), (1, (6, 1)), ((0, 2), (50,)), (None, ())]:
        route.check("reduce", a, axis=axis, initial=awkward.values("sum", "float64", shape))


def test_keepdims_without_an_axis(route):
    a = np.arange(24).reshape(2, 3, 4)
    assert_equal(route.reduce(a, keepdims=True), np.full((1, 1, 1), 276))


def test_a_full_reduce_of_host_data_is_a_scalar(host_route):
    assert type(host_route.reduce(np.ones((2, 3), np.float32))) is np.float32
    assert type(host_route.reduce(np.ones(3, np.int8), axis=0)) is np.int64
    assert type(host_route.reduce(np.array(True), "and")) is np.bool_


def test_out_may_have_no_dimensions(route):
    out = np.zeros((), np.float64)
    assert route.reduce(np.arange(5, dtype=np.int8), out=out) is out
    assert out == 10


@pytest.mark.parametrize("op", [op for op in UFUNCS if op not in ("min", "max")])
def test_nothing_reduces_to_the_identity(route, op):
    dtype = np.dtype("float64" if op in ("sum", "prod", "logsumexp") else "int64")
    expected = np.full(3, identity(op, dtype), dtype)
    assert_equal(route.reduce(np.zeros(0, dtype), op), expected[0])
    assert_equal(route.reduce(np.zeros((0, 3), dtype), op, axis=0), expected)
    assert_equal(route.reduce(np.zeros((3, 0), dtype), op, axis=0), expected[:0])


@pytest.mark.parametrize("op", ["min", "max"])
def test_min_and_max_of_nothing_need_an_initial(device_route, op):
    for shape, axis in [(0, None), ((0, 3), 0), ((2, 0, 3), (0, 1))]:
        empty = np.zeros(shape)
        expected = UFUNCS[op].reduce(empty, axis, initial=4)
        with pytest.raises(ValueError, match="initial"):
            device_route.reduce(empty, op, axis=axis, out=np.zeros(expected.shape))
        assert_equal(device_route.reduce(empty, op, axis=axis, initial=4), expected)
    assert device_route.reduce(np.zeros((0, 3)), op, axis=1).shape == (0,)
