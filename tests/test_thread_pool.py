"""Several callers share a pool of more threads than cores. CI adds ThreadSanitizer."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kernel_families
import pytest
import routes

CALLERS = 3


def call_from_several_threads(device, n):
    calls = kernel_families.families(n).values()

    def check_all(caller):
        for call in list(calls)[caller::CALLERS]:
            call.check(call.on_host(device))

    with ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(check_all, range(CALLERS)))
        running = len(list(Path("/proc/self/task").iterdir()))
    assert running > 1 + CALLERS, "the pool started no threads"


@pytest.mark.parametrize(
    ("device", "n"),
    [
        ("cpu", 500_001),
        pytest.param("cuda", routes.sized(2_000_001, 50_001), marks=pytest.mark.gpu),
    ],
)
def test_callers_share_the_pool(device, n):
    routes.run_python(
        f"""
        import sys
        sys.path.append({str(Path(__file__).parent)!r})
        import test_thread_pool
        test_thread_pool.call_from_several_threads({device!r}, {n})
        """,
        timeout=600,
        PYGPUCOLL_NUM_THREADS="5",
        OPENBLAS_NUM_THREADS="1",
    )
