"""The logsumexp operator is stable, and right on infinities."""

import awkward
import numpy as np
import pytest
import scipy.special
from reference import assert_equal
from routes import sized

import pygpucoll

N = sized(30_000, 3_000)
INF = np.inf


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (1e4, 50), (-1e4, 50), (0, 1e30)])
def test_values_whose_exponentials_overflow_or_vanish(route, centre, spread, dtype):
    a = awkward.generator(centre).normal(centre, spread, N).astype(dtype)
    route.check("inclusive_scan", a, "logsumexp")
    route.check("exclusive_scan", np.sort(a), "logsumexp", reverse=True)
    route.check("inclusive_scan", np.sort(a).reshape(-1, 6), "logsumexp", axis=0, initial=centre)
    route.check("segmented_reduce", a, "logsumexp", lengths=awkward.lengths("gappy", N))


def test_against_scipy(route):
    a = awkward.generator("scipy").normal(0, 300, (N // 100, 100))
    for axis in (None, 0, 1):
        expected = scipy.special.logsumexp(a, axis)
        np.testing.assert_allclose(route.reduce(a, "logsumexp", axis=axis), expected, rtol=1e-14)


def test_small_terms_beside_zero_are_kept(route):
    result = route.inclusive_scan(np.array([0, -50.0, -50.0]), "logsumexp")
    np.testing.assert_allclose(result, np.exp(-50) * np.arange(3), rtol=1e-14)


@pytest.mark.parametrize(
    ("a", "expected"),
    [
        ([-INF, -INF, -INF], [-INF, -INF, -INF]),
        ([-INF, 2, -INF], [-INF, 2, 2]),
        ([1, INF, INF, 3, -INF], [1, INF, INF, INF, INF]),
        ([-INF, INF], [-INF, INF]),
        ([1, np.nan, INF], [1, np.nan, np.nan]),
        ([INF, np.nan, -INF], [INF, np.nan, np.nan]),
        ([-INF, np.nan, 0], [-INF, np.nan, np.nan]),
    ],
    ids=str,
)
def test_infinities_and_nan(route, a, expected):
    for gap in (1, N // 5):  # -inf in between changes nothing
        spread = np.full((len(a), gap), -INF, np.float32)
        spread[:, 0] = a
        running = np.repeat(np.array(expected, np.float32), gap)
        assert_equal(route.inclusive_scan(spread, "logsumexp"), running)
        assert_equal(route.reduce(spread, "logsumexp"), running[-1])


def test_integers_give_floats_as_in_numpy():
    a = np.array([1, 2, 3])
    result = pygpucoll.inclusive_scan(a, "logsumexp")
    np.testing.assert_allclose(result, np.logaddexp.accumulate(a), rtol=1e-15, strict=True)
