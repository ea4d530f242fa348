"""What this build can do on this machine."""

from pathlib import Path
from typing import Any

from pygpucoll import _core
from pygpucoll._extension import never_compiled
from pygpucoll._kernels import cache, compiler

__version__ = "0.1.0"


def _describe_gpu(index: int) -> dict[str, Any]:
    name, major, minor, memory, problem = _core.describe_gpu(index)
    return {
        "device": f"cuda:{index}",
        "name": name,
        "compute_capability": f"{major}.{minor}",
        "memory": memory,
        "problem": problem,
    }


def _describe_compiler() -> dict[str, Any]:
    try:
        nvrtc = compiler()
        major, minor = nvrtc.version()
    except RuntimeError as error:
        return {"version": None, "path": None, "problem": str(error)}
    return {"version": f"{major}.{minor}", "path": str(nvrtc.path), "problem": None}


def _describe_cache() -> dict[str, Any] | None:
    if not (folder := cache.folder()):
        return None
    try:
        sizes = [status.st_size for status in cache.files_in(folder).values()]
    except OSError:  # as before the first kernel is written
        sizes = []
    return {"path": str(folder), "kernels": len(sizes), "bytes": sum(sizes)}


@never_compiled
def info() -> dict[str, Any]:
    """Describe the build, the CPU and the GPUs. `python -m pygpucoll` prints this.

    Returns:
        version: Of pygpucoll.
        instruction_set: "avx512", "avx2" or "portable".
        threads: How many a call on host arrays may use.
        cuda_runtime: The version that is built in, or None.
        cuda_architectures: Those that the prebuilt kernels are compiled for.
        compiler: The version and path of NVRTC, which compiles the other kernels, and the problem
            that keeps it from doing so, or None.
        cache: The path of their cache, and the kernels and bytes in it. None if it is off.
        gpus: For each one its device, name, compute_capability and memory in bytes, and the
            problem that keeps the kernels from running on it, or None.
        no_gpu_reason: Why no GPU can be used and what to do about it, or None.

    It starts CUDA, so a process that is forked afterwards cannot use the GPU. It leaves no
    context on a GPU that had none.

    Example:
        >>> import pygpucoll
        >>> pygpucoll.info()["threads"] >= 1
        True
    """
    instruction_set, threads, runtime, architectures = _core.describe_build()
    try:
        gpus = [_describe_gpu(index) for index in range(_core.count_gpus())]
        reason = gpus[0]["problem"] if all(gpu["problem"] for gpu in gpus) else None
    except (MemoryError, RuntimeError) as error:
        gpus, reason = [], str(error)
    return {
        "version": __version__,
        "instruction_set": instruction_set,
        "threads": threads,
        "cuda_runtime": f"{runtime // 1000}.{runtime % 1000 // 10}" if runtime else None,
        "cuda_architectures": architectures.split(",") if architectures else [],
        "compiler": _describe_compiler(),
        "cache": _describe_cache(),
        "gpus": gpus,
        "no_gpu_reason": reason,
    }


def get_include() -> str:
    """Return the folder to search for `<pygpucoll/warp.cuh>` and `<pygpucoll/block.cuh>`.

    Example:
        >>> import pathlib, pygpucoll
        >>> pathlib.Path(pygpucoll.get_include(), "pygpucoll", "block.cuh").exists()
        True
    """
    return str(Path(__file__).parent / "include")
