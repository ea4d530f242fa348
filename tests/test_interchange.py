"""DLPack and `__cuda_array_interface__` themselves, through arrays of no known library."""

import gc
import importlib.util
import types
import weakref

import foreign
import ml_dtypes
import numpy as np
import pytest
import routes
from conftest import lacking_gpu
from foreign import DLPack, Interface, LegacyDLPack, Stream
from numpy.testing import assert_array_equal

import pygpucoll
from pygpucoll import _interchange, _library, _lifetime

pytestmark = pytest.mark.gpu
EACH_PROTOCOL = pytest.mark.parametrize("kind", [Interface, DLPack, LegacyDLPack])
TYPES = [*"?bhilBHILefdFD", ml_dtypes.bfloat16]


@pytest.fixture(autouse=True)
def _every_export_is_given_back(request):
    if not routes.EMULATED and importlib.util.find_spec("cupy") is None:
        lacking_gpu(request.config, "CuPy is not installed")
    yield
    foreign.synchronize()
    gc.collect()
    assert not foreign.exported


@EACH_PROTOCOL
def test_every_type(kind):
    for dtype in TYPES:
        a = np.array([0, 1, 0, 3, 2]).astype(dtype)
        out = kind(np.zeros_like(a))
        assert pygpucoll.inclusive_scan(kind(a), "max", out=out) is out
        assert out.read().tobytes() == np.array([0, 1, 1, 3, 3]).astype(dtype).tobytes()
        total = pygpucoll.reduce(kind(a), out=kind(np.complex128(0)))
        assert total.read() == (3 if dtype == "?" else 6)


@EACH_PROTOCOL
def test_views(kind):
    whole = np.arange(60, dtype=np.int32).reshape(6, 10)
    for a in (whole, whole.T, whole[::-1, ::-1], whole[1:, 1::3], np.broadcast_to(7, (3, 4))):
        out = kind(np.zeros(a.shape[::-1], np.int64).T[::-1])
        assert_array_equal(pygpucoll.inclusive_sum(kind(a), axis=0, out=out).read(), a.cumsum(0))


@EACH_PROTOCOL
def test_an_empty_array(kind):
    out = kind(np.ones(3))
    assert_array_equal(pygpucoll.reduce(kind(np.ones((0, 3))), axis=0, out=out).read(), [0, 0, 0])


@EACH_PROTOCOL
def test_out_is_required(kind):
    with pytest.raises(TypeError, match="pass out="):
        pygpucoll.inclusive_sum(kind(np.ones(3)))


def test_the_protocols_mix_with_each_other_and_with_small_host_arrays():
    a, out = DLPack(np.arange(6.0).reshape(3, 2)), LegacyDLPack(np.zeros((2, 2)))
    initial = np.array([[10, 0, 20]], ">i2")[:, ::-2]
    pygpucoll.segmented_reduce(a, offsets=Interface([0, 1, 3]), initial=initial, out=out)
    assert_array_equal(out.read(), [[20, 11], [26, 18]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: Interface(np.broadcast_to(np.ones(3), 3)),
        lambda: DLPack(np.ones(3), flags=foreign.READ_ONLY),
        lambda: DLPack(np.ones(3), flags=foreign.COPIED),
    ],
)
def test_a_read_only_array_can_be_read_but_not_written(make):
    assert pygpucoll.reduce(make(), out=Interface(0.0)).read() == 3
    out = make()
    with pytest.raises(ValueError, match="out is read-only"):
        pygpucoll.inclusive_sum(Interface(np.ones(3)), out=out)
    assert_array_equal(out.read(), 1)


@pytest.mark.parametrize(
    ("kind", "changes", "exception", "cause"),
    [
        (DLPack, {"major": 2}, TypeError, "DLPack 2"),
        (DLPack, {"lanes": 4}, TypeError, "4 lanes"),
        (DLPack, {"code": 10, "bits": 8}, TypeError, "code 10"),
        (DLPack, {"device_type": 10}, TypeError, "neither the CPU nor a CUDA GPU"),
        (DLPack, {"ndim": 65}, ValueError, "65 dimensions"),
        (DLPack, {"data": None}, ValueError, "no memory"),
        (DLPack, {"device": 1}, ValueError, "a is on cuda:1 but out is on cuda:0"),
        (Interface, {"mask": object()}, TypeError, "mask"),
        (Interface, {"typestr": ">f8"}, TypeError, "byte order"),
        (Interface, {"typestr": "<M8"}, TypeError, "datetime64"),
        (Interface, {"shape": (-3,)}, ValueError, "negative"),
        (Interface, {"shape": (2**40, 2**40), "strides": (0, 0)}, ValueError, "large"),
        (Interface, {"shape": (1,) * 65, "strides": None}, ValueError, "65 dimensions"),
        (Interface, {"strides": (8, 8)}, ValueError, "strides"),
        (Interface, {"stream": -1}, ValueError, "handle of a stream"),
    ],
)
def test_a_description_that_cannot_be_used(kind, changes, exception, cause):
    with pytest.raises(exception, match=cause):
        pygpucoll.inclusive_sum(kind(np.ones(3), **changes), out=Interface(np.ones(3)))


def test_an_interface_that_points_at_host_memory():
    host = np.ones(3)
    with pytest.raises(ValueError, match="no GPU owns"):
        pygpucoll.reduce(Interface(host, data=(host.ctypes.data, False)), out=Interface(0.0))


def test_mixed_devices():
    host, gpu = np.ones(3), Interface(np.ones(3))
    for a, options in [(gpu, {"out": host}), (host, {"out": gpu}), (host, {"keys": gpu})]:
        with pytest.raises(ValueError, match="mixed devices"):
            pygpucoll.segmented_scan(a, **{"keys": host} | options)
    assert_array_equal([host, gpu.read()], 1)


def test_a_cuda_array_is_never_moved(monkeypatch):
    a, out = Interface(np.ones(3)), Interface(0.0)
    for device in ("cpu", "cuda:1"):
        with pytest.raises(ValueError, match="never moved"):
            pygpucoll.reduce(a, out=out, device=device)
    monkeypatch.setenv("PYGPUCOLL_DEVICE", "cpu")
    for initial, device in enumerate([None, "cuda", "cuda:0"]):
        assert pygpucoll.reduce(a, out=out, initial=initial, device=device).read() == 3 + initial


def test_the_ways_to_name_a_stream():
    a, out, stream = DLPack(np.ones(3)), Interface(0.0), Stream()
    handle = stream.handle
    holders = [types.SimpleNamespace(cuda_stream=handle), types.SimpleNamespace(ptr=handle)]
    for initial, given in enumerate([stream, handle, np.uint64(handle), *holders, None, 0, 1, 2]):
        assert pygpucoll.reduce(a, out=out, initial=initial, stream=given).read() == 3 + initial
    assert a.streams == [handle] * 5 + [1, 1, 1, 2]
    for given, exception in [("0", TypeError), (True, TypeError), (2**64, ValueError)]:
        with pytest.raises(exception, match="stream"):
            pygpucoll.reduce(a, out=out, stream=given)


# The emulator runs streams late and in a random order, so there a missing wait shows within a few
# tries. test_gpu_streams.py holds a real GPU's streams back instead.
@pytest.mark.parametrize("late", ["a", "initial", "flags", "out"])
def test_work_is_ordered_against_the_stream_that_an_array_names(late):
    for _ in range(32):
        arrays = {"a": [1, 2], "initial": [10], "flags": [0, 0], "out": [0, 0]}
        arrays = {name: Interface(values) for name, values in arrays.items()}
        theirs, ours, target = Stream(), Stream(), arrays[late]
        target.__cuda_array_interface__["stream"] = theirs.handle
        pygpucoll.inclusive_sum(target, initial=100, out=target)
        pygpucoll.segmented_scan(**arrays, stream=ours)
        pygpucoll.inclusive_sum(target, initial=5, out=target)
        expected = {"a": [111, 214], "initial": [111, 113], "flags": [11, 12], "out": [16, 29]}
        assert_array_equal(arrays["out"].read(), expected[late])


@EACH_PROTOCOL
def test_arrays_live_until_the_work_ends_and_no_longer(kind):
    held = 0
    for _ in range(8):
        a, keys, out = kind(np.ones(500)), kind(np.arange(500) // 2), kind(np.zeros(500))
        stream, watched = Stream(), [weakref.ref(a), weakref.ref(keys)]
        pygpucoll.segmented_scan(a, keys=keys, out=out, stream=stream)
        del a, keys
        held += all(each() for each in watched)
        assert_array_equal(out.read(), [1, 2] * 250)
        gc.collect()
        assert [each() for each in watched] == [None, None]
    assert held or not routes.EMULATED  # a real GPU may finish before the call returns


class Pretender(_library.Library):
    """A library with an allocator: like CuPy if it has a current stream, else like JAX."""

    class Array(Interface):
        pass

    def __init__(self, current):
        self.current, self.requests = current, []

    def lend(self, array, stream, to_write):
        source = _library.describe(array, array.__cuda_array_interface__)
        return source, self.current, self.current is not None

    def allocate(self, like, shape, order, dtype, stream):
        self.requests.append((shape, order, dtype, stream))
        result = self.Array(np.zeros(like.like.shape if shape is None else shape, dtype))
        return result, self.lend(result, stream, True)[0]


def test_what_a_library_is_asked_to_allocate(monkeypatch):
    values, other = np.arange(24, dtype=np.int8).reshape(2, 3, 4).transpose(1, 2, 0), Stream()
    library, a = Pretender(current=0), Pretender.Array(values)
    monkeypatch.setitem(_interchange._known, Pretender.Array, library)
    assert_array_equal(pygpucoll.inclusive_scan(a, "max", axis=0).read(), values)
    assert_array_equal(pygpucoll.reduce(a, axis=1, stream=other).read(), values.sum(1))
    assert_array_equal(pygpucoll.inclusive_sum(a, stream=1).read(), values.cumsum())
    assert library.requests == [
        (None, (2, 0, 1), "int8", None),
        ((3, 2), (1, 0), "int64", other.handle),
        ((24,), None, "int64", None),
    ]


def test_a_result_is_complete_if_its_library_has_no_current_stream(monkeypatch):
    monkeypatch.setitem(_interchange._known, Pretender.Array, Pretender(current=None))
    for _ in range(8):
        a, total = Pretender.Array([1, 2, 3]), Interface(0)
        ours, theirs = Stream(), Stream()
        pygpucoll.reduce(pygpucoll.inclusive_sum(a, stream=ours), out=total, stream=theirs)
        assert total.read() == 10


class Work:
    """Stands for a mark whose work ends only when it is waited for."""

    ended = False

    def __call__(self, wait):
        self.ended |= wait
        return self.ended


def test_a_loop_far_ahead_of_the_gpu_does_not_hold_every_array():
    small, large = [Work() for _ in range(50)], [Work() for _ in range(50)]
    for one, other in zip(small, large, strict=True):
        _lifetime.hold((0, -1), one, [], 1000)
        _lifetime.hold((0, -2), other, [], 2**30)
    waited = [[work.ended for work in each] for each in (small, large)]
    for work in small + large:
        work.ended = True
    assert waited == [[False] * 50, [True] * 42 + [False] * 8]
