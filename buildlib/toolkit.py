"""Finds what CUDA support is built with: a toolkit, or else NVIDIA's wheels."""

import ctypes
import functools
import importlib.metadata
import os
import platform
import re
import shlex
import shutil
import subprocess
from typing import NamedTuple

from setuptools.errors import SetupError

OLDEST_TOOLKIT = (12, 8)  # the first whose runtime has cudaLibraryLoadData

# By CUDA's major version: each wheel that a build needs, its versions, and its folder. The first
# has the runtime, and the second some headers that the runtime's include.
WHEELS = {
    12: [
        ("nvidia-cuda-runtime-cu12", "==12.9.*", "nvidia/cuda_runtime"),
        ("nvidia-cuda-nvcc-cu12", "==12.9.*", "nvidia/cuda_nvcc"),
        ("nvidia-cuda-nvrtc-cu12", "==12.9.*", "nvidia/cuda_nvrtc"),
    ],
    13: [
        ("nvidia-cuda-runtime", "==13.0.*", "nvidia/cu13"),
        ("nvidia-cuda-crt", "==13.0.*", "nvidia/cu13"),
        ("nvidia-cuda-nvrtc", "==13.*", "nvidia/cu13"),
    ],
}


class Toolkit(NamedTuple):
    major: int
    includes: list[str]  # flags, as are the libraries
    libraries: list[str]
    nvcc: list[str] | None  # the wheels' kernels are compiled by NVRTC


def from_environment(name: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(name) or default)


def output_of(command: list[str]) -> str:
    return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)


def choice() -> str:
    chosen = os.environ.get("PYGPUCOLL_CUDA") or "auto"
    if chosen not in ("auto", "on", "off"):
        raise SetupError(f"PYGPUCOLL_CUDA must be auto, on or off, not {chosen!r}")
    return chosen


def find_nvcc() -> list[str] | None:
    home = os.environ.get("CUDA_HOME")
    for name in [*([f"{home}/bin/nvcc"] if home else []), "nvcc", "/usr/local/cuda/bin/nvcc"]:
        if os.environ.get("NVCC") or shutil.which(name):
            return from_environment("NVCC", shlex.quote(name))
    return None


def nvcc_version(nvcc: list[str]) -> tuple[int, ...]:
    found = re.search(r"release (\d+)\.(\d+)", output_of([*nvcc, "--version"]))
    if not found:
        raise SetupError(f"{shlex.join(nvcc)} is not nvcc: its --version names no release")
    return tuple(map(int, found.groups()))


def nvcc_setting(nvcc: list[str], variable: str) -> list[str]:
    """nvcc's own INCLUDES or LIBRARIES, which differ between the ways to install a toolkit."""
    settings = output_of([*nvcc, "--dryrun", "-E", "-x", "cu", os.devnull])
    return shlex.split(" ".join(re.findall(rf"^#\$ {variable}=(.*)$", settings, re.MULTILINE)))


def driver_major() -> int:
    """The newest CUDA that the driver runs, or 0 without one. This does not start it."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return 0
    return version.value // 1000


def has_wheels() -> bool:
    """Whether NVIDIA makes them for this platform, and the planner's C++ can be compiled."""
    supported = platform.machine() in ("x86_64", "aarch64") and platform.libc_ver()[0] == "glibc"
    return supported and shutil.which(from_environment("CXX", "c++")[0]) is not None


def major_of_wheels() -> int | None:
    """The major version of the wheels to build with, or None if none are called for."""
    if choice() == "off" or not has_wheels():
        return None
    nvcc = find_nvcc()
    toolkit = nvcc_version(nvcc) if nvcc else None
    if toolkit and toolkit >= OLDEST_TOOLKIT:
        return None
    # With no driver, the build is for another machine. An old toolkit hints at that one's driver.
    newest = driver_major() or (toolkit[0] if toolkit else max(WHEELS) if choice() == "on" else 0)
    return max((major for major in WHEELS if major <= newest), default=None)


def build_requirements() -> list[str]:
    major = major_of_wheels()
    return [name + versions for name, versions, _ in WHEELS[major]] if major else []


def toolkit_of_wheels(major: int) -> Toolkit | None:
    """None if they are not installed, as without pip's build isolation."""
    try:
        folders = [
            importlib.metadata.distribution(name).locate_file(folder)
            for name, _, folder in WHEELS[major]
        ]
    except importlib.metadata.PackageNotFoundError:
        return None
    includes = [f"-I{folder}/include" for folder in folders]
    return Toolkit(major, includes, [f"-L{folders[0]}/lib"], None)


@functools.cache
def find_toolkit() -> Toolkit | None:
    if choice() == "off":
        return None
    if major := major_of_wheels():
        return toolkit_of_wheels(major)
    if (nvcc := find_nvcc()) and (version := nvcc_version(nvcc)) >= OLDEST_TOOLKIT:
        includes, libraries = nvcc_setting(nvcc, "INCLUDES"), nvcc_setting(nvcc, "LIBRARIES")
        return Toolkit(version[0], includes, libraries, nvcc)
    return None


def require_toolkit_if_asked() -> None:
    if choice() == "on" and not find_toolkit():
        wheels = shlex.join(build_requirements())
        raise SetupError(
            "PYGPUCOLL_CUDA=on, but no nvcc of CUDA 12.8 or later was found: set NVCC or CUDA_HOME"
            + (
                f", or pip install {wheels}"
                if wheels
                else ". To build from NVIDIA's wheels instead takes a C++ compiler, glibc on "
                "x86-64 or ARM64, and no driver older than CUDA 12"
            )
        )
