"""What must happen before a value is cast to the result type, and what must not be cast to it."""

import awkward
import numpy as np
import pytest
from reference import BFLOAT16, assert_equal
from routes import Route, sized

N = sized(70_001, 3_001)
NAN = np.nan
cpu = Route("cpu", "cpu")


def test_nan_is_skipped_before_a_cast_to_integers(route):
    sums = route.inclusive_sum(np.array([1, NAN, 2]), dtype="int64", ignore_nan=True)
    assert_equal(sums, np.array([1, 1, 3]))
    a = awkward.with_nans(np.arange(float(N)), N // 3)
    expected = np.nancumsum(a).astype(np.int64)
    assert_equal(route.inclusive_sum(a, dtype="int64", ignore_nan=True), expected)


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max", "and", "or", "xor"])
@pytest.mark.parametrize(
    ("given", "dtype"), [("f8", "int64"), ("f2", "uint8"), (">f4", "int16"), ("f4", "bool")]
)
def test_nan_is_skipped_before_the_cast_in_every_function(op, given, dtype):
    a = awkward.with_nans(awkward.generator(op).integers(1, 50, (300, 3)) * 2.0 + 1, 400)
    a[:2], a[200] = NAN, 0
    options = {"dtype": dtype, "ignore_nan": True, "axis": 0}
    lengths = awkward.lengths("gappy", len(a))
    for view in (a.astype(given), a.astype(given)[:, 1]):
        cpu.check("reduce", view, op, **options)
        cpu.check("inclusive_scan", view, op, reverse=True, **options)
        cpu.check("segmented_scan", view, op, lengths=lengths, exclusive=True, **options)
        cpu.check("segmented_reduce", view, op, lengths=lengths, **options)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_a_nan_in_an_imaginary_part_that_the_cast_drops(device_route):
    a = np.array([1, complex(5, NAN), 2])
    assert device_route.inclusive_sum(a, dtype="float64", ignore_nan=True).tolist() == [1, 1, 3]
    assert cpu.inclusive_scan(a, "max", dtype="float32", ignore_nan=True).tolist() == [1, 1, 2]
    assert cpu.reduce(a, dtype="float64", ignore_nan=True, initial=a[1:2].reshape(())) == 3


def test_nan_in_initial_is_skipped_before_the_cast(device_route):
    a, options = np.array([[1, 2], [3, 4]]), {"axis": 1, "ignore_nan": True}
    for initial in (np.array([NAN, 10]), [NAN, 10]):
        assert device_route.reduce(a, initial=initial, **options).tolist() == [3, 17]
    assert device_route.reduce(a, initial=NAN, **options).tolist() == [3, 7]
    with pytest.raises(ValueError, match="NaN"):
        device_route.reduce(a, initial=NAN)


def test_a_decay_is_not_rounded_to_the_result_type(route):
    decay = np.full(4_096, 0.999, np.float32)  # 1 as a bfloat16
    h = route.linear_recurrence(decay, np.ones(4_096, BFLOAT16), dtype="bfloat16")
    assert h[-1] == 984  # (1 - 0.999**4096) / 0.001 is 983.4


def test_logsumexp_of_float32_near_zero(route):
    a = np.array([-0.1, -2.35], np.float32)
    expected = np.logaddexp.accumulate(a.astype(np.float64)).astype(np.float32)
    assert_equal(route.inclusive_scan(a, "logsumexp"), expected)
    assert expected[-1] == np.float32(2.0656666e-4)
