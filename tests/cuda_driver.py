"""CUDA's driver, real or emulated. Unlike an array library, it makes no context unasked."""

import contextlib
import ctypes as c
import functools

import numpy as np
import routes

# The real library keeps older functions under these plain names.
RENEWED = {"cuCtxCreate", "cuCtxDestroy", "cuCtxPushCurrent", "cuCtxPopCurrent", "cuMemGetInfo"}
RENEWED |= {"cuDevicePrimaryCtxReset", "cuMemAlloc"}
TRAP = b".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry fail() { trap; }\n"


@functools.cache
def library():
    if routes.EMULATED:
        return routes.LIBRARY
    driver = c.CDLL("libcuda.so.1")
    assert driver.cuInit(0) == 0
    return driver


def attempt(name, *arguments):
    suffix = "_v2" if name in RENEWED and not routes.EMULATED else ""
    return getattr(library(), name + suffix)(*arguments)


def call(name, *arguments):
    code = attempt(name, *arguments)
    assert code == 0, f"{name} gave {code}"


def handle_from(name, *arguments):
    handle = c.c_void_p()
    call(name, c.byref(handle), *arguments)
    return handle.value


def current_context():
    return handle_from("cuCtxGetCurrent")


def primary_context(device=0):
    return handle_from("cuDevicePrimaryCtxRetain", device)


def has_primary_context(device=0):
    flags, active = c.c_uint(), c.c_int()
    call("cuDevicePrimaryCtxGetState", device, c.byref(flags), c.byref(active))
    return bool(active.value)


def reset_primary_context(device=0):
    call("cuDevicePrimaryCtxReset", device)


def new_context(device=0):
    """It is not left current."""
    handle_from("cuCtxCreate", 0, device)
    return handle_from("cuCtxPopCurrent")


def destroy_context(context):
    call("cuCtxDestroy", c.c_void_p(context))


@contextlib.contextmanager
def inside(context):
    call("cuCtxPushCurrent", c.c_void_p(context))
    yield context
    assert handle_from("cuCtxPopCurrent") == context


def fail_context():
    """Leaves the current context as a failed assertion in a kernel would."""
    if routes.EMULATED:
        routes.LIBRARY.pgc_emulator_fail_context()
        return
    module = c.c_void_p(handle_from("cuModuleLoadData", TRAP))
    kernel = c.c_void_p(handle_from("cuModuleGetFunction", module, b"fail"))
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    assert attempt("cuCtxSynchronize") != 0


def new_stream():
    return handle_from("cudaStreamCreateWithFlags" if routes.EMULATED else "cuStreamCreate", 1)


def synchronize():
    call("cudaDeviceSynchronize" if routes.EMULATED else "cuCtxSynchronize")


def free_bytes():
    free, total = c.c_size_t(), c.c_size_t()
    call("cuMemGetInfo", c.byref(free), c.byref(total))
    return free.value


class Array:
    """A copy of a dense array in `context`, which frees it in the end."""

    def __init__(self, context, like, managed=False):
        self.context, self.like, self.size = context, like, c.c_size_t(like.nbytes)
        with inside(context):
            if managed and not routes.EMULATED:
                self.address = handle_from("cuMemAllocManaged", self.size, 1)
            else:
                allocate = "cudaMalloc" if routes.EMULATED else "cuMemAlloc"
                self.address = handle_from(allocate, self.size)
        self.copy(self.address, like.ctypes.data)
        view = routes.InterfaceArray(self, 0, like)
        self.__cuda_array_interface__ = view.__cuda_array_interface__

    def copy(self, to, source):
        with inside(self.context):
            synchronize()
            if routes.EMULATED:
                routes.LIBRARY.pgc_emulator_copy(c.c_void_p(to), c.c_void_p(source), self.size)
            else:
                call("cuMemcpy", c.c_void_p(to), c.c_void_p(source), self.size)
            synchronize()

    def read(self):
        content = np.empty_like(self.like)
        self.copy(content.ctypes.data, self.address)
        return content
