"""Runs clang-tidy on every C, C++ and CUDA source, or on those whose path holds an argument.

Kernels are read as C++, through the emulator's headers. Run it from the repository's root.
"""

import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

build = runpy.run_path("tests/emulator/build.py")


def each(pattern, flags):
    return [(source, flags) for source in build["sources"](pattern)]


def programs_with_launches():
    """These use <<< >>> or CUB, and so need a real toolkit's headers."""
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    flags = ["-x", "cuda", "--cuda-host-only", f"--cuda-path={toolkit}", "-std=c++17", "-I."]
    flags += ["-Ipygpucoll/include", "-isystem", f"{toolkit}/include/cccl"]
    return each("benchmarks/*.cu", flags) + each("examples/*.cu", flags)


def units():
    setup = runpy.run_path("setup.py")
    in_c = setup["host_units"]() + setup["cuda_host_units"](build["CUDA_HOST_FLAGS"])
    in_c += setup["units"]("cuda/absent.c", [])
    return [
        *each("csrc/cuda/*.cu", build["KERNEL_FLAGS"]),
        *each("tests/kernels/*.cu", [*build["KERNEL_FLAGS"], "-Iexamples"]),
        *each("tests/emulator/src/*.cpp", build["CXX_FLAGS"]),
        *((unit.source, [*setup["C_FLAGS"], *unit.flags]) for unit in in_c),
        *programs_with_launches(),
    ]


def tidy(unit):
    source, flags = unit
    # The analyzer would walk each of hundreds of instances of the same few templates or macros.
    templated = source.endswith((".cu", "/general.c", "/convert.c")) or "/simd/" in source
    checks = ["--checks=-clang-analyzer-*"] if templated else []
    command = ["clang-tidy", "--quiet", *checks, source, "--", *flags]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if run.returncode:
        print(run.stdout, flush=True)
    return run.returncode


chosen = [unit for unit in units() if any(part in unit[0] for part in sys.argv[1:] or [""])]
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    sys.exit(any(list(pool.map(tidy, chosen))))
