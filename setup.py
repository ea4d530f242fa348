"""Builds pygpucoll._core. The rest of the package is described in pyproject.toml.

PYGPUCOLL_CUDA        auto (CUDA if nvcc or a driver is found), on or off
PYGPUCOLL_CUDA_ARCHS  such as "80,90"; by default the GPUs present, or else a baseline
NVCC, NVCCFLAGS, CC, CFLAGS, CXX, CXXFLAGS, LDFLAGS
"""

import os
import shlex
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

from buildlib import cuda
from buildlib.host import C_FLAGS, Unit, host_units, tuning_flags, units
from buildlib.toolkit import find_toolkit, from_environment, require_toolkit_if_asked


def run(command: list[str]) -> None:
    if subprocess.run(command, check=False).returncode != 0:
        raise CompileError(f"failed: {shlex.join(command)}")


class ParallelBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        require_toolkit_if_asked()
        toolkit = find_toolkit()
        folder = Path(self.build_temp)
        folder.mkdir(parents=True, exist_ok=True)
        for_gpu = cuda.cuda_units(toolkit, folder) if toolkit else units("cuda/absent.c", [])
        cc, cxx = from_environment("CC", "cc"), from_environment("CXX", "c++")
        compilers = {
            ".c": [*cc, *from_environment("CFLAGS"), *C_FLAGS, *tuning_flags(cc, folder)],
            ".cpp": [*cxx, *from_environment("CXXFLAGS"), *cuda.CXX_FLAGS],
        }

        def compile_unit(unit: Unit) -> str:
            compiler = compilers[Path(unit.source).suffix]
            run([*compiler, *unit.flags, "-c", unit.source, "-o", str(folder / unit.name)])
            return str(folder / unit.name)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(compile_unit, for_gpu + host_units()))

        libraries = ["-lm", "-pthread", *(toolkit.libraries + cuda.LIBRARIES if toolkit else [])]
        module = Path(self.get_ext_fullpath(extension.name))
        module.parent.mkdir(parents=True, exist_ok=True)
        run([*cc, "-shared", *from_environment("LDFLAGS"), *objects, *libraries, "-o", str(module)])


if __name__ == "__main__":
    stable_abi = not sysconfig.get_config_var("Py_GIL_DISABLED")  # as in csrc/python/api.h
    setup(
        ext_modules=[Extension("pygpucoll._core", sources=[], py_limited_api=stable_abi)],
        install_requires=["numpy>=2.0", *cuda.run_requirements(find_toolkit())],
        cmdclass={"build_ext": ParallelBuild},
        options={"bdist_wheel": {"py_limited_api": "cp311"}} if stable_abi else {},
    )
