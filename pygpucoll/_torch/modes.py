"""What PyTorch is doing besides running each operation."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import torch
from torch.autograd import forward_ad
from torch.utils import _python_dispatch

_P = ParamSpec("_P")
_R = TypeVar("_R")
_PLAIN = (torch.Tensor, torch.nn.Parameter)

# Plain tensors work with any PyTorch that NumPy 2 does. These need later ones.
HAS_OPERATORS = torch.__version__ >= "2.8"
CAN_BE_COMPILED = torch.__version__ >= "2.11"


def uncompiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """torch.compile would compile what the extension calls, and give it streams with no handle."""
    # Unlike torch.compiler.disable, this imports the compiler, which is slow, only when called.
    disabled: Callable[_P, _R] = torch._disable_dynamo(function)

    def call(*arguments: _P.args, **options: _P.kwargs) -> _R:
        return (disabled if "torch._dynamo" in sys.modules else function)(*arguments, **options)

    return call


def is_recording() -> bool:
    """Under torch.jit.trace or make_fx, which torch.export uses."""
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor") if HAS_OPERATORS else None
    return torch._C._is_tracing() or (proxies is not None and proxies.get_proxy_mode() is not None)


def needs_dispatcher(operands: Iterable[Any]) -> bool:
    """False where the dispatcher would do nothing but cost more time than a small scan."""
    if (
        torch.compiler.is_dynamo_compiling()
        or _python_dispatch._is_in_torch_dispatch_mode
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    ):
        return True
    for each in operands:
        if each is None or not isinstance(each, torch.Tensor):
            continue
        has_memory = type(each) in _PLAIN and torch._C._has_storage(each)
        if not has_memory or each._is_zerotensor() or each.is_meta:
            return True
    return False


def is_first_order() -> bool:
    """Whether the backward pass under way is itself neither differentiated nor mapped."""
    return not (
        torch.is_grad_enabled()
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
    )


def has_derivative(tensor: Any) -> bool:
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    if forward_ad._current_level < 0 or tensor.is_inference():
        return False
    # Below autograd, as in a dispatch mode, tangents play no part, and asking for one fails.
    if torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.ADInplaceOrView):
        return False
    return forward_ad.unpack_dual(tensor).tangent is not None
