"""PyTorch tensors. The usual ones take a shortcut past this: see csrc/python/torch.h."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.autograd.graph import increment_version
from torch.utils.dlpack import to_dlpack

from pygpucoll import _core
from pygpucoll._library import Axes, Library, Loan, Source


def _current_stream(tensor: Any) -> int:
    handle: int = torch.cuda.current_stream(tensor.device).cuda_stream
    return handle


def _working_on(stream: int, device: Any) -> AbstractContextManager[None]:
    # ExternalStream(0) would be a new stream.
    wrapped = (
        torch.cuda.ExternalStream(stream, device) if stream else torch.cuda.default_stream(device)
    )
    context: AbstractContextManager[None] = torch.cuda.stream(wrapped)
    return context


def _resolve(tensor: Any, stream: int | None) -> Any:
    if tensor.is_cuda and stream is not None:
        with _working_on(stream, tensor.device):
            return _resolve(tensor, None)
    return tensor.resolve_conj().resolve_neg()


class Torch(Library):
    def lend(self, array: Any, stream: int | None, to_write: bool) -> Loan:
        if array.requires_grad:
            raise ValueError("a tensor requires a gradient, which would be lost: detach() it")
        if array.layout is not torch.strided or array.is_nested:
            raise TypeError("sparse and nested tensors are not supported: pass a dense tensor")
        if not array.is_cuda and not array.is_cpu:
            raise TypeError(f"a tensor must be on the CPU or a CUDA GPU, not on {array.device}")
        if array.is_conj() or array.is_neg():  # its values are not those in its memory
            if to_write:
                raise ValueError("out is a conjugated or negated view, which cannot be written")
            array = _resolve(array, stream)
        if to_write:
            # Autograd must learn that a tensor which it saved has changed.
            increment_version(array)
        # Unlike Tensor.__dlpack__, this works whichever device is current.
        return to_dlpack(array), _current_stream(array) if array.is_cuda else None, array.is_cuda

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
        return result, to_dlpack(result)


LIBRARY = Torch()
_core.meet_torch(torch.Tensor, LIBRARY, torch.empty_like, increment_version)
