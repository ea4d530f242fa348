"""Where the public functions send their arguments, which depends on what torch.compile is doing.

It reads a caller without running it, so no Detour could tell us of it. Where it gives up, it runs
the caller but compiles each function that is called, and turns NumPy's calls there into PyTorch's.
"""

import functools
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from pygpucoll import _core

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _stand_in() -> ModuleType | None:
    """None outside torch.compile. PyTorch's compiler must have been imported."""
    torch: Any = sys.modules["torch"]
    if torch.compiler.is_dynamo_compiling():
        from pygpucoll._torch import eager, modes

        if not modes.CAN_BE_COMPILED:
            return eager
        from pygpucoll._torch import compiled

        return compiled
    frames = torch._C._dynamo.eval_frame  # before PyTorch 2.6, it does not say
    if hasattr(frames, "get_eval_frame_callback") and frames.get_eval_frame_callback():
        module: ModuleType = torch.compiler.disable(import_module)("pygpucoll._torch.eager")
        return module
    return None


def extension() -> ModuleType:
    """The extension module, or its stand-in under torch.compile."""
    return ("torch._dynamo" in sys.modules and _stand_in()) or _core


def never_compiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """For a public function that has no traced form. It breaks the graph, and runs as written."""

    @functools.wraps(function)
    def call(*arguments: _P.args, **options: _P.kwargs) -> _R:
        if stand_in := "torch._dynamo" in sys.modules and _stand_in():
            result: _R = stand_in.run(function, arguments, options)
            return result
        return function(*arguments, **options)

    return call
