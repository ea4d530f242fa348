"""Real clusters of worker processes, on loopback."""

import os
import signal
import time

import dask.array as da
import numpy as np
import pytest
import reference
from distributed import Client, Event, LocalCluster, get_worker
from reference import assert_equal

import pygpucoll

pytestmark = pytest.mark.large


@pytest.fixture
def client(request, tmp_path):
    workers = getattr(request, "param", 2)
    settings = {"n_workers": workers, "threads_per_worker": 1, "local_directory": str(tmp_path)}
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    # Without this the scheduler's own HTTP routes take a fixed port.
    loopback["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings, **loopback) as cluster, Client(cluster) as client:
        yield client


def test_every_function_on_two_processes(client):
    rng = np.random.default_rng(0)
    values, keys = rng.integers(-9, 9, (3_000, 4)).astype("f4"), np.sort(rng.integers(0, 9, 3_000))
    a = da.from_array(values, chunks=((500, 0, 1_200, 1, 1_299), 2))
    for function, arguments, lazy_arguments, options in [
        ("reduce", [values], [a], {"axis": 0}),
        ("inclusive_scan", [values, "max"], [a, np.maximum], {"axis": 0}),
        ("exclusive_scan", [values], [a], {"reverse": True}),
        ("segmented_scan", [values], [a], {"keys": keys}),
        ("linear_recurrence", [-1.0, values], [-1.0, a], {"axis": 0}),
    ]:
        result = getattr(pygpucoll, function)(*lazy_arguments, **options).compute()
        assert_equal(result, getattr(reference, function)(*arguments, **options), signs=False)
    inexact = pygpucoll.inclusive_sum(a.astype(float) / 7)
    assert inexact.compute().tobytes() == inexact.compute(scheduler="sync").tobytes()


# With a second worker, the count would depend on how long the system lets either one stall.
@pytest.mark.parametrize("client", [1], indirect=True)
def test_a_worker_holds_few_chunks_of_a_long_array(client):
    def watched(chunk):
        worker = get_worker()
        held = sum(key[0].startswith("watched") for key in list(worker.data))
        worker.held = [*getattr(worker, "held", []), held]
        return chunk

    a = da.ones(600, chunks=2).map_blocks(watched, meta=np.zeros(0))
    assert_equal(pygpucoll.inclusive_sum(a).compute(), np.arange(1.0, 601))
    (held,) = client.run(lambda dask_worker: dask_worker.held).values()
    assert len(held) == 300
    assert 0 < max(held) <= 16


def test_a_worker_ends_in_the_middle_of_a_job(client):
    def held_back(chunk, block_id=None):
        if block_id == (12,):
            Event("reached").set()
            Event("go on").wait(60)
        return chunk

    n = 20 * 5_000
    a = da.arange(n, chunks=5_000).map_blocks(held_back, meta=np.zeros(0, int))
    job = client.compute(pygpucoll.inclusive_sum(a))
    assert Event("reached").wait(60)

    # The worker to end is one that holds summaries, which the other must then compute again.
    def holders():
        held = client.has_what().items()
        return [worker for worker, keys in held if any("scan_" in str(key) for key in keys)]

    deadline = time.monotonic() + 60
    while not (workers := holders()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    nanny = next(n for n in client.cluster.workers.values() if n.worker_address == workers[0])
    assert not job.done()
    os.kill(nanny.pid, signal.SIGKILL)
    Event("go on").set()
    assert_equal(job.result(timeout=120), np.cumsum(np.arange(n)))
