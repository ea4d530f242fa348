"""setuptools' build back end, which also asks for NVIDIA's wheels where they stand in for nvcc."""

from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

from buildlib.toolkit import build_requirements


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    return build_meta.get_requires_for_build_wheel(config_settings) + build_requirements()


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    return build_meta.get_requires_for_build_editable(config_settings) + build_requirements()
