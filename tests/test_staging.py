"""Host arrays pass through the GPU in pieces. Nothing may show where one piece meets the next."""

import contextlib
import mmap
import signal
from concurrent.futures import ThreadPoolExecutor

import awkward
import numpy as np
import pytest
import reference
import routes
from emulator import controls

import pygpucoll

pytestmark = pytest.mark.gpu

SLOT = routes.sized(2 << 20, 16 << 10)
ROOM = SLOT - routes.sized(4096, 256)  # of a slot, for elements
STRIP = SLOT // 128  # the most columns that a carry spans
RING = 32  # slots
staged = routes.Route("staged", "cuda")
on_gpu_arrays = pytest.mark.parametrize("route", ["resident"], indirect=True)


@contextlib.contextmanager
def registered(memory):
    if routes.EMULATED:
        with controls.of_package().pinned(memory):
            yield
        return
    runtime = pytest.importorskip("cupy").cuda.runtime
    runtime.hostRegister(memory.ctypes.data, memory.nbytes, 0)
    try:
        yield
    finally:
        runtime.hostUnregister(memory.ctypes.data)


@contextlib.contextmanager
def pinned(array, parts=1):
    """A copy in pinned memory, whose pages were pinned in that many parts."""
    pages = np.frombuffer(mmap.mmap(-1, (array.nbytes // 4096 + parts) * 4096), np.uint8)
    copy = np.ndarray(array.shape, array.dtype, pages)
    copy[...] = array
    with contextlib.ExitStack() as stack:
        for part in np.array_split(pages.reshape(-1, 4096), parts):
            stack.enter_context(registered(part))
        yield copy


@pytest.mark.parametrize("extra", [-1, 0, 1])
@pytest.mark.parametrize("pieces", [1, 2])
def test_a_last_piece_that_is_full_or_has_one_element(pieces, extra):
    a = awkward.values("sum", "float64", pieces * ROOM // 8 + extra)
    for reverse in (False, True):
        staged.check("inclusive_scan", a, reverse=reverse)
        staged.check("exclusive_scan", a, reverse=reverse, initial=3)
    staged.check("reduce", a, initial=3)


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param((ROOM // 50, 7, 3), id="many lanes in a piece"),
        pytest.param((3, ROOM // 20, 3), id="a chain for each outer index"),
        pytest.param((2, 3, ROOM // 10 + 1), id="strips of whole lanes"),
        pytest.param((2, 37, 2 * STRIP + 1), id="chained strips"),
    ],
)
def test_each_way_to_cut_a_job(shape):
    a = awkward.values("sum", "int32", shape)
    initial = awkward.values("sum", "int64", (shape[0], shape[2]))
    staged.check("inclusive_scan", a, axis=1)
    staged.check("exclusive_scan", a, axis=1, reverse=True, initial=initial)
    staged.check("reduce", a, axis=1, initial=initial)

    sizes = awkward.lengths("long", shape[1])
    starts = awkward.values("sum", "int64", (shape[0], len(sizes), shape[2]))
    staged.check("segmented_scan", a, axis=1, lengths=sizes, initial=initial[:, None])
    staged.check("segmented_scan", a, axis=1, lengths=sizes, reverse=True, initial=starts)
    staged.check("segmented_reduce", a, axis=1, lengths=sizes, initial=starts)

    states = awkward.values("sum", "float64", (shape[0], shape[1] + 1, shape[2]))
    for decay_shape in (shape, (shape[0], 1, shape[2]), (shape[1], 1)):
        decay = awkward.decays("float32", decay_shape)
        x = states[:, :-1] - decay * states[:, 1:]
        h = staged.linear_recurrence(decay, x, axis=1, reverse=True, initial=states[:, -1])
        np.testing.assert_array_equal(h, states[:, :-1])


@pytest.mark.parametrize("form", awkward.FORMS)
def test_segments_that_start_and_end_anywhere_near_a_cut(form):
    width = STRIP // 2  # so that a piece has about 30 rows
    a = awkward.values("sum", "int64", (44, width))
    for first in range(20, 34):
        sizes = np.array([first, 0, 1, 0, 0, 2, 41 - first, 0])
        segments = awkward.segments(form, sizes)
        starts = np.arange(awkward.count(form, sizes))[:, None] * 1000
        options = {"reverse": first % 2 == 0, "exclusive": first % 3 == 0}
        staged.check("segmented_scan", a, **options, **segments)
        staged.check("segmented_scan", a, **options, **segments, initial=starts)
        staged.check("segmented_reduce", a, **segments, initial=starts)


@pytest.mark.parametrize("form", ["offsets", "lengths"])
@pytest.mark.parametrize("reverse", [False, True])
def test_pieces_of_nothing_but_empty_segments(form, reverse):
    run = np.zeros(SLOT // 6, int)
    sizes = np.concatenate([run, [ROOM // 5], run, [1], run])
    segments, starts = awkward.segments(form, sizes), np.arange(len(sizes))
    a = awkward.values("sum", "int64", sizes.sum())
    filled = {"lengths": sizes[sizes > 0], "initial": starts[sizes > 0]}

    result = staged.segmented_scan(a, reverse=reverse, initial=starts, **segments)
    reference.assert_equal(result, reference.segmented_scan(a, reverse=reverse, **filled))
    totals = starts.copy()
    totals[sizes > 0] = reference.segmented_reduce(a, **filled)
    reference.assert_equal(staged.segmented_reduce(a, initial=starts, **segments), totals)


@pytest.mark.parametrize("row_bytes", [8, 12])  # with the decay as float32 or as float64
def test_a_piece_of_one_row_keeps_the_precision_of_its_decay(row_bytes):
    n = ROOM // row_bytes + 1
    decay = np.full(n, 1 + 2.0**-30)  # 1 as a float32
    x = np.zeros(n, "float32")
    x[[0, -1]] = 1, -1
    last = staged.linear_recurrence(decay, x, dtype="float32")[-1]
    assert last == pytest.approx(np.expm1((n - 1) * np.log1p(2.0**-30)), rel=1e-6)


def test_sums_do_not_step_down_from_one_piece_to_the_next():
    a = awkward.generator("cuts").lognormal(0, 12, 6 * ROOM // 8)
    a[ROOM // 8 :: ROOM // 8] = 0
    steps = np.diff(staged.inclusive_sum(a), prepend=0)
    assert steps.min() >= 0
    assert not steps[a == 0].any()


def test_threads_and_pinning_do_not_change_the_bits(monkeypatch):
    a = awkward.generator("bits").standard_normal((RING + 9) * ROOM // 8)
    first = staged.inclusive_sum(a)
    np.testing.assert_allclose(first, np.cumsum(a), atol=1e-6)
    for threads in (1, 3, 40):
        monkeypatch.setenv("PYGPUCOLL_NUM_THREADS", str(threads))
        reference.assert_equal(staged.inclusive_sum(a), first)
    with pinned(a) as both:
        reference.assert_equal(staged.inclusive_sum(both, out=both), first)


@pytest.mark.parametrize("pin_in, pin_out", [(True, False), (False, True), (True, True)])
def test_pinned_arrays(pin_in, pin_out):
    def place(array, pin):
        return pinned(array) if pin else contextlib.nullcontext(array)

    data = awkward.values("sum", "int32", (ROOM // 6, 4))
    offsets = awkward.segments("offsets", awkward.lengths("long", len(data)))
    count = len(offsets["offsets"]) - 1
    with place(data, pin_in) as a, place(np.zeros(data.shape, "int64"), pin_out) as out:
        staged.check("inclusive_scan", a, axis=0, out=out)
        staged.check("inclusive_scan", a[::2], axis=0, out=out[::-2])
        staged.check("segmented_scan", a, reverse=True, out=out, **offsets)
        staged.check("reduce", a, axis=0, out=out[0])
        out[...] = 7
        staged.check("segmented_reduce", a, out=out[:count], **offsets)
        assert (out[count:] == 7).all()


def test_an_array_that_was_pinned_in_parts():
    data = awkward.values("sum", "int64", 7 * ROOM // 8)
    with pinned(data, parts=3) as a:
        reference.assert_equal(staged.inclusive_sum(a, out=a), np.cumsum(data))


def test_more_callers_than_there_are_slots_for(monkeypatch):
    monkeypatch.setenv("PYGPUCOLL_NUM_THREADS", "8")
    arrays = [awkward.values("sum", "int64", 17 * ROOM // 8, seed=seed) for seed in range(6)]
    with ThreadPoolExecutor(len(arrays)) as pool:
        for a, result in zip(arrays, pool.map(staged.inclusive_sum, arrays), strict=True):
            reference.assert_equal(result, np.cumsum(a))


def test_a_signal_handler_may_call_while_the_ring_is_in_use(monkeypatch):
    monkeypatch.setenv("PYGPUCOLL_NUM_THREADS", "16")
    a = awkward.values("sum", "int64", 3 * ROOM // 8)
    staged.inclusive_sum(a)
    results = []

    def handler(*_):
        results.append(staged.inclusive_sum(a))
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(TimeoutError):
            pygpucoll.reduce(np.broadcast_to(np.arange(1024.0), (1 << 32, 1024)), device="cuda")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    reference.assert_equal(results[0], np.cumsum(a))


@on_gpu_arrays
@pytest.mark.parametrize("pins", ["", "a", "b", "ab", "a b"], ids="pinned: {}".format)
@pytest.mark.parametrize("name", ["offsets", "initial", "decay"])
def test_a_host_argument_may_change_once_the_call_returns(route, name, pins):
    """`pins` lists the ranges that are pinned, by the argument's two pages."""
    count = 1024
    a = awkward.values("sum", "float64", (3, count))
    function, axis, values = {
        "offsets": ("segmented_scan", 1, np.r_[0, 2 : count + 1]),
        "initial": ("inclusive_scan", 0, np.arange(count, dtype=float)),
        "decay": ("linear_recurrence", 0, np.arange(count) % 3 - 1.0),
    }[name]

    def call_and_spoil(x, out, argument):
        for _ in range(10):  # so that the upload has work to wait behind
            pygpucoll.inclusive_sum(x, axis=0, out=out)
        call(pygpucoll, x, argument, out=out)
        argument[:] = 0
        return out

    def call(module, x, argument, **options):
        if name == "decay":
            return module.linear_recurrence(argument, x, axis=axis, **options)
        return getattr(module, function)(x, axis=axis, **{name: argument}, **options)

    route.on_host = {"argument"}
    argument = np.frombuffer(mmap.mmap(-1, values.nbytes), values.dtype)
    argument[:] = values
    pages = {"a": argument[: count // 2], "b": argument[count // 2 :], "ab": argument}
    with contextlib.ExitStack() as stack:
        for part in pins.split():
            stack.enter_context(registered(pages[part]))
        result = route.call(call_and_spoil, a, out=np.zeros_like(a), argument=argument)
    reference.assert_equal(result, call(reference, a, values))


@on_gpu_arrays
@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float64", "complex128"])
def test_a_thin_slice_under_out_is_set_aside_exactly(route, dtype):
    table = awkward.values("sum", dtype, (40, 9, 11))
    a, out = table[::-2, :4, 3], table[1:21, 1:5, 3]
    route.check("inclusive_scan", a, axis=0, out=out)
