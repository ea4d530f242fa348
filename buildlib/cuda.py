"""What the CUDA back end is built from: its host code, and a table of the prebuilt kernels."""

import itertools
import os
import re
import runpy
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools.errors import CompileError, SetupError

from buildlib.host import Unit, units
from buildlib.toolkit import Toolkit, from_environment, output_of

ROOT = Path(__file__).resolve().parents[1]
BASELINE_ARCHITECTURE = 75
CXX_FLAGS = ["-std=c++17", "-O2", "-ffp-contract=off", "-fno-exceptions", "-fno-rtti", "-fPIC"]
CXX_FLAGS += [
    "-fvisibility=hidden",
    "-pthread",
    "-Wall",
    "-Wextra",
    "-Icsrc",
    "-Ipygpucoll/include",
]
LIBRARIES = ["-lcudart_static", "-lstdc++", "-ldl", "-lrt", "-Wl,--exclude-libs,ALL"]

# The package cannot be imported before it is built, but these two files stand alone.
SOURCE = runpy.run_path(f"{ROOT}/pygpucoll/_kernels/source.py")
NVRTC = runpy.run_path(f"{ROOT}/pygpucoll/_kernels/nvrtc.py")
KERNEL_OPTIONS = [*SOURCE["OPTIONS"], f"-I{ROOT}/pygpucoll/include"]

# Gives the machine code of a source for an architecture.
Compiler = Callable[[str, int], bytes]


def run_requirements(toolkit: Toolkit | None) -> list[str]:
    return [NVRTC["requirement"](toolkit.major)] if toolkit else []


def nvrtc_compiler(nvrtc_path: Path) -> Compiler:
    nvrtc = NVRTC["Nvrtc"](nvrtc_path)
    return lambda source, architecture: nvrtc.compile(source, KERNEL_OPTIONS, architecture)


def nvcc_compiler(nvcc: list[str]) -> Compiler:
    def compile_source(source: str, architecture: int) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            text, code = Path(folder, "kernel.cu"), Path(folder, "kernel.cubin")
            text.write_text(source)
            command = [*nvcc, *KERNEL_OPTIONS, *from_environment("NVCCFLAGS")]
            command += [f"-arch=sm_{architecture}", "-cubin", str(text), "-o", str(code)]
            if subprocess.run(command, check=False).returncode != 0:
                raise CompileError(f"nvcc failed for sm_{architecture} on:\n{source}")
            return code.read_bytes()

    return compile_source


def choose_architectures(known: list[int]) -> list[int]:
    if chosen := os.environ.get("PYGPUCOLL_CUDA_ARCHS"):
        if not re.fullmatch(r"\d+(,\d+)*", chosen):
            raise SetupError(f"PYGPUCOLL_CUDA_ARCHS must be like 80,90, not {chosen!r}")
        numbers = sorted(set(map(int, chosen.split(","))))
        if not set(numbers) <= set(known):
            raise SetupError(f"PYGPUCOLL_CUDA_ARCHS is {chosen}, but the compiler knows {known}")
        return numbers
    try:
        listing = output_of(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"])
    except (OSError, subprocess.CalledProcessError):
        listing = ""
    present = {int(major + minor) for major, minor in re.findall(r"(\d+)\.(\d)", listing)}
    usable = {number for number in present & set(known) if number >= BASELINE_ARCHITECTURE}
    return sorted(usable) or [BASELINE_ARCHITECTURE]


def prebuilt_keys() -> list[str]:
    return list(SOURCE["keys_in"]((ROOT / "csrc/cuda/compile/prebuilt.txt").read_text()))


def prebuilt_table(compiler: Compiler, architectures: list[int]) -> str:
    """The C source that defines what csrc/cuda/compile/prebuilt.h declares."""
    kernels = list(itertools.product(prebuilt_keys(), sorted(architectures, reverse=True)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        codes = pool.map(
            lambda kernel: compiler(SOURCE["source_of"](kernel[0]), kernel[1]), kernels
        )
        arrays = [
            f"static _Alignas(16) const unsigned char code{i}[] = {{{','.join(map(str, code))}}};\n"
            for i, code in enumerate(codes)
        ]
    rows = [f'{{"{key}", {number}, code{i}}},\n' for i, (key, number) in enumerate(kernels)]
    return (
        f'#include "cuda/compile/prebuilt.h"\n{"".join(arrays)}'
        f"const pgc_prebuilt_kernel pgc_prebuilt_kernels[] = {{\n{''.join(rows)}{{0}}}};\n"
    )


def cuda_host_units(flags: list[str], architectures: list[int]) -> list[Unit]:
    names = ",".join(f"sm_{number}" for number in architectures)
    oldest = min(*architectures, BASELINE_ARCHITECTURE)
    facts = [f'-DPGC_ARCHITECTURES="{names}"', f"-DPGC_OLDEST_ARCHITECTURE={oldest}"]
    return units("cuda/*/*.cpp", flags) + units("cuda/*/*.c", [*flags, *facts])


def nvrtc_to_build_with(toolkit: Toolkit) -> Path | None:
    """A toolkit's own takes half as long as its nvcc. None if nvcc is asked for, or is alone."""
    if not toolkit.nvcc:
        return Path(NVRTC["Nvrtc"].find(toolkit.major).path)
    if from_environment("NVCC") or from_environment("NVCCFLAGS"):
        return None
    folders = [Path(flag[2:]) for flag in toolkit.libraries if flag.startswith("-L")]
    paths = (
        folder / f"libnvrtc.so.{toolkit.major}" for folder in folders if folder.name != "stubs"
    )
    return next((path for path in paths if path.is_file()), None)


def cuda_units(toolkit: Toolkit, folder: Path) -> list[Unit]:
    """Compiles the prebuilt kernels, and leaves their table in `folder`."""
    if nvrtc := nvrtc_to_build_with(toolkit):
        compiler, known = nvrtc_compiler(nvrtc), NVRTC["Nvrtc"](nvrtc).architectures()
    else:
        assert toolkit.nvcc
        compiler = nvcc_compiler(toolkit.nvcc)
        known = list(map(int, re.findall(r"\d+", output_of([*toolkit.nvcc, "--list-gpu-arch"]))))
    architectures = choose_architectures(known)
    table = folder / "prebuilt.c"
    table.write_text(prebuilt_table(compiler, architectures))
    return [*cuda_host_units(toolkit.includes, architectures), Unit(str(table), [], "prebuilt.o")]
