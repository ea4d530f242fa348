"""Compiles sources against the stand-ins. With ccache installed, only what changed is compiled."""

import contextlib
import os
import platform
import runpy
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ["ccache"] if shutil.which("ccache") else []
STAND_INS = "-Itests/emulator/include"
DEBUG = ["-g1", f"-fdebug-prefix-map={ROOT}=."]
CXX_FLAGS = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", STAND_INS]
KERNEL_FLAGS = [*CXX_FLAGS, "-Icsrc", "-Ipygpucoll/include", "-Wno-unknown-pragmas"]
KERNEL_FLAGS += ["-Wno-unused-function"]  # headers keep calls out of line with static functions
KERNEL_FLAGS += ["-x", "c++", "-include", "cuda_runtime.h"]
# The sanitizers only report accesses to the emulator: see include/cuda_runtime.h.
WATCHED = ["-Og", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-exceptions"]
WATCHED += ["-fsanitize=thread,alignment", "-fno-sanitize-recover=alignment"]
WATCHED += ["--param=tsan-instrument-func-entry-exit=0", "-Wno-maybe-uninitialized"]
CUDA_HOST_FLAGS = [STAND_INS, "-DPGC_SLOT_BYTES=16384", '-DPGC_ARCHITECTURES="emulator"']
WRAPPED = ["malloc", "calloc", "aligned_alloc", "free", "pthread_create"]
SANITIZERS = {
    None: [],
    "address": ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", *DEBUG],
    "thread": ["-fsanitize=thread", "-O1", *DEBUG],
}


def is_possible():
    return platform.machine() == "x86_64" and shutil.which("g++") is not None


def sources(pattern):
    # Relative paths let one compiler cache serve every checkout.
    return [str(path.relative_to(ROOT)) for path in sorted(ROOT.glob(pattern))]


def kernel_commands(pattern, flags=()):
    command = ["g++", *KERNEL_FLAGS, *WATCHED, *DEBUG, *flags]
    return [[*command, "-c", path] for path in sources(pattern)]


def host_commands(sanitizer):
    """The product's C code, as its own setup.py lists it."""
    with contextlib.chdir(ROOT):
        setup = runpy.run_path("setup.py")
        units = setup["host_units"]() + setup["cuda_host_units"](CUDA_HOST_FLAGS)
    flags = setup["C_FLAGS"]
    return [["gcc", *flags, *u.flags, *SANITIZERS[sanitizer], "-c", u.source] for u in units]


def build_library(library, commands, link_flags=()):
    """Runs the compile commands, and links their objects with the emulator."""
    runtime = sources("tests/emulator/src/*.cpp")
    commands = commands + [["g++", *CXX_FLAGS, "-O2", *DEBUG, "-c", path] for path in runtime]
    folder = library.parent / "objects"
    folder.mkdir(parents=True, exist_ok=True)
    objects = [folder / f"{number}.o" for number in range(len(commands))]

    def compile_one(command, target):
        return subprocess.run([*CACHE, *command, "-o", target], cwd=ROOT, check=False).returncode

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if any(list(pool.map(compile_one, commands, objects))):
            raise RuntimeError("the emulator's build failed; the compiler's messages are above")
    flags = ["-shared", "-pthread", "-Wl,-Bsymbolic", *(f"-Wl,--wrap={name}" for name in WRAPPED)]
    subprocess.run(["g++", *flags, *link_flags, *objects, "-o", library], check=True)
    shutil.rmtree(folder)
    return library


def build_package(sanitizer=None):
    """Makes a copy of the package whose GPU is emulated. Gives the folder to import it from."""
    folder = ROOT / "build" / (f"emulator-{sanitizer}" if sanitizer else "emulator")
    package = folder / "pygpucoll"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(ROOT / "pygpucoll", package, ignore=shutil.ignore_patterns("*.so", "*.pyc"))
    commands = kernel_commands("csrc/cuda/*.cu") + host_commands(sanitizer)
    build_library(package / "_core.abi3.so", commands, SANITIZERS[sanitizer])
    return folder
