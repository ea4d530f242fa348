"""Scans down rows that GPU tiles cut into strips, with every row at another place on the grid."""

import awkward
import numpy as np
import pytest
from reference import assert_equal
from routes import sized

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.parametrize("device_route", ["resident"], indirect=True),
]
ROWS = sized(1_103, 71)


def shifted_copy(values, shift, padding=0):
    """A copy that starts `shift` elements past a 32-byte sector, with a gap after each row."""
    rows, columns = values.shape
    offset = shift * values.itemsize
    view = awkward.placed((rows, columns + padding), values.dtype, offset)[:, :columns]
    view[...] = values
    return view


@pytest.mark.parametrize("dtype", ["int32", "float64", "complex128"])
@pytest.mark.parametrize("columns", [*range(257, 265), *sized([65, 100, 127, 129, 8_195], [])])
def test_rows_of_any_width_at_any_place(device_route, columns, dtype):
    values = awkward.values("sum", dtype, (ROWS, columns))
    # The shifts of the input and the output, and their paddings.
    places = [(0, 0, 0, 0), (1, 6, 0, 0), (3, 7, 4, 0), (0, 5, 1, 3), (2, 0, 0, -columns % 8)]
    for shift, out_shift, padding, out_padding in sized(places, places[columns % 2 :: 2]):
        out = shifted_copy(np.zeros_like(values), out_shift, out_padding)
        device_route.inclusive_scan(shifted_copy(values, shift, padding), axis=0, out=out)
        assert_equal(out, values.cumsum(0, dtype))


@pytest.mark.parametrize("reverse", [False, True])
def test_segments_and_recurrences(device_route, reverse):
    a = awkward.values("sum", "float32", (2, ROWS, 263))
    segments = awkward.segments("offsets", awkward.lengths("gappy", ROWS))
    device_route.check("segmented_scan", a, axis=1, exclusive=True, reverse=reverse, **segments)
    device_route.check("segmented_reduce", a, axis=1, **segments)
    decay = awkward.decays("float32", a.shape)
    device_route.check("linear_recurrence", decay, a, axis=1, reverse=reverse)


@pytest.mark.parametrize("columns", [131, 136])
def test_the_bits_do_not_depend_on_where_the_output_is(device_route, columns):
    a = shifted_copy(awkward.generator(columns).normal(size=(sized(9_001, 601), columns)), 0)
    outs = [shifted_copy(a, 0), shifted_copy(a, 1), a]
    for out in outs:
        device_route.inclusive_scan(a, axis=0, out=out)
    assert len({out.tobytes() for out in outs}) == 1


@pytest.mark.large
@pytest.mark.parametrize("columns", [16_448, 31_001, 33_003])
def test_more_strips_than_a_batch_holds(device_route, columns):
    a = awkward.values("sum", "int32", (701, columns))
    assert_equal(device_route.inclusive_scan(a, axis=0, dtype=a.dtype), a.cumsum(0, a.dtype))
