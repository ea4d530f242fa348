"""What a build takes its CUDA from, on machines of each kind."""

import platform

import pytest
from emulator.build import buildlib
from setuptools.errors import SetupError

_, cuda = buildlib()
from buildlib import toolkit  # noqa: E402


@pytest.fixture
def machine(monkeypatch):
    def make(choice="auto", nvcc=None, driver=0, cxx="sh", processor="x86_64"):
        monkeypatch.setenv("PYGPUCOLL_CUDA", choice)
        monkeypatch.setenv("CXX", cxx)
        monkeypatch.setattr(platform, "machine", lambda: processor)
        monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.36"))
        monkeypatch.setattr(toolkit, "driver_major", lambda: driver)
        command = ["sh", "-c", f"echo 'Cuda compilation tools, release {nvcc}, V0'"]
        monkeypatch.setattr(toolkit, "find_nvcc", lambda: nvcc and command)
        toolkit.find_toolkit.cache_clear()

    yield make
    toolkit.find_toolkit.cache_clear()


@pytest.mark.parametrize(
    ("facts", "major"),
    [
        ({"driver": 12}, 12),
        ({"driver": 13}, 13),
        ({"driver": 14}, 13),
        ({"choice": "on"}, 13),
        ({"nvcc": "12.4"}, 12),
        ({"nvcc": "11.8", "driver": 13}, 13),
    ],
)
def test_wheels_that_suit_the_driver_stand_in_for_a_toolkit(machine, facts, major):
    machine(**facts)
    runtime = {12: "nvidia-cuda-runtime-cu12==12.9.*", 13: "nvidia-cuda-runtime==13.0.*"}[major]
    assert runtime in toolkit.build_requirements()


@pytest.mark.parametrize(
    ("release", "nvrtc"),
    [("12.8", "nvidia-cuda-nvrtc-cu12>=12.1"), ("13.0", "nvidia-cuda-nvrtc==13.*")],
)
def test_a_toolkit_needs_only_the_nvrtc_of_its_major_version(machine, release, nvrtc):
    machine(nvcc=release, driver=13)
    assert toolkit.build_requirements() == []
    assert cuda.run_requirements(toolkit.find_toolkit()) == [nvrtc]


@pytest.mark.parametrize(
    "facts",
    [
        {},
        {"driver": 11},
        {"driver": 13, "cxx": "no-such-compiler"},
        {"driver": 13, "processor": "ppc64le"},
        {"driver": 13, "nvcc": "13.0", "choice": "off"},
    ],
)
def test_other_machines_get_a_cpu_build_and_download_nothing(machine, facts):
    machine(**facts)
    toolkit.require_toolkit_if_asked()
    assert toolkit.build_requirements() == cuda.run_requirements(toolkit.find_toolkit()) == []


def test_cuda_that_is_asked_for_and_cannot_be_had_is_an_error(machine):
    machine(choice="on", nvcc="11.8", driver=11)
    with pytest.raises(SetupError, match=r"no nvcc of CUDA 12\.8 or later"):
        toolkit.require_toolkit_if_asked()


@pytest.mark.parametrize(("chosen", "complaint"), [("sm_90", "must be like"), ("35", "knows")])
def test_bad_architectures_are_named(monkeypatch, chosen, complaint):
    monkeypatch.setenv("PYGPUCOLL_CUDA_ARCHS", chosen)
    with pytest.raises(SetupError, match=f"PYGPUCOLL_CUDA_ARCHS.*{complaint}"):
        cuda.choose_architectures([75, 90])


@pytest.mark.parametrize("variable", ["NVCC", "NVCCFLAGS"])
def test_a_toolkit_prebuilds_with_its_nvrtc_unless_nvcc_is_asked_for(
    monkeypatch, tmp_path, variable
):
    monkeypatch.delenv("NVCC", raising=False)
    monkeypatch.delenv("NVCCFLAGS", raising=False)
    (tmp_path / "stubs").mkdir()
    (tmp_path / "stubs/libnvrtc.so.13").touch()
    found = toolkit.Toolkit(13, [], [f"-L{tmp_path}/stubs", f"-L{tmp_path}"], ["nvcc"])
    assert cuda.nvrtc_to_build_with(found) is None
    (tmp_path / "libnvrtc.so.13").touch()
    assert cuda.nvrtc_to_build_with(found) == tmp_path / "libnvrtc.so.13"
    monkeypatch.setenv(variable, "anything")
    assert cuda.nvrtc_to_build_with(found) is None
