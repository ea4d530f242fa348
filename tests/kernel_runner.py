"""Builds a file under tests/kernels for the emulator, with nvcc or with NVRTC, and runs it."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest
from emulator import build
from emulator.controls import Emulator

import pygpucoll

FOLDER = build.ROOT / "tests" / "kernels"
SHARED_BYTES = 2048
COMPILERS = [
    "emulator",
    pytest.param("nvcc", marks=pytest.mark.real_gpu),
    pytest.param("nvrtc", marks=pytest.mark.real_gpu),
]


class KernelError(Exception):
    pass


class Library:
    """Kernels in a shared library, beside harness.cuh's run_kernel."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))

    def run(self, name, words, shape, blocks=1, shared_bytes=SHARED_BYTES):
        words = words.copy()
        error = self.library.run_kernel(
            getattr(self.library, name),
            blocks,
            (ctypes.c_uint * 3)(*(*shape, 1, 1)[:3]),
            ctypes.c_size_t(shared_bytes),
            ctypes.c_void_p(words.ctypes.data),
            ctypes.c_size_t(words.nbytes),
        )
        if error:
            raise KernelError(self.explain(error))
        return words

    def explain(self, error):
        return f"CUDA error {error}"


class Emulated(Library):
    def __init__(self, source, folder):
        commands = build.kernel_commands(f"tests/kernels/{source}", ["-Iexamples"])
        path = build.build_library(folder / "kernels.so", commands)
        super().__init__(path)
        self.emulator = Emulator(path)

    def explain(self, error):
        return self.emulator.take_failure() or super().explain(error)


class Nvcc(Library):
    def __init__(self, source, folder):
        path = folder / "kernels.so"
        subprocess.run([*nvcc(), "-shared", FOLDER / source, "-o", path], check=True)
        super().__init__(path)


class Nvrtc:
    def __init__(self, source, _folder):
        self.cupy = pytest.importorskip("cupy")
        self.code = (FOLDER / source).read_text()

    def run(self, name, words, shape, blocks=1, shared_bytes=SHARED_BYTES):
        on_gpu = self.cupy.asarray(words)
        kernel = self.cupy.RawKernel(self.code, name, tuple(options()))
        kernel((blocks,), shape, (on_gpu,), shared_mem=shared_bytes)
        return on_gpu.get()


def options():
    folders = [pygpucoll.get_include(), FOLDER, build.ROOT / "examples"]
    return ["--std=c++17", *(f"-I{folder}" for folder in folders)]


def nvcc(architecture="native"):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on the PATH")
    return ["nvcc", *options(), f"-arch={architecture}", "-Xcompiler=-fPIC"]


def nvrtc_library():
    toolkit = Path(shutil.which(nvcc()[0])).resolve().parents[1]
    for path in toolkit.glob("lib*/libnvrtc.so*"):
        return ctypes.CDLL(str(path))
    return pytest.skip("this CUDA toolkit has no NVRTC")


def load(compiler, source, folder):
    if compiler == "emulator" and not build.is_possible():
        pytest.skip("the emulator needs g++ on x86-64")
    return {"emulator": Emulated, "nvcc": Nvcc, "nvrtc": Nvrtc}[compiler](source, folder)
