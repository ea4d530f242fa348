"""Result types, `dtype` and the type of `out` mean what they mean in NumPy."""

import awkward
import numpy as np
import pytest
from reference import BFLOAT16, UFUNCS, assert_equal
from routes import sized

import pygpucoll

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")

NUMPY_TYPES = [dtype.name for dtype in awkward.TYPES if dtype != BFLOAT16]
ALL_TYPES = [dtype.name for dtype in awkward.TYPES]


@pytest.mark.parametrize(("op", "dtype"), awkward.PAIRS)
def test_default_result_types(op, dtype):
    a = np.ones(3, dtype)
    expected = UFUNCS[op].accumulate(a).dtype
    assert pygpucoll.reduce(a, op).dtype == expected
    assert pygpucoll.inclusive_scan(a, op).dtype == expected
    assert pygpucoll.exclusive_scan(a, op).dtype == expected
    assert pygpucoll.segmented_scan(a, op, lengths=[3]).dtype == expected
    assert pygpucoll.segmented_reduce(a, op, lengths=[3]).dtype == expected


def castable(dtype, n):
    """Fractions and negative numbers where the type has them, small enough for every other."""
    a = awkward.generator(dtype).integers(0, 6, n).astype(float)
    return (a * 0.75 + 1j * (a == 0) if np.dtype(dtype).kind == "c" else a * 0.75).astype(dtype)


def partners(config, route, dtype):
    """Every type; but on a GPU, where each needs kernels, a quarter that varies with `dtype`."""
    if route.device == "cpu" or config.getoption("--every-pair"):
        return ALL_TYPES
    return ALL_TYPES[ALL_TYPES.index(dtype) % 4 :: 4]


@pytest.mark.parametrize("source", ALL_TYPES)
def test_every_pair_of_input_and_result_type(pytestconfig, route, source):
    a = castable(source, sized(9_001, 301))
    for dtype in partners(pytestconfig, route, source):
        route.check("inclusive_scan", a, dtype=dtype)
        route.check("reduce", a, "max", dtype=dtype)


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_every_pair_of_result_and_out_type(pytestconfig, device_route, dtype):
    a = castable(dtype, 41)
    for target in partners(pytestconfig, device_route, dtype):
        device_route.check("inclusive_scan", a, dtype=dtype, out=np.zeros(41, target))
        device_route.check("reduce", a[1:].reshape(8, 5), axis=0, out=np.zeros(5, target))


@pytest.mark.parametrize("source", NUMPY_TYPES)
def test_pairs_agree_with_numpy_itself(source):
    a = castable(source, 20)
    for dtype in NUMPY_TYPES:
        expected = np.cumsum(a, dtype=dtype)
        assert_equal(pygpucoll.inclusive_sum(a, dtype=dtype), expected, dtype)
        assert_equal(pygpucoll.inclusive_sum(a, out=np.zeros(20, dtype)), expected, dtype)


@pytest.mark.parametrize("source", [dtype.name for dtype in awkward.INTEGERS])
def test_integers_extend_and_wrap_as_in_numpy(route, source):
    a = awkward.values("sum", source, (sized(3_001, 101), 3))
    for dtype in awkward.INTEGERS:
        assert_equal(route.inclusive_sum(a, dtype=dtype), a.cumsum(dtype=dtype), dtype)
        assert_equal(route.reduce(a, "min", axis=0, dtype=dtype), a.astype(dtype).min(0), dtype)


@pytest.mark.parametrize("layout", ["c", "fortran", "padded", "stepped", "flipped", "unaligned"])
@pytest.mark.parametrize(
    ("op", "source", "dtype"),
    [
        *(("sum", source, None) for source in ("bool", "int8", "uint16", "int32", "uint32")),
        ("prod", "int16", None),
        ("sum", "float16", "float32"),
        ("sum", BFLOAT16, "float32"),
        ("sum", "float32", "float64"),
    ],
)
def test_narrow_inputs_widen_along_axes_and_in_segments(device_route, op, source, dtype, layout):
    rows = sized(1_103, 47)
    a = awkward.laid_out(awkward.values(op, source, (2, rows, 131)), layout)
    segments = awkward.segments("offsets", awkward.lengths("short", rows))
    for axis in range(3):
        device_route.check("inclusive_scan", a, op, axis=axis, dtype=dtype, reverse=axis == 1)
    device_route.check("segmented_scan", a[0, :, 0], op, dtype=dtype, **segments)
    device_route.check("segmented_reduce", a[..., :5], op, axis=1, dtype=dtype, **segments)


def test_input_is_cast_before_it_is_accumulated(route):
    assert route.inclusive_sum(np.full(3, -1.75), dtype=np.int32).tolist() == [-1, -2, -3]
    assert route.inclusive_sum(np.full(3, 1.75), out=np.zeros(3, int)).tolist() == [1, 2, 3]
    truncated_late = route.inclusive_sum(np.full(3, 1.75), dtype=float, out=np.zeros(3, int))
    assert truncated_late.tolist() == [1, 3, 5]
    assert route.reduce(np.array([1 + 2.0**-30, -1]), dtype=np.float32) == 0


def test_the_result_is_rounded_before_it_is_cast_to_out(route):
    a = np.array([2048, 1, 1], np.float16)
    assert route.inclusive_sum(a, dtype=a.dtype, out=np.zeros(3)).tolist() == [2048, 2048, 2050]
    wrapped = route.inclusive_sum(np.full(2, 100, np.int8), dtype=np.int8, out=np.zeros(2, int))
    assert wrapped.tolist() == [100, -56]


def test_initial_is_read_at_the_accumulators_precision(route):
    for initial in (1 + 2.0**-40, np.array(1 + 2.0**-40)):
        result = route.inclusive_sum(np.array([-1], np.float32), initial=initial)
        assert_equal(result, np.array([2.0**-40], np.float32))
    assert route.reduce(np.full(2, -60_000, np.float16), initial=120_001) == 1
    assert route.reduce(np.ones(1, np.int8), initial=2**62 + 1) == 2**62 + 2
    assert route.reduce(np.ones(1, np.uint8), initial=2**64 - 2) == 2**64 - 1


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16], ids=["float16", "bfloat16"])
def test_every_16_bit_float_is_read_and_written_exactly(route, dtype):
    a = np.arange(0, 2**16, sized(1, 13)).astype(np.uint16).view(dtype)[:, np.newaxis]
    with np.errstate(invalid="ignore"):
        assert_equal(route.inclusive_sum(a, axis=1), a)
        assert_equal(route.inclusive_scan(a, "min", axis=1), a)
        assert_equal(route.inclusive_sum(a, axis=1, dtype=np.float32), a.astype(np.float32))


def test_any_byte_but_zero_is_true(route):
    raw = awkward.generator("bytes").choice(np.array([0, 1, 2, 128, 255], np.uint8), 3_001)
    for op in ("sum", "xor", "and", "max"):
        expected = UFUNCS[op].accumulate(raw != 0)
        assert_equal(route.inclusive_scan(raw.view(bool), op), expected, op)
        assert_equal(route.reduce(raw.view(bool), op), expected[-1], op)


@pytest.mark.parametrize("dtype", [float, "f4", np.longlong, np.intc, np.ulonglong, ">f8"], ids=str)
def test_any_spelling_of_a_type(dtype):
    assert pygpucoll.inclusive_sum([1, 2], dtype=dtype).tolist() == [1, 3]
    result = pygpucoll.inclusive_scan(np.array([2, 1], dtype), "max")
    assert_equal(result, np.array([2, 2], np.dtype(dtype).newbyteorder("=")))
