"""Streams and graphs of CuPy and PyTorch. A kernel that spins holds a stream back."""

import gc
import types

import libraries
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pygpucoll

pytestmark = pytest.mark.real_gpu
N = 100_000
ONES, COUNT = np.ones(N, np.float32), np.arange(1, N + 1, dtype=np.float32)
A_WHILE = 200_000_000  # cycles: about a tenth of a second


@pytest.fixture(params=["cupy", "torch"])
def library(request):
    library = libraries.load(request.param, request.config)
    # Loading a kernel may wait for the whole device, which would hide a missing order.
    library.hold_back(1)
    library.read(pygpucoll.inclusive_sum(library.array(ONES)))
    return library


def fill_late(library, stream):
    """An array of zeros that becomes ones once `stream` gets to it."""
    a, ones = library.array(0 * ONES), library.array(ONES)
    with library.using(stream):
        library.hold_back(A_WHILE)
        library.copy(a, ones)
    return a, ones


def test_work_follows_the_current_stream(library):
    stream, later = library.stream(), library.array(ONES)
    a, _ones = fill_late(library, stream)
    with library.using(stream):
        library.copy(later, pygpucoll.inclusive_sum(a))
    assert_array_equal(library.read(later), COUNT)


@pytest.mark.parametrize("by_handle", [False, True])
def test_work_follows_the_stream_that_is_passed(library, by_handle):
    stream = library.stream()
    a, _ones = fill_late(library, stream)
    result = pygpucoll.inclusive_sum(a, stream=library.handle(stream) if by_handle else stream)
    assert_array_equal(library.read(result), COUNT)


def test_the_default_stream_may_be_passed_from_another(library):
    a = library.array(ONES)
    with library.using(library.stream()):
        result = pygpucoll.inclusive_sum(a, stream=0)
    assert_array_equal(library.read(result), COUNT)


@pytest.mark.parametrize("stream", [None, 0])
def test_work_follows_the_stream_that_an_interface_names(library, stream):
    producer, out = library.stream(), library.array(ONES)
    a, _ones = fill_late(library, producer)
    interface = a.__cuda_array_interface__ | {"version": 3, "stream": library.handle(producer)}
    stranger = types.SimpleNamespace(__cuda_array_interface__=interface)
    pygpucoll.inclusive_sum(stranger, out=out, stream=stream)
    assert_array_equal(library.read(out), COUNT)


def test_a_call_waits_neither_for_its_own_stream_nor_for_another(library):
    a, busy, free = library.array(ONES), library.stream(), library.stream()
    for stream in (busy, free):  # so that no pool has to grow
        pygpucoll.inclusive_sum(a, stream=stream)
    library.synchronize()
    with library.using(busy):
        library.hold_back(5 * A_WHILE)
        late = pygpucoll.inclusive_sum(a)
        early = pygpucoll.inclusive_sum(a, stream=free)
    free.synchronize()
    assert not library.is_idle(busy)
    assert_array_equal([library.read(early), library.read(late)], [COUNT, COUNT])


@pytest.mark.parametrize("passed", [False, True])
def test_an_input_from_another_stream_outlives_its_last_reference(library, passed):
    stream, zeros, out = library.stream(), library.array(0 * ONES), library.array(ONES)
    gc.collect()
    before, a = library.memory_in_use(), library.array(ONES)
    with library.using(stream):
        library.hold_back(A_WHILE)
        if not passed:
            pygpucoll.inclusive_sum(a, out=out)
    if passed:
        pygpucoll.inclusive_sum(a, out=out, stream=stream)
    del a
    successor = library.empty_like(zeros)
    library.copy(successor, zeros)
    assert_array_equal(library.read(out), COUNT)
    del successor
    gc.collect()
    assert library.memory_in_use() == before


def test_streams_that_run_at_once_share_no_scratch(library):
    n, streams = 2**22, [library.stream() for _ in range(4)]
    arrays = [library.array(np.full(n, step, np.int64)) for step in range(1, 5)]
    for _ in range(20):
        results = [
            pygpucoll.inclusive_sum(a, stream=s) for a, s in zip(arrays, streams, strict=True)
        ]
    for step, result in enumerate(results, 1):
        assert_array_equal(library.read(result), step * np.arange(1, n + 1))


def test_calls_are_captured_and_replayed(library):
    a, out, offsets = library.array(ONES), library.array(ONES), library.array([0, 10, N])

    def calls():
        return (
            pygpucoll.inclusive_sum(a, out=out),
            pygpucoll.reduce(a, initial=5),
            pygpucoll.segmented_reduce(a, offsets=offsets, check=False),
            pygpucoll.linear_recurrence(1.0, a, reverse=True),
        )

    calls()
    library.synchronize()
    results, replay = library.capture(calls)
    for scale in (2, 3, 4):
        library.copy(a, library.array(scale * ONES))
        library.synchronize()
        replay()
        sums = scale * COUNT
        expected = sums, scale * N + 5, [scale * 10, scale * (N - 10)], sums[::-1]
        for result, values in zip(results, expected, strict=True):
            assert_array_equal(library.read(result), values)


def test_a_call_that_must_wait_is_refused_and_the_capture_goes_on(library):
    a, out, offsets = library.array(ONES), library.array(ONES), library.array([0, N])

    def calls():
        for segments in ({"offsets": offsets}, {"offsets": [0, N]}, {"keys": a}):
            with pytest.raises(RuntimeError, match="graph capture"):
                pygpucoll.segmented_reduce(a, **segments)
        pygpucoll.inclusive_sum(a, out=out)

    _, replay = library.capture(calls)
    replay()
    assert_array_equal(library.read(out), COUNT)
