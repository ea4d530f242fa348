"""NaN, infinities and signed zeros come out as in a serial loop, and stay where they belong."""

import awkward
import numpy as np
import pytest
from reference import assert_equal
from routes import sized

N = sized(30_000, 1_500)
NAN, INF = np.nan, np.inf
FLOAT_PAIRS = [pair for pair in awkward.PAIRS if np.dtype(pair[1]) not in awkward.EXACT]


def check_each_way(route, a, op, **options):
    """Flat, down columns, along rows and in segments."""
    lengths = awkward.lengths("medium", a.size)
    route.check("inclusive_scan", a, op, **options)
    route.check("reduce", a, op, **options)
    route.check("exclusive_scan", a.reshape(-1, 5), op, axis=0, reverse=True, **options)
    route.check("reduce", a.reshape(-1, 50), op, axis=0, **options)
    route.check("inclusive_scan", a.reshape(-1, 3), op, axis=1, **options)
    route.check("segmented_scan", a, op, lengths=lengths, **options)
    route.check("segmented_reduce", a, op, lengths=lengths, **options)


@pytest.mark.parametrize("ignore_nan", [False, True])
@pytest.mark.parametrize(("op", "dtype"), FLOAT_PAIRS)
def test_nan_propagates_unless_it_is_ignored(route, op, dtype, ignore_nan):
    a = awkward.with_nans(awkward.values(op, dtype, sized(9_000, 600)), 200 if ignore_nan else 3)
    a[:4] = NAN if ignore_nan else a[:4]
    a[len(a) // 2] = NAN
    check_each_way(route, a, op, ignore_nan=ignore_nan)


def test_ignore_nan_agrees_with_numpys_own_functions(route):
    a = awkward.with_nans(awkward.values("prod", "float64", N), N // 10)
    a[0] = NAN
    for op, numpys in [
        ("sum", np.nancumsum),
        ("prod", np.nancumprod),
        ("min", np.fmin.accumulate),
        ("max", np.fmax.accumulate),
    ]:
        assert_equal(route.inclusive_scan(a, op, ignore_nan=True), numpys(a), op)


@pytest.mark.parametrize(
    ("op", "expected"),
    [("sum", 0.0), ("prod", 1.0), ("min", NAN), ("max", NAN), ("logsumexp", -INF)],
)
def test_nothing_but_ignored_nans(route, op, expected):
    assert_equal(route.reduce(np.full(N, NAN), op, ignore_nan=True), expected)
    assert route.reduce(np.full(N, NAN), op, ignore_nan=True, initial=2) == 2
    assert route.reduce(np.array([3.0]), op, ignore_nan=True, initial=NAN) == 3
    assert np.isnan(route.reduce(np.array([3.0]), op, initial=NAN))


@pytest.mark.parametrize("n", [2 * N, pytest.param(600_000, marks=pytest.mark.large)])
@pytest.mark.parametrize(("op", "pair"), [("sum", [INF, -INF]), ("prod", [INF, 0])])
def test_a_nan_that_the_arithmetic_makes_is_not_ignored(device_route, op, pair, n):
    a = np.ones((n // 2, 2))
    a[5:7, 0] = pair
    options = {"op": op, "ignore_nan": True}
    assert np.isnan(device_route.inclusive_scan(a, **options)[12:]).all()
    assert np.isnan(device_route.inclusive_scan(a, axis=0, **options)[6:, 0]).all()
    assert np.isnan(device_route.segmented_scan(a, lengths=[len(a)], **options)[6:, 0]).all()
    assert np.isnan(device_route.segmented_reduce(a, lengths=[len(a)], **options)[0, 0])
    assert np.isnan(device_route.reduce(a, **options))


def test_ignore_nan_means_nothing_for_integers(route):
    route.check("inclusive_scan", awkward.values("min", "int32", 100), "min", ignore_nan=True)


@pytest.mark.parametrize("op", ["min", "max"])
def test_a_nan_of_either_sign_propagates(route, op):
    for nan in (NAN, -NAN):
        a = np.array([INF, -INF, nan, INF, -INF], np.float32)
        route.check("inclusive_scan", a, op)
        route.check("inclusive_scan", a, op, ignore_nan=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("op", ["sum", "min", "max"])
def test_infinities(route, op, dtype):
    a = awkward.values(op, dtype, N)
    a[[N // 5, N // 5 + 1, N // 2, N - 9]] = [INF, INF, -INF, INF]
    check_each_way(route, a, op)


@pytest.mark.parametrize("dtype", awkward.REALS, ids=str)
def test_signed_zeros_in_sums(route, dtype):
    a = np.full(N, -0.0, dtype)
    check_each_way(route, a, "sum")
    a[N // 2] = 0.0
    a[N - 50 : N - 48] = [1, -1]
    route.check("inclusive_scan", a)
    route.check("inclusive_scan", a, reverse=True)
    route.check("segmented_scan", a, exclusive=True, lengths=awkward.lengths("medium", N))


def test_only_an_empty_sum_of_negative_zeros_is_positive(route):
    a = np.full(3, -0.0)
    assert np.signbit(route.exclusive_sum(a)).tolist() == [False, True, True]
    assert np.signbit(route.inclusive_sum(a, include_initial=True)).tolist() == [0, 1, 1, 1]
    assert np.signbit(route.segmented_reduce(a, lengths=[0, 3])).tolist() == [False, True]
    assert np.signbit(route.exclusive_sum(a, initial=-0.0)).all()
    assert not np.signbit(route.inclusive_sum(a, initial=0.0)).any()


@pytest.mark.parametrize("dtype", awkward.REALS, ids=str)
def test_subnormals_are_not_flushed(route, dtype):
    smallest = np.array([1], f"u{dtype.itemsize}").view(dtype)
    route.check("inclusive_scan", np.repeat(smallest, 100))
    route.check("inclusive_scan", np.r_[np.zeros_like(smallest), smallest], "max")


def test_narrow_sums_come_back_from_beyond_their_range(route):
    a = np.array([3e38, 3e38, -3e38], np.float32)
    assert_equal(route.inclusive_sum(a), np.array([3e38, INF, 3e38], np.float32))


@pytest.mark.parametrize("poison", [NAN, INF, 1e300])
@pytest.mark.parametrize("op", ["sum", "prod", "max", "logsumexp"])
def test_nothing_crosses_into_another_lane_or_segment(route, op, poison):
    clean = awkward.values(op, "float64", N, span=200)

    def assert_contained(poisoned, call):
        result = call(np.where(poisoned, poison, clean.reshape(poisoned.shape)))
        assert_equal(result[~poisoned], call(clean.reshape(poisoned.shape))[~poisoned])

    for shape, axis in [((N // 3, 3), 0), ((N // 3, 3), 1), ((N // 100, 100), 1)]:
        odd_lanes = np.indices(shape)[1 - axis] % 2 == 1
        assert_contained(odd_lanes, lambda a, axis=axis: route.inclusive_scan(a, op, axis=axis))
    keys = np.repeat(np.arange(len(sizes := awkward.lengths("pareto", N))), sizes)
    assert_contained(keys % 2 == 0, lambda a: route.segmented_scan(a, op, keys=keys))
    totals = route.segmented_reduce(np.where(keys % 2, clean, poison), op, lengths=sizes)
    assert_equal(totals[1::2], route.segmented_reduce(clean, op, lengths=sizes)[1::2])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("factor", [1e30, 1e-30])
def test_a_product_that_has_met_a_zero_stays_zero(route, dtype, factor):
    a = np.full((N // 3, 3), factor, dtype)
    a[0] = 0
    assert not route.inclusive_scan(a, "prod").any()
    assert not route.inclusive_scan(a, "prod", axis=0).any()
    assert not route.segmented_scan(a.ravel(), "prod", lengths=[N]).any()
    assert route.reduce(a, "prod") == 0
    assert not route.inclusive_scan(a[1:], "prod", initial=0).any()


@pytest.mark.parametrize(("dtype", "pace"), [("float32", 0.041), ("float64", 0.37)])
def test_a_product_leaves_the_range_and_comes_back(route, dtype, pace):
    exponents = (2_500 * np.sin(pace * np.arange(N))).astype(int)
    a = np.ldexp(1.0, np.diff(exponents, prepend=0)).astype(dtype)
    with np.errstate(over="ignore"):
        expected = np.ldexp(1.0, exponents).astype(dtype)
    assert_equal(route.inclusive_scan(a, "prod"), expected)
    assert_equal(route.inclusive_scan(np.stack([a, a], 1), "prod", axis=0)[:, 1], expected)
    end = np.flatnonzero(abs(exponents) < 100)[-1]
    assert route.reduce(a[: end + 1], "prod") == expected[end]


def test_signs_of_zero_and_infinite_products(route):
    route.check("inclusive_scan", np.array([2, -0.0, -1, 3, INF, 1]), "prod")
    route.check("inclusive_scan", np.array([2, -INF, -1, 3, 0, 1]), "prod")


@pytest.mark.parametrize("op", ["min", "max"])
def test_complex_numbers_order_by_real_then_imaginary_part(route, op):
    a = np.array([1 + 1j, 1 + 2j, 1 - 3j, 0 + 9j, 2 - 9j, complex(5, NAN), 7, complex(NAN, 1)])
    for ignore_nan in (False, True):
        result = route.check("inclusive_scan", a, op, ignore_nan=ignore_nan)
        assert result[-1].real == (5 if not ignore_nan else 7 if op == "max" else 0)
