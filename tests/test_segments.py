"""segmented_scan and segmented_reduce."""

import itertools

import awkward
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from reference import assert_equal
from routes import sized

import pygpucoll

N = sized(30_011, 3_011)
EACH_FORM = pytest.mark.parametrize("form", awkward.FORMS)
PATTERNS = ["one", "singles", "fours", "short", "medium", "long", "pareto", "gappy"]


def sums_by_differences(a, lengths):
    """Inclusive sums and totals of integers, with no loop over the segments."""
    before = np.concatenate([np.zeros_like(a[:1]), a.cumsum(0, a.dtype)])
    at_offsets = before[np.concatenate([[0], np.cumsum(lengths)])]
    return before[1:] - np.repeat(at_offsets[:-1], lengths, 0), np.diff(at_offsets, axis=0)


def check_sums(route, a, form, lengths):
    segments = awkward.segments(form, lengths) | {"dtype": a.dtype}
    lengths = lengths if form in ("offsets", "lengths") else lengths[lengths > 0]
    running, totals = sums_by_differences(a, lengths)
    assert_equal(route.segmented_scan(a, **segments), running)
    assert_equal(route.segmented_reduce(a, initial=5, **segments), totals + 5)
    initial = np.arange(totals.size, dtype=a.dtype).reshape(totals.shape)
    backward = route.segmented_scan(a, exclusive=True, reverse=True, initial=initial, **segments)
    assert_equal(backward, np.repeat(totals + initial, lengths, 0) - running)


@EACH_FORM
@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_of_lengths(route, pattern, form):
    n = sized(100_003, 12_007 if form == "offsets" else 3_011)
    check_sums(route, awkward.values("sum", "int32", n), form, awkward.lengths(pattern, n))


@pytest.mark.large
@EACH_FORM
@pytest.mark.parametrize("pattern", ["short", "long", "pareto", "gappy"])
def test_many_tiles_threads_and_pieces(device_route, pattern, form):
    shape = (300_007, 5) if pattern == "pareto" else (1_300_003,)
    a = awkward.values("sum", "int32", shape)
    check_sums(device_route, a, form, awkward.lengths(pattern, len(a)))


@EACH_FORM
@pytest.mark.parametrize("inner", [2, 3, 8, 9, 32, 33, 256, 300])
def test_rows_of_features(route, inner, form):
    n = sized(60_000, 12_000 if form == "offsets" else 2_000) // inner + 1
    for pattern in sized(["short", "long", "gappy"], ["gappy" if inner < 32 else "short"]):
        a = awkward.values("sum", "int32", (n, inner))
        check_sums(route, a, form, awkward.lengths(pattern, n))


@EACH_FORM
def test_segments_that_end_around_powers_of_two(route, form):
    ends = {2**power + step for power in range(1, sized(18, 13)) for step in (-1, 0, 1)}
    lengths = np.diff([0, *sorted(ends)])
    check_sums(route, awkward.values("sum", "int32", max(ends)), form, lengths)


@pytest.mark.parametrize("form", ["flags", "keys"])
@pytest.mark.parametrize("n", [511, 512, 513, 1_024, 2_047, 2_048, 4_096, 6_144])
def test_flags_and_keys_that_fill_whole_words(device_route, form, n):
    lengths = np.diff([0, *range(256, n - 1, 256), n - 1, n])
    check_sums(device_route, awkward.values("sum", "int32", n), form, lengths)


@EACH_FORM
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_crowd_of_segments_among_long_ones(device_route, form, dtype):
    """Some tiles have far more segments than the average, and one segment spans dozens of tiles."""
    lengths = np.concatenate([[3], [1] * 12_000, [sized(3_000_001, 400_001), 2, 30_000]])
    a = awkward.values("sum", dtype, lengths.sum())
    totals = device_route.segmented_reduce(a, dtype=dtype, **awkward.segments(form, lengths))
    assert_equal(totals, np.add.reduceat(a, lengths.cumsum() - lengths, dtype=dtype))


@pytest.mark.parametrize("form", ["offsets", "lengths"])
@pytest.mark.parametrize("run", [3_000, pytest.param(700_000, marks=pytest.mark.large)])
def test_long_runs_of_empty_segments(device_route, form, run):
    nothing = np.zeros(run, int)
    lengths = np.concatenate([nothing, [5, 1_019], nothing, [1], nothing[:9], [2_000], nothing])
    check_sums(device_route, awkward.values("sum", "int64", lengths.sum()), form, lengths)


@pytest.mark.parametrize(("op", "dtype"), awkward.PAIRS)
def test_every_operator_and_type(route, op, dtype):
    n = sized(14_001, 1_201)
    a, lengths = awkward.values(op, dtype, n, span=100), awkward.lengths("gappy", n)
    form = awkward.FORMS[awkward.PAIRS.index((op, dtype)) % 4]
    route.check("segmented_scan", a, op, dtype=dtype, **awkward.segments(form, lengths))
    route.check("segmented_scan", a, op, exclusive=True, reverse=True, lengths=lengths)
    route.check("segmented_reduce", a, op, **awkward.segments(form, lengths))


@EACH_FORM
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_options_together_along_each_axis(route, axis, form):
    shape = [3, 5]
    shape.insert(axis % 3, sized(701, 61))
    a, lengths = (
        awkward.values("sum", "float32", tuple(shape)),
        awkward.lengths("short", max(shape)),
    )
    lengths = np.insert(lengths, [0, 3, 3, len(lengths)], 0)
    options = awkward.segments(form, lengths) | {"axis": axis}
    shape[axis] = awkward.count(form, lengths)
    each = awkward.values("sum", "float64", tuple(shape))
    by_segment = each[tuple(slice(None if d == axis % 3 else 1) for d in range(3))]
    initials = [None, 1.5, each, by_segment, each.take([0], axis)]
    ways = itertools.cycle(itertools.product([False, True], repeat=2))
    for initial in initials:
        route.check("segmented_reduce", a, initial=initial, **options)
        for exclusive, reverse in itertools.islice(ways, sized(4, 1)):
            way = {"exclusive": exclusive, "reverse": reverse, "initial": initial}
            route.check("segmented_scan", a, **way, **options)


@EACH_FORM
@pytest.mark.parametrize("shape", [(3, N), (N // 20, 40)], ids=["long", "many"])
def test_lanes_share_the_segments(route, shape, form):
    a = awkward.values("sum", "int32", shape)
    segments = awkward.segments(
        form, awkward.lengths("medium" if len(a) == 3 else "short", shape[1])
    )
    route.check("segmented_scan", a, axis=1, reverse=form == "keys", **segments)
    route.check("segmented_reduce", a, axis=1, **segments)


@pytest.mark.parametrize("dtype", awkward.INTEGERS, ids=str)
def test_offsets_and_lengths_of_every_integer_type(route, dtype):
    a = awkward.values("sum", "float32", 700)
    for function in ("segmented_scan", "segmented_reduce"):
        route.check(function, a[:127], offsets=np.array([0, 0, 50, 127], dtype))
        route.check(function, a, lengths=np.array([100, 0] * 7, dtype))  # their sum overflows int8


@pytest.mark.parametrize("dtype", awkward.TYPES, ids=str)
def test_flags_and_keys_of_every_type(route, dtype):
    a = awkward.values("sum", "int32", 700)
    given = np.repeat(awkward.values("sum", dtype, 350), 2)
    given[awkward.generator("zeros").random(700) < 0.7] = 0
    route.check("segmented_scan", a, flags=given)
    route.check("segmented_scan", a, keys=given)
    route.check("segmented_reduce", a, keys=given)


def test_keys_and_flags_compare_as_numbers(route):
    ones = np.ones(6, int)
    floats = np.array([0.0, -0.0, np.nan, np.nan, np.inf, np.inf])
    assert route.segmented_reduce(ones, keys=floats).tolist() == [2, 1, 1, 2]
    assert route.segmented_reduce(ones, flags=floats).tolist() == [2, 1, 1, 1, 1]
    close = np.array([2**62, 2**62, 2**62 + 1, 1, 2**32 + 1, 2**32 + 1])
    assert route.segmented_reduce(ones, keys=close).tolist() == [2, 1, 1, 2]
    assert route.segmented_reduce(ones, flags=np.array([0, 0, 2**40, 0, -1, 0])).tolist() == [2] * 3
    raw = np.array([1, 2, 0, 0, 255, 1], np.uint8)
    assert route.segmented_reduce(ones, keys=raw.view(bool)).tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    "keys",
    [
        ["ab", "ab", "abc", "b", "b", "ab"],
        np.array([b"x", b"x", b"y", b"", b"", b"x"]),
        np.array(["a", "a", "b", "c", "c", "a"], np.dtypes.StringDType()),
        np.array(["2024-01-01"] * 2 + ["2024-01-02"] + ["2023-05-05"] * 2 + ["NaT"], "M8[D]"),
        np.array([1, 1, 2, 3, 3, 1], "m8[s]"),
        np.array([None, None, "a", 1, 1.0, None], object),
        pd.Series(["u", "u", "v", "w", "w", "u"]),
        pd.Categorical(["u", "u", "v", "w", "w", "u"]),
    ],
    ids=["list", "bytes", "strings", "dates", "durations", "objects", "series", "categories"],
)
def test_host_keys_that_are_not_numbers(device_route, keys):
    device_route.on_host = {"keys"}
    assert device_route.segmented_scan(np.arange(6), keys=keys).tolist() == [0, 1, 2, 3, 7, 5]
    assert device_route.segmented_reduce(np.arange(6), keys=keys).tolist() == [1, 2, 7, 5]


@pytest.mark.gpu
@EACH_FORM
@pytest.mark.parametrize("device_route", ["resident"], indirect=True)
def test_host_segments_and_initial_for_gpu_data(device_route, form):
    device_route.on_host = {form, "initial"}
    check_sums(device_route, awkward.values("sum", "int32", N), form, awkward.lengths("gappy", N))


@EACH_FORM
def test_good_segments_need_no_check(device_route, form):
    a, segments = awkward.values("sum", "int32", N), awkward.segments(form, [N - 9, 0, 9])
    device_route.check("segmented_scan", a, check=False, **segments)
    device_route.check("segmented_reduce", a, check=False, **segments)


@EACH_FORM
def test_no_elements_or_no_lanes(route, form):
    for shape, lengths in [((0,), []), ((0,), [0, 0]), ((0, 3), [0]), ((4, 0), [1, 3])]:
        segments = awkward.segments(form, np.array(lengths, int))
        route.check("segmented_scan", np.ones(shape), **segments)
        route.check("segmented_reduce", np.ones(shape), "min", **segments)


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max"])
def test_against_pandas(route, op):
    keys = np.repeat(np.arange(N), 2)[np.sort(awkward.generator(op).integers(0, N // 9, N))]
    a = awkward.with_nans(awkward.values(op, "float64", N, span=20), N // 30)
    groups, present = pd.Series(a).groupby(keys), ~np.isnan(a)
    running = route.segmented_scan(a, op, keys=keys, ignore_nan=True)
    np.testing.assert_array_equal(running[present], groups.transform(f"cum{op}")[present])
    totals = route.segmented_reduce(a, op, keys=keys, ignore_nan=True)
    np.testing.assert_array_equal(totals, groups.agg(op))


def test_against_scipys_sparse_product(route):
    rng = awkward.generator("csr")
    matrix = scipy.sparse.random_array((N // 3, 50), density=0.04, format="csr", rng=rng)
    dense = rng.random((50, 3))
    products = matrix.data[:, np.newaxis] * dense[matrix.indices]
    result = route.segmented_reduce(products, offsets=matrix.indptr)
    np.testing.assert_allclose(result, matrix @ dense, rtol=1e-14)


def test_segments_may_be_lists_and_ranges():
    assert pygpucoll.segmented_reduce(range(6), offsets=range(0, 7, 2)).tolist() == [1, 5, 9]
    assert pygpucoll.segmented_scan([1, 2, 3], flags=[False, False, True]).tolist() == [1, 3, 3]
    assert pygpucoll.segmented_reduce([], lengths=[]).shape == (0,)


def test_string_keys_are_compared_across_the_edges_of_batches(host_route):
    lengths = awkward.generator(0).integers(1, 4, 1_000)
    keys = np.repeat(np.arange(len(lengths)), lengths).astype("U5000")
    assert_equal(host_route.segmented_reduce(np.ones(len(keys), int), keys=keys), lengths)
