"""The warp and block headers, against serial folds in Python."""

import ctypes
import itertools
import math

import kernel_runner
import numpy as np
import pytest

ROW_WORDS = 20
IDENTITY = (1, 0, 0)
# As instantiated in collectives.cu, with the bits of the numbers in each value.
WARPS = [(1, 8), (2, 32), (3, 8), (4, 8), (7, 32), (8, 32), (16, 8), (31, 8), (32, 32)]
BLOCKS = [((32,), 32), ((64,), 8), ((3, 32), 32), ((8, 8, 4), 8), ((256,), 8)]
BLOCKS += [((288,), 32), ((672,), 8), ((1024,), 32)]


@pytest.fixture(scope="module", params=kernel_runner.COMPILERS)
def kernels(request, tmp_path_factory):
    return kernel_runner.load(request.param, "collectives.cu", tmp_path_factory.mktemp("kernels"))


def compose(earlier, later):
    scale, shift = later[0] * earlier[0], later[0] * earlier[1] + later[1]
    return scale % 2**32, shift % 2**32, earlier[2] + later[2]


def pack(value, bits):
    scale, shift, count = value
    return (shift % 2**bits) << 32 | (scale + 2 * count) % 2**bits


def random_rows(threads, share_of_heads):
    random = np.random.default_rng(threads)
    rows = np.zeros((threads, ROW_WORDS), np.uint64)
    rows[:, :3] = random.integers(2**64, size=(threads, 3), dtype=np.uint64)
    rows[:, 3] = random.random(threads) < share_of_heads
    return rows


def serial_results(rows):
    """For each thread of a group, what the collectives that warps and blocks share should give."""
    items = [(word % 2**32 | 1, word >> 32, 1) for word in rows[:, :3].ravel().tolist()]
    one = list(itertools.accumulate(items[::3], compose, initial=IDENTITY))
    several = list(itertools.accumulate(items, compose, initial=IDENTITY))
    segment = IDENTITY
    for i, value in enumerate(items[::3]):
        segment = value if rows[i, 3] else compose(segment, value)
        inclusive, exclusive = several[3 * i + 1 : 3 * i + 4], several[3 * i : 3 * i + 3]
        yield [one[-1], one[i + 1], one[i], segment, several[-1], *inclusive, *exclusive]


@pytest.mark.parametrize("shape", [(128,), (4, 8, 4)], ids=str)
@pytest.mark.parametrize(("width", "bits"), WARPS)
def test_logical_warps_in_divergent_branches(kernels, width, bits, shape):
    rows = random_rows(128, share_of_heads=0.2)
    expected = rows.copy()
    for warp, group in itertools.product(range(4), range(32 // width)):
        if (warp + group) % 3 == 1:
            continue
        lanes = expected[32 * warp + width * group :][:width]
        last = next(serial_results(lanes[-1:]))[0]
        for row, results in zip(lanes, serial_results(lanes), strict=True):
            row[4:17] = [pack(value, bits) for value in [*results, results[2], last]]
            row[-1] = width if (warp + group) % 3 == 2 else 0
    np.testing.assert_array_equal(kernels.run(f"warp_{width}_{bits}", rows, shape), expected)


@pytest.mark.parametrize("share_of_heads", [0, 0.01, 0.3])
@pytest.mark.parametrize(("shape", "bits"), BLOCKS, ids=str)
def test_blocks(kernels, shape, bits, share_of_heads):
    threads = math.prod(shape)
    rows = random_rows(threads, share_of_heads)
    expected = rows.copy()
    for row, results in zip(expected, serial_results(rows), strict=True):
        totals = [results[0], results[0], results[4], results[4]]
        row[4:19] = [pack(value, bits) for value in results + totals]
    np.testing.assert_array_equal(kernels.run(f"block_{threads}_{bits}", rows, shape), expected)


def test_float_sums(kernels):
    rows = np.zeros((128, 3))
    rows[:, 0] = np.random.default_rng(0).lognormal(sigma=8, size=128)
    values, serial, total = kernels.run("float_sums", rows, (128,)).T.reshape(3, 4, 32)
    np.testing.assert_array_equal(serial[:, 0], 0)
    np.testing.assert_array_equal(serial[:, 1:], values.cumsum(axis=1)[:, :-1])
    assert len(set(total.ravel().tolist())) == 1
    assert total[0, 0] == pytest.approx(math.fsum(values.ravel()), rel=1e-15)


@pytest.mark.parametrize("source", ["collectives.cu", "block_scans.cu"])
def test_nvrtc_takes_the_headers_without_a_gpu(source):
    nvrtc = kernel_runner.nvrtc_library()
    program, code = ctypes.c_void_p(), (kernel_runner.FOLDER / source).read_bytes()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), code, None, 0, None, None) == 0
    options = [option.encode() for option in [*kernel_runner.options(), "-arch=compute_75"]]
    error = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*options)
    )
    size = ctypes.c_size_t()
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert (error, log.value.decode()) == (0, "")
