"""Makes 100,000 calls from several threads while another process loads the GPU.

Every result is compared with the first, bit for bit, on the GPU. A hang ends the run with a
traceback. Needs CuPy.
"""

import argparse
import faulthandler
import select
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cupy
import kernel_families
import numpy as np

import pygpucoll

THREADS = 4
ELEMENTS = 400_001
# These wait for the GPU, which under another process's load would idle it for whole time slices.
WAITING = {"reduce_by_flags", "reduce_crowded_flags", "reduce_by_keys"}

# Spoils the result as it goes, so that a call that wrote nothing cannot pass.
compare_and_spoil = cupy.ElementwiseKernel(
    "uint8 first",
    "uint8 result, raw int32 changed",
    "if (result != first) changed[0] = 1; result = ~first;",
    "compare_and_spoil",
)


class Watched:
    """A call, its first result, and whether any later one differed."""

    def __init__(self, name, call, stream):
        self.name, self.resident = name, kernel_families.ResidentCall(call)
        self.options = {"stream": stream.ptr}
        if call.function.startswith("segmented"):
            self.options["check"] = False
        self.result = self.resident.out.memory.bytes[-self.resident.like.nbytes :]
        self.resident.run(**self.options)
        self.first, self.changed = self.result.copy(), cupy.zeros(1, np.int32)
        np.testing.assert_allclose(self.resident.read(), call.on_host("cpu"), rtol=1e-3, atol=1e-3)

    def repeat(self):
        self.resident.run(**self.options)
        compare_and_spoil(self.first, self.result, self.changed)


def watch(named_calls):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        watched = [Watched(name, call, stream) for name, call in named_calls]
        watched[0].repeat()  # compiles the comparison
    return stream, watched


def repeat(stream, watched, count):
    """Gives the names of the calls whose bits changed."""
    with stream:
        for number in range(count):
            watched[number % len(watched)].repeat()
        return [each.name for each in watched if each.changed.item()]


def load_the_gpu():
    """Scans until standard input is closed."""
    data = cupy.asarray(np.ones(2**24, np.int32))
    print("loading", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        for _ in range(50):
            pygpucoll.inclusive_scan(data, "xor", out=data)
        cupy.cuda.get_current_stream().synchronize()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--timeout", type=int, default=300, help="seconds that count as a hang")
    parser.add_argument("--load", action="store_true", help="be the other process")
    options = parser.parse_args()
    faulthandler.dump_traceback_later(options.timeout, exit=True)
    if options.load:
        return load_the_gpu()

    calls = kernel_families.families(ELEMENTS, kernel_families.inexact_values)
    named = [(name, call) for name, call in calls.items() if name not in WAITING]
    shares = [watch(named[thread::THREADS]) for thread in range(THREADS)]
    count = -(-options.calls // THREADS)
    command = [sys.executable, __file__, "--load", f"--timeout={options.timeout}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline() == b"loading\n"
        started = time.monotonic()
        with ThreadPoolExecutor(THREADS) as pool:
            runs = [pool.submit(repeat, *share, count) for share in shares]
            changed = [name for run in runs for name in run.result()]
        seconds = time.monotonic() - started
        assert other.poll() is None, "the other process ended early"
    print(f"{count * THREADS} calls of {len(named)} kinds on {THREADS} threads in {seconds:.1f} s")
    print(f"bits changed in: {', '.join(changed)}" if changed else "no bit changed")
    return bool(changed)


if __name__ == "__main__":
    sys.exit(main())
