"""Builds the emulated package and runs pytest on it. Other arguments go to pytest."""

import argparse
import os
import subprocess
import sys

from .build import COMPILER, ROOT, build_package

RUNTIMES = {"address": "libasan.so", "thread": "libtsan.so"}


def sanitizer_environment(sanitizer):
    """Python itself is not instrumented, so the sanitizer's library must be loaded ahead of it."""
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in (RUNTIMES[sanitizer], "libstdc++.so")
    ]
    return {
        "LD_PRELOAD": " ".join(libraries),
        # Python never frees much of its memory. test_faults.py counts our own blocks instead.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0:allocator_may_return_null=1",
    }


def main():
    parser = argparse.ArgumentParser("python -m tests.emulator", None, __doc__, allow_abbrev=False)
    parser.add_argument("--sanitize", choices=RUNTIMES, help="instrument the host code")
    parser.add_argument("--seed", type=int, default=0, help="choose other schedules")
    parser.add_argument("--python", nargs=argparse.REMAINDER, help="run Python instead of pytest")
    options, rest = parser.parse_known_args()

    folder = build_package(options.sanitize)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [folder, COMPILER, ROOT / "tests"])),
        "PYGPUCOLL_CACHE": os.environ.get("PYGPUCOLL_CACHE") or f"{ROOT}/build/emulator-cache",
        "PYTHONSAFEPATH": "1",  # or the checkout's own package would come first
        "EMULATOR_SEED": str(options.seed),
    }
    if options.sanitize:
        environment |= sanitizer_environment(options.sanitize)
        rest.append("--capture=sys")  # a sanitizer's last words must reach the terminal
    arguments = options.python or ["-m", "pytest", "-p", "emulator.plugin", *rest]
    os.execve(sys.executable, [sys.executable, *arguments], environment)


main()
