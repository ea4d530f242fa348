"""How a call comes by its kernels: prebuilt, from the cache, or by compiling them."""

import json
import os
import shutil
import textwrap
from pathlib import Path

import pytest
from routes import EMULATED, run_python

from pygpucoll import _core

pytestmark = pytest.mark.gpu

# `compiled` lists each key as its compile starts. `before_compile` runs just after that.
PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import pygpucoll
from pygpucoll import _core, _kernels

compiled, compile_kernel, before_compile = [], _kernels.compile_kernel, lambda: None

def watched(key, architecture):
    compiled.append(key)
    before_compile()
    return compile_kernel(key, architecture)

_kernels.compile_kernel = watched

def scan(op="max", n=3000):
    "Its kernel is not prebuilt."
    a = np.random.default_rng(0).integers(100, size=n, dtype=np.int16)
    expected = {"max": np.maximum, "min": np.minimum}[op].accumulate(a)
    assert np.array_equal(pygpucoll.inclusive_scan(a, op, device="cuda"), expected)

def failure_of(call):
    try:
        call()
    except RuntimeError as error:
        return str(error)
"""


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def run(cache):
    def run_script(script, **environment):
        environment = {"PYGPUCOLL_CACHE": str(cache), "PYGPUCOLL_KERNEL_LOG": "", **environment}
        return run_python(PRELUDE + textwrap.dedent(script), **environment).strip()

    return run_script


def skip_unless_prebuilt():
    import pygpucoll

    facts = pygpucoll.info()
    if (
        f"sm_{facts['gpus'][0]['compute_capability'].replace('.', '')}"
        not in facts["cuda_architectures"]
    ):
        pytest.skip("this build has no prebuilt kernels for this GPU")


def test_flat_sums_compile_nothing(run):
    skip_unless_prebuilt()
    script = f"""
        from routes import ResidentRoute, Route

        for route in (Route("staged", "cuda"), ResidentRoute()):
            for dtype in ("float32", "float64", "int32", "int64"):
                for n in (1024, {30_000 if EMULATED else 3_000_000}):
                    a = np.ones(n, dtype)
                    assert route.inclusive_sum(a)[-1] == route.reduce(a) == n
                    assert route.exclusive_sum(a)[0] == 0
        print(compiled)
    """
    assert run(f"sys.path.append({str(Path(__file__).parent)!r})" + textwrap.dedent(script)) == "[]"


def test_the_same_bits_whether_prebuilt_compiled_or_cached(run):
    skip_unless_prebuilt()
    script = f"""
        import hashlib

        if os.environ["IGNORE_PREBUILT"]:
            _core.ignore_prebuilt()
        a = np.random.default_rng(0).normal(size={20_000 if EMULATED else 3_000_000})
        results = [
            function(a.astype(dtype), device="cuda").tobytes()
            for function in (pygpucoll.inclusive_sum, pygpucoll.reduce)
            for dtype in ("float32", "float64")
        ]
        print(bool(compiled), hashlib.sha256(b"".join(results)).hexdigest())
    """
    outcomes = [run(script, IGNORE_PREBUILT=ignore).split() for ignore in ("", "yes", "yes")]
    assert [did_compile for did_compile, _ in outcomes] == ["False", "True", "False"]
    assert len({digest for _, digest in outcomes}) == 1


def test_a_later_process_and_other_sizes_compile_nothing(run):
    assert run("scan(); print(len(compiled))") == "1"
    script = """
        for n in (3000, 3001, 4096, 7777):
            scan(n=n)
        print(compiled, "libnvrtc" in open("/proc/self/maps").read())
    """
    assert run(script) == "[] False"


def test_a_damaged_unwritable_or_disabled_cache_costs_only_time(run, cache):
    script = "scan(); scan(); print(len(compiled), os.listdir())"
    assert run(script) == "1 []"
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[: len(whole) // 2])
    assert run(script) == "1 []"
    assert entry.stat().st_size > len(whole) // 2
    assert run(script, PYGPUCOLL_CACHE=str(entry / "under_a_file")) == "1 []"
    assert run(script, PYGPUCOLL_CACHE="off") == "1 []"


def test_threads_compile_each_kernel_once_and_different_ones_side_by_side(run):
    # Were the compiles to take turns, or to hold the GIL, the barrier would break.
    script = """
        from concurrent.futures import ThreadPoolExecutor

        before_compile = threading.Barrier(2, timeout=60).wait
        with ThreadPoolExecutor(6) as callers:
            list(callers.map(scan, ["max", "min"] * 3))
        print(len(compiled), len(set(compiled)))
    """
    assert run(script) == "2 2"


def test_the_compiler_does_not_run_on_the_callers_small_stack(run):
    script = """
        before_compile = lambda: print(threading.get_ident() != caller.ident)
        threading.stack_size(256 << 10)  # the least that the manual allows
        caller = threading.Thread(target=lambda: print(scan()))
        caller.start()
        caller.join()
    """
    assert run(script) == "True\nNone"


def test_ctrl_c_during_a_compile_is_raised_and_the_kernel_is_kept(run):
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        before_compile = lambda: os.kill(os.getpid(), signal.SIGINT)
        try:
            scan()
            time.sleep(60)
        except KeyboardInterrupt:
            scan()
            print(len(compiled))
    """
    assert run(script) == "1"


START_COMPILE = """
started = threading.Event()
before_compile = lambda: (started.set(), time.sleep(0.3))
caller = threading.Thread(target=scan, daemon=True)
caller.start()
started.wait()
"""


def test_an_exit_waits_for_a_compile(run, cache):
    assert run(START_COMPILE) == ""
    assert len(os.listdir(cache)) == 1


def test_the_last_exit_handler_may_still_compile(cache):
    script = "import atexit\natexit.register(lambda: print(scan(), len(compiled)))" + PRELUDE
    assert run_python(script, PYGPUCOLL_CACHE=str(cache)) == "None 1\n"


def test_a_child_forked_during_a_compile_works_and_exits(run):
    script = """
        if os.fork() == 0:
            signal.alarm(60)
            print(pygpucoll.reduce([1, 2]), "spawn" in failure_of(scan))
            sys.exit()
        assert os.wait()[1] == 0
        caller.join()
        scan()
        print(len(compiled))
    """
    assert run(START_COMPILE + textwrap.dedent(script)) == "3 True\n1"


@pytest.mark.real_gpu
def test_a_kernel_may_be_compiled_during_graph_capture(run):
    script = """
        import cupy

        a = cupy.arange(5000, dtype="int16") % 77
        out, stream = cupy.zeros_like(a), cupy.cuda.Stream(non_blocking=True)
        cupy.cuda.Device().synchronize()
        with stream:
            stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
            pygpucoll.inclusive_scan(a, "max", out=out)
            stream.end_capture().launch(stream)
        stream.synchronize()
        print(len(compiled), np.array_equal(out.get(), np.maximum.accumulate(a.get())))
    """
    assert run(script) == "1 True"


def test_without_nvrtc_the_cpu_serves_or_the_error_says_what_to_install(run):
    script = f"""
        sys.path.append({str(Path(__file__).parent)!r})
        from routes import ResidentRoute

        if {not EMULATED}:
            import cupy
        resident = lambda: ResidentRoute().inclusive_scan(np.int16([1, 3, 2]), "max")
        find = _kernels.Nvrtc.find
        _kernels.Nvrtc.find = lambda major: find(99)
        reported = pygpucoll.info()["compiler"]["problem"]
        for problem in (failure_of(resident), failure_of(scan), reported):
            assert "pip install 'nvidia-cuda-nvrtc==99.*'" in problem, problem
        assert pygpucoll.reduce(np.broadcast_to(np.int16(7), 2**25), "max") == 7
        _kernels.Nvrtc.find = find
        print(resident())
    """
    assert run(script, PYGPUCOLL_DEVICE="") == "[1 3 3]"


@pytest.fixture
def headers(tmp_path):
    return shutil.copytree(Path(_core.__file__).parent / "include", tmp_path / "include")


def test_the_compilers_message_reaches_the_caller(run, headers):
    (headers / "pygpucoll/device/entry.cuh").write_text("#error a broken header\n")
    printed = run(f"_kernels.HEADERS = {str(headers)!r}; print(failure_of(scan))")
    assert printed.startswith("could not compile '")
    assert "a broken header" in printed


def test_headers_that_change_under_a_process_are_not_cached(run, cache, headers):
    script = f"""
        _kernels.HEADERS = {str(headers)!r}
        before_compile = lambda: open(f"{headers}/pygpucoll/ops/max.h", "a").write("// more")
        print(failure_of(scan))
    """
    assert "restart" in run(script)
    assert not cache.exists()


def test_a_log_of_keys_fills_another_cache(run, cache, tmp_path):
    log = str(tmp_path / "kernels.txt")
    run("scan(); scan('min'); scan()", PYGPUCOLL_KERNEL_LOG=log, PYGPUCOLL_CACHE="off")
    fill = f"""
        import subprocess
        subprocess.run([sys.executable, "-m", "pygpucoll", "compile", {log!r}, {log!r}], check=True)
    """
    assert run(fill) == f"{cache}: 0 cached, 2 to compile"
    script = (
        "import json; scan(); scan('min'); print(json.dumps([compiled, pygpucoll.info()['cache']]))"
    )
    size = sum(path.stat().st_size for path in cache.iterdir())
    assert json.loads(run(script)) == [[], {"path": str(cache), "kernels": 2, "bytes": size}]


def test_a_log_that_cannot_be_written_is_named(run, tmp_path):
    printed = run("print(failure_of(scan))", PYGPUCOLL_KERNEL_LOG=str(tmp_path))
    assert printed.startswith("PYGPUCOLL_KERNEL_LOG cannot be written")


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("architecture", "expected"),
    [("90", "0 None"), ("80", "1 None"), ("70", "0 cuda:0 (emulator) has compute capability 7.0")],
)
def test_a_gpu_that_the_build_did_not_name(run, architecture, expected):
    script = """
        problem = failure_of(lambda: pygpucoll.inclusive_sum(np.ones(3000, "f4"), device="cuda"))
        print(len(compiled), problem)
    """
    assert run(script, EMULATOR_ARCHITECTURE=architecture).startswith(expected)
