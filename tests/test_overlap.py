"""`out` may share memory with any input."""

import awkward
import numpy as np
import pytest
import reference
from routes import sized

import pygpucoll

N = sized(70_001, 3_001)
BOTH_WAYS = pytest.mark.parametrize("reverse", [False, True])


@BOTH_WAYS
@pytest.mark.parametrize("function", ["inclusive_scan", "exclusive_scan"])
@pytest.mark.parametrize(("op", "dtype"), awkward.FEW_PAIRS[:3])
def test_in_place(route, function, op, dtype, reverse):
    a = awkward.values(op, dtype, N)
    route.check(function, a, op, reverse=reverse, out=a)
    for axis in range(3):
        box = awkward.values(op, dtype, (5, N // 200, 9))
        route.check(function, box, op, axis=axis, reverse=reverse, out=box)


@pytest.mark.large
@BOTH_WAYS
@pytest.mark.parametrize("shift", [0, 1, -1, 600_000, -600_000])
def test_across_threads_and_pieces(device_route, shift, reverse):
    storage = awkward.generator(shift).integers(-99, 99, 2_700_000, np.int32)
    a, out = storage[600_000:2_100_000], storage[600_000 + shift : 2_100_000 + shift]
    device_route.check("exclusive_scan", a, reverse=reverse, out=out)


@BOTH_WAYS
@pytest.mark.parametrize("shift", [1, -1, 1_000, -1_000])
def test_shifted(route, shift, reverse):
    storage = awkward.values("sum", "int64", N + 2_000)
    a, out = storage[1_000 : 1_000 + N], storage[1_000 + shift : 1_000 + shift + N]
    route.check("inclusive_scan", a, reverse=reverse, out=out)


def test_flipped_and_transposed(route):
    a = awkward.values("sum", "int64", N)
    route.check("inclusive_scan", a, out=a[::-1])
    square = awkward.values("sum", "int64", (53, 53))
    route.check("inclusive_scan", square, axis=0, out=square.T)
    route.check("inclusive_scan", square.T, out=square.reshape(-1))
    route.check("inclusive_scan", np.broadcast_to(square[0], square.shape), axis=0, out=square)


def test_the_same_bytes_as_another_type(route):
    wide = awkward.values("sum", "int64", N)
    route.check("inclusive_scan", wide.view(np.int32)[:N], out=wide)
    route.check("inclusive_scan", wide, dtype=np.int64, out=wide.view(np.int32)[:N])
    small = awkward.values("sum", "int8", N).astype(np.int32)
    route.check("inclusive_scan", small, out=small.view(np.float32))


@BOTH_WAYS
@pytest.mark.parametrize("part", [slice(1, None), slice(None, -1)], ids=["tail", "head"])
def test_sizes_become_offsets_in_the_same_buffer(route, part, reverse):
    offsets = awkward.values("sum", "int64", N)
    route.check("inclusive_scan", offsets[part], include_initial=True, reverse=reverse, out=offsets)


def test_reduce_into_a_part_of_the_input(route):
    a = awkward.values("sum", "int64", (N // 50, 50))
    route.check("reduce", a, axis=0, out=a[0])
    route.check("reduce", a, axis=1, out=a[::-1, 7])
    route.check("reduce", a, out=a[3, 3, ...])
    flat = a.reshape(-1)
    lengths = awkward.lengths("short", flat.size)
    route.check("segmented_reduce", flat, lengths=lengths, out=flat[-len(lengths) :])


def test_initial_lies_in_out(route):
    a = awkward.values("sum", "int64", (N // 50, 50))
    for row, reverse in [(0, False), (-1, False), (0, True), (5, True)]:
        out = awkward.values("sum", "int64", (len(a) + 1, 50), seed=1)
        options = {"axis": 0, "reverse": reverse, "initial": out[row]}
        route.check("inclusive_scan", a, include_initial=True, out=out, **options)
        route.check("exclusive_scan", a, out=out[1:], **options)
    totals = a[0].copy()
    route.check("reduce", a, axis=0, initial=totals, out=totals)
    route.check("reduce", a, axis=0, initial=totals[::-1], out=totals)


@BOTH_WAYS
@pytest.mark.parametrize("form", ["flags", "keys"])
def test_flags_or_keys_are_out(route, form, reverse):
    given = awkward.segments(form, awkward.lengths("medium", N))[form].astype(np.int64)
    a = awkward.values("sum", "int64", N)
    route.check("segmented_scan", a, reverse=reverse, out=given, **{form: given})
    a = awkward.generator(form).integers(0, 2, N)
    route.check("segmented_scan", a, reverse=reverse, out=a, **{form: a})


@pytest.mark.parametrize("form", ["offsets", "lengths"])
def test_offsets_or_lengths_are_out(route, form):
    lengths = awkward.lengths("short", N)
    given = awkward.segments(form, lengths)[form]
    a = awkward.values("sum", "int64", N)
    route.check("segmented_reduce", a, out=given[-len(lengths) :], **{form: given})


@BOTH_WAYS
def test_a_recurrence_over_either_operand(route, reverse):
    for target in ("x", "decay", "shifted decay"):
        storage, x = awkward.decays("float64", N + 1), awkward.values("sum", "float64", N)
        out = {"x": x, "decay": storage[1:], "shifted decay": storage[:-1]}[target]
        route.check("linear_recurrence", storage[1:], x, reverse=reverse, out=out)
    x = awkward.values("sum", "float64", (N // 50, 50))
    x[0] = awkward.decays("float64", 50)
    expected = reference.linear_recurrence(x[0], x, axis=0, reverse=reverse)
    route.linear_recurrence(x[0], x, axis=0, reverse=reverse, out=x)
    reference.assert_equal(x, expected)


@pytest.mark.large
def test_an_overlapping_input_is_copied_in_several_pieces():
    memory = np.arange(3 * 5_000_001 + 1).astype(np.uint8)
    a, out = memory[:-1].reshape(3, 1, -1), memory[1:].reshape(3, 1, -1)
    expected = a.cumsum(2, dtype=np.uint8)
    assert np.array_equal(pygpucoll.inclusive_sum(a, axis=2, out=out, device="cpu"), expected)
