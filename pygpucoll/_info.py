"""What this build can do on this machine."""

from pathlib import Path
from typing import Any

from pygpucoll import _core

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


def info() -> dict[str, Any]:
    """Describe the build, the CPU and the GPUs. `python -m pygpucoll` prints this.

    Returns:
        version: Of pygpucoll.
        instruction_set: "avx512", "avx2" or "portable".
        threads: How many a call on host arrays may use.
        cuda_runtime: The version that is built in, or None.
        cuda_architectures: Those that the kernels are compiled for.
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
