"""Dask arrays give lazy Dask arrays, whatever their chunks."""

import itertools
import weakref

import awkward
import dask
import dask.array as da
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_equal
from routes import mirror, run_python

import pygpucoll
from pygpucoll import _core

UNEVEN = (0, 7, 1, 0, 0, 30, 2, 1, 1, 19, 5, 13, 21, 0)  # 100 in all
BOX, BOX_CHUNKS = (6, 11, 5), ((1, 0, 5), (4, 1, 0, 3, 3), (2, 3))
BOTH_WAYS = pytest.mark.parametrize("reverse", [False, True])


def never(*arguments, **options):
    raise AssertionError("something was computed before the caller asked")


def whole(value):
    return value.compute(scheduler="sync") if isinstance(value, da.Array) else value


def check(function, *arguments, **options):
    with dask.config.set(scheduler=never):
        lazy = getattr(pygpucoll, function)(*arguments, **options)
    assert isinstance(lazy, da.Array)
    arguments = list(map(whole, arguments))
    expected = getattr(reference, function)(*arguments, **{k: whole(v) for k, v in options.items()})
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    blocks = dask.get(lazy.dask, [(lazy.name, *index) for index in np.ndindex(lazy.numblocks)])
    assert [block.shape for block in blocks] == list(itertools.product(*lazy.chunks))
    if function == "linear_recurrence":
        assert_equal(whole(lazy), expected, signs=False)
    else:
        reference.assert_matches(whole(lazy), expected, [*arguments, "sum"][1])


def test_empty_numpy_arguments_beside_a_dask_array():
    shape = (1, 1, 0, 1, 1023)
    empty, initial = np.ones(shape), np.ones((1, 0, 1, 1023))
    lazy = da.from_array(empty, -1)
    check("linear_recurrence", empty, lazy, axis=1, initial=initial)
    check("linear_recurrence", lazy, empty, axis=1)
    check("reduce", lazy, axis=1, initial=initial)
    check("segmented_scan", empty, axis=1, flags=da.ones(1))


def test_query_planning_is_refused_by_name():
    script = """
        import dask.array as da
        import pygpucoll

        try:
            pygpucoll.inclusive_sum(da.ones(5))
        except TypeError as error:
            print(error)
    """
    assert "array.query-planning" in run_python(script, DASK_ARRAY__QUERY_PLANNING="True")


def test_an_empty_chunk_passes_the_carry_on():
    a = da.from_array(np.array([1, 2, 6, 7]), chunks=((2, 0, 2),))
    assert pygpucoll.inclusive_sum(a).compute().tolist() == [1, 3, 9, 16]
    assert pygpucoll.exclusive_sum(a).compute().tolist() == [0, 1, 3, 9]


@pytest.mark.parametrize(("op", "dtype"), awkward.PAIRS)
def test_every_operator_and_type(op, dtype):
    a = da.from_array(awkward.values(op, dtype, 100), chunks=((7, 0, 60, 33),))
    check("inclusive_scan", a, op)
    check("exclusive_scan", a, op, dtype=dtype, reverse=True, initial=1)
    check("reduce", a, op)
    check("segmented_scan", a, op, keys=np.arange(100) // 40)


@BOTH_WAYS
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_scans_along_each_axis(axis, reverse):
    values = awkward.values("sum", "float32", BOX)
    a, options = da.from_array(values, BOX_CHUNKS), {"axis": axis, "reverse": reverse}
    check("inclusive_scan", a, include_initial=True, **options)
    check("inclusive_scan", a, include_initial=True, initial=values.sum(axis), **options)
    check("exclusive_scan", a, initial=da.from_array(values.max(axis), 2), **options)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), (2, 1), ()], ids=str)
def test_reductions_over_any_axes(axis, keepdims):
    values = awkward.values("sum", "int16", BOX)
    a, options = da.from_array(values, BOX_CHUNKS), {"axis": axis, "keepdims": keepdims}
    check("reduce", a, "min", **options)
    check("reduce", a, initial=values.sum(**options), **options)


@pytest.mark.parametrize("count", [1, 2, 3, 8, 9, 65, 100])
def test_any_number_of_chunks(count):
    x = da.from_array(awkward.values("sum", "float64", count), chunks=1)
    check("reduce", x)
    check("linear_recurrence", awkward.decays("float64", count), x, initial=3)
    check("inclusive_scan", x, reverse=True)
    check("segmented_scan", x, keys=np.arange(count) // 37)


@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (3, 0)], ids=str)
def test_no_elements_or_no_dimensions(shape):
    a = da.ones(shape, chunks=2)
    for axis in [None, *range(a.ndim)]:
        check("inclusive_scan", a, axis=axis, include_initial=True)
        check("reduce", a, axis=axis)
        check("reduce", a, "max", axis=axis, initial=0.5)


def test_unknown_chunk_sizes():
    values = awkward.values("sum", "int32", 100)
    a = da.from_array(values, chunks=(UNEVEN,))
    assert_equal(whole(pygpucoll.inclusive_sum(a[a > 0])), values[values > 0].cumsum())
    assert whole(pygpucoll.reduce(a[a > 0], "min")) == values[values > 0].min()
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        pygpucoll.segmented_scan(a[a > 0], keys=a[a > 0])


@BOTH_WAYS
@pytest.mark.parametrize("form", ["flags", "keys"])
@pytest.mark.parametrize("lengths", [[100], [1] * 100, [7, 1, 30, 62], [3, 50, 9, 37, 1]], ids=len)
def test_segments_span_chunks(lengths, form, reverse):
    a = da.from_array(awkward.values("sum", "float32", (3, 100)), chunks=(2, UNEVEN))
    marks = awkward.segments(form, lengths)[form]
    options = {"axis": 1, "reverse": reverse}
    check("segmented_scan", a, **{form: da.from_array(marks, chunks=17)}, **options)
    check("segmented_scan", a, **{form: marks}, exclusive=True, **options)
    check("segmented_scan", a, **{form: marks}, initial=[[1], [2], [3]], **options)


def random_chunks(draw, array):
    cuts = [sorted(draw(st.lists(st.integers(0, size), max_size=4))) for size in array.shape]
    sizes = [np.diff([0, *cut, size]).tolist() for cut, size in zip(cuts, array.shape, strict=True)]
    return da.from_array(array, tuple(map(tuple, sizes)))


@given(st.data())
def test_any_chunks_of_data_and_segments(data):
    draw = data.draw
    op, dtype = draw(st.sampled_from(awkward.PAIRS))
    shape = tuple(draw(st.lists(st.integers(1, 12), min_size=1, max_size=2)))
    axis = draw(st.integers(0, len(shape) - 1))
    a = random_chunks(draw, awkward.values(op, dtype, shape))
    marks = draw(st.lists(st.booleans(), min_size=shape[axis], max_size=shape[axis]))
    options = {"axis": axis, "initial": draw(st.sampled_from([None, 1]))}
    check("reduce", a, op, **options)
    options["reverse"] = draw(st.booleans())
    check("inclusive_scan", a, op, include_initial=draw(st.booleans()), **options)
    options[draw(st.sampled_from(["flags", "keys"]))] = random_chunks(draw, np.array(marks))
    check("segmented_scan", a, op, exclusive=draw(st.booleans()), **options)


def test_keys_of_other_types_and_data_that_is_not_chunked():
    words = np.repeat(["ab", "c", "ab"], [30, 31, 39])
    check("segmented_scan", np.arange(100), keys=da.from_array(words, (UNEVEN,)))
    check("segmented_scan", da.arange(100, chunks=10), keys=words.astype(object))
    floats = np.repeat([0.0, -0.0, np.nan, 1], 25)
    check("segmented_scan", da.arange(100, chunks=10), keys=floats, initial=4, exclusive=True)


@BOTH_WAYS
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [BOX, (11, 1), (6, 1, 5), ()], ids=str)
def test_recurrences(shape, dtype, reverse):
    x = da.from_array(awkward.values("sum", dtype, BOX), BOX_CHUNKS)
    decay = awkward.decays(dtype, shape, span=11)
    check("linear_recurrence", da.from_array(decay, 2), x, axis=1, reverse=reverse)
    check("linear_recurrence", decay, x, axis=1, reverse=reverse, initial=np.arange(5))
    check("linear_recurrence", -1, x, axis=0, reverse=reverse, initial=2)


def test_x_broadcasts_against_the_decay_too():
    decay = awkward.decays("float32", (4, 30), span=9)
    for x in (1.5, np.ones((4, 1), "f4"), da.arange(30, chunks=7)):
        result = pygpucoll.linear_recurrence(da.from_array(decay, (3, 8)), x, axis=1)
        expected = pygpucoll.linear_recurrence(decay, whole(x), axis=1)
        assert_equal(whole(result), expected, signs=False)


@pytest.mark.parametrize("ufunc", [np.fmin, np.fmax, np.logical_and, np.logical_xor])
def test_ufuncs_that_imply_an_option(ufunc):
    a = np.array([np.nan, np.nan, 2, 0, np.nan, 3])
    assert_equal(whole(pygpucoll.inclusive_scan(da.from_array(a, 1), ufunc)), ufunc.accumulate(a))


def test_a_zero_decay_resets_across_chunks():
    x, decay = np.ones(100), np.ones(100)
    x[3], decay[[50, 80]], decay[45] = np.nan, 0, np.inf
    check("linear_recurrence", decay, da.from_array(x, (UNEVEN,)))
    check("linear_recurrence", 1e200, da.zeros(100, chunks=10))


def test_carries_keep_the_accumulators_precision():
    a = np.r_[2**24, np.ones(99)].astype(np.float32)
    lazy = da.from_array(a, chunks=1)
    check("inclusive_scan", lazy)
    check("reduce", lazy)
    check("segmented_scan", lazy, flags=np.zeros(100))
    check("linear_recurrence", 1, lazy)


def test_a_list_of_large_initials_stays_exact():
    a = da.ones((2, 2), chunks=1, dtype=np.uint8)
    assert whole(pygpucoll.reduce(a, axis=0, initial=[2**64 - 9, 1])).tolist() == [2**64 - 7, 3]


def test_a_full_reduce_computes_to_a_scalar():
    assert type(whole(pygpucoll.reduce(da.ones(4, chunks=2)))) is np.float64


def test_input_is_cast_before_it_is_summarized():
    a = da.from_array(np.tile([1 + 2.0**-30, -1], 10), chunks=2)
    check("inclusive_scan", a, dtype=np.float32)
    check("reduce", a * 1.75, dtype=np.int8)
    check("linear_recurrence", 1, a, dtype=np.float32)


@pytest.mark.parametrize("initial", [None, np.nan])
@pytest.mark.parametrize("ignore_nan", [False, True])
@pytest.mark.parametrize("op", ["sum", "prod", "max", "logsumexp"])
def test_nan_and_infinities(op, ignore_nan, initial):
    values = np.array([[np.nan, np.nan, -0.0, 2, np.nan, 1], [np.inf, 0, -np.inf, 2, 3, np.nan]])
    a = da.from_array(values, chunks=(2, (1, 1, 0, 2, 2)))
    options = {"axis": 1, "ignore_nan": ignore_nan, "initial": initial}
    for function in ("inclusive_scan", "exclusive_scan", "reduce"):
        check(function, a, op, **options)
    check("segmented_scan", a, op, flags=[1, 0, 0, 0, 0, 1], **options)


def test_signed_zeros():
    a = da.from_array(np.full(100, -0.0), chunks=(UNEVEN,))
    check("exclusive_scan", a)
    check("reduce", a)
    check("segmented_scan", a, keys=np.arange(100) // 8, exclusive=True)


def test_a_product_that_has_met_a_zero_stays_zero():
    a = da.arange(10_000, chunks=1_000, dtype=np.float32) / 2
    assert not whole(pygpucoll.inclusive_scan(a, "prod")).any()
    assert whole(pygpucoll.reduce(a, np.multiply)) == 0


def test_a_product_of_chunks_may_leave_the_range_of_float64_and_return():
    exponents = np.repeat([400, -400], 10)
    a = da.from_array(np.ldexp(1.0, exponents), chunks=5)
    with np.errstate(over="ignore"):
        assert_equal(whole(pygpucoll.inclusive_scan(a, "prod")), np.ldexp(1.0, exponents.cumsum()))
    assert whole(pygpucoll.reduce(a, "prod")) == 1


POSITIONS = pytest.mark.parametrize("op", ["argmax", "argmin"])


def running_positions(lane, op, starts=(0,), exclusive=False, reverse=False):
    """NumPy's choice among the elements that each output covers, in the order of the scan."""
    result = np.full(len(lane), -1)
    for start, stop in itertools.pairwise([*starts, len(lane)]):
        order = np.arange(start, stop)[:: -1 if reverse else 1]
        for count in range(1, len(order) + 1 - exclusive):
            result[order[count - 1 + exclusive]] = order[getattr(np, op)(lane[order[:count]])]
    return result


def with_ties(shape, dtype="float32"):
    """Extremes that are rare, so that the first is often in a later chunk, and that repeat."""
    return np.round(awkward.generator("ties").normal(4, 1.2, shape).clip(0)).astype(dtype)


@POSITIONS
@pytest.mark.parametrize("dtype", awkward.TYPES, ids=str)
def test_positions_in_every_type(op, dtype):
    values = with_ties(100, dtype)
    a = da.from_array(values, (UNEVEN,))
    assert_equal(whole(pygpucoll.reduce(a, op)), getattr(np, op)(values))
    assert_equal(whole(pygpucoll.inclusive_scan(a, op)), running_positions(values, op))


@POSITIONS
@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2), (2, 1)], ids=str)
def test_positions_count_through_the_reduced_axes_in_c_order(op, axis):
    axes = [0, 1, 2] if axis is None else sorted(np.ravel(axis))
    for values in (with_ties(BOX), np.asfortranarray(with_ties(BOX)[::-1])):
        lanes = np.moveaxis(values, axes, range(len(axes)))
        expected = getattr(np, op)(lanes.reshape(-1, *lanes.shape[len(axes) :]), axis=0)
        result = pygpucoll.reduce(da.from_array(values, BOX_CHUNKS), op, axis=axis)
        assert_equal(whole(result), expected)


@POSITIONS
@BOTH_WAYS
@pytest.mark.parametrize("exclusive", [False, True])
def test_running_positions(op, reverse, exclusive):
    values, keys = with_ties((3, 100)), np.arange(100) // 31
    values[1, [20, 70]] = np.nan
    a, options = da.from_array(values, (2, UNEVEN)), {"exclusive": exclusive, "reverse": reverse}
    scan = pygpucoll.exclusive_scan if exclusive else pygpucoll.inclusive_scan
    expected = np.apply_along_axis(running_positions, 1, values, op, **options)
    assert_equal(whole(scan(a, op, axis=1, reverse=reverse)), expected)
    expected = running_positions(values.ravel(), op, **options).astype(np.int16)
    assert_equal(whole(scan(a, op, reverse=reverse, dtype=np.int16)), expected)
    expected = np.apply_along_axis(running_positions, 1, values, op, [0, 31, 62, 93], **options)
    assert_equal(whole(pygpucoll.segmented_scan(a, op, keys=keys, axis=1, **options)), expected)


def test_positions_skip_chunks_of_nan():
    a = da.from_array(np.array([np.nan, np.nan, np.nan, 1, np.nan, np.nan, 1, 2]), 2)
    result = pygpucoll.inclusive_scan(a, "argmax", ignore_nan=True, include_initial=True)
    assert whole(result).tolist() == [-1, -1, -1, -1, 3, 3, 3, 3, 7]


def test_the_last_position_may_be_the_largest_of_its_type():
    assert whole(pygpucoll.reduce(da.arange(128, chunks=50), "argmax", dtype=np.int8)) == 127


def test_a_summary_of_another_size_is_refused():
    plan = "sum", np.float32, np.float32, False, "cpu"
    for summaries in (np.zeros((2, 4), np.uint8), np.zeros((2, 8)), np.zeros((2, 200), np.uint8)):
        with pytest.raises(ValueError, match="bytes"):
            _core.merge_summaries(*plan, 0, None, True, summaries)
        with pytest.raises(ValueError, match="bytes"):
            _core.scan_chunk(*plan, 0, False, 0, False, False, None, summaries[0], None, np.ones(3))


def test_the_same_chunks_give_the_same_bits_under_any_scheduler():
    a = da.from_array(awkward.generator("bits").standard_normal(100_000), chunks=3_001)
    result = pygpucoll.inclusive_sum(a)
    assert result.compute(scheduler="threads").tobytes() == whole(result).tobytes()


def test_different_calls_do_not_share_tasks():
    a = da.arange(1, 7, chunks=2)
    results = [
        pygpucoll.inclusive_sum(a),
        pygpucoll.inclusive_sum(a, initial=1),
        pygpucoll.inclusive_sum(a, reverse=True),
        pygpucoll.inclusive_scan(a, np.multiply),
        pygpucoll.exclusive_sum(a),
    ]
    assert [result[3] for result in dask.compute(*results)] == [10, 11, 15, 24, 6]
    assert pygpucoll.inclusive_sum(a).name == results[0].name


def test_a_chunk_waits_for_few_tasks_and_for_no_later_chunk():
    a = da.ones(1_000, chunks=1)
    result = pygpucoll.inclusive_sum(a)
    dependencies, depths = result.dask.get_all_dependencies(), {}
    for key in dask.core.toposort(dict(result.dask)):
        depths[key] = 1 + max((depths[other] for other in dependencies[key]), default=0)
    assert max(depths.values()) <= 3 + np.log2(1_000)
    needed = result.dask.cull({(result.name, 400)})
    assert max(key[1] for key in needed if key[0] == a.name) == 400


def uneven_work(n):
    """More tasks stand behind each chunk of the second half."""
    return da.concatenate([da.ones(n // 2, chunks=2), da.ones(n // 2, chunks=1).rechunk(2)])


@pytest.mark.parametrize("count", [60, 300])
@pytest.mark.parametrize(
    ("source", "options"),
    [
        (lambda n: da.ones(n, chunks=2), {}),
        (lambda n: da.ones(n, chunks=2), {"reverse": True}),
        (lambda n: da.ones((n, 2), chunks=(2, 1)), {"axis": 0}),
        (uneven_work, {}),
    ],
    ids=["plain", "reverse", "lanes", "uneven"],
)
def test_the_chunks_alive_at_once_do_not_grow_with_the_array(source, options, count):
    made, alive = [], []

    def watched(chunk):
        chunk = chunk.copy()
        made.append(weakref.ref(chunk))
        alive.append(sum(earlier() is not None for earlier in made))
        return chunk

    a = source(2 * count)
    result = pygpucoll.inclusive_sum(a.map_blocks(watched, meta=a._meta), **options)
    assert whole(result.max()) == 2 * count
    assert len(made) == a.npartitions
    assert max(alive) <= 12


def test_flattening_makes_no_larger_chunks():
    result = pygpucoll.inclusive_sum(da.ones((2, 3, 1_000), chunks=(2, 1, 50)))
    assert max(result.chunks[0]) <= 100
    assert_equal(whole(result), np.arange(1.0, 6_001))


A = da.ones((4, 3), chunks=2)


@pytest.mark.parametrize(
    ("function", "arguments", "options", "cause"),
    [
        ("inclusive_sum", [A], {"out": np.ones(12)}, "out"),
        ("inclusive_sum", [np.ones(12)], {"out": A.ravel()}, "out"),
        ("reduce", [A], {"stream": 0}, "stream"),
        ("segmented_scan", [A], {"offsets": [0, 4]}, "offsets"),
        ("segmented_scan", [np.ones(4)], {"lengths": da.ones(4, dtype=int)}, "lengths"),
        ("segmented_scan", [A], {}, "one of"),
        ("segmented_scan", [A], {"keys": [1, 1, 2, 2], "initial": np.ones((2, 3))}, "each segment"),
        ("segmented_scan", [A], {"keys": [1]}, "keys"),
        ("segmented_scan", [A], {"flags": A}, "flags"),
        ("segmented_reduce", [A], {"keys": [1, 1, 2, 2]}, "segmented_reduce"),
        ("inclusive_sum", [da.ma.masked_equal(A, 0)], {}, "masked"),
        ("inclusive_sum", [A], {"initial": np.ma.masked}, "masked"),
        ("inclusive_sum", [A.astype(object)], {}, "object"),
        ("inclusive_scan", [A, "xor"], {}, "xor"),
        ("inclusive_sum", [A], {"axis": 2}, "axis"),
        ("inclusive_sum", [A], {"axis": 0, "initial": np.ones(4)}, "initial"),
        ("inclusive_sum", [A], {"device": "tpu"}, "device"),
        ("reduce", [A[:0], "min"], {}, "initial"),
        ("reduce", [A[:0], "argmin"], {}, "empty"),
        ("inclusive_scan", [A, "argmax"], {"initial": 1}, "initial"),
        ("reduce", [da.ones(129, chunks=9), "argmax"], {"dtype": np.int8}, "up to 128"),
        ("inclusive_scan", [A[A > 0], "argmax"], {}, "compute_chunk_sizes"),
        ("linear_recurrence", [0.5, A], {}, "axis"),
        ("linear_recurrence", [np.ones(4), A], {"axis": 0}, "decay"),
    ],
)
def test_refusals_come_at_once_and_by_name(function, arguments, options, cause):
    with dask.config.set(scheduler=never), pytest.raises((TypeError, ValueError), match=cause):
        getattr(pygpucoll, function)(*arguments, **options)


def several_calls(a, marks, **options):
    return [
        pygpucoll.reduce(a, **options),
        pygpucoll.reduce(a, "prod", axis=0, initial=[1, 2, 3], **options),
        pygpucoll.inclusive_sum(a, include_initial=True, dtype=np.float16, **options),
        pygpucoll.exclusive_scan(a, "max", axis=0, reverse=True, **options),
        pygpucoll.segmented_scan(a, keys=marks, initial=2, **options),
        pygpucoll.segmented_scan(a, flags=marks == 1, reverse=True, **options),
        pygpucoll.linear_recurrence(a, a, axis=0, **options),
        pygpucoll.linear_recurrence(-1, a, axis=0, reverse=True, **options),
        pygpucoll.inclusive_scan(a, "argmin", axis=0, reverse=True, **options),
    ]


@pytest.mark.gpu
@pytest.mark.parametrize("chunks", ["numpy", pytest.param("cupy", marks=pytest.mark.real_gpu)])
def test_chunks_run_on_the_gpu(chunks):
    values = awkward.units(awkward.generator("gpu"), "f4", (100, 3)).astype("f4")
    marks, xp = np.arange(100) // 13, __import__(chunks)
    a = da.from_array(xp.asarray(values), ((7, 0, 60, 33), 2), asarray=False)
    lazy = several_calls(a, da.from_array(xp.asarray(marks), 30, asarray=False), device="cuda")
    results = dask.compute(*lazy, scheduler="threads")
    for result, expected in zip(results, several_calls(values, marks, device="cpu"), strict=True):
        if chunks == "cupy":
            assert isinstance(result, xp.ndarray)
            result = result.get()
        assert_equal(result, expected, signs=False)


@pytest.mark.gpu
def test_a_summary_from_the_cpu_carries_into_a_gpu_array():
    values = with_ties((90, 3), "complex128")  # whose accumulator's size is no power of two
    plan = "max", values.dtype, values.dtype, False
    carry = _core.summarize_chunk(*plan, "cpu", (0,), False, 0, values[:40])
    rest, out = values[40:], np.zeros_like(values[40:])
    source, target = mirror([rest])[0], mirror([out])[0]
    arrays = target.memory.view(target.start, out), source.memory.view(source.start, rest)
    _core.scan_chunk(*plan, None, 0, False, 40, False, False, None, carry, *arrays)
    target.finish(out)
    assert_equal(out, np.maximum.accumulate(values)[40:])
