"""Small inputs on which scans in other libraries have gone wrong."""

import numpy as np
import pytest
from reference import BFLOAT16, assert_equal
from routes import sized


@pytest.mark.large
def test_float32_ones_do_not_stall_at_two_to_the_24(device_route):
    ones = np.ones(2**24 + 2**20, np.float32)
    assert device_route.reduce(ones) == ones.size
    assert device_route.inclusive_sum(ones, out=ones)[-1] == ones.size


def test_16_bit_ones_do_not_stall(route):
    assert route.inclusive_sum(np.ones(3_000, np.float16))[-1] == 3_000
    assert route.reduce(np.ones((3_000, 2), np.float16), axis=0).tolist() == [3_000, 3_000]
    assert route.inclusive_sum(np.ones(1_024, BFLOAT16))[-1] == 1_024


def test_float16_totals_may_leave_the_range_of_the_type(route):
    a = np.repeat(np.array([100, -100], np.float16), 2_000)
    assert_equal(route.reduce(a), np.float16(0))


@pytest.mark.parametrize("count", [24, 33, 50, 97])
def test_a_sum_is_level_across_trailing_zeros(route, count):
    a = np.zeros(1_000, np.float32)
    a[:count] = np.random.default_rng(count).normal(1e4, 100, count)
    sums = route.inclusive_sum(a)
    assert np.all(sums[count:] == sums[count - 1])


@pytest.mark.parametrize("n", [100, sized(1_000_000, 20_000)])
def test_a_product_of_growing_steps_from_zero(route, n):
    steps = np.arange(n, dtype=np.float32) / 2
    assert_equal(route.inclusive_scan(steps, "prod"), np.zeros(n, np.float32))


def test_infinities_are_their_own_extremes(route):
    assert route.reduce(np.array([np.inf, np.inf]), "min") == np.inf
    assert route.reduce(np.array([-np.inf, -np.inf], np.float32), "max") == -np.inf


def test_a_running_max_keeps_nan(route):
    result = route.inclusive_scan(np.array([1, 3, np.nan, 5, 4]), "max")
    assert_equal(result, np.array([1, 3, np.nan, np.nan, np.nan]))


def test_small_integers_and_bools_widen(route):
    assert_equal(route.reduce(np.ones(300, np.int8)), np.int64(300))
    result = route.inclusive_sum(np.array([False, True, False, True]))
    assert_equal(result, np.array([0, 1, 1, 2], np.int64))


def test_an_empty_axis_keeps_the_shape(route):
    assert_equal(route.inclusive_sum(np.ones((0, 3)), axis=0), np.ones((0, 3)))


def test_an_empty_segment_gives_the_identity_not_its_neighbour(route):
    result = route.segmented_reduce(np.array([1, 2, 3, 4]), offsets=np.array([0, 2, 2, 4]))
    assert result.tolist() == [3, 0, 7]


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_input_is_unchanged(route, axis):
    a = np.arange(60.0).reshape(3, 4, 5)
    for view in (a, a[:, :1], a[:1, :, :1]):
        for function in (route.inclusive_scan, route.exclusive_scan, route.reduce):
            assert not np.shares_memory(function(view, axis=axis, initial=1), a)
        route.linear_recurrence(view, view, axis=axis)
        route.segmented_scan(view, axis=axis, lengths=[view.shape[axis]])
    assert_equal(a, np.arange(60.0).reshape(3, 4, 5))
