"""Runs every family of kernels under compute-sanitizer's four tools, side by side."""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]
PROGRAM = Path(__file__).with_name("kernel_families.py")
SHOWN_LINES = 40


def run_tool(tool, seconds):
    command = ["timeout", "--kill-after=5", str(seconds), "compute-sanitizer", "--tool", tool]
    command += ["--error-exitcode=1", "--print-limit=3", "--show-backtrace=device"]
    # Libraries probe the driver with calls that fail. A failure of our own raises an exception.
    command += ["--report-api-errors=no", sys.executable, PROGRAM]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timeout", type=int, default=300, help="seconds for each tool")
    seconds = parser.parse_args().timeout
    with ThreadPoolExecutor(len(TOOLS)) as pool:
        runs = list(pool.map(run_tool, TOOLS, [seconds] * len(TOOLS)))
    for tool, run in zip(TOOLS, runs, strict=True):
        print(f"{tool}: {f'FAILED with status {run.returncode}' if run.returncode else 'clean'}")
        for line in run.stdout.splitlines()[-SHOWN_LINES if run.returncode else -2 :]:
            print(f"  {line}")
    return any(run.returncode for run in runs)


if __name__ == "__main__":
    sys.exit(main())
