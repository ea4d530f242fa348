"""Where a call runs, the environment, and what `info()` says."""

import os

import numpy as np
import pytest
import routes

import pygpucoll


@pytest.mark.parametrize(
    ("name", "value"),
    [("PYGPUCOLL_DEVICE", value) for value in ("gpu", "cuda:x", "cuda:99999999999")]
    + [("PYGPUCOLL_NUM_THREADS", value) for value in ("0", "-1", "2.5", "1025", "4294967297")],
)
def test_a_bad_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    a = np.ones(3)
    with pytest.raises(ValueError, match=f"{name}.*'{value}'"):
        pygpucoll.inclusive_sum(a, out=a)
    assert a.tolist() == [1, 1, 1]


def test_the_argument_beats_the_variable(monkeypatch):
    monkeypatch.setenv("PYGPUCOLL_DEVICE", "cuda:99")
    assert pygpucoll.reduce([1, 2], device="cpu") == 3
    for a in ([1, 2], []):
        with pytest.raises(RuntimeError, match=r"CUDA|GPU"):
            pygpucoll.inclusive_sum(a)


def test_the_threads_are_the_cores_unless_they_are_set(monkeypatch):
    monkeypatch.setenv("PYGPUCOLL_NUM_THREADS", "37")
    assert pygpucoll.info()["threads"] == 37
    monkeypatch.setenv("PYGPUCOLL_NUM_THREADS", "")
    cores = os.sched_getaffinity(0)
    assert pygpucoll.info()["threads"] == len(cores)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert pygpucoll.info()["threads"] == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.gpu
@pytest.mark.parametrize(("size", "staged"), [(2**23 - 1, False), (2**23, True)])
def test_an_array_is_staged_from_64_mib(size, staged):
    # A child can use the GPU only if its parent has not. `out` has the wrong shape, so the call
    # ends once it has chosen its device.
    code = """
        import contextlib, os, sys, numpy as np, pygpucoll
        with contextlib.suppress(ValueError):
            pygpucoll.inclusive_sum(np.broadcast_to(1.0, int(sys.argv[1])), out=np.ones(1))
        if os.fork() == 0:
            print(pygpucoll.info()["no_gpu_reason"], flush=True)
            os._exit(0)
        os.wait()
    """
    assert ("spawn" in routes.run_python(code, size, PYGPUCOLL_DEVICE="")) == staged


def test_info_agrees_with_what_a_call_finds():
    facts = pygpucoll.info()
    assert facts["version"] == pygpucoll.__version__
    assert facts["instruction_set"] in routes.INSTRUCTION_SETS
    assert facts["no_gpu_reason"] == routes.why_no_gpu()
    assert bool(facts["cuda_runtime"]) == bool(facts["cuda_architectures"])

    printed = routes.run_python("import runpy; runpy.run_module('pygpucoll', run_name='__main__')")
    assert f"pygpucoll {facts['version']}\nCPU: {facts['instruction_set']}" in printed
    assert (facts["no_gpu_reason"] or facts["gpus"][0]["name"]) in printed


def test_a_large_result_starts_on_a_huge_page_and_is_an_ordinary_array():
    usual = np._core.multiarray.get_handler_name()
    result = pygpucoll.inclusive_sum(np.ones(2**20), device="cpu")
    assert result.ctypes.data % 2**21 == 0
    assert np._core.multiarray.get_handler_name() == usual
    result.resize(2**21, refcheck=False)
    assert result[2**20 - 1 : 2**20 + 1].tolist() == [2**20, 0]
