"""The ways that a call can run. Each takes NumPy arrays and gives NumPy arrays."""

import ctypes
import functools
import inspect
import os
import subprocess
import sys
import tempfile
import textwrap
import weakref
from pathlib import Path

import numpy as np
import reference
from numpy.lib.array_utils import byte_bounds

import pygpucoll
from pygpucoll import _core

ROOT = Path(__file__).resolve().parent.parent
INSTRUCTION_SETS = ("avx512", "avx2", "portable")
LIBRARY = ctypes.CDLL(_core.__file__)
EMULATED = hasattr(LIBRARY, "pgc_emulator_allocate")
GUARD = 256  # bytes on either side of a GPU array, which no call may write


def sized(usual, emulated):
    """A size that the kernel emulator can afford, when it is the one that runs."""
    return emulated if EMULATED else usual


@functools.cache
def why_no_gpu():
    """The reason that no GPU can be used, or None if one can."""
    try:
        pygpucoll.reduce(np.ones(1), device="cuda")
    except RuntimeError as error:
        return str(error)
    return None


def run_python(code, *arguments, timeout=120, **environment):
    """Runs code in a new process that imports this same build, and returns what it printed."""
    paths = [str(Path(pygpucoll.__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
    with tempfile.TemporaryDirectory() as folder:
        finished = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(paths), **environment},
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


class Route:
    """The public functions, forced onto one device."""

    def __init__(self, name, device):
        self.name, self.device = name, device

    def __getattr__(self, function):
        return functools.partial(self.call, getattr(pygpucoll, function))

    def call(self, function, *arguments, **options):
        return function(*arguments, device=self.device, **options)

    def check(self, function, *arguments, **options):
        """Asserts that a call on exactly representable data gives the reference's result."""
        expected = getattr(reference, function)(*arguments, **options)
        result = getattr(self, function)(*arguments, **options)
        call = inspect.signature(getattr(pygpucoll, function)).bind(*arguments, **options)
        reference.assert_matches(result, expected, call.arguments.get("op"), describe(call))
        return result


def describe(call):
    def brief(value):
        if isinstance(value, np.ndarray):
            return f"{value.dtype}{list(value.shape)} with strides {value.strides}"
        return repr(value)[:80]

    return ", ".join(f"{name}={brief(value)}" for name, value in call.arguments.items())


class InterfaceArray:
    """A GPU array of no known library."""

    def __init__(self, memory, offset, like):
        self.memory, self.dtype = memory, like.dtype
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": like.shape,
            "strides": like.strides,
            "typestr": like.dtype.str,
            "data": (memory.address + offset if like.size else 0, not like.flags.writeable),
        }


class EmulatedMemory:
    def __init__(self, content):
        LIBRARY.pgc_emulator_allocate.restype = ctypes.c_void_p
        self.size = content.size
        self.address = LIBRARY.pgc_emulator_allocate(ctypes.c_size_t(self.size))
        weakref.finalize(self, LIBRARY.pgc_emulator_free, ctypes.c_void_p(self.address))
        self.copy(self.address, content.ctypes.data)

    def copy(self, to, source):
        LIBRARY.pgc_emulator_copy(
            ctypes.c_void_p(to), ctypes.c_void_p(source), ctypes.c_size_t(self.size)
        )

    def read(self):
        content = np.empty(self.size, np.uint8)
        self.copy(content.ctypes.data, self.address)
        return content

    def view(self, offset, like):
        return InterfaceArray(self, offset, like)


class CupyMemory:
    def __init__(self, content):
        import cupy

        self.bytes = cupy.asarray(content)
        self.address = self.bytes.data.ptr

    def read(self):
        return self.bytes.get()

    def view(self, offset, like):
        on_grid = all(step % like.itemsize == 0 for step in (offset, *like.strides))
        if not on_grid:  # CuPy cannot describe such an array through DLPack
            return InterfaceArray(self, offset, like)
        return type(self.bytes)(like.shape, like.dtype, self.bytes.data + offset, like.strides)


def bytes_at(low, high):
    return np.frombuffer((ctypes.c_char * (high - low)).from_address(low), np.uint8)


class Mirror:
    """A range of host memory, copied to the GPU at the same place on the 256-byte grid."""

    def __init__(self, low, high):
        self.low, self.high, self.start = low, high, GUARD + low % GUARD
        self.sent = np.full(self.start + high - low + GUARD, 0xA5, np.uint8)
        self.sent[self.start : -GUARD] = bytes_at(low, high)
        self.memory = (EmulatedMemory if EMULATED else CupyMemory)(self.sent)

    def holds(self, array):
        return self.low <= span(array)[0] and span(array)[1] <= self.high

    def offset(self, array):
        return self.start + array.ctypes.data - self.low if array.size else GUARD

    def finish(self, out):
        """Brings `out` back if it lies here, and asserts that no other byte was written."""
        received = self.memory.read()
        if isinstance(out, np.ndarray) and out.size and out.flags.writeable and self.holds(out):
            place = {"offset": self.offset(out), "strides": out.strides}
            out[...] = np.ndarray(out.shape, out.dtype, received, **place)
            np.ndarray(out.shape, out.dtype, self.sent, **place)[...] = out
        assert np.array_equal(received, self.sent), "GPU memory outside `out` was written"


def span(array):
    return byte_bounds(array) if array.size else (array.ctypes.data, array.ctypes.data)


def mirror(arrays):
    """One Mirror for each group of arrays that overlap."""
    ranges = []
    for low, high in sorted(map(span, arrays)):
        if ranges and low <= ranges[-1][1]:
            ranges[-1][1] = max(ranges[-1][1], high)
        else:
            ranges.append([low, high])
    return [Mirror(low, high) for low, high in ranges]


def native(value):
    if isinstance(value, np.ndarray) and not value.dtype.isnative:
        return value.astype(value.dtype.newbyteorder("="))
    return value


class ResidentRoute(Route):
    """Moves each NumPy array to the GPU with its strides, alignment and overlaps.

    Other arguments, and those named in `on_host`, are passed as they are.
    """

    def __init__(self):
        super().__init__("resident", None)
        self.on_host = set()

    def call(self, function, *arguments, **options):
        given = options.get("out")
        host = dict(enumerate(arguments)) | options
        data = 1 if function is pygpucoll.linear_recurrence else 0
        host[data] = np.asarray(host[data])
        host = {name: native(value) for name, value in host.items()}
        if given is None and (EMULATED or not all(map(is_aligned, host.values()))):
            host["out"] = blank_result(function, arguments, options, host[data])
        result = self.call_on_gpu(function, host, len(arguments))
        if given is None:
            return result[()]
        if result is not given:
            given[...] = result
        return given

    def call_on_gpu(self, function, host, positional):
        arrays = {
            name: value
            for name, value in host.items()
            if isinstance(value, np.ndarray) and name not in self.on_host
        }
        mirrors, moved = mirror(arrays.values()), dict(host)
        for name, array in arrays.items():
            home = next(each for each in mirrors if each.holds(array))
            moved[name] = home.memory.view(home.offset(array), array)
        try:
            result = function(*[moved.pop(place) for place in range(positional)], **moved)
        finally:
            for each in mirrors:
                each.finish(host.get("out"))
        if host.get("out") is None:
            return result.get()
        assert result is moved["out"]
        return host["out"]


def is_aligned(value):
    if not isinstance(value, np.ndarray):
        return True
    return all(step % value.itemsize == 0 for step in (value.ctypes.data, *value.strides))


def blank_result(function, arguments, options, data):
    """Arrays of no known library need `out`. The CPU route tells its shape and type."""
    try:
        like = np.asarray(function(*arguments, device="cpu", **options))
    except (TypeError, ValueError):  # the GPU route must find the fault by itself
        like = data
    return np.full(like.shape, 77, like.dtype)
