"""Kinds of call on GPU arrays that take a way of their own, to be quick."""

import itertools

import awkward
import numpy as np
import pytest
from reference import assert_equal

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.parametrize("device_route", ["resident"], indirect=True),
]


@pytest.mark.parametrize("shape", [(4_099, 5), (3, 70, 131), (65, 3, 100), (67, 3, 5, 19)])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_flattened_scan_in_every_order_of_axes(device_route, shape, dtype):
    a = awkward.values("sum", "int32", shape)
    for order in itertools.permutations(range(len(shape))):
        view = a.transpose(order)
        assert_equal(device_route.inclusive_scan(view, dtype=dtype), view.cumsum(dtype=dtype))


def test_a_flattened_scan_between_flipped_and_strided_views(device_route):
    a = awkward.values("sum", "int32", (131, 257)).T[::-1, ::-1]
    room = np.zeros(2 * a.size, np.int32)
    for out in (room[: a.size][::-1], room[::2]):
        device_route.inclusive_scan(a, out=out)
        assert_equal(out, a.cumsum(dtype=np.int32))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(9_001, 2, 1), (3, 20_011, 1), (700, 5, 3)])
def test_the_initial_slice_among_the_outputs(device_route, shape, reverse):
    a = awkward.values("sum", "float32", shape)
    starts = awkward.values("sum", "float32", a[:, 0].shape)
    for initial in (None, starts):
        options = {"axis": 1, "include_initial": True, "reverse": reverse, "initial": initial}
        device_route.check("inclusive_scan", a, **options)


@pytest.mark.parametrize("form", ["flags", "keys"])
@pytest.mark.parametrize("count", [1, 299, 301, 4_000])
def test_an_out_for_another_number_of_segments_is_left_alone(device_route, form, count):
    a, out = np.ones(3_000, np.float32), np.full(count, 7, np.float32)
    segments = awkward.segments(form, [10] * 300)
    for check in (True, False):
        with pytest.raises(ValueError, match=rf"out has the shape .*\b{count}\b.*\b300\b"):
            device_route.segmented_reduce(a, **segments, out=out, check=check)
    assert_equal(out, np.full(count, 7, np.float32))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("step", [1, -1])
def test_long_rows_that_do_not_follow_one_another(device_route, dtype, step):
    a = awkward.values("max", dtype, (41, 1_303))[:, 2:-1][:, ::step]
    out = np.zeros((41, 1_305), dtype)[:, 5:][:, ::step]
    device_route.inclusive_scan(a, "max", axis=1, out=out)
    assert_equal(out, np.maximum.accumulate(a, 1))
    lengths = awkward.lengths("medium", a.shape[1])
    device_route.check("segmented_reduce", a, "max", axis=1, lengths=lengths)


@pytest.mark.parametrize("dtype", ["int8", "float16"])
@pytest.mark.parametrize("shape", [(33, 17), (33, 301), (17, 1_031), (3, 70_001)])
def test_narrow_rows_at_every_place_on_the_grid(device_route, dtype, shape):
    a = awkward.values("sum", dtype, shape)[:, 1:]
    mask = awkward.generator(shape).random(a.shape) < 0.5
    for where in (True, mask):
        sums = a.sum(1, np.float64, where=where)
        options = {"where": mask} if where is mask else {}
        assert_equal(device_route.reduce(a, axis=1, dtype=np.float64, **options), sums)
    assert_equal(device_route.reduce(a, "argmax", axis=1), a.argmax(1))


@pytest.mark.parametrize(
    ("shape", "dtype", "pattern", "form"),
    [
        ((1, 40_001, 1), "float32", "gappy", "offsets"),
        ((7, 3_001, 1), "float32", "singles", "lengths"),
        ((1, 2_003, 64), "float32", "pareto", "flags"),
        ((3, 301, 24), "float16", "gappy", "offsets"),
        ((2, 41, 1_031), "float64", "long", "keys"),
        ((1, 1_001, 6), "complex64", "gappy", "lengths"),
    ],
)
def test_a_scan_that_skips_everything_repeats_each_start(device_route, shape, dtype, pattern, form):
    lengths = awkward.lengths(pattern, shape[1])
    a, segments = np.full(shape, np.nan, dtype), awkward.segments(form, lengths)
    starts = awkward.values("sum", dtype, (shape[0], len(lengths), shape[2]))
    for initial in (starts, np.asfortranarray(starts), starts[:1, :, :1], starts[:, :1]):
        result = device_route.segmented_scan(a, axis=1, initial=initial, where=False, **segments)
        assert_equal(result, np.broadcast_to(initial, starts.shape).repeat(lengths, 1))


@pytest.mark.parametrize("op", ["sum", "max", "first"])
def test_a_scan_that_skips_everything_still_casts_and_ignores_nan(device_route, op):
    a, initial = np.ones((6, 4), "f4"), np.array([[-0.0], [np.nan], [7], [0.1]])
    options = {"lengths": [2, 1, 0, 3], "where": False, "ignore_nan": True, "reverse": True}
    device_route.check("segmented_scan", a, op, initial=initial, **options)
