"""PyTorch tensors. The usual ones take a shortcut past this: see csrc/python/arrays/torch.h."""

from contextlib import AbstractContextManager
from typing import Any, NoReturn

import torch
from torch._subclasses import FakeTensor
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version
from torch.utils import _python_dispatch
from torch.utils.dlpack import to_dlpack

from pygpucoll import _core
from pygpucoll._detour import Detour
from pygpucoll._library import Axes, Library, Loan, Source
from pygpucoll._torch.modes import HAS_OPERATORS, has_derivative, is_recording, uncompiled

if HAS_OPERATORS:
    from pygpucoll._torch import operators as operators  # a saved program may name them

_AS_OPERATOR = "pygpucoll._torch.functions"

# The gradient of logsumexp calls exp. If several threads make a process's first call of it at once,
# MKL 2024.2 may give one of them a less accurate version (pytorch/pytorch#188792).
with _python_dispatch._disable_current_modes():
    torch.zeros(1, dtype=torch.float32, device="cpu").exp()
    torch.zeros(1, dtype=torch.float64, device="cpu").exp()


def _is_traced(tensor: Any) -> bool:
    """PyTorch does not see the extension's work, and would record an allocation and no more."""
    return bool(
        isinstance(tensor, FakeTensor)
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        or (HAS_OPERATORS and torch._C._functorch.is_legacy_batchedtensor(tensor))
        or is_recording()
    )


def _leave_to_an_operator() -> NoReturn:
    if not HAS_OPERATORS:
        raise ValueError(
            f"gradients and tracing need PyTorch 2.8 or later, and this is {torch.__version__}: "
            "upgrade it, or pass plain tensors by way of detach()"
        )
    raise Detour(_AS_OPERATOR)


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
    # With these, the shortcut takes a Parameter too, and raises the Detour of a gradient itself.
    FOR_GRADIENTS = (torch.nn.Parameter, torch.is_grad_enabled, Detour, _AS_OPERATOR)

    @uncompiled
    def lend(self, array: Any, stream: int | None, to_write: bool) -> Loan:
        if array.layout is not torch.strided or array.is_nested:
            raise TypeError("sparse and nested tensors are not supported: pass a dense tensor")
        if has_derivative(array) or array.is_meta or _is_traced(array):
            _leave_to_an_operator()
        if not array.is_cuda and not array.is_cpu:
            raise TypeError(f"a tensor must be on the CPU or a CUDA GPU, not on {array.device}")
        if array.is_conj() or array.is_neg():  # its values are not those in its memory
            if to_write:
                raise ValueError("out is a conjugated or negated view, which cannot be written")
            array = _resolve(array, stream)
        if to_write:
            # Autograd must learn that a tensor which it saved has changed.
            increment_version(array)
        return _export(array), _current_stream(array) if array.is_cuda else None, array.is_cuda

    @uncompiled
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
        if _is_traced(result):  # inside a transform, even that of a plain tensor is not plain
            _leave_to_an_operator()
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
