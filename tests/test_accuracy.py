"""Float sums are accurate, never step down, and stay level across a zero."""

import math

import awkward
import numpy as np
import pytest
import reference
from routes import sized

N = sized(240_000, 12_000)
SIZES = [N, pytest.param(2_400_000, marks=pytest.mark.large)]
WIDTHS = [1, 3, 24, 100, 600]


def errors_in_last_places(result, exact):
    rounded = reference.convert(exact, result.dtype)
    return abs(result.astype(float) - exact) / np.spacing(rounded).astype(float)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("width", WIDTHS)
def test_float32_sums_are_within_one_unit_in_the_last_place(device_route, n, width):
    a = awkward.generator(width).random((n // width, width), np.float32)
    for axis in (0, 1) if n == N else (0,):
        exact = np.cumsum(a, axis, np.float64)  # its own error is below 2^-30 of a float32 unit
        assert errors_in_last_places(device_route.inclusive_sum(a, axis=axis), exact).max() <= 1
        totals = device_route.reduce(a, axis=axis)
        assert errors_in_last_places(totals, exact.take(-1, axis)).max() <= 1


@pytest.mark.parametrize("dtype", awkward.REALS[:3], ids=str)
def test_narrow_sums_round_once(route, dtype):
    # Multiples of 2^-24 this small add exactly in float64, so there is one right answer.
    a = (awkward.generator("once").random(N // 4, np.float32) / 8).astype(dtype)
    lengths = awkward.lengths("long", len(a))
    results = route.inclusive_sum(a), route.segmented_scan(a, lengths=lengths)
    wide = a.astype(float)
    exacts = wide.cumsum(), reference.segmented_scan(wide, lengths=lengths)
    for result, exact in zip(results, exacts, strict=True):
        assert errors_in_last_places(result, exact).max() <= 0.5


@pytest.mark.parametrize(("dtype", "half_unit"), [("float16", 2.0**-11), ("bfloat16", 2.0**-8)])
def test_sums_do_not_pass_through_float32_on_the_way_out(route, dtype, half_unit):
    # Just over a tie: rounding to float32 first would make it a tie, which goes down to even.
    a = np.array([1, half_unit], dtype)
    assert route.reduce(a, initial=2.0**-40) == 1 + 2 * half_unit
    assert route.inclusive_sum(np.tile(a, (70, 1)), axis=1, initial=2.0**-40)[:, 1].min() > 1


@pytest.mark.parametrize("n", SIZES)
def test_float64_scans_are_no_worse_than_a_serial_loop(route, n):
    a = np.full(n, 0.1)  # equal terms round the same way, so a serial loop's errors add up
    exact = np.arange(1, n + 1) * np.longdouble(0.1)
    assert abs(route.inclusive_sum(a) - exact).max() <= abs(np.cumsum(a) - exact).max()


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("data", ["equal", "uniform"])
def test_float64_reduce_is_about_as_accurate_as_numpys(route, data, n):
    a = np.full(n, 0.1) if data == "equal" else awkward.generator(n).random(n)
    exact = math.fsum(a)
    # numpy.sum adds runs of 16 and then pairs, and its bound is of this order.
    bound = (16 + math.log2(n)) * 2.0**-53 * exact
    assert abs(route.reduce(a) - exact) <= bound


def uneven(shape, dtype):
    """Non-negative values of very different sizes, a third of them zero."""
    rng = awkward.generator("uneven", shape)
    a = 10.0 ** rng.uniform(-18, 0, shape) * (rng.random(shape) > 1 / 3)
    return a.astype(dtype)


def assert_climbs(sums, a, within=True):
    """Along axis 0, where `within` says that two neighbours belong together."""
    steps = np.diff(sums.astype(float), axis=0)
    assert not np.any((steps < 0) & within), "the running sum steps down"
    assert not np.any((steps != 0) & (a[1:] == 0) & within), "it moves across a zero"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", SIZES)
def test_flat_sums_never_step_down(route, n, dtype):
    a = uneven(n, dtype)
    assert_climbs(route.inclusive_sum(a), a)
    assert_climbs(route.inclusive_sum(a[1:], reverse=True)[::-1], a[:0:-1])
    assert_climbs(route.exclusive_sum(a, initial=0.1), np.roll(a, 1))
    assert_climbs(route.inclusive_sum(a, initial=0.1, include_initial=True), np.r_[0, a])


@pytest.mark.parametrize("n", SIZES)
def test_sums_stay_level_across_long_runs_of_zeros(route, n):
    a = uneven(n, "float64") * (np.arange(n) % (n // 7) < 50)
    assert_climbs(route.inclusive_sum(a), a)
    assert_climbs(route.inclusive_sum(a.reshape(-1, 4), axis=0), a.reshape(-1, 4))


@pytest.mark.parametrize("width", WIDTHS[1:])
def test_sums_along_an_axis_never_step_down(route, width):
    a = uneven((N // width, width), "float64")
    assert_climbs(route.inclusive_sum(a, axis=0), a)
    assert_climbs(route.inclusive_sum(a, axis=1, initial=0.3).T, a.T)
    rows = a.reshape(width, -1)
    assert_climbs(route.inclusive_sum(rows, axis=1, reverse=True).T[::-1], rows.T[::-1])


@pytest.mark.parametrize("width", [1, 3, 100])
@pytest.mark.parametrize("pattern", ["one", "medium", "long", "pareto"])
def test_sums_in_segments_never_step_down(route, pattern, width):
    a = uneven((N // width // 2, width), "float64")
    lengths = awkward.lengths(pattern, len(a))
    flags = awkward.segments("flags", lengths)["flags"]
    within = ~flags[1:, np.newaxis]
    assert_climbs(route.segmented_scan(a, lengths=lengths, initial=0.1), a, within)
    backward = route.segmented_scan(a, flags=flags, reverse=True)
    assert_climbs(backward[::-1], a[::-1], within[::-1])


@pytest.mark.parametrize("layout", ["stepped", "flipped", "unaligned", "swapped"])
def test_sums_of_views_never_step_down(route, layout):
    a = awkward.laid_out(uneven(N // 2, "float64"), layout)
    assert_climbs(route.inclusive_sum(a), a)


def test_a_running_sum_serves_as_a_cdf(route):
    weights = uneven(N, "float64")
    cdf = route.inclusive_sum(weights)
    edges = cdf[cdf < cdf[-1]]
    draws = np.concatenate([edges, np.nextafter(edges, 0)])
    assert np.all(weights[np.searchsorted(cdf, draws, side="right")] > 0)


def test_products_round_once(route):
    a = (1 + awkward.generator("product").normal(0, 1e-3, N // 4)).astype(np.float32)
    exact = np.cumprod(a, dtype=np.longdouble)
    assert errors_in_last_places(route.inclusive_scan(a, "prod"), exact).max() <= 1


def test_complex64_sums_accumulate_in_complex128(route):
    a = awkward.generator("complex").random(2 * N // 4, np.float32)
    exact = np.cumsum(a.reshape(-1, 2), 0, np.float64)
    result = route.inclusive_sum(a.view(np.complex64)).view(np.float32).reshape(-1, 2)
    assert errors_in_last_places(result, exact).max() <= 1
