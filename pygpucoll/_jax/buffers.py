"""The other side of csrc/xla: a call on XLA's own buffers and stream, while a program runs."""

import atexit
import functools
import json
from typing import Any

import jax
import numpy as np

from pygpucoll import _core
from pygpucoll._gradients import users
from pygpucoll._gradients.backward import Backward, execute_backward
from pygpucoll._gradients.calls import Call, Operands, Shape, execute, is_array
from pygpucoll._types import Array

# It names the form of the attribute too, which programs in JAX's persistent cache hold.
TARGET = "pygpucoll_1"

Placed = tuple[int, Shape]  # an address and a shape


class _Buffer:
    __slots__ = ("address", "dtype", "shape", "strides")

    def __init__(
        self, address: int, shape: Shape, dtype: np.dtype[Any], strides: Shape | None = None
    ) -> None:
        self.address, self.shape, self.dtype, self.strides = address, shape, dtype, strides

    def interface(self, typestr: str) -> dict[str, Any]:
        return {
            "shape": self.shape,
            "strides": self.strides,
            "typestr": typestr,
            "data": (self.address, False),
            "version": 3,
        }


class _GpuBuffer(_Buffer):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self.interface(self.dtype.str)

    def squeeze(self, axis: int) -> "_GpuBuffer":
        shape = self.shape[:axis] + self.shape[axis:][1:]
        return _GpuBuffer(self.address, shape, self.dtype)

    def __getitem__(self, index: Any) -> "_GpuBuffer":
        """NumPy works out a slice's place, which reads no memory."""
        view = _on_host(self.address, self.shape, self.dtype)[index]
        address = view.__array_interface__["data"][0] if view.size else self.address
        return _GpuBuffer(address, view.shape, self.dtype, view.strides)


class _HostBuffer(_Buffer):
    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self.interface(f"|V{self.dtype.itemsize}")  # bfloat16 has no type string


def _on_host(address: int, shape: Shape, dtype: np.dtype[Any]) -> Array:
    if 0 in shape:  # it may have no address
        return np.empty(shape, dtype)
    return np.asarray(_HostBuffer(address, shape, dtype)).view(dtype)


def _spell(operand: Array) -> Any:
    if is_array(operand):
        return operand.dtype.name
    return [operand.real, operand.imag] if isinstance(operand, complex) else operand


def describe(call: Call, operands: tuple[Array, ...], results: list[str], types: Any = None) -> str:
    """The attribute: all that the handler needs beyond addresses and shapes.

    With `types`, it is that of the recurrence's fused gradient.
    """
    return json.dumps([call, [_spell(each) for each in operands], results, types])


@functools.lru_cache(maxsize=4096)
def _read(text: str) -> tuple[Call, list[Any], list[np.dtype[Any]], Any]:
    def read(operand: Any) -> Any:
        if isinstance(operand, str):
            return jax.numpy.dtype(operand)
        return complex(*operand) if isinstance(operand, list) else operand

    (kind, op, axes, *rest), operands, results, types = json.loads(text)
    return Call(kind, op, tuple(axes), *rest), [*map(read, operands)], [*map(read, results)], types


def _run(text: str, inputs: list[Placed], outputs: list[Placed], stream: int | None) -> None:
    call, kinds, results, types = _read(text)
    wrap, given = _on_host if stream is None else _GpuBuffer, iter(inputs)
    operands = [wrap(*next(given), kind) if isinstance(kind, np.dtype) else kind for kind in kinds]
    out = [wrap(*placed, dtype) for placed, dtype in zip(outputs, results, strict=True)]
    placing: dict[str, Any] = {"device": "cpu"} if stream is None else {"stream": stream}
    if types:
        execute_backward(call, Backward(*operands), types, out, **placing)
    elif call.op.startswith(users.PREFIX):
        users.execute(call, operands, out, **placing)
    else:
        execute(call, Operands(*operands), out=out[0], **placing)


_for_cpu, _for_gpu, _wait_for_handlers = _core.xla_handlers(_run)
jax.ffi.register_ffi_target(TARGET, _for_cpu, platform="cpu")
jax.ffi.register_ffi_target(TARGET, _for_gpu, platform="CUDA")
atexit.register(_wait_for_handlers)
atexit.register(jax.effects_barrier)  # it runs first, so that a program which prints may finish
