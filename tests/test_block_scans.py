"""The example of 64 consecutive block scans."""

import functools
import subprocess

import kernel_runner
import numpy as np
import pytest
from emulator.build import ROOT


@pytest.fixture(scope="module", params=kernel_runner.COMPILERS)
def kernels(request, tmp_path_factory):
    return kernel_runner.load(request.param, "block_scans.cu", tmp_path_factory.mktemp("kernels"))


@pytest.mark.parametrize("name", ["separate_storage", "reused_storage"])
def test_scans_and_checksums(kernels, name):
    memory = np.random.default_rng(0).integers(256, size=2 * 64 * 128 + 8, dtype=np.uint8)
    scanned = memory[:-8].reshape(2, 64, 128).cumsum(axis=2, dtype=np.uint8)
    checksums = [
        functools.reduce(lambda checksum, total: (checksum * 31 + total) % 2**32, totals)
        for totals in scanned[:, :, -1].tolist()
    ]
    result = kernels.run(name, memory, (128,), blocks=2)
    np.testing.assert_array_equal(result[:-8], scanned.ravel())
    assert result[-8:].view(np.uint32).tolist() == checksums


@pytest.mark.real_gpu
def test_the_example_program(tmp_path):
    source, program = ROOT / "examples" / "block_scans.cu", tmp_path / "block_scans"
    subprocess.run([*kernel_runner.nvcc(), source, "-o", program], check=True)
    assert subprocess.check_output(program, text=True).splitlines() == [
        f"{name} storage: the last row is 1, 2, ..., 128" for name in ("separate", "reused")
    ]
