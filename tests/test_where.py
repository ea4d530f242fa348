"""`where`, with every operator. On a GPU each compiles its own kernels, so most use the CPU."""

import awkward
import numpy as np
import pytest
from awkward import check_every_function
from reference import AVERAGES, UFUNCS, assert_equal
from routes import Route, sized

import pygpucoll

N = sized(20_001, 5_001)  # several of a GPU's tiles
NAN = np.nan
POSITIONS = ("argmin", "argmax")
OPS = [*UFUNCS, *POSITIONS, *AVERAGES, "first", "last", "count", "reproducible_sum"]
cpu = Route("cpu", "cpu")


def mask(shape):
    """Both lone gaps and long ones."""
    size = int(np.prod(shape))
    runs = awkward.lengths("pareto", size)
    kept = np.repeat(np.arange(len(runs)) % 3 > 0, runs)
    return (kept & (awkward.generator("mask", size).random(size) < 0.8)).reshape(shape)


def data(op, shape, kept):
    """What is masked out would spoil any result that it reached."""
    a = awkward.values(op, "int32" if op in ("and", "or", "xor") else "float32", shape)
    spoilers = [NAN, np.inf, -np.inf] if a.dtype.kind == "f" else [0, -1]
    return np.where(kept, a, np.resize(np.array(spoilers, a.dtype), shape))


@pytest.mark.parametrize("op", OPS)
def test_every_operator(op):
    kept = mask(600)
    a = data(op, 600, kept)
    check_every_function(cpu, a, op, where=kept)
    check_every_function(cpu, a.reshape(-1, 6), op, where=kept.reshape(-1, 6))
    if a.dtype.kind == "f":
        check_every_function(cpu, awkward.with_nans(a, 100), op, where=kept, ignore_nan=True)
    if op not in POSITIONS + AVERAGES:
        check_every_function(cpu, a, op, where=kept, initial=3)


@pytest.mark.parametrize("op", ["max", "argmin", "std", "last", "count", "reproducible_sum"])
def test_a_long_reduction(device_route, op):
    kept = mask(N)
    device_route.check("reduce", data(op, N, kept), op, where=kept)


@pytest.mark.parametrize(("shape", "axis"), [(N, 0), ((N // 37, 37), 0)])
def test_every_function(device_route, shape, axis):
    kept = mask(shape)
    check_every_function(device_route, data("sum", shape, kept), "sum", axis, where=kept)


@pytest.mark.parametrize("dtype", awkward.TYPES, ids=str)
def test_every_type(dtype):
    for op in ("sum", "min", "last"):
        a, kept = awkward.values(op, dtype, (100, 7)), mask((100, 7))
        cpu.check("inclusive_scan", a, op, where=kept)
        cpu.check("reduce", a, op, axis=0, where=kept)


@pytest.mark.parametrize("shape", [(), (9,), (50, 1), (7, 1, 1), (7, 1, 9)], ids=str)
def test_the_mask_broadcasts(device_route, shape):
    a = awkward.values("sum", "float32", (7, 50, 9))
    kept = np.asarray(awkward.generator(shape).random(shape) < 0.6)
    device_route.check("inclusive_scan", a, axis=1, where=kept)
    device_route.check("reduce", a, axis=(0, 2), where=kept)


def test_with_everything_skipped_each_segment_repeats_its_start(device_route):
    lengths = awkward.lengths("pareto", N)
    a, starts = np.full((N, 2), NAN, "f4"), awkward.values("sum", "f4", (len(lengths), 2))
    result = device_route.segmented_scan(a, lengths=lengths, initial=starts, where=False)
    assert_equal(result, starts.repeat(lengths, 0))


@pytest.mark.parametrize("layout", awkward.LAYOUTS)
def test_the_mask_has_a_layout_of_its_own(layout):
    a, kept = awkward.values("sum", "int64", (7, 50, 9)), mask((7, 50, 9))
    for axis in (None, 0, 2):
        cpu.check("inclusive_scan", a, axis=axis, where=awkward.laid_out(kept, layout))
        cpu.check("reduce", awkward.laid_out(a, layout), axis=axis, where=kept)


def test_any_byte_but_zero_is_true(device_route):
    kept = np.arange(0, 2048, 2).astype(np.uint8).view(bool)
    assert device_route.reduce(np.ones(1024, np.float32), where=kept) == 1016


def test_the_sums_and_plain_bools():
    assert pygpucoll.inclusive_sum([1, 2, 4], where=[True, False, True]).tolist() == [1, 1, 5]
    assert pygpucoll.exclusive_sum([1, 2, 4], where=[False, True, True]).tolist() == [0, 0, 2]
    assert pygpucoll.reduce([1, 2, 4], where=True) == 7


@pytest.mark.parametrize(
    ("op", "nothing"),
    [("sum", 0.0), ("prod", 1.0), ("max", -np.inf), ("argmax", -1), ("mean", NAN), ("first", NAN)],
)
def test_nothing_is_kept(op, nothing):
    assert_equal(cpu.reduce([-0.0, NAN, 3.0], op, where=False), nothing)


def test_the_mask_may_be_the_output(device_route):
    kept = mask(N)
    a = awkward.values("xor", "bool", N)
    device_route.check("inclusive_scan", a, "xor", where=kept, out=kept)


def test_bad_masks():
    with pytest.raises(TypeError, match="where"):
        cpu.reduce([1, 2], where=[1, 0])
    with pytest.raises(ValueError, match="where"):
        cpu.reduce([1, 2], where=[True, False, True])
