"""Gives the extension the code of a kernel that is not prebuilt: cached, or just compiled."""

import contextlib
import functools
import hashlib
import os
from pathlib import Path

from pygpucoll import _core
from pygpucoll._kernels import cache
from pygpucoll._kernels.nvrtc import Nvrtc
from pygpucoll._kernels.source import OPTIONS, source_of

# Beside the extension, whose launches they must match. Inside a clone, this file is elsewhere.
_HEADERS = Path(_core.__file__).parent / "include"


@functools.cache
def compiler() -> Nvrtc:
    """Raises RuntimeError, which is not remembered, if there is none."""
    return Nvrtc.find(_core.CUDA_RUNTIME // 1000)


@functools.cache
def _digest_of_headers() -> str:
    paths = sorted(path for path in _HEADERS.rglob("*") if path.suffix in (".h", ".cuh"))
    digest = hashlib.sha256()
    for path in paths:
        text = path.read_bytes()
        digest.update(f"{path.relative_to(_HEADERS)} {len(text)}\n".encode() + text)
    return digest.hexdigest()


def entry_name(key: str, architecture: int) -> str:
    ingredients = source_of(key), _digest_of_headers(), OPTIONS, compiler().identity, architecture
    return cache.name_for(*ingredients)


def compile_kernel(key: str, architecture: int) -> bytes:
    nvrtc = compiler()
    try:
        return nvrtc.compile(source_of(key), [*OPTIONS, f"-I{_HEADERS}"], architecture)
    except RuntimeError as error:
        raise RuntimeError(f"could not compile '{key}' for sm_{architecture}: {error}") from None


def code_of(key: str, architecture: int) -> bytes:
    """The extension calls this once for each kernel and GPU, on a thread of its own."""
    if log := os.environ.get("PYGPUCOLL_KERNEL_LOG"):
        with open(log, "a") as file:  # one short append, so processes may share the file
            file.write(f"{key}\n")
    name = entry_name(key, architecture)
    code = cache.read(name)
    if code is None:
        code = compile_kernel(key, architecture)
        with contextlib.suppress(OSError):
            cache.write(name, code)
    return code
