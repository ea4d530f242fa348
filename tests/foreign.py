"""GPU arrays of no known library, and streams for them, on a GPU or in the emulator."""

import ctypes as c

import numpy as np
import routes

CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "c": 5, "b": 6}  # "V" is bfloat16
READ_ONLY, COPIED = 1, 2
Deleter = c.CFUNCTYPE(None, c.c_void_p)
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Legacy(c.Structure):
    _fields_ = (("tensor", Tensor), ("context", c.c_void_p), ("deleter", Deleter))


class Versioned(c.Structure):
    _fields_ = (
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )


class OnGpu:
    """A copy of a NumPy view, with its strides."""

    def __init__(self, like):
        self.like = like = np.asarray(like)
        self.mirror = routes.Mirror(*routes.span(like))
        self.base, self.offset = self.mirror.memory.address, self.mirror.offset(like)

    def read(self):
        synchronize()
        content, like = self.mirror.memory.read(), self.like
        return np.ndarray(like.shape, like.dtype, content, self.offset, like.strides)


class Interface(OnGpu):
    def __init__(self, like, **changes):
        super().__init__(like)
        self.dtype = self.like.dtype
        view = routes.InterfaceArray(self.mirror.memory, self.offset, self.like)
        self.__cuda_array_interface__ = view.__cuda_array_interface__ | changes


# Each export that has not been given back: its address, to its struct and its array.
exported = {}


@Deleter
def give_back(address):
    del exported[address]


class DLPack(OnGpu):
    def __init__(self, like, major=1, flags=0, **changes):
        super().__init__(like)
        self.major, self.flags, self.changes, self.streams = major, flags, changes, []

    def tensor(self):
        like, numbers = self.like, c.c_int64 * self.like.ndim
        steps = [step // like.itemsize for step in like.strides]
        fields = {"data": self.base, "byte_offset": self.offset, "device_type": 2}
        fields |= {"code": CODES[like.dtype.kind], "bits": 8 * like.itemsize, "lanes": 1}
        fields |= {"ndim": like.ndim, "shape": numbers(*like.shape)}
        fields |= {} if like.flags.c_contiguous else {"strides": numbers(*steps)}
        return Tensor(**fields | self.changes)

    def export(self, managed, name, stream):
        self.streams.append(stream)
        exported[c.addressof(managed)] = managed, self
        return new_capsule(c.addressof(managed), name, None)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        assert max_version[0] == 1
        managed = Versioned(self.major, 0, None, give_back, self.flags, self.tensor())
        return self.export(managed, b"dltensor_versioned", stream)


class LegacyDLPack(DLPack):
    def __dlpack__(self, *, stream=None):
        return self.export(Legacy(self.tensor(), None, give_back), b"dltensor", stream)


class Stream:
    """One that does not wait for the default stream."""

    def __init__(self):
        if routes.EMULATED:
            handle = c.c_void_p()
            assert routes.LIBRARY.cudaStreamCreateWithFlags(c.byref(handle), 1) == 0
            self.handle = handle.value
        else:
            import cupy

            self.owner = cupy.cuda.Stream(non_blocking=True)
            self.handle = self.owner.ptr
            synchronize()  # the uploads so far were on the default stream

    def __cuda_stream__(self):
        return 0, self.handle

    def __del__(self):
        if routes.EMULATED:
            routes.LIBRARY.cudaStreamDestroy(c.c_void_p(self.handle))


def synchronize():
    if routes.EMULATED:
        assert routes.LIBRARY.cudaDeviceSynchronize() == 0
    else:
        import cupy

        cupy.cuda.runtime.deviceSynchronize()
