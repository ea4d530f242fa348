"""CuPy arrays."""

from typing import Any, NamedTuple

import cupy
import numpy as np

from pygpucoll._interchange import bfloat16
from pygpucoll._library import Axes, Library, Loan, Source, describe, export

_UNORDERED = -1  # asks DLPack for no ordering of streams, which the extension does itself


class _Handle(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def _wrap(stream: int) -> Any:
    if stream == 0:
        return cupy.cuda.Stream.null
    if hasattr(cupy.cuda.Stream, "from_external"):  # from CuPy 14, which deprecates the other
        return cupy.cuda.Stream.from_external(_Handle(stream))
    return cupy.cuda.ExternalStream(stream)


class CuPy(Library):
    def lend(self, array: Any, stream: int | None, to_write: bool) -> Loan:
        current = cupy.cuda.get_current_stream(array.data.device_id).ptr
        # CuPy's DLPack export rounds strides down to whole elements.
        if array.flags.c_contiguous or not any(step % array.itemsize for step in array.strides):
            return export(array, _UNORDERED), current, True
        return describe(array, array.__cuda_array_interface__), current, True

    def allocate(
        self, like: Any, shape: Axes, order: Axes, dtype: str, stream: int | None
    ) -> tuple[Any, Source]:
        if like.data.device_id != cupy.cuda.runtime.getDevice():
            with like.device:
                return self.allocate(like, shape, order, dtype, stream)
        if stream is not None:
            with _wrap(stream):
                return self.allocate(like, shape, order, dtype, None)
        sizes = like.shape if shape is None else shape
        element = bfloat16() if dtype == "bfloat16" else dtype
        if order is None:
            result = cupy.ndarray(sizes, element)
        else:
            result = cupy.ndarray([sizes[axis] for axis in order], element)
            result = result.transpose(np.argsort(order).tolist())
        return result, export(result, _UNORDERED)


LIBRARY = CuPy()
