"""PyTorch tensors. The usual ones take a shortcut past this: see csrc/python/arrays/torch.h."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, TypeVar

import torch
from torch._subclasses import FakeTensor
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version
from torch.utils import _python_dispatch
from torch.utils.dlpack import to_dlpack

from pygpucoll import _core
from pygpucoll._library import Axes, Library, Loan, Source

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _uncompiled(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """torch.compile would compile what the extension calls, and give it streams with no handle."""
    # Unlike torch.compiler.disable, this imports the compiler, which is slow, only when called.
    disabled: Callable[_P, _R] = torch._disable_dynamo(method)

    def call(*arguments: _P.args, **options: _P.kwargs) -> _R:
        return (disabled if "torch._dynamo" in sys.modules else method)(*arguments, **options)

    return call


def _is_recorded_by_make_fx() -> bool:
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return proxies is not None and proxies.get_proxy_mode() is not None


def _refuse_tracing(tensor: Any) -> None:
    """PyTorch does not see our work, so it would record an allocation that nothing fills."""
    if isinstance(tensor, FakeTensor):
        raise TypeError("a fake tensor has no values: call pygpucoll outside torch.export")
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise TypeError("pygpucoll cannot be called inside a torch.func transform, such as vmap")
    if torch.jit.is_tracing():
        raise TypeError("torch.jit.trace cannot record a call of pygpucoll")
    if _is_recorded_by_make_fx():
        raise TypeError("make_fx cannot record a call of pygpucoll")


def _export(tensor: Any) -> Source:
    try:
        address = tensor.untyped_storage().data_ptr()
    except RuntimeError:  # it was never given any
        address = 0
    if not address and tensor.numel():
        raise TypeError(
            f"a {type(tensor).__name__} has no memory of its own: unwrap a wrapper subclass, "
            "clone() a gradient that is known to be zero, and do not free a tensor's storage"
        )
    # Unlike Tensor.__dlpack__, this works whichever device is current.
    return to_dlpack(tensor)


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
    @_uncompiled
    def lend(self, array: Any, stream: int | None, to_write: bool) -> Loan:
        _refuse_tracing(array)
        if array.requires_grad and torch.is_grad_enabled():
            raise ValueError("a tensor requires a gradient, which would be lost: detach() it")
        if array.layout is not torch.strided or array.is_nested:
            raise TypeError("sparse and nested tensors are not supported: pass a dense tensor")
        if not array.is_cuda and not array.is_cpu:
            raise TypeError(f"a tensor must be on the CPU or a CUDA GPU, not on {array.device}")
        if forward_ad.unpack_dual(array).tangent is not None:
            raise TypeError("a dual tensor has a tangent, which would be lost: detach() it")
        if array.is_conj() or array.is_neg():  # its values are not those in its memory
            if to_write:
                raise ValueError("out is a conjugated or negated view, which cannot be written")
            array = _resolve(array, stream)
        if to_write:
            # Autograd must learn that a tensor which it saved has changed.
            increment_version(array)
        return _export(array), _current_stream(array) if array.is_cuda else None, array.is_cuda

    @_uncompiled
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
        _refuse_tracing(result)  # inside a transform, even that of a plain tensor is not plain
        return result, _export(result)


LIBRARY = Torch()
# The shortcut is closed inside a dual level, and inside a dispatch mode such as make_fx's. Reading
# these globals takes far less time than asking PyTorch. One that is missing also closes it.
_SWITCHES = (
    (vars(forward_ad), "_current_level", -1),
    (vars(_python_dispatch), "_is_in_torch_dispatch_mode", False),
)
SHORTCUT = (LIBRARY, torch.empty_like, increment_version, torch._C._is_tracing, _SWITCHES)
_core.meet_torch(torch.Tensor, *SHORTCUT)
