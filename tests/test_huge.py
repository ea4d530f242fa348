"""Sizes at which 32-bit indices and narrow accumulators fail. Run with --huge, without -n."""

import os

import numpy as np
import pytest
from routes import run_python

import pygpucoll

pytestmark = pytest.mark.huge


@pytest.fixture
def place(device_route):
    """The array module and the options. These arrays are too large to mirror from the host."""
    if device_route.name != "resident":
        yield np, {"device": device_route.device}
        return
    import cupy

    yield cupy, {}
    cupy.get_default_memory_pool().free_all_blocks()


def test_more_than_two_to_the_32_elements_in_place(place):
    xp, options = place
    a = xp.zeros(2**32 + 1_001, np.uint8)
    a[1] = a[-1] = 1
    assert pygpucoll.reduce(a, **options) == 2
    pygpucoll.inclusive_sum(a, out=a, **options)
    assert (int(a[0]), int(a[-1]), int(a[1:-1].min()), int(a[1:-1].max())) == (0, 2, 1, 1)


def test_segments_past_two_to_the_32(place):
    xp, options = place
    a = xp.ones(2**32 + 10, np.uint8)
    offsets = xp.array([0, 3, 2**32 + 5, 2**32 + 5, 2**32 + 10])
    totals = pygpucoll.segmented_reduce(a, offsets=offsets, **options)
    assert totals.tolist() == [3, 2**32 + 2, 0, 5]
    pygpucoll.segmented_scan(a, offsets=offsets, out=a, **options)
    assert a[-8:].tolist() == [0, 1, 2, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("width", [5, 70_001])
def test_axes_past_two_to_the_32_elements(place, width):
    xp, options = place
    a = xp.ones((2**32 // width + 2, width), np.uint8)
    assert set(pygpucoll.reduce(a, axis=0, **options).tolist()) == {len(a)}
    pygpucoll.inclusive_sum(a, axis=0, out=a, **options)
    assert set(a[-1].tolist()) == {len(a) % 256}
    pygpucoll.exclusive_sum(a, axis=1, out=a, **options)
    assert a[-1].tolist() == [column * len(a) % 256 for column in range(width)]


def test_two_to_the_28_float32_ones(place):
    xp, options = place
    a = xp.ones(2**28, np.float32)
    assert pygpucoll.reduce(a, **options) == 2**28
    assert pygpucoll.inclusive_sum(a, out=a, **options)[-1] == 2**28


def test_two_to_the_30_float16_ones_and_as_many_minus_ones(place):
    xp, options = place
    a = xp.ones(2**31, np.float16)
    a[2**30 :] = -1
    assert pygpucoll.reduce(a, **options) == 0


FULL_GPU = """
    import cupy
    import numpy as np
    import pygpucoll

    host, resident = np.ones(1 << 24, np.float32), cupy.ones(1 << 24, np.float32)
    hoard, size = [], 1 << 36
    while size >= 1 << 16:
        try:
            hoard.append(cupy.cuda.Memory(size))
        except cupy.cuda.runtime.CUDARuntimeError:
            size //= 2
    for a, options in [(host, {"device": "cuda"}), (resident, {})]:
        try:
            pygpucoll.inclusive_sum(a, **options)
        except MemoryError:
            print("refused")
    hoard.clear()
    print(int(pygpucoll.inclusive_sum(host, device="cuda")[-1]))
    print(int(pygpucoll.inclusive_sum(resident)[-1]))
"""


GPU_MEMORY = """
    import cupy
    import numpy as np
    import pygpucoll

    host, resident = np.ones(1 << 28, np.float32), cupy.ones(1 << 28, np.float32)
    lengths = np.full(1 << 18, 1 << 10)

    def free_after(rounds, n):
        for _ in range(rounds):
            for a in (host[:n], resident[:n]):
                rows = a.reshape(-1, 4)
                pygpucoll.inclusive_sum(a, out=a, device="cuda")
                pygpucoll.reduce(rows, axis=0, out=rows[0], initial=[1, 2, 3, 4], device="cuda")
                pygpucoll.segmented_scan(a, lengths=lengths[: n >> 10], out=a, device="cuda")
                pygpucoll.linear_recurrence(0.5, rows, axis=0, out=rows, device="cuda")
        cupy.cuda.runtime.deviceSynchronize()
        return cupy.cuda.runtime.memGetInfo()[0]

    before = free_after(0, 0)
    warm = free_after(1, 1 << 28)
    print(before - warm, warm - free_after(1000, 1 << 20))
"""
ALONE = pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="needs the GPU to itself")


@ALONE
@pytest.mark.real_gpu
def test_gpu_memory_is_bounded_and_does_not_leak():
    needed, leaked = map(int, run_python(GPU_MEMORY).split())
    assert needed <= 128 << 20
    assert leaked <= 0


@ALONE
@pytest.mark.real_gpu
def test_a_full_gpu_is_a_memory_error_and_the_next_call_works():
    assert run_python(FULL_GPU).split() == ["refused", "refused", str(2**24), str(2**24)]
