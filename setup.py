"""Builds pygpucoll._core. The rest of the package is described in pyproject.toml.

PYGPUCOLL_CUDA        auto (CUDA if nvcc is found), on or off
PYGPUCOLL_CUDA_ARCHS  such as "80,90"; by default the GPUs present, or else a baseline
NVCC, NVCCFLAGS, CC, CFLAGS, LDFLAGS
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, SetupError

BASELINE_ARCHITECTURE = 75
# No multiply and add is fused unless the source says so. The bits would depend on the instruction
# set, and on a GPU on timing: on which of two inlined copies of a combine function did the work.
C_FLAGS = ["-std=gnu11", "-O2", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden", "-pthread"]
# Vectors, also in loops with conditions. The rest of -O3 only doubles the time to compile.
C_FLAGS += ["-ftree-vectorize", "-fno-trapping-math", "-Wall", "-Wextra", "-Icsrc"]
CUDA_FLAGS = ["-std=c++17", "-O3", "-fmad=false", "-Xcompiler=-fPIC,-fvisibility=hidden"]
CUDA_FLAGS += ["-Icsrc", "-Ipygpucoll/include"]
PYTHON_FLAGS = ["-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include()]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]


class Unit(NamedTuple):
    """One compilation: a source, the flags that it alone needs, and its object's name."""

    source: str
    flags: list[str]
    name: str


def units(pattern: str, flags: list[str], suffix: str = "") -> list[Unit]:
    # Paths stay relative, so that a compiler cache serves every checkout.
    paths = sorted(Path("csrc").glob(pattern))
    return [Unit(str(path), flags, "_".join(path.parts[1:]) + suffix + ".o") for path in paths]


def host_units() -> list[Unit]:
    """Everything but the CUDA back end, the slowest to compile first."""
    sets: dict[str, list[str]] = {"portable": []}
    if platform.machine() == "x86_64":
        sets = {"avx512": AVX512, "avx2": AVX2, **sets}
    found = []
    for name, flags in sets.items():
        found += units("cpu/simd/*.c", [f"-DPGC_ISA={name}", *flags], f"_{name}")
    return found + units("cpu/*.c", []) + units("core/*.c", []) + units("python/*.c", PYTHON_FLAGS)


def cuda_host_units(flags: list[str]) -> list[Unit]:
    return units("cuda/*/*.c", flags)


def from_environment(name: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(name) or default)


def find_nvcc() -> list[str] | None:
    choice = os.environ.get("PYGPUCOLL_CUDA") or "auto"
    if choice not in ("auto", "on", "off"):
        raise SetupError(f"PYGPUCOLL_CUDA must be auto, on or off, not {choice!r}")
    if choice == "off":
        return None
    home = os.environ.get("CUDA_HOME")
    for name in [*([f"{home}/bin/nvcc"] if home else []), "nvcc", "/usr/local/cuda/bin/nvcc"]:
        if os.environ.get("NVCC") or shutil.which(name):
            return from_environment("NVCC", shlex.quote(name))
    if choice == "on":
        raise SetupError("PYGPUCOLL_CUDA=on, but nvcc was not found: set NVCC or CUDA_HOME")
    return None


def output_of(command: list[str]) -> str:
    return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)


def toolkit_paths(nvcc: list[str], variable: str) -> list[str]:
    """nvcc's own INCLUDES or LIBRARIES, which differ between the ways to install a toolkit."""
    settings = output_of([*nvcc, "--dryrun", "-E", "-x", "cu", os.devnull])
    return shlex.split(" ".join(re.findall(rf"^#\$ {variable}=(.*)$", settings, re.MULTILINE)))


def architectures(nvcc: list[str]) -> list[int]:
    if chosen := os.environ.get("PYGPUCOLL_CUDA_ARCHS"):
        if not re.fullmatch(r"\d+(,\d+)*", chosen):
            raise SetupError(f"PYGPUCOLL_CUDA_ARCHS must be like 80,90, not {chosen!r}")
        return sorted(set(map(int, chosen.split(","))))
    try:
        listing = output_of(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"])
    except (OSError, subprocess.CalledProcessError):
        listing = ""
    present = {int(major + minor) for major, minor in re.findall(r"(\d+)\.(\d)", listing)}
    known = set(map(int, re.findall(r"\d+", output_of([*nvcc, "--list-gpu-arch"]))))
    usable = {number for number in present & known if number >= BASELINE_ARCHITECTURE}
    return sorted(usable) or [BASELINE_ARCHITECTURE]


def cuda_units(nvcc: list[str]) -> list[Unit]:
    numbers = architectures(nvcc)
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]
    targets.append(f"-gencode=arch=compute_{numbers[-1]},code=compute_{numbers[-1]}")
    names = ",".join(f"sm_{number}" for number in numbers)
    flags = [f'-DPGC_ARCHITECTURES="{names}"', *toolkit_paths(nvcc, "INCLUDES")]
    return units("cuda/*.cu", targets) + cuda_host_units(flags)


def run(command: list[str]) -> None:
    if subprocess.run(command, check=False).returncode != 0:
        raise CompileError(f"failed: {shlex.join(command)}")


class ParallelBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        cc, nvcc = from_environment("CC", "cc"), find_nvcc()
        work = (cuda_units(nvcc) if nvcc else units("cuda/absent.c", [])) + host_units()
        folder = Path(self.build_temp)
        folder.mkdir(parents=True, exist_ok=True)

        def compile_unit(unit: Unit) -> str:
            if nvcc and unit.source.endswith(".cu"):
                command = [*nvcc, *CUDA_FLAGS, *unit.flags, *from_environment("NVCCFLAGS")]
            else:
                command = [*cc, *from_environment("CFLAGS"), *C_FLAGS, *unit.flags]
            run([*command, "-c", unit.source, "-o", str(folder / unit.name)])
            return str(folder / unit.name)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(compile_unit, work))

        libraries = ["-lm", "-pthread"]
        if nvcc:
            libraries += [*toolkit_paths(nvcc, "LIBRARIES"), "-lcudart_static", "-lstdc++"]
            libraries += ["-ldl", "-lrt", "-Wl,--exclude-libs,ALL"]
        module = Path(self.get_ext_fullpath(extension.name))
        module.parent.mkdir(parents=True, exist_ok=True)
        run([*cc, "-shared", *from_environment("LDFLAGS"), *objects, *libraries, "-o", str(module)])


if __name__ == "__main__":
    stable_abi = not sysconfig.get_config_var("Py_GIL_DISABLED")  # as in csrc/python/api.h
    setup(
        ext_modules=[Extension("pygpucoll._core", sources=[], py_limited_api=stable_abi)],
        cmdclass={"build_ext": ParallelBuild},
        options={"bdist_wheel": {"py_limited_api": "cp311"}} if stable_abi else {},
    )
