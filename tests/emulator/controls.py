"""The controls of a library that was linked with the emulator."""

import contextlib
import ctypes

import numpy as np

SIGNATURES = {
    "pgc_emulator_schedule": (None, [ctypes.c_uint64, ctypes.c_uint]),
    "pgc_emulator_take_failure": (ctypes.c_char_p, []),
    "pgc_emulator_fail_call": (ctypes.c_int64, [ctypes.c_int64]),
    "pgc_emulator_live_resources": (ctypes.c_size_t, []),
}


class Emulator:
    def __init__(self, path):
        # The library also exports the CUDA runtime's functions, for streams and events.
        self.library = ctypes.CDLL(str(path))
        for name, (result, arguments) in SIGNATURES.items():
            function = getattr(self.library, name)
            function.restype, function.argtypes = result, arguments

    def schedule(self, seed, resident_blocks=0):
        """Seeds the order of lanes, blocks and streams. By default a few blocks are resident."""
        self.library.pgc_emulator_schedule(seed, resident_blocks)

    def take_failure(self):
        """Finishes queued work. Gives the first misuse of the GPU since the last call, or ""."""
        return self.library.pgc_emulator_take_failure().decode()

    def fail_call(self, number):
        """Makes that CUDA call or host allocation fail, counted from now; 0 for none.

        Gives whether the fault that was asked for before is still to come.
        """
        return self.library.pgc_emulator_fail_call(number) > 0

    def live_resources(self):
        return self.library.pgc_emulator_live_resources()

    @contextlib.contextmanager
    def pinned(self, array: np.ndarray):
        """Pins a contiguous array for the length of a `with` block."""
        address = ctypes.c_void_p(array.ctypes.data)
        assert self.library.cudaHostRegister(address, ctypes.c_size_t(array.nbytes), 0) == 0
        try:
            yield array
        finally:
            self.library.cudaHostUnregister(address)


def of_package():
    """The emulator inside pygpucoll, or None if this is an ordinary build."""
    from pygpucoll import _core

    emulated = hasattr(ctypes.CDLL(_core.__file__), "pgc_emulator_schedule")
    return Emulator(_core.__file__) if emulated else None
