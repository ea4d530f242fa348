"""Another thread changes the segments during a call: the values are unspecified, and no more."""

import contextlib
import itertools
import threading
import time

import awkward
import numpy as np
import pytest
from reference import assert_equal
from routes import sized

GUARD, UNTOUCHED = 4096, -7  # elements on either side of `out`, and their value


def versions(form, n):
    """Segments of n rows that differ as much as they can. The first two are valid."""
    random, count = awkward.generator(n), n // 2
    if form in ("flags", "keys"):
        early = np.arange(n) < count  # these two have the same number of segments
        heads = [early, np.roll(early, n - count + 1), np.zeros(n, bool), np.ones(n, bool)]
        return [marks.astype(np.int64) if form == "flags" else marks.cumsum() for marks in heads]
    even, late = np.full(count, 2), np.zeros(count, np.int64)
    late[-1] = n
    valid = [even, late, late[::-1]]
    if form == "offsets":
        valid = [np.concatenate([[0], lengths.cumsum()]) for lengths in valid]
    size = len(valid[0])
    return [*valid, random.integers(0, n, size), random.integers(-(2**63), 2**63 - 1, size)]


@contextlib.contextmanager
def changing(array, choices):
    done = threading.Event()

    def change():
        for other in itertools.cycle(choices[1:]):
            for version in (choices[0], other):
                if done.is_set():
                    return
                np.copyto(array, version)
                time.sleep(0.0005)

    changer = threading.Thread(target=change)
    changer.start()
    try:
        yield
    finally:
        done.set()
        changer.join()
        np.copyto(array, choices[0])


@pytest.mark.parametrize("form", ["offsets", "lengths", "flags", "keys"])
@pytest.mark.parametrize("lanes", [1, 3])
def test_nothing_stray_is_touched_and_the_next_call_is_right(host_route, form, lanes):
    n = sized(400_000, 2_000) if host_route.name == "staged" else 150_000
    a, choices = np.ones((lanes, n)), versions(form, n)
    values, count = choices[0].copy(), n // 2
    options = {form: values, "axis": 1}
    initial = np.zeros(count)
    memory = np.full(a.size + 2 * GUARD, float(UNTOUCHED))
    scanned = memory[GUARD:-GUARD].reshape(a.shape)
    reduced = memory[GUARD : GUARD + lanes * count].reshape(lanes, count)
    calls = [
        lambda: host_route.segmented_reduce(a, out=reduced, **options),
        lambda: host_route.segmented_scan(a, out=scanned, **options),
        lambda: host_route.segmented_scan(a, out=scanned, initial=initial, **options),
        lambda: host_route.segmented_scan(
            a, out=scanned, initial=initial, reverse=True, exclusive=True, **options
        ),
    ]
    with changing(values, choices):
        for call in calls * sized(40, 12):
            with contextlib.suppress(ValueError):
                call()
    assert set(memory[:GUARD]) == set(memory[-GUARD:]) == {UNTOUCHED}

    lengths = [1.0] * (count - 1) + [n - count + 1] if form in ("flags", "keys") else [2.0] * count
    assert_equal(calls[0](), np.tile(lengths, (lanes, 1)))
