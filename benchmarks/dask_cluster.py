"""pygpucoll.inclusive_sum beside dask.array.cumsum, on one local cluster.

    python benchmarks/dask_cluster.py [--gib 1] [--workers 2] [--chunk-mib 64]

"persisted" scans chunks that the workers already hold, and keeps the result there. "streamed" makes
each chunk on demand and keeps only its last value, at one size and at ten times that size, so it
shows how time and the workers' memory grow. Its times include making the chunks, which "no scan"
measures alone.

A virtual machine may hand idle memory back to its host, and the next touch of it is then several
times slower. Left to chance, that cost falls on whichever contender runs next. So "persisted" is
timed both ways: "warm" just after the workers have used and freed enough memory for the result, and
"idle" after a pause.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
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
IDLE_SECONDS = 5  # Linux reports free pages to the host after two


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


def last_values(a: Any) -> Any:
    return a.map_blocks(lambda chunk: chunk[-1:].copy(), chunks=(1,)).compute()


def check_last_values(result: Any) -> None:
    np.testing.assert_array_equal(last_values(result), np.arange(1, result.numblocks[0] + 1))


def in_turn(names: list[str], repeats: int) -> Iterator[str]:
    """Each round starts with another contender."""
    for first in range(repeats):
        yield from (names[(first + i) % len(names)] for i in range(len(names)))


def touch_memory(size: int) -> None:
    np.ones(size, np.uint8)


def wait_until_freed(client: Client, name: str) -> None:
    def holds(dask_worker: Any) -> bool:
        return any(key[0] == name for key in dask_worker.data)

    while any(client.run(holds).values()):
        time.sleep(0.05)


def time_persisted(client: Client, a: Any, scan: Scan) -> float:
    start = time.perf_counter()
    result = scan(a).persist()
    wait(result)
    seconds = time.perf_counter() - start
    check_last_values(result)
    name = result.name
    del result
    wait_until_freed(client, name)
    return seconds


def peak_memory() -> int:
    """The most bytes that this worker has held since the last call."""
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))
    with open("/proc/self/clear_refs", "w") as reset:
        reset.write("5")
    return peak


def show(work: str, a: Any, times: dict[str, list[float]], notes: dict[str, str]) -> None:
    ours = statistics.median(times["pygpucoll"])
    for name, runs in times.items():
        median = statistics.median(runs)
        figures = f"{median:6.2f} s ({min(runs):.2f} to {max(runs):.2f})  {median / ours:.2f}x"
        line = f"{work:15} {a.nbytes / 2**30:5.1f} GiB  {name:17} {figures}{notes.get(name, '')}"
        print(line, flush=True)


def report_persisted(client: Client, chunks: int, size: int, repeats: int) -> None:
    a = make_array(chunks, size).persist()
    last = np.cumsum(make_chunk(size)) + (chunks - 1)
    for scan in SCANS.values():
        np.testing.assert_array_equal(scan(a).blocks[-1].compute(), last)
    share = a.nbytes // len(client.nthreads()) + 2 * a.blocks[0].nbytes
    for state in ("warm", "idle"):
        times: dict[str, list[float]] = {name: [] for name in SCANS}
        for name in in_turn(list(SCANS), repeats):
            if state == "warm":
                client.run(touch_memory, share)
            else:
                time.sleep(IDLE_SECONDS)
            times[name].append(time_persisted(client, a, SCANS[name]))
        show(f"persisted, {state}", a, times, {})
    name = a.name
    del a
    wait_until_freed(client, name)


def report_streamed(client: Client, chunks: int, size: int, repeats: int) -> None:
    a, names = make_array(chunks, size), [*SCANS, "no scan"]
    times: dict[str, list[float]] = {name: [] for name in names}
    peaks = dict.fromkeys(names, 0)
    for name in in_turn(names, repeats):
        client.run(peak_memory)
        start = time.perf_counter()
        if name in SCANS:
            check_last_values(SCANS[name](a))
        else:
            last_values(a)
        times[name].append(time.perf_counter() - start)
        peaks[name] = max(peaks[name], *client.run(peak_memory).values())
    notes = {name: f"  at most {peak / 2**20:,.0f} MiB on a worker" for name, peak in peaks.items()}
    show("streamed", a, times, notes)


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
        size = options.chunk_mib * 2**20 // 4
        report_persisted(client, chunks, size, options.repeats)
        for count in (chunks, 10 * chunks):
            report_streamed(client, count, size, options.repeats)


if __name__ == "__main__":
    main()
