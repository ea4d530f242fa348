"""Gives each test a schedule of its own, and fails it if the emulator saw the GPU misused."""

import os
import zlib

import pytest

from . import controls

EMULATOR = controls.of_package()


@pytest.fixture(autouse=True)
def _watched_by_the_emulator(request):
    EMULATOR.schedule(zlib.crc32(request.node.nodeid.encode(), int(os.environ["EMULATOR_SEED"])))
    yield
    if failure := EMULATOR.take_failure():
        pytest.fail(failure, pytrace=False)
