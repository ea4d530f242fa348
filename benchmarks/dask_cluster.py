"""pygpucoll.inclusive_sum beside dask.array.cumsum, on one local cluster.

    python benchmarks/dask_cluster.py [--gib 1] [--workers 2] [--chunk-mib 64]

"persisted" scans chunks that the workers already hold, and keeps the result there. "streamed" makes
each chunk on demand and keeps only its last value, at one size and at ten times that size, so it
shows how time and the workers' memory grow.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import pygpucoll

Scan = Callable[[Any], Any]
SCANS: dict[str, Scan] = {
    "pygpucoll": pygpucoll.inclusive_sum,
    "dask, sequential": lambda a: da.cumsum(a, axis=0),
    "dask, blelloch": lambda a: da.cumsum(a, axis=0, method="blelloch"),
}
PERIOD = 1024


def make_chunk(size: int) -> Any:
    """Small integers that sum to zero in each period, so that float32 holds every sum exactly."""
    half = np.arange(PERIOD // 2, dtype=np.float32) % 7
    chunk = np.tile(np.concatenate([half, -half]), size // PERIOD)
    chunk[0] += 1  # so that the carry grows from chunk to chunk
    return chunk


def make_array(chunks: int, size: int) -> Any:
    seeds = da.arange(chunks, chunks=1)
    meta = np.zeros(0, np.float32)
    return seeds.map_blocks(lambda _: make_chunk(size), chunks=((size,) * chunks,), meta=meta)


def check_last_values(result: Any) -> None:
    last = result.map_blocks(lambda chunk: chunk[-1:].copy(), chunks=(1,)).compute()
    np.testing.assert_array_equal(last, np.arange(1, result.numblocks[0] + 1))


def time_persisted(client: Client, a: Any, scan: Scan) -> float:
    start = time.perf_counter()
    result = scan(a).persist()
    wait(result)
    seconds = time.perf_counter() - start
    check_last_values(result)
    name = result.name
    del result  # and let the workers free it before the next run
    while any(holders for key, holders in client.who_has().items() if key[0] == name):
        time.sleep(0.05)
    return seconds


def peak_memory() -> int:
    """The most bytes that this worker has held since the last call."""
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))
    with open("/proc/self/clear_refs", "w") as reset:
        reset.write("5")
    return peak


def measure_streamed(client: Client, a: Any, scan: Scan) -> tuple[float, int]:
    client.run(peak_memory)
    start = time.perf_counter()
    check_last_values(scan(a))
    return time.perf_counter() - start, max(client.run(peak_memory).values())


def report(client: Client, chunks: int, size: int, repeats: int) -> None:
    a = make_array(chunks, size).persist()
    last = np.cumsum(make_chunk(size)) + (chunks - 1)
    for scan in SCANS.values():
        np.testing.assert_array_equal(scan(a).blocks[-1].compute(), last)
    rounds = [[time_persisted(client, a, scan) for scan in SCANS.values()] for _ in range(repeats)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(SCANS, medians, strict=True):
        ratio = seconds / medians[0]
        print(f"persisted {a.nbytes / 2**30:5.1f} GiB  {name:17} {seconds:6.2f} s  {ratio:.1f}x")
    del a
    for count in (chunks, 10 * chunks):
        a = make_array(count, size)
        for name, scan in SCANS.items():
            seconds, peak = measure_streamed(client, a, scan)
            figures = f"{seconds:6.2f} s  {peak / 2**20:,.0f} MiB on the fullest worker"
            print(f"streamed  {a.nbytes / 2**30:5.1f} GiB  {name:17} {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gib", type=float, default=1)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--chunk-mib", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    # One thread for each worker and for each call, so that both sides have the same cores.
    environment = {"PYGPUCOLL_NUM_THREADS": "1", "PYGPUCOLL_DEVICE": options.device}
    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        env=environment,
    )
    with cluster, Client(cluster) as client:
        chunks = round(options.gib * 1024 / options.chunk_mib)
        report(client, chunks, options.chunk_mib * 2**20 // 4, options.repeats)


if __name__ == "__main__":
    main()
