"""What the extension module asks of an array library, and the two protocols that serve any."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

DLPACK_VERSION = (1, 0)
DLPACK_ON_GPU = (2, 13)  # CUDA memory, and managed memory
LEGACY_STREAM = 1
PER_THREAD_STREAM = 2


class Description(NamedTuple):
    """CUDA memory, as `__cuda_array_interface__` describes it."""

    owner: object
    address: int
    read_only: bool
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None


# An array's memory, in a form that the extension reads: a NumPy array, a Description or a DLPack
# capsule. It keeps the memory alive.
Source: TypeAlias = object

# The source; the stream on which the array's library is working on it, if any; and whether that is
# the library's current stream, which also orders its memory pool.
Loan: TypeAlias = tuple[Source, int | None, bool]

Axes: TypeAlias = tuple[int, ...] | None


class Library:
    def lend(self, array: Any, stream: int | None, to_write: bool) -> Loan:
        """Expose an array to work on `stream`, which is None if this array is to choose it."""
        raise NotImplementedError

    def allocate(
        self, like: Any, shape: Axes, order: Axes, dtype: str, stream: int | None
    ) -> tuple[Any, Source]:
        """Make an array on the device of `like`, and return it with its source.

        `shape` is None if both the shape and the type are those of `like`. `order` lists the axes,
        slowest first, and is None for C order. `stream` is None for the current one.
        """
        raise TypeError(
            f"pass out=: a new {type(like).__name__} cannot be made for the result, "
            "only a CuPy, PyTorch or JAX array"
        )


def export(array: Any, stream: int | None) -> Source:
    """A DLPack capsule, versioned unless the array's library is too old for that."""
    try:
        return array.__dlpack__(stream=stream, max_version=DLPACK_VERSION)
    except TypeError:
        return array.__dlpack__(stream=stream)


class DLPack(Library):
    def lend(self, array: Any, stream: int | None, to_write: bool) -> Loan:
        # The array's library orders the stream after its own work. DLPack does not allow a 0.
        stream = stream or LEGACY_STREAM
        return export(array, stream), stream, False


def describe(array: Any, interface: dict[str, Any]) -> Description:
    if interface.get("mask") is not None:
        raise TypeError("a CUDA array with a mask is not supported: fill the masked elements first")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and str(getattr(array, "dtype", "")) == "bfloat16":
        dtype = array.dtype  # which a type string has no letter for
    if not dtype.isnative:
        raise TypeError(f"a CUDA array must be in native byte order, not {dtype.str}")
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    if strides is not None and len(strides := tuple(strides)) != len(shape):
        raise ValueError(f"a CUDA array has the shape {shape} but the strides {strides}")
    address, read_only = interface["data"]
    return Description(array, address or 0, read_only, dtype, shape, strides)


class CudaArrayInterface(Library):
    def lend(self, array: Any, stream: int | None, to_write: bool) -> Loan:
        interface = array.__cuda_array_interface__
        return describe(array, interface), interface.get("stream"), False
