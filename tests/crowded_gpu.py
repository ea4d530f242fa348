"""Runs the README's first scan, as a process of its own, while this one fills the GPU.

It would fail any other test that ran meanwhile, so it is no part of the suite.
"""

import ctypes
import re
import sys

import cuda_driver as cuda
import routes

MIB = 1 << 20
# Enough for a context and staging, for a context alone, for neither, and nothing.
FREE_MIB = (1024, 640, 560, 256, 0)


def fill_until(free):
    address, size = ctypes.c_void_p(), cuda.free_bytes() - free
    while size >= 2 * MIB:
        if cuda.attempt("cuMemAlloc", ctypes.byref(address), ctypes.c_size_t(size)) != 0:
            size //= 2
        size = min(size, cuda.free_bytes() - free)


def main():
    readme = (routes.ROOT / "README.md").read_text()
    code, answer = re.search(r'python -c "(.*?)".*?That prints `(.*?)`', readme, re.DOTALL).groups()
    wrong = False
    with cuda.inside(cuda.primary_context()):
        for free in FREE_MIB:
            fill_until(free * MIB)
            printed = routes.run_python(code, PYGPUCOLL_DEVICE="").strip()
            print(f"{cuda.free_bytes() // MIB} MiB free: {printed}")
            wrong |= printed != answer
    return wrong


if __name__ == "__main__":
    sys.exit(main())
