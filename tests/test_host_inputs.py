"""Host input is whatever numpy.asarray takes, and the result is a plain NumPy array."""

import array
import collections

import numpy as np
import pandas as pd
import pytest
from reference import assert_equal

import pygpucoll


class Convertible:
    def __array__(self, dtype=None, copy=None):
        return np.array([[1, 2], [3, 4]], np.int16)


class Subclass(np.ndarray):
    pass


INPUTS = {
    "list": [1, 2, 3],
    "mixed list": [True, 2, 0.5],
    "empty list": [],
    "nested tuples": ((1, 2), (3, 4j)),
    "range": range(5),
    "deque": collections.deque([1.5, 2.5]),
    "int": 5,
    "bool": True,
    "NumPy scalar": np.float32(1.5),
    "array module": array.array("h", [1, -2, 3]),
    "bytearray": bytearray(b"\xff\xff\x01"),
    "memoryview": memoryview(b"\x01\x02\x03\x04")[::2],
    "read-only": np.frombuffer(b"\x01\x00\x02\x00", np.uint16),
    "Series": pd.Series([1.5, 2.5], index=[9, 3]),
    "nullable Series": pd.Series([1, 2], dtype="Int32"),
    "Index": pd.RangeIndex(2, 9),
    "DataFrame": pd.DataFrame({"a": [1, 2], "b": [0.5, 0.25]}),
    "__array__": Convertible(),
    "subclass": np.arange(4).view(Subclass),
    "record field": np.array([(1, 2.5), (3, 4.5)], "i1,>f8")["f1"],
}


@pytest.mark.parametrize("name", INPUTS)
def test_anything_that_numpy_takes(host_route, name):
    plain = np.asarray(INPUTS[name])
    result = host_route.inclusive_sum(INPUTS[name])
    assert type(result) is np.ndarray
    assert result.flags.writeable
    assert_equal(result, np.cumsum(plain))
    assert_equal(host_route.reduce(INPUTS[name]), np.sum(plain))


def test_options_may_be_numpy_scalars():
    options = {"axis": np.int8(-1), "reverse": np.True_, "initial": np.float16(1)}
    result = pygpucoll.inclusive_scan([[1.0, 2.0]], np.str_("sum"), **options)
    assert result.tolist() == [[4, 3]]


def test_arguments_may_be_named():
    assert pygpucoll.reduce(a=[1, 2], op="max") == 2
    assert pygpucoll.linear_recurrence(x=[1.0, 1.0], decay=0.5).tolist() == [1, 1.5]


def test_none_stands_for_each_default():
    unset = dict.fromkeys(["initial", "dtype", "out", "device", "stream", "flags", "keys"])
    assert pygpucoll.segmented_scan([1, 2], lengths=[2], **unset).tolist() == [1, 3]


def test_a_subclass_may_be_out():
    out = np.zeros(2).view(Subclass)
    assert pygpucoll.inclusive_sum([1, 2], out=out) is out
    assert out.tolist() == [1, 3]


def test_the_most_dimensions_that_numpy_allows():
    a = np.arange(6).reshape((2, *(1,) * 62, 3))
    assert_equal(pygpucoll.inclusive_sum(a, axis=63), a.cumsum(63))
    assert_equal(pygpucoll.reduce(a, axis=(0, 40)), a.sum((0, 40)))


def test_an_error_in_conversion_is_passed_on():
    with pytest.raises(ValueError, match="inhomogeneous"):
        pygpucoll.inclusive_sum([[1], [2, 3]])
