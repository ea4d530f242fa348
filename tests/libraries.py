"""CuPy, PyTorch and JAX behind one interface, for tests on a real GPU."""

import functools
import importlib
import os

import ml_dtypes
import numpy as np
from conftest import lacking_gpu

# Or JAX takes most of the GPU's memory for itself.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

SPIN = """
extern "C" __global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}
"""


class CuPy:
    def __init__(self, cupy):
        self.module, self.type = cupy, cupy.ndarray
        self.spin = cupy.RawKernel(SPIN, "spin")
        self.synchronize = cupy.cuda.runtime.deviceSynchronize

    def array(self, values):
        array = self.module.asarray(values)
        self.synchronize()
        return array

    def read(self, array):
        self.synchronize()
        return array.get()

    def strides(self, array):
        return tuple(step // array.itemsize for step in array.strides)

    def memory_in_use(self):
        return self.module.get_default_memory_pool().used_bytes()

    def stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def using(self, stream):
        return stream

    def handle(self, stream):
        return stream.ptr

    def is_idle(self, stream):
        return stream.done

    def hold_back(self, cycles):
        self.spin((1,), (1,), (np.int64(cycles),))

    def copy(self, to, source):
        to.data.copy_from_device_async(source.data, source.nbytes)

    def empty_like(self, array):
        return self.module.empty_like(array)

    def capture(self, function):
        """Returns the function's result, and a function that replays its work."""
        with self.stream() as stream:
            stream.begin_capture()
            try:
                result = function()
            finally:
                graph = stream.end_capture()
        return result, functools.partial(graph.launch, stream)


class Torch:
    def __init__(self, torch):
        self.module, self.type = torch, torch.Tensor
        self.synchronize, self.memory_in_use = torch.cuda.synchronize, torch.cuda.memory_allocated
        self.stream, self.using = torch.cuda.Stream, torch.cuda.stream
        self.empty_like = torch.empty_like

    def array(self, values):
        values = np.array(values)
        if values.dtype == ml_dtypes.bfloat16:
            return self.array(values.view(np.int16)).view(self.module.bfloat16)
        array = self.module.from_numpy(values).cuda()
        self.synchronize()
        return array

    def read(self, array):
        self.synchronize()
        if array.dtype == self.module.bfloat16:
            return self.read(array.view(self.module.int16)).view(ml_dtypes.bfloat16)
        return array.cpu().numpy()

    def strides(self, array):
        return array.stride()

    def handle(self, stream):
        return stream.cuda_stream

    def is_idle(self, stream):
        return stream.query()

    def hold_back(self, cycles):
        self.module.cuda._sleep(cycles)

    def copy(self, to, source):
        to.copy_(source)

    def capture(self, function):
        graph = self.module.cuda.CUDAGraph()
        with self.module.cuda.graph(graph):
            result = function()
        return result, graph.replay


class Jax:
    def __init__(self, jax):
        self.module, self.type, self.read = jax, jax.Array, np.asarray
        self.device = jax.devices("gpu")[0]

    def array(self, values):
        return self.module.device_put(np.array(values), self.device)


@functools.cache
def _load(name):
    return {"cupy": CuPy, "torch": Torch, "jax": Jax}[name](importlib.import_module(name))


def load(name, config):
    try:
        library = _load(name)
        library.array([0])
    except (ImportError, RuntimeError, AssertionError) as error:
        lacking_gpu(config, f"{name} cannot use the GPU: {error}")
    return library
