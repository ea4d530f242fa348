"""The back ends run an operator with two inputs, two outputs and an accumulator of 128 bytes.

It is tests/operators/pygpucoll/ops/matrices.h, which only the emulated package holds.
"""

import ctypes
import itertools

import awkward
import numpy as np
import pytest
from routes import LIBRARY, ROOT, mirror

from pygpucoll import _kernels

pytestmark = pytest.mark.emulated
ROUTES = ["cpu", "staged", "resident"]


class Request(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int64) for name in ("outer", "n", "inner")),
        *((name, ctypes.c_void_p) for name in ("x", "y", "sums", "traces", "initial", "offsets")),
        ("segments", ctypes.c_int64),
        *((name, ctypes.c_bool) for name in ("reduce", "exclusive", "reverse")),
    ]


@pytest.fixture
def compiled(monkeypatch):
    """The kernels that a test compiles. They stay out of the cache and the log of keys."""
    kernels = []

    def code_of(key, architecture):
        kernels.append(key.split()[0])
        options = [*_kernels.OPTIONS, f"-I{_kernels.HEADERS}", f"-I{ROOT}/tests/operators"]
        return _kernels.compiler().compile(_kernels.source_of(key), options, architecture)

    monkeypatch.setattr(_kernels, "code_of", code_of)
    return kernels


def serial_loop(x, y, initial, offsets, reduce=False, exclusive=False, reverse=False):
    outer, n, inner = x.shape
    factors = np.tile(np.roll(np.eye(4, dtype=np.uint64), 1, axis=0), (*x.shape, 1, 1))
    factors[..., 0, 0], factors[..., 0, 1] = x, y
    start = np.tile(np.eye(4, dtype=np.uint64), (outer, inner, 1, 1))
    start[..., 0, 0] = 1 if initial is None else initial
    scanned, totals = np.empty_like(factors), []
    for begin, end in itertools.pairwise([0, n] if offsets is None else offsets):
        total = start
        for row in range(begin, end)[:: -1 if reverse else 1]:
            before, total = total, total @ factors[:, row]
            scanned[:, row] = before if exclusive else total
        totals.append(total)
    products = np.stack(totals, axis=1) if reduce else scanned
    weights = np.arange(1, 32, 2, dtype=np.uint64).reshape(4, 4)
    return (products * weights).sum((-2, -1)), products.trace(0, -2, -1).astype(np.uint32)


def run(route, arrays, offsets, **options):
    """`arrays` are by their names in a Request. The outputs among them are overwritten."""
    homes = {name: mirror([array])[0] for name, array in arrays.items() if route == "resident"}
    addresses = {name: array.ctypes.data for name, array in arrays.items()}
    addresses |= {name: home.memory.address + home.start for name, home in homes.items()}
    request = Request(*arrays["x"].shape, segments=1, **addresses, **options)
    if offsets is not None:
        request.offsets, request.segments = offsets.ctypes.data, len(offsets) - 1
    LIBRARY.pgc_run_matrices.restype = ctypes.c_char_p
    assert LIBRARY.pgc_run_matrices(ctypes.byref(request), ROUTES.index(route)) is None
    for name, home in homes.items():
        home.finish(arrays[name] if name in ("sums", "traces") else None)


LENGTHS = [0, 3, 1, 700, 0, 0, 40, 1500, 2, 0]

# The kernel, (outer, n, inner), whether lanes have an initial, segments' lengths, and options.
CASES = {
    "flat": ("flat_scan", (1, 9001, 1), False, None, {}),
    "flat-reverse": ("flat_scan", (1, 5000, 1), True, None, {"exclusive": True, "reverse": True}),
    "rows": ("tile_scan", (3, 1777, 1), True, None, {}),
    "columns": ("tile_scan", (2, 301, 7), False, None, {"exclusive": True, "reverse": True}),
    "segments": ("tile_reduce", (1, sum(LENGTHS), 1), True, LENGTHS, {"reduce": True}),
    "segments-columns": ("tile_reduce", (1, sum(LENGTHS), 3), False, LENGTHS, {"reduce": True}),
    "segmented-scan": ("tile_scan", (2, sum(LENGTHS), 1), True, LENGTHS, {"reverse": True}),
    "short-scan": ("short_lanes", (2, 5, 300), True, None, {"reverse": True}),
    "short-reduce": ("short_lanes", (500, 3, 1), False, None, {"reduce": True}),
}


@pytest.mark.parametrize("case", CASES)
def test_products_of_matrices(case, compiled):
    kernel, shape, has_initial, lengths, options = CASES[case]
    random = awkward.generator(case)
    inputs = {
        "x": random.integers(2**64, size=shape, dtype=np.uint64),
        "y": random.integers(2**16, size=shape, dtype=np.uint16),
    }
    if has_initial:
        inputs["initial"] = random.integers(2**64, size=shape[::2], dtype=np.uint64) | 1
    offsets = None if lengths is None else np.cumsum([0, *lengths])
    sums, traces = serial_loop(inputs["x"], inputs["y"], inputs.get("initial"), offsets, **options)
    for route in reversed(ROUTES):
        outputs = {"sums": np.zeros(sums.shape, "u8"), "traces": np.zeros(sums.shape, "u4")}
        run(route, inputs | outputs, offsets, **options)
        assert kernel in compiled
        np.testing.assert_array_equal(outputs["sums"], sums, route)
        np.testing.assert_array_equal(outputs["traces"], traces, route)
