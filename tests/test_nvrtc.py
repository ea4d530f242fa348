"""The real NVRTC, and filling the cache with it. Neither needs a GPU."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from emulator.build import buildlib
from routes import run_python

import pygpucoll
from pygpucoll import _core, _kernels
from pygpucoll._kernels import source
from pygpucoll._kernels.common import common_keys

pytestmark = [
    pytest.mark.large,
    pytest.mark.skipif(not _core.CUDA_RUNTIME, reason="this build has no CUDA support"),
]
PREBUILT = buildlib()[1].prebuilt_keys()
KEY = PREBUILT[0]


def test_machine_code_or_ptx_for_a_gpu_that_is_newer_than_nvrtc():
    newest = max(_kernels.compiler().architectures())
    assert _kernels.compile_kernel(KEY, 80).startswith(b"\x7fELF")
    assert f"\n.target sm_{newest}\n".encode() in _kernels.compile_kernel(KEY, 990)


def test_signals_stay_pythons_through_a_first_compile():
    script = """
        import os, signal, sys, threading, time
        from pygpucoll import _kernels

        signal.signal(signal.SIGINT, signal.default_int_handler)
        _kernels.compiler()._start()
        compiling = threading.Thread(target=_kernels.compile_kernel, args=(sys.argv[1], 90))
        compiling.start()
        interrupts = 0
        while compiling.is_alive():
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                interrupts += 1
            time.sleep(0.005)
        assert interrupts

        # With the flags that NVRTC leaves, this read would be restarted for ever.
        threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        try:
            os.read(os.pipe()[0], 1)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(script, KEY, timeout=60) == "interrupted\n"


def test_an_entrys_name_covers_all_that_goes_into_it(monkeypatch, tmp_path):
    monkeypatch.setattr(_kernels, "_digest_at_first_use", _kernels._digest_headers)
    names = [_kernels.entry_name(KEY, 90)]
    monkeypatch.setattr(_kernels, "HEADERS", shutil.copytree(_kernels.HEADERS, tmp_path / "moved"))
    assert _kernels.entry_name(KEY, 90) == names[0]

    names += [_kernels.entry_name(KEY, 80), _kernels.entry_name(f"{KEY},X", 90)]
    for header in (path for path in _kernels.HEADERS.rglob("*") if path.is_file()):
        header.write_bytes(header.read_bytes()[:-1] + b" ")
        names.append(_kernels.entry_name(KEY, 90))
    monkeypatch.setattr(_kernels, "OPTIONS", ["--fmad=true"])
    names.append(_kernels.entry_name(KEY, 90))
    monkeypatch.setattr(_kernels, "compiler", lambda: _kernels.Nvrtc(_core.__file__))
    names.append(_kernels.entry_name(KEY, 90))
    assert len(set(names)) == len(names) > 20


@pytest.mark.parametrize("key", ["", "flat_scan sum", "../x sum F32 A", f"{KEY};", f"{KEY}\n#x"])
def test_other_text_is_not_a_key(key):
    with pytest.raises(ValueError, match="is not a kernel's key"):
        source.source_of(key)


def test_the_common_calls_keys_are_listed_without_starting_cuda():
    script = """
        from pygpucoll._kernels.common import common_keys
        print(*common_keys(), sep="\\n")
        assert "libcuda.so" not in open("/proc/self/maps").read()
    """
    keys = run_python(script).splitlines()
    assert KEY in keys
    assert keys == common_keys()
    assert pygpucoll.reduce([1, 2]) == 3  # calls run again afterwards


def test_the_prebuilt_keys_are_still_those_of_the_flat_sums():
    def flat_sums():
        for dtype in ("float32", "float64", "int32", "int64"):
            for function in (pygpucoll.inclusive_sum, pygpucoll.exclusive_sum, pygpucoll.reduce):
                function(np.empty(2**25, dtype))

    keys = list(dict.fromkeys(_core.list_kernels(flat_sums)))
    assert set(keys) <= set(PREBUILT), "prebuilt.txt should hold:\n" + "\n".join(keys)


@pytest.fixture
def fill(tmp_path):
    def run(lines, *options, cache=tmp_path / "cache"):
        (tmp_path / "keys").write_text(lines)
        finished = subprocess.run(
            [sys.executable, "-m", "pygpucoll", "compile", tmp_path / "keys", *options],
            env=os.environ | {"PYGPUCOLL_CACHE": str(cache), "CUDA_VISIBLE_DEVICES": ""},
            capture_output=True,
            text=True,
            check=False,
        )
        assert "Traceback" not in finished.stderr
        return finished.returncode, finished.stdout + finished.stderr

    return run


def test_filling_the_cache_for_gpus_that_are_not_there(fill, tmp_path):
    cache = tmp_path / "cache"
    assert fill(f"# a remark\n{KEY}\n", "--arch=90") == (0, f"{cache}: 0 cached, 1 to compile\n")
    status, printed = fill(f"gone sum F32 X\n{KEY}\n", "--arch=80,90")
    assert status == 1
    assert "gone.cuh" in printed
    assert "2 of 3 kernels did not compile" in printed
    assert set(os.listdir(cache)) == {_kernels.entry_name(KEY, number) for number in (80, 90)}


@pytest.mark.parametrize(
    ("lines", "options", "cache", "complaint"),
    [
        (KEY, [], "cache", "name the GPUs to compile for"),
        (KEY, ["--arch=sm_90"], "cache", "must be like 80,90"),
        (KEY, ["--arch=90"], "off", "there is no cache to fill"),
        (KEY, ["--arch=90"], "keys/cache", "Not a directory"),
        (KEY, ["absent", "--arch=90"], "cache", "No such file"),
        ("int main() {}", ["--arch=90"], "cache", "is not a kernel's key"),
    ],
)
def test_a_fill_that_cannot_work_says_why(fill, tmp_path, lines, options, cache, complaint):
    status, printed = fill(lines, *options, cache=cache if cache == "off" else tmp_path / cache)
    assert status != 0
    assert complaint in printed
