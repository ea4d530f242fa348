"""PyTorch tensors. A small call has only microseconds to spare, so each step is the cheapest."""

from contextlib import AbstractContextManager
from typing import Any

import torch

from pygpucoll._library import Axes, Library, Loan, Source

# torch.cuda.current_stream() takes longer than a kernel launch. This is what compiled kernels use.
_current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)
_READ_FROM_C = (
    type(getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)).__name__ == "PyCapsule"
)


def _source(tensor: Any) -> Source:
    return tensor if _READ_FROM_C else torch.utils.dlpack.to_dlpack(tensor)


def _working_on(stream: int, device: Any) -> AbstractContextManager[None]:
    # ExternalStream(0) would be a new stream.
    wrapped = (
        torch.cuda.ExternalStream(stream, device) if stream else torch.cuda.default_stream(device)
    )
    context: AbstractContextManager[None] = torch.cuda.stream(wrapped)
    return context


def _resolve(tensor: Any, stream: int | None, to_write: bool) -> Any:
    """Refuse or copy a tensor whose values are not simply those in its memory."""
    if tensor.requires_grad:
        raise ValueError("a tensor requires a gradient, which would be lost: pass tensor.detach()")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise TypeError("sparse and nested tensors are not supported: pass a dense tensor")
    if to_write:
        raise ValueError("out is a lazily conjugated or negated view, which cannot be written")
    if tensor.is_cuda and stream is not None:
        with _working_on(stream, tensor.device):
            return _resolve(tensor, None, to_write)
    return tensor.resolve_conj().resolve_neg()


class Torch(Library):
    def lend(self, array: Any, stream: int | None, to_write: bool) -> Loan:
        if (
            array.requires_grad
            or array.layout is not torch.strided
            or array.is_nested
            or array.is_conj()
            or array.is_neg()
        ):
            array = _resolve(array, stream, to_write)
        if to_write:
            # Autograd must learn that a tensor which it saved has changed.
            torch.autograd.graph.increment_version(array)
        if array.is_cuda:
            return _source(array), _current_stream(array.get_device()), True
        if not array.is_cpu:
            raise TypeError(f"a tensor must be on the CPU or a CUDA GPU, not on {array.device}")
        return _source(array), None, False

    def allocate(
        self, like: Any, shape: Axes, order: Axes, dtype: str, stream: int | None
    ) -> tuple[Any, Source]:
        if stream is not None:
            with _working_on(stream, like.device):
                return self.allocate(like, shape, order, dtype, None)
        if shape is None:
            result = torch.empty_like(like)
        elif order is None:
            result = like.new_empty(shape, dtype=getattr(torch, dtype))
        else:
            result = torch.empty_permuted(
                shape, order, dtype=getattr(torch, dtype), device=like.device
            )
        return result, _source(result)


LIBRARY = Torch()
