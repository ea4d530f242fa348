"""Hazards of the CPU back end: the edges of tiles and strips, and carries between threads."""

import threading

import awkward
import numpy as np
import pytest
import reference
import routes

import pygpucoll
from pygpucoll import _core

TILE = 1 << 16  # elements of up to four bytes
# Each is large enough for several threads: (shape, axis).
GEOMETRIES = {
    "one_row": ((7 * TILE + 5,), 0),
    "lanes_of_whole_tiles": ((4, 2 * TILE), 1),
    "lanes_just_over_a_tile": ((7, TILE + 1), 1),
    "short_lanes": ((60_000, 7), 1),
    "two_columns": ((200_003, 2), 0),
    "three_columns": ((2, 70_001, 3), 1),
    "uneven_strips": ((197, 2113), 0),
    "short_and_wide": ((3, 150_001), 0),
    "small_blocks": ((28_000, 3, 5), 1),
}
geometries = pytest.mark.parametrize(("shape", "axis"), GEOMETRIES.values(), ids=GEOMETRIES)
CPU = routes.Route("cpu", "cpu")


@pytest.fixture
def threads(monkeypatch):
    return lambda count: monkeypatch.setenv("PYGPUCOLL_NUM_THREADS", str(count))


@pytest.fixture
def instruction_sets():
    yield lambda: filter(_core.use_instruction_set, routes.INSTRUCTION_SETS)
    any(map(_core.use_instruction_set, routes.INSTRUCTION_SETS))


def edge_offsets(n):
    """Segments that end on, before and after likely edges, with empty ones on the edges."""
    rng = awkward.generator("edges", n)
    edges = [step * k for step in (64, TILE // 4, TILE // 3, TILE // 2, TILE) for k in (1, 2, 5)]
    ends = [edge + shift for edge in edges for shift in rng.choice([-1, 0, 0, 1], 2)]
    crowd = rng.integers(0, min(n, 300) + 1, min(n, 100))
    return np.sort([0, 0, n, n, *np.minimum(ends, n), *crowd, *(n - crowd[:20])])


def with_axis(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


@geometries
@pytest.mark.parametrize(("op", "dtype"), [("sum", "f4"), ("max", "i2"), ("prod", "c16")])
def test_segments_on_the_edges(threads, shape, axis, op, dtype):
    threads(3)
    a = awkward.values(op, dtype, shape)
    offsets = edge_offsets(shape[axis])
    initial = awkward.values(op, dtype, with_axis(shape, axis, len(offsets) - 1), seed=1)
    common = {"axis": axis, "offsets": offsets}
    CPU.check("segmented_reduce", a, op, **common)
    CPU.check("segmented_reduce", a, op, axis=axis, lengths=np.diff(offsets), initial=initial)
    CPU.check("segmented_scan", a, op, initial=initial, **common)
    CPU.check("segmented_scan", a, op, exclusive=True, **common)
    CPU.check("segmented_scan", a, op, exclusive=True, reverse=True, initial=initial, **common)


@geometries
@pytest.mark.parametrize("reverse", [False, True])
def test_each_lane_keeps_its_initial_value(threads, shape, axis, reverse):
    threads(3)
    a = awkward.values("sum", "f8", shape)
    initial = awkward.values("sum", "f8", with_axis(shape, axis, 1), seed=1)
    flags = np.isin(np.arange(shape[axis]), edge_offsets(shape[axis]))
    common = {"axis": axis, "reverse": reverse}
    CPU.check("exclusive_scan", a, initial=initial.squeeze(axis), **common)
    CPU.check("segmented_scan", a, flags=flags, initial=initial, **common)
    CPU.check("segmented_scan", a, flags=flags, initial=initial, exclusive=True, **common)


@geometries
def test_recurrences_across_tiles(threads, shape, axis):
    threads(3)
    x = awkward.values("sum", "f4", shape)
    initial = awkward.values("sum", "f4", with_axis(shape, axis, 1), seed=1).squeeze(axis)
    decay = awkward.decays("f8", shape, span=2 * TILE)
    CPU.check("linear_recurrence", decay, x, axis=axis, initial=initial, dtype="f4")
    per_lane = awkward.decays("f4", with_axis(shape, axis, 1))
    CPU.check("linear_recurrence", per_lane, x, axis=axis, initial=initial, reverse=True)


@geometries
@pytest.mark.parametrize(("narrow", "wide"), [("f2", "f8"), ("f4", "f8"), ("c8", "c16")])
def test_sums_that_widen_as_they_load(shape, axis, narrow, wide):
    a = awkward.with_nans(awkward.values("sum", narrow, shape), 20)
    common = {"axis": axis, "dtype": wide, "ignore_nan": True, "initial": 2.0**40}
    CPU.check("reduce", a, **common)
    CPU.check("segmented_reduce", a, offsets=edge_offsets(shape[axis]), **common)


@pytest.mark.parametrize("length", [2, 4])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_segments_that_fill_vectors_as_they_lie(instruction_sets, length, dtype):
    a = awkward.values("sum", "f4", (1029, length))
    for _ in instruction_sets():
        CPU.check("reduce", a, axis=1, dtype=dtype, initial=np.arange(len(a)))


def inexact_calls(a, axis):
    offsets = edge_offsets(a.shape[axis])
    return [
        pygpucoll.inclusive_sum(a, axis=axis, device="cpu"),
        pygpucoll.reduce(a, axis=axis, device="cpu"),
        pygpucoll.segmented_scan(a, axis=axis, offsets=offsets, initial=0.1, device="cpu"),
        pygpucoll.segmented_reduce(a, axis=axis, offsets=offsets, device="cpu"),
        pygpucoll.linear_recurrence(0.9999, a, axis=axis, device="cpu"),
    ]


@geometries
def test_bits_depend_on_neither_threads_nor_instructions_nor_address(
    threads, instruction_sets, shape, axis
):
    a = awkward.generator(shape).standard_normal(shape)
    threads(1)
    expected = inexact_calls(a, axis)
    for count, name in enumerate(instruction_sets(), start=2):
        threads(count)
        moved = awkward.laid_out(a, "unaligned" if count == 3 else "shifted")
        for result, wanted in zip(inexact_calls(moved, axis), expected, strict=True):
            reference.assert_equal(result, wanted, name)


@geometries
def test_sums_rise_and_stay_level_across_tiles(threads, shape, axis):
    threads(3)
    rng = awkward.generator("rise", shape)
    a = np.exp(rng.uniform(-40, 5, shape)) * (rng.random(shape) < 0.5)
    inclusive = pygpucoll.inclusive_sum(a, axis=axis, initial=0.1, device="cpu")
    exclusive = pygpucoll.exclusive_sum(a, axis=axis, initial=0.1, device="cpu")
    steps = inclusive - exclusive
    reference.assert_equal(np.delete(exclusive, 0, axis), np.delete(inclusive, -1, axis))
    assert (steps >= 0).all()
    assert (steps[a == 0] == 0).all()


@pytest.mark.parametrize("dtype", ["f2", reference.BFLOAT16])
def test_vector_rounding_to_16_bits(instruction_sets, dtype):
    """Every midpoint between neighbours, and the float64 values on either side of it."""
    infinity = np.array(np.inf, dtype).view("u2")
    bits = np.arange(infinity, dtype="u2")
    low = bits.view(dtype).astype("f8")
    middle = (low + np.append(low[1:], 2 * low[-1] - low[-2])) / 2
    values = np.concatenate(
        [np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf), [1e300]]
    )
    rounded = np.concatenate([bits, bits + (bits & 1), bits + 1, [infinity]]).astype("u2")
    values, rounded = np.append(values, -values), np.append(rounded, rounded | 0x8000)
    zeros = np.full((1, len(values)), -0.0, dtype)
    for name in instruction_sets():
        result = pygpucoll.inclusive_sum(zeros, axis=0, initial=values, device="cpu")
        np.testing.assert_array_equal(result[0].view("u2"), rounded, name)


def test_a_lane_of_infinities_leaves_its_neighbours_bits_alone(instruction_sets):
    x = awkward.generator("neighbours").standard_normal((400, 5))
    spoiled = x.copy()
    spoiled[::3, 2] = np.inf
    for name in instruction_sets():
        clean, result = (
            pygpucoll.linear_recurrence(0.9, v, axis=1, device="cpu") for v in (x, spoiled)
        )
        untouched = np.arange(len(x)) % 3 != 0
        reference.assert_equal(result[untouched], clean[untouched], name)
        assert np.isposinf(result[::3, 2:]).all()


def test_touching_fresh_pages_spares_the_gaps_in_an_output(threads):
    threads(2)
    a = np.ones(3 << 20, "i4")
    memory = np.full(2 * a.size, -1, "i4")
    for half in (0, 1):
        pygpucoll.inclusive_sum(a, out=memory[half::2], device="cpu")
    reference.assert_equal(memory, np.repeat(np.arange(1, a.size + 1, dtype="i4"), 2))


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_outputs_large_enough_to_pass_the_caches(threads, instruction_sets, dtype):
    threads(8)
    period = np.array([1, 2, 3, 4, 5, 6, 0], dtype)
    sums = np.tile(period, (256 << 20) // period.nbytes + 1)
    a = np.tile(np.diff(period, prepend=period[-1]), len(sums) // len(period))
    memory = np.empty(len(a) + 1, dtype)
    for name in instruction_sets():
        for out in (memory[:-1], memory[1:]):  # on and off the 16-byte grid
            assert np.array_equal(CPU.inclusive_sum(a, out=out), sums), name


def test_many_callers_with_more_threads_than_cores(threads):
    threads(24)
    a = awkward.values("sum", "f4", (4 << 20,))
    expected = reference.inclusive_scan(a)
    matches = []

    def scan():
        matches.extend(np.array_equal(CPU.inclusive_sum(a), expected) for _ in range(4))

    callers = [threading.Thread(target=scan) for _ in range(4)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert matches == [True] * 16
