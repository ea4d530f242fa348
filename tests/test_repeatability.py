"""The same call gives the same bits: on every run, under load, and with any number of threads."""

from concurrent.futures import ThreadPoolExecutor

import awkward
import numpy as np
import pytest
from routes import run_python, sized

CALLS = {
    "scan": lambda route, a: route.inclusive_sum(a),
    "reduce": lambda route, a: route.reduce(a),
    "columns": lambda route, a: route.exclusive_sum(a.reshape(-1, 5), axis=0, reverse=True),
    "column totals": lambda route, a: route.reduce(a.reshape(-1, 100), axis=0),
    "rows": lambda route, a: route.inclusive_sum(a.reshape(4, -1), axis=1),
    "one segment": lambda route, a: route.segmented_scan(a, offsets=[0, a.size]),
    "segment totals": lambda route, a: route.segmented_reduce(a, lengths=[7, a.size - 7]),
    "product": lambda route, a: route.inclusive_scan(1 + a / 1e4, "prod"),
    "logsumexp": lambda route, a: route.inclusive_scan(a, "logsumexp"),
    "recurrence": lambda route, a: route.linear_recurrence(0.99999, a),
    "complex product": lambda route, a: route.inclusive_scan(np.exp(1j * a), "prod"),
    "complex recurrence": lambda route, a: route.linear_recurrence(np.exp(0.1j), a + 0j),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_run_gives_the_same_bits(device_route, call):
    a = awkward.generator(call).standard_normal(sized(1_000_000, 12_000))

    def bits(_):
        return np.asarray(CALLS[call](device_route, a)).tobytes()

    alone = bits(None)
    with ThreadPoolExecutor(3) as callers:
        assert all(other == alone for other in callers.map(bits, range(sized(6, 2))))


@pytest.mark.parametrize("call", CALLS)
def test_where_the_array_lies_does_not_change_the_bits(device_route, call):
    a = awkward.generator(call).standard_normal(sized(100_000, 3_000))
    results = set()
    for offset in (0, 16, 32, 48):  # as malloc may place an array from one run to the next
        moved = awkward.placed(a.shape, a.dtype, offset)
        moved[:] = a
        results.add(np.asarray(CALLS[call](device_route, moved)).tobytes())
    assert len(results) == 1


DIGEST = """
    import hashlib
    import numpy as np
    import pygpucoll as pgc

    rng = np.random.default_rng(1)
    a = rng.standard_normal(1_500_000)
    keys = np.sort(rng.integers(0, 9, a.size))
    results = [pgc.inclusive_sum(a), pgc.reduce(a), pgc.exclusive_sum(a[::2], reverse=True)]
    for shape in [(-1, 3), (3, -1), (-1, 100), (1000, -1)]:
        for axis in (0, 1):
            results.append(pgc.inclusive_sum(a.reshape(shape), axis=axis))
            results.append(pgc.reduce(a.reshape(shape), axis=axis))
    results += [pgc.segmented_scan(a, keys=keys), pgc.segmented_reduce(a, keys=keys)]
    results += [pgc.linear_recurrence(0.99999, a), pgc.reduce(a, "logsumexp")]
    for result in results:
        print(hashlib.sha1(result.tobytes()).hexdigest())
"""


@pytest.mark.large
def test_the_number_of_threads_does_not_change_the_bits(host_route):
    digests = [
        run_python(DIGEST, PYGPUCOLL_NUM_THREADS=count, PYGPUCOLL_DEVICE=host_route.device).split()
        for count in ("1", "2", "13")
    ]
    assert len(digests[0]) == 23
    assert digests[0] == digests[1] == digests[2]
