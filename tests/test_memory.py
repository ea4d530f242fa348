"""Calls leak nothing, and need little memory beyond their result."""

import contextlib
import gc
import sys

import numpy as np
import pytest
from routes import run_python

import pygpucoll

pytestmark = pytest.mark.large


def test_no_references_leak(host_route):
    a, out, initial = np.ones((6, 4), np.float32), np.ones((6, 4)), np.ones(4, np.int8)
    lengths, words, listed = np.array([2, 4]), np.array(list("aabbcc")), [0, 2, 6]
    watched = [a, out, initial, lengths, words, listed, a.dtype, out.dtype, initial.dtype, np.add]

    def calls():
        host_route.inclusive_scan(a, np.add, axis=0, initial=initial, out=out, dtype=a.dtype)
        host_route.inclusive_sum(a, axis=0, initial=1.5, include_initial=True)
        host_route.exclusive_sum(out, axis=0, out=out[::-1], dtype=np.int8)
        host_route.reduce(listed, dtype=out.dtype)
        host_route.segmented_scan(a, keys=words, initial=initial)
        host_route.segmented_reduce(a, offsets=listed)
        host_route.linear_recurrence(initial, a, axis=0, initial=initial)
        for fault in [{"op": "and"}, {"axis": 5}, {"out": initial}, {"initial": lengths}]:
            with contextlib.suppress(TypeError, ValueError):
                host_route.segmented_scan(a, lengths=lengths, **fault)
        with contextlib.suppress(ValueError):
            host_route.segmented_scan(a, offsets=lengths, initial=initial, out=out)

    def census(rounds):
        for _ in range(rounds):
            calls()
        gc.collect()
        return np.array([sys.getallocatedblocks(), *map(sys.getrefcount, watched)])

    before = census(30)
    assert np.abs(census(200) - before).max() < 100  # a leak of one in each round would be 200


LEAKS = """
    import contextlib, sys
    import numpy as np
    import pygpucoll

    xp = __import__(sys.argv[1])
    a = xp.ones((20_000, 5), np.float32)
    keys, lengths = xp.arange(len(a)) // 2, xp.full(10_000, 2)

    def used_after(rounds):
        for _ in range(rounds):
            pygpucoll.inclusive_sum(a, axis=0, out=a[::-1], initial=[1, 2, 3, 4, 5])
            pygpucoll.reduce(a, axis=0, dtype=np.int16)
            pygpucoll.segmented_scan(a, "max", lengths=lengths)
            pygpucoll.segmented_reduce(a, keys=keys)
            pygpucoll.linear_recurrence(0.5, a, axis=0)
            with contextlib.suppress(ValueError):
                pygpucoll.segmented_scan(a, lengths=lengths[1:])
        with open("/proc/self/statm") as statm:
            return int(statm.read().split()[1]) * 4096

    before = used_after(30)
    print(used_after(300) - before)
"""


def test_no_host_memory_leaks(device_route):
    library = "cupy" if device_route.name == "resident" else "numpy"
    growth = int(run_python(LEAKS, library, PYGPUCOLL_DEVICE=device_route.device or "cpu"))
    assert growth < 2 << 20  # 7 KiB a round, and far less than any of its buffers


PEAK = """
    import resource, sys
    import numpy as np
    import pygpucoll

    n = int(sys.argv[1])
    a, out = np.ones(n, np.int8), np.ones(n, np.int16)
    pygpucoll.reduce(a[:9])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert pygpucoll.reduce(a) == n
    pygpucoll.inclusive_sum(a, dtype=np.float64, out=out.view(np.float16), reverse=True)
    pygpucoll.inclusive_sum(out, out=out)
    pygpucoll.inclusive_sum(a.reshape(-1, 8).T, axis=1, out=out.reshape(-1, 8).T)
    pygpucoll.segmented_scan(a, offsets=[0, 5, n], out=out)
    pygpucoll.segmented_scan(out, keys=a, out=out)
    rows, out = a.reshape(-1, 8), out.view(np.float16).reshape(-1, 8)
    pygpucoll.linear_recurrence(np.zeros(8), rows, axis=0, out=out)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


def test_no_call_makes_a_full_size_temporary(host_route):
    n = 2**24 if host_route.device == "cpu" else 2**27  # more bytes than the route's own buffers
    kibibytes = run_python(PEAK, n, PYGPUCOLL_DEVICE=host_route.device, PYGPUCOLL_NUM_THREADS="4")
    assert int(kibibytes) * 1024 < n


CAPPED = """
    import resource, sys
    import numpy as np
    import pygpucoll

    source = np.memmap(sys.argv[1], ">i4", "r")
    target = np.memmap(sys.argv[2], ">f8", "w+", shape=source.shape)
    # Start the threads and the device first: their stacks and buffers do not grow with the file.
    pygpucoll.inclusive_sum(source[: 1 << 22], out=target[: 1 << 22])

    # RLIMIT_DATA counts private writable memory, and so not the files' shared mappings.
    with open("/proc/self/status") as status:
        in_use = next(int(line.split()[1]) << 10 for line in status if line.startswith("VmData"))
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + source.nbytes // 2,) * 2)
    try:
        np.empty(source.shape, source.dtype)
    except MemoryError:
        print("capped")
    assert pygpucoll.inclusive_sum(source, out=target) is target
    target.flush()
"""


def test_a_memmap_scans_into_another_under_a_cap_on_memory(host_route, tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    a = np.random.default_rng(0).integers(0, 100, 1 << 24, np.int32)
    a.astype(">i4").tofile(source)
    settings = {"PYGPUCOLL_DEVICE": host_route.device, "PYGPUCOLL_NUM_THREADS": "4"}
    assert run_python(CAPPED, source, target, **settings) == "capped\n"
    assert np.array_equal(np.fromfile(target, ">f8"), a.cumsum())
    source.unlink()
    target.unlink()


def test_a_result_too_large_for_memory(host_route):
    with pytest.raises(MemoryError):
        host_route.inclusive_sum(np.broadcast_to(np.float32(1), 2**48))
    assert pygpucoll.inclusive_sum([1, 2], device=host_route.device).tolist() == [1, 3]
