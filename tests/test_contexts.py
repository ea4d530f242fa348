"""Calls among CUDA's contexts: none, a second GPU's, a library's own, and those that have gone."""

import ctypes
import functools
import gc
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import cuda_driver as cuda
import foreign
import numpy as np
import pytest
import routes
from emulator import controls
from numpy.testing import assert_array_equal

import pygpucoll
from pygpucoll import _core

pytestmark = pytest.mark.gpu
EMULATOR = controls.of_package()
N = routes.sized(1_000_000, 14_000)  # several tiles, and several pieces
DATA = np.arange(N) % 7
SUMS = np.cumsum(DATA)
LARGE = 2**23  # 64 MiB of int64


def in_new_process(devices=1):
    """Runs a test where nothing has started CUDA, and no other test's context can come to harm."""

    def decorate(test):
        @functools.wraps(test)
        def start(**parameters):
            code = f"""
                import sys
                sys.path.insert(0, {str(routes.ROOT / "tests")!r})
                from test_contexts import EMULATOR, {test.__name__} as test
                test.__wrapped__(**{parameters!r})
                assert not (EMULATOR and EMULATOR.take_failure())
            """
            routes.run_python(
                code, EMULATOR_DEVICES=str(devices), PYGPUCOLL_NUM_THREADS="4", PYGPUCOLL_DEVICE=""
            )

        return pytest.mark.emulated(start) if devices > 1 else start

    return decorate


def check_staging(device="cuda"):
    before = cuda.current_context()
    assert_array_equal(pygpucoll.inclusive_sum(DATA, device=device), SUMS)
    assert cuda.current_context() == before


def check_gpu_arrays(context, **options):
    """Calls that use all that is kept: descriptors, a mailbox, the pool, and marks of their end."""
    before = cuda.current_context()
    a, out, totals = (cuda.Array(context, like) for like in (DATA, 0 * DATA, np.zeros(2, int)))
    keys = cuda.Array(context, np.arange(N) >= 10)
    pygpucoll.inclusive_sum(a, out=out, **options)
    pygpucoll.segmented_reduce(a, keys=keys, out=totals, **options)
    with pytest.raises(ValueError, match="shape"):  # once the keys have been counted
        pygpucoll.segmented_reduce(a, keys=keys, out=out, **options)
    assert cuda.current_context() == before
    assert_array_equal(out.read(), SUMS)
    assert totals.read().tolist() == [SUMS[9], SUMS[-1] - SUMS[9]]


@in_new_process()
def test_a_thread_with_no_context_is_left_with_none():
    assert pygpucoll.info()["no_gpu_reason"] is None
    assert cuda.current_context() is None
    assert not cuda.has_primary_context()
    check_staging()
    check_gpu_arrays(cuda.primary_context())
    gc.collect()
    assert pygpucoll.info()["no_gpu_reason"] is None
    assert cuda.current_context() is None


@in_new_process(devices=2)
def test_work_on_the_second_gpu_never_touches_the_first():
    assert [gpu["problem"] for gpu in pygpucoll.info()["gpus"]] == [None, None]
    check_staging("cuda:1")
    check_gpu_arrays(cuda.primary_context(1))
    with cuda.inside(cuda.primary_context(1)):
        check_staging("cuda")
    with ThreadPoolExecutor(1) as other:
        other.submit(gc.collect).result()
    assert not cuda.has_primary_context(0)
    assert routes.LIBRARY.pgc_emulator_bound_contexts() == 0  # in the pool's threads too


@in_new_process(devices=2)
def test_a_thread_keeps_its_own_context_on_another_gpu():
    with cuda.inside(cuda.new_context(0)):
        check_staging("cuda:1")
        check_gpu_arrays(cuda.primary_context(1))
    assert not cuda.has_primary_context(0)


@in_new_process(devices=2)
def test_a_stream_of_another_gpu_is_refused():
    a = cuda.Array(cuda.primary_context(1), DATA)
    with cuda.inside(cuda.primary_context(0)):
        stream = cuda.new_stream()
    for _ in range(2):  # before and after the stream's context is set up
        with pytest.raises(ValueError, match="arrays are on cuda:1 but the stream is on cuda:0"):
            pygpucoll.inclusive_sum(a, out=a, stream=stream)
        check_staging("cuda:0")
    assert_array_equal(a.read(), DATA)


@in_new_process()
def test_a_library_with_contexts_of_its_own():
    contexts = [cuda.new_context(), cuda.new_context()]
    for context in 2 * contexts:
        with cuda.inside(context):
            check_staging()
            check_gpu_arrays(context)
            stream = cuda.new_stream()
        check_gpu_arrays(context, stream=stream)
    gc.collect()
    assert not cuda.has_primary_context()
    check_staging()


@in_new_process()
def test_streams_of_two_contexts_are_ordered():
    context = cuda.new_context()
    with cuda.inside(context):
        stream = cuda.new_stream()
    a = cuda.Array(cuda.primary_context(), DATA, managed=True)
    pygpucoll.inclusive_sum(a, out=a, stream=stream)
    a.__cuda_array_interface__["stream"] = stream
    pygpucoll.inclusive_sum(a, out=a, stream=0)
    assert_array_equal(a.read(), np.cumsum(SUMS))


def mapped_bytes():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[0]) * resource.getpagesize()


@pytest.mark.parametrize("end", ["reset", "reset while current", "destroyed"])
@in_new_process()
def test_calls_go_on_after_a_context_has_ended(end):
    held = []
    for _ in range(3):
        context = cuda.new_context() if end == "destroyed" else cuda.primary_context()
        with cuda.inside(context):
            check_staging()
            check_gpu_arrays(context)
            gc.collect()
            held.append(EMULATOR and EMULATOR.live_resources())
            check_gpu_arrays(context, stream=cuda.new_stream())  # whose marks are still held
            if end == "reset while current":
                cuda.reset_primary_context()
                check_staging()
                cuda.reset_primary_context()
        if end == "reset":
            cuda.reset_primary_context()
        if end == "destroyed":
            cuda.destroy_context(context)
        gc.collect()
        assert not cuda.has_primary_context()
    check_staging()
    if EMULATOR:  # a real GPU cannot count what is left over
        assert len(set(held)) == 1


def managed_dlpack(array):
    """As DLPack prescribes for managed memory, with a device number of 0."""
    lent = foreign.DLPack.__new__(foreign.DLPack)
    lent.like, lent.base, lent.offset = array.like, array.address, 0
    lent.major, lent.flags, lent.changes, lent.streams = 1, 0, {"device_type": 13}, []
    return lent


@pytest.mark.parametrize("device", [0, pytest.param(1, marks=pytest.mark.emulated)])
@in_new_process(devices=2 if routes.EMULATED else 1)
def test_managed_memory_is_on_the_gpu_that_its_pointer_names(device):
    context = cuda.primary_context(device)
    a, out = cuda.Array(context, DATA, managed=True), cuda.Array(context, 0 * DATA)
    pygpucoll.inclusive_sum(managed_dlpack(a), out=out, device=f"cuda:{device}")
    assert_array_equal(out.read(), SUMS)
    assert cuda.has_primary_context(0) == (device == 0)
    gc.collect()  # its deleter is Python code, which must run before Python ends
    assert not foreign.exported


@in_new_process()
def test_the_cpu_takes_over_from_a_failed_context():
    check_staging()
    with cuda.inside(cuda.primary_context()):
        cuda.fail_context()
    assert_array_equal(pygpucoll.inclusive_sum(np.ones(LARGE, int)), np.arange(1, LARGE + 1))
    with pytest.raises(RuntimeError, match="CUDA failed"):
        pygpucoll.inclusive_sum(DATA, device="cuda")
    assert "CUDA failed" in pygpucoll.info()["no_gpu_reason"]


@in_new_process()
def test_the_cpu_takes_over_in_a_thread_whose_context_was_destroyed():
    context = cuda.new_context()
    cuda.call("cuCtxPushCurrent", ctypes.c_void_p(context))
    check_staging()
    with ThreadPoolExecutor(1) as other:
        other.submit(cuda.destroy_context, context).result()
    assert_array_equal(pygpucoll.inclusive_sum(np.ones(LARGE, int)), np.arange(1, LARGE + 1))
    check_staging("cuda:0")


@pytest.mark.emulated
@in_new_process()
def test_the_cpu_takes_over_whenever_the_gpu_fails():
    a, expected = np.ones(LARGE, int), np.arange(1, LARGE + 1)
    # The first is as CUDA starts. The others are past the calls whose failure does no harm, after
    # which the emulator would have to scan it all.
    for number in [1, *range(20, 26), 150, 400, 1000]:
        out = np.zeros_like(a)
        EMULATOR.fail_call(number)
        pygpucoll.inclusive_sum(a, out=out)
        assert not EMULATOR.fail_call(0)
        assert np.array_equal(out, expected), f"fault {number}"
        check_staging()

    EMULATOR.fail_call(1000)
    scanned = pygpucoll.segmented_scan(a, flags=expected % 4 == 1)
    assert not EMULATOR.fail_call(0)
    assert (scanned.reshape(-1, 4) == [1, 2, 3, 4]).all()

    out = np.zeros_like(a)
    EMULATOR.fail_call(1000)
    with pytest.raises((MemoryError, RuntimeError)):
        pygpucoll.inclusive_sum(a, out=out, device="cuda")
    assert (out[0], out[-1]) == (1, 0)  # so that fault did come midway


@in_new_process()
def test_an_input_that_out_overwrites_is_not_staked_on_the_gpu():
    a = np.ones(LARGE + 1, int)
    pygpucoll.inclusive_sum(a, out=a)
    assert_array_equal(a, np.arange(1, LARGE + 2))
    a[:] = 1
    pygpucoll.inclusive_scan(a[1:], include_initial=True, out=a)
    assert_array_equal(a, np.arange(LARGE + 1))
    assert not cuda.has_primary_context()


@in_new_process()
def test_info_says_when_cuda_has_no_room_to_start():
    if EMULATOR:
        EMULATOR.fail_call(1)
    else:
        limit = max(6 << 30, mapped_bytes() + (1 << 30))
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    assert "ulimit -v" in pygpucoll.info()["no_gpu_reason"]


@pytest.mark.emulated
@in_new_process()
def test_a_fork_that_is_under_way_when_cuda_starts():
    libc = ctypes.PyDLL(None)
    start_cuda = ctypes.CFUNCTYPE(ctypes.c_int)(_core.count_gpus)
    assert libc["__register_atfork"](start_cuda, None, None, None) == 0
    if libc.fork() == 0:
        os._exit("spawn" not in str(pygpucoll.info()["no_gpu_reason"]))
    assert os.wait()[1] == 0
