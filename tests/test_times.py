"""datetime64 and timedelta64, against a loop over Python's integers."""

import datetime
import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pygpucoll

NAT, LATEST = -(2**63), 2**63 - 1
T = 1_700_000_000_000_000_001
TICKS = np.array([T, -3, T + 2, NAT, NAT, LATEST, LATEST, NAT + 1, -8, NAT, 7, T + 2])
LENGTHS = [3, 2, 0, 2, 1, 4]
DATE_OPERATORS = ["min", "max", "argmin", "argmax", "first", "last", "count"]
PAIRS = [("M8[ns]", op) for op in DATE_OPERATORS]
PAIRS += [("m8[s]", op) for op in [*DATE_OPERATORS, "sum", "mean"]]
GIVE_TIMES = ("min", "max", "first", "last", "sum", "mean")


def fold(op, places, ignore_nan, initial=None):
    """The ticks, count or position that `op` gives for some places of TICKS."""
    places = [place for place in places if not (ignore_nan and TICKS[place] == NAT)]
    ticks = TICKS[places].tolist()
    if op == "count":
        return len(ticks)
    if op in ("first", "last"):
        return ticks[-(op == "last")] if ticks else NAT if initial is None else initial
    if op in ("argmin", "argmax"):
        best = fold(op[3:], places, ignore_nan)
        return places[ticks.index(best)] if ticks else -1
    if initial is not None and not (ignore_nan and initial == NAT):
        ticks.append(initial)
    if NAT in ticks or (not ticks and op != "sum"):
        return NAT
    total = sum(ticks)
    if op == "mean":
        return abs(total) // len(ticks) * (1 if total > 0 else -1)
    return (total - NAT) % 2**64 + NAT if op == "sum" else min(ticks) if op == "min" else max(ticks)


def assert_same(result, expected):
    assert_array_equal(result, expected, strict=True)


def calls():
    """A function, its options, and the places that each of its outputs covers."""
    n, ends = len(TICKS), itertools.accumulate(LENGTHS, initial=0)
    segments = [range(*pair) for pair in itertools.pairwise(ends)]
    odd, ids = np.arange(n) % 2 == 1, np.arange(n) % 5 - 1
    yield "reduce", {"keepdims": True}, [range(n)]
    yield "inclusive_scan", {"include_initial": True}, [range(end) for end in range(n + 1)]
    yield "exclusive_scan", {"where": odd}, [range(1, end, 2) for end in range(n)]
    yield "segmented_reduce", {"lengths": LENGTHS}, segments
    yield "segmented_reduce", {"groups": ids}, [range(start, n, 5) for start in range(1, 5)]
    backwards = [range(s.stop - 1, place - 1, -1) for s in segments for place in s]
    yield "segmented_scan", {"lengths": LENGTHS, "reverse": True}, backwards


def expected_of(dtype, op, covered, *options):
    ticks = np.array([fold(op, places, *options) for places in covered])
    return ticks.view(dtype) if op in GIVE_TIMES else ticks


@pytest.mark.parametrize(("dtype", "op"), PAIRS)
@pytest.mark.parametrize("ignore_nan", [False, True])
def test_each_operator_in_each_function(dtype, op, ignore_nan):
    times = TICKS.view(dtype)
    initials = [None, NAT, 5] if op in GIVE_TIMES[:-1] else [None]
    for (function, options, covered), initial in itertools.product(calls(), initials):
        expected = expected_of(dtype, op, covered, ignore_nan, initial)
        start = None if initial is None else np.int64(initial).view(dtype)
        options = {**options, "initial": start, "ignore_nan": ignore_nan}
        assert_same(getattr(pygpucoll, function)(times, op, **options), expected)
        out = np.empty(len(covered), expected.dtype.newbyteorder())
        swapped = times.astype(times.dtype.newbyteorder())
        assert getattr(pygpucoll, function)(swapped, op, out=out, **options) is out
        assert_array_equal(out, expected)
    whole = pygpucoll.reduce(times, op, ignore_nan=ignore_nan)
    assert isinstance(whole, np.generic)
    assert_same(whole, expected_of(dtype, op, [range(len(times))], ignore_nan)[0])
    if op in GIVE_TIMES:
        in_place, covered = times.copy(), [range(end + 1) for end in range(len(times))]
        pygpucoll.inclusive_scan(in_place, op, out=in_place, ignore_nan=ignore_nan)
        assert_same(in_place, expected_of(dtype, op, covered, ignore_nan))


@pytest.mark.parametrize("op", [*DATE_OPERATORS, "sum", "mean"])
def test_dask_arrays_of_times(op):
    da = pytest.importorskip("dask.array")
    times, n = da.from_array(TICKS.view("m8[s]"), chunks=7), len(TICKS)
    for ignore_nan in (False, True):
        result = pygpucoll.exclusive_scan(times, op, ignore_nan=ignore_nan)
        expected = expected_of("m8[s]", op, map(range, range(n)), ignore_nan)
        assert result.dtype == expected.dtype
        assert_same(result.compute(scheduler="sync"), expected)
    whole = pygpucoll.reduce(times, op, ignore_nan=True).compute(scheduler="sync")
    assert_same(whole, expected_of("m8[s]", op, [range(n)], True)[0])


def test_dask_arrays_of_times_with_a_unit_and_an_initial():
    da = pytest.importorskip("dask.array")
    days = da.from_array(np.array([["2024-03-02", "2024-03-01"]] * 2, "M8[D]"), chunks=1)
    result = pygpucoll.reduce(days, "min", axis=1, dtype="M8[h]", initial=days[0, ::-1])
    assert_same(result.compute(scheduler="sync"), np.array(["2024-03-01"] * 2, "M8[h]"))
    with pytest.raises(TypeError, match="out is not supported with Dask"):
        pygpucoll.reduce(days, "max", axis=1, out=np.empty(2, "M8[D]"))


def test_running_max_of_dates(host_route):
    dates = np.array(["2024-03-02", "NaT", "2024-03-01"], "M8[D]")
    for given in (dates, list(dates)):
        assert_same(host_route.inclusive_scan(given, "max", ignore_nan=True), dates[[0, 0, 0]])
    assert_same(host_route.inclusive_scan(dates, np.fmax), dates[[0, 0, 0]])
    assert_same(host_route.inclusive_scan(dates, np.maximum), np.maximum.accumulate(dates))


def test_along_axes_as_numpy():
    spans = np.random.default_rng(0).integers(-99, 99, (3, 4, 5)).astype("m8[ms]").T
    spans[1, 2, 0] = "NaT"
    for op, axis in itertools.product(["min", "max", "sum", "mean", "argmin"], [0, 2, None]):
        assert_same(pygpucoll.reduce(spans, op, axis=axis), getattr(spans, op)(axis))
    assert_same(pygpucoll.reduce(spans[0, 0, 0], "min"), spans[0, 0, 0])


def test_times_in_columns_are_read_as_utc():
    holders = pytest.importorskip("holders")
    pa = holders.pa
    for kind, dtype in [
        (pa.timestamp("ns", "America/New_York"), "M8[ns]"),
        (pa.timestamp("ms"), "M8[ms]"),
        (pa.duration("us"), "m8[us]"),
    ]:
        ticks = pa.array([3, None, 1, 7], kind)
        for hold in holders.HOLDERS.values():
            result = pygpucoll.inclusive_scan(hold(ticks), "last")
            assert_same(result, np.array([3, NAT, 1, 7]).view(dtype))
    days = pa.array([datetime.date(1969, 3, 1), None])
    assert_same(pygpucoll.reduce(days, "min", ignore_nan=True), np.datetime64("1969-03-01"))
    table = pa.table({"day": days, "moment": pa.array([None, 5], pa.timestamp("s", "Asia/Tokyo"))})
    expected = np.array(["1969-03-01", "1970-01-01T00:00:05"], "M8[s]")
    assert_same(pygpucoll.reduce(table, np.fmax, axis=1), expected)


@pytest.mark.parametrize(
    ("initial", "expected"),
    [
        (np.datetime64("2030"), "2030"),
        ("2030-01-02", "2030-01-02"),
        (datetime.date(2030, 1, 2), "2030-01-02"),
        (datetime.datetime.fromisoformat("2030-01-02T09:00+09:00"), "2030-01-02"),
        (pd.Timestamp("2030-01-02T09:00:00.000000001+09:00"), "2030-01-02T00:00:00.000000001"),
        (pd.Series(pd.to_datetime(["2030-01-02T01:00+01:00"])), "2030-01-02"),
        ([pd.NaT], "NaT"),
        ("NaT", "NaT"),
        (np.datetime64("NaT", "D"), "NaT"),
    ],
    ids=repr,
)
def test_each_spelling_of_initial(initial, expected):
    times = np.array(["2024"], "M8[ns]")
    result = pygpucoll.segmented_reduce(times, "max", lengths=[1], initial=initial)
    assert_same(result, np.array([expected], "M8[ns]"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("missing", [None, pd.NaT, "NaT"], ids=repr)
def test_initial_with_some_times_missing(missing):
    times = np.array(["2024", "2025"], "M8[ns]")
    result = pygpucoll.segmented_reduce(times, "max", lengths=[1, 1], initial=[missing, "2030"])
    assert_same(result, np.array(["NaT", "2030"], "M8[ns]"))
    with pytest.raises(OverflowError, match="initial has a time"):
        pygpucoll.segmented_reduce(times, "max", lengths=[1, 1], initial=[missing, "3000"])


def test_units():
    minutes = np.array([90, 45], "m8[m]")
    for initial in (datetime.timedelta(hours=1), pd.Timedelta("1h"), np.timedelta64(1, "h"), 60):
        assert_same(pygpucoll.reduce(minutes, initial=initial), np.timedelta64(195, "m"))
    assert_same(pygpucoll.reduce(minutes, "mean", dtype="m8[s]"), np.timedelta64(4050, "s"))
    assert_same(pygpucoll.reduce(minutes, dtype="m8"), np.timedelta64(135, "m"))
    out = np.empty(2, "m8[h]")
    assert pygpucoll.inclusive_sum(minutes, out=out).astype(int).tolist() == [1, 1]
    assert pygpucoll.inclusive_sum(minutes, dtype="m8[m]", out=out).astype(int).tolist() == [1, 2]


DAYS = np.array(["2024-03-01", "3000-01-01"], "M8[D]")


@pytest.mark.parametrize(
    ("options", "exception", "cause"),
    [
        ({"op": "sum"}, TypeError, r"'sum' is not supported for the type datetime64\[D\]"),
        ({"op": "var", "a": DAYS - DAYS}, TypeError, "'var' is not supported"),
        ({"op": "largest"}, ValueError, "op must be"),
        ({"dtype": "int64"}, TypeError, "dtype is int64"),
        ({"dtype": "M8[ns]"}, OverflowError, "cannot hold"),
        ({"out": np.zeros(2)}, TypeError, "out has the type float64"),
        ({"out": [0, 0]}, TypeError, "out must be"),
        ({"out": np.zeros(3, "M8[D]")}, ValueError, "shape"),
        ({"out": np.zeros((2, 2), "M8[h]"), "dtype": "M8[D]"}, ValueError, "shape"),
        ({"initial": 3}, TypeError, "initial"),
        ({"initial": "soon"}, TypeError, "initial"),
        ({"initial": np.timedelta64(1, "D")}, TypeError, "initial"),
        ({"initial": "2024-03-01T12"}, ValueError, "more precise"),
        ({"op": "mean", "a": DAYS - DAYS, "initial": 0, "out": None}, TypeError, "no initial"),
        ({"ddof": 1, "op": "min"}, (TypeError, ValueError), "ddof"),
        ({"a": np.ones(2)}, TypeError, r"out: the type datetime64\[D\]"),
    ],
)
def test_bad_arguments_with_times(options, exception, cause):
    out = np.zeros(2, "M8[D]")
    with pytest.raises(exception, match=cause):
        pygpucoll.inclusive_scan(**{"a": DAYS, "op": "max", "out": out, **options})
    assert not out.astype(int).any()


def test_a_recurrence_takes_no_times():
    for x in (DAYS - DAYS, pd.Series(DAYS).dt.tz_localize("UTC")):
        with pytest.raises(TypeError, match=r"x: the type (timedelta|datetime)64"):
            pygpucoll.linear_recurrence(0.5, x)
