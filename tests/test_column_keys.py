"""Columns as the keys of `group_by` on the host, and as sorted `keys`."""

import datetime
import decimal
import itertools

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from holders import EACH_HOLDER, ArrayExporter, StreamExporter, T, chunked, pa, pl, sliced
from numpy.testing import assert_array_equal

import pygpucoll
from pygpucoll._columns.keys import factorize

WORDS = ["", "a", "a\0", "b", "longer than twelve bytes", "longer than twelve bytez", "é", "😀"]
# Each type's keys, in ascending order.
KEYS = {
    "bool": pa.array([False, True]),
    "int8": pa.array([-128, -1, 0, 127], pa.int8()),
    "close int64": pa.array([T, T + 1, T + 3]),
    "uint64": pa.array([0, 2**63, 2**64 - 2, 2**64 - 1], pa.uint64()),
    "float32": pa.array([-np.inf, -1.5, 0.0, 1e-40, 2.0], pa.float32()),
    "string": pa.array(WORDS),
    "zoned": pa.array([-5, T, T + 1], pa.timestamp("ns", "Asia/Tokyo")),
    "duration": pa.array([-7, 0, 9], pa.duration("ms")),
}


def drawn(keys, count, nulls):
    """Ids with runs in them, and the keys that they stand for. The last id is null."""
    rng = np.random.default_rng(0)
    ids = rng.permutation(np.arange(count) % (len(keys) + nulls))
    ids = ids.repeat(rng.integers(1, 4, count))
    return ids, keys.take(pa.array(ids, mask=ids == len(keys)))


def run_lengths(values):
    return [len(list(run)) for _, run in itertools.groupby(values)]


def lengths_by(keys, n):
    return pygpucoll.segmented_reduce(np.ones(n, int), keys=keys).tolist()


def assert_groups(column, ids, keys):
    found, (distinct,) = factorize([column])
    assert found.tolist() == list(ids)
    assert_array_equal(distinct, keys, strict=isinstance(keys, np.ndarray))


@EACH_HOLDER
@pytest.mark.parametrize("nulls", [False, True])
def test_every_type_in_every_holder(hold, nulls):
    for name, keys in KEYS.items():
        dtype = getattr(hold(keys), "dtype", None)
        merged = isinstance(dtype, pd.CategoricalDtype) and len(dtype.categories) < len(keys)
        if name == "string" and (merged or isinstance(dtype, pd.StringDtype)):
            keys = keys.filter([word != "a\0" for word in WORDS])  # pandas hashes C strings
        ids, column = drawn(keys, 40, nulls)
        found, (distinct,) = factorize([hold(column)])
        assert found.tolist() == ids.tolist(), name
        assert len(distinct) == len(keys) + nulls
        expected = keys.to_numpy(zero_copy_only=False)
        assert distinct[: len(keys)].tolist() == expected.tolist(), name
        assert pd.isna(distinct[-1]) == nulls
        assert lengths_by(hold(column), len(ids)) == run_lengths(ids), name


@EACH_HOLDER
def test_no_keys_one_key_and_only_nulls(hold):
    for kind, count in itertools.product([pa.int32(), pa.string()], [0, 1, 5]):
        ids, (keys,) = factorize([hold(pa.nulls(count, kind))])
        assert ids.tolist() == [0] * count
        assert pd.isna(keys).tolist() == [True][:count]
        assert lengths_by(hold(pa.nulls(count, kind)), count) == [count][:count]


@pytest.mark.parametrize(
    "kind", ["large_string", "string_view", "binary", "large_binary", "binary_view"]
)
def test_each_layout_of_strings(kind):
    words = [word.encode() for word in WORDS] if "binary" in kind else WORDS
    ids, column = drawn(pa.array(words), 30, True)
    column = column.cast(getattr(pa, kind)())
    for hold in (lambda a: a, ArrayExporter, lambda a: pa.chunked_array([a[:7], a[7:]])):
        assert_groups(hold(column[3:]), ids[3:], [*words, None])
        assert lengths_by(hold(column[3:]), len(ids) - 3) == run_lengths(ids[3:])


@pytest.mark.parametrize(
    "dtype", ["?", "i1", ">i2", "u4", ">i8", "f2", ">f8", "g", "c16", "M8[D]", ">m8[s]", "S3", "U9"]
)
@pytest.mark.parametrize("spread", [1, 1 << 40])
def test_numpy_keys_as_numpy_unique(dtype, spread):
    numbers = np.random.default_rng(1).integers(-3000, 3000, 140_000) * spread + 7
    numbers[::2].sort()  # so that some keys are first met late
    with np.errstate(over="ignore"):
        column = numbers[: 5000 if dtype[0] in "SUgcf" else None].astype(dtype)[::-2]
    keys, ids = np.unique(column, return_inverse=True)
    assert_groups(column, ids, keys.astype(keys.dtype.newbyteorder("=")))


def test_keys_that_are_all_different_or_all_the_same():
    column = np.random.default_rng(2).permutation(100_000)
    assert_groups(column << 44, column, np.arange(100_000) << 44)
    assert_groups(np.broadcast_to(np.int16(4), 70_000), [0] * 70_000, np.int16([4]))


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", ml_dtypes.bfloat16, object])
def test_zeros_are_one_key_and_so_is_every_nan(dtype):
    column = np.array([np.nan, -0.0, np.inf, -np.nan, 0.0, -1]).astype(dtype)
    ids, (keys,) = factorize([column])
    assert ids.tolist() == [3, 1, 2, 3, 1, 0]
    assert keys.dtype == dtype
    assert keys[:3].tolist() == [-1, 0, np.inf]
    assert keys[3] is None or np.isnan(keys[3])
    assert dtype is object or not np.signbit(keys[1].real)


@EACH_HOLDER
def test_nan_joins_the_nulls_in_groups(hold):
    column = hold(pa.array([np.nan, None, 1.0, np.nan, None, None]))
    assert_groups(column, [1, 1, 0, 1, 1, 1], [1, np.nan])


def test_nan_differs_from_its_neighbours_in_runs():
    column = [np.nan, np.nan, None, None, 0.0, -0.0]
    for keys in (pa.array(column), pl.Series(column), pa.array(column).dictionary_encode()):
        assert lengths_by(keys, 6) == [1, 1, 2, 2]
    assert lengths_by(pd.Series(column), 6) == [1, 1, 1, 1, 2]
    assert lengths_by(np.array(["NaT", "NaT"], "M8[s]"), 2) == [1, 1]


def test_every_spelling_of_a_missing_string():
    words = ["b", None, np.nan, pd.NA, "a"]
    series = [pd.Series(words, dtype=kind) for kind in (object, "str", "string", "category")]
    for column in series:
        assert lengths_by(column, 5) == [1, 3, 1]
    plain = np.array(["b", None, None, None, "a"], np.dtypes.StringDType(na_object=None))
    for column in (*series, words, np.array(words), plain):
        assert_groups(column, [1, 2, 2, 2, 0], ["a", "b", None])


@pytest.mark.parametrize("repeats", [1, 10])
def test_equal_objects_are_one_key_whether_or_not_they_are_one_object(repeats):
    words = [letter * 2 for letter in "baba"]
    column = pd.Series([*words, None] * repeats, dtype=object)
    assert column[0] is not column[2]
    assert_groups(column, [1, 0, 1, 0, 2] * repeats, ["aa", "bb", None])


def test_the_type_of_keys_beside_a_null():
    assert_groups(pa.array([3, None]), [0, 1], np.array([3, np.nan]))
    assert_groups(pa.array([T, None]), [0, 1], np.array([T, None]))
    days = pa.array([None, datetime.date(2024, 3, 1)])
    assert_groups(days, [1, 0], np.array(["2024-03-01", "NaT"], "M8[D]"))


def test_a_categorical_has_its_own_order_and_only_the_keys_that_occur():
    words, order = ["high", None, "low", "high"], ["low", "unused", "high"]
    in_pandas = pd.Categorical(words, order, ordered=True)
    copies = [pa.array(in_pandas[:2].copy()), pa.array(pd.Categorical(words[2:], order, True))]
    enum = pl.Series(words, dtype=pl.Enum(order))
    for column in (in_pandas, in_pandas.as_unordered(), pa.chunked_array(copies), enum):
        assert_groups(column, [1, 2, 0, 1], ["low", "high", None])
    # These sort by value in their own libraries.
    for column in (pa.array(in_pandas.as_unordered()), enum.cast(str).cast(pl.Categorical)):
        assert_groups(column, [0, 2, 1, 0], ["high", "low", None])


def test_keys_of_other_types_are_objects():
    prices = [decimal.Decimal(text) for text in ("2.5", "2.5", "1.5")]
    hours = [datetime.time(hour) for hour in (9, 9, 3)]
    months = pd.PeriodIndex(["2024-05", "2024-05", "2024-01"], freq="M")
    pairs = pd.MultiIndex.from_tuples([(2, "a"), (2, "a"), (1, "b")])
    wide = pl.Series([2**100 + 1, 2**100 + 1, 2**100], dtype=pl.Int128)
    for column in (pa.array(prices), pl.Series(hours), pd.Series(months), pairs, wide):
        assert factorize([column])[0].tolist() == [1, 1, 0]
        assert lengths_by(column, 3) == [2, 1]
    for column in (pd.Series([[1], [1], None]), pa.array([{"a": 1}, {"a": 1}, {"a": 2}])):
        assert lengths_by(column, 3) == [2, 1]


def test_several_columns_as_pandas_and_polars():
    rng = np.random.default_rng(3)
    table = pa.table(
        {
            name: KEYS[name].take(pa.array(rng.integers(0, 3, 200), mask=rng.random(200) < 0.2))
            for name in ("string", "int8", "zoned")
        }
    )
    in_pandas, in_polars, names = table.to_pandas(), pl.from_arrow(table), table.column_names
    expected = in_pandas.groupby(names, dropna=False).ngroup()
    distinct = in_polars.unique().sort(names, nulls_last=True)
    for columns in (table, in_pandas, in_polars):
        ids, keys = factorize([columns[name] for name in names])
        assert_array_equal(ids, expected)
        for name, found in zip(names, keys, strict=True):
            assert_array_equal(found, distinct[name].to_numpy())
    assert [len(found) for found in factorize([[], []])[1]] == [0, 0]


@pytest.mark.parametrize(
    ("columns", "exception", "cause"),
    [
        ([], TypeError, "at least one"),
        ([[1, 2], pa.array([1])], ValueError, r"keys\[1\] has 1 values, but keys\[0\] has 2"),
        ([np.ones((2, 2))], ValueError, "one dimension, not 2"),
        (["name"], ValueError, "one dimension, not 0"),
        ([pd.DataFrame({"a": [1]})], ValueError, "one dimension"),
        ([pl.DataFrame({"a": ["x"]})], ValueError, "one dimension"),
        ([pa.table({"a": ["x"]})], ValueError, "one dimension"),
        ([np.zeros(2, "i4,f4")], TypeError, "not supported"),
        ([np.ma.array([1, 2])], TypeError, "masked"),
        ([pd.Series([1, "a"])], TypeError, "sortable"),
        ([pd.Series([[1], [2]])], TypeError, "hashable"),
        ([ArrayExporter(pa.array([[1]]))], TypeError, "list"),
    ],
)
def test_bad_keys(columns, exception, cause):
    with pytest.raises(exception, match=cause):
        factorize(columns)


def test_sorted_keys_of_the_wrong_length():
    for keys in (sliced(pa.array(["a", None])), StreamExporter(chunked(pa.array([1, None])))):
        with pytest.raises(ValueError, match="keys has 2 values"):
            lengths_by(keys, 3)
