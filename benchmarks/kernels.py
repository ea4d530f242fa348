"""Compiles the cases' kernels on all cores, rather than one by one as they are first called.

Each case is run as far as its call of pygpucoll, where `announce` stops it.
"""

import os
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

import pygpucoll
from benchmarks.harness import Case, settings
from benchmarks.views import stand_in


class Announced(Exception):
    """Holds the keys of the kernels that a case needs."""


def keys_of(call: partial[Any]) -> list[str]:
    """The planner lists kernels for host arrays, and reads nothing but their segments."""
    blocks: dict[int, Any] = {}
    arguments = [stand_in(argument, blocks) for argument in call.args]
    options = {name: stand_in(value, blocks) for name, value in call.keywords.items()}
    counts = call.func is pygpucoll.segmented_reduce or "initial" in options
    for form in options.keys() & {"offsets", "lengths", *(["flags", "keys"] if counts else [])}:
        options[form] = call.keywords[form].cpu().numpy()
    return pygpucoll._core.list_kernels(partial(call.func, *arguments, **options, device="cpu"))


def announce(call: partial[Any]) -> None:
    if settings.listing:
        raise Announced(*keys_of(call))


def list_keys(cases: Sequence[Case]) -> list[str]:
    keys: list[str] = []
    settings.listing = True
    for case in cases:
        try:
            case.run()
        except Announced as announced:
            keys += announced.args
        except Exception as error:  # its kernels are then compiled at first use
            print(f"{case.name}: no kernels listed, after {error!r:.200}", flush=True)
    settings.listing = False
    return list(dict.fromkeys(keys))


def fill_cache(cases: Sequence[Case]) -> None:
    if not torch.cuda.is_available():
        return
    from pygpucoll._kernels.fill import fill, missing  # so that --no-fill suits older builds

    started, (major, minor) = time.monotonic(), torch.cuda.get_device_capability()
    keys = list_keys(cases)
    kernels = missing(keys, [10 * major + minor])
    elapsed = time.monotonic() - started
    print(f"{len(keys)} kernels listed in {elapsed:.0f} s, {len(kernels)} to compile", flush=True)
    for problem in fill(kernels, len(os.sched_getaffinity(0))):
        print(problem, flush=True)
    print(f"the cache is filled after {time.monotonic() - started:.0f} s", flush=True)
