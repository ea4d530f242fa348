"""Builds rivals.cu on first use, with the CUB of the package `cuda-cccl` and not the toolkit's.

`python -m benchmarks.cub 90` builds it ahead, with no GPU. Delete it to take up a newer CUB.
"""

import ctypes
import hashlib
import shutil
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from benchmarks.harness import Unavailable, versions

SOURCE = Path(__file__).with_name("rivals.cu")


def find_headers() -> str:
    try:
        return str(metadata.distribution("cuda-cccl").locate_file("cuda/cccl/headers/include"))
    except metadata.PackageNotFoundError:
        raise Unavailable("cuda-cccl is not installed") from None


def build(architecture: str) -> Path:
    digest = hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]
    path = SOURCE.parents[1] / "build" / "benchmarks" / f"rivals-sm_{architecture}-{digest}.so"
    if path.exists():
        return path
    if not shutil.which("nvcc"):
        raise Unavailable("nvcc is not on PATH")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    flags = ["-O3", "-std=c++17", f"-arch=sm_{architecture}", "-shared", "-Xcompiler=-fPIC"]
    flags += ["-DNDEBUG", "-DCCCL_DISABLE_NVTX", f"-I{find_headers()}"]
    print(f"building {path.name}", flush=True)
    subprocess.run(["nvcc", *flags, SOURCE, "-o", partial], check=True)
    return partial.rename(path)


@cache
def load(architecture: str) -> ctypes.CDLL | None:
    """None if it cannot be built, which is said once."""
    try:
        library = ctypes.CDLL(str(build(architecture)))
    except (Unavailable, subprocess.CalledProcessError) as reason:
        print(f"CUB is left out: {reason}", flush=True)
        return None
    version = library.cub_version()
    versions["cub"] = f"{version // 100000}.{version // 100 % 1000}.{version % 100}"
    print(f"CUB {versions['cub']}", flush=True)
    return library


if __name__ == "__main__":
    print(build(sys.argv[1]))
